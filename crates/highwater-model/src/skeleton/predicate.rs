//! The part of a condition that control decides.

use crate::{BinaryOp, Expr, ExprKind, Kernel, Type, UnaryOp};

/// A Boolean function of control expressions, evaluated from left to right as far as needed.
#[derive(Clone, Debug)]
pub enum Predicate<'k> {
    /// Always holds.
    Always,
    /// Holds where the expression's truth equals the flag.
    Is(&'k Expr, bool),
    /// Holds where both do.
    Both(Box<[Predicate<'k>; 2]>),
    /// Holds where either does.
    Either(Box<[Predicate<'k>; 2]>),
}

impl<'k> Predicate<'k> {
    /// Holds wherever some data could give `condition` the truth `wanted`.
    pub(crate) fn possibly(kernel: &Kernel, condition: &'k Expr, wanted: bool) -> Self {
        if condition.is_control(kernel) {
            return Self::Is(condition, wanted);
        }
        let possibly = |operand: &'k Expr, wanted: bool| Self::possibly(kernel, operand, wanted);
        match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => possibly(operand, !wanted),
            ExprKind::Cast { operand, .. } if condition.ty == Type::Bool => {
                possibly(operand, wanted)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (left, right) = (possibly(left, wanted), possibly(right, wanted));
                if (*op == BinaryOp::And) == wanted { left.and(right) } else { left.or(right) }
            }
            _ => Self::Always,
        }
    }

    /// Whether this is [`Predicate::Always`].
    pub fn is_always(&self) -> bool {
        matches!(self, Self::Always)
    }

    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Always, only) | (only, Self::Always) => only,
            (left, right) => Self::Both(Box::new([left, right])),
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Always, _) | (_, Self::Always) => Self::Always,
            (left, right) => Self::Either(Box::new([left, right])),
        }
    }
}
