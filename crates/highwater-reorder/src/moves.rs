//! The steps that are worth trying in a search.

use highwater_math::{Affine, Interval};
use highwater_model::{Refusal, VariableId};
use highwater_polyhedral::Set;

use crate::dependences::all_zero;
use crate::tree::{self, Path};
use crate::{Program, Step};

/// The ratios of sampling rates that a fusion can match.
const RATES: [i128; 7] = [2, 3, 4, 5, 6, 8, 16];

/// Two sibling loops, the earlier first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoopPair([Path; 2]);

impl Program<'_> {
    fn uses(&self, path: &[usize], variable: VariableId) -> bool {
        tree::leaves(&self.tree, path)
            .iter()
            .any(|(_, leaf)| self.statements[leaf.statement].reference(Some(variable)).is_some())
    }

    /// Each loop with the next sibling loop that uses one of `arrays` too, outermost first.
    pub fn linked_pairs(&self, arrays: &[VariableId]) -> Vec<LoopPair> {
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
        pairs.into_iter().map(LoopPair).collect()
    }

    /// What the arrays that both loops use declare.
    pub fn linking_bytes(&self, LoopPair(pair): &LoopPair, arrays: &[VariableId]) -> u128 {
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
    pub fn orientations(&self, LoopPair([first, second]): &LoopPair) -> [Vec<Vec<Step>>; 2] {
        [vec![Vec::new()], [self.turns(second), self.turns(first)].concat()]
    }

    /// For each perfect nest that uses one of `arrays`, its turns, and its skews that bring a
    /// diagonal outermost or innermost.
    pub fn reorientations(&self, arrays: &[VariableId]) -> Vec<Vec<Vec<Step>>> {
        let is_top = |path: &Path| {
            tree::loop_at(&self.tree, &path[..path.len() - 1])
                .is_none_or(|outer| outer.only_loop().is_none())
        };
        let paths = tree::loops(&self.tree).into_iter().map(|(path, _)| path);
        let of_nest = |path: Path| {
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
            .map(of_nest)
            .collect()
    }

    /// After `turns`, the fusions of two loops to each depth, the deepest first.
    pub fn fusions(
        &self,
        LoopPair(pair): &LoopPair,
        turns: &[Step],
    ) -> Result<Vec<Vec<Step>>, Refusal> {
        let mut turned = self.clone();
        turns.iter().try_for_each(|step| turned.apply_unchecked(step))?;
        let loops =
            tree::loop_at(&turned.tree, &pair[0]).zip(tree::loop_at(&turned.tree, &pair[1]));
        let deepest = loops.map_or(0, |(first, second)| first.fusible_depth(second));
        let levels = turned.alignments(pair, deepest)?;
        let [first, second] = pair.each_ref().map(|path| turned.loop_name(path));
        let fusion = |depth: usize| {
            let amounts = |neutral: i128, of: fn(&Alignment) -> i128| {
                let mut all: Vec<_> = levels[..depth].iter().map(of).collect();
                while all.pop_if(|last| *last == neutral).is_some() {}
                (!all.is_empty()).then_some(all)
            };
            let steps = [
                amounts(1, |level| level.factors[0]).map(|all| Step::Scale(first.clone(), all)),
                amounts(1, |level| level.factors[1]).map(|all| Step::Scale(second.clone(), all)),
                amounts(0, |level| level.shift).map(|all| Step::Shift(second.clone(), all)),
                Some(Step::Fuse(first.clone(), second.clone(), (depth < deepest).then_some(depth))),
            ];
            turns.iter().cloned().chain(steps.into_iter().flatten()).collect()
        };
        Ok((1..=deepest).rev().map(fusion).collect())
    }

    /// For each level, the rates at which two loops keep in step, and the least delay of the
    /// second at which no dependence from the first runs backwards, given the levels around it.
    fn alignments(
        &self,
        [first, second]: &[Path; 2],
        depth: usize,
    ) -> Result<Vec<Alignment>, Refusal> {
        let (outer, mut links) = (first.len() - 1, Vec::new());
        for dependence in self.dependences()? {
            for [(from, source), (to, sink)] in self.ends(dependence) {
                if from.starts_with(first) && to.starts_with(second) {
                    let gaps = dependence.pairs.gaps(&source.times, &sink.times)?;
                    let pairs = self.between(dependence, source, sink)?;
                    let all = pairs.pairs().restrict(&all_zero(&gaps[..outer]))?;
                    links.push(Link { tight: all.clone(), all, starts: &source.times, gaps });
                }
            }
        }
        let mut levels = Vec::new();
        for level in outer..outer + depth {
            links.retain(|link| level < link.gaps.len());
            let factors = matching_rates(&links, level)?;
            let leads = links.iter().map(|link| link.tight.maximum(&link.lead(level, factors)?));
            let shift =
                leads.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().max().unwrap_or(0);
            for link in &mut links {
                link.tight = link
                    .tight
                    .restrict(&all_zero(&[link.lead(level, factors)?.offset(-shift)?]))?;
            }
            levels.push(Alignment { factors, shift });
        }
        Ok(levels)
    }
}

/// How the times of two loops are changed before they are fused.
struct Alignment {
    factors: [i128; 2],
    shift: i128,
}

/// A dependence from the first of two loops to the second.
struct Link<'a, 'c> {
    all: Set<'c>,
    /// The pairs that the levels so far leave in one iteration.
    tight: Set<'c>,
    /// The times of the source, and how much later those of the sink are.
    starts: &'a [Affine],
    gaps: Vec<Affine>,
}

impl Link<'_, '_> {
    /// How far the source is ahead of the sink, once their times are scaled.
    fn lead(&self, level: usize, [source, sink]: [i128; 2]) -> highwater_math::Result<Affine> {
        self.starts[level].times(source - sink)?.plus_times(&self.gaps[level], -sink)
    }
}

/// The factors under which the distances of `links` vary least, such as 1 and 2 for a decimation.
fn matching_rates(links: &[Link<'_, '_>], level: usize) -> highwater_polyhedral::Result<[i128; 2]> {
    let spread = |factors: [i128; 2]| -> highwater_polyhedral::Result<u128> {
        let each = links.iter().map(|link| {
            Ok(link.all.range(&link.lead(level, factors)?)?.map_or(0, Interval::width))
        });
        Ok(each.collect::<highwater_polyhedral::Result<Vec<_>>>()?.into_iter().max().unwrap_or(0))
    };
    let mut best = (spread([1, 1])?, [1, 1]);
    for factors in RATES.into_iter().flat_map(|rate| [[1, rate], [rate, 1]]) {
        if best.0 <= 3 {
            break;
        }
        best = std::cmp::min_by_key(best, (spread(factors)?, factors), |(spread, _)| *spread);
    }
    Ok(best.1)
}
