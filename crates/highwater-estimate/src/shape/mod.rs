//! Sets of iterations: patterns along quasi-affine forms, combined with AND and OR.

mod formula;
mod known;
mod project;
mod runs;

pub(crate) use formula::{Formula, Leaf, compose};
pub(crate) use known::{Known, as_remainder};
pub(crate) use project::Projector;
pub(crate) use runs::Runs;
