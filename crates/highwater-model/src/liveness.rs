//! The one definition of liveness, as the effect of each kind of access.
//!
//! An element is live just after an operation if
//!
//! - it is *defined*, and the next access that [uses](Effect::uses) or [ends](Effect::ends) it
//!   uses it; or
//! - its variable keeps outputs, an access so far has [produced](Effect::produces) it, and no
//!   later one ends it.
//!
//! Where accesses are in doubt, an engine counts twice: what may be live in some run, and what is
//! live in every run. A figure is exact if the two peaks are equal.

use crate::skeleton::{AccessKind, Doubt, DoubtKind};
use crate::{Kernel, Precision, Storage, VariableId};

/// Which way doubts are resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// All that may be live counts.
    Upper,
    /// Only what must be live counts.
    Lower,
}

/// What an access does to the life of each element that it reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effect {
    /// It needs the present value.
    pub uses: bool,
    /// Nothing after it needs the present value.
    pub ends: bool,
    /// The element is defined after it.
    pub defines: bool,
    /// The element is not defined after it.
    pub undefines: bool,
    /// It makes the element an output.
    pub produces: bool,
}

/// How one variable's liveness is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rules {
    /// Whether every element is defined at the start. If so, it stays defined.
    pub starts_defined: bool,
    /// Whether produced elements stay live to the end.
    pub keeps_outputs: bool,
    bound: Bound,
    streamed: bool,
    constant: bool,
    honours_scope: bool,
}

impl Rules {
    /// The rules for `variable`. A value that is read before any write is an input, even in a
    /// local. The exception is a local whose accesses are `in_doubt` and that is not known to
    /// be `read_unset`: a read that might reach an unset element is taken not to.
    pub fn new(
        kernel: &Kernel,
        variable: VariableId,
        bound: Bound,
        in_doubt: bool,
        read_unset: bool,
    ) -> Self {
        let variable = &kernel[variable];
        let honours_scope = in_doubt && !variable.set_before && !read_unset;
        Self {
            starts_defined: !(variable.streamed || honours_scope && bound == Bound::Upper),
            keeps_outputs: variable.keeps_outputs(),
            bound,
            streamed: variable.streamed,
            constant: variable.constant,
            honours_scope,
        }
    }

    /// The effect of an access to the variable.
    pub fn effect(self, kind: AccessKind, in_doubt: bool) -> Effect {
        let none = Effect::default();
        match (kind, in_doubt.then_some(self.bound)) {
            _ if self.constant => none,
            (AccessKind::Read, Some(Bound::Lower)) => none,
            (AccessKind::Read, _) => Effect { uses: true, defines: self.streamed, ..none },
            (AccessKind::Write, None) => {
                Effect { ends: true, defines: true, produces: true, ..none }
            }
            (AccessKind::Write, Some(Bound::Upper)) => {
                Effect { defines: true, produces: true, ..none }
            }
            (AccessKind::Write, Some(Bound::Lower)) => Effect { ends: true, ..none },
            (AccessKind::Unset, _) if self.honours_scope => {
                Effect { ends: true, undefines: !self.starts_defined, ..none }
            }
            (AccessKind::Unset, _) => none,
        }
    }
}

/// Labels as an upper bound each figure of `upper` that `lower` does not reach. Without `lower`,
/// that is every figure that a doubt touches. So is one that a subscript in doubt touches.
pub fn label(upper: &mut Storage, lower: Option<&Storage>, doubts: &[Option<Doubt>]) {
    let mut culprit = None;
    for (index, (variable, doubt)) in upper.variables.iter_mut().zip(doubts).enumerate() {
        let least = lower.and_then(|lower| lower.variables.get(index)).map(|lower| lower.peak);
        let is_loose =
            |doubt: &Doubt| doubt.kind == DoubtKind::Subscript || least != Some(variable.peak);
        if let Some(doubt) = doubt.filter(is_loose) {
            variable.precision = Precision::UpperBound(doubt.reason());
            culprit = culprit.or(Some(doubt));
        }
    }
    let Some(doubt) = culprit.or(doubts.iter().flatten().next().copied()) else { return };
    let least = [lower.map(|lower| lower.elements.value), lower.map(|lower| lower.bytes.value)];
    for (total, least) in [&mut upper.elements, &mut upper.bytes].into_iter().zip(least) {
        if culprit.is_some() || least != Some(total.value) {
            total.precision = Precision::UpperBound(doubt.reason());
        }
    }
}
