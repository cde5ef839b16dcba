//! Buffers and traffic at given sizes.

use highwater_mapping::moduli_by_axis;
use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_model::{Refusal, VariableId};
use highwater_polyhedral::{Result, Set};

use crate::sets::{ArraySets, at_sizes, differences_between};
use crate::{MAX_SIZE, Tiler, listing, unsupported};

/// What some tile sizes need.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tiling {
    /// One for each tiled dimension.
    pub sizes: Vec<i128>,
    /// One for each array that a tile touches.
    pub buffers: Vec<Buffer>,
    /// The size of all buffers together.
    pub bytes: u128,
}

/// The local copy of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// The array.
    pub variable: VariableId,
    /// For each dimension, the modulus of its subscript.
    pub moduli: Vec<i128>,
    /// The same for each further window, where references that lie far apart have their own.
    pub other_windows: Vec<Vec<i128>>,
    /// The product of the moduli, in the band that needs most, summed over the windows.
    pub cells: u128,
    /// The elements that all tiles load.
    pub loads: u128,
    /// The elements that all tiles store.
    pub stores: u128,
}

impl Buffer {
    fn add_window(&mut self, window: Self) {
        self.cells = self.cells.saturating_add(window.cells);
        self.loads = self.loads.saturating_add(window.loads);
        self.stores = self.stores.saturating_add(window.stores);
        self.other_windows.push(window.moduli);
    }

    /// The cells of each window.
    pub(crate) fn window_cells(&self) -> impl Iterator<Item = u128> {
        let windows = std::iter::once(&self.moduli).chain(&self.other_windows);
        windows.map(|moduli| product(moduli).unwrap_or(u128::MAX))
    }
}

impl Tiling {
    /// The elements that are loaded or stored.
    pub fn traffic(&self) -> u128 {
        self.buffers
            .iter()
            .map(|buffer| buffer.loads.saturating_add(buffer.stores))
            .fold(0, u128::saturating_add)
    }
}

pub(crate) fn product(moduli: &[i128]) -> Result<u128> {
    Ok(moduli
        .iter()
        .try_fold(1_u128, |all, modulus| all.checked_mul(modulus.unsigned_abs()))
        .ok_or(highwater_math::Error::Overflow)?)
}

impl<'c> ArraySets<'c> {
    /// Lefebvre and Feautrier's moduli, which keep each row's elements in order for transfers.
    pub fn moduli(&self, sizes: &[i128]) -> Result<Vec<i128>> {
        if let Some((_, known)) =
            self.last_moduli.borrow().as_ref().filter(|(at, _)| *at == self.sizes(sizes))
        {
            return Ok(known.clone());
        }
        if !self.named.is_empty() {
            let typical = Vec::from_iter(self.named.iter().map(|it| it.typical));
            return self
                .modulus_formulas(sizes)?
                .iter()
                .map(|it| Ok(it.evaluate(&typical)?))
                .collect();
        }
        let rank = self.bounds.len();
        if let Some(stays) = self.stays(&self.sizes(sizes))? {
            return Ok(listing::moduli(&stays, rank, self.is_double_buffered()));
        }
        let mut moduli = vec![1; rank];
        for resident in &self.exact()?.residents {
            let tiles = at_sizes(resident, &self.sizes(sizes), true)?.simplified()?;
            let conflicts = differences_between(&tiles, &tiles, rank)?;
            for (all, modulus) in moduli.iter_mut().zip(moduli_by_axis(&conflicts, rank)?) {
                *all = modulus.max(*all);
            }
        }
        self.last_moduli.replace(Some((self.sizes(sizes), moduli.clone())));
        Ok(moduli)
    }

    /// The same for all values of the kernel's sizes, in terms of those.
    pub fn modulus_formulas(&self, sizes: &[i128]) -> Result<Vec<Affine>> {
        let (rank, mut moduli) = (self.bounds.len(), Vec::new());
        let mut left = Set::empty(self.context(), self.depth + 2 * rank);
        for resident in &self.exact()?.residents {
            let tiles = at_sizes(resident, &self.sizes(sizes), true)?.simplified()?;
            left = left.union(&differences_between(&tiles, &tiles, rank)?)?;
        }
        let named = self.named.iter().enumerate().filter(|(_, it)| it.is_in_formulas);
        let near = Vec::from_iter(named.map(|(at, it)| (Var(at), it.typical)));
        for gap in (self.depth + rank..left.dimensions()).map(|at| Affine::var(Var(at))) {
            // A side of a tile bounds most buffers, which is far quicker to see than a formula.
            let greatest = left.maximum(&gap)?.unwrap_or(0);
            let mut bound = Affine::constant(greatest);
            if self.at_typical_sizes(&left)?.maximum(&gap)?.unwrap_or(0) < greatest {
                let at_least_zero = left.union(
                    &self.everywhere(left.dimensions())?.restrict(&Condition::Zero(gap.clone()))?,
                )?;
                bound = at_least_zero.upper_bound(&gap, &near)?.unwrap_or(bound);
            }
            moduli.push(bound.offset(1)?);
            left = left.restrict(&Condition::Zero(gap))?;
        }
        Ok(moduli)
    }

    /// The points of so many dimensions that start with sizes of the kernel in their ranges.
    fn everywhere(&self, dimensions: usize) -> Result<Set<'c>> {
        let mut inside = Condition::TRUE;
        for (at, size) in self.named.iter().enumerate() {
            inside = inside.and(Condition::NonNegative(Affine::var(Var(at)).offset(-size.least)?));
            inside = inside
                .and(Condition::NonNegative(Affine::var(Var(at)).times(-1)?.offset(size.most)?));
        }
        Set::new(self.context(), dimensions, &inside)
    }

    /// Those of `tiles` that start with the typical values of the kernel's sizes.
    fn at_typical_sizes(&self, tiles: &Set<'c>) -> Result<Set<'c>> {
        let gaps = self
            .named
            .iter()
            .enumerate()
            .map(|(at, it)| Ok(Condition::Zero(Affine::var(Var(at)).offset(-it.typical)?)));
        tiles.restrict(&Condition::All(gaps.collect::<Result<_>>()?))
    }

    /// The elements that all strips load, and those that they store.
    pub fn traffic(&self, sizes: &[i128]) -> Result<[u128; 2]> {
        if let Some(stays) = self.stays(&self.sizes(sizes))? {
            return Ok([0, 1].map(|side| {
                stays.iter().filter_map(|stay| stay.transfers()[side]).count() as u128
            }));
        }
        let first_tile = Condition::Zero(Affine::var(Var(self.depth - 1)));
        let count = |side: usize| {
            self.at_typical_sizes(&at_sizes(
                &self.exact()?.strip_transfers[side],
                &self.sizes(sizes),
                true,
            )?)?
            .restrict(&first_tile)?
            .size()
        };
        Ok([count(0)?, count(1)?])
    }
}

impl Tiler<'_> {
    pub(crate) fn require_sizes(&self, sizes: &[i128]) -> std::result::Result<(), Refusal> {
        let used = |sizes: &[i128]| Vec::from_iter(sizes.iter().copied().take(self.dimensions()));
        let keeps_order = sizes.iter().take(self.options.untiled).all(|&size| size == 1);
        if self.options.only_sizes.as_ref().is_some_and(|only| used(only) != used(sizes)) {
            return Err(unsupported("the tiler was made for other sizes", Default::default()));
        }
        if sizes.len() < self.dimensions()
            || !keeps_order
            || sizes.iter().any(|size| !(1..=MAX_SIZE).contains(size))
        {
            return Err(unsupported(
                format!("{} sizes are needed, each from 1 to {MAX_SIZE}", self.dimensions()),
                Default::default(),
            ));
        }
        Ok(())
    }

    /// The buffers and the traffic of tiles that start at multiples of `sizes`.
    pub fn tiling(&self, sizes: &[i128]) -> std::result::Result<Tiling, Refusal> {
        self.tiling_with(sizes, |sets| sets.moduli(sizes))
    }

    pub(crate) fn tiling_with(
        &self,
        sizes: &[i128],
        moduli: impl Fn(&ArraySets<'_>) -> Result<Vec<i128>>,
    ) -> std::result::Result<Tiling, Refusal> {
        self.require_sizes(sizes)?;
        let mut tiling =
            Tiling { sizes: sizes[..self.dimensions()].to_vec(), buffers: Vec::new(), bytes: 0 };
        for slot @ (variable, window) in self.buffered() {
            let mut buffer = Buffer {
                variable,
                moduli: Vec::new(),
                other_windows: Vec::new(),
                cells: 0,
                loads: 0,
                stores: 0,
            };
            for sets in self.uses(slot) {
                self.program.context().renew_work();
                let (moduli, [loads, stores]) = (moduli(sets)?, sets.traffic(sizes)?);
                if product(&moduli)? > buffer.cells {
                    (buffer.cells, buffer.moduli) = (product(&moduli)?, moduli);
                }
                (buffer.loads, buffer.stores) =
                    (buffer.loads.saturating_add(loads), buffer.stores.saturating_add(stores));
            }
            tiling.bytes = tiling.bytes.saturating_add(buffer.cells.saturating_mul(
                self.copies(slot) * u128::from(self.kernel()[variable].ty.bytes()),
            ));
            match tiling.buffers.last_mut().filter(|_| window > 0) {
                Some(first) => first.add_window(buffer),
                None => tiling.buffers.push(buffer),
            }
        }
        Ok(tiling)
    }
}
