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
//! 5. Columns are found as rows are. A group can then run pixel by pixel, or once for each *strip*.
//!    Strips, and stages that are computed where they are read, trade work for bytes.
//!
//! ```
//! use highwater_model::{Budget, Builder, Expr, Scope, Type};
//! use highwater_stages::{Goal, Search};
//!
//! let mut builder = Builder::new("smooth");
//! let line = builder.array("line", Type::FLOAT, [100], Scope::Local);
//! let out = builder.array("out", Type::FLOAT, [100], Scope::Parameter);
//! builder.for_range("i", 0, 100, |builder, i| builder.assign(line.at([i.clone()]), i));
//! builder.for_range("i", 2, 100, |builder, i| {
//!     builder.assign(out.at([i.clone()]), Expr::from(line.at([i.clone()])) + line.at([i - 2]));
//! });
//!
//! let (kernel, budget) = (builder.finish()?, Budget::default());
//! let search = Search::new(&kernel, Goal::Processor, &budget)?;
//! let staged = search.least().schedule.apply(&kernel, &budget)?;
//! assert_eq!((staged.buffers[0].rows, staged.bytes), (Some(3), 12));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod axes;
mod blocks;
mod borders;
mod clock;
mod cuts;
mod dataflow;
mod generate;
mod graph;
mod hardware;
mod layout;
mod merge;
mod nest;
mod outline;
mod plan;
mod prepare;
mod raster;
mod recompute;
mod reductions;
mod rings;
mod schedule;
mod search;
mod simplify;
mod strips;
mod timing;
mod windows;
mod work;

use std::ops::Range;

pub use hardware::Memory;
use highwater_model::{Budget, Cause, Kernel, Refusal, Scope, Span, Variable, VariableId};
pub use outline::{Outline, Pace, Turns, as_stages};
pub use raster::{buffer_raster, reaches_every_row, schedule_as_written, with_copies_interleaved};
pub use schedule::{Fusion, Goal, Grain, Preparation, Schedule};
pub use search::{Point, Search};
pub use work::work;

use crate::axes::Grid;
use crate::dataflow::Region;
use crate::graph::Graph;
use crate::layout::Layout;
use crate::plan::Plan;
use crate::rings::Rings;

/// A kernel under a schedule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Staged {
    /// The schedule.
    pub schedule: Schedule,
    /// The kernel in its new order, with whole arrays. For hardware it is `folded`.
    pub ordered: Kernel,
    /// The same on rings and arenas.
    pub folded: Kernel,
    /// What it owns, but for the buffers of streams: rings, arenas, whole arrays and scalars.
    pub bytes: u128,
    /// Its [`work`] over that of the kernel as it is written.
    pub work_factor: f64,
    /// For hardware, the memories that it owns.
    pub memories: Option<Vec<Memory>>,
    /// Those of a dataflow region, each with its least depth. `folded` then has them as `hls::stream`,
    /// and can only be printed, while `ordered` has them as whole arrays.
    pub fifos: Vec<highwater_model::network::Fifo>,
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
    /// What each does in its turn.
    pub grain: Grain,
    /// What is in use while it runs.
    pub bytes: u128,
    /// The arrays that are then kept, each with its bytes.
    pub arrays: Vec<(VariableId, u128)>,
}

/// Where an array is kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// The array.
    pub variable: VariableId,
    /// The rows of its ring, or `None` if it is whole or holds no whole rows.
    pub rows: Option<u128>,
    /// Its size.
    pub bytes: u128,
    /// The position of its arena and its offset there in bytes, if it shares memory.
    pub arena: Option<(usize, u128)>,
    /// The input that it lies in, once that is read, and its offset there in bytes.
    pub input: Option<(VariableId, u128)>,
}

fn unfit(message: impl Into<String>, span: Span) -> Refusal {
    Refusal::new(Cause::Unsupported, message, span)
}

/// Whether a kernel under a schedule must find room for `variable`, if it uses it.
pub fn needs_room(variable: &Variable) -> bool {
    let is_given =
        variable.set_before && (variable.scope != Scope::Local || variable.extents.is_empty());
    !(variable.constant || variable.streamed)
        && (variable.is_private || !(variable.visible_after || is_given))
}

impl Schedule {
    /// `kernel` under this schedule. Any schedule keeps every dependence, since delays are not part
    /// of it, and follow from the rows. One that would repeat an effect is refused.
    pub fn apply(&self, kernel: &Kernel, budget: &Budget) -> Result<Staged, Refusal> {
        self.apply_with_buffers(kernel, 0..0, budget)
    }

    /// The same, where the variables at the positions `buffers` are rings in both versions.
    pub fn apply_with_buffers(
        &self,
        kernel: &Kernel,
        buffers: Range<usize>,
        budget: &Budget,
    ) -> Result<Staged, Refusal> {
        let (kernel, pragmas) = prepare::without_pragmas(kernel, self.goal);
        let staged = prepare::staged(&prepare::simplified(&kernel)?, self.preparation.unrolls);
        let prepared = prepare::without(&staged, &self.recomputed)?;
        let prepared = prepare::joined(&prepared, self.preparation, self.goal);
        let (region, prepared) = match self.is_dataflow {
            true => Region::new(&prepared).map(|(region, kernel)| (Some(region), kernel))?,
            false => (None, prepared),
        };
        let graph = Graph::new(&prepared);
        let grid = Grid::new(&graph, self.dimension, budget)?;
        let mut plans = Vec::new();
        let groups = match &region {
            Some(region) => region
                .processes
                .iter()
                .flat_map(|it| cuts::pipelines(&grid, it.1.clone()))
                .collect(),
            None => self.partition(graph.stages.len())?,
        };
        for (stages, grain) in groups {
            let suits = grain != Grain::Cycles || self.goal == Goal::Hardware;
            let plan = cuts::plan(&grid, stages.clone(), grain).filter(|_| suits).ok_or_else(|| {
                let fusion = Fusion { stages: stages.start + 1..=stages.end, grain };
                unfit(format!("the stages cannot run as `{fusion}`"), graph.stages[stages.start].statement.span)
                    .with_help("each needs a loop over columns. For strips, it must be wider than one, its columns must be independent, and what leaves the group can have no halo. Cycles are `for hls`")
            })?;
            plan.prove(&grid)?;
            plans.push((plan, grain));
        }
        let describe = |(plan, grain): &(Plan, Grain)| Group {
            stages: graph.stages[plan.stages()]
                .iter()
                .map(|it| (it.function.clone(), it.statement.span))
                .collect(),
            grain: *grain,
            bytes: plan.bytes(&grid),
            arrays: graph
                .shared(plan.stages())
                .chain(plan.rings.iter().map(|(id, ring)| (*id, ring.bytes)))
                .collect(),
        };
        let groups = plans.iter().map(describe).collect();
        let plans: Vec<_> = plans.iter().map(|it| &it.0).collect();
        let (layout, is_hardware) =
            (Layout::new(&grid, &plans, self.goal)?, self.goal == Goal::Hardware);
        let on_rings = |is_ring: &dyn Fn(VariableId) -> bool| {
            generate::kernel(
                &grid,
                &plans,
                self,
                &Rings::new(&grid, &plans, is_ring),
                region.as_ref(),
            )
        };
        let (mut folded, replaced) = on_rings(&|_| true);
        layout::declare(&mut folded, &layout);
        let registers: Vec<_> = replaced.values().map(|it| it.registers).collect();
        let mut memories = is_hardware.then(|| hardware::memories(&folded, &registers));
        if is_hardware {
            hardware::add_pragmas(&mut folded, &registers, pragmas);
        }
        let ordered =
            if is_hardware { folded.clone() } else { on_rings(&|id| buffers.contains(&id.0)).0 };
        ordered.validate_rewritten()?;
        folded.validate_rewritten()?;
        let mut work_factor = 1.0;
        if self.recomputes() {
            let columns = work::of_columns(&grid.columns, budget)?;
            let done = plans.iter().map(|it| it.work(&columns)).fold(0, u128::saturating_add);
            work_factor = work::factor(done, work(&staged, budget)?);
        }
        let mut bytes = layout.bytes().saturating_add(graph.fixed_bytes());
        let mut fifos = Vec::new();
        if let Some(region) = &region {
            (fifos, folded) = region.with_streams(&folded, &grid, budget)?;
            let each = fifos.iter().map(Memory::of_fifo);
            bytes += each.clone().map(|it| it.banks * it.words * it.bits / 8).sum::<u128>();
            memories
                .iter_mut()
                .for_each(|all| all.extend(each.clone().filter(Memory::needs_blocks)));
        }
        let Layout { mut buffers, arenas } = layout;
        for buffer in &mut buffers {
            buffer.variable = replaced.get(&buffer.variable).map_or(buffer.variable, |it| it.lines);
        }
        Ok(Staged {
            schedule: self.clone(),
            ordered,
            folded,
            bytes,
            work_factor,
            memories,
            fifos,
            arenas,
            groups,
            buffers,
        })
    }
}
