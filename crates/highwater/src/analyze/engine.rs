//! Chooses an engine and runs it.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use highwater_estimate::Holes;
use highwater_model::affine::AffineKernel;
use highwater_model::{Cause, Kernel, Refusal, Storage};
use highwater_replay::MAX_STEPS;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{Answer, estimate};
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
    /// From access patterns, in microseconds: exact where that is proved, and else an upper bound.
    Estimate,
    /// Runs the loops, without their data.
    Enumerate,
}

pub(super) fn analyze(kernel: &Kernel, engine: Engine) -> Result<Answer, Refusal> {
    let storage = match engine {
        Engine::Auto => return choose(kernel),
        Engine::Exact => highwater_polyhedral::analyze(kernel).map_err(suggest_replay),
        Engine::Estimate => return estimate::analyze(kernel, Holes::Keep),
        Engine::Enumerate => replay(kernel, steps(kernel)),
    };
    Ok(Answer::new(engine, storage?))
}

/// The estimate if all of it is exact. Otherwise an exact engine answers, and keeps those of the
/// estimate's figures that are better. Where none can, the estimate stands as a bound.
fn choose(kernel: &Kernel) -> Result<Answer, Refusal> {
    let mut estimate = match highwater_estimate::analyze(kernel) {
        Ok(estimate) if estimate.is_exact() => return Ok(Answer::new(Engine::Estimate, estimate)),
        Ok(estimate) => estimate,
        Err(refusal) => {
            tracing::info!("the estimator declines: {refusal}");
            return choose_exact(kernel);
        }
    };
    match choose_exact(kernel) {
        Ok(mut answer) => {
            estimate::tighten(&mut answer.storage, estimate);
            Ok(answer)
        }
        Err(refusal) if refusal.cause == Cause::Kernel => Err(refusal),
        Err(Refusal { mut diagnostic, .. }) => {
            diagnostic.message = format!("only the estimator answers: {}", diagnostic.message);
            estimate.warnings.push(diagnostic);
            Ok(Answer::new(Engine::Estimate, estimate))
        }
    }
}

fn choose_exact(kernel: &Kernel) -> Result<Answer, Refusal> {
    let steps = steps(kernel);
    let mut obstacle = None;
    if steps.is_none_or(|steps| steps > QUICK_STEPS) {
        match highwater_polyhedral::analyze(kernel) {
            Ok(storage) => return Ok(Answer::new(Engine::Exact, storage)),
            Err(refusal) if refusal.cause == Cause::Kernel => return Err(refusal),
            Err(refusal) => {
                tracing::info!("the exact engine declines: {refusal}");
                obstacle = Some(refusal);
            }
        }
    }
    match (replay(kernel, steps), obstacle) {
        (Ok(storage), _) => Ok(Answer::new(Engine::Enumerate, storage)),
        (Err(refusal), Some(obstacle)) if refusal.cause == Cause::Limit => {
            Err(obstacle.with_help(format!("try smaller sizes, since {refusal}")))
        }
        (Err(refusal), _) => Err(refusal),
    }
}

pub(super) fn suggest_replay(refusal: Refusal) -> Refusal {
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
    let operations =
        highwater_polyhedral::count_operations(&AffineKernel::new(kernel).ok()?).ok()?;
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
        Some(total) => {
            (ProgressBar::new(total), "{prefix} {wide_bar} {percent}% of {human_len} operations")
        }
        None => (ProgressBar::no_length(), "{prefix} {spinner} {human_pos} operations"),
    };
    bar.with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()))
}
