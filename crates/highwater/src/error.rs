//! Why a command gives no result.

use std::fmt;
use std::path::{Path, PathBuf};

use highwater_model::{Cause, Diagnostic, Refusal, Span};

use crate::quote::Sources;

/// The result of a command.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a command gives no result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The kind of reason. Input that cannot be read is [`Cause::Kernel`].
    pub cause: Cause,
    /// Every fault that was found. There is at least one.
    pub diagnostics: Vec<Diagnostic>,
    /// The warnings that came before the fault.
    pub warnings: Vec<Diagnostic>,
    /// The files that the spans of both point into.
    pub files: Vec<PathBuf>,
}

impl Error {
    /// Faults in the input.
    pub(crate) fn new(diagnostics: Vec<Diagnostic>, files: Vec<PathBuf>) -> Self {
        Self { cause: Cause::Kernel, diagnostics, warnings: Vec::new(), files }
    }

    /// A fault that has no place in the source.
    pub(crate) fn plain(message: String) -> Self {
        Self::new(vec![Diagnostic::new(message, Span::default())], Vec::new())
    }

    pub(crate) fn refused(refusal: Refusal, files: Vec<PathBuf>) -> Self {
        Self { cause: refusal.cause, ..Self::new(vec![refusal.diagnostic], files) }
    }

    pub(crate) fn unreadable(path: &Path, reason: impl fmt::Display) -> Self {
        Self::plain(format!("cannot read {}: {reason}", path.display()))
    }
}

/// One line for each fault, as `file:line: message`.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources = Sources::new(&self.files);
        let lines = self.diagnostics.iter().map(|fault| match sources.location(fault.span) {
            Some(place) => format!("{place}: {fault}"),
            None => fault.to_string(),
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {}

/// Keeps the first fault.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let mut refusal = Self::new(error.cause, error.to_string(), Span::default());
        error.diagnostics.into_iter().take(1).for_each(|first| refusal.diagnostic = first);
        refusal
    }
}
