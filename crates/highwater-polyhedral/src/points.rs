//! The points of a small set, one by one.

use highwater_math::{Affine, Interval, Polyhedron, Var};

use crate::{Result, Set};

/// The steps of keeping a point, which also bound the memory.
const POINT_STEPS: u64 = 20;

/// Lists the points of one polyhedron, a dimension at a time.
struct Scan<'a> {
    /// For each dimension, its range and the constraints in which it comes last.
    dimensions: Vec<(Interval, Vec<(&'a Affine, Interval)>)>,
    point: Vec<i128>,
    steps: &'a mut u64,
}

impl<'a> Scan<'a> {
    fn new(piece: &'a Polyhedron, ranges: &[Interval], steps: &'a mut u64) -> Self {
        let mut dimensions = Vec::from_iter(ranges.iter().map(|&range| (range, Vec::new())));
        for (form, range) in piece.constraints() {
            let is_used =
                |&at: &usize| form.coefficient(Var(at)) != 0 || form.uses_in_floor(Var(at));
            if let Some(last) = (0..ranges.len()).rfind(is_used) {
                dimensions[last].1.push((form, range));
            }
        }
        Self { dimensions, point: vec![0; ranges.len()], steps }
    }

    /// `None` if there are too many, or if a number is too large.
    fn run(&mut self, at: usize, found: &mut Vec<Vec<i128>>) -> Option<()> {
        let Some((mut range, constraints)) = self.dimensions.get(at).cloned() else {
            *self.steps = self.steps.checked_sub(POINT_STEPS)?;
            found.push(self.point.clone());
            return Some(());
        };
        self.point[at] = 0;
        for (form, allowed) in constraints.iter().filter(|it| !it.0.uses_in_floor(Var(at))) {
            let (rest, factor) = (form.evaluate(&self.point).ok()?, form.coefficient(Var(at)));
            let scaled = allowed.plus(Interval::new(-rest, -rest)).times(factor.signum());
            range = range.intersect(scaled.floor_div(factor.abs()));
        }
        for value in range.low?..=range.high? {
            (*self.steps, self.point[at]) = (self.steps.checked_sub(1)?, value);
            let mut holds = true;
            for (form, allowed) in &constraints {
                let value = form.evaluate(&self.point).ok()?;
                holds &= allowed.contains(Interval::new(value, value));
            }
            if holds {
                self.run(at + 1, found)?;
            }
        }
        Some(())
    }
}

impl Set<'_> {
    /// Each of its points once, or `None` if `steps` run out. Trying a value of a coordinate is one step,
    /// and keeping a point is 20.
    pub fn points(&self, steps: &mut u64) -> Result<Option<Vec<Vec<i128>>>> {
        let ranges = (0..self.dimensions()).map(|at| self.range(&Affine::var(Var(at))));
        let mut found = Vec::new();
        if let Some(ranges) = ranges.collect::<Result<Option<Vec<_>>>>()? {
            for piece in self.polyhedra()?.iter().filter(|it| !it.is_plainly_empty()) {
                if Scan::new(piece, &ranges, steps).run(0, &mut found).is_none() {
                    return Ok(None);
                }
            }
        }
        Ok(Some(found))
    }
}
