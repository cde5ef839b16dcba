//! Gives a program the order of any affine schedule.

use std::collections::BTreeMap;

use highwater_math::{Affine, Matrix, Var};
use highwater_model::{Refusal, Span};
use highwater_polyhedral::{Function, Map, Result, Scheduler, compute_schedule, parse_relations};

use crate::program::refusal;
use crate::tree::{self, Leaf, Loop, Node};
use crate::{Program, Timing, graph};

/// A leaf with the times that it has so far, and those that are still to come.
type Pending = (Leaf, Vec<Affine>);

/// A step of isl's scheduler takes its usual work once more for each so many pieces of dependences.
const PIECES_IN_A_STEP: u64 = 4;

/// From this price on, and with sizes that are numbers, short dependences are not sought for tiles,
/// and components are not fused for parallel loops.
const DENSE_PRICE: u64 = 5;

/// From this price on, no wavefront is sought for so few runs. Finding and analysing it takes many
/// seconds, and its threads would have next to nothing to do.
const TANGLED_PRICE: u64 = 8;
const FEW_RUNS: u128 = 100_000;

/// How many times its usual work a step of the scheduler takes. That is a pivot in a table with
/// rows for all dependences of a strongly connected component.
fn price_of_a_step(statements: usize, constraints: &[(usize, usize, &Map<'_>)]) -> u64 {
    let edges: Vec<_> = constraints.iter().map(|&(source, sink, _)| (source, sink)).collect();
    let pieces = |component: Vec<usize>| {
        let inside = constraints
            .iter()
            .filter(|(source, sink, _)| component.contains(source) && component.contains(sink));
        inside.map(|(.., pairs)| pairs.pairs().pieces() as u64).sum::<u64>()
    };
    let components = graph::components(&Vec::from_iter(0..statements), &edges);
    1 + components.into_iter().map(pieces).max().unwrap_or(0) / PIECES_IN_A_STEP
}

impl<'c> Program<'c> {
    /// The times that a relation in isl's notation gives the statements, such as
    /// `{ S1[t,i] -> [t, 2t + i, 0]; S2[t,i] -> [t, 2t + i + 1, 1] }`. Its parameters are sizes.
    pub fn parse_schedule(&self, text: &str) -> std::result::Result<Vec<Timing>, Refusal> {
        let fault = |message: String| refusal(message, Span::default());
        let relations =
            parse_relations(self.context, &crate::notation::with_parameters(&self.kernel, text))
                .map_err(|error| {
                    fault(format!("the schedule cannot be read: {error}")).with_help(
                "write it as in `{ S1[i,j] -> [j,i] }`; `highwater model` prints the present one",
            )
                })?;
        let mut maps: Vec<Option<Map<'c>>> = vec![None; self.statements.len()];
        for relation in relations {
            let name = relation.from.clone().unwrap_or_default();
            let position = self.find_statement(&name).ok_or_else(|| {
                fault(format!("the schedule names `{name}`, which is no statement"))
            })?;
            let (depth, first) = (self.statements[position].iterators.len(), self.parameters.len());
            if relation.map.inputs() != relation.parameters.len() + depth
                || maps[position].is_some()
            {
                return Err(fault(format!(
                    "the schedule must give `{name}` its {depth} iterators, and times of one length"
                )));
            }
            let size = |name: &String| {
                let id = (0..self.kernel.sizes.len())
                    .find(|&id| crate::notation::identifier(&self.kernel.sizes[id].name) == *name);
                let named = self
                    .parameters
                    .iter()
                    .position(|size| Some(size.0) == id)
                    .map(|at| Affine::var(Var(at)));
                let form = named.or_else(|| self.kernel.sizes[id?].value.map(Affine::constant));
                form.ok_or_else(|| fault(format!("the schedule names `{name}`, which is no size")))
            };
            let mut forms =
                relation.parameters.iter().map(size).collect::<std::result::Result<Vec<_>, _>>()?;
            let all = first + depth + relation.map.outputs();
            forms.extend((first..all).map(|at| Affine::var(Var(at))));
            maps[position] = Some(Map::new(
                relation.map.pairs().preimage(&Function::new(self.context, all, &forms)?)?,
                first + depth,
            )?);
        }
        self.timings_of(&maps)
    }

    /// The times that one of isl's schedulers finds.
    pub fn find_schedule(&self, scheduler: Scheduler) -> std::result::Result<Vec<Timing>, Refusal> {
        self.find_schedule_within(scheduler, u64::MAX)
    }

    /// As [`Self::find_schedule`], but the scheduler itself may take only `work`.
    pub fn find_schedule_within(
        &self,
        scheduler: Scheduler,
        work: u64,
    ) -> std::result::Result<Vec<Timing>, Refusal> {
        let mut relations = Vec::new();
        for dependence in self.dependences()? {
            for [(_, source), (_, sink)] in self.ends(dependence) {
                relations.push((
                    dependence.source,
                    dependence.sink,
                    self.between(dependence, source, sink)?,
                ));
            }
        }
        let constraints: Vec<_> =
            relations.iter().map(|(source, sink, pairs)| (*source, *sink, pairs)).collect();
        let domains: Vec<_> =
            self.statements.iter().map(|statement| statement.domain.clone()).collect();
        let (parameters, price) =
            (self.parameters.len(), price_of_a_step(domains.len(), &constraints));
        let has_strides =
            || constraints.iter().any(|(.., pairs)| pairs.pairs().has_strides().unwrap_or(true));
        let has_few_runs = || {
            let runs = domains.iter().map(|it| it.size().ok()).sum::<Option<u128>>();
            runs.is_some_and(|runs| runs < FEW_RUNS)
        };
        let scheduler = match scheduler {
            // Strides fill the scheduler's table with long numbers, whose cost no count of steps tells.
            Scheduler::Permutable
                if parameters == 0
                    && price > 1
                    && has_strides()
                    && (self.kernel.price_of_sets() > 1 || has_few_runs()) =>
            {
                return Err(highwater_polyhedral::Error::WorkLimit.into());
            }
            Scheduler::Permutable if parameters == 0 && price >= DENSE_PRICE => {
                Scheduler::AnyPermutable
            }
            Scheduler::Pluto if parameters == 0 && price >= DENSE_PRICE => {
                if price >= TANGLED_PRICE && has_few_runs() {
                    return Err(highwater_polyhedral::Error::WorkLimit.into());
                }
                Scheduler::PlutoApart
            }
            other => other,
        };
        // Names keep the numbers in the table small.
        let price = if parameters > 0 { price.div_ceil(3) } else { price };
        let found = self.context.spending(&self.context.budget().at_most(work / price), || {
            compute_schedule(self.context, (parameters, &domains), &constraints, scheduler)
        });
        self.timings_of(
            &found.map_err(|error| {
                Refusal::from(error).with_help("isl's scheduler finds no order")
            })?,
        )
    }

    fn timings_of(&self, maps: &[Option<Map<'c>>]) -> std::result::Result<Vec<Timing>, Refusal> {
        let mut timings = Vec::new();
        for (position, (statement, map)) in self.statements.iter().zip(maps).enumerate() {
            if statement.domain.is_empty()? {
                continue;
            }
            let fault = |what: &str| {
                refusal(
                    format!("the schedule gives {what} to a run of `{}`", statement.name),
                    statement.span,
                )
            };
            let map = map.as_ref().ok_or_else(|| fault("no time"))?;
            let runs = map.restricted_to(&statement.domain)?;
            if !statement.domain.is_subset(&runs.domain()?)? {
                return Err(fault("no time"));
            }
            if !runs.is_single_valued()? {
                return Err(fault("more than one time"));
            }
            // Taken on the domain, a time would lose the iterators that are constant there.
            let whole = if map.is_single_valued()? { map } else { &runs };
            for (runs, time) in whole.least_by_cases()? {
                timings.push(Timing {
                    statement: position,
                    guard: runs.condition_within(&statement.domain)?,
                    time,
                });
            }
        }
        Ok(timings)
    }

    /// Puts the statements in the order of `timings`. Runs with equal times keep their order as
    /// written. The result may be [illegal](Self::violation).
    pub fn reschedule(&mut self, timings: &[Timing]) -> Result<()> {
        let old = tree::leaves(&self.tree, &[]);
        let width = timings.iter().map(|timing| timing.time.len()).max().unwrap_or(0);
        let pending = |timing: &Timing| {
            let (_, leaf) = old.iter().find(|(_, leaf)| leaf.statement == timing.statement)?;
            let mut time = timing.time.clone();
            time.resize(width, Affine::default());
            Some((
                Leaf { guard: timing.guard.clone(), times: Vec::new(), ..Leaf::clone(leaf) },
                time,
            ))
        };
        self.tree = self.nest(timings.iter().filter_map(pending).collect(), false)?;
        Ok(())
    }

    fn nest(&self, mut group: Vec<Pending>, is_as_written: bool) -> Result<Vec<Node>> {
        if group.iter().all(|(_, rest)| rest.is_empty()) {
            let is_settled = is_as_written
                || group
                    .iter()
                    .map(|(leaf, _)| self.is_determined(leaf))
                    .collect::<Result<Vec<_>>>()?
                    .iter()
                    .all(|&is_determined| is_determined);
            if is_settled {
                group.sort_by_key(|(leaf, _)| leaf.statement);
                return Ok(group.into_iter().map(|(leaf, _)| Node::Leaf(leaf)).collect());
            }
            group
                .iter_mut()
                .for_each(|(leaf, rest)| rest.clone_from(&self.statements[leaf.statement].time));
            return self.nest(group, true);
        }
        let next: Vec<_> = group
            .iter_mut()
            .map(|(_, rest)| if rest.is_empty() { Affine::default() } else { rest.remove(0) })
            .collect();
        if let Some(positions) = next.iter().map(Affine::as_constant).collect::<Option<Vec<_>>>() {
            let mut parts: BTreeMap<i128, Vec<Pending>> = BTreeMap::new();
            positions
                .into_iter()
                .zip(group)
                .for_each(|(position, pending)| parts.entry(position).or_default().push(pending));
            return Ok(parts
                .into_values()
                .map(|part| self.nest(part, is_as_written))
                .collect::<Result<Vec<_>>>()?
                .concat());
        }
        if let ([(leaf, _)], [time]) = (&group[..], &next[..])
            && self.rank(leaf, &[leaf.times.as_slice(), std::slice::from_ref(time)].concat())?
                == self.rank(leaf, &leaf.times)?
            && !time.has_floor()
        {
            return self.nest(group, is_as_written);
        }
        group.iter_mut().zip(next).for_each(|((leaf, _), time)| leaf.times.push(time));
        Ok(vec![Node::Loop(Loop::around(self.nest(group, is_as_written)?))])
    }

    /// The number of independent iterators in those of `times` that have no floor.
    pub(crate) fn rank(&self, leaf: &Leaf, times: &[Affine]) -> Result<usize> {
        let linear: Vec<_> = times.iter().filter(|time| !time.has_floor()).collect();
        let (depth, first) =
            (self.statements[leaf.statement].iterators.len(), self.parameters.len());
        Ok(Matrix::from_fn(linear.len(), depth, |row, column| {
            linear[row].coefficient(Var(first + column))
        })
        .hermite()?
        .rank)
    }

    /// Whether no two runs of `leaf` have the same times.
    fn is_determined(&self, leaf: &Leaf) -> Result<bool> {
        Ok(self.rank(leaf, &leaf.times)? == self.statements[leaf.statement].iterators.len())
    }
}
