//! Live values over the course of a run.

use serde::{Deserialize, Serialize};

use crate::Moment;

/// Evenly spaced samples of a run, its last operation, and a moment at which each variable and each
/// total has its peak. Where accesses are in doubt, the counts are upper bounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    /// In order of time. The first is the start.
    pub samples: Vec<Sample>,
}

/// What is live at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// How many operations have run.
    pub operations: u128,
    /// The last of them.
    pub moment: Moment,
    /// The live elements of each variable.
    pub live: Vec<u128>,
}

impl Trace {
    /// Puts `samples` in order, and drops those that are given twice.
    pub fn new(mut samples: Vec<Sample>) -> Self {
        samples.sort_by_key(|sample| sample.operations);
        samples.dedup_by_key(|sample| sample.operations);
        Self { samples }
    }

    /// The spacing of samples: the least power of two at which fewer than `limit` follow the start.
    pub fn spacing(operations: u128, limit: usize) -> u128 {
        (operations / limit.max(2) as u128 + 1).next_power_of_two()
    }

    /// The operations of the whole run.
    pub fn operations(&self) -> u128 {
        self.samples.last().map_or(0, |last| last.operations)
    }
}

impl Sample {
    /// A sample.
    pub fn new(operations: u128, moment: Moment, live: Vec<u128>) -> Self {
        Self { operations, moment, live }
    }
}
