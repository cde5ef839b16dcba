//! `highwater explore`.

use clap::Args;
use highwater_model::Kernel;

use super::Verdict;
use super::contract::{self, FoldingArguments};
use super::input::KernelArguments;
use super::rewrite::{OutputArguments, side_by_side};
use crate::explore::{Explored, Limits, Options, Stop};
use crate::quote::Sources;
use crate::stages::Group;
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
    /// Trade a little memory for code that suits a machine. It implies --contract.
    #[arg(long, value_enum, conflicts_with = "parallel")]
    target: Option<contract::Machine>,
}

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments { kernel, output, contract, parallel, work, folding, target } = arguments;
    let mut limits = Limits::default();
    (limits.candidates, limits.keeps_parallel) = (*work, *parallel);
    let options = Options {
        limits,
        finishing: output.finishing(*contract || target.is_some(), folding),
        target: target.map(Into::into),
    };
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
    let ending =
        if found.groups.is_empty() { ending(kernel, found) } else { groups(&found.groups) };
    let for_cpu = found.cpu_bytes.filter(|&it| it > reordered.after.owned_bytes).map(|it| {
        format!("Least memory costs time, with a remainder in most subscripts. --target cpu has none in inner loops, and needs {}.\n", bytes(it))
    });
    let advice = super::advice::text(&reordered.advice);
    format!(
        "{}: {headline}\n\n{figures}\n{folded}{ending}{}{advice}",
        kernel.name,
        for_cpu.unwrap_or_default()
    )
}

fn groups(groups: &[Group]) -> String {
    let (peak, mut next) = (groups.iter().map(|group| group.bytes).max(), 1);
    let row = |Group { stages, bytes: size }: &Group| {
        let (first, last) = (next, next + stages.len() - 1);
        next = last + 1;
        let (numbers, names) = match &stages[..] {
            [start, .., end] => {
                (format!("{first}-{last}"), format!("{start} to {end}, row by row"))
            }
            _ => (first.to_string(), stages.concat()),
        };
        vec![
            numbers,
            names + if Some(*size) == peak { ": sets the peak" } else { "" },
            bytes(*size),
        ]
    };
    super::output::table(&["stages", "from", "in use"], 2, groups.iter().map(row).collect())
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
