//! Figures that hold for every interleaving.

use highwater_model::{Budget, Cause, Kernel, Refusal, Role};
use highwater_polyhedral::Parallel;

use super::{Answer, Engine};

/// What the sequential `engine` answers or, if pragmas let operations overlap, bounds from it.
pub(super) fn in_any_order(
    kernel: &Kernel,
    threads: Option<u64>,
    budget: &Budget,
    engine: impl FnOnce(&Kernel) -> Result<Answer, Refusal>,
) -> Result<Answer, Refusal> {
    let counted = highwater_measure::statics::with_state_read(kernel, budget)?;
    let mut answer = overlapping(&counted, threads, budget, engine)?;
    for (figures, variable) in answer.storage.variables.iter_mut().zip(&kernel.variables) {
        figures.role = if variable.is_state() { Role::Both } else { figures.role };
    }
    Ok(answer)
}

fn overlapping(
    kernel: &Kernel,
    threads: Option<u64>,
    budget: &Budget,
    engine: impl FnOnce(&Kernel) -> Result<Answer, Refusal>,
) -> Result<Answer, Refusal> {
    let explained = |refusal: Refusal| {
        match refusal.cause {
        Cause::Kernel => refusal,
        _ => refusal.with_help("figures under a parallel pragma need affine control; take the pragma away to count one thread"),
    }
    };
    let Some(parallel) = Parallel::within(kernel, budget).map_err(explained)? else {
        return engine(kernel);
    };
    let mut used = Engine::Auto;
    let storage = parallel.storage(threads.map(u128::from), |relaxed| {
        let answer = engine(relaxed)?;
        used = answer.engine;
        Ok(answer.storage)
    })?;
    Ok(Answer::new(used, storage))
}
