//! The greatest value of a profile.
//!
//! A count reaches a new height only at an operation that adds to it, so each piece on which an
//! operation's change is positive is one maximisation. Each inner level of the sum gets a
//! ceiling, so that the search enters a loop only where the count outside it is nearly the best.

use highwater_math::{
    Affine, Allowance, Interval, Maximizer, Polyhedron, QuasiPolynomial, Term, Var,
};

use super::profile::Profile;
use crate::Result;
use crate::nest::{Kind, Nest, NodeId};

/// A profile with fewer pieces is searched in less time than its ceilings take to find.
const PIECES_WORTH_CEILINGS: usize = 48;

/// An operation, and a time at which it runs.
pub(crate) type Point = (NodeId, Vec<i128>);

#[derive(Clone)]
pub(crate) struct Summit {
    pub value: i128,
    /// It is reached just after this, or else at the start.
    pub after: Option<Point>,
}

/// What has been added so far at one depth.
#[derive(Default)]
pub(super) struct Level<'p> {
    pub function: QuasiPolynomial,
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
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let mut best = known.unwrap_or(Self { value: profile.initial, after: None });
        let mut maximizer = Maximizer::above(best.value - profile.initial);
        let wants_ceilings = profile.pieces() >= PIECES_WORTH_CEILINGS;
        each_rise(profile, nest, &mut |id, levels, rising| {
            let mut ceilings = vec![None; levels.len()];
            if wants_ceilings {
                for (depth, level) in levels.iter_mut().enumerate().skip(2) {
                    ceilings[depth] = level.ceiling(rising, depth, allowance).ok();
                }
            }
            let terms = levels.iter().zip(ceilings);
            let terms: Vec<_> =
                terms.map(|(level, ceiling)| Term { function: &level.function, ceiling }).collect();
            for domain in rising {
                if let Some(found) =
                    maximizer.improve(&terms, domain, nest.nodes[id].depth, allowance)?
                {
                    let value = profile.initial.checked_add(found.value);
                    let value = value.ok_or(highwater_math::Error::Overflow)?;
                    best = Self { value, after: Some((id, found.point)) };
                }
            }
            Ok(())
        })?;
        Ok(best)
    }
}

/// Takes an operation, the levels whose sum is the change since the start, and the domains on which
/// the operation may add to it.
type Visit<'v> = dyn FnMut(NodeId, &mut [Level<'_>], &[&Polyhedron]) -> Result<()> + 'v;

/// Visits each operation at which `profile` may rise.
pub(super) fn each_rise(profile: &Profile, nest: &Nest, visit: &mut Visit<'_>) -> Result<()> {
    let mut levels = vec![Level::default()];
    for (&id, entry) in &profile.entries {
        let depth = nest.nodes[id].depth - nest.parameters;
        let closed = levels.drain(depth + 1..).find_map(|level| level.on_exit);
        if let Some(change) = closed {
            levels[depth].add(change)?;
        }
        if let Kind::Loop { .. } = nest.nodes[id].kind {
            let (function, on_exit) = (entry.earlier.clone(), Some(&entry.change));
            levels.push(Level { function, on_exit, ceiling: None });
            continue;
        }
        levels[depth].add(&entry.change)?;
        let rising = entry
            .change
            .pieces()
            .filter(|(_, weight)| weight.as_constant().is_none_or(|weight| weight > 0));
        let rising: Vec<_> = rising.map(|(domain, _)| domain).collect();
        if !rising.is_empty() {
            visit(id, &mut levels, &rising)?;
        }
    }
    Ok(())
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
        allowance: &mut Allowance,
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
        let found = Maximizer::default().improve(&[term], &hull, depth, allowance)?;
        let ceiling = found.map_or(0, |found| found.value);
        self.ceiling = Some((hull, ceiling));
        Ok(ceiling)
    }
}
