//! Chooses the dimensions of time that are tiled.

use highwater_math::{Affine, Interval, Var};
use highwater_model::{Budget, Fallback, Kernel, Refusal, Setting, VariableId};
use highwater_polyhedral::{Context, Function, Scheduler, Set};
use highwater_reorder::{Program, Sizes, Timing, for_most_sizes_within, notation};

use crate::accumulators::{Promoted, promote};
use crate::{MAX_DIMENSIONS, Options, unsupported};

/// isl's scheduler gets one of so many parts of the budget.
const SCHEDULER_PARTS: u64 = 60;

/// A kernel in the order in which it is tiled.
pub struct Banded<'c> {
    pub program: Program<'c>,
    pub bands: Vec<Band<'c>>,
    /// The arrays that stand for accumulators. None of their values outlasts a strip.
    pub scratch: Vec<VariableId>,
}

/// Statements that are tiled together. One with no dimensions runs as it is, with no buffers.
pub struct Band<'c> {
    pub depth: usize,
    /// How many of its first dimensions always have the size 1.
    pub outer: usize,
    /// The first of those are the kernel's sizes that stay names. To a tile they are further origins.
    pub named: Vec<NamedSize>,
    pub items: Vec<Item<'c>>,
    /// The times of each dimension.
    pub ranges: Vec<Interval>,
}

/// A size of the kernel that has a range in the place of a value.
#[derive(Clone, Copy)]
pub struct NamedSize {
    pub least: i128,
    pub most: i128,
    pub typical: i128,
    /// Whether a buffer's extents are formulas in it, and do not provide for its maximum.
    pub is_in_formulas: bool,
}

/// Some runs of one statement.
#[derive(Clone)]
pub struct Item<'c> {
    pub runs: Set<'c>,
    /// Their times in the band.
    pub band: Timing,
    /// Their order within a tile.
    pub order: Vec<Affine>,
}

impl<'c> Band<'c> {
    /// The number of sizes that it takes.
    pub fn tiled(&self) -> usize {
        self.depth - self.outer
    }

    /// Whether several of its dimensions are skewed by more than 1. No iterator can then be
    /// eliminated from its sets, and projecting them takes minutes.
    pub fn is_steep(&self) -> bool {
        let is_skewed = |time: &&Affine| time.terms().iter().any(|(_, factor)| factor.abs() > 1);
        self.items.iter().any(|item| item.band.time.iter().filter(is_skewed).count() > 1)
    }

    /// The size of each of its dimensions, in a tiling with `sizes`.
    pub fn sizes<T: Clone + From<i128>>(&self, sizes: &[T]) -> Vec<T> {
        with_outer(self.outer, &sizes[..self.tiled()])
    }

    /// Puts the parameters of `program` before its dimensions.
    fn name_sizes(&mut self, program: &Program<'c>) {
        let kernel = program.kernel();
        for (at, &size) in program.parameters().iter().enumerate() {
            let Some(range) = kernel[size].range else { continue };
            self.items.iter_mut().for_each(|item| item.band.time.insert(at, Affine::var(Var(at))));
            self.ranges.insert(at, range.interval());
            self.named.push(NamedSize {
                least: range.least,
                most: range.most,
                typical: range.typical,
                is_in_formulas: kernel[size].compile_time || !range.has_maximum,
            });
            (self.depth, self.outer) = (self.depth + 1, self.outer + 1);
        }
    }

    /// What no time of `dimension` is above or, if `sign` is -1, below, in terms of the parameters.
    pub fn end(
        &self,
        program: &Program<'c>,
        dimension: usize,
        sign: i128,
    ) -> Result<Affine, Refusal> {
        let (first, context) = (self.named.len(), program.context());
        let mut times = Set::empty(context, first + 1);
        for Item { runs, band, .. } in &self.items {
            let forms = [&band.time[..first], &band.time[dimension..=dimension]].concat();
            times =
                times.union(&runs.image(&Function::new(context, runs.dimensions(), &forms)?)?)?;
        }
        Ok(extreme(program, &times, &Affine::var(Var(first)), sign)?)
    }

    fn new(
        program: &Program<'c>,
        (outer, depth): (usize, usize),
        timings: Vec<(Timing, Timing)>,
    ) -> Result<Self, Refusal> {
        let (mut items, mut ranges) = (Vec::new(), vec![None; depth]);
        for (whole, mut band) in timings {
            let runs = program.statements()[whole.statement].domain.restrict(&whole.guard)?;
            band.time.resize(depth, Affine::default());
            for (range, time) in ranges.iter_mut().zip(&band.time) {
                *range = runs.range(time)?.into_iter().chain(*range).reduce(Interval::hull);
            }
            items.extend((!runs.is_empty()?).then_some(Item { runs, band, order: whole.time }));
        }
        Ok(Self {
            depth,
            outer,
            named: Vec::new(),
            items,
            ranges: ranges.into_iter().map(|range| range.unwrap_or(Interval::new(0, 0))).collect(),
        })
    }
}

/// The greatest of `time` over `points` or, if `sign` is -1, the least. With parameters it is a bound.
fn extreme(
    program: &Program<'_>,
    points: &Set<'_>,
    time: &Affine,
    sign: i128,
) -> highwater_polyhedral::Result<Affine> {
    Ok(points
        .upper_bound(&time.times(sign)?, &program.typical_sizes())?
        .unwrap_or_default()
        .times(sign)?)
}

/// `sizes` after a 1 for each of the `outer` dimensions.
pub fn with_outer<T: Clone + From<i128>>(outer: usize, sizes: &[T]) -> Vec<T> {
    std::iter::repeat_n(1.into(), outer).chain(sizes.iter().cloned()).collect()
}

pub fn find<'c>(
    context: &'c Context,
    kernel: &Kernel,
    options: &Options,
) -> Result<Banded<'c>, Refusal> {
    if let Some(stream) = kernel.variables.iter().find(|variable| variable.streamed) {
        return Err(unsupported(
            format!("tiles would take the stream `{}` out of order", stream.name),
            stream.span,
        )
        .with_help("let `highwater explore` give it a line buffer, or do not call it a stream")
        .about(Setting::Streams));
    }
    let program = movable(context, kernel)?;
    let mut banded = match &options.schedule {
        Some(text) => given(program, text, options)?,
        None => automatic(program, kernel, options)?,
    };
    if banded.bands.iter().all(|band| band.depth == 0 || band.items.is_empty()) {
        return Err(unsupported("the kernel has no loop to tile", kernel.span));
    }
    banded.bands.iter_mut().for_each(|band| band.name_sizes(&banded.program));
    Ok(banded)
}

fn movable<'c>(context: &'c Context, kernel: &Kernel) -> Result<Program<'c>, Refusal> {
    let mut program = Program::new(context, kernel, Sizes::Values)?;
    program.require_free_order()?;
    program.statements().iter().try_for_each(|it| it.require_movable(program.kernel()))?;
    program.privatize_scalars()?;
    Ok(program)
}

/// The leading dimensions of the user's schedule.
fn given<'c>(
    mut program: Program<'c>,
    text: &str,
    options: &Options,
) -> Result<Banded<'c>, Refusal> {
    let timings = program.parse_schedule(text)?;
    program.reschedule(&timings)?;
    let illegal = |what: &str, broken: highwater_model::Diagnostic| {
        unsupported(format!("{what} is illegal. It breaks {}", broken.message), broken.span)
    };
    if let Some(broken) = program.violation()? {
        return Err(illegal("the schedule", broken));
    }
    if program.needs_expansion()? {
        return Err(unsupported(
            "the schedule interleaves the values of a scalar",
            program.kernel().span,
        )
        .with_help("`transform` can expand it first"));
    }
    let width = timings.iter().map(|timing| timing.time.len()).max().unwrap_or(0);
    let varies = |at: &usize| {
        timings
            .iter()
            .any(|timing| timing.time.get(*at).is_some_and(|time| time.as_constant().is_none()))
    };
    let depth = match options.dimensions {
        Some(depth) if depth > width => {
            return Err(unsupported(
                format!("there are {depth} sizes, and the schedule has {width} dimensions"),
                Default::default(),
            ));
        }
        Some(depth) => depth,
        None => deepest(
            &program,
            &timings,
            (0..width).rfind(varies).map_or(0, |last| last + 1),
            options,
        )?,
    };
    if let Some(broken) = program.obstacle_to_tiling(&timings, options.untiled, depth)? {
        return Err(illegal("this tiling", broken)
            .with_help("skew the schedule, or leave it out to have a band found"));
    }
    let with_band = |whole: Timing| {
        let band = timings
            .iter()
            .find(|timing| (timing.statement, &timing.guard) == (whole.statement, &whole.guard))?
            .clone();
        Some((whole, band))
    };
    let band = Band::new(
        &program,
        (0, depth),
        program.timings().into_iter().filter_map(with_band).collect(),
    )?;
    Ok(Banded { program, bands: vec![band], scratch: Vec::new() })
}

/// The greatest number of leading dimensions, up to `most`, that can be tiled.
fn deepest(
    program: &Program<'_>,
    band: &[Timing],
    most: usize,
    options: &Options,
) -> Result<usize, Refusal> {
    let mut depth = most.min(options.dimensions.unwrap_or(MAX_DIMENSIONS));
    while depth > 1 && program.obstacle_to_tiling(band, options.untiled, depth)?.is_some() {
        depth -= 1;
    }
    Ok(depth)
}

/// The number of outer dimensions and of all dimensions, if `band` has several that can be tiled
/// inside loops that stay as they are.
fn behind_outer_loops(
    program: &Program<'_>,
    band: &[Timing],
    most: usize,
    options: &Options,
) -> Result<Option<(usize, usize)>, Refusal> {
    let wanted = options.dimensions.unwrap_or(MAX_DIMENSIONS);
    for outer in (1..most).filter(|_| options.untiled == 0) {
        for depth in (outer + 2..=most.min(outer + wanted).min(MAX_DIMENSIONS)).rev() {
            if program.obstacle_to_tiling(band, outer, depth)?.is_none() {
                return Ok(Some((outer, depth)));
            }
        }
    }
    Ok(None)
}

/// For each nest, the loops that all its statements share.
fn bands_of<'c>(program: &Program<'c>, options: &Options) -> Result<Vec<Band<'c>>, Refusal> {
    let band = |(whole, band): (Vec<Timing>, Vec<Timing>)| {
        let depth = deepest(program, &band, shared_loops(&band), options)?;
        Band::new(program, (0, depth), whole.into_iter().zip(band).collect())
    };
    program.nests().into_iter().map(band).collect()
}

fn shared_loops(band: &[Timing]) -> usize {
    band.first().map_or(0, |timing| timing.time.len())
}

/// For each nest as written, the loops of its deepest statement, if more can be tiled that way. A
/// statement outside one of those joins its first tile or its last. A band stops at the loop that
/// adds to one of the `scratch` arrays, so that a strip has the whole sum.
fn sunk_bands<'c>(
    program: &Program<'c>,
    scratch: &[VariableId],
    options: &Options,
) -> Result<Option<Vec<Band<'c>>>, Refusal> {
    let mut bands = bands_of(program, options)?;
    for (band, (whole, _)) in bands.iter_mut().zip(program.nests()) {
        let statement = |timing: &Timing| &program.statements()[timing.statement];
        let loops = |timing: &Timing| statement(timing).iterators.len();
        let Some(deepest_leaf) = whole.iter().max_by_key(|timing| loops(timing)) else { continue };
        let is_used =
            |id: &&VariableId| whole.iter().any(|it| statement(it).reference(Some(**id)).is_some());
        let limit =
            scratch.iter().filter(is_used).map(|&id| program.kernel()[id].extents.len() + 1).min();
        let most = loops(deepest_leaf).min(limit.unwrap_or(usize::MAX));
        let mut sunk = whole.clone();
        for timing in &mut sunk {
            let (is_before, depth) = (timing.statement < deepest_leaf.statement, loops(timing));
            timing.time =
                timing.time.iter().skip(1).step_by(2).take(depth.min(most)).cloned().collect();
            for level in depth..most {
                let (runs, time) =
                    (&statement(deepest_leaf).domain, &deepest_leaf.time[2 * level + 1]);
                timing.time.push(extreme(program, runs, time, if is_before { -1 } else { 1 })?);
            }
        }
        let depth = deepest(program, &sunk, most, options)?;
        if depth > band.depth {
            *band = Band::new(program, (0, depth), whole.into_iter().zip(sunk).collect())?;
        } else if limit.is_some() {
            return Ok(None);
        }
    }
    Ok(Some(bands))
}

/// A schedule with deep bands. On stencils, isl's scheduler is far quicker if the sizes are names.
fn permutable_schedule(kernel: &Kernel, budget: &Budget) -> Result<String, Refusal> {
    let work = budget.left() / SCHEDULER_PARTS;
    for_most_sizes_within(kernel, budget, |mut program| {
        program.privatize_scalars()?;
        let timings = program.find_schedule_within(Scheduler::Permutable, work)?;
        let parts: Vec<_> =
            timings.iter().map(|timing| notation::timing(&program, timing)).collect();
        Ok(format!("{{ {} }}", parts.join("; ")))
    })
}

/// `program` as isl's scheduler skews, fuses and distributes it, unless that expands a scalar.
fn rescheduled<'c>(
    program: &Program<'c>,
    kernel: &Kernel,
    options: &Options,
) -> Result<Option<Banded<'c>>, Refusal> {
    let schedule = permutable_schedule(kernel, &program.context().budget())?;
    let mut program = program.clone();
    program.reschedule(&program.parse_schedule(&schedule)?)?;
    if program.scheduled_violation()?.is_some() || program.needs_expansion()? {
        return Ok(None);
    }
    Ok(Some(Banded { bands: bands_of(&program, options)?, program, scratch: Vec::new() }))
}

/// `kernel` in its order as written, with its accumulators in arrays, if it has any.
fn accumulating<'c>(
    context: &'c Context,
    kernel: &Kernel,
    options: &Options,
) -> Result<Option<Banded<'c>>, Refusal> {
    let Some(Promoted { kernel, scratch }) = promote(kernel) else { return Ok(None) };
    let program = movable(context, &kernel)?;
    let bands = sunk_bands(&program, &scratch, options)?;
    Ok(bands.map(|bands| Banded { program, bands, scratch }))
}

/// The dimensions that are not tiled, by the depth of their statements. Deep statements run most
/// often, so theirs count first.
fn untiled(
    Banded { bands, program, .. }: &Banded<'_>,
    options: &Options,
) -> [usize; MAX_DIMENSIONS + 1] {
    let mut missing = [0; MAX_DIMENSIONS + 1];
    for band in bands {
        for item in &band.items {
            let depth = (item.runs.dimensions() - program.parameters().len())
                .min(options.dimensions.unwrap_or(MAX_DIMENSIONS));
            missing[MAX_DIMENSIONS - depth] += depth.saturating_sub(band.depth);
        }
    }
    missing
}

/// The nests as they are written, or the first other form of them that lets most dimensions be tiled.
fn automatic<'c>(
    program: Program<'c>,
    kernel: &Kernel,
    options: &Options,
) -> Result<Banded<'c>, Refusal> {
    let context = program.context();
    let forms: [&dyn Fn() -> _; 2] =
        [&|| rescheduled(&program, kernel, options), &|| accumulating(context, kernel, options)];
    let mut best = Banded {
        bands: bands_of(&program, options)?,
        program: program.clone(),
        scratch: Vec::new(),
    };
    for form in forms {
        let missing = untiled(&best, options);
        if missing.iter().any(|&count| count > 0) {
            let found = form().inspect_err(|refusal| tracing::info!("no other band: {refusal}"));
            context.renew_work();
            let better = found.optional()?.flatten().filter(|it| untiled(it, options) < missing);
            best = better.unwrap_or(best);
        }
    }
    for (band, (whole, shared)) in best.bands.iter_mut().zip(best.program.nests()) {
        if band.depth == 1
            && let Some(dimensions) =
                behind_outer_loops(&best.program, &shared, shared_loops(&shared), options)?
        {
            *band = Band::new(&best.program, dimensions, whole.into_iter().zip(shared).collect())?;
        }
    }
    Ok(best)
}
