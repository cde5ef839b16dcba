//! The partial order that pragmas give the operations of a run.
//!
//! Forks nest, so the order is series-parallel, and two sequences decide it: one operation is sure
//! to precede another just if it does both as written and in the *mirror*, where the parts of each
//! fork run last to first. A part `[a, b)` of a fork `[s, e)` moves by `s + e - a - b` there, and
//! the moves of nested forks add up.

use highwater_model::concurrency::{Concurrency, ForkKind};
use highwater_model::{Budget, Cause, Refusal, Span, StatementKind, VariableId};

use crate::machine::{self, Cursor, Visitor};
use crate::occupancy::Time;
use crate::program::{Program, Site};

/// A run with forks may have this many operations, each of which takes some words in each mirror.
const MAX_OPERATIONS: Time = 1 << 23;

/// One run of a fork.
struct Instance {
    fork: usize,
    /// When each of its parts starts, and then when it ends.
    edges: Vec<Time>,
}

/// The forks of a run.
pub(crate) struct Interleaving<'a> {
    concurrency: &'a Concurrency,
    now: Time,
    /// The forks around the last operation, each with the iterators around it and its present part.
    open: Vec<(Instance, Vec<i128>, i128)>,
    ended: Vec<Instance>,
}

/// The order of a run, as far as one variable is concerned.
pub(crate) struct Mirror {
    /// For each time, the same operation's time in the mirror.
    pub times: Vec<Time>,
    /// For each time, the first from which on every operation is sure to come later.
    pub joins: Vec<Time>,
}

impl<'a> Interleaving<'a> {
    /// `program` must be of the numbered kernel.
    pub fn new(
        program: &Program<'_>,
        concurrency: &'a Concurrency,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        // The runs of a fork are told apart by the iterators around it.
        let mut uncounted = None;
        program.kernel.walk(|statement| {
            uncounted =
                uncounted
                    .or(matches!(statement.kind, StatementKind::While { .. })
                        .then_some(statement.span));
        });
        if let Some(span) = uncounted {
            let message = "under a parallel pragma, every loop must have an iterator";
            return Err(Refusal::new(Cause::Unsupported, message, span));
        }
        let mut run = Self { concurrency, now: 1, open: Vec::new(), ended: Vec::new() };
        machine::run(program, &mut run, budget, &mut |_| {})?;
        run.close_from(0);
        Ok(run)
    }

    /// The number of times, the start's included.
    pub fn times(&self) -> usize {
        self.now as usize
    }

    /// A fork keeps the order of a variable of which each part has a copy.
    pub fn mirror(&self, variable: VariableId) -> Mirror {
        let (mut moves, mut joins) = (vec![0_i64; self.times() + 1], Vec::from_iter(1..=self.now));
        let is_shared = |instance: &&Instance| {
            !self.concurrency.forks[instance.fork].private.contains(&variable)
        };
        for Instance { edges, .. } in self.ended.iter().filter(is_shared) {
            let (start, end) = (edges[0], edges[edges.len() - 1]);
            for part in edges.windows(2) {
                let by =
                    i64::from(start) + i64::from(end) - i64::from(part[0]) - i64::from(part[1]);
                moves[part[0] as usize] += by;
                moves[part[1] as usize] -= by;
            }
            // An outer fork ends after those in it, and so has the last word.
            joins[start as usize..end as usize].fill(end);
        }
        let mut moved = 0;
        let times = (0..self.now).map(|time| {
            moved += moves[time as usize];
            (i64::from(time) + moved) as Time
        });
        Mirror { times: times.collect(), joins }
    }

    fn close_from(&mut self, level: usize) {
        for (mut instance, ..) in self.open.drain(level.min(self.open.len())..).rev() {
            instance.edges.push(self.now);
            self.ended.push(instance);
        }
    }
}

impl Visitor for Interleaving<'_> {
    const NEEDS_ADDRESSES: bool = false;

    fn access(&mut self, _: &Site, _: i64, _: &Cursor<'_>) {}

    fn refusal(&mut self) -> Option<Refusal> {
        let message = "replay cannot keep the order of so many operations";
        (self.now > MAX_OPERATIONS).then(|| Refusal::new(Cause::Limit, message, Span::default()))
    }

    fn end_operation(&mut self, span: Span, cursor: &Cursor<'_>) {
        let forks = self.concurrency.strand(span).map_or(&[][..], |strand| &strand.forks);
        let iterators = || cursor.iterators().iter().map(|&(_, value)| value);
        for (level, &(position, task)) in forks.iter().enumerate() {
            let fork = &self.concurrency.forks[position];
            let part = match fork.kind {
                ForkKind::Tasks => Some(task as i128),
                ForkKind::Iterations => iterators().nth(fork.depth),
                _ => None,
            };
            let (part, outer) = (part.unwrap_or(self.now.into()), iterators().take(fork.depth));
            match self.open.get_mut(level) {
                Some((instance, around, present))
                    if instance.fork == position && outer.clone().eq(around.iter().copied()) =>
                {
                    if std::mem::replace(present, part) != part {
                        instance.edges.push(self.now);
                        self.close_from(level + 1);
                    }
                }
                _ => {
                    self.close_from(level);
                    self.open.push((
                        Instance { fork: position, edges: vec![self.now] },
                        outer.collect(),
                        part,
                    ));
                }
            }
        }
        self.close_from(forks.len());
        self.now += 1;
    }
}
