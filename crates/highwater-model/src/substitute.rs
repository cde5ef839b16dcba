//! Puts one variable in the place of another, and values in the place of iterators.

use crate::pragma::Operand;
use crate::{
    BinaryOp, ControlId, Expr, ExprKind, Integer, Statement, StatementKind, Type, UnaryOp,
    VariableId,
};

impl Statement {
    /// Makes each access, declaration and pragma that names `from` name `to`.
    pub fn redirect(&mut self, from: VariableId, to: VariableId) {
        self.rewrite(&mut |part| {
            part.place_mut()
                .filter(|place| place.variable == from)
                .map(|place| place.variable = to)
                .is_some()
        });
        self.walk_mut(&mut |inner| {
            if inner.kind == StatementKind::Declare(from) {
                inner.kind = StatementKind::Declare(to);
            }
            if let Some(pragma) = &mut inner.pragma {
                let (from, to) = (Operand::Variable(from), Operand::Variable(to));
                pragma.replace_operands(|operand| vec![if operand == from { to } else { operand }]);
            }
        });
    }

    /// Replaces each of some control scalars by a value, all at once.
    pub fn substitute(&mut self, values: &[(ControlId, Integer)]) {
        let mut is_below = false;
        self.rewrite(&mut |part| {
            if let ExprKind::Control(control) = part.kind
                && let Some((_, value)) = values.iter().find(|(own, _)| *own == control)
            {
                let value = Expr { span: part.span, ..value.clone().into_type(part.ty) };
                let is_new = value.kind != part.kind;
                if is_new {
                    (*part, is_below) = (value, true);
                }
                return is_new;
            }
            is_below && part.spelling.is_none() && tidy(part)
        });
    }
}

/// Collects like terms of a signed sum, if that shortens it.
fn tidy(sum: &mut Expr) -> bool {
    let (mut terms, mut constant, mut leaves) = (Vec::new(), 0, 0);
    let is_signed = sum.ty == Type::INT || sum.ty == Type::LONG_LONG;
    if !is_signed || collect(sum, 1, &mut terms, &mut constant, &mut leaves).is_none() {
        return false;
    }
    terms.retain(|(_, factor)| *factor != 0);
    let fits = |value: i128| sum.ty.convert(value) == Some(value);
    if terms.len() + usize::from(constant != 0 || terms.is_empty()) >= leaves
        || !fits(constant)
        || !terms.iter().all(|term| fits(term.1))
    {
        return false;
    }
    let terms = terms
        .into_iter()
        .map(|(term, factor)| (Integer::new(term.clone(), Default::default()), factor));
    *sum = Expr { span: sum.span, ..Integer::sum(terms, constant).into_type(sum.ty) };
    true
}

/// Adds `factor * expr`, unless it has a part that is not control.
fn collect<'e>(
    expr: &'e Expr,
    factor: i128,
    terms: &mut Vec<(&'e Expr, i128)>,
    constant: &mut i128,
    leaves: &mut usize,
) -> Option<()> {
    let mut add = |operand: &'e Expr, own: i128| {
        collect(operand, factor.checked_mul(own)?, terms, constant, leaves)
    };
    let literal = |operand: &Expr| match operand.kind {
        ExprKind::Int(value) if operand.spelling.is_none() => Some(value),
        _ => None,
    };
    match &expr.kind {
        _ if expr.spelling.is_some() => {}
        ExprKind::Int(value) => {
            *leaves += 1;
            *constant = constant.checked_add(value.checked_mul(factor)?)?;
            return Some(());
        }
        ExprKind::Unary(UnaryOp::Negate, operand) => return add(operand, -1),
        ExprKind::Binary(BinaryOp::Add, left, right) => return add(left, 1).and(add(right, 1)),
        ExprKind::Binary(BinaryOp::Subtract, left, right) => {
            return add(left, 1).and(add(right, -1));
        }
        ExprKind::Binary(BinaryOp::Multiply, left, right) => {
            if let Some((operand, own)) =
                literal(left).map(|own| (right, own)).or(literal(right).map(|own| (left, own)))
            {
                return add(operand, own);
            }
        }
        _ => {}
    }
    if expr.any(&mut |part| part.place().is_some() || matches!(part.kind, ExprKind::Call { .. })) {
        return None;
    }
    *leaves += 1;
    match terms.iter_mut().find(|(known, _)| known.same_as(expr)) {
        Some((_, own)) => *own = own.checked_add(factor)?,
        None => terms.push((expr, factor)),
    }
    Some(())
}
