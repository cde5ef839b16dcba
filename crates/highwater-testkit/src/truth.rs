//! What is known of a kernel's peaks, and how an engine's answer is judged against it.

use std::collections::BTreeMap;
use std::fmt;

use highwater_model::{Kernel, Precision, Storage};

/// The least and the greatest value that a figure took over the inputs that were tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Range {
    /// The least.
    pub least: u128,
    /// The greatest. No sound answer is below it.
    pub greatest: u128,
}

impl Range {
    /// The range of a figure that has one value.
    pub fn only(value: u128) -> Self {
        Self { least: value, greatest: value }
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }
}

/// The true peaks of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Truth {
    /// The peak in elements.
    pub elements: Range,
    /// The peak in bytes.
    pub bytes: Range,
    /// Each variable's own peak, by name.
    pub variables: BTreeMap<String, Range>,
    /// How many distinct elements the kernel touches.
    pub footprint: u128,
}

/// A figure that contradicts the truth.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// How it does.
    pub kind: FaultKind,
    /// A variable's name, `total elements` or `total bytes`.
    pub figure: String,
    /// The engine's value.
    pub answer: u128,
    /// A value that the figure really takes.
    pub truth: u128,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// The answer is below the truth.
    TooLow,
    /// The answer is above the truth and is labelled exact.
    FalseExact,
}

impl Fault {
    /// The fault in `answer`, if it has one.
    pub fn of(figure: &str, answer: u128, precision: &Precision, truth: Range) -> Option<Self> {
        let (kind, truth) = if answer < truth.greatest {
            (FaultKind::TooLow, truth.greatest)
        } else if precision.is_exact() && answer != truth.least {
            (FaultKind::FalseExact, truth.least)
        } else {
            return None;
        };
        Some(Self { kind, figure: figure.into(), answer, truth })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { figure, answer, truth, .. } = self;
        match self.kind {
            FaultKind::TooLow => write!(f, "{figure}: {answer} is below the true {truth}"),
            FaultKind::FalseExact => write!(f, "{figure}: {answer} is called exact but is {truth}"),
        }
    }
}

impl Truth {
    /// Every figure of `storage`, an answer for `kernel`, that is too low or wrongly called exact.
    pub fn faults(&self, kernel: &Kernel, storage: &Storage) -> Vec<Fault> {
        let totals = [
            ("total elements", &storage.elements, self.elements),
            ("total bytes", &storage.bytes, self.bytes),
        ];
        let totals = totals
            .into_iter()
            .filter_map(|(name, peak, truth)| Fault::of(name, peak.value, &peak.precision, truth));
        let variables = self.variables.iter().filter_map(|(name, &truth)| {
            let position = kernel.variables.iter().position(|variable| variable.name == *name);
            match position.and_then(|position| storage.variables.get(position)) {
                Some(answer) => Fault::of(name, answer.peak, &answer.precision, truth),
                None => Fault::of(name, 0, &Precision::Exact, truth),
            }
        });
        variables.chain(totals).collect()
    }
}
