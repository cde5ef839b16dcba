//! Placing arrays and ordering loops so that memory banks can sleep.

mod memory;
mod program;
mod result;
mod timeline;

pub use highwater_banks::{Cache, Folding, Memory, Mode, Strategy, Waking};
use highwater_banks::{Progress, Stage};
use highwater_model::Budget;
pub use memory::read_memory;
pub use result::{Array, Bank, Banked, CacheUsage, Dropped, InMode, Nest, Run, Shares, Swept};

use self::program::Program;
use crate::rewrite::Output;
use crate::{Outcome, Source};

const SWEPT_BANKS: [u32; 6] = [2, 4, 8, 16, 32, 64];

/// The options of [`banks`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The memory to simulate.
    pub memory: Memory,
    /// How loops and layouts are chosen.
    pub strategy: Strategy,
    /// Whether the same capacity is also tried as 2, 4, ... 64 banks.
    pub sweep: bool,
    /// Whether each bank's modes over time are drawn.
    pub timeline: bool,
    /// The texts to make.
    pub output: Output,
    /// Whether the search takes no account of conversions, as suits a caller that will keep its
    /// data in the new layout.
    pub ignores_conversion: bool,
    /// Whether the further C files are rewritten too, where they use an array that moves.
    pub rewrites_helpers: bool,
    /// Whether a fragment of a linker script is made, and the banks get a section for it.
    pub linker_script: bool,
}

/// Chooses loops and a layout for a banked memory, and simulates the energy before and after.
pub fn banks(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Banked>> {
    let memory = &options.memory;
    let observer = &|Progress { stage, done, total, .. }| {
        let stage = match stage {
            Stage::Before => "simulating the kernel as written",
            Stage::Search => "comparing candidates",
            Stage::Timeline => "recording the timeline",
            _ => "simulating the result",
        };
        budget.for_stage(stage).announce(done, total);
    };
    source.run(&[], budget, |input| {
        let kernel = &input.kernel;
        let program = Program::read(source, kernel, options.rewrites_helpers);
        let mut aims = highwater_banks::Options::default();
        (aims.strategy, aims.ignores_conversion) = (options.strategy, options.ignores_conversion);
        aims.residents.clone_from(&program.residence.residents);
        let optimize = |memory: &Memory| {
            highwater_banks::optimize_with(kernel, memory, &aims, budget, observer)
        };
        let (plan, mut sweep) = (optimize(memory)?, Vec::new());
        for banks in SWEPT_BANKS.into_iter().filter(|_| options.sweep) {
            sweep.push(match banks == memory.banks {
                true => Swept::new(banks, &plan),
                false => {
                    Swept::new(banks, &optimize(&memory.divided_into(banks, plan.bank_bytes))?)
                }
            });
        }
        let timeline = options
            .timeline
            .then(|| timeline::draw(&kernel.name, memory, &plan, observer))
            .transpose()?;
        input.warnings.extend(plan.warnings.iter().cloned().chain(program.warnings(kernel, &plan)));
        let texts = program.texts(input, &plan, options)?;
        Ok(Banked { sweep, timeline, ..Banked::new(input, options, plan, texts) })
    })
}

/// The name of a strategy in results.
fn name_of(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Locality => "locality",
        Strategy::LayoutOnly => "layout-only",
        _ => "best",
    }
}

/// How much lower `after` is than `before`, in percent.
pub(crate) fn saving(before: f64, after: f64) -> f64 {
    if before > 0.0 { 100.0 * (before - after) / before } else { 0.0 }
}
