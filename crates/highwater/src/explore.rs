//! The search for the order that needs least memory.

mod front;
mod sketch;

pub use front::Point;
use highwater_model::{Budget, Cause, Diagnostic, Fallback, Kernel, Refusal};
use highwater_reorder::Step;
use highwater_search::Exploration;
pub use highwater_search::{Limits, Stop};
use highwater_stages::{Goal, Search};
use schemars::JsonSchema;
use serde::Serialize;
pub(crate) use sketch::Sketch;

use crate::figures::Figures;
use crate::rewrite::{Finishing, OwnedBytes, Reordered, Target};
use crate::source::Input;
use crate::stages::{Group, MAX_POLISHED, Rows, Subject};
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
    /// With [`Target::Hls`], whether each stage is a function, and `hls::stream` joins those. The
    /// result is then C++, and nothing is computed again.
    pub dataflow: bool,
    /// The greatest work factor. With none it is 1, or any that `max_bytes` takes.
    pub recompute: Option<f64>,
    /// The goal is then the least work, and the fewest instructions, that fit in so many bytes.
    pub max_bytes: Option<u128>,
    /// The same for so many block RAMs, with [`Target::Hls`].
    pub max_block_rams: Option<u128>,
    /// The bits in a word of a block RAM, and its words. With none, it has 18 Kib in any usual shape.
    pub block_shape: Option<(u128, u128)>,
    /// The sizes that stay names, so that the C holds for a range of each. The result is folded.
    pub symbolic: Vec<String>,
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
    /// With [`Target::Hls`], the block RAMs that it owns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_rams: Option<u128>,
    /// The streams of a dataflow region.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fifos: Vec<Stream>,
    /// The least bytes for each work factor that is allowed, from the least work on.
    pub front: Vec<Point>,
    /// Whether it fits in the room that is given. If not, it is the least that was found, and no C is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits: Option<bool>,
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

/// A stream between two processes, or an array of them.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Stream {
    /// Its name.
    pub name: String,
    /// The depth that it gets. The region deadlocks if any one above 1 is lowered.
    pub least_depth: u64,
}

/// With a schedule to beat, the search by single steps gets one of so many parts of the budget.
const RIVAL_PARTS: usize = 6;

/// An order, before it is measured and written.
enum Found {
    /// With what the order as written owns, if that is known.
    Rows(Box<Rows>, Option<u128>),
    /// With the figures of the best order that keeps no parallel loops, if this one does.
    Steps(Box<Exploration>, Option<Figures>),
}

impl Options {
    fn has_limit(&self) -> bool {
        self.max_bytes.is_some() || self.max_block_rams.is_some()
    }

    fn block_rams(&self, found: &Found) -> Option<u128> {
        let Found::Rows(rows, _) = found else { return None };
        Some(rows.staged.memories.as_ref()?.iter().map(|it| it.blocks(self.block_shape)).sum())
    }

    fn admits(&self, found: &Found) -> bool {
        self.max_bytes.is_none_or(|it| found.owned_bytes() <= it)
            && self.max_block_rams.is_none_or(|it| self.block_rams(found) <= Some(it))
    }
}

impl Found {
    fn owned_bytes(&self) -> u128 {
        match self {
            Self::Rows(rows, _) => rows.owned_bytes(),
            Self::Steps(found, _) => found.owned_bytes,
        }
    }

    fn work_factor(&self) -> f64 {
        if let Self::Rows(rows, _) = self { rows.staged.work_factor } else { 1.0 }
    }

    fn steps(&self) -> Vec<String> {
        match self {
            Self::Rows(rows, _) => vec![rows.staged.schedule.to_string()],
            Self::Steps(found, _) => found.steps.iter().map(Step::to_string).collect(),
        }
    }
}

/// Searches for the order of the loops that owns the fewest bytes, or that fits with the least work.
pub fn explore(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Explored>> {
    let Options { limits, target, recompute, max_bytes, .. } = options;
    let budget = &budget.scaled(limits.candidates as u64, Limits::default().candidates as u64);
    let names = source.named_sizes(&options.symbolic);
    if !names.is_empty() {
        return source.run_for_ranges(&names, budget, |input, family| {
            family.explore(input, options, budget)
        });
    }
    source.for_rewriting().run_as_read(&[], budget, |input| {
        let rasters = input.rasters.clone();
        let trades = recompute.is_some_and(|it| it > 1.0);
        let needs_rows = target.is_some() || trades || !rasters.is_empty();
        if limits.keeps_parallel && needs_rows {
            let message = "a schedule of rows keeps no parallel loops";
            return Err(Refusal::new(Cause::Unsupported, message, input.kernel.span));
        }
        let goal = target.map_or(Goal::LeastMemory, Goal::from);
        let schedule = || {
            let subject = Subject::new(&input.kernel, &rasters, goal, budget)?;
            let stages = Search::new(&subject.kernel, goal, budget)?;
            let mut schedule = stages.least().schedule.clone();
            if options.dataflow && goal == Goal::Hardware {
                (schedule.is_dataflow, schedule.groups) = (true, Vec::new());
            }
            Ok::<_, Refusal>((subject.under(&schedule, budget)?, (subject, stages)))
        };
        let (rows, stages) = match needs_rows {
            true => Some(schedule()?),
            false if limits.keeps_parallel => None,
            false => schedule().optional()?,
        }
        .unzip();
        let least = match rows {
            Some(rows) if target.is_some() || !rasters.is_empty() => {
                Found::Rows(Box::new(rows), None)
            }
            rows => least_of_both(&input.kernel, rows, *limits, budget)?,
        };
        let (found, front) = match &stages {
            Some((subject, stages)) if !options.dataflow && (trades || options.has_limit()) => {
                front::choose(subject, stages, least, options, budget)?
            }
            _ => {
                let front = vec![Point::of(&least)];
                (least, front)
            }
        };
        let fused = stages.filter(|(_, it)| {
            !it.least().schedule.groups.is_empty() && target.is_none() && max_bytes.is_none()
        });
        let for_cpu = fused.map(|(it, _)| {
            Search::new(&it.kernel, Goal::Processor, &budget.for_search()).optional()
        });
        let cpu_bytes = for_cpu.transpose()?.flatten().map(|it| it.least().bytes);
        Ok(Explored { cpu_bytes, ..Explored::new(found, front, input, options, budget)? })
    })
}

/// The better of `rows` and what the search by single steps finds.
fn least_of_both(
    kernel: &Kernel,
    rows: Option<Rows>,
    limits: Limits,
    budget: &Budget,
) -> Result<Found, Refusal> {
    if limits.keeps_parallel {
        return search_both_ways(kernel, limits, budget);
    }
    let is_news = |rows: &Rows| {
        let schedule = &rows.staged.schedule;
        !schedule.groups.is_empty()
            || schedule.preparation != Default::default()
            || rows.stages() > MAX_POLISHED
    };
    let Some(rows) = rows.filter(is_news) else {
        return Ok(Found::Steps(Box::new(search(kernel, limits, budget)?), None));
    };
    // The search by single steps gets nowhere among many stages, and takes little of a short run.
    let found = (rows.stages() <= MAX_POLISHED).then(|| {
        let parts = if highwater_measure::has_short_run(kernel, budget) { 1 } else { RIVAL_PARTS };
        search(kernel, limits, &budget.share(parts)).optional()
    });
    Ok(match found.transpose()?.flatten() {
        Some(found)
            if (found.owned_bytes, !found.steps.is_empty()) < (rows.owned_bytes(), true) =>
        {
            Found::Steps(Box::new(found), None)
        }
        found => Found::Rows(Box::new(rows), found.map(|it| it.given_bytes)),
    })
}

impl Explored {
    /// An order that does no work twice, and is the only point of its front.
    pub(crate) fn of_order(reordered: Reordered, steps: Vec<String>, stop: Stop) -> Self {
        Self {
            front: vec![Point {
                owned_bytes: reordered.after.owned_bytes,
                work_factor: 1.0,
                steps: steps.clone(),
            }],
            reordered,
            steps,
            groups: Vec::new(),
            cpu_bytes: None,
            work_factor: 1.0,
            block_rams: None,
            fifos: Vec::new(),
            fits: None,
            sequential: None,
            orders_tried: 0,
            complete: matches!(stop, Stop::NothingToSave | Stop::NoBetterStep),
            stop,
            blocked_by: Vec::new(),
        }
    }

    fn new(
        found: Found,
        front: Vec<Point>,
        input: &mut Input,
        options: &Options,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let (steps, work_factor) = (found.steps(), found.work_factor());
        let fits = options.has_limit().then(|| options.admits(&found));
        let block_rams = options.block_rams(&found);
        let mut finishing = options.finishing;
        if fits == Some(false) {
            finishing.output = Default::default();
        }
        if options.has_limit() || options.recompute.is_some_and(|it| it > 1.0) {
            finishing.contract = Some(Default::default());
        }
        let with = |reordered, stop| Self {
            work_factor,
            block_rams,
            front,
            fits,
            ..Self::of_order(reordered, steps, stop)
        };
        Ok(match found {
            Found::Rows(rows, given) => {
                let stop = budget.interruption().map_or(Stop::NoBetterStep, Stop::from);
                let reordered = rows.finish(input, given, &finishing, budget)?;
                Self {
                    fifos: rows
                        .staged
                        .fifos
                        .iter()
                        .map(|it| Stream { name: it.name.clone(), least_depth: it.depth })
                        .collect(),
                    groups: rows.groups(),
                    blocked_by: front::obstacles(&rows),
                    ..with(reordered, stop)
                }
            }
            Found::Steps(found, sequential) => {
                // A search that keeps parallel loops starts by marking them, which costs memory.
                let before = sequential.is_none().then_some(found.given_bytes);
                let known = OwnedBytes { before, after: Some(found.owned_bytes) };
                let reordered = Reordered::new(input, &found.kernel, known, &finishing, budget)?;
                let (orders_tried, blocked_by) = (found.tried, found.obstacles);
                Self { sequential, orders_tried, blocked_by, ..with(reordered, found.stop) }
            }
        })
    }
}

fn search(kernel: &Kernel, limits: Limits, budget: &Budget) -> Result<Exploration, Refusal> {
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
fn search_both_ways(kernel: &Kernel, limits: Limits, budget: &Budget) -> Result<Found, Refusal> {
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
    Ok(Found::Steps(Box::new(found), Some(sequential)))
}
