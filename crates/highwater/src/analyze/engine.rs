//! Chooses an engine and runs it.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use highwater_estimate::Holes;
use highwater_model::affine::AffineKernel;
use highwater_model::{Cause, Fallback, Kernel, Refusal};
use highwater_replay::{MAX_STEPS, Progress};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{Answer, estimate};
use crate::units;

/// Up to this many steps, replay takes about as long as the exact engine does on an easy kernel.
const QUICK_STEPS: u128 = 1_000_000;

/// A run that is shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, schemars::JsonSchema,
)]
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

/// An engine that follows the run also makes a trace, if `samples` are asked for.
pub(super) fn analyze(
    kernel: &Kernel,
    engine: Engine,
    samples: Option<usize>,
) -> Result<Answer, Refusal> {
    match engine {
        Engine::Auto => choose(kernel, samples),
        Engine::Exact => exact(kernel, samples).map_err(suggest_replay),
        Engine::Estimate => estimate::analyze(kernel, Holes::Keep),
        Engine::Enumerate => replay(kernel, steps(kernel), samples),
    }
}

pub(super) fn exact(kernel: &Kernel, samples: Option<usize>) -> Result<Answer, Refusal> {
    let history = highwater_polyhedral::History::new(kernel)?;
    let trace = samples.map(|samples| {
        history
            .trace(samples)
            .inspect_err(|error| tracing::info!("there is no trace: {error}"))
            .optional()
    });
    let trace = trace.transpose()?.flatten();
    Ok(Answer { trace, ..Answer::new(Engine::Exact, history.storage().clone()) })
}

/// The estimate if all of it is exact. Otherwise an exact engine answers, and keeps those of the
/// estimate's figures that are better. Where none can, the estimate stands as a bound.
fn choose(kernel: &Kernel, samples: Option<usize>) -> Result<Answer, Refusal> {
    let mut estimate = match highwater_estimate::analyze(kernel).recoverable()? {
        Ok(estimate) if estimate.is_exact() => return Ok(Answer::new(Engine::Estimate, estimate)),
        Ok(estimate) => estimate,
        Err(refusal) => {
            tracing::info!("the estimator declines: {refusal}");
            return choose_exact(kernel, samples);
        }
    };
    match choose_exact(kernel, samples).recoverable()? {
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

pub(super) fn choose_exact(kernel: &Kernel, samples: Option<usize>) -> Result<Answer, Refusal> {
    let steps = steps(kernel);
    let mut obstacle = None;
    if steps.is_none_or(|steps| steps > QUICK_STEPS) {
        match exact(kernel, samples).recoverable()? {
            Ok(answer) => return Ok(answer),
            Err(refusal) if refusal.cause == Cause::Kernel => return Err(refusal),
            Err(refusal) => {
                tracing::info!("the exact engine declines: {refusal}");
                obstacle = Some(refusal);
            }
        }
    }
    match (replay(kernel, steps, samples), obstacle) {
        (Ok(answer), _) => Ok(answer),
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

fn replay(kernel: &Kernel, steps: Option<u128>, samples: Option<usize>) -> Result<Answer, Refusal> {
    // Iterations and accesses each have the limit.
    if let Some(steps) = steps.filter(|&steps| steps > 2 * u128::from(MAX_STEPS)) {
        let (steps, limit) = (units::grouped(steps), units::grouped(MAX_STEPS.into()));
        let message = format!("replay stops after {limit} steps, and this kernel takes {steps}");
        return Err(Refusal::new(Cause::Limit, message, kernel.span)
            .with_help("use smaller sizes or `--engine exact`"));
    }
    let (start, mut bar) = (Instant::now(), None);
    let mut report = |progress: Progress| {
        if start.elapsed() > PATIENCE {
            let bar = bar.get_or_insert_with(|| progress_bar(operations(kernel)));
            bar.set_prefix(format!("replay {} of {}", progress.runs_done + 1, progress.runs));
            bar.set_position(progress.operations);
        }
    };
    let outcome = match samples {
        Some(samples) => highwater_replay::analyze_with_trace(kernel, samples, &mut report)
            .map(|(storage, trace)| (storage, Some(trace))),
        None => highwater_replay::analyze_with_progress(kernel, &mut report)
            .map(|storage| (storage, None)),
    };
    bar.inspect(ProgressBar::finish_and_clear);
    outcome.map(|(storage, trace)| Answer { trace, ..Answer::new(Engine::Enumerate, storage) })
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
