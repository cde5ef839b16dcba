//! Allen and Kennedy (1987): at each level, the statements are distributed into the strongly
//! connected components of the dependences that the loops around them do not carry.

use highwater_math::Affine;
use highwater_model::affine::Condition;
use highwater_polyhedral::Result;

use crate::{Distances, Program, Timing, graph, tree};

/// The part of a dependence that one loop carries.
pub(super) struct Edge {
    pub source: usize,
    pub sink: usize,
    pub distances: Distances,
}

impl Program<'_> {
    /// The program must be as it was written.
    pub(super) fn edges(&self) -> Result<Vec<Edge>> {
        let mut edges = Vec::new();
        for dependence in self.dependences()? {
            let (source, sink) = (dependence.source, dependence.sink);
            edges.extend(self.distances(dependence)?.into_iter().map(|distances| Edge {
                source,
                sink,
                distances,
            }));
        }
        Ok(edges)
    }

    /// For each statement, the times of the loops around it, and a timing with no time yet.
    pub(super) fn loops_as_written(&self) -> (Vec<Vec<Affine>>, Vec<Timing>) {
        let own = |(_, leaf): (_, &tree::Leaf)| {
            (
                leaf.times.clone(),
                Timing { statement: leaf.statement, guard: Condition::TRUE, time: Vec::new() },
            )
        };
        tree::leaves(&self.tree, &[]).into_iter().map(own).unzip()
    }

    pub(super) fn allen_kennedy(&self) -> Result<Vec<Timing>> {
        let (loops, mut timings) = self.loops_as_written();
        let edges = self.edges()?;
        distribute(
            &(0..loops.len()).collect::<Vec<_>>(),
            &edges.iter().collect::<Vec<_>>(),
            (&loops, 0),
            &mut timings,
        );
        Ok(timings)
    }
}

/// Adds the times of `statements` from `level` in. `edges` are those that no outer loop carries.
pub(super) fn distribute(
    statements: &[usize],
    edges: &[&Edge],
    (loops, level): (&[Vec<Affine>], usize),
    timings: &mut [Timing],
) {
    let pairs: Vec<_> = edges.iter().map(|edge| (edge.source, edge.sink)).collect();
    for (position, component) in graph::components(statements, &pairs).into_iter().enumerate() {
        let has_loop = component.iter().all(|&statement| level < loops[statement].len());
        for &statement in &component {
            timings[statement].time.push(Affine::constant(position as i128));
            timings[statement]
                .time
                .extend(loops[statement].get(level).filter(|_| has_loop).cloned());
        }
        if has_loop {
            let is_open = |edge: &&&Edge| edge.distances.level.is_none_or(|own| own > level + 1);
            distribute(
                &component,
                &edges.iter().filter(is_open).copied().collect::<Vec<_>>(),
                (loops, level + 1),
                timings,
            );
        }
    }
}
