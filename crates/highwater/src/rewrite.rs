//! The files that every rewriting command can write.

use std::path::PathBuf;

use clap::Args;
use highwater_emit::Original;
use highwater_model::Kernel;

use crate::diagnostics::Failure;
use crate::files::{self, Content};

#[derive(Args)]
pub struct OutputArguments {
    /// Write the whole C file, with its kernel rewritten.
    #[arg(short = 'o', long = "output", value_name = "OUT.c")]
    output: Option<PathBuf>,
    /// Write a program that makes the checks of `highwater compare` on both versions.
    #[arg(long, value_name = "FILE.c")]
    testbench: Option<PathBuf>,
}

impl OutputArguments {
    /// Stages the files that are asked for.
    pub fn write(&self, kernel: &Kernel, rewritten: &Kernel) -> Result<(), Failure> {
        let Some(path) = kernel.files.first().filter(|_| self.is_wanted()) else {
            let message = "C can be written only for a kernel that was read from C";
            return if self.is_wanted() { Err(Failure::plain(message.into())) } else { Ok(()) };
        };
        let source = std::fs::read(path)
            .map_err(|error| Failure::plain(format!("cannot read {}: {error}", path.display())))?;
        let original = Original { source: &source, kernel };
        let refused = |refusal| Failure::refused(kernel, refusal);
        if let Some(output) = &self.output {
            let text = match kernel == rewritten {
                true => source.clone(),
                false => highwater_emit::rewrite_file(original, rewritten).map_err(refused)?,
            };
            files::stage(output, Content::C, text)?;
        }
        if let Some(testbench) = &self.testbench {
            let reached = highwater_replay::reach(kernel).map_err(refused)?;
            let text = highwater_emit::testbench(original, rewritten, &reached).map_err(refused)?;
            files::stage(testbench, Content::C, text)?;
        }
        Ok(())
    }

    pub fn is_wanted(&self) -> bool {
        self.output.is_some() || self.testbench.is_some()
    }
}
