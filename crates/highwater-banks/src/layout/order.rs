//! The order of one array's elements: the data transformation that realises a decomposition.
//!
//! The new subscripts are `M d`, where the first rows of `M` are the decomposition, so that a
//! virtual bank is a row. The bounding box of a skewed array can be twice its size, so each skewed
//! subscript wraps round at the extent of the dimension that it replaces. With `[1 1]`, element
//! `[i][j]` of an N by N array goes to `[(i + j) % N][j]`: two anti-diagonals share each row.

use highwater_math::{Matrix, Result, gcd};
use highwater_model::{Axis, Mapping};

use super::bounds;
use crate::arrays::Array;

/// An array of more dimensions has only its own order of them tried.
const MAX_PERMUTED: usize = 4;

/// A one-to-one map from an array's elements into a box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    /// One for each dimension, outermost first.
    pub axes: Vec<Axis>,
}

impl Order {
    pub fn row_major(array: &Array) -> Self {
        Self::permuted(array, &Vec::from_iter(0..array.extents.len()))
    }

    /// Row-major, but with `dimension` outermost.
    pub fn led_by(array: &Array, dimension: usize) -> Self {
        let others = (0..array.extents.len()).filter(|&other| other != dimension);
        Self::permuted(array, &Vec::from_iter([dimension].into_iter().chain(others)))
    }

    /// Every order of the dimensions.
    pub fn permutations(array: &Array) -> Vec<Self> {
        permutations(array.extents.len()).iter().map(|order| Self::permuted(array, order)).collect()
    }

    fn permuted(array: &Array, dimensions: &[usize]) -> Self {
        Self { axes: dimensions.iter().map(|&dimension| unit_axis(array, dimension)).collect() }
    }

    /// The smallest order that is found whose outermost axes span the rows of `decomposition`.
    pub fn realising(array: &Array, decomposition: &Matrix) -> Result<Self> {
        if array.is_pinned {
            return Ok(Self::row_major(array));
        }
        let orders = permutations(array.extents.len());
        let orders = orders.iter().map(|columns| Self::in_echelon(array, decomposition, columns));
        let smallest = orders.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(Self::cells);
        Ok(smallest.unwrap_or_else(|| Self::row_major(array)))
    }

    /// In echelon form, each row tells the subscript at its pivot from those after it, as long as
    /// the pivot is coprime to the modulus.
    fn in_echelon(array: &Array, decomposition: &Matrix, columns: &[usize]) -> Result<Self> {
        let (height, width) = (decomposition.height(), columns.len());
        let permuted = Matrix::from_fn(height, width, |row, at| decomposition[(row, columns[at])]);
        let (mut axes, mut left) = (Vec::new(), Vec::from_iter(0..width));
        for row in permuted.hermite()?.form.rows() {
            let Some(pivot) = row.iter().position(|&entry| entry != 0) else { continue };
            let mut coefficients = vec![0; width];
            columns.iter().zip(row).for_each(|(&column, &entry)| coefficients[column] = entry);
            let mut modulus = array.extents[columns[pivot]];
            while gcd(modulus, row[pivot]) != 1 {
                modulus += 1;
            }
            axes.push(Axis::new(coefficients, modulus));
            left.retain(|&dimension| dimension != columns[pivot]);
        }
        axes.extend(left.into_iter().map(|dimension| unit_axis(array, dimension)));
        let mut mapping = Mapping::default();
        mapping.axes = axes;
        Ok(Self { axes: mapping.fitted(&bounds(&array.extents)).axes })
    }

    pub fn cells(&self) -> i128 {
        self.axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.modulus))
    }

    /// The number of virtual banks.
    pub fn rows(&self) -> i128 {
        self.axes[0].modulus
    }

    /// The rows of the decomposition that it realises.
    pub fn decomposition(&self) -> Vec<Vec<i128>> {
        let outer = &self.axes[..self.axes.len().max(2) - 1];
        outer.iter().map(|axis| axis.coefficients.clone()).collect()
    }
}

fn unit_axis(array: &Array, dimension: usize) -> Axis {
    let coefficients = (0..array.extents.len()).map(|at| i128::from(at == dimension));
    Axis::new(coefficients.collect(), array.extents[dimension])
}

/// In lexicographic order, so the identity comes first.
pub(crate) fn permutations(count: usize) -> Vec<Vec<usize>> {
    if count > MAX_PERMUTED {
        return vec![(0..count).collect()];
    }
    (0..count).fold(vec![Vec::new()], |shorter: Vec<Vec<usize>>, _| {
        let longer = shorter.iter().flat_map(|start| {
            let unused = (0..count).filter(|next| !start.contains(next));
            unused.map(|next| [&start[..], &[next]].concat())
        });
        longer.collect()
    })
}
