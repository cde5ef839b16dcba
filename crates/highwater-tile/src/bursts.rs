//! What it costs to start transfers, and the shapes of tile among which that cost is least.

use highwater_math::{Affine, Interval};
use highwater_model::Refusal;

use crate::bands::{Band, Item};
use crate::sets::{self, at_sizes};
use crate::{Budget, Tiler, Tiling};

impl<'c> Tiler<'c> {
    /// The contiguous runs of elements that all tiles of `sizes` load or store.
    pub fn bursts(&self, sizes: &[i128]) -> Result<u128, Refusal> {
        self.require_sizes(sizes)?;
        let mut count = 0_u128;
        for sets in self.arrays.iter().flatten() {
            let exact = sets.exact()?;
            for moved in [&exact.loads, &exact.stores] {
                self.program.context().renew_work();
                let elements = moved.set(|set| at_sizes(set, &sets.sizes(sizes), true))?;
                // A run starts where the element before is not moved.
                let following = sets::following(&elements)?;
                count = count.saturating_add(elements.subtract(&following)?.simplified()?.size()?);
            }
        }
        Ok(count)
    }

    /// The traffic of `tiling`, and the cost of starting its bursts.
    pub fn transfer_cost(&self, tiling: &Tiling) -> Result<u128, Refusal> {
        let starts = match self.options.burst_cost {
            0 => 0,
            each => self.bursts(&tiling.sizes)?.saturating_mul(each.into()),
        };
        Ok(tiling.traffic().saturating_add(starts))
    }

    /// Replaces `best` by any of `tilings` that costs less once its last size fills `budget`.
    pub(crate) fn improve_for_bursts(
        &self,
        mut tilings: Vec<Tiling>,
        budget: Budget,
        best: &mut Vec<i128>,
    ) -> Result<(), Refusal> {
        if tilings.is_empty() {
            return Ok(());
        }
        let (last, mut least) = (best.len() - 1, self.transfer_cost(&self.tiling(best)?)?);
        tilings.sort_by_key(Tiling::traffic);
        for mut tiling in tilings {
            // No tiling costs less than its traffic.
            if tiling.traffic() >= least {
                break;
            } else if last >= self.options.untiled {
                tiling.sizes[last] = self.greatest(tiling.sizes.clone(), last, budget)?;
            }
            let cost = self.transfer_cost(&tiling)?;
            if cost < least {
                (least, *best) = (cost, tiling.sizes);
            }
        }
        Ok(())
    }

    /// The other shapes that [`Self::reshaped`] can give: each dimension as the strip's, and each
    /// skewed by the strip's or the reverse. A shape has, for each dimension, those that it sums.
    pub fn other_shapes(&self) -> Vec<Vec<Vec<usize>>> {
        if self.has_scratch || self.has_outer_loops() || self.options.untiled > 0 {
            return Vec::new();
        }
        let (plain, last): (Vec<_>, _) = (
            (0..self.dimensions()).map(|at| vec![at]).collect(),
            self.dimensions().saturating_sub(1),
        );
        let changed = |change: &dyn Fn(&mut Vec<Vec<usize>>)| {
            let mut shape = plain.clone();
            change(&mut shape);
            shape
        };
        let turned = (0..last).map(|at| changed(&|shape| shape[at..].rotate_left(1)));
        let skewed = (0..last).flat_map(|at| {
            [changed(&|shape| shape[last].push(at)), changed(&|shape| shape[at].push(last))]
        });
        turned.chain(skewed).collect()
    }

    /// The same kernel, with `shape` for its deepest bands. A sum of dimensions in which no
    /// dependence runs backwards is one too, so any shape is legal.
    pub fn reshaped(&self, shape: &[Vec<usize>]) -> Result<Self, Refusal> {
        if !self.other_shapes().iter().any(|it| it == shape) {
            return Err(crate::unsupported("the tiles cannot have this shape", Default::default()));
        }
        let bands =
            self.bands.iter().map(|band| band.reshaped(shape)).collect::<Result<Vec<_>, _>>()?;
        let arrays =
            bands.iter().map(|band| sets::of_band(&self.program, band, &[], &self.options));
        let arrays = arrays.collect::<Result<_, _>>()?;
        let (program, shapes, options) =
            (self.program.clone(), self.shapes.clone(), self.options.clone());
        Ok(Self { program, bands, arrays, shapes, has_scratch: false, options })
    }
}

impl Band<'_> {
    fn reshaped(&self, shape: &[Vec<usize>]) -> Result<Self, Refusal> {
        let (mut items, mut ranges) = (Vec::new(), vec![None; self.depth]);
        for Item { runs, band, order } in &self.items {
            let mut timing = band.clone();
            for (time, parts) in
                timing.time.iter_mut().zip(shape).filter(|_| shape.len() == self.depth)
            {
                *time = parts
                    .iter()
                    .try_fold(Affine::default(), |sum, &at| sum.plus(&band.time[at]))?;
            }
            for (range, time) in ranges.iter_mut().zip(&timing.time) {
                *range = runs.range(time)?.into_iter().chain(*range).reduce(Interval::hull);
            }
            items.push(Item { runs: runs.clone(), band: timing, order: order.clone() });
        }
        let ranges = ranges.into_iter().map(|range| range.unwrap_or(Interval::new(0, 0))).collect();
        Ok(Self { items, ranges, named: self.named.clone(), ..*self })
    }
}
