//! How much work a kernel does, without running it.

use highwater_math::{Allowance, QuasiPolynomial};
use highwater_model::Budget;
use highwater_model::affine::{Access, AffineKernel};
use highwater_model::skeleton::AccessKind;

use crate::domains::Domains;
use crate::nest::{Kind, Nest};
use crate::{Context, Result};

/// The number of operations that access data, as a function of the view's
/// [`parameters`](AffineKernel::parameters). An operation that may run counts as one that does.
pub fn count_operations(view: &AffineKernel) -> Result<QuasiPolynomial> {
    let (context, nest) = (Context::new()?, Nest::new(view)?);
    let mut weights = vec![0; nest.scopes.len()];
    for operation in nest.operations() {
        let is_real = |access: &Access| access.kind != AccessKind::Unset;
        weights[nest.nodes[operation].scope] +=
            i128::from(nest.accesses(operation).iter().any(is_real));
    }
    weigh_scopes(&mut Domains::new(&context, &nest), &weights, &mut context.allowance())
}

/// A bound on the loop iterations plus the element accesses of one run, as a function of the
/// view's [`parameters`](AffineKernel::parameters). Replay takes time in proportion to it.
pub fn count_steps(view: &AffineKernel) -> Result<QuasiPolynomial> {
    count_steps_within(view, &Budget::default())
}

/// As [`count_steps`], at the cost of `budget`.
pub fn count_steps_within(view: &AffineKernel, budget: &Budget) -> Result<QuasiPolynomial> {
    let (context, nest) = (Context::within(budget)?, Nest::new(view)?);
    let (mut domains, mut allowance) = (Domains::new(&context, &nest), context.allowance());
    let (mut weights, mut spread) = (vec![0; nest.scopes.len()], QuasiPolynomial::default());
    for (id, node) in nest.nodes.iter().enumerate() {
        if let Kind::Loop { inside, .. } = node.kind {
            weights[inside] += 1;
        }
        for access in nest.accesses(id) {
            if access.free_variables == 0 {
                weights[node.scope] += 1;
            } else {
                let elements = domains.of_access(id, access)?;
                spread.add_times(&elements.count(nest.parameters, &mut allowance)?, 1)?;
            }
        }
    }
    spread.add_times(&weigh_scopes(&mut domains, &weights, &mut allowance)?, 1)?;
    Ok(spread)
}

/// The sum over the scopes of a weight times the number of runs.
fn weigh_scopes(
    domains: &mut Domains<'_>,
    weights: &[i128],
    allowance: &mut Allowance,
) -> Result<QuasiPolynomial> {
    let mut total = QuasiPolynomial::default();
    for (scope, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0) {
        let runs = domains.of_scope(scope)?.count(domains.nest.parameters, allowance)?;
        total.add_times(&runs, weight)?;
    }
    Ok(total)
}
