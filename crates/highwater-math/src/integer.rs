//! Checked integers and intervals of them.

use crate::{Error, Result};

#[inline]
pub(crate) fn add(a: i128, b: i128) -> Result<i128> {
    a.checked_add(b).filter(|&sum| sum != i128::MIN).ok_or(Error::Overflow)
}

/// Like [`add`], never gives `i128::MIN`, so that every result can be negated.
#[inline]
pub(crate) fn mul(a: i128, b: i128) -> Result<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Ok(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b).filter(|&product| product != i128::MIN).ok_or(Error::Overflow),
    }
}

/// `a / b` rounded down, for `b > 0`.
#[inline]
pub(crate) fn floor_div(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (_, Ok(1)) => a,
        (Ok(a), Ok(b)) => a.div_euclid(b).into(),
        _ => a.div_euclid(b),
    }
}

/// The greatest common divisor, which is 0 only if both are, and is capped at `i128::MAX`.
#[inline]
pub fn gcd(a: i128, b: i128) -> i128 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b > 1 && a != 1 {
        (a, b) = match (u64::try_from(a), u64::try_from(b)) {
            (Ok(small_a), Ok(small_b)) => (b, (small_a % small_b).into()),
            _ => (b, a % b),
        };
    }
    if b == 0 { i128::try_from(a).unwrap_or(i128::MAX) } else { 1 }
}

/// The integers from `low` to `high`, where `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    /// The least member.
    pub low: Option<i128>,
    /// The greatest member.
    pub high: Option<i128>,
}

impl Interval {
    /// `low..=high`.
    pub fn new(low: i128, high: i128) -> Self {
        Self { low: Some(low), high: Some(high) }
    }

    /// `low..`.
    pub fn at_least(low: i128) -> Self {
        Self { low: Some(low), high: None }
    }

    /// `..=high`.
    pub fn at_most(high: i128) -> Self {
        Self { low: None, high: Some(high) }
    }

    /// Both ends, if it has both.
    pub fn ends(self) -> Option<(i128, i128)> {
        self.low.zip(self.high)
    }

    /// Its member, if it has just one.
    pub fn single(self) -> Option<i128> {
        self.low.filter(|_| self.low == self.high)
    }

    /// Whether it has no member.
    pub fn is_empty(self) -> bool {
        self.ends().is_some_and(|(low, high)| low > high)
    }

    /// The number of members, or `u128::MAX` if there is no bound.
    pub fn width(self) -> u128 {
        match self.ends() {
            Some((low, high)) if low > high => 0,
            Some((low, high)) => high.abs_diff(low).saturating_add(1),
            None => u128::MAX,
        }
    }

    /// The members of both.
    #[must_use]
    pub fn intersect(self, other: Self) -> Self {
        let high = self.high.zip(other.high).map(|(a, b)| a.min(b));
        Self { low: self.low.max(other.low), high: high.or(self.high).or(other.high) }
    }

    /// The least interval that holds both.
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.zip(other.high).map(|(a, b)| a.max(b)),
        }
    }

    /// Whether every member of `other` is a member of this.
    pub fn contains(self, other: Self) -> bool {
        self.intersect(other) == other
    }

    /// Holds every `a + b`. An end that overflows is dropped.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let sum = |a: Option<i128>, b: Option<i128>| add(a?, b?).ok();
        Self { low: sum(self.low, other.low), high: sum(self.high, other.high) }
    }

    /// Holds every `a * factor`. An end that overflows is dropped.
    #[must_use]
    pub fn times(self, factor: i128) -> Self {
        let scale = |end: Option<i128>| mul(end?, factor).ok();
        match factor.signum() {
            0 => Self::new(0, 0),
            1 => Self { low: scale(self.low), high: scale(self.high) },
            _ => Self { low: scale(self.high), high: scale(self.low) },
        }
    }

    /// Holds every `a / divisor` rounded down. A divisor that is not positive gives no bounds.
    #[must_use]
    pub fn floor_div(self, divisor: i128) -> Self {
        let divide = |end: Option<i128>| end.filter(|_| divisor > 0).map(|a| floor_div(a, divisor));
        Self { low: divide(self.low), high: divide(self.high) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gcd_of_signs_zeros_and_wide_numbers() {
        let cases =
            [(12, -18, 6), (0, 5, 5), (5, 0, 5), (0, 0, 0), (1, 0, 1), (7, 9, 1), (0, 1, 1)];
        for (a, b, expected) in cases {
            assert_eq!(gcd(a, b), expected, "gcd({a}, {b})");
        }
        assert_eq!(gcd(3 << 100, 9 << 70), 3 << 70);
    }

    #[test]
    fn intervals_keep_open_ends() {
        let both = Interval::at_least(2).intersect(Interval::at_most(5));
        assert_eq!((both, both.width()), (Interval::new(2, 5), 4));
        assert_eq!(Interval::at_least(2).times(-3), Interval::at_most(-6));
        assert_eq!(both.hull(Interval::at_least(4)), Interval::at_least(2));
        assert_eq!(Interval::new(0, i128::MAX).plus(both), Interval::at_least(2));
    }
}
