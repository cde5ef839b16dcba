//! The differences between the elements of an array that may not share a cell.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{Axis, Mapping};
use highwater_polyhedral::{Error, Function, Map, Result, Set};

/// All that a modular mapping must know of an array.
#[derive(Clone, Debug)]
pub struct ConflictSet<'c> {
    /// Symmetric, and with zero.
    differences: Set<'c>,
    bounds: Vec<Interval>,
    extents: Vec<i128>,
}

/// `coefficients . x`, over the variables from `first` on.
pub(crate) fn linear(coefficients: &[i128], first: usize) -> Result<Affine> {
    let mut terms = coefficients.iter().zip(first..);
    Ok(terms.try_fold(Affine::default(), |sum, (&factor, at)| {
        sum.plus_times(&Affine::var(Var(at)), factor)
    })?)
}

pub(crate) fn unit(rank: usize, position: usize) -> Vec<i128> {
    (0..rank).map(|at| i128::from(at == position)).collect()
}

/// Every coordinate from `first` up to `end` is zero.
pub(crate) fn is_origin(first: usize, end: usize) -> Condition {
    Condition::All((first..end).map(|at| Condition::Zero(Affine::var(Var(at)))).collect())
}

/// The least box that holds `elements`, or one element if there are none.
pub(crate) fn bounding_box(elements: &Set<'_>) -> Result<Vec<Interval>> {
    let side =
        |at: usize| Ok(elements.range(&Affine::var(Var(at)))?.unwrap_or(Interval::new(0, 0)));
    (0..elements.dimensions()).map(side).collect()
}

impl<'c> ConflictSet<'c> {
    /// The conflicts of an array whose used elements lie in `bounds`, which must be finite. One
    /// direction of each difference is enough.
    pub fn new(differences: &Set<'c>, bounds: Vec<Interval>) -> Result<Self> {
        let (context, rank) = (differences.context(), bounds.len());
        let extent = |side: &Interval| side.ends().and_then(|_| i128::try_from(side.width()).ok());
        let extents: Option<Vec<_>> = bounds.iter().map(extent).collect();
        let extents = extents.ok_or(highwater_math::Error::Unbounded)?;
        let opposite = (0..rank).map(|at| Ok(Affine::var(Var(at)).times(-1)?));
        let opposite = Function::new(context, rank, &opposite.collect::<Result<Vec<_>>>()?)?;
        let mirrored = differences.preimage(&opposite)?;
        let mut all = differences.clone();
        for more in [mirrored, Set::new(context, rank, &is_origin(0, rank))?] {
            if !more.is_subset(&all)? {
                all = all.union(&more)?.simplified()?;
            }
        }
        Ok(Self { differences: all, bounds, extents })
    }

    /// The conflicts of a relation between elements, such as one that
    /// [`Schedule::conflicts_under`](highwater_polyhedral::Schedule::conflicts_under) derives
    /// from a happens-before relation.
    pub fn from_pairs(pairs: &Map<'c>) -> Result<Self> {
        Self::new(&pairs.differences()?, bounding_box(&pairs.domain()?.union(&pairs.range()?)?)?)
    }

    /// The same conflicts in an array that is declared with `extents`, where those are known.
    /// They matter only to De Greef's model.
    #[must_use]
    pub fn declared_as(mut self, extents: impl IntoIterator<Item = Option<i128>>) -> Self {
        for (own, declared) in self.extents.iter_mut().zip(extents) {
            *own = declared.unwrap_or(0).max(*own);
        }
        self
    }

    /// The differences, in both directions and with zero.
    pub fn differences(&self) -> &Set<'c> {
        &self.differences
    }

    /// The box that holds the used elements.
    pub fn bounds(&self) -> &[Interval] {
        &self.bounds
    }

    pub(crate) fn extents(&self) -> &[i128] {
        &self.extents
    }

    pub(crate) fn rank(&self) -> usize {
        self.bounds.len()
    }

    /// Whether `mapping` gives no two conflicting elements one cell. This is the proof that
    /// every mapping passes before it is handed out.
    pub fn admits(&self, mapping: &Mapping) -> Result<bool> {
        if mapping
            .axes
            .iter()
            .any(|axis| axis.coefficients.len() != self.rank() || axis.modulus < 1)
        {
            return Err(Error::Mismatch);
        }
        self.is_only_zero(&self.unseparated_by(&mapping.axes)?)
    }

    /// The differences that every one of `axes` takes to zero.
    pub(crate) fn unseparated_by(&self, axes: &[Axis]) -> Result<Set<'c>> {
        axes.iter().try_fold(self.differences.clone(), |left, axis| {
            let form = linear(&axis.coefficients, 0)?;
            let wraps = left.maximum(&form)? >= Some(axis.modulus);
            left.restrict(&Condition::Zero(if wraps { form.modulo(axis.modulus)? } else { form }))
        })
    }

    pub(crate) fn is_only_zero(&self, differences: &Set<'c>) -> Result<bool> {
        for at in 0..self.rank() {
            let is_positive = Condition::NonNegative(Affine::var(Var(at)).offset(-1)?);
            if !differences.restrict(&is_positive)?.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// One more than the greatest value of `row . d`.
    pub(crate) fn width(&self, row: &[i128]) -> Result<i128> {
        width(&self.differences, row)
    }
}

fn width(differences: &Set<'_>, row: &[i128]) -> Result<i128> {
    let greatest = differences.maximum(&linear(row, 0)?)?.unwrap_or(0);
    Ok(greatest.checked_add(1).ok_or(highwater_math::Error::Overflow)?)
}

/// Lefebvre and Feautrier's moduli, outermost first, for the conflicts whose differences are the
/// last `rank` coordinates of `conflicts`, in both directions.
///
/// The other coordinates may say when and where each conflict occurs. Projecting those out for a
/// [`ConflictSet`] can take far longer than this.
pub fn moduli_by_axis(conflicts: &Set<'_>, rank: usize) -> Result<Vec<i128>> {
    let end = conflicts.dimensions();
    let first = end.checked_sub(rank).ok_or(Error::Mismatch)?;
    let (axes, _) = successive_moduli(conflicts, (first..end).map(|at| unit(end, at)))?;
    Ok(axes.iter().map(|axis| axis.modulus).collect())
}

/// Gives each row the least modulus that separates what the earlier rows take to zero. Returns
/// the axes, and the differences that all rows take to zero.
pub(crate) fn successive_moduli<'c>(
    differences: &Set<'c>,
    rows: impl IntoIterator<Item = Vec<i128>>,
) -> Result<(Vec<Axis>, Set<'c>)> {
    let (mut axes, mut left) = (Vec::new(), differences.clone());
    for row in rows {
        let modulus = width(&left, &row)?;
        if modulus > 1 {
            left = left.restrict(&Condition::Zero(linear(&row, 0)?))?;
        }
        axes.push(Axis::new(row, modulus));
    }
    Ok((axes, left))
}
