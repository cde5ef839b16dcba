//! The search for the order that needs least memory.

use highwater_model::{Budget, Cause, Diagnostic, Fallback, Kernel, Refusal};
use highwater_reorder::Step;
use highwater_search::Exploration;
pub use highwater_search::{Limits, Stop};
use highwater_stages::Goal;
use schemars::JsonSchema;
use serde::Serialize;

use crate::figures::Figures;
use crate::rewrite::{Finishing, OwnedBytes, Reordered, Target};
use crate::source::Input;
use crate::stages::{Group, MAX_POLISHED, Rows};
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
    /// The machine that the code is to suit. With none, the goal is least memory.
    pub target: Option<Target>,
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
    /// The stages that run together, if the order is a schedule of rows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Group>,
    /// What the kernel would own under the schedule for a processor, if that is not the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_bytes: Option<u128>,
    /// The operations on data, over those of the original.
    pub work_factor: f64,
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
    let Options { limits, finishing, target } = options;
    let budget = &budget.scaled(limits.candidates as u64, Limits::default().candidates as u64);
    source.run(&[], budget, |input| {
        let schedule = |goal| {
            Rows::new(
                highwater_stages::search(
                    &highwater_measure::with_shapes(&input.kernel),
                    goal,
                    budget,
                )?,
                budget,
            )
        };
        if target.is_some() {
            if limits.keeps_parallel {
                return Err(Refusal::new(
                    Cause::Unsupported,
                    "a schedule for a processor keeps no parallel loops",
                    input.kernel.span,
                ));
            }
            return Explored::of_rows(&schedule(Goal::Processor)?, None, input, finishing, budget);
        }
        let rows = (!limits.keeps_parallel)
            .then(|| schedule(Goal::LeastMemory).optional())
            .transpose()?
            .flatten();
        let rows = rows.filter(|rows| {
            !rows.staged.schedule.groups.is_empty()
                || rows.staged.schedule.preparation != Default::default()
        });
        let for_cpu = |_: &Rows| schedule(Goal::Processor).ok().map(|rows| rows.owned_bytes());
        let cpu_bytes = rows.as_ref().filter(|it| it.stages() <= MAX_POLISHED).and_then(for_cpu);
        // The search by single steps gets nowhere among many stages.
        if let Some(rows) = rows.as_ref().filter(|rows| rows.stages() > MAX_POLISHED) {
            return Explored::of_rows(rows, None, input, finishing, budget);
        }
        let (found, sequential) = match (limits.keeps_parallel, &rows) {
            (true, _) => search_both_ways(&input.kernel, *limits, budget)?,
            (false, None) => (search(&input.kernel, *limits, budget)?, None),
            (false, Some(rows)) => match search(&input.kernel, *limits, &budget.share(2))
                .optional()?
            {
                Some(found)
                    if found.owned_bytes < rows.owned_bytes()
                        || found.owned_bytes == rows.owned_bytes() && found.steps.is_empty() =>
                {
                    (found, None)
                }
                found => {
                    let explored = Explored::of_rows(
                        rows,
                        found.map(|it| it.given_bytes),
                        input,
                        finishing,
                        budget,
                    )?;
                    return Ok(Explored { cpu_bytes, ..explored });
                }
            },
        };
        // A search that keeps parallel loops starts by marking them, which costs memory.
        let before = (!limits.keeps_parallel).then_some(found.given_bytes);
        let known = OwnedBytes { before, after: Some(found.owned_bytes) };
        Ok(Explored {
            reordered: Reordered::new(input, &found.kernel, known, finishing, budget)?,
            steps: found.steps.iter().map(Step::to_string).collect(),
            groups: Vec::new(),
            cpu_bytes,
            work_factor: 1.0,
            sequential,
            orders_tried: found.tried,
            complete: matches!(found.stop, Stop::NothingToSave | Stop::NoBetterStep),
            stop: found.stop,
            blocked_by: found.obstacles,
        })
    })
}

impl Explored {
    fn of_rows(
        rows: &Rows,
        given: Option<u128>,
        input: &mut Input,
        finishing: &Finishing,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let stop = budget.interruption().map_or(Stop::NoBetterStep, Stop::from);
        Ok(Self {
            reordered: rows.finish(input, given, finishing, budget)?,
            steps: vec![rows.staged.schedule.to_string()],
            groups: rows.groups(),
            cpu_bytes: None,
            work_factor: 1.0,
            sequential: None,
            orders_tried: 0,
            complete: stop == Stop::NoBetterStep,
            stop,
            blocked_by: Vec::new(),
        })
    }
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
