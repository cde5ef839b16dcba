//! Exact peak storage of a loop kernel, without running its loops.
//!
//! [`analyze`] is the exact engine. The rest is what it is built from: safe [`Set`]s and [`Map`]s
//! on isl with parametric counting, [`Schedule`]s, and [`BoundedLattice`]s.
//!
//! ```
//! use highwater_model::{Builder, Scope, Type};
//!
//! // 10^12 operations: each row of A is made from the one before.
//! const N: i64 = 1_000_000;
//! let mut builder = Builder::new("rows");
//! let a = builder.array("A", Type::FLOAT, [N, N], Scope::Parameter);
//! builder.for_range("i", 1, N, |builder, i| {
//!     builder.for_range("j", 0, N, |builder, j| {
//!         builder.assign(a.at([i.clone(), j.clone()]), a.at([i - 1, j]));
//!     });
//! });
//! let mut kernel = builder.finish()?;
//! kernel[a.id()].visible_after = false;
//!
//! assert_eq!(highwater_polyhedral::analyze(&kernel)?.elements.value, 1_000_000);
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod conflicts;
mod counts;
mod dimensions;
mod domains;
mod error;
mod faults;
mod flow;
mod isl;
mod lattice;
mod lives;
mod loops;
mod nest;
mod ordered;
mod parallel;
mod points;
mod ranges;
mod schedule;
mod storage;

pub use conflicts::{Conflicts, Lifetimes};
pub use counts::{count_operations, count_steps, count_steps_within};
pub use dimensions::Dimensions;
pub use error::{Error, Result};
pub use isl::{
    Constraint, Context, Function, Map, Relation, Scheduler, Set, compute_schedule, parse_relations,
};
pub use lattice::{BoundedLattice, LatticePart};
pub use loops::{LoopSink, generate_loops};
pub use ordered::HappensBefore;
pub use parallel::Parallel;
pub use ranges::narrow_sizes;
pub use schedule::{Schedule, Scheduled};
pub use storage::{
    Formulas, History, PeakFormula, Picture, analyze, analyze_symbolically,
    analyze_symbolically_within,
};
