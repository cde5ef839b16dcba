//! Finds how much memory a C loop kernel needs, and rewrites it to need no more.
//!
//! Each command of the `highwater` program is a function here. It takes a [`Source`], the options
//! in the module of its name and a [`Budget`], and returns an [`Outcome`], which serialises to the
//! command's JSON. None of them prints, or leaves a file behind.
//!
//! ```
//! use highwater::{Budget, Source, contract};
//!
//! let folder = tempfile::tempdir()?;
//! let file = folder.path().join("delay.c");
//! std::fs::write(&file, "void delay(const int in[100], int out[100]) {
//!   int line[100];
//!   for (int i = 0; i < 100; i++) { line[i] = in[i]; if (i > 2) out[i] = line[i - 3]; }
//! }")?;
//!
//! let mut options = contract::Options::default();
//! options.output.c = true;
//! let outcome = contract(&Source::new(file), &options, &Budget::default())?;
//!
//! assert_eq!((outcome.contraction.bytes_before, outcome.contraction.bytes_after), (400, 16));
//! assert!(String::from_utf8(outcome.result.rewrite.c.unwrap())?.contains("int line[4];"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The default feature `cli` builds the program. A library user can turn it off.

// Some of what a result holds is there for the program's tables alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

pub mod advice;
pub mod analyze;
pub mod banks;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod compare;
pub mod contract;
mod error;
pub mod explore;
pub mod figures;
pub mod map;
pub mod model;
mod outcome;
pub mod parallelize;
pub mod patterns;
mod plot;
pub mod ports;
mod quote;
pub mod recurrences;
pub mod report;
pub mod rewrite;
mod saved;
mod source;
pub mod stages;
pub mod symbolic;
mod threads;
pub mod tile;
pub mod transform;
mod units;
mod words;

pub use analyze::{analyze, scenarios, sweep};
pub use banks::banks;
pub use compare::compare;
pub use contract::contract;
pub use error::{Error, Result};
pub use explore::explore;
pub use highwater_frontend::Options as ReadOptions;
pub use highwater_model::{Budget, Cause, Diagnostic, Halt, Kernel, Progress, Role, Setting, Span};
pub use map::map;
pub use model::{model, model_with};
pub use outcome::{Interruption, Outcome};
pub use parallelize::parallelize;
pub use patterns::patterns;
pub use plot::Plot;
pub use ports::ports;
pub use recurrences::recurrences;
pub use report::report;
pub use source::Source;
pub use tile::tile;
pub use transform::transform;
