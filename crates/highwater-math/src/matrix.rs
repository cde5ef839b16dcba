//! Integer matrices, and their Hermite and Smith forms.

use std::ops::{Index, IndexMut};

use crate::integer::{add, floor_div, mul};
use crate::{Error, Result};

/// A matrix of integers, indexed by `(row, column)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    height: usize,
    width: usize,
    cells: Vec<i128>,
}

/// `left * matrix = form`, where `left` is unimodular and `form` is in row echelon form, with
/// positive pivots that exceed the entries above them, none of which is negative.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hermite {
    /// The row operations.
    pub left: Matrix,
    /// The result.
    pub form: Matrix,
    /// The number of its rows that are not zero.
    pub rank: usize,
}

/// `left * matrix * right` is diagonal, where both are unimodular.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Smith {
    /// The row operations.
    pub left: Matrix,
    /// The diagonal, in which each entry divides the next and none is negative.
    pub diagonal: Vec<i128>,
    /// The column operations.
    pub right: Matrix,
}

impl Index<(usize, usize)> for Matrix {
    type Output = i128;
    fn index(&self, (row, column): (usize, usize)) -> &i128 {
        &self.row(row)[column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut i128 {
        &mut self.cells[row * self.width..][..self.width][column]
    }
}

impl Matrix {
    /// The matrix whose entry at `(row, column)` is `entry(row, column)`.
    pub fn from_fn(height: usize, width: usize, entry: impl Fn(usize, usize) -> i128) -> Self {
        let cells = (0..height * width).map(|at| entry(at / width, at % width)).collect();
        Self { height, width, cells }
    }

    /// The identity.
    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |row, column| i128::from(row == column))
    }

    /// The matrix with these rows, each of which must have `width` entries.
    pub fn from_rows(width: usize, rows: &[impl AsRef<[i128]>]) -> Result<Self> {
        if rows.iter().any(|row| row.as_ref().len() != width) {
            return Err(Error::Undefined);
        }
        Ok(Self::from_fn(rows.len(), width, |row, column| rows[row].as_ref()[column]))
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[i128] {
        &self.cells[row * self.width..][..self.width]
    }

    /// The rows, from the top.
    pub fn rows(&self) -> impl Iterator<Item = &[i128]> {
        (0..self.height).map(|row| self.row(row))
    }

    /// Rows for columns.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.width, self.height, |row, column| self[(column, row)])
    }

    /// `self * vector`.
    pub fn apply(&self, vector: &[i128]) -> Result<Vec<i128>> {
        if vector.len() != self.width {
            return Err(Error::Undefined);
        }
        let dot =
            |row: &[i128]| row.iter().zip(vector).try_fold(0, |sum, (a, b)| add(sum, mul(*a, *b)?));
        self.rows().map(dot).collect()
    }

    /// `self * other`.
    pub fn times(&self, other: &Self) -> Result<Self> {
        let columns = other.transposed();
        let rows: Vec<_> = self.rows().map(|row| columns.apply(row)).collect::<Result<_>>()?;
        Self::from_rows(other.width, &rows)
    }

    /// Its Hermite form, by Euclid's algorithm on each column in turn.
    pub fn hermite(&self) -> Result<Hermite> {
        let mut own = Hermite { left: Self::identity(self.height), form: self.clone(), rank: 0 };
        for column in 0..self.width {
            let pivot = own.rank;
            for row in pivot + 1..self.height {
                while own.form[(row, column)] != 0 {
                    let quotient = own.form[(pivot, column)] / own.form[(row, column)];
                    own.add_row(pivot, row, -quotient)?;
                    own.swap_rows(pivot, row);
                }
            }
            if pivot == self.height || own.form[(pivot, column)] == 0 {
                continue;
            }
            if own.form[(pivot, column)] < 0 {
                own.add_row(pivot, pivot, -2)?;
            }
            for row in 0..pivot {
                let quotient = floor_div(own.form[(row, column)], own.form[(pivot, column)]);
                own.add_row(row, pivot, -quotient)?;
            }
            own.rank += 1;
        }
        Ok(own)
    }

    /// Its Smith form: Hermite forms of the rows and of the columns alternate until it is
    /// diagonal (Kannan and Bachem, 1979).
    pub fn smith(&self) -> Result<Smith> {
        let (mut left, mut right) = (Self::identity(self.height), Self::identity(self.width));
        let mut form = self.clone();
        loop {
            let columns = form.transposed().hermite()?;
            let rows = columns.form.transposed().hermite()?;
            right = right.times(&columns.left.transposed())?;
            (left, form) = (rows.left.times(&left)?, rows.form);
            let is_off = |at: usize| at / self.width != at % self.width && form.cells[at] != 0;
            if (0..form.cells.len()).any(is_off) {
                continue;
            }
            let diagonal: Vec<_> =
                (0..self.height.min(self.width)).map(|at| form[(at, at)]).collect();
            let Some(at) =
                diagonal.windows(2).position(|pair| pair[0] != 0 && pair[1] % pair[0] != 0)
            else {
                return Ok(Smith { left, diagonal, right });
            };
            form.add_row(at, at + 1, 1)?;
            left.add_row(at, at + 1, 1)?;
        }
    }

    /// A basis, as rows, of the integer vectors `x` with `self * x = 0`.
    pub fn kernel(&self) -> Result<Self> {
        let Hermite { left, rank, .. } = self.transposed().hermite()?;
        let basis =
            Self::from_fn(self.width - rank, self.width, |row, column| left[(rank + row, column)]);
        Ok(basis.hermite()?.form)
    }

    /// Its inverse, if it is unimodular.
    pub fn inverse(&self) -> Result<Option<Self>> {
        let Hermite { left, form, .. } = self.hermite()?;
        Ok((form == Self::identity(self.height)).then_some(left))
    }

    /// A unimodular matrix whose last row alone is not orthogonal to `direction`, and has a
    /// positive product with it. `direction` must not be zero.
    pub fn projecting_along(direction: &[i128]) -> Result<Self> {
        let row = Self::from_rows(direction.len(), &[direction])?;
        let (across, along) = (row.kernel()?, row.transposed().hermite()?);
        if along.rank == 0 {
            return Err(Error::Undefined);
        }
        let rows: Vec<_> = across.rows().chain([along.left.row(0)]).collect();
        Self::from_rows(direction.len(), &rows)
    }

    /// Adds `factor` times row `source` to row `target`.
    pub fn add_row(&mut self, target: usize, source: usize, factor: i128) -> Result<()> {
        for column in 0..self.width {
            self[(target, column)] =
                add(self[(target, column)], mul(self[(source, column)], factor)?)?;
        }
        Ok(())
    }

    fn swap_rows(&mut self, first: usize, second: usize) {
        for column in 0..self.width {
            self.cells.swap(first * self.width + column, second * self.width + column);
        }
    }
}

impl Hermite {
    fn add_row(&mut self, target: usize, source: usize, factor: i128) -> Result<()> {
        self.left.add_row(target, source, factor)?;
        self.form.add_row(target, source, factor)
    }

    fn swap_rows(&mut self, first: usize, second: usize) {
        self.left.swap_rows(first, second);
        self.form.swap_rows(first, second);
    }
}
