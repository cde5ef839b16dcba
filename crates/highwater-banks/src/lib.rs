//! Simulates the energy of a banked memory, and lays a loop kernel out so that banks can sleep.
//!
//! [`simulate`] prices a kernel as it is written. [`optimize`] reorders its loops and places its
//! arrays, after Chen, Kandemir, Saputra and Irwin (2003), and its [`Plan`] can be written as C.
//!
//! ```
//! use highwater_banks::{Memory, Strategy, optimize};
//! use highwater_model::{Builder, Scope, Type};
//!
//! // Every column of a row-major array visits every bank.
//! let mut builder = Builder::new("columns");
//! let a = builder.array("A", Type::DOUBLE, [256, 256], Scope::Global);
//! builder.for_range("j", 0, 256, |builder, j| {
//!     builder.for_range("i", 1, 256, |builder, i| {
//!         builder.assign(a.at([i.clone(), j.clone()]), a.at([i - 1, j]));
//!     });
//! });
//!
//! let memory = Memory::new(8, Some(64 << 10));
//! let plan = optimize(&builder.finish()?, &memory, Strategy::Locality, &|_| {})?;
//! assert_eq!(plan.decompositions, [[[0, 1]]]);
//! assert!(plan.after.energy_nj < 0.7 * plan.before.energy_nj);
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod arrays;
mod conversion;
mod emit;
mod layout;
mod locality;
mod memory;
mod plan;
mod reorder;
mod search;
mod simulate;
mod strategy;
mod trace;
mod travel;
mod visit;

pub use emit::{File, Linking, Residence, Rewriting, residents};
pub use layout::{Cut, Gap, Layout, Placement};
pub use locality::Dropped;
pub use memory::{Cache, Folding, Memory, Mode, Waking};
pub use plan::{
    Options, Plan, Shares, Strategy, optimize, optimize_with, optimize_within, simulate,
};
pub use reorder::Direction;
pub use simulate::{BankUsage, CacheUsage, Simulation, Timeline};

/// Is told of progress every few million simulated accesses.
pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

/// How far one stage of the work is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The work that is done.
    pub done: u64,
    /// The work that the stage takes at most.
    pub total: u64,
}

/// The stages of [`Progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Simulating the kernel as written.
    Before,
    /// Comparing candidates.
    Search,
    /// Simulating the result.
    After,
    /// Simulating the result with its conversions.
    Conversion,
    /// Recording a timeline.
    Timeline,
}
