//! The flags that every command takes, and the kernel that they select.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use highwater_model::{Budget, Diagnostic, Span};
use serde::Serialize;

use super::output::Format;
use super::{diagnostics, files, progress};
use crate::symbolic::Bound;
use crate::{Interruption, Outcome, ReadOptions, Source};

#[derive(Args, Clone)]
pub struct KernelArguments {
    /// The C file that holds the kernel, or a `.json` or `.isl` file as `highwater model` writes it.
    pub file: PathBuf,
    /// Further C files, which hold its helpers. `compare` and `report` take the first of them as
    /// another version of the kernel.
    #[arg(value_name = "FILE")]
    pub others: Vec<PathBuf>,
    /// Search DIR for headers.
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Take the file's flags from DIR/compile_commands.json.
    #[arg(short = 'p', value_name = "DIR")]
    compile_commands: Option<PathBuf>,
    /// The function that is the kernel.
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// A function without parameters that has run before the kernel, and set its sizes and pointers.
    #[arg(long = "init", value_name = "NAME")]
    set_up: Vec<String>,
    /// The value of a size (`n=64`, `f->taps=5`), the length of a pointer (`p[]=256`), or a bound
    /// that keeps a size as a name (`w<=1920`, `w>=16`).
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    params: Vec<(String, i128)>,
    /// Variables that nobody looks at after the kernel, or patterns such as `tensor_*`.
    #[arg(long = "temp", value_name = "A,B", value_delimiter = ',')]
    temporaries: Vec<String>,
    /// Private statics that are looked at after all.
    #[arg(long = "keep", value_name = "A,B", value_delimiter = ',')]
    kept: Vec<String>,
    /// Arrays whose elements arrive at their first read and leave at their last write.
    #[arg(long = "stream", value_name = "A,B", value_delimiter = ',')]
    streams: Vec<String>,
    /// Arrays whose elements arrive or leave once each, in address order, as a camera's do.
    #[arg(long = "raster", value_name = "A,B", value_delimiter = ',')]
    rasters: Vec<String>,
    /// End the searches after so long, with the best result that is proved by then.
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// The form of the result.
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl KernelArguments {
    /// `file`, to be read with these flags.
    pub fn source_of(&self, file: &Path) -> Source {
        let mut options = ReadOptions::default();
        options.include_dirs.clone_from(&self.include_dirs);
        options.defines.clone_from(&self.defines);
        options.compile_commands.clone_from(&self.compile_commands);
        options.function.clone_from(&self.function);
        let bound = |(name, value): &(String, i128)| {
            let at_most = name.strip_suffix('<').map(|name| Bound::at_most(name.trim(), *value));
            at_most.or(name.strip_suffix('>').map(|name| Bound::at_least(name.trim(), *value)))
        };
        options.params = self.params.iter().filter(|it| bound(it).is_none()).cloned().collect();
        options.temporaries.clone_from(&self.temporaries);
        options.streams.clone_from(&self.streams);
        options.kept.clone_from(&self.kept);
        options.set_up.clone_from(&self.set_up);
        options.helpers.clone_from(&self.others);
        let mut source = Source::with_options(file, options);
        source.rasters.clone_from(&self.rasters);
        source.bounds = self.params.iter().filter_map(bound).collect();
        source
    }

    /// The second file, which is no helper, and the flags without it.
    pub fn other_version(&self) -> (Option<PathBuf>, Self) {
        let mut rest = self.clone();
        ((!rest.others.is_empty()).then(|| rest.others.remove(0)), rest)
    }

    /// Runs a command of the library on the kernel, and reports its warnings.
    pub fn run<T>(
        &self,
        command: impl FnOnce(&Source, &Budget) -> crate::Result<Outcome<T>>,
    ) -> crate::Result<Outcome<T>> {
        let outcome = progress::supervise(self.time_limit, |budget| {
            command(&self.source_of(&self.file), budget)
        })?;
        let database = self
            .compile_commands
            .iter()
            .flat_map(|path| [path.clone(), path.join("compile_commands.json")]);
        files::protect(database.chain([self.file.clone()]).chain(outcome.kernel.files.clone()));
        diagnostics::warn(&outcome.warnings, &outcome.kernel.files);
        if let Some(interruption) = outcome.stopped {
            let cause =
                if interruption == Interruption::TimeLimit { "the time limit" } else { "Ctrl-C" };
            let message = format!(
                "{cause} has stopped the searches, so this is the best result that was proved by then"
            );
            diagnostics::warn(&[Diagnostic::new(message, Span::default())], &[]);
        }
        Ok(outcome)
    }

    /// Prints `outcome` as JSON, or else its `text`.
    pub fn print(
        &self,
        outcome: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> crate::Result<()> {
        self.format.print(outcome, text)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("write a number of seconds, such as 10 or 0.5")
}

fn parameter(text: &str) -> Result<(String, i128), String> {
    let (name, value) =
        text.split_once('=').ok_or("write it as NAME=VALUE, NAME<=VALUE or NAME>=VALUE")?;
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a decimal integer"))?;
    Ok((name.trim().to_owned(), value))
}
