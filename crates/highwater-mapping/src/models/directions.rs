//! Mappings that are built from good directions, at a cost that does not grow with the sizes.

use highwater_math::Matrix;
use highwater_model::{Axis, Mapping};
use highwater_polyhedral::Result;

use super::linearization::permutations;
use crate::conflict_set::ArrayConflicts;
use crate::differences::unit;

/// How many of the shortest vectors that can be added are compared at each step.
const RIVALS: usize = 4;

fn cells(axes: &[Axis]) -> i128 {
    Mapping::new(axes.to_vec()).cells().unwrap_or(i128::MAX)
}

/// Quilleré and Rajopadhye (2000): projects along as many directions as no conflict lies in.
pub fn projection(conflicts: &ArrayConflicts<'_>) -> Result<Vec<Axis>> {
    Ok(grow(conflicts, true)?.pop().unwrap_or_default())
}

/// Darte, Isoard and Yuki (2016): reuses a cell along short vectors, whose multiples alone need
/// miss the conflicts. For the last two rows and columns of a square, `(2, 2)` is one.
pub fn reuse_vectors(conflicts: &ArrayConflicts<'_>) -> Result<Vec<Axis>> {
    Ok(grow(conflicts, false)?.into_iter().min_by_key(|axes| cells(axes)).unwrap_or_default())
}

/// The mappings after each step of a greedy choice of reuse vectors, the first with none.
fn grow(conflicts: &ArrayConflicts<'_>, whole_lines: bool) -> Result<Vec<Vec<Axis>>> {
    let (mut chosen, mut vectors) = (Vec::new(), short_vectors(conflicts.rank()));
    conflicts.differences.remove_from(&mut vectors)?;
    let mut steps = Vec::from_iter(complete(conflicts, &chosen, whole_lines)?);
    while chosen.len() < conflicts.rank() {
        let (mut rivals, mut left) = (Vec::new(), Vec::new());
        // A vector that fails now fails beside more vectors too.
        for vector in vectors {
            if rivals.len() < RIVALS {
                let trial = [chosen.as_slice(), std::slice::from_ref(&vector)].concat();
                let Some(axes) = complete(conflicts, &trial, whole_lines)? else { continue };
                rivals.push((trial, axes));
            }
            left.push(vector);
        }
        let Some((trial, axes)) = rivals.into_iter().min_by_key(|(_, axes)| cells(axes)) else {
            break;
        };
        (chosen, vectors) = (trial, left);
        steps.push(axes);
    }
    Ok(steps)
}

/// A mapping under which `vectors`, which must be independent, lead to the same cell.
fn complete(
    conflicts: &ArrayConflicts<'_>,
    vectors: &[Vec<i128>],
    whole_lines: bool,
) -> Result<Option<Vec<Axis>>> {
    let rank = conflicts.rank();
    let basis = Matrix::from_rows(rank, vectors)?;
    let smith = basis.smith()?;
    let factors = &smith.diagonal[..vectors.len().min(smith.diagonal.len())];
    if factors.iter().any(|&factor| factor == 0 || whole_lines && factor > 1) {
        return Ok(None);
    }
    let columns = smith.right.transposed();
    let finite = columns.rows().zip(factors).filter(|(_, factor)| **factor > 1);
    let finite: Vec<_> = finite.map(|(row, &factor)| tidy(row, factor)).collect();
    let free = basis.kernel()?.hermite()?.form;
    let (mut axes, left) = conflicts
        .differences
        .unseparated_by(&finite)?
        .successive_moduli(free.rows().map(<[i128]>::to_vec))?;
    axes.extend(finite);
    Ok(left.are_only_zero()?.then_some(axes))
}

/// The axis that separates as `row` does under `modulus`, with small coefficients, and with
/// neighbours in a row in neighbouring cells if it can.
pub fn tidy(row: &[i128], modulus: i128) -> Axis {
    let scaled = |factor: i128| -> Option<Vec<i128>> {
        let residues =
            row.iter().map(|entry| Some(entry.rem_euclid(modulus).checked_mul(factor)? % modulus));
        residues
            .map(|entry| {
                entry.map(|entry| if 2 * entry > modulus { entry - modulus } else { entry })
            })
            .collect()
    };
    let factors = row.iter().rev().filter_map(|&entry| inverse(entry.rem_euclid(modulus), modulus));
    let choices = factors.chain([1]).filter_map(scaled);
    let least = choices.min_by_key(|row| {
        (row.last() != Some(&1), row.iter().map(|entry| entry.abs()).sum::<i128>())
    });
    Axis::new(least.unwrap_or_else(|| row.to_vec()), modulus)
}

fn inverse(value: i128, modulus: i128) -> Option<i128> {
    let (mut larger, mut smaller) = ((modulus, 0_i128), (value, 1_i128));
    while smaller.0 != 0 {
        let quotient = larger.0 / smaller.0;
        (larger, smaller) =
            (smaller, (larger.0 - quotient * smaller.0, larger.1 - quotient * smaller.1));
    }
    (larger.0 == 1).then(|| larger.1.rem_euclid(modulus))
}

/// Vectors with small entries, of which the first that is not zero is positive, shortest first.
fn short_vectors(rank: usize) -> Vec<Vec<i128>> {
    let radius = match rank {
        0..=2 => 4,
        3 => 2,
        4 => 1,
        _ => return (0..rank).map(|at| unit(rank, at)).collect(),
    };
    let mut vectors = (0..rank).fold(vec![Vec::new()], |shorter, _| {
        let longer = shorter.iter().flat_map(|start: &Vec<i128>| {
            (-radius..=radius).rev().map(move |last| [start.as_slice(), &[last]].concat())
        });
        longer.collect()
    });
    vectors.retain(|vector| vector.iter().find(|&&entry| entry != 0) > Some(&0));
    vectors.sort_by_key(|vector| vector.iter().map(|entry| entry.abs()).sum::<i128>());
    vectors
}

/// Darte, Schreiber and Villard (2005): successive moduli in a basis in which the conflicts are
/// narrow. Each row is lessened by multiples of the others while that narrows it.
pub fn reduced_basis(conflicts: &ArrayConflicts<'_>) -> Result<Vec<Axis>> {
    let rank = conflicts.rank();
    let mut basis = Matrix::identity(rank);
    let mut widths: Vec<_> =
        basis.rows().map(|row| conflicts.differences.width(row)).collect::<Result<_>>()?;
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (target, source) in (0..rank * rank).map(|pair| (pair / rank, pair % rank)) {
            for mut factor in [1, -1].into_iter().filter(|_| target != source) {
                while widths[target] > 1 {
                    let mut trial = basis.clone();
                    trial.add_row(target, source, factor)?;
                    let width = conflicts.differences.width(trial.row(target))?;
                    if width >= widths[target] {
                        break;
                    }
                    (basis, widths[target], has_changed, factor) = (trial, width, true, 2 * factor);
                }
            }
        }
    }
    let mut rows: Vec<_> = basis.rows().zip(widths).filter(|(_, width)| *width > 1).collect();
    rows.sort_by_key(|(_, width)| -width);
    let in_order = |order: Vec<usize>| {
        Ok(conflicts.differences.successive_moduli(order.iter().map(|&at| rows[at].0.to_vec()))?.0)
    };
    let orders = permutations(rows.len()).into_iter().take(24);
    let all = orders.map(in_order).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().min_by_key(|axes| cells(axes)).unwrap_or_default())
}
