//! Value-based dataflow: for an element and a moment, the kind of the nearest event in one
//! direction of time.
//!
//! Liveness needs only that kind, and not the event's time, so no lexicographic optimum is ever
//! computed. Events are *hits* and *stops*. A stretch of the program has a [`Summary`]:
//!
//! 1. An operation's summary is given.
//! 2. For `near` then `far`, the hits are `near`'s, and those of `far` that `near` does not stop.
//! 3. The iterations of a loop beyond `i` have a hit if some iteration `j` beyond `i` has one,
//!    and none between them stops it.
//!
//! A question about an operation asks the rest of its loop's body, then the loop's other
//! iterations, and so on outwards, until nothing is open.
//!
//! For example, in `for (i) { A[i] = ..; .. = A[i - 2]; }`, with reads as hits, the iterations
//! after `i` hit the elements `i - 1` and `i`: all later ones are written first.

use std::collections::HashMap;

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;

use crate::nest::{Branch, Nest, NodeId};
use crate::{Context, Dimensions, Function, Result, Set};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Later,
    Earlier,
}

/// What a stretch of the program does to each element. A point is an element followed by the
/// time at which the stretch starts.
#[derive(Clone)]
pub(crate) struct Summary<'c> {
    /// The nearest event is a hit.
    pub hits: Set<'c>,
    /// Holds every point whose nearest event is a stop, and may hold hits too.
    pub stops: Set<'c>,
}

/// A partition of some points by the nearest event.
#[derive(Clone)]
pub(crate) struct Outcome<'c> {
    pub hit: Set<'c>,
    pub stopped: Set<'c>,
    /// There is no event.
    pub open: Set<'c>,
}

pub(crate) struct Flow<'c> {
    nest: &'c Nest,
    direction: Direction,
    /// For each node, the siblings beyond it.
    siblings: HashMap<NodeId, Summary<'c>>,
    /// For each loop, its iterations beyond the present one.
    iterations: HashMap<NodeId, Summary<'c>>,
    /// The elements whose first event, in the direction of the flow, is a hit.
    pub exposed: Set<'c>,
}

impl<'c> Flow<'c> {
    /// `rank` is the number of an element's coordinates, and `own` summarises an operation.
    pub fn new(
        context: &'c Context,
        nest: &'c Nest,
        (tree, rank): (&[Branch], usize),
        direction: Direction,
        own: &impl Fn(NodeId) -> Result<Summary<'c>>,
    ) -> Result<Self> {
        let nothing = Set::empty(context, rank + nest.parameters);
        let (siblings, iterations) = Default::default();
        let mut flow = Self { nest, direction, siblings, iterations, exposed: nothing.clone() };
        flow.exposed = flow.sequence(tree, nothing, own)?.hits;
        Ok(flow)
    }

    fn sequence(
        &mut self,
        branches: &[Branch],
        nothing: Set<'c>,
        own: &impl Fn(NodeId) -> Result<Summary<'c>>,
    ) -> Result<Summary<'c>> {
        let mut farthest_first: Vec<_> = branches.iter().collect();
        if self.direction == Direction::Later {
            farthest_first.reverse();
        }
        let mut far = Summary { hits: nothing.clone(), stops: nothing.clone() };
        for branch in farthest_first {
            let near = if branch.children.is_empty() {
                own(branch.node)?
            } else {
                let inside = nothing.widened_to(nothing.dimensions() + 1)?;
                let body = self.sequence(&branch.children, inside, own)?;
                self.repeat(branch.node, &body)?
            };
            let both = Summary {
                hits: merge(&near.hits, &far.hits.subtract(&near.stops)?)?,
                stops: merge(&near.stops, &far.stops)?,
            };
            self.siblings.insert(branch.node, std::mem::replace(&mut far, both));
        }
        Ok(far)
    }

    /// The summary of a whole loop. The last coordinate of `body` is its counter.
    fn repeat(&mut self, node: NodeId, body: &Summary<'c>) -> Result<Summary<'c>> {
        let sign = if self.direction == Direction::Later { 1 } else { -1 };
        let counter = body.hits.dimensions() - 1;
        let stops = body.stops.subtract(&body.hits)?.simplified()?;
        let stopped_before = beyond(&stops, -sign)?;
        let (hits_beyond, exposed) = if body.hits.intersect(&stopped_before)?.is_empty()? {
            (beyond(&body.hits, sign)?, body.hits.clone())
        } else {
            let pairs = paired(&body.hits, sign)?;
            let [_, _now, stop, hit] = Dimensions::in_order([counter, 1, 1, 1]);
            let between = paired(&stops, sign)?.with(hit)?.restrict(&ahead(counter + 1, sign)?)?;
            let unstopped = pairs.subtract(&between.without(stop)?)?;
            (unstopped.narrowed_to(counter + 1)?, body.hits.subtract(&stopped_before)?)
        };
        let rest = Summary { hits: tidy(&hits_beyond)?, stops: tidy(&beyond(&stops, sign)?)? };
        self.iterations.insert(node, rest);
        let whole = |set: &Set<'c>| tidy(&set.narrowed_to(counter)?);
        Ok(Summary { hits: whole(&exposed)?, stops: whole(&stops)? })
    }

    /// Sorts `points` by the nearest event beyond `operation`. `locate` gives each point's
    /// element, followed by its time.
    pub fn ask(
        &self,
        operation: NodeId,
        points: &Set<'c>,
        locate: &Function<'c>,
    ) -> Result<Outcome<'c>> {
        let mut outcome = Outcome::open(points);
        let mut node = Some(operation);
        while let Some(inner) = node {
            node = self.nest.nodes[inner].parent;
            let iterations = node.and_then(|outer| self.iterations.get(&outer));
            for summary in self.siblings.get(&inner).into_iter().chain(iterations) {
                if outcome.open.is_plainly_empty() {
                    return Ok(outcome);
                }
                if !(summary.hits.is_plainly_empty() && summary.stops.is_plainly_empty()) {
                    let locate = locate.truncated(summary.hits.dimensions())?;
                    outcome.hit_where(&summary.hits.preimage(&locate)?)?;
                    if !outcome.open.is_plainly_empty() {
                        outcome.stop_where(&summary.stops.preimage(&locate)?)?;
                    }
                }
            }
        }
        Ok(outcome)
    }
}

impl<'c> Outcome<'c> {
    pub fn open(points: &Set<'c>) -> Self {
        let nothing = Set::empty(points.context(), points.dimensions());
        Self { hit: nothing.clone(), stopped: nothing, open: points.clone() }
    }

    fn hit_where(&mut self, events: &Set<'c>) -> Result<()> {
        self.hit = self.take(events)?.union(&self.hit)?;
        Ok(())
    }

    fn stop_where(&mut self, events: &Set<'c>) -> Result<()> {
        self.stopped = self.take(events)?.union(&self.stopped)?;
        Ok(())
    }

    fn take(&mut self, events: &Set<'c>) -> Result<Set<'c>> {
        let taken = self.open.intersect(events)?;
        if !taken.is_plainly_empty() {
            self.open = self.open.subtract(events)?.simplified()?;
        }
        Ok(taken)
    }
}

fn merge<'c>(first: &Set<'c>, second: &Set<'c>) -> Result<Set<'c>> {
    first.union(second)?.simplified()
}

/// Gives a projection's existential variables their formulas once, rather than at each use.
fn tidy<'c>(set: &Set<'c>) -> Result<Set<'c>> {
    set.simplified()?.with_explicit_quotients()
}

/// The coordinate after `index` is beyond it, in the direction of `sign`.
fn ahead(index: usize, sign: i128) -> Result<Condition> {
    let gap = Affine::var(Var(index + 1)).minus(&Affine::var(Var(index)))?;
    Ok(Condition::NonNegative(gap.times(sign)?.offset(-1)?))
}

/// `{ (x, i, j) : (x, j) in events, and j is beyond i }`.
fn paired<'c>(events: &Set<'c>, sign: i128) -> Result<Set<'c>> {
    let counter = events.dimensions() - 1;
    let [_, now] = Dimensions::in_order([counter, 1]);
    events.with(now)?.restrict(&ahead(counter, sign)?)
}

/// `{ (x, i) : (x, j) in events for some j beyond i }`.
fn beyond<'c>(events: &Set<'c>, sign: i128) -> Result<Set<'c>> {
    paired(events, sign)?.narrowed_to(events.dimensions())
}
