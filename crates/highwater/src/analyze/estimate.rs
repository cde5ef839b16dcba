//! The estimator's part of an analysis.

use highwater_estimate::{Description, Holes, Options};
use highwater_model::{Budget, Cause, Kernel, Refusal, Span, VariableId};

use super::engine::suggest_replay;
use super::{Answer, Engine};

/// The access patterns of the variables with `names`.
pub(super) fn patterns(
    kernel: &Kernel,
    names: &[String],
) -> Result<Vec<(VariableId, Description)>, Refusal> {
    let describe = |name: &String| {
        let found = kernel.each_variable().find(|(_, variable)| variable.name == *name);
        let (id, _) = found.ok_or_else(|| {
            let known: Vec<_> =
                kernel.variables.iter().map(|variable| variable.name.as_str()).collect();
            let message = format!("`{name}` has no patterns, since the kernel does not use it");
            Refusal::new(Cause::Kernel, message, Span::default())
                .with_help(format!("its variables are: {}", known.join(", ")))
        })?;
        Ok((id, highwater_estimate::describe(kernel, id)?))
    };
    names.iter().map(describe).collect()
}

pub(super) fn analyze(kernel: &Kernel, holes: Holes, budget: &Budget) -> Result<Answer, Refusal> {
    let estimate = highwater_estimate::analyze_within(kernel, &Options::with_holes(holes), budget)
        .map_err(suggest_replay)?;
    Ok(Answer { fillings: estimate.fillings, ..Answer::new(Engine::Estimate, estimate.storage) })
}
