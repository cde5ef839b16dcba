//! Integer values with cases.

use highwater_math::{Affine, Interval, Result};

use super::Condition;
use super::context::Context;

/// A piecewise quasi-affine value.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Form(Affine),
    /// The first where the condition holds, and else the second.
    Choice(Condition, Box<[Value; 2]>),
    /// The greater or the lesser of two. Unlike a choice, this keeps `i < min(a, b)` convex.
    Extreme {
        greatest: bool,
        of: Box<[Value; 2]>,
    },
}

impl Value {
    pub fn constant(value: i128) -> Self {
        Self::Form(Affine::constant(value))
    }

    pub fn choice(condition: Condition, then: Self, otherwise: Self) -> Self {
        match condition.as_constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None => Self::Choice(condition, Box::new([then, otherwise])),
        }
    }

    pub fn as_constant(&self) -> Option<i128> {
        match self {
            Self::Form(form) => form.as_constant(),
            _ => None,
        }
    }

    /// The number of forms and constraints in it.
    pub fn size(&self) -> usize {
        match self {
            Self::Form(_) => 1,
            Self::Choice(condition, arms) => condition.size() + arms[0].size() + arms[1].size(),
            Self::Extreme { of, .. } => of[0].size() + of[1].size(),
        }
    }

    /// Applies a function that never falls or, if `reverses`, one that never rises.
    pub fn map_monotone(
        &self,
        reverses: bool,
        change: &dyn Fn(&Affine) -> Result<Self>,
    ) -> Result<Self> {
        let both = |[first, second]: &[Self; 2]| -> Result<Box<[Self; 2]>> {
            Ok(Box::new([
                first.map_monotone(reverses, change)?,
                second.map_monotone(reverses, change)?,
            ]))
        };
        Ok(match self {
            Self::Form(form) => change(form)?,
            Self::Choice(condition, arms) => Self::Choice(condition.clone(), both(arms)?),
            Self::Extreme { greatest, of } => {
                Self::Extreme { greatest: *greatest != reverses, of: both(of)? }
            }
        })
    }

    pub fn times(&self, factor: i128) -> Result<Self> {
        self.map_monotone(factor < 0, &|form| Ok(Self::Form(form.times(factor)?)))
    }

    /// `self + other * factor`.
    pub fn plus_times(&self, other: &Self, factor: i128) -> Result<Self> {
        self.map_monotone(false, &|left| {
            other.map_monotone(factor < 0, &|right| Ok(Self::Form(left.plus_times(right, factor)?)))
        })
    }

    /// Holds all its values.
    pub fn range(&self, context: &Context, enough: Interval) -> Interval {
        match self {
            Self::Form(form) => context.range(form, enough),
            Self::Choice(_, arms) => {
                arms[0].range(context, enough).hull(arms[1].range(context, enough))
            }
            Self::Extreme { greatest, of } => {
                let [a, b] = [0, 1].map(|side| of[side].range(context, enough));
                let (hull, common) = (a.hull(b), a.intersect(b));
                if *greatest {
                    Interval { low: common.low, high: hull.high }
                } else {
                    Interval { low: hull.low, high: common.high }
                }
            }
        }
    }

    /// Where it is at least `least`.
    pub fn at_least(self, least: i128, context: &Context) -> Result<Condition> {
        match self {
            Self::Form(form) => Ok(context.non_negative(form.offset(-least)?)),
            Self::Choice(condition, arms) => {
                let [then, otherwise] = arms.map(|arm| arm.at_least(least, context));
                either(condition, then?, otherwise?)
            }
            Self::Extreme { greatest, of } => {
                let [first, second] = of.map(|side| side.at_least(least, context));
                Ok(first?.join(second?, !greatest))
            }
        }
    }

    /// Where it is zero.
    pub fn zero(self, context: &Context) -> Result<Condition> {
        match self {
            Self::Form(form) => Ok(context.zero(form)),
            Self::Choice(condition, arms) => {
                let [then, otherwise] = arms.map(|arm| arm.zero(context));
                either(condition, then?, otherwise?)
            }
            Self::Extreme { .. } => {
                Ok(self.times(-1)?.at_least(0, context)?.and(self.at_least(0, context)?))
            }
        }
    }

    /// Its forms, with the disjoint conditions under which each is the value.
    pub fn cases(self, context: &Context) -> Result<Vec<(Condition, Affine)>> {
        let (condition, [then, otherwise]) = match self {
            Self::Form(form) => return Ok(vec![(Condition::TRUE, form)]),
            Self::Choice(condition, arms) => (condition, *arms),
            Self::Extreme { greatest, of } => {
                let lead = of[0].plus_times(&of[1], -1)?.times(if greatest { 1 } else { -1 })?;
                (lead.at_least(0, context)?, *of)
            }
        };
        let mut cases = Vec::new();
        for (guard, arm) in [(condition.clone(), then), (condition.negated()?, otherwise)] {
            if guard.as_constant() != Some(false) {
                let inner = arm.cases(context)?.into_iter();
                cases.extend(inner.map(|(own, form)| (guard.clone().and(own), form)));
            }
        }
        Ok(cases)
    }
}

/// `condition ? then : otherwise`.
pub(super) fn either(
    condition: Condition,
    then: Condition,
    otherwise: Condition,
) -> Result<Condition> {
    Ok(match (then.as_constant(), otherwise.as_constant()) {
        (Some(true), _) => condition.or(otherwise),
        (_, Some(true)) => condition.negated()?.or(then),
        _ => {
            let otherwise = condition.negated()?.and(otherwise);
            condition.and(then).or(otherwise)
        }
    })
}
