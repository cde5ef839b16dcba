//! `highwater transform`.

use clap::{ArgGroup, Args};
use highwater_model::Budget;
use highwater_transform::Step;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Verdict;
use crate::contract::FoldingArguments;
use crate::diagnostics::Failure;
use crate::figures::Change;
use crate::input::KernelArguments;
use crate::output::Named;
use crate::rewrite::OutputArguments;

#[derive(Args)]
#[command(group = ArgGroup::new("order").required(true).multiple(true), after_help = steps_help())]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// The steps, such as 'fuse L1 L3; interchange L1 L2'.
    #[arg(long, value_name = "STEPS", group = "order")]
    apply: Vec<String>,
    /// A time for each statement, such as `{ S1[i,j] -> [j,i] }`. It comes before the steps.
    #[arg(long, value_name = "MAP", group = "order")]
    schedule: Option<String>,
    /// Fold the temporaries of the result too.
    #[arg(long)]
    contract: bool,
    #[command(flatten)]
    folding: FoldingArguments,
}

fn steps_help() -> String {
    Step::FORMS.iter().fold("Steps:".to_owned(), |text, form| text + "\n  " + form)
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    steps: Vec<String>,
    #[serde(flatten)]
    change: Change,
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let mut steps: Vec<_> = arguments.schedule.iter().cloned().map(Step::Schedule).collect();
    steps.extend(Step::parse_all(&arguments.apply.join(";")).map_err(refused)?);
    let rewritten =
        highwater_transform::transform_within(&kernel, &steps, budget).map_err(refused)?;
    arguments.output.warn_of_lost_marks(&kernel, &rewritten);
    let change = Change::new(&kernel, &rewritten, budget).map_err(refused)?;
    let (emitted, contraction) = arguments
        .folding
        .finish(&kernel, &rewritten, arguments.contract, budget)
        .map_err(refused)?;
    let footprint = arguments.output.write(&kernel, &emitted)?;
    let folded = contraction.map(|it| format!("\n{}", it.text())).unwrap_or_default();
    let text = format!(
        "{}: the new order keeps every dependence\n\n{}{folded}",
        kernel.name,
        change.text()
    );
    let steps = steps.iter().map(Step::to_string).collect();
    crate::rewrite::print(
        arguments.kernel.format,
        footprint,
        text,
        Named::new(&kernel, Report { steps, change }),
    )?;
    Ok(Verdict::Done)
}
