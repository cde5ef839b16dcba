//! Moduli as formulas in the sizes.
//!
//! The directions of a mapping are chosen at one value of the sizes. Its moduli are then exact
//! parametric maxima over the conflicts, so the mapping is valid wherever their formulas hold.

use crate::lives::ATTEMPTS;
use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::{
    BinaryOp, Budget, Cause, Diagnostic, Expr, ExprKind, Fallback, Integer, Kernel, Refusal,
    SizeId, Span, VariableId,
};
use highwater_polyhedral::{Context, Function, Lifetimes, Result, Set};
use rayon::prelude::*;

use crate::conflict_set::{bounding_box, is_origin};
use crate::differences::{linear, unit};
use crate::models::linearization::{self, Order};
use crate::survey::{arrays, out_of_bounds};
use crate::{ConflictSet, Model};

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
        let extents = &view.extents[variable.0];
        let sizes = (kernel, view.parameters.as_slice());
        let family =
            Family { sizes, values, extents, differences: conflicts.differences(variable)? };
        Ok(family.foldings(&conflicts.footprint(variable)?)?)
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

/// One array's conflicts at all sizes.
struct Family<'a, 'c> {
    sizes: (&'a Kernel, &'a [SizeId]),
    values: &'a [i128],
    extents: &'a [Option<Affine>],
    /// The sizes, then a difference.
    differences: Set<'c>,
}

/// A function of the sizes, with its value at the chosen ones, and its form if that is affine.
#[derive(Clone)]
struct Formula {
    expr: Integer,
    value: i128,
    form: Option<Affine>,
}

impl<'c> Family<'_, 'c> {
    fn foldings(mut self, footprint: &Set<'c>) -> Result<Vec<SymbolicFolding>> {
        let (context, first, rank) = (footprint.context(), self.values.len(), self.extents.len());
        let zero = Set::new(context, first + rank, &is_origin(first, first + rank))?;
        self.differences = self.differences.union(&zero)?.simplified()?;
        let fixed = self.values.iter().map(|&value| Affine::constant(value));
        let fixed: Vec<_> = fixed.chain((0..rank).map(|at| Affine::var(Var(at)))).collect();
        let fixed = Function::new(context, rank, &fixed)?;
        let bounds = bounding_box(&footprint.preimage(&fixed)?)?;
        let extents = self.extents.iter().map(|extent| extent.as_ref()?.evaluate(self.values).ok());
        let sample = ConflictSet::new(&self.differences.preimage(&fixed)?, bounds)?
            .declared_as(extents)
            .array;

        let units: Vec<_> = (0..rank).map(|at| unit(rank, at)).collect();
        let projection = sample.closed_form(Model::QuillereRajopadhye)?;
        let projection: Vec<_> = projection.into_iter().map(|axis| axis.coefficients).collect();
        let mut all = vec![
            self.by_rows(Model::Troncon, &units)?,
            self.by_rows(Model::LefebvreFeautrier, &units)?,
        ];
        all.extend(self.window(&linearization::best(&sample)?.0)?);
        all.push(self.by_rows(Model::QuillereRajopadhye, &[projection, units].concat())?);
        let best = all.iter().min_by_key(|folding| folding.cells).cloned();
        all.extend(best.map(|best| SymbolicFolding { model: Model::Lattice, ..best }));
        Ok(all)
    }

    /// The greatest value of `form` over `points`, or `None` if there is none at the chosen
    /// sizes. `range` is narrowed to where that holds.
    fn maximum(
        &self,
        points: &Set<'c>,
        form: &Affine,
        range: &mut Set<'c>,
    ) -> Result<Option<Affine>> {
        let (mut chosen, pieces) = (None, points.maximum_by(self.values.len(), form)?);
        for (domain, value) in &pieces {
            chosen = chosen.or(domain.contains(self.values)?.then_some(value));
        }
        for (domain, value) in &pieces {
            let differs = match chosen {
                Some(chosen) => {
                    domain.restrict(&Condition::Zero(value.minus(chosen)?).negated()?)?
                }
                None => domain.clone(),
            };
            *range = range.subtract(&differs)?.simplified()?;
        }
        Ok(chosen.cloned())
    }

    fn everywhere(&self) -> Result<Set<'c>> {
        let is_positive = |at: usize| {
            Ok(Condition::NonNegative(Affine::var(Var(at)).offset(-self.values[at].min(1))?))
        };
        let positive =
            Condition::All((0..self.values.len()).map(is_positive).collect::<Result<_>>()?);
        Set::new(self.differences.context(), self.values.len(), &positive)
    }

    fn by_rows(&self, model: Model, rows: &[Vec<i128>]) -> Result<SymbolicFolding> {
        let (mut left, mut range, mut axes) =
            (self.differences.clone(), self.everywhere()?, Vec::new());
        for row in rows {
            let form = linear(row, self.values.len())?;
            let modulus = self.maximum(&left, &form, &mut range)?.unwrap_or_default().offset(1)?;
            axes.push((row.iter().map(|&own| own.into()).collect(), self.formula(modulus)?));
            if model != Model::Troncon {
                left = left.restrict(&Condition::Zero(form))?;
            }
        }
        self.folding(model, axes, &range)
    }

    /// De Greef's window. Since inner differences are less than a row, the farthest conflict has,
    /// in each dimension from the slowest on, the greatest difference that is left or one less.
    fn window(&self, order: &Order) -> Result<Option<SymbolicFolding>> {
        let (mut strides, mut stride) = (Vec::new(), Some(self.formula(Affine::constant(1))?));
        for &(dimension, _) in order {
            let Some(own) = stride else { return Ok(None) };
            let extent =
                self.extents[dimension].clone().map(|extent| self.formula(extent)).transpose()?;
            stride = extent.map(|extent| self.product(&own, &extent)).transpose()?;
            strides.push(own);
        }
        let mut range = self.everywhere()?;
        let mut candidates = vec![(self.differences.clone(), self.formula(Affine::constant(1))?)];
        for (place, &(dimension, sign)) in order.iter().enumerate().rev() {
            let form = Affine::var(Var(self.values.len() + dimension)).times(sign)?;
            for (points, outer) in std::mem::take(&mut candidates) {
                let Some(greatest) = self.maximum(&points, &form, &mut range)? else { continue };
                for less in 0..=i128::from(place > 0) {
                    let own = greatest.clone().offset(-less)?;
                    let points = points.restrict(&Condition::Zero(form.minus(&own)?))?;
                    let term = self.product(&self.formula(own)?, &strides[place])?;
                    candidates.push((points, self.sum(&term, &outer)?));
                }
            }
        }
        let mut widths: Vec<_> = candidates.into_iter().map(|(_, width)| width).collect();
        widths.sort_by_key(|width| width.value);
        let Some(mut modulus) = widths.pop() else { return Ok(None) };
        for other in widths {
            match modulus.form.as_ref().zip(other.form.as_ref()) {
                Some((own, other)) => {
                    range = range.restrict(&Condition::NonNegative(own.minus(other)?))?
                }
                None => {
                    modulus = Formula { expr: modulus.expr.max(other.expr), form: None, ..modulus }
                }
            }
        }
        let mut row = vec![Integer::from(0); order.len()];
        for (&(dimension, sign), stride) in order.iter().zip(strides) {
            row[dimension] = stride.expr.times(sign);
        }
        self.folding(Model::DeGreef, vec![(row, modulus)], &range).map(Some)
    }

    fn folding(
        &self,
        model: Model,
        mut axes: Vec<(Vec<Integer>, Formula)>,
        range: &Set<'c>,
    ) -> Result<SymbolicFolding> {
        let one = self.formula(Affine::constant(1))?;
        axes.retain(|(_, modulus)| modulus.form != one.form);
        let cells = axes.iter().try_fold(one, |all, (_, modulus)| self.product(&all, modulus))?;
        let mut range = range.clone();
        for form in axes.iter().filter_map(|(_, modulus)| modulus.form.clone()) {
            range = range.restrict(&Condition::NonNegative(form.offset(-1)?))?;
        }
        let everything = Set::universe(range.context(), range.dimensions());
        let valid_when = range.condition_within(&everything)?.to_integer(&|var| self.size(var));
        Ok(SymbolicFolding {
            model,
            axes: axes.into_iter().map(|(row, modulus)| (row, modulus.expr)).collect(),
            formula: cells.expr.into_expr(),
            valid_when: valid_when.into_expr(),
            cells: cells.value,
        })
    }

    fn size(&self, var: Var) -> Integer {
        let (kernel, size) = (self.sizes.0, self.sizes.1[var.0]);
        Integer::new(
            Expr::new(ExprKind::Size(size), kernel[size].ty, Span::default()),
            Interval::at_least(0),
        )
    }

    fn formula(&self, form: Affine) -> Result<Formula> {
        let expr = Integer::from_form(&form, &|var| self.size(var));
        Ok(Formula { expr, value: form.evaluate(self.values)?, form: Some(form) })
    }

    fn sum(&self, left: &Formula, right: &Formula) -> Result<Formula> {
        match left.form.as_ref().zip(right.form.as_ref()) {
            Some((left, right)) => self.formula(left.plus(right)?),
            None => combined(left, BinaryOp::Add, right),
        }
    }

    fn product(&self, left: &Formula, right: &Formula) -> Result<Formula> {
        for (first, second) in [(left, right), (right, left)] {
            if let Some((factor, form)) =
                first.form.as_ref().and_then(Affine::as_constant).zip(second.form.as_ref())
            {
                return self.formula(form.times(factor)?);
            }
        }
        combined(left, BinaryOp::Multiply, right)
    }
}

fn combined(left: &Formula, op: BinaryOp, right: &Formula) -> Result<Formula> {
    let value = op.apply(left.value, right.value, highwater_model::Type::LONG_LONG);
    let (first, second) = (left.expr.clone(), right.expr.clone());
    let expr = if op == BinaryOp::Add { first.plus(second) } else { first.product(second) };
    Ok(Formula { expr, value: value.ok_or(highwater_math::Error::Overflow)?, form: None })
}
