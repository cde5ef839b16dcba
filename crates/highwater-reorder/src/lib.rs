//! Legal loop transformations, and schedulers.
//!
//! Every transformation takes a kernel to a kernel. [`transform`] applies [`Step`]s,
//! [`parallelize`] finds parallel loops, and [`buffer_streams`] gives streams
//! their line buffers. A [`Program`] is what they all work on.
//!
//! ```
//! use highwater_model::{Builder, Scope, Type};
//! use highwater_reorder::{Step, transform};
//!
//! let mut builder = Builder::new("stages");
//! let middle = builder.array("middle", Type::FLOAT, [100], Scope::Local);
//! let out = builder.array("out", Type::FLOAT, [100], Scope::Parameter);
//! builder.for_range("i", 0, 100, |builder, i| builder.assign(middle.at([i.clone()]), i));
//! builder.for_range("i", 0, 100, |builder, i| {
//!     builder.assign(out.at([i.clone()]), middle.at([i]));
//! });
//! let kernel = builder.finish()?;
//!
//! let fused = transform(&kernel, &Step::parse_all("fuse L1 L2")?)?;
//! assert_eq!(highwater_polyhedral::analyze(&fused)?.variables[0].peak, 1);
//! assert!(transform(&kernel, &Step::parse_all("reverse L2; fuse L1 L2")?).is_err());
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod band;
mod dependences;
mod direct;
mod generate;
mod graph;
mod legality;
mod moves;
pub mod notation;
mod parallel;
mod partial_order;
mod pragmas;
mod private;
mod program;
mod schedule;
mod steps;
mod streams;
mod tree;

pub use dependences::{Dependence, DependenceKind, Direction, Distances};
pub use direct::DirectDependence;
use highwater_model::{Budget, Fallback, Kernel, Refusal};
use highwater_polyhedral::Context;
pub use moves::LoopPair;
pub use parallel::{
    Algorithm, Computability, Marking, Parallelized, Recurrence, decompose, parallelize,
    parallelize_within,
};
pub use partial_order::PartialOrder;
pub use program::{Instruction, LoopInfo, Program, Reference, Sizes};
pub use steps::Step;
pub use streams::{buffer_streams, buffer_streams_within};
pub use tree::Timing;

/// An attempt with the sizes as names gets one of so many parts of a budget.
const PARTS_FOR_NAMES: usize = 96;

/// `kernel` after `steps`, each of which must be legal.
///
/// The result keeps the sizes as names if the steps are legal for all their values. If not, it
/// holds only for the present values, and has them pinned.
pub fn transform(kernel: &Kernel, steps: &[Step]) -> Result<Kernel, Refusal> {
    transform_within(kernel, steps, &Budget::default())
}

/// As [`transform`], at the cost of `budget`.
pub fn transform_within(
    kernel: &Kernel,
    steps: &[Step],
    budget: &Budget,
) -> Result<Kernel, Refusal> {
    if steps.is_empty() {
        return Ok(kernel.clone());
    }
    for_most_sizes_within(kernel, budget, |mut program| {
        steps.iter().try_for_each(|step| program.apply(step))?;
        program.generate()
    })
}

/// Runs `attempt` with the sizes as names and, if that fails, with their values.
pub fn for_most_sizes<T>(
    kernel: &Kernel,
    attempt: impl Fn(Program<'_>) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    for_most_sizes_within(kernel, &Budget::default(), attempt)
}

/// As [`for_most_sizes`], at the cost of `budget`. Names are a gain that a command can do without,
/// so they get a small part of it.
pub fn for_most_sizes_within<T>(
    kernel: &Kernel,
    budget: &Budget,
    attempt: impl Fn(Program<'_>) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let context = Context::within(budget)?;
    let fixed = Program::new(&context, kernel, Sizes::Values)?;
    if fixed.may_keep_names() {
        let context = Context::within(&budget.share(PARTS_FOR_NAMES).for_search())?;
        match Program::new(&context, kernel, Sizes::Names).and_then(&attempt).recoverable()? {
            Ok(result) => return Ok(result),
            Err(refusal) => tracing::info!("the sizes cannot stay names: {refusal}"),
        }
    }
    attempt(fixed)
}
