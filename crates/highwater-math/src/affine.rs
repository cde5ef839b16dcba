//! Quasi-affine forms: sums of variables and of rounded quotients.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use crate::integer::{add, floor_div, gcd, mul};
use crate::{Error, Interval, Result};

/// An integer variable. Points give its value at this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub usize);

/// What a form is linear in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A variable.
    Var(Var),
    /// A quotient rounded down.
    Floor(Arc<Floor>),
}

/// `numerator / denominator` rounded down, in the canonical form that [`Affine::floor_div`] gives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Floor {
    denominator: i128,
    numerator: Affine,
}

impl Floor {
    /// What is divided.
    pub fn numerator(&self) -> &Affine {
        &self.numerator
    }

    /// What it is divided by, at least 2.
    pub fn denominator(&self) -> i128 {
        self.denominator
    }

    /// The numerator less `denominator * quotient`, and the range in which that lies exactly
    /// when `quotient` equals this floor.
    pub(crate) fn remainder(&self, quotient: &Affine) -> Result<(Affine, Interval)> {
        let remainder = self.numerator.plus_times(quotient, -self.denominator)?;
        Ok((remainder, Interval::new(0, self.denominator - 1)))
    }
}

impl Atom {
    /// Whether this is `target` or has it inside.
    pub(crate) fn mentions(&self, target: &Atom) -> bool {
        self == target || matches!(self, Self::Floor(floor) if floor.numerator.mentions(target))
    }

    /// Calls `visit` on the atoms inside this one, and then on this one.
    pub(crate) fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        if let Self::Floor(floor) = self {
            floor.numerator.visit_atoms(visit);
        }
        visit(self);
    }

    pub(crate) fn substitute(&self, target: &Atom, value: &Affine) -> Result<Affine> {
        match self {
            _ if self == target => Ok(value.clone()),
            Self::Floor(floor) => {
                floor.numerator.substitute(target, value)?.floor_div(floor.denominator)
            }
            Self::Var(_) => Ok(self.clone().into()),
        }
    }

    pub(crate) fn evaluate(&self, point: &[i128]) -> Result<i128> {
        match self {
            Self::Var(var) => point.get(var.0).copied().ok_or(Error::Undefined),
            Self::Floor(floor) => {
                Ok(floor_div(floor.numerator.evaluate(point)?, floor.denominator))
            }
        }
    }
}

/// A constant plus integer multiples of [`Atom`]s.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    /// Sorted by atom, so variables come before floors. No coefficient is zero.
    pub(crate) terms: Vec<(Atom, i128)>,
    pub(crate) constant: i128,
}

impl From<Atom> for Affine {
    fn from(atom: Atom) -> Self {
        Self { terms: vec![(atom, 1)], constant: 0 }
    }
}

impl Affine {
    /// A constant.
    pub fn constant(constant: i128) -> Self {
        Self { terms: Vec::new(), constant }
    }

    /// A variable.
    pub fn var(var: Var) -> Self {
        Atom::Var(var).into()
    }

    /// Its atoms with their coefficients: variables in order, then floors.
    pub fn terms(&self) -> &[(Atom, i128)] {
        &self.terms
    }

    /// Its constant term.
    pub fn constant_term(&self) -> i128 {
        self.constant
    }

    /// Its value, if it has no atoms.
    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The coefficient of `var` outside all floors.
    pub fn coefficient(&self, var: Var) -> i128 {
        self.terms.iter().find(|(atom, _)| *atom == Atom::Var(var)).map_or(0, |term| term.1)
    }

    /// Whether it has a floor.
    pub fn has_floor(&self) -> bool {
        matches!(self.terms.last(), Some((Atom::Floor(_), _)))
    }

    /// Whether `var` occurs, inside or outside a floor.
    pub fn uses(&self, var: Var) -> bool {
        self.mentions(&Atom::Var(var))
    }

    /// Whether `var` occurs inside a floor.
    pub fn uses_in_floor(&self, var: Var) -> bool {
        let inside = |atom: &Atom| matches!(atom, Atom::Floor(floor) if floor.numerator.uses(var));
        self.terms.iter().any(|(atom, _)| inside(atom))
    }

    pub(crate) fn mentions(&self, target: &Atom) -> bool {
        self.terms.iter().any(|(atom, _)| atom.mentions(target))
    }

    /// Calls `visit` on every atom, those inside a floor before the floor.
    pub fn visit_atoms<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        self.terms.iter().for_each(|(atom, _)| atom.visit(visit));
    }

    /// `self + other * factor`.
    pub fn plus_times(&self, other: &Self, factor: i128) -> Result<Self> {
        let capacity = if factor == 0 { 0 } else { other.terms.len() };
        let mut terms = Vec::with_capacity(self.terms.len() + capacity);
        let mut own = self.terms.iter().peekable();
        for (atom, coefficient) in &other.terms {
            let mut sum = mul(*coefficient, factor)?;
            while let Some((next, coefficient)) = own.peek() {
                match next.cmp(atom) {
                    Ordering::Less => terms.push((next.clone(), *coefficient)),
                    Ordering::Equal => sum = add(sum, *coefficient)?,
                    Ordering::Greater => break,
                }
                own.next();
            }
            if sum != 0 {
                terms.push((atom.clone(), sum));
            }
        }
        terms.extend(own.cloned());
        Ok(Self { terms, constant: add(self.constant, mul(other.constant, factor)?)? })
    }

    /// `self + other`.
    pub fn plus(&self, other: &Self) -> Result<Self> {
        self.plus_times(other, 1)
    }

    /// `self - other`.
    pub fn minus(&self, other: &Self) -> Result<Self> {
        self.plus_times(other, -1)
    }

    /// `self * factor`.
    pub fn times(&self, factor: i128) -> Result<Self> {
        Self::default().plus_times(self, factor)
    }

    /// `self + constant`.
    pub fn offset(mut self, constant: i128) -> Result<Self> {
        self.constant = add(self.constant, constant)?;
        Ok(self)
    }

    /// `self / denominator` rounded down, for a positive denominator.
    ///
    /// Whole multiples leave the floor, so that its coefficients are least in magnitude, coprime
    /// with the denominator, and start with a positive one. Equal quotients then mostly look equal.
    pub fn floor_div(&self, denominator: i128) -> Result<Self> {
        if denominator <= 0 {
            return Err(Error::Undefined);
        }
        let mut whole = Self::constant(floor_div(self.constant, denominator));
        let mut rest = Self::constant(self.constant.rem_euclid(denominator));
        for (atom, coefficient) in &self.terms {
            let quotient = floor_div(add(*coefficient, (denominator - 1) / 2)?, denominator);
            let remainder = coefficient - mul(quotient, denominator)?;
            whole.terms.extend((quotient != 0).then(|| (atom.clone(), quotient)));
            rest.terms.extend((remainder != 0).then(|| (atom.clone(), remainder)));
        }
        let Some(&(_, leading)) = rest.terms.first() else { return Ok(whole) };
        let common = rest.terms.iter().fold(denominator, |common, term| gcd(common, term.1));
        if common > 1 {
            rest.terms.iter_mut().for_each(|term| term.1 /= common);
            rest.constant /= common;
            return whole.plus(&rest.floor_div(denominator / common)?);
        }
        if let Some((flat, scale)) = rest.without_unit_floor()? {
            return whole.plus(&flat.floor_div(mul(denominator, scale)?)?);
        }
        if leading < 0 {
            return whole.minus(&rest.times(-1)?.offset(denominator - 1)?.floor_div(denominator)?);
        }
        whole.plus(&Atom::Floor(Arc::new(Floor { denominator, numerator: rest })).into())
    }

    /// `self` modulo a positive `modulus`, from 0 to `modulus - 1`.
    pub fn modulo(&self, modulus: i128) -> Result<Self> {
        self.plus_times(&self.floor_div(modulus)?, -modulus)
    }

    /// If some floor has coefficient 1 or -1: `(flat, scale)` with `self = floor(flat / scale)`,
    /// where `flat` has that floor no more.
    pub(crate) fn without_unit_floor(&self) -> Result<Option<(Self, i128)>> {
        for (atom, sign) in self.terms.iter().rev() {
            let Atom::Floor(floor) = atom else { break };
            if sign.abs() == 1 {
                let scale = floor.denominator;
                let rest = self.plus_times(&atom.clone().into(), -sign)?.times(scale)?;
                let rounding = if *sign == 1 { 0 } else { scale - 1 };
                let flat = rest.plus_times(&floor.numerator, *sign)?.offset(rounding)?;
                return Ok(Some((flat, scale)));
            }
        }
        Ok(None)
    }

    /// Replaces `target` by `value` everywhere. `value` may itself use `target`.
    pub fn substitute(&self, target: &Atom, value: &Self) -> Result<Self> {
        let kept = self.terms.iter().filter(|(atom, _)| !atom.mentions(target));
        let mut result = Self { terms: kept.cloned().collect(), constant: self.constant };
        for (atom, coefficient) in self.terms.iter().filter(|(atom, _)| atom.mentions(target)) {
            result = result.plus_times(&atom.substitute(target, value)?, *coefficient)?;
        }
        Ok(result)
    }

    /// Replaces every variable at once.
    pub fn compose(&self, value_of: &impl Fn(Var) -> Self) -> Result<Self> {
        self.terms.iter().try_fold(Self::constant(self.constant), |sum, (atom, coefficient)| {
            let value = match atom {
                Atom::Var(var) => value_of(*var),
                Atom::Floor(floor) => {
                    floor.numerator.compose(value_of)?.floor_div(floor.denominator)?
                }
            };
            sum.plus_times(&value, *coefficient)
        })
    }

    /// Its value at `point`.
    pub fn evaluate(&self, point: &[i128]) -> Result<i128> {
        self.terms.iter().try_fold(self.constant, |sum, (atom, coefficient)| {
            add(sum, mul(atom.evaluate(point)?, *coefficient)?)
        })
    }

    /// Holds all its values when each variable lies in its own interval.
    pub fn interval(&self, range_of: &impl Fn(Var) -> Interval) -> Interval {
        let constant = Interval::new(self.constant, self.constant);
        self.terms.iter().fold(constant, |sum, (atom, coefficient)| {
            let range = match atom {
                Atom::Var(var) => range_of(*var),
                Atom::Floor(floor) => {
                    floor.numerator.interval(range_of).floor_div(floor.denominator)
                }
            };
            sum.plus(range.times(*coefficient))
        })
    }
}

impl fmt::Debug for Affine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (atom, coefficient) in &self.terms {
            match atom {
                Atom::Var(var) => write!(f, "{coefficient:+}*x{} ", var.0)?,
                Atom::Floor(floor) => {
                    write!(f, "{coefficient:+}*[({:?})/{}] ", floor.numerator, floor.denominator)?;
                }
            }
        }
        write!(f, "{:+}", self.constant)
    }
}
