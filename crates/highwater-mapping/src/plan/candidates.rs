//! Which variables a kernel owns, and which of those can be moved.

use highwater_model::pragma::Hold;
use highwater_model::{
    Budget, Diagnostic, Expr, ExprKind, Kernel, Refusal, Scope, Storage, Variable, VariableId,
};
use highwater_polyhedral::History;

use super::Temporary;
use crate::lives::Lives;

/// A caller's array that is only read, or an argument, is not the kernel's own.
pub fn is_owned(variable: &Variable, is_written: bool) -> bool {
    let is_argument = variable.scope == Scope::Parameter && variable.extents.is_empty();
    let is_local = variable.scope == Scope::Local && !variable.set_before;
    !(variable.visible_after && !variable.is_private
        || variable.constant
        || variable.streamed
        || is_argument)
        && (is_local || is_written)
}

pub fn temporaries(
    kernel: &Kernel,
    lives: Result<&Lives<'_>, &Diagnostic>,
    budget: &Budget,
) -> Result<Vec<Temporary>, Refusal> {
    let (mut temporaries, holds) = (Vec::new(), kernel.holds());
    for ((id, variable), uses) in kernel.each_variable().zip(uses(kernel)) {
        let is_written = uses.iter().any(|own| !matches!(own.kind, ExprKind::Load(_)));
        if uses.is_empty() || !is_owned(variable, is_written) {
            continue;
        }
        let known = lives.ok().filter(|lives| lives.is_in_bounds(id));
        let declared = match (kernel.declared_elements(id), known) {
            (Some(declared), _) => declared,
            (None, Some(lives)) => {
                let rows = lives.rows(id, budget)?;
                let inner = variable
                    .extents
                    .iter()
                    .skip(1)
                    .flatten()
                    .filter_map(|own| own.constant(kernel));
                inner.fold(rows, i128::saturating_mul).unsigned_abs()
            }
            (None, None) => continue,
        };
        let mut obstacle =
            lives.err().cloned().or_else(|| obstacle(kernel, id, &uses, &holds[id.0]));
        if let Some(lives) = known.filter(|_| variable.set_before && obstacle.is_none())
            && lives.has_inputs(id, budget)?
        {
            obstacle = Some(Diagnostic::new("it brings values into the kernel", variable.span));
        }
        let obstacle = obstacle.filter(|_| !variable.extents.is_empty());
        temporaries.push(Temporary { variable: id, declared, home: None, obstacle, quality: None });
    }
    Ok(temporaries)
}

/// The accesses to each variable.
pub fn uses(kernel: &Kernel) -> Vec<Vec<&Expr>> {
    let mut uses = vec![Vec::new(); kernel.variables.len()];
    for statement in &kernel.body {
        statement.walk_expressions(&mut |part| {
            part.place().into_iter().for_each(|place| uses[place.variable.0].push(part));
        });
    }
    uses
}

/// Why `id` must keep its shape, whatever its conflicts are.
pub fn obstacle(
    kernel: &Kernel,
    id: VariableId,
    uses: &[&Expr],
    hold: &Hold,
) -> Option<Diagnostic> {
    obstacle_in_text(&kernel[id], uses).or_else(|| match hold {
        Hold::Shape(reason) => Some(reason.clone()),
        _ if kernel[id].scope != Scope::Parameter => None,
        _ => kernel
            .first_orphaned_directive()
            .map(|span| Diagnostic::new("the threads of the caller share it", span)),
    })
}

fn obstacle_in_text(variable: &Variable, uses: &[&Expr]) -> Option<Diagnostic> {
    if variable.is_state() {
        return Some(Diagnostic::new("it carries values to the next call", variable.span));
    }
    if variable.is_volatile() {
        return Some(Diagnostic::new("it is volatile", variable.span));
    }
    if variable.declaration.as_ref().is_some_and(|declaration| declaration.may_overlap) {
        return Some(Diagnostic::new(
            "a call in this file lets it overlap another array",
            variable.span,
        ));
    }
    if variable.values.is_some() {
        return Some(Diagnostic::new("it is a table of indices", variable.span));
    }
    let mut has_effect = |part: &Expr| {
        matches!(
            part.kind,
            ExprKind::Assign { .. }
                | ExprKind::Increment { .. }
                | ExprKind::Call { pure: false, .. }
        )
    };
    uses.iter().find_map(|own| match own.kind {
        ExprKind::Address { .. } => {
            Some(Diagnostic::new("a function with no body gets its address", own.span))
        }
        _ if own.place()?.subscripts.iter().any(|index| index.any(&mut has_effect)) => {
            Some(Diagnostic::new("a subscript has a side effect", own.span))
        }
        _ => None,
    })
}

/// The peaks of `wanted`. The other variables are made constant, which spares their analysis.
pub fn peaks(kernel: &Kernel, wanted: &[VariableId], budget: &Budget) -> Result<Storage, Refusal> {
    let mut alone = kernel.clone();
    for (index, variable) in alone.variables.iter_mut().enumerate() {
        variable.constant |= !wanted.contains(&VariableId(index));
    }
    Ok(History::within(&alone, budget)?.storage().clone())
}

/// What arrays must agree in to lie in one object.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Class<'k> {
    is_per_thread: bool,
    section: Option<&'k str>,
    other_attributes: &'k [String],
    is_atomic: bool,
    /// Whether it is static, where several threads run the kernel and so share only what is.
    is_shared_by_threads: bool,
    /// Its type, if the size of that may differ on another target.
    target_type: Option<&'k str>,
}

/// The class of each variable, or `None` if it must have a declaration of its own.
pub fn classes<'k>(kernel: &'k Kernel, lives: &Lives<'_>) -> Vec<Option<Class<'k>>> {
    let has_threads =
        kernel.surroundings.is_reentered || kernel.first_orphaned_directive().is_some();
    let class = |((id, variable), hold): ((VariableId, &'k Variable), Hold)| {
        let attributes = &variable.attributes;
        (hold == Hold::None && !lives.is_private(id)).then(|| Class {
            is_per_thread: attributes.is_per_thread(),
            section: attributes.section.as_deref(),
            other_attributes: &attributes.others,
            is_atomic: attributes.leading.iter().any(|text| text == "_Atomic"),
            is_shared_by_threads: has_threads && variable.is_static(),
            target_type: attributes.target_type.as_deref().filter(|_| attributes.has_target_size()),
        })
    };
    kernel.each_variable().zip(kernel.holds()).map(class).collect()
}
