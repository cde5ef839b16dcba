//! Estimates the peak storage of a loop kernel from its access patterns, in microseconds.
//!
//! This is the method of Kritikakou, Catthoor, Kelefouras and Goutis (2016). An estimate is never
//! below the truth, and is labelled exact only where that is proved. [`analyze`] takes a kernel,
//! a [`Template`] takes patterns directly, and [`describe`] shows the patterns of an array.
//!
//! ```
//! use highwater_model::{BinaryOp, Builder, Scope, Type};
//!
//! // Every third iteration writes a value, which is read ten iterations later.
//! let mut builder = Builder::new("delay");
//! let line = builder.array("line", Type::FLOAT, [1_000_000_000], Scope::Local);
//! builder.for_range("i", 0, 1_000_000_000, |builder, i| {
//!     let is_due = (i.clone() % 3).apply(BinaryOp::Equal, 1);
//!     let has_started = i.clone().apply(BinaryOp::GreaterEqual, 10);
//!     builder.when(is_due.apply(BinaryOp::And, has_started), |builder| {
//!         builder.call("use", [line.at([i.clone() - 10])]);
//!     });
//!     builder.when(!(i.clone() % 3), |builder| builder.assign(line.at([i.clone()]), i));
//! });
//!
//! let storage = highwater_estimate::analyze(&builder.finish()?)?;
//! assert_eq!((storage.elements.value, storage.is_exact()), (4, true));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod describe;
mod fold;
mod footprint;
mod holes;
mod lifetimes;
mod pattern;
mod reduce;
mod reference;
mod shape;
mod template;
mod totals;
mod translate;
mod variable;

pub use describe::{DescribedReference, Description, Window, describe};
use highwater_model::affine::AffineKernel;
use highwater_model::{Budget, Kernel, Refusal, Storage, VariableId};
pub use holes::{Filling, Holes};
pub use pattern::{Pattern, Segment};
use shape::Formula;
pub use template::{Read, Shape, Template, TemplatePeak};
use translate::Counting;

/// How to estimate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Which holes count as accesses.
    pub holes: Holes,
    /// The steps that one attempt at one array may take. It grows with the array's patterns.
    /// An array that needs more gets a bound.
    pub work: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { holes: Holes::Keep, work: 300_000 }
    }
}

/// The work of one of the estimator's steps.
const STEP_WORK: u64 = 100;

impl Options {
    /// The default options, but for `holes`.
    pub fn with_holes(holes: Holes) -> Self {
        Self { holes, ..Self::default() }
    }

    fn work_for<'f>(&self, conditions: impl Iterator<Item = &'f Formula>) -> u64 {
        let size: u64 = conditions.map(Formula::size).sum();
        self.work.saturating_add((self.work / 512).saturating_mul(size))
    }
}

/// The result of [`analyze_with`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The figures.
    pub storage: Storage,
    /// The variables in which holes were filled, with what that did.
    pub fillings: Vec<(VariableId, Filling)>,
}

/// The peak storage of `kernel`, with no hole filled.
///
/// It refuses a kernel whose control is not affine or needs a size that has no value.
pub fn analyze(kernel: &Kernel) -> Result<Storage, Refusal> {
    Ok(analyze_with(kernel, &Options::default())?.storage)
}

/// As [`analyze`], with a choice of approximation and of the limit on work.
pub fn analyze_with(kernel: &Kernel, options: &Options) -> Result<Estimate, Refusal> {
    analyze_within(kernel, options, &Budget::new(u64::MAX))
}

/// As [`analyze_with`], at the cost of `budget`. It refuses once that is spent.
pub fn analyze_within(
    kernel: &Kernel,
    options: &Options,
    budget: &Budget,
) -> Result<Estimate, Refusal> {
    let view = AffineKernel::new(kernel)?;
    let translation = translate::translate(kernel, &view, Counting::Steps)?;
    let findings = translation.accesses.into_iter().enumerate().map(|(index, accesses)| {
        variable::estimate(kernel, &view, VariableId(index), accesses, options, budget)
    });
    let findings = findings.collect::<Result<Vec<_>, _>>()?;
    let mut estimate = Estimate { storage: Storage::default(), fillings: Vec::new() };
    [estimate.storage.elements, estimate.storage.bytes] =
        totals::totals(kernel, &findings, options, budget)?;
    budget.check()?;
    for (index, finding) in findings.into_iter().enumerate() {
        estimate.storage.variables.push(finding.storage);
        estimate.fillings.extend(finding.filling.map(|filling| (VariableId(index), filling)));
    }
    Ok(estimate)
}
