//! Turns a solution of the constraints, or the winner of the search, into loops and addresses.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::HashMap;

use highwater_model::{Cause, Refusal, Span};
use highwater_reorder::Step;

use crate::arrays::Array;
use crate::layout::{Design, Order};
use crate::locality::{self, Aim, Solution, unit};
use crate::memory::Banks;
use crate::reorder::{Band, Reorderer, Variant};
use crate::search::Search;
use crate::{Dropped, Layout, Observer};

/// The search gets one of so many parts of a budget.
const SEARCH_PARTS: usize = 12;

pub(crate) struct Problem<'a> {
    original: &'a Variant,
    reorderer: &'a Reorderer<'a>,
    arrays: &'a [Array],
    banks: &'a Banks,
    distributed: OnceCell<(Variant, Vec<Band>)>,
    /// For a nest of the distributed kernel and a direction, the step that makes that innermost.
    redirections: RefCell<HashMap<Redirection, Option<Step>>>,
}

type Redirection = (usize, Vec<i128>);

pub(crate) struct Choice {
    pub variant: Variant,
    pub design: Design,
    pub layout: Layout,
    pub decompositions: Vec<Vec<Vec<i128>>>,
    pub dropped: Vec<Dropped>,
}

impl<'a> Problem<'a> {
    pub fn new(
        original: &'a Variant,
        reorderer: &'a Reorderer<'a>,
        arrays: &'a [Array],
        banks: &'a Banks,
    ) -> Self {
        let (distributed, redirections) = Default::default();
        Self { original, reorderer, arrays, banks, distributed, redirections }
    }

    fn distributed(&self) -> &(Variant, Vec<Band>) {
        self.distributed.get_or_init(|| {
            let variant = self.reorderer.distributed();
            let bands = self.reorderer.bands(&variant);
            (variant, bands)
        })
    }

    fn redirection(&self, nest: usize, direction: &[i128]) -> Option<Step> {
        let (variant, bands) = self.distributed();
        let (band, steps) = (&bands[nest], &variant.trace.nests[nest].steps);
        let mut known = self.redirections.borrow_mut();
        let entry = known.entry((nest, direction.to_vec()));
        entry.or_insert_with(|| self.reorderer.redirection(variant, band, direction, steps)).clone()
    }

    /// The solution with new directions, unless no nest takes one: splitting alone gains nothing.
    fn reordered(&self, aim: Aim) -> Result<(Variant, Solution), Refusal> {
        let (start, bands) = self.distributed();
        let depths: Vec<_> = bands.iter().map(|band| band.loops.len().max(1)).collect();
        let mut is_legal =
            |nest: usize, direction: &[i128]| self.redirection(nest, direction).is_some();
        let solution = locality::solve(&start.trace, self.arrays, aim, &depths, &mut is_legal)?;
        let moved = solution
            .directions
            .iter()
            .enumerate()
            .filter(|(_, own)| **own != unit(own.len(), own.len() - 1));
        let steps: Vec<_> = moved.filter_map(|(nest, own)| self.redirection(nest, own)).collect();
        match self.reorderer.extended(start, &steps) {
            Some(_) if steps.is_empty() => Ok((self.original.clone(), solution)),
            Some(variant) => Ok((variant, solution)),
            None => self.unmoved(aim),
        }
    }

    fn unmoved(&self, aim: Aim) -> Result<(Variant, Solution), Refusal> {
        let solution = locality::solve_layouts(&self.original.trace, self.arrays, aim.has_pairs)?;
        Ok((self.original.clone(), solution))
    }

    pub fn solve(&self, aim: Aim) -> Result<Choice, Refusal> {
        let (variant, solution) =
            if aim.reorders { self.reordered(aim)? } else { self.unmoved(aim)? };
        let orders = solution.orders(self.arrays)?;
        let (design, layout) = self.folded(orders.clone())?;
        let decompositions =
            (0..orders.len()).map(|array| match design.orders[array] == orders[array] {
                true => solution.decompositions[array].rows().map(<[i128]>::to_vec).collect(),
                false => design.orders[array].decomposition(),
            });
        let decompositions = decompositions.collect();
        Ok(Choice { variant, design, layout, decompositions, dropped: solution.dropped })
    }

    /// One array after another, each with whole virtual banks in each physical one. If that does
    /// not fit they are packed tightly, and then those that need padding stay row-major.
    fn folded(&self, orders: Vec<Order>) -> Result<(Design, Layout), Refusal> {
        let tight = Design::apart(orders);
        let (mut folded, mut smallest) = (tight.clone(), tight.clone());
        folded.groups.iter_mut().for_each(|group| group.is_folded = true);
        for (order, array) in smallest.orders.iter_mut().zip(self.arrays) {
            if order.cells() * array.element_bytes > array.bytes() {
                *order = Order::row_major(array);
            }
        }
        smallest.groups.sort_by_key(|group| Reverse(self.arrays[group.members[0]].element_bytes));
        let fitting =
            |design: Design| design.pack(self.arrays, self.banks).map(|layout| (design, layout));
        [folded, tight, smallest].into_iter().find_map(fitting).ok_or_else(|| {
            let message = "the arrays do not fit in the banks once their elements are aligned";
            Refusal::new(Cause::Kernel, message, Span::default()).with_help("use larger banks")
        })
    }

    /// The search's winner, or the kernel as written unless that saves something on `energy_nj`.
    pub fn best(
        &self,
        solved: [Choice; 2],
        energy_nj: f64,
        observer: Observer<'a>,
    ) -> Result<Choice, Refusal> {
        let unmoved = self.solve(Aim { reorders: false, has_pairs: true })?;
        let starts = solved.into_iter().chain([unmoved]).rev().map(|own| (own.variant, own.design));
        let (context, distributed) = (self.reorderer.context, &self.distributed().0);
        let winner =
            context.spending(&context.budget().share(SEARCH_PARTS).for_search(), || {
                Search::new(self.reorderer, self.arrays, self.banks, observer)
                    .run(starts.collect(), distributed)
            })?;
        let (variant, design, layout) = match winner.filter(|own| own.saves_on(energy_nj)) {
            Some(winner) => (winner.variant, winner.design, winner.layout),
            None => {
                let design = Design::apart(self.arrays.iter().map(Order::row_major).collect());
                (self.original.clone(), design, Layout::as_written(self.arrays, 0))
            }
        };
        let decompositions: Vec<_> = design.orders.iter().map(Order::decomposition).collect();
        let dropped = locality::unmet_by(&variant.trace, self.arrays, &decompositions)?;
        Ok(Choice { variant, design, layout, decompositions, dropped })
    }
}
