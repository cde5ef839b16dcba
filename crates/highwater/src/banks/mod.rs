//! `highwater banks`.

mod json;
mod memory;
mod text;
mod timeline;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use highwater_banks::{Memory, Observer, Plan, Progress, Stage};
use highwater_model::{Budget, Kernel, Refusal};
use indicatif::{ProgressBar, ProgressStyle};
pub use json::Report;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Verdict;
use crate::diagnostics::{self, Failure};
use crate::files::{self, Content};
use crate::input::{Input, KernelArguments};
use crate::rewrite::OutputArguments;

const SWEPT_BANKS: [u32; 6] = [2, 4, 8, 16, 32, 64];

/// A run that is shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// How loops and layouts are chosen.
    #[arg(long, value_enum, default_value_t)]
    strategy: Strategy,
    /// Also try the same capacity as 2, 4, ... 64 banks.
    #[arg(long)]
    sweep: bool,
    /// Also print each bank's energy, the idle times, and every constraint that is not met.
    #[arg(long)]
    details: bool,
    /// Draw each bank's modes over time, before and after.
    #[arg(long, value_name = "FILE.svg")]
    timeline: Option<PathBuf>,
    #[command(flatten)]
    memory: memory::MemoryArguments,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Strategy {
    /// Loops and layouts from the constraints of bank locality.
    Locality,
    /// Layouts alone, for the loops as they are.
    LayoutOnly,
    /// The cheapest of many simulated candidates, never worse than the kernel as written.
    #[default]
    Best,
}

/// All that is reported.
struct Outcome<'a> {
    kernel: &'a Kernel,
    strategy: Strategy,
    memory: Memory,
    plan: Plan,
    /// For each number of banks, the plan for it.
    sweep: Vec<(u32, Plan)>,
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let memory = arguments.memory.read()?;
    let Input { kernel, warnings } = arguments.kernel.read()?;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let (mut outcome, drawing) =
        with_progress(|observer| work(&kernel, memory, arguments, budget, observer))
            .map_err(refused)?;
    let wrapper = arguments.output.is_wanted().then(|| {
        let path = &arguments.kernel.file;
        let source = std::fs::read(path)
            .map_err(|error| Failure::plain(format!("cannot read {}: {error}", path.display())))?;
        outcome.plan.wrapper(&source).map_err(refused)
    });
    let wrapper = wrapper.transpose()?;
    if let Some((path, drawing)) = arguments.timeline.as_deref().zip(drawing) {
        files::stage(path, Content::Illustration, drawing.into_bytes())?;
    }
    let footprint = arguments.output.write(&kernel, wrapper.as_ref().unwrap_or(&kernel))?;
    diagnostics::warn(&outcome.plan.warnings, &kernel.files);
    outcome.plan.warnings.splice(..0, warnings);
    let text = text::render(&outcome, arguments.details);
    crate::rewrite::print(arguments.kernel.format, footprint, text, Report::new(&outcome))?;
    Ok(Verdict::Done)
}

/// The outcome, and its timeline if that is asked for.
fn work<'a>(
    kernel: &'a Kernel,
    memory: Memory,
    arguments: &Arguments,
    budget: &Budget,
    observer: Observer<'_>,
) -> Result<(Outcome<'a>, Option<String>), Refusal> {
    let strategy = match arguments.strategy {
        Strategy::Locality => highwater_banks::Strategy::Locality,
        Strategy::LayoutOnly => highwater_banks::Strategy::LayoutOnly,
        Strategy::Best => highwater_banks::Strategy::Best,
    };
    let optimize = |memory: &Memory| {
        highwater_banks::optimize_within(kernel, memory, strategy, budget, observer)
    };
    let (plan, mut sweep) = (optimize(&memory)?, Vec::new());
    for banks in SWEPT_BANKS.into_iter().filter(|_| arguments.sweep) {
        let is_known = banks == memory.banks;
        let own = if is_known {
            plan.clone()
        } else {
            optimize(&memory.divided_into(banks, plan.bank_bytes))?
        };
        sweep.push((banks, own));
    }
    let outcome = Outcome { kernel, strategy: arguments.strategy, memory, plan, sweep };
    let drawing =
        arguments.timeline.as_ref().map(|_| timeline::draw(&outcome, observer)).transpose()?;
    Ok((outcome, drawing))
}

fn with_progress<T>(task: impl FnOnce(Observer<'_>) -> T) -> T {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}%");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let start = Instant::now();
    let result = task(&|Progress { stage, done, total, .. }| {
        if start.elapsed() > PATIENCE {
            bar.set_prefix(match stage {
                Stage::Before => "simulating the kernel as written",
                Stage::Search => "comparing candidates",
                Stage::Timeline => "recording the timeline",
                _ => "simulating the result",
            });
            bar.set_length(total);
            bar.set_position(done);
        }
    });
    bar.finish_and_clear();
    result
}

/// How much lower `after` is than `before`, in percent.
fn saving(before: f64, after: f64) -> f64 {
    if before > 0.0 { 100.0 * (before - after) / before } else { 0.0 }
}
