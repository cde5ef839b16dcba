//! C loop kernels as plain data.
//!
//! The model has two levels. A [`Kernel`] is the *program*: a tree of loops, branches and
//! operations over complete, typed expressions. The [affine view](affine::AffineKernel) is derived
//! from it where it exists. Both are analysed through the [`skeleton`], which keeps control and
//! accesses and marks each access as one that must or one that may happen.
//!
//! ```
//! use highwater_model::affine::AffineKernel;
//! use highwater_model::{Builder, Scope, Type};
//!
//! // for (i = 1; i < 100; i++) A[i] = A[i - 1];
//! let mut builder = Builder::new("shift");
//! let a = builder.array("A", Type::DOUBLE, [100], Scope::Parameter);
//! builder.for_range("i", 1, 100, |builder, i| {
//!     builder.assign(a.at([i.clone()]), a.at([i - 1]));
//! });
//! let kernel = builder.finish()?;
//!
//! let view = AffineKernel::new(&kernel)?;
//! assert_eq!(view.operations()[0].accesses.len(), 2);
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

pub mod affine;
mod attributes;
mod builder;
pub mod concurrency;
mod expr;
mod integer;
mod kernel;
mod known;
pub mod liveness;
mod mapping;
pub mod network;
mod origin;
pub mod pragma;
mod ranges;
mod refusal;
mod sequencing;
mod shapes;
pub mod skeleton;
mod source;
mod statement;
mod storage;
mod substitute;
mod sum;
mod symbolic_rows;
mod trace;
mod types;
mod validate;

pub use attributes::Attributes;
pub use builder::{Array, Builder, Element};
pub use expr::{Expr, ExprKind, Place};
pub use highwater_budget::{Budget, Halt, Progress, Watch};
pub use integer::Integer;
pub use kernel::{Control, ControlId, Kernel, Scope, Size, SizeId, Variable, VariableId};
pub use known::Known;
pub use mapping::{Axis, Mapping, Placement};
pub use origin::Overlay;
pub use origin::{Assumption, Declaration, Dialect, Parameter, Site, Surroundings};
pub use ranges::SizeRange;
pub use refusal::{Cause, Fallback, Refusal};
pub use source::{Diagnostic, Setting, Span};
pub use statement::{BlockId, ForLoop, Statement, StatementKind};
pub use storage::{Iteration, Moment, Peak, Precision, Role, Storage, VariableStorage};
pub use sum::Sum;
pub use symbolic_rows::SymbolicRows;
pub use trace::{Sample, Trace};
pub use types::{BinaryOp, Type, UnaryOp};
