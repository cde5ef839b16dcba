//! What one step along a strip does.

use std::collections::BTreeMap;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{
    Control, ControlId, ForLoop, Integer, Kernel, Refusal, Statement, StatementKind, Type,
};
use highwater_polyhedral::{Dimensions, Function, LoopSink, Map, Set, generate_loops};
use highwater_reorder::Program;

use super::Local;
use super::cases::{self, Case};
use super::transfers::{Transfers, hook};
use crate::bands::Band;
use crate::sets::{ArraySets, Part, Slot, at_sizes, following, shifted, variables, within};

/// One nest over a union has the longest transfers, but the time to find it grows steeply with the
/// pieces. Beyond this many, each piece gets a nest of its own.
const MAX_PIECES_IN_A_NEST: usize = 6;

pub struct Tile<'a, 'c> {
    pub program: &'a Program<'c>,
    pub band: &'a Band<'c>,
    pub arrays: &'a [ArraySets<'c>],
    pub locals: BTreeMap<Slot, Local>,
    pub sizes: &'a [Integer],
    pub origins: Vec<Integer>,
    /// The dimension whose tiles run at once.
    pub parallel: Option<usize>,
    /// The process that is being written, if there are any.
    pub phase: Option<Phase>,
    pub fifos: super::processes::Fifos,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Load,
    Compute,
    Store,
}

impl<'c> Tile<'_, 'c> {
    pub fn phases(
        &self,
        kernel: &mut Kernel,
        double_buffer: bool,
    ) -> Result<Vec<Statement>, Refusal> {
        match self.phase {
            Some(Phase::Load) => return self.transfers(kernel, false, 0),
            Some(Phase::Store) => return self.transfers(kernel, true, 0),
            _ => {}
        }
        let compute = self.compute(kernel)?;
        if self.arrays.is_empty() {
            return Ok(compute);
        }
        if self.phase.is_some() {
            return Ok([
                self.transfers(kernel, false, 0)?,
                compute,
                self.transfers(kernel, true, 0)?,
            ]
            .concat());
        }
        let [fence, wait] =
            ["HIGHWATER_FENCE", "HIGHWATER_WAIT"].map(|name| vec![hook(name, Vec::new())]);
        let lead = i128::from(double_buffer);
        let (loads, stores) =
            (self.transfers(kernel, false, lead)?, self.transfers(kernel, true, -lead)?);
        Ok(if double_buffer {
            [stores, fence, loads, compute, wait]
        } else {
            [loads, wait.clone(), compute, stores, wait]
        }
        .concat())
    }

    /// `set`, whose points start with the sizes and the origin, with the sizes that are numbers put in.
    fn specialized(&self, set: &Set<'c>) -> highwater_polyhedral::Result<Set<'c>> {
        let mut forms = variables(0..set.dimensions());
        for (form, size) in forms.iter_mut().zip(self.sizes) {
            *form = size.range().single().map_or(form.clone(), Affine::constant);
        }
        set.preimage(&Function::new(set.context(), set.dimensions(), &forms)?)
    }

    /// Loops over `points`, each with its times in terms of its coordinates after the origin.
    fn loops(
        &self,
        points: &[(Set<'c>, &[Affine])],
        atomic: &[usize],
        sink: &mut impl LoopSink,
    ) -> Result<Vec<Statement>, Refusal> {
        self.program.context().renew_work();
        let parameters = [self.sizes, &self.origins].concat();
        let mut known = Condition::TRUE;
        for (index, Interval { low, high }) in parameters.iter().map(Integer::range).enumerate() {
            let parameter = Affine::var(Var(index));
            known = known.and(Condition::All(
                low.map(|low| parameter.clone().offset(-low))
                    .transpose()?
                    .into_iter()
                    .map(Condition::NonNegative)
                    .collect(),
            ));
            known = known.and(Condition::All(
                high.map(|high| Affine::constant(high).minus(&parameter))
                    .transpose()?
                    .into_iter()
                    .map(Condition::NonNegative)
                    .collect(),
            ));
        }
        let schedule = |(set, times): &(Set<'c>, &[Affine])| {
            let times = times
                .iter()
                .map(|time| time.compose(&|var| Affine::var(Var(parameters.len() + var.0))));
            Map::graph(set, &times.collect::<highwater_math::Result<Vec<_>>>()?)
        };
        let schedules = points.iter().map(schedule).collect::<Result<Vec<_>, _>>()?;
        let known = Set::new(self.program.context(), parameters.len(), &known)?;
        Ok(generate_loops((&parameters, &known), &schedules, atomic, sink)?)
    }

    /// The loads or the stores of the tile that is `ahead` of this one.
    fn transfers(
        &self,
        kernel: &mut Kernel,
        is_store: bool,
        ahead: i128,
    ) -> Result<Vec<Statement>, Refusal> {
        let mut all = Vec::new();
        for sets in self.arrays {
            self.program.context().renew_work();
            if let Some(listed) = self.listed_transfers(kernel, sets, is_store, ahead)? {
                all.extend(listed);
                continue;
            }
            let exact = sets.exact()?;
            let moved = exact.moved(is_store);
            let elements = moved.set(|set| self.specialized(&shifted(set, sets.depth, ahead)?))?;
            let may_wrap = self.may_wrap(&elements, &self.locals[&sets.slot()])?;
            let mut nest = |elements: Set<'c>| {
                let mut sink =
                    Transfers::new(kernel, sets.variable, &self.locals[&sets.slot()], is_store);
                sink.may_wrap = may_wrap;
                let fifo = self.fifos.get(&(sets.slot(), is_store));
                sink.fifo = fifo.map(|&fifo| (fifo, self.phase == Some(Phase::Compute)));
                self.loops(&[(elements, &variables(0..sets.bounds.len()))], &[], &mut sink)
            };
            // isl's generator also fails on some unions whose pieces it can scan.
            let is_few = (1..=MAX_PIECES_IN_A_NEST).contains(&elements.pieces());
            match is_few.then(|| nest(elements.clone())) {
                Some(Ok(whole)) => all.extend(whole),
                _ => {
                    self.program.context().renew_work();
                    for piece in elements.disjoint_pieces()? {
                        all.extend(nest(piece)?);
                    }
                }
            }
        }
        Ok(all)
    }

    /// Whether some tile has two neighbours among `elements` at the two ends of a row of `local`.
    fn may_wrap(&self, elements: &Set<'c>, local: &Local) -> Result<bool, Refusal> {
        let (Some((sizes, modulus)), ..=MAX_PIECES_IN_A_NEST) =
            (self.numbers(local), elements.pieces())
        else {
            return Ok(true);
        };
        let tiles = at_sizes(elements, &sizes, true)?;
        let starts_a_row =
            Condition::Zero(Affine::var(Var(tiles.dimensions() - 1)).modulo(modulus)?);
        Ok(!tiles.restrict(&starts_a_row)?.intersect(&following(&tiles)?)?.is_empty()?)
    }

    /// The sizes and the length of a row of `local`, if all are numbers.
    pub(super) fn numbers(&self, local: &Local) -> Option<(Vec<i128>, i128)> {
        let sizes = self.sizes.iter().map(|size| size.range().single()).collect::<Option<_>>()?;
        Some((sizes, local.moduli.last()?.range().single()?))
    }

    fn compute(&self, kernel: &mut Kernel) -> Result<Vec<Statement>, Refusal> {
        let (first, mut cases) = (2 * self.band.depth, Vec::new());
        let [tile] = Dimensions::in_order([first]);
        for item in &self.band.items {
            let runs =
                item.runs.with(tile)?.restrict(&within(&item.band.time, first, Part::Own)?)?;
            cases.extend(cases::split(self, item, runs)?);
        }
        let points = cases
            .iter()
            .map(|case| Ok((self.specialized(&case.runs)?.simplified()?, &case.item.order[..])));
        let points = points.collect::<Result<Vec<_>, Refusal>>()?;
        let atomic: Vec<_> =
            (1..points.first().map_or(0, |(_, order)| order.len())).step_by(2).collect();
        self.loops(&points, &atomic, &mut Compute { tile: self, cases: &cases, kernel })
    }
}

struct Compute<'a, 't, 'c> {
    tile: &'a Tile<'t, 'c>,
    cases: &'a [Case<'t, 'c>],
    kernel: &'a mut Kernel,
}

impl LoopSink for Compute<'_, '_, '_> {
    fn open(&mut self, case: usize, dimension: usize, ty: Type) -> ControlId {
        let Case { item, statement, .. } = &self.cases[case];
        let mut iterators = statement.iterators.iter().enumerate();
        let leading = iterators
            .rfind(|(at, _)| item.order[dimension].uses(Var(self.tile.band.named.len() + at)));
        let name = leading.map_or("t".to_owned(), |(_, &id)| self.kernel[id].name.clone());
        self.kernel.controls.push(Control::new(name, ty));
        ControlId(self.kernel.controls.len() - 1)
    }

    fn close(&mut self, case: usize, _: usize, mut header: ForLoop) -> Vec<Statement> {
        if header.is_innermost() {
            header.body.splice(..0, self.cases[case].statement.loop_pragmas.clone());
        }
        vec![super::statement(StatementKind::For(Box::new(header)))]
    }

    fn abbreviate(&mut self, value: Integer, before: &mut Vec<Statement>) -> Integer {
        super::named(self.kernel, "bound", value, before)
    }

    fn run(&mut self, case: usize, iterators: Vec<Integer>) -> Vec<Statement> {
        let mut body = self.cases[case]
            .statement
            .instantiate(self.kernel, &iterators[self.tile.band.named.len()..]);
        let local = |buffer| self.tile.locals.values().find(|local| local.buffer == buffer);
        for statement in &mut body {
            statement.rewrite(&mut |part| {
                let Some((local, place)) =
                    part.place_mut().and_then(|place| Some((local(place.variable)?, place)))
                else {
                    return false;
                };
                let subscripts = place.subscripts.drain(..).zip(&local.bounds).enumerate();
                let coordinates = subscripts
                    .map(|(at, (index, &range))| local.coordinate(at, Integer::new(index, range)))
                    .collect();
                place.subscripts = local.cell(coordinates).subscripts;
                true
            });
        }
        body
    }
}
