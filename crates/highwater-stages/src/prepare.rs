//! Makes the outermost statements of a kernel its stages.

use std::collections::{BTreeMap, BTreeSet};

use highwater_model::{
    BinaryOp, Expr, ExprKind, Integer, Kernel, Refusal, Statement, StatementKind, VariableId,
};

use crate::nest::{self, Trips};
use crate::simplify::simplify;
use crate::{Goal, Preparation, hardware, merge, recompute, reductions, unfit};

/// A loop over stages is unrolled up to this many iterations.
const MAX_UNROLLED: i128 = 8;

/// `kernel` without the pragmas that a schedule for `goal` deals with, and those of them that it keeps.
pub fn without_pragmas(kernel: &Kernel, goal: Goal) -> (Kernel, Vec<Statement>) {
    let mut kernel = kernel.clone();
    let kept =
        if goal == Goal::Hardware { hardware::take_pragmas(&mut kernel) } else { Vec::new() };
    (kernel, kept)
}

/// The steps that every preparation starts with.
pub fn simplified(kernel: &Kernel) -> Result<Kernel, Refusal> {
    if let Some(size) = kernel.sizes.iter().find(|size| size.value.is_none()) {
        return Err(Refusal::missing_size(size));
    }
    require_free_order(kernel).map(|()| plain(kernel))
}

/// Those of the steps that hold whatever values the sizes have.
pub fn for_any_size(kernel: &Kernel) -> Result<Kernel, Refusal> {
    require_free_order(kernel)?;
    let mut kernel = kernel.clone();
    simplify(&mut kernel);
    separate_locals(&mut kernel);
    sink_scalars(&mut kernel);
    Ok(kernel)
}

/// `kernel` for the present values of its sizes, without what those decide.
pub fn plain(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    kernel.pin_sizes();
    put_in_run_time_sizes(&mut kernel);
    simplify(&mut kernel);
    kernel
}

/// The [`simplified`] `kernel` as stages that no scalar ties together.
pub fn staged(kernel: &Kernel, unrolls: bool) -> Kernel {
    let mut kernel = kernel.clone();
    if unrolls && unroll(&mut kernel) {
        simplify(&mut kernel);
    }
    while split_flat_loops(&mut kernel) {
        simplify(&mut kernel);
    }
    separate_locals(&mut kernel);
    sink_scalars(&mut kernel);
    kernel
}

/// The [`staged`] `kernel` without the stages of the arrays that are `recomputed`.
pub fn without(kernel: &Kernel, recomputed: &[String]) -> Result<Kernel, Refusal> {
    let mut kernel = kernel.clone();
    for name in recomputed {
        let array = kernel.each_variable().find(|(_, it)| it.name == *name);
        let (id, span) = array.map(|(id, it)| (id, it.span)).ok_or_else(|| {
            unfit(format!("the kernel has no array `{name}`"), Default::default())
        })?;
        recompute::recompute(&mut kernel, id).ok_or_else(|| {
            unfit(format!("`{name}` cannot be computed again where it is read"), span).with_help(
                "that takes a temporary with one stage that sets each element once, has no other effect, and whose inputs are not overwritten",
            )
        })?;
    }
    if !recomputed.is_empty() {
        simplify(&mut kernel);
    }
    Ok(kernel)
}

/// The last steps of `preparation`.
pub fn joined(kernel: &Kernel, preparation: Preparation, goal: Goal) -> Kernel {
    let mut kernel = kernel.clone();
    if preparation.opens {
        reductions::open(&mut kernel);
    }
    if preparation.merges {
        merge::merge(&mut kernel, goal);
    }
    kernel
}

fn require_free_order(kernel: &Kernel) -> Result<(), Refusal> {
    let refuse =
        |why: &str, span| Err(unfit(format!("the stages cannot run row by row: {why}"), span));
    if let Some(reason) = &kernel.surroundings.fixed_order {
        return refuse(&reason.message, reason.span);
    }
    if let Some((_, span)) = kernel.pragmas().first() {
        return refuse("a pragma speaks of their present order", *span);
    }
    if kernel.surroundings.is_reentered {
        return refuse("several threads run the kernel", kernel.span);
    }
    // An iterator must have no value outside its loops, since each row sets it anew.
    let (mut iterators, outside) = (BTreeSet::new(), nest::resources(kernel, &kernel.body));
    kernel.walk(|statement| {
        if let StatementKind::For(header) = &statement.kind {
            iterators.insert(header.iterator);
        }
    });
    let is_seen = |id: &&highwater_model::ControlId| {
        kernel[**id].visible_after || outside.contains_key(&nest::Resource::Control(**id))
    };
    match iterators.iter().find(is_seen) {
        Some(&id) => {
            refuse(&format!("`{}` is used outside its loop", kernel[id].name), kernel[id].span)
        }
        None => Ok(()),
    }
}

/// A stage that becomes a function cannot see the kernel's arguments. They are checked anyway.
fn put_in_run_time_sizes(kernel: &mut Kernel) {
    let Kernel { body, sizes, .. } = kernel;
    for statement in body {
        statement.rewrite(&mut |part| {
            let ExprKind::Size(id) = part.kind else { return false };
            sizes[id.0]
                .value
                .filter(|_| !sizes[id.0].compile_time)
                .map(|value| part.kind = ExprKind::Int(value))
                .is_some()
        });
    }
}

/// Returns whether there was a loop to unroll.
fn unroll(kernel: &mut Kernel) -> bool {
    let count = kernel.body.len();
    for statement in std::mem::take(&mut kernel.body) {
        let is_loop = |it: &Statement| matches!(it.kind, StatementKind::For(_));
        let short = nest::chain(&statement).first().and_then(|header| {
            let trips = Trips::of(kernel, header).filter(|trips| trips.count <= MAX_UNROLLED)?;
            (header.body.len() > 1 && header.body.iter().any(is_loop)).then_some((*header, trips))
        });
        let Some((header, trips)) = short else {
            kernel.body.push(statement);
            continue;
        };
        for iteration in 0..trips.count {
            let mut copy = header.body.clone();
            copy.iter_mut()
                .for_each(|it| it.substitute(&[(header.iterator, trips.value(iteration).into())]));
            kernel.body.append(&mut copy);
        }
    }
    kernel.body.len() != count
}

/// Gives each flat loop over a shaped array a loop of its own for the last dimension that it divides
/// by. Returns whether there was one.
fn split_flat_loops(kernel: &mut Kernel) -> bool {
    let (mut body, mut has_split) = (std::mem::take(&mut kernel.body), false);
    for statement in &mut body {
        let Some(&header) = nest::chain(statement).first() else { continue };
        let Some(Trips { first: 0, step: 1, count }) = Trips::of(kernel, header) else { continue };
        let mut lengths = Vec::new();
        for (known, access) in nest::accesses(kernel, statement) {
            let Some(place) = access.place() else { continue };
            for (index, extent) in
                place.subscripts.iter().zip(nest::extents(kernel, place.variable)).skip(1)
            {
                let whole =
                    remainder_of(index, kernel).filter(|(_, length)| Some(*length) == extent);
                let is_flat = |(whole, length): &(&Expr, i128)| {
                    known.linear(whole).is_some_and(|sum| sum.constant % length == 0 && matches!(sum.terms[..], [(term, 1)] if term.kind == ExprKind::Control(header.iterator)))
                };
                lengths.extend(whole.filter(is_flat).map(|(_, length)| length));
            }
        }
        let Some(length) =
            lengths.into_iter().find(|&length| 1 < length && length < count && count % length == 0)
        else {
            continue;
        };
        let (mut inner, iterator, name) =
            (header.body.clone(), header.iterator, kernel[header.iterator].name.clone());
        let nest = nest::counted(kernel, &name, count / length, |kernel, row| {
            vec![nest::counted(kernel, &name, length, |_, column| {
                let value = [(iterator, Integer::sum([(row, length), (column, 1)], 0))];
                inner.iter_mut().for_each(|it| it.substitute(&value));
                inner
            })]
        });
        (statement.kind, has_split) = (nest.kind, true);
    }
    kernel.body = body;
    has_split
}

fn remainder_of<'e>(expr: &'e Expr, kernel: &Kernel) -> Option<(&'e Expr, i128)> {
    match &expr.kind {
        ExprKind::Cast { operand, .. } => remainder_of(operand, kernel),
        ExprKind::Binary(BinaryOp::Remainder, left, right) => Some((left, right.constant(kernel)?)),
        _ => None,
    }
}

/// Each declaration of a local that inlining or unrolling has repeated gets a variable of its own.
fn separate_locals(kernel: &mut Kernel) {
    let (mut body, mut seen) = (std::mem::take(&mut kernel.body), BTreeSet::new());
    for position in 0..body.len() {
        let is_outermost = matches!(body[position].kind, StatementKind::Declare(_));
        let declared = match body[position].kind {
            StatementKind::Declare(id) => BTreeSet::from([id]),
            _ => nest::declared_in(&body[position]),
        };
        for id in declared {
            if !seen.insert(id) && nest::is_automatic(&kernel[id]) && kernel[id].values.is_none() {
                let (twin, end) =
                    (nest::twin(kernel, id), if is_outermost { body.len() } else { position + 1 });
                seen.insert(twin);
                body[position..end].iter_mut().for_each(|it| it.redirect(id, twin));
            }
        }
    }
    kernel.body = body;
}

/// Declares each scalar in the innermost loop that sets it before it reads it, if every stage that
/// uses it has one. It then ties no iterations and no stages together.
fn sink_scalars(kernel: &mut Kernel) {
    let mut users: BTreeMap<VariableId, BTreeSet<usize>> = BTreeMap::new();
    for (position, statement) in kernel.body.iter().enumerate() {
        statement.walk_expressions(&mut |part| {
            let scalar = part.place().filter(|place| {
                place.subscripts.is_empty() && kernel[place.variable].extents.is_empty()
            });
            scalar
                .into_iter()
                .for_each(|place| _ = users.entry(place.variable).or_default().insert(position));
        });
    }
    let mut body = std::mem::take(&mut kernel.body);
    for (id, users) in users {
        let variable = &kernel[id];
        let is_free = !(variable.visible_after
            || variable.is_volatile()
            || variable.attributes.is_per_thread());
        let depths: Option<Vec<_>> =
            users.iter().map(|&at| defining_depth(&body[at], id).filter(|_| is_free)).collect();
        for (&at, depth) in users.iter().zip(depths.unwrap_or_default()) {
            let declaration = StatementKind::Declare(id);
            let mut home = &body[at];
            (0..depth)
                .for_each(|_| home = home.children().find(|it| nest::uses(it, id)).unwrap_or(home));
            if home.children().any(|it| it.kind == declaration) {
                continue;
            }
            let twin = nest::twin(kernel, id);
            body[at].walk_mut(&mut |it| {
                it.bodies_mut()
                    .into_iter()
                    .for_each(|list| list.retain(|it| it.kind != declaration))
            });
            body[at].redirect(id, twin);
            declare_at(&mut body[at], twin, depth);
        }
    }
    kernel.body = body;
}

/// How many loops below `statement` the innermost one lies whose body holds all uses of `id`, and
/// starts them by setting it.
fn defining_depth(statement: &Statement, id: VariableId) -> Option<usize> {
    let StatementKind::For(header) = &statement.kind else { return None };
    let users: Vec<_> = header.body.iter().filter(|it| nest::uses(it, id)).collect();
    let mut is_read = |part: &Expr| part.place().is_some_and(|place| place.variable == id);
    match &users.first()?.kind {
        StatementKind::For(_) if users.len() == 1 => Some(defining_depth(users[0], id)? + 1),
        StatementKind::Operation(Expr {
            kind: ExprKind::Assign { target, op: None, value },
            ..
        }) => (target.variable == id && !value.any(&mut is_read)).then_some(0),
        _ => None,
    }
}

fn declare_at(statement: &mut Statement, id: VariableId, depth: usize) {
    let Some(body) = nest::body_at(statement, 0) else { return };
    let first = body.iter().position(|it| nest::uses(it, id)).unwrap_or(0);
    match depth {
        0 => body.insert(first, nest::new(StatementKind::Declare(id))),
        _ => declare_at(&mut body[first], id, depth - 1),
    }
}
