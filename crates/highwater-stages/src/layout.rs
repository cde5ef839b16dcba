//! Addresses for the rings and the whole arrays, so that those of different groups share memory.
//!
//! Only arrays of one type share an arena, so no access to it has another type than its elements.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use highwater_model::{Integer, Kernel, Refusal, Scope, Variable, VariableId};

use crate::Buffer;
use crate::axes::Axes;
use crate::nest::Resource;
use crate::timing::{Timing, ring_bytes};

/// A buffer, and the groups that it is in use from and to.
#[derive(Clone)]
struct Piece {
    position: usize,
    bytes: u128,
    groups: RangeInclusive<usize>,
    offset: u128,
}

impl Piece {
    fn meets(&self, other: &Self) -> bool {
        self.groups.start() <= other.groups.end() && other.groups.start() <= self.groups.end()
    }
}

/// The buffers, and the size of each arena.
pub fn place(axes: &Axes<'_>, timings: &[Timing]) -> Result<(Vec<Buffer>, Vec<u128>), Refusal> {
    let (graph, mut buffers) = (axes.graph, Vec::new());
    let mut by_type: BTreeMap<_, Vec<Piece>> = BTreeMap::new();
    for (&id, &whole) in &graph.movable {
        let (variable, users) = (&graph.kernel[id], &graph.users[&Resource::Variable(id)]);
        let group = |stage: usize| timings.partition_point(|timing| timing.stages.end <= stage);
        let groups = group(users[0])..=group(users[users.len() - 1]);
        let rows = timings[*groups.start()]
            .rings
            .get(&id)
            .filter(|&&rows| rows < axes.rows(Resource::Variable(id)));
        let bytes = rows.map_or(whole, |&rows| ring_bytes(axes, id, rows));
        let can_share = variable.attributes.leading.is_empty()
            && variable.attributes.trailing.is_empty()
            && bytes > variable.ty.bytes().into();
        if can_share {
            let ty = (
                variable.ty.c_name(),
                variable.type_name.as_ref().filter(|_| {
                    variable.attributes.target_type.is_some() || variable.ty.c_name().is_none()
                }),
            );
            by_type.entry(ty).or_default().push(Piece {
                position: buffers.len(),
                bytes,
                groups,
                offset: 0,
            });
        }
        buffers.push(Buffer {
            variable: id,
            rows: rows.map(|&rows| rows as u128),
            bytes,
            arena: None,
        });
    }
    let mut arenas = Vec::new();
    for pieces in by_type.into_values() {
        let (placed, size) = pack(&pieces);
        let overlap = |a: &Piece, b: &Piece| {
            a.meets(b) && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes
        };
        if placed
            .iter()
            .enumerate()
            .any(|(at, piece)| placed[..at].iter().any(|other| overlap(piece, other)))
        {
            return Err(Refusal::internal("an arena fails its proof", graph.kernel.span));
        }
        if size < pieces.iter().map(|piece| piece.bytes).sum() {
            placed.iter().for_each(|piece| {
                buffers[piece.position].arena = Some((arenas.len(), piece.offset))
            });
            arenas.push(size);
        }
    }
    Ok((buffers, arenas))
}

/// The best of first fit in some orders, from below and from both ends.
fn pack(pieces: &[Piece]) -> (Vec<Piece>, u128) {
    let in_use = |piece: &Piece| {
        pieces.iter().filter(|it| it.groups.contains(piece.groups.start())).map(|it| it.bytes).sum()
    };
    let peak = pieces.iter().map(in_use).max().unwrap_or(0);
    let mut orders = [(); 3].map(|()| pieces.to_vec());
    orders[0].sort_by_key(|it| (it.groups.start() == it.groups.end(), *it.groups.start()));
    orders[1].sort_by_key(|it| (it.groups.start() == it.groups.end(), std::cmp::Reverse(it.bytes)));
    orders[2].sort_by_key(|it| std::cmp::Reverse(it.bytes));
    let packings = orders
        .into_iter()
        .flat_map(|order| [first_fit(order.clone(), Some(peak)), first_fit(order, None)]);
    let sized = packings.map(|placed| {
        let size = placed.iter().map(|it| it.offset + it.bytes).max().unwrap_or(0);
        (placed, size)
    });
    sized.min_by_key(|(_, size)| *size).unwrap_or_default()
}

/// With a `ceiling`, a piece that would lie above another goes up against that if it can. The
/// input and the output of a group then leave one gap between them for its rings.
fn first_fit(mut pieces: Vec<Piece>, ceiling: Option<u128>) -> Vec<Piece> {
    for at in 0..pieces.len() {
        let (placed, piece) = (&pieces[..at], &pieces[at]);
        let mut taken: Vec<_> = placed
            .iter()
            .filter(|it| it.meets(piece))
            .map(|it| (it.offset, it.offset + it.bytes))
            .collect();
        taken.sort_unstable();
        let is_free = |offset: &u128| {
            taken.iter().all(|(start, end)| offset + piece.bytes <= *start || *end <= *offset)
        };
        let lowest =
            [0].into_iter().chain(taken.iter().map(|it| it.1)).filter(is_free).min().unwrap_or(0);
        let top = ceiling
            .and_then(|it| it.checked_sub(piece.bytes))
            .filter(|top| lowest > 0 && is_free(top));
        pieces[at].offset = top.unwrap_or(lowest);
    }
    pieces
}

/// Gives the arrays of `kernel` their new extents and places.
pub fn declare(kernel: &mut Kernel, axes: &Axes<'_>, buffers: &[Buffer], arenas: &[u128]) {
    let mut declared: BTreeMap<usize, VariableId> = BTreeMap::new();
    for &Buffer { variable: id, rows, arena, .. } in buffers {
        match rows {
            Some(1) => _ = kernel[id].extents.remove(axes.dimensions[&id]),
            Some(rows) => {
                kernel[id].extents[axes.dimensions[&id]] =
                    Some(Integer::from(rows as i128).into_expr())
            }
            None => {}
        }
        // A single element that is no longer an array belongs in a register.
        if kernel[id].extents.is_empty() {
            (kernel[id].scope, kernel[id].attributes) =
                (Scope::Local, kernel[id].attributes.of_elements());
        }
        let (Some((arena, offset)), size) = (arena, u128::from(kernel[id].ty.bytes())) else {
            continue;
        };
        let whole = *declared.entry(arena).or_insert_with(|| {
            let extent = Some(Integer::from((arenas[arena] / size) as i128).into_expr());
            let mut whole = Variable::new(
                kernel.fresh_name("arena"),
                kernel[id].ty,
                vec![extent],
                Scope::Local,
            );
            (whole.type_name, whole.attributes) =
                (kernel[id].type_name.clone(), kernel[id].attributes.of_elements());
            kernel.variables.push(whole);
            VariableId(kernel.variables.len() - 1)
        });
        if kernel[id].is_static() {
            kernel[whole].scope = Scope::Static;
        }
        kernel[id].within = Some((whole, (offset / size) as u64));
    }
}
