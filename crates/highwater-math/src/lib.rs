//! Exact integer matrices, quasi-affine forms, quasi-polynomials, and sums and maxima over polytopes.
//!
//! All arithmetic is checked `i128`: a result is right, or it is [`Error::Overflow`]. The cost of
//! a sum or a maximum depends on the shape of the polytope, and not on how many points it holds.
//!
//! ```
//! use highwater_math::{Affine, Allowance, Polyhedron, QuasiPolynomial, Var};
//!
//! // The points of the triangle 0 <= j <= i < n.
//! let [n, i, j] = [0, 1, 2].map(|index| Affine::var(Var(index)));
//! let mut triangle = Polyhedron::default();
//! triangle.require(&j)?;
//! triangle.require(&i.minus(&j)?)?;
//! triangle.require(&n.minus(&i)?.offset(-1)?)?;
//!
//! let count = QuasiPolynomial::indicator(triangle).sum(&[Var(1), Var(2)], &mut Allowance::default())?;
//! assert_eq!(count.evaluate(&[1_000_000])?, 500_000_500_000);
//! # Ok::<(), highwater_math::Error>(())
//! ```

mod affine;
mod allowance;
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
/// [`Allowance`] under its first name.
pub use allowance::Allowance as Budget;
pub use allowance::Allowance;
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
    /// The [`Allowance`] is spent.
    #[error("the limit on work is reached")]
    WorkLimit,
    /// A variable has no value, a denominator is not positive, or a value is no integer.
    #[error("an expression has no integer value")]
    Undefined,
}

/// The result of exact arithmetic.
pub type Result<T> = std::result::Result<T, Error>;
