//! Separates control from data, and makes affine whatever can be.

mod classify;
mod dead;
mod flow;
mod forward;
mod jumps;
mod linear;
mod loops;
mod recurrences;
mod trail;
mod trips;

use std::collections::{HashMap, HashSet};

pub use classify::Classes;
use highwater_model::{Diagnostic, ExprKind, Kernel, StatementKind};

use crate::lower::Lowered;
use crate::{Options, make};

/// Rewrites the first model in place.
pub fn separate(lowered: &mut Lowered, options: &Options) -> Classes {
    lowered.kernel.body = jumps::structure(std::mem::take(&mut lowered.kernel.body));
    let mut data_loops = HashSet::new();
    loop {
        let mut kernel = lowered.kernel.clone();
        let mut classes = classify::classify(&mut kernel, &lowered.facts, options, &data_loops);
        let known = data_loops.len();
        data_loops.extend(forward::forward(&mut kernel));
        if data_loops.len() == known {
            settle_extents(&mut kernel, &mut classes);
            kernel.surroundings.result = lowered.result.map(|result| {
                let (ty, span) = (kernel[result].ty, kernel[result].span);
                classes.controls[result.0]
                    .map_or(make::load_scalar(result, ty, span), |own| make::control(own, ty, span))
            });
            dead::remove_dead_sets(&mut kernel);
            lowered.kernel = kernel;
            return classes;
        }
    }
}

/// Writes the extents of variable-length arrays in terms of sizes.
fn settle_extents(kernel: &mut Kernel, classes: &mut Classes) {
    let mut values = HashMap::new();
    kernel.walk(|statement| {
        if let StatementKind::Set(control, value) = &statement.kind {
            values.insert(*control, make::is_fixed(value).then(|| value.clone()));
        }
    });
    for variable in &mut kernel.variables {
        for (level, slot) in variable.extents.iter_mut().enumerate() {
            let Some(ExprKind::Load(place)) = slot.as_ref().map(|extent| &extent.kind) else {
                continue;
            };
            let span = place.span;
            *slot = classes.controls[place.variable.0]
                .and_then(|control| values.get(&control).cloned().flatten());
            let message =
                format!("an extent of `{}` depends on data or on an iterator", variable.name);
            if slot.is_none() && level > 0 {
                classes.errors.push(
                    Diagnostic::new(message, span).with_help("declare it with its greatest extent"),
                );
            } else if slot.is_none() && variable.scope == highwater_model::Scope::Local {
                kernel.surroundings.obstacle.get_or_insert(Diagnostic::new(
                    format!("the kernel cannot be rewritten: {message}"),
                    span,
                ));
            }
        }
        if let Some(declaration) = &mut variable.declaration {
            declaration.extents.clone_from(&variable.extents);
        }
    }
}
