//! Presburger sets.

use std::fmt;
use std::rc::Rc;

use highwater_math::{Affine, Allowance, Interval, Polyhedron, QuasiPolynomial, Var};
use highwater_model::affine::Condition;
use isl_rs::DimType;

use super::{Context, Function, position};
use crate::{Error, Result};

/// A set of integer points that quasi-affine constraints describe. Cloning is cheap.
#[derive(Clone)]
pub struct Set<'c> {
    shape: Shape,
    context: &'c Context,
    dimensions: usize,
}

/// The two trivial sets are common, and need no call to isl.
#[derive(Clone)]
enum Shape {
    Empty,
    Universe,
    Other(Rc<isl_rs::Set>),
}

impl<'c> Set<'c> {
    /// No point.
    pub fn empty(context: &'c Context, dimensions: usize) -> Self {
        Self { shape: Shape::Empty, context, dimensions }
    }

    /// Every point.
    pub fn universe(context: &'c Context, dimensions: usize) -> Self {
        Self { shape: Shape::Universe, context, dimensions }
    }

    /// The points at which `condition` holds.
    pub fn new(context: &'c Context, dimensions: usize, condition: &Condition) -> Result<Self> {
        let each = |part: &Condition| Self::new(context, dimensions, part);
        let piece = match condition {
            Condition::NonNegative(form) => {
                context.form(&form.times(-1)?.offset(-1)?, dimensions)?.neg_basic_set()?
            }
            Condition::Zero(form) => context.form(form, dimensions)?.zero_basic_set()?,
            Condition::All(parts) => {
                let all = Self::universe(context, dimensions);
                return parts.iter().try_fold(all, |all, part| all.intersect(&each(part)?));
            }
            Condition::Any(parts) => {
                let any = Self::empty(context, dimensions);
                return parts.iter().try_fold(any, |any, part| any.union(&each(part)?));
            }
        };
        Self::from_raw(context, dimensions, isl_rs::Set::from_basic_set(piece)?)
    }

    pub(super) fn from_raw(
        context: &'c Context,
        dimensions: usize,
        raw: isl_rs::Set,
    ) -> Result<Self> {
        let shape = match () {
            () if raw.plain_is_empty()? => Shape::Empty,
            () if raw.plain_is_universe()? => Shape::Universe,
            () => Shape::Other(Rc::new(raw)),
        };
        Ok(Self { shape, context, dimensions })
    }

    pub(super) fn raw(&self) -> Result<isl_rs::Set> {
        Ok(match &self.shape {
            Shape::Empty => isl_rs::Set::empty(self.context.set_space(self.dimensions)?)?,
            Shape::Universe => isl_rs::Set::universe(self.context.set_space(self.dimensions)?)?,
            Shape::Other(raw) => raw.copy()?,
        })
    }

    /// Applies an operation that takes each trivial set to its like.
    fn change(
        &self,
        dimensions: usize,
        operation: impl FnOnce(isl_rs::Set) -> Result<isl_rs::Set>,
    ) -> Result<Self> {
        match &self.shape {
            Shape::Other(raw) => Self::from_raw(self.context, dimensions, operation(raw.copy()?)?),
            _ => Ok(Self { dimensions, ..self.clone() }),
        }
    }

    fn require_like(&self, other: &Self) -> Result<()> {
        self.context.require_same(other.context)?;
        if self.dimensions == other.dimensions { Ok(()) } else { Err(Error::Mismatch) }
    }

    /// The context that owns it.
    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// The number of coordinates of its points.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The number of convex pieces that describe it.
    pub fn pieces(&self) -> usize {
        match &self.shape {
            Shape::Empty => 0,
            Shape::Universe => 1,
            Shape::Other(raw) => raw.n_basic_set().map_or(1, |count| count as usize),
        }
    }

    /// The points of both.
    pub fn intersect(&self, other: &Self) -> Result<Self> {
        self.require_like(other)?;
        match (&self.shape, &other.shape) {
            (Shape::Empty, _) | (_, Shape::Universe) => Ok(self.clone()),
            (_, Shape::Empty) | (Shape::Universe, _) => Ok(other.clone()),
            _ => self.change(self.dimensions, |raw| Ok(raw.intersect(other.raw()?)?)),
        }
    }

    /// The points of either.
    pub fn union(&self, other: &Self) -> Result<Self> {
        self.require_like(other)?;
        match (&self.shape, &other.shape) {
            (Shape::Universe, _) | (_, Shape::Empty) => Ok(self.clone()),
            (_, Shape::Universe) | (Shape::Empty, _) => Ok(other.clone()),
            _ => self.change(self.dimensions, |raw| Ok(raw.union(other.raw()?)?)),
        }
    }

    /// Its points that are not in `other`.
    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.require_like(other)?;
        match (&self.shape, &other.shape) {
            (Shape::Empty, _) | (_, Shape::Empty) => Ok(self.clone()),
            (_, Shape::Universe) => Ok(Self::empty(self.context, self.dimensions)),
            _ => Self::from_raw(self.context, self.dimensions, self.raw()?.subtract(other.raw()?)?),
        }
    }

    /// Its points at which `condition` holds.
    pub fn restrict(&self, condition: &Condition) -> Result<Self> {
        if self.is_plainly_empty() {
            return Ok(self.clone());
        }
        self.intersect(&Self::new(self.context, self.dimensions, condition)?)
    }

    /// The same set in fewer pieces, where isl finds such a description.
    pub fn simplified(&self) -> Result<Self> {
        if self.pieces() < 2 {
            return Ok(self.clone());
        }
        self.change(self.dimensions, |raw| Ok(raw.coalesce()?))
    }

    /// The same set, in which each existential variable is a quotient of the coordinates.
    pub(crate) fn with_explicit_quotients(&self) -> Result<Self> {
        self.change(self.dimensions, |raw| Ok(raw.compute_divs()?))
    }

    /// Its points with `count` more coordinates at `first`, which take every value.
    pub fn insert_dimensions(&self, first: usize, count: usize) -> Result<Self> {
        if count == 0 {
            return Ok(self.clone());
        }
        let (at, many) = (position(first)?, position(count)?);
        self.change(self.dimensions + count, |raw| Ok(raw.insert_dims(DimType::Set, at, many)?))
    }

    /// Its points without the `count` coordinates at `first`.
    pub fn project_out(&self, first: usize, count: usize) -> Result<Self> {
        let (at, many) = (position(first)?, position(count)?);
        let left = self.dimensions.checked_sub(count).ok_or(Error::Mismatch)?;
        self.change(left, |raw| Ok(raw.project_out(DimType::Set, at, many)?))
    }

    /// A superset that needs no existential variable: they are eliminated as if they were rational.
    pub fn relaxed(&self) -> Result<Self> {
        self.change(self.dimensions, |raw| Ok(raw.remove_divs()?))
    }

    /// `{ function(x) : x in self }`.
    pub fn image(&self, function: &Function<'c>) -> Result<Self> {
        self.context.require_same(function.context)?;
        let graph = isl_rs::Map::from_multi_aff(function.raw.copy()?)?;
        Self::from_raw(self.context, function.outputs(), self.raw()?.apply(graph)?)
    }

    /// `{ x : function(x) in self }`.
    pub fn preimage(&self, function: &Function<'c>) -> Result<Self> {
        self.context.require_same(function.context)?;
        self.change(function.inputs(), |raw| Ok(raw.preimage_multi_aff(function.raw.copy()?)?))
    }

    /// Whether it is known to be empty without a search.
    pub fn is_plainly_empty(&self) -> bool {
        matches!(self.shape, Shape::Empty)
    }

    /// Whether it has no point.
    pub fn is_empty(&self) -> Result<bool> {
        match &self.shape {
            Shape::Other(raw) => Ok(raw.is_empty()?),
            _ => Ok(self.is_plainly_empty()),
        }
    }

    /// Whether `other` has all its points.
    pub fn is_subset(&self, other: &Self) -> Result<bool> {
        self.require_like(other)?;
        Ok(self.is_plainly_empty() || self.raw()?.is_subset(&other.raw()?)?)
    }

    /// Whether both have the same points.
    pub fn is_equal(&self, other: &Self) -> Result<bool> {
        Ok(self.is_subset(other)? && other.is_subset(self)?)
    }

    /// Whether it holds `point`.
    pub fn contains(&self, point: &[i128]) -> Result<bool> {
        let forms: Vec<_> = point.iter().map(|&value| Affine::constant(value)).collect();
        if forms.len() != self.dimensions {
            return Err(Error::Mismatch);
        }
        Ok(!self.preimage(&Function::new(self.context, 0, &forms)?)?.is_empty()?)
    }

    /// The least interval that holds `form` at every point, or `None` if there is no point.
    pub fn range(&self, form: &Affine) -> Result<Option<Interval>> {
        if self.is_empty()? {
            return Ok(None);
        }
        let (raw, objective) = (self.raw()?, self.context.form(form, self.dimensions)?);
        let finite = |end: isl_rs::Val| -> Result<Option<i128>> {
            end.is_int()?.then(|| self.context.integer(end)).transpose()
        };
        let (low, high) = (finite(raw.min_val(&objective)?)?, finite(raw.max_val(&objective)?)?);
        Ok(Some(Interval { low, high }))
    }

    /// The greatest value of `form`, or `None` if there is no point.
    pub fn maximum(&self, form: &Affine) -> Result<Option<i128>> {
        let greatest = self.raw()?.max_val(&self.context.form(form, self.dimensions)?)?;
        if greatest.is_infty()? {
            return Err(highwater_math::Error::Unbounded.into());
        }
        greatest.is_int()?.then(|| self.context.integer(greatest)).transpose()
    }

    /// Its lexicographically least point, or `None` if it is empty.
    pub fn first_point(&self) -> Result<Option<Vec<i128>>> {
        let point = self.raw()?.lexmin()?.sample_point()?;
        if point.is_void()? {
            return Ok(None);
        }
        let coordinate =
            |index: i32| self.context.integer(point.get_coordinate_val(DimType::Set, index)?);
        (0..self.dimensions as i32).map(coordinate).collect::<Result<_>>().map(Some)
    }

    /// Whether its description needs variables of its own, as a stride or a remainder does.
    pub fn has_strides(&self) -> Result<bool> {
        Ok(self.raw()?.involves_locals()?)
    }

    /// The sets of one piece each that describe it. They may overlap.
    pub fn each_piece(&self) -> Result<Vec<Self>> {
        let pieces = self.raw()?.get_basic_set_list()?;
        let piece = |index: i32| {
            let raw = isl_rs::Set::from_basic_set(pieces.get_at(index)?)?;
            Self::from_raw(self.context, self.dimensions, raw)
        };
        (0..pieces.size()?).map(piece).collect()
    }

    /// Disjoint sets of one piece each, whose union it is.
    pub fn disjoint_pieces(&self) -> Result<Vec<Self>> {
        self.map_disjoint(|piece| {
            Self::from_raw(self.context, self.dimensions, isl_rs::Set::from_basic_set(piece)?)
        })
    }

    /// Disjoint polyhedra whose union it is, as plain data.
    pub fn polyhedra(&self) -> Result<Vec<Polyhedron>> {
        self.map_disjoint(|piece| self.context.polyhedron(&piece))
    }

    fn map_disjoint<T>(&self, convert: impl Fn(isl_rs::BasicSet) -> Result<T>) -> Result<Vec<T>> {
        if self.is_plainly_empty() {
            return Ok(Vec::new());
        }
        let pieces = self.raw()?.compute_divs()?.make_disjoint()?.get_basic_set_list()?;
        (0..pieces.size()?).map(|index| convert(pieces.get_at(index)?)).collect()
    }

    /// A short condition that holds, among the points of `known`, just at its own.
    pub fn condition_within(&self, known: &Self) -> Result<Condition> {
        self.require_like(known)?;
        let simpler = self.raw()?.coalesce()?.gist(known.raw()?)?.compute_divs()?.coalesce()?;
        let (pieces, mut any) = (simpler.get_basic_set_list()?, Condition::FALSE);
        for index in 0..pieces.size()? {
            let (piece, mut all) =
                (self.context.polyhedron(&pieces.get_at(index)?)?, Condition::TRUE);
            for (form, range) in piece.constraints() {
                let above = |low: i128| form.clone().offset(-low);
                if let Some(value) = range.single() {
                    all = all.and(Condition::Zero(above(value)?));
                    continue;
                }
                if let Some(low) = range.low {
                    all = all.and(Condition::NonNegative(above(low)?));
                }
                if let Some(high) = range.high {
                    all = all.and(Condition::NonNegative(above(high)?.times(-1)?));
                }
            }
            any = any.or(if piece.is_plainly_empty() { Condition::FALSE } else { all });
        }
        Ok(any)
    }

    /// The number of its points, as a function of its first `kept` coordinates.
    pub fn count(&self, kept: usize, allowance: &mut Allowance) -> Result<QuasiPolynomial> {
        let mut indicator = QuasiPolynomial::default();
        for piece in self.polyhedra()? {
            indicator.add_times(&QuasiPolynomial::indicator(piece), 1)?;
        }
        let summed: Vec<_> = (kept..self.dimensions).map(Var).collect();
        Ok(indicator.sum(&summed, allowance)?)
    }

    /// The number of its points. The cost does not grow with that number.
    pub fn size(&self) -> Result<u128> {
        Ok(self.count(0, &mut self.context.allowance())?.evaluate(&[])?.unsigned_abs())
    }
}

impl fmt::Debug for Set<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Set").field(&self.polyhedra()).finish()
    }
}
