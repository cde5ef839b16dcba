//! The sum and the greatest prefix of a stretch of a run, as polynomials in the open symbols.

use highwater_math::{Affine, Allowance, Atom, Error, Polynomial, Result, Var};

use super::Heights;
use super::region::{Position, Region, narrow};

/// The work of one operation on polynomials, in units of one leaf's evaluation.
const POLYNOMIAL_COST: u64 = 16;

/// How far ahead a change of sign is looked for.
const HORIZON: i64 = 1 << 32;

/// A number of values. Most are fixed, and then no polynomial is made.
#[derive(Clone, Debug)]
enum Count {
    Fixed(i128),
    Varying(Polynomial),
}

impl From<Polynomial> for Count {
    fn from(polynomial: Polynomial) -> Self {
        polynomial.as_constant().map_or(Self::Varying(polynomial), Self::Fixed)
    }
}

impl Count {
    fn to_polynomial(&self) -> Polynomial {
        match self {
            Self::Fixed(value) => Polynomial::constant(*value),
            Self::Varying(polynomial) => polynomial.clone(),
        }
    }

    fn plus(&self, other: &Self) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Fixed(a), Self::Fixed(b)) => {
                Self::Fixed(a.checked_add(*b).ok_or(Error::Overflow)?)
            }
            (Self::Fixed(0), only) | (only, Self::Fixed(0)) => only.clone(),
            _ => self.to_polynomial().plus_times(&other.to_polynomial(), 1)?.into(),
        })
    }

    /// `position * factor`.
    fn product(position: &Position, factor: i128) -> Result<Self> {
        Ok(match position.as_fixed() {
            _ if factor == 0 => Self::Fixed(0),
            Some(value) => Self::Fixed(factor.checked_mul(value.into()).ok_or(Error::Overflow)?),
            None => Self::Varying(Polynomial::from(&position.to_form()?.times(factor)?)),
        })
    }
}

/// The greatest prefix is the greatest of `peak` and `rivals`. No prefix is left out, so it is
/// never below 0 or below `total`.
#[derive(Clone, Debug)]
pub(super) struct Summary {
    total: Count,
    peak: i128,
    rivals: Vec<Polynomial>,
}

impl Default for Summary {
    fn default() -> Self {
        Self { total: Count::Fixed(0), peak: 0, rivals: Vec::new() }
    }
}

impl Summary {
    /// The figures, once no symbol is open.
    pub fn into_heights(self) -> Result<Heights> {
        match self.total {
            Count::Fixed(last) if self.rivals.is_empty() => Ok(Heights { last, peak: self.peak }),
            _ => Err(Error::Undefined),
        }
    }

    /// Adds one operation at the end.
    #[inline]
    pub fn step(&mut self, change: i128, allowance: &mut Allowance) -> Result<()> {
        if change != 0 {
            self.total = self.total.plus(&Count::Fixed(change))?;
        }
        if change > 0 { self.offer(self.total.clone(), allowance) } else { Ok(()) }
    }

    /// Adds another stretch at the end.
    pub fn append(&mut self, next: &Self, allowance: &mut Allowance) -> Result<()> {
        if next.peak > 0 {
            self.offer(self.total.plus(&Count::Fixed(next.peak))?, allowance)?;
        }
        for rival in &next.rivals {
            self.offer(self.total.plus(&Count::Varying(rival.clone()))?, allowance)?;
        }
        self.total = self.total.plus(&next.total)?;
        Ok(())
    }

    /// Takes a prefix into account, unless a known one is plainly never below it.
    fn offer(&mut self, prefix: Count, allowance: &mut Allowance) -> Result<()> {
        let prefix = match prefix {
            Count::Fixed(value) => {
                self.peak = self.peak.max(value);
                return Ok(());
            }
            Count::Varying(prefix) => prefix,
        };
        allowance.spend(POLYNOMIAL_COST * (1 + self.rivals.len() as u64))?;
        if has_sign(&prefix.plus_times(&Polynomial::constant(self.peak), -1)?, -1) {
            return Ok(());
        }
        for index in (0..self.rivals.len()).rev() {
            let lead = prefix.plus_times(&self.rivals[index], -1)?;
            if has_sign(&lead, -1) {
                return Ok(());
            } else if has_sign(&lead, 1) {
                self.rivals.swap_remove(index);
            }
        }
        self.rivals.push(prefix);
        Ok(())
    }

    fn prefixes(&self) -> impl Iterator<Item = Polynomial> + '_ {
        self.rivals.iter().cloned().chain([Polynomial::constant(self.peak)])
    }

    fn as_fixed(&self) -> Option<i128> {
        match self.total {
            Count::Fixed(total) if self.rivals.is_empty() => Some(total),
            _ => None,
        }
    }

    /// Confines `symbol` so that, as this block is repeated along it, each of the block's
    /// prefixes is greatest in the first or in the last repetition.
    pub fn keep_monotone(
        &self,
        symbol: Var,
        region: &mut Region,
        allowance: &mut Allowance,
    ) -> Result<()> {
        if self.as_fixed().is_some() {
            return Ok(());
        }
        let total = self.total.to_polynomial();
        for prefix in self.prefixes() {
            allowance.spend(4 * POLYNOMIAL_COST)?;
            let rise = prefix.difference(symbol)?.plus_times(&total, 1)?;
            let is_monotone = has_sign(&rise, 1) || has_sign(&rise, -1);
            if !is_monotone && !has_sign(&rise.difference(symbol)?, 1) {
                keep_sign(&rise, symbol, region, allowance)?;
            }
        }
        Ok(())
    }

    /// This block once for each value of `symbol` from 0 to `last`.
    pub fn repeated(
        &self,
        symbol: Var,
        last: &Position,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let mut whole = Self::default();
        if let Some(total) = self.as_fixed() {
            whole.total = Count::product(&last.offset(1)?, total)?;
            let before_peak = Count::product(last, total.max(0))?;
            whole.offer(before_peak.plus(&Count::Fixed(self.peak))?, allowance)?;
            return Ok(whole);
        }
        let (atom, last) = (Atom::Var(symbol), last.to_form()?);
        let before = self.total.to_polynomial().antidifference(symbol)?;
        whole.total = before.substitute(&atom, &last.clone().offset(1)?)?.into();
        for prefix in self.prefixes() {
            allowance.spend(8 * POLYNOMIAL_COST)?;
            let height = before.plus_times(&prefix, 1)?;
            for end in [&Affine::default(), &last] {
                whole.offer(height.substitute(&atom, end)?.into(), allowance)?;
            }
        }
        Ok(whole)
    }
}

/// Whether every coefficient has this sign. No symbol is negative, so no value has the other.
fn has_sign(polynomial: &Polynomial, sign: i128) -> bool {
    polynomial.terms().all(|(_, coefficient)| coefficient.signum() == sign)
}

/// Confines the region to where `rise` keeps its sign. If it is not linear, its other symbols are
/// held at 0, so their loops are walked.
fn keep_sign(
    rise: &Polynomial,
    symbol: Var,
    region: &mut Region,
    allowance: &mut Allowance,
) -> Result<()> {
    let (mut linear, mut others) = (Some(Position::fixed(0)), Vec::new());
    for (atoms, coefficient) in rise.terms() {
        let term = match atoms {
            [] => Some(Position::fixed(1)),
            [Atom::Var(var)] => Some(Position::symbol(*var)),
            _ => None,
        };
        let sum = linear.zip(term).map(|(sum, term)| sum.plus(&term, narrow(coefficient)?));
        linear = sum.transpose()?;
        others.extend(atoms.iter().filter(|&atom| *atom != Atom::Var(symbol)));
    }
    if let Some(linear) = linear {
        return region.decide(linear).map(|_| ());
    }
    let mut alone = rise.clone();
    for atom in others {
        if let Atom::Var(var) = atom {
            region.confine(&Position::symbol(*var), None, Some(0))?;
            alone = alone.substitute(atom, &Affine::default())?;
        }
    }
    let reach = sign_lasts(&alone, symbol, allowance)?;
    region.confine(&Position::symbol(symbol), None, Some(reach.into()))
}

/// A value of `symbol`, its only one, up to which `polynomial` is all negative or never so.
fn sign_lasts(polynomial: &Polynomial, symbol: Var, allowance: &mut Allowance) -> Result<i64> {
    if has_sign(polynomial, 1) || polynomial.as_constant().is_some() {
        return Ok(HORIZON);
    }
    allowance.spend(8 * POLYNOMIAL_COST)?;
    let is_negative = |at: i64| Ok(polynomial.evaluate(&vec![at.into(); symbol.0 + 1])? < 0);
    let starts_negative: bool = is_negative(0)?;
    // It is monotone up to here, so it changes its sign at most once.
    let mut past = sign_lasts(&polynomial.difference(symbol)?, symbol, allowance)? + 2;
    let mut reach = 0;
    while past - reach > 1 {
        let middle = reach + (past - reach) / 2;
        *(if is_negative(middle) == Ok(starts_negative) { &mut reach } else { &mut past }) = middle;
    }
    Ok(reach)
}
