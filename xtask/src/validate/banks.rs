//! The check of `highwater banks`.

use anyhow::{Result, ensure};
use highwater_banks::{Memory, Mode, Strategy, optimize};
use highwater_model::{Cause, Refusal};
use highwater_testkit::{Scrutiny, Source};

use super::cases::Known;
use super::subject::{Subject, takes_more_steps};

/// A kernel that takes more steps is passed over.
const MAX_STEPS: i128 = 2_000_000;

/// A refusal is a fault only if it is an internal error, or blames a generated kernel.
pub fn faults(subject: &Subject) -> Vec<String> {
    let text = subject.text.as_ref().filter(|text| !takes_more_steps(&text.kernel, MAX_STEPS));
    let is_fault = |error: &anyhow::Error| {
        let is_generated = matches!(subject.known, Known::Oracle(_));
        error.downcast_ref::<Refusal>().is_none_or(|refusal| {
            refusal.cause == Cause::Internal || is_generated && refusal.cause == Cause::Kernel
        })
    };
    let error = text.and_then(|text| check(text).err()).filter(is_fault);
    Vec::from_iter(error.map(|error| format!("{error:#}")))
}

/// Under each strategy: the accesses stay, the data fit, and the emitted C gives the same outputs.
/// The best is no worse than the original or than the others.
fn check(source: &Source) -> Result<()> {
    // These banks sleep within a few cycles, so that a small kernel has something to gain.
    let mut memory = Memory::new(8, None);
    memory.modes = vec![Mode::new("on", 1.0, 0), Mode::new("off", 0.1, 4)];
    let mut least = f64::INFINITY;
    for strategy in [Strategy::LayoutOnly, Strategy::Locality, Strategy::Best] {
        let plan = optimize(&source.kernel, &memory, strategy, &|_| {})?;
        let (before, after) = (&plan.before, &plan.after);
        ensure!(after.cycles == before.cycles, "{strategy:?} changes the number of cycles");
        ensure!(plan.layout.bytes() <= 8 * plan.bank_bytes, "{strategy:?} outgrows the banks");
        least = least.min(before.energy_nj).min(after.energy_nj);
        let is_beaten = strategy == Strategy::Best && after.energy_nj > least * (1.0 + 1e-6);
        ensure!(!is_beaten, "the best costs {} nJ, and another {least}", after.energy_nj);
        if plan.changes_anything() {
            source.compare(&plan.wrapper(source.text())?, Scrutiny::Outputs)?;
        }
    }
    Ok(())
}
