//! Folding the temporaries, and letting them share memory.

use highwater_mapping::Plan;
pub use highwater_mapping::{Addressing, Model, Options as Folding, Quality};
use highwater_model::{Budget, Diagnostic, Fallback, Kernel, Refusal, Storage, VariableId};
use highwater_stages::{Goal, Search};
use schemars::JsonSchema;
use serde::Serialize;

use crate::advice::Advice;
use crate::figures::Exactness;
use crate::map::in_rows;
use crate::rewrite::{Finishing, Output, Rewrite, Target};
use crate::stages::{Subject, with_raster_buffers};
use crate::symbolic::Validity;
use crate::threads::both;
use crate::{Outcome, Source};

/// The peaks, which a layout can do without, get one of so many parts of their half of the budget.
const PEAK_PARTS: usize = 10;

/// The options of [`contract`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which mappings may be used, and whether memory is shared.
    pub folding: Folding,
    /// The texts to make.
    pub output: Output,
    /// The machine that the code is to suit. Each stage then keeps whole arrays, which share an arena.
    pub target: Option<Target>,
    /// The sizes that stay names, so that the C holds for a range of each.
    pub symbolic: Vec<String>,
}

/// The result of `contract`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Contracted {
    /// The new layout.
    #[serde(flatten)]
    pub contraction: Contraction,
    /// What was assumed of the roles, and what could be.
    #[serde(flatten)]
    pub advice: Advice,
    /// The kernel on that layout.
    #[serde(flatten)]
    pub rewrite: Rewrite,
}

/// Where a kernel's temporaries are kept.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Contraction {
    /// What the temporaries of the given kernel declare.
    pub bytes_before: u128,
    /// What they and the buffers of the streams take now.
    pub bytes_after: u128,
    /// In the kernel's order, and then the buffers of the streams.
    pub temporaries: Vec<Temporary>,
    /// The size of each block of shared memory, in bytes.
    pub arenas: Vec<i128>,
    /// The sizes for which it holds, if they stay names.
    #[serde(flatten)]
    pub validity: Option<Validity>,
}

/// One variable of a contraction.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Temporary {
    /// Its name.
    pub name: String,
    /// The elements that it declares or, behind a pointer, reaches.
    pub declared_elements: u128,
    /// The most that are live at once, if that is known.
    pub peak_elements: Option<u128>,
    /// The elements that it has room for now.
    pub cells: u128,
    /// The same as a C expression, if sizes stay names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    /// The family of its mapping, if it is folded by itself.
    pub model: Option<&'static str>,
    /// The position of its arena, if it shares memory.
    pub arena: Option<usize>,
    /// The input whose memory it takes, once that is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inside: Option<String>,
    /// Its place in that arena, or in that input.
    pub offset_bytes: Option<i128>,
    /// Why it could not be folded.
    #[serde(rename = "reason", serialize_with = "crate::outcome::message_of")]
    #[schemars(with = "Option<String>")]
    pub obstacle: Option<Diagnostic>,
    /// What is known of its lattice, if one was searched for.
    #[serde(skip)]
    pub quality: Option<Quality>,
    #[serde(skip)]
    pub(crate) variable: VariableId,
    #[serde(skip)]
    pub(crate) is_moved: bool,
    #[serde(skip)]
    pub(crate) element_bytes: u32,
    #[serde(skip)]
    pub(crate) peak_precision: Exactness,
    /// Its cells as a number of rows.
    #[serde(skip)]
    pub(crate) rows: String,
}

/// Folds the temporaries of a kernel, lets them share memory, and gives its streams their buffers.
pub fn contract(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Contracted>> {
    let names = source.named_sizes(&options.symbolic);
    if !names.is_empty() {
        return source.run_for_ranges(&names, budget, |input, family| {
            family.contract(input, options, budget)
        });
    }
    source.for_rewriting().run_as_read(&[], budget, |input| {
        if let Some(target) = options.target {
            let goal = Goal::from(target);
            let subject = Subject::new(&input.kernel, &input.rasters, goal, budget)?;
            // Hardware has no line memories unless the stages take turns.
            let schedule = match goal {
                Goal::Hardware => {
                    Search::new(&subject.kernel, goal, budget)?.least().schedule.clone()
                }
                _ => highwater_stages::schedule_as_written(&subject.kernel, goal, budget)?,
            };
            let rows = subject.under(&schedule, budget)?;
            let finishing = Finishing { contract: Some(options.folding), output: options.output };
            let found = rows.finish(input, None, &finishing, budget)?;
            let contraction = found
                .contraction
                .ok_or_else(|| Refusal::internal("a layout is missing", input.kernel.span))?;
            return Ok(Contracted { contraction, advice: found.advice, rewrite: found.rewrite });
        }
        let buffered = with_raster_buffers(&input.kernel, &input.rasters, budget)?;
        let Folded { kernel, mut contraction, warnings } =
            Folded::new(&buffered, &options.folding, budget)?;
        if !input.rasters.is_empty() {
            contraction.bytes_before =
                highwater_mapping::declared_bytes_within(&input.kernel, budget)?;
        }
        input.warnings.extend(warnings);
        let advice = Advice::new(&input.kernel, budget)?;
        Ok(Contracted {
            contraction,
            advice,
            rewrite: Rewrite::new(input, kernel, options.output)?,
        })
    })
}

/// A kernel with its temporaries folded.
pub(crate) struct Folded {
    pub kernel: Kernel,
    pub contraction: Contraction,
    pub warnings: Vec<Diagnostic>,
}

impl Folded {
    pub fn new(kernel: &Kernel, folding: &Folding, budget: &Budget) -> Result<Self, Refusal> {
        Self::with_peaks_if(true, kernel, folding, budget)
    }

    /// The least layout alone, without the peaks.
    pub fn layout(kernel: &Kernel, budget: &Budget) -> Result<Contraction, Refusal> {
        Ok(Self::with_peaks_if(false, kernel, &Folding::default(), budget)?.contraction)
    }

    fn with_peaks_if(
        has_peaks: bool,
        kernel: &Kernel,
        folding: &Folding,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let shaped = highwater_measure::with_shapes(kernel);
        let apart = highwater_measure::statics::with_state_apart(&shaped, budget)?;
        let buffered = highwater_reorder::buffer_streams_within(&apart, budget)?;
        let (plan, storage) = both(
            budget,
            |half| Plan::within(&buffered, folding, half),
            |half| match has_peaks {
                true => crate::analyze::storage(&buffered, &half.share(PEAK_PARTS)).optional(),
                false => Ok(None),
            },
        );
        let (plan, storage) = (plan?, storage?);
        let describe = |planned| Temporary::new(&buffered, planned, storage.as_ref());
        let temporaries: Vec<_> = plan.temporaries.iter().map(describe).collect();
        // The buffers of streams are new, and come after the kernel's variables.
        let given = plan.temporaries.iter().filter(|it| it.variable.0 < kernel.variables.len());
        let contraction = Contraction {
            bytes_before: given.filter_map(|temporary| temporary.declared_bytes(kernel)).sum(),
            bytes_after: plan.bytes_after,
            arenas: plan.arenas.iter().map(|arena| arena.bytes).collect(),
            temporaries,
            validity: None,
        };
        let unshared = plan
            .unshared
            .iter()
            .map(|reason| Diagnostic::new(format!("no memory is shared: {reason}"), reason.span));
        let warnings = unshared.chain(storage.into_iter().flat_map(|storage| storage.warnings));
        let is_idle = plan.temporaries.iter().all(|it| it.home.is_none())
            && buffered.variables.len() == kernel.variables.len();
        let kernel = if is_idle { kernel.clone() } else { plan.apply(&buffered)? };
        Ok(Self { kernel, contraction, warnings: warnings.collect() })
    }
}

impl Temporary {
    /// A variable of `folded`, which is a kernel under a schedule of rows.
    pub(crate) fn on_rows(
        folded: &Kernel,
        variable: VariableId,
        declared_elements: u128,
        buffer: Option<&highwater_stages::Buffer>,
    ) -> Self {
        let (arena, offset) = buffer.and_then(|buffer| buffer.arena).unzip();
        let (input, inner_offset) = buffer.and_then(|buffer| buffer.input).unzip();
        let rows = buffer.and_then(|buffer| buffer.rows);
        let is_folded = rows.is_some()
            || buffer.is_some() && folded.declared_elements(variable) < Some(declared_elements);
        Self {
            name: folded[variable].name.clone(),
            declared_elements,
            peak_elements: None,
            cells: folded.declared_elements(variable).unwrap_or(0),
            formula: None,
            model: is_folded.then_some("ring"),
            arena,
            inside: input.map(|input| folded[input].name.clone()),
            offset_bytes: offset.or(inner_offset).map(|offset| offset as i128),
            obstacle: None,
            quality: None,
            variable,
            is_moved: is_folded || arena.is_some() || input.is_some(),
            element_bytes: folded[variable].ty.bytes(),
            peak_precision: Exactness::UpperBound,
            rows: rows.map(|rows| crate::units::counted(rows, "row")).unwrap_or_default(),
        }
    }

    /// A variable of `instance`, which has the typical values of the sizes that stay names.
    pub(crate) fn for_ranges(
        instance: &Kernel,
        planned: &highwater_mapping::SymbolicTemporary,
        storage: Option<&Storage>,
    ) -> Self {
        let (variable, live) =
            (planned.variable, storage.map(|it| &it.variables[planned.variable.0]));
        Self {
            peak_elements: live.map(|live| live.peak),
            cells: planned.cells,
            formula: Some(crate::map::formula(instance, planned.formula.clone().into_expr())),
            model: planned.model.map(Model::name),
            arena: planned.arena,
            offset_bytes: planned.arena.map(|_| 0),
            obstacle: planned.obstacle.clone(),
            is_moved: planned.model.is_some(),
            peak_precision: Exactness::of(live.is_some_and(|live| live.precision.is_exact())),
            ..Self::on_rows(
                instance,
                variable,
                instance.declared_elements(variable).unwrap_or(planned.cells),
                None,
            )
        }
    }

    fn new(
        kernel: &Kernel,
        planned: &highwater_mapping::Temporary,
        storage: Option<&Storage>,
    ) -> Self {
        let (variable, home) = (planned.variable, planned.home.as_ref());
        let live = storage.map(|storage| &storage.variables[variable.0]);
        let cells = home.map_or(planned.declared, |home| home.cells.unsigned_abs());
        let (arena, offset_bytes) = home.and_then(|home| home.arena).unzip();
        Self {
            name: kernel[variable].name.clone(),
            declared_elements: planned.declared,
            peak_elements: live.map(|live| live.peak),
            cells,
            formula: None,
            model: home.and_then(|home| home.model).map(Model::name),
            arena,
            inside: None,
            offset_bytes,
            obstacle: planned.obstacle.clone(),
            quality: planned.quality,
            variable,
            is_moved: home.is_some(),
            element_bytes: kernel[variable].ty.bytes(),
            peak_precision: Exactness::of(live.is_some_and(|live| live.precision.is_exact())),
            rows: in_rows(kernel, variable, cells.try_into().unwrap_or(0)),
        }
    }
}

/// `kernel` with its streams in folded buffers, and its other variables as they are.
pub(crate) fn with_line_buffers(kernel: &Kernel, budget: &Budget) -> Result<Kernel, Refusal> {
    if !kernel.variables.iter().any(|variable| variable.streamed) {
        return Ok(kernel.clone());
    }
    let buffered = highwater_reorder::buffer_streams_within(kernel, budget)?;
    let mut only_buffers = buffered.clone();
    only_buffers.variables[..kernel.variables.len()]
        .iter_mut()
        .for_each(|variable| variable.visible_after = true);
    match buffered.variables.len() > kernel.variables.len() {
        true => Plan::within(&only_buffers, &Folding::default(), budget)?.apply(&buffered),
        false => Ok(buffered),
    }
}
