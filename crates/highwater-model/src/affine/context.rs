//! What is known of the variables at one point of a kernel.

use highwater_math::{Affine, Atom, Interval, Polyhedron, Var};

use super::Condition;

/// A box, which answers most questions at once, and the constraints that it cannot express.
#[derive(Default)]
pub(super) struct Context {
    ranges: Vec<Interval>,
    /// Earlier entries of `ranges`, to restore.
    narrowed: Vec<(Var, Interval)>,
    facts: Vec<(Affine, Interval)>,
}

/// A state to return to.
#[derive(Clone, Copy)]
pub(super) struct Mark([usize; 3]);

impl Context {
    pub fn mark(&self) -> Mark {
        Mark([self.ranges.len(), self.narrowed.len(), self.facts.len()])
    }

    pub fn restore(&mut self, Mark([ranges, narrowed, facts]): Mark) {
        for (var, range) in self.narrowed.drain(narrowed..).rev() {
            self.ranges[var.0] = range;
        }
        self.ranges.truncate(ranges);
        self.facts.truncate(facts);
    }

    pub fn add_variable(&mut self, range: Interval) -> Var {
        self.ranges.push(range);
        Var(self.ranges.len() - 1)
    }

    /// Learns the constraints that `condition` implies on its face.
    pub fn assume(&mut self, condition: &Condition) {
        match condition {
            Condition::NonNegative(form) => self.assume_in(form, Interval::at_least(0)),
            Condition::Zero(form) => self.assume_in(form, Interval::new(0, 0)),
            Condition::All(parts) => parts.iter().for_each(|part| self.assume(part)),
            Condition::Any(_) => {}
        }
    }

    pub fn assume_in(&mut self, form: &Affine, range: Interval) {
        if let &[(Atom::Var(var), sign @ (1 | -1))] = form.terms() {
            let constant = Interval::new(form.constant_term(), form.constant_term());
            let own = range.plus(constant.times(-1)).times(sign);
            self.narrowed.push((var, self.ranges[var.0]));
            self.ranges[var.0] = self.ranges[var.0].intersect(own);
        } else {
            self.facts.push((form.clone(), range));
        }
    }

    /// Holds `form`, by the box alone.
    pub fn rough_range(&self, form: &Affine) -> Interval {
        form.interval(&|var| self.ranges.get(var.0).copied().unwrap_or_default())
    }

    /// Holds `form`. It looks no further than the box if that puts it within `enough`.
    pub fn range(&self, form: &Affine, enough: Interval) -> Interval {
        let rough = self.rough_range(form);
        if enough.contains(rough) || (self.facts.is_empty() && !form.has_floor()) {
            return rough;
        }
        // Where no point exists, any answer is right.
        self.polyhedron().range(form).map_or(rough, |range| range.intersect(rough))
    }

    pub fn proves_in(&self, form: &Affine, range: Interval) -> bool {
        range.contains(self.range(form, range))
    }

    /// A constraint that overflows is left out, which loses no point.
    pub fn polyhedron(&self) -> Polyhedron {
        let mut known = Polyhedron::default();
        let own =
            self.ranges.iter().enumerate().map(|(index, &range)| (Affine::var(Var(index)), range));
        for (form, range) in own.chain(self.facts.iter().cloned()) {
            known.require_in(&form, range).ok();
        }
        known
    }

    /// `form >= 0`, as a constant if the box decides it.
    pub fn non_negative(&self, form: Affine) -> Condition {
        let range = self.rough_range(&form);
        if range.low >= Some(0) {
            Condition::TRUE
        } else if range.high.is_some_and(|high| high < 0) {
            Condition::FALSE
        } else {
            Condition::NonNegative(form)
        }
    }

    /// `form == 0`, as a constant if the box decides it.
    pub fn zero(&self, form: Affine) -> Condition {
        let range = self.rough_range(&form);
        if range.single() == Some(0) {
            Condition::TRUE
        } else if range.contains(Interval::new(0, 0)) {
            Condition::Zero(form)
        } else {
            Condition::FALSE
        }
    }
}
