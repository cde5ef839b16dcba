//! All that a modular mapping must know of an array.

use highwater_math::{Affine, Interval, Var};
use highwater_model::Mapping;
use highwater_model::affine::Condition;
use highwater_polyhedral::{Error, Function, Map, Result, Set};

use crate::differences::{Differences, unit};
use crate::{Foldings, Model, Search};

/// The conflicts of an array, as a set of differences between elements.
#[derive(Clone, Debug)]
pub struct ConflictSet<'c> {
    set: Set<'c>,
    pub(crate) array: ArrayConflicts<'c>,
}

/// The same, however they were found.
#[derive(Clone, Debug)]
pub(crate) struct ArrayConflicts<'c> {
    /// Symmetric, and with zero.
    pub differences: Differences<'c>,
    /// The box that holds the used elements.
    pub bounds: Vec<Interval>,
    /// Its sides, or the declared extents where those are greater.
    pub extents: Vec<i128>,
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
        let opposite = (0..rank).map(|at| Ok(Affine::var(Var(at)).times(-1)?));
        let opposite = Function::new(context, rank, &opposite.collect::<Result<Vec<_>>>()?)?;
        let mirrored = differences.preimage(&opposite)?;
        let mut set = differences.clone();
        for more in [mirrored, Set::new(context, rank, &is_origin(0, rank))?] {
            if !more.is_subset(&set)? {
                set = set.union(&more)?.simplified()?;
            }
        }
        Ok(Self { array: ArrayConflicts::new(Differences::Symbolic(set.clone()), bounds)?, set })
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
    pub fn declared_as(self, extents: impl IntoIterator<Item = Option<i128>>) -> Self {
        Self { array: self.array.declared_as(extents), ..self }
    }

    /// The differences, in both directions and with zero.
    pub fn differences(&self) -> &Set<'c> {
        &self.set
    }

    /// The box that holds the used elements.
    pub fn bounds(&self) -> &[Interval] {
        &self.array.bounds
    }

    /// Whether `mapping` gives no two conflicting elements one cell. This is the proof that
    /// every mapping passes before it is handed out.
    pub fn admits(&self, mapping: &Mapping) -> Result<bool> {
        self.array.admits(mapping)
    }

    /// The least mapping of each of `models`, at the cost of the context's budget.
    pub fn fold(&self, models: &[Model], search: Search) -> Result<Foldings> {
        self.array.fold(models, search, &self.set.context().budget())
    }
}

impl<'c> ArrayConflicts<'c> {
    pub fn new(differences: Differences<'c>, bounds: Vec<Interval>) -> Result<Self> {
        let extent = |side: &Interval| side.ends().and_then(|_| i128::try_from(side.width()).ok());
        let extents: Option<Vec<_>> = bounds.iter().map(extent).collect();
        Ok(Self { differences, bounds, extents: extents.ok_or(highwater_math::Error::Unbounded)? })
    }

    pub fn declared_as(mut self, extents: impl IntoIterator<Item = Option<i128>>) -> Self {
        for (extent, declared) in self.extents.iter_mut().zip(extents) {
            *extent = declared.unwrap_or(0).max(*extent);
        }
        self
    }

    pub fn rank(&self) -> usize {
        self.bounds.len()
    }

    pub fn admits(&self, mapping: &Mapping) -> Result<bool> {
        if mapping
            .axes
            .iter()
            .any(|axis| axis.coefficients.len() != self.rank() || axis.modulus < 1)
        {
            return Err(Error::Mismatch);
        }
        self.differences.unseparated_by(&mapping.axes)?.are_only_zero()
    }
}

/// Lefebvre and Feautrier's moduli, outermost first, for the conflicts whose differences are the
/// last `rank` coordinates of `conflicts`, in both directions.
///
/// The other coordinates may say when and where each conflict occurs. Projecting those out for a
/// [`ConflictSet`] can take far longer than this.
pub fn moduli_by_axis(conflicts: &Set<'_>, rank: usize) -> Result<Vec<i128>> {
    let end = conflicts.dimensions();
    let first = end.checked_sub(rank).ok_or(Error::Mismatch)?;
    let rows = (first..end).map(|at| unit(end, at));
    let (axes, _) = Differences::Symbolic(conflicts.clone()).successive_moduli(rows)?;
    Ok(axes.iter().map(|axis| axis.modulus).collect())
}
