//! C's integer expressions as piecewise quasi-affine values.

use highwater_math::{Affine, Interval, Var};

use super::Condition;
use super::context::Context;
use super::value::Value;
use crate::skeleton::Predicate;
use crate::{
    BinaryOp, Cause, ControlId, Expr, ExprKind, Kernel, Place, Refusal, Setting, SizeId, Span,
    Type, UnaryOp,
};

/// Cases multiply, so one expression may have only this many forms and constraints.
const MAX_SIZE: usize = 4096;

/// A table is affine if it is made of at most this many arithmetic progressions.
const MAX_TABLE_RUNS: usize = 32;

type Result<T> = std::result::Result<T, Refusal>;

pub(super) fn not_affine(what: &str, span: Span) -> Refusal {
    Refusal::new(Cause::Unsupported, format!("{what} is not affine"), span)
        .with_help("replay runs the control, and takes any that does not depend on data")
        .about(Setting::Replay)
}

pub(super) struct Translator<'k> {
    pub kernel: &'k Kernel,
    pub context: Context,
    pub parameters: Vec<SizeId>,
    /// The enclosing iterators.
    pub iterators: Vec<(ControlId, Var)>,
    /// While a loop's condition is read, its iterator has no bound yet. Forms in it are then
    /// taken not to wrap, and listed here with the ranges that they must be shown to keep.
    pub unproved: Option<(Var, Vec<(Affine, Interval)>)>,
}

impl Translator<'_> {
    /// Runs `inside` knowing that `condition` holds.
    pub fn assuming<T>(&mut self, condition: &Condition, inside: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.context.mark();
        self.context.assume(condition);
        let result = inside(self);
        self.context.restore(mark);
        result
    }

    pub fn predicate(&mut self, predicate: &Predicate<'_>) -> Result<Condition> {
        Ok(match predicate {
            Predicate::Always => Condition::TRUE,
            Predicate::Is(expr, wanted) => self.truth(expr, *wanted)?,
            Predicate::Both(parts) => {
                let first = self.predicate(&parts[0])?;
                if first.as_constant() == Some(false) {
                    return Ok(first);
                }
                let second = self.assuming(&first, |this| this.predicate(&parts[1]))?;
                first.and(second)
            }
            Predicate::Either(parts) => self.predicate(&parts[0])?.or(self.predicate(&parts[1])?),
        })
    }

    /// Where the truth of `expr` is `wanted`.
    pub fn truth(&mut self, expr: &Expr, wanted: bool) -> Result<Condition> {
        let (difference, op) = match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => return self.truth(operand, !wanted),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let conjunction = (*op == BinaryOp::And) == wanted;
                let first = self.truth(left, wanted)?;
                if first.as_constant() == Some(!conjunction) {
                    return Ok(first);
                }
                let known = if conjunction { &first } else { &Condition::TRUE };
                let second = self.assuming(known, |this| this.truth(right, wanted))?;
                return Ok(first.join(second, conjunction));
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                check_product(&left, &right, expr.span)?;
                let is_less = matches!(op, BinaryOp::Less | BinaryOp::LessEqual);
                let (high, low) = if is_less == wanted { (right, left) } else { (left, right) };
                (high.plus_times(&low, -1)?, *op)
            }
            _ => (self.value(expr)?, BinaryOp::NotEqual),
        };
        Ok(match op {
            BinaryOp::Equal | BinaryOp::NotEqual => {
                let zero = difference.zero(&self.context)?;
                if (op == BinaryOp::Equal) == wanted { zero } else { zero.negated()? }
            }
            _ => {
                let is_strict = matches!(op, BinaryOp::Less | BinaryOp::Greater) == wanted;
                difference.at_least(is_strict.into(), &self.context)?
            }
        })
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        let value = match &expr.kind {
            ExprKind::Int(value) => Value::constant(*value),
            ExprKind::Size(size) => match self.parameters.iter().position(|known| known == size) {
                Some(index) => Value::Form(Affine::var(Var(index))),
                None => Value::constant(self.kernel[*size].value.unwrap_or_default()),
            },
            ExprKind::Control(control) => {
                let Some(&(_, var)) = self.iterators.iter().rfind(|(id, _)| id == control) else {
                    let name = &self.kernel[*control].name;
                    return Err(not_affine(&format!("the way that `{name}` changes"), expr.span));
                };
                Value::Form(Affine::var(var))
            }
            ExprKind::Cast { operand, .. } if expr.ty == Type::Bool => self.indicator(operand)?,
            ExprKind::Cast { operand, .. } => {
                let value = self.value(operand)?;
                let keeps_value = type_range(expr.ty).contains(type_range(operand.ty));
                if keeps_value { value } else { self.wrap(value, expr.ty)? }
            }
            ExprKind::Unary(UnaryOp::Not, _)
            | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => self.indicator(expr)?,
            ExprKind::Binary(op, ..) if op.is_comparison() => self.indicator(expr)?,
            ExprKind::Unary(op, operand) => {
                let offset = Value::constant(-i128::from(*op == UnaryOp::Complement));
                let value = offset.plus_times(&self.value(operand)?, -1)?;
                self.in_type(value, expr.ty)?
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                check_product(&left, &right, expr.span)?;
                let value = self.binary(*op, left, right, expr)?;
                self.in_type(value, expr.ty)?
            }
            ExprKind::Select(condition, then, otherwise) => {
                self.select(condition, then, otherwise)?
            }
            ExprKind::Load(place) => self.lookup(place)?,
            _ => return Err(not_affine("this expression", expr.span)),
        };
        check_product(&value, &Value::constant(0), expr.span)?;
        Ok(value)
    }

    fn indicator(&mut self, expr: &Expr) -> Result<Value> {
        Ok(Value::choice(self.truth(expr, true)?, Value::constant(1), Value::constant(0)))
    }

    fn select(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Result<Value> {
        use BinaryOp::{Greater, GreaterEqual, Less, LessEqual};
        if let ExprKind::Binary(op @ (Less | LessEqual | Greater | GreaterEqual), left, right) =
            &condition.kind
        {
            let takes_left = left.same_as(then) && right.same_as(otherwise);
            if takes_left || (left.same_as(otherwise) && right.same_as(then)) {
                let greatest = matches!(op, Greater | GreaterEqual) == takes_left;
                let (left, right) = (self.value(left)?, self.value(right)?);
                return Ok(match left.as_constant().zip(right.as_constant()) {
                    Some((a, b)) => Value::constant(if greatest { a.max(b) } else { a.min(b) }),
                    None => Value::Extreme { greatest, of: Box::new([left, right]) },
                });
            }
        }
        let holds = self.truth(condition, true)?;
        if let Some(truth) = holds.as_constant() {
            return self.value(if truth { then } else { otherwise });
        }
        let then = self.assuming(&holds, |this| this.value(then))?;
        let otherwise = self.assuming(&holds.negated()?, |this| this.value(otherwise))?;
        Ok(Value::choice(holds, then, otherwise))
    }

    /// Applies `change` to each form of `value`, knowing the case in which it holds.
    fn each_case(
        &mut self,
        value: Value,
        change: &mut dyn FnMut(&mut Self, Affine) -> Result<Value>,
    ) -> Result<Value> {
        match value {
            Value::Form(form) => change(self, form),
            Value::Choice(condition, arms) => {
                let [then, otherwise] = *arms;
                let then = self.assuming(&condition, |this| this.each_case(then, change))?;
                let otherwise =
                    self.assuming(&condition.negated()?, |this| this.each_case(otherwise, change))?;
                Ok(Value::choice(condition, then, otherwise))
            }
            Value::Extreme { greatest, of } => {
                let lead = of[0].plus_times(&of[1], -1)?.times(if greatest { 1 } else { -1 })?;
                let [first, second] = *of;
                self.each_case(
                    Value::choice(lead.at_least(0, &self.context)?, first, second),
                    change,
                )
            }
        }
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value, expr: &Expr) -> Result<Value> {
        Ok(match (op, left.as_constant(), right.as_constant()) {
            (_, Some(a), Some(b)) => {
                let undefined = || not_affine(&format!("`{a} {} {b}`", op.symbol()), expr.span);
                Value::constant(op.apply(a, b, expr.ty).ok_or_else(undefined)?)
            }
            (BinaryOp::Add, ..) => left.plus_times(&right, 1)?,
            (BinaryOp::Subtract, ..) => left.plus_times(&right, -1)?,
            (BinaryOp::Multiply, Some(factor), _) => right.times(factor)?,
            (BinaryOp::Multiply, _, Some(factor)) => left.times(factor)?,
            (BinaryOp::ShiftLeft, _, Some(by @ 0..64)) => left.times(1 << by)?,
            (BinaryOp::ShiftRight, _, Some(by @ 0..64)) => {
                left.map_monotone(false, &|form| Ok(Value::Form(form.floor_div(1 << by)?)))?
            }
            (BinaryOp::Divide, _, Some(divisor)) if divisor != 0 => {
                left.map_monotone(divisor < 0, &|form| self.quotient(form, divisor))?
            }
            (BinaryOp::Comma, ..) => right,
            _ => match (left, right) {
                (Value::Form(left), Value::Form(right)) => {
                    self.nonlinear(op, &left, &right, expr)?
                }
                (left, right) => self.each_case(left, &mut |this, left| {
                    this.each_case(right.clone(), &mut |this, right| {
                        this.binary(op, Value::Form(left.clone()), Value::Form(right), expr)
                    })
                })?,
            },
        })
    }

    /// C's quotient, which is rounded towards zero.
    fn quotient(&self, dividend: &Affine, divisor: i128) -> highwater_math::Result<Value> {
        let magnitude = divisor.checked_abs().ok_or(highwater_math::Error::Overflow)?;
        let down = Value::Form(dividend.floor_div(magnitude)?);
        let up = Value::Form(dividend.clone().offset(magnitude - 1)?.floor_div(magnitude)?);
        let range = self.context.range(dividend, Interval::at_least(0));
        let rounded = if range.low >= Some(0) {
            down
        } else if Interval::at_most(0).contains(range) {
            up
        } else {
            Value::choice(Condition::NonNegative(dividend.clone()), down, up)
        };
        rounded.times(divisor.signum())
    }

    fn nonlinear(&self, op: BinaryOp, left: &Affine, right: &Affine, expr: &Expr) -> Result<Value> {
        let mask =
            right.as_constant().map(|c| (left, c)).or(left.as_constant().map(|c| (right, c)));
        match (op, right.as_constant(), mask) {
            (BinaryOp::Remainder, Some(divisor), _) if divisor != 0 => {
                let quotient = self.quotient(left, divisor)?;
                return Ok(Value::Form(left.clone()).plus_times(&quotient, -divisor)?);
            }
            (BinaryOp::BitAnd, _, Some((form, mask))) => {
                return Ok(Value::Form(masked(form, mask)?));
            }
            (BinaryOp::BitOr | BinaryOp::BitXor, ..) => {
                let common = match mask {
                    _ if self.bits_apart(left, right) || self.bits_apart(right, left) => {
                        Some(Affine::default())
                    }
                    Some((form, mask)) => Some(masked(form, mask)?),
                    None => None,
                };
                if let Some(common) = common {
                    let factor = if op == BinaryOp::BitOr { -1 } else { -2 };
                    return Ok(Value::Form(left.plus(right)?.plus_times(&common, factor)?));
                }
            }
            _ => {}
        }
        Err(not_affine(&format!("`{}` of these operands", op.symbol()), expr.span))
    }

    /// Whether all of `low` lies in bits that are zero in `high`, as in `row << 4 | column`.
    fn bits_apart(&self, high: &Affine, low: &Affine) -> bool {
        let all_bits = high.terms().iter().fold(high.constant_term(), |bits, term| bits | term.1);
        self.context.proves_in(low, Interval::new(0, (1 << all_bits.trailing_zeros().min(64)) - 1))
    }

    fn in_type(&mut self, value: Value, ty: Type) -> Result<Value> {
        if ty.wraps() { self.wrap(value, ty) } else { Ok(value) }
    }

    /// `value` converted to the integer type `ty`.
    fn wrap(&mut self, value: Value, ty: Type) -> Result<Value> {
        let within = type_range(ty);
        let Some((least, greatest)) = within.ends() else { return Ok(value) };
        if within.contains(value.range(&self.context, within)) {
            return Ok(value);
        }
        let period = greatest - least + 1;
        self.each_case(value, &mut |this, form| {
            let range = this.context.range(&form, within);
            if within.contains(range) {
                return Ok(Value::Form(form));
            }
            if let Some((iterator, unproved)) = &mut this.unproved
                && form.uses(*iterator)
            {
                unproved.push((form.clone(), within));
                return Ok(Value::Form(form));
            }
            let shifted = form.clone().offset(-least)?;
            let turns = range.plus(Interval::new(-least, -least)).floor_div(period);
            let Some((first, last)) = turns.ends().filter(|_| turns.width() <= 3) else {
                return Ok(Value::Form(shifted.modulo(period)?.offset(least)?));
            };
            let turned =
                |turn: i128| form.plus_times(&Affine::constant(period), -turn).map(Value::Form);
            (first + 1..=last).try_fold(turned(first)?, |below, turn| {
                let reached = shifted.plus_times(&Affine::constant(period), -turn)?;
                Ok(Value::choice(Condition::NonNegative(reached), turned(turn)?, below))
            })
        })
    }

    /// An element of a table of known values, as one case for each arithmetic progression.
    fn lookup(&mut self, place: &Place) -> Result<Value> {
        let kernel = self.kernel;
        let variable = &kernel[place.variable];
        let refusal = || not_affine(&format!("a lookup in `{}`", variable.name), place.span);
        let table = variable.values.as_deref().ok_or_else(refusal)?;
        let mut index = Value::constant(0);
        for (subscript, extent) in place.subscripts.iter().zip(&variable.extents) {
            let extent = extent.as_ref().and_then(|extent| extent.constant(kernel));
            index = index.times(extent.unwrap_or(0))?.plus_times(&self.value(subscript)?, 1)?;
            check_product(&index, &Value::constant(0), place.span)?;
        }
        self.each_case(index, &mut |this, index| {
            let whole = Interval::new(0, table.len() as i128 - 1);
            let range = this.context.range(&index, Interval::new(0, 0));
            let ends = range.ends().filter(|_| whole.contains(range) && !range.is_empty());
            let (low, high) = ends.ok_or_else(refusal)?;
            let mut runs =
                progressions(&table[low as usize..=high as usize]).ok_or_else(refusal)?.into_iter();
            let position = |start: usize| index.clone().offset(-low - start as i128);
            let line = |(start, first, stride): (usize, i128, i128)| {
                Ok::<_, Refusal>(Value::Form(position(start)?.times(stride)?.offset(first)?))
            };
            let first = line(runs.next().ok_or_else(refusal)?)?;
            runs.try_fold(first, |before, run| {
                Ok(Value::choice(Condition::NonNegative(position(run.0)?), line(run)?, before))
            })
        })
    }
}

pub(super) fn type_range(ty: Type) -> Interval {
    ty.range().map_or_else(Interval::default, |(low, high)| Interval::new(low, high))
}

fn check_product(left: &Value, right: &Value, span: Span) -> Result<()> {
    if left.size().saturating_mul(right.size()) <= MAX_SIZE {
        return Ok(());
    }
    let message = format!("this expression has more than {MAX_SIZE} affine cases");
    Err(Refusal::new(Cause::Limit, message, span))
}

/// `form & mask`: for each run of set bits from `low` up to `high`, the difference of the
/// remainders modulo `2^high` and `2^low`.
fn masked(form: &Affine, mask: i128) -> highwater_math::Result<Affine> {
    let mut result = if mask < 0 { form.clone() } else { Affine::default() };
    for bit in 1..=64 {
        let edge = (mask >> (bit - 1) & 1) - (mask >> bit & 1);
        if edge != 0 {
            result = result.plus_times(&form.modulo(1 << bit)?, edge)?;
        }
    }
    Ok(result)
}

/// The start, first value and stride of each maximal progression, unless there are too many.
fn progressions(table: &[i128]) -> Option<Vec<(usize, i128, i128)>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    while start < table.len() && runs.len() < MAX_TABLE_RUNS {
        let rest = &table[start..];
        let stride = rest.get(1).map_or(Some(0), |next| next.checked_sub(rest[0]))?;
        runs.push((start, rest[0], stride));
        start += 1 + rest
            .windows(2)
            .take_while(|pair| pair[1].checked_sub(pair[0]) == Some(stride))
            .count();
    }
    (start == table.len()).then_some(runs)
}
