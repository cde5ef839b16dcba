//! Safe handles on isl's sets and maps.
//!
//! Dimensions have positions and no names, so no user's identifier reaches isl. A size that stays
//! a name is a dimension like any other. Every handle borrows its [`Context`], which cannot be
//! shared between threads.

pub(crate) mod ast;
mod ast_handles;
mod context;
mod convert;
mod function;
mod map;
mod named;
mod pieces;
mod set;

pub use context::Context;

pub use function::Function;
pub use map::Map;
pub use named::{Constraint, Relation, Scheduler, compute_schedule, parse_relations};
pub use set::Set;

use crate::{Error, Result};

impl From<isl_rs::LibISLError> for Error {
    /// The bindings keep an error's kind private, and give none for a test that was cut short.
    fn from(error: isl_rs::LibISLError) -> Self {
        let text = error.to_string();
        if text.starts_with("[Quota]") || text.contains("isl_bool") {
            Self::WorkLimit
        } else {
            Self::Isl(text)
        }
    }
}

fn position(index: usize) -> Result<u32> {
    u16::try_from(index).map(u32::from).map_err(|_| Error::Mismatch)
}
