//! Integer expressions as sums: the one place where C's rules for that are stated.

use crate::{BinaryOp, Expr, ExprKind, Kernel, Type, UnaryOp};

/// A constant plus multiples of expressions that are no sums.
///
/// Signed arithmetic is taken never to overflow. Unsigned arithmetic wraps, so it is opened only
/// for a caller that asks for the value modulo a power of two that divides its period. For an
/// `unsigned u`, `(long)(u - 1) + 2` has the one term `u - 1`, and modulo 2^32 it is `u + 1`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sum<'e> {
    /// Each with its factor, in the order of the text. No two are alike, and no factor is zero.
    pub terms: Vec<(&'e Expr, i128)>,
    /// The rest.
    pub constant: i128,
}

/// Which parts of an expression are taken apart.
#[derive(Clone, Copy)]
enum Reading<'k> {
    /// What is to be printed again keeps its sizes, its shifts and the uses of macros.
    Text,
    Values(&'k Kernel),
}

impl<'e> Sum<'e> {
    /// A sum that equals `expr`, modulo 2 to the `modulus` if that is given, and in which the
    /// user's names stand. It is `None` if a number overflows.
    pub fn of_text(expr: &'e Expr, modulus: Option<u32>) -> Option<Self> {
        Self::new(expr, modulus, Reading::Text)
    }

    /// The same with the values of the sizes of `kernel`, and as few terms as those allow.
    pub fn of_values(kernel: &Kernel, expr: &'e Expr, modulus: Option<u32>) -> Option<Self> {
        Self::new(expr, modulus, Reading::Values(kernel))
    }

    fn new(expr: &'e Expr, modulus: Option<u32>, reading: Reading<'_>) -> Option<Self> {
        let mut sum = Self::default();
        sum.add(expr, 1, modulus, reading)?;
        // Of all the numbers with one residue, that nearest to zero reads best and is the safest.
        if let Some(bits @ 8..=64) = modulus {
            let signed = Type::Int { bits: bits as u8, signed: true };
            sum.constant = signed.convert(sum.constant)?;
            sum.terms
                .iter_mut()
                .for_each(|(_, factor)| *factor = signed.convert(*factor).unwrap_or(0));
        }
        sum.terms.retain(|(_, factor)| *factor != 0);
        Some(sum)
    }

    /// Adds `factor * expr`.
    fn add(
        &mut self,
        expr: &'e Expr,
        factor: i128,
        modulus: Option<u32>,
        reading: Reading<'_>,
    ) -> Option<()> {
        let bits = 8 * expr.ty.bytes();
        let keeps_residue = expr.ty != Type::Bool && modulus.is_some_and(|modulus| modulus <= bits);
        let is_named = matches!(reading, Reading::Text) && expr.spelling.is_some();
        let is_open = !is_named && (keeps_residue || !expr.ty.wraps() && bits >= 32);
        // Below an exact operation in a narrower type, only the true value will do.
        let inner = modulus.filter(|_| keeps_residue);
        match &expr.kind {
            ExprKind::Cast { operand, .. }
                if operand.ty.range().is_some()
                    && (keeps_residue || holds(expr.ty, operand.ty)) =>
            {
                return self.add(operand, factor, inner, reading);
            }
            ExprKind::Unary(UnaryOp::Negate, operand) if is_open => {
                return self.add(operand, factor.checked_neg()?, inner, reading);
            }
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) if is_open => {
                self.add(left, factor, inner, reading)?;
                let sign = if *op == BinaryOp::Add { 1 } else { -1 };
                return self.add(right, factor.checked_mul(sign)?, inner, reading);
            }
            _ => {}
        }
        if let Some(value) = reading.constant(expr) {
            self.constant = self.constant.checked_add(factor.checked_mul(value)?)?;
        } else if let Some((scale, operand)) = reading.multiple(expr).filter(|_| is_open) {
            self.add(operand, factor.checked_mul(scale)?, inner, reading)?;
        } else if let Some((_, known)) = self.terms.iter_mut().find(|(term, _)| term.same_as(expr))
        {
            *known = known.checked_add(factor)?;
        } else {
            self.terms.push((expr, factor));
        }
        Some(())
    }
}

impl Reading<'_> {
    fn constant(self, expr: &Expr) -> Option<i128> {
        match (self, &expr.kind) {
            (Self::Values(kernel), _) => expr.constant(kernel),
            (Self::Text, ExprKind::Int(value)) => Some(*value),
            (Self::Text, _) => None,
        }
    }

    /// The constant and the other operand, if `expr` is their product.
    fn multiple(self, expr: &Expr) -> Option<(i128, &Expr)> {
        match (self, &expr.kind) {
            (_, ExprKind::Binary(BinaryOp::Multiply, left, right)) => match self.constant(left) {
                Some(scale) => Some((scale, right)),
                None => Some((self.constant(right)?, left)),
            },
            (Self::Values(_), ExprKind::Binary(BinaryOp::ShiftLeft, left, right)) => {
                Some((BinaryOp::ShiftLeft.apply(1, self.constant(right)?, expr.ty)?, left))
            }
            _ => None,
        }
    }
}

/// Whether every value of `inner` is one of `outer`.
fn holds(outer: Type, inner: Type) -> bool {
    outer
        .range()
        .zip(inner.range())
        .is_some_and(|(outer, inner)| outer.0 <= inner.0 && inner.1 <= outer.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Control, ControlId, Span};

    const TYPES: [Type; 4] = [
        Type::INT,
        Type::Int { bits: 32, signed: false },
        Type::Int { bits: 64, signed: true },
        Type::Int { bits: 8, signed: false },
    ];

    /// The expression that the digits of `seed` stand for, in one control scalar of type `int`.
    fn expression(seed: &mut u64, ty: Type, depth: u32) -> Expr {
        *seed =
            seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (choice, number) = ((*seed >> 33) % 6, (*seed >> 50) as usize);
        let mut operand = |ty| Box::new(expression(seed, ty, depth - 1));
        let kind = match choice {
            _ if depth == 0 && ty == Type::INT && number % 3 > 0 => ExprKind::Control(ControlId(0)),
            _ if depth == 0 => ExprKind::Int(number as i128 % 5),
            0 => ExprKind::Unary(UnaryOp::Negate, operand(ty)),
            1 | 2 => ExprKind::Cast { operand: operand(TYPES[number % 4]), written: None },
            _ => {
                let op =
                    [BinaryOp::Add, BinaryOp::Subtract, BinaryOp::Multiply, BinaryOp::ShiftLeft];
                ExprKind::Binary(op[number % 4], operand(ty), operand(ty))
            }
        };
        Expr::new(kind, ty, Span::default())
    }

    fn value(kernel: &Kernel, expr: &Expr, at: i128) -> Option<i128> {
        let mut closed = expr.clone();
        closed.rewrite(&mut |part| {
            if matches!(part.kind, ExprKind::Control(_)) {
                part.kind = ExprKind::Int(at);
            }
            false
        });
        // An expression with a signed overflow in it has no value.
        let overflows = closed.any(&mut |part| {
            part.constant(kernel).is_some_and(|value| part.ty.convert(value) != Some(value))
        });
        closed.constant(kernel).filter(|_| !overflows)
    }

    #[test]
    fn a_sum_has_the_value_of_its_expression() {
        let mut kernel = Kernel::default();
        kernel.controls.push(Control::new("i", Type::INT));
        let mut opened = 0;
        for mut seed in 0..20_000 {
            let ty = TYPES[seed as usize % 3];
            let (expr, at) = (expression(&mut seed, ty, 3), i128::from(seed as i8 % 9));
            let Some(expected) = value(&kernel, &expr, at) else { continue };
            for modulus in [None, Some(8), Some(32), Some(64)] {
                for sum in [Sum::of_text(&expr, modulus), Sum::of_values(&kernel, &expr, modulus)] {
                    let sum = sum.unwrap();
                    let terms = sum
                        .terms
                        .iter()
                        .map(|(term, factor)| value(&kernel, term, at).unwrap() * factor);
                    let error = sum.constant + terms.sum::<i128>() - expected;
                    assert_eq!(modulus.map_or(error, |bits| error % (1 << bits)), 0, "{expr:?}");
                    opened += usize::from(sum.terms.iter().any(|(_, factor)| *factor != 1));
                }
            }
        }
        assert!(opened > 10_000, "{opened}");
    }
}
