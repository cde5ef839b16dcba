//! The exhaustive search for the densest lattice that holds no conflict (Darte, Schreiber and
//! Villard, 2005).
//!
//! 1. Determinants are tried upwards, so the first lattice that is found is optimal.
//! 2. Each lattice has one Hermite form. Its rows are chosen from the last up, and the rows from
//!    `k` on span just the lattice's points whose first `k` coordinates are zero.
//! 3. So a row is rejected, with all that would follow, as soon as a point that it adds is a conflict.
//! 4. The Smith form of the result gives the moduli.

use std::collections::HashMap;

use highwater_math::{Budget, Error, Matrix, Polyhedron};
use highwater_model::Axis;

use super::directions::tidy;
use super::{Quality, Search};
use crate::ConflictSet;
use crate::conflict_set::unit;

type Step<T> = highwater_math::Result<T>;

/// What it costs to ask the polyhedra about a point, in look-ups of a known point.
const FIRST_LOOK: u64 = 4;

struct Searcher {
    pieces: Vec<Polyhedron>,
    /// The greatest difference in each dimension.
    radii: Vec<i128>,
    /// Whether each point that was looked at is a conflict, by its place in the box.
    known: HashMap<i128, bool>,
    basis: Vec<Vec<i128>>,
    budget: Budget,
}

/// A mapping with the fewest cells, if that is below `cells`.
pub fn below(
    conflicts: &ConflictSet<'_>,
    cells: i128,
    search: Search,
) -> highwater_polyhedral::Result<(Option<Vec<Axis>>, Quality)> {
    let (rank, mut determinant) = (conflicts.rank(), search.at_least.max(1));
    if determinant >= cells {
        return Ok((None, Quality::Optimal));
    }
    let radii = (0..rank).map(|at| Ok(conflicts.width(&unit(rank, at))? - 1));
    let mut searcher = Searcher {
        pieces: conflicts.differences().polyhedra()?,
        radii: radii.collect::<highwater_polyhedral::Result<_>>()?,
        known: HashMap::new(),
        basis: vec![vec![0; rank]; rank],
        budget: Budget::new(search.work),
    };
    loop {
        if search.powers_of_two && determinant.count_ones() != 1 {
            determinant = 2_i128.saturating_pow(determinant.ilog2() + 1);
        }
        if determinant >= cells {
            return Ok((None, Quality::Optimal));
        }
        match searcher.extend(rank, determinant) {
            Ok(true) => return Ok((Some(moduli(&searcher.basis)?), Quality::Optimal)),
            Ok(false) => determinant += 1,
            Err(_) => return Ok((None, Quality::StoppedEarly { at_least: determinant })),
        }
    }
}

fn moduli(basis: &[Vec<i128>]) -> Step<Vec<Axis>> {
    let smith = Matrix::from_rows(basis.len(), basis)?.smith()?;
    let columns = smith.right.transposed();
    Ok(columns.rows().zip(smith.diagonal).map(|(row, modulus)| tidy(row, modulus)).collect())
}

impl Searcher {
    /// Whether the first `rows` rows can be chosen so that their pivots multiply to `product`.
    fn extend(&mut self, rows: usize, product: i128) -> Step<bool> {
        let Some(row) = rows.checked_sub(1) else { return Ok(product == 1) };
        for pivot in self.pivots(row, product)? {
            self.basis[row].fill(0);
            self.basis[row][row] = pivot;
            loop {
                if self.is_clear(row)? && self.extend(row, product / pivot)? {
                    return Ok(true);
                }
                if !self.next_offsets(row) {
                    break;
                }
            }
        }
        Ok(false)
    }

    /// The divisors of `product`, greatest first. A dimension with no conflicts needs no cells.
    fn pivots(&mut self, row: usize, product: i128) -> Step<Vec<i128>> {
        if self.radii[row] == 0 {
            return Ok(vec![1]);
        }
        if self.radii[..row].iter().all(|&radius| radius == 0) {
            return Ok(vec![product]);
        }
        let root = product.isqrt();
        self.budget.spend(u64::try_from(root / 4).map_err(|_| Error::WorkLimit)?)?;
        let small = (1..=root).filter(|divisor| product % divisor == 0);
        let mut all: Vec<_> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
        all.sort_unstable_by_key(|divisor| -divisor);
        all.dedup();
        Ok(all)
    }

    /// Counts the entries right of the pivot up, each below the pivot of its column.
    fn next_offsets(&mut self, row: usize) -> bool {
        for column in (row + 1..self.radii.len()).filter(|_| self.radii[row] > 0) {
            self.basis[row][column] += 1;
            if self.basis[row][column] < self.basis[column][column] {
                return true;
            }
            self.basis[row][column] = 0;
        }
        false
    }

    /// Whether no point that `row` adds is a conflict. By symmetry, positive multiples suffice.
    fn is_clear(&mut self, row: usize) -> Step<bool> {
        self.budget.spend(1)?;
        let mut point = vec![0; self.radii.len()];
        for _ in 0..self.radii[row] / self.basis[row][row] {
            self.advance(&mut point, row, 1)?;
            if self.meets_conflict(&mut point, row + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn advance(&self, point: &mut [i128], row: usize, times: i128) -> Step<()> {
        for (coordinate, entry) in point.iter_mut().zip(&self.basis[row]).skip(row) {
            let moved = entry.checked_mul(times).and_then(|step| step.checked_add(*coordinate));
            *coordinate = moved.ok_or(Error::Overflow)?;
        }
        Ok(())
    }

    /// Whether `point` plus a combination of the rows from `row` on is a conflict. It may add
    /// such a combination to `point`.
    fn meets_conflict(&mut self, point: &mut [i128], row: usize) -> Step<bool> {
        self.budget.spend(1)?;
        let Some(&radius) = self.radii.get(row) else { return self.is_conflict(point) };
        let to_first = -(point[row] + radius).div_euclid(self.basis[row][row]);
        self.advance(point, row, to_first)?;
        while point[row] <= radius {
            if self.meets_conflict(point, row + 1)? {
                return Ok(true);
            }
            self.advance(point, row, 1)?;
        }
        Ok(false)
    }

    fn is_conflict(&mut self, point: &[i128]) -> Step<bool> {
        let place = point.iter().zip(&self.radii).try_fold(0_i128, |outer, (own, radius)| {
            outer.checked_mul(2 * radius + 1)?.checked_add(*own)
        });
        let place = place.ok_or(Error::Overflow)?;
        if let Some(&known) = self.known.get(&place) {
            return Ok(known);
        }
        self.budget.spend(FIRST_LOOK + self.pieces.len() as u64)?;
        let mut answers = self.pieces.iter().map(|piece| piece.contains(point));
        let is_conflict = answers.find(|answer| *answer != Ok(false)).unwrap_or(Ok(false))?;
        self.known.insert(place, is_conflict);
        Ok(is_conflict)
    }
}
