//! How often a loop runs.

use highwater_model::{BinaryOp, ControlId, Expr, ExprKind, Kernel, Type, UnaryOp};

use super::linear::{self, Linear, bits, is_exact};
use crate::make::{self, OFFSET};

/// A scalar that each iteration changes by the same amount.
pub struct Induction {
    pub scalar: ControlId,
    pub stand_in: ControlId,
    pub ty: Type,
    /// Its value before the loop, if that is known.
    pub start: Option<Expr>,
    pub step: Expr,
}

impl Induction {
    /// The type in which its values are computed before they are stored.
    pub fn working_type(ty: Type) -> Type {
        if is_exact(ty) || bits(ty) == 64 { ty } else { OFFSET }
    }

    /// Its value after `count` iterations.
    pub fn after(&self, count: &Expr) -> Option<Expr> {
        let ty = Self::working_type(self.ty);
        let travelled =
            make::binary(BinaryOp::Multiply, self.step.clone(), make::convert(count.clone(), ty));
        let value = make::binary(BinaryOp::Add, make::convert(self.start.clone()?, ty), travelled);
        Some(linear::simplified(make::convert(value, self.ty)))
    }

    /// Its step, if the sizes give that a value that a loop's header can hold.
    pub fn constant_step(&self, kernel: &Kernel) -> Option<i128> {
        OFFSET
            .convert(self.step.constant(kernel)?)
            .filter(|step| *step != 0 && step.unsigned_abs() < 1 << 62)
    }
}

pub struct Trips {
    pub count: Expr,
    /// Whether the tested value may wrap on its way.
    pub may_wrap: bool,
    /// Whether the loop ends only on meeting its bound exactly.
    is_exact_hit: bool,
}

/// `moving op bound`, where only the left side changes.
struct Test<'e> {
    op: BinaryOp,
    moving: &'e Expr,
    bound: Expr,
}

fn without_widening(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast { operand, .. } if make::holds(expr.ty, operand.ty) => {
            without_widening(operand)
        }
        _ => expr,
    }
}

fn mirrored(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Less => BinaryOp::Greater,
        BinaryOp::LessEqual => BinaryOp::GreaterEqual,
        BinaryOp::Greater => BinaryOp::Less,
        BinaryOp::GreaterEqual => BinaryOp::LessEqual,
        _ => op,
    }
}

/// The number of iterations before `condition` first fails. What `changes` does not mention is
/// the same in all of them.
pub fn trips(
    kernel: &mut Kernel,
    condition: &Expr,
    inductions: &[Induction],
    changes: &impl Fn(&Expr) -> bool,
) -> Option<Trips> {
    let test = match &condition.kind {
        ExprKind::Binary(BinaryOp::And, left, right) => {
            let [a, b] = [left, right].map(|part| {
                trips(kernel, part, inductions, changes).filter(|own| !own.is_exact_hit)
            });
            let (a, b) = (a?, b?);
            let count = make::select(
                make::binary(BinaryOp::Less, a.count.clone(), b.count.clone()),
                a.count,
                b.count,
            );
            return Some(Trips {
                count: linear::simplified(count),
                may_wrap: a.may_wrap || b.may_wrap,
                is_exact_hit: false,
            });
        }
        ExprKind::Unary(UnaryOp::Not, operand) => {
            let mut plain = (**operand).clone();
            plain.spelling = None;
            let opposite = make::negation(plain);
            let is_progress = !matches!(&opposite.kind, ExprKind::Unary(UnaryOp::Not, _));
            return is_progress.then(|| trips(kernel, &opposite, inductions, changes)).flatten();
        }
        ExprKind::Binary(op, left, right) if op.is_comparison() && changes(right) => {
            Test { op: mirrored(*op), moving: right, bound: (**left).clone() }
        }
        ExprKind::Binary(op, left, right) if op.is_comparison() => {
            Test { op: *op, moving: left, bound: (**right).clone() }
        }
        _ => Test {
            op: BinaryOp::NotEqual,
            moving: condition,
            bound: make::int(0, condition.ty, condition.span),
        },
    };
    let moving = without_widening(test.moving);
    let mut sum = Linear::of(moving, (!is_exact(moving.ty)).then(|| bits(moving.ty)))?;
    let (induction, factor) = inductions
        .iter()
        .map(|own| (own, sum.take(own.stand_in)))
        .find(|(_, factor)| *factor != 0)?;
    let follows = is_exact(induction.ty) || induction.ty == moving.ty;
    if !follows || changes(&test.bound) || sum.terms.iter().any(|(term, _)| changes(term)) {
        return None;
    }
    let mut first = moving.clone();
    let start = induction.start.clone()?;
    linear::substitute(&mut first, &mut |control| {
        (control == induction.stand_in).then(|| linear::Replacement::Value(start.clone()))
    });
    let step = induction
        .constant_step(kernel)?
        .checked_mul(factor)
        .filter(|step| step.unsigned_abs() < 1 << 31)?;
    let is_bare = moving.kind == ExprKind::Control(induction.stand_in) || is_exact(induction.ty);
    let mut found = count_steps(kernel, &test, first, step)?;
    found.may_wrap |= !is_bare;
    make::pinned_value(kernel, &induction.step);
    Some(found)
}

/// How many steps take `first` to where the test fails.
fn count_steps(kernel: &Kernel, test: &Test<'_>, first: Expr, step: i128) -> Option<Trips> {
    use BinaryOp::{Add, Divide, Greater, GreaterEqual, Less, LessEqual, NotEqual, Subtract};
    let (ty, bound) = (first.ty, without_widening(&test.bound).clone());
    let is_small = |side: &Expr| {
        make::holds(Type::INT, side.ty)
            || make::as_int(side).is_some_and(|own| Type::INT.convert(own) == Some(own))
    };
    let wide = if is_small(&first) && is_small(&bound) { Type::INT } else { OFFSET };
    let fits = |value: i128| ty.convert(value) == Some(value);
    let ends = [first.clone(), bound.clone()].map(|end| make::convert(end, wide));
    let [low, high] = if step > 0 { ends } else { [ends[1].clone(), ends[0].clone()] };
    let distance = make::binary(Subtract, high.clone(), low.clone());
    let op = if step > 0 { test.op } else { mirrored(test.op) };
    let (count, may_wrap) = match op {
        NotEqual if is_exact(ty) => {
            let misses = distance
                .constant(kernel)
                .is_some_and(|distance| distance < 0 || distance % step != 0);
            (!misses).then(|| (make::binary_with(Divide, distance, step.abs()), false))?
        }
        NotEqual
            if step.abs() == 1
                && ty.wraps()
                && (make::holds(ty, bound.ty) || bound.constant(kernel).is_some_and(fits)) =>
        {
            let ends = [first, bound.clone()].map(|end| make::convert(end, ty));
            let is_from_zero = make::as_int(&ends[usize::from(step < 0)]) == Some(0);
            let [a, b] = ends;
            let distance =
                if step > 0 { make::binary(Subtract, b, a) } else { make::binary(Subtract, a, b) };
            (make::convert(make::convert(distance, ty), OFFSET), !is_from_zero)
        }
        Less | LessEqual => {
            let slack = step.abs() - i128::from(op == Less);
            let stays_in_range = match bound.constant(kernel) {
                Some(bound) => fits(bound + slack * step.signum()),
                None => {
                    is_exact(ty)
                        || slack == 0 && make::holds(ty, bound.ty)
                        || step > 0 && bits(ty) >= 32
                }
            };
            // A bound past the range of offsets would change its sign below.
            let is_in_reach = [&first, &bound]
                .iter()
                .all(|end| end.constant(kernel).is_none_or(|end| end < 1 << 62));
            let steps =
                make::binary_with(Divide, make::binary_with(Add, distance, slack), step.abs());
            let runs = make::binary(if op == Less { Greater } else { GreaterEqual }, high, low);
            let zero = make::int(0, wide, bound.span);
            (stays_in_range && is_in_reach).then(|| (make::select(runs, steps, zero), false))?
        }
        _ => return None,
    };
    Some(Trips { count: linear::simplified(count), may_wrap, is_exact_hit: op == NotEqual })
}
