//! What is known of the variables, and the simplifications that follow from it.

use std::rc::Rc;

use highwater_math::{Affine, Atom, Floor, Interval, Polyhedron, Result, Var};

use super::{Formula, Leaf};

/// Older facts are forgotten, which keeps a simplification linear in the formula.
const MAX_FACTS: usize = 64;

/// A box, and leaves whose truth is known.
#[derive(Clone, Default)]
pub(crate) struct Known {
    ranges: Vec<Interval>,
    facts: Vec<Fact>,
}

/// A leaf, its truth, and the range that its variable had before, if it narrowed one.
type Fact = (Rc<Leaf>, bool, Option<(Var, Interval)>);

impl Known {
    pub fn new(ranges: impl IntoIterator<Item = Interval>) -> Self {
        Self { ranges: ranges.into_iter().collect(), facts: Vec::new() }
    }

    /// A state that [`Self::restore`] returns to.
    pub fn mark(&self) -> usize {
        self.facts.len()
    }

    pub fn restore(&mut self, mark: usize) {
        for (var, range) in self.facts.drain(mark..).rev().filter_map(|fact| fact.2) {
            self.ranges[var.0] = range;
        }
    }

    /// Learns the leaves that `formula` implies on its face.
    pub fn assume(&mut self, formula: &Formula) {
        formula.conjuncts().iter().for_each(|part| self.learn(part, true));
    }

    fn learn(&mut self, part: &Formula, truth: bool) {
        let Formula::Within(leaf) = part else { return };
        let mut narrowed = None;
        if let &[(Atom::Var(var), _)] = leaf.form.terms() {
            if self.ranges.len() <= var.0 {
                self.ranges.resize(var.0 + 1, Interval::default());
            }
            let before = self.ranges[var.0];
            self.ranges[var.0] = before.intersect(leaf.runs.hull_of(truth));
            narrowed = Some((var, before));
        }
        self.facts.push((leaf.clone(), truth, narrowed));
    }

    pub fn range_of(&self, var: Var) -> Interval {
        self.ranges.get(var.0).copied().unwrap_or_default()
    }

    /// Holds every value of `form`.
    pub fn range(&self, form: &Affine) -> Interval {
        let rough = form.interval(&|var| self.range_of(var));
        // `d * floor(n / d)` is `n` less a remainder, and `n` may cancel against the other terms.
        let unrounded = form.terms().iter().find_map(|(atom, factor)| {
            let Atom::Floor(floor) = atom else { return None };
            let divisor = floor.denominator();
            let multiple = (factor % divisor == 0).then(|| factor / divisor)?;
            let rest = form.plus_times(&atom.clone().into(), -factor).ok()?;
            let rest = rest.plus_times(floor.numerator(), multiple).ok()?;
            let rest = rest.interval(&|var| self.range_of(var));
            Some(rest.plus(Interval::new(0, divisor - 1).times(-multiple)))
        });
        unrounded.map_or(rough, |range| range.intersect(rough))
    }

    /// Holds every value that `var` takes in `formula`.
    pub fn bounds(&self, formula: &Formula, var: Var) -> Result<Interval> {
        match formula {
            Formula::Within(leaf) => self.leaf_bounds(leaf, var),
            Formula::All(parts) => parts.iter().try_fold(Interval::default(), |range, part| {
                Ok(range.intersect(self.bounds(part, var)?))
            }),
            Formula::Any(parts) => {
                let ranges = parts.iter().map(|part| self.bounds(part, var));
                let ranges = ranges.collect::<Result<Vec<_>>>()?;
                Ok(ranges.into_iter().reduce(Interval::hull).unwrap_or(Interval::new(1, 0)))
            }
        }
    }

    fn leaf_bounds(&self, leaf: &Leaf, var: Var) -> Result<Interval> {
        let (factor, hull) = (leaf.form.coefficient(var), leaf.runs.hull());
        if leaf.form.uses_in_floor(var) {
            let mut polyhedron = Polyhedron::default();
            for outer in (0..var.0).map(Var) {
                polyhedron.require_in(&Affine::var(outer), self.range_of(outer))?;
            }
            polyhedron.require_in(&leaf.form, hull)?;
            return Ok(polyhedron.range(&Affine::var(var)).unwrap_or(Interval::new(1, 0)));
        }
        if factor == 0 {
            return Ok(Interval::default());
        }
        if leaf.form.terms().len() == 1 {
            return Ok(hull);
        }
        let rest = self.range(&leaf.form.plus_times(&Affine::var(var), -factor)?);
        Ok(hull.plus(rest.times(-1)).times(factor.signum()).floor_div(factor.abs()))
    }

    /// A formula that agrees with `formula` wherever what is known holds.
    pub fn simplify(&mut self, formula: &Formula) -> Result<Formula> {
        let (parts, conjunction) = match formula {
            Formula::Within(leaf) => return self.simplify_leaf(leaf),
            Formula::All(parts) => (parts, true),
            Formula::Any(parts) => (parts, false),
        };
        let mark = self.mark();
        let parts = parts.iter().map(|part| {
            let part = self.simplify(part)?;
            self.learn(&part, conjunction);
            Ok(part)
        });
        let result = Formula::try_join(parts, conjunction);
        self.restore(mark);
        result
    }

    fn simplify_leaf(&self, leaf: &Rc<Leaf>) -> Result<Formula> {
        let fixed_floor = leaf.form.terms().iter().find_map(|(atom, _)| {
            let Atom::Floor(floor) = atom else { return None };
            Some((atom, self.range(floor.numerator()).floor_div(floor.denominator()).single()?))
        });
        if let Some((atom, value)) = fixed_floor {
            let form = leaf.form.substitute(atom, &Affine::constant(value))?;
            return match Formula::within(form, leaf.runs.clone())? {
                Formula::Within(simpler) => self.simplify_leaf(&simpler),
                decided => Ok(decided),
            };
        }
        let mut range = self.range(&leaf.form);
        let recent = self.facts.iter().rev().take(MAX_FACTS);
        for (fact, truth, _) in recent.filter(|(fact, ..)| fact.form == leaf.form) {
            range = range.intersect(fact.runs.hull_of(*truth));
            let possible = fact.runs.runs_of(*truth).map(|run| run.intersect(range));
            let mut verdicts =
                possible.filter(|run| !run.is_empty()).map(|run| leaf.runs.verdict(run));
            let first = verdicts.next().unwrap_or(Some(false));
            if let Some(truth) = first.filter(|_| verdicts.all(|verdict| verdict == first)) {
                return Ok(Formula::constant(truth));
            }
        }
        Ok(match leaf.runs.relaxed(range) {
            Some(runs) => Formula::leaf(leaf.form.clone(), runs),
            None => Formula::Within(leaf.clone()),
        })
    }
}

/// If `form` is `n mod d` less a constant: the quotient `n / d`, and the form's least value.
pub(crate) fn as_remainder(form: &Affine) -> Option<(&Floor, i128)> {
    let (atom @ Atom::Floor(floor), _) = form.terms().last()? else { return None };
    let remainder = floor.numerator().plus_times(&atom.clone().into(), -floor.denominator());
    Some((floor, form.minus(&remainder.ok()?).ok()?.as_constant()?))
}
