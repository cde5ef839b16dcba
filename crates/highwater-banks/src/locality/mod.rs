//! Decomposition matrices and innermost directions, after Chen et al. (2003).
//!
//! Two elements share a virtual bank if the decomposition `P` of their array maps their difference
//! to zero. A reference `T i + d` stays in its bank along the direction `q` if `P T q = 0`, and two
//! references with one matrix are in one bank if `P (d - d') = 0`. No invertible transformation
//! removes the difference of two unequal matrices, so such a pair is always dropped.
//!
//! 1. Take the pairs by weight, and keep each that leaves its `P` a row.
//! 2. Take the nests by weight. Give each the legal direction that keeps most weight in its bank,
//!    and narrow the decompositions by the references that it can keep.
//! 3. Report every constraint that the result does not meet.

mod constraints;

use std::cmp::Reverse;

use constraints::{Pair, Use};
use highwater_math::{Matrix, Result};
use highwater_model::{Span, VariableId};

use crate::arrays::Array;
use crate::layout::Order;
use crate::trace::Trace;

/// A steeper direction makes loops of very few iterations.
const MAX_SLOPE: i128 = 16;

/// A constraint that the result does not meet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// The array.
    pub variable: VariableId,
    /// One reference, which leaves its virtual bank in the innermost loop, or two that are in
    /// different ones.
    pub references: Vec<String>,
    /// The first of them.
    pub span: Span,
    /// Their accesses.
    pub weight: u64,
    /// Why it is not met.
    pub reason: &'static str,
}

/// What is solved for.
#[derive(Clone, Copy)]
pub(crate) struct Aim {
    /// Whether directions are chosen. If they are given, single references come before pairs.
    pub reorders: bool,
    /// Whether pairs of references count.
    pub has_pairs: bool,
}

pub(crate) struct Solution {
    /// One for each array.
    pub decompositions: Vec<Matrix>,
    /// One for each nest, in terms of the iterators that can be reordered.
    pub directions: Vec<Vec<i128>>,
    pub dropped: Vec<Dropped>,
}

impl Solution {
    /// The order of each array's elements that realises its decomposition.
    pub fn orders(&self, arrays: &[Array]) -> Result<Vec<Order>> {
        let pairs = arrays.iter().zip(&self.decompositions);
        pairs.map(|(array, matrix)| Order::realising(array, matrix)).collect()
    }
}

/// `depths` has, for each nest, how many of its innermost loops can be reordered. `is_legal` says
/// whether a nest can have a direction innermost.
pub(crate) fn solve(
    trace: &Trace,
    arrays: &[Array],
    aim: Aim,
    depths: &[usize],
    is_legal: &mut dyn FnMut(usize, &[i128]) -> bool,
) -> Result<Solution> {
    let uses = constraints::uses(trace, arrays);
    let pairs = constraints::pairs(&uses);
    let mut spaces: Vec<_> = arrays.iter().map(|array| Space::new(array.extents.len())).collect();
    if aim.has_pairs && aim.reorders {
        keep_pairs(&mut spaces, &pairs)?;
    }
    let mut directions: Vec<_> = depths.iter().map(|&depth| unit(depth, depth - 1)).collect();
    let mut nests = Vec::from_iter(0..trace.nests.len());
    nests.sort_by_key(|&nest| Reverse(trace.nests[nest].weight));
    for nest in nests {
        let own: Vec<_> = uses.iter().filter(|own| own.nest == nest).collect();
        if aim.reorders {
            let mut ranked = ranked_directions(&spaces, &own, directions[nest].len())?.into_iter();
            let found = ranked.find(|new| *new == directions[nest] || is_legal(nest, new));
            found.into_iter().for_each(|found| directions[nest] = found);
        }
        keep_uses(&mut spaces, &own, &directions[nest])?;
    }
    if aim.has_pairs && !aim.reorders {
        keep_pairs(&mut spaces, &pairs)?;
    }
    let dropped = unmet(&spaces, &uses, &pairs, &directions, arrays)?;
    let decompositions = spaces.into_iter().map(|space| space.across).collect();
    Ok(Solution { decompositions, directions, dropped })
}

/// The constraints that `decompositions` do not meet, with the loops of `trace` as they stand.
pub(crate) fn unmet_by(
    trace: &Trace,
    arrays: &[Array],
    decompositions: &[Vec<Vec<i128>>],
) -> Result<Vec<Dropped>> {
    let space = |(array, rows): (&Array, &Vec<_>)| {
        Ok(Space { kept: Vec::new(), across: Matrix::from_rows(array.extents.len(), rows)? })
    };
    let spaces = arrays.iter().zip(decompositions).map(space).collect::<Result<Vec<_>>>()?;
    let uses = constraints::uses(trace, arrays);
    let directions = vec![vec![1]; trace.nests.len()];
    unmet(&spaces, &uses, &constraints::pairs(&uses), &directions, arrays)
}

/// As [`solve`], for the loops as they stand.
pub(crate) fn solve_layouts(trace: &Trace, arrays: &[Array], has_pairs: bool) -> Result<Solution> {
    let aim = Aim { reorders: false, has_pairs };
    solve(trace, arrays, aim, &vec![1; trace.nests.len()], &mut |_, _| false)
}

pub(crate) fn unit(length: usize, position: usize) -> Vec<i128> {
    (0..length).map(|at| i128::from(at == position)).collect()
}

/// The vectors that are orthogonal to all that have been kept.
#[derive(Clone)]
struct Space {
    kept: Vec<Vec<i128>>,
    /// A basis, as rows.
    across: Matrix,
}

impl Space {
    fn new(dimensions: usize) -> Self {
        Self { kept: Vec::new(), across: Matrix::identity(dimensions) }
    }

    fn is_orthogonal_to(&self, vector: &[i128]) -> Result<bool> {
        Ok(self.across.apply(vector)?.iter().all(|&entry| entry == 0))
    }

    /// Narrows the space by `vector` unless nothing would be left. Says whether it is kept.
    fn keep(&mut self, vector: &[i128]) -> Result<bool> {
        if self.is_orthogonal_to(vector)? {
            return Ok(true);
        }
        if self.across.height() == 1 {
            return Ok(false);
        }
        self.kept.push(vector.to_vec());
        self.across = Matrix::from_rows(vector.len(), &self.kept)?.kernel()?;
        Ok(true)
    }
}

fn keep_pairs(spaces: &mut [Space], pairs: &[Pair<'_>]) -> Result<()> {
    for pair in pairs {
        if let Some(distance) = &pair.distance {
            spaces[pair.uses[0].array].keep(distance)?;
        }
    }
    Ok(())
}

/// Returns the weight that stays in its bank along `direction`.
fn keep_uses(spaces: &mut [Space], uses: &[&Use], direction: &[i128]) -> Result<u64> {
    let mut weight = 0;
    for own in uses {
        if let Some(motion) = own.motion(direction)?
            && spaces[own.array].keep(&motion)?
        {
            weight += own.weight;
        }
    }
    Ok(weight)
}

/// Directions for a nest of `depth` loops, the best first and the one as written first among
/// equals: each loop's own, those that suit one reference, and those that suit the heaviest at once.
fn ranked_directions(spaces: &[Space], uses: &[&Use], depth: usize) -> Result<Vec<Vec<i128>>> {
    let mut candidates: Vec<_> = (0..depth).rev().map(|position| unit(depth, position)).collect();
    let (mut common, mut single) = (Space::new(depth), Vec::new());
    for own in uses.iter().filter(|own| spaces[own.array].across.height() == 1) {
        let Some(matrix) = own.inner_matrix(depth) else { continue };
        let condition = spaces[own.array].across.times(&matrix)?;
        common.keep(condition.row(0))?;
        single.push(condition.kernel()?);
    }
    for direction in [&common.across].into_iter().chain(&single).flat_map(Matrix::rows) {
        let is_gentle = direction.iter().all(|entry| entry.abs() <= MAX_SLOPE);
        if is_gentle && !candidates.iter().any(|known| known == direction) {
            candidates.push(direction.to_vec());
        }
    }
    let weigh =
        |direction: Vec<i128>| Ok((keep_uses(&mut spaces.to_vec(), uses, &direction)?, direction));
    let mut weighed = candidates.into_iter().map(weigh).collect::<Result<Vec<_>>>()?;
    weighed.sort_by_key(|(weight, _)| Reverse(*weight));
    Ok(weighed.into_iter().map(|(_, direction)| direction).collect())
}

fn unmet(
    spaces: &[Space],
    uses: &[Use],
    pairs: &[Pair<'_>],
    directions: &[Vec<i128>],
    arrays: &[Array],
) -> Result<Vec<Dropped>> {
    let mut dropped = Vec::new();
    let mut check = |uses: &[&Use], vector: Option<&Vec<i128>>, without: &'static str| {
        let (space, array) = (&spaces[uses[0].array], &arrays[uses[0].array]);
        let reason = match vector {
            Some(vector) if space.is_orthogonal_to(vector)? => return Ok(()),
            Some(_) if array.extents.len() == 1 => "the array has one dimension",
            Some(_) => "it conflicts with constraints that are kept",
            None => without,
        };
        dropped.push(Dropped {
            variable: array.variable,
            references: uses.iter().map(|own| own.text.clone()).collect(),
            span: uses[0].span,
            weight: uses.iter().map(|own| own.weight).sum(),
            reason,
        });
        Ok(())
    };
    for own in uses {
        check(&[own], own.motion(&directions[own.nest])?.as_ref(), "a subscript rounds")?;
    }
    for pair in pairs {
        check(&pair.uses, pair.distance.as_ref(), "their distance is not constant")?;
    }
    dropped.sort_by_key(|own| Reverse(own.weight));
    Ok(dropped)
}
