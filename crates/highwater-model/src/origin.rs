//! What the printer must know of the user's file, beyond the program itself.

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Expr, Span, Type};

/// How a kernel's text fits into the file around it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Surroundings {
    /// The `#define` and `#undef` lines inside the text, in order.
    pub directives: Vec<String>,
    /// Objects and functions that are declared outside the text and named in it. The compiler
    /// may warn if the printed text no longer uses one.
    pub mentions: Vec<String>,
    /// Names that mean something else where the text stands, so that it must not declare them.
    pub reserved: Vec<String>,
    /// What the function returns when the text ends.
    pub result: Option<Expr>,
    /// Why C that is printed from the model would not do what the text does.
    pub obstacle: Option<Diagnostic>,
    /// The offset at which the function's definition starts.
    pub definition_start: u32,
    /// C to print before that: definitions that a rewritten kernel needs, and that have taken the
    /// comments of its text.
    pub preamble: Vec<u8>,
    /// The offset just past the brace that opens the function.
    pub function_start: u32,
    /// The function's parameters.
    pub parameters: Vec<Parameter>,
    /// The functions with no body that the text calls, other than those of system headers, with
    /// the types of their declared parameters.
    pub externals: Vec<(String, Vec<Type>)>,
}

/// A parameter of the function that holds a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its declaration, if it is a struct or a union that is passed by value.
    pub record: Option<String>,
}

impl Parameter {
    /// A parameter.
    pub fn new(name: impl Into<String>, record: Option<String>) -> Self {
        Self { name: name.into(), record }
    }
}

/// How C names and declares a variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Declaration {
    /// The text before each subscript and after the last: `line` and `.luma` for `line[x].luma`.
    pub path: Vec<String>,
    /// The type of its elements as declared.
    pub ty: Type,
    /// Its extents as declared. Where the variable's differ, it needs a new declaration.
    pub extents: Vec<Option<Expr>>,
    /// Where the declaration stands.
    pub site: Site,
}

impl Declaration {
    /// The declaration of a variable that still has its declared type and extents.
    pub fn new(path: Vec<String>, ty: Type, extents: Vec<Option<Expr>>, site: Site) -> Self {
        Self { path, ty, extents, site }
    }
}

/// Where a [`Declaration`] stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Site {
    /// In the kernel's text or in an inlined function. The model holds all that it says.
    Inside,
    /// As `Inside`, but it is static or a constant table, and is printed from its own text.
    Kept {
        /// The text before the name.
        before: String,
        /// The text after the name, with any initialiser and without the semicolon.
        after: String,
    },
    /// Outside the kernel's text, in the user's own file, and nothing but the kernel uses it.
    Exclusive {
        /// The whole declaration, with its semicolon.
        whole: Span,
        /// Each of its declarators, with any initialiser.
        declarators: Vec<Span>,
        /// Which of them is the variable's.
        position: usize,
    },
    /// Anywhere else, where it must stay as it is.
    Shared,
}
