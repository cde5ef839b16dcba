//! The peak of the sum over all variables.
//!
//! The sum of the peaks is exact only where they provably coincide. Otherwise the events of all
//! variables are folded together, and one whose course is not known counts with its peak throughout.

use highwater_math::{Allowance, Error, Result};
use highwater_model::{Budget, Diagnostic, Kernel, Moment, Peak, Precision};

use crate::fold::{self, Event};
use crate::variable::Finding;
use crate::{Options, STEP_WORK};

/// The peaks in elements and in bytes.
pub(crate) fn totals(
    kernel: &Kernel,
    findings: &[Finding],
    options: &Options,
    budget: &Budget,
) -> Result<[Peak; 2]> {
    let elements = total(kernel, findings, &vec![1; findings.len()], options, budget)?;
    let sizes: Vec<_> = kernel.variables.iter().map(|variable| variable.ty.bytes()).collect();
    let live = sizes.iter().zip(findings).filter(|(_, finding)| finding.storage.peak > 0);
    let mut live_sizes = live.map(|(&size, _)| size);
    let size = live_sizes.next().unwrap_or(0);
    if !live_sizes.all(|other| other == size) {
        return Ok([elements, total(kernel, findings, &sizes, options, budget)?]);
    }
    let mut bytes = elements.clone();
    bytes.value = bytes.value.checked_mul(size.into()).ok_or(Error::Overflow)?;
    Ok([elements, bytes])
}

fn total(
    kernel: &Kernel,
    findings: &[Finding],
    weights: &[u32],
    options: &Options,
    budget: &Budget,
) -> Result<Peak> {
    let loose = findings.iter().map(|finding| &finding.storage.precision).find(|it| !it.is_exact());
    let precision = loose.cloned().unwrap_or_default();
    let sum = weighted_sum(findings, weights, |finding| finding.storage.peak)?;
    let live = || findings.iter().zip(&kernel.variables).filter(|(own, _)| own.storage.peak > 0);
    let [at_start, at_end] = [0, 1].map(|end| live().all(|(finding, _)| finding.peaks_at[end]));
    if at_start || at_end || live().count() == 1 {
        let mut peak = Peak::new(sum, precision);
        if at_start {
            peak.moment = Some(Moment::Start);
            peak.live = findings.iter().map(|finding| finding.storage.peak).collect();
        }
        return Ok(peak);
    }
    let joint = joint_peak(findings, weights, options, budget).ok();
    let unknown = live().find(|(finding, _)| finding.profile.is_none() || joint.is_none());
    let precision = match unknown {
        Some((_, variable)) if precision.is_exact() => {
            let message = format!("`{}` is not shown to peak with the others", variable.name);
            Precision::UpperBound(Diagnostic::new(message, variable.span))
        }
        _ => precision,
    };
    Ok(Peak::new(joint.map_or(sum, |joint| joint.min(sum)), precision))
}

fn weighted_sum(
    findings: &[Finding],
    weights: &[u32],
    figure: fn(&Finding) -> u128,
) -> Result<u128> {
    let add = |sum: u128, (finding, &weight): (&Finding, &u32)| {
        sum.checked_add(figure(finding).checked_mul(weight.into())?)
    };
    findings.iter().zip(weights).try_fold(0, add).ok_or(Error::Overflow)
}

fn joint_peak(
    findings: &[Finding],
    weights: &[u32],
    options: &Options,
    budget: &Budget,
) -> Result<u128> {
    let mut events = Vec::new();
    for (finding, &weight) in findings.iter().zip(weights) {
        let own = finding.profile.iter().flat_map(|profile| &profile.events);
        events.extend(own.map(|it| Event { weight: it.weight * i128::from(weight), ..it.clone() }));
    }
    events.sort_by_key(|event| event.site.sequence);
    let mut allowance =
        Allowance::new(options.work_for(events.iter().map(|event| &event.condition)))
            .paid_by(budget, STEP_WORK);
    let rise = fold::heights(&events, &mut allowance)?.peak;
    let first = weighted_sum(findings, weights, |finding| {
        finding.profile.as_ref().map_or(finding.storage.peak, |profile| profile.first)
    })?;
    first.checked_add_signed(rise).ok_or(Error::Overflow)
}
