//! `highwater analyze`.

mod engine;
mod estimate;
mod formulas;
mod json;
mod parallel;
mod sweep;
mod text;

use clap::Args;
use engine::Engine;
use highwater_estimate::{Description, Filling};
use highwater_model::{
    Budget, Cause, Fallback, Kernel, Precision, Refusal, Storage, Trace, VariableId,
};

pub use json::Report;
pub use sweep::Report as SweepReport;

use crate::diagnostics::{self, Failure};
use crate::input::{Input, KernelArguments};
use crate::output::{self, Format};
use crate::plot::{PlotFile, Timeline};
use crate::{Verdict, units};

/// A sparkline that the figures do not need gets one of so many parts of the budget.
const SPARKLINE_PARTS: usize = 60;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// How the peak is found.
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    /// Exit with status 1 if the peak in bytes is above SIZE (4096, 64KiB, 8MiB).
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    budget: Option<u128>,
    /// How many threads a parallel pragma starts. The default is one for each iteration.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    threads: Option<u64>,
    /// Write the live storage over time, by variable, to FILE.csv or FILE.svg.
    #[arg(long, value_name = "FILE", value_parser = PlotFile::parse)]
    trace: Option<PlotFile>,
    /// Give the peaks also as formulas in these sizes.
    #[arg(long, value_name = "N,M", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Give the peaks for each of several values of a size: N=64..4096 doubles, N=10..50:5 adds.
    #[arg(long, value_name = "N=FROM..TO[:STEP]", value_parser = sweep::Sweep::parse, conflicts_with_all = ["trace", "symbolic", "patterns"])]
    sweep: Option<sweep::Sweep>,
    /// Write the sweep to FILE.csv or FILE.svg.
    #[arg(long, value_name = "FILE", value_parser = PlotFile::parse, requires = "sweep")]
    plot: Option<PlotFile>,
    #[command(flatten)]
    estimator: estimate::Arguments,
}

/// A kernel's figures, and where they come from.
pub struct Answer {
    engine: Engine,
    pub storage: Storage,
    trace: Option<Trace>,
    /// The variables in which the estimator filled holes.
    fillings: Vec<(VariableId, Filling)>,
    /// The patterns that the user asked for.
    patterns: Vec<(VariableId, Description)>,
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
            self.trace = engine::choose_exact(kernel, Some(Timeline::FILE_SAMPLES), budget)?.trace;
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
    fn precision(&self) -> &Precision {
        let Storage { elements, bytes, variables, .. } = &self.storage;
        let own = variables.iter().map(|variable| &variable.precision);
        let mut all = [&elements.precision, &bytes.precision].into_iter().chain(own);
        all.find(|precision| !precision.is_exact()).unwrap_or(&elements.precision)
    }
}

/// The figures of the quickest engine that is exact, or bounds where pragmas let operations overlap.
pub fn storage(kernel: &Kernel, budget: &Budget) -> Result<Storage, Refusal> {
    Ok(answer(kernel, None, budget)?.storage)
}

/// As [`storage`], with any trace of that many `samples` that comes with it.
pub fn answer(kernel: &Kernel, samples: Option<usize>, budget: &Budget) -> Result<Answer, Refusal> {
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

impl Arguments {
    /// The figures of the engine that the flags choose.
    fn answer(
        &self,
        kernel: &Kernel,
        samples: Option<usize>,
        budget: &Budget,
    ) -> Result<Answer, Failure> {
        let holes = self.estimator.holes(self.engine)?;
        let answer = parallel::in_any_order(kernel, self.threads, budget, |kernel| match holes {
            Some(holes) => estimate::analyze(kernel, holes, budget),
            None => engine::analyze(kernel, self.engine, samples, budget),
        });
        answer.map_err(|refusal| Failure::refused(kernel, refusal))
    }

    /// The same, with the patterns and the trace that the flags ask for.
    fn full_answer(&self, kernel: &Kernel, budget: &Budget) -> Result<Answer, Failure> {
        let refused = |refusal| Failure::refused(kernel, refusal);
        let patterns = self.estimator.patterns(kernel).map_err(refused)?;
        let sparkline = (self.kernel.format == Format::Text).then_some(Timeline::SPARKLINE_SAMPLES);
        let samples = self.trace.as_ref().map_or(sparkline, |_| Some(Timeline::FILE_SAMPLES));
        let mut answer = Answer { patterns, ..self.answer(kernel, samples, budget)? };
        let is_estimated = (self.engine, answer.engine) == (Engine::Auto, Engine::Estimate)
            && answer.storage.is_exact();
        if self.trace.is_some() {
            answer.require_trace(kernel, budget).map_err(refused)?;
        } else if sparkline.is_some() && is_estimated && kernel.first_parallel_mark().is_none() {
            // The estimator knows neither the course of a run nor the moment of its peak.
            let part = budget.share(SPARKLINE_PARTS).for_search();
            if let Some(exact) =
                engine::exact(kernel, samples, &part).optional().map_err(refused)?
            {
                (answer.storage.elements, answer.storage.bytes) =
                    (exact.storage.elements, exact.storage.bytes);
                answer.trace = exact.trace;
            }
        }
        Ok(answer)
    }

    fn verdict(&self, peak_bytes: u128) -> Verdict {
        if self.budget.is_some_and(|budget| peak_bytes > budget) {
            Verdict::OverBudget
        } else {
            Verdict::Done
        }
    }
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    if let Some(sweep) = &arguments.sweep {
        return sweep.run(arguments, budget);
    }
    let Input { mut kernel, warnings } = arguments.kernel.read_symbolically(&arguments.symbolic)?;
    let formulas =
        (!arguments.symbolic.is_empty()).then(|| formulas::Written::new(&kernel, budget));
    let formulas = formulas.transpose().map_err(|refusal| Failure::refused(&kernel, refusal))?;
    if formulas.is_some() {
        arguments.kernel.give_sizes(&mut kernel);
    }
    let needs_values =
        formulas.is_none() || arguments.budget.is_some() || arguments.trace.is_some();
    let has_values = kernel.sizes.iter().all(|size| size.value.is_some());
    let answer =
        (needs_values || has_values).then(|| arguments.full_answer(&kernel, budget)).transpose()?;

    let own_warnings = answer.iter().flat_map(|answer| answer.storage.warnings.clone());
    let own_warnings: Vec<_> = own_warnings.collect();
    diagnostics::warn(&own_warnings, &kernel.files);
    if let (Some(file), Some(timeline)) =
        (&arguments.trace, answer.as_ref().and_then(|answer| answer.timeline(&kernel)))
    {
        file.write(|| timeline.picture(), || timeline.rows())?;
    }
    match arguments.kernel.format {
        Format::Text => {
            let figures =
                answer.iter().map(|answer| text::render(&kernel, answer, arguments.budget));
            let sections: Vec<_> =
                figures.chain(formulas.iter().map(|formulas| formulas.text(&kernel))).collect();
            output::print(&sections.join("\n"))?;
        }
        Format::Json => {
            let warnings = [warnings, own_warnings].concat();
            output::print_json(&json::Report::new(
                &kernel,
                answer.as_ref(),
                formulas.as_ref(),
                arguments.budget,
                &warnings,
            ))?;
        }
    }
    Ok(arguments.verdict(answer.map_or(0, |answer| answer.storage.bytes.value)))
}
