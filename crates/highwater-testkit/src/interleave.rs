//! Replays a parallel kernel in random orders that its pragmas allow.
//!
//! A kernel is free of races if each read sees the same write as in the order of the text, and each
//! cell has the same last write.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use fastrand::Rng;
use highwater_model::concurrency::{Concurrency, ForkKind, Strand};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Kernel, Span, VariableId};
use highwater_replay::{Cursor, Site, Visitor};

/// One run of an operation.
struct Run<'a> {
    strand: &'a Strand,
    iterators: Vec<i128>,
    accesses: Vec<(VariableId, i64, AccessKind)>,
}

struct Recorder<'a> {
    concurrency: &'a Concurrency,
    accesses: Vec<(VariableId, i64, AccessKind)>,
    runs: Vec<Run<'a>>,
}

impl Visitor for Recorder<'_> {
    fn access(&mut self, site: &Site, address: i64, _: &Cursor<'_>) {
        self.accesses.push((site.variable, address, site.kind));
    }

    fn end_operation(&mut self, span: Span, cursor: &Cursor<'_>) {
        let (accesses, iterators) = (
            std::mem::take(&mut self.accesses),
            cursor.iterators().iter().map(|own| own.1).collect(),
        );
        self.runs.extend(self.concurrency.strand(span).map(|strand| Run {
            strand,
            iterators,
            accesses,
        }));
    }
}

/// A variable, the parts that own this copy of it, and an address.
type Cell = (VariableId, Vec<i128>, i64);

/// Fails if one of `orders` random interleavings of `kernel` differs from the order of its text.
pub fn check_interleavings(kernel: &Kernel, orders: u64) -> Result<()> {
    let Some(concurrency) = Concurrency::of(kernel) else { return Ok(()) };
    let mut recorder =
        Recorder { concurrency: &concurrency, accesses: Vec::new(), runs: Vec::new() };
    highwater_replay::run(&concurrency.numbered, &mut recorder)?;
    let in_order: Vec<_> = (0..recorder.runs.len()).collect();
    let expected = recorder.sources(&in_order);
    for seed in 0..orders {
        let found = recorder.sources(&recorder.shuffled(&in_order, 0, &mut Rng::with_seed(seed)));
        let differs = |run: &usize| found.0[*run] != expected.0[*run];
        let line =
            in_order.iter().copied().find(differs).map(|run| recorder.runs[run].strand.span.line);
        ensure!(
            line.is_none(),
            "line {} reads another value in interleaving {seed}",
            line.unwrap_or(0)
        );
        ensure!(found.1 == expected.1, "a cell has another last writer in interleaving {seed}");
    }
    Ok(())
}

impl Recorder<'_> {
    /// Which run of its fork at `level` a run is in, and which part of that.
    fn place(&self, run: usize, level: usize) -> Option<((usize, &[i128]), i128)> {
        let Run { strand, iterators, .. } = &self.runs[run];
        let &(position, task) = strand.forks.get(level)?;
        let fork = &self.concurrency.forks[position];
        let part = match fork.kind {
            _ if fork.is_pipeline => 0,
            ForkKind::Iterations => *iterators.get(fork.depth)?,
            _ => task as i128,
        };
        Some(((position, iterators.get(..fork.depth)?), part))
    }

    fn shuffled(&self, runs: &[usize], level: usize, random: &mut Rng) -> Vec<usize> {
        let (mut order, fork) =
            (Vec::new(), |run: usize| self.place(run, level).map(|place| place.0));
        for stretch in runs.chunk_by(|&first, &second| fork(first) == fork(second)) {
            let mut parts: BTreeMap<i128, Vec<usize>> = BTreeMap::new();
            for &run in stretch {
                match self.place(run, level) {
                    Some((_, part)) => parts.entry(part).or_default().push(run),
                    None => order.push(run),
                }
            }
            let mut parts: Vec<_> = parts
                .values()
                .map(|part| self.shuffled(part, level + 1, random).into_iter())
                .collect();
            while !parts.is_empty() {
                let chosen = random.usize(..parts.len());
                match parts[chosen].next() {
                    Some(run) => order.push(run),
                    None => drop(parts.swap_remove(chosen)),
                }
            }
        }
        order
    }

    /// The run whose write each read of each run sees, and the last writer of each cell.
    fn sources(&self, order: &[usize]) -> (Vec<Vec<Option<usize>>>, HashMap<Cell, usize>) {
        let (mut seen, mut writers) =
            (vec![Vec::new(); self.runs.len()], HashMap::<Cell, usize>::new());
        for &run in order {
            for &(variable, address, kind) in &self.runs[run].accesses {
                let forks = self.runs[run]
                    .strand
                    .forks
                    .iter()
                    .map(|own| &self.concurrency.forks[own.0])
                    .enumerate();
                if forks.clone().any(|(_, fork)| fork.coordinated.contains(&variable)) {
                    continue;
                }
                let owners = forks
                    .filter(|(_, fork)| fork.private.contains(&variable))
                    .filter_map(|(level, _)| self.place(run, level));
                let cell = (variable, owners.map(|place| place.1).collect(), address);
                match kind {
                    AccessKind::Read => seen[run].push(writers.get(&cell).copied()),
                    AccessKind::Write => drop(writers.insert(cell, run)),
                    AccessKind::Unset => {}
                }
            }
        }
        (seen, writers)
    }
}
