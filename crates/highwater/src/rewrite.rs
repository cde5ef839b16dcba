//! The files that every rewriting command can write.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use highwater_emit::Original;
use highwater_model::Kernel;

use crate::diagnostics::Failure;

#[derive(Args)]
pub struct OutputArguments {
    /// Write the whole C file, with its kernel rewritten.
    #[arg(short = 'o', long = "output", value_name = "OUT.c")]
    output: Option<PathBuf>,
    /// Write a program that runs both versions on random inputs and compares their bits.
    #[arg(long, value_name = "FILE.c")]
    testbench: Option<PathBuf>,
}

impl OutputArguments {
    /// Writes the files that are asked for, or none of them.
    pub fn write(&self, kernel: &Kernel, rewritten: &Kernel) -> Result<(), Failure> {
        let Some(path) = kernel.files.first().filter(|_| self.is_wanted()) else {
            let message = "C can be written only for a kernel that was read from C";
            return if self.is_wanted() { Err(Failure::plain(message.into())) } else { Ok(()) };
        };
        if self.testbench.is_some()
            && [self.output.as_ref(), Some(path)].contains(&self.testbench.as_ref())
        {
            return Err(Failure::plain("the testbench needs a file of its own".into()));
        }
        let source = std::fs::read(path)
            .map_err(|error| Failure::plain(format!("cannot read {}: {error}", path.display())))?;
        let original = Original { source: &source, kernel };
        let refused = |refusal| Failure::refused(kernel, refusal);
        let mut files = Vec::new();
        if let Some(output) = &self.output {
            let text = match kernel == rewritten {
                true => source.clone(),
                false => highwater_emit::rewrite_file(original, rewritten).map_err(refused)?,
            };
            files.push((output.as_path(), text));
        }
        if let Some(testbench) = &self.testbench {
            let reached = highwater_replay::reach(kernel).map_err(refused)?;
            let text = highwater_emit::testbench(original, rewritten, &reached).map_err(refused)?;
            files.push((testbench, text));
        }
        write_files(&files)
    }

    pub fn is_wanted(&self) -> bool {
        self.output.is_some() || self.testbench.is_some()
    }
}

/// Writes each file beside its place and then moves it there, so that none is left half-written.
pub fn write_files(files: &[(&Path, Vec<u8>)]) -> Result<(), Failure> {
    let failure = |path: &Path, error: std::io::Error| {
        Failure::plain(format!("cannot write {}: {}", path.display(), error.kind()))
    };
    let mut staged = Vec::new();
    for (path, text) in files {
        staged.extend(stage(path, text).map_err(|error| failure(path, error))?);
    }
    for (file, path) in staged {
        file.persist(&path).map_err(|error| failure(&path, error.error))?;
    }
    Ok(())
}

/// A device such as `/dev/stdout` is written at once. A link is followed, and a mode is kept.
fn stage(path: &Path, text: &[u8]) -> std::io::Result<Option<(tempfile::NamedTempFile, PathBuf)>> {
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|known| !known.is_file()) {
        return std::fs::write(path, text).map(|()| None);
    }
    let path = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let directory = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().make_in(directory, |path| std::fs::File::create_new(path))?;
    file.write_all(text)?;
    existing.map(|known| file.as_file().set_permissions(known.permissions())).transpose()?;
    Ok(Some((file, path)))
}
