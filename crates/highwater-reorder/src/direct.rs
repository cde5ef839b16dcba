//! The distances of the direct dependences: by listing the runs where they are few, and else from sets.

use std::collections::{BTreeMap, HashMap};

use highwater_math::{Affine, Interval};
use highwater_model::VariableId;
use highwater_polyhedral::Result;

use crate::{DependenceKind, Direction, Distances, Program, tree};

/// Listing gives up after so many steps, which take a fraction of a second.
const MAX_STEPS: u64 = 3_000_000;

/// What one step costs a budget.
const STEP_WORK: u64 = 60;

/// A direct dependence, level by level.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirectDependence {
    /// The position of the statement that comes first.
    pub source: usize,
    /// The position of the one that must follow.
    pub sink: usize,
    /// `None` for the order of calls and of volatile accesses.
    pub variable: Option<VariableId>,
    /// Which of the two write.
    pub kind: DependenceKind,
    /// The parts that each loop carries, outermost first.
    pub parts: Vec<Distances>,
}

/// What one run does to one element.
#[derive(Default)]
struct Touch {
    statement: usize,
    run: Vec<i128>,
    /// Whether it may read, may write and must write.
    does: [bool; 3],
}

/// An array, or none for the order of calls, and the subscripts.
type Element = (Option<VariableId>, Vec<i128>);

/// The touches of one element, by their time as written.
type History = BTreeMap<Vec<i128>, Touch>;

/// The source, the position of the variable among its references, the sink, the kind and the level.
type Key = (usize, usize, usize, DependenceKind, usize);

fn values(forms: &[Affine], point: &[i128]) -> Result<Vec<i128>> {
    Ok(forms.iter().map(|form| form.evaluate(point)).collect::<highwater_math::Result<_>>()?)
}

impl Program<'_> {
    /// The [distances](Self::distances) of each of the [direct dependences](Self::direct_dependences).
    pub fn direct_distances(&self) -> Result<Vec<DirectDependence>> {
        let mut steps = MAX_STEPS;
        let listed = self.listed_distances(&mut steps)?;
        self.context.budget().charge((MAX_STEPS - steps) * STEP_WORK);
        if let Some(listed) = listed {
            return Ok(listed);
        }
        let described = self.direct_dependences()?.into_iter().map(|dependence| {
            let (parts, crate::Dependence { source, sink, variable, kind, .. }) =
                (self.distances(&dependence)?, dependence);
            Ok(DirectDependence { source, sink, variable, kind, parts })
        });
        described.collect()
    }

    /// `None` unless the runs are few, and each statement stands in one place.
    fn listed_distances(&self, steps: &mut u64) -> Result<Option<Vec<DirectDependence>>> {
        let mut leaves = tree::leaves(&self.tree, &[]);
        leaves.sort_by_key(|(_, leaf)| leaf.statement);
        let is_in_one_place = leaves.iter().map(|it| it.1.statement).eq(0..self.statements.len());
        let runs = self
            .statements
            .iter()
            .map(|it| self.parameters.is_empty().then(|| it.domain.size().ok())?);
        let is_short =
            runs.sum::<Option<u128>>().is_some_and(|runs| runs < u128::from(*steps / 30));
        let Some(histories) =
            (is_in_one_place && is_short).then(|| self.histories(steps)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let mut ranges: BTreeMap<Key, Vec<Interval>> = BTreeMap::new();
        for ((variable, _), history) in &histories {
            let mut note = |kind: DependenceKind, first: &Touch, second: &Touch| {
                let [(from, source), (to, sink)] = [first, second].map(|it| &leaves[it.statement]);
                let keys = variable.and_then(|id| source.keys.get(&id).zip(sink.keys.get(&id)));
                let is_one_copy = keys.map_or(Ok(true), |it| {
                    Ok::<_, highwater_polyhedral::Error>(
                        values(it.0, &first.run)? == values(it.1, &second.run)?,
                    )
                })?;
                if is_one_copy
                    && source.guard.holds_at(&first.run)?
                    && sink.guard.holds_at(&second.run)?
                {
                    let depth = tree::common_loops(from, to);
                    let times = [
                        values(&source.times[..depth], &first.run)?,
                        values(&sink.times[..depth], &second.run)?,
                    ];
                    let gaps = Vec::from_iter(
                        times[1]
                            .iter()
                            .zip(&times[0])
                            .map(|(end, start)| Interval::new(end - start, end - start)),
                    );
                    let level = gaps.iter().position(|gap| gap.low != Some(0)).unwrap_or(depth);
                    let references = &self.statements[first.statement].references;
                    let reference =
                        references.iter().position(|it| it.variable == *variable).unwrap_or(0);
                    let known = ranges
                        .entry((first.statement, reference, second.statement, kind, level))
                        .or_insert_with(|| gaps.clone());
                    known.iter_mut().zip(gaps).for_each(|(range, gap)| *range = range.hull(gap));
                }
                Ok::<_, highwater_polyhedral::Error>(())
            };
            // Those since the last certain write, and that write.
            let (mut readers, mut writers) = (Vec::new(), Vec::new());
            for touch in history.values() {
                let [reads, writes, kills] = touch.does;
                let kinds = [
                    (DependenceKind::Flow, reads, &writers),
                    (DependenceKind::Anti, writes, &readers),
                    (DependenceKind::Output, writes, &writers),
                ];
                for (kind, _, earlier) in kinds.into_iter().filter(|it| it.1) {
                    let Some(left) = steps.checked_sub(earlier.len() as u64) else {
                        return Ok(None);
                    };
                    *steps = left;
                    earlier.iter().try_for_each(|&first| note(kind, first, touch))?;
                }
                if kills {
                    (readers, writers) = (Vec::new(), Vec::new());
                }
                readers.extend(reads.then_some(touch));
                writers.extend(writes.then_some(touch));
            }
        }
        let mut all: Vec<DirectDependence> = Vec::new();
        for ((source, reference, sink, kind, level), gaps) in ranges {
            let variable = self.statements[source].references[reference].variable;
            let part = Distances {
                level: (level < gaps.len()).then_some(level + 1),
                directions: gaps.into_iter().map(Direction).collect(),
            };
            match all.last_mut().filter(|it| {
                (it.source, it.variable, it.sink, it.kind) == (source, variable, sink, kind)
            }) {
                Some(last) => last.parts.push(part),
                None => {
                    all.push(DirectDependence { source, sink, variable, kind, parts: vec![part] })
                }
            }
        }
        Ok(Some(all))
    }

    /// The history of each element of each variable, if `steps` suffice.
    fn histories(&self, steps: &mut u64) -> Result<Option<HashMap<Element, History>>> {
        let mut histories = HashMap::<_, History>::new();
        for (position, statement) in self.statements.iter().enumerate() {
            for reference in &statement.references {
                for (action, map) in
                    [&reference.reads, &reference.writes, &reference.kills].into_iter().enumerate()
                {
                    let Some(pairs) = map.pairs().points(steps)? else { return Ok(None) };
                    for mut run in pairs {
                        let element = run.split_off(map.inputs());
                        let history = histories.entry((reference.variable, element)).or_default();
                        let touch = history.entry(values(&statement.time, &run)?).or_default();
                        (touch.statement, touch.run, touch.does[action]) = (position, run, true);
                    }
                }
            }
        }
        Ok(Some(histories))
    }
}
