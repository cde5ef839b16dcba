//! Piecewise quasi-polynomials.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::integer::add;
use crate::sum::sum_piece;
use crate::{Affine, Allowance, Atom, Polyhedron, Polynomial, Result, Var};

/// A function on integer points: the sum of the polynomials whose polyhedra hold the point.
///
/// Pieces may overlap, so adding two functions needs no case split. The default is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QuasiPolynomial {
    pieces: BTreeMap<Polyhedron, Polynomial>,
}

impl QuasiPolynomial {
    /// One on `domain`, and zero elsewhere.
    pub fn indicator(domain: Polyhedron) -> Self {
        let piece = (!domain.is_plainly_empty()).then(|| (domain, Polynomial::constant(1)));
        Self { pieces: piece.into_iter().collect() }
    }

    /// Its pieces, which may overlap.
    pub fn pieces(&self) -> impl Iterator<Item = (&Polyhedron, &Polynomial)> {
        self.pieces.iter()
    }

    /// Whether it has no piece. Pieces that differ may still cancel.
    pub fn is_plainly_zero(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Adds `weight` on `domain`.
    pub fn add_piece(&mut self, domain: Polyhedron, weight: Polynomial) -> Result<()> {
        if weight.is_zero() || domain.is_plainly_empty() {
            return Ok(());
        }
        match self.pieces.entry(domain) {
            Entry::Vacant(entry) => {
                entry.insert(weight);
            }
            Entry::Occupied(mut entry) => {
                *entry.get_mut() = entry.get().plus_times(&weight, 1)?;
                if entry.get().is_zero() {
                    entry.remove();
                }
            }
        }
        Ok(())
    }

    /// Adds `other * factor`.
    pub fn add_times(&mut self, other: &Self, factor: i128) -> Result<()> {
        other.pieces().try_for_each(|(domain, weight)| {
            self.add_piece(domain.clone(), Polynomial::default().plus_times(weight, factor)?)
        })
    }

    /// Replaces `var` by `value` everywhere.
    pub fn substitute(&self, var: Var, value: &Affine) -> Result<Self> {
        let (atom, mut result) = (Atom::Var(var), Self::default());
        for (domain, weight) in self.pieces() {
            result.add_piece(domain.substitute(&atom, value)?, weight.substitute(&atom, value)?)?;
        }
        Ok(result)
    }

    /// The sum over all values of `vars`, as a function of the other variables.
    pub fn sum(&self, vars: &[Var], allowance: &mut Allowance) -> Result<Self> {
        let mut result = Self::default();
        for (domain, weight) in self.pieces() {
            sum_piece(domain.clone(), weight.clone(), vars, allowance, &mut result)?;
        }
        Ok(result)
    }

    /// At `var = x`, the sum of this function's values at all `var < x`.
    pub fn sum_before(&self, var: Var, allowance: &mut Allowance) -> Result<Self> {
        let mut last = var;
        self.visit_vars(&mut |used| last = last.max(used));
        let earlier = Var(last.0 + 1);
        let mut before = Polyhedron::default();
        before.require(&Affine::var(var).minus(&Affine::var(earlier))?.offset(-1)?)?;
        let mut result = Self::default();
        for (domain, weight) in self.substitute(var, &Affine::var(earlier))?.pieces {
            sum_piece(domain.intersect(&before), weight, &[earlier], allowance, &mut result)?;
        }
        Ok(result)
    }

    /// Its value at `point`.
    pub fn evaluate(&self, point: &[i128]) -> Result<i128> {
        self.pieces().try_fold(0, |sum, (domain, weight)| {
            if domain.contains(point)? { add(sum, weight.evaluate(point)?) } else { Ok(sum) }
        })
    }

    pub(crate) fn visit_vars(&self, visit: &mut impl FnMut(Var)) {
        let mut visit_atom = |atom: &Atom| {
            if let Atom::Var(var) = atom {
                visit(*var);
            }
        };
        for (domain, weight) in self.pieces() {
            domain.visit_atoms(&mut visit_atom);
            weight.visit_atoms(&mut visit_atom);
        }
    }
}
