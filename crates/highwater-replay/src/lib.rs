//! Runs the control and addresses of a loop kernel, without its data.
//!
//! This is the enumerating engine, and the check on every other: it shares the model's
//! [skeleton](highwater_model::skeleton) with them, and nothing of the affine view. [`run`] hands
//! each access to a [`Visitor`], and [`analyze`] counts live values that way.
//!
//! ```
//! use highwater_model::{Builder, Scope, Type};
//!
//! let mut builder = Builder::new("reverse");
//! let input = builder.array("in", Type::FLOAT, [8], Scope::Parameter);
//! let output = builder.array("out", Type::FLOAT, [8], Scope::Parameter);
//! builder.for_range("i", 0, 8, |builder, i| {
//!     builder.assign(output.at([i.clone() * -1 + 7]), input.at([i]));
//! });
//!
//! // Each output takes the place of the input that dies for it.
//! let storage = highwater_replay::analyze(&builder.finish()?)?;
//! assert_eq!((storage.elements.value, storage.bytes.value), (8, 32));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod formula;
mod held;
mod interleaving;
mod iterations;
mod layout;
mod lifetimes;
mod machine;
mod occupancy;
mod overlaps;
mod program;
mod raster;
mod repeats;
mod sampler;
mod stride;
mod table;
mod tally;

use highwater_model::liveness::{self, Bound};
use highwater_model::{Budget, Kernel, Refusal, Storage, Trace, VariableId};
pub use iterations::{Pass, Touch, each_iteration};
pub use layout::{check_layout, check_layout_within};
use lifetimes::{Findings, Lifetimes};
pub use machine::{Cursor, Visitor};
pub use occupancy::Occupancy;
pub use overlaps::{Addressing, Row};
use program::Program;
pub use program::Site;

/// One run may make this many accesses, and as many loop iterations.
pub const MAX_STEPS: u64 = u32::MAX as u64 - 2;

/// How far an analysis is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The runs through the kernel that are finished.
    pub runs_done: u32,
    /// The runs that are needed in all.
    pub runs: u32,
    /// The operations so far in this run.
    pub operations: u64,
}

/// Hands every access of `kernel` to `visitor`, in order.
pub fn run(kernel: &Kernel, visitor: &mut impl Visitor) -> Result<(), Refusal> {
    machine::run(&Program::new(kernel)?, visitor, &unlimited(), &mut |_| {})
}

/// As [`run`], at the cost of `budget`.
pub fn run_within(
    kernel: &Kernel,
    visitor: &mut impl Visitor,
    budget: &Budget,
) -> Result<(), Refusal> {
    machine::run(&Program::new(kernel)?, visitor, budget, &mut |_| {})
}

/// What a run of `kernel` costs a budget, if that is below `ceiling`. Finding it out costs `budget`
/// no more than that, and far less where inner loops are long.
pub fn work_of_a_run(kernel: &Kernel, ceiling: u64, budget: &Budget) -> Option<u64> {
    struct Skipped(u64);
    impl Visitor for Skipped {
        const NEEDS_ADDRESSES: bool = false;

        fn access(&mut self, _: &Site, _: i64, _: &Cursor<'_>) {}

        fn skips(&mut self, accesses: u32) -> bool {
            self.0 += u64::from(accesses);
            true
        }
    }
    let (mut skipped, part) = (Skipped(0), budget.at_most(ceiling));
    run_within(kernel, &mut skipped, &part).ok()?;
    Some(part.spent() + skipped.0 * program::ACCESS_WORK).filter(|&work| work < ceiling)
}

/// A run that has no budget is limited by [`MAX_STEPS`] alone.
fn unlimited() -> Budget {
    Budget::new(u64::MAX)
}

/// For each variable with no outermost extent, one more than the greatest row-major address that
/// `kernel` may touch. It is 0 for the others.
pub fn reach(kernel: &Kernel) -> Result<Vec<u128>, Refusal> {
    struct Reach(Vec<u128>);
    impl Visitor for Reach {
        fn access(&mut self, site: &Site, address: i64, _: &Cursor<'_>) {
            let known = &mut self.0[site.variable.0];
            *known = u128::try_from(address).map_or(0, |address| address + 1).max(*known);
        }
    }
    let is_open = |variable: &highwater_model::Variable| {
        variable.extents.first().is_some_and(Option::is_none)
    };
    let mut reach = Reach(vec![0; kernel.variables.len()]);
    if kernel.variables.iter().any(is_open) {
        run(kernel, &mut reach)?;
    }
    let both = reach.0.into_iter().zip(&kernel.variables);
    Ok(both.map(|(count, variable)| if is_open(variable) { count } else { 0 }).collect())
}

/// The peak storage of `kernel`.
pub fn analyze(kernel: &Kernel) -> Result<Storage, Refusal> {
    analyze_with_progress(kernel, &mut |_| {})
}

/// As [`analyze`], and calls `report` about every million steps.
///
/// A first run finds where each value's life starts and ends, and a second one counts. Accesses
/// in doubt double that, for the lower bound.
pub fn analyze_with_progress(
    kernel: &Kernel,
    report: &mut dyn FnMut(Progress),
) -> Result<Storage, Refusal> {
    Ok(analyze_within(kernel, None, &unlimited(), report)?.0)
}

/// As [`analyze_with_progress`], with one more run for a trace of at most `limit` evenly spaced
/// samples.
pub fn analyze_with_trace(
    kernel: &Kernel,
    limit: usize,
    report: &mut dyn FnMut(Progress),
) -> Result<(Storage, Trace), Refusal> {
    analyze_within(kernel, Some(limit), &unlimited(), report)
}

/// As [`analyze_with_trace`], at the cost of `budget`. With no `samples`, the trace is empty.
pub fn analyze_within(
    kernel: &Kernel,
    samples: Option<usize>,
    budget: &Budget,
    report: &mut dyn FnMut(Progress),
) -> Result<(Storage, Trace), Refusal> {
    analyze_rasters(kernel, &[], samples, budget, report)
}

/// As [`analyze_within`], where the streams `rasters` pass in address order: an input arrives when
/// it or a later element is first read, and an output leaves once all before it have.
pub fn analyze_rasters(
    kernel: &Kernel,
    rasters: &[VariableId],
    samples: Option<usize>,
    budget: &Budget,
    report: &mut dyn FnMut(Progress),
) -> Result<(Storage, Trace), Refusal> {
    let mut program = Program::new(kernel)?;
    let is_certain = rasters.iter().all(|id| program.doubts[id.0].is_none());
    let rasters = &raster::survey(&mut program, rasters, budget)?[..];
    let in_doubt = program.doubts.iter().any(Option::is_some);
    let runs = if in_doubt { 4 } else { 2 } + u32::from(samples.is_some());
    let mut count = |bound: Bound, known: Option<&Findings>| -> Result<_, Refusal> {
        let first = if bound == Bound::Upper { 0 } else { 2 };
        // Where data decides what a raster waits for, nothing need wait.
        let rasters = if bound == Bound::Upper || is_certain { rasters } else { &[] };
        let mut lifetimes = Lifetimes::new(&program, bound, known);
        raster::run(&program, rasters, &mut lifetimes, budget, &mut |operations| {
            report(Progress { runs_done: first, runs, operations });
        })?;
        let (changes, findings) = lifetimes.finish();
        let mut tally = tally::Tally::new(kernel, &changes);
        raster::run(&program, rasters, &mut tally, budget, &mut |operations| {
            report(Progress { runs_done: first + 1, runs, operations });
        })?;
        Ok((tally.finish(&findings), changes, findings))
    };
    let (mut storage, mut changes, findings) = count(Bound::Upper, None)?;
    if in_doubt {
        let changes_rules = |(unset, doubt): (&bool, &Option<_>)| *unset && doubt.is_some();
        if findings.read_unset.iter().zip(&program.doubts).any(changes_rules) {
            (storage, changes, _) = count(Bound::Upper, Some(&findings))?;
        }
        let (lower, ..) = count(Bound::Lower, Some(&findings))?;
        liveness::label(&mut storage, Some(&lower), &program.doubts);
    }
    storage.warnings = findings.warnings;
    let Some(limit) = samples else { return Ok((storage, Trace::default())) };
    let mut sampler = sampler::Sampler::new(kernel, &changes, &storage, limit);
    raster::run(&program, rasters, &mut sampler, budget, &mut |operations| {
        report(Progress { runs_done: runs - 1, runs, operations });
    })?;
    Ok((storage, sampler.finish()))
}
