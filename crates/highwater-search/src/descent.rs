//! Steps 1 to 3 of the search: a greedy descent on the sum of the peaks.

use highwater_measure::{is_owned, sum_of_peaks};
use highwater_model::{Budget, Cause, Diagnostic, Fallback, Kernel, Refusal, VariableId};
use highwater_polyhedral::Context;
use highwater_reorder::{Program, Sizes, Step};
use rayon::prelude::*;

use crate::{Limits, Stop};

/// What a trial costs for each statement, besides its sets and its run.
const STATEMENT_WORK: u64 = 60 * Budget::MICROSECOND;

/// An order that is proved legal, and leaves less live than all before it.
pub struct Record {
    pub steps: Vec<Step>,
    pub kernel: Kernel,
}

/// What a descent has found.
pub struct Descent {
    pub records: Vec<Record>,
    pub tried: usize,
    pub obstacles: Vec<Diagnostic>,
    pub stop: Stop,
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
    /// The cost of the last record.
    least: u128,
    found: &'a mut Descent,
    report: &'a mut dyn FnMut(usize, u128),
}

/// Whatever the descent has found stands, wherever a limit ends it.
pub fn run(
    kernel: &Kernel,
    limits: Limits,
    budget: &Budget,
    report: &mut dyn FnMut(usize, u128),
) -> Result<Descent, Refusal> {
    let mut found =
        Descent { records: Vec::new(), tried: 0, obstacles: Vec::new(), stop: Stop::WorkLimit };
    let mut attempt = || {
        budget.check()?;
        let context = Context::within(budget)?;
        let program = Program::new(&context, kernel, Sizes::Values)?;
        let parallel = if limits.keeps_parallel {
            program.statements_in_parallel_loops()?
        } else {
            Vec::new()
        };
        let state = State { cost: 0, program, steps: Vec::new() };
        Search { limits, parallel, state, least: 0, found: &mut found, report }.run(kernel)
    };
    found.stop = match (attempt().recoverable()?, budget.check()) {
        (Ok(Stop::NothingToSave), _) => Stop::NothingToSave,
        (Err(refusal), halt)
            if refusal.cause != Cause::Limit || halt.is_ok() && found.tried == 0 =>
        {
            return Err(refusal);
        }
        (_, Err(halt)) => halt.into(),
        (stop, Ok(())) => stop.unwrap_or(Stop::WorkLimit),
    };
    Ok(found)
}

impl<'c> Search<'_, 'c> {
    fn run(&mut self, kernel: &Kernel) -> Result<Stop, Refusal> {
        if self.owned_arrays().is_empty() {
            return Ok(Stop::NothingToSave);
        }
        self.state.cost = sum_of_peaks(kernel, &self.budget())?;
        self.least = self.state.cost;
        let start = self.state.clone();
        self.descend()?;
        if self.is_spent() {
            return Ok(Stop::WorkLimit);
        }
        // Renaming frees some steps but adds variables, so it gets a descent of its own.
        let plain = std::mem::replace(&mut self.state, start);
        for variable in self.owned_variables() {
            let mut renamed = self.state.program.clone();
            if renamed.rename(variable).optional()?.is_some_and(|groups| groups > 1) {
                self.state.steps.push(Step::Rename(renamed.kernel()[variable].name.clone()));
                self.state.program = renamed;
            }
        }
        if !self.state.steps.is_empty() {
            self.state.cost = sum_of_peaks(&self.state.program.generate()?, &self.budget())?;
            let known = std::mem::take(&mut self.found.obstacles);
            self.descend()?;
            if plain.cost <= self.state.cost {
                self.found.obstacles = known;
            }
        }
        Ok(if self.is_spent() { Stop::WorkLimit } else { Stop::NoBetterStep })
    }

    fn budget(&self) -> Budget {
        self.state.program.context().budget()
    }

    fn owned_variables(&self) -> Vec<VariableId> {
        let variables = self.state.program.kernel().each_variable();
        variables.filter(|(_, variable)| is_owned(variable)).map(|(id, _)| id).collect()
    }

    fn owned_arrays(&self) -> Vec<VariableId> {
        let mut all = self.owned_variables();
        all.retain(|&id| !self.state.program.kernel()[id].extents.is_empty());
        all
    }

    fn is_spent(&self) -> bool {
        self.found.tried >= self.limits.candidates || self.budget().check().is_err()
    }

    fn descend(&mut self) -> Result<(), Refusal> {
        while !self.is_spent() {
            self.found.obstacles.clear();
            if !self.fuse_once()? && !self.reorient_once()? {
                break;
            }
        }
        Ok(())
    }

    /// A fusion that gains nothing is taken too, since a temporary may have a second reader.
    fn fuse_once(&mut self) -> Result<bool, Refusal> {
        let arrays = self.owned_arrays();
        for pair in self.state.program.linked_pairs(&arrays) {
            let (mut best, linked) = (None, self.state.program.linking_bytes(&pair, &arrays));
            for orientations in self.state.program.orientations(&pair) {
                let fusions =
                    orientations.iter().map(|turns| self.state.program.fusions(&pair, turns));
                // The end of the budget must not lose what the loops have gained unturned.
                let fusions = match fusions.collect::<Result<Vec<_>, _>>() {
                    Err(refusal) if refusal.cause == Cause::Limit => break,
                    fusions => fusions?.concat(),
                };
                best = best
                    .into_iter()
                    .chain(self.best_of(fusions)?)
                    .min_by_key(|(state, _): &(State<'c>, _)| state.cost);
                // No turn can add much to a fusion that saves most of what links the loops.
                let saving =
                    best.as_ref().map(|(best, _)| self.state.cost.saturating_sub(best.cost));
                if saving >= Some(linked - linked / 4) {
                    break;
                }
            }
            if let Some(best) = best.filter(|(best, _)| best.cost <= self.state.cost) {
                self.advance(best);
                return Ok(true);
            }
            if self.is_spent() {
                break;
            }
        }
        Ok(false)
    }

    fn reorient_once(&mut self) -> Result<bool, Refusal> {
        for turns in self.state.program.reorientations(&self.owned_arrays()) {
            if let Some(best) = self.best_of(turns)?.filter(|(best, _)| best.cost < self.state.cost)
            {
                self.advance(best);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn advance(&mut self, (state, kernel): (State<'c>, Kernel)) {
        tracing::info!(cost = state.cost, steps = ?state.steps, "a step is taken");
        if state.cost < self.least {
            self.least = state.cost;
            self.found.records.push(Record { steps: state.steps.clone(), kernel });
        }
        self.state = state;
    }

    /// The first of the cheapest legal states that the lists of steps lead to.
    fn best_of(&mut self, moves: Vec<Vec<Step>>) -> Result<Option<(State<'c>, Kernel)>, Refusal> {
        let (mut states, mut kernels) = (Vec::new(), Vec::new());
        for steps in moves {
            if self.is_spent() {
                break;
            }
            self.found.tried += 1;
            self.budget().charge(STATEMENT_WORK * self.state.program.statements().len() as u64);
            match self.try_move(&steps).recoverable()? {
                Ok((program, kernel)) => {
                    let steps = [self.state.steps.clone(), steps].concat();
                    states.push(State { program, steps, cost: 0 });
                    kernels.push(kernel);
                }
                Err(refusal) if refusal.diagnostic.span.is_known() => self.note(refusal.diagnostic),
                Err(_) => {}
            }
            (self.report)(self.found.tried, self.state.cost);
        }
        let shares = self.budget().split(kernels.len());
        let costs = kernels
            .par_iter()
            .zip(shares)
            .map(|(kernel, share)| sum_of_peaks(kernel, &share).optional());
        let costs = costs.collect::<Result<Vec<_>, _>>()?;
        let ranked = states.into_iter().zip(kernels).zip(costs);
        let ranked = ranked
            .filter_map(|((state, kernel), cost)| Some((State { cost: cost?, ..state }, kernel)));
        Ok(ranked.min_by_key(|(state, _)| state.cost))
    }

    fn try_move(&self, steps: &[Step]) -> Result<(Program<'c>, Kernel), Refusal> {
        let mut program = self.state.program.clone();
        steps.iter().try_for_each(|step| program.apply(step))?;
        if self.limits.keeps_parallel {
            let now = program.statements_in_parallel_loops()?;
            if let Some(&lost) = self.parallel.iter().find(|statement| !now.contains(statement)) {
                let (lost, step) = (&program.statements()[lost], &steps[steps.len() - 1]);
                let message = format!("`{step}` would leave {} in no parallel loop", lost.name);
                return Err(Refusal::new(Cause::Unsupported, message, lost.span));
            }
        }
        let kernel = program.generate()?;
        Ok((program, kernel))
    }

    /// Keeps the first obstacle at each place.
    fn note(&mut self, obstacle: Diagnostic) {
        if self.found.obstacles.iter().all(|known| known.span != obstacle.span) {
            self.found.obstacles.push(obstacle);
        }
    }
}
