//! Chooses the dimensions of time that are tiled.

use highwater_math::{Affine, Interval};
use highwater_model::{Budget, Fallback, Kernel, Refusal, Setting};
use highwater_polyhedral::{Context, Scheduler, Set};
use highwater_reorder::{Program, Sizes, Timing, for_most_sizes_within, notation};

use crate::{MAX_DIMENSIONS, Options, unsupported};

/// Statements that are tiled together. One with no dimensions runs as it is, with no buffers.
pub struct Band<'c> {
    pub depth: usize,
    pub items: Vec<Item<'c>>,
    /// The times of each dimension.
    pub ranges: Vec<Interval>,
}

/// Some runs of one statement.
pub struct Item<'c> {
    pub runs: Set<'c>,
    /// Their times in the band.
    pub band: Timing,
    /// Their order within a tile.
    pub order: Vec<Affine>,
}

impl<'c> Band<'c> {
    fn new(
        program: &Program<'c>,
        depth: usize,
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
            items,
            ranges: ranges.into_iter().map(|range| range.unwrap_or(Interval::new(0, 0))).collect(),
        })
    }
}

pub fn find<'c>(
    context: &'c Context,
    kernel: &Kernel,
    options: &Options,
) -> Result<(Program<'c>, Vec<Band<'c>>), Refusal> {
    if let Some(size) = kernel.sizes.iter().find(|size| size.value.is_none()) {
        return Err(Refusal::missing_size(size));
    }
    if let Some(stream) = kernel.variables.iter().find(|own| own.streamed) {
        return Err(unsupported(
            format!("tiles would take the stream `{}` out of order", stream.name),
            stream.span,
        )
        .with_help("let `highwater explore` give it a line buffer, or do not call it a stream")
        .about(Setting::Streams));
    }
    let mut program = Program::new(context, kernel, Sizes::Values)?;
    program.require_free_order()?;
    program.statements().iter().try_for_each(|it| it.require_movable(program.kernel()))?;
    program.privatize_scalars()?;
    let (program, bands) = match &options.schedule {
        Some(text) => given(program, text, options)?,
        None => automatic(program, kernel, options)?,
    };
    if bands.iter().all(|band| band.depth == 0 || band.items.is_empty()) {
        return Err(unsupported("the kernel has no loop to tile", kernel.span));
    }
    Ok((program, bands))
}

/// The leading dimensions of the user's schedule.
fn given<'c>(
    mut program: Program<'c>,
    text: &str,
    options: &Options,
) -> Result<(Program<'c>, Vec<Band<'c>>), Refusal> {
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
    let width = timings.iter().map(|own| own.time.len()).max().unwrap_or(0);
    let varies = |at: &usize| {
        timings.iter().any(|own| own.time.get(*at).is_some_and(|time| time.as_constant().is_none()))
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
            .find(|own| (own.statement, &own.guard) == (whole.statement, &whole.guard))?
            .clone();
        Some((whole, band))
    };
    let band =
        Band::new(&program, depth, program.timings().into_iter().filter_map(with_band).collect())?;
    Ok((program, vec![band]))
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

fn bands_of<'c>(program: &Program<'c>, options: &Options) -> Result<Vec<Band<'c>>, Refusal> {
    let band = |(whole, band): (Vec<Timing>, Vec<Timing>)| {
        let depth = deepest(program, &band, band.first().map_or(0, |own| own.time.len()), options)?;
        Band::new(program, depth, whole.into_iter().zip(band).collect())
    };
    program.nests().into_iter().map(band).collect()
}

/// A schedule with deep bands. On stencils, isl's scheduler is far quicker if the sizes are names.
fn permutable_schedule(kernel: &Kernel, budget: &Budget) -> Result<String, Refusal> {
    for_most_sizes_within(kernel, budget, |mut program| {
        program.privatize_scalars()?;
        let timings = program.find_schedule(Scheduler::Permutable)?;
        let parts: Vec<_> = timings.iter().map(|own| notation::timing(&program, own)).collect();
        Ok(format!("{{ {} }}", parts.join("; ")))
    })
}

/// The nests as they are written or, if that lets more dimensions be tiled, as isl's scheduler
/// skews, fuses and distributes them.
fn automatic<'c>(
    program: Program<'c>,
    kernel: &Kernel,
    options: &Options,
) -> Result<(Program<'c>, Vec<Band<'c>>), Refusal> {
    let most = options.dimensions.unwrap_or(MAX_DIMENSIONS);
    // Deep statements run most often, so their dimensions count first.
    let untiled = |bands: &[Band<'c>]| {
        let mut missing = [0; MAX_DIMENSIONS + 1];
        for (band, item) in
            bands.iter().flat_map(|band| band.items.iter().map(move |item| (band, item)))
        {
            let depth = item.runs.dimensions().min(most);
            missing[MAX_DIMENSIONS - depth] += depth.saturating_sub(band.depth);
        }
        missing
    };
    let as_written = bands_of(&program, options)?;
    if untiled(&as_written).iter().any(|&count| count > 0) {
        let rescheduled = || -> Result<_, Refusal> {
            let mut other = program.clone();
            other.reschedule(
                &program
                    .parse_schedule(&permutable_schedule(kernel, &program.context().budget())?)?,
            )?;
            let is_usable = other.scheduled_violation()?.is_none() && !other.needs_expansion()?;
            is_usable.then(|| Ok((bands_of(&other, options)?, other))).transpose()
        };
        let found = rescheduled()
            .inspect_err(|refusal| tracing::info!("the loops stay as written: {refusal}"));
        program.context().renew_work();
        if let Some((bands, other)) =
            found.optional()?.flatten().filter(|(bands, _)| untiled(bands) < untiled(&as_written))
        {
            return Ok((other, bands));
        }
    }
    Ok((program, as_written))
}
