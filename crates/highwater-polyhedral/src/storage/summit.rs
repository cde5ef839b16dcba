//! The greatest value of a profile.
//!
//! A count reaches a new height only at an operation that adds to it, so each piece on which an
//! operation's change is positive is one maximisation. Each inner level of the sum gets a
//! ceiling, so that the search enters a loop only where the count outside it is nearly the best.

use highwater_math::{Affine, Budget, Interval, Maximizer, Polyhedron, QuasiPolynomial, Term, Var};

use super::profile::Profile;
use crate::Result;
use crate::nest::{Kind, Nest, NodeId};

/// A profile with fewer pieces is searched in less time than its ceilings take to find.
const PIECES_WORTH_CEILINGS: usize = 48;

#[derive(Clone)]
pub(crate) struct Summit {
    pub value: i128,
    /// An operation and a time after which it is reached, or `None` for the start.
    pub after: Option<(NodeId, Vec<i128>)>,
}

/// What has been added so far at one depth.
#[derive(Default)]
struct Level<'p> {
    function: QuasiPolynomial,
    /// What the loop that opened the level adds in all.
    on_exit: Option<&'p QuasiPolynomial>,
    /// The function's greatest value on a box.
    ceiling: Option<(Polyhedron, i128)>,
}

impl Summit {
    /// `known` is a value that the profile is known to take.
    pub fn of(
        profile: &Profile,
        nest: &Nest,
        known: Option<Self>,
        budget: &mut Budget,
    ) -> Result<Self> {
        let mut best = known.unwrap_or(Self { value: profile.initial, after: None });
        let mut maximizer = Maximizer::above(best.value - profile.initial);
        let wants_ceilings = profile.pieces() >= PIECES_WORTH_CEILINGS;
        let mut levels = vec![Level::default()];
        for (&id, entry) in &profile.entries {
            let node = &nest.nodes[id];
            let closed = levels.drain(node.depth + 1..).find_map(|level| level.on_exit);
            if let Some(change) = closed {
                levels[node.depth].add(change)?;
            }
            if let Kind::Loop { .. } = node.kind {
                let (function, on_exit) = (entry.earlier.clone(), Some(&entry.change));
                levels.push(Level { function, on_exit, ceiling: None });
                continue;
            }
            levels[node.depth].add(&entry.change)?;
            let rising = entry
                .change
                .pieces()
                .filter(|(_, weight)| weight.as_constant().is_none_or(|weight| weight > 0));
            let rising: Vec<_> = rising.map(|(domain, _)| domain).collect();
            let mut ceilings = vec![None; levels.len()];
            if wants_ceilings && !rising.is_empty() {
                for (depth, level) in levels.iter_mut().enumerate().skip(2) {
                    ceilings[depth] = level.ceiling(&rising, depth, budget).ok();
                }
            }
            let terms = levels.iter().zip(ceilings);
            let terms: Vec<_> =
                terms.map(|(level, ceiling)| Term { function: &level.function, ceiling }).collect();
            for domain in rising {
                if let Some(found) = maximizer.improve(&terms, domain, node.depth, budget)? {
                    let value = profile.initial.checked_add(found.value);
                    let value = value.ok_or(highwater_math::Error::Overflow)?;
                    best = Self { value, after: Some((id, found.point)) };
                }
            }
        }
        Ok(best)
    }
}

impl Level<'_> {
    fn add(&mut self, change: &QuasiPolynomial) -> Result<()> {
        if !change.is_plainly_zero() {
            self.ceiling = None;
        }
        Ok(self.function.add_times(change, 1)?)
    }

    /// A bound on the function, which has `depth` variables, over `domains`.
    fn ceiling(
        &mut self,
        domains: &[&Polyhedron],
        depth: usize,
        budget: &mut Budget,
    ) -> Result<i128> {
        let mut hull = Polyhedron::default();
        for var in (0..depth).map(|index| Affine::var(Var(index))) {
            let ranges = domains.iter().filter_map(|domain| domain.range(&var));
            hull.require_in(&var, ranges.reduce(Interval::hull).unwrap_or(Interval::new(0, 0)))?;
        }
        if let Some((known, ceiling)) = &self.ceiling
            && known.clone().intersect(&hull) == hull
        {
            return Ok(*ceiling);
        }
        let term = Term { function: &self.function, ceiling: None };
        let found = Maximizer::default().improve(&[term], &hull, depth, budget)?;
        let ceiling = found.map_or(0, |found| found.value);
        self.ceiling = Some((hull, ceiling));
        Ok(ceiling)
    }
}
