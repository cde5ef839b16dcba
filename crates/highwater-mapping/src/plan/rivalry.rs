//! The conflicts between different arrays.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use highwater_math::{Affine, Interval};
use highwater_model::affine::Condition;
use highwater_model::{Budget, Cause, Fallback, Refusal, VariableId};
use highwater_polyhedral::{Conflicts, Context, Error, Result, Set};
use highwater_replay::{Addressing, Occupancy};

use super::Piece;
use crate::differences::{Differences, Listed, linear};
use crate::lives::{ATTEMPTS, Lives};

/// A search for a layout asks about so many questions of each pair of arrays.
const QUESTIONS: u64 = 4;

/// Two arrays, the earlier first.
type Pair = [VariableId; 2];

/// Two arrays, and the address of an element of each.
type Addressed = (Pair, [Affine; 2]);

pub struct Rivalry<'c> {
    source: Source<'c>,
    rivals: HashSet<Pair>,
    gaps: RefCell<HashMap<Addressed, Option<Interval>>>,
}

enum Source<'c> {
    /// With the pairs of elements of each two rivals.
    Sets(Conflicts<'c>, HashMap<Pair, Set<'c>>),
    Replay(&'c Occupancy<'c>, &'c Budget),
}

/// Runs `task` on the conflicts between `pieces`, from the source that costs less.
pub fn with_rivalry<T>(
    lives: &mut Lives<'_>,
    pieces: &[Piece],
    budget: &Budget,
    task: impl Fn(&Rivalry<'_>) -> Result<T>,
) -> std::result::Result<T, Refusal> {
    let work = |replayed: &Occupancy<'_>| {
        let each = each_pair(pieces)
            .map(|(first, second)| replayed.work_between(first.variable, second.variable));
        each.sum::<u64>().saturating_mul(QUESTIONS)
    };
    let mut obstacle = Refusal::from(Error::WorkLimit);
    if let Some((lifetimes, part)) = lives.for_sets(&budget.share(ATTEMPTS), work) {
        let context = Context::within(&part)?;
        match Rivalry::by_sets(lifetimes.conflicts(&context), pieces)
            .and_then(|rivalry| task(&rivalry))
            .recoverable()?
        {
            Err(refusal) if refusal.cause == Cause::Limit => obstacle = refusal,
            outcome => return outcome,
        }
    }
    lives.replay(budget)?;
    let (replayed, share) = (lives.replayed.as_ref().ok_or(obstacle)?, budget.share(ATTEMPTS));
    Ok(task(&Rivalry::by_replay(replayed, pieces, &share)?)?)
}

/// Replay declines a question only for its cost.
fn too_dear(_: Refusal) -> Error {
    Error::WorkLimit
}

/// Hands `question` two forms as functions of an element, and fails if either overflows.
fn evaluating<T>(
    forms: &[Affine; 2],
    question: impl FnOnce([Addressing<'_>; 2]) -> std::result::Result<T, Refusal>,
) -> Result<T> {
    let (point, fault) = (RefCell::new(Vec::new()), Cell::new(None));
    let evaluate = |form: &Affine, element: &[i64]| {
        let mut point = point.borrow_mut();
        point.clear();
        point.extend(element.iter().map(|&index| i128::from(index)));
        form.evaluate(&point).inspect_err(|&error| fault.set(Some(error))).unwrap_or(0)
    };
    let answer = question([&|element| evaluate(&forms[0], element), &|element| {
        evaluate(&forms[1], element)
    }]);
    fault.get().map_or(answer.map_err(too_dear), |error| Err(error.into()))
}

/// The first form less the second, on pairs of an element of `first` and one of another array.
fn lead(forms: &[Affine; 2], first: &Piece) -> Result<Affine> {
    let shifted = forms[1]
        .compose(&|var| Affine::var(highwater_math::Var(first.home.bounds.len() + var.0)))?;
    Ok(forms[0].minus(&shifted)?)
}

impl<'c> Rivalry<'c> {
    fn by_sets(conflicts: Conflicts<'c>, pieces: &[Piece]) -> Result<Self> {
        let mut pairs = HashMap::new();
        for (first, second) in each_pair(pieces) {
            let elements = conflicts.between(first.variable, second.variable)?.pairs().clone();
            if !elements.is_empty()? {
                pairs.insert([first.variable, second.variable], elements);
            }
        }
        let rivals = pairs.keys().copied().collect();
        Ok(Self { source: Source::Sets(conflicts, pairs), rivals, gaps: RefCell::default() })
    }

    fn by_replay(
        replayed: &'c Occupancy<'c>,
        pieces: &[Piece],
        budget: &'c Budget,
    ) -> Result<Self> {
        let mut rivals = HashSet::new();
        for pair in each_pair(pieces).map(|(first, second)| [first.variable, second.variable]) {
            rivals.extend(replayed.gap(pair, [&|_| 0; 2], budget).map_err(too_dear)?.map(|_| pair));
        }
        Ok(Self { source: Source::Replay(replayed, budget), rivals, gaps: RefCell::default() })
    }

    pub fn are_rivals(&self, first: VariableId, second: VariableId) -> bool {
        self.rivals.contains(&[first.min(second), first.max(second)])
    }

    /// The greatest distance between two conflicting elements of `array`, under `strides`.
    pub fn window(&self, array: VariableId, strides: &[i128]) -> Result<i128> {
        match &self.source {
            Source::Sets(conflicts, _) => {
                Ok(conflicts.differences(array)?.maximum(&linear(strides, 0)?)?.unwrap_or(0))
            }
            Source::Replay(replayed, budget) => {
                let (rows, _) = replayed.differences(array, budget).map_err(too_dear)?;
                Ok(Differences::Listed(Listed::of_rows(&rows)).width(strides)? - 1)
            }
        }
    }

    /// The range of `address(x) - address(y)` over the conflicts between an element `x` of `first`
    /// and an element `y` of `second`.
    pub fn gap(
        &self,
        [first, second]: [&Piece; 2],
        address: &impl Fn(&Piece) -> Result<Affine>,
    ) -> Result<Option<Interval>> {
        if first.variable > second.variable {
            return Ok(self.gap([second, first], address)?.map(|gap| gap.times(-1)));
        }
        if !self.are_rivals(first.variable, second.variable) {
            return Ok(None);
        }
        let key = ([first.variable, second.variable], [address(first)?, address(second)?]);
        if let Some(&known) = self.gaps.borrow().get(&key) {
            return Ok(known);
        }
        let (pair, forms) = &key;
        let gap = match &self.source {
            Source::Sets(_, pairs) => pairs[pair].range(&lead(forms, first)?)?,
            Source::Replay(replayed, budget) => {
                evaluating(forms, |addresses| replayed.gap(*pair, addresses, budget))?
                    .map(|(low, high)| Interval::new(low, high))
            }
        };
        self.gaps.borrow_mut().insert(key, gap);
        Ok(gap)
    }

    /// Fails unless no two conflicting elements of different pieces have a byte in common.
    pub fn prove(&self, pieces: &[Piece]) -> Result<()> {
        for (first, second) in each_pair(pieces) {
            let pair = [first.variable, second.variable];
            let (Some((arena, start)), Some((other_arena, other_start))) =
                (first.home.arena, second.home.arena)
            else {
                continue;
            };
            let are_apart =
                start + first.bytes() <= other_start || other_start + second.bytes() <= start;
            if arena != other_arena || are_apart || !self.rivals.contains(&pair) {
                continue;
            }
            let forms =
                [byte_offset(first)?.offset(start)?, byte_offset(second)?.offset(other_start)?];
            let do_clash = match &self.source {
                Source::Sets(_, pairs) => {
                    let lead = lead(&forms, first)?;
                    let overlap = Condition::NonNegative(
                        lead.clone().offset(first.element_bytes - 1)?,
                    )
                    .and(Condition::NonNegative(lead.times(-1)?.offset(second.element_bytes - 1)?));
                    !pairs[&pair].restrict(&overlap)?.is_empty()?
                }
                Source::Replay(replayed, budget) => {
                    evaluating(&forms, |addresses| replayed.clash(pair, addresses, budget))?
                }
            };
            if do_clash {
                return Err(Error::Disproved("a shared layout".into()));
            }
        }
        Ok(())
    }
}

/// Where an element lies in its piece.
pub fn byte_offset(piece: &Piece) -> Result<Affine> {
    Ok(piece.home.mapping.cell_form(0, &piece.home.bounds)?.times(piece.element_bytes)?)
}

fn each_pair(pieces: &[Piece]) -> impl Iterator<Item = (&Piece, &Piece)> {
    let all = pieces.iter().flat_map(move |first| pieces.iter().map(move |second| (first, second)));
    all.filter(|(first, second)| first.variable < second.variable)
}
