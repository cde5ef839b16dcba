//! Legal loop transformations, a search for the order that needs least memory, and schedulers.
//!
//! This crate gathers `highwater-reorder` and `highwater-search`, which is built on it, under one name.

pub use highwater_measure::{owned_bytes, owned_bytes_within};
pub use highwater_reorder::*;
pub use highwater_search::{Exploration, Limits, Stop, explore, explore_within};
