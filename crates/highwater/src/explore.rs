//! `highwater explore`.

use clap::Args;
use highwater_model::{Budget, Kernel, Refusal};
use highwater_transform::{Exploration, Limits, Step, Stop};
use indicatif::{ProgressBar, ProgressStyle};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Verdict;
use crate::contract::{self, FoldingArguments};
use crate::diagnostics::{Failure, Sources};
use crate::figures::{Change, Figures, both, side_by_side};
use crate::input::KernelArguments;
use crate::output::Named;
use crate::rewrite::OutputArguments;
use crate::units::{bytes, counted};

/// More obstacles than this would bury the result.
const OBSTACLES_SHOWN: usize = 4;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// Fold the temporaries of the result, and let them share memory.
    #[arg(long)]
    contract: bool,
    /// Keep a parallel loop around each statement that has one, and mark it for OpenMP.
    #[arg(long)]
    parallel: bool,
    /// The number of orders that the search may try.
    #[arg(long, value_name = "ORDERS", default_value_t = Limits::default().candidates)]
    work: usize,
    #[command(flatten)]
    folding: FoldingArguments,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    #[serde(flatten)]
    change: Change,
    /// What `transform --apply` needs to make the result, joined by semicolons.
    steps: Vec<String>,
    /// With `--parallel`, the best order that needs no parallel loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    sequential: Option<Figures>,
    orders_tried: usize,
    /// Whether the search ended before its limit on work.
    complete: bool,
    /// What stood in the way of a further saving.
    blocked_by: Vec<&'a str>,
    #[serde(flatten)]
    contraction: Option<contract::Report<'a>>,
}

pub fn search(
    kernel: &Kernel,
    candidates: usize,
    keeps_parallel: bool,
    budget: &Budget,
) -> Result<Exploration, Refusal> {
    let style =
        ProgressStyle::with_template("{spinner} {pos} orders tried; {msg} live in the best");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
    let mut limits = Limits::default();
    (limits.candidates, limits.keeps_parallel) = (candidates, keeps_parallel);
    let found = highwater_transform::explore_within(kernel, limits, budget, &mut |tried, least| {
        bar.set_message(bytes(least));
        bar.set_position(tried as u64);
    });
    bar.finish_and_clear();
    found
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let budget = &budget.scaled(arguments.work as u64, Limits::default().candidates as u64);
    let (found, sequential) = if arguments.parallel {
        let sequential = |half: &Budget| {
            let found = search(&kernel, arguments.work, false, half)?;
            Figures::of(&found.kernel, Some(found.owned_bytes), half).map(Some)
        };
        both(budget, |half| search(&kernel, arguments.work, true, half), sequential)
    } else {
        (search(&kernel, arguments.work, false, budget), Ok(None))
    };
    let (found, sequential) = (found.map_err(refused)?, sequential.map_err(refused)?);
    if arguments.parallel && found.kernel.first_parallel_mark().is_none() {
        let refusal = Refusal::new(
            highwater_model::Cause::Unsupported,
            "no loop of this kernel is parallel",
            kernel.span,
        );
        return Err(refused(
            refusal.with_help("`highwater parallelize` looks for an order that has one"),
        ));
    }
    arguments.output.warn_of_lost_marks(&kernel, &found.kernel);
    let given_bytes = (!arguments.parallel).then_some(found.given_bytes);
    let (change, finished) = both(
        budget,
        |half| {
            Change::owning([(&kernel, given_bytes), (&found.kernel, Some(found.owned_bytes))], half)
        },
        |half| arguments.folding.finish(&kernel, &found.kernel, arguments.contract, half),
    );
    let (change, (emitted, contraction)) = (change.map_err(refused)?, finished.map_err(refused)?);
    let footprint = arguments.output.write(&kernel, &emitted)?;
    let report = Report {
        change,
        steps: found.steps.iter().map(Step::to_string).collect(),
        sequential,
        orders_tried: found.tried,
        complete: matches!(found.stop, Stop::NothingToSave | Stop::NoBetterStep),
        blocked_by: found.obstacles.iter().map(|obstacle| obstacle.message.as_str()).collect(),
        contraction: contraction.as_ref().map(contract::Contraction::report),
    };
    let folded = contraction.as_ref().map(|it| it.text() + "\n").unwrap_or_default();
    let text = format!("{}\n{folded}{}", summary(&kernel, &report), ending(&kernel, &found));
    crate::rewrite::print(arguments.kernel.format, footprint, text, Named::new(&kernel, report))?;
    Ok(Verdict::Done)
}

fn summary(kernel: &Kernel, report: &Report<'_>) -> String {
    let Change { before, after } = &report.change;
    let mut versions = vec![
        ("before", before),
        (if report.sequential.is_some() { "parallel" } else { "after" }, after),
    ];
    versions.extend(report.sequential.as_ref().map(|own| ("sequential", own)));
    let headline = match &report.steps[..] {
        [] => "no order that was tried needs less memory".to_owned(),
        steps => format!(
            "this order owns {}\n  --apply '{}'",
            bytes(after.owned_bytes),
            steps.join("; ")
        ),
    };
    format!("{}: {headline}\n\n{}", kernel.name, side_by_side(&versions))
}

fn ending(kernel: &Kernel, found: &Exploration) -> String {
    let tried = counted(found.tried as u128, "order");
    let mut text = match found.stop {
        Stop::NothingToSave => "The kernel owns no array. --temp and --stream name those that the caller need not keep.\n".to_owned(),
        Stop::WorkLimit => format!("The search stopped early, after {tried}. --work lets it go on.\n"),
        Stop::TimeLimit => format!("The search stopped at the time limit, after {tried}.\n"),
Stop::Cancelled => format!("The search was interrupted after {tried}.\n"),
_ => format!("After {tried}, no further step leaves less live.\n"),
    };
    let sources = Sources::new(&kernel.files);
    for obstacle in found.obstacles.iter().take(OBSTACLES_SHOWN) {
        text += &format!(
            "  {}: {}\n",
            sources.location(obstacle.span).unwrap_or_default(),
            obstacle.message
        );
    }
    text
}
