//! Places in the user's files, and messages about them.

use serde::{Deserialize, Serialize};

/// A run of bytes in one of a kernel's [`files`](crate::Kernel::files).
///
/// Text that comes from the body of a macro has the span of the macro's use.
/// The default span, on line 0, means that there is no source.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Span {
    /// Index of the file.
    pub file: u32,
    /// Line of the first byte, from 1.
    pub line: u32,
    /// Offset of the first byte in the file as it is saved.
    pub start: u32,
    /// Offset just past the last byte.
    pub end: u32,
}

impl Span {
    /// Whether this span points into a file.
    pub fn is_known(self) -> bool {
        self.line != 0
    }
}

/// An error or a warning: what is wrong, where, and the way out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Diagnostic {
    /// Names the construct and the fault, in lower case without a full stop.
    pub message: String,
    /// The construct.
    pub span: Span,
    /// What the user can do about it.
    pub help: Option<String>,
    /// The option that it is about, or that the help speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<Setting>,
}

/// An option of the caller's. Messages do not spell it, since a command line has a flag for it
/// where a program has a field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Setting {
    /// Which function is the kernel.
    Function,
    /// The compilation database.
    CompileCommands,
    /// The value of a size or the length of a pointer, as `n=VALUE` or `p[]=N`.
    Parameter(Box<str>),
    /// The variables that nobody looks at afterwards.
    Temporaries,
    /// The private statics that are looked at after all.
    Kept,
    /// The functions that run before the kernel.
    SetUp,
    /// The streams.
    Streams,
    /// The sizes that stay names.
    Symbolic,
    /// A range of values for a size.
    Sweep,
    /// The exact engine.
    ExactEngine,
    /// Replay as the engine.
    Replay,
    /// Banks of the least size that holds the arrays.
    FittingBanks,
}

impl Diagnostic {
    /// A diagnostic with no help yet.
    pub fn new(message: impl Into<String>, span: Span) -> Self {
        Self { message: message.into(), span, help: None, setting: None }
    }

    /// Adds the way out.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        (self.help, self.setting) = (Some(help.into()), None);
        self
    }

    /// Names the option that is at fault, or that the help just added speaks of.
    #[must_use]
    pub fn about(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }
}
