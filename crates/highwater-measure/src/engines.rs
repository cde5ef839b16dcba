//! The choice of an engine.

use highwater_model::affine::AffineKernel;
use highwater_model::{
    Budget, Cause, Fallback, Kernel, Precision, Refusal, Setting, Storage, Trace,
};
use highwater_replay::{MAX_STEPS, Progress};

/// A run that costs less is replayed in about the time that the exact engine takes on an easy kernel.
const SHORT_RUN: u64 = 5 * Budget::MILLISECOND;

/// What an analysis by replay costs for each step of a long run.
const STEP_WORK: u64 = 10;

/// The exact engine may always take this much before replay takes over.
const LEAST_PATIENCE: u64 = 200 * Budget::MILLISECOND;

/// An engine that another can stand in for gets one of so many parts of the budget.
const ENGINES: usize = 12;

/// An engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The pattern method.
    Estimate,
    /// The polyhedral engine.
    Sets,
    /// Running the loops.
    Replay,
}

/// The figures of a kernel that runs in one thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measured {
    /// The engine that answered.
    pub method: Method,
    /// The peaks.
    pub storage: Storage,
    /// The live storage over time, if samples were asked for and the engine has them.
    pub trace: Option<Trace>,
}

impl Measured {
    fn new(method: Method, storage: Storage) -> Self {
        Self { method, storage, trace: None }
    }
}

/// By the exact engine, which never runs the loops. With `samples`, it tries for a trace too.
pub fn by_sets(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Measured, Refusal> {
    let history = highwater_polyhedral::History::within(kernel, budget)?;
    let trace = samples.map(|samples| {
        history
            .trace(samples)
            .inspect_err(|error| tracing::info!("there is no trace: {error}"))
            .optional()
    });
    let trace = trace.transpose()?.flatten();
    Ok(Measured { trace, ..Measured::new(Method::Sets, history.storage().clone()) })
}

/// The estimate if all of it is exact. Otherwise an exact engine answers, and keeps those of the
/// estimate's figures that are better. Where none can, the estimate stands as a bound.
pub fn quickest(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Measured, Refusal> {
    match instant_estimate(kernel, budget)?.filter(Storage::is_exact) {
        Some(estimate) => Ok(Measured::new(Method::Estimate, estimate)),
        None => quickest_for(Need::Everything, kernel, samples, budget),
    }
}

/// Whether a replay of `kernel` takes only milliseconds.
pub fn has_short_run(kernel: &Kernel, budget: &Budget) -> bool {
    highwater_replay::work_of_a_run(kernel, SHORT_RUN, budget).is_some()
}

/// Which figures are to be exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Everything,
    /// The peak of each variable, but not the totals.
    EachVariable,
}

/// The estimate, if it comes at once and each variable's is exact. That spares a look at the length of the run.
pub(crate) fn instant_estimate(
    kernel: &Kernel,
    budget: &Budget,
) -> Result<Option<Storage>, Refusal> {
    let estimate =
        highwater_estimate::analyze_within(kernel, &Default::default(), &budget.at_most(SHORT_RUN));
    let storage = estimate.optional()?.map(|estimate| estimate.storage);
    Ok(storage.filter(|storage| storage.variables.iter().all(|live| live.precision.is_exact())))
}

pub(crate) fn quickest_for(
    need: Need,
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Measured, Refusal> {
    let suffices = |estimate: &Storage| match need {
        Need::Everything => estimate.is_exact(),
        Need::EachVariable => estimate.variables.iter().all(|live| live.precision.is_exact()),
    };
    // Where a run is short, the estimator is worth only about as much work as that.
    let is_short = has_short_run(kernel, budget);
    let part = match (need, is_short) {
        // A search asks this of hundreds of orders, and is content with what replay can prove.
        (Need::EachVariable, true) => return replay(kernel, None, samples, budget),
        (Need::EachVariable, false) => budget.share(2),
        (Need::Everything, true) => budget.at_most(4 * SHORT_RUN),
        (Need::Everything, false) => budget.share(ENGINES),
    };
    let estimate = highwater_estimate::analyze_within(kernel, &Default::default(), &part);
    let mut estimate = match estimate.map(|estimate| estimate.storage).recoverable()? {
        Ok(estimate) if suffices(&estimate) => {
            return Ok(Measured::new(Method::Estimate, estimate));
        }
        Ok(estimate) => estimate,
        Err(refusal) => {
            tracing::info!("the estimator declines: {refusal}");
            return following_the_run(kernel, samples, budget);
        }
    };
    match following_the_run(kernel, samples, budget).recoverable()? {
        Ok(mut answer) => {
            tighten(&mut answer.storage, estimate);
            Ok(answer)
        }
        Err(refusal) if refusal.cause == Cause::Kernel => Err(refusal),
        Err(Refusal { mut diagnostic, .. }) => {
            diagnostic.message = format!("only the estimator answers: {}", diagnostic.message);
            estimate.warnings.push(diagnostic);
            Ok(Measured::new(Method::Estimate, estimate))
        }
    }
}

/// By sets or by replay, whichever is predicted to cost less. Both know the moment of a peak.
pub fn following_the_run(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Measured, Refusal> {
    let (mut steps, mut obstacle) = (None, None);
    if !has_short_run(kernel, budget) {
        // The exact engine's cost cannot be told beforehand, so it gets what replay would take.
        steps = self::steps(kernel, budget);
        let of_replay = steps.and_then(|steps| u64::try_from(steps).ok()?.checked_mul(STEP_WORK));
        let part = match of_replay.filter(|&work| work < budget.left() / 2) {
            Some(..=LEAST_PATIENCE) if kernel.price_of_sets() > 1 => {
                return replay(kernel, steps, samples, budget);
            }
            Some(work) => budget.at_most(work.max(LEAST_PATIENCE)),
            None if steps.is_some() => budget.share(2),
            None => budget.share(ENGINES),
        };
        match by_sets(kernel, samples, &part).recoverable()? {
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

fn count_operations(kernel: &Kernel) -> Option<u64> {
    let operations =
        highwater_polyhedral::count_operations(&AffineKernel::new(kernel).ok()?).ok()?;
    operations.evaluate(&[]).ok()?.try_into().ok()
}

/// By running the loops, without their data.
pub fn by_replay(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Measured, Refusal> {
    replay(kernel, steps(kernel, budget), samples, budget)
}

fn replay(
    kernel: &Kernel,
    steps: Option<u128>,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Measured, Refusal> {
    // Iterations and accesses each have the limit.
    if let Some(steps) = steps.filter(|&steps| steps > 2 * u128::from(MAX_STEPS)) {
        let message =
            format!("replay stops after {MAX_STEPS} steps, and this kernel takes {steps}");
        return Err(Refusal::new(Cause::Limit, message, kernel.span)
            .with_help("use smaller sizes or the exact engine")
            .about(Setting::ExactEngine));
    }
    let (budget, mut operations) = (budget.for_stage("replaying the loops"), None);
    // Only a long run reports, so only that pays for the count.
    let mut report = |progress: Progress| {
        if let Some(each) = *operations.get_or_insert_with(|| count_operations(kernel)) {
            let done =
                each.saturating_mul(progress.runs_done.into()).saturating_add(progress.operations);
            budget.announce(done, each.saturating_mul(progress.runs.into()));
        }
    };
    let (storage, trace) = highwater_replay::analyze_within(kernel, samples, &budget, &mut report)?;
    Ok(Measured { trace: samples.map(|_| trace), ..Measured::new(Method::Replay, storage) })
}

/// Replaces each bound in `storage` by the figure of `estimate`, where that is exact or lower.
fn tighten(storage: &mut Storage, estimate: Storage) {
    let is_better = |new: (u128, &Precision), old: (u128, &Precision)| {
        !old.1.is_exact() && (new.1.is_exact() || new.0 < old.0)
    };
    for (old, new) in storage.variables.iter_mut().zip(estimate.variables) {
        if is_better((new.peak, &new.precision), (old.peak, &old.precision)) {
            (old.peak, old.precision) = (new.peak, new.precision);
        }
    }
    let totals = [(&mut storage.elements, estimate.elements), (&mut storage.bytes, estimate.bytes)];
    for (old, new) in totals {
        if is_better((new.value, &new.precision), (old.value, &old.precision)) {
            *old = new;
        }
    }
}
