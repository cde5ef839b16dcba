//! Builds and runs two versions of a C kernel, and names the first difference.
//!
//! The model of the old version says what its inputs and outputs are. The new version need only
//! compile. A [`Comparison`] is run by a [`Workshop`], or printed as one C file by
//! [`Comparison::testbench`]; both use the same driver, and the same code around the kernel.
//!
//! ```
//! use highwater_compare::{Comparison, Outcome, Version, Workshop};
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("rectify.c");
//! let old = "int rectify(int x) { return x < 0 ? 0 : x; }";
//! std::fs::write(&path, old)?;
//! let kernel = highwater_frontend::read(&path, &Default::default())?.kernel;
//!
//! let [old, new] = [old, "int rectify(int x) { return x; }"].map(|text| Version::new(&path, text.as_bytes()));
//! let comparison = Comparison::new(&kernel, &highwater_replay::reach(&kernel)?, old, new)?;
//! let outcome = Workshop::new()?.run(&comparison, &|_| std::process::Command::new("cc"))?;
//! assert!(matches!(outcome, Outcome::Different(found) if found.place == "the result"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod banked;
mod caller;
mod constants;
mod effort;
mod function;
mod interval;
mod objects;
mod outcome;
mod outline;
mod ports;
mod ranges;
mod single_file;
mod stubs;
mod survey;
mod workshop;

use std::path::Path;

use highwater_model::{Kernel, Refusal};
pub use outcome::{Agreement, Difference, Error, Outcome, Side};
pub use workshop::Workshop;

use crate::caller::Caller;

/// One version of the file that holds a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Version<'a> {
    path: &'a Path,
    text: &'a [u8],
}

impl<'a> Version<'a> {
    /// `text`, whose headers are found as if it were saved at `path`.
    pub fn new(path: &'a Path, text: &'a [u8]) -> Self {
        Self { path, text }
    }
}

/// How closely two versions are looked at.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Whether locals are also set at `#pragma scop` and compared at `#pragma endscop`. That is
    /// sound if only the region has changed. A function with no parameters is always treated so.
    pub watches_region: bool,
    /// How many trials of four calls are made. By default, long kernels get fewer.
    pub trials: Option<u32>,
    /// How many more bytes of stack the new version may use. By default that is 1 KiB; parallel
    /// code also gets room for OpenMP, and for one private copy of the kernel's own data.
    pub stack_allowance: Option<u64>,
}

/// Two versions, and the C that calls them.
pub struct Comparison<'a> {
    versions: [Version<'a>; 2],
    caller: Caller<'a>,
}

impl<'a> Comparison<'a> {
    /// `kernel` is the model of `old`. `reached` has, for each of its variables with no outermost
    /// extent, the number of elements that it needs.
    pub fn new(
        kernel: &'a Kernel,
        reached: &[u128],
        old: Version<'a>,
        new: Version<'a>,
    ) -> Result<Self, Refusal> {
        Self::with_settings(kernel, reached, old, new, Settings::default())
    }

    /// As [`Self::new`].
    pub fn with_settings(
        kernel: &'a Kernel,
        reached: &[u128],
        old: Version<'a>,
        new: Version<'a>,
        settings: Settings,
    ) -> Result<Self, Refusal> {
        let versions = [old, new];
        Ok(Self { versions, caller: Caller::new(kernel, reached, versions, settings)? })
    }

    /// One C file that holds the old version, and what differs in the new under other names. It
    /// exits with 0 if they agree, with 1 if they do not, and with 2 if it cannot tell.
    pub fn testbench(&self) -> Result<Vec<u8>, Refusal> {
        single_file::testbench(self)
    }
}

/// What the code around a kernel needs of [`DRIVER`].
const INTERFACE: &str = include_str!("runtime/interface.h");

/// The C that makes inputs, runs both versions and compares what they show.
const DRIVER: &str = concat!(
    include_str!("runtime/system.c"),
    include_str!("runtime/inputs.c"),
    include_str!("runtime/outputs.c"),
    include_str!("runtime/memory.c"),
    include_str!("runtime/driver.c"),
);

/// Two versions of a kernel in C++ beyond plain C, which [`Workshop::run_cpp`] runs.
pub struct CppComparison<'a> {
    versions: [Version<'a>; 2],
    caller: String,
}

impl<'a> CppComparison<'a> {
    /// As [`Comparison::with_settings`]. No call reads more than so many `tokens` from one stream.
    pub fn new(
        kernel: &Kernel,
        reached: &[u128],
        versions: [Version<'a>; 2],
        tokens: u128,
        settings: Settings,
    ) -> Self {
        Self { versions, caller: objects::caller(kernel, reached, versions[0], tokens, settings) }
    }
}
