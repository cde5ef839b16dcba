//! Prints a highwater model as C.
//!
//! [`rewrite`] splices a kernel into the file that it was read from, [`testbench`] writes a
//! program that compares the two versions, and [`print_kernel`] writes a file for a model that has
//! none.
//!
//! ```
//! use highwater_model::{Builder, Scope, Type};
//!
//! let mut builder = Builder::new("shift");
//! let a = builder.array("A", Type::DOUBLE, [100], Scope::Parameter);
//! builder.for_range("i", 1, 100, |builder, i| {
//!     builder.assign(a.at([i.clone()]), a.at([i - 1]));
//! });
//!
//! let text = highwater_emit::print_kernel(&builder.finish()?)?;
//! assert!(text.contains("void shift(double A[100])"));
//! assert!(text.contains("A[i] = A[i - 1];"));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod body;
mod checks;
mod declarations;
mod expression;
mod frame;
mod functions;
mod lex;
mod macros;
mod moving;
mod names;
mod page;
mod pragmas;
mod proof;
mod scopes;
mod splice;
mod standalone;
mod storage;
mod testbench;
mod wrap;

use highwater_model::{Expr, Kernel};
pub use moving::{Census, MovedArray, census, move_arrays};
pub use splice::{Original, Rewritten, function, rewrite, rewrite_file};
pub use standalone::print_kernel;
pub use storage::Footprint;
pub use testbench::{testbench, testbench_for};

/// `expr` as C, under the names of `kernel`, which must be [valid](Kernel::validate) with it.
pub fn expression(kernel: &Kernel, expr: &Expr) -> String {
    names::Names::as_in_model(kernel).expression(expr)
}
