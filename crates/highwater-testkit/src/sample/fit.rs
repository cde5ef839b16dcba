//! Makes any tree a sample that has no undefined behaviour.

use std::collections::HashSet;

use super::Sample;
use super::run::{Data, Touch, trace};
use super::tree::{Declaration, Home, Node, Part, Parts};

/// Elements that one variable may declare, so that locals fit on the stack.
const MAX_ELEMENTS: i64 = 50_000;

impl Sample {
    /// Drops unused variables, moves subscripts and sets extents so that every access is in
    /// bounds, and turns each local that may be read unset into a temporary global. Gives `None`
    /// if the tree touches nothing or is too large.
    pub(crate) fn fitted(variables: Vec<Declaration>, body: Vec<Node>) -> Option<Self> {
        let mut sample = Self { variables, body };
        sample.drop_unused_variables();
        let touches = trace(&sample.body, Data::Every).filter(|touches| !touches.is_empty())?;
        sample.set_unset_locals(&touches);
        sample.fit_extents(&touches);
        let is_small = |variable: &Declaration| {
            let size = variable.extents.iter().try_fold(1_i64, |size, &by| size.checked_mul(by));
            size.is_some_and(|size| size <= MAX_ELEMENTS)
        };
        sample.variables.iter().all(is_small).then_some(sample)
    }

    fn drop_unused_variables(&mut self) {
        let mut used = vec![false; self.variables.len()];
        self.body.each_part(&mut |part| {
            if let Part::Reference(place) = part {
                used[place.variable] = true;
            }
        });
        self.body.each_part(&mut |part| {
            if let Part::Reference(place) = part {
                place.variable = used[..place.variable].iter().filter(|&&used| used).count();
            }
        });
        let mut used = used.into_iter();
        self.variables.retain(|_| used.next() == Some(true));
    }

    fn set_unset_locals(&mut self, touches: &[Touch]) {
        let mut set = HashSet::new();
        for touch in touches {
            let (variable, key) =
                (&mut self.variables[touch.variable], (touch.variable, &touch.element));
            if variable.home != Home::Local {
                continue;
            }
            if touch.writes && touch.certain {
                set.insert(key);
            } else if !touch.writes && !set.contains(&key) {
                (variable.home, variable.temporary) = (Home::Global, true);
            }
        }
    }

    fn fit_extents(&mut self, touches: &[Touch]) {
        let mut ranges: Vec<Vec<(i64, i64)>> =
            self.variables.iter().map(|variable| vec![(0, 0); variable.extents.len()]).collect();
        for touch in touches {
            for (range, &index) in ranges[touch.variable].iter_mut().zip(&touch.element) {
                *range = (range.0.min(index), range.1.max(index));
            }
        }
        self.body.each_part(&mut |part| {
            let Part::Reference(place) = part else { return };
            for (subscript, (least, _)) in place.subscripts.iter_mut().zip(&ranges[place.variable])
            {
                subscript.constant -= least;
            }
        });
        for (variable, ranges) in self.variables.iter_mut().zip(ranges) {
            variable.extents = ranges.iter().map(|(least, most)| most - least + 1).collect();
        }
    }
}
