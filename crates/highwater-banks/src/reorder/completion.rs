//! Completes an innermost direction to a unimodular matrix.
//!
//! The outer rows must be a basis of what is orthogonal to the direction. Adding a multiple of an
//! outer row to an inner one changes no order, so only the leading row and the signs matter.

use highwater_math::{Matrix, Result};

const MAX_COMPLETIONS: usize = 48;

/// Matrices, as rows, whose inverses have `direction` as their last column, up to sign. The
/// plainest come first.
pub(super) fn completions(direction: &[i128]) -> Result<Vec<Vec<Vec<i128>>>> {
    let (plain, last) = (Matrix::projecting_along(direction)?, direction.len() - 1);
    let mut bases = vec![plain.clone()];
    for lead in 1..last {
        let source = |row: usize| if row == 0 { lead } else { row - usize::from(row <= lead) };
        bases.push(Matrix::from_fn(last + 1, last + 1, |row, column| plain[(source(row), column)]));
    }
    for (other, factor) in (1..last).flat_map(|other| [1, -1, 2].map(|factor| (other, factor))) {
        let mut skewed = plain.clone();
        skewed.add_row(0, other, factor)?;
        bases.push(skewed);
    }
    let mut reversals = Vec::from_iter(0..1_u32 << direction.len().min(4));
    reversals.sort_by_key(|mask| mask.count_ones());
    let signed = reversals.iter().flat_map(|mask| {
        // The lowest bit stands for the innermost loop.
        let sign =
            move |row: usize| if mask.unbounded_shr((last - row) as u32) & 1 == 1 { -1 } else { 1 };
        bases.iter().map(move |basis| {
            let rows = basis.rows().enumerate();
            rows.map(|(row, entries)| entries.iter().map(|entry| entry * sign(row)).collect())
                .collect()
        })
    });
    Ok(signed.take(MAX_COMPLETIONS).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_unimodular_and_moves_only_the_last_loop_along_the_direction() {
        for direction in [&[1, -3][..], &[0, 1, 0], &[2, 3, -1], &[1, 0, 0, 1]] {
            for rows in completions(direction).unwrap() {
                let matrix = Matrix::from_rows(direction.len(), &rows).unwrap();
                assert!(matrix.inverse().unwrap().is_some());
                let image: Vec<_> =
                    matrix.apply(direction).unwrap().iter().map(|it| it.abs()).collect();
                assert_eq!(image, crate::locality::unit(direction.len(), direction.len() - 1));
            }
        }
    }
}
