//! Results on stdout: tables for a person, or JSON.

use std::io::{ErrorKind, Write};

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostics::Failure;

/// The version of every JSON result.
const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For a person.
    #[default]
    Text,
    /// For a script.
    Json,
}

/// A reader that stops early, as `head` does, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::plain(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Versioned<'a, T> {
    /// The version of this format.
    schema: u32,
    #[serde(flatten)]
    result: &'a T,
}

pub fn print_json(result: &impl Serialize) -> Result<(), Failure> {
    let text = serde_json::to_string_pretty(&Versioned { schema: SCHEMA, result })
        .map_err(|error| Failure::plain(format!("cannot write the result: {error}")))?;
    print(&(text + "\n"))
}

/// A table whose first `words` columns are set left, and the others right.
pub fn table(header: &[&str], words: usize, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.iter().copied()).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if index >= words {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// A result with the name of its kernel.
#[derive(Serialize, JsonSchema)]
pub struct Named<'a, T> {
    kernel: &'a str,
    #[serde(flatten)]
    result: T,
}

impl<'a, T> Named<'a, T> {
    pub fn new(kernel: &'a highwater_model::Kernel, result: T) -> Self {
        Self { kernel: &kernel.name, result }
    }
}
