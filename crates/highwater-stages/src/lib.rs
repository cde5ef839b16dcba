//! Runs the stages of a network or a pipeline row by row, on rings of rows.
//!
//! 1. A *stage* is an outermost statement, once calls are inlined. Short loops over stages are
//!    unrolled, sums over whole tensors opened, and stages that pass single elements merged.
//! 2. Each array gets a dimension whose slices are its *rows*, and each stage an *axis*: a loop that
//!    can come outermost and moves along those. Intervals give the rows of each iteration.
//! 3. In a *group* of stages, each runs one iteration every so many steps, after the least delay
//!    at which every row is done with by earlier stages before a later one touches it.
//! 4. An array that one group alone uses is a *ring* of the rows that are in use at once. Dynamic
//!    programming cuts the stages into groups, so that the greatest of them needs least.
//!
//! ```
//! use highwater_model::{Budget, Builder, Expr, Scope, Type};
//! use highwater_stages::{Goal, search};
//!
//! let mut builder = Builder::new("smooth");
//! let line = builder.array("line", Type::FLOAT, [100], Scope::Local);
//! let out = builder.array("out", Type::FLOAT, [100], Scope::Parameter);
//! builder.for_range("i", 0, 100, |builder, i| builder.assign(line.at([i.clone()]), i));
//! builder.for_range("i", 2, 100, |builder, i| {
//!     builder.assign(out.at([i.clone()]), Expr::from(line.at([i.clone()])) + line.at([i - 2]));
//! });
//!
//! let staged = search(&builder.finish()?, Goal::Processor, &Budget::default())?;
//! assert_eq!((staged.buffers[0].rows, staged.bytes), (Some(3), 12));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod axes;
mod cuts;
mod generate;
mod graph;
mod layout;
mod merge;
mod nest;
mod prepare;
mod reductions;
mod rings;
mod schedule;
mod simplify;
mod timing;

use highwater_model::{Budget, Cause, Fallback, Kernel, Refusal, Span, VariableId};
pub use schedule::{Goal, Preparation, Schedule};

use crate::axes::Axes;
use crate::graph::Graph;

/// Rows are tried along so many of the last dimensions.
const DIMENSIONS: usize = 4;

/// A kernel under a schedule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Staged {
    /// The schedule.
    pub schedule: Schedule,
    /// The kernel in its new order, with whole arrays.
    pub ordered: Kernel,
    /// The same on rings and arenas.
    pub folded: Kernel,
    /// What the rings, the arenas and the arrays that groups pass on take.
    pub bytes: u128,
    /// The size of each arena, in bytes.
    pub arenas: Vec<u128>,
    /// In order.
    pub groups: Vec<Group>,
    /// The arrays that have a new place.
    pub buffers: Vec<Buffer>,
}

/// Stages that run in one loop over rows, or a stage that runs alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// The function that each comes from, if one, and its place.
    pub stages: Vec<(Option<String>, Span)>,
    /// What is in use while it runs.
    pub bytes: u128,
}

/// Where an array is kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// The array.
    pub variable: VariableId,
    /// The rows of its ring, or `None` if it is whole.
    pub rows: Option<u128>,
    /// Its size.
    pub bytes: u128,
    /// The position of its arena and its offset there in bytes, if it shares memory.
    pub arena: Option<(usize, u128)>,
}

/// On a processor, columns must need less than one in so many of the bytes of rows to be chosen,
/// since their loops stride through memory.
const STRIDE_COST: u128 = 2;

/// The same for the last dimension, which leaves no loop with neighbouring elements to vectorise.
const SCATTER_COST: u128 = 16;

fn unfit(message: impl Into<String>, span: Span) -> Refusal {
    Refusal::new(Cause::Unsupported, message, span)
}

/// The schedule that needs fewest bytes, and of those the plainest. The temporaries of `kernel`
/// that are not [set before](highwater_model::Variable::set_before) it can get a new place.
pub fn search(kernel: &Kernel, goal: Goal, budget: &Budget) -> Result<Staged, Refusal> {
    let (mut best, mut seen): (Option<(u128, Schedule)>, _) = (None, Vec::new());
    let part = budget.for_search().for_stage("scheduling the stages");
    for preparation in Preparation::ALL {
        // The plainest preparation is tried whatever ends the searches.
        let part = if best.is_none() { budget } else { &part };
        let prepared = prepare::prepared(kernel, preparation, goal)?;
        if seen.contains(&prepared.body) {
            continue;
        }
        let graph = Graph::new(&prepared);
        let mut found: Option<(u128, Schedule)> = None;
        for dimension in 1..=DIMENSIONS {
            let attempt = || cuts::best(&Axes::new(&graph, dimension, part)?, part);
            let Some((peak, groups)) = attempt().optional()? else { continue };
            let bytes = peak + graph.unshared_bytes();
            // Outer dimensions come later, and win a tie: their rows are the longer loops.
            let is_better = |(least, inner): &(u128, Schedule)| {
                let factor = match (goal, inner.dimension) {
                    (Goal::Processor, 1) if !groups.is_empty() => SCATTER_COST,
                    (Goal::Processor, _) if !groups.is_empty() => STRIDE_COST,
                    _ => 1,
                };
                bytes <= least.saturating_mul(factor)
            };
            if found.as_ref().is_none_or(is_better) {
                found = Some((bytes, Schedule { goal, preparation, dimension, groups }));
            }
        }
        best = best.into_iter().chain(found).min_by_key(|(bytes, _)| *bytes);
        seen.push(prepared.body.clone());
    }
    budget.check()?;
    best.ok_or_else(|| Refusal::from(highwater_model::Halt::Spent))?.1.apply(kernel, budget)
}

impl Schedule {
    /// `kernel` under this schedule. Any schedule keeps every dependence, since delays are not part
    /// of it, and follow from the rows.
    pub fn apply(&self, kernel: &Kernel, budget: &Budget) -> Result<Staged, Refusal> {
        let prepared = prepare::prepared(kernel, self.preparation, self.goal)?;
        let graph = Graph::new(&prepared);
        let axes = Axes::new(&graph, self.dimension, budget)?;
        let timings: Vec<_> = self
            .partition(graph.stages.len())?
            .into_iter()
            .map(|stages| timing::Timing::new(&axes, stages))
            .collect();
        timings.iter().try_for_each(|timing| timing.prove(&axes))?;
        let (buffers, arenas) = layout::place(&axes, &timings)?;
        let ordered = generate::kernel(&axes, &timings, self, &[]);
        ordered.validate_rewritten()?;
        let mut folded = generate::kernel(&axes, &timings, self, &buffers);
        layout::declare(&mut folded, &axes, &buffers, &arenas);
        folded.validate_rewritten()?;
        let describe = |timing: &timing::Timing| Group {
            stages: timing
                .stages
                .clone()
                .map(|at| (graph.stages[at].function.clone(), graph.stages[at].statement.span))
                .collect(),
            bytes: timing.bytes(&axes),
        };
        let apart =
            buffers.iter().filter(|buffer| buffer.arena.is_none()).map(|buffer| buffer.bytes);
        Ok(Staged {
            schedule: self.clone(),
            bytes: apart.chain(arenas.iter().copied()).sum(),
            groups: timings.iter().map(describe).collect(),
            ordered,
            folded,
            arenas,
            buffers,
        })
    }
}
