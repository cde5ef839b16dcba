//! What a kernel needs, by the quickest engine that is exact.
//!
//! Commands and searches get their figures here, so they choose between the engines alike.
//!
//! ```
//! use highwater_model::{Budget, Builder, Scope, Type};
//!
//! let mut builder = Builder::new("shift");
//! let line = builder.array("line", Type::FLOAT, [1000], Scope::Local);
//! builder.assign(line.at([0.into()]), 0);
//! builder.for_range("i", 1, 1000, |builder, i| builder.assign(line.at([i.clone()]), line.at([i - 1])));
//! let kernel = builder.finish()?;
//!
//! assert_eq!(highwater_measure::quickest(&kernel, None, &Budget::default())?.storage.bytes.value, 4);
//! assert_eq!(highwater_measure::owned_bytes(&kernel)?, 4);
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod engines;
mod owned;
pub mod statics;

pub use engines::{
    Measured, Method, by_replay, by_sets, following_the_run, has_short_run, quickest,
};
pub use owned::{is_owned, owned_bytes, owned_bytes_within, sum_of_peaks, with_shapes};
