//! Figures over time or over a size, as a sparkline, as CSV and as SVG.

pub mod svg;
mod timeline;

use std::path::PathBuf;

pub use timeline::Timeline;

use crate::diagnostics::Failure;
use crate::files::{self, Content};

/// A file to plot to, in the format that its extension names.
#[derive(Clone)]
pub struct PlotFile {
    path: PathBuf,
    is_svg: bool,
}

impl PlotFile {
    pub fn parse(text: &str) -> Result<Self, String> {
        let path = PathBuf::from(text);
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "csv" || extension == "svg" => {
                Ok(Self { is_svg: extension == "svg", path })
            }
            _ => Err("give a file whose name ends in .csv or .svg".to_owned()),
        }
    }

    /// Writes the picture or the rows, of which the first is the header.
    pub fn write(
        &self,
        picture: impl FnOnce() -> maud::Markup,
        rows: impl FnOnce() -> Vec<Vec<String>>,
    ) -> Result<(), Failure> {
        let text =
            if self.is_svg { (picture().into_string() + "\n").into_bytes() } else { csv(&rows())? };
        files::stage(&self.path, Content::Illustration, text)
    }
}

/// A cell that a spreadsheet would take for a formula starts with an apostrophe.
fn csv(rows: &[Vec<String>]) -> Result<Vec<u8>, Failure> {
    let as_text = |cell: &String| {
        if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.clone() }
    };
    let mut text = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut text);
    let written = rows.iter().try_for_each(|row| writer.write_record(row.iter().map(as_text)));
    written.map_err(|error| Failure::plain(format!("cannot write the rows: {error}")))?;
    drop(writer);
    Ok(text)
}

/// `text` without the characters that a terminal acts on, or that XML forbids.
pub fn printable(text: &str) -> String {
    let is_special =
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.replace(is_special, " ")
}
