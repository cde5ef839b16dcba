//! The search for the order that needs least memory.

use highwater_model::{Budget, Cause, Diagnostic, Kernel, Refusal};
use highwater_reorder::Step;
use highwater_search::Exploration;
pub use highwater_search::{Limits, Stop};
use schemars::JsonSchema;
use serde::Serialize;

use crate::figures::Figures;
use crate::rewrite::{Finishing, OwnedBytes, Reordered};
use crate::threads::both;
use crate::{Outcome, Source};

/// The options of [`explore`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What to search for, and how hard. More candidates than usual bring their own budget.
    pub limits: Limits,
    /// What is done with the best order.
    pub finishing: Finishing,
}

/// The result of `explore`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Explored {
    /// The best order.
    #[serde(flatten)]
    pub reordered: Reordered,
    /// What `transform` needs to make that order, joined by semicolons.
    pub steps: Vec<String>,
    /// If parallel loops are kept, the best order that needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequential: Option<Figures>,
    /// The number of orders that were tried.
    pub orders_tried: usize,
    /// Whether the search ended before any limit.
    pub complete: bool,
    /// Why it ended.
    #[serde(skip)]
    pub stop: Stop,
    /// What stood in the way of a further saving.
    #[serde(serialize_with = "crate::outcome::messages_of")]
    #[schemars(with = "Vec<String>")]
    pub blocked_by: Vec<Diagnostic>,
}

/// Searches for the order of the loops that owns the fewest bytes.
pub fn explore(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Explored>> {
    let Options { limits, finishing } = options;
    let budget = &budget.scaled(limits.candidates as u64, Limits::default().candidates as u64);
    source.run(&[], budget, |input| {
        let (found, sequential) = match limits.keeps_parallel {
            true => search_both_ways(&input.kernel, *limits, budget)?,
            false => (search(&input.kernel, *limits, budget)?, None),
        };
        // A search that keeps parallel loops starts by marking them, which costs memory.
        let before = (!limits.keeps_parallel).then_some(found.given_bytes);
        let known = OwnedBytes { before, after: Some(found.owned_bytes) };
        Ok(Explored {
            reordered: Reordered::new(input, &found.kernel, known, finishing, budget)?,
            steps: found.steps.iter().map(Step::to_string).collect(),
            sequential,
            orders_tried: found.tried,
            complete: matches!(found.stop, Stop::NothingToSave | Stop::NoBetterStep),
            stop: found.stop,
            blocked_by: found.obstacles,
        })
    })
}

pub(crate) fn search(
    kernel: &Kernel,
    limits: Limits,
    budget: &Budget,
) -> Result<Exploration, Refusal> {
    let mut found = highwater_search::explore_within(
        &highwater_measure::with_shapes(kernel),
        limits,
        budget,
        &mut |_, _| {},
    )?;
    if found.steps.is_empty() {
        found.kernel = kernel.clone();
    }
    Ok(found)
}

/// The best order with parallel loops, and the figures of the best without.
fn search_both_ways(
    kernel: &Kernel,
    limits: Limits,
    budget: &Budget,
) -> Result<(Exploration, Option<Figures>), Refusal> {
    let mut unconstrained = limits;
    unconstrained.keeps_parallel = false;
    let sequential = |half: &Budget| {
        let found = search(kernel, unconstrained, half)?;
        Figures::of(&found.kernel, Some(found.owned_bytes), half)
    };
    let (found, sequential) = both(budget, |half| search(kernel, limits, half), sequential);
    let (found, sequential) = (found?, sequential?);
    if found.kernel.first_parallel_mark().is_none() {
        return Err(Refusal::new(
            Cause::Unsupported,
            "no loop of this kernel is parallel",
            kernel.span,
        )
        .with_help("`highwater parallelize` looks for an order that has one"));
    }
    Ok((found, Some(sequential)))
}
