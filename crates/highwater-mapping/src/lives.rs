//! Where a kernel's conflicts come from: from replay or from sets, whichever is predicted to cost less.
//!
//! Replay costs what the run is long, and is exact for any control. Sets cost what the kernel is
//! intricate, which cannot be told beforehand. So a short run is replayed at once. Otherwise sets
//! get as much work as replay would take, and replay is the way out if they need more.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::AffineKernel;
use highwater_model::{Budget, Cause, Fallback, Kernel, Refusal, VariableId};
use highwater_polyhedral::{Context, Lifetimes, count_steps_within};
use highwater_replay::Occupancy;

use crate::ConflictSet;
use crate::conflict_set::{ArrayConflicts, bounding_box};
use crate::differences::{Differences, Listed};

/// Sets take about this long on an easy kernel, so anything quicker is replayed at once.
pub const QUICK: u64 = 40 * Budget::MILLISECOND;

/// Recording and sweeping a run costs about so many times the run itself.
const RUNS_IN_A_REPLAY: u64 = 8;

/// What a step of a long run costs.
const STEP_WORK: u64 = 4;

/// What it costs to try the models on one row of listed differences.
const ROW_WORK: u64 = 3 * Budget::MICROSECOND;

/// No one attempt at conflicts gets more than one of so many parts of a budget.
pub const ATTEMPTS: usize = 12;

/// The lives of the elements of some arrays. At least one of its two sources is there.
pub struct Lives<'k> {
    pub kernel: &'k Kernel,
    arrays: Vec<VariableId>,
    pub symbolic: Option<Lifetimes<'k>>,
    pub replayed: Option<Occupancy<'k>>,
    /// What replay is predicted to cost, if it has not been tried and may succeed.
    replay_work: Option<u64>,
    pub is_short: bool,
    /// See [`Kernel::price_of_sets`].
    price: usize,
}

impl<'k> Lives<'k> {
    pub fn new(
        kernel: &'k Kernel,
        arrays: Vec<VariableId>,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        if let Some(size) = kernel.sizes.iter().find(|size| size.value.is_none()) {
            return Err(Refusal::missing_size(size));
        }
        let run = highwater_replay::work_of_a_run(kernel, QUICK / RUNS_IN_A_REPLAY, budget);
        let is_short = run.is_some();
        let mut lives = Self {
            kernel,
            arrays,
            symbolic: None,
            replayed: None,
            replay_work: Some(QUICK),
            is_short,
            price: kernel.price_of_sets(),
        };
        if is_short
            && lives.replay(budget)?
            && lives.arrays.iter().all(|&array| lives.is_replayed_quickly(array))
        {
            return Ok(lives);
        }
        match Lifetimes::within(kernel, &budget.share(ATTEMPTS)).recoverable()? {
            Ok(lifetimes) => lives.symbolic = Some(lifetimes),
            Err(refusal) if refusal.cause == Cause::Kernel || !lives.replay(budget)? => {
                return Err(refusal);
            }
            Err(_) => {}
        }
        if lives.replay_work.is_some() && !lives.arrays.is_empty() {
            let limit = budget.left() / (ATTEMPTS * lives.price) as u64;
            let predicted = steps(kernel, &budget.at_most(QUICK))
                .map_or(limit / 8, |steps| steps.saturating_mul(STEP_WORK));
            // Much of a long run need not be recorded, so replay is tried unless the run alone is too long.
            lives.replay_work = (predicted < limit)
                .then(|| predicted.saturating_mul(RUNS_IN_A_REPLAY / 2).max(QUICK));
        }
        Ok(lives)
    }

    /// Replays the kernel unless that has been tried. Returns whether there is a record of it.
    pub fn replay(&mut self, budget: &Budget) -> Result<bool, Refusal> {
        if self.replay_work.take().is_some() && self.replayed.is_none() {
            match Occupancy::new(self.kernel, &self.arrays, &budget.share(ATTEMPTS))
                .recoverable()?
            {
                Ok(occupancy) => self.replayed = Some(occupancy),
                Err(refusal) if refusal.cause == Cause::Kernel => return Err(refusal),
                Err(refusal) => tracing::info!("replay finds no conflicts: {refusal}"),
            }
        }
        Ok(self.replayed.is_some())
    }

    fn is_replayed_quickly(&self, array: VariableId) -> bool {
        self.replayed.as_ref().is_some_and(|replayed| replayed.work_of_differences(array) <= QUICK)
    }

    /// The part of `budget` for sets to answer a question, of which `work` tells the cost to replay.
    /// It is `None` if replay is to answer at once.
    pub fn for_sets(
        &self,
        budget: &Budget,
        work: impl Fn(&Occupancy<'k>) -> u64,
    ) -> Option<(&Lifetimes<'k>, Budget)> {
        let ceiling = match self.replayed.as_ref().map(work) {
            Some(..=QUICK) => return None,
            predicted => predicted.or(self.replay_work).unwrap_or(u64::MAX),
        };
        // Whatever the prediction, replay keeps enough for its own attempt.
        let can_replay = self.replayed.is_some() && ceiling < budget.left();
        let ceiling = if can_replay { ceiling.min(budget.left() - ceiling) } else { ceiling };
        Some((self.symbolic.as_ref()?, budget.at_most(ceiling).share(self.price)))
    }

    /// The part of `budget` for sets to answer a question that replay would answer too.
    pub fn patience(&self, budget: &Budget) -> Budget {
        budget.share(ATTEMPTS).at_most(self.replay_work.unwrap_or(u64::MAX)).share(self.price)
    }

    /// Whether `array` has conflicts to speak of, which it has not if an access can leave it.
    pub fn is_in_bounds(&self, array: VariableId) -> bool {
        self.arrays.contains(&array)
            && self.replayed.as_ref().is_none_or(|replayed| replayed.is_in_bounds(array))
            && self.symbolic.as_ref().is_none_or(|symbolic| symbolic.is_in_bounds(array))
    }

    pub fn is_in_doubt(&self, array: VariableId) -> bool {
        self.replayed.as_ref().is_some_and(|replayed| replayed.is_in_doubt(array))
            || self.symbolic.as_ref().is_some_and(|symbolic| symbolic.is_in_doubt(array))
    }

    pub fn is_private(&self, array: VariableId) -> bool {
        self.replayed.as_ref().is_some_and(|replayed| replayed.is_private(array))
            || self.symbolic.as_ref().is_some_and(|symbolic| symbolic.is_private(array))
    }

    /// Whether an element of `array` is live at the start.
    pub fn has_inputs(&self, array: VariableId, budget: &Budget) -> Result<bool, Refusal> {
        if let Some(replayed) = &self.replayed {
            return Ok(replayed.has_inputs(array));
        }
        let context = Context::within(&budget.share(ATTEMPTS))?;
        let has_none = self.sets()?.conflicts(&context).inputs(array)?.is_empty()?;
        Ok(!has_none)
    }

    /// One more than the greatest outermost subscript of `array`, if it is touched.
    pub fn rows(&self, array: VariableId, budget: &Budget) -> Result<i128, Refusal> {
        if let Some(replayed) = &self.replayed {
            let last = replayed.bounds(array).first().filter(|_| replayed.is_touched(array));
            return Ok(last.map_or(0, |&(_, last)| i128::from(last) + 1));
        }
        let context = Context::within(&budget.share(ATTEMPTS))?;
        let last =
            self.sets()?.conflicts(&context).footprint(array)?.maximum(&Affine::var(Var(0)))?;
        Ok(last.map_or(0, |last| last + 1))
    }

    fn sets(&self) -> highwater_polyhedral::Result<&Lifetimes<'k>> {
        self.symbolic.as_ref().ok_or(highwater_polyhedral::Error::Mismatch)
    }

    fn declared_extents(&self, array: VariableId) -> impl Iterator<Item = Option<i128>> {
        self.kernel[array].extents.iter().map(|extent| extent.as_ref()?.constant(self.kernel))
    }

    pub fn conflicts_by_sets<'c>(
        &'c self,
        context: &'c Context,
        array: VariableId,
    ) -> Result<ArrayConflicts<'c>, Refusal> {
        let conflicts = self.sets()?.conflicts(context);
        let bounds = bounding_box(&conflicts.footprint(array)?)?;
        let set = ConflictSet::new(&conflicts.differences(array)?, bounds)?;
        tracing::debug!(pieces = set.differences().pieces(), "the conflicts are known");
        Ok(set.array.declared_as(self.declared_extents(array)))
    }

    /// Also gives a number of elements that conflict pairwise.
    pub fn conflicts_by_replay(
        &self,
        replayed: &Occupancy<'_>,
        array: VariableId,
        budget: &Budget,
    ) -> Result<(ArrayConflicts<'static>, i128), Refusal> {
        let (rows, most) = replayed.differences(array, budget)?;
        budget.reserve(ROW_WORK * rows.len() as u64)?;
        let bounds = replayed
            .bounds(array)
            .iter()
            .map(|&(low, high)| Interval::new(low.into(), high.into()));
        let conflicts =
            ArrayConflicts::new(Differences::Listed(Listed::of_rows(&rows)), bounds.collect())?;
        Ok((conflicts.declared_as(self.declared_extents(array)), most as i128))
    }
}

/// The length of a run, if `budget` is enough to count it.
fn steps(kernel: &Kernel, budget: &Budget) -> Option<u64> {
    let steps = count_steps_within(&AffineKernel::new(kernel).ok()?, budget).ok()?;
    Some(steps.evaluate(&[]).ok()?.try_into().unwrap_or(u64::MAX))
}
