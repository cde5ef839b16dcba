//! Several arrays in one circular buffer.
//!
//! Each lies there in row-major order from an offset of its own. In a chain of stencils, each
//! array then starts a row or so behind the one that it is made from, however long the chain is.

use highwater_math::Interval;
use highwater_model::{Axis, Kernel, Mapping};
use highwater_polyhedral::Result;

use super::rivalry::Rivalry;
use super::{Home, Piece};
use crate::differences::linear;
use crate::models::linearization::strides;

/// The sets of arrays of one type that conflicts connect: those of one rank, and then all.
pub fn groups(kernel: &Kernel, rivalry: &Rivalry<'_>, pieces: &[Piece]) -> Vec<Vec<Piece>> {
    let mut all: Vec<Vec<Piece>> = Vec::new();
    for same_rank in [true, false] {
        let mut groups: Vec<Vec<Piece>> = Vec::new();
        for piece in pieces.iter().filter(|piece| piece.home.cells > 1) {
            let is_linked = |other: &Piece| {
                kernel[other.variable].ty == kernel[piece.variable].ty
                    && (!same_rank || other.home.bounds.len() == piece.home.bounds.len())
                    && rivalry.are_rivals(other.variable, piece.variable)
            };
            let linked = groups.extract_if(.., |group| group.iter().any(is_linked));
            let joined = linked.flatten().chain([piece.clone()]).collect();
            groups.push(joined);
        }
        let is_new = |group: &Vec<Piece>| {
            !all.iter()
                .any(|known| known.len() == group.len() && known[0].variable == group[0].variable)
        };
        groups.retain(|group| group.len() > 1 && is_new(group));
        all.append(&mut groups);
    }
    all
}

fn row_major(kernel: &Kernel, piece: &Piece) -> Result<Vec<i128>> {
    let extents =
        kernel[piece.variable].extents.iter().map(|extent| extent.as_ref()?.constant(kernel));
    let extents: Vec<_> = extents.map(|extent| extent.unwrap_or(1)).collect();
    strides(&(0..extents.len()).rev().map(|dimension| (dimension, 1)).collect(), &extents)
}

/// `members` in the shortest ring that is found, if that is shorter than they are together.
pub fn wind(
    kernel: &Kernel,
    rivalry: &Rivalry<'_>,
    members: &[Piece],
    powers_of_two: bool,
) -> Result<Option<Vec<Piece>>> {
    let address = |piece: &Piece| linear(&row_major(kernel, piece)?, 0);
    let (mut too_short, mut gaps) = (0, Vec::new());
    for (position, piece) in members.iter().enumerate() {
        too_short = too_short.max(rivalry.window(piece.variable, &row_major(kernel, piece)?)?);
        let to_earlier =
            members[..position].iter().map(|earlier| rivalry.gap([earlier, piece], &address));
        gaps.push(to_earlier.collect::<Result<Vec<_>>>()?);
    }
    let mut length = members.iter().map(|piece| piece.home.cells).fold(0, i128::saturating_add);
    let (apart, mut found) = (length, None);
    while length - too_short > 1 {
        let middle = too_short + (length - too_short) / 2;
        match offsets(&gaps, middle) {
            Some(offsets) => (length, found) = (middle, Some(offsets)),
            None => too_short = middle,
        }
    }
    if powers_of_two && length.count_ones() != 1 {
        length = 2_i128.saturating_pow(length.ilog2() + 1);
        found = offsets(&gaps, length);
    }
    let Some(found) = found.filter(|_| length < apart) else { return Ok(None) };
    let place = |(piece, offset): (&Piece, i128)| {
        let mut axis = Axis::new(row_major(kernel, piece)?, length);
        let least = axis.reach(&piece.home.bounds).low.unwrap_or(0).min(0);
        axis.offset = offset - least.div_euclid(length) * length;
        let home = Home {
            model: None,
            mapping: Mapping::new([axis]),
            cells: length,
            ..piece.home.clone()
        };
        Ok(Piece { home, ..piece.clone() })
    };
    members.iter().zip(found).map(place).collect::<Result<_>>().map(Some)
}

/// Offsets of which none, less an earlier one, lies in the gap of those two modulo `length`.
fn offsets(gaps: &[Vec<Option<Interval>>], length: i128) -> Option<Vec<i128>> {
    let greedy = |is_behind: bool| {
        let mut offsets: Vec<i128> = Vec::new();
        for to_earlier in gaps {
            let barred = to_earlier.iter().zip(&offsets).filter_map(|(gap, earlier)| {
                gap.and_then(Interval::ends).map(|(low, high)| (earlier + low, earlier + high))
            });
            let barred: Vec<_> = barred.collect();
            let is_free = |offset: &i128| {
                barred.iter().all(|(low, high)| (offset - low).rem_euclid(length) > high - low)
            };
            let edges =
                barred.iter().rev().map(|(low, high)| if is_behind { low - 1 } else { high + 1 });
            offsets.push(edges.chain([0]).find(is_free)?.rem_euclid(length));
        }
        Some(offsets)
    };
    greedy(true).or_else(|| greedy(false))
}
