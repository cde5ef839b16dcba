//! Every array of a kernel under every model.

use highwater_math::Interval;
use highwater_model::{Cause, Diagnostic, Fallback, Kernel, Refusal, Storage, VariableId};
use highwater_polyhedral::{Conflicts, Context, Lifetimes};
use rayon::prelude::*;

use crate::conflict_set::bounding_box;
use crate::{ConflictSet, Foldings, Model, Quality, Search};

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
    let lifetimes = with_known_sizes(kernel)?;
    let survey = |array| survey_array(kernel, &lifetimes, array, storage, &Model::ALL, search);
    arrays(kernel).into_par_iter().map(survey).collect()
}

pub(crate) fn arrays(kernel: &Kernel) -> Vec<VariableId> {
    let arrays = kernel.each_variable().filter(|(_, own)| !own.constant && !own.extents.is_empty());
    arrays.map(|(id, _)| id).collect()
}

pub(crate) fn with_known_sizes(kernel: &Kernel) -> Result<Lifetimes<'_>, Refusal> {
    match kernel.sizes.iter().find(|size| size.value.is_none()) {
        Some(size) => Err(Refusal::missing_size(size)),
        None => Lifetimes::new(kernel),
    }
}

pub(crate) fn survey_array(
    kernel: &Kernel,
    lifetimes: &Lifetimes<'_>,
    variable: VariableId,
    storage: Option<&Storage>,
    models: &[Model],
    search: Search,
) -> Result<ArraySurvey, Refusal> {
    let live = storage.and_then(|storage| storage.variables.get(variable.0));
    let peak = live.and_then(|live| i128::try_from(live.peak).ok());
    let exact_peak = peak.filter(|_| live.is_some_and(|live| live.precision.is_exact()));
    // A bound on the peak may end the search only where no claim is made for its result.
    let in_doubt = lifetimes.is_in_doubt(variable);
    let at_least = if in_doubt { peak } else { exact_peak }.unwrap_or(1);
    let search = Search { at_least, ..search };
    let _span = tracing::debug_span!("folding", name = kernel[variable].name).entered();
    let mut bounds = Vec::new();
    let mut fold = || -> Result<Foldings, Refusal> {
        require_in_bounds(lifetimes, variable)?;
        let context = Context::new()?;
        let conflicts = conflict_set(kernel, &lifetimes.conflicts(&context), variable)?;
        tracing::debug!(pieces = conflicts.differences().pieces(), "the conflicts are known");
        bounds = conflicts.bounds().to_vec();
        let mut foldings = conflicts.fold(models, search)?;
        if in_doubt && foldings.best().map(|best| best.cells) != exact_peak {
            foldings.quality = foldings.quality.and(Some(Quality::UpperBound));
        }
        Ok(foldings)
    };
    let foldings = fold()
        .recoverable()?
        .map_err(|refusal| Diagnostic::new(refusal.diagnostic.message, kernel[variable].span));
    Ok(ArraySurvey { variable, bounds, foldings })
}

pub(crate) fn require_in_bounds(
    lifetimes: &Lifetimes<'_>,
    variable: VariableId,
) -> Result<(), Refusal> {
    let refusal =
        || Refusal::new(Cause::Kernel, "an access can leave its bounds", Default::default());
    lifetimes.is_in_bounds(variable).then_some(()).ok_or_else(refusal)
}

fn conflict_set<'c>(
    kernel: &Kernel,
    conflicts: &Conflicts<'c>,
    variable: VariableId,
) -> highwater_polyhedral::Result<ConflictSet<'c>> {
    let bounds = bounding_box(&conflicts.footprint(variable)?)?;
    let extents = kernel[variable].extents.iter().map(|extent| extent.as_ref()?.constant(kernel));
    Ok(ConflictSet::new(&conflicts.differences(variable)?, bounds)?.declared_as(extents))
}
