//! Chooses an engine and runs it.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use highwater_estimate::Holes;
use highwater_model::affine::AffineKernel;
use highwater_model::{Budget, Cause, Fallback, Kernel, Refusal};
use highwater_replay::{MAX_STEPS, Progress};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{Answer, estimate};
use crate::units;

/// A run that costs less is replayed in about the time that the exact engine takes on an easy kernel.
const SHORT_RUN: u64 = 5 * Budget::MILLISECOND;

/// What an analysis by replay costs for each step of a long run.
const STEP_WORK: u64 = 10;

/// The exact engine may always take this much before replay takes over.
const LEAST_PATIENCE: u64 = 200 * Budget::MILLISECOND;

/// An engine that another can stand in for gets one of so many parts of the budget.
const ENGINES: usize = 12;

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
    budget: &Budget,
) -> Result<Answer, Refusal> {
    match engine {
        Engine::Auto => choose(kernel, samples, budget),
        Engine::Exact => exact(kernel, samples, budget).map_err(suggest_replay),
        Engine::Estimate => estimate::analyze(kernel, Holes::Keep, budget),
        Engine::Enumerate => replay(kernel, steps(kernel, budget), samples, budget),
    }
}

pub(super) fn exact(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Answer, Refusal> {
    let history = highwater_polyhedral::History::within(kernel, budget)?;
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
fn choose(kernel: &Kernel, samples: Option<usize>, budget: &Budget) -> Result<Answer, Refusal> {
    // Where a run is short, the estimator is worth only about as much work as that.
    let is_short = highwater_replay::work_of_a_run(kernel, SHORT_RUN, budget).is_some();
    let part = if is_short { budget.at_most(4 * SHORT_RUN) } else { budget.share(ENGINES) };
    let estimate = highwater_estimate::analyze_within(kernel, &Default::default(), &part);
    let mut estimate = match estimate.map(|estimate| estimate.storage).recoverable()? {
        Ok(estimate) if estimate.is_exact() => return Ok(Answer::new(Engine::Estimate, estimate)),
        Ok(estimate) => estimate,
        Err(refusal) => {
            tracing::info!("the estimator declines: {refusal}");
            return choose_exact(kernel, samples, budget);
        }
    };
    match choose_exact(kernel, samples, budget).recoverable()? {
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

pub(super) fn choose_exact(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Answer, Refusal> {
    let (mut steps, mut obstacle) = (None, None);
    if highwater_replay::work_of_a_run(kernel, SHORT_RUN, budget).is_none() {
        // The exact engine's cost cannot be told beforehand, so it gets what replay would take.
        steps = self::steps(kernel, budget);
        let of_replay = steps.and_then(|steps| u64::try_from(steps).ok()?.checked_mul(STEP_WORK));
        let part = match of_replay.filter(|&work| work < budget.left() / 2) {
            Some(work) => budget.at_most(work.max(LEAST_PATIENCE)),
            None if steps.is_some() => budget.share(2),
            None => budget.share(ENGINES),
        };
        match exact(kernel, samples, &part).recoverable()? {
            Ok(answer) => return Ok(answer),
            Err(refusal) if refusal.cause == Cause::Kernel => return Err(refusal),
            Err(refusal) => {
                tracing::info!("the exact engine declines: {refusal}");
                obstacle = Some(refusal);
            }
        }
    }
    match (replay(kernel, steps, samples, budget), obstacle) {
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
fn steps(kernel: &Kernel, budget: &Budget) -> Option<u128> {
    let steps = highwater_polyhedral::count_steps_within(
        &AffineKernel::new(kernel).ok()?,
        &budget.at_most(LEAST_PATIENCE),
    )
    .ok()?;
    let steps = steps.evaluate(&[]).ok()?.unsigned_abs();
    tracing::info!(steps, "the length of a run is known");
    Some(steps)
}

fn operations(kernel: &Kernel) -> Option<u64> {
    let operations =
        highwater_polyhedral::count_operations(&AffineKernel::new(kernel).ok()?).ok()?;
    operations.evaluate(&[]).ok()?.try_into().ok()
}

fn replay(
    kernel: &Kernel,
    steps: Option<u128>,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Answer, Refusal> {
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
    let outcome = highwater_replay::analyze_within(kernel, samples, budget, &mut report);
    bar.inspect(ProgressBar::finish_and_clear);
    outcome.map(|(storage, trace)| Answer {
        trace: samples.map(|_| trace),
        ..Answer::new(Engine::Enumerate, storage)
    })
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
