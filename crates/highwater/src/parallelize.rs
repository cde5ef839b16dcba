//! `highwater parallelize`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use highwater_model::Budget;
use highwater_transform::Algorithm;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Verdict;
use crate::contract::FoldingArguments;
use crate::diagnostics::Failure;
use crate::figures::Change;
use crate::input::KernelArguments;
use crate::output::{Named, table};
use crate::rewrite::OutputArguments;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// How parallel loops are found.
    #[arg(long, value_parser = algorithms(), default_value = "pluto")]
    algorithm: Algorithm,
    /// Fold the temporaries of the result, as far as its parallel loops allow.
    #[arg(long)]
    contract: bool,
    #[command(flatten)]
    folding: FoldingArguments,
}

fn algorithms() -> impl TypedValueParser<Value = Algorithm> {
    let named = |name: String| {
        Algorithm::ALL.into_iter().find(|own| own.name() == name).ok_or("no such algorithm")
    };
    PossibleValuesParser::new(Algorithm::ALL.map(Algorithm::name)).try_map(named)
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    algorithm: &'static str,
    statements: Vec<Statement>,
    /// The new order, in isl's notation.
    schedule: String,
    #[serde(flatten)]
    change: Change,
}

#[derive(Serialize, JsonSchema)]
struct Statement {
    name: String,
    line: u32,
    parallel_dimensions: usize,
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let found = highwater_transform::parallelize_within(&kernel, arguments.algorithm, budget)
        .map_err(refused)?;
    let change = Change::new(&kernel, &found.kernel, budget).map_err(refused)?;
    let (emitted, contraction) = arguments
        .folding
        .finish(&kernel, &found.kernel, arguments.contract, budget)
        .map_err(refused)?;
    let footprint = arguments.output.write(&kernel, &emitted)?;
    let statements = found
        .statements
        .into_iter()
        .map(|(name, line, parallel_dimensions)| Statement { name, line, parallel_dimensions });
    let report = Report {
        algorithm: arguments.algorithm.name(),
        statements: statements.collect(),
        schedule: found.schedule,
        change,
    };
    let folded = contraction.map(|it| format!("\n{}", it.text())).unwrap_or_default();
    let text = format!("{}: {}{folded}", kernel.name, report.text());
    crate::rewrite::print(arguments.kernel.format, footprint, text, Named::new(&kernel, report))?;
    Ok(Verdict::Done)
}

impl Report {
    fn text(&self) -> String {
        let parallel = self.statements.iter().filter(|own| own.parallel_dimensions > 0).count();
        let rows = self.statements.iter().map(|own| {
            vec![own.name.clone(), own.line.to_string(), own.parallel_dimensions.to_string()]
        });
        format!(
            "{} finds a parallel loop for {parallel} of {}\n  --schedule '{}'\n\n{}\n{}",
            self.algorithm,
            crate::units::counted(self.statements.len() as u128, "statement"),
            self.schedule,
            table(&["statement", "line", "parallel dimensions"], 1, rows.collect()),
            self.change.text(),
        )
    }
}
