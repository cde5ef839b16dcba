//! Ways to free a variable from the floors that it occurs in.
//!
//! Sums and maxima eliminate a variable in closed form only when no floor uses it. Each way here
//! is a bijection between the points of a problem and those of a few simpler problems.

use crate::integer::gcd;
use crate::{Affine, Allowance, Atom, Floor, Interval, Polyhedron, Polynomial, Result, Var};

/// Up to this many cases are cheaper than a new variable.
pub(crate) const FEW_CASES: u128 = 6;

/// Lifting a floor and eliminating a variable can undo each other, so a branch may lift only
/// this often before it must split into cases.
pub(crate) const MAX_LIFTS: u32 = 8;

/// The variables of a polyhedron and a polynomial, and the floors that use them.
pub(crate) struct Inventory<'a> {
    pub vars: Vec<Var>,
    floors: Vec<&'a Atom>,
}

impl<'a> Inventory<'a> {
    pub fn new(domain: &'a Polyhedron, weight: &'a Polynomial) -> Self {
        let mut inventory = Self { vars: Vec::new(), floors: Vec::new() };
        domain.visit_atoms(&mut |atom| inventory.note(atom));
        weight.visit_atoms(&mut |atom| inventory.note(atom));
        inventory.vars.sort();
        inventory
    }

    pub fn note(&mut self, atom: &'a Atom) {
        match atom {
            Atom::Var(var) if !self.vars.contains(var) => self.vars.push(*var),
            Atom::Floor(_) if !self.floors.contains(&atom) => self.floors.push(atom),
            _ => {}
        }
    }

    pub fn in_floor(&self, var: Var) -> bool {
        self.floors.iter().any(|floor| floor.mentions(&Atom::Var(var)))
    }

    /// A variable that is not in use.
    pub fn fresh(&self) -> Var {
        Var(self.vars.iter().map(|var| var.0 + 1).max().unwrap_or(0))
    }

    /// The split with fewest cases that takes one of `vars` out of a floor.
    pub fn cheapest_split(&self, domain: &Polyhedron, vars: &[Var]) -> Option<Split> {
        let mut options = Vec::new();
        for &var in vars.iter().rev().filter(|&&var| self.in_floor(var)) {
            let period = self.direct_floors(var).fold(1, |period: i128, (_, floor)| {
                let denominator = floor.denominator();
                let own = denominator / gcd(denominator, floor.numerator().coefficient(var));
                period.saturating_mul(own / gcd(own, period))
            });
            options.push(Split::Residues(var, period));
            options.push(Split::Values(Atom::Var(var), domain.range(&Affine::var(var))?));
        }
        for &floor in &self.floors {
            if vars.iter().any(|&var| floor.mentions(&Atom::Var(var))) {
                options.push(Split::Values(floor.clone(), domain.range(&floor.clone().into())?));
            }
        }
        options.into_iter().min_by_key(|split| (split.count(), matches!(split, Split::Values(..))))
    }

    /// A floor that is worth a variable of its own: one of `vars` has a unit coefficient in it.
    pub fn liftable(&self, vars: &[Var]) -> Option<(&'a Atom, &'a Floor)> {
        vars.iter().rev().find_map(|&var| {
            self.direct_floors(var).find(|(_, floor)| floor.numerator().coefficient(var).abs() == 1)
        })
    }

    fn direct_floors(&self, var: Var) -> impl Iterator<Item = (&'a Atom, &'a Floor)> {
        self.floors.iter().filter_map(move |&atom| match atom {
            Atom::Floor(floor) if floor.numerator().coefficient(var) != 0 => Some((atom, &**floor)),
            _ => None,
        })
    }
}

/// A division of a problem into cases.
pub(crate) enum Split {
    /// `var = period * var + r` for each `r` below the period.
    Residues(Var, i128),
    /// Each value of an atom in a range that holds them all.
    Values(Atom, Interval),
}

/// One case: `target` is replaced by `value`.
#[derive(Clone)]
pub(crate) struct Case {
    pub target: Atom,
    pub value: Affine,
}

impl Split {
    pub fn count(&self) -> u128 {
        match self {
            Self::Residues(_, period) => period.unsigned_abs(),
            Self::Values(_, range) => range.width(),
        }
    }

    /// The variable that no case has any more.
    pub fn fixed_var(&self) -> Option<Var> {
        match self {
            Self::Values(Atom::Var(var), _) => Some(*var),
            _ => None,
        }
    }

    /// Pays for all cases at once, so that a hopeless split fails before it starts.
    pub fn for_each_case(
        &self,
        allowance: &mut Allowance,
        mut solve: impl FnMut(Case, &mut Allowance) -> Result<()>,
    ) -> Result<()> {
        let count = u64::try_from(self.count()).unwrap_or(u64::MAX);
        allowance.spend(count)?;
        for index in 0..i128::from(count) {
            let case = match self {
                Self::Residues(var, period) => Case {
                    target: Atom::Var(*var),
                    value: Affine::var(*var).times(*period)?.offset(index)?,
                },
                Self::Values(atom, range) => Case {
                    target: atom.clone(),
                    value: Affine::constant(range.low.unwrap_or(0) + index),
                },
            };
            solve(case, allowance)?;
        }
        Ok(())
    }
}

impl Case {
    /// The part of `domain` in this case. A floor keeps its meaning through a new constraint.
    pub fn domain(&self, domain: &Polyhedron) -> Result<Polyhedron> {
        let mut result = domain.substitute(&self.target, &self.value)?;
        if let Atom::Floor(floor) = &self.target {
            let (remainder, range) = floor.remainder(&self.value)?;
            result.require_in(&remainder, range)?;
        }
        Ok(result)
    }

    pub fn weight(&self, weight: &Polynomial) -> Result<Polynomial> {
        weight.substitute(&self.target, &self.value)
    }
}
