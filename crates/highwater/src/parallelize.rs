//! Finding parallel loops.

use highwater_model::{Budget, Cause, Diagnostic, Kernel, Refusal};
pub use highwater_reorder::Algorithm;
use schemars::JsonSchema;
use serde::Serialize;

use crate::rewrite::{Finishing, OwnedBytes, Reordered};
use crate::{Outcome, Source};

/// An algorithm that may take long gets one of so many parts of the budget.
const SCHEDULER_PARTS: usize = 20;

/// Code is a thicket if it has more terms than the first of these, and the second times the original's.
const THICKET: (usize, usize) = (5000, 6);

/// The options of [`parallelize`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How parallel loops are found. The default is Pluto's way.
    pub algorithm: Algorithm,
    /// What is done with the new order.
    pub finishing: Finishing,
}

impl Default for Options {
    fn default() -> Self {
        Self { algorithm: Algorithm::Pluto, finishing: Finishing::default() }
    }
}

/// The result of `parallelize`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Parallelized {
    /// The algorithm that has answered.
    pub algorithm: &'static str,
    /// In source order.
    pub statements: Vec<Statement>,
    /// The new order, in isl's notation.
    pub schedule: String,
    /// The new order, with an OpenMP pragma on each outermost parallel loop.
    #[serde(flatten)]
    pub reordered: Reordered,
}

/// What is found for one statement.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Statement {
    /// `S1`, `S2`, ...
    pub name: String,
    /// Where the user wrote it.
    pub line: u32,
    /// The number of parallel loops around it.
    pub parallel_dimensions: usize,
}

/// Finds an order that has parallel loops, and marks them for OpenMP.
pub fn parallelize(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Parallelized>> {
    source.for_rewriting().run(&[], budget, |input| {
        let attempt = |algorithm, part: &Budget| {
            highwater_reorder::parallelize_within(&input.kernel, algorithm, part)
        };
        let mut algorithm = options.algorithm;
        let part = match algorithm {
            Algorithm::AllenKennedy => budget.clone(),
            _ => budget.share(SCHEDULER_PARTS).for_search(),
        };
        let first = attempt(algorithm, &part).and_then(|found| {
            match algorithm != Algorithm::AllenKennedy
                && is_thicket(&found.kernel, &input.kernel, budget)
            {
                true => {
                    Err(Refusal::new(Cause::Limit, "the loops are too tangled", input.kernel.span))
                }
                false => Ok(found),
            }
        });
        let found = match first {
            Err(refusal)
                if refusal.cause == Cause::Limit && algorithm != Algorithm::AllenKennedy =>
            {
                let message =
                    format!("{} takes too long here, so allen-kennedy stands in", algorithm.name());
                input.warnings.push(Diagnostic::new(message, input.kernel.span));
                algorithm = Algorithm::AllenKennedy;
                attempt(algorithm, budget)?
            }
            found => found?,
        };
        let statement =
            |(name, line, parallel_dimensions)| Statement { name, line, parallel_dimensions };
        Ok(Parallelized {
            algorithm: algorithm.name(),
            statements: found.statements.into_iter().map(statement).collect(),
            schedule: found.schedule,
            reordered: Reordered::new(
                input,
                &found.kernel,
                OwnedBytes::default(),
                &options.finishing,
                budget,
            )?,
        })
    })
}

/// Whether `found` would take far longer to analyse, and to read, than its threads could save on a short run.
fn is_thicket(found: &Kernel, original: &Kernel, budget: &Budget) -> bool {
    let terms = |kernel: &Kernel| {
        let mut count = 0;
        kernel.body.iter().for_each(|statement| statement.walk_expressions(&mut |_| count += 1));
        count
    };
    terms(found) > THICKET.0.max(THICKET.1 * terms(original))
        && highwater_measure::has_short_run(original, budget)
}
