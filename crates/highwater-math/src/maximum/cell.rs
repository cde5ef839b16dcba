//! The maximum of one polynomial over the integer points of one polytope.
//!
//! 1. Give up if a bound on the polynomial does not beat the best known value.
//! 2. An equality gives a variable its value.
//! 3. If the polynomial only rises or only falls along a variable, that variable is at one of
//!    its bounds. If its difference along the variable is affine, cutting where that changes sign
//!    leaves two such problems. If it is convex along the variable, that is at either bound.
//! 4. Free variables from floors (see `floors`).
//! 5. Otherwise halve the widest variable's range.

use super::envelope::is_never_negative;
use super::{Maximizer, Maximum, Problem};
use crate::floors::{Case, FEW_CASES, Inventory};
use crate::{Affine, Allowance, Atom, Error, Interval, Polynomial, Result, Var};

const LOWER: usize = 0;
const UPPER: usize = 1;

/// Where along a variable the maximum lies.
enum Trend {
    /// At a [`LOWER`] or at an [`UPPER`] bound.
    AtBound(usize),
    /// The polynomial rises just where this form is positive.
    Turning(Affine),
    /// The polynomial is convex.
    AtEitherBound,
}

impl Maximizer {
    pub(super) fn maximize_cell(
        &mut self,
        problem: Problem,
        allowance: &mut Allowance,
    ) -> Result<()> {
        allowance.spend(1)?;
        if self.cannot_gain(&problem, Some(0)) {
            return Ok(());
        }
        let inventory = Inventory::new(&problem.domain, &problem.objective);
        let vars = &inventory.vars[inventory.vars.partition_point(|var| var.0 < self.kept)..];
        if vars.is_empty() {
            return self.record(problem);
        }
        if let Some((var, value)) = problem.domain.solve_equality(|var, _| var.0 >= self.kept)? {
            let case = Case { target: Atom::Var(var), value };
            return self.maximize_cell(problem.in_case(&case)?, allowance);
        }
        let free: Vec<_> = vars.iter().copied().filter(|&var| !inventory.in_floor(var)).collect();
        let all_free = free.len() == vars.len();
        if let Some((var, trend)) = self.easiest_variable(&problem, &free, all_free, allowance)? {
            return self.follow(problem, var, trend, allowance);
        }
        if all_free {
            return self.bisect(&problem, vars, allowance);
        }
        let Some(split) = inventory.cheapest_split(&problem.domain, vars) else {
            return Ok(());
        };
        if split.count() > FEW_CASES
            && problem.lifts_left > 0
            && let Some((floor, _)) = inventory.liftable(vars)
        {
            let case = Case {
                target: floor.clone(),
                value: Affine::var(inventory.fresh().max(Var(self.kept))),
            };
            let lifted = Problem { lifts_left: problem.lifts_left - 1, ..problem.in_case(&case)? };
            return self.maximize_cell(lifted, allowance);
        }
        split.for_each_case(allowance, |case, allowance| {
            self.maximize_cell(problem.in_case(&case)?, allowance)
        })
    }

    /// Whether it is proved that the objective, plus at most `extra`, beats nothing.
    pub(super) fn cannot_gain(&self, problem: &Problem, extra: Option<i128>) -> bool {
        let Some(extra) = extra else { return false };
        let Some(range) = problem.numerator_range(&problem.objective) else { return true };
        let bound = range.floor_div(problem.objective.denominator()).high;
        bound
            .and_then(|bound| bound.checked_add(extra))
            .is_some_and(|top| Some(top) <= self.to_beat)
    }

    fn record(&mut self, problem: Problem) -> Result<()> {
        if self.kept > 0 {
            self.candidates.push(problem);
            return Ok(());
        }
        let value = problem.objective.evaluate(&[])?;
        if Some(value) > self.to_beat {
            let point =
                problem.origin.iter().map(|form| form.as_constant().ok_or(Error::Unbounded));
            self.found = Some(Maximum { value, point: point.collect::<Result<_>>()? });
            self.to_beat = Some(value);
        }
        Ok(())
    }

    fn follow(
        &mut self,
        problem: Problem,
        var: Var,
        trend: Trend,
        allowance: &mut Allowance,
    ) -> Result<()> {
        match trend {
            Trend::AtBound(side) => self.try_bounds(&problem, var, side, allowance),
            Trend::AtEitherBound => [LOWER, UPPER]
                .into_iter()
                .try_for_each(|side| self.try_bounds(&problem, var, side, allowance)),
            Trend::Turning(slope) => {
                for (side, sign) in [(UPPER, Interval::at_least(1)), (LOWER, Interval::at_most(0))]
                {
                    let mut half = problem.clone();
                    half.domain.require_in(&slope, sign)?;
                    self.try_bounds(&half, var, side, allowance)?;
                }
                Ok(())
            }
        }
    }

    /// The other constraints on `var` stay, so a bound counts only where it is the tightest.
    fn try_bounds(
        &mut self,
        problem: &Problem,
        var: Var,
        side: usize,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let bounds = problem.domain.bounds(var)?;
        let values = if side == LOWER { bounds.lower } else { bounds.upper };
        if values.is_empty() && !problem.domain.is_proved_empty() {
            return Err(Error::Unbounded);
        }
        values.into_iter().try_for_each(|value| {
            self.maximize_cell(problem.in_case(&Case { target: Atom::Var(var), value })?, allowance)
        })
    }

    fn bisect(&mut self, problem: &Problem, vars: &[Var], allowance: &mut Allowance) -> Result<()> {
        let ranges = vars.iter().map(|&var| Some((var, problem.domain.range(&Affine::var(var))?)));
        let Some(ranges) = ranges.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let widest = ranges.into_iter().max_by_key(|(_, range)| range.width());
        let Some((var, range)) = widest else { return Ok(()) };
        let (low, high) = range.ends().ok_or(Error::Unbounded)?;
        let middle = (low >> 1) + (high >> 1) + (low & high & 1);
        for half in [Interval::new(low, middle), Interval::new(middle + 1, high)] {
            let mut part = problem.clone();
            part.domain.insert(Affine::var(var), half);
            self.maximize_cell(part, allowance)?;
        }
        Ok(())
    }
}

impl Problem {
    /// Holds `polynomial` times its denominator, or is `None` if the domain is proved empty.
    fn numerator_range(&self, polynomial: &Polynomial) -> Option<Interval> {
        if let Some(form) = polynomial.numerator_form() {
            return self.domain.range(&form);
        }
        let mut ranges = Vec::new();
        for var in Inventory::new(&Default::default(), polynomial).vars {
            let ends = self.domain.range(&Affine::var(var))?.ends();
            ranges.extend(ends.map(|(low, high)| (var, low, high)));
        }
        Some(polynomial.numerator_interval(&ranges).unwrap_or_default())
    }
}

impl Maximizer {
    /// The innermost variable with a known trend whose bounds need no rounding. Failing that,
    /// if `may_round`, the one whose bounds have the least denominator.
    fn easiest_variable(
        &self,
        problem: &Problem,
        vars: &[Var],
        may_round: bool,
        allowance: &mut Allowance,
    ) -> Result<Option<(Var, Trend)>> {
        let mut best: Option<(i128, Var, Trend)> = None;
        for &var in vars.iter().rev() {
            let Some(trend) = self.trend(problem, var, allowance)? else { continue };
            let shape = problem.domain.bound_shape(var);
            let denominator = match &trend {
                Trend::AtBound(side) => shape[*side].1,
                Trend::AtEitherBound => shape[LOWER].1.max(shape[UPPER].1),
                Trend::Turning(slope) => {
                    shape[LOWER].1.max(shape[UPPER].1).max(slope.coefficient(var).abs())
                }
            };
            if denominator == 1 {
                return Ok(Some((var, trend)));
            }
            if may_round && best.as_ref().is_none_or(|(least, ..)| denominator < *least) {
                best = Some((denominator, var, trend));
            }
        }
        Ok(best.map(|(_, var, trend)| (var, trend)))
    }

    fn trend(
        &self,
        problem: &Problem,
        var: Var,
        allowance: &mut Allowance,
    ) -> Result<Option<Trend>> {
        let difference = problem.objective.difference(var)?;
        let range = match difference.as_constant() {
            Some(slope) => Interval::new(slope, slope),
            None => problem.numerator_range(&difference).unwrap_or(Interval::new(0, 0)),
        };
        let slope = difference.numerator_form();
        let mut proves = |polynomial: &Polynomial| {
            Ok::<_, Error>(
                self.is_symbolic
                    && slope.is_none()
                    && is_never_negative(polynomial, &problem.domain, allowance)?,
            )
        };
        Ok(if Interval::at_most(0).contains(range) {
            Some(Trend::AtBound(LOWER))
        } else if Interval::at_least(0).contains(range) || proves(&difference)? {
            Some(Trend::AtBound(UPPER))
        } else if !self.is_symbolic {
            slope.map(Trend::Turning)
        } else if proves(&Polynomial::default().plus_times(&difference, -1)?)? {
            Some(Trend::AtBound(LOWER))
        } else if self.kept > 0 && proves(&difference.difference(var)?)? {
            Some(Trend::AtEitherBound)
        } else {
            slope.map(Trend::Turning)
        })
    }
}
