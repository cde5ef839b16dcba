//! The exact maximum of a piecewise quasi-polynomial over the integer points of polytopes.
//!
//! `partition` cuts a polytope into cells on each of which the function is one polynomial, and
//! `cell` maximises that. `envelope` does the same with some variables kept.

mod cell;
mod envelope;
mod partition;

pub use envelope::Envelope;

use crate::floors::{Case, MAX_LIFTS};
use crate::{Affine, Allowance, Polyhedron, Polynomial, QuasiPolynomial, Result, Var};

/// A greatest value, and a point that reaches it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Maximum {
    /// The value.
    pub value: i128,
    /// The values of `Var(0)`, `Var(1)`, and so on.
    pub point: Vec<i128>,
}

/// A part of a sum that is maximised.
#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    /// It must be an integer at every point.
    pub function: &'a QuasiPolynomial,
    /// A value that it never exceeds on the domain, if one is known.
    pub ceiling: Option<i128>,
}

/// Searches for values above the best that is known so far.
#[derive(Clone, Debug, Default)]
pub struct Maximizer {
    to_beat: Option<i128>,
    found: Option<Maximum>,
    /// Whether variables may lack bounds, so that signs must be proved without a box.
    is_symbolic: bool,
    /// How many of the first variables stay. If any do, each result is one of the `candidates`.
    kept: usize,
    candidates: Vec<Problem>,
}

impl Maximizer {
    /// A search that ignores values up to `known`.
    pub fn above(known: i128) -> Self {
        Self { to_beat: Some(known), ..Self::default() }
    }

    /// The maximum of the sum of `terms` on `domain`, a bounded set in the first `dimensions`
    /// variables, if it beats all that came before. It is quickest if the terms that vary most
    /// come first.
    pub fn improve(
        &mut self,
        terms: &[Term<'_>],
        domain: &Polyhedron,
        dimensions: usize,
        allowance: &mut Allowance,
    ) -> Result<Option<Maximum>> {
        let problem = Problem::new(domain.clone(), dimensions);
        self.bring_in(problem, partition::Backlog { terms, cases: &[] }, allowance)?;
        Ok(self.found.take())
    }
}

/// A polynomial to maximise, in variables that may have been changed or eliminated.
#[derive(Clone, Debug)]
struct Problem {
    domain: Polyhedron,
    objective: Polynomial,
    /// The caller's variables in terms of the present ones.
    origin: Vec<Affine>,
    lifts_left: u32,
}

impl Problem {
    /// The objective zero. The caller wants to know where the first `dimensions` variables end up.
    fn new(domain: Polyhedron, dimensions: usize) -> Self {
        let origin = (0..dimensions).map(|index| Affine::var(Var(index))).collect();
        Self { domain, objective: Polynomial::default(), origin, lifts_left: MAX_LIFTS }
    }

    fn in_case(&self, case: &Case) -> Result<Self> {
        let origin = self.origin.iter().map(|form| form.substitute(&case.target, &case.value));
        Ok(Self {
            domain: case.domain(&self.domain)?,
            objective: case.weight(&self.objective)?,
            origin: origin.collect::<Result<_>>()?,
            lifts_left: self.lifts_left,
        })
    }
}
