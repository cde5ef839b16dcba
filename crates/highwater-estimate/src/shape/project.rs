//! Removes variables from a formula: "there are values of them for which it holds".
//!
//! The first of these steps that applies is taken, and each of them is exact.
//!
//! 1. Solve an equation in which a variable has the coefficient 1 or -1.
//! 2. Give a quotient that holds a variable a name of its own.
//! 3. Reduce another equation's coefficients as Euclid does, or solve it by rounding.
//! 4. Pair a variable's lower bounds with its upper bounds, where one of each pair has a unit
//!    coefficient or can be rounded.
//! 5. Split a disjunction, or a pattern into its segments.

use highwater_math::{Affine, Allowance, Atom, Error, Interval, Result, Var};

use super::{Formula, Known, Leaf};

/// The work of one step for each leaf, in units of one leaf's evaluation in a fold.
const STEP_COST: u64 = 8;

/// Steps on one branch, each of which takes a stack frame.
const MAX_DEPTH: usize = 200;

/// Removes every variable from `first` on. [`Error::Undefined`] means that no step applies.
pub(crate) struct Projector<'a> {
    /// What holds of the variables that stay.
    pub known: &'a mut Known,
    pub allowance: &'a mut Allowance,
    pub first: usize,
}

impl Projector<'_> {
    pub fn exists(&mut self, formula: &Formula) -> Result<Formula> {
        self.eliminate(formula, MAX_DEPTH)
    }

    fn eliminate(&mut self, formula: &Formula, depth_left: usize) -> Result<Formula> {
        let depth_left = depth_left.checked_sub(1).ok_or(Error::WorkLimit)?;
        self.allowance.spend(STEP_COST * formula.size())?;
        let formula = self.known.simplify(formula)?;
        let variables = self.variables(&formula);
        let Some(last) = variables.last() else { return Ok(formula) };
        if let Formula::Any(parts) = &formula {
            let parts = parts.iter().map(|part| self.eliminate(part, depth_left));
            return Formula::try_join(parts, false);
        }
        let is_involved = |part: &Formula| variables.iter().any(|&var| part.uses(var));
        let (inside, outside): (Vec<_>, Vec<_>) =
            formula.conjuncts().iter().cloned().partition(is_involved);
        let reduced = self.step(&inside, &variables, Var(last.0 + 1))?;
        let (outside, mark) = (Formula::all(outside), self.known.mark());
        self.known.assume(&outside);
        let rest = match reduced {
            Some(reduced) => self.eliminate(&reduced, depth_left),
            None => self.split(inside, depth_left),
        };
        self.known.restore(mark);
        Ok(outside.and(rest?))
    }

    /// The variables to remove that `formula` has, in ascending order.
    fn variables(&self, formula: &Formula) -> Vec<Var> {
        let mut found = Vec::new();
        formula.each_leaf(&mut |leaf| {
            leaf.form.visit_atoms(&mut |atom| match atom {
                Atom::Var(var) if var.0 >= self.first && !found.contains(var) => found.push(*var),
                _ => {}
            });
        });
        found.sort_unstable();
        found
    }

    /// The first of steps 1 to 4 that applies to a conjunction.
    fn step(&self, parts: &[Formula], variables: &[Var], fresh: Var) -> Result<Option<Formula>> {
        let leaves = || parts.iter().filter_map(Formula::as_leaf);
        let equations = leaves().filter_map(|leaf| Some((&leaf.form, leaf.runs.single()?)));
        let pivots = equations.flat_map(|(form, value)| {
            let linear = variables.iter().filter(move |&&var| !form.uses_in_floor(var));
            linear.map(move |&var| (form.coefficient(var), var, form, value))
        });
        let pivot = pivots.filter(|pivot| pivot.0 != 0).min_by_key(|pivot| pivot.0.abs());
        let quotient = leaves().find_map(|leaf| innermost_quotient(&leaf.form, variables));
        match (pivot, quotient) {
            (Some((factor, var, form, value)), _) if factor.abs() == 1 || quotient.is_none() => {
                let solution = solve(&form.clone().offset(-value)?, var, variables)?;
                return substitute(parts, &Atom::Var(var), &solution).map(Some);
            }
            (_, Some(atom @ Atom::Floor(floor))) => {
                let (name, divisor) = (Affine::var(fresh), floor.denominator());
                let remainder = floor.numerator().plus_times(&name, -divisor)?;
                let definition = Formula::between(remainder, Interval::new(0, divisor - 1))?;
                return Ok(Some(substitute(parts, atom, &name)?.and(definition)));
            }
            _ => {}
        }
        let paired = variables.iter().rev().map(|&var| pair_bounds(parts, var, variables));
        paired.filter_map(Result::transpose).next().transpose()
    }

    /// Step 5, on the conjunct that has the fewest alternatives.
    fn split(&mut self, mut parts: Vec<Formula>, depth_left: usize) -> Result<Formula> {
        let width = |part: &Formula| match part {
            Formula::Within(leaf) => leaf.runs.runs_of(true).count(),
            Formula::All(inner) | Formula::Any(inner) => inner.len(),
        };
        let widths = parts.iter().map(width).zip(0..).filter(|&(width, _)| width > 1);
        let (_, position) = widths.min().ok_or(Error::Undefined)?;
        let alternatives = match parts.remove(position) {
            Formula::Within(leaf) => {
                let segment = |run| Formula::between(leaf.form.clone(), run);
                leaf.runs.runs_of(true).map(segment).collect::<Result<_>>()?
            }
            Formula::All(inner) | Formula::Any(inner) => inner,
        };
        let branches = alternatives.into_iter().map(|alternative| {
            self.eliminate(&Formula::all(parts.iter().cloned().chain([alternative])), depth_left)
        });
        Formula::try_join(branches, false)
    }
}

fn innermost_quotient<'a>(form: &'a Affine, variables: &[Var]) -> Option<&'a Atom> {
    let mut found = None;
    form.visit_atoms(&mut |atom| {
        if let (None, Atom::Floor(floor)) = (found, atom) {
            found = variables.iter().any(|&var| floor.numerator().uses(var)).then_some(atom);
        }
    });
    found
}

fn substitute(parts: &[Formula], target: &Atom, value: &Affine) -> Result<Formula> {
    let mut change = |leaf: &std::rc::Rc<Leaf>| {
        Formula::within(leaf.form.substitute(target, value)?, leaf.runs.clone())
    };
    Formula::try_join(parts.iter().map(|part| part.map(&mut change)), true)
}

/// What to put for `var`, given that `form` is zero. Where another variable has a coefficient that
/// is no multiple of `var`'s, this only changes the basis so as to make that coefficient smaller.
fn solve(form: &Affine, var: Var, variables: &[Var]) -> Result<Affine> {
    let factor = form.coefficient(var);
    let is_indivisible = |other: &&Var| form.coefficient(**other) % factor != 0;
    if let Some(&other) = variables.iter().find(is_indivisible) {
        return Affine::var(var)
            .plus_times(&Affine::var(other), -(form.coefficient(other) / factor));
    }
    form.plus_times(&Affine::var(var), -factor)?.times(-factor.signum())?.floor_div(factor.abs())
}

/// Step 4 for `var`, which is in no quotient of a leaf among `parts`.
fn pair_bounds(parts: &[Formula], var: Var, variables: &[Var]) -> Result<Option<Formula>> {
    let (bounding, mut rest): (Vec<_>, Vec<_>) =
        parts.iter().cloned().partition(|part| part.uses(var));
    // Each entry stands for `scale * var + form >= 0`, or for that with `-var`.
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    for (source, part) in bounding.iter().enumerate() {
        let Some(leaf) = part.as_leaf() else { return Ok(None) };
        let factor = leaf.form.coefficient(var);
        if bounding.len() == 1 && factor.abs() == 1 {
            break;
        } else if !leaf.runs.is_interval() {
            return Ok(None);
        }
        let (hull, others) = (leaf.runs.hull(), leaf.form.plus_times(&Affine::var(var), -factor)?);
        let never_misses = hull.width() >= factor.unsigned_abs();
        for (sign, end) in [(1, hull.low), (-1, hull.high)] {
            let Some(end) = end else { continue };
            let form = others.clone().offset(-end)?.times(sign)?;
            let side = if sign * factor > 0 { &mut lower } else { &mut upper };
            side.push((factor.abs(), form, never_misses.then_some(source)));
        }
    }
    let can_round = |form: &Affine| !variables.iter().any(|&other| form.uses(other));
    for (a, low, low_source) in &lower {
        for (b, high, high_source) in &upper {
            let room = if low_source.is_some() && low_source == high_source {
                continue;
            } else if *a == 1 || *b == 1 {
                low.times(*b)?.plus_times(high, *a)?
            } else if can_round(low) {
                high.plus_times(&low.floor_div(*a)?, *b)?
            } else if can_round(high) {
                low.plus_times(&high.floor_div(*b)?, *a)?
            } else {
                return Ok(None);
            };
            rest.push(Formula::between(room, Interval::at_least(0))?);
        }
    }
    Ok(Some(Formula::all(rest)))
}
