//! The sizes with least traffic under a budget.
//!
//! Traffic is what the strips transfer, so it does not depend on the last size, which is searched
//! at 1 and then grown to fill the budget. Of the sizes that cut a dimension into equally many
//! tiles, the least needs least storage, so only those are tried. Where that leaves too many, they
//! are thinned.

use highwater_mapping::moduli_by_axis;
use highwater_math::Interval;
use highwater_model::{Cause, Refusal};
use highwater_polyhedral::Result;

use crate::buffers::product;
use crate::sets::{ArraySets, at_sizes};
use crate::{MAX_SIZE, Tiler, Tiling};

/// The search gets one of so many parts of the budget of work.
const SEARCH_PARTS: usize = 16;

/// How many sizes are tried for each dimension but the last, by the number of those.
const SIZES_TRIED: [usize; 5] = [1, 96, 24, 6, 3];

/// What the buffers may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// So many bytes in all.
    Bytes(u128),
    /// So many memory blocks, none of which two buffers share.
    Blocks {
        /// Their number.
        count: u128,
        /// The bits in a word of one.
        width: u32,
        /// The words in one.
        depth: u128,
    },
}

impl Budget {
    /// What a buffer takes, in this budget's unit.
    pub fn cost(self, cells: u128, element_bytes: u32) -> u128 {
        match self {
            Self::Bytes(_) => cells.saturating_mul(element_bytes.into()),
            Self::Blocks { width, depth, .. } => cells
                .div_ceil(depth.max(1))
                .saturating_mul((8 * element_bytes).div_ceil(width.max(1)).into()),
        }
    }

    /// How much of its unit it allows.
    pub fn limit(self) -> u128 {
        let (Self::Bytes(limit) | Self::Blocks { count: limit, .. }) = self;
        limit
    }
}

/// The result of [`Tiler::choose`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The tiling with least traffic that fits, or the smallest of all if none does.
    pub best: Tiling,
    /// Whether it fits.
    pub fits: bool,
    /// The tilings that no other beats in both storage and traffic, the smallest first.
    pub trade_off: Vec<Tiling>,
    /// The number of sizes that were tried.
    pub tried: usize,
    /// Whether the search ended before its part of the budget did.
    pub is_complete: bool,
}

impl ArraySets<'_> {
    /// Moduli that are quick to find, and no less than the true ones. Unless the accesses are listed
    /// they hold for a tile at any origin, so that they never fall as a size grows.
    fn moduli_for_search(&self, sizes: &[i128]) -> Result<Vec<i128>> {
        if self.listing.is_some() {
            return self.moduli(sizes);
        }
        moduli_by_axis(
            &at_sizes(&self.differences()?.set, &self.sizes(sizes), false)?,
            self.bounds.len(),
        )
    }
}

impl Tiler<'_> {
    /// What `tiling` takes of `budget`.
    pub fn cost(&self, tiling: &Tiling, budget: Budget) -> u128 {
        let windows = tiling.buffers.iter().flat_map(|buffer| {
            let bytes = self.kernel()[buffer.variable].ty.bytes();
            let each = buffer.window_cells().enumerate();
            each.map(move |(window, cells)| {
                budget.cost(cells, bytes).saturating_mul(self.copies((buffer.variable, window)))
            })
        });
        windows.fold(0, u128::saturating_add)
    }

    fn fits(&self, sizes: &[i128], budget: Budget) -> Result<bool> {
        let mut cost = 0_u128;
        for slot @ (variable, _) in self.buffered() {
            self.program.context().renew_work();
            let cells = self
                .uses(slot)
                .map(|sets| product(&sets.moduli_for_search(sizes)?))
                .collect::<Result<Vec<_>>>()?;
            cost = cost.saturating_add(
                budget
                    .cost(cells.into_iter().max().unwrap_or(0), self.kernel()[variable].ty.bytes())
                    .saturating_mul(self.copies(slot)),
            );
        }
        Ok(cost <= budget.limit())
    }

    /// The greatest size of `dimension` that fits beside the other `sizes`, which fit as they are.
    pub(crate) fn greatest(
        &self,
        mut sizes: Vec<i128>,
        dimension: usize,
        budget: Budget,
    ) -> Result<i128> {
        let (mut fitting, mut too_large) =
            (sizes[dimension], self.span(dimension).min(MAX_SIZE) + 1);
        while too_large - fitting > 1 {
            sizes[dimension] = (fitting + (too_large - fitting) / 2).min(4 * fitting);
            *if self.fits(&sizes, budget)? { &mut fitting } else { &mut too_large } =
                sizes[dimension];
        }
        Ok(fitting)
    }

    /// The size at which `dimension` has as few tiles as it can.
    fn span(&self, dimension: usize) -> i128 {
        let ranges = self.bands.iter().filter_map(|band| {
            band.ranges.get(band.outer + dimension).copied().and_then(Interval::ends)
        });
        ranges.map(|(low, high)| (high + 1).max(-low)).max().unwrap_or(1).max(1)
    }

    /// Some sizes of `dimension` up to `greatest`, in order.
    fn candidates(&self, dimension: usize, greatest: i128) -> Vec<i128> {
        let (span, wanted) =
            (self.span(dimension), SIZES_TRIED.get(self.dimensions() - 1).copied().unwrap_or(2));
        let quotient = |divisor: i128| (span + divisor - 1) / divisor;
        let larger = |&size: &i128| {
            (quotient(size) > 1)
                .then(|| quotient(quotient(size) - 1))
                .filter(|&next| next <= greatest)
        };
        let all: Vec<_> = std::iter::successors(Some(1), larger).collect();
        if all.len() <= wanted {
            return all;
        }
        let target = |step: usize| (greatest as f64).powf(step as f64 / (wanted - 1) as f64);
        let mut thinned: Vec<_> = (0..wanted)
            .map(|step| {
                all[all.partition_point(|&size| (size as f64) < target(step)).min(all.len() - 1)]
            })
            .collect();
        thinned.dedup();
        thinned
    }

    /// Adds each tiling that fits and has `sizes` before `dimension`. Returns whether there is one.
    fn try_from(
        &self,
        sizes: &mut Vec<i128>,
        candidates: &[Vec<i128>],
        budget: Budget,
        found: &mut Vec<Tiling>,
    ) -> std::result::Result<bool, Refusal> {
        let Some((choices, later)) = candidates.split_first() else {
            let fits = self.fits(sizes, budget)?;
            found.extend(
                fits.then(|| self.tiling_with(sizes, |sets| sets.moduli_for_search(sizes)))
                    .transpose()?,
            );
            return Ok(fits);
        };
        let (dimension, known) = (sizes.len() - 1 - candidates.len(), found.len());
        for &size in choices {
            sizes[dimension] = size;
            if !self.try_from(sizes, later, budget, found)? {
                break;
            }
        }
        sizes[dimension] = 1;
        Ok(found.len() > known)
    }

    /// The sizes with least traffic, among those that are tried, whose buffers fit in `budget`.
    pub fn choose(&self, budget: Budget) -> std::result::Result<Choice, Refusal> {
        let (mut sizes, context) = (vec![1; self.dimensions()], self.program.context());
        let (mut trade_off, mut tried, mut is_complete) = (Vec::new(), 1, true);
        let mut best = self.tiling(&sizes)?;
        if self.cost(&best, budget) <= budget.limit() {
            let part = context.budget().share(SEARCH_PARTS).for_search();
            let search = || self.search(budget, &mut trade_off, &mut tried, &mut sizes);
            match context.spending(&part, search) {
                Err(refusal) if refusal.cause == Cause::Limit => is_complete = false,
                other => other?,
            }
        }
        if sizes != best.sizes {
            best = self.tiling(&sizes)?;
        }
        trade_off.extend(trade_off.is_empty().then(|| best.clone()));
        let fits = self.cost(&best, budget) <= budget.limit();
        Ok(Choice { best, fits, trade_off, tried, is_complete })
    }

    /// Wherever a limit ends this, `best` are the best sizes that are known to fit.
    fn search(
        &self,
        budget: Budget,
        front: &mut Vec<Tiling>,
        tried: &mut usize,
        best: &mut Vec<i128>,
    ) -> std::result::Result<(), Refusal> {
        // 1. Try a grid of sizes. The last size changes no traffic, so it stays 1.
        let last = best.len() - 1;
        let choices = |dimension: usize| match dimension < self.options.untiled {
            true => Ok(vec![1]),
            false => {
                Ok(self.candidates(dimension, self.greatest(best.clone(), dimension, budget)?))
            }
        };
        let candidates = (0..last).map(choices).collect::<Result<Vec<_>>>()?;
        let grid = self.try_from(&mut best.clone(), &candidates, budget, front);

        // 2. Keep the tilings that move less than all smaller ones, even if the grid is cut short.
        *tried = front.len().max(1);
        let grid_points = if self.options.burst_cost > 0 { front.clone() } else { Vec::new() };
        front.sort_by_key(|tiling| (self.cost(tiling, budget), tiling.traffic(), tiling.bytes));
        front.dedup_by(|larger, smaller| larger.traffic() >= smaller.traffic());
        front.last().into_iter().for_each(|least| best.clone_from(&least.sizes));
        grid?;

        // 3. The grid is coarse, so grow each size into the room that is left.
        for dimension in (self.options.untiled..last).rev() {
            let mut larger = best.clone();
            larger[dimension] = self.greatest(best.clone(), dimension, budget)?;
            let tiling = self.tiling_with(&larger, |sets| sets.moduli_for_search(&larger))?;
            if front.last().is_some_and(|least| tiling.traffic() < least.traffic()) {
                *best = larger;
                front.push(tiling);
            }
        }
        if last >= self.options.untiled {
            best[last] = self.greatest(best.clone(), last, budget)?;
        }
        // 4. Where a transfer costs more than its elements, longer rows may be worth more traffic.
        self.improve_for_bursts(grid_points, budget, best)
    }
}
