//! Tiles a loop kernel for a scratchpad: loads, stores, local buffers and double buffering.
//!
//! The method is that of Darte and Isoard (2015), "Exact and approximated data-reuse optimizations
//! for tiling with parametric sizes". A [`Tiler`] finds the bands of a kernel and the sets of a
//! tile at any place and of any size. From those it sizes the buffers, counts the traffic,
//! searches for sizes under a budget, and rewrites the kernel.
//!
//! ```
//! use highwater_model::{BinaryOp, Builder, Expr, Scope, Type};
//! use highwater_polyhedral::Context;
//! use highwater_tile::{Options, Tiler};
//!
//! let mut builder = Builder::new("product");
//! let [a, b, c] = ["A", "B", "C"].map(|name| builder.array(name, Type::DOUBLE, [64, 64], Scope::Parameter));
//! builder.for_range("i", 0, 64, |builder, i| {
//!     builder.for_range("j", 0, 64, |builder, j| {
//!         builder.for_range("k", 0, 64, |builder, k| {
//!             let term = Expr::from(a.at([i.clone(), k.clone()])) * b.at([k, j.clone()]);
//!             builder.update(c.at([i, j]), BinaryOp::Add, term);
//!         });
//!     });
//! });
//!
//! let context = Context::new()?;
//! let tiler = Tiler::new(&context, &builder.finish()?, &Options::default())?;
//! let buffers = tiler.tiling(&[16, 8, 4])?.buffers;
//! assert_eq!(buffers.iter().map(|buffer| buffer.cells).collect::<Vec<_>>(), [64, 32, 128]);
//! assert_eq!((buffers[2].loads, buffers[2].stores), (4096, 4096));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod accumulators;
mod bands;
mod budget;
mod buffers;
mod bursts;
mod derive;
mod differences;
mod formulas;
mod listing;
mod rewrite;
mod sets;
mod shapes;
mod windows;

use bands::{Band, Banded};
pub use budget::{Budget, Choice};
pub use buffers::{Buffer, Tiling};
pub use formulas::{SymbolicBuffer, SymbolicTiling};
use highwater_model::{Cause, Kernel, Refusal};
use highwater_polyhedral::Context;
use highwater_reorder::Program;
use sets::{ArraySets, Slot};
use shapes::Shapes;

/// A tile may have this many dimensions.
pub const MAX_DIMENSIONS: usize = 8;

/// A tile's side may be this long.
pub const MAX_SIZE: i128 = 1 << 30;

/// How to tile.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A schedule in isl's notation, whose leading dimensions are tiled. Without one, bands are found.
    pub schedule: Option<String>,
    /// The number of dimensions to tile. Without one, it is all that can be.
    pub dimensions: Option<usize>,
    /// How many of the first sizes will be 1. Dependences that those carry do not stand in the way.
    pub untiled: usize,
    /// Whether transfers overlap the computation.
    pub double_buffer: bool,
    /// The only sizes that will be asked for, if they are known. Their sets cost far less.
    pub only_sizes: Option<Vec<i128>>,
    /// Whether loading, computing and storing are processes of a dataflow region, for each strip.
    /// The sizes must be numbers, and the result is C++ that can only be printed.
    pub processes: bool,
    /// Whether strips that do not depend on each other run on threads.
    pub parallel: bool,
    /// What it costs to start a transfer, in elements that could be moved meanwhile.
    pub burst_cost: u64,
}

/// A kernel that is ready to be tiled with any sizes.
pub struct Tiler<'c> {
    program: Program<'c>,
    bands: Vec<Band<'c>>,
    /// For each band, the arrays that it keeps in buffers.
    arrays: Vec<Vec<ArraySets<'c>>>,
    shapes: Shapes,
    /// Whether an accumulator needs its whole sum in one strip.
    has_scratch: bool,
    options: Options,
}

impl<'c> Tiler<'c> {
    /// Refuses a tiling that would break a dependence, with that dependence. A size of `kernel` may
    /// have a [range](highwater_model::Size::range) in the place of a value; figures are then for its typical one.
    pub fn new(context: &'c Context, kernel: &Kernel, options: &Options) -> Result<Self, Refusal> {
        if options.dimensions.is_some_and(|count| !(1..=MAX_DIMENSIONS).contains(&count)) {
            return Err(unsupported(
                format!("a tile has from 1 to {MAX_DIMENSIONS} dimensions"),
                kernel.span,
            ));
        }
        if let Some(size) =
            kernel.sizes.iter().find(|size| size.value.is_none() && size.range.is_none())
        {
            return Err(Refusal::missing_size(size));
        }
        let has_names = kernel.sizes.iter().any(|size| size.value.is_none());
        if has_names
            && (options.only_sizes.is_none()
                || options.processes
                || options.parallel
                || options.burst_cost > 0)
        {
            let message = "for a range of sizes, a tile's sides are numbers, and it has no processes, threads or bursts";
            return Err(unsupported(message, kernel.span));
        }
        if options.processes && (options.double_buffer || options.parallel) {
            return Err(unsupported(
                "processes overlap by their FIFOs, and take no threads or second buffers",
                kernel.span,
            ));
        }
        let (kernel, shapes) =
            if has_names { (kernel.clone(), Shapes::default()) } else { Shapes::recover(kernel) };
        let Banded { program, bands, scratch } = bands::find(context, &kernel, options)?;
        let arrays = bands.iter().map(|band| sets::of_band(&program, band, &scratch, options));
        let arrays = arrays.collect::<Result<_, _>>()?;
        Ok(Self {
            program,
            bands,
            arrays,
            shapes,
            has_scratch: !scratch.is_empty(),
            options: options.clone(),
        })
    }

    /// The number of sizes that a tiling takes. A band with fewer dimensions uses the first.
    pub fn dimensions(&self) -> usize {
        self.bands.iter().map(Band::tiled).max().unwrap_or(0)
    }

    /// Whether some band lies inside loops that are not tiled, so that each of their iterations
    /// transfers its data anew.
    pub fn has_outer_loops(&self) -> bool {
        self.bands.iter().any(|band| band.outer > band.named.len())
    }

    /// The kernel that the buffers' variables belong to.
    pub fn kernel(&self) -> &Kernel {
        self.program.kernel()
    }

    /// For each statement of a band, its name and the times that are tiled, in isl's notation.
    pub fn bands(&self) -> Vec<String> {
        let items = self.bands.iter().filter(|band| band.tiled() > 0).flat_map(|band| &band.items);
        let text = |item: &bands::Item<'_>| {
            let mut timing = item.band.clone();
            timing.time.drain(..self.program.parameters().len());
            highwater_reorder::notation::timing(&self.program, &timing)
        };
        items.map(text).collect()
    }

    /// What has a buffer, in the kernel's order.
    fn buffered(&self) -> Vec<Slot> {
        let all: std::collections::BTreeSet<_> =
            self.arrays.iter().flatten().map(ArraySets::slot).collect();
        all.into_iter().collect()
    }

    /// How often the cells of `slot` are needed: for its buffer, and for each of its FIFOs.
    fn copies(&self, slot: Slot) -> u128 {
        let has_fifo =
            |&side: &usize| self.options.processes && self.uses(slot).any(|it| it.transfers[side]);
        1 + (0..2).filter(has_fifo).count() as u128
    }

    /// The sets of `slot` in each band that uses it.
    fn uses(&self, slot: Slot) -> impl Iterator<Item = &ArraySets<'c>> {
        self.arrays.iter().flatten().filter(move |sets| sets.slot() == slot)
    }
}

fn unsupported(message: impl Into<String>, span: highwater_model::Span) -> Refusal {
    Refusal::new(Cause::Unsupported, message, span)
}
