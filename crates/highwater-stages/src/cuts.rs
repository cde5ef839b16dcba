//! Cuts the stages into groups, so that the greatest group needs least.
//!
//! Fusing more is not always better: a group keeps a ring for each of its arrays at once, and in the
//! late layers of a network a ring is most of a tensor.

use std::ops::RangeInclusive;

use highwater_model::{Budget, Refusal};

use crate::axes::Axes;
use crate::timing::Timing;

/// The most stages in a group, which keeps the search linear in the stages.
const MAX_GROUP: usize = 32;

/// What one row of one stage costs in the timing of a group.
const ROW_WORK: u64 = 60;

/// The least peak in bytes, and the groups of several stages that reach it with fewest stages fused.
pub fn best(
    axes: &Axes<'_>,
    budget: &Budget,
) -> Result<(u128, Vec<RangeInclusive<usize>>), Refusal> {
    let count = axes.graph.stages.len();
    let rows: Vec<_> =
        axes.touches.iter().map(|it| it.values().map(Vec::len).sum::<usize>() as u64).collect();
    // For each end, the bytes of the group of each length from 1 that ends there.
    let (mut costs, mut peaks) = (vec![Vec::new()], vec![0_u128]);
    for end in 1..=count {
        let mut lengths = Vec::new();
        for start in (end.saturating_sub(MAX_GROUP)..end).rev() {
            budget.spend(ROW_WORK * rows[start..end].iter().sum::<u64>())?;
            lengths.push(Timing::new(axes, start..end).bytes(axes));
        }
        peaks.push(
            lengths
                .iter()
                .enumerate()
                .map(|(more, &bytes)| bytes.max(peaks[end - 1 - more]))
                .min()
                .unwrap_or(0),
        );
        costs.push(lengths);
    }
    // For each end, the fewest fused stages under that peak, and the length of the last group.
    let mut fused: Vec<Option<(usize, usize)>> = vec![Some((0, 0))];
    for end in 1..=count {
        let fitting = costs[end].iter().zip(1..).filter(|(bytes, _)| **bytes <= peaks[count]);
        fused.push(
            fitting
                .filter_map(|(_, length)| Some((fused[end - length]?.0 + length - 1, length)))
                .min(),
        );
    }
    let (mut groups, mut end) = (Vec::new(), count);
    while let Some((_, length @ 1..)) = fused[end] {
        groups.extend((length > 1).then_some(end - length + 1..=end));
        end -= length;
    }
    groups.reverse();
    Ok((peaks[count], groups))
}

#[cfg(test)]
mod tests {
    use highwater_model::{Builder, Expr, Scope, Type};

    use super::*;
    use crate::graph::Graph;

    #[test]
    fn the_cuts_equal_an_exhaustive_search() {
        for seed in 0..40_i64 {
            let mut builder = Builder::new("chain");
            let width = |at: i64| 1 + (seed * 7 + at * at * 5) % 9;
            let scope = |at| if at % 7 == 0 { Scope::Parameter } else { Scope::Local };
            let arrays: Vec<_> = (0..8)
                .map(|at| builder.array(&format!("t{at}"), Type::INT, [12, width(at)], scope(at)))
                .collect();
            for at in 1..8 {
                let (back, source) =
                    ((seed + 3 * at) % 8, &arrays[(at - 1 - (seed + at) % 2).max(0) as usize]);
                builder.for_range("y", back, 12, |builder, y| {
                    let sum = Expr::from(arrays[at as usize - 1].at([y.clone() - back, 0.into()]))
                        + source.at([y.clone(), 0.into()]);
                    builder.assign(arrays[at as usize].at([y, 0.into()]), sum);
                });
            }
            let kernel = builder.finish().unwrap();
            let (graph, budget) = (Graph::new(&kernel), Budget::default());
            let axes = Axes::new(&graph, 2, &budget).unwrap();
            let peak = |cuts: usize| {
                let ends: Vec<_> =
                    (0..=7).filter(|at| at % 7 == 0 || cuts >> (at - 1) & 1 == 1).collect();
                ends.windows(2)
                    .map(|pair| Timing::new(&axes, pair[0]..pair[1]).bytes(&axes))
                    .max()
                    .unwrap()
            };
            assert_eq!(best(&axes, &budget).unwrap().0, (0..64).map(peak).min().unwrap(), "{seed}");
        }
    }
}
