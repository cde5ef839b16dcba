//! What an order costs: roughly, to compare many, and exactly, to confirm a few.

use highwater_mapping::{Options, Plan};
use highwater_model::{Fallback, Kernel, Refusal, Storage, Variable};

use crate::buffer_streams;

/// Whether the kernel must find room for the live elements of `variable`.
pub fn is_owned(variable: &Variable) -> bool {
    !variable.constant && (variable.streamed || !variable.visible_after)
}

/// The bytes that `kernel` must allocate itself: its temporaries and stream buffers, after folding
/// and sharing. A stream that can have no buffer adds nothing.
pub fn owned_bytes(kernel: &Kernel) -> Result<u128, Refusal> {
    let buffered = buffer_streams(kernel).optional()?;
    Ok(Plan::new(buffered.as_ref().unwrap_or(kernel), &Options::default())?.bytes_after)
}

/// The sum of the peaks of what `kernel` owns, from the estimator if it is exact on all of that.
pub fn sum_of_peaks(kernel: &Kernel) -> Result<u128, Refusal> {
    let mut owned = kernel.clone();
    owned.variables.iter_mut().for_each(|variable| variable.constant = !is_owned(variable));
    let is_exact = |storage: &Storage| storage.variables.iter().all(|own| own.precision.is_exact());
    let peaks = match highwater_estimate::analyze(&owned).recoverable()? {
        Ok(estimate) if is_exact(&estimate) => estimate,
        estimate => highwater_polyhedral::analyze(&owned).recoverable()?.or(estimate)?,
    };
    let bytes = peaks
        .variables
        .iter()
        .zip(&kernel.variables)
        .map(|(own, variable)| own.peak.saturating_mul(variable.ty.bytes().into()));
    Ok(bytes.fold(0, u128::saturating_add))
}
