//! The figures that the commands which reorder loops give for each order.

use highwater_model::{Budget, Kernel, Precision, Refusal, Role};
use schemars::JsonSchema;
use serde::Serialize;

use crate::threads::both;

/// How far a figure can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Exactness {
    /// It is the true value.
    Exact,
    /// The true value is no greater.
    UpperBound,
}

/// What a kernel needs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Figures {
    /// Exact only if all the peaks are.
    pub precision: Exactness,
    /// What is live at once.
    pub peak: Totals,
    /// What it must allocate itself, once its temporaries are folded and share memory.
    pub owned_bytes: u128,
    /// In the kernel's order.
    pub variables: Vec<Variable>,
}

/// The peaks of all variables together, which may come at two moments.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// In elements.
    pub elements: u128,
    /// In bytes.
    pub bytes: u128,
}

/// What one variable needs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Whether its values come in, go out, or neither.
    #[schemars(with = "String")]
    pub role: Role,
    /// That of its peak.
    pub precision: Exactness,
    /// Unknown behind a pointer.
    pub declared_elements: Option<u128>,
    /// The most that are live at once.
    pub peak_elements: u128,
}

impl Exactness {
    pub(crate) fn of(is_exact: bool) -> Self {
        if is_exact { Self::Exact } else { Self::UpperBound }
    }

    /// Its name in results.
    pub fn name(self) -> &'static str {
        if self == Self::Exact { "exact" } else { "upper-bound" }
    }
}

impl From<&Precision> for Exactness {
    fn from(precision: &Precision) -> Self {
        Self::of(precision.is_exact())
    }
}

/// `figure`, marked if it is only a bound.
pub(crate) fn bounded(figure: String, precision: impl Into<Exactness>) -> String {
    if precision.into() == Exactness::Exact { figure } else { format!("<= {figure}") }
}

impl Figures {
    /// `owned_bytes` are found unless they are given.
    pub(crate) fn of(
        kernel: &Kernel,
        owned_bytes: Option<u128>,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let (storage, owned_bytes) = both(
            budget,
            |half| crate::analyze::storage(kernel, half),
            |half| {
                owned_bytes.map_or_else(|| highwater_measure::owned_bytes_within(kernel, half), Ok)
            },
        );
        let storage = storage?;
        let variables =
            kernel.each_variable().zip(&storage.variables).map(|((id, declared), live)| Variable {
                name: declared.name.clone(),
                role: live.role,
                precision: (&live.precision).into(),
                declared_elements: kernel.declared_elements(id),
                peak_elements: live.peak,
            });
        Ok(Self {
            precision: Exactness::of(storage.is_exact()),
            peak: Totals { elements: storage.elements.value, bytes: storage.bytes.value },
            owned_bytes: owned_bytes?,
            variables: variables.collect(),
        })
    }
}
