//! The search for a lattice whose basis has formulas in it, after Darte, Isoard and Yuki (2016).
//!
//! It tries coordinates that are permuted and skewed, with successive moduli in each. In the last
//! two, it also tries each *reuse vector* `(1, t)` that passes just outside the conflicts, where `t`
//! is a formula. Candidates are ranked at the chosen sizes, and the best are derived for all.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_polyhedral::{Error, Function, Result, Set};

use super::family::{Family, Found};
use crate::Model;
use crate::differences::{linear, unit};
use crate::models::linearization::permutations;

/// An array of one more dimension is only permuted, and for larger ones there is no search.
const MAX_SKEWED: usize = 3;

/// So many systems of coordinates are tried with reuse vectors.
const BEAM: usize = 6;

/// So many of the best candidates are derived for all sizes.
const FINALISTS: usize = 3;

/// A reuse vector is proved row by row, for conflicts that span up to so many.
const MAX_ROWS: i128 = 16;

/// A reuse vector passes by the conflicts of one row, on one side of them.
#[derive(Clone, Copy)]
struct Reuse {
    row: i128,
    side: i128,
}

/// The rows of unimodular matrices with small entries, the plainest first.
fn bases(rank: usize) -> Vec<Vec<Vec<i128>>> {
    let units = Vec::from_iter((0..rank).map(|at| unit(rank, at)));
    let mut skewed = vec![units.clone()];
    let pairs = (0..rank).flat_map(|row| (0..rank).map(move |column| (row, column)));
    for factor in [1, -1, 2, -2].into_iter().filter(|_| rank <= MAX_SKEWED) {
        for (row, column) in pairs.clone().filter(|(row, column)| row != column) {
            let mut rows = units.clone();
            rows[row][column] = factor;
            skewed.push(rows);
        }
    }
    let orders = permutations(rank);
    let permuted = |rows: Vec<Vec<i128>>| {
        Vec::from_iter(
            orders.iter().rev().map(|order| order.iter().map(|&at| rows[at].clone()).collect()),
        )
    };
    skewed.into_iter().flat_map(permuted).collect()
}

impl<'c> Family<'_, 'c> {
    /// The least lattice that is found, or `best` as one. A search that reaches its limit keeps what it has.
    pub fn lattice(&self, sample: &Self, mut best: Found<'c>) -> Result<Found<'c>> {
        let context = self.range.context();
        if best.cells.value > 1 && (2..=MAX_SKEWED + 1).contains(&self.rank()) {
            match context.spending(&context.budget().share(2).for_search(), || {
                self.improve(sample, &mut best)
            }) {
                Ok(()) | Err(Error::WorkLimit) => context.renew_work(),
                Err(error) => return Err(error),
            }
        }
        Ok(Found { model: Model::Lattice, ..best })
    }

    fn improve(&self, sample: &Self, best: &mut Found<'c>) -> Result<()> {
        let mut candidates = Vec::new();
        for rows in bases(self.rank()) {
            self.range.context().renew_work();
            candidates.push((sample.by_rows(Model::Lattice, &rows)?.cells.value, rows, None));
        }
        // The plain orders stay in the beam, since a reuse vector does for them what a skew would.
        let plain = permutations(self.rank()).len();
        candidates[plain..].sort_by_key(|it| it.0);
        let beam =
            Vec::from_iter(candidates.iter().take(plain + BEAM).map(|(_, rows, _)| rows.clone()));
        for rows in beam {
            for reuse in [0, 1].into_iter().flat_map(|row| [-1, 1].map(|side| Reuse { row, side }))
            {
                self.range.context().renew_work();
                candidates.extend(
                    sample
                        .reusing(&rows, reuse)?
                        .map(|it| (it.cells.value, rows.clone(), Some(reuse))),
                );
            }
        }
        candidates.sort_by_key(|(cells, rows, _)| {
            (*cells, rows.iter().flatten().map(|it| it.abs()).sum::<i128>())
        });
        for (cells, rows, reuse) in candidates.into_iter().take(FINALISTS) {
            self.range.context().renew_work();
            let found = match reuse {
                _ if cells >= best.cells.value => break,
                Some(reuse) => self.reusing(&rows, reuse)?,
                None => Some(self.by_rows(Model::Lattice, &rows)?),
            };
            let holds = |it: &Found<'c>| {
                if self.may_narrow {
                    it.range.contains(&self.values)
                } else {
                    self.range.is_subset(&it.range)
                }
            };
            if let Some(found) =
                found.filter(|it| it.cells.value < best.cells.value && holds(it) == Ok(true))
            {
                *best = found;
            }
        }
        Ok(())
    }

    /// Successive moduli for all but the last two of `rows`, `y` and `x`, and one for `x - t y`.
    fn reusing(&self, rows: &[Vec<i128>], Reuse { row, side }: Reuse) -> Result<Option<Found<'c>>> {
        let ([outer @ .., down, across], first) = (rows, self.values.len()) else {
            return Ok(None);
        };
        let mut range = self.range.clone();
        let (mut axes, left) = self.successive_moduli(outer, true, &mut range)?;
        let (y, x) = (linear(down, first)?, linear(across, first)?);
        let Some(last) =
            left.range(&y)?.and_then(|it| it.high).filter(|it| (1..=MAX_ROWS).contains(it))
        else {
            return Ok(None);
        };
        let at_row = |row: i128| left.restrict(&Condition::Zero(y.clone().offset(-row)?));
        let Some(edge) = self.bound(&at_row(row)?, &x.times(side)?, &mut range)? else {
            return Ok(None);
        };
        let step = edge.offset(1)?.times(side)?;
        // Each row's conflicts, by how far they lie from the multiple of the vector in that row.
        let (context, mut distances) = (left.context(), Set::empty(left.context(), first + 1));
        for row in -last..=last {
            let (conflicts, distance) = (at_row(row)?, x.plus_times(&step, -row)?);
            if row > 0 {
                let hit =
                    conflicts.restrict(&Condition::Zero(distance.clone()))?.narrowed_to(first)?;
                range = range.subtract(&hit)?;
            }
            let forms = Vec::from_iter((0..first).map(|at| Affine::var(Var(at))).chain([distance]));
            distances = distances.union(&conflicts.image(&Function::new(
                context,
                left.dimensions(),
                &forms,
            )?)?)?;
        }
        if !range.contains(&self.values)? {
            return Ok(None);
        }
        let farthest =
            self.bound(&distances.simplified()?, &Affine::var(Var(first)), &mut range)?;
        let coefficient = |(&y, &x): (&i128, &i128)| self.formula(step.times(-y)?.offset(x)?);
        let coefficients = down.iter().zip(across).map(coefficient).collect::<Result<_>>()?;
        axes.push((coefficients, self.formula(farthest.unwrap_or_default().offset(1)?)?));
        self.folding(Model::Lattice, axes, &range.simplified()?).map(Some)
    }
}
