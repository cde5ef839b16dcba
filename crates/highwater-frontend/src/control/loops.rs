//! Turns a `While` into a `For` where an induction variable ends it.
//!
//! 1. Tests at the start of the body join the condition.
//! 2. The body is read once, with a stand-in for each scalar that it sets. One that ends as its
//!    stand-in plus a constant amount is an induction variable.
//! 3. One of them becomes the iterator, or else a new counter does. The others' stand-ins become
//!    expressions in it, and each `break` that they decide joins the condition.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use highwater_model::{
    BinaryOp, BlockId, Control, ControlId, Expr, ExprKind, ForLoop, Span, Statement, StatementKind,
    Type,
};

use super::forward::Forward;
use super::jumps::{self, has_exit};
use super::linear::{self, Linear, Replacement, bits, is_exact};
use super::recurrences::{self, Forms, Recurrence, Solved};
use super::trips::{Induction, Trips, trips};
use crate::make::{self, OFFSET};

/// A loop whose body has been read.
struct Loop {
    condition: Expr,
    body: Vec<Statement>,
    span: Span,
    /// The scalar that each of its stand-ins stands for.
    scalars: BTreeMap<ControlId, ControlId>,
    inductions: Vec<Induction>,
    solved: Vec<Solved>,
}

impl Loop {
    fn forms(&self) -> Forms<'_> {
        Forms { inductions: &self.inductions, solved: &self.solved }
    }
}

/// The header that a loop gets.
struct Header {
    iterator: ControlId,
    start: Expr,
    step: i128,
    /// How many iterations lie before the present one.
    count: Expr,
    /// The stand-in that the iterator replaces.
    replaces: Option<ControlId>,
}

fn only_sets(statement: &Statement) -> bool {
    let mut found = true;
    statement.walk(&mut |inner| {
        found &= matches!(
            inner.kind,
            StatementKind::Set(..) | StatementKind::Declare(_) | StatementKind::If { .. }
        ) && inner.expressions().all(linear::is_arithmetic);
    });
    found
}

fn sets_in(body: &[Statement]) -> BTreeSet<ControlId> {
    let mut found = BTreeSet::new();
    for statement in body {
        statement.walk(&mut |inner| match &inner.kind {
            StatementKind::Set(control, _) => found.extend([*control]),
            StatementKind::For(header) => found.extend([header.iterator]),
            _ => {}
        });
    }
    found
}

fn reads_in(body: &[Statement]) -> BTreeSet<ControlId> {
    let mut found = BTreeSet::new();
    make::each_expr(body, &mut |part| {
        if let ExprKind::Control(control) = part.kind {
            found.insert(control);
        }
    });
    found
}

/// Whether a jump leaves `body`.
fn is_left(body: &[Statement]) -> bool {
    let (mut inside, mut found) = (Vec::new(), false);
    for statement in body {
        statement.walk(&mut |inner| match inner.kind {
            StatementKind::Block(id, _) => inside.push(id),
            StatementKind::Exit(id) => found |= !inside.contains(&id),
            _ => {}
        });
    }
    found
}

fn replace_in(
    body: &mut [Statement],
    replacement: &mut impl FnMut(ControlId) -> Option<Replacement>,
) {
    for statement in body {
        statement.walk_mut(&mut |inner| match &mut inner.kind {
            StatementKind::For(header) => {
                linear::substitute(&mut header.start, replacement);
                linear::substitute(&mut header.condition, replacement);
            }
            StatementKind::Operation(expr)
            | StatementKind::Set(_, expr)
            | StatementKind::While { condition: expr, .. }
            | StatementKind::If { condition: expr, .. } => linear::substitute(expr, replacement),
            _ => {}
        });
    }
}

fn remove_sets(body: &mut Vec<Statement>, control: ControlId) {
    body.retain(
        |statement| !matches!(statement.kind, StatementKind::Set(own, _) if own == control),
    );
}

impl Forward<'_> {
    /// Reads a `While`, which the exits to `end` break out of.
    pub fn repeat(
        &mut self,
        mut statement: Statement,
        end: Option<BlockId>,
        out: &mut Vec<Statement>,
    ) {
        let StatementKind::While { mut condition, mut body } =
            std::mem::replace(&mut statement.kind, StatementKind::Exit(BlockId(0)))
        else {
            return;
        };
        if let Some(end) = end {
            self.lift_tests(&mut condition, &mut body, end, out);
        }
        let mut found = self.read_loop(condition, body, statement.span);
        let mut after = Vec::new();
        statement.kind = match self.counted(&mut found, end, &mut after) {
            Some(header) => StatementKind::For(Box::new(header)),
            None => {
                self.restore_scalars(&mut found, &HashMap::new());
                StatementKind::While { condition: found.condition, body: found.body }
            }
        };
        for stand_in in found.scalars.keys() {
            self.stand_ins.remove(stand_in);
        }
        out.push(statement);
        for (scalar, value, needs_set) in after {
            self.learn(scalar, Some(value.clone()));
            out.extend(
                needs_set.then(|| Statement::new(StatementKind::Set(scalar, value), found.span)),
            );
        }
    }

    /// `while (1) { sets; if (!c) break; rest }` is `sets; while (c) { rest; sets }`.
    fn lift_tests(
        &mut self,
        condition: &mut Expr,
        body: &mut Vec<Statement>,
        end: BlockId,
        out: &mut Vec<Statement>,
    ) {
        while self.is_control(condition) {
            let is_prelude =
                |own: &Statement| only_sets(own) || matches!(own.kind, StatementKind::Pragma(_));
            let position = body.iter().take_while(|own| is_prelude(own)).count();
            let Some(StatementKind::If { condition: test, then, otherwise }) =
                body.get(position).map(|own| &own.kind)
            else {
                return;
            };
            let is_break =
                |arm: &[Statement]| matches!(arm, [only] if only.kind == StatementKind::Exit(end));
            let (goes_on, rest) = match (is_break(then), is_break(otherwise)) {
                (true, _) => (make::negation(test.clone()), otherwise.clone()),
                (_, true) => (test.clone(), then.clone()),
                _ => return,
            };
            let has_sets = !sets_in(&body[..position]).is_empty();
            if !self.is_control(test)
                || has_sets && make::as_int(condition).is_none_or(|truth| truth == 0)
            {
                return;
            }
            body.splice(position..=position, rest);
            *condition = make::both(condition.clone(), goes_on);
            if has_sets {
                let is_set = |own: &mut Statement| {
                    matches!(own.kind, StatementKind::Set(..) | StatementKind::If { .. })
                };
                let sets: Vec<_> = body.extract_if(..position, is_set).collect();
                sets.iter().for_each(|set| self.statement(set.clone(), out));
                body.extend(sets);
            }
        }
    }

    fn read_loop(&mut self, mut condition: Expr, body: Vec<Statement>, span: Span) -> Loop {
        let (mark, mut scalars) = (self.values.mark(), BTreeMap::new());
        for scalar in sets_in(&body) {
            let mut own = self.kernel[scalar].clone();
            (own.declared_outside, own.visible_after) = (false, false);
            let value = make::control(ControlId(self.kernel.controls.len()), own.ty, span);
            let stand_in = self.add_control(own);
            self.stand_ins.insert(stand_in, scalar);
            scalars.insert(stand_in, scalar);
            self.learn(scalar, Some(value));
        }
        self.substitute(&mut condition);
        let body = self.body(body);
        let last = self.values.undo(mark);
        let (mut inductions, mut others) = (Vec::new(), Vec::new());
        for (&stand_in, &scalar) in &scalars {
            let ty = self.kernel[scalar].ty;
            let next = last.get(&scalar.0).and_then(|values| values[0].as_deref());
            let step = next
                .filter(|_| ty != Type::Bool)
                .and_then(|next| step_of(next, stand_in, ty, span));
            if let Some(step) =
                step.filter(|step| !linear::mentions(step, &mut |own| scalars.contains_key(&own)))
            {
                inductions.push(Induction {
                    scalar,
                    stand_in,
                    ty,
                    start: self.values.get(scalar.0).as_deref().cloned(),
                    step,
                });
            } else if let (Some(start), Some(next)) = (self.values.get(scalar.0), next) {
                others.push(Recurrence { stand_in, start: (*start).clone(), next: next.clone() });
            }
        }
        let solved =
            recurrences::solve(self.kernel, others, &inductions, &|own| scalars.contains_key(&own));
        scalars.values().for_each(|scalar| self.values.set(scalar.0, None));
        Loop { condition, body, span, scalars, inductions, solved }
    }

    fn add_control(&mut self, control: Control) -> ControlId {
        self.kernel.controls.push(control);
        ControlId(self.kernel.controls.len() - 1)
    }

    /// Whether `expr` is a function of the number of iterations so far.
    fn is_closed(&self, found: &Loop, expr: &Expr) -> bool {
        let is_known = |own: ControlId| {
            found.inductions.iter().any(|known| known.stand_in == own && known.start.is_some())
        };
        self.is_steady(expr)
            && !linear::mentions(expr, &mut |own| {
                found.scalars.contains_key(&own) && !is_known(own)
            })
    }

    /// The loop as a `For`. Adds to `after` each scalar's last value, and whether it needs a `Set`.
    fn counted(
        &mut self,
        found: &mut Loop,
        end: Option<BlockId>,
        after: &mut Vec<(ControlId, Expr, bool)>,
    ) -> Option<ForLoop> {
        if !self.is_control(&found.condition) {
            return None;
        }
        let is_open = found.condition.constant(self.kernel).is_some_and(|truth| truth != 0);
        let breaks_last = end.is_some_and(|end| {
            found
                .body
                .split_last()
                .is_some_and(|(last, rest)| !has_exit(rest, end) && is_bare_test(last))
        });
        let mut body = std::mem::take(&mut found.body);
        let breaks =
            end.map(|end| jumps::guard(&mut body, end, &|test| self.is_closed(found, test)));
        let breaks = breaks.filter(|breaks| make::as_int(breaks) != Some(0));
        found.body = body;
        let is_induction =
            |own: ControlId| found.inductions.iter().any(|known| known.stand_in == own);
        let is_cut_short = is_left(&found.body);
        if breaks.is_none() && !linear::mentions(&found.condition, &mut |own| is_induction(own)) {
            // The engines follow a `For` past the jumps that data decides, but not a `While`.
            let is_cut_by_data = is_cut_short && self.has_data_jump(&found.body);
            if is_cut_by_data && is_open {
                self.data_loops.insert(found.span);
            }
            if !is_cut_by_data || is_open {
                return None;
            }
        }
        let changes =
            |expr: &Expr| linear::mentions(expr, &mut |own| found.scalars.contains_key(&own));
        let count = match &breaks {
            None if self.is_steady(&found.condition) => {
                trips(self.kernel, &found.condition, &found.inductions, &changes)
            }
            Some(breaks) if make::as_int(&found.condition).is_some() && is_open => {
                trips(self.kernel, &make::negation(breaks.clone()), &found.inductions, &changes)
                    .map(|mut own| {
                        own.count =
                            linear::simplified(make::binary_with(BinaryOp::Add, own.count, 1));
                        own
                    })
            }
            _ => None,
        };
        let natural = self.natural_header(found, count.as_ref(), breaks.is_some());
        let header = natural.unwrap_or_else(|| self.counter_header(count.as_ref(), found.span));
        if let Some(count) = count.as_ref().filter(|_| breaks.is_none() || breaks_last) {
            let mut lasts = found.forms().values_at(&count.count);
            after.extend(found.scalars.iter().filter_map(|(stand_in, &scalar)| {
                Some((scalar, lasts.remove(stand_in)?, scalar != header.iterator))
            }));
        }
        Some(self.with_header(found, header, count, breaks))
    }

    fn has_data_jump(&self, body: &[Statement]) -> bool {
        body.iter().any(|statement| {
            let is_decided = |own: &Statement| {
                own.expressions().any(|condition| !condition.is_control(self.kernel))
            };
            let mut found = false;
            statement.walk(&mut |inner| {
                found = found || is_decided(inner) && is_left(std::slice::from_ref(inner))
            });
            found
        })
    }

    /// A header whose iterator is one that the user's condition tests.
    fn natural_header(
        &mut self,
        found: &mut Loop,
        count: Option<&Trips>,
        has_breaks: bool,
    ) -> Option<Header> {
        let is_tested = |own: &&Induction| {
            linear::mentions(&found.condition, &mut |control| control == own.stand_in)
        };
        let own = found
            .inductions
            .iter()
            .filter(is_tested)
            .find(|own| own.constant_step(self.kernel).is_some())?;
        let is_alone = found.inductions.len() == 1 && !has_breaks;
        let stays_in_range = is_exact(own.ty) || count.map_or(is_alone, |count| !count.may_wrap);
        if !stays_in_range || own.start.is_none() && has_breaks {
            return None;
        }
        let step = own.constant_step(self.kernel)?;
        make::pinned_value(self.kernel, &own.step);
        // The scalar itself serves if nothing sees the steps that the body gives it.
        let sets =
            |statement: &Statement| sets_in(std::slice::from_ref(statement)).contains(&own.scalar);
        let first_set = found.body.iter().position(sets).unwrap_or(0);
        let is_plain = !has_breaks
            && !reads_in(&found.body).contains(&own.scalar)
            && !is_left(&found.body[first_set..])
            && found.body.iter().all(|statement| {
                matches!(statement.kind, StatementKind::Set(..)) || !sets(statement)
            });
        let iterator = if is_plain { own.scalar } else { own.stand_in };
        if is_plain {
            remove_sets(&mut found.body, own.scalar);
        }
        let start =
            own.start.clone().unwrap_or_else(|| make::control(own.scalar, own.ty, found.span));
        let ty = if is_exact(own.ty) { own.ty } else { OFFSET };
        let [now, first] = [make::control(iterator, own.ty, found.span), start.clone()]
            .map(|value| make::convert(value, ty));
        let travelled = if step > 0 {
            make::binary(BinaryOp::Subtract, now, first)
        } else {
            make::binary(BinaryOp::Subtract, first, now)
        };
        let count = linear::simplified(make::binary_with(BinaryOp::Divide, travelled, step.abs()));
        let replaces = Some(own.stand_in);
        if own.start.is_none() {
            found.inductions.iter_mut().for_each(|other| other.start = None);
            found.solved.clear();
        }
        Some(Header { iterator, start, step, count, replaces })
    }

    fn counter_header(&mut self, count: Option<&Trips>, span: Span) -> Header {
        let ty = count.map_or(OFFSET, |count| count.count.ty);
        let mut counter = Control::new("k", ty);
        counter.span = span;
        let iterator = self.add_control(counter);
        Header {
            iterator,
            start: make::int(0, ty, span),
            step: 1,
            count: make::control(iterator, ty, span),
            replaces: None,
        }
    }

    fn with_header(
        &mut self,
        found: &mut Loop,
        header: Header,
        count: Option<Trips>,
        breaks: Option<Expr>,
    ) -> ForLoop {
        let now = make::control(header.iterator, header.start.ty, found.span);
        found.forms().pin_sizes(self.kernel);
        let mut closed = found.forms().values_at(&header.count);
        closed.extend(header.replaces.map(|stand_in| (stand_in, now.clone())));
        let mut limit = None;
        match (count.filter(|_| header.replaces.is_none()), breaks) {
            (Some(count), _) => {
                found.condition = make::located(
                    make::binary(BinaryOp::Less, now, count.count),
                    found.condition.span,
                )
            }
            (None, Some(mut breaks)) => {
                let mut earlier = found.forms().values_at(&make::binary_with(
                    BinaryOp::Subtract,
                    header.count.clone(),
                    1,
                ));
                earlier.extend(header.replaces.map(|own| {
                    (own, make::binary_with(BinaryOp::Subtract, now.clone(), header.step))
                }));
                linear::substitute(&mut breaks, &mut |own| {
                    earlier.get(&own).cloned().map(Replacement::Value)
                });
                let op = if header.step > 0 { BinaryOp::LessEqual } else { BinaryOp::GreaterEqual };
                limit = Some(make::either(
                    make::binary(op, now, header.start.clone()),
                    make::negation(breaks),
                ));
            }
            (None, None) => {}
        }
        self.restore_scalars(found, &closed);
        let condition = limit.into_iter().fold(found.condition.clone(), |own, limit| {
            make::located(make::both(limit, own.clone()), own.span)
        });
        ForLoop::new(
            header.iterator,
            header.start,
            condition,
            header.step,
            std::mem::take(&mut found.body),
        )
    }

    /// Replaces each stand-in by its `closed` form, or else by its scalar or a copy of that.
    fn restore_scalars(&mut self, found: &mut Loop, closed: &HashMap<ControlId, Expr>) {
        let (mut set_so_far, mut copied) = (BTreeSet::new(), BTreeSet::new());
        let is_open =
            |own: &ControlId| found.scalars.contains_key(own) && !closed.contains_key(own);
        for statement in found.body.chunks(1) {
            let sets = sets_in(statement);
            let is_plain_set = matches!(statement[0].kind, StatementKind::Set(..));
            let is_stale = |own: &ControlId| {
                set_so_far.contains(&found.scalars[own])
                    || !is_plain_set && sets.contains(&found.scalars[own])
            };
            copied.extend(reads_in(statement).into_iter().filter(is_open).filter(is_stale));
            set_so_far.extend(sets);
        }
        let replacement = |own: ControlId| match closed.get(&own) {
            Some(Expr { kind: ExprKind::Control(iterator), .. })
                if *iterator == own || Some(iterator) == found.scalars.get(&own) =>
            {
                Some(Replacement::Alias(*iterator))
            }
            Some(value) => Some(Replacement::Value(value.clone())),
            None => found.scalars.get(&own).map(|scalar| Replacement::Alias(*scalar)),
        };
        linear::substitute(&mut found.condition, &mut |own| replacement(own));
        replace_in(&mut found.body, &mut |own| replacement(own).filter(|_| !copied.contains(&own)));
        let copies = copied.iter().map(|&own| {
            let value = make::control(found.scalars[&own], self.kernel[own].ty, found.span);
            Statement::new(StatementKind::Set(own, value), found.span)
        });
        found.body.splice(0..0, copies);
    }
}

/// What `next` adds to `stand_in`, a scalar of type `ty`, if it is a sum with that in it.
fn step_of(next: &Expr, stand_in: ControlId, ty: Type, span: Span) -> Option<Expr> {
    if let ExprKind::Select(condition, then, otherwise) = &next.kind {
        let [then, otherwise] = [then, otherwise].map(|arm| step_of(arm, stand_in, ty, span));
        return Some(make::select((**condition).clone(), then?, otherwise?));
    }
    let mut sum = Linear::of(next, Some(bits(ty)))?;
    (sum.take(stand_in) == 1).then(|| sum.build(Induction::working_type(ty), span))?
}

/// Whether `statement` is an `if` that only jumps.
fn is_bare_test(statement: &Statement) -> bool {
    matches!(statement.kind, StatementKind::If { .. })
        && statement.children().all(|arm| matches!(arm.kind, StatementKind::Exit(_)))
}
