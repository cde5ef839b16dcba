//! `highwater tile`.

mod text;

use clap::{ArgGroup, Args};

use super::Verdict;
use super::files::PlotFile;
use super::input::KernelArguments;
use super::rewrite::OutputArguments;
use crate::tile::{Capacity, Options};
use crate::units;

#[derive(Args)]
#[command(group = ArgGroup::new("size").required(true).multiple(true))]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// The tile's sides: numbers, or names that become macros.
    #[arg(long, value_name = "16,8,4", value_delimiter = ',', group = "size")]
    sizes: Vec<String>,
    /// Choose the sizes with least traffic whose buffers fit in SIZE, or check that --sizes do.
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes, group = "size")]
    budget: Option<u128>,
    /// The same in memory blocks, such as 8x36x1024 for 8 blocks of 1,024 words of 36 bits.
    #[arg(long, value_name = "COUNTxWIDTHxDEPTH", value_parser = blocks, group = "size", conflicts_with = "budget")]
    blocks: Option<Capacity>,
    /// A time for each statement, whose leading dimensions are tiled. The default is a band that is found.
    #[arg(long, value_name = "MAP")]
    schedule: Option<String>,
    /// Let the transfers of the neighbouring tiles overlap each tile's computation.
    #[arg(long)]
    double_buffer: bool,
    /// Write each strip as a dataflow region in C++, whose processes load, compute and store.
    #[arg(long, conflicts_with_all = ["double_buffer", "parallel"])]
    processes: bool,
    /// Run strips that do not depend on each other on OpenMP threads, each with its own buffers.
    #[arg(long)]
    parallel: bool,
    /// What starting a transfer costs, in elements. A budget then also chooses the tile's shape.
    #[arg(long, value_name = "ELEMENTS")]
    burst_cost: Option<u64>,
    /// Keep these sizes as names, so that the C holds for a range of each.
    #[arg(long, value_name = "W,H", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Draw the trade-off of storage against traffic.
    #[arg(long, value_name = "FILE.svg|FILE.csv", value_parser = PlotFile::parse, conflicts_with = "sizes")]
    plot: Option<PlotFile>,
}

fn blocks(text: &str) -> Result<Capacity, String> {
    let parts: Option<Vec<u32>> =
        text.split('x').map(|part| part.parse().ok().filter(|&number| number > 0)).collect();
    match parts.as_deref() {
        Some(&[count, width, depth]) => Ok(Capacity::Blocks { count: count.into(), width, depth: depth.into() }),
        _ => Err("write the number of blocks, the bits in a word and the words in a block, as in 8x36x1024".into()),
    }
}

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments { kernel, output, sizes, plot, .. } = arguments;
    let options = Options {
        sizes: sizes.clone(),
        capacity: arguments.budget.map(Capacity::Bytes).or(arguments.blocks),
        schedule: arguments.schedule.clone(),
        double_buffer: arguments.double_buffer,
        processes: arguments.processes,
        parallel: arguments.parallel,
        burst_cost: arguments.burst_cost,
        symbolic: arguments.symbolic.clone(),
        output: output.wanted(),
    };
    let outcome = kernel.run(|source, budget| crate::tile(source, &options, budget))?;
    plot.iter().try_for_each(|file| file.stage(&outcome.plot()))?;
    output.deliver(kernel, &outcome, outcome.rewrite.as_ref(), || {
        text::render(&outcome.kernel.name, &outcome, sizes.len())
    })?;
    Ok(Verdict::over_budget_if(outcome.fits == Some(false)))
}
