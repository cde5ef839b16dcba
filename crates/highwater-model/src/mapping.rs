//! Where the elements of an array are kept.

use highwater_math::{Affine, Error, Interval, Result, Var};
use serde::{Deserialize, Serialize};

use crate::{Integer, VariableId};

/// A modular mapping from an array's elements to the cells of a box, with one [`Axis`] for each
/// of the box's dimensions. With no axis, every element has the one cell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mapping {
    /// Outermost first.
    pub axes: Vec<Axis>,
}

/// `(coefficients . subscripts + offset) mod modulus`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// One for each subscript.
    pub coefficients: Vec<i128>,
    /// It moves every element alike, so it has no bearing on which of them share a cell.
    pub offset: i128,
    /// Positive.
    pub modulus: i128,
}

/// A variable's place in memory that others may share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// The variable.
    pub variable: VariableId,
    /// Its cells, each the size of an element.
    pub mapping: Mapping,
    /// The address of its first cell, in bytes.
    pub address: i128,
}

impl Placement {
    /// `variable`'s cells from `address` on.
    pub fn new(variable: VariableId, mapping: Mapping, address: i128) -> Self {
        Self { variable, mapping, address }
    }
}

impl Axis {
    /// An axis with no offset.
    pub fn new(coefficients: Vec<i128>, modulus: i128) -> Self {
        Self { coefficients, offset: 0, modulus }
    }

    /// What is reduced, in terms of `subscripts`.
    pub fn form(&self, subscripts: &[Affine]) -> Result<Affine> {
        let mut terms = subscripts.iter().zip(&self.coefficients);
        terms.try_fold(Affine::constant(self.offset), |sum, (index, &factor)| {
            sum.plus_times(index, factor)
        })
    }

    /// The values that are reduced, for subscripts in `bounds`.
    pub fn reach(&self, bounds: &[Interval]) -> Interval {
        let terms = bounds.iter().zip(&self.coefficients);
        let offset = Interval::new(self.offset, self.offset);
        terms.fold(offset, |sum, (range, &factor)| sum.plus(range.times(factor)))
    }

    /// Whether some subscripts in `bounds` need the reduction.
    pub fn wraps(&self, bounds: &[Interval]) -> bool {
        !Interval::new(0, self.modulus - 1).contains(self.reach(bounds))
    }

    /// The coordinate as C.
    pub fn index(&self, subscripts: &[Integer]) -> Integer {
        let terms = subscripts.iter().cloned().zip(self.coefficients.iter().copied());
        Integer::sum(terms, self.offset).modulo(self.modulus)
    }
}

impl Mapping {
    /// The mapping with those of `axes` whose modulus is above 1.
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: axes.into_iter().filter(|axis| axis.modulus > 1).collect() }
    }

    /// The number of cells.
    pub fn cells(&self) -> Result<i128> {
        let mut moduli = self.axes.iter().map(|axis| axis.modulus);
        moduli.try_fold(1_i128, i128::checked_mul).ok_or(Error::Overflow)
    }

    /// The same sharing of cells, with offsets that keep what is reduced from being negative for
    /// subscripts in `bounds`, and spare the reduction where they can.
    #[must_use]
    pub fn fitted(mut self, bounds: &[Interval]) -> Self {
        for axis in &mut self.axes {
            axis.offset = 0;
            let reach = axis.reach(bounds);
            let can_be_direct = reach.width() <= axis.modulus.unsigned_abs() && axis.wraps(bounds);
            axis.offset = reach.low.filter(|&low| low < 0 || can_be_direct).map_or(0, |low| -low);
        }
        self
    }

    /// The row-major number of a cell, in terms of the variables from `first` on, which are
    /// subscripts in `bounds`.
    pub fn cell_form(&self, first: usize, bounds: &[Interval]) -> Result<Affine> {
        let subscripts: Vec<_> = (0..bounds.len()).map(|at| Affine::var(Var(first + at))).collect();
        self.axes.iter().try_fold(Affine::default(), |outer, axis| {
            let form = axis.form(&subscripts)?;
            let coordinate = if axis.wraps(bounds) { form.modulo(axis.modulus)? } else { form };
            coordinate.plus_times(&outer, axis.modulus)
        })
    }

    /// The row-major number of a cell, given its coordinates as C.
    pub fn cell_index(&self, coordinates: Vec<Integer>, first_cell: i128) -> Integer {
        let (mut stride, mut terms) = (1_i128, Vec::new());
        for (axis, coordinate) in self.axes.iter().zip(coordinates).rev() {
            terms.insert(0, (coordinate, stride));
            stride = stride.saturating_mul(axis.modulus);
        }
        Integer::sum(terms, first_cell)
    }
}
