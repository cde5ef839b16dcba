//! Folds the arrays of a loop kernel with modular mappings, and lets them share memory.
//!
//! [`survey`] gives each array's size under each [`Model`]. A [`Plan`] chooses mappings and
//! addresses for the temporaries, proves them, and rewrites the kernel. Those who have no kernel
//! can start from a [`ConflictSet`].
//!
//! ```
//! use highwater_mapping::{Options, Plan};
//! use highwater_model::{Builder, Scope, Type};
//!
//! // Each element of `line` is last read three iterations after it is written.
//! let mut builder = Builder::new("delay");
//! let line = builder.array("line", Type::FLOAT, [1000], Scope::Local);
//! builder.assign(line.at([0.into()]), 0);
//! builder.assign(line.at([1.into()]), 1);
//! builder.assign(line.at([2.into()]), 2);
//! builder.for_range("i", 3, 1000, |builder, i| {
//!     builder.assign(line.at([i.clone()]), line.at([i - 3]));
//! });
//! let kernel = builder.finish()?;
//!
//! let plan = Plan::new(&kernel, &Options::default())?;
//! assert_eq!((plan.bytes_before, plan.bytes_after), (4000, 12));
//! assert_eq!(plan.apply(&kernel)?.declared_elements(line.id()), Some(3));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod conflict_set;
mod differences;
mod lives;
mod models;
mod plan;
mod rewrite;
mod survey;
mod symbolic;

pub use conflict_set::{ConflictSet, moduli_by_axis};
pub use models::{Folding, Foldings, Model, Quality, Search};
pub use plan::{
    Addressing, Arena, Home, Options, Plan, Temporary, declared_bytes, declared_bytes_within,
};
pub use survey::{ArraySurvey, survey, survey_within};
pub use symbolic::{
    SymbolicFolding, SymbolicPlan, SymbolicSurvey, SymbolicTemporary, survey_symbolically,
    survey_symbolically_within,
};
