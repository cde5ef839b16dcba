//! The sum of a polynomial over the integer points of a parametric polytope.
//!
//! Variables go one at a time, as in Pugh (1994), "Counting solutions to Presburger formulas":
//!
//! 1. An equality gives a variable its value.
//! 2. Otherwise take a variable that is in no floor. For each pair of a lower and an upper bound,
//!    on the points where those two are the tightest, the sum is `F(upper + 1) - F(lower)`, where
//!    `F` is the antidifference.
//! 3. Where all are in floors, split into cases or make a floor a variable (see `floors`).
//!
//! For example, the sum of 1 over `0 <= j <= i < n` is that of `i + 1` over `0 <= i < n`,
//! which is `n (n + 1) / 2` where `n >= 1`.

use crate::floors::{Case, FEW_CASES, Inventory, MAX_LIFTS};
use crate::{Affine, Allowance, Atom, Error, Polyhedron, Polynomial, QuasiPolynomial, Result, Var};

/// Adds to `total` the sum of `weight` over `vars` in `domain`.
pub(crate) fn sum_piece(
    domain: Polyhedron,
    weight: Polynomial,
    vars: &[Var],
    allowance: &mut Allowance,
    total: &mut QuasiPolynomial,
) -> Result<()> {
    Summand { domain, weight, vars: vars.to_vec(), lifts_left: MAX_LIFTS }.add_to(total, allowance)
}

struct Summand {
    domain: Polyhedron,
    weight: Polynomial,
    vars: Vec<Var>,
    lifts_left: u32,
}

impl Summand {
    fn add_to(mut self, total: &mut QuasiPolynomial, allowance: &mut Allowance) -> Result<()> {
        allowance.spend(1)?;
        if self.weight.is_zero() || self.domain.is_proved_empty() {
            return Ok(());
        }
        if self.vars.is_empty() {
            self.domain.drop_redundant();
            return total.add_piece(self.domain, self.weight);
        }
        if let Some((var, value)) = self.domain.solve_equality(|var, _| self.vars.contains(&var))? {
            let case = Case { target: Atom::Var(var), value };
            return self.in_case(&case, Some(var))?.add_to(total, allowance);
        }
        let inventory = Inventory::new(&self.domain, &self.weight);
        let free = self.vars.iter().rev().filter(|&&var| !inventory.in_floor(var));
        let cheapest = free.min_by_key(|&&var| {
            let [lower, upper] = self.domain.bound_shape(var);
            (lower.1.max(upper.1), lower.0 * upper.0)
        });
        // A floor that was just lifted must wait until the variables inside it are gone.
        let rounds = |var: Var| self.domain.bound_shape(var).iter().any(|side| side.1 > 1);
        let all_free = self.vars.iter().all(|&var| !inventory.in_floor(var));
        if let Some(&var) = cheapest.filter(|&&var| all_free || !rounds(var)) {
            return self.eliminate(var, total, allowance);
        }
        let Some(split) = inventory.cheapest_split(&self.domain, &self.vars) else { return Ok(()) };
        if split.count() > FEW_CASES
            && self.lifts_left > 0
            && let Some((floor, _)) = inventory.liftable(&self.vars)
        {
            let fresh =
                self.vars.iter().map(|var| Var(var.0 + 1)).fold(inventory.fresh(), Var::max);
            let case = Case { target: floor.clone(), value: Affine::var(fresh) };
            let mut lifted = self.in_case(&case, None)?;
            lifted.vars.insert(0, fresh);
            lifted.lifts_left -= 1;
            return lifted.add_to(total, allowance);
        }
        split.for_each_case(allowance, |case, allowance| {
            self.in_case(&case, split.fixed_var())?.add_to(total, allowance)
        })
    }

    fn in_case(&self, case: &Case, gone: Option<Var>) -> Result<Self> {
        Ok(self.with(case.domain(&self.domain)?, case.weight(&self.weight)?, gone))
    }

    fn with(&self, domain: Polyhedron, weight: Polynomial, gone: Option<Var>) -> Self {
        let vars = self.vars.iter().copied().filter(|&var| Some(var) != gone).collect();
        Self { domain, weight, vars, lifts_left: self.lifts_left }
    }

    fn eliminate(
        mut self,
        var: Var,
        total: &mut QuasiPolynomial,
        allowance: &mut Allowance,
    ) -> Result<()> {
        if self.domain.bound_shape(var).iter().any(|side| side.0 > 1) {
            self.domain.drop_redundant_among(|row| row.form.uses(var));
        }
        if self.domain.is_plainly_empty() {
            return Ok(());
        }
        let bounds = self.domain.bounds(var)?;
        if bounds.lower.is_empty() || bounds.upper.is_empty() {
            return Err(Error::Unbounded);
        }
        let (atom, primitive) = (Atom::Var(var), self.weight.antidifference(var)?);
        for (lower_index, lower) in bounds.lower.iter().enumerate() {
            let mut above = bounds.rest.clone();
            require_tightest(&mut above, &bounds.lower, lower_index, 1)?;
            let start = primitive.substitute(&atom, lower)?;
            for (upper_index, upper) in bounds.upper.iter().enumerate() {
                let mut domain = above.clone();
                require_tightest(&mut domain, &bounds.upper, upper_index, -1)?;
                domain.require(&upper.minus(lower)?)?;
                let end = primitive.substitute(&atom, &upper.clone().offset(1)?)?;
                self.with(domain, end.plus_times(&start, -1)?, Some(var))
                    .add_to(total, allowance)?;
            }
        }
        Ok(())
    }
}

/// Requires `sign * bounds[chosen]` to be the greatest, and the first that is.
fn require_tightest(
    domain: &mut Polyhedron,
    bounds: &[Affine],
    chosen: usize,
    sign: i128,
) -> Result<()> {
    for (index, other) in bounds.iter().enumerate().filter(|&(index, _)| index != chosen) {
        let margin = bounds[chosen].minus(other)?.times(sign)?;
        domain.require(&margin.offset(-i128::from(index < chosen))?)?;
    }
    Ok(())
}
