//! Candidates in which each iteration needs one bank, since what it reads elsewhere is brought to it.

use std::sync::Arc;

use highwater_math::Affine;
use highwater_model::Refusal;
use highwater_model::affine::Access;
use highwater_model::skeleton::AccessKind;

use super::{Candidate, Search};
use crate::arrays::Array;
use crate::layout::{Design, Group, Order, Weave};
use crate::reorder::{Blocking, Variant};
use crate::trace::Trace;
use crate::travel::{Itinerary, Traveller};

/// Something may travel if so many of it fit in a bank.
const TRAVELLERS_IN_A_BANK: i128 = 4;

/// The most travellers of one nest. If those have no room, nests with fewer are tried.
const MAX_PARTY: usize = 3;

/// Which subscript of the large arrays decides their bank.
#[derive(Clone, Copy)]
enum Cut {
    Rows,
    Columns,
}

impl Cut {
    fn dimension(self, rank: usize) -> usize {
        match self {
            Self::Rows => 0,
            Self::Columns => rank - 1,
        }
    }

    fn of(self, access: &Access) -> &Affine {
        &access.subscripts[self.dimension(access.subscripts.len())]
    }
}

/// The arrays of one nest.
struct Party<'s> {
    /// Its busiest statement.
    nest: usize,
    /// The access whose row decides the bank.
    host: &'s Access,
    /// The arrays that keep to that row.
    companions: Vec<usize>,
    travellers: Vec<Traveller>,
    /// The subscript that picks the slices that travel, and its extent.
    slice: Option<(Affine, i128)>,
}

/// A variant with buffers.
struct Journey {
    variant: Variant,
    /// With the buffers.
    arrays: Vec<Array>,
    design: Design,
    travellers: Vec<usize>,
}

impl Search<'_, '_> {
    /// `variant` with its busy nests tiled by one array each, and what else they need beside that.
    pub(super) fn with_travellers(
        &mut self,
        variant: &Variant,
    ) -> Result<Option<Candidate>, Refusal> {
        let mut best: Option<Candidate> = None;
        for cut in [Cut::Rows, Cut::Columns] {
            let Some(Journey { variant, arrays, design, travellers }) = self.journey(variant, cut)
            else {
                continue;
            };
            let mut extended = Search { arrays: &arrays, ..self.clone() };
            let found = extended.cheapest(&variant, vec![design])?;
            self.spent = extended.spent;
            if let Some(mut found) =
                found.filter(|it| best.as_ref().is_none_or(|best| it.saves_on(best.energy_nj)))
            {
                found.layout.buffers = found.layout.placements.split_off(self.arrays.len());
                found.design.orders.truncate(self.arrays.len());
                best = Some(Candidate { travellers, ..found });
            }
        }
        Ok(best)
    }

    fn journey(&self, start: &Variant, cut: Cut) -> Option<Journey> {
        let (kernel, banks, no_layout) = (&*start.kernel, self.banks, Default::default());
        let survey = self.reorderer.blocking(start, &no_layout, banks.bytes)?;
        let all = Vec::from_iter(
            survey.nests().into_iter().filter_map(|nest| self.party(start, &survey, nest, cut)),
        );
        let (parties, itinerary, arrays, design, layout) =
            (1..=MAX_PARTY).rev().find_map(|most| {
                let (parties, mut itinerary) = (
                    Vec::from_iter(all.iter().filter(|it| it.travellers.len() <= most)),
                    Itinerary::default(),
                );
                parties.first()?;
                parties
                    .iter()
                    .for_each(|party| itinerary.add_nest(kernel, self.arrays, &party.travellers));
                let (arrays, design, layout) = self.lodging(start, &parties, &itinerary, cut)?;
                Some((parties, itinerary, arrays, design, layout))
            })?;
        let mut tiled = start.clone();
        for Party { nest, host, slice, .. } in parties {
            let step = self.reorderer.blocking(&tiled, &layout, banks.bytes)?.by_bank_of(
                *nest,
                host,
                slice.clone(),
            )?;
            tiled = self.reorderer.extended(&tiled, &[step])?;
        }
        let kernel = itinerary.apply(&tiled.kernel, &arrays).filter(|it| it.validate().is_ok())?;
        let trace = Arc::new(Trace::new(&kernel).ok()?);
        let mut travellers: Vec<_> = itinerary.travellers.iter().map(|it| it.0.array).collect();
        travellers.sort_unstable();
        travellers.dedup();
        Some(Journey {
            variant: Variant { kernel: Arc::new(kernel), trace, steps: tiled.steps },
            arrays,
            design,
            travellers,
        })
    }

    /// The hosts and the buffers in blocks on as few banks as hold them. What only travels lies
    /// after those if it has room, and else in blocks too.
    fn lodging(
        &self,
        start: &Variant,
        parties: &[&Party<'_>],
        itinerary: &Itinerary,
        cut: Cut,
    ) -> Option<(Vec<Array>, Design, crate::Layout)> {
        let is_companion = |array: &usize| parties.iter().any(|it| it.companions.contains(array));
        let (hosts, rest): (Vec<usize>, Vec<_>) = (0..self.arrays.len()).partition(is_companion);
        [(hosts, rest), (Vec::from_iter(0..self.arrays.len()), Vec::new())].into_iter().find_map(
            |(blocked, apart)| {
                let mut counts = self
                    .banks
                    .counts_for(&Vec::from_iter(blocked.iter().map(|&it| self.arrays[it].clone())));
                counts.find_map(|count| {
                    let arrays = itinerary.with_buffers(&start.kernel, self.arrays, count);
                    let members =
                        blocked.iter().copied().chain(self.arrays.len()..arrays.len()).collect();
                    let groups = [Group::of(members, Weave::Blocks(vec![count]))].into_iter();
                    let groups = groups
                        .chain(apart.iter().map(|&it| Group::of(vec![it], Weave::Proportional)));
                    let mut design = Design {
                        orders: arrays.iter().map(Order::row_major).collect(),
                        groups: groups.collect(),
                    };
                    for (at, array) in
                        self.arrays.iter().enumerate().filter(|it| is_companion(&it.0))
                    {
                        design.orders[at] =
                            Order::led_by(array, cut.dimension(array.extents.len()));
                    }
                    // A column that travels is best kept as a row.
                    for (traveller, _) in
                        itinerary.travellers.iter().filter(|it| apart.contains(&it.0.array))
                    {
                        design.orders[traveller.array] =
                            Order::led_by(&arrays[traveller.array], traveller.sliced.unwrap_or(0));
                    }
                    design.pack(&arrays, self.banks).map(|layout| (arrays, design, layout))
                })
            },
        )
    }

    /// `None` unless all that a nest's innermost statements access keeps to one row or can travel.
    fn party<'s>(
        &self,
        variant: &Variant,
        survey: &'s Blocking<'_, '_>,
        nest: usize,
        cut: Cut,
    ) -> Option<Party<'s>> {
        let position =
            |access: &Access| self.arrays.iter().position(|it| it.variable == access.variable);
        let accesses: Vec<_> =
            survey.innermost_accesses(nest).filter_map(|it| Some((it, position(it)?))).collect();
        let rank = |&&(access, array): &&(&Access, usize)| {
            (
                self.arrays[array].extents.len() > 1 && access.kind == AccessKind::Write,
                self.arrays[array].bytes(),
            )
        };
        let &(host, _) = accesses.iter().max_by_key(rank)?;
        let mut party =
            Party { nest, host, companions: Vec::new(), travellers: Vec::new(), slice: None };
        for (position, array) in self.arrays.iter().enumerate() {
            let uses = Vec::from_iter(accesses.iter().filter(|it| it.1 == position).map(|it| it.0));
            let Some(first) = uses.first() else { continue };
            if uses.iter().all(|it| cut.of(it).terms() == cut.of(host).terms()) {
                party.companions.push(position);
                continue;
            }
            let picks_a_slice = |&dimension: &usize| {
                let index = &first.subscripts[dimension];
                let is_alike = uses
                    .iter()
                    .all(|it| it.kind == AccessKind::Read && it.subscripts[dimension] == *index);
                let is_free = index.terms() != cut.of(host).terms()
                    && index.terms().len() == 1
                    && !index.has_floor();
                is_alike && is_free && party.slice.as_ref().is_none_or(|it| it.0 == *index)
            };
            // Cut by rows, a subscript that the host has too would leave each bank only a column to
            // work on. Cut by columns, it is the host's row, and the sum runs inside the bank.
            let is_summed = |dimension: &usize| {
                host.subscripts.iter().all(|it| it.terms() != first.subscripts[*dimension].terms())
            };
            let sliced = match array.extents.len() {
                1 => None,
                2 => Some(
                    (0..2)
                        .filter(picks_a_slice)
                        .find(|it| is_summed(it) != matches!(cut, Cut::Columns))?,
                ),
                _ => return None,
            };
            party.slice =
                sliced.map(|at| (first.subscripts[at].clone(), array.extents[at])).or(party.slice);
            let traveller = Traveller { array: position, span: first.span, sliced };
            let is_small =
                traveller.length(self.arrays) * array.element_bytes * TRAVELLERS_IN_A_BANK
                    <= self.banks.bytes.into();
            // Known values may steer the loops.
            (is_small && variant.kernel[array.variable].values.is_none())
                .then(|| party.travellers.push(traveller))?;
        }
        let is_uniform =
            party.travellers.iter().all(|it| it.sliced.is_some() == party.slice.is_some());
        (is_uniform && !party.travellers.is_empty()).then_some(party)
    }
}
