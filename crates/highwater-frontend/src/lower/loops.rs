//! Translates loops, all into `While`.

use highwater_model::{BinaryOp, Expr, Span, Statement, StatementKind, Type};

use super::{Jump, Lowering, Result};
use crate::make;
use crate::syntax::ast::{self, ExprKind};

/// The parts of a loop, after its start.
#[derive(Clone, Copy)]
pub struct Loop<'s, 'a> {
    pub before: Option<&'s ast::Expr<'a>>,
    pub body: &'s ast::Statement<'a>,
    pub step: Option<&'s ast::Expr<'a>>,
    /// The condition of a `do`.
    pub after: Option<&'s ast::Expr<'a>>,
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn repeat(&mut self, parts: Loop<'_, 'a>, span: Span) -> Result<()> {
        self.looping(Jump::Break, span, |this| this.iteration(parts, span))
    }

    /// A loop that `exit` leaves. `iteration` emits its body, and returns its condition.
    pub(super) fn looping(
        &mut self,
        exit: Jump<'a>,
        span: Span,
        mut iteration: impl FnMut(&mut Self) -> Result<Expr>,
    ) -> Result<()> {
        self.block(exit, span, |this| {
            let first_node = this.nodes.len();
            loop {
                let at_start = this.aims.clone();
                (this.branches, this.loops) = (this.branches + 1, this.loops + 1);
                let pass = this.collect(&mut iteration);
                (this.branches, this.loops) = (this.branches - 1, this.loops - 1);
                let (body, condition) = pass?;
                // A pointer that the body aims elsewhere needs another pass, with both aims.
                this.forget_locals_from(first_node);
                this.join(at_start.clone());
                let after = this.present_aims();
                this.aims = at_start;
                if after == this.present_aims() || after.is_unreachable {
                    this.emit(StatementKind::While { condition, body }, span);
                    return Ok(());
                }
                this.aims = after;
            }
        })
    }

    /// Emits one iteration, and returns the part of the condition that needs no statements.
    fn iteration(&mut self, parts: Loop<'_, 'a>, span: Span) -> Result<Expr> {
        let mut header =
            make::int(1, Type::INT, parts.before.map_or(span, |own| self.span(own.tokens)));
        let mut conjuncts = Vec::new();
        parts.before.into_iter().for_each(|condition| split_conjunction(condition, &mut conjuncts));
        for (position, conjunct) in conjuncts.into_iter().enumerate() {
            self.leave_unless(conjunct)?;
            if let (0, [Statement { kind: StatementKind::If { condition, then, otherwise }, .. }]) =
                (position, &self.out[..])
                && matches!(otherwise[..], [Statement { kind: StatementKind::Exit(_), .. }])
                && then.is_empty()
            {
                header = condition.clone();
                self.out.clear();
            }
        }
        self.block(Jump::Continue, span, |this| {
            this.scoped(|this| this.statements(std::slice::from_ref(parts.body)));
            Ok(())
        })?;
        if let Some(step) = parts.step {
            self.for_each_aim(span, &mut |this| this.full(step, Self::effects))?;
        }
        let mut conjuncts = Vec::new();
        parts.after.into_iter().for_each(|condition| split_conjunction(condition, &mut conjuncts));
        conjuncts.into_iter().try_for_each(|conjunct| self.leave_unless(conjunct))?;
        Ok(header)
    }

    fn leave_unless(&mut self, condition: &ast::Expr<'a>) -> Result<()> {
        let span = self.span(condition.tokens);
        self.for_each_aim(span, &mut |this| {
            let hoists = std::mem::replace(&mut this.hoists, true);
            let truth = this.full(condition, Self::truth);
            this.hoists = hoists;
            let (truth, aims) = (truth?, this.aims.clone());
            let (exit, ()) = this.collect(|this| this.jump(Jump::Break, span))?;
            if make::as_int(&truth) == Some(0) {
                this.out.extend(exit);
            } else {
                this.aims = aims;
                this.out.push(make::branch(truth, Vec::new(), exit, span));
            }
            Ok(())
        })
    }

    /// Emits a loop over `0..count`, or the same backwards.
    pub(super) fn counted(
        &mut self,
        count: Expr,
        backwards: bool,
        span: Span,
        lower: impl FnOnce(&mut Self, Expr) -> Result<()>,
    ) -> Result<()> {
        let ty = if make::holds(Type::INT, count.ty) { Type::INT } else { make::OFFSET };
        let (count, counter) = (make::convert(count, ty), self.temporary("k", ty, span));
        let (index, zero) = (self.load(counter, span), make::int(0, ty, span));
        let (start, condition, step) = if backwards {
            let condition = make::binary(BinaryOp::GreaterEqual, index.clone(), zero);
            (make::binary_with(BinaryOp::Subtract, count, 1), condition, BinaryOp::Subtract)
        } else {
            (zero, make::binary(BinaryOp::Less, index.clone(), count), BinaryOp::Add)
        };
        self.store(counter, start, span);
        let (body, ()) = self.collect(|this| {
            lower(this, index.clone())?;
            this.store(counter, make::binary_with(step, index, 1), span);
            Ok(())
        })?;
        self.emit(StatementKind::While { condition, body }, span);
        Ok(())
    }
}

fn split_conjunction<'s, 'a>(condition: &'s ast::Expr<'a>, conjuncts: &mut Vec<&'s ast::Expr<'a>>) {
    match &condition.without_parentheses().kind {
        ExprKind::Binary(BinaryOp::And, left, right) => {
            split_conjunction(left, conjuncts);
            split_conjunction(right, conjuncts);
        }
        _ => conjuncts.push(condition),
    }
}
