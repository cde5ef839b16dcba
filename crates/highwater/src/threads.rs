//! The threads that commands run on.

use std::sync::LazyLock;

use highwater_model::Budget;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::{Error, Result};

/// Analyses recurse over nested loops and expressions, as deep as the front end admits.
const STACK_BYTES: usize = 256 << 20;

static POOL: LazyLock<std::result::Result<ThreadPool, ThreadPoolBuildError>> =
    LazyLock::new(|| ThreadPoolBuilder::new().stack_size(STACK_BYTES).build());

/// Runs `task`, and all that it starts, on stacks that are deep enough for any kernel.
pub fn with_deep_stacks<T: Send>(task: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = POOL.as_ref();
    pool.map_err(|error| Error::plain(format!("cannot start threads: {error}")))?.install(task)
}

/// Runs two tasks at once, each on half of `budget`.
pub fn both<A: Send, B: Send>(
    budget: &Budget,
    first: impl FnOnce(&Budget) -> A + Send,
    second: impl FnOnce(&Budget) -> B + Send,
) -> (A, B) {
    let halves = budget.split(2);
    rayon::join(|| first(&halves[0]), || second(&halves[1]))
}
