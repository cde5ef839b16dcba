//! The search for schedules: the one that needs least, and the front of bytes against work.

use std::collections::BTreeSet;

use highwater_model::{Budget, Fallback, Halt, Kernel, Refusal};

use crate::axes::Grid;
use crate::cuts::{Choices, Cut};
use crate::graph::Graph;
use crate::layout::Layout;
use crate::{Fusion, Goal, Grain, Preparation, Schedule, nest, prepare, recompute, work};

/// Rows are tried along so many of the last dimensions.
pub const DIMENSIONS: usize = 4;

/// On a processor, columns must need less than one in so many of the bytes of rows to be chosen,
/// since their loops stride through memory.
const STRIDE_COST: u128 = 2;

/// The same for the last dimension, which leaves no loop with neighbouring elements to vectorise.
const SCATTER_COST: u128 = 16;

/// Up to so many stages, each is tried where it is read. Among more, only those at the peak are.
const MAX_TRIED_EACH: usize = 16;

/// The most sets of recomputed stages that are tried.
const MAX_SETS: usize = 48;

/// A schedule, and what it costs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Point {
    /// The schedule.
    pub schedule: Schedule,
    /// As [`Staged::bytes`](crate::Staged::bytes).
    pub bytes: u128,
    /// Its [`work`](crate::work()) over that of the kernel as it is written.
    pub work_factor: f64,
}

/// A search among the schedules of one kernel.
pub struct Search {
    /// The kernel as stages, under the best preparation.
    staged: Kernel,
    least: Point,
}

fn point(
    grid: &Grid<'_>,
    like: &Schedule,
    cut: &Cut<'_>,
    work_factor: f64,
) -> Result<Point, Refusal> {
    let fused =
        cut.groups.iter().filter(|it| it.plan.stages().len() > 1 || it.grain != Grain::Rows);
    let groups = fused.map(|it| Fusion {
        stages: it.plan.stages().start + 1..=it.plan.stages().end,
        grain: it.grain,
    });
    let plans: Vec<_> = cut.groups.iter().map(|it| &it.plan).collect();
    let bytes =
        Layout::new(grid, &plans, like.goal)?.bytes().saturating_add(grid.rows.graph.fixed_bytes());
    Ok(Point {
        schedule: Schedule { groups: groups.collect(), ..like.clone() },
        bytes,
        work_factor,
    })
}

impl Search {
    /// Finds the schedule that needs fewest bytes with no work done twice, and of those the plainest.
    /// The temporaries of `kernel` that are not [set before](highwater_model::Variable::set_before)
    /// it can get a new place.
    pub fn new(kernel: &Kernel, goal: Goal, budget: &Budget) -> Result<Self, Refusal> {
        let simplified = prepare::simplified(&prepare::without_pragmas(kernel, goal).0)?;
        let staged = [false, true].map(|unrolls| prepare::staged(&simplified, unrolls));
        let (mut best, mut seen): (Option<Point>, _) = (None, Vec::new());
        let part = budget.for_search().for_stage("scheduling the stages");
        for preparation in Preparation::ALL {
            if preparation.unrolls && staged[0] == staged[1] {
                continue;
            }
            let prepared =
                prepare::joined(&staged[usize::from(preparation.unrolls)], preparation, goal);
            if !seen.contains(&prepared.body) {
                // The plainest preparation is tried whatever ends the searches.
                let part = if best.is_none() { budget } else { &part };
                let like = Schedule { preparation, ..Schedule::plain(goal) };
                let found = along_dimensions(
                    &prepared,
                    &like,
                    best.as_ref().map(|it| it.bytes),
                    Choice::Cheapest,
                    part,
                )?;
                best = best.into_iter().chain(found).min_by_key(|it| it.bytes);
                seen.push(prepared.body);
            }
        }
        budget.check()?;
        let least = best.ok_or(Halt::Spent)?;
        Ok(Self { staged: staged[usize::from(least.schedule.preparation.unrolls)].clone(), least })
    }

    /// That schedule.
    pub fn least(&self) -> &Point {
        &self.least
    }

    /// The schedule with no work done twice that adds fewest instructions, and fits in `bytes`.
    pub fn plainest(&self, bytes: u128, budget: &Budget) -> Result<Option<Point>, Refusal> {
        let like = &self.least.schedule;
        let prepared = prepare::joined(&self.staged, like.preparation, like.goal);
        let graph = Graph::new(&prepared);
        let grid = Grid::new(&graph, like.dimension, budget)?;
        let choices = Choices::new(&grid, like.goal, bytes, budget)?;
        // Arrays of different types do not share, so a cut can need more than its peak.
        let mut limit = bytes.checked_sub(graph.fixed_bytes());
        while let Some(cut) = limit.and_then(|it| choices.plainest(it)) {
            let found = point(&grid, like, &cut, 1.0)?;
            if found.bytes <= bytes {
                return Ok(Some(found));
            }
            limit = cut.peak.checked_sub(1);
        }
        Ok(None)
    }

    /// The schedules of up to `max_factor` that need fewer bytes than any with as little work, from
    /// the least work to the fewest bytes. If `budget` ends, it has those that were found by then.
    pub fn front(&self, max_factor: f64, budget: &Budget) -> Result<Vec<Point>, Refusal> {
        let (mut front, budget) =
            (vec![self.least.clone()], &budget.for_search().for_stage("recomputing"));
        // Each candidate is counted like this, so a kernel that is slow to count has no front.
        let counted = work::work(&self.staged, &budget.at_most(Budget::SECOND / 2));
        let Some(given) = counted.optional()? else { return Ok(front) };
        let (mut pending, mut seen) = (vec![(0, Vec::new())], BTreeSet::new());
        for _ in 0..MAX_SETS {
            // The set whose parent needed least comes next.
            pending.sort_by_key(|it| std::cmp::Reverse(it.0));
            let Some((_, recomputed)) = pending.pop() else { break };
            let kernel = prepare::without(&self.staged, &recomputed)?;
            let mut like = Schedule { recomputed, ..self.least.schedule.clone() };
            like.preparation.merges |= !like.recomputed.is_empty();
            let found = self.front_of(&kernel, &like, given, max_factor, budget).optional()?;
            let Some((mut found, at_peak)) = found else { break };
            let Some(first) = found.first().map(|it| it.bytes) else { continue };
            front.append(&mut found);
            let names =
                recompute::candidates(&kernel).into_iter().map(|id| kernel[id].name.clone());
            let stages = kernel.body.iter().filter(|it| !nest::chain(it).is_empty()).count();
            let additions: Vec<Vec<_>> = match stages <= MAX_TRIED_EACH {
                true => names.map(|name| vec![name]).collect(),
                false => vec![names.filter(|name| at_peak.contains(name)).collect()],
            };
            for more in additions.into_iter().map(|it| [like.recomputed.clone(), it].concat()) {
                if !more.is_empty() && seen.insert(BTreeSet::from_iter(more.clone())) {
                    pending.push((first, more));
                }
            }
        }
        front.sort_by(|a, b| a.work_factor.total_cmp(&b.work_factor).then(rank(a).cmp(&rank(b))));
        let mut least = u128::MAX;
        for point in std::mem::take(&mut front) {
            if rank(&point) < least {
                least = point.bytes;
                front.push(point);
            }
        }
        Ok(front)
    }

    /// The front of the cuts and the strips of `kernel`, of which the original has the work `given`.
    /// With it comes the greatest ring of each group that then cannot go lower.
    fn front_of(
        &self,
        kernel: &Kernel,
        like: &Schedule,
        given: u128,
        max_factor: f64,
        budget: &Budget,
    ) -> Result<(Vec<Point>, Vec<String>), Refusal> {
        let prepared = prepare::joined(kernel, like.preparation, like.goal);
        if work::factor(work::work(&prepared, budget)?, given) > max_factor {
            return Ok(Default::default());
        }
        let graph = Graph::new(&prepared);
        let grid = Grid::new(&graph, like.dimension, budget)?;
        let columns = work::of_columns(&grid.columns, budget)?;
        let mut choices = Choices::new(&grid, like.goal, self.least.bytes, budget)?;
        // What strips have been found when the budget ends are as good as any.
        if like.goal != Goal::Hardware {
            choices.add_strips(&grid, &columns, self.least.bytes, budget).optional()?;
        }
        let (cuts, mut front): (Vec<_>, _) = (choices.front().collect(), Vec::new());
        for cut in &cuts {
            let done =
                cut.groups.iter().map(|it| it.plan.work(&columns)).fold(0, u128::saturating_add);
            let factor = work::factor(done, given);
            if factor <= max_factor {
                front.push(point(&grid, like, cut, factor)?);
            }
        }
        let at_peak = cuts
            .last()
            .into_iter()
            .flat_map(|cut| cut.groups.iter().filter(|it| it.bytes == cut.peak));
        let rings =
            at_peak.filter_map(|it| it.plan.rings.iter().max_by_key(|(_, ring)| ring.bytes));
        Ok((front, rings.map(|(&id, _)| prepared[id].name.clone()).collect()))
    }
}

/// The bytes of `point`, and a hundredth more if it copies stages into others, which is harder to read.
fn rank(point: &Point) -> u128 {
    point.bytes + if point.schedule.recomputed.is_empty() { 0 } else { point.bytes.div_ceil(100) }
}

/// Which of the dimensions along which stages fuse gives the rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Cheapest,
    Outermost,
}

/// The least schedule of `prepared`. One that needs over `rival` bytes need not be the least.
pub fn along_dimensions(
    prepared: &Kernel,
    like: &Schedule,
    rival: Option<u128>,
    choice: Choice,
    budget: &Budget,
) -> Result<Option<Point>, Refusal> {
    let (graph, mut seen) = (Graph::new(prepared), Vec::new());
    let mut best: Option<Point> = None;
    // Outer dimensions come first, and win a tie: their rows are the longer loops.
    for dimension in (1..=DIMENSIONS).rev() {
        let is_fused = best.as_ref().is_some_and(|it| !it.schedule.groups.is_empty());
        if is_fused && (choice == Choice::Outermost || budget.interruption().is_some()) {
            break;
        }
        let Some(grid) = Grid::new(&graph, dimension, budget).optional()? else { break };
        let axes = (grid.rows.dimensions.clone(), grid.rows.depths.clone());
        if seen.contains(&axes) {
            continue;
        }
        seen.push(axes);
        let cost = match (like.goal, dimension) {
            (Goal::Processor | Goal::Hardware, 1) if is_fused => SCATTER_COST,
            (Goal::Processor | Goal::Hardware, _) if is_fused => STRIDE_COST,
            _ => 1,
        };
        let bar = best.as_ref().map(|it| it.bytes.div_ceil(cost));
        let ceiling = bar.into_iter().chain(rival).min().unwrap_or(u128::MAX);
        let Some(choices) = Choices::new(&grid, like.goal, ceiling, budget).optional()? else {
            break;
        };
        let Some(cut) = choices.front().next() else { continue };
        let found = point(&grid, &Schedule { dimension, ..like.clone() }, &cut, 1.0)?;
        if bar.is_none_or(|bar| found.bytes < bar) {
            best = Some(found);
        }
    }
    Ok(best)
}
