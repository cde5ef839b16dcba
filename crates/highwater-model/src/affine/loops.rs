//! The values that a counted loop's iterator takes.
//!
//! A loop ends at the first value that fails its condition. That is a set of constraints only if
//! a condition that has failed stays false, so each part of it is checked for its direction.

use highwater_math::{Affine, Atom, Interval, Polyhedron, Var};

use super::Condition;
use super::translate::{Translator, not_affine, type_range};
use super::value::Value;
use crate::{BinaryOp, Cause, Expr, ExprKind, ForLoop, Refusal, Setting, Span};

type Result<T> = std::result::Result<T, Refusal>;

/// The iterator of the loop that is being read.
struct Counter<'a> {
    var: Var,
    step: i128,
    start: &'a Value,
    span: Span,
}

impl Translator<'_> {
    /// Brings the iterator into scope, and returns its start and domain. The caller restores
    /// the context.
    pub fn enter_loop(
        &mut self,
        header: &ForLoop,
        span: Span,
    ) -> Result<(Option<Affine>, Condition)> {
        let (sign, ty) = (header.step.signum(), self.kernel[header.iterator].ty);
        let start = self.value(&header.start)?;
        let first = start.range(&self.context, Interval::default());
        // The cases of a start that wraps each reach further than it does.
        let first = if ty.wraps() { first.intersect(type_range(ty)) } else { first };
        let var = self.context.add_variable(Interval::default());
        self.iterators.push((header.iterator, var));
        let counter = Counter { var, step: header.step, start: &start, span };

        let travelled = Value::Form(Affine::var(var)).plus_times(&start, -1)?.times(sign)?;
        let mut domain = travelled.clone().at_least(0, &self.context)?;
        if header.step != sign {
            let cases = travelled.cases(&self.context)?.into_iter();
            let on_grid = cases.map(|(case, distance)| {
                Ok(case.and(Condition::Zero(distance.modulo(header.step * sign)?)))
            });
            let on_grid: Result<Vec<_>> = on_grid.collect();
            domain = domain.and(on_grid?.into_iter().fold(Condition::FALSE, Condition::or));
        }
        self.context.assume(&domain);
        let forward = Affine::var(var).times(sign)?;
        self.context.assume_in(&forward, Interval { high: None, ..first.times(sign) });

        self.unproved = Some((var, Vec::new()));
        let goes_on = self.goes_on(&header.condition, &counter);
        let unproved = self.unproved.take().map(|(_, forms)| forms).unwrap_or_default();
        let goes_on = goes_on?;

        let reach = self.reach(&goes_on, &forward).high;
        if reach.is_none() && !limits(&goes_on, var) {
            return Err(if ty.wraps() || !unproved.is_empty() || ty.bytes() < 4 {
                not_affine("a loop that ends only if its iterator wraps", span)
            } else if is_always(&goes_on) {
                Refusal::endless_loop(span)
            } else {
                not_affine("a loop that may never end", span)
            });
        }
        let past = reach.and_then(|reach| reach.checked_add(header.step * sign));
        let tested = Interval { low: None, high: past }.hull(first.times(sign));
        self.context.assume_in(&forward, tested);
        self.check_no_wrap(header, &counter, &unproved)?;
        self.context.assume(&goes_on);
        self.context.assume_in(&forward, Interval { low: None, high: reach });
        let start = if let Value::Form(form) = start { Some(form) } else { None };
        Ok((start, domain.and(goes_on)))
    }

    fn check_no_wrap(
        &self,
        header: &ForLoop,
        counter: &Counter<'_>,
        unproved: &[(Affine, Interval)],
    ) -> Result<()> {
        let iterator = &self.kernel[header.iterator];
        let own = (Affine::var(counter.var), type_range(iterator.ty));
        // Where sizes stay names, a signed iterator is taken not to overflow, but may still be negative.
        let is_trusted = !self.parameters.is_empty() && !iterator.ty.wraps();
        let stays_in = |(form, range): &(Affine, Interval)| match range.low {
            _ if !is_trusted => self.context.proves_in(form, *range),
            Some(0) => self.context.proves_in(form, Interval::at_least(0)),
            _ => true,
        };
        if unproved.iter().chain([&own]).all(stays_in) {
            return Ok(());
        }
        let message = format!("`{}` may leave the range of its type in this loop", iterator.name);
        Err(Refusal::new(Cause::Unsupported, message, counter.span)
            .with_help("give it a wider type, or let replay run the loop")
            .about(Setting::Replay))
    }

    /// The iterator's values at which `condition` has held since the start.
    fn goes_on(&mut self, condition: &Expr, counter: &Counter<'_>) -> Result<Condition> {
        if let ExprKind::Binary(BinaryOp::And, left, right) = &condition.kind {
            return Ok(self.goes_on(left, counter)?.and(self.goes_on(right, counter)?));
        }
        let holds = self.truth(condition, true)?;
        self.held_so_far(holds, counter)
    }

    fn held_so_far(&mut self, holds: Condition, counter: &Counter<'_>) -> Result<Condition> {
        if keeps_to(&holds, counter, Interval::at_most(0))? {
            return Ok(holds);
        }
        if keeps_to(&holds, counter, Interval::at_least(0))? {
            return self.at_start(&holds, counter);
        }
        match holds {
            Condition::All(parts) => parts.into_iter().try_fold(Condition::TRUE, |all, part| {
                Ok(all.and(self.held_so_far(part, counter)?))
            }),
            Condition::Any(parts) => self.until_equal(&parts, counter)?.ok_or_else(|| {
                not_affine("a loop condition that can fail and then hold again", counter.span)
            }),
            _ => Err(not_affine("this loop's condition", counter.span)),
        }
    }

    fn at_start(&self, condition: &Condition, counter: &Counter<'_>) -> Result<Condition> {
        let mut result = Condition::FALSE;
        for (case, start) in counter.start.clone().cases(&self.context)? {
            let at =
                condition.map_forms(&|form| form.substitute(&Atom::Var(counter.var), &start))?;
            result = result.or(case.and(at));
        }
        Ok(result)
    }

    /// For `form != 0`, written as `form >= 1 || form <= -1`: the side that the loop starts on,
    /// if the form falls from there to exactly zero.
    fn until_equal(&self, sides: &[Condition], counter: &Counter<'_>) -> Result<Option<Condition>> {
        let ([Condition::NonNegative(a), Condition::NonNegative(b)], Value::Form(start)) =
            (sides, counter.start)
        else {
            return Ok(None);
        };
        let falling =
            if a.coefficient(counter.var).signum() == counter.step.signum() { b } else { a };
        let fall = change(falling, counter)?.single().filter(|&change| change < 0);
        let Some(fall) =
            fall.filter(|_| a.plus(b).ok().and_then(|sum| sum.as_constant()) == Some(-2))
        else {
            return Ok(None);
        };
        let distance = falling.substitute(&Atom::Var(counter.var), start)?.offset(1)?;
        let miss = distance.modulo(-fall)?;
        if miss.as_constant().is_some_and(|miss| miss != 0) {
            return Ok(Some(Condition::TRUE));
        }
        let arrives = self.context.proves_in(&miss, Interval::new(0, 0))
            && self.context.proves_in(&distance, Interval::at_least(0));
        Ok(arrives.then(|| Condition::NonNegative(falling.clone())))
    }

    /// Holds `forward` wherever `goes_on` holds.
    fn reach(&mut self, goes_on: &Condition, forward: &Affine) -> Interval {
        let nowhere = Interval::at_most(i128::from(i64::MIN));
        match goes_on {
            Condition::All(parts) => parts.iter().fold(Interval::default(), |range, part| {
                range.intersect(self.reach(part, forward))
            }),
            Condition::Any(parts) => {
                parts.iter().fold(nowhere, |range, part| range.hull(self.reach(part, forward)))
            }
            _ => self.assuming(goes_on, |this| {
                let range = this.context.range(forward, Interval::at_most(i128::MAX));
                // With no point at all there is no bound either.
                let is_void = range.high.is_none() && this.context.polyhedron().is_proved_empty();
                if is_void { nowhere } else { range }
            }),
        }
    }
}

/// Holds what one iteration adds to `form`.
fn change(form: &Affine, counter: &Counter<'_>) -> Result<Interval> {
    if !form.uses_in_floor(counter.var) {
        return Ok(Interval::new(counter.step, counter.step).times(form.coefficient(counter.var)));
    }
    let next = Affine::var(counter.var).offset(counter.step)?;
    let difference = form.substitute(&Atom::Var(counter.var), &next)?.minus(form)?;
    Ok(Polyhedron::default().range(&difference).unwrap_or_default())
}

/// Whether every constraint's form changes within `allowed` in each iteration.
fn keeps_to(condition: &Condition, counter: &Counter<'_>, allowed: Interval) -> Result<bool> {
    match condition {
        Condition::NonNegative(form) => Ok(allowed.contains(change(form, counter)?)),
        Condition::Zero(form) => Ok(!form.uses(counter.var)),
        Condition::All(parts) | Condition::Any(parts) => {
            parts.iter().try_fold(true, |all, part| Ok(all && keeps_to(part, counter, allowed)?))
        }
    }
}

/// Whether a condition whose forms never rise must fail in the end.
fn limits(goes_on: &Condition, var: Var) -> bool {
    match goes_on {
        Condition::NonNegative(form) => form.coefficient(var) != 0 && !form.uses_in_floor(var),
        Condition::Zero(_) => false,
        Condition::All(parts) => parts.iter().any(|part| limits(part, var)),
        Condition::Any(parts) => parts.iter().all(|part| limits(part, var)),
    }
}

/// Whether the condition is a truth in constants alone.
fn is_always(goes_on: &Condition) -> bool {
    goes_on.holds_at(&[]) == Ok(true)
}
