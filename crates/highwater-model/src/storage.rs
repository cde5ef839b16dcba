//! What every engine answers.

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Kernel, Scope, Span, VariableId};

/// The peak storage of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Storage {
    /// The greatest number of live values.
    pub elements: Peak,
    /// The greatest number of live bytes, which may fall at another time.
    pub bytes: Peak,
    /// One entry for each of the kernel's variables, in the same order.
    pub variables: Vec<VariableStorage>,
    /// Faults in the kernel that do not stop the analysis.
    pub warnings: Vec<Diagnostic>,
}

impl Storage {
    /// Whether both totals and every variable's peak are exact.
    pub fn is_exact(&self) -> bool {
        self.elements.precision.is_exact()
            && self.bytes.precision.is_exact()
            && self.variables.iter().all(|variable| variable.precision.is_exact())
    }
}

/// The peak of a sum over all variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Peak {
    /// Its height.
    pub value: u128,
    /// How far it can be trusted.
    pub precision: Precision,
    /// A moment at which it is reached, if the engine finds one.
    pub moment: Option<Moment>,
    /// The live elements of each variable at that moment; empty if there is no moment.
    pub live: Vec<u128>,
}

impl Peak {
    /// A peak with no known moment.
    pub fn new(value: u128, precision: Precision) -> Self {
        Self { value, precision, moment: None, live: Vec::new() }
    }
}

/// A point in a run at which live values are counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Moment {
    /// Before the first operation.
    Start,
    /// Just after one operation.
    After {
        /// The operation's text.
        span: Span,
        /// Which run of it.
        iteration: Iteration,
    },
}

/// The names and values of the iterators around an operation, outermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Iteration(pub Vec<(String, i128)>);

impl std::fmt::Display for Iteration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (position, (name, value)) in self.0.iter().enumerate() {
            write!(f, "{}{name} = {value}", if position == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

/// Whether a figure is the truth for every input, or only never below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// The truth.
    #[default]
    Exact,
    /// Never below the truth, with the reason why it may be above.
    UpperBound(Diagnostic),
}

impl Precision {
    /// Whether this is [`Precision::Exact`].
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exact)
    }
}

/// The peak of one variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VariableStorage {
    /// The greatest number of its elements that are live at once.
    pub peak: u128,
    /// How far that can be trusted.
    pub precision: Precision,
    /// What the analysis took it for.
    pub role: Role,
}

impl VariableStorage {
    /// A variable's result.
    pub fn new(peak: u128, precision: Precision, role: Role) -> Self {
        Self { peak, precision, role }
    }
}

/// What a variable is to the kernel's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Brings values in and takes none out.
    Input,
    /// Takes values out and brings none in.
    Output,
    /// Brings values in and takes values out.
    Both,
    /// Nobody outside the kernel sees what is written to it.
    Temporary,
    /// Read-only memory.
    Constant,
    /// Its elements arrive and leave one by one.
    Streamed,
}

impl Role {
    /// The role of a variable, given whether the kernel may read a value that it held at the
    /// start, and whether the kernel may write it.
    pub fn of(kernel: &Kernel, variable: VariableId, has_inputs: bool, written: bool) -> Self {
        let variable = &kernel[variable];
        let has_inputs = has_inputs && variable.set_before;
        match (has_inputs, written) {
            _ if variable.constant => Self::Constant,
            _ if variable.streamed => Self::Streamed,
            (true, true) if variable.visible_after => Self::Both,
            (false, true) if variable.visible_after => Self::Output,
            (true, true) if variable.extents.is_empty() => Self::Input,
            (true, false) => Self::Input,
            (false, false) if variable.scope != Scope::Local => Self::Input,
            _ => Self::Temporary,
        }
    }

    /// The role's name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::Both => "both",
            Self::Temporary => "temporary",
            Self::Constant => "constant",
            Self::Streamed => "streamed",
        }
    }
}
