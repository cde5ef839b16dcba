//! Figures over time or over a size, as a sparkline, as CSV and as SVG.

pub mod svg;
mod timeline;

pub use timeline::Timeline;

use crate::{Error, Result};

/// A chart, and the figures that it shows.
#[derive(Clone, Debug)]
pub struct Plot {
    pub(crate) picture: maud::Markup,
    /// The first is the header.
    pub(crate) rows: Vec<Vec<String>>,
}

impl Plot {
    /// The chart, as an SVG file.
    pub fn svg(&self) -> String {
        format!("{}\n", self.picture.0)
    }

    /// The figures, as a CSV file. A cell that a spreadsheet would take for a formula starts with
    /// an apostrophe.
    pub fn csv(&self) -> Result<Vec<u8>> {
        let as_text = |cell: &String| {
            if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.clone() }
        };
        let mut text = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut text);
        let written =
            self.rows.iter().try_for_each(|row| writer.write_record(row.iter().map(as_text)));
        written.map_err(|error| Error::plain(format!("cannot write the rows: {error}")))?;
        drop(writer);
        Ok(text)
    }
}

/// `text` without the characters that a terminal acts on, or that XML forbids.
pub fn printable(text: &str) -> String {
    let is_special =
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.replace(is_special, " ")
}
