//! `highwater explore`.

use clap::Args;
use highwater_model::{Diagnostic, Kernel};

use super::Verdict;
use super::contract::{self, FoldingArguments};
use super::files::PlotFile;
use super::input::KernelArguments;
use super::rewrite::{OutputArguments, side_by_side};
use crate::explore::{Explored, Limits, Options, Point, Stop};
use crate::quote::Sources;
use crate::rewrite::Target;
use crate::stages::Group;
use crate::units::{bytes, counted, grouped, parse_bytes};

/// More obstacles than this would bury the result.
const OBSTACLES_SHOWN: usize = 4;

/// About so many points of a front are listed.
const POINTS_SHOWN: usize = 12;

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
    /// With --target hls, make each stage a function of a dataflow region. The result is C++.
    #[arg(long, requires = "target", conflicts_with_all = ["recompute", "testbench"])]
    dataflow: bool,
    /// Compute values again, up to so many times the work, to need less. It implies --contract.
    #[arg(long, value_name = "FACTOR", value_parser = factor, conflicts_with_all = ["parallel", "model", "no_share", "addressing"])]
    recompute: Option<f64>,
    /// Take the least work that fits in SIZE, or exit with 1. It implies --contract.
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes, conflicts_with_all = ["model", "no_share", "addressing"])]
    budget: Option<u128>,
    /// The same for --target hls in block RAMs: 8 for 8 of 18 Kib, or 8x36x1024 for 8 of 1,024 words of 36 bits.
    #[arg(long, value_name = "COUNT[xWIDTHxDEPTH]", value_parser = blocks, requires = "target")]
    blocks: Option<Blocks>,
    /// Keep these sizes as names, so that the C holds for a range of each. It implies --contract.
    #[arg(long, value_name = "W,H", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Write the front of bytes against work, as rows or as a chart.
    #[arg(long, value_name = "FILE.csv|FILE.svg", value_parser = PlotFile::parse)]
    plot: Option<PlotFile>,
}

#[derive(Clone, Copy)]
struct Blocks {
    count: u128,
    shape: Option<(u128, u128)>,
}

fn blocks(text: &str) -> Result<Blocks, &'static str> {
    match text.split('x').map(|part| part.parse().ok()).collect::<Option<Vec<u128>>>().as_deref() {
        Some(&[count]) => Ok(Blocks { count, shape: None }),
        Some(&[count, bits, words]) if bits > 0 && words > 0 => {
            Ok(Blocks { count, shape: Some((bits, words)) })
        }
        _ => Err(
            "write a number of blocks, or that with their bits in a word and their words, as in 8x36x1024",
        ),
    }
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| *it >= 1.0).ok_or("write a number of at least 1, such as 1.5")
}

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments {
        kernel,
        output,
        contract,
        parallel,
        work,
        folding,
        target,
        dataflow,
        recompute,
        budget,
        blocks,
        symbolic,
        plot,
    } = arguments;
    let mut limits = Limits::default();
    (limits.candidates, limits.keeps_parallel) = (*work, *parallel);
    let options = Options {
        limits,
        finishing: output.finishing(*contract || target.is_some(), folding),
        target: target.map(Target::from),
        dataflow: *dataflow,
        recompute: *recompute,
        max_bytes: *budget,
        max_block_rams: blocks.map(|it| it.count),
        block_shape: blocks.and_then(|it| it.shape),
        symbolic: symbolic.clone(),
    };
    if (blocks.is_some() || *dataflow) && options.target != Some(Target::Hls) {
        return Err(crate::Error::plain("--blocks and --dataflow need --target hls".to_owned()));
    }
    let outcome = kernel.run(|source, budget| crate::explore(source, &options, budget))?;
    plot.iter().try_for_each(|file| file.stage(&outcome.plot()))?;
    output.deliver(kernel, &outcome, Some(&outcome.reordered.rewrite), || {
        text(&outcome.kernel, &outcome)
    })?;
    Ok(Verdict::over_budget_if(outcome.fits == Some(false)))
}

/// What follows a headline if values are computed again.
pub fn work_text(factor: f64) -> String {
    if factor == 1.0 { String::new() } else { format!(", at {factor:.3} times the work") }
}

fn text(kernel: &Kernel, found: &Explored) -> String {
    let Explored { reordered, sequential, .. } = found;
    let title = if sequential.is_some() { "parallel" } else { "after" };
    let mut versions = vec![("before", &reordered.before), (title, &reordered.after)];
    versions.extend(sequential.as_ref().map(|figures| ("sequential", figures)));
    let headline = match &found.steps[..] {
        _ if found.fits == Some(false) => format!(
            "nothing fits the budget, and no C is written. The least is {}{}",
            counted(reordered.after.owned_bytes, "byte"),
            work_text(found.work_factor)
        ),
        [] => "no order that was tried needs less memory".to_owned(),
        steps => format!(
            "this order owns {}{}\n  --apply '{}'",
            bytes(reordered.after.owned_bytes),
            work_text(found.work_factor),
            steps.join("; ")
        ),
    };
    let folded = reordered.contraction.as_ref().map(|layout| contract::text(kernel, layout) + "\n");
    let (figures, folded) = (side_by_side(&versions), folded.unwrap_or_default());
    let ending = if found.groups.is_empty() { ending(found) } else { groups(&found.groups) };
    let blocks = found.block_rams.map(|it| format!("It takes {}.\n", counted(it, "block RAM")));
    let depths: Vec<_> = found
        .fifos
        .iter()
        .map(|it| vec![it.name.clone(), grouped(it.least_depth.into())])
        .collect();
    let depths = if depths.is_empty() {
        String::new()
    } else {
        "\n".to_owned() + &super::output::table(&["stream", "least depth"], 1, depths)
    };
    let ending =
        ending + &depths + &blocks.unwrap_or_default() + &obstacles(kernel, found) + &front(found);
    let for_cpu = found.cpu_bytes.filter(|&it| it > reordered.after.owned_bytes).map(|it| {
        format!("Least memory costs time: most subscripts get a remainder, and inner loops do not vectorise. --target cpu avoids both, and needs {}.\n", bytes(it))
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
    let row = |Group { stages, grain, bytes: size }: &Group| {
        let (first, last) = (next, next + stages.len() - 1);
        next = last + 1;
        let (numbers, names) = match &stages[..] {
            [start, .., end] => {
                (format!("{first}-{last}"), format!("{start} to {end}, by {grain}"))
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

fn ending(found: &Explored) -> String {
    const NOTHING_TO_SAVE: &str =
        "The kernel owns no array. --temp and --stream name those that the caller need not keep.";
    let tried = counted(found.orders_tried as u128, "order");
    match found.stop {
        Stop::NoBetterStep if found.orders_tried == 0 && !found.steps.is_empty() => String::new(),
        Stop::NothingToSave => format!("{NOTHING_TO_SAVE}\n"),
        Stop::WorkLimit => {
            format!("The search stopped early, after {tried}. --work lets it go on.\n")
        }
        Stop::TimeLimit => format!("The search stopped at the time limit, after {tried}.\n"),
        Stop::Cancelled => format!("The search was interrupted after {tried}.\n"),
        _ => format!("After {tried}, no further step leaves less live.\n"),
    }
}

fn obstacles(kernel: &Kernel, found: &Explored) -> String {
    let sources = Sources::new(&kernel.files);
    let line = |obstacle: &Diagnostic| {
        let place = sources.location(obstacle.span).map(|it| it + ": ");
        format!("  {}{obstacle}\n", place.unwrap_or_default())
    };
    found.blocked_by.iter().take(OBSTACLES_SHOWN).map(line).collect()
}

fn front(found: &Explored) -> String {
    let (count, owned) = (found.front.len(), found.reordered.after.owned_bytes);
    if count < 2 {
        return String::new();
    }
    let is_shown = |(at, it): &(usize, &Point)| {
        at % count.div_ceil(POINTS_SHOWN) == 0 || at + 1 == count || it.owned_bytes == owned
    };
    let row = |(_, it): (usize, &Point)| {
        let mark = if it.owned_bytes == owned { "this order" } else { "" };
        vec![mark.to_owned(), grouped(it.owned_bytes), format!("{:.3}", it.work_factor)]
    };
    let rows = found.front.iter().enumerate().filter(is_shown).map(row).collect();
    format!(
        "\n{}--budget with the bytes of a point writes that point. The JSON and --plot have all {count}.\n\
         For the same bits in floating point, compile both files with -ffp-contract=off.\n",
        super::output::table(&["front", "owned bytes", "work"], 1, rows)
    )
}
