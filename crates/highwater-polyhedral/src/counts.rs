//! How much work a kernel does, without running it.

use highwater_math::{Budget, QuasiPolynomial};
use highwater_model::affine::AffineKernel;
use highwater_model::skeleton::AccessKind;

use crate::domains::Domains;
use crate::nest::Nest;
use crate::{Context, Result};

/// The number of operations that access data, as a function of the view's
/// [`parameters`](AffineKernel::parameters). An operation that may run counts as one that does.
pub fn count_operations(view: &AffineKernel) -> Result<QuasiPolynomial> {
    let (context, nest) = (Context::new()?, Nest::new(view)?);
    let mut runs_of_scope = vec![0; nest.scopes.len()];
    let mut witnesses = Vec::new();
    for operation in nest.operations() {
        if nest.accesses(operation).iter().any(|access| access.kind != AccessKind::Unset) {
            let runs = &mut runs_of_scope[nest.nodes[operation].scope];
            witnesses.extend((*runs == 0).then_some(operation));
            *runs += 1;
        }
    }
    let (mut domains, mut budget) = (Domains::new(&context, &nest), Budget::default());
    let mut total = QuasiPolynomial::default();
    for operation in witnesses {
        let times = domains.of_node(operation)?.count(nest.parameters, &mut budget)?;
        total.add_times(&times, runs_of_scope[nest.nodes[operation].scope])?;
    }
    Ok(total)
}
