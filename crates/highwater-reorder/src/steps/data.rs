//! The steps that change the shape of a temporary. Its elements keep their identities, and so the
//! dependences stay as they are.

use highwater_math::Interval;
use highwater_model::{Expr, Integer, Refusal, Setting, VariableId};

use super::unfit;
use crate::Program;
use crate::program::refusal;

impl Program<'_> {
    /// The extents of `variable`, if they may change.
    fn changeable_extents(&self, variable: VariableId) -> Result<Vec<i128>, Refusal> {
        self.require_unheld(variable)?;
        let own = &self.kernel[variable];
        let extents = own.extents.iter().map(|extent| extent.as_ref()?.constant(&self.kernel));
        let extents = extents
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty() && self.parameters.is_empty());
        let brings_values = own.set_before && !self.is_never_an_input(variable)?;
        extents.filter(|_| self.is_own(variable) && !brings_values).ok_or_else(|| {
            refusal(
                format!("`{}` is not an array that the kernel alone can see", own.name),
                own.span,
            )
            .with_help("the caller's arrays keep their shapes, unless they are called temporaries")
            .about(Setting::Temporaries)
        })
    }

    /// Gives `variable` new extents, and lets `change` edit the subscripts of each of its uses.
    fn reshape(
        &mut self,
        variable: VariableId,
        extents: Vec<i128>,
        change: impl Fn(&mut Vec<Expr>),
    ) {
        self.kernel[variable].extents =
            extents.into_iter().map(|own| Some(Integer::from(own).into_expr())).collect();
        self.kernel[variable].set_before = false;
        self.kernel.pin_sizes();
        let mut edit = |part: &mut Expr| {
            part.place_mut()
                .filter(|place| place.variable == variable)
                .map(|place| change(&mut place.subscripts))
                .is_some()
        };
        let texts = self.statements.iter_mut().flat_map(|statement| &mut statement.body);
        texts.chain(&mut self.kernel.body).for_each(|statement| statement.rewrite(&mut edit));
    }

    pub(super) fn pad(&mut self, variable: VariableId, amounts: &[i128]) -> Result<(), Refusal> {
        let mut extents = self.changeable_extents(variable)?;
        if amounts.len() > extents.len() || amounts.iter().any(|&amount| amount < 0) {
            return Err(unfit(
                "give at most one amount for each dimension, and none that is negative",
            ));
        }
        extents
            .iter_mut()
            .rev()
            .zip(amounts.iter().rev())
            .for_each(|(extent, amount)| *extent += amount);
        self.reshape(variable, extents, |_| {});
        Ok(())
    }

    pub(super) fn linearize(&mut self, variable: VariableId) -> Result<(), Refusal> {
        let extents = self.changeable_extents(variable)?;
        let total = extents
            .iter()
            .copied()
            .try_fold(1, i128::checked_mul)
            .ok_or(highwater_math::Error::Overflow)?;
        self.reshape(variable, vec![total], |subscripts| {
            let mut stride = total;
            let terms = subscripts.drain(..).zip(&extents).map(|(index, &extent)| {
                stride /= extent.max(1);
                (Integer::new(index, Interval::new(0, extent - 1)), stride)
            });
            *subscripts = vec![Integer::sum(terms.collect::<Vec<_>>(), 0).into_expr()];
        });
        Ok(())
    }
}
