//! Innermost loops in which every address moves by a constant, so that no subscript need be
//! evaluated again in each iteration.

use highwater_model::BinaryOp;

use crate::formula::Formula;
use crate::program::{CountedLoop, Instruction};

/// Fewer iterations than this are run one by one.
const LEAST_ITERATIONS: i128 = 4;

/// An address, and what each iteration adds to it.
#[derive(Clone, Copy)]
pub(crate) struct Stride {
    pub address: i64,
    pub step: i64,
}

/// Whether `body` holds only operations whose accesses always happen, at linear subscripts.
pub(crate) fn is_straight(body: &[Instruction<'_>]) -> bool {
    body.iter().all(|instruction| {
        matches!(instruction, Instruction::Operation(_, accesses) if accesses.iter().all(|access| {
            access.guard.is_none() && !access.spreads && access.dimensions.iter().all(|own| matches!(own.index, Formula::Linear(_)))
        }))
    })
}

/// How many of the coming iterations of a straight loop, up to `limit`, are sure to run with every
/// access in bounds. Fills `strides` with their accesses, in order.
pub(crate) fn plan(
    counted: &CountedLoop<'_>,
    slots: &[i64],
    limit: i128,
    strides: &mut Vec<Stride>,
) -> Option<i128> {
    let line = |formula: &Formula<'_>| {
        let slope = formula.factor_of(counted.iterator.0)?.checked_mul(counted.step)?;
        Some((formula.value(slots, &mut None), slope))
    };
    let Formula::Binary(op, _, _, sides) = &counted.condition else { return None };
    let (low, high) = match op {
        BinaryOp::Less | BinaryOp::LessEqual => (line(&sides[0])?, line(&sides[1])?),
        BinaryOp::Greater | BinaryOp::GreaterEqual => (line(&sides[1])?, line(&sides[0])?),
        _ => return None,
    };
    let room = high
        .0
        .checked_sub(low.0)?
        .checked_sub(matches!(op, BinaryOp::Less | BinaryOp::Greater).into())?;
    let closing = low.1.checked_sub(high.1).filter(|&closing| closing > 0 && room >= 0)?;
    let count =
        Some((room / closing).min(limit - 1) + 1).filter(|&count| count >= LEAST_ITERATIONS)?;

    strides.clear();
    for instruction in &counted.body {
        let Instruction::Operation(_, accesses) = instruction else { return None };
        for access in accesses {
            let mut ends = [0_i64; 2];
            for dimension in &access.dimensions {
                let (first, slope) = line(&dimension.index)?;
                let extent = i64::try_from(dimension.extent.unwrap_or(1 << 62)).ok()?;
                for (end, index) in
                    ends.iter_mut().zip([first, first.checked_add(slope.checked_mul(count - 1)?)?])
                {
                    let index =
                        i64::try_from(index).ok().filter(|index| (0..extent).contains(index))?;
                    *end = end.checked_mul(extent)?.checked_add(index)?;
                }
            }
            strides
                .push(Stride { address: ends[0], step: (ends[1] - ends[0]) / (count - 1) as i64 });
        }
    }
    Some(count)
}
