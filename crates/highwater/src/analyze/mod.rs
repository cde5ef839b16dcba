//! `highwater analyze`.

mod engine;
mod estimate;
mod json;
mod parallel;
mod text;

use clap::Args;
use engine::Engine;
use highwater_estimate::{Description, Filling};
use highwater_model::{Precision, Storage, VariableId};

use crate::diagnostics::{self, Failure};
use crate::input::{Input, KernelArguments};
use crate::output::{self, Format};
use crate::{Verdict, units};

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
    #[command(flatten)]
    estimator: estimate::Arguments,
}

/// A kernel's figures, and where they come from.
struct Answer {
    engine: Engine,
    storage: Storage,
    /// The variables in which the estimator filled holes.
    fillings: Vec<(VariableId, Filling)>,
    /// The patterns that the user asked for.
    patterns: Vec<(VariableId, Description)>,
}

impl Answer {
    fn new(engine: Engine, storage: Storage) -> Self {
        Self { engine, storage, fillings: Vec::new(), patterns: Vec::new() }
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
pub fn storage(kernel: &highwater_model::Kernel) -> Result<Storage, highwater_model::Refusal> {
    Ok(parallel::in_any_order(kernel, None, |kernel| engine::analyze(kernel, Engine::Auto))?
        .storage)
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Failure> {
    let Input { kernel, warnings } = arguments.kernel.read()?;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let patterns = arguments.estimator.patterns(&kernel).map_err(refused)?;
    let holes = arguments.estimator.holes(arguments.engine)?;
    let answer = parallel::in_any_order(&kernel, arguments.threads, |kernel| match holes {
        Some(holes) => estimate::analyze(kernel, holes),
        None => engine::analyze(kernel, arguments.engine),
    });
    let mut answer = Answer { patterns, ..answer.map_err(refused)? };
    diagnostics::warn(&answer.storage.warnings, &kernel.files);
    answer.storage.warnings.splice(..0, warnings);
    match arguments.kernel.format {
        Format::Text => output::print(&text::render(&kernel, &answer, arguments.budget))?,
        Format::Json => output::print_json(&json::Report::new(&kernel, &answer, arguments.budget))?,
    }
    let is_over = arguments.budget.is_some_and(|budget| answer.storage.bytes.value > budget);
    Ok(if is_over { Verdict::OverBudget } else { Verdict::Done })
}
