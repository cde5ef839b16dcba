//! `highwater compare`: builds and runs two versions of a kernel.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use highwater_compare::{Comparison, Outcome, Settings, Version, Workshop};
use highwater_model::{Diagnostic, Span};
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostics::{self, Failure};
use crate::input::KernelArguments;
use crate::output::{self, Format, Named};
use crate::{Verdict, units};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// The new version of the file, which need only compile.
    #[arg(value_name = "NEW.c")]
    new: PathBuf,
    /// Give the compiler a further argument: a flag such as -O3 or -fsanitize=address, a library, or a C file.
    #[arg(long = "cc-flag", value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<OsString>,
    /// Make so many trials of four calls. By default there are 32, and fewer for a long kernel.
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    trials: Option<u32>,
    /// Let the new version use so much more stack than the old. By default that is 1KiB.
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    stack_allowance: Option<u128>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Report {
    /// Whether the versions agreed on all inputs.
    identical: bool,
    /// The first difference, if there is one.
    difference: Option<Difference>,
    /// How often each version was called, if they agreed.
    calls: Option<u64>,
    /// How many values were compared, if they agreed.
    values: Option<u64>,
    /// Why the comparison may be weaker than it looks.
    warnings: Vec<String>,
    /// Which inputs were narrowed.
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Difference {
    /// All of it, in a sentence.
    message: String,
    /// What differs: `out[3][4]`, `the result`, `the stack`, or `the run` if the new version fails.
    place: String,
    /// The call in which it does, from 1.
    call: Option<u64>,
    /// The old version's value.
    old: Option<String>,
    /// The new version's value.
    new: Option<String>,
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let failure =
        |reason: String| Failure::plain(format!("cannot read {}: {reason}", path.display()));
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(failure("it is not a regular file".into()));
    }
    std::fs::read(path).map_err(|error| failure(error.to_string()))
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let path = &arguments.kernel.file;
    if kernel.files.first() != Some(path) {
        return Err(Failure::plain("only C files can be compared".into()));
    }
    let (old, new) = (read(path)?, read(&arguments.new)?);
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let reached = highwater_replay::reach(&kernel).map_err(refused)?;
    let mut settings = Settings::default();
    settings.trials = arguments.trials;
    settings.stack_allowance =
        arguments.stack_allowance.map(|bytes| bytes.try_into().unwrap_or(u64::MAX));
    let (old, new) = (Version::new(path, &old), Version::new(&arguments.new, &new));
    let comparison =
        Comparison::with_settings(&kernel, &reached, old, new, settings).map_err(refused)?;
    let compiler = arguments.kernel.compiler()?;
    let outcome = Workshop::new()
        .and_then(|workshop| {
            workshop.with_flags(&arguments.flags).run(&comparison, &|_| compiler.command())
        })
        .map_err(|error| Failure::plain(error.to_string()))?;

    let (report, text, remarks) = match outcome {
        Outcome::Identical(found) => {
            let (values, calls) = (
                units::counted(found.values.into(), "value"),
                units::counted(found.calls.into(), "call"),
            );
            let notes: String = found.notes.iter().map(|note| format!("  {note}\n")).collect();
            let (remarks, text) =
                (found.warnings.clone(), format!("identical: {values} over {calls}\n{notes}"));
            let (calls, values, warnings, notes) =
                (Some(found.calls), Some(found.values), found.warnings, found.notes);
            (
                Report { identical: true, difference: None, calls, values, warnings, notes },
                text,
                remarks,
            )
        }
        Outcome::Different(found) => {
            let text = format!("{}\n", found.message);
            let remarks = Vec::from_iter(
                (!found.errors.is_empty())
                    .then(|| format!("the new version wrote:\n{}", found.errors)),
            );
            let [old, new] = found.values.map_or([None, None], |values| values.map(Some));
            let difference = Difference {
                message: found.message,
                place: found.place,
                call: found.call,
                old,
                new,
            };
            (Report { difference: Some(difference), ..Report::default() }, text, remarks)
        }
    };
    let remarks: Vec<_> =
        remarks.into_iter().map(|remark| Diagnostic::new(remark, Span::default())).collect();
    diagnostics::warn(&remarks, &[]);
    let verdict = if report.identical { Verdict::Done } else { Verdict::Different };
    match arguments.kernel.format {
        Format::Text => output::print(&format!("{}: {text}", kernel.name))?,
        Format::Json => output::print_json(&Named::new(&kernel, report))?,
    }
    Ok(verdict)
}
