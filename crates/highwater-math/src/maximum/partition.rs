//! Cuts a domain into cells on which no piece of the objective starts or ends.
//!
//! Each step takes one form and cuts at all the constants that the pieces compare it with.
//! When only forms with floors are left, it splits by residues instead, if those are few.

use super::{Maximizer, Problem};
use crate::floors::{Case, Inventory};
use crate::polyhedron::Row;
use crate::{Affine, Budget, Interval, Polynomial, QuasiPolynomial, Result};

/// Past this many residues, cutting on the floors themselves gives fewer cells.
const MAX_RESIDUES: u128 = 24;

/// A piece of the objective, with the constraints that the present cell has not decided.
struct Pending<'a> {
    rows: Vec<&'a Row>,
    weight: &'a Polynomial,
}

impl Maximizer {
    pub(super) fn partition_all(
        &mut self,
        problem: Problem,
        functions: &[&QuasiPolynomial],
        budget: &mut Budget,
    ) -> Result<()> {
        let pieces = functions.iter().flat_map(|function| function.pieces());
        let pending =
            pieces.map(|(domain, weight)| Pending { rows: domain.rows.iter().collect(), weight });
        self.partition(problem, pending.collect(), budget)
    }

    fn partition(
        &mut self,
        mut problem: Problem,
        mut pending: Vec<Pending<'_>>,
        budget: &mut Budget,
    ) -> Result<()> {
        budget.spend(1 + pending.len() as u64 / 32)?;
        for piece in pending.iter().filter(|piece| piece.rows.is_empty()) {
            problem.objective = problem.objective.plus_times(piece.weight, 1)?;
        }
        pending.retain(|piece| !piece.rows.is_empty());
        let forms = pending.iter().flat_map(|piece| &piece.rows).map(|row| &row.form);
        let Some(form) = forms.min_by_key(|form| (form.has_floor(), form.terms.len(), *form))
        else {
            return self.maximize_cell(problem, budget);
        };
        let Some(range) = problem.domain.range(form) else { return Ok(()) };
        let parts = cut(range, form, &pending);
        if parts.len() > 1 && form.has_floor() {
            let nothing = (Default::default(), Polynomial::default());
            let mut inventory = Inventory::new(&nothing.0, &nothing.1);
            form.visit_atoms(&mut |atom| inventory.note(atom));
            let Some(split) = inventory.cheapest_split(&problem.domain, &inventory.vars) else {
                return Ok(());
            };
            if split.count() <= MAX_RESIDUES {
                return split.for_each_case(budget, |case, budget| {
                    self.partition_case(&problem, &pending, &case, budget)
                });
            }
        }
        for &part in &parts {
            let mut cell = problem.clone();
            if parts.len() > 1 {
                cell.domain.insert(form.clone(), part);
            }
            let pieces = pending.iter().filter_map(|piece| piece.given(form, part));
            self.partition(cell, pieces.collect(), budget)?;
        }
        Ok(())
    }

    fn partition_case(
        &mut self,
        problem: &Problem,
        pending: &[Pending<'_>],
        case: &Case,
        budget: &mut Budget,
    ) -> Result<()> {
        let problem = problem.in_case(case)?;
        if problem.domain.is_proved_empty() {
            return Ok(());
        }
        budget.spend(pending.len() as u64 / 4)?;
        let mut function = QuasiPolynomial::default();
        for piece in pending {
            let mut domain = crate::Polyhedron::default();
            for row in &piece.rows {
                domain.require_in(&row.form.substitute(&case.target, &case.value)?, row.range)?;
            }
            if !domain.is_plainly_empty() {
                function.add_piece(domain, case.weight(piece.weight)?)?;
            }
        }
        self.partition_all(problem, &[&function], budget)
    }
}

impl Pending<'_> {
    /// What is left to decide when `form` lies in `part`, or `None` if the piece is absent there.
    fn given(&self, form: &Affine, part: Interval) -> Option<Self> {
        let decided = self.rows.iter().position(|row| row.form == *form);
        if decided.is_some_and(|position| !self.rows[position].range.contains(part)) {
            return None;
        }
        let mut rows = self.rows.clone();
        decided.map(|position| rows.remove(position));
        Some(Self { rows, weight: self.weight })
    }
}

/// `range` in ascending parts, each inside or outside every pending constraint on `form`.
fn cut(range: Interval, form: &Affine, pending: &[Pending<'_>]) -> Vec<Interval> {
    let rows = pending.iter().flat_map(|piece| &piece.rows).filter(|row| row.form == *form);
    let mut starts: Vec<i128> = rows
        .flat_map(|row| [row.range.low, row.range.high.map(|high| high.saturating_add(1))])
        .flatten()
        .filter(|&start| Some(start) > range.low && range.high.is_none_or(|high| start <= high))
        .collect();
    starts.sort_unstable();
    starts.dedup();
    let lows = [range.low].into_iter().chain(starts.iter().map(|&start| Some(start)));
    let highs = starts.iter().map(|&start| Some(start - 1)).chain([range.high]);
    lows.zip(highs).map(|(low, high)| Interval { low, high }).collect()
}
