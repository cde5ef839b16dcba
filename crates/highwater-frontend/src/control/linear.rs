//! Control expressions as sums, and their simplification.

use highwater_model::{BinaryOp, ControlId, Expr, ExprKind, Span, Sum, Type, UnaryOp};

use crate::make;

/// A [`Sum`] that can be changed, and written as C again.
#[derive(Clone, Default)]
pub struct Linear {
    pub terms: Vec<(Expr, i128)>,
    pub constant: i128,
}

pub fn bits(ty: Type) -> u32 {
    if ty == Type::Bool { 1 } else { 8 * ty.bytes() }
}

/// Whether values of `ty` are taken never to wrap, also when they are stored.
pub fn is_exact(ty: Type) -> bool {
    !ty.wraps() && bits(ty) >= 32
}

impl Linear {
    /// A sum that equals `expr`, modulo 2 to the `modulus` if that is given.
    pub fn of(expr: &Expr, modulus: Option<u32>) -> Option<Self> {
        let Sum { terms, constant, .. } = Sum::of_text(expr, modulus)?;
        let terms = terms.into_iter().map(|(term, factor)| (term.clone(), factor));
        Some(Self { terms: terms.collect(), constant })
    }

    /// Removes the term of `control`, and returns its factor.
    pub fn take(&mut self, control: ControlId) -> i128 {
        let position =
            self.terms.iter().position(|(term, _)| term.kind == ExprKind::Control(control));
        position.map_or(0, |position| self.terms.remove(position).1)
    }

    /// The sum, computed in `ty`.
    pub fn build(mut self, ty: Type, span: Span) -> Option<Expr> {
        let constant = |value: i128| {
            ty.convert(value).filter(|&own| own == value).map(|own| make::int(own, ty, span))
        };
        self.terms.sort_by_key(|(_, factor)| *factor < 0);
        let mut parts = Vec::with_capacity(self.terms.len() + 1);
        for (term, factor) in self.terms {
            let term = make::convert(term, ty);
            let size = factor.checked_abs()?;
            parts.push((
                if size == 1 {
                    term
                } else {
                    make::binary(BinaryOp::Multiply, constant(size)?, term)
                },
                factor < 0,
            ));
        }
        if parts.is_empty() {
            return if ty.wraps() {
                constant(ty.convert(self.constant)?)
            } else {
                constant(self.constant)
            };
        }
        if self.constant != 0 {
            let position = if parts[0].1 && self.constant > 0 { 0 } else { parts.len() };
            parts.insert(position, (constant(self.constant.checked_abs()?)?, self.constant < 0));
        }
        let sum =
            parts.into_iter().fold(None, |sum, (part, is_negative)| match (sum, is_negative) {
                (None, false) => Some(part),
                (None, true) => Some(make::unary(UnaryOp::Negate, part, span)),
                (Some(sum), _) => Some(make::binary(
                    if is_negative { BinaryOp::Subtract } else { BinaryOp::Add },
                    sum,
                    part,
                )),
            });
        sum.map(|sum| make::located(sum, span))
    }
}

/// Whether `expr` is made of integers, sizes, control scalars and operators alone.
pub fn is_arithmetic(expr: &Expr) -> bool {
    !expr.any(&mut |part| {
        part.ty.range().is_none()
            || part.place().is_some()
            || matches!(part.kind, ExprKind::Call { .. })
    })
}

/// Simplifies the outermost operator of `expr`.
fn fold(expr: &Expr) -> Option<Expr> {
    let (ty, span) = (expr.ty, expr.span);
    let constant =
        |value: i128| (ty.convert(value) == Some(value)).then(|| make::int(value, ty, span));
    let truth = |operand: &Expr| match &operand.kind {
        ExprKind::Binary(op, ..)
            if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) =>
        {
            operand.clone()
        }
        _ => make::binary_with(BinaryOp::NotEqual, operand.clone(), 0),
    };
    match &expr.kind {
        ExprKind::Cast { operand, .. } => match make::as_int(operand) {
            Some(value) => constant(ty.convert(value)?),
            None if operand.ty == ty => Some((**operand).clone()),
            None => match &operand.kind {
                ExprKind::Cast { operand: inner, .. }
                    if make::holds(operand.ty, inner.ty) && ty.range().is_some() =>
                {
                    Some(make::convert((**inner).clone(), ty))
                }
                _ => None,
            },
        },
        ExprKind::Select(condition, then, otherwise) => Some(if make::as_int(condition)? != 0 {
            (**then).clone()
        } else {
            (**otherwise).clone()
        }),
        ExprKind::Unary(op, operand) if make::as_int(operand).is_some() => {
            constant(op.apply(make::as_int(operand)?, ty)?)
        }
        ExprKind::Binary(op, left, right) => match (op, make::as_int(left), make::as_int(right)) {
            (_, Some(left), Some(right)) => constant(op.apply(left, right, ty)?),
            (BinaryOp::And, Some(0), _) => constant(0),
            (BinaryOp::Or, Some(0), _) | (BinaryOp::And, Some(_), _)
                if right.ty.range().is_some() =>
            {
                Some(truth(right))
            }
            (BinaryOp::Or, Some(value), _) if value != 0 => constant(1),
            (BinaryOp::Divide, _, Some(1))
            | (BinaryOp::ShiftLeft | BinaryOp::ShiftRight, _, Some(0)) => Some((**left).clone()),
            (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, ..)
                if is_arithmetic(expr) =>
            {
                Linear::of(expr, ty.wraps().then(|| bits(ty)))?.build(ty, span)
            }
            _ => None,
        },
        _ => None,
    }
}

/// `expr` with every part simplified.
pub fn simplified(mut expr: Expr) -> Expr {
    expr.rewrite(&mut |part| {
        fold(part).filter(|_| part.spelling.is_none()).map(|simpler| *part = simpler).is_some()
    });
    expr
}

/// What takes the place of a control scalar.
pub enum Replacement {
    /// The same name in C, so that spellings still hold.
    Alias(ControlId),
    Value(Expr),
}

/// Replaces control scalars in `expr`, and simplifies the parts that this changes.
pub fn substitute(expr: &mut Expr, replacement: &mut impl FnMut(ControlId) -> Option<Replacement>) {
    let mut changes = Vec::new();
    expr.rewrite(&mut |part| {
        let mut is_changed = false;
        part.for_each_operand(|_| is_changed |= changes.pop().unwrap_or(false));
        if let ExprKind::Control(control) = part.kind {
            match replacement(control) {
                Some(Replacement::Alias(other)) => part.kind = ExprKind::Control(other),
                Some(Replacement::Value(value)) => {
                    (*part, is_changed) = (make::located(value, part.span), true);
                }
                None => {}
            }
        } else if let Some(simpler) = is_changed.then(|| fold(part)).flatten() {
            *part = simpler;
        }
        changes.push(is_changed);
        is_changed
    });
}

pub fn mentions(expr: &Expr, test: &mut impl FnMut(ControlId) -> bool) -> bool {
    expr.any(&mut |part| matches!(part.kind, ExprKind::Control(control) if test(control)))
}
