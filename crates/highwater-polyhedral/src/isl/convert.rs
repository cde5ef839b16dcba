//! Numbers, forms and polyhedra to and from isl.

use highwater_math::{Affine, Atom, Interval, Polyhedron};
use isl_rs::{Aff, BasicSet, DimType, LocalSpace, Mat, Val};

use super::{Context, position};
use crate::Result;

/// Large integers cross the boundary in digits of this base.
const BASE: i64 = 1 << 31;

impl Context {
    pub(super) fn value(&self, integer: i128) -> Result<Val> {
        Ok(match i64::try_from(integer) {
            Ok(small) => Val::int_from_si(&self.raw, small)?,
            Err(_) => Val::read_from_str(&self.raw, &integer.to_string())?,
        })
    }

    /// `value`, which must be an integer.
    pub(super) fn integer(&self, value: Val) -> Result<i128> {
        if value.n_abs_num_chunks(4)? <= 1 {
            return Ok(value.get_num_si()?.into());
        }
        let base = self.value(BASE.into())?;
        let high = value.copy()?.div(base.copy()?)?.floor()?;
        let low = value.sub(high.copy()?.mul(base)?)?.get_num_si()?;
        let whole = self.integer(high)?.checked_mul(BASE.into());
        Ok(whole.ok_or(highwater_math::Error::Overflow)? + i128::from(low))
    }

    pub(super) fn form(&self, form: &Affine, dimensions: usize) -> Result<Aff> {
        let mut result = Aff::zero_on_domain(LocalSpace::from_space(self.set_space(dimensions)?)?)?;
        if form.constant_term() != 0 {
            result = result.set_constant_val(self.value(form.constant_term())?)?;
        }
        for (atom, coefficient) in form.terms() {
            let coefficient = self.value(*coefficient)?;
            result = match atom {
                Atom::Var(var) => {
                    result.set_coefficient_val(DimType::In, position(var.0)? as i32, coefficient)?
                }
                Atom::Floor(floor) => {
                    let numerator = self.form(floor.numerator(), dimensions)?;
                    let quotient = numerator.scale_down_val(self.value(floor.denominator())?)?;
                    result.add(quotient.floor()?.scale_val(coefficient)?)?
                }
            };
        }
        Ok(result)
    }

    /// `piece`, each of whose existential variables must be a known quotient.
    pub(super) fn polyhedron(&self, piece: &BasicSet) -> Result<Polyhedron> {
        let dimensions = piece.dim(DimType::Set)?;
        let mut columns = crate::nest::variables(0..dimensions as usize);
        for index in 0..piece.dim(DimType::Div)? {
            let quotient = self.quotient(&piece.get_div(index)?, dimensions, &columns)?;
            columns.push(quotient);
        }
        columns.push(Affine::constant(1));

        let mut polyhedron = Polyhedron::default();
        let (set, div, constant, unused) =
            (DimType::Set, DimType::Div, DimType::Cst, DimType::Param);
        let equalities = piece.equalities_matrix(set, div, constant, unused)?;
        let inequalities = piece.inequalities_matrix(set, div, constant, unused)?;
        for (matrix, range) in
            [(equalities, Interval::new(0, 0)), (inequalities, Interval::at_least(0))]
        {
            for row in 0..matrix.rows()? {
                polyhedron.require_in(&self.row(&matrix, row, &columns)?, range)?;
            }
        }
        Ok(polyhedron)
    }

    /// `form`, whose values must be integers.
    pub(super) fn integer_form(&self, form: &Aff) -> Result<Affine> {
        let dimensions = form.dim(DimType::In)?;
        let mut columns = crate::nest::variables(0..dimensions as usize);
        for index in 0..form.dim(DimType::Div)? {
            let quotient = self.quotient(&form.get_div(index)?, dimensions, &columns)?;
            columns.push(quotient);
        }
        self.quotient(form, dimensions, &columns)
    }

    fn row(&self, matrix: &Mat, row: i32, columns: &[Affine]) -> Result<Affine> {
        let mut form = Affine::default();
        for (index, column) in (0..).zip(columns) {
            let coefficient = self.integer(matrix.get_element_val(row, index)?)?;
            if coefficient != 0 {
                form = form.plus_times(column, coefficient)?;
            }
        }
        Ok(form)
    }

    /// `fraction` rounded down. `columns` has the dimensions, then the earlier quotients.
    fn quotient(&self, fraction: &Aff, dimensions: i32, columns: &[Affine]) -> Result<Affine> {
        if fraction.is_nan()? {
            return Err(crate::Error::Isl("an existential variable has no formula".into()));
        }
        let denominator = fraction.get_denominator_val()?;
        let scaled = |value: Val| self.integer(value.mul(denominator.copy()?)?);
        let mut numerator = Affine::constant(scaled(fraction.get_constant_val()?)?);
        for index in 0..dimensions + fraction.dim(DimType::Div)? {
            let coefficient = scaled(if index < dimensions {
                fraction.get_coefficient_val(DimType::In, index)?
            } else {
                fraction.get_coefficient_val(DimType::Div, index - dimensions)?
            })?;
            if coefficient != 0 {
                let later = || crate::Error::Isl("a quotient uses a later one".into());
                let column = columns.get(index as usize).ok_or_else(later)?;
                numerator = numerator.plus_times(column, coefficient)?;
            }
        }
        Ok(numerator.floor_div(self.integer(denominator)?)?)
    }
}
