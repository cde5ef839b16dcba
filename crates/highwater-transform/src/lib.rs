//! Legal loop transformations, a search for the order that needs least memory, and schedulers.
//!
//! Every transformation takes a kernel to a kernel. [`transform`] applies [`Step`]s, [`explore`]
//! searches for them, [`parallelize`] finds parallel loops, and [`buffer_streams`] gives streams
//! their line buffers. A [`Program`] is what they all work on.
//!
//! ```
//! use highwater_model::{Builder, Scope, Type};
//! use highwater_transform::{Step, transform};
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
mod explore;
mod generate;
mod graph;
mod legality;
pub mod notation;
mod parallel;
mod private;
mod program;
mod schedule;
mod steps;
mod streams;
mod tree;

pub use dependences::{Dependence, DependenceKind, Direction, Distances};
pub use explore::{Exploration, Limits, Stop, explore, owned_bytes};
use highwater_model::{Fallback, Kernel, Refusal};
use highwater_polyhedral::Context;
pub use parallel::{Algorithm, Computability, Parallelized, Recurrence, decompose, parallelize};
pub use program::{Instruction, LoopInfo, Program, Reference, Sizes};
pub use steps::Step;
pub use streams::buffer_streams;
pub use tree::Timing;

/// `kernel` after `steps`, each of which must be legal.
///
/// The result keeps the sizes as names if the steps are legal for all their values. If not, it
/// holds only for the present values, and has them pinned.
pub fn transform(kernel: &Kernel, steps: &[Step]) -> Result<Kernel, Refusal> {
    if steps.is_empty() {
        return Ok(kernel.clone());
    }
    for_most_sizes(kernel, |mut program| {
        steps.iter().try_for_each(|step| program.apply(step))?;
        program.generate()
    })
}

/// Runs `attempt` with the sizes as names and, if that fails, with their values.
pub fn for_most_sizes<T>(
    kernel: &Kernel,
    attempt: impl Fn(Program<'_>) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let context = Context::new()?;
    let fixed = Program::new(&context, kernel, Sizes::Values)?;
    if fixed.may_keep_names() {
        let context = Context::with_work_limit(Context::WORK_LIMIT / 8)?;
        match Program::new(&context, kernel, Sizes::Names).and_then(&attempt).recoverable()? {
            Ok(result) => return Ok(result),
            Err(refusal) => tracing::info!("the sizes cannot stay names: {refusal}"),
        }
    }
    attempt(fixed)
}
