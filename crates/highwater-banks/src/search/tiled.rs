//! The last part of the search: layouts that pay only once the loops are tiled to their banks.

use std::sync::Arc;

use highwater_model::affine::Access;
use highwater_model::{Refusal, Span};

use super::{Candidate, REORDER_WORK, Search};
use crate::arrays::Array;
use crate::layout::{Design, Order};
use crate::locality;
use crate::reorder::{Blocking, Variant};
use crate::trace::Trace;
use crate::travel::Itinerary;

/// Tiles make code longer, so they must gain this much.
pub(super) const LEAST_GAIN: f64 = 0.01;

/// An array may travel if so many of it fit in a bank.
const TRAVELLERS_IN_A_BANK: i128 = 4;

impl Search<'_, '_> {
    /// `start` with each busy nest tiled to the banks of its layout, where that gains.
    pub(super) fn tiled(&mut self, start: &Candidate) -> Result<Candidate, Refusal> {
        let (reorderer, bank_bytes, mut best) = (self.reorderer, self.banks.bytes, start.clone());
        let blocking = |variant: &Variant| reorderer.blocking(variant, &start.layout, bank_bytes);
        for nest in blocking(&start.variant).map(|it| it.nests()).unwrap_or_default() {
            let (before, least) = (best.variant.clone(), best.energy_nj * (1.0 - LEAST_GAIN));
            let tilings = blocking(&before).filter(|_| !self.is_spent()).map(|it| it.tilings(nest));
            for alternatives in tilings.unwrap_or_default() {
                if self.is_spent() {
                    break;
                }
                self.spent += REORDER_WORK + before.trace.work;
                if let Some(variant) =
                    alternatives.iter().find_map(|steps| reorderer.extended(&before, steps))
                {
                    let tiled = self.cheapest(&variant, vec![start.design.clone()])?;
                    best.adopt(tiled.filter(|it| it.saves_on(least)));
                }
            }
        }
        Ok(best)
    }

    /// The layout in blocks on which one iteration of `variant` needs fewest banks, on a line of
    /// banks or else on a grid.
    pub(super) fn in_blocks(
        &mut self,
        variant: &Variant,
        is_grid: bool,
    ) -> Result<Option<Candidate>, Refusal> {
        let (arrays, banks) = (self.arrays, self.banks);
        let suited = locality::solve_layouts(&variant.trace, arrays, true)?.orders(arrays)?;
        let led_by = |pick: fn(usize) -> usize| {
            Vec::from_iter(arrays.iter().map(|it| Order::led_by(it, pick(it.extents.len()))))
        };
        let mut designs = Vec::new();
        for orders in [led_by(|_| 0), led_by(|rank| rank - 1), suited] {
            let count = i128::from(banks.count);
            let rows = (2..count).filter(|rows| {
                is_grid && count % rows == 0 && (rows * rows / count + count / (rows * rows)) <= 2
            });
            designs
                .extend(rows.map(|rows| Design::on_grid(orders.clone(), vec![rows, count / rows])));
            designs.extend(Design::on_fewest_banks(&orders, arrays, banks).filter(|_| !is_grid));
        }
        let ideal = banks.ideal(variant.trace.pattern_length());
        let mut ranking = Search { banks: &ideal, ..self.clone() };
        let mut best = ranking.cheapest(variant, designs)?;
        for (position, array) in arrays.iter().enumerate() {
            let Some(best) = &mut best else { break };
            let turned = (0..array.extents.len()).map(|dimension| {
                let mut design = best.design.clone();
                design.orders[position] = Order::led_by(array, dimension);
                design
            });
            let turned = turned.filter(|design| *design != best.design).collect();
            best.adopt(ranking.cheapest(variant, turned)?);
        }
        self.spent = ranking.spent;
        self.cheapest(variant, Vec::from_iter(best.map(|it| it.design)))
    }

    /// `variant` with its busy nests tiled by their largest arrays, and the small ones beside those.
    pub(super) fn with_travellers(
        &mut self,
        variant: &Variant,
    ) -> Result<Option<Candidate>, Refusal> {
        let Some((variant, arrays, design, travellers)) =
            self.travelling(variant).filter(|_| !self.is_spent())
        else {
            return Ok(None);
        };
        let mut extended = Search { arrays: &arrays, ..self.clone() };
        let mut best = extended.cheapest(&variant, vec![design])?;
        if let Some(best) = &mut best {
            extended.improve_layout(best)?;
            best.layout.buffers = best.layout.placements.split_off(self.arrays.len());
            best.design.orders.truncate(self.arrays.len());
            best.travellers = travellers;
        }
        self.spent = extended.spent;
        Ok(best)
    }

    fn travelling(&self, start: &Variant) -> Option<(Variant, Vec<Array>, Design, Vec<usize>)> {
        let (kernel, banks, none) = (&*start.kernel, self.banks, Default::default());
        let survey = self.reorderer.blocking(start, &none, banks.bytes)?;
        let (mut itinerary, mut hosts) = (Itinerary::default(), Vec::new());
        for nest in survey.nests() {
            if let Some((host, travellers)) = self.party(start, &survey, nest) {
                itinerary.add_nest(kernel, self.arrays, &travellers);
                hosts.push((nest, host));
            }
        }
        hosts.first()?;
        let (arrays, design, layout) = banks.counts_for(self.arrays).find_map(|count| {
            let arrays = itinerary.with_buffers(kernel, self.arrays, count);
            let design =
                Design::on_grid(arrays.iter().map(Order::row_major).collect(), vec![count]);
            design.pack(&arrays, banks).map(|layout| (arrays, design, layout))
        })?;
        let mut tiled = start.clone();
        for (nest, host) in hosts {
            let step =
                self.reorderer.blocking(&tiled, &layout, banks.bytes)?.by_bank_of(nest, host)?;
            tiled = self.reorderer.extended(&tiled, &[step])?;
        }
        let kernel = itinerary.apply(&tiled.kernel, &arrays).filter(|it| it.validate().is_ok())?;
        let trace = Arc::new(Trace::new(&kernel).ok()?);
        let mut travellers: Vec<_> = itinerary.travellers.iter().map(|it| it.array).collect();
        travellers.sort_unstable();
        travellers.dedup();
        Some((
            Variant { kernel: Arc::new(kernel), trace, steps: tiled.steps },
            arrays,
            design,
            travellers,
        ))
    }

    /// The access to the largest array of a nest, and the small arrays that do not keep to its row.
    fn party<'s>(
        &self,
        variant: &Variant,
        survey: &'s Blocking<'_, '_>,
        nest: usize,
    ) -> Option<(&'s Access, Vec<(usize, Span)>)> {
        let position =
            |access: &Access| self.arrays.iter().position(|it| it.variable == access.variable);
        let accesses: Vec<_> =
            survey.innermost_accesses(nest).filter_map(|it| Some((it, position(it)?))).collect();
        let &(host, _) = accesses.iter().max_by_key(|(_, array)| self.arrays[*array].bytes())?;
        let mut travellers: Vec<(usize, Span)> = Vec::new();
        for &(access, position) in &accesses {
            let array = &self.arrays[position];
            if access.subscripts[0].terms() == host.subscripts[0].terms()
                || travellers.iter().any(|it| it.0 == position)
            {
                continue;
            }
            let is_small = array.extents.len() == 1
                && array.bytes() * TRAVELLERS_IN_A_BANK <= self.banks.bytes.into();
            // Known values may steer the loops.
            (is_small && variant.kernel[array.variable].values.is_none())
                .then(|| travellers.push((position, access.span)))?;
        }
        (!travellers.is_empty()).then_some((host, travellers))
    }
}
