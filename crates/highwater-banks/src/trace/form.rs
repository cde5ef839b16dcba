//! Forms and conditions that say, with their value, for how long it goes on in a straight line.
//!
//! Each is evaluated at one iteration of the innermost loop around it. It lowers a *horizon* to the
//! number of iterations, from that one on, over which a form changes by its slope and a condition
//! keeps its truth. Values are those of C integers and of addresses, so arithmetic may wrap freely.

use highwater_math::{Affine, Atom, Error, Result, Var};
use highwater_model::affine::Condition;

#[derive(Clone, Default)]
pub(super) struct Form {
    constant: i64,
    terms: Vec<(usize, i64)>,
    floors: Vec<Floor>,
    /// What one iteration adds, within the horizon.
    pub slope: i64,
}

#[derive(Clone)]
struct Floor {
    factor: i64,
    numerator: Form,
    denominator: i64,
    /// What one iteration adds to the remainder.
    drift: i64,
}

fn narrow(value: i128) -> Result<i64> {
    value.try_into().map_err(|_| Error::Overflow)
}

impl Form {
    /// `steps` are those of the loops around it.
    pub fn new(form: &Affine, steps: &[i128]) -> Result<Self> {
        let mut own = Self { constant: narrow(form.constant_term())?, ..Self::default() };
        for (atom, factor) in form.terms() {
            let factor = narrow(*factor)?;
            let slope = match atom {
                Atom::Var(Var(depth)) => {
                    own.terms.push((*depth, factor));
                    narrow(*steps.get(*depth).ok_or(Error::Undefined)?)?
                        * i64::from(depth + 1 == steps.len())
                }
                Atom::Floor(floor) => {
                    let numerator = Self::new(floor.numerator(), steps)?;
                    let (rise, run) = (i128::from(numerator.slope), floor.denominator());
                    let whole = (rise + run / 2).div_euclid(run);
                    let (denominator, drift) = (narrow(run)?, narrow(rise - whole * run)?);
                    own.floors.push(Floor { factor, numerator, denominator, drift });
                    narrow(whole)?
                }
            };
            own.slope = narrow(i128::from(own.slope) + i128::from(slope) * i128::from(factor))?;
        }
        Ok(own)
    }

    #[inline(always)]
    pub fn value(&self, point: &[i64], horizon: &mut u64) -> i64 {
        let term = |sum: i64, &(depth, factor): &(usize, i64)| {
            sum.wrapping_add(point[depth].wrapping_mul(factor))
        };
        let linear = self.terms.iter().fold(self.constant, term);
        if self.floors.is_empty() {
            linear
        } else {
            linear.wrapping_add(self.rounded(point, horizon))
        }
    }

    fn rounded(&self, point: &[i64], horizon: &mut u64) -> i64 {
        self.floors.iter().fold(0, |sum, Floor { factor, numerator, denominator, drift }| {
            let value = numerator.value(point, horizon);
            let quotient = floor_div(value, *denominator);
            let rest = value.wrapping_sub(quotient.wrapping_mul(*denominator));
            confine(horizon, if *drift > 0 { denominator - 1 - rest } else { rest }, *drift);
            sum.wrapping_add(quotient.wrapping_mul(*factor))
        })
    }
}

/// For a positive divisor, which is mostly a power of two.
#[inline]
pub(crate) fn floor_div(value: i64, divisor: i64) -> i64 {
    match divisor & (divisor - 1) {
        0 => value >> divisor.trailing_zeros(),
        _ => value.div_euclid(divisor),
    }
}

/// Lowers `horizon` to the iterations in which steps of `slope` go no further than `room`.
#[inline]
pub(crate) fn confine(horizon: &mut u64, room: i64, slope: i64) {
    let (room, slope) = (room.unsigned_abs(), slope.unsigned_abs());
    if slope.saturating_mul(*horizon - 1) > room {
        *horizon = 1 + if room < slope { 0 } else { room / slope };
    }
}

pub(super) enum Test {
    NonNegative(Form),
    Zero(Form),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Test {
    pub fn new(condition: &Condition, steps: &[i128]) -> Result<Self> {
        let all = |parts: &[Condition]| -> Result<Vec<Self>> {
            parts.iter().map(|part| Self::new(part, steps)).collect()
        };
        Ok(match condition {
            Condition::NonNegative(form) => Self::NonNegative(Form::new(form, steps)?),
            Condition::Zero(form) => Self::Zero(Form::new(form, steps)?),
            Condition::All(parts) => Self::All(all(parts)?),
            Condition::Any(parts) => Self::Any(all(parts)?),
        })
    }

    pub fn holds(&self, point: &[i64], horizon: &mut u64) -> bool {
        match self {
            Self::NonNegative(form) => {
                let value = form.value(point, horizon);
                if (value >= 0) == (form.slope < 0) {
                    confine(horizon, if value >= 0 { value } else { value + 1 }, form.slope);
                }
                value >= 0
            }
            Self::Zero(form) => {
                let value = form.value(point, horizon);
                if value.signum() != form.slope.signum() {
                    confine(horizon, value - value.signum(), form.slope);
                }
                value == 0
            }
            Self::All(parts) => parts.iter().all(|part| part.holds(point, horizon)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(point, horizon)),
        }
    }
}

/// Where a loop starts, as the least value of its iterator times the sign of its step.
pub(super) enum Start {
    /// `-form / divisor`, rounded up.
    From(Form, i64),
    /// Anywhere if the test holds, and else nowhere.
    If(Test),
    Latest(Vec<Start>),
    Earliest(Vec<Start>),
}

impl Start {
    /// Of the innermost of the loops with `steps`, whose iterator takes the values in `domain`.
    pub fn new(domain: &Condition, steps: &[i128]) -> Result<Self> {
        let (step, outer) = steps.split_last().ok_or(Error::Undefined)?;
        let iterator = Var(outer.len());
        let all = |parts: &[Condition]| -> Result<Vec<Self>> {
            parts.iter().map(|part| Self::new(part, steps)).collect()
        };
        Ok(match domain {
            Condition::All(parts) => Self::Latest(all(parts)?),
            Condition::Any(parts) => Self::Earliest(all(parts)?),
            Condition::NonNegative(form) | Condition::Zero(form) if !form.uses(iterator) => {
                Self::If(Test::new(domain, outer)?)
            }
            Condition::NonNegative(form)
                if !form.uses_in_floor(iterator)
                    && form.coefficient(iterator) * step.signum() > 0 =>
            {
                let rest = form.substitute(&Atom::Var(iterator), &Affine::default())?;
                Self::From(Form::new(&rest, outer)?, narrow(form.coefficient(iterator).abs())?)
            }
            _ => Self::Latest(Vec::new()),
        })
    }

    /// `i64::MAX` if the loop does not run.
    pub fn value(&self, point: &[i64]) -> i64 {
        match self {
            Self::From(form, 1) => form.value(point, &mut 1).wrapping_neg(),
            Self::From(form, divisor) => {
                form.value(point, &mut 1).div_euclid(*divisor).wrapping_neg()
            }
            Self::If(test) if test.holds(point, &mut 1) => i64::MIN,
            Self::If(_) => i64::MAX,
            Self::Latest(parts) => {
                parts.iter().map(|part| part.value(point)).fold(i64::MIN, i64::max)
            }
            Self::Earliest(parts) => {
                parts.iter().map(|part| part.value(point)).fold(i64::MAX, i64::min)
            }
        }
    }
}
