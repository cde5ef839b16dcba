//! Karp, Miller and Winograd's decomposition (1967) of a system of uniform recurrence equations.
//!
//! 1. Only an edge in a multi-cycle of zero weight can be in a cycle of zero weight, so the others
//!    are carried by one dimension of the schedule and dropped.
//! 2. A cycle lies in one strongly connected component, so each of those is decomposed by itself.
//! 3. A component that loses no edge has a multi-cycle of zero weight through all of them. That is
//!    connected, so its Euler circuit is one cycle.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_polyhedral::{Context, Error, Result, Set};

use super::separation::{Arrow, separate};
use crate::graph;

/// A witness may have this many edges.
const MAX_CYCLE: i128 = 1 << 20;

/// `sink(p)` needs `source(p - distance)`, at every point `p`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recurrence {
    /// The variable that is read.
    pub source: usize,
    /// The variable that is defined.
    pub sink: usize,
    /// How far back it is read.
    pub distance: Vec<i128>,
}

impl Recurrence {
    /// A use of `source` in the equation of `sink`.
    pub fn new(source: usize, sink: usize, distance: Vec<i128>) -> Self {
        Self { source, sink, distance }
    }
}

/// Whether a system can be computed on every bounded domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Computability {
    /// For each variable, its time at a point, as forms that compare lexicographically.
    Schedule(Vec<Vec<Affine>>),
    /// The positions of recurrences, each leading to the next and the last to the first, whose
    /// distances add up to zero.
    ZeroCycle(Vec<usize>),
}

/// Decides whether `recurrences`, over the variables up to `variables`, are computable.
///
/// ```
/// use highwater_reorder::{Computability, Recurrence, decompose};
///
/// // a(i) = b(i - 1) and b(i) = a(i + 1), so a(i) needs itself.
/// let system = [Recurrence::new(1, 0, vec![1]), Recurrence::new(0, 1, vec![-1])];
/// assert!(matches!(decompose(2, &system)?, Computability::ZeroCycle(_)));
/// # Ok::<(), highwater_polyhedral::Error>(())
/// ```
pub fn decompose(variables: usize, recurrences: &[Recurrence]) -> Result<Computability> {
    let rank = recurrences.first().map_or(0, |first| first.distance.len());
    if recurrences
        .iter()
        .any(|own| own.distance.len() != rank || own.source.max(own.sink) >= variables)
    {
        return Err(Error::Mismatch);
    }
    let context = Context::new()?;
    let mut system =
        System { context: &context, recurrences, rank, times: vec![Vec::new(); variables] };
    let cycle = system
        .split(&(0..variables).collect::<Vec<_>>(), &(0..recurrences.len()).collect::<Vec<_>>())?;
    Ok(cycle.map_or(Computability::Schedule(system.times), Computability::ZeroCycle))
}

struct System<'a> {
    context: &'a Context,
    recurrences: &'a [Recurrence],
    rank: usize,
    times: Vec<Vec<Affine>>,
}

impl System<'_> {
    /// Schedules `nodes` under `edges`, or finds a cycle of zero weight among those.
    fn split(&mut self, nodes: &[usize], edges: &[usize]) -> Result<Option<Vec<usize>>> {
        let recurrences = self.recurrences;
        let ends = |&edge: &usize| (recurrences[edge].source, recurrences[edge].sink);
        let components = graph::components(nodes, &edges.iter().map(ends).collect::<Vec<_>>());
        for (position, component) in components.iter().enumerate() {
            if components.len() > 1 {
                component
                    .iter()
                    .for_each(|&node| self.times[node].push(Affine::constant(position as i128)));
            }
            let is_inside = |edge: &usize| {
                component.contains(&ends(edge).0) && component.contains(&ends(edge).1)
            };
            let inside: Vec<_> = edges.iter().copied().filter(is_inside).collect();
            if inside.is_empty() {
                continue;
            }
            let arrows: Vec<_> = inside
                .iter()
                .map(|edge| Arrow { ends: Some(ends(edge)), weight: &recurrences[*edge].distance })
                .collect();
            let found = separate(self.context, component, &arrows, self.rank)?;
            if !found.is_carried.contains(&true) {
                return self.circuit(&inside).map(Some);
            }
            for (&node, &offset) in component.iter().zip(&found.offsets) {
                let mut terms = found.vector.iter().enumerate();
                self.times[node].push(
                    terms.try_fold(Affine::constant(offset), |sum, (at, &own)| {
                        sum.plus_times(&Affine::var(Var(at)), own)
                    })?,
                );
            }
            let left = inside.iter().zip(found.is_carried).filter(|(_, is_carried)| !is_carried);
            if let Some(cycle) =
                self.split(component, &left.map(|(edge, _)| *edge).collect::<Vec<_>>())?
            {
                return Ok(Some(cycle));
            }
        }
        Ok(None)
    }

    /// A closed walk of zero weight through all of `edges`, by Hierholzer's method.
    fn circuit(&self, edges: &[usize]) -> Result<Vec<usize>> {
        let mut left = self.multiplicities(edges)?;
        let (mut open, mut walk) = (vec![(self.recurrences[edges[0]].source, None)], Vec::new());
        while let Some(&(node, arrived_by)) = open.last() {
            match edges
                .iter()
                .zip(&mut left)
                .find(|(edge, count)| self.recurrences[**edge].source == node && **count > 0)
            {
                Some((&edge, count)) => {
                    *count -= 1;
                    open.push((self.recurrences[edge].sink, Some(edge)));
                }
                None => {
                    walk.extend(arrived_by);
                    open.pop();
                }
            }
        }
        walk.reverse();
        Ok(walk)
    }

    /// How often to take each of `edges`, at least once, so that flow and weight both cancel.
    fn multiplicities(&self, edges: &[usize]) -> Result<Vec<i128>> {
        let balance = |factor: &dyn Fn(&Recurrence) -> i128| {
            let mut terms = edges.iter().enumerate();
            terms
                .try_fold(Affine::default(), |sum, (at, &edge)| {
                    sum.plus_times(&Affine::var(Var(at)), factor(&self.recurrences[edge]))
                })
                .map(Condition::Zero)
        };
        let flows = (0..self.times.len()).map(|node| {
            balance(&|own| i128::from(own.sink == node) - i128::from(own.source == node))
        });
        let weights = (0..self.rank).map(|at| balance(&|own| own.distance[at]));
        let used =
            (0..edges.len()).map(|at| Affine::var(Var(at)).offset(-1).map(Condition::NonNegative));
        let all = Condition::All(
            flows.chain(weights).chain(used).collect::<highwater_math::Result<_>>()?,
        );
        let counts =
            Set::new(self.context, edges.len(), &all)?.first_point()?.ok_or(Error::Mismatch)?;
        if counts.iter().any(|&count| count > MAX_CYCLE / edges.len() as i128) {
            Err(Error::WorkLimit)
        } else {
            Ok(counts)
        }
    }
}
