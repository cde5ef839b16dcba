//! Parametric maxima, through a callback that `isl-rs` does not bind.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use highwater_math::{Affine, Var};
use isl_rs::{Aff, DimType, PwAff};

use super::{Function, Map, Set, position};
use crate::{Error, Result};

type Pieces = Vec<(isl_rs::Set, Aff)>;

unsafe extern "C" {
    fn isl_pw_aff_foreach_piece(
        function: usize,
        visit: unsafe extern "C" fn(usize, usize, *mut c_void) -> c_int,
        user: *mut c_void,
    ) -> c_int;
}

/// # Safety
/// `user` must point at a [`Pieces`], and the caller must give up both handles.
unsafe extern "C" fn keep(domain: usize, value: usize, user: *mut c_void) -> c_int {
    let domain = isl_rs::Set { ptr: domain, should_free_on_drop: true };
    let value = Aff { ptr: value, should_free_on_drop: true };
    // SAFETY: by this function's contract.
    unsafe { &mut *user.cast::<Pieces>() }.push((domain, value));
    0
}

fn pieces(function: &PwAff) -> Result<Pieces> {
    let mut pieces = Pieces::new();
    // SAFETY: isl only borrows `function`, and hands `keep` new handles and the pointer given here.
    let status = unsafe { isl_pw_aff_foreach_piece(function.ptr, keep, (&raw mut pieces).cast()) };
    if status == 0 { Ok(pieces) } else { Err(Error::WorkLimit) }
}

impl<'c> Set<'c> {
    /// The greatest value of `form`, as a function of the first `kept` coordinates: disjoint sets
    /// of those, each with the function's form there. They cover the values that have a point.
    pub fn maximum_by(&self, kept: usize, form: &Affine) -> Result<Vec<(Self, Affine)>> {
        let context = self.context();
        let mut forms: Vec<_> = (0..kept).map(|index| Affine::var(Var(index))).collect();
        forms.push(form.clone());
        let values = self.image(&Function::new(context, self.dimensions(), &forms)?)?;
        let graph = isl_rs::Map::from_range(values.raw()?)?;
        let graph = graph.move_dims(DimType::In, 0, DimType::Out, 0, position(kept)?)?;
        let maximum = graph.lexmax_pw_multi_aff()?.get_at(0)?.coalesce()?;
        let convert = |(domain, value): (isl_rs::Set, Aff)| {
            Ok((Self::from_raw(context, kept, domain)?, context.integer_form(&value)?))
        };
        pieces(&maximum)?.into_iter().map(convert).collect()
    }
}

impl<'c> Map<'c> {
    /// Whether no input has two outputs.
    pub fn is_single_valued(&self) -> Result<bool> {
        Ok(self.raw()?.is_single_valued()?)
    }

    /// The least output of each input or, if `greatest`, the greatest, in lexicographic order.
    pub fn extreme(&self, greatest: bool) -> Result<Self> {
        let raw = if greatest { self.raw()?.lexmax()? } else { self.raw()?.lexmin()? };
        Self::from_raw(self.pairs().context(), raw)
    }

    /// The least output of each input: disjoint sets of inputs, each with the output's forms there.
    pub fn least_by_cases(&self) -> Result<Vec<(Set<'c>, Vec<Affine>)>> {
        let (context, least) = (self.pairs().context(), self.raw()?.lexmin_pw_multi_aff()?);
        let mut cases = vec![(self.domain()?.simplified()?, Vec::new())];
        for output in 0..position(self.outputs())? {
            let own = pieces(&least.get_at(output as i32)?.coalesce()?)?;
            for (inputs, forms) in std::mem::take(&mut cases) {
                for (domain, value) in &own {
                    let both = inputs.intersect(&Set::from_raw(
                        context,
                        self.inputs(),
                        domain.copy()?,
                    )?)?;
                    if !both.is_empty()? {
                        cases.push((
                            both,
                            [forms.clone(), vec![context.integer_form(value)?]].concat(),
                        ));
                    }
                }
            }
        }
        Ok(cases)
    }

    pub(super) fn raw(&self) -> Result<isl_rs::Map> {
        let graph = isl_rs::Map::from_range(self.pairs().raw()?)?;
        Ok(graph.move_dims(DimType::In, 0, DimType::Out, 0, position(self.inputs())?)?)
    }

    /// `raw` must have no parameters.
    pub(super) fn from_raw(context: &'c super::Context, raw: isl_rs::Map) -> Result<Self> {
        let (inputs, outputs) = (raw.dim(DimType::In)? as usize, raw.dim(DimType::Out)? as usize);
        let pairs = raw.wrap()?.flatten()?;
        Self::new(Set::from_raw(context, inputs + outputs, pairs)?, inputs)
    }
}
