//! De Greef, Catthoor and De Man's model (1997): a window that slides over a linear address.

use highwater_model::Axis;
use highwater_polyhedral::Result;

use crate::conflict_set::ArrayConflicts;
use crate::differences::linear;

/// With more dimensions than this, only the declared order and its reverse are tried.
const MAX_PERMUTED: usize = 6;

/// The dimensions from the fastest to the slowest, each with its direction.
pub type Order = Vec<(usize, i128)>;

/// Every order of `0..count`, the descending one first.
pub fn permutations(count: usize) -> Vec<Vec<usize>> {
    if count > MAX_PERMUTED {
        return vec![(0..count).rev().collect(), (0..count).collect()];
    }
    (0..count).fold(vec![Vec::new()], |shorter, next| {
        let longer = shorter.iter().flat_map(|order: &Vec<usize>| {
            (0..=order.len()).map(move |at| [&order[..at], &[next], &order[at..]].concat())
        });
        longer.collect()
    })
}

pub fn strides(order: &Order, extents: &[i128]) -> Result<Vec<i128>> {
    let (mut strides, mut stride) = (vec![0; extents.len()], 1_i128);
    for &(dimension, sign) in order {
        strides[dimension] = sign * stride;
        stride = stride.checked_mul(extents[dimension]).ok_or(highwater_math::Error::Overflow)?;
    }
    Ok(strides)
}

/// The order with the narrowest window. The difference that decides one order's window bounds
/// every other's from below, which rules most of them out with no call to isl.
pub fn best(conflicts: &ArrayConflicts<'_>) -> Result<(Order, Axis)> {
    let rank = conflicts.rank();
    let (mut best, mut witnesses) =
        ((Order::new(), Axis::new(Vec::new(), i128::MAX)), Vec::<Vec<i128>>::new());
    for dimensions in permutations(rank) {
        for flips in 0..1_u32 << rank.saturating_sub(1).min(MAX_PERMUTED) {
            let sign = |place: usize| {
                if place > 0 && flips >> (place - 1).min(31) & 1 == 1 { -1 } else { 1 }
            };
            let order: Order = dimensions
                .iter()
                .enumerate()
                .map(|(place, &dimension)| (dimension, sign(place)))
                .collect();
            let row = strides(&order, &conflicts.extents)?;
            let form = linear(&row, 0)?;
            let is_beaten = |point: &Vec<i128>| {
                form.evaluate(point).is_ok_and(|gap| gap.abs() >= best.1.modulus - 1)
            };
            if witnesses.iter().any(is_beaten) {
                continue;
            }
            let modulus = conflicts.differences.width(&row)?;
            witnesses.extend(conflicts.differences.farthest(&row, modulus)?);
            if modulus < best.1.modulus {
                best = (order, Axis::new(row, modulus));
            }
        }
    }
    Ok(best)
}
