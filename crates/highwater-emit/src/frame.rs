//! What a compiler makes of the declarations on the stack.

use std::collections::{BTreeMap, HashSet};

use highwater_model::{Kernel, Statement, StatementKind, VariableId};

use crate::scopes::{Object, Usage};
use crate::storage::Allocation;

/// The `declared` allocations of `kernel`, without the locals that nothing reads, and with its
/// scalars as the most that are in use at once.
pub fn as_compiled(
    kernel: &Kernel,
    declared: &BTreeMap<VariableId, Allocation>,
) -> Vec<Allocation> {
    let (usage, mut ranges) = (Usage::of(kernel), BTreeMap::new());
    note_uses(&kernel.body, &mut 0, &mut ranges);
    let hosts: HashSet<_> = kernel.variables.iter().filter_map(|it| Some(it.within?.0)).collect();
    let (mut kept, mut changes) = (Vec::new(), BTreeMap::<usize, i128>::new());
    for (&id, allocation) in declared {
        let variable = &kernel[id];
        let is_plain = allocation.blocks.is_some()
            && variable.arena.is_none()
            && !(hosts.contains(&id) || variable.is_volatile() || variable.visible_after);
        match ranges.get(&id).filter(|_| variable.extents.is_empty()) {
            _ if !is_plain => kept.push(allocation.clone()),
            _ if !usage.read.contains(&Object::Variable(id)) => {}
            Some(&(first, last)) => {
                *changes.entry(first).or_default() += i128::from(variable.ty.bytes());
                *changes.entry(last + 1).or_default() -= i128::from(variable.ty.bytes());
            }
            None => kept.push(allocation.clone()),
        }
    }
    let in_use = changes.values().scan(0, |bytes, change| {
        *bytes += change;
        Some(bytes.unsigned_abs())
    });
    let bytes = Some(in_use.max().unwrap_or(0));
    kept.push(Allocation { bytes, blocks: Some(Vec::new()), movable: Vec::new() });
    kept
}

/// Notes the first and the last position at which `body` uses each variable. A whole loop has one.
fn note_uses(
    body: &[Statement],
    position: &mut usize,
    ranges: &mut BTreeMap<VariableId, (usize, usize)>,
) {
    for statement in body {
        *position += 1;
        let mut note = |part: &highwater_model::Expr| {
            if let Some(place) = part.place() {
                ranges.entry(place.variable).or_insert((*position, 0)).1 = *position;
            }
        };
        match &statement.kind {
            StatementKind::Block(_, inner) => note_uses(inner, position, ranges),
            StatementKind::If { condition, then, otherwise } => {
                condition.walk(&mut note);
                note_uses(then, position, ranges);
                note_uses(otherwise, position, ranges);
            }
            _ => statement.walk_expressions(&mut note),
        }
    }
}
