//! Relations between named tuples: isl's notation, and its schedulers.

use isl_rs::{DimType, Options, ScheduleConstraints, UnionMap, UnionSet};

use super::{Context, Map, Set, position};
use crate::{Error, Result};

/// isl's parser recurses, so brackets may nest only this deep.
const MAX_NESTING: usize = 200;

/// A relation in isl's notation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Relation<'c> {
    /// The name of its input tuple.
    pub from: Option<String>,
    /// The name of its output tuple.
    pub to: Option<String>,
    /// The names of its parameters.
    pub parameters: Vec<String>,
    /// Its input is the parameters, and then the input tuple.
    pub map: Map<'c>,
}

/// Reads `[N] -> { S[i] -> A[i + 1] : i < N; ... }`. A set is read as a relation with no input.
pub fn parse_relations<'c>(context: &'c Context, text: &str) -> Result<Vec<Relation<'c>>> {
    let malformed = || Error::Notation;
    let (_, inside) = text.split_once('{').ok_or_else(malformed)?;
    let inside = inside
        .trim_end()
        .strip_suffix('}')
        .filter(|inside| !inside.contains(['{', '}']))
        .ok_or_else(malformed)?;
    let depths = inside.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([".contains(&byte)))
            .saturating_sub(b")]".contains(&byte).into());
        Some(*depth)
    });
    // isl works out a power as it reads, and its cap on work does not cover that.
    if text.contains(['\0', '^']) || depths.max() > Some(MAX_NESTING) {
        return Err(malformed());
    }
    let parsed = match inside.contains("->") {
        true => UnionMap::read_from_str(&context.raw, text),
        false => UnionSet::read_from_str(&context.raw, text).and_then(UnionMap::from_range),
    };
    let all =
        parsed.map_err(|_| malformed()).inspect_err(|_| context.renew_work())?.get_map_list()?;
    (0..all.size()?).map(|index| relation(context, all.get_at(index)?)).collect()
}

fn relation(context: &Context, raw: isl_rs::Map) -> Result<Relation<'_>> {
    let name = |side: DimType| -> Result<Option<String>> {
        Ok(raw
            .has_tuple_name(side)?
            .then(|| raw.get_tuple_name(side).map(str::to_owned))
            .transpose()?)
    };
    let (from, to, count) =
        (name(DimType::In)?, name(DimType::Out)?, raw.dim(DimType::Param)? as u32);
    let parameters = (0..count).map(|at| Ok(raw.get_dim_name(DimType::Param, at)?.to_owned()));
    let parameters = parameters.collect::<Result<_>>()?;
    let plain = raw.flatten()?.reset_tuple_id(DimType::In)?.reset_tuple_id(DimType::Out)?;
    let map = Map::from_raw(context, plain.move_dims(DimType::In, 0, DimType::Param, 0, count)?)?;
    Ok(Relation { from, to, parameters, map })
}

/// `map`, whose first `parameters` inputs become `p0`, `p1`, ..., from the tuple `S<statement>`.
pub(super) fn from_statement(
    map: &Map<'_>,
    parameters: usize,
    statement: usize,
) -> Result<isl_rs::Map> {
    let mut raw = map.raw()?.move_dims(DimType::Param, 0, DimType::In, 0, position(parameters)?)?;
    for at in 0..position(parameters)? {
        raw = raw.set_dim_name(DimType::Param, at, &format!("p{at}"))?;
    }
    Ok(raw.set_tuple_name(DimType::In, &format!("S{statement}"))?)
}

/// An algorithm of isl's scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// Feautrier (1992): each dimension carries as many dependences as it can.
    Feautrier,
    /// Bondhugula, Hartono, Ramanujam and Sadayappan (2008), with a wavefront where a band has no
    /// parallel loop.
    Pluto,
    /// The same with no wavefront, and with the deepest bands that can be tiled.
    Permutable,
    /// Such bands, with no regard to how long the dependences are. Where those are many and
    /// irregular, the search for the shortest can take minutes.
    AnyPermutable,
    /// As [`Self::Pluto`], with a nest for each strongly connected component. Where dependences are
    /// many and irregular, fusing those takes most of the time, and gives loops that nobody can read.
    PlutoApart,
}

/// Runs of statement `.0` that must precede runs of statement `.1`. Each starts with the parameters.
pub type Constraint<'a, 'c> = (usize, usize, &'a Map<'c>);

/// For each statement, a relation from its runs to times that respect `constraints`.
pub fn compute_schedule<'c>(
    context: &'c Context,
    (parameters, domains): (usize, &[Set<'c>]),
    constraints: &[Constraint<'_, 'c>],
    scheduler: Scheduler,
) -> Result<Vec<Option<Map<'c>>>> {
    /// Greater coefficients only ever walk a nest of fixed size as one long loop.
    const MAX_COEFFICIENT: i32 = 6;
    let raw = &context.raw;
    let is_for_tiles = matches!(scheduler, Scheduler::Permutable | Scheduler::AnyPermutable);
    Options::set_schedule_algorithm(raw, (scheduler == Scheduler::Feautrier).into())?;
    let has_wavefronts = matches!(scheduler, Scheduler::Pluto | Scheduler::PlutoApart);
    Options::set_schedule_outer_coincidence(raw, has_wavefronts.into())?;
    Options::set_schedule_serialize_sccs(raw, (scheduler == Scheduler::PlutoApart).into())?;
    Options::set_schedule_maximize_band_depth(raw, is_for_tiles.into())?;
    Options::set_schedule_max_coefficient(raw, MAX_COEFFICIENT)?;
    let (mut all, mut order) = (UnionSet::empty_ctx(raw)?, UnionMap::empty_ctx(raw)?);
    for (index, domain) in domains.iter().enumerate() {
        let runs =
            from_statement(&Map::new(domain.clone(), domain.dimensions())?, parameters, index)?;
        all = all.union(UnionSet::from_set(runs.domain()?)?)?;
    }
    for &(source, sink, pairs) in constraints {
        let pairs =
            Map::new(pairs.pairs().project_out(pairs.inputs(), parameters)?, pairs.inputs())?;
        let named = from_statement(&pairs, parameters, source)?
            .set_tuple_name(DimType::Out, &format!("S{sink}"))?;
        order = order.add_map(named)?;
    }
    let mut problem = ScheduleConstraints::on_domain(all)?.set_validity(order.copy()?)?;
    if !is_for_tiles {
        problem = problem.set_coincidence(order.copy()?)?;
    }
    if scheduler != Scheduler::AnyPermutable {
        problem = problem.set_proximity(order)?;
    }
    let maps = problem.compute_schedule()?.get_map()?.get_map_list()?;
    let mut times = vec![None; domains.len()];
    for index in 0..maps.size()? {
        let found = relation(context, maps.get_at(index)?)?;
        let is_aligned =
            found.parameters.iter().enumerate().all(|(at, name)| *name == format!("p{at}"));
        let statement =
            found.from.and_then(|name| name[1..].parse::<usize>().ok()).filter(|_| is_aligned);
        *statement.and_then(|at| times.get_mut(at)).ok_or(Error::Mismatch)? = Some(found.map);
    }
    Ok(times)
}
