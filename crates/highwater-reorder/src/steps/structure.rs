//! The steps that change which statements share a loop.

use highwater_math::{Affine, Var};
use highwater_model::Refusal;
use highwater_polyhedral::{Function, Map, Set};

use super::{inward, unfit};
use crate::Program;
use crate::tree::{self, Leaf, Loop, Node, Path};

/// Each peeled iteration makes the loop's bounds more intricate.
const MAX_PEELED: u128 = 64;

/// The only loop in each of two loops, if no statement would stand between those once they are fused.
fn meeting_loops<'t>(first: &'t Loop, second: &'t Loop) -> Option<(&'t Loop, &'t Loop)> {
    let has_one = |own: &Loop| {
        own.children.iter().filter(|child| matches!(child, Node::Loop(_))).count() == 1
    };
    match (first.children.last()?, second.children.first()?) {
        (Node::Loop(own), Node::Loop(other)) if has_one(first) && has_one(second) => {
            Some((own, other))
        }
        _ => None,
    }
}

impl Loop {
    /// The number of levels at which two loops can be fused.
    pub(crate) fn fusible_depth(&self, other: &Self) -> usize {
        std::iter::successors(Some((self, other)), |(own, other)| meeting_loops(own, other)).count()
    }

    fn absorb(&mut self, mut other: Self, depth: usize) {
        self.stride = highwater_math::gcd(self.stride, other.stride);
        self.label = self.label.take().or(other.label);
        self.parallel |= other.parallel;
        self.directive = self.directive.take().or(other.directive);
        for (pragmas, more) in self.pragmas.iter_mut().zip(other.pragmas) {
            crate::pragmas::merge(pragmas, more);
        }
        if depth > 1
            && let (Some(Node::Loop(inner)), Node::Loop(next)) =
                (self.children.last_mut(), other.children.remove(0))
        {
            inner.absorb(next, depth - 1);
        }
        self.children.append(&mut other.children);
    }
}

impl<'c> Program<'c> {
    /// What stands between the two goes after them or, if that is illegal, before them.
    pub(super) fn fuse(
        &mut self,
        first: &str,
        second: &str,
        depth: Option<usize>,
    ) -> Result<(), Refusal> {
        let (own, other) = (self.find_loop(first)?, self.find_loop(second)?);
        let (early, late) = if own < other { (own, other) } else { (other, own) };
        let level = early.len() - 1;
        if early == late || early[..level] != late[..late.len() - 1] {
            return Err(unfit("the two are not loops of one body")
                .with_help("fuse the loops around them first"));
        }
        let absorbed = self.loop_mut(&late)?.clone();
        let possible = self.loop_mut(&early)?.fusible_depth(&absorbed);
        if depth.is_some_and(|depth| !(1..=possible).contains(&depth)) {
            return Err(unfit(&format!("the depth must be from 1 to {possible}")));
        }
        self.loop_mut(&early)?.absorb(absorbed, depth.unwrap_or(possible));
        self.siblings(&late)?.0.remove(late[level]);
        if late[level] > early[level] + 1 && self.violation()?.is_some() {
            let mut other = self.clone();
            other.siblings(&early)?.0[early[level]..late[level]].rotate_left(1);
            if other.violation()?.is_none() {
                *self = other;
            }
        }
        Ok(())
    }

    pub(super) fn distribute(
        &mut self,
        path: &[usize],
        before: Option<&str>,
    ) -> Result<(), Refusal> {
        let innermost = inward(path, self.loop_mut(path)?.band_depth() - 1);
        let cuts: Vec<usize> = match before {
            None => (1..self.loop_mut(&innermost)?.children.len()).collect(),
            Some(name) => {
                let inside = self
                    .find_node(name)?
                    .strip_prefix(innermost.as_slice())
                    .and_then(|rest| rest.first().copied());
                inside.filter(|&position| position > 0).into_iter().collect()
            }
        };
        if cuts.is_empty() {
            return Err(unfit("there is nothing to split off"));
        }
        let levels = innermost.len() - path.len();
        for &cut in cuts.iter().rev() {
            let rest = self.loop_mut(&innermost)?.children.split_off(cut);
            let mut copy = vec![Node::Loop(self.loop_mut(path)?.clone())];
            for level in 0..=levels {
                tree::loop_at_mut(&mut copy, &inward(&[0], level))
                    .into_iter()
                    .for_each(|own| own.label = None);
            }
            if let Some(own) = tree::loop_at_mut(&mut copy, &inward(&[0], levels)) {
                own.children = rest;
            }
            let (list, position) = self.siblings(path)?;
            list.splice(position + 1..position + 1, copy);
        }
        Ok(())
    }

    /// The path of a loop, or of the first leaf of a statement.
    fn find_node(&self, name: &str) -> Result<Path, Refusal> {
        let statement = self.find_statement(name);
        let leaf = tree::leaves(&self.tree, &[])
            .into_iter()
            .find(|(_, leaf)| Some(leaf.statement) == statement);
        leaf.map_or_else(|| self.find_loop(name), |(path, _)| Ok(path))
    }

    /// From a run of `leaf` to the parameters and its first `depth` times.
    fn clock(
        &self,
        leaf: &Leaf,
        depth: usize,
    ) -> highwater_polyhedral::Result<(Function<'c>, Vec<Affine>)> {
        let sizes = (0..self.parameters.len()).map(|at| Affine::var(Var(at)));
        let forms: Vec<_> = sizes.chain(leaf.times[..depth].iter().cloned()).collect();
        Ok((
            Function::new(
                self.context,
                self.statements[leaf.statement].domain.dimensions(),
                &forms,
            )?,
            forms,
        ))
    }

    /// Relates the parameters and the outer times to the times at which the loop at `path` does something.
    fn iterations(&self, path: &[usize]) -> highwater_polyhedral::Result<Map<'c>> {
        let mut all = Set::empty(self.context, self.parameters.len() + path.len());
        for (_, leaf) in tree::leaves(&self.tree, path) {
            all = all.union(&self.runs(leaf)?.image(&self.clock(leaf, path.len())?.0)?)?;
        }
        Map::new(all.simplified()?, self.parameters.len() + path.len() - 1)
    }

    pub(super) fn peel(&mut self, path: &[usize], count: i128) -> Result<(), Refusal> {
        if !(1..=MAX_PEELED).contains(&count.unsigned_abs()) {
            return Err(unfit(&format!("from 1 to {MAX_PEELED} iterations can be peeled")));
        }
        let mut rest = self.iterations(path)?;
        for _ in 0..count.abs() {
            rest = Map::new(
                rest.subtract(&rest.extreme(count < 0)?)?.pairs().simplified()?,
                rest.inputs(),
            )?;
        }
        let mut parts =
            [true, false].map(|_| tree::loop_at(&self.tree, path).cloned().map(Node::Loop));
        for (part, is_rest) in parts.iter_mut().flatten().zip([count < 0, count > 0]) {
            part.try_each_leaf(|leaf| {
                let (runs, in_rest) =
                    (self.runs(leaf)?, rest.pairs().preimage(&self.clock(leaf, path.len())?.0)?);
                let own =
                    if is_rest { runs.intersect(&in_rest)? } else { runs.subtract(&in_rest)? };
                leaf.guard = own.condition_within(&self.statements[leaf.statement].domain)?;
                highwater_polyhedral::Result::Ok(())
            })?;
            if let (Node::Loop(own), false) = (part, is_rest) {
                own.label = None;
            }
        }
        let (list, position) = self.siblings(path)?;
        list.splice(position..=position, parts.into_iter().flatten());
        Ok(())
    }

    pub(super) fn sink(&mut self, name: &str) -> Result<(), Refusal> {
        let mut path = self.find_node(name)?;
        let (list, position) = self.siblings(&path)?;
        let is_leaf = |at: &usize| matches!(list.get(*at), Some(Node::Leaf(_)));
        let (target, moved): (usize, Vec<usize>) = if is_leaf(&position) {
            let is_loop = |at: &usize| matches!(list.get(*at), Some(Node::Loop(_)));
            let beside = [position + 1, position.wrapping_sub(1)].into_iter().find(is_loop);
            (beside.ok_or_else(|| unfit("no loop is beside that statement"))?, vec![position])
        } else {
            (
                position,
                (0..position)
                    .rev()
                    .take_while(is_leaf)
                    .chain((position + 1..).take_while(is_leaf))
                    .collect(),
            )
        };
        if moved.is_empty() {
            return Err(unfit("no statement is beside that loop"));
        }
        let level = path.len() - 1;
        path[level] = target;
        let iterations = self.iterations(&path)?;
        for is_after in moved.into_iter().map(|position| position > target) {
            let beside = if is_after { path[level] + 1 } else { path[level] - 1 };
            let Node::Leaf(leaf) = self.siblings(&path)?.0.remove(beside) else { continue };
            path[level] -= usize::from(!is_after);
            let sunk = self.sunk(&leaf, &iterations.extreme(is_after)?)?;
            let children = &mut self.loop_mut(&path)?.children;
            let at = if is_after { children.len() } else { 0 };
            children.splice(at..at, sunk);
        }
        Ok(())
    }

    /// `leaf` with one more time, which `when` gives. It is 0 where the loop has no iteration.
    fn sunk(&self, leaf: &Leaf, when: &Map<'c>) -> highwater_polyhedral::Result<Vec<Node>> {
        let ((clock, forms), mut left) = (self.clock(leaf, leaf.times.len())?, self.runs(leaf)?);
        let mut cases = when.least_by_cases()?;
        cases.push((Set::universe(self.context, when.inputs()), vec![Affine::default()]));
        let mut nodes = Vec::new();
        for (outer, time) in cases {
            let runs = left.intersect(&outer.preimage(&clock)?)?;
            if !runs.is_empty()? {
                left = left.subtract(&runs)?;
                let mut own = Leaf {
                    guard: runs.condition_within(&self.statements[leaf.statement].domain)?,
                    ..leaf.clone()
                };
                own.times.push(time[0].compose(&|var| forms[var.0].clone())?);
                nodes.push(Node::Leaf(own));
            }
        }
        Ok(nodes)
    }
}
