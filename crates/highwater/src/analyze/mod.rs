//! `highwater analyze`.

mod engine;
mod estimate;
mod json;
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

pub fn run(arguments: &Arguments) -> Result<Verdict, Failure> {
    let Input { kernel, warnings } = arguments.kernel.read()?;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let patterns = arguments.estimator.patterns(&kernel).map_err(refused)?;
    let answer = match arguments.estimator.holes(arguments.engine)? {
        Some(holes) => estimate::analyze(&kernel, holes),
        None => engine::analyze(&kernel, arguments.engine),
    };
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
