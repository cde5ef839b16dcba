//! Tiles that follow the data: a run's tile is the bank of an element that it accesses.
//!
//! This is the data shackling of Kodukula, Ahmed and Pingali (1997). It needs no perfect nest. Inside
//! a tile, the runs keep the order that they had.

use std::cmp::Reverse;

use highwater_math::{Affine, Var};
use highwater_model::affine::Access;
use highwater_model::skeleton::AccessKind;
use highwater_reorder::{Instruction, Program, Step, Timing, notation};

use super::{Alternatives, Reorderer, Variant};
use crate::Layout;

/// A nest with less than this share of the accesses is left as it is.
const LEAST_SHARE: u64 = 20;

/// The most rows by which a tile leans back for each step of time.
const MAX_LEAN: i128 = 4;

/// A subscript that crosses banks, and how many of its values one holds.
#[derive(Clone)]
struct Crossing {
    form: Affine,
    size: i128,
    /// The number of the last bank that it reaches.
    last: i128,
    axis: usize,
}

/// The ways to tile one variant to one layout.
pub(crate) struct Blocking<'a, 'c> {
    program: Program<'c>,
    timings: Vec<Timing>,
    /// The accesses of each statement.
    weights: Vec<u64>,
    layout: &'a Layout,
    bank_bytes: u64,
}

fn accesses<'s>(statement: &'s Instruction<'_>) -> impl Iterator<Item = &'s Access> {
    let plain =
        statement.operations.iter().filter(|it| it.iterators.len() == statement.iterators.len());
    plain
        .flat_map(|it| &it.accesses)
        .filter(|it| it.free_variables == 0 && !it.subscripts.is_empty())
}

impl<'c> Reorderer<'c> {
    pub fn blocking<'a>(
        &self,
        variant: &Variant,
        layout: &'a Layout,
        bank_bytes: u64,
    ) -> Option<Blocking<'a, 'c>> {
        let program = self.replayed(&variant.steps)?;
        let weight = |statement: &Instruction<'_>| {
            let references = self.original.trace.references.iter();
            references
                .filter(|it| accesses(statement).any(|access| access.span == it.span))
                .map(|it| it.weight)
                .sum()
        };
        let (timings, weights) =
            (program.timings(), program.statements().iter().map(weight).collect());
        Some(Blocking { program, timings, weights, layout, bank_bytes })
    }
}

impl Blocking<'_, '_> {
    /// The busiest statement of each outermost nest that matters, the busiest nest first.
    pub fn nests(&self) -> Vec<usize> {
        let least = self.weights.iter().sum::<u64>() / LEAST_SHARE;
        let mut nests = Vec::new();
        for nest in self.timings.chunk_by(|a, b| a.time.first() == b.time.first()) {
            let weight: u64 = nest.iter().map(|it| self.weights[it.statement]).sum();
            let busiest = nest.iter().map(|it| it.statement).max_by_key(|&it| self.weights[it]);
            let is_deep =
                |&statement: &usize| self.program.statements()[statement].iterators.len() > 1;
            nests.extend(
                busiest.filter(|it| weight > least && is_deep(it)).map(|it| (Reverse(weight), it)),
            );
        }
        nests.sort_unstable();
        nests.into_iter().map(|(_, statement)| statement).collect()
    }

    /// The timings of the outermost nest that holds `statement`.
    fn nest_of(&self, statement: usize) -> impl Iterator<Item = &Timing> {
        let home =
            self.timings.iter().find(|it| it.statement == statement).map(|it| it.time.first());
        self.timings.iter().filter(move |it| Some(it.time.first()) == home)
    }

    /// The accesses of the statements in the nest of `busiest` that are as deep as it is.
    pub fn innermost_accesses(&self, busiest: usize) -> impl Iterator<Item = &Access> {
        let statements = self.program.statements();
        let nest = self.nest_of(busiest).map(|it| &statements[it.statement]);
        nest.filter(move |it| it.iterators == statements[busiest].iterators).flat_map(accesses)
    }

    fn crossing(&self, access: &Access, position: usize) -> Option<Crossing> {
        let placement = self.layout.of(access.variable)?;
        let (size, axis) =
            (placement.in_a_bank(position, self.bank_bytes)?, &placement.axes[position].0);
        let form = axis.form(&access.subscripts).ok()?;
        let is_plain = !placement.wraps(axis) && !form.has_floor() && form.as_constant().is_none();
        is_plain.then(|| Crossing { form, size, last: (axis.modulus - 1) / size, axis: position })
    }

    /// The ways in which `statement` crosses banks, those of what it writes first.
    fn crossings(&self, statement: usize) -> Vec<Crossing> {
        let mut ordered = Vec::from_iter(accesses(&self.program.statements()[statement]));
        ordered.sort_by_key(|access| access.kind != AccessKind::Write);
        let mut found: Vec<Crossing> = Vec::new();
        for new in
            ordered.iter().flat_map(|access| (0..2).filter_map(|at| self.crossing(access, at)))
        {
            match found.iter_mut().find(|known| known.form.terms() == new.form.terms()) {
                Some(known) if known.size % new.size == 0 && known.size > new.size => *known = new,
                Some(_) => {}
                None => found.push(new),
            }
        }
        found
    }

    /// The tilings that are worth trying for the nest of `busiest`.
    pub fn tilings(&self, busiest: usize) -> Vec<Alternatives> {
        let crossings = self.crossings(busiest);
        let outermost =
            self.nest_of(busiest).find(|it| it.statement == busiest).and_then(|it| it.time.get(1));
        let is_outermost =
            |crossing: &Crossing| Some(crossing.form.terms()) == outermost.map(Affine::terms);
        let mut tilings = Vec::new();
        if !crossings.iter().any(is_outermost) {
            tilings.extend(
                self.through_time(busiest).into_iter().flatten().map(|step| vec![vec![step]]),
            );
        }
        let choices: &[&[usize]] = match crossings.len() {
            0 => &[],
            1 => &[&[0]],
            2 => &[&[0, 1], &[1, 0], &[1], &[0]],
            _ => &[&[0, 1, 2], &[2, 0, 1], &[1, 2]],
        };
        for levels in
            choices.iter().filter(|it| !matches!(it, [only] if is_outermost(&crossings[*only])))
        {
            let chosen: Vec<_> = levels.iter().map(|&level| &crossings[level]).collect();
            let by_data = |statement: usize| {
                let crossings = self.crossings(statement);
                let key = |&level: &usize| {
                    crossings
                        .get(level)
                        .or(crossings.last())
                        .and_then(|it| it.form.floor_div(it.size).ok())
                };
                levels.iter().map(key).collect()
            };
            let mut ways = Vec::from_iter(self.by_loops(busiest, &chosen, 1));
            ways.extend(self.schedule(busiest, by_data));
            ways.dedup();
            tilings.push(ways.into_iter().map(|step| vec![step]).collect());
        }
        tilings
    }

    /// The tiling of the nest of `busiest` by the bank of `access`. Its outermost loop counts banks,
    /// unless one over the values of `around` comes first, which are below its bound.
    pub fn by_bank_of(
        &self,
        busiest: usize,
        access: &Access,
        around: Option<(Affine, i128)>,
    ) -> Option<Step> {
        let around =
            around.map(|(form, bound)| Crossing { form, size: 1, last: bound - 1, axis: 0 });
        let banks = self.crossing(access, 0)?;
        self.by_loops(busiest, &Vec::from_iter(around.iter().chain([&banks])), 0)
    }

    /// Every statement inside the loops that `chosen` use has their tiles. One before those loops is
    /// in the first tile, and one after them is `beyond` the last.
    fn by_loops(&self, busiest: usize, chosen: &[&Crossing], beyond: i128) -> Option<Step> {
        let statements = self.program.statements();
        let key = |statement: usize, crossing: &Crossing| {
            let mut loops = statements[busiest].iterators.iter().enumerate();
            let around = &statements[statement].iterators;
            match loops.all(|(at, id)| !crossing.form.uses(Var(at)) || around.get(at) == Some(id)) {
                true => crossing.form.floor_div(crossing.size).ok(),
                false => Some(Affine::constant(if statement < busiest {
                    0
                } else {
                    crossing.last + beyond
                })),
            }
        };
        self.schedule(busiest, |statement| chosen.iter().map(|it| key(statement, it)).collect())
    }

    /// Tiles that span several iterations of the outermost loop, and lean back so as to be legal.
    fn through_time(&self, busiest: usize) -> Option<Vec<Step>> {
        let mut axes = Vec::new();
        for leader in self.crossings(busiest).into_iter().take(2) {
            let mut forms = vec![None; self.weights.len()];
            for &Timing { statement, .. } in self.nest_of(busiest) {
                let written = accesses(&self.program.statements()[statement])
                    .find(|it| it.kind == AccessKind::Write)?;
                forms[statement] = Some(
                    self.layout
                        .of(written.variable)?
                        .axes
                        .get(leader.axis)?
                        .0
                        .form(&written.subscripts)
                        .ok()?,
                );
            }
            let (lean, forms) =
                (0..=MAX_LEAN).find_map(|lean| Some((lean, self.leaning(&forms, lean)?)))?;
            axes.push((leader.size, lean, forms));
        }
        let (size, lean, _) = axes.first()?;
        let tiling = |banks_passed: i128| {
            let steps = (banks_passed * size / lean.max(&1)).max(2);
            self.schedule(busiest, |statement| {
                let in_space = axes
                    .iter()
                    .map(|(size, _, forms)| forms[statement].as_ref()?.floor_div(*size).ok());
                [Affine::var(Var(0)).floor_div(steps).ok()].into_iter().chain(in_space).collect()
            })
        };
        let mut tilings = Vec::from_iter([1, 2, 4].into_iter().filter_map(tiling));
        tilings.dedup();
        Some(tilings)
    }

    /// `forms` plus `lean` times the outermost iterator, each with the least offset at which no
    /// dependence runs back along them. The offsets are longest paths, by Bellman and Ford.
    fn leaning(&self, forms: &[Option<Affine>], lean: i128) -> Option<Vec<Option<Affine>>> {
        let leaned =
            |form: &Option<Affine>| form.as_ref()?.plus_times(&Affine::var(Var(0)), lean).ok();
        let (forms, mut edges) = (Vec::from_iter(forms.iter().map(leaned)), Vec::new());
        for dependence in self.program.dependences().ok()? {
            let (Some(from), Some(to)) = (&forms[dependence.source], &forms[dependence.sink])
            else {
                continue;
            };
            let gap =
                dependence.pairs.gaps(std::slice::from_ref(from), std::slice::from_ref(to)).ok()?;
            let back = dependence.pairs.pairs().maximum(&gap[0].times(-1).ok()?).ok()??;
            if back > 2 * MAX_LEAN {
                return None;
            }
            edges.push((dependence.source, dependence.sink, back));
        }
        let mut offsets = vec![0; forms.len()];
        for _ in 0..=forms.len() {
            let before = offsets.clone();
            edges
                .iter()
                .for_each(|&(from, to, back)| offsets[to] = offsets[to].max(offsets[from] + back));
            if offsets == before {
                return Some(
                    forms
                        .into_iter()
                        .zip(offsets)
                        .map(|(form, by)| form?.offset(by).ok())
                        .collect(),
                );
            }
        }
        None
    }

    /// The order as it stands, with `keys` outermost in the nest of `busiest`.
    fn schedule(
        &self,
        busiest: usize,
        keys: impl Fn(usize) -> Option<Vec<Affine>>,
    ) -> Option<Step> {
        let (home, mut parts) = (self.nest_of(busiest).next()?.time.first(), Vec::new());
        for timing in &self.timings {
            let mut tiled = timing.clone();
            if timing.time.first() == home {
                tiled.time.splice(1..1, keys(timing.statement)?);
            }
            parts.push(notation::timing(&self.program, &tiled));
        }
        Some(Step::Schedule(format!("{{ {} }}", parts.join("; "))))
    }
}
