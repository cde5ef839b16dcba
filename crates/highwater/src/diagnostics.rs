//! Errors and warnings in the style of rustc, on stderr.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use highwater_model::{Diagnostic, Kernel, Refusal, Span};

/// Why a command gives no result.
pub struct Failure {
    diagnostics: Vec<Diagnostic>,
    files: Vec<PathBuf>,
}

impl Failure {
    /// `files` are those that the spans point into.
    pub fn new(diagnostics: Vec<Diagnostic>, files: Vec<PathBuf>) -> Self {
        Self { diagnostics, files }
    }

    /// A failure that has no place in the source.
    pub fn plain(message: String) -> Self {
        Self::new(vec![Diagnostic::new(message, Span::default())], Vec::new())
    }

    pub fn refused(kernel: &Kernel, refusal: Refusal) -> Self {
        Self::new(vec![refusal.diagnostic], kernel.files.clone())
    }

    pub fn report(&self) {
        print(&Level::ERROR, &self.diagnostics, &self.files);
    }
}

pub fn warn(warnings: &[Diagnostic], files: &[PathBuf]) {
    print(&Level::WARNING, warnings, files);
}

fn print(level: &Level<'_>, diagnostics: &[Diagnostic], files: &[PathBuf]) {
    let mut stderr = std::io::stderr().lock();
    let is_coloured = stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let renderer = if is_coloured { Renderer::styled() } else { Renderer::plain() };
    let mut sources = Sources::new(files);
    for diagnostic in diagnostics {
        let span = diagnostic.span;
        let mut group = Group::with_title(level.clone().primary_title(&diagnostic.message));
        match (sources.path(span), sources.excerpt(span)) {
            (Some(path), Some(Excerpt { line, marked })) => {
                let snippet = Snippet::source(line).line_start(span.line as usize).path(path);
                group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked)));
            }
            (Some(path), None) => {
                group = group.element(Origin::path(path).line(span.line as usize))
            }
            (None, _) => {}
        }
        if let Some(help) = &diagnostic.help {
            group = group.element(Level::HELP.message(help));
        }
        // There is nowhere to report that stderr is closed.
        let _ = writeln!(stderr, "{}\n", renderer.render(&[group]));
    }
}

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
