//! The exhaustive search for the densest lattice that holds no conflict (Darte, Schreiber and
//! Villard, 2005).
//!
//! 1. Determinants are tried upwards, so the first lattice that is found is optimal.
//! 2. Each lattice has one Hermite form. Its rows are chosen from the last up, and the rows from
//!    `k` on span just the lattice's points whose first `k` coordinates are zero.
//! 3. The entries right of a new row's pivot are its *offset*: a residue modulo the rows below. The
//!    row adds a conflict just if, for some `t`, a conflict whose coordinate is `t` pivots has
//!    the residue of `t` offsets. So the offsets are sieved, by one slice of conflicts after another.
//! 4. The Smith form of the result gives the moduli.

use std::collections::HashMap;

use highwater_math::Matrix;
use highwater_model::{Axis, Budget};
use highwater_polyhedral::{Error, Result};

use super::directions::tidy;
use super::{Quality, Search};
use crate::conflict_set::ArrayConflicts;
use crate::differences::{Listed, Run, unit};

/// The work of one of the steps of [`Search::work`].
const STEP_WORK: u64 = 25;

/// An array of up to so many elements may take so many times the steps, which is enough to finish.
const SMALL_ARRAY: u128 = 2048;
const SMALL_ARRAY_EFFORT: u64 = 40;

/// What it costs to test an offset, and to reduce a point modulo the rows.
const OFFSET_WORK: u64 = 3;
const REDUCTION_WORK: u64 = 20;

/// Determinants and differences are below this, so that their products fit in 64 bits.
const MAX_NUMBER: i128 = 1 << 26;

/// A mapping with the fewest cells, if that is below `cells`.
pub fn below(
    conflicts: &ArrayConflicts<'_>,
    cells: i128,
    search: Search,
    budget: &Budget,
) -> Result<(Option<Vec<Axis>>, Quality)> {
    let elements =
        conflicts.bounds.iter().fold(1_u128, |all, side| all.saturating_mul(side.width()));
    let effort = if elements <= SMALL_ARRAY { SMALL_ARRAY_EFFORT } else { 1 };
    let budget = budget.at_most(search.work.saturating_mul(effort * STEP_WORK));
    let mut determinant = search.at_least.max(1);
    let mut attempt = || {
        let mut searcher = None;
        loop {
            if search.powers_of_two && determinant.count_ones() != 1 {
                determinant = 2_i128.saturating_pow(determinant.ilog2() + 1);
            }
            if determinant >= cells {
                return Ok(None);
            }
            let searcher = match &mut searcher {
                Some(searcher) => searcher,
                None => searcher.insert(Searcher::new(conflicts, &budget)?),
            };
            if searcher.extend(conflicts.rank(), small(determinant)?)? {
                return searcher.moduli().map(Some);
            }
            determinant += 1;
        }
    };
    match attempt() {
        Ok(found) => Ok((found, Quality::Optimal)),
        Err(Error::WorkLimit) => Ok((None, Quality::StoppedEarly { at_least: determinant })),
        Err(error) => Err(error),
    }
}

fn small(number: i128) -> Result<i64> {
    if number.abs() < MAX_NUMBER { Ok(number as i64) } else { Err(Error::WorkLimit) }
}

/// Conflicts that agree in all but their last coordinate.
struct Stripe {
    first: Vec<i64>,
    length: i64,
}

struct Searcher<'b> {
    /// The greatest difference in each dimension.
    radii: Vec<i64>,
    /// The conflicts by the position and the value of their first coordinate that is not zero, if
    /// that is positive and not the last.
    slices: HashMap<(usize, i64), Vec<Stripe>>,
    /// The ranges of the positive conflicts that have only a last coordinate.
    on_last_axis: Vec<(i64, i64)>,
    basis: Basis,
    budget: &'b Budget,
}

/// The rows of a Hermite form.
struct Basis(Vec<Vec<i64>>);

impl Basis {
    /// The number of the residue of `point` modulo the rows from `row` on, which looks only at the
    /// coordinates from there on. Its digits are what is left of those, below the pivots.
    fn reduce(&self, point: &mut [i64], row: usize) -> i64 {
        let mut number = 0;
        for (at, vector) in self.0.iter().enumerate().skip(row) {
            let multiple = point[at].div_euclid(vector[at]);
            for (coordinate, entry) in point.iter_mut().zip(vector).skip(at) {
                *coordinate -= multiple * entry;
            }
            number = number * vector[at] + point[at];
        }
        number
    }

    /// Gives `point` from `row` on the digits of `number`, each multiplied by `factor`.
    fn expand(&self, mut number: i64, factor: i64, point: &mut [i64], row: usize) {
        for (at, vector) in self.0.iter().enumerate().skip(row).rev() {
            (point[at], number) = (number % vector[at] * factor, number / vector[at]);
        }
    }

    fn last_pivot(&self) -> i64 {
        self.0.last().and_then(|vector| vector.last()).copied().unwrap_or(1)
    }
}

impl<'b> Searcher<'b> {
    fn new(conflicts: &ArrayConflicts<'_>, budget: &'b Budget) -> Result<Self> {
        budget.check()?;
        let rank = conflicts.rank();
        let radii = (0..rank).map(|at| Ok(conflicts.differences.width(&unit(rank, at))? - 1));
        let radii = radii.collect::<Result<Vec<_>>>()?;
        let Listed { runs } = conflicts.differences.listed(&radii, budget)?;
        let radii = radii.into_iter().map(small).collect::<Result<_>>()?;
        let (mut slices, mut on_last_axis) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        // Conflicts are symmetric, as lattices are, so one direction of each is enough.
        for Run { outer, first, last, .. } in runs.iter() {
            match outer.iter().position(|&index| index != 0) {
                Some(at) if outer[at] > 0 => {
                    let length = (last - first + 1) as i64;
                    let first = outer.iter().chain([first]).map(|&index| index as i64).collect();
                    slices
                        .entry((at, outer[at] as i64))
                        .or_default()
                        .push(Stripe { first, length });
                }
                None if *last > 0 => on_last_axis.push(((*first).max(1) as i64, *last as i64)),
                _ => {}
            }
        }
        Ok(Self { radii, slices, on_last_axis, basis: Basis(vec![vec![0; rank]; rank]), budget })
    }

    fn moduli(&self) -> Result<Vec<Axis>> {
        let rows = &self.basis.0;
        let smith = Matrix::from_fn(rows.len(), rows.len(), |row, column| rows[row][column].into())
            .smith()?;
        let columns = smith.right.transposed();
        Ok(columns.rows().zip(smith.diagonal).map(|(row, modulus)| tidy(row, modulus)).collect())
    }

    /// Whether the first `rows` rows can be chosen so that their pivots multiply to `product`.
    fn extend(&mut self, rows: usize, product: i64) -> Result<bool> {
        let Some(row) = rows.checked_sub(1) else { return Ok(product == 1) };
        for pivot in self.pivots(row, product)? {
            for offset in self.clear_offsets(row, pivot)? {
                let mut vector = std::mem::take(&mut self.basis.0[row]);
                self.basis.expand(offset.into(), 1, &mut vector, row + 1);
                vector[row] = pivot;
                self.basis.0[row] = vector;
                if self.extend(row, product / pivot)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The divisors of `product`, greatest first. A dimension with no conflicts needs no cells.
    fn pivots(&self, row: usize, product: i64) -> Result<Vec<i64>> {
        if self.radii[row] == 0 {
            return Ok(vec![1]);
        }
        if self.radii[..row].iter().all(|&radius| radius == 0) {
            return Ok(vec![product]);
        }
        let root = product.isqrt();
        self.budget.spend(OFFSET_WORK * root as u64)?;
        let small = (1..=root).filter(|divisor| product % divisor == 0);
        let mut all: Vec<_> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
        all.sort_unstable_by_key(|divisor| -divisor);
        all.dedup();
        Ok(all)
    }

    /// The numbers of the offsets with which `row` adds no conflict to the rows below it.
    fn clear_offsets(&self, row: usize, pivot: i64) -> Result<Vec<u32>> {
        if row + 1 == self.radii.len() {
            self.budget.spend(REDUCTION_WORK + OFFSET_WORK * self.on_last_axis.len() as u64)?;
            let is_hit =
                self.on_last_axis.iter().any(|&(first, last)| last - last % pivot >= first);
            return Ok(if is_hit { Vec::new() } else { vec![0] });
        }
        if self.radii[row] == 0 {
            return Ok(vec![0]);
        }
        let residues: i64 = (row + 1..self.radii.len()).map(|at| self.basis.0[at][at]).product();
        self.budget.reserve(4 * REDUCTION_WORK + residues as u64)?;
        let (mut offsets, mut taken) =
            (Vec::from_iter(0..residues as u32), vec![false; residues as usize]);
        let (mut point, mut work) = (vec![0; self.radii.len()], 0);
        for times in 1..=self.radii[row] / pivot {
            work += REDUCTION_WORK;
            let Some(slice) = self.slices.get(&(row, times * pivot)) else { continue };
            self.mark(slice, row, &mut point, &mut taken);
            work += REDUCTION_WORK * slice.len() as u64
                + OFFSET_WORK * offsets.len() as u64
                + residues as u64 / 32;
            self.sieve(&mut offsets, times, row, &mut point, &taken);
            if offsets.is_empty() {
                break;
            }
            if work > Budget::MILLISECOND {
                self.budget.spend(std::mem::take(&mut work))?;
            }
        }
        self.budget.spend(work)?;
        Ok(offsets)
    }

    /// Finds the residues of the conflicts in `slice`. Along a stripe only the last digit changes,
    /// and that wraps with no carry.
    fn mark(&self, slice: &[Stripe], row: usize, point: &mut [i64], taken: &mut [bool]) {
        let cycle = self.basis.last_pivot() as usize;
        taken.fill(false);
        for Stripe { first, length } in slice {
            point.copy_from_slice(first);
            let number = self.basis.reduce(point, row + 1) as usize;
            let (digit, length) = (point[point.len() - 1] as usize, cycle.min(*length as usize));
            let ring = &mut taken[number - digit..][..cycle];
            ring[digit..cycle.min(digit + length)].fill(true);
            ring[..(digit + length).saturating_sub(cycle)].fill(true);
        }
    }

    /// Keeps the offsets whose multiple by `times` is not `taken`. Those that differ only in their
    /// last digit are neighbours, and share one reduction.
    fn sieve(
        &self,
        offsets: &mut Vec<u32>,
        times: i64,
        row: usize,
        point: &mut [i64],
        taken: &[bool],
    ) {
        let cycle = self.basis.last_pivot() as u64;
        let (mut next, mut kept, stride) = (0, 0, times as u64 % cycle);
        while let Some(&first) = offsets.get(next) {
            let base = u64::from(first) / cycle * cycle;
            self.basis.expand(base as i64, times, point, row + 1);
            let number = self.basis.reduce(point, row + 1) as usize;
            let start = point[point.len() - 1] as u64;
            let ring = &taken[number - start as usize..];
            while let Some(&offset) =
                offsets.get(next).filter(|&&offset| u64::from(offset) < base + cycle)
            {
                let digit = (start + stride * (u64::from(offset) - base)) % cycle;
                offsets[kept] = offset;
                (next, kept) = (next + 1, kept + usize::from(!ring[digit as usize]));
            }
        }
        offsets.truncate(kept);
    }
}
