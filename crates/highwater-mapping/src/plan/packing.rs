//! Addresses for arrays, so that those that never conflict, or that drain as the next fills,
//! overlap.

use highwater_math::Interval;
use highwater_model::Kernel;
use highwater_polyhedral::Result;

use super::rivalry::{Rivalry, byte_offset};
use super::{Addressing, Arena, Options, Piece, ring};

/// Pieces that keep one address: a single array, or the members of a ring.
type Unit = Vec<Piece>;

#[derive(Clone)]
struct Layout {
    pieces: Vec<Piece>,
    arenas: Vec<Arena>,
    bytes: i128,
}

/// Tries the best fold of each array, then unfolded arrays, which can overlap in part, then
/// rings. A more intricate layout is taken only if it is smaller.
pub fn least_layout(
    kernel: &Kernel,
    rivalry: &Rivalry<'_>,
    mut pieces: Vec<Piece>,
    options: &Options,
) -> Result<(Vec<Piece>, Vec<Arena>)> {
    // The members of unions are declared in no useful order, so they go by their first uses.
    let is_view = |piece: &Piece| {
        kernel[piece.variable].declaration.as_ref().is_some_and(|it| it.overlay.is_some())
    };
    if pieces.iter().any(is_view) {
        let mut uses = Vec::new();
        for statement in &kernel.body {
            statement.walk_expressions(&mut |part| {
                uses.extend(part.place().map(|place| place.variable))
            });
        }
        pieces.sort_by_cached_key(|piece| uses.iter().position(|&used| used == piece.variable));
    }
    let bytes = pieces.iter().map(Piece::bytes).fold(0, i128::saturating_add);
    let mut best = Layout { pieces: pieces.clone(), arenas: Vec::new(), bytes };
    let mut improves = |units: &[Unit]| -> Result<bool> {
        let layout = pack(rivalry, units)?;
        let is_better = layout.bytes < best.bytes;
        if is_better {
            best = layout;
        }
        Ok(is_better)
    };
    let mut units: Vec<Unit> = pieces.iter().map(|piece| vec![piece.clone()]).collect();
    improves(&units)?;
    let unfold = |piece: &Piece| {
        let home = piece.home.unfolded();
        vec![if home.cells / 2 <= piece.home.cells {
            Piece { home, ..piece.clone() }
        } else {
            piece.clone()
        }]
    };
    improves(&pieces.iter().map(unfold).collect::<Vec<_>>())?;

    let powers_of_two = options.addressing == Addressing::PowersOfTwo;
    for members in ring::groups(kernel, rivalry, &pieces) {
        let Some(ring) = ring::wind(kernel, rivalry, &members, powers_of_two)? else { continue };
        let mut trial = units.clone();
        trial.retain(|unit| {
            unit.iter().all(|own| members.iter().all(|other| other.variable != own.variable))
        });
        trial.push(ring);
        if improves(&trial)? {
            units = trial;
        }
    }
    Ok((best.pieces, best.arenas))
}

/// The best of first fit in three orders: greatest first, as declared, and the reverse of that.
fn pack(rivalry: &Rivalry<'_>, units: &[Unit]) -> Result<Layout> {
    let declared: Vec<_> = units.iter().collect();
    let mut greatest_first = declared.clone();
    greatest_first.sort_by_key(|unit| -unit[0].bytes());
    let reversed = declared.iter().rev().copied().collect();
    let mut best = first_fit(rivalry, greatest_first)?;
    for order in [declared, reversed] {
        best = std::cmp::min_by_key(best, first_fit(rivalry, order)?, |layout| layout.bytes);
    }
    Ok(best)
}

fn first_fit(rivalry: &Rivalry<'_>, units: Vec<&Unit>) -> Result<Layout> {
    let mut placed: Vec<Piece> = Vec::new();
    for unit in units {
        let mut barred = Vec::new();
        for (own, other) in unit.iter().flat_map(|own| placed.iter().map(move |other| (own, other)))
        {
            barred.extend(barred_addresses(rivalry, own, other)?.and_then(Interval::ends));
        }
        barred.sort_unstable();
        let alignment = least_multiple(unit.iter().map(|piece| piece.alignment));
        let address = barred.into_iter().fold(0, |address, (low, high)| {
            if (low..=high).contains(&address) { round_up(high + 1, alignment) } else { address }
        });
        placed.extend(unit.iter().map(|piece| Piece { address, ..piece.clone() }));
    }
    Ok(into_arenas(placed))
}

/// The addresses at which `own` might overwrite, or be overwritten by, `other`.
fn barred_addresses(rivalry: &Rivalry<'_>, own: &Piece, other: &Piece) -> Result<Option<Interval>> {
    let wraps =
        |piece: &Piece| piece.home.mapping.axes.iter().any(|axis| axis.wraps(&piece.home.bounds));
    let gap = if wraps(own) || wraps(other) {
        let whole =
            Interval::new(own.element_bytes - own.bytes(), other.bytes() - other.element_bytes);
        rivalry.are_rivals(own.variable, other.variable).then_some(whole)
    } else {
        rivalry.gap([other, own], &byte_offset)?
    };
    let overlap = Interval::new(
        other.address + 1 - own.element_bytes,
        other.address + other.element_bytes - 1,
    );
    Ok(gap.map(|gap| gap.plus(overlap)))
}

fn least_multiple(values: impl Iterator<Item = i128>) -> i128 {
    values
        .map(|value| value.max(1))
        .fold(1, |all, value| all / highwater_math::gcd(all, value) * value)
}

fn round_up(value: i128, multiple: i128) -> i128 {
    value + (-value).rem_euclid(multiple.max(1))
}

/// Makes an arena of each run of pieces that overlap. The others keep arrays of their own.
fn into_arenas(mut pieces: Vec<Piece>) -> Layout {
    pieces.sort_by_key(|piece| piece.address);
    let (mut arenas, mut bytes, mut rest) = (Vec::new(), 0, pieces.as_mut_slice());
    while let Some(first) = rest.first() {
        let (start, mut end) = (first.address, first.address + 1);
        let overlaps = |piece: &&Piece| {
            let is_inside = piece.address < end;
            if is_inside {
                end = end.max(piece.address.saturating_add(piece.bytes()));
            }
            is_inside
        };
        let count = rest.iter().take_while(overlaps).count();
        let (members, after) = rest.split_at_mut(count);
        rest = after;
        if let [only] = members {
            bytes += only.bytes();
            continue;
        }
        let alignment = least_multiple(members.iter().map(|piece| piece.element_bytes));
        let start = start - start % least_multiple(members.iter().map(|piece| piece.alignment));
        members
            .iter_mut()
            .for_each(|piece| piece.home.arena = Some((arenas.len(), piece.address - start)));
        arenas.push(Arena { bytes: round_up(end - start, alignment) });
        bytes += round_up(end - start, alignment);
    }
    Layout { pieces, arenas, bytes }
}
