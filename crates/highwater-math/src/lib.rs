//! Exact integer matrices, quasi-affine forms, quasi-polynomials, and sums and maxima over polytopes.
//!
//! All arithmetic is checked `i128`: a result is right, or it is [`Error::Overflow`]. The cost of
//! a sum or a maximum depends on the shape of the polytope, and not on how many points it holds.
//!
//! ```
//! use highwater_math::{Affine, Budget, Polyhedron, QuasiPolynomial, Var};
//!
//! // The points of the triangle 0 <= j <= i < n.
//! let [n, i, j] = [0, 1, 2].map(|index| Affine::var(Var(index)));
//! let mut triangle = Polyhedron::default();
//! triangle.require(&j)?;
//! triangle.require(&i.minus(&j)?)?;
//! triangle.require(&n.minus(&i)?.offset(-1)?)?;
//!
//! let count = QuasiPolynomial::indicator(triangle).sum(&[Var(1), Var(2)], &mut Budget::default())?;
//! assert_eq!(count.evaluate(&[1_000_000])?, 500_000_500_000);
//! # Ok::<(), highwater_math::Error>(())
//! ```

mod affine;
mod floors;
mod formula;
mod integer;
mod matrix;
mod maximum;
mod polyhedron;
mod polynomial;
mod projection;
mod quasi;
mod sum;

pub use affine::{Affine, Atom, Floor, Var};
pub use formula::{Formula, Notation};
pub use integer::{Interval, gcd};
pub use matrix::{Hermite, Matrix, Smith};
pub use maximum::{Envelope, Maximizer, Maximum, Term};
pub use polyhedron::Polyhedron;
pub use polynomial::Polynomial;
pub use quasi::QuasiPolynomial;

/// Why a computation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number does not fit in 128 bits.
    #[error("a count does not fit in 128 bits")]
    Overflow,
    /// A sum or a maximum runs over infinitely many points.
    #[error("a set has no bound")]
    Unbounded,
    /// The [`Budget`] is spent.
    #[error("the limit on case splits is reached")]
    WorkLimit,
    /// A variable has no value, a denominator is not positive, or a value is no integer.
    #[error("an expression has no integer value")]
    Undefined,
}

/// The result of exact arithmetic.
pub type Result<T> = std::result::Result<T, Error>;

/// Caps work by a count of case splits, so that a refusal does not depend on the machine.
#[derive(Clone, Debug)]
pub struct Budget {
    left: u64,
}

impl Budget {
    /// A budget of `steps` case splits.
    pub fn new(steps: u64) -> Self {
        Self { left: steps }
    }

    /// The steps that remain.
    pub fn left(&self) -> u64 {
        self.left
    }

    /// Takes `steps` from the budget, or fails if fewer remain.
    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.left = self.left.checked_sub(steps).ok_or(Error::WorkLimit)?;
        Ok(())
    }
}

impl Default for Budget {
    /// Enough for several seconds of work.
    fn default() -> Self {
        Self::new(2_000_000)
    }
}
