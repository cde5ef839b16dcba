//! The number of live values as a function of time.
//!
//! After an operation, that number is the count at the start, plus, at each level around the
//! operation, the changes made by the loop's earlier iterations and by the earlier nodes of the
//! present one.

use std::collections::BTreeMap;

use highwater_math::{Allowance, QuasiPolynomial, Var};

use crate::Result;
use crate::nest::{Branch, Nest, NodeId};

/// How a count moves over a run. It has an entry for each loop around each of its entries.
#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub initial: i128,
    pub entries: BTreeMap<NodeId, Entry>,
}

#[derive(Clone, Default)]
pub(crate) struct Entry {
    /// What one run of the node adds, in terms of the time at which it starts.
    pub change: QuasiPolynomial,
    /// For a loop, what its iterations before the present one add.
    pub earlier: QuasiPolynomial,
}

impl Profile {
    /// `change` gives what one run of an operation adds.
    pub fn new(
        nest: &Nest,
        tree: &[Branch],
        initial: i128,
        allowance: &mut Allowance,
        change: &mut impl FnMut(NodeId, &mut Allowance) -> Result<QuasiPolynomial>,
    ) -> Result<Self> {
        let mut profile = Self { initial, entries: BTreeMap::new() };
        profile.add_branches(nest, tree, allowance, change)?;
        Ok(profile)
    }

    /// Returns what `branches` add together.
    fn add_branches(
        &mut self,
        nest: &Nest,
        branches: &[Branch],
        allowance: &mut Allowance,
        change: &mut impl FnMut(NodeId, &mut Allowance) -> Result<QuasiPolynomial>,
    ) -> Result<QuasiPolynomial> {
        let mut total = QuasiPolynomial::default();
        for branch in branches {
            let entry = if branch.children.is_empty() {
                Entry { change: change(branch.node, allowance)?, ..Entry::default() }
            } else {
                let body = self.add_branches(nest, &branch.children, allowance, change)?;
                let counter = Var(nest.nodes[branch.node].depth);
                Entry {
                    change: body.sum(&[counter], allowance)?,
                    earlier: body.sum_before(counter, allowance)?,
                }
            };
            total.add_times(&entry.change, 1)?;
            self.entries.insert(branch.node, entry);
        }
        Ok(total)
    }

    /// The number of pieces that describe it.
    pub fn pieces(&self) -> usize {
        let both = |entry: &Entry| entry.change.pieces().chain(entry.earlier.pieces()).count();
        self.entries.values().map(both).sum()
    }

    /// Adds `other * weight`.
    pub fn add_times(&mut self, other: &Self, weight: i128) -> Result<()> {
        let initial =
            other.initial.checked_mul(weight).and_then(|own| own.checked_add(self.initial));
        self.initial = initial.ok_or(highwater_math::Error::Overflow)?;
        for (&node, theirs) in &other.entries {
            let own = self.entries.entry(node).or_default();
            own.change.add_times(&theirs.change, weight)?;
            own.earlier.add_times(&theirs.earlier, weight)?;
        }
        Ok(())
    }

    /// The count just after `operation` has run at `time`.
    pub fn after(&self, nest: &Nest, operation: NodeId, time: &[i128]) -> Result<i128> {
        let around = nest.loops_around(operation);
        let mut count = self.initial;
        for (node, entry) in self.entries.range(..=operation) {
            let part = match nest.nodes[*node].parent {
                _ if around.contains(node) => &entry.earlier,
                Some(parent) if !around.contains(&parent) => continue,
                _ => &entry.change,
            };
            let sum = count.checked_add(part.evaluate(time)?);
            count = sum.ok_or(highwater_math::Error::Overflow)?;
        }
        Ok(count)
    }
}
