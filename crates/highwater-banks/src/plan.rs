//! The entry points, and their result.

use highwater_emit::Original;
use highwater_model::{Budget, Diagnostic, Kernel, Refusal, Span, VariableId};
use highwater_polyhedral::Context;

use crate::arrays::{self, Array};
use crate::conversion::{self, Banked};
use crate::locality::Aim;
use crate::memory::Banks;
use crate::reorder::{Reorderer, Variant};
use crate::simulate::Run;
use crate::strategy::{Choice, Problem};
use crate::trace::Trace;
use crate::{Direction, Dropped, Layout, Memory, Observer, Simulation, Stage, Timeline};

/// How loops and arrays are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// The constraints of bank locality decide both. The result may be worse than the original.
    Locality,
    /// They decide the layouts, and the loops stay as they are.
    LayoutOnly,
    /// The cheapest of many simulated candidates, which also interleave arrays and fuse and tile
    /// loops. It is never worse than the original, nor than the other two.
    #[default]
    Best,
}

/// New loops and a new layout for a kernel, with what they save.
#[derive(Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The size of a bank.
    pub bank_bytes: u64,
    /// The kernel as written.
    pub before: Simulation,
    /// The reordered kernel on the new layout.
    pub after: Simulation,
    /// The same with the copies to and from the caller's arrays, which lie in further banks.
    pub with_conversion: Simulation,
    /// Where the saving comes from.
    pub shares: Shares,
    /// The new places of the arrays.
    pub layout: Layout,
    /// For each placement, the rows of its decomposition matrix.
    pub decompositions: Vec<Vec<Vec<i128>>>,
    /// The innermost direction of each nest, in the order of the text.
    pub directions: Vec<Direction>,
    /// The loop transformations, in order, as `highwater-reorder` reads them.
    pub steps: Vec<String>,
    /// The constraints that are not met, the heaviest first.
    pub dropped: Vec<Dropped>,
    /// What makes the figures less certain.
    pub warnings: Vec<Diagnostic>,
    arrays: Vec<Array>,
    banks: Banks,
    original: Variant,
    reordered: Variant,
}

/// The parts of a saving, in nJ. Each is what its step adds to those above it, and can be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Shares {
    /// From keeping each reference in one bank along the innermost loop.
    pub intra_reference: f64,
    /// From keeping the references to one array together.
    pub inter_reference: f64,
    /// From the search of [`Strategy::Best`].
    pub search: f64,
}

/// What `kernel` costs with its arrays row-major and packed from address 0.
///
/// It refuses a kernel that is not affine, whose addresses depend on data, or that does not fit.
pub fn simulate(
    kernel: &Kernel,
    memory: &Memory,
    observer: Observer<'_>,
) -> Result<Simulation, Refusal> {
    let (arrays, banks) = survey(kernel, memory)?;
    let (trace, layout) = (&Trace::within_limit(kernel)?, &Layout::as_written(&arrays, 0));
    Run { trace, layout, banks: &banks }.simulate(Stage::Before, observer)
}

/// Chooses loops and a layout for `kernel`. It refuses what [`simulate`] refuses.
pub fn optimize(
    kernel: &Kernel,
    memory: &Memory,
    strategy: Strategy,
    observer: Observer<'_>,
) -> Result<Plan, Refusal> {
    optimize_within(kernel, memory, strategy, &Budget::default(), observer)
}

/// As [`optimize`]. Its search and its reordering are at the cost of `budget`.
pub fn optimize_within(
    kernel: &Kernel,
    memory: &Memory,
    strategy: Strategy,
    budget: &Budget,
    observer: Observer<'_>,
) -> Result<Plan, Refusal> {
    let (arrays, banks) = survey(kernel, memory)?;
    let original = Variant::as_written(kernel)?;
    let simulate = |trace: &Trace, layout: &Layout, stage: Stage| {
        Run { trace, layout, banks: &banks }.simulate(stage, observer)
    };
    let before = simulate(&original.trace, &Layout::as_written(&arrays, 0), Stage::Before)?;

    let context = Context::within(budget)?;
    let reorderer = Reorderer::new(&context, &original);
    let problem = Problem::new(&original, &reorderer, &arrays, &banks);
    let reorders = strategy != Strategy::LayoutOnly;
    let single = problem.solve(Aim { reorders, has_pairs: false })?;
    let paired = problem.solve(Aim { reorders, has_pairs: true })?;
    let energy = |choice: &Choice| {
        Ok::<_, Refusal>(simulate(&choice.variant.trace, &choice.layout, Stage::Search)?.energy_nj)
    };
    let energies = [energy(&single)?, energy(&paired)?];
    let choice = match strategy {
        Strategy::Best => problem.best([single, paired], before.energy_nj, observer)?,
        _ => paired,
    };
    let Choice { variant, layout, decompositions, dropped, .. } = choice;
    let variant = reorderer.with_names(variant);
    let obstacle = reorderer.obstacle().filter(|_| reorders);
    let after = simulate(&variant.trace, &layout, Stage::After)?;
    let shares = Shares {
        intra_reference: before.energy_nj - energies[0],
        inter_reference: energies[0] - energies[1],
        search: energies[1] - after.energy_nj,
    };
    let directions = reorderer.directions(&variant);
    reorderer.require_sound()?;
    let mut plan = Plan {
        bank_bytes: banks.bytes,
        with_conversion: after.clone(),
        before,
        after,
        shares,
        layout,
        decompositions,
        directions,
        steps: variant.steps.iter().map(ToString::to_string).collect(),
        dropped,
        warnings: arrays::data_branch(kernel).into_iter().chain(obstacle).collect(),
        arrays,
        banks,
        original: original.clone(),
        reordered: variant,
    };

    if plan.changes_anything() {
        plan.add_conversion(observer)?;
        let message = "the kernel on the new layout runs in one thread, without this pragma";
        plan.warnings
            .extend(kernel.first_parallel_mark().map(|span| Diagnostic::new(message, span)));
    }
    Ok(plan)
}

fn survey(kernel: &Kernel, memory: &Memory) -> Result<(Vec<Array>, Banks), Refusal> {
    memory.validate()?;
    let arrays = arrays::survey(kernel)?;
    let banks = Banks::new(memory, Layout::as_written(&arrays, 0).bytes())?;
    Ok((arrays, banks))
}

impl Plan {
    /// Whether a loop or an address differs from the original.
    pub fn changes_anything(&self) -> bool {
        !self.steps.is_empty() || self.layout != Layout::as_written(&self.arrays, 0)
    }

    /// The kernel with its loops reordered, and its arrays as they were.
    pub fn reordered(&self) -> &Kernel {
        &self.reordered.kernel
    }

    /// The kernel to print in the place of the original: a wrapper that converts the arrays on
    /// entry and exit, and whose preamble has the kernel on the new layout. If nothing
    /// [changes](Self::changes_anything), it is the original.
    pub fn wrapper(&self, source: &[u8]) -> Result<Kernel, Refusal> {
        let original = Original { source, kernel: &self.original.kernel };
        if !self.changes_anything() {
            return Ok(original.kernel.clone());
        }
        crate::emit::wrapper(
            original,
            self.reordered(),
            &self.arrays,
            &self.layout,
            self.bank_bytes,
        )
    }

    /// The banks' modes before and after, in at most `columns` columns.
    pub fn timelines(
        &self,
        columns: u16,
        observer: Observer<'_>,
    ) -> Result<[Timeline; 2], Refusal> {
        let record = |variant: &Variant, layout: &Layout, run: &Simulation| {
            let (trace, banks) = (&*variant.trace, &self.banks);
            Run { trace, layout, banks }.timeline(run.cycles, columns.into(), observer)
        };
        Ok([
            record(&self.original, &Layout::as_written(&self.arrays, 0), &self.before)?,
            record(&self.reordered, &self.layout, &self.after)?,
        ])
    }

    fn add_conversion(&mut self, observer: Observer<'_>) -> Result<(), Refusal> {
        let mut kernel = self.reordered().clone();
        let first_twin = kernel.variables.len();
        conversion::surround(&mut kernel, &self.arrays, Banked::Original);
        let beyond = self.layout.bytes().next_multiple_of(self.bank_bytes);
        let mut layout = Layout::as_written(&self.arrays, beyond.into());
        for (twin, placement) in (first_twin..).zip(&mut layout.placements) {
            placement.variable = VariableId(twin);
        }
        layout.placements.extend(self.layout.placements.iter().cloned());
        let run = Run { trace: &Trace::new(&kernel)?, layout: &layout, banks: &self.banks };
        self.with_conversion = run.simulate(Stage::Conversion, observer)?;
        let loss = self.with_conversion.energy_nj - self.before.energy_nj;
        if loss > 0.0 {
            let message = format!(
                "a call through the wrapper costs {loss:.0} nJ more than the kernel as written"
            );
            let help = match self.after.energy_nj < self.before.energy_nj {
                true => {
                    "keep the data in the new layout, through the macros, and call the inner function"
                }
                false => "this strategy saves nothing here, even without the conversions",
            };
            self.warnings.push(Diagnostic::new(message, Span::default()).with_help(help));
        }
        Ok(())
    }
}
