//! Arithmetic on `ap_int` and `ap_fixed`.
//!
//! An operator on these gives a type that is wide enough for its result. So the C computes the
//! mathematical value, in a type that the operands' ranges show to be wide enough, and bits are
//! lost only in a shift or a conversion.

use highwater_model::{BinaryOp, UnaryOp};

use super::types::{DEFAULT_MODES, INT, LONG_LONG, Shape, Type, Width};
use super::values::{Form, Value};
use super::{Result, Translator};

type Range = (i128, i128);

/// No intermediate result is wider, so that widths cannot overflow.
const MAX_RESULT_WIDTH: i64 = 1 << 16;

/// The bits of a number before and after its point.
#[derive(Clone, Copy)]
struct Format {
    integer: i64,
    fraction: i64,
    signed: bool,
}

impl Format {
    fn of_result(op: BinaryOp, left: Self, right: Self) -> Self {
        let with_sign = |it: Self, other: Self| it.integer + i64::from(other.signed && !it.signed);
        let signed = left.signed || right.signed;
        let fraction = left.fraction.max(right.fraction);
        let both =
            Self { integer: with_sign(left, right).max(with_sign(right, left)), fraction, signed };
        match op {
            BinaryOp::Add => Self { integer: both.integer + 1, ..both },
            BinaryOp::Subtract => Self { integer: both.integer + 1, signed: true, ..both },
            BinaryOp::Multiply => Self {
                integer: left.integer + right.integer,
                fraction: left.fraction + right.fraction,
                signed,
            },
            BinaryOp::Divide => Self {
                integer: left.integer + right.fraction + i64::from(right.signed),
                fraction: left.fraction + (-right.fraction).max(0),
                signed,
            },
            BinaryOp::Remainder => {
                Self { integer: left.integer.min(with_sign(right, left)), ..left }
            }
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => left,
            _ => both,
        }
    }
}

/// The narrowest of `int`, `long long` and its unsigned twin that holds all of `ranges`.
fn holder_of(ranges: &[Range]) -> Option<&'static str> {
    let types = [(32, true), (64, true), (64, false)].map(|(bits, signed)| Width { bits, signed });
    let holds = |width: &Width| ranges.iter().all(|&range| fits(range, *width));
    types.into_iter().find(holds).map(Width::holder)
}

pub fn fits(range: Range, width: Width) -> bool {
    width.wrapped(range.0) == Some(range.0) && width.wrapped(range.1) == Some(range.1)
}

/// Bounds on `left op right`, for an operator that is no shift.
fn range_of(op: BinaryOp, left: Range, right: Range) -> Option<Range> {
    let magnitude = |range: Range| range.0.abs().max(range.1.abs());
    let is_natural = left.0 >= 0 && right.0 >= 0;
    let ones =
        (magnitude(left).max(magnitude(right)).unsigned_abs() + 1).next_power_of_two() as i128 - 1;
    Some(match op {
        BinaryOp::Add => (left.0 + right.0, left.1 + right.1),
        BinaryOp::Subtract => (left.0 - right.1, left.1 - right.0),
        BinaryOp::Multiply => {
            let corners =
                [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)];
            let products: Vec<_> =
                corners.iter().map(|(a, b)| a.checked_mul(*b)).collect::<Option<_>>()?;
            (*products.iter().min()?, *products.iter().max()?)
        }
        BinaryOp::Divide if right.0 >= 0 => {
            (left.0.min(0) / right.0.max(1), left.1.max(0) / right.0.max(1))
        }
        BinaryOp::Divide => (-magnitude(left), magnitude(left)),
        BinaryOp::Remainder => {
            let most = (magnitude(right) - 1).max(0);
            (left.0.clamp(-most, 0), left.1.clamp(0, most))
        }
        BinaryOp::BitAnd if is_natural => (0, left.1.min(right.1)),
        BinaryOp::BitAnd if left.0 >= 0 || right.0 >= 0 => {
            (0, if left.0 >= 0 { left.1 } else { right.1 })
        }
        BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor if is_natural => (0, ones),
        BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => {
            let ones = ((!left.0).max(left.1).max(!right.0).max(right.1).unsigned_abs() + 1)
                .next_power_of_two() as i128
                - 1;
            (!ones, ones)
        }
        _ => (0, 1),
    })
}

fn exact(ty: Type, code: String, range: Range, operands: &[&Value]) -> Value {
    Value { range: Some(range), ..Value::opaque(ty, code) }.after(operands)
}

/// The text of `value` in the C type `holder`, which holds it.
fn held(value: &Value, holder: &str) -> String {
    if holder == "int" && value.ty.shape == INT {
        value.code.clone()
    } else {
        format!("({holder}){}", value.code)
    }
}

/// The mathematical `left op right` as a value of type `ty`, if C can compute it.
pub fn computed(op: BinaryOp, left: &Value, right: &Value, ty: &Type) -> Option<Value> {
    let (first, second) = (left.range?, right.range?);
    let range = range_of(op, first, second)?;
    if let (Some(a), Some(b), Some(_)) = (left.constant, right.constant, holder_of(&[range])) {
        return op
            .apply(a, b, highwater_model::Type::LONG_LONG)
            .map(|it| Value::integer(it, ty.clone()));
    }
    let holder = holder_of(&[first, second, range])?;
    let code = format!("({} {} {})", held(left, holder), op.symbol(), held(right, holder));
    Some(exact(ty.clone(), code, range, &[left, right]))
}

/// The integer `value` as one of type `ty` and of `width`, with its higher bits dropped.
pub fn wrapped(value: &Value, width: Width, ty: &Type) -> Option<Value> {
    if let Some(constant) = value.constant {
        return width.wrapped(constant).map(|it| Value::integer(it, ty.clone()));
    }
    let range = value.range?;
    if fits(range, width) || width.bits > 64 && (width.signed || range.0 >= 0) {
        return Some(exact(ty.clone(), value.code.clone(), range, &[value]));
    }
    let (low, high) = width.range()?;
    let mask = Value::integer(high - low, Shape::ApInt(width)).code;
    let code = match holder_of(&[range, (range.0 - low, range.1 - low), (low, high - low)]) {
        _ if u64::from(width.bits) == 8 * width.bytes() => {
            format!("(({}){})", width.holder(), value.code)
        }
        Some(holder) if width.signed => {
            format!("((({} + {half}) & {mask}) - {half})", held(value, holder), half = -low)
        }
        None if width.signed => {
            format!("((((long long){} & {mask}) ^ {half}) - {half})", value.code, half = -low)
        }
        holder => format!("({} & {mask})", held(value, holder.unwrap_or("long long"))),
    };
    Some(exact(ty.clone(), code, (low, high), &[value]))
}

/// `value`, of `width`, shifted by `count`. A negative count shifts the other way.
fn shifted(is_left: bool, value: &Value, count: &Value, width: Width) -> Option<Value> {
    let (range, counts, ty) = (value.range?, count.range?, value.ty.unqualified());
    let Some(count) = count.constant else {
        // The count is needed more than once, and so is the operand.
        (!value.has_effects && !count.has_effects && width.bits <= 64).then_some(())?;
        let holder = holder_of(&[range])?;
        let arm = |is_left: bool, by: &str| match is_left {
            true => {
                let code = format!("({by} < 64 ? (unsigned long long){} << {by} : 0)", value.code);
                wrapped(&exact(ty.clone(), code, (0, u64::MAX.into()), &[]), width, &ty)
                    .map(|it| held(&it, holder))
            }
            false if range.0 >= 0 => Some(format!(
                "({holder})({by} < 64 ? (unsigned long long){} >> {by} : 0)",
                value.code
            )),
            false => {
                Some(format!("({holder})((long long){} >> ({by} < 63 ? {by} : 63))", value.code))
            }
        };
        let holder_fits = holder_of(&[width.range()?]) == Some(holder);
        let forward =
            arm(is_left, &count.code).filter(|_| holder_fits || !is_left && counts.0 >= 0)?;
        let code = match counts.0 {
            0.. => format!("({forward})"),
            _ => format!(
                "({} >= 0 ? {forward} : {})",
                count.code,
                arm(!is_left, &format!("(-(long long){})", count.code))?
            ),
        };
        let keeps_range = !is_left && counts.0 >= 0;
        return Some(exact(
            ty,
            code,
            if keeps_range { (range.0.min(0), range.1.max(0)) } else { width.range()? },
            &[],
        ));
    };
    let by = u32::try_from(count.unsigned_abs()).ok().filter(|&by| by < 63)?;
    if is_left == (count >= 0) {
        let product = computed(
            BinaryOp::Multiply,
            value,
            &Value::integer(1 << by, if by < 31 { INT } else { LONG_LONG }),
            &ty,
        );
        let modular = || {
            let code = format!("((unsigned long long){} << {by})", value.code);
            (width.bits <= 64).then(|| exact(ty.clone(), code, (0, u64::MAX.into()), &[value]))
        };
        return wrapped(&product.or_else(modular)?, width, &ty);
    }
    if let Some(constant) = value.constant {
        return Some(Value::integer(constant >> by, ty));
    }
    let code = format!("({} >> {by})", held(value, holder_of(&[range, (0, 1 << by)])?));
    Some(exact(ty, code, (range.0 >> by, range.1 >> by), &[value]))
}

impl Translator<'_> {
    fn format(&self, ty: &Type) -> Option<Format> {
        let (width, integer) = match ty.shape {
            Shape::ApFixed(width, integer, _) => (width, i64::from(integer)),
            _ => self.width(ty).map(|width| (width, width.bits.into()))?,
        };
        Some(Format { integer, fraction: i64::from(width.bits) - integer, signed: width.signed })
    }

    fn with_format(&self, format: Format, is_fixed: bool) -> Result<Type> {
        let bits = format.integer + format.fraction;
        if !(1..=MAX_RESULT_WIDTH).contains(&bits) || format.integer.abs() > MAX_RESULT_WIDTH {
            return self.refuse(&format!("a result of more than {MAX_RESULT_WIDTH} bits"));
        }
        let width = Width { bits: bits as u32, signed: format.signed };
        Ok(if is_fixed {
            Shape::ApFixed(width, format.integer as i32, DEFAULT_MODES)
        } else {
            Shape::ApInt(width)
        }
        .into())
    }

    /// A type for `?:` on two numbers of which one is the vendor's. It loses no value of either.
    pub(super) fn holding_both(&self, first: &Type, second: &Type) -> Result<Type> {
        let is_fixed = [first, second].iter().any(|it| matches!(it.shape, Shape::ApFixed(..)));
        match (self.format(first), self.format(second)) {
            (Some(a), Some(b)) => {
                self.with_format(Format::of_result(BinaryOp::BitOr, a, b), is_fixed)
            }
            (None, _) => Ok(first.clone()),
            (_, None) => Ok(second.clone()),
        }
    }

    /// The type of the result if a range of bits meets an `ap_int`. The range counts as unsigned,
    /// but the type is that for its whole number.
    pub(super) fn type_with_range(
        &self,
        op: BinaryOp,
        left: &Value,
        right: &Value,
    ) -> Result<Option<Type>> {
        let format = |value: &Value| match &value.form {
            Form::Bits(bits) if bits.low.is_some() => {
                (true, self.format(&bits.whole.ty).filter(|_| bits.whole.ty.is_integer()))
            }
            Form::Bits(_) => (false, None),
            _ => (
                false,
                self.format(&value.ty).filter(|_| matches!(value.ty.shape, Shape::ApInt(_))),
            ),
        };
        let is_arithmetic =
            !op.is_comparison() && !matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
        match (format(left), format(right)) {
            ((first, Some(a)), (second, Some(b))) if first != second && is_arithmetic => {
                self.with_format(Format::of_result(op, a, b), false).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn on_vendors_numbers(
        &mut self,
        op: BinaryOp,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        let is_shift = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
        let is_fixed = [&left, &right].iter().any(|it| matches!(it.ty.shape, Shape::ApFixed(..)));
        let formats = self.format(&left.ty).zip(self.format(&right.ty));
        let Some((first, second)) = formats.filter(|_| left.ty.is_vendors_number() || !is_shift)
        else {
            let (left, right) = (self.built_in_operand(left)?, self.built_in_operand(right)?);
            return self.operate(op, left, right);
        };
        // The vendor gives `n / x`, for a built-in `n`, the type of `x / n`, and cuts the result to that.
        let is_mirrored = matches!(op, BinaryOp::Divide | BinaryOp::Remainder)
            && !left.ty.is_vendors_number()
            && matches!(right.ty.shape, Shape::ApInt(_))
            && !matches!(right.form, Form::Bits(_));
        let ty = match op {
            _ if op.is_comparison() => Shape::Bool.into(),
            _ if is_mirrored => self.with_format(Format::of_result(op, second, first), false)?,
            _ if is_shift => left.ty.unqualified(),
            _ => self.with_format(Format::of_result(op, first, second), is_fixed)?,
        };
        let known = match (self.width(&left.ty), self.width(&right.ty)) {
            (Some(width), Some(_)) if is_shift => {
                shifted(op == BinaryOp::ShiftLeft, &left, &right, width)
            }
            (Some(a), Some(b)) if is_irregular(op, (a, &left), (b, &right)) => None,
            (Some(_), Some(_)) if is_mirrored => computed(op, &left, &right, &LONG_LONG.into())
                .and_then(|whole| wrapped(&whole, self.width(&ty)?, &ty)),
            (Some(_), Some(_)) => computed(op, &left, &right, &ty),
            _ => None,
        };
        Ok(known.unwrap_or_else(|| self.unknown(ty, &[&left, &right])))
    }

    /// `-`, `~`, or else `+`.
    pub(super) fn on_vendors_number(
        &mut self,
        op: Option<UnaryOp>,
        operand: Value,
    ) -> Result<Value> {
        let (ty, width) = (operand.ty.unqualified(), self.width(&operand.ty));
        let from = |value: i128, ty: &Type| {
            computed(BinaryOp::Subtract, &Value::integer(value, INT), &operand, ty)
        };
        let (ty, known) = match (op, self.format(&ty)) {
            (Some(UnaryOp::Negate), Some(format)) => {
                let zero = Format { integer: 1, fraction: 0, signed: false };
                let negative = match width {
                    Some(_) => Format::of_result(BinaryOp::Subtract, zero, format),
                    None => Format { integer: format.integer + 1, signed: true, ..format },
                };
                let ty = self.with_format(negative, width.is_none())?;
                (ty.clone(), from(0, &ty))
            }
            (Some(_), _) => (
                ty.clone(),
                from(-1, &ty).zip(width).and_then(|(it, width)| wrapped(&it, width, &ty)),
            ),
            (None, _) => return Ok(Value { is_place: false, variable: None, ..operand }),
        };
        Ok(known.unwrap_or_else(|| self.unknown(ty, &[&operand])))
    }
}

/// Whether a negative operand meets an unsigned one in a way in which the vendor's simulation does
/// not give the mathematical result: in a division, or in a comparison of 32 bits or more.
fn is_irregular(op: BinaryOp, left: (Width, &Value), right: (Width, &Value)) -> bool {
    let least_bits = match op {
        BinaryOp::Divide | BinaryOp::Remainder => 0,
        _ if op.is_comparison() => 32,
        _ => return false,
    };
    let meets = |(_, negative): (Width, &Value), (other, _): (Width, &Value)| {
        negative.range.is_none_or(|range| range.0 < 0) && !other.signed && other.bits >= least_bits
    };
    meets(left, right) || meets(right, left)
}
