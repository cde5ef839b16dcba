//! `highwater parallelize`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Verdict;
use super::contract::FoldingArguments;
use super::input::KernelArguments;
use super::output::table;
use super::rewrite::{OutputArguments, reordering_text};
use crate::Outcome;
use crate::parallelize::{Algorithm, Options, Parallelized, Statement};
use crate::units::counted;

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
        Algorithm::ALL.into_iter().find(|known| known.name() == name).ok_or("no such algorithm")
    };
    PossibleValuesParser::new(Algorithm::ALL.map(Algorithm::name)).try_map(named)
}

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments { kernel, output, algorithm, contract, folding } = arguments;
    let options =
        Options { algorithm: *algorithm, finishing: output.finishing(*contract, folding) };
    let outcome = kernel.run(|source, budget| crate::parallelize(source, &options, budget))?;
    output.deliver(kernel, &outcome, Some(&outcome.reordered.rewrite), || text(&outcome))?;
    Ok(Verdict::Done)
}

fn text(Outcome { kernel, result, .. }: &Outcome<Parallelized>) -> String {
    let Parallelized { algorithm, statements, schedule, reordered } = result;
    let parallel = statements.iter().filter(|statement| statement.parallel_dimensions > 0).count();
    let rows = statements.iter().map(|Statement { name, line, parallel_dimensions }| {
        vec![name.clone(), line.to_string(), parallel_dimensions.to_string()]
    });
    format!(
        "{}: {algorithm} finds a parallel loop for {parallel} of {}\n  --schedule '{schedule}'\n\n{}\n{}",
        kernel.name,
        counted(statements.len() as u128, "statement"),
        table(&["statement", "line", "parallel dimensions"], 1, rows.collect()),
        reordering_text(kernel, reordered),
    )
}
