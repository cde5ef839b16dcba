//! Where C leaves the order of an operation's reads and writes open.

use std::collections::HashSet;

use crate::{Expr, ExprKind, Kernel, Span};

impl Kernel {
    /// The spans of the operations in which C does not put every write after every read.
    pub fn unsequenced_operations(&self) -> HashSet<Span> {
        let mut unsequenced = HashSet::new();
        self.walk(|statement| {
            for expr in statement.expressions().filter(|expr| !writes_last(expr)) {
                unsequenced.extend([statement.span, expr.span]);
            }
        });
        unsequenced
    }
}

/// Whether `expr` writes nothing but the targets of a chain of plain assignments at its top.
fn writes_last(expr: &Expr) -> bool {
    let mut is_write = |part: &Expr| {
        matches!(
            part.kind,
            ExprKind::Assign { .. } | ExprKind::Increment { .. } | ExprKind::Address { .. }
        )
    };
    let mut is_load = |part: &Expr| matches!(part.kind, ExprKind::Load(_));
    match &expr.kind {
        ExprKind::Assign { target, value, op } if value.any(&mut is_write) => {
            op.is_none()
                && writes_last(value)
                && !target.subscripts.iter().any(|at| at.any(&mut is_load))
        }
        ExprKind::Cast { operand, .. } => writes_last(operand),
        _ => {
            let mut is_plain = !matches!(expr.kind, ExprKind::Address { .. });
            expr.for_each_operand(|operand| is_plain &= !operand.any(&mut is_write));
            is_plain
        }
    }
}
