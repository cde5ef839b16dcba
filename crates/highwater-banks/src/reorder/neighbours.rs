//! The loop transformations that the search tries on a variant.

use std::cmp::Reverse;

use highwater_math::Var;
use highwater_reorder::Step;

use super::{Band, Reorderer, Variant, name};
use crate::Layout;
use crate::layout::permutations;
use crate::locality::unit;

/// A nest with less than this share of the accesses is left as it is.
const LEAST_SHARE: u64 = 50;

/// How far a loop is delayed, at most, so that it can be fused with the one before.
const MAX_DELAY: i128 = 2;

/// Ways to make one change, of which the first that is legal is meant.
pub(crate) type Alternatives = Vec<Vec<Step>>;

impl Reorderer<'_> {
    /// For each nest, the busiest first: its other orders, and its outermost loop backwards.
    pub fn reorderings(&self, variant: &Variant) -> Vec<Vec<Alternatives>> {
        let of_band = |(_, band): (usize, Band)| {
            let depth = band.loops.len();
            let orders = permutations(depth).into_iter().skip(1);
            let matrices =
                orders.map(|order| order.into_iter().map(|at| unit(depth, at)).collect());
            let steps = matrices.map(|rows| band.transformed(rows));
            let reversal = band.loops.first().map(|&first| Step::Reverse(name(first)));
            steps.chain(reversal).map(|step| vec![vec![step]]).collect()
        };
        self.busy_bands(variant).into_iter().map(of_band).collect()
    }

    /// Each loop that walks across banks, cut at the size of a bank with its strips outermost, and
    /// all such loops of a nest at once.
    pub fn tilings(
        &self,
        variant: &Variant,
        layout: &Layout,
        bank_bytes: u64,
    ) -> Vec<Alternatives> {
        let mut tilings = Vec::new();
        for (nest, band) in self.busy_bands(variant) {
            let outer = variant.trace.nests[nest].steps.len() - band.loops.len();
            let size =
                |level| iterations_in_a_bank(variant, layout, bank_bytes, nest, outer + level);
            let sizes: Vec<_> = (0..band.loops.len()).map(size).collect();
            for (level, size) in sizes.iter().enumerate().skip(1) {
                let Some(size) = *size else { continue };
                let outwards = (0..level)
                    .rev()
                    .map(|at| Step::Interchange(name(band.loops[at]), name(band.loops[at] + 1)));
                tilings.push(
                    [Step::StripMine(name(band.loops[level]), size)]
                        .into_iter()
                        .chain(outwards)
                        .collect(),
                );
            }
            let leading: Vec<_> = sizes.into_iter().map_while(|size| size).collect();
            if leading.len() > 1 {
                tilings.push(vec![Step::Tile(name(band.loops[0]), leading)]);
            }
        }
        tilings.into_iter().map(|steps| vec![steps]).collect()
    }

    /// The outermost level of each loop with that of the next beside it, which may be delayed.
    pub fn fusions(&self, variant: &Variant) -> Vec<Alternatives> {
        let loops = self.loops(&variant.steps);
        let fusion = |(at, first): (usize, &highwater_reorder::LoopInfo)| {
            let next = loops[at + 1..].iter().find(|next| next.depth <= first.depth);
            let next = next.filter(|next| next.depth == first.depth)?;
            let fuse = Step::Fuse(first.name.clone(), next.name.clone(), Some(1));
            let delayed = (1..=MAX_DELAY)
                .map(|by| vec![Step::Shift(next.name.clone(), vec![by]), fuse.clone()]);
            Some([vec![fuse.clone()]].into_iter().chain(delayed).collect())
        };
        loops.iter().enumerate().filter_map(fusion).collect()
    }

    fn busy_bands(&self, variant: &Variant) -> Vec<(usize, Band)> {
        let (nests, least) = (&variant.trace.nests, variant.trace.accesses() / LEAST_SHARE);
        let mut bands: Vec<_> = self.bands(variant).into_iter().enumerate().collect();
        bands.retain(|(nest, _)| nests[*nest].weight > least);
        bands.sort_by_key(|(nest, _)| Reverse(nests[*nest].weight));
        bands
    }
}

/// For how many iterations of the loop at `depth` the busiest reference that it takes across banks
/// stays in one.
fn iterations_in_a_bank(
    variant: &Variant,
    layout: &Layout,
    bank_bytes: u64,
    nest: usize,
    depth: usize,
) -> Option<i128> {
    let references = variant.trace.references.iter().filter(|own| own.nest == Some(nest));
    let sizes = references.filter_map(|own| {
        let placement = layout.of(own.variable)?;
        let (axis, rows) = (&placement.axes.first()?.0, placement.in_a_bank(0, bank_bytes)?);
        let speed = axis.form(&own.subscripts).ok()?.coefficient(Var(depth)) * own.steps[depth];
        let size = rows.checked_div(speed.abs()).filter(|&size| size > 1)?;
        Some((own.weight, size))
    });
    sizes.max_by_key(|(weight, _)| *weight).map(|(_, size)| size)
}
