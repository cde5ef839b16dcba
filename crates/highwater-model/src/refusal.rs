//! Why an analysis gives no answer, and the faults that all engines word alike.

use crate::{Diagnostic, Halt, Iteration, Kernel, Setting, Size, Span, VariableId};

/// An analysis that declines to answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{diagnostic}")]
#[non_exhaustive]
pub struct Refusal {
    /// The kind of reason.
    pub cause: Cause,
    /// The reason, for a person.
    pub diagnostic: Diagnostic,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The kernel is at fault, so no engine can answer: a malformed model, a missing size, an
    /// endless loop, a division by zero.
    Kernel,
    /// The kernel is outside what this engine takes.
    Unsupported,
    /// A limit on work or on the size of numbers is reached.
    Limit,
    /// highwater is at fault: a result failed its own proof. No caller may fall back on another
    /// result in silence.
    Internal,
}

impl Refusal {
    /// A refusal with no help yet.
    pub fn new(cause: Cause, message: impl Into<String>, span: Span) -> Self {
        Self { cause, diagnostic: Diagnostic::new(message, span) }
    }

    /// A result failed its proof, or an invariant does not hold.
    pub fn internal(message: impl std::fmt::Display, span: Span) -> Self {
        Self::new(Cause::Internal, format!("internal error: {message}"), span).with_help(
            "this is a bug in highwater: please report it, with the file and the command",
        )
    }

    /// Itself, for a caller that can do without the result. An internal error is passed on.
    pub fn unless_internal(self) -> Result<Self, Self> {
        if self.cause == Cause::Internal { Err(self) } else { Ok(self) }
    }

    /// Adds the way out.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.with_help(help), ..self }
    }

    /// See [`Diagnostic::about`].
    #[must_use]
    pub fn about(self, setting: Setting) -> Self {
        Self { diagnostic: self.diagnostic.about(setting), ..self }
    }

    /// The loop at `span` never ends.
    pub fn endless_loop(span: Span) -> Self {
        Self::new(Cause::Kernel, "this loop never ends", span)
            .with_help("give it a bound, or analyse one pass through its body")
    }

    /// `size` is needed and has no value.
    pub fn missing_size(size: &Size) -> Self {
        Self::new(Cause::Kernel, format!("the size `{}` has no value", size.name), size.span)
            .with_help("give it one")
            .about(Setting::Parameter(format!("{}=VALUE", size.name).into()))
    }
}

/// For a caller that has another way to go on when a step is refused.
pub trait Fallback<T> {
    /// The outcome itself, unless it is an internal error. That becomes the outer error, so that
    /// `?` passes it on.
    fn recoverable(self) -> Result<Result<T, Refusal>, Refusal>;

    /// The same without the reason.
    fn optional(self) -> Result<Option<T>, Refusal>
    where
        Self: Sized,
    {
        Ok(self.recoverable()?.ok())
    }
}

impl<T, E: Into<Refusal>> Fallback<T> for Result<T, E> {
    fn recoverable(self) -> Result<Result<T, Refusal>, Refusal> {
        match self {
            Ok(value) => Ok(Ok(value)),
            Err(error) => error.into().unless_internal().map(Err),
        }
    }
}

impl From<Halt> for Refusal {
    fn from(halt: Halt) -> Self {
        Self::new(Cause::Limit, halt.to_string(), Span::default())
    }
}

impl From<highwater_math::Error> for Refusal {
    fn from(error: highwater_math::Error) -> Self {
        Self::new(Cause::Limit, error.to_string(), Span::default())
    }
}

impl Diagnostic {
    /// The access at `span` reaches `element`, which `variable` does not have.
    pub fn out_of_bounds(
        kernel: &Kernel,
        variable: VariableId,
        element: &[i128],
        iteration: &Iteration,
        span: Span,
    ) -> Self {
        let extents = kernel[variable].extents.iter().map(|extent| {
            let extent = extent.as_ref().and_then(|extent| extent.constant(kernel));
            format!("[{}]", extent.map_or(String::new(), |extent| extent.to_string()))
        });
        let name = &kernel[variable].name;
        let message = format!(
            "`{name}{}` is out of the bounds of `{name}{}`{}",
            subscripts(element),
            extents.collect::<String>(),
            when(iteration)
        );
        Self::new(message, span).with_help(
            "correct the subscript or the loop's bounds; the figures count the element that it reaches",
        )
    }

    /// The access at `span` reads `element` of a local before anything writes it.
    pub fn unset_read(
        kernel: &Kernel,
        variable: VariableId,
        element: &[i128],
        iteration: &Iteration,
        span: Span,
    ) -> Self {
        let (name, element) = (&kernel[variable].name, subscripts(element));
        Self::new(format!("`{name}{element}` is read while it is unset{}", when(iteration)), span)
            .with_help("initialise it first; the figures count the unset value as an input")
    }
}

fn subscripts(element: &[i128]) -> String {
    element.iter().map(|index| format!("[{index}]")).collect()
}

fn when(iteration: &Iteration) -> String {
    if iteration.0.is_empty() { String::new() } else { format!(" when {iteration}") }
}
