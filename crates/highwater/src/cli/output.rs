//! Results on stdout: tables for a person, or JSON.

use std::io::{ErrorKind, Write};

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::{Error, Result};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For a person.
    #[default]
    Text,
    /// For a script.
    Json,
}

impl Format {
    /// Prints `outcome` as JSON, or else its `text`.
    pub fn print(self, outcome: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        match self {
            Self::Text => print(&text()),
            Self::Json => print_json(outcome),
        }
    }
}

/// A reader that stops early, as `head` does, is no failure.
pub fn print(text: &str) -> Result<()> {
    if super::embedded::with_host(|host| host.reply.output += text).is_some() {
        return Ok(());
    }
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::plain(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(result)
        .map_err(|error| Error::plain(format!("cannot write the result: {error}")))?;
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
