//! The search of [`Strategy::Best`](crate::Strategy::Best).
//!
//! It climbs by simulated energy, in turn over layouts with the loops fixed, and over loops with a
//! few likely layouts for each. Its work is capped by a count, so a result does not depend on the
//! machine.

mod moves;
mod tiled;
mod travellers;

use std::cmp::Reverse;
use std::sync::Arc;

use highwater_model::{Budget, Refusal};
use moves::Moves;
use rayon::prelude::*;

use crate::arrays::Array;
use crate::layout::{Design, Order};
use crate::locality;
use crate::memory::Banks;
use crate::reorder::{Alternatives, Reorderer, Variant};
use crate::simulate::Run;
use crate::{Layout, Observer, Progress, Stage};

/// The accesses that may be simulated one by one, which take a few seconds.
const WORK: u64 = 400_000_000;

/// What setting one simulation up costs for each reference, and one loop transformation, in the
/// same units.
const SETUP_WORK: u64 = 400;
const REORDER_WORK: u64 = 2_000_000;

/// What one of those units costs a budget.
const UNIT_WORK: u64 = 8;

/// A smaller relative gain is not worth a more intricate result.
const LEAST_GAIN: f64 = 1e-3;

/// This many candidates are simulated side by side.
const BATCH: usize = 8;

#[derive(Clone)]
pub(crate) struct Candidate {
    pub variant: Variant,
    pub design: Design,
    pub layout: Layout,
    /// The positions of the arrays that travel.
    pub travellers: Vec<usize>,
    pub energy_nj: f64,
}

impl Candidate {
    pub fn saves_on(&self, energy_nj: f64) -> bool {
        self.energy_nj < energy_nj * (1.0 - 1e-9)
    }

    /// Takes `other` if that is clearly better.
    fn adopt(&mut self, other: Option<Self>) -> bool {
        let better = other.filter(|other| other.saves_on(self.energy_nj * (1.0 - LEAST_GAIN)));
        better.map(|better| *self = better).is_some()
    }
}

#[derive(Clone)]
pub(crate) struct Search<'a, 'c> {
    reorderer: &'a Reorderer<'c>,
    arrays: &'a [Array],
    banks: &'a Banks,
    observer: Observer<'a>,
    /// The only layout, if just the loops are searched.
    fixed: Option<&'a Layout>,
    /// It pays for the simulations and the reorderings, and its end ends the search.
    budget: Budget,
    spent: u64,
    /// No batch starts once this much is spent.
    limit: u64,
}

impl<'a, 'c> Search<'a, 'c> {
    pub fn new(
        reorderer: &'a Reorderer<'c>,
        arrays: &'a [Array],
        banks: &'a Banks,
        observer: Observer<'a>,
    ) -> Self {
        Self {
            reorderer,
            arrays,
            banks,
            observer,
            fixed: None,
            budget: reorderer.context.budget(),
            spent: 0,
            limit: u64::MAX,
        }
    }

    /// A search that leaves the arrays in `layout`.
    pub fn of_loops(self, layout: &'a Layout) -> Self {
        Self { fixed: Some(layout), ..self }
    }

    /// The plainest of the cheapest candidates that are found. It is no worse than any of `starts`.
    pub fn run(
        mut self,
        starts: Vec<(Variant, Design)>,
        distributed: &Variant,
    ) -> Result<Option<Candidate>, Refusal> {
        if self.arrays.is_empty() {
            return Ok(None);
        }
        let mut climbers: Vec<Candidate> = Vec::new();
        for (variant, design) in starts {
            climbers.extend(self.cheapest(&variant, vec![design])?);
        }
        self.limit = self.spent.saturating_add(WORK / 4);
        climbers.extend(self.with_likely_layouts(distributed, None)?);
        climbers.sort_by(|a, b| a.energy_nj.total_cmp(&b.energy_nj));
        let ceiling = climbers.first().map_or(0.0, |cheapest| cheapest.energy_nj);
        let mut distinct: Vec<Candidate> = Vec::new();
        for climber in climbers {
            if distinct.iter().all(|known| known.variant.steps != climber.variant.steps) {
                distinct.push(climber);
            }
        }
        let (end, count) = (self.spent.saturating_add(WORK), distinct.len());
        let whole = self.budget.clone();
        let climbs = whole.share(2);
        self.budget = climbs.clone();
        self.reorderer.context.spending(&climbs, || {
            for (done, climber) in distinct.iter_mut().enumerate() {
                self.limit = self.spent + end.saturating_sub(self.spent) / (count - done) as u64;
                self.climb(climber)?;
                tracing::info!(energy = climber.energy_nj, steps = ?climber.variant.steps, spent = self.spent, "a climb ends");
            }
            Ok::<_, Refusal>(())
        })?;
        (self.budget, self.limit) = (whole, self.spent.saturating_add(WORK));
        let least = distinct.iter().map(|climber| climber.energy_nj).fold(f64::INFINITY, f64::min);
        distinct.retain(|climber| climber.energy_nj <= ceiling.min(least * (1.0 + LEAST_GAIN)));
        let best = distinct.into_iter().min_by_key(|climber| climber.variant.steps.len());
        best.map(|best| self.with_tiles(best, distributed)).transpose()
    }

    /// The best of `climbed`, and of the tilings to its layout and to layouts in blocks.
    fn with_tiles(
        &mut self,
        climbed: Candidate,
        distributed: &Variant,
    ) -> Result<Candidate, Refusal> {
        let least = climbed.energy_nj * (1.0 - tiled::LEAST_GAIN);
        let mut best = climbed.clone();
        let mut offer = |kind: &str, found: Option<Candidate>| {
            tracing::info!(energy = found.as_ref().map(|it| it.energy_nj), kind, "tiles are tried");
            best.adopt(found.filter(|it| it.saves_on(least)))
        };
        if self.fixed.is_none()
            && !self.is_spent()
            && !offer("travellers", self.with_travellers(distributed)?)
            && let Some(split) = self.reorderer.split_up(distributed)
        {
            offer("travellers", self.with_travellers(&split)?);
        }
        offer("as climbed", Some(self.tiled(&climbed)?));
        for is_grid in [false, true] {
            if self.fixed.is_none()
                && !self.is_spent()
                && let Some(start) = self.in_blocks(distributed, is_grid)?
            {
                offer(if is_grid { "grid" } else { "line" }, Some(self.tiled(&start)?));
            }
        }
        Ok(best)
    }

    fn is_spent(&self) -> bool {
        // The starts are simulated whatever that costs, since the result must be no worse.
        self.spent >= self.limit || self.limit < u64::MAX && self.budget.check().is_err()
    }

    /// Tiles come last, since their sizes follow from the layout.
    fn climb(&mut self, best: &mut Candidate) -> Result<(), Refusal> {
        best.adopt(self.with_likely_layouts(&best.variant, Some(&best.design))?);
        self.improve_layout(best)?;
        while self.improve_order(best)? && self.improve_layout(best)? {}
        while self.take_best(best, |reorderer, best| reorderer.fusions(&best.variant))? {}
        let bank_bytes = self.banks.bytes;
        while self.take_best(best, |reorderer, best| {
            reorderer.tilings(&best.variant, &best.layout, bank_bytes)
        })? {}
        while self.improve_layout(best)? {}
        Ok(())
    }

    /// One pass over the arrays, the busiest first, and one over the groups.
    fn improve_layout(&mut self, best: &mut Candidate) -> Result<bool, Refusal> {
        if self.fixed.is_some() {
            return Ok(false);
        }
        let (arrays, trace) = (self.arrays, Arc::clone(&best.variant.trace));
        let (moves, mut has_gained) = (Moves { arrays, trace: &trace }, false);
        let mut busiest = Vec::from_iter(0..arrays.len());
        busiest.sort_by_cached_key(|&array| {
            let uses =
                trace.references.iter().filter(|access| access.variable == arrays[array].variable);
            Reverse(uses.map(|access| access.weight).sum::<u64>())
        });
        for array in busiest {
            // Without a cache, only the outermost dimension decides the bank.
            let mut orders = match self.banks.cache {
                Some(_) => Order::permutations(&arrays[array]),
                None => (0..arrays[array].extents.len())
                    .map(|at| Order::led_by(&arrays[array], at))
                    .collect(),
            };
            orders.push(best.design.orders[array].clone());
            if !self.is_spent() {
                has_gained |= best.adopt(
                    self.cheapest(&best.variant, moves.of_array(&best.design, array, &orders))?,
                );
            }
        }
        let mut group = 0;
        while group < best.design.groups.len() && !self.is_spent() {
            has_gained |=
                best.adopt(self.cheapest(&best.variant, moves.of_group(&best.design, group))?);
            group += 1;
        }
        Ok(has_gained)
    }

    /// One pass over the nests. Reordering one leaves the names of all loops as they are.
    fn improve_order(&mut self, best: &mut Candidate) -> Result<bool, Refusal> {
        let mut has_gained = false;
        if !self.is_spent() {
            for changes in self.reorderer.reorderings(&best.variant) {
                has_gained |= self.take_best(best, |_, _| changes)?;
            }
        }
        Ok(has_gained)
    }

    /// Makes the one of some changes to the loops that gains most, if any gains.
    fn take_best(
        &mut self,
        best: &mut Candidate,
        changes: impl FnOnce(&Reorderer<'_>, &Candidate) -> Vec<Alternatives>,
    ) -> Result<bool, Refusal> {
        if self.is_spent() {
            return Ok(false);
        }
        let (start, mut has_gained) = (best.clone(), false);
        for alternatives in changes(self.reorderer, &start) {
            if self.is_spent() {
                break;
            }
            self.spent += REORDER_WORK + start.variant.trace.work;
            let legal = alternatives
                .iter()
                .find_map(|steps| self.reorderer.extended(&start.variant, steps));
            if let Some(variant) = legal {
                has_gained |= best.adopt(self.with_likely_layouts(&variant, Some(&start.design))?);
            }
        }
        Ok(has_gained)
    }

    /// The best of `known` and of the seeds for the orders that suit the loops of `variant`.
    fn with_likely_layouts(
        &mut self,
        variant: &Variant,
        known: Option<&Design>,
    ) -> Result<Option<Candidate>, Refusal> {
        let arrays = self.arrays;
        let suited = locality::solve_layouts(&variant.trace, arrays, true)?.orders(arrays)?;
        let moves = Moves { arrays, trace: &variant.trace };
        let mut designs = Vec::from_iter(known.cloned());
        designs.extend(moves.seeds(&suited));
        if let Some(known) = known {
            designs.push(Design { orders: suited, ..known.clone() });
            designs.extend(moves.seeds(&known.orders));
        }
        self.cheapest(variant, designs)
    }

    /// The first of the cheapest of `designs`, as far as the work reaches.
    fn cheapest(
        &mut self,
        variant: &Variant,
        designs: Vec<Design>,
    ) -> Result<Option<Candidate>, Refusal> {
        let mut packed: Vec<(Design, Layout)> = Vec::new();
        for design in designs {
            let layout = self.fixed.cloned().or_else(|| design.pack(self.arrays, self.banks));
            let layout = layout.filter(|layout| packed.iter().all(|known| known.1 != *layout));
            packed.extend(layout.map(|layout| (design, layout)));
        }
        let (trace, banks, mut best) = (&*variant.trace, self.banks, None::<Candidate>);
        for batch in packed.chunks(BATCH) {
            if self.is_spent() {
                break;
            }
            let runs = batch.par_iter().map(|(_, layout)| Run { trace, layout, banks }.energy());
            for ((design, layout), (energy_nj, work)) in
                batch.iter().zip(runs.collect::<Result<Vec<_>, _>>()?)
            {
                let work = work + SETUP_WORK * trace.references.len() as u64;
                self.spent += work;
                self.budget.charge(work.saturating_mul(UNIT_WORK));
                if best
                    .as_ref()
                    .is_none_or(|best| energy_nj < best.energy_nj * (1.0 - LEAST_GAIN / 10.0))
                {
                    best = Some(Candidate {
                        variant: variant.clone(),
                        design: design.clone(),
                        layout: layout.clone(),
                        travellers: Vec::new(),
                        energy_nj,
                    });
                }
            }
            (self.observer)(Progress {
                stage: Stage::Search,
                done: self.spent.min(WORK),
                total: WORK,
            });
        }
        Ok(best)
    }
}
