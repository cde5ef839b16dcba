//! Darte and Vivien (1997): linear schedules with shifts, from polyhedra of distances.
//!
//! 1. Each dependence is widened to a box of distances, given by its corners and its rays. A
//!    distance that grows with the sizes becomes a ray, so `(1, j - N)` is `(1, 0)` with `(0, -1)`.
//! 2. In each strongly connected component, one sequential loop carries all that it can.
//! 3. What is left of each box is the face on which the delay is zero, and step 2 starts again.
//! 4. A statement on no cycle gets parallel loops for the rest of its dimensions.
//!
//! Only the loops that a whole component shares take part. Allen and Kennedy's method does the others.

use highwater_math::{Affine, Interval};
use highwater_polyhedral::Result;

use super::allen_kennedy::{Edge, distribute};
use super::separation::{Arrow, separate};
use crate::{Program, Timing, graph, tree};

/// A distance beyond this is taken to grow with the sizes.
const MAX_UNIFORM: i128 = 8;

/// What is left of a dependence.
#[derive(Clone)]
struct Face<'e> {
    edge: &'e Edge,
    corners: Vec<Vec<i128>>,
    rays: Vec<Vec<i128>>,
}

impl<'e> Face<'e> {
    fn new(edge: &'e Edge, rank: usize) -> Self {
        let mut face = Self { edge, corners: vec![Vec::new()], rays: Vec::new() };
        for (level, direction) in edge.distances.directions.iter().enumerate().take(rank) {
            let Interval { low, high } = direction.0;
            let is_single = direction.0.single().is_some();
            let low = low
                .filter(|&low| is_single || low >= -MAX_UNIFORM)
                .map(|low| if is_single { low } else { low.min(MAX_UNIFORM) });
            let high = high
                .filter(|&high| is_single || high <= MAX_UNIFORM)
                .map(|high| if is_single { high } else { high.max(-MAX_UNIFORM) });
            let open = [(-1, low), (1, high)].into_iter().filter(|(_, end)| end.is_none());
            face.rays.extend(
                open.map(|(sign, _)| {
                    (0..rank).map(|at| if at == level { sign } else { 0 }).collect()
                }),
            );
            let mut ends: Vec<_> = low.into_iter().chain(high).collect();
            ends.dedup();
            ends.extend(ends.is_empty().then_some(0));
            let longer = face.corners.iter().flat_map(|corner| {
                ends.iter().map(move |end| [corner.as_slice(), &[*end]].concat())
            });
            face.corners = longer.collect();
        }
        face
    }
}

struct Scheduler<'a, 'c> {
    program: &'a Program<'c>,
    loops: Vec<Vec<Affine>>,
    timings: Vec<Timing>,
}

impl Program<'_> {
    pub(super) fn darte_vivien(&self) -> Result<Vec<Timing>> {
        let ((loops, timings), edges) = (self.loops_as_written(), self.edges()?);
        let paths: Vec<_> =
            tree::leaves(&self.tree, &[]).into_iter().map(|(path, _)| path).collect();
        let pairs: Vec<_> = edges.iter().map(|edge| (edge.source, edge.sink)).collect();
        let mut scheduler = Scheduler { program: self, loops, timings };
        for (position, component) in
            graph::components(&(0..paths.len()).collect::<Vec<_>>(), &pairs).into_iter().enumerate()
        {
            component.iter().for_each(|&own| {
                scheduler.timings[own].time.push(Affine::constant(position as i128))
            });
            let rank = component
                .iter()
                .map(|&own| tree::common_loops(&paths[component[0]], &paths[own]))
                .min()
                .unwrap_or(0);
            let inside = edges
                .iter()
                .filter(|edge| component.contains(&edge.source) && component.contains(&edge.sink));
            scheduler.schedule(
                &component,
                inside.map(|edge| Face::new(edge, rank)).collect(),
                rank,
            )?;
        }
        Ok(scheduler.timings)
    }
}

impl Scheduler<'_, '_> {
    /// Adds the times of a strongly connected component, which `faces` lie within.
    fn schedule(
        &mut self,
        component: &[usize],
        mut faces: Vec<Face<'_>>,
        rank: usize,
    ) -> Result<()> {
        let mut arrows = Vec::new();
        for face in &faces {
            let ends = Some((face.edge.source, face.edge.sink));
            arrows.extend(face.corners.iter().map(|weight| Arrow { ends, weight }));
            arrows.extend(face.rays.iter().map(|weight| Arrow { ends: None, weight }));
        }
        let found = separate(self.program.context, component, &arrows, rank)?;
        if !found.is_carried.contains(&true) {
            self.finish(component, &faces, rank);
            return Ok(());
        }
        // The times 2i and 2i + 1 are written as (i, 0) and (i, 1).
        let scale = found.vector.iter().copied().fold(0, highwater_math::gcd).max(1);
        for (&statement, &offset) in component.iter().zip(&found.offsets) {
            let mut terms = self.loops[statement].iter().zip(&found.vector);
            let time = terms.try_fold(Affine::constant(offset / scale), |sum, (own, factor)| {
                sum.plus_times(own, factor / scale)
            })?;
            self.timings[statement].time.extend([time, Affine::constant(offset % scale)]);
        }
        let mut is_carried = found.is_carried.into_iter();
        for face in &mut faces {
            face.corners.retain(|_| is_carried.next() == Some(false));
            face.rays.retain(|_| is_carried.next() == Some(false));
        }
        faces.retain(|face| !face.corners.is_empty());
        let pairs: Vec<_> = faces.iter().map(|face| (face.edge.source, face.edge.sink)).collect();
        for (position, part) in graph::components(component, &pairs).into_iter().enumerate() {
            part.iter()
                .for_each(|&own| self.timings[own].time.push(Affine::constant(position as i128)));
            let inside = faces
                .iter()
                .filter(|face| part.contains(&face.edge.source) && part.contains(&face.edge.sink));
            self.schedule(&part, inside.cloned().collect(), rank)?;
        }
        Ok(())
    }

    /// Adds the loops as written, which keep whatever is left.
    fn finish(&mut self, component: &[usize], faces: &[Face<'_>], rank: usize) {
        for &statement in component {
            self.timings[statement].time.extend_from_slice(&self.loops[statement][..rank]);
        }
        let inner = faces
            .iter()
            .map(|face| face.edge)
            .filter(|edge| edge.distances.level.is_none_or(|level| level > rank));
        distribute(component, &inner.collect::<Vec<_>>(), (&self.loops, rank), &mut self.timings);
    }
}
