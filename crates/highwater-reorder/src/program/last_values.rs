//! The values that a kernel leaves in iterators that later code reads.
//!
//! New loops leave other values there. So they count with the iterator as if nobody looked, and
//! one assignment after them gives it the value that the old loops would have.

use highwater_model::{
    ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Span, Statement, StatementKind,
};

/// The most iterations that are looked at for one iterator.
const MAX_STEPS: u32 = 1 << 20;

/// The iterators that [`LastValues::take`] has hidden, with their values.
#[derive(Clone, Debug, Default)]
pub struct LastValues {
    values: Vec<(ControlId, i128)>,
    /// Whether the kernel has lost an assignment that gave one of them its value.
    has_lost_assignment: bool,
}

impl LastValues {
    /// Hides each visible iterator whose last value is a constant, and removes the assignments to
    /// hidden iterators. No iterator may be read outside its loops.
    pub fn take(kernel: &mut Kernel) -> Self {
        let mut found = Self::default();
        for id in (0..kernel.controls.len()).map(ControlId) {
            let mut search = Search { kernel, target: id, open: Vec::new(), steps: 0 };
            if kernel[id].visible_after
                && let Ok(Some(value)) = search.list(&kernel.body)
            {
                kernel[id].visible_after = false;
                found.values.push((id, value));
            }
        }
        let Kernel { body, controls, .. } = kernel;
        let mut is_needed = |statement: &Statement| match statement.kind {
            StatementKind::Set(id, _) if !controls[id.0].visible_after => {
                found.has_lost_assignment |= found.values.iter().any(|(known, _)| *known == id);
                false
            }
            _ => true,
        };
        body.retain(&mut is_needed);
        for statement in body {
            statement.walk_mut(&mut |inner| {
                inner.bodies_mut().into_iter().for_each(|body| body.retain(&mut is_needed));
            });
        }
        found
    }

    /// Makes them visible again. If the loops are `new`, that takes an assignment each.
    pub fn restore(&self, kernel: &mut Kernel, are_loops_new: bool) {
        for &(id, value) in &self.values {
            kernel[id].visible_after = true;
            if are_loops_new || self.has_lost_assignment {
                let value = Integer::from(value).into_type(kernel[id].ty);
                kernel.body.push(Statement::new(StatementKind::Set(id, value), Span::default()));
                kernel.pin_sizes();
            }
        }
    }
}

/// Data, a size with no value or the limit on steps stands in the way.
struct Unknown;

/// Runs control backwards, to the last statement that sets `target`.
struct Search<'k> {
    kernel: &'k Kernel,
    target: ControlId,
    open: Vec<(ControlId, i128)>,
    steps: u32,
}

impl Search<'_> {
    fn list(&mut self, body: &[Statement]) -> Result<Option<i128>, Unknown> {
        body.iter().rev().map(|it| self.statement(it)).find_map(Result::transpose).transpose()
    }

    fn statement(&mut self, statement: &Statement) -> Result<Option<i128>, Unknown> {
        let (mut sets_target, mut jumps) = (false, false);
        statement.walk(&mut |inner| match &inner.kind {
            StatementKind::For(header) => sets_target |= header.iterator == self.target,
            StatementKind::Set(id, _) => sets_target |= *id == self.target,
            kind => jumps |= matches!(kind, StatementKind::Exit(_)),
        });
        match &statement.kind {
            _ if !sets_target => Ok(None),
            _ if jumps => Err(Unknown),
            StatementKind::Set(_, value) => self.value(value).map(Some),
            StatementKind::For(header) => self.for_loop(header),
            StatementKind::Block(_, body) => self.list(body),
            StatementKind::If { condition, then, otherwise } => {
                let arm = if self.value(condition)? != 0 { then } else { otherwise };
                self.list(arm)
            }
            _ => Err(Unknown),
        }
    }

    fn for_loop(&mut self, header: &ForLoop) -> Result<Option<i128>, Unknown> {
        let (level, start) = (self.open.len(), self.value(&header.start)?);
        self.open.push((header.iterator, start));
        while self.value(&header.condition)? != 0 {
            self.open[level].1 += header.step;
        }
        let end = self.open[level].1;
        if self.kernel[header.iterator].ty.convert(end) != Some(end) {
            return Err(Unknown);
        }
        let mut found = (header.iterator == self.target).then_some(end);
        while found.is_none() && self.open[level].1 != start {
            self.open[level].1 -= header.step;
            found = self.list(&header.body)?;
        }
        self.open.pop();
        Ok(found)
    }

    fn value(&mut self, expr: &Expr) -> Result<i128, Unknown> {
        self.steps += 1;
        let mut closed = expr.clone();
        closed.rewrite(&mut |part| {
            let known = self.open.iter().rfind(|(id, _)| part.kind == ExprKind::Control(*id));
            known.map(|&(_, value)| part.kind = ExprKind::Int(value)).is_some()
        });
        closed.constant(self.kernel).filter(|_| self.steps < MAX_STEPS).ok_or(Unknown)
    }
}
