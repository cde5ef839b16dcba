//! Why an operation on sets has no result.

use highwater_model::{Cause, Halt, Refusal, Span};

/// Why an operation on sets has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The [`Context`](crate::Context)'s cap on work is reached.
    #[error("the limit on work is reached")]
    WorkLimit,
    /// The operands have different dimensions or different contexts.
    #[error("the operands of a set operation do not fit together")]
    Mismatch,
    /// A text is not in isl's notation.
    #[error("this is not a set or a relation in isl's notation")]
    Notation,
    /// Counting failed.
    #[error(transparent)]
    Math(#[from] highwater_math::Error),
    /// isl reported this.
    #[error("isl failed: {0}")]
    Isl(String),
    /// A result failed its proof, which is a bug.
    #[error("{0} fails its proof")]
    Disproved(String),
}

/// The result of an operation on sets.
pub type Result<T> = std::result::Result<T, Error>;

impl From<Halt> for Error {
    fn from(_: Halt) -> Self {
        Self::WorkLimit
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Disproved(_) | Error::Mismatch => Self::internal(error, Span::default()),
            _ => Self::new(Cause::Limit, error.to_string(), Span::default()),
        }
    }
}
