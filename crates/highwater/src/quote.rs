//! Places in the user's files, and the text there.

use std::collections::HashMap;
use std::path::PathBuf;

use highwater_model::Span;

/// The user's files, each read when it is first quoted.
pub struct Sources<'a> {
    files: &'a [PathBuf],
    contents: HashMap<u32, Vec<u8>>,
}

/// The line on which a span starts.
pub struct Excerpt {
    pub line: String,
    /// The span's part of the line.
    pub marked: std::ops::Range<usize>,
}

impl<'a> Sources<'a> {
    pub fn new(files: &'a [PathBuf]) -> Self {
        Self { files, contents: HashMap::new() }
    }

    pub fn path(&self, span: Span) -> Option<String> {
        let path = self.files.get(span.file as usize).filter(|_| span.is_known())?;
        Some(path.display().to_string())
    }

    /// `file:line`.
    pub fn location(&self, span: Span) -> Option<String> {
        Some(format!("{}:{}", self.path(span)?, span.line))
    }

    /// The start of the text at `span`, on one line.
    pub fn quote(&mut self, span: Span) -> Option<String> {
        const CHARACTERS: usize = 100;
        let excerpt = self.excerpt(span)?;
        Some(
            crate::plot::printable(excerpt.line[excerpt.marked].trim())
                .chars()
                .take(CHARACTERS)
                .collect(),
        )
    }

    pub fn excerpt(&mut self, span: Span) -> Option<Excerpt> {
        let path = self.files.get(span.file as usize).filter(|_| span.is_known())?;
        let bytes = self
            .contents
            .entry(span.file)
            .or_insert_with(|| std::fs::read(path).unwrap_or_default());
        let (before, after) = bytes.split_at_checked(span.start as usize)?;
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let (before, after) = (before.rsplit(is_break).next()?, after.split(is_break).next()?);
        let length = (span.end.saturating_sub(span.start) as usize).min(after.len());
        let [before, inside, after] =
            [before, &after[..length], &after[length..]].map(String::from_utf8_lossy);
        let before = before.trim_start_matches('\u{feff}');
        let marked = before.len()..before.len() + inside.len();
        Some(Excerpt { line: format!("{before}{inside}{after}"), marked })
    }
}
