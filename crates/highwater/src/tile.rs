//! Tiling for a scratchpad.

use highwater_model::{Budget, Cause, Expr, Fallback, Kernel, Refusal, Span};
use highwater_polyhedral::Context;
pub use highwater_tile::Budget as Capacity;
use highwater_tile::{Choice, SymbolicTiling, Tiler, Tiling};
use schemars::JsonSchema;
use serde::Serialize;

use crate::map::{formula, with_extremes};
use crate::plot::svg::{Series, lines};
use crate::rewrite::{Output, Rewrite};
use crate::symbolic::{Family, Validity};
use crate::units::bytes;
use crate::{Outcome, Plot, Source};

/// A longer trade-off is thinned to this many points for a person.
const POINTS_SHOWN: usize = 12;

/// The options of [`tile`]. It needs sizes, a capacity, or both.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The tile's sides: all numbers, or all names, which become macros.
    pub sizes: Vec<String>,
    /// The room for the buffers. With no sizes, those with least traffic that fit are chosen.
    pub capacity: Option<Capacity>,
    /// A time for each statement, whose leading dimensions are tiled. The default is a band that is found.
    pub schedule: Option<String>,
    /// Whether the transfers of the neighbouring tiles overlap each tile's computation.
    pub double_buffer: bool,
    /// Whether each strip is a dataflow region, whose processes load, compute and store. The
    /// result is C++, and its FIFOs count as storage.
    pub processes: bool,
    /// Whether strips that do not depend on each other run on threads, each with its own buffers.
    pub parallel: bool,
    /// What it costs to start a transfer, in elements. A search then tries other shapes of tile too.
    pub burst_cost: Option<u64>,
    /// The kernel's sizes that stay names, so that the C holds for a range of each.
    pub symbolic: Vec<String>,
    /// The texts to make, if the buffers fit.
    pub output: Output,
}

/// A number, or what stands for one when the sizes are names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Amount {
    /// A count.
    Number(u128),
    /// A name, or a set in isl's notation.
    Text(String),
    /// A C expression in the names of the sizes.
    #[serde(serialize_with = "in_c")]
    #[schemars(with = "String")]
    Formula {
        /// As C.
        c: String,
        /// With `min` and `max`, for a person.
        readable: String,
    },
}

fn in_c<S: serde::Serializer>(c: &str, _: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(c)
}

/// The result of `tile`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tiled {
    /// The sides of a tile.
    pub sizes: Vec<Amount>,
    /// For each statement, the times that are tiled, in isl's notation.
    pub band: Vec<String>,
    /// Whether transfers overlap the computation.
    pub double_buffer: bool,
    /// What all buffers take.
    pub bytes: Amount,
    /// The elements that are loaded or stored; null if the sizes are names.
    pub traffic: Option<u128>,
    /// The contiguous runs that those make, if starting one has a cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bursts: Option<u128>,
    /// If threads are wanted, for each band the dimension whose tiles run at once, from 0, or null.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parallel_dimensions: Vec<Option<usize>>,
    /// One for each array.
    pub buffers: Vec<Buffer>,
    /// Whether the buffers fit in the capacity, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits: Option<bool>,
    /// The memory blocks that they take, if the capacity is in blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<u128>,
    /// The sizes that no others beat in both storage and traffic.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trade_off: Vec<Point>,
    /// Whether a search for the sizes ended before any limit, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
    /// The kernel's sizes for which it holds, if they stay names.
    #[serde(flatten)]
    pub validity: Option<Validity>,
    /// The tiled kernel, if a text is asked for and the buffers fit.
    #[serde(flatten)]
    pub rewrite: Option<Rewrite>,
}

/// The local copy of an array.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Buffer {
    /// The name of the array.
    pub name: String,
    /// The elements that it has room for.
    pub cells: Amount,
    /// The elements that are loaded. With sizes that are names, the set that one tile loads.
    pub loads: Amount,
    /// The same for stores.
    pub stores: Amount,
    /// Its extents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moduli: Vec<i128>,
    /// Those of each further window, where references that lie far apart have their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_windows: Vec<Vec<i128>>,
}

/// One choice of sizes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Point {
    /// The sides of a tile.
    pub sizes: Vec<i128>,
    /// What all buffers take.
    pub bytes: u128,
    /// The elements that are loaded or stored.
    pub traffic: u128,
}

/// Tiles the loops, sizes the local buffers, counts the traffic, and writes the transfers.
pub fn tile(source: &Source, options: &Options, budget: &Budget) -> crate::Result<Outcome<Tiled>> {
    let (names, part) = (source.named_sizes(&options.symbolic), &budget.for_stage("tiling"));
    if !names.is_empty() {
        return source.run_for_ranges(&names, budget, |input, family| {
            let mut options = options.clone();
            if options.sizes.is_empty() {
                let choosing = Options { output: Output::default(), ..options.clone() };
                let chosen =
                    find_tiles(&family.instance(&family.kernel), &choosing, None, part)?.0.sizes;
                options.sizes = chosen
                    .iter()
                    .filter_map(|it| {
                        if let Amount::Number(size) = it { Some(size.to_string()) } else { None }
                    })
                    .collect();
            }
            let (mut tiled, kernel) = find_tiles(&family.kernel, &options, Some(family), part)?;
            tiled.rewrite =
                kernel.map(|kernel| family.write(input, kernel, options.output)).transpose()?;
            Ok(tiled)
        });
    }
    source.for_rewriting().run(&[], budget, |input| {
        let (mut tiled, kernel) = find_tiles(&input.kernel, options, None, part)?;
        tiled.rewrite =
            kernel.map(|kernel| Rewrite::new(input, kernel, options.output)).transpose()?;
        Ok(tiled)
    })
}

/// The result, and the rewritten kernel if that is wanted and fits. `family` is that of `kernel`,
/// if its sizes stay names.
fn find_tiles(
    kernel: &Kernel,
    options: &Options,
    family: Option<&Family>,
    budget: &Budget,
) -> Result<(Tiled, Option<Kernel>), Refusal> {
    let Options { sizes, capacity, output, .. } = options;
    let numbers: Vec<i128> = sizes.iter().filter_map(|size| size.trim().parse().ok()).collect();
    let is_symbolic = numbers.len() < sizes.len();
    let refuse = |message: &str| Err(Refusal::new(Cause::Unsupported, message, Span::default()));
    if sizes.is_empty() && capacity.is_none() {
        return refuse("tiling needs sizes, or a capacity to choose them for");
    }
    if is_symbolic && (!numbers.is_empty() || capacity.is_some()) {
        return refuse("tile sizes are all numbers or all names, and a budget needs numbers");
    }
    if is_symbolic && (options.processes || options.burst_cost.is_some()) {
        return refuse("processes and bursts need tile sizes that are numbers");
    }
    let mut band = highwater_tile::Options::default();
    (band.processes, band.parallel) = (options.processes, options.parallel);
    band.burst_cost = options.burst_cost.unwrap_or(0);
    (band.schedule, band.double_buffer) = (options.schedule.clone(), options.double_buffer);
    band.dimensions = Some(sizes.len()).filter(|&count| count > 0);
    band.untiled = numbers.iter().take_while(|&&size| size == 1).count();
    band.only_sizes = Some(numbers.clone()).filter(|sizes| !sizes.is_empty());
    let context = Context::within(budget)?;
    let mut tiler = Tiler::new(&context, kernel, &band)?;
    if is_symbolic {
        let tiling = tiler.symbolic(sizes)?;
        let rewritten = output.is_wanted().then(|| tiler.rewrite_symbolically(&tiling));
        return Ok((
            Tiled::symbolic(&tiler, &tiling, options).with_threads(&tiler, options)?,
            rewritten.transpose()?,
        ));
    }
    let (tiling, trade_off, complete) = match capacity.filter(|_| numbers.is_empty()) {
        Some(capacity) => {
            let mut choice = tiler.choose(capacity)?;
            // If all that an outer loop touches fits, nothing need move twice.
            if tiler.has_outer_loops() {
                band.dimensions = Some(1);
                let plain = Tiler::new(&context, kernel, &band)?;
                let other = plain.choose(capacity)?;
                if other.fits && (!choice.fits || other.best.traffic() <= choice.best.traffic()) {
                    (tiler, choice) = (plain, other);
                }
            }
            if options.burst_cost.is_some() && options.schedule.is_none() {
                (tiler, choice) = cheapest_shape(&context, tiler, choice, capacity)?;
            }
            (choice.best, choice.trade_off, Some(choice.is_complete))
        }
        None => (tiler.tiling(&numbers)?, Vec::new(), None),
    };
    let point = |tiling: Tiling| Point {
        traffic: tiling.traffic(),
        bytes: tiling.bytes,
        sizes: tiling.sizes,
    };
    let tiled = Tiled {
        trade_off: trade_off.into_iter().map(point).collect(),
        complete,
        validity: family
            .map(|it| tiler.bytes_formula(&tiling.sizes).map(|bytes| it.validity(&bytes)))
            .transpose()?,
        bursts: options.burst_cost.map(|_| tiler.bursts(&tiling.sizes)).transpose()?,
        ..Tiled::concrete(&tiler, &tiling, options).with_threads(&tiler, options)?
    };
    let is_written = output.is_wanted() && tiled.fits != Some(false);
    Ok((tiled, is_written.then(|| tiler.rewrite(&tiling.sizes)).transpose()?))
}

/// `choice`, or that of another shape of tile if its transfers cost less.
fn cheapest_shape<'c>(
    context: &Context,
    tiler: Tiler<'c>,
    mut choice: Choice,
    capacity: Capacity,
) -> Result<(Tiler<'c>, Choice), Refusal> {
    /// Each shape gets one of so many parts of the budget.
    const SHAPE_PARTS: usize = 8;

    let (mut best, mut least) = (None, (!choice.fits, tiler.transfer_cost(&choice.best)?));
    for shape in tiler.other_shapes() {
        let attempt = || {
            let reshaped = tiler.reshaped(&shape)?;
            let other = reshaped.choose(capacity)?;
            Ok::<_, Refusal>(((!other.fits, reshaped.transfer_cost(&other.best)?), reshaped, other))
        };
        match context
            .spending(&context.budget().share(SHAPE_PARTS).for_search(), attempt)
            .optional()?
        {
            Some((cost, reshaped, mut other)) if cost < least => {
                other.is_complete &= choice.is_complete;
                (least, best, choice) = (cost, Some(reshaped), other);
            }
            Some((.., other)) => choice.is_complete &= other.is_complete,
            None => choice.is_complete = false,
        }
    }
    Ok((best.unwrap_or(tiler), choice))
}

impl Tiled {
    fn with_threads(mut self, tiler: &Tiler<'_>, options: &Options) -> Result<Self, Refusal> {
        if options.parallel {
            self.parallel_dimensions = tiler.parallel_dimensions()?;
            if self.parallel_dimensions.iter().all(Option::is_none) {
                let message =
                    "each strip of tiles depends on one before it, so none can run at once";
                return Err(Refusal::new(Cause::Unsupported, message, tiler.kernel().span));
            }
        }
        Ok(self)
    }

    fn new(
        tiler: &Tiler<'_>,
        options: &Options,
        sizes: Vec<Amount>,
        bytes: Amount,
        buffers: Vec<Buffer>,
    ) -> Self {
        Self {
            sizes,
            band: tiler.bands(),
            double_buffer: options.double_buffer,
            bytes,
            traffic: None,
            bursts: None,
            parallel_dimensions: Vec::new(),
            buffers,
            fits: None,
            blocks: None,
            trade_off: Vec::new(),
            complete: None,
            validity: None,
            rewrite: None,
        }
    }

    fn concrete(tiler: &Tiler<'_>, tiling: &Tiling, options: &Options) -> Self {
        let buffers = tiling.buffers.iter().map(|buffer| Buffer {
            name: tiler.kernel()[buffer.variable].name.clone(),
            cells: Amount::Number(buffer.cells),
            loads: Amount::Number(buffer.loads),
            stores: Amount::Number(buffer.stores),
            moduli: buffer.moduli.clone(),
            other_windows: buffer.other_windows.clone(),
        });
        let sizes = tiling.sizes.iter().map(|size| Amount::Number(size.unsigned_abs())).collect();
        let in_blocks =
            options.capacity.filter(|capacity| matches!(capacity, Capacity::Blocks { .. }));
        Self {
            traffic: Some(tiling.traffic()),
            fits: options.capacity.map(|capacity| tiler.cost(tiling, capacity) <= capacity.limit()),
            blocks: in_blocks.map(|capacity| tiler.cost(tiling, capacity)),
            ..Self::new(tiler, options, sizes, Amount::Number(tiling.bytes), buffers.collect())
        }
    }

    fn symbolic(tiler: &Tiler<'_>, tiling: &SymbolicTiling, options: &Options) -> Self {
        let kernel = &tiling.kernel;
        let amount = |expr: &Expr| Amount::Formula {
            c: formula(kernel, expr.clone()),
            readable: formula(kernel, with_extremes(expr.clone())),
        };
        let buffers = tiling.buffers.iter().map(|buffer| Buffer {
            name: kernel[buffer.variable].name.clone(),
            cells: amount(&buffer.cells),
            loads: Amount::Text(buffer.loads.join("; ")),
            stores: Amount::Text(buffer.stores.join("; ")),
            moduli: Vec::new(),
            other_windows: Vec::new(),
        });
        let sizes = tiling.sizes.iter().map(|&size| Amount::Text(kernel[size].name.clone()));
        Self::new(tiler, options, sizes.collect(), amount(&tiling.bytes), buffers.collect())
    }

    /// Evenly spaced points of the trade-off, with both its ends.
    pub(crate) fn thinned_trade_off(&self) -> impl Iterator<Item = &Point> {
        let (points, count) = (&self.trade_off, self.trade_off.len().min(POINTS_SHOWN));
        (0..count).map(move |step| &points[step * (points.len() - 1) / (count - 1).max(1)])
    }
}

impl Outcome<Tiled> {
    /// The trade-off of storage against traffic.
    pub fn plot(&self) -> Plot {
        let (labels, values): (Vec<_>, Vec<_>) =
            self.thinned_trade_off().map(|point| (bytes(point.bytes), point.traffic)).unzip();
        let title = format!("{}: elements moved", self.kernel.name);
        let picture =
            lines(&title, ("storage", &labels), &[Series { name: "traffic".into(), values }]);
        let rows = self.trade_off.iter().map(|point| {
            vec![sides(&point.sizes), point.bytes.to_string(), point.traffic.to_string()]
        });
        let header = ["sizes", "bytes", "traffic"].map(String::from).into();
        Plot { picture, rows: std::iter::once(header).chain(rows).collect() }
    }
}

pub(crate) fn sides(sizes: &[i128]) -> String {
    sizes.iter().map(i128::to_string).collect::<Vec<_>>().join(" x ")
}
