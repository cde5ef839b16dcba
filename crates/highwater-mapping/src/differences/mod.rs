//! The differences between the elements of an array that may not share a cell, in either of the
//! two forms in which they are found.

mod listed;

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_model::{Axis, Budget};
use highwater_polyhedral::{Result, Set};
pub use listed::{Listed, Run};

#[derive(Clone, Debug)]
pub enum Differences<'c> {
    /// Its cost grows with the pieces of the set.
    Symbolic(Set<'c>),
    /// Its cost grows with the rows of the set.
    Listed(Listed),
}

/// `coefficients . x`, over the variables from `first` on.
pub fn linear(coefficients: &[i128], first: usize) -> Result<Affine> {
    let mut terms = coefficients.iter().zip(first..);
    Ok(terms.try_fold(Affine::default(), |sum, (&factor, at)| {
        sum.plus_times(&Affine::var(Var(at)), factor)
    })?)
}

pub fn unit(rank: usize, position: usize) -> Vec<i128> {
    (0..rank).map(|at| i128::from(at == position)).collect()
}

impl Differences<'_> {
    /// One more than the greatest value of `row . d`.
    pub fn width(&self, row: &[i128]) -> Result<i128> {
        let greatest = match self {
            Self::Symbolic(set) => set.maximum(&linear(row, 0)?)?,
            Self::Listed(list) => list.farthest(row)?.map(|(greatest, _)| greatest),
        };
        Ok(greatest.unwrap_or(0).checked_add(1).ok_or(highwater_math::Error::Overflow)?)
    }

    /// A difference at which `row . d` is one less than its `width`.
    pub fn farthest(&self, row: &[i128], width: i128) -> Result<Option<Vec<i128>>> {
        match self {
            Self::Symbolic(set) => {
                set.restrict(&Condition::Zero(linear(row, 0)?.offset(1 - width)?))?.first_point()
            }
            Self::Listed(list) => Ok(list.farthest(row)?.map(|(_, point)| point)),
        }
    }

    /// Those for which `row . d` is zero, or a multiple of `modulus` if there is one.
    fn taken_to_zero(&self, row: &[i128], modulus: Option<i128>) -> Result<Self> {
        Ok(match self {
            Self::Symbolic(set) => {
                let form = linear(row, 0)?;
                let form = modulus.map_or(Ok(form.clone()), |modulus| form.modulo(modulus))?;
                Self::Symbolic(set.restrict(&Condition::Zero(form))?)
            }
            Self::Listed(list) => Self::Listed(list.taken_to_zero(row, modulus)?),
        })
    }

    /// Those that every one of `axes` takes to zero.
    pub fn unseparated_by(&self, axes: &[Axis]) -> Result<Self> {
        axes.iter().try_fold(self.clone(), |left, Axis { coefficients, modulus, .. }| {
            // A remainder is dear, and is not needed if the axis never wraps.
            let wraps = left.width(coefficients)? > *modulus;
            left.taken_to_zero(coefficients, wraps.then_some(*modulus))
        })
    }

    /// Whether they have no point but zero. They must be symmetric.
    pub fn are_only_zero(&self) -> Result<bool> {
        let set = match self {
            Self::Symbolic(set) => set,
            Self::Listed(list) => return Ok(list.is_only_zero()),
        };
        for at in 0..set.dimensions() {
            let is_positive = Condition::NonNegative(Affine::var(Var(at)).offset(-1)?);
            if !set.restrict(&is_positive)?.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Drops those of `vectors` that are differences.
    pub fn remove_from(&self, vectors: &mut Vec<Vec<i128>>) -> Result<()> {
        match self {
            Self::Symbolic(set) => {
                let pieces = set.polyhedra()?;
                vectors.retain(|vector| {
                    !pieces.iter().any(|piece| piece.contains(vector) == Ok(true))
                });
            }
            Self::Listed(list) => vectors.retain(|vector| !list.contains(vector)),
        }
        Ok(())
    }

    /// Gives each row the least modulus that separates what the earlier rows take to zero. Returns
    /// the axes, and the differences that all rows take to zero.
    pub fn successive_moduli(
        &self,
        rows: impl IntoIterator<Item = Vec<i128>>,
    ) -> Result<(Vec<Axis>, Self)> {
        let (mut axes, mut left) = (Vec::new(), self.clone());
        for row in rows {
            let modulus = left.width(&row)?;
            if modulus > 1 {
                left = left.taken_to_zero(&row, None)?;
            }
            axes.push(Axis::new(row, modulus));
        }
        Ok((axes, left))
    }

    /// The same as a list. `radii` has their greatest value in each dimension.
    pub fn listed(&self, radii: &[i128], budget: &Budget) -> Result<Listed> {
        match self {
            Self::Symbolic(set) => Listed::of_polyhedra(&set.polyhedra()?, radii, budget),
            Self::Listed(list) => Ok(list.clone()),
        }
    }
}
