//! What a tile loads, stores and holds.
//!
//! With sizes that are names, "the tiles at multiples of the sizes" is not affine. But the earlier
//! tiles of a strip cover just the times below the tile's origin, wherever that is. So each set is
//! given for a tile at *any* origin: its points are the sizes, the origin, and an element.

use std::cell::OnceCell;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{ExprKind, Refusal, VariableId};
use highwater_polyhedral::{Dimensions, Function, Map, Result, Set};
use highwater_reorder::{Program, Reference};

use crate::bands::{Band, Item};
use crate::{Options, unsupported};

pub struct ArraySets<'c> {
    pub variable: VariableId,
    pub depth: usize,
    /// The box that holds every element that the band touches.
    pub bounds: Vec<Interval>,
    pub loads: Set<'c>,
    pub stores: Set<'c>,
    /// What a whole strip loads and stores. These do not depend on the last size and origin.
    pub strip_transfers: [Set<'c>; 2],
    /// Sets of elements that hold cells at one moment.
    pub residents: Vec<Set<'c>>,
    /// The sizes and a difference between two of those, over all origins.
    differences: OnceCell<Set<'c>>,
}

pub fn variables(indices: impl IntoIterator<Item = usize>) -> Vec<Affine> {
    indices.into_iter().map(|at| Affine::var(Var(at))).collect()
}

/// Which of a strip's tiles a time is in.
#[derive(Clone, Copy)]
pub enum Part {
    Own,
    Earlier,
    Later,
    Any,
}

/// Where `times`, whose variables come after the sizes and the origin, lie in `part` of the strip.
pub fn within(times: &[Affine], first: usize, part: Part) -> Result<Condition> {
    let (depth, mut all) = (times.len(), Condition::TRUE);
    for (at, time) in times.iter().enumerate() {
        let offset = time
            .compose(&|var| Affine::var(Var(first + var.0)))?
            .minus(&Affine::var(Var(depth + at)))?;
        let room = Affine::var(Var(at)).minus(&offset)?.offset(-1)?;
        let [has_started, has_not_ended] = [offset, room].map(Condition::NonNegative);
        all = all.and(Condition::NonNegative(Affine::var(Var(at)).offset(-1)?)).and(match part {
            Part::Earlier if at + 1 == depth => has_started.negated()?,
            Part::Later if at + 1 == depth => has_not_ended.negated()?,
            Part::Any if at + 1 == depth => Condition::TRUE,
            _ => has_started.and(has_not_ended),
        });
    }
    Ok(all)
}

pub fn of_band<'c>(
    program: &Program<'c>,
    band: &Band<'c>,
    options: &Options,
) -> std::result::Result<Vec<ArraySets<'c>>, Refusal> {
    let mut sizes = Condition::TRUE;
    for (at, &size) in options.only_sizes.iter().flatten().enumerate().take(band.depth) {
        let excess = Affine::var(Var(at)).offset(-size)?;
        sizes = sizes
            .and(Condition::NonNegative(excess.times(-1)?))
            .and(Condition::NonNegative(excess));
    }
    let (kernel, private) = (program.kernel(), program.private_variables());
    let mut governed = Vec::new();
    for part in program.statements().iter().flat_map(|statement| &statement.body) {
        part.walk(&mut |inner| {
            if let Some(pragma) = kernel.pragma(inner).filter(|pragma| pragma.is_for_threads()) {
                let binding = pragma.clauses.iter().filter(|clause| clause.name != "shared");
                governed.extend(binding.flat_map(|it| it.variables()).chain(pragma.copied.clone()));
            }
        });
    }
    let mut all = Vec::new();
    for (id, variable) in kernel
        .each_variable()
        .filter(|(id, own)| band.depth > 0 && !own.extents.is_empty() && !private.contains(id))
    {
        // Each access to it is an effect, so it stays where it is.
        if variable.is_volatile() {
            continue;
        }
        let reference =
            |item: &Item<'c>| program.statements()[item.band.statement].reference(Some(id));
        let users: Vec<_> =
            band.items.iter().filter_map(|item| Some((item, reference(item)?))).collect();
        let mut obstacle = program.is_flattened(id).then_some("an access can leave its bounds");
        for part in
            users.iter().flat_map(|(item, _)| &program.statements()[item.band.statement].body)
        {
            part.walk_expressions(&mut |expr| {
                let is_addressed =
                    matches!(&expr.kind, ExprKind::Address { place, .. } if place.variable == id);
                obstacle =
                    obstacle.or(is_addressed.then_some("a function with no body gets its address"));
            });
        }
        let obstacle = obstacle.or(governed.contains(&id).then_some("a directive names it"));
        if let Some(why) = obstacle.filter(|_| !users.is_empty()) {
            return Err(unsupported(
                format!("`{}` cannot have a local buffer: {why}", variable.name),
                variable.span,
            ));
        }
        if !users.is_empty() {
            program.context().renew_work();
            all.push(
                Array { program, band, users, rank: variable.extents.len(), sizes: &sizes }
                    .sets(id, options.double_buffer)?,
            );
        }
    }
    Ok(all)
}

struct Array<'a, 'c> {
    program: &'a Program<'c>,
    band: &'a Band<'c>,
    users: Vec<(&'a Item<'c>, &'a Reference<'c>)>,
    rank: usize,
    /// What is known of the sizes.
    sizes: &'a Condition,
}

impl<'c> Array<'_, 'c> {
    /// The sizes, an origin, a run of `item` in `part` of the strip, and an element that it reaches.
    fn reach(&self, item: &Item<'c>, elements: &Map<'c>, part: Part) -> Result<Set<'c>> {
        let first = 2 * self.band.depth;
        let [tile] = Dimensions::in_order([first]);
        let pairs = elements.pairs().restrict(&item.band.guard)?.with(tile)?;
        pairs.restrict(self.sizes)?.restrict(&within(&item.band.time, first, part)?)
    }

    fn union(
        &self,
        each: impl Fn(&Item<'c>, &Reference<'c>) -> Result<Set<'c>>,
    ) -> Result<Set<'c>> {
        let first = 2 * self.band.depth;
        self.users.iter().try_fold(
            Set::empty(self.program.context(), first + self.rank),
            |all, (item, reference)| {
                let [_, run] = Dimensions::in_order([first, item.runs.dimensions()]);
                all.union(&each(item, reference)?.without(run)?.simplified()?)?.simplified()
            },
        )
    }

    fn touched(&self, part: Part) -> Result<Set<'c>> {
        self.union(|item, own| self.reach(item, &own.reads.union(&own.writes)?, part))
    }

    fn written(&self, part: Part) -> Result<Set<'c>> {
        self.union(|item, own| self.reach(item, &own.writes, part))
    }

    /// What the strip needs before it is certain to have written it. A write that may not happen
    /// needs the old value, since the element is stored either way.
    fn exposed(&self) -> Result<Set<'c>> {
        let first = 2 * self.band.depth;
        self.union(|item, own| {
            let needs = own.reads.union(&own.writes.subtract(&own.kills)?)?;
            let (mut exposed, depth) =
                (self.reach(item, &needs, Part::Any)?, item.runs.dimensions());
            for (other, theirs) in &self.users {
                let [_, run, killer] =
                    Dimensions::in_order([first, depth, other.runs.dimensions()]);
                let kills = self.reach(other, &theirs.kills, Part::Any)?.with(run)?;
                let gap = |(late, early): (&Affine, &Affine)| {
                    run.place(late)?.minus(&killer.place(early)?)
                };
                let gaps = item
                    .order
                    .iter()
                    .zip(&other.order)
                    .map(gap)
                    .collect::<highwater_math::Result<Vec<_>>>()?;
                let covered = exposed.with(killer)?.intersect(&kills)?;
                let covered = covered.restrict(&Condition::lexicographically_positive(&gaps)?)?;
                exposed =
                    exposed.subtract(&covered.without(killer)?.simplified()?)?.simplified()?;
            }
            Ok(exposed)
        })
    }

    fn sets(&self, variable: VariableId, double_buffer: bool) -> Result<ArraySets<'c>> {
        let (depth, own, earlier) =
            (self.band.depth, self.touched(Part::Own)?, self.touched(Part::Earlier)?);
        let exposed = self.exposed()?;
        let loads = own.subtract(&earlier)?.intersect(&exposed)?.simplified()?;
        let stores =
            self.written(Part::Own)?.subtract(&self.written(Part::Later)?)?.simplified()?;
        let held = own.union(&earlier.intersect(&self.touched(Part::Later)?)?)?.simplified()?;
        let residents = match double_buffer {
            false => vec![held],
            true => [shifted(&stores, depth, -1)?, shifted(&loads, depth, 1)?]
                .iter()
                .map(|more| held.union(more)?.simplified())
                .collect::<Result<_>>()?,
        };
        let mut bounds = vec![None; self.rank];
        for (item, reference) in &self.users {
            let pairs =
                reference.reads.union(&reference.writes)?.pairs().restrict(&item.band.guard)?;
            for (side, index) in
                bounds.iter_mut().zip(variables(item.runs.dimensions()..pairs.dimensions()))
            {
                *side = pairs.range(&index)?.into_iter().chain(*side).reduce(Interval::hull);
            }
        }
        Ok(ArraySets {
            variable,
            depth,
            bounds: bounds.into_iter().map(|side| side.unwrap_or(Interval::new(0, 0))).collect(),
            loads,
            stores,
            strip_transfers: [exposed, self.written(Part::Any)?],
            residents,
            differences: OnceCell::new(),
        })
    }
}

/// The set of the tile that is `tiles` further along the strip.
pub fn shifted<'c>(set: &Set<'c>, depth: usize, tiles: i128) -> Result<Set<'c>> {
    let mut forms = variables(0..set.dimensions());
    forms[2 * depth - 1] = forms[2 * depth - 1].plus_times(&forms[depth - 1], tiles)?;
    set.preimage(&Function::new(set.context(), set.dimensions(), &forms)?)
}

/// `set` at some sizes, without those. If `aligned`, tiles are numbered in the place of origins.
pub fn at_sizes<'c>(set: &Set<'c>, sizes: &[i128], aligned: bool) -> Result<Set<'c>> {
    let left = set.dimensions() - sizes.len();
    let mut rest = variables(0..left);
    for (origin, &size) in rest.iter_mut().zip(sizes).filter(|_| aligned) {
        *origin = origin.times(size)?;
    }
    let forms: Vec<_> = sizes.iter().map(|&size| Affine::constant(size)).chain(rest).collect();
    set.preimage(&Function::new(set.context(), left, &forms)?)
}

/// Each point of `set`, whose last `rank` coordinates are an element, and then the difference to
/// an element that `other` has with the same other coordinates.
pub fn differences_between<'c>(set: &Set<'c>, other: &Set<'c>, rank: usize) -> Result<Set<'c>> {
    let (end, mut second) = (set.dimensions(), variables(0..set.dimensions()));
    for (at, index) in second[end - rank..].iter_mut().enumerate() {
        *index = index.plus(&Affine::var(Var(end + at)))?;
    }
    set.widened_to(end + rank)?.intersect(&other.preimage(&Function::new(
        set.context(),
        end + rank,
        &second,
    )?)?)
}

impl<'c> ArraySets<'c> {
    /// The sizes, and at least each difference between two elements that hold cells at once.
    pub fn differences(&self) -> Result<&Set<'c>> {
        if let Some(known) = self.differences.get() {
            return Ok(known);
        }
        let (depth, rank) = (self.depth, self.bounds.len());
        let mut all = Set::empty(self.loads.context(), depth + rank);
        let mut opposite = variables(0..depth + rank);
        for gap in &mut opposite[depth..] {
            *gap = gap.times(-1)?;
        }
        let mirror = Function::new(all.context(), depth + rank, &opposite)?;
        for resident in &self.residents {
            let pieces = resident.each_piece()?;
            let pairs = (0..pieces.len()).flat_map(|later| (0..=later).map(move |at| (at, later)));
            for (first, second) in pairs {
                let gaps = differences_between(&pieces[first], &pieces[second], rank)?;
                // Most pairs add nothing, and seeing that costs far less than projecting them.
                let [_, place] = Dimensions::in_order([depth, depth + rank]);
                if !gaps.is_subset(&all.with(place)?)? {
                    let added = gaps.without(place)?.relaxed()?;
                    all = all.union(&added)?.union(&added.preimage(&mirror)?)?.simplified()?;
                }
            }
        }
        Ok(self.differences.get_or_init(|| all))
    }
}
