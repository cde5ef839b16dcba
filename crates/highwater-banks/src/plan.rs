//! The entry points, and their result.

use highwater_model::{Budget, Cause, Diagnostic, Kernel, Refusal, Span, VariableId};
use highwater_polyhedral::Context;
use highwater_reorder::Step;

use crate::arrays::{self, Array};
use crate::conversion::{self, Banked};
use crate::locality::Aim;
use crate::memory::Banks;
use crate::reorder::{Reorderer, Variant};
use crate::simulate::Run;
use crate::strategy::{Choice, Problem};
use crate::trace::Trace;
use crate::visit;
use crate::{Direction, Dropped, Layout, Linking, Memory, Observer, Simulation, Stage, Timeline};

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

/// What [`optimize_with`] aims at.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How loops and arrays are chosen.
    pub strategy: Strategy,
    /// The arrays that may live in the new layout for good, as [`residents`](crate::residents)
    /// finds them. The others are converted on each call.
    pub residents: Vec<VariableId>,
    /// Whether [`Strategy::Best`] takes no account of conversions, as suits a caller that will keep
    /// its data in the new layout. If it does take account, it may leave all arrays in place.
    pub ignores_conversion: bool,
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
    /// The arrays that live in the new layout for good, and are not converted.
    pub residents: Vec<VariableId>,
    /// The arrays that are copied, whole or a row at a time, to the bank of what they are used with.
    pub travellers: Vec<VariableId>,
    /// Whether only the loops change, so that there is no wrapper.
    pub is_in_place: bool,
    /// The least energy that is found if conversions are free.
    pub unconverted_nj: f64,
    pub(crate) arrays: Vec<Array>,
    banks: Banks,
    pub(crate) original: Variant,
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
/// It refuses a kernel that is not affine, whose loops depend on data, or that does not fit.
pub fn simulate(
    kernel: &Kernel,
    memory: &Memory,
    observer: Observer<'_>,
) -> Result<Simulation, Refusal> {
    let (arrays, banks) = survey(kernel, memory)?;
    let (trace, layout) = (&Trace::within_limit(kernel)?, &Layout::as_written(&arrays, 0));
    Run { trace, layout, banks: &banks }.simulate(Stage::Before, observer)
}

/// Chooses loops and a layout for `kernel`, whatever it costs to convert its arrays. It refuses what [`simulate`] refuses.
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
    let options = Options { strategy, residents: Vec::new(), ignores_conversion: true };
    optimize_with(kernel, memory, &options, budget, observer)
}

/// As [`optimize_within`], for the whole file that the plan is written to.
pub fn optimize_with(
    kernel: &Kernel,
    memory: &Memory,
    options: &Options,
    budget: &Budget,
    observer: Observer<'_>,
) -> Result<Plan, Refusal> {
    let ((mut arrays, banks), strategy) = (survey(kernel, memory)?, options.strategy);
    let mut residents = Vec::new();
    for array in arrays.iter_mut().filter(|array| options.residents.contains(&array.variable)) {
        (array.incoming, array.outgoing) = (None, None);
        residents.push(array.variable);
    }
    let original = Variant::as_written(kernel)?;
    let simulate = |trace: &Trace, layout: &Layout, stage: Stage| {
        Run { trace, layout, banks: &banks }.simulate(stage, observer)
    };
    let before = simulate(&original.trace, &Layout::as_written(&arrays, 0), Stage::Before)?;

    let context = Context::within(budget)?;
    let reorderer = Reorderer::new(&context, &original);
    let problem = Problem::new(&original, &reorderer, &arrays, &banks, observer);
    let reorders = strategy != Strategy::LayoutOnly;
    let single = problem.solve(Aim { reorders, has_pairs: false })?;
    let paired = problem.solve(Aim { reorders, has_pairs: true })?;
    let energy = |choice: &Choice| {
        Ok::<_, Refusal>(simulate(&choice.variant.trace, &choice.layout, Stage::Search)?.energy_nj)
    };
    let energies = [energy(&single)?, energy(&paired)?];
    let mut choice = match strategy {
        Strategy::Best => problem.best([single, paired], &before)?,
        _ => paired,
    };
    let (unconverted_nj, mut is_in_place, mut visit) = (energy(&choice)?, false, None);
    if strategy == Strategy::Best && before.energy_nj > before.floor_nj * (1.0 + 1e-9) {
        let mut rival_nj = unconverted_nj;
        if !options.ignores_conversion && unconverted_nj < before.energy_nj {
            let converted =
                with_conversion(&choice.variant, &choice.layout, &arrays, &banks, observer)?;
            let in_place = problem.best_in_place(&before)?;
            let in_place_nj = energy(&in_place)?;
            rival_nj = converted.map_or(unconverted_nj, |it| it.energy_nj);
            // Arrays are moved only for a gain that can be seen.
            if in_place_nj <= rival_nj * 1.001 {
                (choice, is_in_place, rival_nj) = (in_place, true, in_place_nj);
            }
        }
        visit = visit::cheapest(&original, &arrays, &banks, rival_nj)?;
    }
    if let Some(visit) = &visit {
        choice = problem.in_place(original.clone(), visit.layout.clone(), vec![visit.visitor])?;
        is_in_place = true;
    }
    let Choice { variant, layout, decompositions, dropped, travellers, .. } = choice;
    let variant = reorderer.with_names(variant);
    let directions = reorderer.directions(&variant);
    let variant = visit.map_or(variant, |it| it.variant);
    let obstacle = reorderer.obstacle().filter(|_| reorders);
    let after = simulate(&variant.trace, &layout, Stage::After)?;
    let unconverted_nj = unconverted_nj.min(after.energy_nj);
    let shares = Shares {
        intra_reference: before.energy_nj - energies[0],
        inter_reference: energies[0] - energies[1],
        search: energies[1] - after.energy_nj,
    };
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
        steps: variant.steps.iter().map(spelled).collect(),
        dropped,
        warnings: arrays::data_branch(kernel)
            .into_iter()
            .chain(arrays::pinning(kernel, &arrays))
            .chain(obstacle)
            .collect(),
        residents,
        travellers: travellers.into_iter().map(|array| arrays[array].variable).collect(),
        is_in_place,
        unconverted_nj,
        arrays,
        banks,
        original: original.clone(),
        reordered: variant,
    };

    if !plan.moves_arrays() {
        plan.residents.clear();
    } else {
        plan.add_conversion(observer)?;
        let message = "the kernel on the new layout runs in one thread, without this pragma";
        plan.warnings
            .extend(kernel.first_parallel_mark().map(|span| Diagnostic::new(message, span)));
    }
    Ok(plan)
}

/// A step as the `transform` command takes it.
fn spelled(step: &Step) -> String {
    match step {
        Step::Schedule(relation) => format!("{step} '{relation}'"),
        _ => step.to_string(),
    }
}

/// The run of `variant` between the copies of the arrays that are converted, if any is. The caller's
/// arrays lie in further banks.
fn with_conversion(
    variant: &Variant,
    new: &Layout,
    arrays: &[Array],
    banks: &Banks,
    observer: Observer<'_>,
) -> Result<Option<Simulation>, Refusal> {
    let converted = Vec::from_iter(arrays.iter().filter(|array| array.is_converted()).cloned());
    if converted.is_empty() {
        return Ok(None);
    }
    let mut kernel = Kernel::clone(&variant.kernel);
    let first_twin = kernel.variables.len();
    conversion::surround(&mut kernel, &converted, Banked::Original);
    let mut layout =
        Layout::as_written(&converted, new.bytes().next_multiple_of(banks.bytes).into());
    for (twin, placement) in (first_twin..).zip(&mut layout.placements) {
        placement.variable = VariableId(twin);
    }
    layout.placements.extend(new.all().cloned());
    Run { trace: &Trace::new(&kernel)?, layout: &layout, banks }
        .simulate(Stage::Conversion, observer)
        .map(Some)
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

    /// Whether the C has an object for the banks, and a kernel on that.
    pub fn moves_arrays(&self) -> bool {
        self.changes_anything() && !self.is_in_place
    }

    /// The kernel with its loops reordered, and its arrays as they were.
    pub fn reordered(&self) -> &Kernel {
        &self.reordered.kernel
    }

    /// The kernel to print in the place of the original: a wrapper that converts the arrays on
    /// entry and exit, and whose preamble has the kernel on the new layout. If nothing
    /// [changes](Self::changes_anything), it is the original.
    ///
    /// A plan with [residents](Self::residents) changes more than the kernel, and needs
    /// [`Self::rewriting`].
    pub fn wrapper(&self, source: &[u8]) -> Result<Kernel, Refusal> {
        if !self.residents.is_empty() {
            let message = "this plan moves arrays out of the file, which a kernel alone cannot do";
            return Err(Refusal::new(Cause::Unsupported, message, Span::default()));
        }
        Ok(self.rewriting(source, Linking::default())?.kernel)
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
        let Some(run) =
            with_conversion(&self.reordered, &self.layout, &self.arrays, &self.banks, observer)?
        else {
            return Ok(());
        };
        self.with_conversion = run;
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
