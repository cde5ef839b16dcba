//! Turns a solution of the constraints, or the winner of the search, into loops and addresses.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::HashMap;

use highwater_model::{Cause, Refusal, Span};
use highwater_reorder::Step;

use crate::arrays::Array;
use crate::layout::{Design, Group, Order, Weave};
use crate::locality::{self, Aim, Solution, unit};
use crate::memory::Banks;
use crate::reorder::{Band, Reorderer, Variant};
use crate::search::Search;
use crate::simulate::Run;
use crate::{Dropped, Folding, Layout, Observer, Simulation, Stage};

/// The search gets one of so many parts of a budget.
const SEARCH_PARTS: usize = 8;

pub(crate) struct Problem<'a> {
    original: &'a Variant,
    reorderer: &'a Reorderer<'a>,
    arrays: &'a [Array],
    banks: &'a Banks,
    observer: Observer<'a>,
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
    /// The positions of the arrays that travel.
    pub travellers: Vec<usize>,
}

impl<'a> Problem<'a> {
    pub fn new(
        original: &'a Variant,
        reorderer: &'a Reorderer<'a>,
        arrays: &'a [Array],
        banks: &'a Banks,
        observer: Observer<'a>,
    ) -> Self {
        let (distributed, redirections) = Default::default();
        Self { original, reorderer, arrays, banks, observer, distributed, redirections }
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
        let (design, layout) = self.cheapest_folding(&variant, &orders)?;
        let decompositions =
            (0..orders.len()).map(|array| match design.orders[array] == orders[array] {
                true => solution.decompositions[array].rows().map(<[i128]>::to_vec).collect(),
                false => design.orders[array].decomposition(),
            });
        let decompositions = decompositions.collect();
        Ok(Choice {
            variant,
            design,
            layout,
            decompositions,
            dropped: solution.dropped,
            travellers: Vec::new(),
        })
    }

    /// The arrays under the memory's folding function, or under the cheaper of two.
    fn cheapest_folding(
        &self,
        variant: &Variant,
        orders: &[Order],
    ) -> Result<(Design, Layout), Refusal> {
        let first = self.folded(orders.to_vec(), &self.banks.folding)?;
        if self.banks.folding != Folding::Cheaper {
            return Ok(first);
        }
        let apart =
            self.folded(orders.to_vec(), &Folding::Apart).ok().filter(|apart| apart.1 != first.1);
        let Some(apart) = apart else { return Ok(first) };
        let energy = |layout: &Layout| {
            let run = Run { trace: &variant.trace, layout, banks: self.banks };
            run.simulate(Stage::Search, self.observer).map(|simulation| simulation.energy_nj)
        };
        Ok(if energy(&apart.1)? < energy(&first.1)? { apart } else { first })
    }

    /// The arrays under `folding`, with whole virtual banks in each physical one. If that does not fit they are packed tightly, and then those that need padding stay
    /// row-major.
    fn folded(&self, orders: Vec<Order>, folding: &Folding) -> Result<(Design, Layout), Refusal> {
        let unfit = |what: &str| {
            let message = format!("the arrays do not fit in the banks {what}");
            Refusal::new(Cause::Kernel, message, Span::default()).with_help("use larger banks")
        };
        let fitting =
            |design: Design| design.pack(self.arrays, self.banks).map(|layout| (design, layout));
        let mut shared = Vec::new();
        match folding {
            Folding::Grid(grid) => {
                let design =
                    Design::on_grid(orders, grid.iter().map(|&count| count.into()).collect());
                return fitting(design).ok_or_else(|| unfit("as blocks on this grid"));
            }
            Folding::Shared | Folding::Cheaper => {
                shared.extend(Design::on_fewest_banks(&orders, self.arrays, self.banks));
                let groups = vec![Group::of((0..orders.len()).collect(), Weave::Proportional)];
                shared.push(Design { orders: orders.clone(), groups });
            }
            Folding::Apart => {}
        }
        let tight = Design::apart(orders);
        let (mut folded, mut smallest) = (tight.clone(), tight.clone());
        folded.groups.iter_mut().for_each(|group| group.is_folded = true);
        for (order, array) in smallest.orders.iter_mut().zip(self.arrays) {
            if order.cells() * array.element_bytes > array.bytes() {
                *order = Order::row_major(array);
            }
        }
        smallest.groups.sort_by_key(|group| Reverse(self.arrays[group.members[0]].element_bytes));
        let mut designs = shared.into_iter().chain([folded, tight, smallest]);
        designs.find_map(fitting).ok_or_else(|| unfit("once their elements are aligned"))
    }

    /// The search's winner, or the kernel as written unless that saves something on `before`.
    pub fn best(&self, solved: [Choice; 2], before: &Simulation) -> Result<Choice, Refusal> {
        let unmoved = self.solve(Aim { reorders: false, has_pairs: true })?;
        let starts = solved.into_iter().chain([unmoved]).rev().map(|it| (it.variant, it.design));
        self.searched(starts.collect(), None, before)
    }

    /// The same, with every array where it is.
    pub fn best_in_place(&self, before: &Simulation) -> Result<Choice, Refusal> {
        let starts = vec![(self.original.clone(), self.as_written())];
        let choice = self.searched(starts, Some(&Layout::as_written(self.arrays, 0)), before)?;
        self.in_place(choice.variant, choice.layout, Vec::new())
    }

    /// A choice in which the arrays are as written.
    pub fn in_place(
        &self,
        variant: Variant,
        layout: Layout,
        travellers: Vec<usize>,
    ) -> Result<Choice, Refusal> {
        self.choice(variant, self.as_written(), layout, travellers)
    }

    fn as_written(&self) -> Design {
        Design::apart(self.arrays.iter().map(Order::row_major).collect())
    }

    fn searched(
        &self,
        starts: Vec<(Variant, Design)>,
        fixed: Option<&Layout>,
        before: &Simulation,
    ) -> Result<Choice, Refusal> {
        let (context, mut winner) = (self.reorderer.context, None);
        if before.energy_nj > before.floor_nj * (1.0 + 1e-9) || before.cache.is_some() {
            let parts = if fixed.is_some() { 4 * SEARCH_PARTS } else { SEARCH_PARTS };
            let distributed = &self.distributed().0;
            winner = context.spending(&context.budget().share(parts).for_search(), || {
                let search = Search::new(self.reorderer, self.arrays, self.banks, self.observer);
                match fixed {
                    Some(layout) => search.of_loops(layout).run(starts, distributed),
                    None => search.run(starts, distributed),
                }
            })?;
        }
        match winner.filter(|it| it.saves_on(before.energy_nj)) {
            Some(it) => self.choice(it.variant, it.design, it.layout, it.travellers),
            None => self.choice(
                self.original.clone(),
                self.as_written(),
                Layout::as_written(self.arrays, 0),
                Vec::new(),
            ),
        }
    }

    fn choice(
        &self,
        variant: Variant,
        design: Design,
        layout: Layout,
        travellers: Vec<usize>,
    ) -> Result<Choice, Refusal> {
        let decompositions: Vec<_> = design.orders.iter().map(Order::decomposition).collect();
        let dropped = locality::unmet_by(&variant.trace, self.arrays, &decompositions)?;
        Ok(Choice { variant, design, layout, decompositions, dropped, travellers })
    }
}
