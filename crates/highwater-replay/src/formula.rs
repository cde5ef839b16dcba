//! Control expressions in a form that is quick to evaluate.

use highwater_model::skeleton::Predicate;
use highwater_model::{
    BinaryOp, Cause, Expr, ExprKind, Kernel, Place, Refusal, Span, Sum, Type, UnaryOp,
};

/// Coefficients below this keep a sum of products with 64-bit values far from overflow.
const MAX_COEFFICIENT: u128 = 1 << 48;

/// A control expression. Its scalars are slots, which hold the low 64 bits of their values.
pub(crate) enum Formula<'k> {
    Linear(Linear),
    /// Converts to the type.
    Convert(Type, Box<Formula<'k>>),
    Unary(UnaryOp, Type, Box<Formula<'k>>),
    Binary(BinaryOp, Type, Span, Box<[Formula<'k>; 2]>),
    Select(Box<[Formula<'k>; 3]>),
    /// A table, and a subscript and an extent for each of its dimensions.
    Lookup(&'k [i128], Span, Vec<(Formula<'k>, i128)>),
}

pub(crate) struct Linear {
    constant: i128,
    terms: Vec<(usize, i64)>,
}

/// The first expression that had no value. Evaluation goes on with zero in its place.
pub(crate) type Fault = Option<Span>;

impl<'k> Formula<'k> {
    pub fn constant(constant: i128) -> Self {
        Self::Linear(Linear { constant, terms: Vec::new() })
    }

    pub fn new(kernel: &'k Kernel, expr: &'k Expr) -> Result<Self, Refusal> {
        if let Some(mut linear) = Linear::new(kernel, expr) {
            let needs_wrap = expr.ty.wraps() && !linear.terms.is_empty();
            if !needs_wrap && expr.ty.wraps() {
                linear.constant = expr.ty.convert(linear.constant).unwrap_or_default();
            }
            let formula = Self::Linear(linear);
            return Ok(if needs_wrap {
                Self::Convert(expr.ty, Box::new(formula))
            } else {
                formula
            });
        }
        let new = |operand: &'k Expr| Self::new(kernel, operand);
        Ok(match &expr.kind {
            ExprKind::Size(size) => return Err(Refusal::missing_size(&kernel[*size])),
            ExprKind::Cast { operand, .. } => Self::Convert(expr.ty, Box::new(new(operand)?)),
            ExprKind::Unary(op, operand) => Self::Unary(*op, expr.ty, Box::new(new(operand)?)),
            ExprKind::Binary(op, left, right) => {
                Self::Binary(*op, expr.ty, expr.span, Box::new([new(left)?, new(right)?]))
            }
            ExprKind::Select(condition, then, otherwise) => {
                Self::Select(Box::new([new(condition)?, new(then)?, new(otherwise)?]))
            }
            ExprKind::Load(place) => Self::lookup(kernel, place)?,
            _ => return Err(Refusal::new(Cause::Unsupported, "this is not control", expr.span)),
        })
    }

    fn lookup(kernel: &'k Kernel, place: &'k Place) -> Result<Self, Refusal> {
        let variable = &kernel[place.variable];
        let table = variable.values.as_deref().unwrap_or_default();
        let dimensions = place.subscripts.iter().zip(&variable.extents).map(|(index, extent)| {
            let extent = extent.as_ref().and_then(|extent| extent.constant(kernel));
            Ok((Self::new(kernel, index)?, extent.unwrap_or(0)))
        });
        Ok(Self::Lookup(table, place.span, dimensions.collect::<Result<_, Refusal>>()?))
    }

    /// Not zero just where `predicate` holds.
    pub fn test(kernel: &'k Kernel, predicate: &Predicate<'k>) -> Result<Self, Refusal> {
        let pair = |op: BinaryOp, [left, right]: &[Predicate<'k>; 2]| {
            let operands = Box::new([Self::test(kernel, left)?, Self::test(kernel, right)?]);
            Ok(Self::Binary(op, Type::INT, Span::default(), operands))
        };
        match predicate {
            Predicate::Always => Ok(Self::constant(1)),
            Predicate::Is(expr, true) => Self::new(kernel, expr),
            Predicate::Is(expr, false) => {
                Ok(Self::Unary(UnaryOp::Not, Type::INT, Box::new(Self::new(kernel, expr)?)))
            }
            Predicate::Both(parts) => pair(BinaryOp::And, parts),
            Predicate::Either(parts) => pair(BinaryOp::Or, parts),
        }
    }

    #[inline(always)]
    pub fn value(&self, slots: &[i64], fault: &mut Fault) -> i128 {
        match self {
            Self::Linear(linear) => linear.value(slots),
            _ => self.compound_value(slots, fault),
        }
    }

    /// What an evaluation usually costs.
    pub fn work(&self) -> u64 {
        const NODE_WORK: u64 = 2;
        NODE_WORK
            + match self {
                Self::Linear(_) => 0,
                Self::Convert(_, operand) | Self::Unary(_, _, operand) => operand.work(),
                Self::Binary(.., operands) => operands.iter().map(Self::work).sum(),
                Self::Select(parts) => parts.iter().map(Self::work).sum(),
                Self::Lookup(.., dimensions) => {
                    dimensions.iter().map(|(index, _)| index.work()).sum()
                }
            }
    }

    fn compound_value(&self, slots: &[i64], fault: &mut Fault) -> i128 {
        let (value, span) = match self {
            Self::Linear(_) => return self.value(slots, fault),
            Self::Convert(ty, operand) => {
                (ty.convert(operand.value(slots, fault)), Span::default())
            }
            Self::Unary(op, ty, operand) => {
                (op.apply(operand.value(slots, fault), *ty), Span::default())
            }
            Self::Binary(op, ty, span, operands) => match (op, operands[0].value(slots, fault)) {
                (BinaryOp::And, 0) => return 0,
                (BinaryOp::Or, left) if left != 0 => return 1,
                (_, left) => (op.apply(left, operands[1].value(slots, fault), *ty), *span),
            },
            Self::Select(parts) => {
                let arm = if parts[0].value(slots, fault) != 0 { 1 } else { 2 };
                return parts[arm].value(slots, fault);
            }
            Self::Lookup(table, span, dimensions) => {
                let position = dimensions.iter().try_fold(0_i128, |position, (index, extent)| {
                    position.checked_mul(*extent)?.checked_add(index.value(slots, fault))
                });
                (position.and_then(|at| table.get(usize::try_from(at).ok()?)).copied(), *span)
            }
        };
        value.unwrap_or_else(|| {
            fault.get_or_insert(span);
            0
        })
    }
}

impl Linear {
    #[inline(always)]
    pub fn value(&self, slots: &[i64]) -> i128 {
        self.terms.iter().fold(self.constant, |sum, &(slot, factor)| {
            sum.wrapping_add(i128::from(slots[slot]) * i128::from(factor))
        })
    }

    pub fn factor_of(&self, slot: usize) -> i128 {
        self.terms.iter().filter(|term| term.0 == slot).map(|term| i128::from(term.1)).sum()
    }

    /// `expr`, if it is linear in control scalars. An unsigned sum is right only modulo the type's
    /// range, which is enough, as the caller converts it.
    fn new(kernel: &Kernel, expr: &Expr) -> Option<Self> {
        let sum = Sum::of_values(kernel, expr, expr.ty.wraps().then(|| 8 * expr.ty.bytes()))?;
        let term = |&(term, factor): &(&Expr, i128)| match term.kind {
            ExprKind::Control(control) if factor.unsigned_abs() < MAX_COEFFICIENT => {
                Some((control.0, factor as i64))
            }
            _ => None,
        };
        Some(Self {
            constant: sum.constant,
            terms: sum.terms.iter().map(term).collect::<Option<_>>()?,
        })
    }
}
