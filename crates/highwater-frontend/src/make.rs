//! Builds model expressions with C's conversions written out.

use highwater_model::{
    BinaryOp, ControlId, Expr, ExprKind, Kernel, Place, SizeId, Span, Statement, StatementKind,
    Type, UnaryOp, VariableId,
};

/// The type of offsets into arrays.
pub const OFFSET: Type = Type::LONG_LONG;

pub fn int(value: i128, ty: Type, span: Span) -> Expr {
    Expr::new(ExprKind::Int(value), ty, span)
}

pub fn control(id: ControlId, ty: Type, span: Span) -> Expr {
    Expr::new(ExprKind::Control(id), ty, span)
}

pub fn load_scalar(variable: VariableId, ty: Type, span: Span) -> Expr {
    Expr::new(ExprKind::Load(Place::new(variable, Vec::new(), span)), ty, span)
}

pub fn assign(target: Place, ty: Type, value: Expr, span: Span) -> Expr {
    let value = Box::new(convert(value, ty));
    Expr::new(ExprKind::Assign { target, op: None, value }, ty, span)
}

pub fn operation(expr: Expr) -> Statement {
    let span = expr.span;
    Statement::new(StatementKind::Operation(expr), span)
}

pub fn branch(
    condition: Expr,
    then: Vec<Statement>,
    otherwise: Vec<Statement>,
    span: Span,
) -> Statement {
    Statement::new(StatementKind::If { condition, then, otherwise }, span)
}

pub fn as_int(expr: &Expr) -> Option<i128> {
    if let ExprKind::Int(value) = expr.kind { Some(value) } else { None }
}

pub fn is_integer(ty: Type) -> bool {
    matches!(ty, Type::Bool | Type::Int { .. })
}

/// Whether every value of `inner` is one of `outer`.
pub fn holds(outer: Type, inner: Type) -> bool {
    outer.range().zip(inner.range()).is_some_and(|(a, b)| a.0 <= b.0 && b.1 <= a.1)
}

/// An implicit conversion.
pub fn convert(expr: Expr, ty: Type) -> Expr {
    if expr.ty == ty {
        return expr;
    }
    let span = expr.span;
    let same =
        as_int(&expr).filter(|&value| expr.spelling.is_none() && ty.convert(value) == Some(value));
    if let Some(value) = same {
        return int(value, ty, span);
    }
    Expr::new(ExprKind::Cast { operand: Box::new(expr), written: None }, ty, span)
}

pub fn unary(op: UnaryOp, operand: Expr, span: Span) -> Expr {
    let ty = if op == UnaryOp::Not { Type::INT } else { operand.ty.promoted() };
    let operand = if op == UnaryOp::Not { operand } else { convert(operand, ty) };
    Expr::new(ExprKind::Unary(op, Box::new(operand)), ty, span)
}

pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    let span = if left.span.is_known() { left.span } else { right.span };
    let common = left.ty.common(right.ty);
    let (left_type, right_type, ty) = match op {
        BinaryOp::And | BinaryOp::Or => (left.ty, right.ty, Type::INT),
        BinaryOp::Comma => (left.ty, right.ty, right.ty),
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
            (left.ty.promoted(), right.ty.promoted(), left.ty.promoted())
        }
        _ if op.is_comparison() => (common, common, Type::INT),
        // A real operand of a complex operation stays real.
        _ if matches!(common, Type::Opaque { .. }) => (left.ty, right.ty, common),
        _ => (common, common, common),
    };
    let (left, right) = (convert(left, left_type), convert(right, right_type));
    Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty, span)
}

/// `left op constant`.
pub fn binary_with(op: BinaryOp, left: Expr, constant: i128) -> Expr {
    let fits = Type::INT.convert(constant) == Some(constant);
    let right = int(constant, if fits { Type::INT } else { OFFSET }, left.span);
    binary(op, left, right)
}

pub fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    let (ty, span) = (then.ty.common(otherwise.ty), condition.span);
    let arms = (Box::new(convert(then, ty)), Box::new(convert(otherwise, ty)));
    Expr::new(ExprKind::Select(Box::new(condition), arms.0, arms.1), ty, span)
}

/// A condition with the opposite truth.
pub fn negation(condition: Expr) -> Expr {
    use BinaryOp::{And, Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual, Or};
    let span = condition.span;
    if condition.spelling.is_some() {
        return unary(UnaryOp::Not, condition, span);
    }
    let flipped = match condition.kind {
        ExprKind::Int(value) => int((value == 0).into(), Type::INT, span),
        ExprKind::Unary(UnaryOp::Not, operand) => *operand,
        ExprKind::Binary(op @ (And | Or), left, right) => {
            binary(if op == And { Or } else { And }, negation(*left), negation(*right))
        }
        ExprKind::Binary(op, left, right) if op.is_comparison() && is_integer(left.ty) => {
            let opposite = match op {
                Less => GreaterEqual,
                LessEqual => Greater,
                Greater => LessEqual,
                GreaterEqual => Less,
                Equal => NotEqual,
                _ => Equal,
            };
            binary(opposite, *left, *right)
        }
        _ => unary(UnaryOp::Not, condition, span),
    };
    located(flipped, span)
}

/// A condition that holds where both do.
pub fn both(left: Expr, right: Expr) -> Expr {
    match (as_int(&left), as_int(&right)) {
        (Some(0), _) | (None, Some(1)) => left,
        (Some(_), _) => right,
        _ => binary(BinaryOp::And, left, right),
    }
}

/// A condition that holds where either does.
pub fn either(left: Expr, right: Expr) -> Expr {
    match (as_int(&left), as_int(&right)) {
        (Some(0), _) => right,
        (Some(_), _) | (_, Some(0)) => left,
        _ => binary(BinaryOp::Or, left, right),
    }
}

/// The sum of two offsets, which cannot wrap.
pub fn add_offsets(left: Expr, right: Expr) -> Expr {
    match (as_int(&left), as_int(&right)) {
        (Some(0), _) => right,
        (_, Some(0)) => left,
        (Some(a), Some(b)) if OFFSET.convert(a + b) == Some(a + b) => int(a + b, OFFSET, left.span),
        _ => binary(BinaryOp::Add, convert(left, OFFSET), convert(right, OFFSET)),
    }
}

/// The product of two offsets, which cannot wrap.
pub fn multiply_offsets(left: Expr, right: Expr) -> Expr {
    match (as_int(&left), as_int(&right)) {
        (Some(1), _) => right,
        (Some(0), _) if !has_effects(&right) => left,
        (_, Some(1)) => left,
        _ => binary(BinaryOp::Multiply, convert(left, OFFSET), convert(right, OFFSET)),
    }
}

pub fn has_effects(expr: &Expr) -> bool {
    expr.any(&mut |part| {
        matches!(
            part.kind,
            ExprKind::Assign { .. }
                | ExprKind::Increment { .. }
                | ExprKind::Call { pure: false, .. }
        )
    })
}

/// Whether `expr` is made of constants and sizes alone.
pub fn is_fixed(expr: &Expr) -> bool {
    !expr.any(&mut |part| {
        part.place().is_some() || matches!(part.kind, ExprKind::Control(_) | ExprKind::Call { .. })
    })
}

pub fn sizes_in(expr: &Expr) -> Vec<SizeId> {
    let mut sizes = Vec::new();
    expr.any(&mut |part| {
        if let ExprKind::Size(size) = part.kind {
            sizes.push(size);
        }
        false
    });
    sizes
}

/// The value of `expr`, after which the kernel holds only for the present values of its sizes.
pub fn pinned_value(kernel: &mut Kernel, expr: &Expr) -> Option<i128> {
    let value = expr.constant(kernel)?;
    sizes_in(expr).into_iter().for_each(|size| kernel[size].pinned = true);
    Some(value)
}

/// The lists of statements directly inside `statement`.
pub fn bodies_mut(statement: &mut Statement) -> Vec<&mut Vec<Statement>> {
    match &mut statement.kind {
        StatementKind::For(header) => vec![&mut header.body],
        StatementKind::While { body, .. } | StatementKind::Block(_, body) => vec![body],
        StatementKind::If { then, otherwise, .. } => vec![then, otherwise],
        _ => Vec::new(),
    }
}

pub fn place_mut(expr: &mut Expr) -> Option<&mut Place> {
    match &mut expr.kind {
        ExprKind::Load(place)
        | ExprKind::Assign { target: place, .. }
        | ExprKind::Increment { target: place, .. }
        | ExprKind::Address { place, .. } => Some(place),
        _ => None,
    }
}

/// Calls `visit` on every expression in and below `body`, and on all their parts.
pub fn each_expr(body: &[Statement], visit: &mut impl FnMut(&Expr)) {
    for statement in body {
        statement.walk(&mut |inner| {
            for expr in inner.expressions() {
                expr.any(&mut |part| {
                    visit(part);
                    false
                });
            }
        });
    }
}

/// `expr`, as written at `span`.
pub fn located(mut expr: Expr, span: Span) -> Expr {
    expr.span = span;
    expr
}
