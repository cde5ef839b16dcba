//! The number of live values as a function of time, and its maximum.
//!
//! After an operation, that number is the count at the start, plus, at each level around the
//! operation, the changes made by the loop's earlier iterations and by the earlier nodes of the
//! present one. It can reach a new height only at an operation that adds to it.

use std::collections::BTreeMap;

use highwater_math::{Budget, Maximizer, QuasiPolynomial, Var};

use crate::Result;
use crate::nest::{Branch, Kind, Nest, NodeId};

/// How a count moves over a run. It has an entry for each loop around each of its entries.
#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub initial: i128,
    entries: BTreeMap<NodeId, Entry>,
}

#[derive(Clone, Default)]
struct Entry {
    /// What one run of the node adds, in terms of the time at which it starts.
    change: QuasiPolynomial,
    /// For a loop, what its iterations before the present one add.
    earlier: QuasiPolynomial,
}

/// The greatest value of a [`Profile`].
#[derive(Clone)]
pub(crate) struct Summit {
    pub value: i128,
    /// An operation and a time after which it is reached, or `None` for the start.
    pub after: Option<(NodeId, Vec<i128>)>,
}

impl Profile {
    /// `change` gives what one run of an operation adds.
    pub fn new(
        nest: &Nest,
        tree: &[Branch],
        initial: i128,
        budget: &mut Budget,
        change: &mut impl FnMut(NodeId, &mut Budget) -> Result<QuasiPolynomial>,
    ) -> Result<Self> {
        let mut profile = Self { initial, entries: BTreeMap::new() };
        profile.add_branches(nest, tree, budget, change)?;
        Ok(profile)
    }

    /// Returns what `branches` add together.
    fn add_branches(
        &mut self,
        nest: &Nest,
        branches: &[Branch],
        budget: &mut Budget,
        change: &mut impl FnMut(NodeId, &mut Budget) -> Result<QuasiPolynomial>,
    ) -> Result<QuasiPolynomial> {
        let mut total = QuasiPolynomial::default();
        for branch in branches {
            let entry = if branch.children.is_empty() {
                Entry { change: change(branch.node, budget)?, ..Entry::default() }
            } else {
                let body = self.add_branches(nest, &branch.children, budget, change)?;
                let counter = Var(nest.nodes[branch.node].depth);
                Entry {
                    change: body.sum(&[counter], budget)?,
                    earlier: body.sum_before(counter, budget)?,
                }
            };
            total.add_times(&entry.change, 1)?;
            self.entries.insert(branch.node, entry);
        }
        Ok(total)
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

    pub fn summit(&self, nest: &Nest, budget: &mut Budget) -> Result<Summit> {
        let (mut maximizer, mut rise, mut after) = (Maximizer::above(0), 0, None);
        // For each depth, what has been added so far at that depth.
        let mut levels = vec![QuasiPolynomial::default()];
        // The loops that are open, with what each adds in all.
        let mut open: Vec<&QuasiPolynomial> = Vec::new();
        for (&id, entry) in &self.entries {
            let node = &nest.nodes[id];
            while open.len() > node.depth {
                levels.pop();
                if let (Some(level), Some(change)) = (levels.last_mut(), open.pop()) {
                    level.add_times(change, 1)?;
                }
            }
            if let Kind::Loop { .. } = node.kind {
                open.push(&entry.change);
                levels.push(entry.earlier.clone());
                continue;
            }
            levels[node.depth].add_times(&entry.change, 1)?;
            let parts: Vec<_> = levels.iter().collect();
            for (domain, weight) in entry.change.pieces() {
                if weight.as_constant().is_none_or(|weight| weight > 0)
                    && let Some(found) = maximizer.improve(&parts, domain, node.depth, budget)?
                {
                    (rise, after) = (found.value, Some((id, found.point)));
                }
            }
        }
        let value = self.initial.checked_add(rise).ok_or(highwater_math::Error::Overflow)?;
        Ok(Summit { value, after })
    }
}
