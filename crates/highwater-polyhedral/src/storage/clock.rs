//! Samples of a run at any number of operations, without running it.
//!
//! A *clock* is a profile in which every operation adds one. It rises with each loop's counter, so
//! bisection finds the iteration in which it reaches a given value.

use std::collections::HashMap;

use highwater_math::{Affine, Allowance, Var};
use highwater_model::Budget;
use highwater_model::skeleton::AccessKind;

use super::profile::Profile;
use crate::domains::Domains;
use crate::nest::{Branch, Kind, Nest, NodeId};
use crate::{Context, Error, Result};

pub(super) struct Clock<'n> {
    nest: &'n Nest,
    tree: Vec<Branch>,
    profile: Profile,
    /// The least and greatest counter of each loop that runs.
    counters: HashMap<NodeId, (i128, i128)>,
}

impl<'n> Clock<'n> {
    pub fn new(nest: &'n Nest, budget: &Budget) -> Result<Self> {
        let context = Context::within(budget)?;
        let mut domains = Domains::new(&context, nest);
        let is_real = |&node: &NodeId| {
            nest.accesses(node).iter().all(|access| access.kind != AccessKind::Unset)
        };
        let tree = nest.tree_of(nest.operations().filter(is_real));
        let mut runs = |node: NodeId, allowance: &mut Allowance| {
            domains.of_node(node)?.count(nest.nodes[node].depth, allowance)
        };
        let profile = Profile::new(nest, &tree, 0, &mut context.allowance(), &mut runs)?;
        let mut counters = HashMap::new();
        for &node in profile.entries.keys() {
            if let Kind::Loop { inside, .. } = nest.nodes[node].kind {
                let range =
                    domains.of_scope(inside)?.range(&Affine::var(Var(nest.nodes[node].depth)))?;
                counters.extend(range.and_then(|range| Some((node, range.ends()?))));
            }
        }
        Ok(Self { nest, tree, profile, counters })
    }

    /// The operations of the whole run.
    pub fn end(&self) -> Result<i128> {
        self.tree.iter().try_fold(0_i128, |sum, branch| {
            let own = self.profile.entries[&branch.node].change.evaluate(&[])?;
            Ok(sum.checked_add(own).ok_or(highwater_math::Error::Overflow)?)
        })
    }

    /// How many operations have run once `operation` has, at `time`.
    pub fn reading(&self, operation: NodeId, time: &[i128]) -> Result<i128> {
        self.profile.after(self.nest, operation, time)
    }

    /// The operation that is number `count` of the run, from 1, and its time.
    pub fn locate(&self, mut count: i128) -> Result<(NodeId, Vec<i128>)> {
        let (mut branches, mut time) = (self.tree.iter(), Vec::new());
        while let Some(branch) = branches.next() {
            let entry = &self.profile.entries[&branch.node];
            let own = entry.change.evaluate(&time)?;
            if count > own {
                count -= own;
                continue;
            }
            let Some(&(mut low, mut high)) = self.counters.get(&branch.node) else {
                return Ok((branch.node, time));
            };
            let earlier = |counter: i128| entry.earlier.evaluate(&[&time[..], &[counter]].concat());
            while low < high {
                let middle = high - (high - low) / 2;
                (low, high) =
                    if earlier(middle)? < count { (middle, high) } else { (low, middle - 1) };
            }
            count -= earlier(low)?;
            time.push(low);
            branches = branch.children.iter();
        }
        Err(Error::Mismatch)
    }
}
