//! The conflicts between different arrays.

use std::cell::RefCell;
use std::collections::HashMap;

use highwater_math::{Affine, Interval};
use highwater_model::VariableId;
use highwater_model::affine::Condition;
use highwater_polyhedral::{Conflicts, Context, Error, Lifetimes, Result, Set};

use super::Piece;

pub struct Rivalry<'c> {
    context: &'c Context,
    pub conflicts: Conflicts<'c>,
    /// For two arrays that conflict, the earlier first, their pairs of elements.
    pairs: HashMap<(VariableId, VariableId), Set<'c>>,
    gaps: RefCell<HashMap<(VariableId, VariableId, Affine), Option<Interval>>>,
}

impl<'c> Rivalry<'c> {
    pub fn new(
        context: &'c Context,
        lifetimes: &'c Lifetimes<'c>,
        pieces: &[Piece],
    ) -> Result<Self> {
        let (conflicts, mut pairs) = (lifetimes.conflicts(context), HashMap::new());
        for (first, second) in each_pair(pieces) {
            context.renew_work();
            let own = conflicts.between(first.variable, second.variable)?.pairs().clone();
            if !own.is_empty()? {
                pairs.insert((first.variable, second.variable), own);
            }
        }
        Ok(Self { context, conflicts, pairs, gaps: RefCell::default() })
    }

    pub fn are_rivals(&self, first: VariableId, second: VariableId) -> bool {
        self.pairs.contains_key(&(first.min(second), first.max(second)))
    }

    /// The range of `own(x) - other(y)` over the conflicts between an element `x` of `first` and
    /// an element `y` of `second`. Each function takes the position of its first variable.
    pub fn gap(
        &self,
        [first, second]: [&Piece; 2],
        address: &impl Fn(&Piece, usize) -> Result<Affine>,
    ) -> Result<Option<Interval>> {
        if first.variable > second.variable {
            return Ok(self.gap([second, first], address)?.map(|gap| gap.times(-1)));
        }
        let Some(pairs) = self.pairs.get(&(first.variable, second.variable)) else {
            return Ok(None);
        };
        let form = address(first, 0)?.minus(&address(second, first.home.bounds.len())?)?;
        let key = (first.variable, second.variable, form);
        if let Some(&known) = self.gaps.borrow().get(&key) {
            return Ok(known);
        }
        self.context.renew_work();
        let gap = pairs.range(&key.2)?;
        self.gaps.borrow_mut().insert(key, gap);
        Ok(gap)
    }

    /// Fails unless no two conflicting elements of different pieces have a byte in common.
    pub fn prove(&self, pieces: &[Piece]) -> Result<()> {
        for (first, second) in each_pair(pieces) {
            let Some(pairs) = self.pairs.get(&(first.variable, second.variable)) else { continue };
            let (Some((arena, start)), Some((other_arena, other_start))) =
                (first.home.arena, second.home.arena)
            else {
                continue;
            };
            if arena != other_arena
                || start + first.bytes() <= other_start
                || other_start + second.bytes() <= start
            {
                continue;
            }
            self.context.renew_work();
            let lead =
                byte_offset(first, 0)?.minus(&byte_offset(second, first.home.bounds.len())?)?;
            let lead = lead.offset(start - other_start)?;
            let overlap = Condition::NonNegative(lead.clone().offset(first.element_bytes - 1)?)
                .and(Condition::NonNegative(lead.times(-1)?.offset(second.element_bytes - 1)?));
            if !pairs.restrict(&overlap)?.is_empty()? {
                return Err(Error::Disproved("a shared layout".into()));
            }
        }
        Ok(())
    }
}

/// Where an element, whose subscripts are the variables from `first` on, lies in its piece.
pub fn byte_offset(piece: &Piece, first: usize) -> Result<Affine> {
    Ok(piece.home.mapping.cell_form(first, &piece.home.bounds)?.times(piece.element_bytes)?)
}

fn each_pair(pieces: &[Piece]) -> impl Iterator<Item = (&Piece, &Piece)> {
    let all = pieces.iter().flat_map(move |first| pieces.iter().map(move |second| (first, second)));
    all.filter(|(first, second)| first.variable < second.variable)
}
