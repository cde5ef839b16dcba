//! Translates `if`, `switch`, and the operators that evaluate an operand only sometimes.

use highwater_model::{BinaryOp, Expr, Span, Statement, Type, UnaryOp};

use super::expressions::Value;
use super::slots::Aims;
use super::{Fault, Jump, Lowering, Result, refuse};
use crate::make;
use crate::syntax::ast::{self, StatementKind as Syntax};

/// How many arms a `switch` may have. Each adds a level of nesting.
const MAX_ARMS: usize = 1024;

impl<'a> Lowering<'_, 'a> {
    /// Runs `lower` for a path that starts with `aims`, and returns its statements and last aims.
    pub(super) fn arm<T>(
        &mut self,
        aims: &Aims,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Vec<Statement>, T, Aims)> {
        self.aims = aims.clone();
        self.branches += 1;
        let arm = self.collect(lower);
        self.branches -= 1;
        arm.map(|(statements, result)| (statements, result, self.aims.clone()))
    }

    pub(super) fn if_statement(
        &mut self,
        condition: &ast::Expr<'a>,
        arms: [Option<&ast::Statement<'a>>; 2],
        span: Span,
    ) -> Result<()> {
        let condition = self.full(condition, Self::truth)?;
        let (before, literal) = (self.aims.clone(), literal_truth(&condition));
        let lower = |this: &mut Self, taken: bool| {
            let arm = arms[usize::from(!taken)].filter(|_| literal != Some(!taken));
            this.arm(&before, |this| {
                this.aims.is_unreachable |= literal == Some(!taken);
                this.scoped(|this| this.statements(arm.map_or(&[], std::slice::from_ref)));
                Ok(())
            })
        };
        let ((then, (), after), (otherwise, (), _)) = (lower(self, true)?, lower(self, false)?);
        self.join(after);
        match literal {
            Some(_) => self.out.extend(then.into_iter().chain(otherwise)),
            None => self.out.push(make::branch(condition, then, otherwise, span)),
        }
        Ok(())
    }

    pub(super) fn logical(
        &mut self,
        op: BinaryOp,
        left: &ast::Expr<'a>,
        right: &ast::Expr<'a>,
        span: Span,
    ) -> Result<Expr> {
        let left = self.truth(left)?;
        let decides = op == BinaryOp::Or;
        if literal_truth(&left) == Some(decides) {
            self.respelled += 1;
            return Ok(make::int(decides.into(), Type::INT, span));
        }
        let before = self.aims.clone();
        let (mut statements, right, _) = self.arm(&before, |this| this.truth(right))?;
        self.join(before);
        if statements.is_empty() {
            return Ok(make::binary(op, left, right));
        }
        // Neither C89 nor C++ has a `_Bool`.
        let result = self.temporary("truth", Type::Int { bits: 8, signed: false }, span);
        let is_truth =
            matches!(right.kind, highwater_model::ExprKind::Binary(op, ..) if op.is_comparison());
        let right = if is_truth { right } else { make::binary_with(BinaryOp::NotEqual, right, 0) };
        statements.extend(
            self.collect(|this| {
                this.store(result, right, span);
                Ok(())
            })?
            .0,
        );
        let (decided, ()) = self.collect(|this| {
            this.store(result, make::int(decides.into(), Type::INT, span), span);
            Ok(())
        })?;
        let arms = if decides { (decided, statements) } else { (statements, decided) };
        self.out.push(make::branch(left, arms.0, arms.1, span));
        Ok(make::convert(self.load(result, span), Type::INT))
    }

    pub(super) fn select(
        &mut self,
        condition: &ast::Expr<'a>,
        arms: [&ast::Expr<'a>; 2],
        span: Span,
    ) -> Result<Value> {
        let condition = self.truth(condition)?;
        let before = self.aims.clone();
        let lower = |this: &mut Self, arm| match this.arm(&before, |this| this.value(arm)) {
            Err(Fault::NullAccess(_)) => Ok((Vec::new(), None, before.clone())),
            other => other.map(|(statements, value, aims)| (statements, Some(value), aims)),
        };
        let (then, otherwise) = (lower(self, arms[0])?, lower(self, arms[1])?);
        self.join(then.2.clone());
        let (a, b) = match (then.1, otherwise.1) {
            (Some(a), Some(b)) => (a, b),
            (Some(only), None) | (None, Some(only)) => {
                self.respelled += 1;
                self.out.extend(then.0.into_iter().chain(otherwise.0));
                return Ok(only);
            }
            (None, None) => return Err(Fault::NullAccess(span)),
        };
        let is_plain = then.0.is_empty() && otherwise.0.is_empty();
        let ty = match (&a, &b) {
            (Value::Number(a), Value::Number(b)) | (Value::Foreign(a), Value::Foreign(b))
                if is_plain =>
            {
                let chosen = make::located(make::select(condition, a.clone(), b.clone()), span);
                return Ok(
                    if matches!(chosen.ty, Type::Opaque { .. })
                        && make::is_fixed(a)
                        && a.ty == self.platform.pointer_type()
                    {
                        Value::Foreign(chosen)
                    } else {
                        Value::Number(chosen)
                    },
                );
            }
            (Value::Number(a), Value::Number(b)) => super::types::CType::number(a.ty.common(b.ty)),
            (Value::Void, _) | (_, Value::Void) => self.value_type(&Value::Void),
            (Value::Number(_) | Value::Null, other) | (other, _) => self.value_type(other),
        };
        let result = self.result_object("chosen", ty, arms[0].tokens.first - 1)?;
        let finish =
            |this: &mut Self, mut statements: Vec<Statement>, value: Value, aims: &Aims| {
                let (last, (), after) = this.arm(aims, |this| this.deliver(result, value, span))?;
                statements.extend(last);
                Result::Ok((statements, after))
            };
        let ((then, after), (otherwise, _)) =
            (finish(self, then.0, a, &then.2)?, finish(self, otherwise.0, b, &otherwise.2)?);
        self.join(after);
        self.out.push(make::branch(condition, then, otherwise, span));
        self.delivered(result, span)
    }

    /// A chain of `if`s, in which each arm has its own copy of what it falls through to.
    pub(super) fn switch(
        &mut self,
        selector: &ast::Expr<'a>,
        body: &ast::Statement<'a>,
        span: Span,
    ) -> Result<()> {
        let selector = self.full(selector, Self::integer)?;
        let ty = selector.ty.promoted();
        let selector = make::convert(self.repeatable(selector), ty);
        let list = match &body.kind {
            Syntax::Compound(list) => &list[..],
            _ => std::slice::from_ref(body),
        };
        let is_case = |index: usize| matches!(list[index].kind, Syntax::Case(_));
        let starts: Vec<_> =
            (0..list.len()).filter(|&at| is_case(at) && (at == 0 || !is_case(at - 1))).collect();
        if starts.len() > MAX_ARMS {
            return refuse(
                format!("this `switch` has more than {MAX_ARMS} arms"),
                span,
                "use a table",
            );
        }
        self.block(Jump::Break, span, |this| {
            let before = this.aims.clone();
            let (mut after, mut arms, mut chain) = (before.clone(), Vec::new(), Vec::new());
            for start in starts {
                let first = (start..list.len()).find(|&at| !is_case(at)).unwrap_or(list.len());
                let condition = this.case_condition(&list[start..first], &selector)?;
                let (statements, (), _) =
                    this.arm(&before, |this| this.scoped(|this| this.case_body(list, first)))?;
                this.join(after);
                after = this.aims.clone();
                match condition {
                    Some(condition) => arms.push((condition, statements)),
                    None => chain = statements,
                }
            }
            for (condition, statements) in arms.into_iter().rev() {
                chain = vec![make::branch(condition, statements, chain, span)];
            }
            this.out.extend(chain);
            Ok(())
        })
    }

    /// When the labels apply, or `None` if `default` is among them.
    fn case_condition(
        &mut self,
        labels: &[ast::Statement<'a>],
        selector: &Expr,
    ) -> Result<Option<Expr>> {
        let mut tests = Vec::new();
        for label in labels {
            let Syntax::Case(Some((low, high))) = &label.kind else { return Ok(None) };
            let mut test = |op, bound| {
                let bound = make::convert(self.integer(bound)?, selector.ty);
                Result::Ok(make::binary(op, selector.clone(), bound))
            };
            tests.push(match high {
                Some(high) => {
                    make::both(test(BinaryOp::GreaterEqual, low)?, test(BinaryOp::LessEqual, high)?)
                }
                None => test(BinaryOp::Equal, low)?,
            });
        }
        // Paired up, so that the depth grows with the logarithm of their number.
        while tests.len() > 1 {
            tests = tests
                .chunks(2)
                .filter_map(|pair| pair.iter().cloned().reduce(make::either))
                .collect();
        }
        Ok(tests.pop())
    }

    fn case_body(&mut self, list: &[ast::Statement<'a>], first: usize) -> Result<()> {
        for skipped in &list[..first] {
            if let Syntax::Declaration(declaration, _) = &skipped.kind {
                self.local_declaration(declaration, &[])?;
            }
        }
        for run in list[first..].split(|statement| matches!(statement.kind, Syntax::Case(_))) {
            self.statements(run);
            if self.aims.is_unreachable {
                break;
            }
        }
        Ok(())
    }
}

/// The truth of a condition that has no name in it, such as a test of a pointer.
fn literal_truth(condition: &Expr) -> Option<bool> {
    match &condition.kind {
        highwater_model::ExprKind::Unary(UnaryOp::Not, operand) => {
            literal_truth(operand).map(|truth| !truth)
        }
        _ => {
            make::as_int(condition).filter(|_| condition.spelling.is_none()).map(|value| value != 0)
        }
    }
}
