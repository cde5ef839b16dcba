//! A schedule as delays and periods alone, from which another generator can make loops for any size.

use highwater_model::{Budget, Halt, Kernel, Refusal};

use crate::axes::{Axes, Grid};
use crate::graph::Graph;
use crate::plan::Across;
use crate::search::Choice;
use crate::timing::Timing;
use crate::{Goal, Schedule, cuts, prepare, search};

/// When the iterations of one loop of a stage run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pace {
    /// The depth of the loop, or `None` if the stage runs all at once.
    pub depth: Option<usize>,
    /// The first value of its iterator.
    pub first: i128,
    /// What each iteration adds to that.
    pub step: i128,
    /// The step of the group at which the first iteration runs.
    pub delay: i128,
    /// The steps between two iterations.
    pub period: i128,
}

/// How a stage takes its turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turns {
    /// From row to row.
    pub rows: Pace,
    /// Within a row, if its group runs pixel by pixel.
    pub columns: Option<Pace>,
}

/// The least schedule of a kernel at one size. It is proved for no other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The schedule.
    pub schedule: Schedule,
    /// The stages of each group, in order. Each outermost statement but a declaration is a stage.
    pub groups: Vec<Vec<Turns>>,
}

/// `kernel`, whose sizes need no values, with stages that no scalar ties together.
pub fn as_stages(kernel: &Kernel) -> Result<Kernel, Refusal> {
    prepare::for_any_size(kernel)
}

fn pace(axes: &Axes<'_>, timing: &Timing, stage: usize) -> Pace {
    let (first, step) = axes.sweep(stage).map_or((0, 1), |it| (it.trips.first, it.trips.step));
    Pace {
        depth: axes.depths[stage],
        first,
        step,
        delay: timing.delay(stage).into(),
        period: axes.periods[stage].into(),
    }
}

impl Outline {
    /// `instance` is what [`as_stages`] gives, with a value for each size.
    pub fn new(instance: &Kernel, goal: Goal, budget: &Budget) -> Result<Self, Refusal> {
        // Whichever size is the smaller now, it need not be so in the rest of its range.
        let like = Schedule::plain(goal);
        let least = search::along_dimensions(instance, &like, None, Choice::Outermost, budget)?;
        let (schedule, graph) = (least.ok_or(Halt::Spent)?.schedule, Graph::new(instance));
        let (grid, mut groups) = (Grid::new(&graph, schedule.dimension, budget)?, Vec::new());
        for (stages, grain) in schedule.partition(graph.stages.len())? {
            let plan = cuts::plan(&grid, stages.clone(), grain)
                .ok_or_else(|| Refusal::internal("a group has no plan", instance.span))?;
            let across =
                if let Across::Pixels(timing) = &plan.across { Some(timing) } else { None };
            let turns = |stage| Turns {
                rows: pace(&grid.rows, &plan.timing, stage),
                columns: across.map(|it| pace(&grid.columns, it, stage)),
            };
            groups.push(stages.map(turns).collect());
        }
        Ok(Self { schedule, groups })
    }
}
