//! The files that every rewriting command can write.

use std::path::PathBuf;

use clap::Args;
use highwater_emit::{Footprint, Original};
use highwater_model::{Diagnostic, Kernel};
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostics::{self, Failure};
use crate::files::{self, Content};
use crate::output::{self, Format};
use crate::units;

#[derive(Args)]
pub struct OutputArguments {
    /// Write the whole C file, with its kernel rewritten.
    #[arg(short = 'o', long = "output", value_name = "OUT.c")]
    output: Option<PathBuf>,
    /// Write a program that makes the checks of `highwater compare` on both versions.
    #[arg(long, value_name = "FILE.c")]
    testbench: Option<PathBuf>,
}

/// The data of the kernel in the two files, without what its caller passes in.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Footprints {
    before: Bytes,
    after: Bytes,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
struct Bytes {
    static_bytes: u128,
    /// For each thread. It is null if it depends on a size with no value.
    stack_bytes: Option<u128>,
}

/// A result, with the footprints if C was written.
#[derive(Serialize, JsonSchema)]
pub struct WithFootprints<T> {
    #[serde(flatten)]
    result: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    footprint: Option<Footprints>,
}

impl From<Footprint> for Bytes {
    fn from(footprint: Footprint) -> Self {
        Self { static_bytes: footprint.static_bytes, stack_bytes: footprint.stack_bytes }
    }
}

/// Prints a rewriting command's `text` or its `result`, with the footprints if C was written.
pub fn print<T: Serialize>(
    format: Format,
    footprint: Option<Footprints>,
    text: String,
    result: T,
) -> Result<(), Failure> {
    let stack = |bytes: Bytes| bytes.stack_bytes.map_or("?".to_owned(), units::bytes);
    let line = |Footprints { before, after }| {
        format!(
            "\nIn the C, static data goes from {} to {}, and the stack from {} to {}.\n",
            units::bytes(before.static_bytes),
            units::bytes(after.static_bytes),
            stack(before),
            stack(after)
        )
    };
    match format {
        Format::Text => output::print(&(text + &footprint.map(line).unwrap_or_default())),
        Format::Json => output::print_json(&WithFootprints { result, footprint }),
    }
}

impl OutputArguments {
    /// Stages the files that are asked for, and warns of what the C loses.
    pub fn write(
        &self,
        kernel: &Kernel,
        rewritten: &Kernel,
    ) -> Result<Option<Footprints>, Failure> {
        let Some(path) = kernel.files.first().filter(|_| self.is_wanted()) else {
            let message = "C can be written only for a kernel that was read from C";
            return if self.is_wanted() { Err(Failure::plain(message.into())) } else { Ok(None) };
        };
        let source = std::fs::read(path)
            .map_err(|error| Failure::plain(format!("cannot read {}: {error}", path.display())))?;
        let original = Original { source: &source, kernel };
        let refused = |refusal| Failure::refused(kernel, refusal);
        let (text, before, after) = if kernel == rewritten {
            (source.clone(), Footprint::as_written(kernel), Footprint::as_written(kernel))
        } else {
            let new = highwater_emit::rewrite(original, rewritten).map_err(refused)?;
            diagnostics::warn(&new.warnings, &kernel.files);
            (new.text, new.before, new.after)
        };
        if let Some(output) = &self.output {
            files::stage(output, Content::C, text)?;
        }
        if let Some(testbench) = &self.testbench {
            let reached = highwater_replay::reach(kernel).map_err(refused)?;
            let text = highwater_emit::testbench(original, rewritten, &reached).map_err(refused)?;
            files::stage(testbench, Content::C, text)?;
        }
        Ok(Some(Footprints { before: before.into(), after: after.into() }))
    }

    /// Where C is written, each pragma that is dropped has its warning instead.
    pub fn warn_of_lost_marks(&self, kernel: &Kernel, rewritten: &Kernel) {
        let lost =
            kernel.first_parallel_mark().filter(|_| rewritten.first_parallel_mark().is_none());
        if let Some(mark) = lost.filter(|_| !self.is_wanted()) {
            let message = "this loop is not parallel in the new order, so its pragma is dropped";
            diagnostics::warn(&[Diagnostic::new(message, mark)], &kernel.files);
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.output.is_some() || self.testbench.is_some()
    }
}
