//! Every array of a kernel under every model.

use highwater_math::Interval;
use highwater_model::{Budget, Cause, Diagnostic, Fallback, Kernel, Refusal, Storage, VariableId};
use highwater_polyhedral::Context;
use rayon::prelude::*;

use crate::conflict_set::ArrayConflicts;
use crate::lives::{ATTEMPTS, Lives};
use crate::{Foldings, Model, Quality, Search};

/// What the models make of one array.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArraySurvey {
    /// The array.
    pub variable: VariableId,
    /// The box that holds its used elements.
    pub bounds: Vec<Interval>,
    /// Its mappings, or why it has none.
    pub foldings: Result<Foldings, Diagnostic>,
}

/// The mappings of each array of `kernel` but the constant ones. `storage` has its peaks, at
/// which a search can stop.
pub fn survey(
    kernel: &Kernel,
    storage: Option<&Storage>,
    search: Search,
) -> Result<Vec<ArraySurvey>, Refusal> {
    survey_within(kernel, storage, search, &Budget::default())
}

/// As [`survey`], at the cost of `budget`.
pub fn survey_within(
    kernel: &Kernel,
    storage: Option<&Storage>,
    search: Search,
    budget: &Budget,
) -> Result<Vec<ArraySurvey>, Refusal> {
    let (arrays, budget) = (arrays(kernel), &budget.for_stage("finding mappings"));
    let mut lives = Lives::new(kernel, arrays.clone(), budget)?;
    Surveyor { storage, models: &Model::ALL, search }.each(&mut lives, &arrays, budget)
}

pub(crate) fn arrays(kernel: &Kernel) -> Vec<VariableId> {
    let arrays =
        kernel.each_variable().filter(|(_, array)| !array.constant && !array.extents.is_empty());
    arrays.map(|(id, _)| id).collect()
}

pub(crate) fn out_of_bounds() -> Refusal {
    Refusal::new(Cause::Kernel, "an access can leave its bounds", Default::default())
}

/// What is asked of each array.
pub(crate) struct Surveyor<'a> {
    pub storage: Option<&'a Storage>,
    pub models: &'a [Model],
    pub search: Search,
}

type Outcome = Result<(Vec<Interval>, Foldings), Refusal>;

impl Surveyor<'_> {
    /// One survey for each of `arrays`.
    pub fn each(
        &self,
        lives: &mut Lives<'_>,
        arrays: &[VariableId],
        budget: &Budget,
    ) -> Result<Vec<ArraySurvey>, Refusal> {
        let shares =
            || Vec::from_iter(arrays.iter().map(|_| budget.share(arrays.len().max(ATTEMPTS))));
        let first_try = |(&array, share): (&VariableId, Budget)| self.by_sets(lives, array, &share);
        let mut outcomes: Vec<_> = arrays.par_iter().zip(shares()).map(first_try).collect();

        // One run serves all the arrays that sets have not answered for.
        let is_open = |outcome: &Option<Outcome>| {
            outcome.as_ref().is_none_or(|outcome| {
                outcome.as_ref().is_err_and(|refusal| refusal.cause == Cause::Limit)
            })
        };
        if outcomes.iter().any(is_open) && lives.replay(budget)? {
            let open = outcomes.par_iter_mut().zip(arrays).zip(shares());
            open.filter(|((outcome, _), _)| is_open(outcome)).for_each(
                |((outcome, &array), share)| {
                    *outcome = self.by_replay(lives, array, &share);
                },
            );
        }
        budget.check()?;
        let survey = |(&variable, outcome): (&VariableId, Option<Outcome>)| {
            let span = lives.kernel[variable].span;
            let outcome =
                outcome.ok_or_else(|| Refusal::internal("no engine has the conflicts", span))?;
            let (bounds, foldings) = match outcome.recoverable()? {
                Ok((bounds, foldings)) => (bounds, Ok(foldings)),
                Err(refusal) => {
                    (Vec::new(), Err(Diagnostic::new(refusal.diagnostic.message, span)))
                }
            };
            Ok(ArraySurvey { variable, bounds, foldings })
        };
        arrays.iter().zip(outcomes).map(survey).collect()
    }

    fn by_sets(&self, lives: &Lives<'_>, array: VariableId, budget: &Budget) -> Option<Outcome> {
        let _span =
            tracing::debug_span!("folding by sets", name = lives.kernel[array].name).entered();
        if !lives.is_in_bounds(array) {
            return Some(Err(out_of_bounds()));
        }
        let (_, part) = lives.for_sets(budget, |replayed| replayed.work_of_differences(array))?;
        let attempt = || {
            let context = Context::within(&part)?;
            self.fold(lives, array, lives.conflicts_by_sets(&context, array)?, 1, budget)
        };
        Some(attempt())
    }

    fn by_replay(&self, lives: &Lives<'_>, array: VariableId, budget: &Budget) -> Option<Outcome> {
        let _span =
            tracing::debug_span!("folding by replay", name = lives.kernel[array].name).entered();
        let found = lives.conflicts_by_replay(lives.replayed.as_ref()?, array, budget);
        Some(
            found
                .and_then(|(conflicts, clique)| self.fold(lives, array, conflicts, clique, budget)),
        )
    }

    /// `clique` elements are known to conflict pairwise.
    fn fold(
        &self,
        lives: &Lives<'_>,
        array: VariableId,
        conflicts: ArrayConflicts<'_>,
        clique: i128,
        budget: &Budget,
    ) -> Outcome {
        let live = self.storage.and_then(|storage| storage.variables.get(array.0));
        let peak = live.and_then(|live| i128::try_from(live.peak).ok());
        let exact_peak = peak.filter(|_| live.is_some_and(|live| live.precision.is_exact()));
        // A bound on the peak may end the search only where no claim is made for its result.
        let in_doubt = lives.is_in_doubt(array);
        let at_least = if in_doubt { peak } else { exact_peak }.unwrap_or(1).max(clique);
        let mut foldings =
            conflicts.fold(self.models, Search { at_least, ..self.search }, budget)?;
        if in_doubt && foldings.best().map(|best| best.cells) != exact_peak {
            foldings.quality = foldings.quality.and(Some(Quality::UpperBound));
        }
        Ok((conflicts.bounds, foldings))
    }
}
