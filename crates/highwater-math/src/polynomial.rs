//! Polynomials in variables and floors, with rational coefficients.

use crate::integer::{add, floor_div, gcd, mul};
use crate::{Affine, Atom, Error, Interval, Result, Var};

/// A sorted product of atoms, in which a power repeats its atom.
type Monomial = Vec<Atom>;

/// A polynomial in [`Atom`]s with rational coefficients.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial {
    /// Sorted by monomial. No coefficient is zero.
    terms: Vec<(Monomial, i128)>,
    /// Positive, and coprime with the coefficients.
    denominator: i128,
}

impl Default for Polynomial {
    fn default() -> Self {
        Self::constant(0)
    }
}

impl From<&Affine> for Polynomial {
    fn from(form: &Affine) -> Self {
        let mut result = Self::constant(form.constant);
        result.terms.extend(form.terms.iter().map(|(atom, factor)| (vec![atom.clone()], *factor)));
        result
    }
}

impl Polynomial {
    /// An integer.
    pub fn constant(value: i128) -> Self {
        Self {
            terms: (value != 0).then(|| (Vec::new(), value)).into_iter().collect(),
            denominator: 1,
        }
    }

    fn from_terms(mut unsorted: Vec<(Monomial, i128)>, denominator: i128) -> Result<Self> {
        unsorted.sort_by(|a, b| a.0.cmp(&b.0));
        let mut terms: Vec<(Monomial, i128)> = Vec::with_capacity(unsorted.len());
        for (monomial, coefficient) in unsorted {
            match terms.last_mut() {
                Some(last) if last.0 == monomial => last.1 = add(last.1, coefficient)?,
                _ => terms.push((monomial, coefficient)),
            }
        }
        terms.retain(|term| term.1 != 0);
        let common = terms.iter().fold(denominator, |common, term| gcd(common, term.1));
        terms.iter_mut().for_each(|term| term.1 = floor_div(term.1, common));
        Ok(Self { terms, denominator: floor_div(denominator, common) })
    }

    /// The products of atoms and their coefficients, whose sum over
    /// [`denominator`](Self::denominator) is the polynomial.
    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i128)> {
        self.terms.iter().map(|(monomial, coefficient)| (monomial.as_slice(), *coefficient))
    }

    /// The least common denominator of its coefficients.
    pub fn denominator(&self) -> i128 {
        self.denominator
    }

    /// Whether it has no term.
    pub fn is_zero(&self) -> bool {
        self.terms.is_empty()
    }

    /// Its value, if it is an integer constant.
    pub fn as_constant(&self) -> Option<i128> {
        self.numerator_form()?.as_constant().filter(|_| self.denominator == 1)
    }

    /// The polynomial times its denominator, if its degree is at most one.
    pub(crate) fn numerator_form(&self) -> Option<Affine> {
        let mut form = Affine::default();
        for (monomial, coefficient) in &self.terms {
            match monomial.as_slice() {
                [] => form.constant = *coefficient,
                [atom] => form.terms.push((atom.clone(), *coefficient)),
                _ => return None,
            }
        }
        Some(form)
    }

    pub(crate) fn visit_atoms<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        self.terms.iter().flat_map(|term| &term.0).for_each(|atom| atom.visit(visit));
    }

    /// `self + other * factor`.
    pub fn plus_times(&self, other: &Self, factor: i128) -> Result<Self> {
        let common = gcd(self.denominator, other.denominator);
        let own_scale = floor_div(other.denominator, common);
        let other_scale = mul(floor_div(self.denominator, common), factor)?;
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        for (source, scale) in [(self, own_scale), (other, other_scale)] {
            for (monomial, coefficient) in &source.terms {
                terms.push((monomial.clone(), mul(*coefficient, scale)?));
            }
        }
        Self::from_terms(terms, mul(self.denominator, own_scale)?)
    }

    /// `self * other`.
    pub fn times(&self, other: &Self) -> Result<Self> {
        let mut terms = Vec::with_capacity(self.terms.len() * other.terms.len());
        for (left, a) in &self.terms {
            for (right, b) in &other.terms {
                let mut monomial = [left.as_slice(), right].concat();
                monomial.sort();
                terms.push((monomial, mul(*a, *b)?));
            }
        }
        Self::from_terms(terms, mul(self.denominator, other.denominator)?)
    }

    /// Replaces `target` by `value` everywhere. `value` may itself use `target`.
    pub fn substitute(&self, target: &Atom, value: &Affine) -> Result<Self> {
        let mut terms = Vec::with_capacity(self.terms.len());
        for (monomial, coefficient) in &self.terms {
            let kept = monomial.iter().filter(|atom| !atom.mentions(target)).cloned().collect();
            let mut product = Self { terms: vec![(kept, *coefficient)], denominator: 1 };
            for atom in monomial.iter().filter(|atom| atom.mentions(target)) {
                product = product.times(&Self::from(&atom.substitute(target, value)?))?;
            }
            terms.append(&mut product.terms);
        }
        Self::from_terms(terms, self.denominator)
    }

    /// How much it grows when `var` grows by one.
    pub fn difference(&self, var: Var) -> Result<Self> {
        self.substitute(&Atom::Var(var), &Affine::var(var).offset(1)?)?.plus_times(self, -1)
    }

    /// The polynomial that is zero where `var` is, and whose [`difference`](Self::difference) is
    /// this one. `var` must be in no floor.
    ///
    /// The integral has the right leading terms, so what it leaves over has a lower degree.
    pub fn antidifference(&self, var: Var) -> Result<Self> {
        let atom = Atom::Var(var);
        let (mut result, mut rest) = (Self::default(), self.clone());
        while !rest.is_zero() {
            let power = |monomial: &Monomial| monomial.iter().filter(|a| **a == atom).count();
            let degree = rest.terms.iter().map(|term| power(&term.0)).max().unwrap_or(0);
            let leading = rest.terms.iter().filter(|term| power(&term.0) == degree).cloned();
            let denominator = mul(rest.denominator, degree as i128 + 1)?;
            let integral = Self { terms: leading.collect(), denominator }
                .times(&Self::from(&Affine::var(var)))?;
            rest = rest.plus_times(&integral.difference(var)?, -1)?;
            result = result.plus_times(&integral, 1)?;
        }
        Ok(result)
    }

    /// Its value at `point`, which must be an integer.
    pub fn evaluate(&self, point: &[i128]) -> Result<i128> {
        let mut sum = 0;
        for (monomial, coefficient) in &self.terms {
            let mut product = *coefficient;
            for atom in monomial {
                product = mul(product, atom.evaluate(point)?)?;
            }
            sum = add(sum, product)?;
        }
        (sum % self.denominator == 0).then(|| sum / self.denominator).ok_or(Error::Undefined)
    }

    /// Holds the polynomial times its denominator, for variables in a box. It is expanded at the
    /// box's least corner, so the slack shrinks with the square of the box's width.
    pub(crate) fn numerator_interval(&self, ranges: &[(Var, i128, i128)]) -> Option<Interval> {
        let mut shifted = Self { terms: self.terms.clone(), denominator: 1 };
        for &(var, low, _) in ranges {
            shifted =
                shifted.substitute(&Atom::Var(var), &Affine::var(var).offset(low).ok()?).ok()?;
        }
        let mut total = Interval::new(0, 0);
        for (monomial, coefficient) in &shifted.terms {
            let mut greatest = 1;
            for atom in monomial {
                let (_, low, high) = ranges.iter().find(|range| Atom::Var(range.0) == *atom)?;
                greatest = mul(greatest, high.checked_sub(*low)?).ok()?;
            }
            let least = i128::from(monomial.is_empty());
            total = total.plus(Interval::new(least, greatest).times(*coefficient));
        }
        Some(total)
    }
}
