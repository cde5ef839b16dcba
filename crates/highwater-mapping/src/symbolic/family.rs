//! One array's conflicts at all sizes, and the mappings that follow from them in closed form.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{BinaryOp, Integer, Kernel, SizeId};
use highwater_polyhedral::{Error, Function, Result, Set};

use super::SymbolicFolding;
use crate::conflict_set::{bounding_box, is_origin};
use crate::differences::{linear, unit};
use crate::models::linearization::{self, Order};
use crate::{ConflictSet, Model};

#[derive(Clone)]
pub struct Family<'a, 'c> {
    pub kernel: &'a Kernel,
    /// The sizes that formulas may use, and the values at which they are to be good.
    pub sizes: Vec<SizeId>,
    pub values: Vec<i128>,
    pub extents: Vec<Option<Affine>>,
    /// The sizes, then a difference.
    pub differences: Set<'c>,
    /// The sizes, then an element that is used.
    pub footprint: Set<'c>,
    /// The sizes for which mappings are wanted.
    pub range: Set<'c>,
    /// Whether a mapping may hold for only some of those, and so be tight.
    pub may_narrow: bool,
}

/// A function of the sizes, with its value at the chosen ones, and its form if that is affine.
#[derive(Clone)]
pub struct Formula {
    pub expr: Integer,
    pub value: i128,
    pub form: Option<Affine>,
}

/// The coefficients of the subscripts, and the modulus.
pub type Axis = (Vec<Formula>, Formula);

/// A mapping that is valid in `range`.
#[derive(Clone)]
pub struct Found<'c> {
    pub model: Model,
    pub axes: Vec<Axis>,
    pub cells: Formula,
    pub range: Set<'c>,
}

impl<'c> Family<'_, 'c> {
    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    /// The same, with each element in conflict with itself at all sizes.
    pub fn with_zero(mut self) -> Result<Self> {
        let (first, end) = (self.values.len(), self.differences.dimensions());
        let range = if self.may_narrow {
            Set::universe(self.range.context(), end)
        } else {
            self.range.widened_to(end)?
        };
        self.differences =
            self.differences.union(&range.restrict(&is_origin(first, end))?)?.simplified()?;
        Ok(self)
    }

    /// The one member that has the chosen sizes.
    pub fn sample(&self) -> Result<Self> {
        let (context, rank) = (self.range.context(), self.rank());
        let fixed = self.values.iter().map(|&value| Affine::constant(value));
        let fixed: Vec<_> = fixed.chain((0..rank).map(|at| Affine::var(Var(at)))).collect();
        let fixed = Function::new(context, rank, &fixed)?;
        let extents = self
            .extents
            .iter()
            .map(|it| it.as_ref()?.evaluate(&self.values).ok().map(Affine::constant));
        Ok(Self {
            kernel: self.kernel,
            sizes: Vec::new(),
            values: Vec::new(),
            extents: extents.collect(),
            differences: self.differences.preimage(&fixed)?.simplified()?,
            footprint: self.footprint.preimage(&fixed)?,
            range: Set::universe(context, 0),
            may_narrow: false,
        })
    }

    /// A mapping for each of `models` that has one. The lattice is no worse than the others.
    pub fn foldings(&self, models: &[Model]) -> Result<Vec<Found<'c>>> {
        let at_sample = self.sample()?;
        let extents = at_sample.extents.iter().map(|extent| extent.as_ref()?.as_constant());
        let sample = ConflictSet::new(&at_sample.differences, bounding_box(&at_sample.footprint)?)?
            .declared_as(extents)
            .array;
        let is_wanted = |model: Model| models.contains(&model) || models.contains(&Model::Lattice);
        let (units, mut all) =
            (Vec::from_iter((0..self.rank()).map(|at| unit(self.rank(), at))), Vec::new());
        for model in
            [Model::Troncon, Model::LefebvreFeautrier].into_iter().filter(|&it| is_wanted(it))
        {
            all.push(self.by_rows(model, &units)?);
        }
        if is_wanted(Model::DeGreef) {
            all.extend(self.window(&linearization::best(&sample)?.0)?);
        }
        if is_wanted(Model::QuillereRajopadhye) {
            let projection = sample
                .closed_form(Model::QuillereRajopadhye)?
                .into_iter()
                .map(|axis| axis.coefficients);
            all.push(
                self.by_rows(Model::QuillereRajopadhye, &Vec::from_iter(projection.chain(units)))?,
            );
        }
        all.retain(|found| self.may_narrow || self.range.is_subset(&found.range) == Ok(true));
        if let Some(best) =
            all.iter().min_by_key(|it| it.cells.value).filter(|_| is_wanted(Model::Lattice))
        {
            all.push(self.lattice(&at_sample, best.clone())?);
        }
        all.retain(|found| models.contains(&found.model));
        Ok(all)
    }

    /// What `form` does not exceed over `points`, at the sizes to which `range` is narrowed.
    pub fn bound(
        &self,
        points: &Set<'c>,
        form: &Affine,
        range: &mut Set<'c>,
    ) -> Result<Option<Affine>> {
        if self.may_narrow {
            return self.maximum(points, form, range);
        }
        let near = Vec::from_iter((0..).map(Var).zip(self.values.iter().copied()));
        match points.upper_bound(form, &near)? {
            None if !points.is_empty()? => Err(Error::from(highwater_math::Error::Unbounded)),
            bound => Ok(bound),
        }
    }

    /// The greatest value of `form` over `points`, or `None` if there is none at the chosen
    /// sizes. `range` is narrowed to where that holds.
    fn maximum(
        &self,
        points: &Set<'c>,
        form: &Affine,
        range: &mut Set<'c>,
    ) -> Result<Option<Affine>> {
        if self.values.is_empty() {
            return points.upper_bound(form, &[]);
        }
        let (mut chosen, pieces) = (None, points.maximum_by(self.values.len(), form)?);
        for (domain, value) in &pieces {
            chosen = chosen.or(domain.contains(&self.values)?.then_some(value));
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

    pub fn by_rows(&self, model: Model, rows: &[Vec<i128>]) -> Result<Found<'c>> {
        let mut range = self.range.clone();
        let (axes, _) = self.successive_moduli(rows, model != Model::Troncon, &mut range)?;
        self.folding(model, axes, &range)
    }

    /// An axis for each of `rows`, and the conflicts that are left. If each `separates`, the next
    /// need only deal with those that it leaves.
    pub fn successive_moduli(
        &self,
        rows: &[Vec<i128>],
        separates: bool,
        range: &mut Set<'c>,
    ) -> Result<(Vec<Axis>, Set<'c>)> {
        let (mut left, mut axes) = (self.differences.clone(), Vec::new());
        for row in rows {
            let form = linear(row, self.values.len())?;
            let modulus = self.bound(&left, &form, range)?.unwrap_or_default().offset(1)?;
            let coefficients = row.iter().map(|&factor| self.formula(Affine::constant(factor)));
            axes.push((coefficients.collect::<Result<_>>()?, self.formula(modulus)?));
            if separates {
                left = left.restrict(&Condition::Zero(form))?;
            }
        }
        Ok((axes, left))
    }

    /// De Greef's window. Since inner differences are less than a row, the farthest conflict has,
    /// in each dimension from the slowest on, the greatest difference that is left or one less.
    fn window(&self, order: &Order) -> Result<Option<Found<'c>>> {
        let (mut strides, mut stride) = (Vec::new(), Some(self.formula(Affine::constant(1))?));
        for &(dimension, _) in order {
            let Some(own) = stride else { return Ok(None) };
            let extent =
                self.extents[dimension].clone().map(|extent| self.formula(extent)).transpose()?;
            stride = extent.map(|extent| self.product(&own, &extent)).transpose()?;
            strides.push(own);
        }
        let mut range = self.range.clone();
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
        let mut row = vec![self.formula(Affine::default())?; order.len()];
        for (&(dimension, sign), stride) in order.iter().zip(strides) {
            row[dimension] = self.product(&self.formula(Affine::constant(sign))?, &stride)?;
        }
        self.folding(Model::DeGreef, vec![(row, modulus)], &range).map(Some)
    }

    pub fn folding(&self, model: Model, mut axes: Vec<Axis>, range: &Set<'c>) -> Result<Found<'c>> {
        let one = self.formula(Affine::constant(1))?;
        axes.retain(|(_, modulus)| modulus.form != one.form);
        let cells = axes.iter().try_fold(one, |all, (_, modulus)| self.product(&all, modulus))?;
        let mut range = range.clone();
        for form in axes.iter().filter_map(|(_, modulus)| modulus.form.clone()) {
            range = range.restrict(&Condition::NonNegative(form.offset(-1)?))?;
        }
        Ok(Found { model, axes, cells, range })
    }

    pub fn published(
        &self,
        Found { model, axes, cells, range }: Found<'c>,
    ) -> Result<SymbolicFolding> {
        let everything = Set::universe(range.context(), range.dimensions());
        let valid_when = range.condition_within(&everything)?.to_integer(&|var| self.size(var));
        Ok(SymbolicFolding {
            model,
            axes: axes
                .into_iter()
                .map(|(row, modulus)| (row.into_iter().map(|it| it.expr).collect(), modulus.expr))
                .collect(),
            formula: cells.expr.into_expr(),
            valid_when: valid_when.into_expr(),
            cells: cells.value,
        })
    }

    fn size(&self, var: Var) -> Integer {
        self.kernel.size_value(self.sizes[var.0], Interval::at_least(0))
    }

    pub fn formula(&self, form: Affine) -> Result<Formula> {
        let expr = Integer::from_form(&form, &|var| self.size(var));
        Ok(Formula { expr, value: form.evaluate(&self.values)?, form: Some(form) })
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
