//! A program that runs both versions of a kernel and compares their outputs.

use std::path::{Path, PathBuf};

use highwater_compare::{Comparison, Settings, Version};
use highwater_model::{Kernel, Refusal};

use crate::splice::{Original, rewrite_file};

/// A C program that calls the original kernel and `kernel` many times each on the same inputs, and
/// compares the bits of all outputs and of the arguments to functions that have no body. It exits
/// with 0 if they are equal, and else names the first that differs.
///
/// `reached` has, for each variable with no outermost extent, the number of elements that it needs.
pub fn testbench(
    original: Original<'_>,
    kernel: &Kernel,
    reached: &[u128],
) -> Result<Vec<u8>, Refusal> {
    testbench_for(original, &rewrite_file(original, kernel)?, reached)
}

/// As [`testbench`], for a file that is `rewritten` already.
pub fn testbench_for(
    original: Original<'_>,
    rewritten: &[u8],
    reached: &[u128],
) -> Result<Vec<u8>, Refusal> {
    let path = original.kernel.files.first().map_or(Path::new(""), PathBuf::as_path);
    let [old, new] = [original.source, rewritten].map(|text| Version::new(path, text));
    let mut settings = Settings::default();
    settings.watches_region = true;
    Comparison::with_settings(original.kernel, reached, old, new, settings)?.testbench()
}
