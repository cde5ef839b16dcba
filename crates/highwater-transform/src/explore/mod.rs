//! The search for the order that needs least memory.
//!
//! 1. Temporaries that are reused are renamed, on trial.
//! 2. Each pair of sibling loops that a temporary links is fused, at matching rates and with the least
//!    shifts that are legal, in the orientations and to the depth that leave least live.
//! 3. Each perfect nest is interchanged, reversed or skewed where that leaves less live. If any
//!    is, fusion is tried again.
//! 4. The best orders on this path are folded, and the one that owns fewest bytes is the result.

mod moves;
mod rank;

use highwater_model::{Cause, Diagnostic, Fallback, Kernel, Refusal, VariableId};
use highwater_polyhedral::Context;
pub use rank::owned_bytes;
use rayon::prelude::*;

use crate::parallel::Marking;
use crate::{Program, Sizes, Step};

/// How many of the last improvements are folded, besides the kernel as it was given.
const FINALISTS: usize = 3;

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
    /// It has tried as many orders as it may.
    WorkLimit,
}

/// The result of [`explore`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exploration {
    /// What [`transform`](crate::transform) needs to make `kernel`.
    pub steps: Vec<Step>,
    /// The kernel in its new order, not yet folded.
    pub kernel: Kernel,
    /// The bytes that it owns once it is folded.
    pub owned_bytes: u128,
    /// The number of orders that were tried.
    pub tried: usize,
    /// Why the search ended.
    pub stop: Stop,
    /// The dependences that stood in the way of a further saving.
    pub obstacles: Vec<Diagnostic>,
}

#[derive(Clone)]
struct State<'c> {
    program: Program<'c>,
    steps: Vec<Step>,
    /// The sum of the peaks of what it owns, in bytes.
    cost: u128,
}

struct Search<'a, 'c> {
    limits: Limits,
    /// The statements that must stay in a parallel loop.
    parallel: Vec<usize>,
    state: State<'c>,
    /// The steps of each state that was better than all before it.
    records: Vec<(u128, Vec<Step>)>,
    tried: usize,
    obstacles: Vec<Diagnostic>,
    report: &'a mut dyn FnMut(usize, u128),
}

/// Searches for the order of `kernel` that owns the fewest bytes. Unless it must mark a parallel
/// loop, it never returns more than it was given. `report` gets the number of orders tried so far,
/// and the least sum of peaks among them.
pub fn explore(
    kernel: &Kernel,
    limits: Limits,
    report: &mut dyn FnMut(usize, u128),
) -> Result<Exploration, Refusal> {
    let context = Context::new()?;
    let program = Program::new(&context, kernel, Sizes::Values)?;
    let parallel =
        if limits.keeps_parallel { program.statements_in_parallel_loops()? } else { Vec::new() };
    let state = State { cost: rank::sum_of_peaks(kernel)?, program, steps: Vec::new() };
    let records = vec![(state.cost, Vec::new())];
    let mut search =
        Search { limits, parallel, state, records, tried: 0, obstacles: Vec::new(), report };
    let stop = search.run()?;

    let later = search.records[1..].iter().rev().take(FINALISTS).rev();
    let finalists: Vec<_> =
        search.records[..1].iter().chain(later).map(|(_, steps)| steps.clone()).collect();
    let markings: &[_] = if limits.keeps_parallel {
        &[Some(Marking::Outermost), Some(Marking::Innermost)]
    } else {
        &[None]
    };
    let finalists: Vec<_> = finalists
        .iter()
        .flat_map(|steps| markings.iter().map(move |marking| (steps, *marking)))
        .collect();
    let confirm = |(steps, marking): (&Vec<Step>, Option<Marking>)| {
        let steps = with_marks(kernel, steps, marking)?;
        let result = crate::transform(kernel, &steps).map_err(|refusal| match refusal.cause {
            Cause::Unsupported if marking.is_none() => Refusal::internal(
                format!("an order that was found fails its proof: {refusal}"),
                refusal.diagnostic.span,
            ),
            _ => refusal,
        })?;
        Ok((owned_bytes(&result)?, steps, result))
    };
    let mut confirmed =
        finalists.into_par_iter().map(confirm).collect::<Vec<Result<_, Refusal>>>().into_iter();
    let given = confirmed.next().ok_or(highwater_math::Error::Undefined)??;
    let confirmed = confirmed.map(Fallback::optional).collect::<Result<Vec<_>, _>>()?;
    let (owned_bytes, steps, kernel) = confirmed
        .into_iter()
        .flatten()
        .fold(given, |best, own| std::cmp::min_by_key(best, own, |own| own.0));
    Ok(Exploration {
        steps,
        kernel,
        owned_bytes,
        tried: search.tried,
        stop,
        obstacles: search.obstacles,
    })
}

/// `steps`, followed by those that mark parallel loops.
fn with_marks(
    kernel: &Kernel,
    steps: &[Step],
    marking: Option<Marking>,
) -> Result<Vec<Step>, Refusal> {
    let Some(marking) = marking else { return Ok(steps.to_vec()) };
    let context = Context::new()?;
    let mut program = Program::new(&context, kernel, Sizes::Values)?;
    steps.iter().try_for_each(|step| program.apply_unchecked(step))?;
    let marks = program
        .parallel_loops(marking)?
        .into_iter()
        .map(|path| Step::Parallel(program.loop_name(&path)));
    Ok(steps.iter().cloned().chain(marks).collect())
}

impl<'c> Search<'_, 'c> {
    fn run(&mut self) -> Result<Stop, Refusal> {
        let arrays = self.owned_arrays();
        if arrays.is_empty() {
            return Ok(Stop::NothingToSave);
        }
        let start = self.state.clone();
        self.descend()?;
        let plain = std::mem::replace(&mut self.state, start);
        for variable in self.owned_variables() {
            let (name, mut renamed) =
                (self.state.program.kernel[variable].name.clone(), self.state.program.clone());
            if renamed.rename(variable).optional()?.is_some_and(|groups| groups > 1) {
                self.state.program = renamed;
                self.state.steps.push(Step::Rename(name));
            }
        }
        if !self.state.steps.is_empty() {
            self.state.cost = rank::sum_of_peaks(&self.state.program.generate()?)?;
            let known = std::mem::take(&mut self.obstacles);
            self.descend()?;
            if plain.cost <= self.state.cost {
                self.obstacles = known;
            }
        }
        Ok(if self.is_spent() { Stop::WorkLimit } else { Stop::NoBetterStep })
    }

    fn owned_variables(&self) -> Vec<VariableId> {
        let variables = self.state.program.kernel.each_variable();
        variables.filter(|(_, own)| rank::is_owned(own)).map(|(id, _)| id).collect()
    }

    fn owned_arrays(&self) -> Vec<VariableId> {
        let mut all = self.owned_variables();
        all.retain(|&id| !self.state.program.kernel[id].extents.is_empty());
        all
    }

    fn is_spent(&self) -> bool {
        self.tried >= self.limits.candidates
    }

    fn descend(&mut self) -> Result<(), Refusal> {
        while !self.is_spent() {
            self.obstacles.clear();
            if !self.fuse_once()? && !self.reorient_once()? {
                break;
            }
        }
        Ok(())
    }

    /// A fusion that gains nothing is taken too, since a temporary may have a second reader.
    fn fuse_once(&mut self) -> Result<bool, Refusal> {
        for pair in self.state.program.linked_pairs(&self.owned_arrays()) {
            let mut best = None;
            for orientations in self.state.program.orientations(&pair) {
                let fusions =
                    orientations.iter().map(|turns| self.state.program.fusions(&pair, turns));
                let fusions = fusions.collect::<Result<Vec<_>, _>>()?.concat();
                best = best
                    .into_iter()
                    .chain(self.best_of(fusions)?)
                    .min_by_key(|own: &State<'c>| own.cost);
                let linked = self.state.program.linking_bytes(&pair, &self.owned_arrays());
                if best.as_ref().is_some_and(|best| {
                    self.state.cost.saturating_sub(best.cost) >= linked - linked / 4
                }) {
                    break;
                }
            }
            if let Some(best) = best.filter(|best| best.cost <= self.state.cost) {
                self.advance(best);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reorient_once(&mut self) -> Result<bool, Refusal> {
        for turns in self.state.program.reorientations(&self.owned_arrays()) {
            if let Some(best) = self.best_of(turns)?.filter(|best| best.cost < self.state.cost) {
                self.advance(best);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn advance(&mut self, state: State<'c>) {
        tracing::info!(cost = state.cost, steps = ?state.steps, "a step is taken");
        if self.records.last().is_none_or(|(least, _)| state.cost < *least) {
            self.records.push((state.cost, state.steps.clone()));
        }
        self.state = state;
    }

    /// The first of the cheapest legal states that the lists of steps lead to.
    fn best_of(&mut self, moves: Vec<Vec<Step>>) -> Result<Option<State<'c>>, Refusal> {
        let (mut states, mut kernels) = (Vec::new(), Vec::new());
        for steps in moves {
            if self.is_spent() {
                break;
            }
            self.tried += 1;
            match self.try_move(&steps).recoverable()? {
                Ok((program, kernel)) => {
                    states.push(State {
                        program,
                        steps: [self.state.steps.clone(), steps].concat(),
                        cost: 0,
                    });
                    kernels.push(kernel);
                }
                Err(refusal) if refusal.diagnostic.span.is_known() => self.note(refusal.diagnostic),
                Err(_) => {}
            }
            (self.report)(self.tried, self.state.cost);
        }
        let costs = kernels.par_iter().map(|kernel| rank::sum_of_peaks(kernel).optional());
        let costs = costs.collect::<Result<Vec<_>, _>>()?;
        let ranked = states
            .into_iter()
            .zip(costs)
            .filter_map(|(state, cost)| Some(State { cost: cost?, ..state }));
        Ok(ranked.min_by_key(|state| state.cost))
    }

    fn try_move(&self, steps: &[Step]) -> Result<(Program<'c>, Kernel), Refusal> {
        let mut program = self.state.program.clone();
        steps.iter().try_for_each(|step| program.apply(step))?;
        if self.limits.keeps_parallel {
            let now = program.statements_in_parallel_loops()?;
            if let Some(&lost) = self.parallel.iter().find(|own| !now.contains(own)) {
                let (own, step) = (&program.statements[lost], &steps[steps.len() - 1]);
                return Err(crate::program::refusal(
                    format!("`{step}` would leave {} in no parallel loop", own.name),
                    own.span,
                ));
            }
        }
        let kernel = program.generate()?;
        Ok((program, kernel))
    }

    /// Keeps the first obstacle at each place.
    fn note(&mut self, obstacle: Diagnostic) {
        if self.obstacles.iter().all(|known| known.span != obstacle.span) {
            self.obstacles.push(obstacle);
        }
    }
}
