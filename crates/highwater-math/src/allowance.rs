//! The count of steps that one sum or maximum may take.

use highwater_budget::Budget;

use crate::{Error, Result};

/// The work of one case split.
const CASE_SPLIT: u64 = 8 * Budget::MICROSECOND;

/// Steps are paid for in batches of about this much work.
const BATCH: u64 = 20 * Budget::MICROSECOND;

/// Caps work by a count of steps, so that a refusal does not depend on the machine.
#[derive(Clone, Debug)]
pub struct Allowance {
    left: u64,
    /// What pays for the steps, and the work of each.
    payer: Option<(Budget, u64)>,
    unpaid: u64,
}

impl Allowance {
    /// An allowance of `steps` case splits.
    pub fn new(steps: u64) -> Self {
        Self { left: steps, payer: None, unpaid: 0 }
    }

    /// As many case splits as `budget` pays for.
    pub fn within(budget: &Budget) -> Self {
        Self::new(u64::MAX).paid_by(budget, CASE_SPLIT)
    }

    /// The same steps, each of which also costs `budget` so much `work`.
    #[must_use]
    pub fn paid_by(self, budget: &Budget, work: u64) -> Self {
        Self { payer: Some((budget.clone(), work)), ..self }
    }

    /// The same allowance, for at most `steps`.
    #[must_use]
    pub fn at_most(self, steps: u64) -> Self {
        Self { left: self.left.min(steps), ..self }
    }

    /// The steps that remain.
    pub fn left(&self) -> u64 {
        self.left
    }

    /// Takes `steps`, or fails if fewer remain.
    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.left = self.left.checked_sub(steps).ok_or(Error::WorkLimit)?;
        if let Some((budget, work)) = &self.payer {
            self.unpaid = self.unpaid.saturating_add(steps.saturating_mul(*work));
            if self.unpaid >= BATCH {
                budget.spend(self.unpaid).map_err(|_| Error::WorkLimit)?;
                self.unpaid = 0;
            }
        }
        Ok(())
    }
}

impl Default for Allowance {
    /// Enough for several seconds of work.
    fn default() -> Self {
        Self::new(2_000_000)
    }
}
