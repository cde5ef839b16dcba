//! The steps that the search tries.

use highwater_model::{Refusal, VariableId};

use crate::dependences::all_zero;
use crate::tree::{self, Path};
use crate::{Program, Step};

/// Two sibling loops, the earlier first.
pub type Pair = [Path; 2];

impl Program<'_> {
    fn uses(&self, path: &[usize], variable: VariableId) -> bool {
        tree::leaves(&self.tree, path)
            .iter()
            .any(|(_, leaf)| self.statements[leaf.statement].reference(Some(variable)).is_some())
    }

    /// Each loop with the next sibling loop that uses one of `arrays` too, outermost first.
    pub(super) fn linked_pairs(&self, arrays: &[VariableId]) -> Vec<Pair> {
        let paths: Vec<_> = tree::loops(&self.tree).into_iter().map(|(path, _)| path).collect();
        let mut pairs = Vec::new();
        for (first, &array) in
            paths.iter().flat_map(|path| arrays.iter().map(move |array| (path, array)))
        {
            let is_later_sibling = |other: &&Path| {
                *other > first && other[..other.len() - 1] == first[..first.len() - 1]
            };
            let next = paths.iter().filter(is_later_sibling).find(|other| self.uses(other, array));
            pairs.extend(
                next.filter(|_| self.uses(first, array))
                    .map(|second| [first.clone(), second.clone()]),
            );
        }
        pairs.sort_by_key(|pair| (pair[0].len(), pair.clone()));
        pairs.dedup();
        pairs
    }

    /// What the arrays that both loops use declare.
    pub(super) fn linking_bytes(&self, pair: &Pair, arrays: &[VariableId]) -> u128 {
        let linking = arrays.iter().filter(|&&id| pair.iter().all(|path| self.uses(path, id)));
        let bytes = linking.map(|&id| {
            self.kernel
                .declared_elements(id)
                .unwrap_or(0)
                .saturating_mul(self.kernel[id].ty.bytes().into())
        });
        bytes.fold(0, u128::saturating_add)
    }

    /// The names of the perfectly nested loops from `path` in.
    fn band(&self, path: &[usize]) -> Vec<String> {
        let depth = tree::loop_at(&self.tree, path).map_or(0, tree::Loop::band_depth);
        (0..depth).map(|level| self.loop_name(&[path, &vec![0; level]].concat())).collect()
    }

    /// The interchanges and the reversals of the perfect nest at `path`.
    fn turns(&self, path: &[usize]) -> Vec<Vec<Step>> {
        let band = self.band(path);
        let pairs = band
            .iter()
            .enumerate()
            .flat_map(|(at, outer)| band[at + 1..].iter().map(move |inner| (outer, inner)));
        let mut all: Vec<_> = pairs
            .map(|(outer, inner)| vec![Step::Interchange(outer.clone(), inner.clone())])
            .collect();
        all.extend(band.iter().map(|name| vec![Step::Reverse(name.clone())]));
        all.extend((band.len() > 1).then(|| band.iter().cloned().map(Step::Reverse).collect()));
        all
    }

    /// The ways to turn two loops before they are fused: not at all, and then all others.
    pub(super) fn orientations(&self, [first, second]: &Pair) -> [Vec<Vec<Step>>; 2] {
        [vec![Vec::new()], [self.turns(second), self.turns(first)].concat()]
    }

    /// For each perfect nest that uses one of `arrays`, its turns, and its skews that bring a
    /// diagonal outermost or innermost.
    pub(super) fn reorientations(&self, arrays: &[VariableId]) -> Vec<Vec<Vec<Step>>> {
        let is_top = |path: &Path| {
            tree::loop_at(&self.tree, &path[..path.len() - 1])
                .is_none_or(|outer| outer.only_loop().is_none())
        };
        let paths = tree::loops(&self.tree).into_iter().map(|(path, _)| path);
        let own = |path: Path| {
            let (band, mut all) = (self.band(&path), self.turns(&path));
            for (pair, factor) in
                band.windows(2).flat_map(|pair| [1, -1, 2].map(|factor| (pair, factor)))
            {
                let (outer, inner) = (pair[0].clone(), pair[1].clone());
                all.push(vec![
                    Step::Skew(inner.clone(), outer.clone(), factor),
                    Step::Interchange(outer.clone(), inner),
                ]);
                all.extend((factor < 2).then(|| {
                    vec![Step::Unimodular(outer, vec![vec![1, factor], vec![1, factor + 1]])]
                }));
            }
            all
        };
        paths
            .filter(|path| is_top(path) && arrays.iter().any(|&id| self.uses(path, id)))
            .map(own)
            .collect()
    }

    /// After `turns`, the fusions of two loops to each depth, the deepest first.
    pub(super) fn fusions(&self, pair: &Pair, turns: &[Step]) -> Result<Vec<Vec<Step>>, Refusal> {
        let mut turned = self.clone();
        turns.iter().try_for_each(|step| turned.apply_unchecked(step))?;
        let loops =
            tree::loop_at(&turned.tree, &pair[0]).zip(tree::loop_at(&turned.tree, &pair[1]));
        let deepest = loops.map_or(0, |(own, other)| own.fusible_depth(other));
        let (shifts, [first, second]) = (
            turned.least_shifts(pair, deepest)?,
            pair.each_ref().map(|path| turned.loop_name(path)),
        );
        let fusion = |depth: usize| {
            let mut amounts = shifts[..depth].to_vec();
            while amounts.pop_if(|last| *last == 0).is_some() {}
            let shift = (!amounts.is_empty()).then(|| Step::Shift(second.clone(), amounts));
            let fuse =
                Step::Fuse(first.clone(), second.clone(), (depth < deepest).then_some(depth));
            turns.iter().cloned().chain(shift).chain([fuse]).collect()
        };
        Ok((1..=deepest).rev().map(fusion).collect())
    }

    /// For each level, the least delay of the second loop at which no dependence from the first
    /// runs backwards, given the delays of the levels around it.
    fn least_shifts(&self, [first, second]: &Pair, depth: usize) -> Result<Vec<i128>, Refusal> {
        let (outer, mut open) = (first.len() - 1, Vec::new());
        for dependence in self.dependences()? {
            for [(from, source), (to, sink)] in self.ends(dependence) {
                if from.starts_with(first) && to.starts_with(second) {
                    let gaps = dependence.pairs.gaps(&source.times, &sink.times)?;
                    let pairs = self
                        .between(dependence, source, sink)?
                        .pairs()
                        .restrict(&all_zero(&gaps[..outer]))?;
                    open.push((pairs, gaps));
                }
            }
        }
        let mut shifts = Vec::new();
        for level in outer..outer + depth {
            open.retain(|(_, gaps)| level < gaps.len());
            let leads = open.iter().map(|(pairs, gaps)| pairs.maximum(&gaps[level].times(-1)?));
            let shift =
                leads.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().max().unwrap_or(0);
            for (pairs, gaps) in &mut open {
                *pairs = pairs.restrict(&all_zero(&[gaps[level].clone().offset(shift)?]))?;
            }
            shifts.push(shift);
        }
        Ok(shifts)
    }
}
