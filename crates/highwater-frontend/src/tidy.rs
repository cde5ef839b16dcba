//! Gives the model its final lists of variables, control scalars and sizes.

use std::collections::{HashMap, HashSet};

use highwater_model::pragma::Operand;
use highwater_model::{
    ControlId, Expr, ExprKind, Kernel, Scope, Site, SizeId, Statement, StatementKind, VariableId,
};

use crate::lower::Facts;
use crate::make;

/// Drops what the body does not use, joins the inlined copies of each local, and puts the
/// variables in order under names of their own. Returns the facts of those that are left.
pub fn tidy(kernel: &mut Kernel, facts: &[Facts]) -> Vec<Facts> {
    let mut is_used = vec![false; facts.len()];
    rewrite_all(kernel, &mut |part| {
        part.place().into_iter().for_each(|place| is_used[place.variable.0] = true)
    });
    let mut order: Vec<_> = (0..facts.len()).filter(|&index| is_used[index]).collect();
    order.sort_by_key(|&index| {
        (kernel.variables[index].scope.min(Scope::Static), facts[index].token)
    });

    let old = std::mem::take(&mut kernel.variables);
    let (mut renumbered, mut copies) = (vec![None; old.len()], HashMap::new());
    let mut kept_facts = Vec::new();
    for index in order {
        let (variable, next) = (&old[index], VariableId(kernel.variables.len()));
        let known: &mut Vec<VariableId> =
            copies.entry((facts[index].token, facts[index].lane, &variable.name)).or_default();
        let is_alike = |&&other: &&VariableId| {
            let (other, same) = (&kernel[other], |(a, b): (&Option<Expr>, &Option<Expr>)| {
                a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a.same_as(b))
            });
            variable.declaration.as_ref().is_some_and(|own| own.site == Site::Inside)
                && (other.ty, other.extents.len(), &other.values)
                    == (variable.ty, variable.extents.len(), &variable.values)
                && other.type_name == variable.type_name
                && other.extents.iter().zip(&variable.extents).all(same)
        };
        renumbered[index] = Some(known.iter().find(is_alike).copied().unwrap_or(next));
        if renumbered[index] == Some(next) {
            known.push(next);
            kernel.variables.push(variable.clone());
            kept_facts.push(facts[index].clone());
        }
    }
    renumber_declarations(&mut kernel.body, &renumbered);
    rewrite_all(kernel, &mut |part| {
        make::place_mut(part).into_iter().for_each(|place| {
            place.variable = renumbered[place.variable.0].unwrap_or(place.variable)
        });
    });
    replace_operands(kernel, |operand| match operand {
        Operand::Variable(id) => renumbered[id.0].map(Operand::Variable),
        other => Some(other),
    });
    add_padding(kernel, &kept_facts);
    name_variables(kernel);
    renumber_controls(kernel);
    renumber_sizes(kernel);
    kept_facts
}

fn replace_operands(kernel: &mut Kernel, change: impl Fn(Operand) -> Option<Operand>) {
    for statement in &mut kernel.body {
        statement.walk_mut(&mut |inner| {
            if let Some(pragma) = &mut inner.pragma {
                pragma.replace_operands(|operand| Vec::from_iter(change(operand)));
            }
        });
    }
}

/// Gives the first member of each struct the bytes that none of its variables has.
fn add_padding(kernel: &mut Kernel, facts: &[Facts]) {
    let mut objects: HashMap<_, (VariableId, Option<i128>, u128)> = HashMap::new();
    for ((id, variable), facts) in kernel.each_variable().zip(facts) {
        let elements = kernel.declared_elements(id).unwrap_or(0);
        let (_, whole, used) = objects.entry((facts.token, facts.lane)).or_insert((id, None, 0));
        *whole = whole.or(facts.object_bytes);
        *used = used.saturating_add(elements.saturating_mul(variable.ty.bytes().into()));
    }
    for (first, whole, used) in objects.into_values() {
        if let Some((declaration, whole)) = kernel[first].declaration.as_mut().zip(whole) {
            declaration.padding = whole.unsigned_abs().saturating_sub(used).try_into().unwrap_or(0);
        }
    }
}

/// Lets `change` edit every part of every expression, with spellings kept.
fn rewrite_all(kernel: &mut Kernel, change: &mut impl FnMut(&mut Expr)) {
    let mut change = |part: &mut Expr| {
        change(part);
        false
    };
    kernel.body.iter_mut().for_each(|statement| statement.rewrite(&mut change));
    let extents = kernel.variables.iter_mut().flat_map(|variable| {
        let declared = variable.declaration.iter_mut().flat_map(|own| &mut own.extents);
        variable.extents.iter_mut().chain(declared).flatten()
    });
    for expr in extents.chain(&mut kernel.surroundings.result) {
        expr.rewrite(&mut change);
    }
}

fn renumber_declarations(body: &mut Vec<Statement>, renumbered: &[Option<VariableId>]) {
    body.retain_mut(|statement| {
        make::bodies_mut(statement)
            .into_iter()
            .for_each(|inner| renumber_declarations(inner, renumbered));
        let StatementKind::Declare(variable) = &mut statement.kind else { return true };
        renumbered[variable.0].map(|new| *variable = new).is_some()
    });
}

/// The first variable with a name keeps it, and the others get a number.
fn name_variables(kernel: &mut Kernel) {
    let mut taken: HashSet<_> =
        kernel.variables.iter().map(|variable| variable.name.clone()).collect();
    let mut next_numbers: HashMap<String, usize> = HashMap::new();
    let is_inside = |own: &Option<highwater_model::Declaration>| {
        own.as_ref().is_some_and(|own| matches!(own.site, Site::Inside | Site::Kept { .. }))
    };
    let mut variables: Vec<_> = kernel.variables.iter_mut().collect();
    // The kernel's own locals come before those of the functions that it inlines.
    let text = kernel.span;
    variables.sort_by_key(|own| {
        (
            is_inside(&own.declaration),
            is_inside(&own.declaration)
                && (own.span.file != text.file
                    || !(text.start..text.end).contains(&own.span.start)),
        )
    });
    for variable in variables {
        let number = next_numbers.entry(variable.name.clone()).or_default();
        *number += 1;
        if *number > 1 {
            while !taken.insert(format!("{}_{number}", variable.name)) {
                *number += 1;
            }
            variable.name = format!("{}_{number}", variable.name);
        }
    }
}

fn renumber_controls(kernel: &mut Kernel) {
    let old = std::mem::take(&mut kernel.controls);
    let (mut controls, mut renumbered) = (Vec::new(), HashMap::new());
    let mut renumber = |control: &mut ControlId| {
        *control = *renumbered.entry(*control).or_insert_with(|| {
            controls.push(old[control.0].clone());
            ControlId(controls.len() - 1)
        });
    };
    for statement in &mut kernel.body {
        statement.walk_mut(&mut |inner| match &mut inner.kind {
            StatementKind::For(header) => renumber(&mut header.iterator),
            StatementKind::Set(control, _) => renumber(control),
            _ => {}
        });
    }
    rewrite_all(kernel, &mut |part| {
        if let ExprKind::Control(control) = &mut part.kind {
            renumber(control);
        }
    });
    replace_operands(kernel, |operand| match operand {
        Operand::Control(id) => renumbered.get(&id).copied().map(Operand::Control),
        other => Some(other),
    });
    kernel.controls = controls;
    let names: Vec<_> = kernel.controls.iter().map(|control| control.name.clone()).collect();
    name_nested_iterators(&kernel.body, &mut kernel.controls, &mut Vec::new());
    let controls = &kernel.controls;
    let mut is_renamed = |part: &mut Expr| matches!(part.kind, ExprKind::Control(own) if controls[own.0].name != names[own.0]);
    kernel.body.iter_mut().for_each(|statement| statement.rewrite(&mut is_renamed));
}

/// Inlining can nest two iterators of one name, which messages must tell apart.
fn name_nested_iterators(
    body: &[Statement],
    controls: &mut [highwater_model::Control],
    open: &mut Vec<String>,
) {
    for statement in body {
        let depth = open.len();
        if let StatementKind::For(header) = &statement.kind {
            let iterator = &mut controls[header.iterator.0];
            if open.contains(&iterator.name) && !iterator.declared_outside {
                let mut names = (2..).map(|number| format!("{}_{number}", iterator.name));
                iterator.name = names.find(|name| !open.contains(name)).unwrap_or_default();
            }
            open.push(iterator.name.clone());
        }
        statement
            .children()
            .for_each(|child| name_nested_iterators(std::slice::from_ref(child), controls, open));
        open.truncate(depth);
    }
}

fn renumber_sizes(kernel: &mut Kernel) {
    let mut is_kept: Vec<_> = kernel.sizes.iter().map(|size| size.pinned).collect();
    rewrite_all(kernel, &mut |part| {
        if let ExprKind::Size(size) = part.kind {
            is_kept[size.0] = true;
        }
    });
    let renumbered: Vec<_> = is_kept
        .iter()
        .scan(0, |next, &is_kept| Some(std::mem::replace(next, *next + usize::from(is_kept))))
        .collect();
    let mut is_kept = is_kept.into_iter();
    kernel.sizes.retain(|_| is_kept.next().unwrap_or(true));
    rewrite_all(kernel, &mut |part| {
        if let ExprKind::Size(size) = &mut part.kind {
            *size = SizeId(renumbered[size.0]);
        }
    });
}
