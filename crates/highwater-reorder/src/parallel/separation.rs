//! The dual of Karp, Miller and Winograd's linear program, which Darte and Vivien use too.
//!
//! It asks for a vector `X` and an offset for each node, such that no edge has a negative delay
//! `X . weight + offset(sink) - offset(source)`, and as many as possible have a positive one. The
//! solutions form a cone, so one of them is positive on every edge on which any is. The edges that
//! are left at zero are those of the multi-cycles of zero weight.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_polyhedral::{Context, Error, Result, Set};

/// A weight between two nodes or, with no ends, a ray that may be added to one.
pub struct Arrow<'w> {
    pub ends: Option<(usize, usize)>,
    pub weight: &'w [i128],
}

pub struct Separation {
    pub vector: Vec<i128>,
    /// For each of the nodes that were given.
    pub offsets: Vec<i128>,
    /// Whether each arrow has a positive delay.
    pub is_carried: Vec<bool>,
}

/// The solution with the shortest vector. Weights have `rank` entries.
pub fn separate(
    context: &Context,
    nodes: &[usize],
    arrows: &[Arrow<'_>],
    rank: usize,
) -> Result<Separation> {
    // The variables are the vector's length, its positive and negative parts, and the offsets.
    let (first_offset, variable) = (1 + 2 * rank, |at: usize| Affine::var(Var(at)));
    let all = first_offset + nodes.len();
    let offset = |node: usize| {
        nodes
            .iter()
            .position(|&own| own == node)
            .map(|at| variable(first_offset + at))
            .ok_or(Error::Mismatch)
    };
    let mut delays = Vec::new();
    for arrow in arrows {
        let mut delay = match arrow.ends {
            Some((source, sink)) => offset(sink)?.minus(&offset(source)?)?,
            None => Affine::default(),
        };
        for (at, &entry) in arrow.weight.iter().enumerate().take(rank) {
            delay = delay.plus_times(&variable(1 + 2 * at).minus(&variable(2 + 2 * at))?, entry)?;
        }
        delays.push(delay);
    }
    let length = (1..first_offset).try_fold(variable(0), |rest, at| rest.minus(&variable(at)))?;
    let mut distinct = delays.clone();
    distinct.sort();
    distinct.dedup();
    let natural =
        (0..all).map(variable).chain(distinct.iter().cloned()).map(Condition::NonNegative);
    let mut cone = Set::new(
        context,
        all,
        &Condition::All(natural.chain([Condition::Zero(length)]).collect()),
    )?;
    for delay in distinct {
        let narrower = cone.restrict(&Condition::NonNegative(delay.offset(-1)?))?;
        if !narrower.is_empty()? {
            cone = narrower;
        }
    }
    let point = cone.first_point()?.ok_or(Error::Mismatch)?;
    Ok(Separation {
        vector: (0..rank).map(|at| point[1 + 2 * at] - point[2 + 2 * at]).collect(),
        offsets: point[first_offset..].to_vec(),
        is_carried: delays
            .iter()
            .map(|delay| Ok(delay.evaluate(&point)? > 0))
            .collect::<Result<_>>()?,
    })
}
