//! Placing arrays and ordering loops so that memory banks can sleep.

mod memory;
mod result;
mod timeline;

pub use highwater_banks::{Cache, Memory, Mode, Strategy, Waking};
use highwater_banks::{Progress, Stage};
use highwater_model::Budget;
pub use memory::read_memory;
pub use result::{Array, Bank, Banked, CacheUsage, Dropped, InMode, Nest, Run, Shares, Swept};

use crate::rewrite::{Output, Rewrite, source_text};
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
}

/// Chooses loops and a layout for a banked memory, and simulates the energy before and after.
pub fn banks(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Banked>> {
    let Options { memory, strategy, output, .. } = options;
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
        let optimize = |memory: &Memory| {
            highwater_banks::optimize_within(kernel, memory, *strategy, budget, observer)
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
        let wrapper =
            output.is_wanted().then(|| plan.wrapper(&source_text(kernel)?)).transpose()?;
        input.warnings.extend(plan.warnings.clone());
        let rewrite = wrapper.map(|wrapper| Rewrite::new(input, wrapper, *output)).transpose()?;
        Ok(Banked { sweep, timeline, rewrite, ..Banked::new(input, options, plan) })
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
