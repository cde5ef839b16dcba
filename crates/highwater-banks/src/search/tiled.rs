//! The last part of the search: layouts that pay only once the loops are tiled to their banks.

use highwater_model::Refusal;

use super::{Candidate, REORDER_WORK, Search};
use crate::layout::{Design, Order};
use crate::locality;
use crate::reorder::Variant;

/// Tiles make code longer, so they must gain this much.
pub(super) const LEAST_GAIN: f64 = 0.01;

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
}
