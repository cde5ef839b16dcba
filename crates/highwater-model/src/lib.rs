//! C loop kernels as plain data.

mod expr;
mod kernel;
mod source;
mod statement;
mod storage;
mod types;

pub use expr::{Expr, ExprKind, Place};
pub use kernel::{Control, ControlId, Kernel, Scope, Size, SizeId, Variable, VariableId};
pub use source::{Diagnostic, Span};
pub use statement::{BlockId, ForLoop, Statement, StatementKind};
pub use storage::{Iteration, Moment, Peak, Precision, Role, Storage, VariableStorage};
pub use types::{BinaryOp, Type, UnaryOp};
