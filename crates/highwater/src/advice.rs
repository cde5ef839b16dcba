//! What a user should know of the roles that a kernel's arrays were given.

use highwater_model::{Budget, Kernel, Scope, Variable, VariableId};
use schemars::JsonSchema;
use serde::Serialize;

/// The statics that were taken as scratch, and the arrays that could be.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Advice {
    /// The statics that nothing but the kernel can reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private_statics: Vec<String>,
    /// The arrays that the kernel writes and then reads, and that stay outputs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub possible_temporaries: Vec<PossibleTemporary>,
}

/// An output that looks like scratch memory.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PossibleTemporary {
    /// Its name.
    pub name: String,
    /// Why it is an output.
    pub reason: &'static str,
    /// What it declares, if that is known.
    pub declared_bytes: Option<u128>,
    /// What would be live of it at once, were it a temporary.
    pub live_bytes: Option<u128>,
}

impl Advice {
    pub(crate) fn new(kernel: &Kernel, budget: &Budget) -> Self {
        let uses = highwater_measure::statics::uses(kernel);
        let is_candidate = |(id, it): &(VariableId, &Variable)| {
            it.keeps_outputs()
                && !it.is_private
                && !it.extents.is_empty()
                && !it.is_volatile()
                && uses[id.0].is_loaded
                && uses[id.0].may_change
        };
        let candidates: Vec<_> =
            kernel.each_variable().filter(is_candidate).map(|(id, _)| id).collect();
        let part = budget.share(10).for_search();
        let scratch = highwater_measure::statics::written_first(kernel, &candidates, &part)
            .unwrap_or_default();
        let mut freed = kernel.clone();
        for (index, variable) in freed.variables.iter_mut().enumerate() {
            (variable.visible_after, variable.constant) =
                (false, !scratch.contains(&VariableId(index)));
        }
        let live = scratch
            .first()
            .and_then(|_| highwater_measure::quickest(&freed, None, &part.share(6)).ok());
        let describe = |&id: &VariableId| {
            let (variable, bytes) = (&kernel[id], u128::from(kernel[id].ty.bytes()));
            PossibleTemporary {
                name: variable.name.clone(),
                reason: match variable.scope {
                    Scope::Parameter => "the caller passes it in",
                    Scope::Local => "code after the kernel reads it",
                    _ => "other code can reach it",
                },
                declared_bytes: kernel
                    .declared_elements(id)
                    .map(|count| count.saturating_mul(bytes)),
                live_bytes: live
                    .as_ref()
                    .map(|it| it.storage.variables[id.0].peak.saturating_mul(bytes)),
            }
        };
        let private = kernel.variables.iter().filter(|it| it.is_private).map(|it| it.name.clone());
        Self {
            private_statics: private.collect(),
            possible_temporaries: scratch.iter().map(describe).collect(),
        }
    }
}
