//! Chooses an engine and runs it.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use highwater_model::affine::AffineKernel;
use highwater_model::{Cause, Kernel, Refusal, Storage};
use highwater_replay::MAX_STEPS;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Answer;
use crate::units;

/// Up to this many steps, replay takes about as long as the exact engine does on an easy kernel.
const QUICK_STEPS: u128 = 1_000_000;

/// A run that is shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// The quickest that gives an exact answer.
    #[default]
    Auto,
    /// Symbolic and polyhedral: never runs the loops.
    Exact,
    /// Runs the loops, without their data.
    Enumerate,
}

pub(super) fn analyze(kernel: &Kernel, engine: Engine) -> Result<Answer, Refusal> {
    let storage = match engine {
        Engine::Auto => return choose(kernel),
        Engine::Exact => highwater_polyhedral::analyze(kernel).map_err(suggest_replay),
        Engine::Enumerate => replay(kernel, steps(kernel)),
    };
    Ok(Answer { engine, storage: storage? })
}

fn choose(kernel: &Kernel) -> Result<Answer, Refusal> {
    let steps = steps(kernel);
    let mut obstacle = None;
    if steps.is_none_or(|steps| steps > QUICK_STEPS) {
        match highwater_polyhedral::analyze(kernel) {
            Ok(storage) => return Ok(Answer { engine: Engine::Exact, storage }),
            Err(refusal) if refusal.cause == Cause::Kernel => return Err(refusal),
            Err(refusal) => {
                tracing::info!("the exact engine declines: {refusal}");
                obstacle = Some(refusal);
            }
        }
    }
    match (replay(kernel, steps), obstacle) {
        (Ok(storage), _) => Ok(Answer { engine: Engine::Enumerate, storage }),
        (Err(refusal), Some(obstacle)) if refusal.cause == Cause::Limit => {
            Err(obstacle.with_help(format!("try smaller sizes, since {refusal}")))
        }
        (Err(refusal), _) => Err(refusal),
    }
}

fn suggest_replay(refusal: Refusal) -> Refusal {
    if refusal.cause == Cause::Kernel || refusal.diagnostic.help.is_some() {
        return refusal;
    }
    refusal.with_help("`--engine enumerate` runs the loops instead")
}

/// The length of a replay, if it can be told beforehand.
fn steps(kernel: &Kernel) -> Option<u128> {
    let steps = highwater_polyhedral::count_steps(&AffineKernel::new(kernel).ok()?).ok()?;
    let steps = steps.evaluate(&[]).ok()?.unsigned_abs();
    tracing::info!(steps, "the length of a run is known");
    Some(steps)
}

fn operations(kernel: &Kernel) -> Option<u64> {
    let operations = highwater_polyhedral::count_operations(&AffineKernel::new(kernel).ok()?).ok()?;
    operations.evaluate(&[]).ok()?.try_into().ok()
}

fn replay(kernel: &Kernel, steps: Option<u128>) -> Result<Storage, Refusal> {
    // Iterations and accesses each have the limit.
    if let Some(steps) = steps.filter(|&steps| steps > 2 * u128::from(MAX_STEPS)) {
        let (steps, limit) = (units::grouped(steps), units::grouped(MAX_STEPS.into()));
        let message = format!("replay stops after {limit} steps, and this kernel takes {steps}");
        return Err(Refusal::new(Cause::Limit, message, kernel.span)
            .with_help("use smaller sizes or `--engine exact`"));
    }
    let (start, mut bar) = (Instant::now(), None);
    let storage = highwater_replay::analyze_with_progress(kernel, &mut |progress| {
        if start.elapsed() > PATIENCE {
            let bar = bar.get_or_insert_with(|| progress_bar(operations(kernel)));
            bar.set_prefix(format!("replay {} of {}", progress.runs_done + 1, progress.runs));
            bar.set_position(progress.operations);
        }
    });
    bar.inspect(ProgressBar::finish_and_clear);
    storage
}

fn progress_bar(operations: Option<u64>) -> ProgressBar {
    let (bar, template) = match operations {
        Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {percent}% of {human_len} operations"),
        None => (ProgressBar::no_length(), "{prefix} {spinner} {human_pos} operations"),
    };
    bar.with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()))
}
