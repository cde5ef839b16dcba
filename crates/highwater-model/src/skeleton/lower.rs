//! Turns statements into steps, and finds what data makes uncertain.

use std::collections::HashMap;

use super::accesses::accesses_of;
use super::{Access, AccessKind, Doubt, DoubtKind, Predicate, Skeleton, Step};
use crate::{
    BlockId, Expr, ExprKind, Kernel, Place, Refusal, Span, Statement, StatementKind, VariableId,
};

pub(super) fn lower(kernel: &Kernel) -> Result<Skeleton<'_>, Refusal> {
    let doubts = vec![None; kernel.variables.len()];
    let mut lowering = Lowering { kernel, doubts, escapes: HashMap::new(), loop_depth: 0 };
    lowering.find_escapes(&kernel.body);
    let body = lowering.body(&kernel.body, &Region::default(), &[])?;
    Ok(Skeleton { kernel, body, doubts: lowering.doubts })
}

/// A jump that leaves a statement.
#[derive(Clone, Copy)]
struct Escape {
    target: BlockId,
    span: Span,
    by_data: bool,
}

/// Where a statement stands.
#[derive(Clone, Default)]
struct Region {
    /// Why the statement may not run.
    doubt: Option<Doubt>,
    /// The blocks that were entered after the last doubt arose. Exits to others are not taken.
    sure_targets: Vec<BlockId>,
}

impl Region {
    fn doubtful(&self, kind: DoubtKind, span: Span) -> Self {
        Self { doubt: self.doubt.or(Some(Doubt { kind, span })), sure_targets: Vec::new() }
    }
}

struct Lowering<'k> {
    kernel: &'k Kernel,
    doubts: Vec<Option<Doubt>>,
    /// The jumps out of each statement that has any, by the statement's address.
    escapes: HashMap<*const Statement, Vec<Escape>>,
    loop_depth: usize,
}

impl<'k> Lowering<'k> {
    /// Records and returns the jumps out of `body`. One that follows a jump by data is by data.
    fn find_escapes(&mut self, body: &[Statement]) -> Vec<Escape> {
        let mut all: Vec<Escape> = Vec::new();
        for statement in body {
            let mut own = match &statement.kind {
                &StatementKind::Exit(target) => {
                    vec![Escape { target, span: statement.span, by_data: false }]
                }
                StatementKind::For(header) => self.find_escapes(&header.body),
                StatementKind::While { body, .. } | StatementKind::Block(_, body) => {
                    self.find_escapes(body)
                }
                StatementKind::If { then, otherwise, .. } => {
                    [self.find_escapes(then), self.find_escapes(otherwise)].concat()
                }
                _ => Vec::new(),
            };
            if let StatementKind::Block(id, _) = statement.kind {
                own.retain(|escape| escape.target != id);
            }
            if own.is_empty() {
                continue;
            }
            let by_data = all.iter().chain(&own).any(|escape| escape.by_data)
                || statement.expressions().any(|condition| !condition.is_control(self.kernel));
            own.iter_mut().for_each(|escape| escape.by_data = by_data);
            own.sort_by_key(|escape| escape.target.0);
            own.dedup_by_key(|escape| escape.target);
            all.extend(&own);
            self.escapes.insert(statement, own);
        }
        all
    }

    /// A jump out of `statement` that data decides.
    fn data_escape(&self, statement: &Statement) -> Option<Span> {
        let escapes = self.escapes.get(&std::ptr::from_ref(statement))?;
        escapes.iter().find(|escape| escape.by_data).map(|escape| escape.span)
    }

    fn body(
        &mut self,
        statements: &'k [Statement],
        region: &Region,
        sure: &[&'k Place],
    ) -> Result<Vec<Step<'k>>, Refusal> {
        let (mut steps, mut after_jump) = (Vec::with_capacity(statements.len()), None);
        for (position, statement) in statements.iter().enumerate() {
            let here = after_jump.as_ref().unwrap_or(region);
            match &statement.kind {
                StatementKind::Operation(expr) => {
                    self.operation(expr, statement.span, here, sure, &mut steps)?;
                }
                &StatementKind::Declare(variable) => {
                    let next = statements.get(position + 1);
                    steps.extend(self.unset(variable, statement.span, next));
                }
                _ => self.control(statement, here, &mut steps)?,
            }
            if let Some(jump) = self.data_escape(statement) {
                after_jump = Some(here.doubtful(DoubtKind::Jump, jump));
            }
        }
        Ok(steps)
    }

    fn control(
        &mut self,
        statement: &'k Statement,
        region: &Region,
        steps: &mut Vec<Step<'k>>,
    ) -> Result<(), Refusal> {
        let span = statement.span;
        let jump = self.data_escape(statement);
        match &statement.kind {
            StatementKind::For(header) => {
                let cut_short = jump.map(|jump| region.doubtful(DoubtKind::Jump, jump));
                let body = self.loop_body(&header.body, cut_short.as_ref().unwrap_or(region))?;
                steps.push(Step::For(span, header, body));
            }
            StatementKind::While { condition, body } => {
                self.operation(condition, condition.span, region, &[], steps)?;
                let is_endless = condition.constant(self.kernel).is_some_and(|truth| truth != 0)
                    && !self.escapes.contains_key(&std::ptr::from_ref(statement));
                if is_endless && region.doubt.is_none() {
                    steps.push(Step::Endless(span));
                    return Ok(());
                }
                let by_data = is_endless || jump.is_some() || !condition.is_control(self.kernel);
                let unknown = by_data.then(|| region.doubtful(DoubtKind::Loop, condition.span));
                let inside = unknown.as_ref().unwrap_or(region);
                let mut body = self.loop_body(body, inside)?;
                self.operation(condition, condition.span, inside, &[], &mut body)?;
                steps.push(if by_data {
                    Step::Repeat(span, body)
                } else {
                    Step::While(span, condition, body)
                });
            }
            StatementKind::If { condition, then, otherwise } => {
                self.operation(condition, condition.span, region, &[], steps)?;
                if condition.is_control(self.kernel) {
                    let arms = (self.body(then, region, &[])?, self.body(otherwise, region, &[])?);
                    steps.push(Step::If(Predicate::Is(condition, true), arms.0, arms.1));
                } else {
                    self.data_branch(condition, [then, otherwise], region, steps)?;
                }
            }
            StatementKind::Set(control, value) => steps.push(Step::Set(*control, value)),
            StatementKind::Block(id, body) => {
                let mut inside = region.clone();
                inside.sure_targets.push(*id);
                steps.push(Step::Block(*id, self.body(body, &inside, &[])?));
            }
            StatementKind::Exit(id) if region.sure_targets.contains(id) => {
                steps.push(Step::Exit(span, *id));
            }
            _ => {}
        }
        Ok(())
    }

    fn loop_body(
        &mut self,
        body: &'k [Statement],
        region: &Region,
    ) -> Result<Vec<Step<'k>>, Refusal> {
        self.loop_depth += 1;
        let steps = self.body(body, region, &[]);
        self.loop_depth -= 1;
        steps
    }

    fn data_branch(
        &mut self,
        condition: &'k Expr,
        [then, otherwise]: [&'k [Statement]; 2],
        region: &Region,
        steps: &mut Vec<Step<'k>>,
    ) -> Result<(), Refusal> {
        let inside = region.doubtful(DoubtKind::Branch, condition.span);
        let [if_true, if_false] =
            [true, false].map(|taken| Predicate::possibly(self.kernel, condition, taken));
        let both_run = region.doubt.is_none() && if_true.is_always() && if_false.is_always();
        let sure = if both_run { written_either_way(then, otherwise) } else { Vec::new() };
        steps.push(Step::If(if_true, self.body(then, &inside, &sure)?, Vec::new()));
        steps.push(Step::If(if_false, self.body(otherwise, &inside, &[])?, Vec::new()));
        Ok(())
    }

    fn operation(
        &mut self,
        expr: &'k Expr,
        span: Span,
        region: &Region,
        sure: &[&'k Place],
        steps: &mut Vec<Step<'k>>,
    ) -> Result<(), Refusal> {
        let accesses = accesses_of(self.kernel, expr, region.doubt, sure)?;
        for access in &accesses {
            let known = &mut self.doubts[access.variable.0];
            let is_subscript =
                |doubt: Option<Doubt>| doubt.is_some_and(|d| d.kind == DoubtKind::Subscript);
            if known.is_none() || (is_subscript(access.doubt) && !is_subscript(*known)) {
                *known = access.doubt;
            }
        }
        if !accesses.is_empty() {
            steps.push(Step::Operation(span, accesses));
        }
        Ok(())
    }

    /// Outside loops a local starts unset anyway, and an initialised scalar never is.
    fn unset(
        &self,
        variable: VariableId,
        span: Span,
        next: Option<&Statement>,
    ) -> Option<Step<'k>> {
        let declared = &self.kernel[variable];
        let is_initialised = declared.extents.is_empty()
            && next.and_then(assigned_place).is_some_and(|place| place.variable == variable)
            && self.doubts[variable.0].is_none();
        let is_needed = self.loop_depth > 0 && !declared.set_before && !declared.constant;
        (is_needed && !is_initialised).then(|| {
            let (kind, guard) = (AccessKind::Unset, Predicate::Always);
            let access =
                Access { variable, kind, doubt: None, guard, subscripts: Vec::new(), span };
            Step::Operation(span, vec![access])
        })
    }
}

fn assigned_place(statement: &Statement) -> Option<&Place> {
    match &statement.kind {
        StatementKind::Operation(Expr { kind: ExprKind::Assign { target, .. }, .. }) => {
            Some(target)
        }
        _ => None,
    }
}

/// The targets in `then` that `otherwise` writes too, without reading their variables. Taking
/// those writes as certain is sound, and keeps the usual two-way assignment exact.
fn written_either_way<'k>(then: &'k [Statement], otherwise: &'k [Statement]) -> Vec<&'k Place> {
    let mut is_straight = true;
    for statement in then.iter().chain(otherwise) {
        statement.walk(&mut |inner| {
            is_straight &= matches!(
                inner.kind,
                StatementKind::Operation(_) | StatementKind::If { .. } | StatementKind::Declare(_)
            );
        });
    }
    let candidates = then.iter().filter_map(assigned_place).filter(|_| is_straight);
    candidates
        .filter(|place| always_writes(otherwise, place) && !reads(otherwise, place.variable))
        .collect()
}

fn always_writes(body: &[Statement], place: &Place) -> bool {
    body.iter().any(|statement| match &statement.kind {
        StatementKind::If { then, otherwise, .. } => {
            always_writes(then, place) && always_writes(otherwise, place)
        }
        _ => assigned_place(statement).is_some_and(|target| target.same_as(place)),
    })
}

fn reads(body: &[Statement], variable: VariableId) -> bool {
    let mut is_read = |expr: &Expr| {
        !matches!(expr.kind, ExprKind::Assign { op: None, .. })
            && expr.place().is_some_and(|place| place.variable == variable)
    };
    let mut found = false;
    for statement in body {
        statement
            .walk(&mut |inner| found |= inner.expressions().any(|expr| expr.any(&mut is_read)));
    }
    found
}
