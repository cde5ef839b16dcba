//! `highwater report`.

use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;

use super::files::{self, Content};
use super::input::KernelArguments;
use super::{Verdict, diagnostics, output};
use crate::Outcome;
use crate::report::Options;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// Write the page to this file, and not to stdout.
    #[arg(short, long, value_name = "OUT.html", required_if_eq("format", "json"))]
    output: Option<PathBuf>,
}

/// The result of `report`.
#[derive(Serialize, JsonSchema)]
pub struct Written {
    /// The page.
    output: String,
}

pub fn run(Arguments { kernel, output }: &Arguments) -> crate::Result<Verdict> {
    let (other, arguments) = kernel.other_version();
    let options = Options { other: other.as_ref().map(|file| arguments.source_of(file)) };
    let Outcome { schema, kernel, result: page, stopped, warnings } =
        arguments.run(|source, budget| crate::report(source, &options, budget))?;
    diagnostics::warn(&page.other_warnings, &page.other_files);
    let Some(path) = output else {
        return output::print(&page.html).map(|()| Verdict::Done);
    };
    files::protect(page.other_files.into_iter().chain(other.clone()));
    files::stage(path, Content::Illustration, page.html.into_bytes())?;
    let result = Written { output: path.display().to_string() };
    let outcome = Outcome { schema, kernel, result, stopped, warnings };
    arguments.print(&outcome, || format!("The report is in {}.\n", outcome.output))?;
    Ok(Verdict::Done)
}
