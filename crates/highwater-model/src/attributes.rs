//! What a declaration says of a variable, beyond its shape and its type on this target.

use serde::{Deserialize, Serialize};

use crate::{Scope, Span, Variable};

/// What must hold of whatever storage takes a variable's place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(default)]
pub struct Attributes {
    /// The keyword that gives each thread a copy, as the user spells it.
    pub thread_local: Option<String>,
    /// Whether an OpenMP directive gives each thread a copy.
    pub is_threadprivate: bool,
    /// The section that it is linked into.
    pub section: Option<String>,
    /// The alignment that it asks for, in bytes.
    pub alignment: Option<u64>,
    /// The attributes whose meaning is not known, with macros expanded.
    pub others: Vec<String>,
    /// The user's text for the section, the alignment and the others, where it precedes the name.
    pub leading: Vec<String>,
    /// The same, where it follows the declarator.
    pub trailing: Vec<String>,
    /// A pragma outside the kernel that is about the declaration, which must then stay.
    pub pragma: Option<Span>,
    /// A name for its type, if another target or other flags can change that: plain `char`,
    /// `long`, an enumeration, a macro.
    pub target_type: Option<String>,
    /// The width of an element in hardware, if its type declares one, as `ap_int<12>` does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bits: Option<u64>,
}

impl Attributes {
    /// Whether the declaration says nothing beyond a type.
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Those of a buffer that holds copies of the variable's elements.
    #[must_use]
    pub fn of_elements(&self) -> Self {
        Self { target_type: self.target_type.clone(), ..Self::default() }
    }

    /// Whether each thread has a copy.
    pub fn is_per_thread(&self) -> bool {
        self.thread_local.is_some() || self.is_threadprivate
    }

    /// Whether the size of an element may differ on another target.
    pub fn has_target_size(&self) -> bool {
        self.target_type.as_ref().is_some_and(|name| name != "char")
    }
}

impl Variable {
    /// Whether each access to it is an effect.
    pub fn is_volatile(&self) -> bool {
        self.type_name.as_ref().is_some_and(|name| name.starts_with("volatile "))
    }

    /// Whether it lasts for the whole program, or for a whole thread.
    pub fn is_static(&self) -> bool {
        matches!(self.scope, Scope::Global | Scope::Static)
    }
}
