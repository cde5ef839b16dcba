//! What a kernel must find room for: roughly, to compare many orders, and exactly.

use highwater_mapping::{Options, Plan};
use highwater_model::{Budget, Fallback, Kernel, Refusal, Variable};
use highwater_reorder::buffer_streams_within;

use crate::engines::{Need, quickest_for};

/// Whether the kernel must find room for the live elements of `variable`.
pub fn is_owned(variable: &Variable) -> bool {
    !variable.constant && (variable.streamed || !variable.visible_after || variable.is_private)
}

/// The bytes that `kernel` must allocate itself: its temporaries and stream buffers, after folding
/// and sharing. A stream that can have no buffer adds nothing.
pub fn owned_bytes(kernel: &Kernel) -> Result<u128, Refusal> {
    owned_bytes_within(kernel, &Budget::default())
}

/// As [`owned_bytes`], at the cost of `budget`.
pub fn owned_bytes_within(kernel: &Kernel, budget: &Budget) -> Result<u128, Refusal> {
    let shaped = with_shapes(kernel);
    let kernel = &*crate::statics::with_state_apart(&shaped, budget)?;
    let buffered = buffer_streams_within(kernel, budget).optional()?;
    Ok(Plan::within(buffered.as_ref().unwrap_or(kernel), &Options::default(), budget)?.bytes_after)
}

/// `kernel` with plain subscripts, and with the dimensions of its flat temporaries.
pub fn with_shapes(kernel: &Kernel) -> Kernel {
    let (mut shaped, holds) = (kernel.clone(), kernel.holds());
    if kernel.sizes.iter().all(|size| size.value.is_some()) {
        shaped.make_subscripts_plain();
        shaped.recover_dimensions(|id| {
            let (variable, declaration) = (&kernel[id], kernel[id].declaration.as_ref());
            let is_plain = variable.values.is_none()
                && !variable.is_volatile()
                && declaration.is_none_or(|it| !it.may_overlap);
            is_plain
                && !(variable.visible_after || variable.set_before || variable.streamed)
                && holds[id.0] == Default::default()
        });
    }
    shaped
}

/// The sum of the peaks of what `kernel` owns.
pub fn sum_of_peaks(kernel: &Kernel, budget: &Budget) -> Result<u128, Refusal> {
    // Constants are never live, which spares the analysis of all else.
    let mut owned = kernel.clone();
    owned.variables.iter_mut().for_each(|variable| variable.constant = !is_owned(variable));
    let peaks = quickest_for(Need::EachVariable, &owned, None, budget)?.storage.variables;
    let bytes = peaks
        .iter()
        .zip(&kernel.variables)
        .map(|(live, variable)| live.peak.saturating_mul(variable.ty.bytes().into()));
    Ok(bytes.fold(0, u128::saturating_add))
}
