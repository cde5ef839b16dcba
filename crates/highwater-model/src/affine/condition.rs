//! Boolean combinations of quasi-affine constraints.

use highwater_math::{Affine, Atom, Result, Var};

use crate::{BinaryOp, Integer};

/// A set of integer points, in negation normal form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// `form >= 0`.
    NonNegative(Affine),
    /// `form == 0`.
    Zero(Affine),
    /// Every part holds. With none, this is true.
    All(Vec<Condition>),
    /// Some part holds. With none, this is false.
    Any(Vec<Condition>),
}

impl Condition {
    /// Holds everywhere.
    pub const TRUE: Self = Self::All(Vec::new());
    /// Holds nowhere.
    pub const FALSE: Self = Self::Any(Vec::new());

    /// Its truth, if it is [`Self::TRUE`] or [`Self::FALSE`].
    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// Holds where the first of `forms` that is not zero is positive.
    pub fn lexicographically_positive(forms: &[Affine]) -> Result<Self> {
        forms.iter().rev().try_fold(Self::FALSE, |rest, form| {
            Ok(match form.as_constant() {
                Some(0) => rest,
                Some(1..) => Self::TRUE,
                Some(_) => Self::FALSE,
                None => Self::NonNegative(form.clone().offset(-1)?)
                    .or(Self::Zero(form.clone()).and(rest)),
            })
        })
    }

    /// Holds where both do.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        self.join(other, true)
    }

    /// Holds where either does.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        self.join(other, false)
    }

    pub(super) fn join(self, other: Self, conjunction: bool) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(truth), _) => return if truth == conjunction { other } else { self },
            (_, Some(truth)) => return if truth == conjunction { self } else { other },
            _ => {}
        }
        let mut parts = match (self, conjunction) {
            (Self::All(parts), true) | (Self::Any(parts), false) => parts,
            (single, _) => Vec::from_iter([single]),
        };
        match (other, conjunction) {
            (Self::All(more), true) | (Self::Any(more), false) => parts.extend(more),
            (single, _) => parts.push(single),
        }
        if conjunction { Self::All(parts) } else { Self::Any(parts) }
    }

    /// Holds where this does not.
    pub fn negated(&self) -> Result<Self> {
        let negative = |form: &Affine| Ok(Self::NonNegative(form.times(-1)?.offset(-1)?));
        match self {
            Self::NonNegative(form) => negative(form),
            Self::Zero(form) => Ok(negative(form)?.or(Self::NonNegative(form.clone().offset(-1)?))),
            Self::All(parts) => {
                parts.iter().try_fold(Self::FALSE, |any, part| Ok(any.or(part.negated()?)))
            }
            Self::Any(parts) => {
                parts.iter().try_fold(Self::TRUE, |all, part| Ok(all.and(part.negated()?)))
            }
        }
    }

    /// The same condition with each form replaced.
    pub fn map_forms(&self, change: &impl Fn(&Affine) -> Result<Affine>) -> Result<Self> {
        let each = |parts: &[Self]| -> Result<Vec<Self>> {
            parts.iter().map(|part| part.map_forms(change)).collect()
        };
        Ok(match self {
            Self::NonNegative(form) => Self::NonNegative(change(form)?),
            Self::Zero(form) => Self::Zero(change(form)?),
            Self::All(parts) => Self::All(each(parts)?),
            Self::Any(parts) => Self::Any(each(parts)?),
        })
    }

    /// Whether it holds at `point`.
    pub fn holds_at(&self, point: &[i128]) -> Result<bool> {
        match self {
            Self::NonNegative(form) => Ok(form.evaluate(point)? >= 0),
            Self::Zero(form) => Ok(form.evaluate(point)? == 0),
            Self::All(parts) => {
                parts.iter().try_fold(true, |all, part| Ok(all && part.holds_at(point)?))
            }
            Self::Any(parts) => {
                parts.iter().try_fold(false, |any, part| Ok(any || part.holds_at(point)?))
            }
        }
    }

    /// The condition as C, in which `value_of` gives each variable. Each comparison has the
    /// innermost variable on its left.
    pub fn to_integer(&self, value_of: &impl Fn(Var) -> Integer) -> Integer {
        let (parts, op) = match self {
            Self::NonNegative(form) => return comparison(form, false, value_of),
            Self::Zero(form) => return comparison(form, true, value_of),
            Self::All(parts) => (parts, BinaryOp::And),
            Self::Any(parts) => (parts, BinaryOp::Or),
        };
        let parts = parts.iter().map(|part| part.to_integer(value_of));
        let neutral = i128::from(op == BinaryOp::And).into();
        parts.reduce(|left, right| left.compare(op, right)).unwrap_or(neutral)
    }

    /// The number of constraints in it.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::NonNegative(_) | Self::Zero(_) => 1,
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::size).sum(),
        }
    }
}

fn comparison(form: &Affine, is_equation: bool, value_of: &impl Fn(Var) -> Integer) -> Integer {
    let sides = || -> Result<(Affine, BinaryOp, Affine)> {
        let (left, sign) = match form.terms().last() {
            Some((atom @ Atom::Var(_), factor)) => {
                (Affine::from(atom.clone()).times(*factor)?, factor.signum())
            }
            last => (
                form.clone().offset(-form.constant_term())?,
                last.map_or(1, |(_, factor)| if is_equation { -factor.signum() } else { 1 }),
            ),
        };
        let (left, bound) = (left.times(sign)?, left.minus(form)?.times(sign)?);
        Ok(match sign {
            _ if is_equation => (left, BinaryOp::Equal, bound),
            1 => (left, BinaryOp::GreaterEqual, bound),
            _ if bound.constant_term() == 0 && !bound.terms().is_empty() => {
                (left, BinaryOp::LessEqual, bound)
            }
            _ => (left, BinaryOp::Less, bound.offset(1)?),
        })
    };
    let plain = || {
        (
            form.clone(),
            if is_equation { BinaryOp::Equal } else { BinaryOp::GreaterEqual },
            Affine::default(),
        )
    };
    let (left, op, right) = sides().unwrap_or_else(|_| plain());
    Integer::from_form(&left, value_of).compare(op, Integer::from_form(&right, value_of))
}
