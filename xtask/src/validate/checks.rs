//! What must hold of every subject.

use highwater_model::{Cause, Fallback, Kernel, Precision, Storage};
use highwater_testkit::{Fault, Range};

use super::cases::Known;
use super::subject::{Outcome, Subject};

pub struct Check {
    /// Names it in the report and in the file of a shrunk kernel.
    pub name: &'static str,
    /// One line for each thing that is wrong.
    pub faults: fn(&Subject) -> Vec<String>,
}

pub const CHECKS: &[Check] = &[
    Check { name: "panics", faults: panics },
    Check { name: "internal-errors", faults: internal_errors },
    Check { name: "known-peaks", faults: known_peaks },
    Check { name: "agreement", faults: agreement },
    Check { name: "warnings", faults: warnings },
    Check { name: "mappings", faults: mappings },
    Check { name: "banks", faults: super::banks::faults },
];

fn panics(subject: &Subject) -> Vec<String> {
    let panicked = subject.outcomes().into_iter().filter(|(_, it)| matches!(it, Outcome::Panicked));
    panicked.map(|(engine, _)| format!("{engine}: it panics")).collect()
}

fn internal_errors(subject: &Subject) -> Vec<String> {
    let faults = subject.outcomes().into_iter().filter_map(|(engine, outcome)| match outcome {
        Outcome::Refused(refusal, _) if refusal.cause == Cause::Internal => {
            Some(format!("{engine}: {refusal}"))
        }
        _ => None,
    });
    faults.collect()
}

/// No answer is below the oracle or a fixture's listed peak, or above it and called exact.
fn known_peaks(subject: &Subject) -> Vec<String> {
    let faults = |storage: &Storage| match &subject.known {
        Known::Nothing => Vec::new(),
        Known::Oracle(truth) => truth.faults(&subject.kernel, storage),
        Known::Listed(listed) => {
            let fault = |(name, value, precision): Figure<'_>| {
                let total = (name == TOTAL_ELEMENTS).then_some(&listed.peak);
                Fault::of(
                    name,
                    value,
                    precision,
                    Range::only(*total.or(listed.variables.get(name))?),
                )
            };
            figures(&subject.kernel, storage).filter_map(fault).collect()
        }
    };
    let lines = subject.answers().flat_map(|(engine, storage)| {
        faults(storage).into_iter().map(move |fault| format!("{engine}: {fault}"))
    });
    lines.collect()
}

/// No figure contradicts one that another engine calls exact, and exact figures have one role.
fn agreement(subject: &Subject) -> Vec<String> {
    let (kernel, mut lines) = (&subject.kernel, Vec::new());
    let answers: Vec<_> = subject.answers().collect();
    for (index, &(engine, storage)) in answers.iter().enumerate() {
        for (other_index, &(other, theirs)) in answers.iter().enumerate() {
            for (own, reference) in figures(kernel, storage).zip(figures(kernel, theirs)) {
                let is_reported_elsewhere = own.2.is_exact() && other_index <= index;
                let fault = Fault::of(own.0, own.1, own.2, Range::only(reference.1));
                let fault = fault.filter(|_| reference.2.is_exact() && !is_reported_elsewhere);
                lines.extend(fault.map(|fault| format!("{engine}: {fault}, by {other}")));
            }
            let variables = kernel.variables.iter().zip(&storage.variables).zip(&theirs.variables);
            for ((variable, own), theirs) in variables.filter(|_| index < other_index) {
                if own.precision.is_exact()
                    && theirs.precision.is_exact()
                    && own.role != theirs.role
                {
                    let (name, own, theirs) = (&variable.name, own.role.name(), theirs.role.name());
                    lines.push(format!("{engine}: {name} is {own}, and {theirs} by {other}"));
                }
            }
        }
    }
    lines
}

/// The estimator gives no warnings, so it must not vouch for a kernel that earns one. A generated
/// kernel earns none.
fn warnings(subject: &Subject) -> Vec<String> {
    let is_vouched_for = subject.estimate.storage().is_some_and(Storage::is_exact);
    let reason = match subject.known {
        Known::Oracle(_) => "a generated kernel has no fault",
        _ if is_vouched_for => "the estimate is called exact",
        _ => return Vec::new(),
    };
    let lines = subject.answers().flat_map(|(engine, storage)| {
        storage.warnings.iter().map(move |warning| format!("{engine}: {warning}, but {reason}"))
    });
    lines.collect()
}

/// The layout that `contract` chooses loses no value in replay.
fn mappings(subject: &Subject) -> Vec<String> {
    /// A layout is replayed byte by byte, so only on kernels that declare no more than this.
    const MAX_ELEMENTS: u128 = 50_000;
    let kernel = &subject.kernel;
    let declared = kernel.each_variable().filter_map(|(id, _)| kernel.declared_elements(id));
    if subject.replay.storage().is_none() || declared.fold(0, u128::saturating_add) > MAX_ELEMENTS {
        return Vec::new();
    }
    let mut options = highwater_mapping::Options::default();
    options.work /= 100;
    match highwater_mapping::Plan::new(kernel, &options).optional() {
        Ok(plan) => {
            plan.map(|plan| lost_values(kernel, &plan.placements(kernel))).unwrap_or_default()
        }
        Err(fault) => vec![format!("layout: {fault}")],
    }
}

fn lost_values(kernel: &Kernel, placements: &[highwater_model::Placement]) -> Vec<String> {
    let fault = highwater_replay::check_layout(kernel, placements)
        .unwrap_or_else(|refusal| Some(refusal.diagnostic));
    fault.map(|fault| format!("layout: {fault}")).into_iter().collect()
}

const TOTAL_ELEMENTS: &str = "total elements";

type Figure<'a> = (&'a str, u128, &'a Precision);

fn figures<'a>(kernel: &'a Kernel, storage: &'a Storage) -> impl Iterator<Item = Figure<'a>> {
    let variables = kernel.variables.iter().zip(&storage.variables);
    let variables = variables.map(|(variable, own)| (&*variable.name, own.peak, &own.precision));
    let totals = [(TOTAL_ELEMENTS, &storage.elements), ("total bytes", &storage.bytes)];
    variables.chain(totals.map(|(name, peak)| (name, peak.value, &peak.precision)))
}

#[cfg(test)]
mod tests {
    use highwater_testkit::{Source, fixtures};

    #[test]
    fn a_modulus_that_is_one_too_small_is_rejected() {
        let kernel =
            Source::read(&fixtures::path("papers/wavefront.c"), &["-D", "N=9"]).unwrap().kernel;
        let mut placements =
            highwater_mapping::Plan::new(&kernel, &Default::default()).unwrap().placements(&kernel);
        assert!(super::lost_values(&kernel, &placements).is_empty());
        placements[0].mapping.axes[0].modulus -= 1;
        assert!(super::lost_values(&kernel, &placements)[0].contains("has overwritten"));
    }
}
