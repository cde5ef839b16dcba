//! What an order costs: roughly, to compare many, and exactly, to confirm a few.

use highwater_mapping::{Options, Plan};
use highwater_model::{Budget, Fallback, Kernel, Refusal, Storage, Variable};
use highwater_polyhedral::History;

use crate::buffer_streams_within;

/// A run that costs less than this is replayed sooner than any formula is found.
const SHORT_RUN: u64 = 2 * Budget::MILLISECOND;

/// Whether the kernel must find room for the live elements of `variable`.
pub fn is_owned(variable: &Variable) -> bool {
    !variable.constant && (variable.streamed || !variable.visible_after)
}

/// The bytes that `kernel` must allocate itself: its temporaries and stream buffers, after folding
/// and sharing. A stream that can have no buffer adds nothing.
pub fn owned_bytes(kernel: &Kernel) -> Result<u128, Refusal> {
    owned_bytes_within(kernel, &Budget::default())
}

/// As [`owned_bytes`], at the cost of `budget`.
pub fn owned_bytes_within(kernel: &Kernel, budget: &Budget) -> Result<u128, Refusal> {
    let buffered = buffer_streams_within(kernel, budget).optional()?;
    Ok(Plan::within(buffered.as_ref().unwrap_or(kernel), &Options::default(), budget)?.bytes_after)
}

/// The sum of the peaks of what `kernel` owns.
pub fn sum_of_peaks(kernel: &Kernel, budget: &Budget) -> Result<u128, Refusal> {
    // Constants are never live, which spares the analysis of all else.
    let mut owned = kernel.clone();
    owned.variables.iter_mut().for_each(|variable| variable.constant = !is_owned(variable));
    let peaks = peaks(&owned, budget)?.variables;
    let bytes = peaks
        .iter()
        .zip(&kernel.variables)
        .map(|(live, variable)| live.peak.saturating_mul(variable.ty.bytes().into()));
    Ok(bytes.fold(0, u128::saturating_add))
}

/// From replay if the run is short, else from the estimator if that is exact on each variable.
fn peaks(kernel: &Kernel, budget: &Budget) -> Result<Storage, Refusal> {
    if highwater_replay::work_of_a_run(kernel, SHORT_RUN, budget).is_some() {
        return Ok(highwater_replay::analyze_within(kernel, None, budget, &mut |_| {})?.0);
    }
    let estimate = highwater_estimate::analyze_within(kernel, &Default::default(), budget);
    match estimate.map(|estimate| estimate.storage).recoverable()? {
        Ok(estimate) if estimate.variables.iter().all(|live| live.precision.is_exact()) => {
            Ok(estimate)
        }
        estimate => {
            let exact = History::within(kernel, budget).map(|history| history.storage().clone());
            exact.recoverable()?.or(estimate)
        }
    }
}
