//! The maximum of a piecewise quasi-polynomial as a function of some sizes.
//!
//! 1. The search for a maximum runs with the sizes kept. It leaves *candidates*: polynomials in the
//!    sizes, each reached wherever its guard holds. The maximum is the greatest that applies.
//! 2. For large sizes, each candidate that the others cover is dropped, and so is each constraint
//!    of a guard that makes no difference.
//! 3. The least sizes are found from which what is left and all candidates cover each other.
//!
//! Every comparison is proved for all sizes in its domain. One that is not proved leaves a longer
//! formula or a narrower range, and never a wrong one.

use std::collections::BTreeSet;

use super::partition::Backlog;
use super::{Maximizer, Problem, Term};
use crate::floors::Case;
use crate::formula::{Candidate, Formula};
use crate::{
    Affine, Allowance, Atom, Error, Interval, Polyhedron, Polynomial, QuasiPolynomial, Result, Var,
};

/// The least sizes that are tried for a formula. Its shape comes from the last.
const THRESHOLDS: [i128; 9] = [1, 2, 3, 4, 5, 6, 8, 12, 16];

/// A formula that starts well above the small size may take this many more candidates to reach it.
const EXTRA_CANDIDATES: usize = 12;
const SMALL: i128 = 3;

/// The greatest of some functions, as a function of their first variables, the *sizes*.
#[derive(Clone, Debug)]
pub struct Envelope {
    sizes: usize,
    candidates: BTreeSet<Candidate>,
}

impl Envelope {
    /// The function that is zero for all values of `sizes` variables.
    pub fn new(sizes: usize) -> Self {
        Self { sizes, candidates: BTreeSet::from([Candidate::default()]) }
    }

    /// The points at which each of `least.len()` sizes is at least its entry.
    pub fn sizes_from(least: &[i128]) -> Polyhedron {
        let mut region = Polyhedron::default();
        for (index, &least) in least.iter().enumerate() {
            region.insert(Affine::var(Var(index)), Interval::at_least(least));
        }
        region
    }

    /// Raises it to the maximum of the sum of `functions` on `domain`, which must be bounded once
    /// the sizes are fixed. Fails with [`Error::Unbounded`] if that has no closed form.
    pub fn include(
        &mut self,
        functions: &[&QuasiPolynomial],
        domain: &Polyhedron,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let terms: Vec<_> =
            functions.iter().map(|function| Term { function, ceiling: None }).collect();
        let domain = Self::sizes_from(&vec![1; self.sizes]).intersect(domain);
        let mut search = Maximizer { kept: self.sizes, is_symbolic: true, ..Maximizer::default() };
        search.bring_in(
            Problem::new(domain, self.sizes),
            Backlog { terms: &terms, cases: &[] },
            allowance,
        )?;
        for problem in search.candidates {
            self.candidates.insert(in_callers_sizes(problem)?);
        }
        Ok(())
    }

    /// A short formula that equals it from some least sizes on.
    pub fn formula(&self, allowance: &mut Allowance) -> Result<Formula> {
        let all = highest_first(self.candidates.iter().cloned().collect());
        let (mut least, mut few) =
            shaped_from(&all, vec![THRESHOLDS[THRESHOLDS.len() - 1]; self.sizes], allowance)?;

        if least.iter().any(|&least| least > SMALL + 1) {
            let wider = shaped_from(
                &all,
                least.iter().map(|&least| least.min(SMALL)).collect(),
                allowance,
            )?;
            if wider.1.len() <= few.len() + EXTRA_CANDIDATES {
                (least, few) = wider;
            }
        }
        Ok(Formula::new(least, few))
    }
}

/// The candidates that are needed from the `least` sizes on, after the least sizes at which they do.
fn shaped_from(
    all: &[Candidate],
    mut least: Vec<i128>,
    allowance: &mut Allowance,
) -> Result<(Vec<i128>, Vec<Candidate>)> {
    let (few, sizes) = (shorten(all, &Envelope::sizes_from(&least), allowance)?, least.len());
    // All sizes come down together, and then each on its own.
    for lowered in std::iter::once(0..sizes).chain((0..sizes).map(|size| size..size + 1)) {
        for threshold in THRESHOLDS {
            let mut lower = least.clone();
            lower[lowered.clone()].iter_mut().for_each(|size| *size = threshold.min(*size));
            if lower == least || agree(&few, all, &lower, allowance)? {
                least = lower;
                break;
            }
        }
    }
    Ok((least, few))
}

/// The search may have fixed a size, or replaced it by `period * size + residue`.
fn in_callers_sizes(mut problem: Problem) -> Result<Candidate> {
    for (index, form) in std::mem::take(&mut problem.origin).into_iter().enumerate() {
        let (size, period) = (Var(index), form.coefficient(Var(index)));
        let mut miss = Affine::var(size).offset(-form.constant_term())?;
        if period != 0 {
            problem = problem
                .in_case(&Case { target: Atom::Var(size), value: miss.floor_div(period)? })?;
            miss = miss.modulo(period)?;
        }
        problem.domain.require_in(&miss, Interval::new(0, 0))?;
    }
    problem.domain.drop_redundant();
    Ok(Candidate { guard: problem.domain, value: problem.objective })
}

/// Puts first those that are likely to cover many others.
fn highest_first(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_cached_key(|candidate| {
        let is_narrow = candidate.guard.constraints().any(|(_, range)| range.high.is_some());
        let height = candidate.value.terms().try_fold(0_i128, |sum, (monomial, coefficient)| {
            sum.checked_add(coefficient.checked_mul(1000_i128.checked_pow(monomial.len() as u32)?)?)
        });
        (is_narrow, std::cmp::Reverse(height.map(|height| height / candidate.value.denominator())))
    });
    candidates
}

/// Few candidates, with few constraints, that have the same maximum as `all` in `region`.
fn shorten(
    all: &[Candidate],
    region: &Polyhedron,
    allowance: &mut Allowance,
) -> Result<Vec<Candidate>> {
    let mut few: Vec<Candidate> = Vec::new();
    for candidate in all {
        if !covers_all(&few, std::slice::from_ref(candidate), region, allowance)? {
            few.push(candidate.clone());
        }
    }
    for position in 0..few.len() {
        for row in (0..few[position].guard.rows.len()).rev() {
            let whole = few[position].guard.rows[row].range;
            for range in [
                Interval::default(),
                Interval { low: None, ..whole },
                Interval { high: None, ..whole },
            ] {
                let mut wider = few[position].clone();
                wider.guard.rows[row].range = range;
                wider.guard.rows.retain(|row| row.range != Interval::default());
                if covers_all(&few, std::slice::from_ref(&wider), region, allowance)? {
                    few[position] = wider;
                    break;
                }
            }
        }
    }
    for position in (0..few.len()).rev() {
        let candidate = few.remove(position);
        if !covers_all(&few, std::slice::from_ref(&candidate), region, allowance)? {
            few.insert(position, candidate);
        }
    }
    Ok(few)
}

/// Whether both are proved to have the same maximum from the `least` sizes on.
fn agree(
    few: &[Candidate],
    all: &[Candidate],
    least: &[i128],
    allowance: &mut Allowance,
) -> Result<bool> {
    let region = Envelope::sizes_from(least);
    Ok(covers_all(few, all, &region, allowance)? && covers_all(all, few, &region, allowance)?)
}

fn covers_all(
    above: &[Candidate],
    below: &[Candidate],
    region: &Polyhedron,
    allowance: &mut Allowance,
) -> Result<bool> {
    let above: Vec<_> = above.iter().collect();
    for candidate in below {
        if !covers(&above, &candidate.value, region.clone().intersect(&candidate.guard), allowance)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether it is proved that, at each point of `domain`, one of `above` applies and is at least
/// `value`.
fn covers(
    above: &[&Candidate],
    value: &Polynomial,
    mut domain: Polyhedron,
    allowance: &mut Allowance,
) -> Result<bool> {
    allowance.spend(1)?;
    if domain.is_proved_empty() {
        return Ok(true);
    }
    for (position, candidate) in above.iter().enumerate() {
        let (gap, mut covered) = (candidate.value.plus_times(value, -1)?, candidate.guard.clone());
        gap.numerator_form().map_or(Ok(()), |form| covered.require(&form))?;
        let common = domain.clone().intersect(&covered);
        if common.is_proved_empty() || !is_never_negative(&gap, &common, allowance)? {
            continue;
        }
        let others = [&above[..position], &above[position + 1..]].concat();
        for (form, range) in covered.constraints() {
            let below = range.low.map(|low| Interval::at_most(low - 1));
            for outside in below
                .into_iter()
                .chain(range.high.map(|high| Interval::at_least(high.saturating_add(1))))
            {
                let mut rest = domain.clone();
                rest.insert(form.clone(), outside);
                if !covers(&others, value, rest, allowance)? {
                    return Ok(false);
                }
            }
            domain.insert(form.clone(), range);
        }
        return Ok(true);
    }
    is_never_negative(&Polynomial::constant(-1), &domain, allowance)
}

/// Whether it is proved that `polynomial >= 0` on `domain`, which need not be bounded.
pub(super) fn is_never_negative(
    polynomial: &Polynomial,
    domain: &Polyhedron,
    allowance: &mut Allowance,
) -> Result<bool> {
    const MAX_STEPS: u64 = 200;
    let objective = Polynomial::default().plus_times(polynomial, -polynomial.denominator())?;
    let mut search = Maximizer { is_symbolic: true, ..Maximizer::above(0) };
    let mut own = Allowance::new(MAX_STEPS);
    let outcome =
        search.maximize_cell(Problem { objective, ..Problem::new(domain.clone(), 0) }, &mut own);
    allowance.spend(MAX_STEPS - own.left())?;
    match outcome {
        Err(Error::Unbounded | Error::WorkLimit) => Ok(false),
        _ => outcome.map(|()| search.found.is_none()),
    }
}
