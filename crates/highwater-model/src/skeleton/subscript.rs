//! The indices that a subscript can take when it depends on data.

use highwater_math::Interval;

use crate::{BinaryOp, Expr, ExprKind, Kernel, UnaryOp};

/// The indices that an access reaches in one dimension.
#[derive(Clone, Debug)]
pub enum Subscript<'k> {
    /// The value of a control expression.
    Exact(&'k Expr),
    /// Each `base + offset` that lies within the dimension's extent, where that is known.
    Spread {
        /// Control expressions with their factors, to be summed.
        base: Vec<(&'k Expr, i128)>,
        /// The offsets. They have both ends unless the extent is known.
        offsets: Interval,
    },
}

impl<'k> Subscript<'k> {
    /// The whole of a dimension.
    pub(super) fn any() -> Self {
        Self::Spread { base: Vec::new(), offsets: Interval::default() }
    }

    pub(super) fn of(kernel: &Kernel, index: &'k Expr) -> Self {
        if index.is_control(kernel) {
            return Self::Exact(index);
        }
        let mut base = Vec::new();
        let offsets = split(kernel, index, 1, &mut base);
        Self::Spread { base, offsets }
    }
}

/// Adds the control terms of `factor * index` to `base`, and bounds the rest.
fn split<'k>(
    kernel: &Kernel,
    index: &'k Expr,
    factor: i128,
    base: &mut Vec<(&'k Expr, i128)>,
) -> Interval {
    if index.is_control(kernel) {
        base.push((index, factor));
        return Interval::new(0, 0);
    }
    let is_signed = index.ty.range().is_some() && !index.ty.wraps();
    match &index.kind {
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) if is_signed => {
            let right_factor = if *op == BinaryOp::Add { factor } else { -factor };
            split(kernel, left, factor, base).plus(split(kernel, right, right_factor, base))
        }
        ExprKind::Cast { operand, .. } if type_range(index).contains(type_range(operand)) => {
            split(kernel, operand, factor, base)
        }
        _ => values(kernel, index).times(factor),
    }
}

fn type_range(expr: &Expr) -> Interval {
    expr.ty.range().map_or_else(Interval::default, |(low, high)| Interval::new(low, high))
}

/// Holds every value of `expr`, whatever the data and the control scalars are.
fn values(kernel: &Kernel, expr: &Expr) -> Interval {
    if expr.ty.range().is_none() {
        return Interval::default();
    }
    if let Some(value) = expr.constant(kernel) {
        return Interval::new(value, value);
    }
    let of = |operand: &Expr| values(kernel, operand);
    let unwrapped = match &expr.kind {
        ExprKind::Cast { operand, .. } => of(operand),
        ExprKind::Unary(UnaryOp::Not, _) => Interval::new(0, 1),
        ExprKind::Unary(UnaryOp::Negate, operand) => of(operand).times(-1),
        ExprKind::Binary(op, left, right) => binary_values(*op, of(left), of(right)),
        ExprKind::Select(condition, then, otherwise) => {
            let arm =
                |arm: &Expr, taken: bool| of(arm).intersect(implied(kernel, condition, taken, arm));
            arm(then, true).hull(arm(otherwise, false))
        }
        ExprKind::Load(place) => {
            let table = kernel[place.variable].values.as_deref().unwrap_or_default();
            Interval { low: table.iter().min().copied(), high: table.iter().max().copied() }
        }
        _ => Interval::default(),
    };
    if type_range(expr).contains(unwrapped) { unwrapped } else { type_range(expr) }
}

fn binary_values(op: BinaryOp, left: Interval, right: Interval) -> Interval {
    let natural = |range: Interval| range.high.filter(|_| range.low >= Some(0));
    let positive = right.single().filter(|&constant| constant > 0);
    let power = right.single().filter(|by| (0..64).contains(by)).map(|by| 1_i128 << by);
    let known = match op {
        BinaryOp::Add => Some(left.plus(right)),
        BinaryOp::Subtract => Some(left.plus(right.times(-1))),
        BinaryOp::Multiply => {
            right.ends().map(|(low, high)| left.times(low).hull(left.times(high)))
        }
        BinaryOp::Divide => left
            .ends()
            .zip(positive)
            .map(|((low, high), divisor)| Interval::new(low / divisor, high / divisor)),
        BinaryOp::Remainder => positive.map(|divisor| {
            Interval::new(if left.low >= Some(0) { 0 } else { 1 - divisor }, divisor - 1)
        }),
        BinaryOp::ShiftLeft => power.map(|power| left.times(power)),
        BinaryOp::ShiftRight => power.map(|power| left.floor_div(power)),
        BinaryOp::BitAnd => {
            natural(left).into_iter().chain(natural(right)).min().map(|mask| Interval::new(0, mask))
        }
        BinaryOp::BitOr | BinaryOp::BitXor => natural(left)
            .zip(natural(right))
            .map(|(a, b)| Interval::new(0, i128::MAX >> ((a | b).leading_zeros() - 1))),
        BinaryOp::Comma => Some(right),
        _ => Some(Interval::new(0, 1)),
    };
    known.unwrap_or_default()
}

/// What `condition` having the truth `taken` says of `value`, as in the clamp `x > 9 ? 9 : x`.
fn implied(kernel: &Kernel, condition: &Expr, taken: bool, value: &Expr) -> Interval {
    use BinaryOp::{Greater, GreaterEqual, Less, LessEqual};
    let ExprKind::Binary(op @ (Less | LessEqual | Greater | GreaterEqual), left, right) =
        &condition.kind
    else {
        return Interval::default();
    };
    let left_is_below = matches!(op, Less | LessEqual) == taken;
    let gap = i128::from(matches!(op, Less | Greater) == taken);
    for (side, other, is_below) in [(left, right, left_is_below), (right, left, !left_is_below)] {
        if let Some(limit) = other.constant(kernel).filter(|_| side.same_as(value)) {
            return if is_below {
                Interval::at_most(limit.saturating_sub(gap))
            } else {
                Interval::at_least(limit.saturating_add(gap))
            };
        }
    }
    // The clamp's other side may be tested in the arm itself: `x < 0 ? 0 : x > 9 ? 9 : x`.
    match &value.kind {
        ExprKind::Select(_, then, otherwise) => [then, otherwise]
            .map(|arm| values(kernel, arm).intersect(implied(kernel, condition, taken, arm)))
            .into_iter()
            .reduce(Interval::hull)
            .unwrap_or_default(),
        _ => Interval::default(),
    }
}
