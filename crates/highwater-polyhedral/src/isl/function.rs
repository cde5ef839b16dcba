//! Quasi-affine functions from points to points.

use highwater_math::Affine;
use isl_rs::{DimType, MultiAff, Space};

use super::{Context, position};
use crate::Result;

/// A function from integer points to integer points, with one quasi-affine form for each output.
pub struct Function<'c> {
    pub(super) raw: MultiAff,
    pub(super) context: &'c Context,
    inputs: usize,
    outputs: usize,
}

impl<'c> Function<'c> {
    /// The function of the first `inputs` variables whose outputs are `forms`.
    pub fn new(context: &'c Context, inputs: usize, forms: &[Affine]) -> Result<Self> {
        let space = Space::alloc(&context.raw, 0, position(inputs)?, position(forms.len())?)?;
        let mut raw = MultiAff::zero(space)?;
        for (index, form) in (0..).zip(forms) {
            raw = raw.set_at(index, context.form(form, inputs)?)?;
        }
        Ok(Self { raw, context, inputs, outputs: forms.len() })
    }

    /// The number of its inputs.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of its outputs.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The same function with at most its first `outputs` outputs.
    pub fn truncated(&self, outputs: usize) -> Result<Self> {
        let outputs = outputs.min(self.outputs);
        let (first, count) = (position(outputs)?, position(self.outputs - outputs)?);
        let raw = self.raw.copy()?.drop_dims(DimType::Out, first, count)?;
        Ok(Self { raw, outputs, ..*self })
    }
}
