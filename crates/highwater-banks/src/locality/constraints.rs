//! The constraints of bank locality, with their weights.

use std::cmp::Reverse;

use highwater_math::{Matrix, Result, Var};
use highwater_model::Span;

use crate::arrays::Array;
use crate::trace::Trace;

/// Only this many of an array's references in one nest are paired, the heaviest first.
const MAX_PAIRED: usize = 64;

/// The references of one nest that are written alike: `matrix * iterators + offset`.
pub(super) struct Use {
    pub array: usize,
    pub nest: usize,
    /// `None` if a subscript rounds, so that it has no matrix.
    pub matrix: Option<Matrix>,
    pub offset: Vec<i128>,
    pub weight: u64,
    pub text: String,
    pub span: Span,
}

/// Two uses of an array in one nest, which should be in one bank in every iteration.
pub(super) struct Pair<'a> {
    pub uses: [&'a Use; 2],
    /// Their distance, if that is constant.
    pub distance: Option<Vec<i128>>,
    pub weight: u64,
}

/// The heaviest first.
pub(super) fn uses(trace: &Trace, arrays: &[Array]) -> Vec<Use> {
    let mut uses: Vec<Use> = Vec::new();
    for reference in trace.references.iter().filter(|reference| reference.weight > 0) {
        let array = arrays.iter().position(|array| array.variable == reference.variable);
        let Some((array, nest)) = array.zip(reference.nest) else { continue };
        let subscripts = &reference.subscripts;
        let matrix = subscripts.iter().all(|index| !index.has_floor()).then(|| {
            let entry = |row: usize, column| subscripts[row].coefficient(Var(column));
            Matrix::from_fn(subscripts.len(), reference.steps.len(), entry)
        });
        let offset = subscripts.iter().map(|index| index.constant_term()).collect();
        let (weight, text, span) = (reference.weight, reference.text.clone(), reference.span);
        let own = Use { array, nest, matrix, offset, weight, text, span };
        let mut same_nest = uses.iter_mut().rev().take_while(|other| other.nest == nest);
        match same_nest.find(|other| other.is_like(&own)) {
            Some(known) => known.weight += weight,
            None => uses.push(own),
        }
    }
    uses.sort_by_key(|own| Reverse(own.weight));
    uses
}

/// The heaviest first. Among equals, those come first that a row-major array is nearest to meeting.
pub(super) fn pairs(uses: &[Use]) -> Vec<Pair<'_>> {
    let mut sorted: Vec<_> = uses.iter().collect();
    sorted.sort_by_key(|own| (own.nest, own.array));
    let mut pairs = Vec::new();
    for together in sorted.chunk_by(|a, b| (a.nest, a.array) == (b.nest, b.array)) {
        let together = &together[..together.len().min(MAX_PAIRED)];
        for (index, &first) in together.iter().enumerate() {
            pairs.extend(together[index + 1..].iter().map(|&second| Pair::new(first, second)));
        }
    }
    let leading_zeros = |own: &Vec<i128>| own.iter().take_while(|&&entry| entry == 0).count();
    pairs.sort_by_key(|pair| Reverse((pair.weight, pair.distance.as_ref().map(leading_zeros))));
    pairs
}

impl Use {
    fn is_like(&self, other: &Self) -> bool {
        (self.array, &self.matrix, &self.offset) == (other.array, &other.matrix, &other.offset)
            && (self.matrix.is_some() || self.text == other.text)
    }

    /// The columns of its matrix for the `depth` innermost loops.
    pub fn inner_matrix(&self, depth: usize) -> Option<Matrix> {
        let matrix = self.matrix.as_ref()?;
        let outer = matrix.width().checked_sub(depth)?;
        Some(Matrix::from_fn(matrix.height(), depth, |row, column| matrix[(row, outer + column)]))
    }

    /// How its element moves when the innermost loops move along `direction`.
    pub fn motion(&self, direction: &[i128]) -> Result<Option<Vec<i128>>> {
        self.inner_matrix(direction.len()).map(|matrix| matrix.apply(direction)).transpose()
    }
}

impl<'a> Pair<'a> {
    fn new(first: &'a Use, second: &'a Use) -> Self {
        let offsets = first.offset.iter().zip(&second.offset);
        let is_uniform = first.matrix.is_some() && first.matrix == second.matrix;
        let distance = is_uniform.then(|| offsets.map(|(a, b)| a.saturating_sub(*b)).collect());
        Self { uses: [first, second], distance, weight: first.weight + second.weight }
    }
}
