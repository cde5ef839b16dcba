//! Conjunctions of quasi-affine constraints.

use crate::integer::{add, floor_div, gcd};
use crate::projection::range_over;
use crate::{Affine, Atom, Interval, Result, Var};

/// `range` holds `form`, which has no constant, coprime coefficients and a positive first one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Row {
    pub form: Affine,
    pub range: Interval,
}

/// The integer points at which some quasi-affine forms lie in given ranges.
/// The default has no constraint.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polyhedron {
    /// Sorted, with distinct forms.
    pub(crate) rows: Vec<Row>,
    contradiction: bool,
}

/// The bounds on one variable, and the constraints that do not use it.
pub(crate) struct Bounds {
    pub lower: Vec<Affine>,
    pub upper: Vec<Affine>,
    pub rest: Polyhedron,
}

impl Polyhedron {
    /// Its constraints, each a form and the range that it must lie in. They describe the
    /// polyhedron unless it [is plainly empty](Self::is_plainly_empty).
    pub fn constraints(&self) -> impl Iterator<Item = (&Affine, Interval)> {
        self.rows.iter().map(|row| (&row.form, row.range))
    }

    /// Adds `form >= 0`.
    pub fn require(&mut self, form: &Affine) -> Result<()> {
        if let Some((flat, _)) = form.without_unit_floor()? {
            return self.require(&flat);
        }
        let Some(&(_, leading)) = form.terms.first() else {
            self.contradiction |= form.constant < 0;
            return Ok(());
        };
        let common = form.terms.iter().fold(0, |common, term| gcd(common, term.1));
        let constant = add(floor_div(form.constant, common), 0)?;
        let mut reduced = Affine { terms: form.terms.clone(), constant };
        if common > 1 {
            reduced.terms.iter_mut().for_each(|term| term.1 /= common);
            return self.require(&reduced);
        }
        reduced.constant = 0;
        if leading > 0 {
            self.insert(reduced, Interval::at_least(-constant));
        } else {
            reduced.terms.iter_mut().for_each(|term| term.1 = -term.1);
            self.insert(reduced, Interval::at_most(constant));
        }
        Ok(())
    }

    /// Adds that `form` lies in `range`.
    pub fn require_in(&mut self, form: &Affine, range: Interval) -> Result<()> {
        if let Some(low) = range.low {
            self.require(&form.minus(&Affine::constant(low))?)?;
        }
        if let Some(high) = range.high {
            self.require(&Affine::constant(high).minus(form)?)?;
        }
        Ok(())
    }

    /// Adds a row whose form is already canonical.
    pub(crate) fn insert(&mut self, form: Affine, range: Interval) {
        match self.rows.binary_search_by(|row| row.form.cmp(&form)) {
            Ok(position) => {
                let row = &mut self.rows[position];
                row.range = row.range.intersect(range);
                self.contradiction |= row.range.is_empty();
            }
            Err(position) => {
                self.contradiction |= range.is_empty();
                self.rows.insert(position, Row { form, range });
            }
        }
    }

    /// The points of both.
    #[must_use]
    pub fn intersect(mut self, other: &Self) -> Self {
        self.contradiction |= other.contradiction;
        other.rows.iter().for_each(|row| self.insert(row.form.clone(), row.range));
        self
    }

    /// Replaces `target` by `value` in every constraint.
    pub fn substitute(&self, target: &Atom, value: &Affine) -> Result<Self> {
        let mut result = self.filter(|row| !row.form.mentions(target));
        for row in self.rows.iter().filter(|row| row.form.mentions(target)) {
            result.require_in(&row.form.substitute(target, value)?, row.range)?;
        }
        Ok(result)
    }

    fn filter(&self, keep: impl Fn(&Row) -> bool) -> Self {
        let rows = self.rows.iter().filter(|row| keep(row)).cloned().collect();
        Self { rows, contradiction: self.contradiction }
    }

    /// Whether it holds `point`.
    pub fn contains(&self, point: &[i128]) -> Result<bool> {
        for row in &self.rows {
            let value = row.form.evaluate(point)?;
            if !row.range.contains(Interval::new(value, value)) {
                return Ok(false);
            }
        }
        Ok(!self.contradiction)
    }

    /// Whether two constraints on one form exclude each other.
    pub fn is_plainly_empty(&self) -> bool {
        self.contradiction
    }

    /// Whether it is proved to hold no point. It may be empty and this still be false.
    pub fn is_proved_empty(&self) -> bool {
        self.range(&Affine::default()).is_none()
    }

    /// An interval that holds `form` at every point, or `None` if it is proved that there is none.
    pub fn range(&self, form: &Affine) -> Option<Interval> {
        if self.contradiction { None } else { range_over(&self.rows, form) }
    }

    /// Drops the constraints that are proved to follow from the others.
    pub fn drop_redundant(&mut self) {
        self.drop_redundant_among(|_| true);
    }

    pub(crate) fn drop_redundant_among(&mut self, candidate: impl Fn(&Row) -> bool) {
        if self.rows.iter().all(|row| row.form.terms.len() == 1 && !row.form.has_floor()) {
            return;
        }
        for position in (0..self.rows.len()).rev() {
            if !candidate(&self.rows[position]) {
                continue;
            }
            let mut row = self.rows.remove(position);
            let Some(implied) = self.range(&row.form) else {
                self.contradiction = true;
                return;
            };
            self.contradiction |= implied.intersect(row.range).is_empty();
            row.range.low = row.range.low.filter(|&low| Some(low) > implied.low);
            row.range.high = row.range.high.filter(|&high| implied.high.is_none_or(|h| high < h));
            if row.range != Interval::default() {
                self.rows.insert(position, row);
            }
        }
    }

    pub(crate) fn visit_atoms<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        self.rows.iter().for_each(|row| row.form.visit_atoms(visit));
    }

    /// An equality solved for a variable that `allowed` accepts, preferring small coefficients.
    /// Substituting the solution turns the equality into the condition that it is an integer.
    pub(crate) fn solve_equality(
        &self,
        allowed: impl Fn(Var, i128) -> bool,
    ) -> Result<Option<(Var, Affine)>> {
        let mut best: Option<(i128, Var, &Row, i128)> = None;
        for row in &self.rows {
            let Some(value) = row.range.single() else { continue };
            for (atom, coefficient) in &row.form.terms {
                if let Atom::Var(var) = *atom
                    && best.is_none_or(|(least, ..)| coefficient.abs() <= least.abs())
                    && allowed(var, *coefficient)
                    && !row.form.uses_in_floor(var)
                {
                    best = Some((*coefficient, var, row, value));
                }
            }
        }
        let Some((coefficient, var, row, value)) = best else { return Ok(None) };
        Ok(Some((var, solved(row, var, coefficient, value)?.floor_div(coefficient.abs())?)))
    }

    /// The number of lower and of upper bounds on `var`, and for each side the greatest
    /// denominator that a bound needs.
    pub(crate) fn bound_shape(&self, var: Var) -> [(usize, i128); 2] {
        let mut shape = [(0, 1); 2];
        for row in &self.rows {
            let coefficient = row.form.coefficient(var);
            for (end, is_high) in [(row.range.low, false), (row.range.high, true)] {
                if end.is_some() && coefficient != 0 {
                    let side = &mut shape[usize::from(is_high == (coefficient > 0))];
                    *side = (side.0 + 1, side.1.max(coefficient.abs()));
                }
            }
        }
        shape
    }

    /// The bounds on `var`, which must occur in no floor.
    pub(crate) fn bounds(&self, var: Var) -> Result<Bounds> {
        let rest = self.filter(|row| row.form.coefficient(var) == 0);
        let mut bounds = Bounds { lower: Vec::new(), upper: Vec::new(), rest };
        for row in &self.rows {
            let coefficient = row.form.coefficient(var);
            for (end, is_high) in [(row.range.low, false), (row.range.high, true)] {
                let Some(end) = end.filter(|_| coefficient != 0) else { continue };
                let (scaled, divisor) = (solved(row, var, coefficient, end)?, coefficient.abs());
                if is_high == (coefficient > 0) {
                    bounds.upper.push(scaled.floor_div(divisor)?);
                } else {
                    bounds.lower.push(scaled.offset(divisor - 1)?.floor_div(divisor)?);
                }
            }
        }
        Ok(bounds)
    }
}

/// The value of `|coefficient| * var` at which the row's form equals `value`.
fn solved(row: &Row, var: Var, coefficient: i128, value: i128) -> Result<Affine> {
    let others = row.form.plus_times(&Affine::var(var), -coefficient)?;
    Affine::constant(value).minus(&others)?.times(coefficient.signum())
}
