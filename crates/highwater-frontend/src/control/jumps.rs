//! Turns jumps into branches.

use highwater_model::{BlockId, Expr, Statement, StatementKind, Type};

use crate::make;

/// Each jump that becomes a branch nests what follows it, so only so many in a row do.
const MAX_IN_A_ROW: usize = 48;

pub fn has_exit(body: &[Statement], target: BlockId) -> bool {
    let mut found = false;
    body.iter()
        .for_each(|own| own.walk(&mut |inner| found |= inner.kind == StatementKind::Exit(target)));
    found
}

/// Whether running `body` always ends in a jump.
pub fn always_jumps(body: &[Statement]) -> bool {
    body.last().is_some_and(|last| match &last.kind {
        StatementKind::Exit(_) => true,
        StatementKind::If { then, otherwise, .. } => always_jumps(then) && always_jumps(otherwise),
        _ => false,
    })
}

/// Removes the jumps that an `else` can stand for, whatever their conditions are, and the
/// statements that no path reaches.
pub fn structure(body: Vec<Statement>) -> Vec<Statement> {
    let mut result = Vec::with_capacity(body.len());
    for mut statement in body {
        make::bodies_mut(&mut statement)
            .into_iter()
            .for_each(|inner| *inner = structure(std::mem::take(inner)));
        let label = statement.label.clone();
        match statement.kind {
            StatementKind::Block(id, ref mut inner) => {
                drop_last_exits(inner, id, MAX_IN_A_ROW);
                if has_exit(inner, id) {
                    result.push(statement);
                } else {
                    inner
                        .first_mut()
                        .into_iter()
                        .for_each(|first| first.label = first.label.take().or(label.clone()));
                    result.append(inner);
                }
            }
            // `do { ... } while (0)`
            StatementKind::While { ref condition, ref mut body }
                if make::as_int(condition) == Some(1) && always_jumps(body) =>
            {
                result.append(body)
            }
            _ => result.push(statement),
        }
        if always_jumps(&result) {
            break;
        }
    }
    result
}

/// `body` ends where the block `target` does.
fn drop_last_exits(body: &mut Vec<Statement>, target: BlockId, budget: usize) {
    let Some(position) = body
        .iter()
        .position(|own| has_exit(std::slice::from_ref(own), target))
        .filter(|_| budget > 0)
    else {
        return;
    };
    let mut rest = body.split_off(position + 1);
    match &mut body[position].kind {
        StatementKind::Exit(_) => {
            body.pop();
            return;
        }
        StatementKind::If { then, otherwise, .. } => {
            if always_jumps(then) {
                otherwise.append(&mut rest);
            } else if always_jumps(otherwise) {
                then.append(&mut rest);
            }
            if rest.is_empty() {
                drop_last_exits(then, target, budget - 1);
                drop_last_exits(otherwise, target, budget - 1);
            }
        }
        _ => {}
    }
    drop_last_exits(&mut rest, target, budget - 1);
    body.append(&mut rest);
}

/// Removes the jumps to `target` that `is_steady` conditions decide, guards what follows each,
/// and returns when one of them would have been taken.
pub fn guard(
    body: &mut Vec<Statement>,
    target: BlockId,
    is_steady: &impl Fn(&Expr) -> bool,
) -> Expr {
    guard_within(body, target, is_steady, MAX_IN_A_ROW)
}

fn guard_within(
    body: &mut Vec<Statement>,
    target: BlockId,
    is_steady: &impl Fn(&Expr) -> bool,
    budget: usize,
) -> Expr {
    let truth = |value: bool| make::int(value.into(), Type::INT, Default::default());
    for position in (0..body.len()).filter(|_| budget > 0) {
        let span = body[position].span;
        let taken = match &mut body[position].kind {
            StatementKind::Exit(id) if *id == target => {
                body.truncate(position);
                return truth(true);
            }
            StatementKind::If { condition, then, otherwise } if is_steady(condition) => {
                let [in_then, in_otherwise] =
                    [then, otherwise].map(|arm| guard_within(arm, target, is_steady, budget - 1));
                let when = |own: Expr, taken: Expr| {
                    if make::as_int(&taken) == Some(0) { taken } else { make::both(own, taken) }
                };
                make::either(
                    when(condition.clone(), in_then),
                    when(make::negation(condition.clone()), in_otherwise),
                )
            }
            _ => continue,
        };
        if make::as_int(&taken) != Some(0) {
            let mut rest = body.split_off(position + 1);
            let later = guard_within(&mut rest, target, is_steady, budget - 1);
            body.extend(
                (!rest.is_empty())
                    .then(|| make::branch(make::negation(taken.clone()), rest, Vec::new(), span)),
            );
            return make::either(taken, later);
        }
    }
    truth(false)
}
