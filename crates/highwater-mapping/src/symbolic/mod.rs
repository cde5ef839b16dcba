//! Moduli as formulas in the sizes.
//!
//! The directions of a mapping are chosen at one value of the sizes. Its moduli are then exact
//! parametric maxima over the conflicts, so the mapping is valid wherever their formulas hold.

mod family;
mod lattice;
mod plan;

use family::Family;
use highwater_math::{Affine, Var};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::{
    Budget, Cause, Diagnostic, Expr, Fallback, Integer, Kernel, Refusal, VariableId,
};
use highwater_polyhedral::{Context, Lifetimes, Set};
pub use plan::{SymbolicPlan, SymbolicTemporary};
use rayon::prelude::*;

use crate::Model;
use crate::lives::ATTEMPTS;
use crate::survey::{arrays, out_of_bounds};

/// A mapping for a range of sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolicFolding {
    /// Its family.
    pub model: Model,
    /// For each axis, its coefficients and its modulus.
    pub axes: Vec<(Vec<Integer>, Integer)>,
    /// The product of the moduli.
    pub formula: Expr,
    /// The sizes for which it is proved valid, besides those at which an access leaves its bounds.
    pub valid_when: Expr,
    /// The formula's value at the sizes that it was chosen for.
    pub cells: i128,
}

/// What the models make of one array, for a range of sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolicSurvey {
    /// The array.
    pub variable: VariableId,
    /// One mapping for each model, or why there are none.
    pub foldings: std::result::Result<Vec<SymbolicFolding>, Diagnostic>,
}

/// The mappings of each array of `kernel` in terms of its sizes that have no value. `values` has
/// one for each of those, at which the mappings are to be good.
pub fn survey_symbolically(
    kernel: &Kernel,
    values: &[i128],
) -> std::result::Result<Vec<SymbolicSurvey>, Refusal> {
    survey_symbolically_within(kernel, values, &Budget::default())
}

/// As [`survey_symbolically`], at the cost of `budget`.
pub fn survey_symbolically_within(
    kernel: &Kernel,
    values: &[i128],
    budget: &Budget,
) -> std::result::Result<Vec<SymbolicSurvey>, Refusal> {
    let (lifetimes, view) = (Lifetimes::within(kernel, budget)?, AffineKernel::new(kernel)?);
    if values.len() != view.parameters.len() {
        let message = "each size that stays a name needs a value to choose the mappings at";
        return Err(Refusal::new(Cause::Kernel, message, kernel.span));
    }
    let fold = |variable: VariableId, share: &Budget| -> std::result::Result<_, Refusal> {
        if !lifetimes.is_in_bounds(variable) {
            return Err(out_of_bounds());
        }
        let context = Context::within(share)?;
        let conflicts = lifetimes.conflicts(&context);
        let is_positive =
            |at: usize| Affine::var(Var(at)).offset(-values[at].min(1)).map(Condition::NonNegative);
        let positive =
            Condition::All((0..values.len()).map(is_positive).collect::<Result<_, _>>()?);
        let family = Family {
            kernel,
            sizes: view.parameters.clone(),
            values: values.to_vec(),
            extents: view.extents[variable.0].clone(),
            differences: conflicts.differences(variable)?,
            footprint: conflicts.footprint(variable)?,
            range: Set::new(&context, values.len(), &positive)?,
            may_narrow: true,
        };
        let family = family.with_zero()?;
        Ok(family
            .foldings(&Model::ALL)?
            .into_iter()
            .map(|it| family.published(it))
            .collect::<Result<_, _>>()?)
    };
    let survey = |(variable, share): (VariableId, Budget)| {
        let located =
            |refusal: Refusal| Diagnostic::new(refusal.diagnostic.message, kernel[variable].span);
        Ok(SymbolicSurvey {
            variable,
            foldings: fold(variable, &share).recoverable()?.map_err(located),
        })
    };
    let arrays = arrays(kernel);
    let shares = budget.split(arrays.len().max(ATTEMPTS));
    arrays.into_par_iter().zip(shares).map(survey).collect()
}
