//! Cuts a domain into cells on which no piece of the objective starts or ends.
//!
//! The objective's terms come in one at a time, and a cell is dropped as soon as the ceilings of
//! the terms to come cannot lift it above the best known value.
//!
//! Each step takes one form and cuts at all the constants that the pieces compare it with.
//! When only forms with floors are left, it splits by residues instead, if those are few.

use super::{Maximizer, Problem, Term};
use crate::floors::{Case, Inventory};
use crate::polyhedron::Row;
use crate::{
    Affine, Allowance, Atom, Interval, Polyhedron, Polynomial, QuasiPolynomial, Result, Var,
};

/// Past this many residues, cutting on the floors themselves gives fewer cells.
const MAX_RESIDUES: u128 = 24;

/// A piece of the objective, with the constraints that the present cell has not decided.
struct Pending<'a> {
    rows: Vec<&'a Row>,
    weight: &'a Polynomial,
}

/// The terms that have not come in, and the changes of variables that they have missed.
#[derive(Clone, Copy)]
pub(super) struct Backlog<'a> {
    pub terms: &'a [Term<'a>],
    pub cases: &'a [Case],
}

impl Maximizer {
    pub(super) fn bring_in(
        &mut self,
        problem: Problem,
        backlog: Backlog<'_>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let Some((term, terms)) = backlog.terms.split_first() else {
            return self.maximize_cell(problem, allowance);
        };
        let ceiling = |sum: i128, term: &Term<'_>| sum.checked_add(term.ceiling?);
        if self.cannot_gain(&problem, backlog.terms.iter().try_fold(0, ceiling)) {
            return Ok(());
        }
        let mut changed = None;
        for case in backlog.cases {
            let function = changed.as_ref().unwrap_or(term.function);
            changed = Some(in_case(&undecided(function), case, allowance)?);
        }
        let function = changed.as_ref().unwrap_or(term.function);
        self.partition_function(problem, function, Backlog { terms, ..backlog }, allowance)
    }

    /// Most constraints are decided by the ranges of their variables alone.
    fn partition_function(
        &mut self,
        problem: Problem,
        function: &QuasiPolynomial,
        backlog: Backlog<'_>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let mut ranges: Vec<(Var, Interval)> = Vec::new();
        for var in Inventory::new(&problem.domain, &Polynomial::default()).vars {
            let Some(range) = problem.domain.range(&Affine::var(var)) else { return Ok(()) };
            ranges.push((var, range));
        }
        let range_of = |var| {
            ranges.iter().find(|known| known.0 == var).map(|known| known.1).unwrap_or_default()
        };
        let mut pending = undecided(function);
        pending.retain_mut(|piece| piece.narrow(|form| Some(form.interval(&range_of))));
        self.partition(problem, pending, backlog, allowance)
    }

    fn partition(
        &mut self,
        mut problem: Problem,
        mut pending: Vec<Pending<'_>>,
        backlog: Backlog<'_>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        allowance.spend(1 + pending.len() as u64 / 32)?;
        for piece in pending.iter().filter(|piece| piece.rows.is_empty()) {
            problem.objective = problem.objective.plus_times(piece.weight, 1)?;
        }
        pending.retain(|piece| !piece.rows.is_empty());
        let forms = pending.iter().flat_map(|piece| &piece.rows).map(|row| &row.form);
        let Some(form) = forms.min_by_key(|form| (form.has_floor(), form.terms.len(), *form))
        else {
            return self.bring_in(problem, backlog, allowance);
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
                return split.for_each_case(allowance, |case, allowance| {
                    self.partition_case(&problem, &pending, case, backlog, allowance)
                });
            }
        }
        for &part in &parts {
            let mut cell = problem.clone();
            if parts.len() > 1 {
                cell.domain.insert(form.clone(), part);
            }
            let mut left: Vec<_> = pending.iter().map(Pending::duplicate).collect();
            left.retain_mut(|piece| piece.narrow(|own| (own == form).then_some(part)));
            match (form.terms.as_slice(), part.single()) {
                ([(target @ Atom::Var(_), 1)], Some(value)) => {
                    let case = Case { target: target.clone(), value: Affine::constant(value) };
                    self.partition_case(&cell, &left, case, backlog, allowance)?;
                }
                _ => self.partition(cell, left, backlog, allowance)?,
            }
        }
        Ok(())
    }

    fn partition_case(
        &mut self,
        problem: &Problem,
        pending: &[Pending<'_>],
        case: Case,
        backlog: Backlog<'_>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let problem = problem.in_case(&case)?;
        if problem.domain.is_proved_empty() {
            return Ok(());
        }
        let function = in_case(pending, &case, allowance)?;
        let cases = [backlog.cases, &[case]].concat();
        self.partition_function(problem, &function, Backlog { cases: &cases, ..backlog }, allowance)
    }
}

fn undecided(function: &QuasiPolynomial) -> Vec<Pending<'_>> {
    let pieces = function.pieces();
    pieces.map(|(domain, weight)| Pending { rows: domain.rows.iter().collect(), weight }).collect()
}

fn in_case(
    pieces: &[Pending<'_>],
    case: &Case,
    allowance: &mut Allowance,
) -> Result<QuasiPolynomial> {
    allowance.spend(pieces.len() as u64 / 16)?;
    let mut function = QuasiPolynomial::default();
    for piece in pieces {
        let mut domain = Polyhedron::default();
        for row in &piece.rows {
            if domain.is_plainly_empty() {
                break;
            } else if row.form.mentions(&case.target) {
                domain.require_in(&row.form.substitute(&case.target, &case.value)?, row.range)?;
            } else {
                domain.insert(row.form.clone(), row.range);
            }
        }
        if !domain.is_plainly_empty() {
            function.add_piece(domain, case.weight(piece.weight)?)?;
        }
    }
    Ok(function)
}

impl Pending<'_> {
    fn duplicate(&self) -> Self {
        Self { rows: self.rows.clone(), weight: self.weight }
    }

    /// Drops the constraints that hold, given the ranges that `known` has for some forms.
    /// Returns whether the piece may still be present.
    fn narrow(&mut self, known: impl Fn(&Affine) -> Option<Interval>) -> bool {
        let mut is_possible = true;
        self.rows.retain(|row| {
            let Some(range) = is_possible.then(|| known(&row.form)).flatten() else { return true };
            is_possible = !range.intersect(row.range).is_empty();
            !row.range.contains(range)
        });
        is_possible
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
