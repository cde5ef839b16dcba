//! Safe handles on isl's sets and maps.
//!
//! Dimensions have positions and no names, so no user's identifier reaches isl. A size that stays
//! a name is a dimension like any other. Every handle borrows its [`Context`], which cannot be
//! shared between threads.

pub(crate) mod ast;
mod convert;
mod function;
mod map;
mod named;
mod pieces;
mod set;

use std::marker::PhantomData;

pub use function::Function;
pub use map::Map;
pub use named::{Constraint, Relation, Scheduler, compute_schedule, parse_relations};
pub use set::Set;

use crate::{Error, Result};

/// isl's value for "report errors to the caller and print nothing".
const ON_ERROR_CONTINUE: i32 = 1;

/// Owns sets and maps, and caps the work on them. Use one for each task.
///
/// ```compile_fail
/// fn share(context: &highwater_polyhedral::Context) {
///     std::thread::scope(|scope| drop(scope.spawn(|| context.renew_work())));
/// }
/// ```
pub struct Context {
    raw: isl_rs::Context,
    one_thread: PhantomData<*const ()>,
}

impl Context {
    /// The default cap on isl's elementary steps: some seconds of work.
    pub const WORK_LIMIT: u64 = 40_000_000;

    /// A context with the default cap on work.
    pub fn new() -> Result<Self> {
        Self::with_work_limit(Self::WORK_LIMIT)
    }

    /// A context whose operations fail with [`Error::WorkLimit`] after `steps` elementary steps.
    pub fn with_work_limit(steps: u64) -> Result<Self> {
        let raw = isl_rs::Context::alloc();
        isl_rs::Options::set_on_error(&raw, ON_ERROR_CONTINUE)?;
        raw.set_max_operations(steps.max(1));
        Ok(Self { raw, one_thread: PhantomData })
    }

    /// Starts the count of steps again.
    pub fn renew_work(&self) {
        self.raw.reset_operations();
        self.raw.reset_error();
    }

    fn set_space(&self, dimensions: usize) -> Result<isl_rs::Space> {
        Ok(isl_rs::Space::set_alloc(&self.raw, 0, position(dimensions)?)?)
    }

    /// isl does not check that two operands have one context.
    fn require_same(&self, other: &Self) -> Result<()> {
        if std::ptr::eq(self, other) { Ok(()) } else { Err(Error::Mismatch) }
    }
}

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
