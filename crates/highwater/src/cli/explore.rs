//! `highwater explore`.

use clap::Args;
use highwater_model::Kernel;

use super::Verdict;
use super::contract::{self, FoldingArguments};
use super::input::KernelArguments;
use super::rewrite::{OutputArguments, side_by_side};
use crate::explore::{Explored, Limits, Options, Stop};
use crate::quote::Sources;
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

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments { kernel, output, contract, parallel, work, folding } = arguments;
    let mut limits = Limits::default();
    (limits.candidates, limits.keeps_parallel) = (*work, *parallel);
    let options = Options { limits, finishing: output.finishing(*contract, folding) };
    let outcome = kernel.run(|source, budget| crate::explore(source, &options, budget))?;
    output.deliver(kernel, &outcome, Some(&outcome.reordered.rewrite), || {
        text(&outcome.kernel, &outcome)
    })?;
    Ok(Verdict::Done)
}

fn text(kernel: &Kernel, found: &Explored) -> String {
    let Explored { reordered, sequential, .. } = found;
    let title = if sequential.is_some() { "parallel" } else { "after" };
    let mut versions = vec![("before", &reordered.before), (title, &reordered.after)];
    versions.extend(sequential.as_ref().map(|figures| ("sequential", figures)));
    let headline = match &found.steps[..] {
        [] => "no order that was tried needs less memory".to_owned(),
        steps => format!(
            "this order owns {}\n  --apply '{}'",
            bytes(reordered.after.owned_bytes),
            steps.join("; ")
        ),
    };
    let folded = reordered.contraction.as_ref().map(|layout| contract::text(kernel, layout) + "\n");
    let (figures, folded) = (side_by_side(&versions), folded.unwrap_or_default());
    format!("{}: {headline}\n\n{figures}\n{folded}{}", kernel.name, ending(kernel, found))
}

fn ending(kernel: &Kernel, found: &Explored) -> String {
    const NOTHING_TO_SAVE: &str =
        "The kernel owns no array. --temp and --stream name those that the caller need not keep.";
    let tried = counted(found.orders_tried as u128, "order");
    let mut text = match found.stop {
        Stop::NothingToSave => format!("{NOTHING_TO_SAVE}\n"),
        Stop::WorkLimit => {
            format!("The search stopped early, after {tried}. --work lets it go on.\n")
        }
        Stop::TimeLimit => format!("The search stopped at the time limit, after {tried}.\n"),
        Stop::Cancelled => format!("The search was interrupted after {tried}.\n"),
        _ => format!("After {tried}, no further step leaves less live.\n"),
    };
    let sources = Sources::new(&kernel.files);
    for obstacle in found.blocked_by.iter().take(OBSTACLES_SHOWN) {
        text += &format!("  {}: {obstacle}\n", sources.location(obstacle.span).unwrap_or_default());
    }
    text
}
