//! The peak of live storage, for each variable and in total.

mod engine;
mod estimate;
mod fifos;
pub(crate) mod formulas;
mod hardware;
mod parallel;
mod raster;
mod result;
mod scenarios;
mod sweep;

pub use engine::Engine;
pub use fifos::{Fifo, Fifos, Wait};
use formulas::Formulas;
pub use hardware::Hardware;
use highwater_estimate::Description;
pub use highwater_estimate::Holes;
use highwater_model::{
    Budget, Cause, Fallback, Kernel, Precision, Refusal, Span, Storage, Trace, VariableId,
};
pub use result::{
    Analysis, Count, Filling, Formula, Label, Limit, Memory, Note, Place, Reference, Totals,
    Variable, When,
};
pub use scenarios::{Scenario, Scenarios, WorstPeak, scenarios};
pub use sweep::{Point, Sweep, sweep};

use crate::plot::Timeline;
use crate::{Outcome, Plot, Source};

/// A trace that the figures do not need gets one of so many parts of the budget.
const SKETCH_PARTS: usize = 60;

/// The options of [`analyze`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How the peak is found.
    pub engine: Engine,
    /// A number of bytes to compare the peak with.
    pub limit: Option<u128>,
    /// How many threads a parallel pragma starts. The default is one for each iteration.
    pub threads: Option<u64>,
    /// Whether the live storage over time is wanted too.
    pub tracing: Tracing,
    /// The sizes in which the peaks are also to be formulas.
    pub symbolic: Vec<String>,
    /// An approximation for the estimator, which is then the engine.
    pub holes: Option<Holes>,
    /// The arrays whose access patterns are wanted.
    pub patterns: Vec<String>,
}

/// How much is wanted of the live storage over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tracing {
    /// Nothing.
    #[default]
    Off,
    /// A few samples, if they come cheaply.
    Sketch,
    /// Enough samples for a chart, or a refusal.
    Full,
}

impl Tracing {
    fn samples(self) -> Option<usize> {
        match self {
            Self::Off => None,
            Self::Sketch => Some(Timeline::SPARKLINE_SAMPLES),
            Self::Full => Some(Timeline::FILE_SAMPLES),
        }
    }
}

/// Finds the peak of live elements and bytes.
pub fn analyze(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Analysis>> {
    source.run_as_read(&options.symbolic, budget, |input| {
        let on_rasters =
            (!input.rasters.is_empty()).then(|| raster::answer(input, options, budget));
        let kernel = &mut input.kernel;
        let mut formulas = None;
        if !options.symbolic.is_empty() {
            formulas = Some(Formulas::new(kernel, &budget.for_stage("finding formulas"))?);
            source.give_sizes(kernel);
        }
        let needs_values =
            formulas.is_none() || options.limit.is_some() || options.tracing == Tracing::Full;
        let has_values = kernel.sizes.iter().all(|size| size.value.is_some());
        let answer = on_rasters
            .or_else(|| (needs_values || has_values).then(|| options.full_answer(kernel, budget)))
            .transpose()?;
        input.warnings.extend(answer.iter().flat_map(|answer| answer.storage.warnings.clone()));
        let mut advice = crate::advice::Advice::new(kernel, budget)?;
        advice
            .possible_rasters
            .retain(|it| input.rasters.iter().all(|&id| kernel[id].name != it.name));
        let fifos =
            has_values.then(|| Fifos::new(kernel, budget, &mut input.warnings)).transpose()?;
        Ok(Analysis {
            advice,
            fifos: fifos.flatten(),
            ..Analysis::new(kernel, answer, formulas, options.limit, &input.warnings)
        })
    })
}

impl Outcome<Analysis> {
    /// The live storage over time, by variable, if [`Options::tracing`] has brought a trace.
    pub fn plot(&self) -> Option<Plot> {
        let timeline = self.answer.as_ref()?.timeline(&self.kernel)?;
        Some(Plot { picture: timeline.picture(), rows: timeline.rows() })
    }
}

/// A kernel's figures, and where they come from.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub engine: Engine,
    pub storage: Storage,
    trace: Option<Trace>,
    /// The variables in which the estimator filled holes.
    pub fillings: Vec<(VariableId, highwater_estimate::Filling)>,
    /// The patterns that the user asked for.
    pub patterns: Vec<(VariableId, Description)>,
}

impl Answer {
    fn new(engine: Engine, storage: Storage) -> Self {
        Self { engine, storage, trace: None, fillings: Vec::new(), patterns: Vec::new() }
    }

    pub fn timeline<'a>(&'a self, kernel: &'a Kernel) -> Option<Timeline<'a>> {
        Some(Timeline { kernel, storage: &self.storage, trace: self.trace.as_ref()? })
    }

    /// Adds a trace for a file, if the engine that answered made none.
    pub fn require_trace(&mut self, kernel: &Kernel, budget: &Budget) -> Result<(), Refusal> {
        require_sequential(kernel, "a trace")?;
        if self.trace.is_none() {
            self.trace =
                highwater_measure::following_the_run(kernel, Some(Timeline::FILE_SAMPLES), budget)?
                    .trace;
        }
        let missing = || {
            Refusal::new(
                Cause::Limit,
                "the operations of this kernel cannot be counted, so it has no trace",
                kernel.span,
            )
        };
        self.trace.as_ref().map(drop).ok_or_else(missing)
    }

    /// Exact only if both totals and every variable are.
    pub fn precision(&self) -> &Precision {
        let Storage { elements, bytes, variables, .. } = &self.storage;
        let each = variables.iter().map(|variable| &variable.precision);
        let mut all = [&elements.precision, &bytes.precision].into_iter().chain(each);
        all.find(|precision| !precision.is_exact()).unwrap_or(&elements.precision)
    }
}

/// The figures of the quickest engine that is exact, or bounds where pragmas let operations overlap.
pub(crate) fn storage(kernel: &Kernel, budget: &Budget) -> Result<Storage, Refusal> {
    Ok(answer(kernel, None, budget)?.storage)
}

/// As [`storage`], with any trace of that many `samples` that comes with it.
pub(crate) fn answer(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Answer, Refusal> {
    parallel::in_any_order(kernel, None, budget, |kernel| {
        engine::analyze(kernel, Engine::Auto, samples, budget)
    })
}

fn require_sequential(kernel: &Kernel, wanted: &str) -> Result<(), Refusal> {
    let Some(mark) = kernel.first_parallel_mark() else { return Ok(()) };
    let message = format!("{wanted} follows one order of operations, and this pragma allows many");
    Err(Refusal::new(Cause::Unsupported, message, mark)
        .with_help("take the pragma away to follow one thread"))
}

impl Options {
    /// The figures of the engine that the options choose.
    fn answer(
        &self,
        kernel: &Kernel,
        samples: Option<usize>,
        budget: &Budget,
    ) -> Result<Answer, Refusal> {
        if self.holes.is_some() && !matches!(self.engine, Engine::Auto | Engine::Estimate) {
            return Err(Refusal::new(
                Cause::Unsupported,
                "only the estimator can fill holes",
                Span::default(),
            ));
        }
        parallel::in_any_order(kernel, self.threads, budget, |kernel| match self.holes {
            Some(holes) => estimate::analyze(kernel, holes, budget),
            None => engine::analyze(kernel, self.engine, samples, budget),
        })
    }

    /// The same, with the patterns and the trace that they ask for.
    fn full_answer(&self, kernel: &Kernel, budget: &Budget) -> Result<Answer, Refusal> {
        let patterns = estimate::patterns(kernel, &self.patterns)?;
        let samples = self.tracing.samples();
        let mut answer = Answer { patterns, ..self.answer(kernel, samples, budget)? };
        let is_estimated = (self.engine, answer.engine) == (Engine::Auto, Engine::Estimate)
            && answer.storage.is_exact();
        if self.tracing == Tracing::Full {
            answer.require_trace(kernel, budget)?;
        } else if samples.is_some() && is_estimated && kernel.first_parallel_mark().is_none() {
            // The estimator knows neither the course of a run nor the moment of its peak.
            let part = budget.share(SKETCH_PARTS * kernel.price_of_sets()).for_search();
            if let Some(exact) = highwater_measure::by_sets(kernel, samples, &part).optional()? {
                (answer.storage.elements, answer.storage.bytes) =
                    (exact.storage.elements, exact.storage.bytes);
                answer.trace = exact.trace;
            }
        }
        Ok(answer)
    }
}
