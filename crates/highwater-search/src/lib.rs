//! The search for the order that needs least memory.
//!
//! 1. Temporaries that are reused are renamed, on trial.
//! 2. Each pair of sibling loops that a temporary links is fused, at matching rates and with the least
//!    shifts that are legal, in the orientations and to the depth that leave least live.
//! 3. Each perfect nest is interchanged, reversed or skewed where that leaves less live. If any
//!    is, fusion is tried again.
//! 4. The best orders on this path are folded, and the one that owns fewest bytes is the result.
//!
//! ```
//! use highwater_model::{Builder, Scope, Type};
//!
//! let mut builder = Builder::new("stages");
//! let middle = builder.array("middle", Type::FLOAT, [100], Scope::Local);
//! let out = builder.array("out", Type::FLOAT, [100], Scope::Parameter);
//! builder.for_range("i", 0, 100, |builder, i| builder.assign(middle.at([i.clone()]), i));
//! builder.for_range("i", 0, 100, |builder, i| builder.assign(out.at([i.clone()]), middle.at([i])));
//!
//! let found = highwater_search::explore(&builder.finish()?, Default::default(), &mut |_, _| {})?;
//! assert_eq!((found.given_bytes, found.owned_bytes), (400, 4));
//! # Ok::<(), highwater_model::Refusal>(())
//! ```

mod descent;

use descent::Descent;
use highwater_measure::{has_short_run, owned_bytes_within};
use highwater_model::{Budget, Cause, Diagnostic, Fallback, Halt, Kernel, Refusal};
use highwater_polyhedral::Context;
use highwater_reorder::{Marking, Program, Sizes, Step, transform_within};
use rayon::prelude::*;

/// How many of the last improvements are folded, besides the kernel as it was given.
const FINALISTS: usize = 3;

/// The search gets one of so many parts of a budget, and so does each finalist.
const SEARCH_PARTS: usize = 15;

/// The same for a kernel whose run is short, so that it has little memory to save.
const SHORT_SEARCH_PARTS: usize = 120;

/// What to search for, and how hard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The number of orders that may be tried.
    pub candidates: usize,
    /// Whether each statement that is in a parallel loop must stay in one, which is then marked.
    pub keeps_parallel: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { candidates: 600, keeps_parallel: false }
    }
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The kernel owns no array.
    NothingToSave,
    /// No further step that it tries leaves less live.
    NoBetterStep,
    /// It has tried as many orders as it may, or spent its part of the budget.
    WorkLimit,
    /// The budget's time limit has passed.
    TimeLimit,
    /// Another thread has ended it.
    Cancelled,
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::TimeLimit => Self::TimeLimit,
            Halt::Cancelled => Self::Cancelled,
            _ => Self::WorkLimit,
        }
    }
}

/// The result of [`explore`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exploration {
    /// What [`transform`](highwater_reorder::transform) needs to make `kernel`.
    pub steps: Vec<Step>,
    /// The kernel in its new order, not yet folded.
    pub kernel: Kernel,
    /// The bytes that it owns once it is folded.
    pub owned_bytes: u128,
    /// The same for the order that was given, with any marks that the search must add.
    pub given_bytes: u128,
    /// The number of orders that were tried.
    pub tried: usize,
    /// Why the search ended.
    pub stop: Stop,
    /// The dependences that stood in the way of a further saving.
    pub obstacles: Vec<Diagnostic>,
}

/// Searches for the order of `kernel` that owns the fewest bytes. Unless it must mark a parallel
/// loop, it never returns more than it was given. `report` gets the number of orders tried so far,
/// and the least sum of peaks among them.
pub fn explore(
    kernel: &Kernel,
    limits: Limits,
    report: &mut dyn FnMut(usize, u128),
) -> Result<Exploration, Refusal> {
    explore_within(kernel, limits, &Budget::default(), report)
}

/// As [`explore`], at the cost of `budget`, of which the search takes a part.
pub fn explore_within(
    kernel: &Kernel,
    limits: Limits,
    budget: &Budget,
    report: &mut dyn FnMut(usize, u128),
) -> Result<Exploration, Refusal> {
    let markings: &[_] = match limits.keeps_parallel {
        true => &[Some(Marking::Outermost), Some(Marking::Innermost)],
        false => &[None],
    };
    // The kernel as it is given is the result if all else fails, so it is folded first.
    let mut best = confirm(kernel, &[], markings[0], budget)?;
    let given_bytes = best.owned_bytes;

    let parts = if has_short_run(kernel, budget) { SHORT_SEARCH_PARTS } else { SEARCH_PARTS };
    let part = budget
        .share(parts * kernel.price_of_sets())
        .for_search()
        .for_stage("searching for an order");
    let Descent { records, tried, obstacles, stop } = descent::run(kernel, limits, &part, report)?;

    let finalists = records.iter().rev().take(FINALISTS).rev().map(|record| &record.steps[..]);
    let finalists = [&[][..]].into_iter().chain(finalists);
    let finalists: Vec<_> = finalists
        .flat_map(|steps| markings.iter().map(move |&marking| (steps, marking)))
        .skip(1)
        .collect();
    let shares = budget.for_search().split(finalists.len().max(parts));
    let confirmed = finalists
        .into_par_iter()
        .zip(shares)
        .map(|((steps, marking), share)| confirm(kernel, steps, marking, &share).optional());
    let mut confirmed = confirmed.collect::<Result<Vec<_>, _>>()?;

    // An interruption ends those too. The last record is proved already, and only needs folding.
    let interruption = budget.interruption();
    if let (Some(_), Some(None), Some(last)) = (interruption, confirmed.last(), records.last()) {
        let last = match markings[0] {
            None => Finalist::new(last.steps.clone(), last.kernel.clone(), budget),
            marking => confirm(kernel, &last.steps, marking, budget),
        };
        confirmed.push(last.optional()?);
    }
    for finalist in confirmed.into_iter().flatten() {
        best = std::cmp::min_by_key(best, finalist, |finalist| finalist.owned_bytes);
    }
    // A finalist's share may not have paid for keeping the sizes as names, as a user's replay would.
    let pins = |kernel: &Kernel| kernel.sizes.iter().filter(|size| size.pinned).count();
    if interruption.is_none() && pins(&best.kernel) > pins(kernel) {
        let named = confirm(kernel, &best.steps, None, &budget.for_search()).optional()?;
        best = named.filter(|named| named.owned_bytes <= best.owned_bytes).unwrap_or(best);
    }
    let stop = interruption.filter(|_| stop != Stop::NothingToSave).map_or(stop, Stop::from);
    let Finalist { steps, kernel, owned_bytes } = best;
    Ok(Exploration { steps, kernel, owned_bytes, given_bytes, tried, stop, obstacles })
}

/// An order that is folded.
struct Finalist {
    steps: Vec<Step>,
    kernel: Kernel,
    owned_bytes: u128,
}

impl Finalist {
    fn new(steps: Vec<Step>, kernel: Kernel, budget: &Budget) -> Result<Self, Refusal> {
        Ok(Self { steps, owned_bytes: owned_bytes_within(&kernel, budget)?, kernel })
    }
}

/// Applies `steps` afresh, as a user would, and then those that mark parallel loops.
fn confirm(
    kernel: &Kernel,
    steps: &[Step],
    marking: Option<Marking>,
    budget: &Budget,
) -> Result<Finalist, Refusal> {
    let mut steps = steps.to_vec();
    if let Some(marking) = marking {
        let context = Context::within(budget)?;
        let mut program = Program::new(&context, kernel, Sizes::Values)?;
        steps.iter().try_for_each(|step| program.apply_unchecked(step))?;
        steps.extend(program.marking_steps(marking)?);
    }
    let result =
        transform_within(kernel, &steps, budget).map_err(|refusal| match refusal.cause {
            Cause::Unsupported if marking.is_none() => {
                let message = format!("an order that was found fails its proof: {refusal}");
                Refusal::internal(message, refusal.diagnostic.span)
            }
            _ => refusal,
        })?;
    Finalist::new(steps, result, budget)
}
