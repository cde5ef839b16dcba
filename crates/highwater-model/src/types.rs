//! C's scalar types and integer operators.

use serde::{Deserialize, Serialize};

/// The type of an expression or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Type {
    /// No value.
    Void,
    /// `_Bool`.
    Bool,
    /// An integer or an enumeration.
    Int {
        /// The width.
        bits: u8,
        /// Whether it has negative values.
        signed: bool,
    },
    /// A real floating type.
    Float {
        /// Its `sizeof`.
        bytes: u8,
    },
    /// A type whose values no analysis looks into: a pointer or a complex number.
    Opaque {
        /// Its `sizeof`.
        bytes: u8,
    },
}

impl Type {
    /// C's `int`.
    pub const INT: Self = Self::Int { bits: 32, signed: true };
    /// C's `long long`.
    pub const LONG_LONG: Self = Self::Int { bits: 64, signed: true };
    /// C's `float`.
    pub const FLOAT: Self = Self::Float { bytes: 4 };
    /// C's `double`.
    pub const DOUBLE: Self = Self::Float { bytes: 8 };

    /// The storage that one value takes.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::Int { bits, .. } => u32::from(bits).div_ceil(8),
            Self::Float { bytes } | Self::Opaque { bytes } => u32::from(bytes),
        }
    }

    /// The least and greatest value of an integer type of at most 64 bits.
    #[inline]
    pub fn range(self) -> Option<(i128, i128)> {
        match self {
            Self::Bool => Some((0, 1)),
            Self::Int { bits: bits @ 1..=64, signed: true } => {
                Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1))
            }
            Self::Int { bits: bits @ 1..=64, signed: false } => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }

    /// Whether arithmetic in this type wraps. Signed arithmetic is taken never to overflow.
    #[inline]
    pub fn wraps(self) -> bool {
        matches!(self, Self::Int { signed: false, .. })
    }

    /// `value` after a C conversion to this type, or `None` if this is no integer type.
    #[inline]
    pub fn convert(self, value: i128) -> Option<i128> {
        let (least, greatest) = self.range()?;
        Some(match self {
            Self::Bool => i128::from(value != 0),
            _ => (value.wrapping_sub(least) & (greatest - least)) + least,
        })
    }

    /// A name for this type in C, where the type alone gives one.
    pub fn c_name(self) -> Option<&'static str> {
        Some(match self {
            Self::Void => "void",
            Self::Bool => "_Bool",
            Self::Int { bits, signed } => {
                let names = match bits {
                    8 => ["unsigned char", "signed char"],
                    16 => ["unsigned short", "short"],
                    32 => ["unsigned", "int"],
                    64 => ["unsigned long long", "long long"],
                    128 => ["unsigned __int128", "__int128"],
                    _ => return None,
                };
                names[usize::from(signed)]
            }
            Self::Float { bytes: 2 } => "_Float16",
            Self::Float { bytes: 4 } => "float",
            Self::Float { bytes: 8 } => "double",
            Self::Float { .. } => "long double",
            Self::Opaque { .. } => return None,
        })
    }

    /// This type after C's integer promotions.
    #[must_use]
    pub fn promoted(self) -> Self {
        match self {
            Self::Bool | Self::Int { bits: ..32, .. } => Self::INT,
            _ => self,
        }
    }

    /// The type that C's usual arithmetic conversions give two operands.
    #[must_use]
    pub fn common(self, other: Self) -> Self {
        let rank = |ty: &Self| match *ty {
            Self::Void => (3, 0, false),
            Self::Opaque { bytes } => (2, bytes, false),
            Self::Float { bytes } => (1, bytes, false),
            _ => (0, ty.bytes() as u8, ty.wraps()),
        };
        match (self.promoted(), other.promoted()) {
            (Self::Opaque { bytes }, Self::Float { bytes: real })
            | (Self::Float { bytes: real }, Self::Opaque { bytes }) => {
                Self::Opaque { bytes: bytes.max(real.saturating_mul(2)) }
            }
            (left, right) => std::cmp::max_by_key(left, right, rank),
        }
    }

    #[inline]
    fn result(self, value: i128) -> Option<i128> {
        if self.wraps() { self.convert(value) } else { Some(value) }
    }
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnaryOp {
    /// `-`
    Negate,
    /// `!`
    Not,
    /// `~`
    Complement,
}

impl UnaryOp {
    /// The operator as C writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Negate => "-",
            Self::Not => "!",
            Self::Complement => "~",
        }
    }

    /// The result in the integer type `ty`.
    #[inline]
    pub fn apply(self, operand: i128, ty: Type) -> Option<i128> {
        match self {
            Self::Negate => ty.result(operand.checked_neg()?),
            Self::Not => Some(i128::from(operand == 0)),
            Self::Complement => ty.result(!operand),
        }
    }
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BinaryOp {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`, which truncates.
    Divide,
    /// `%`, which has the sign of its left operand.
    Remainder,
    /// `<<`
    ShiftLeft,
    /// `>>`, which rounds down.
    ShiftRight,
    /// `&`
    BitAnd,
    /// `|`
    BitOr,
    /// `^`
    BitXor,
    /// `<`
    Less,
    /// `<=`
    LessEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterEqual,
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `&&`
    And,
    /// `||`
    Or,
    /// `,`
    Comma,
}

impl BinaryOp {
    /// The operator as C writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::Less => "<",
            Self::LessEqual => "<=",
            Self::Greater => ">",
            Self::GreaterEqual => ">=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::And => "&&",
            Self::Or => "||",
            Self::Comma => ",",
        }
    }

    /// Whether this is one of the six comparisons.
    pub fn is_comparison(self) -> bool {
        use BinaryOp::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
        matches!(self, Less | LessEqual | Greater | GreaterEqual | Equal | NotEqual)
    }

    /// The result in the integer type `ty`, or `None` for a division by zero, a shift out of
    /// range, or a result past 128 bits.
    #[inline]
    pub fn apply(self, left: i128, right: i128, ty: Type) -> Option<i128> {
        let shift = || u32::try_from(right).ok().filter(|&by| by < 8 * ty.bytes().min(8));
        match self {
            Self::Add => ty.result(left.checked_add(right)?),
            Self::Subtract => ty.result(left.checked_sub(right)?),
            Self::Multiply if ty.wraps() => ty.convert(left.wrapping_mul(right)),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
            Self::ShiftLeft => ty.result(left.checked_mul(1 << shift()?)?),
            Self::ShiftRight => Some(left >> shift()?),
            Self::BitAnd => Some(left & right),
            Self::BitOr => Some(left | right),
            Self::BitXor => Some(left ^ right),
            Self::Less => Some((left < right).into()),
            Self::LessEqual => Some((left <= right).into()),
            Self::Greater => Some((left > right).into()),
            Self::GreaterEqual => Some((left >= right).into()),
            Self::Equal => Some((left == right).into()),
            Self::NotEqual => Some((left != right).into()),
            Self::And => Some((left != 0 && right != 0).into()),
            Self::Or => Some((left != 0 || right != 0).into()),
            Self::Comma => Some(right),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNSIGNED: Type = Type::Int { bits: 32, signed: false };

    #[test]
    fn division_truncates_and_shifts_round_down() {
        assert_eq!(BinaryOp::Divide.apply(-7, 2, Type::INT), Some(-3));
        assert_eq!(BinaryOp::Remainder.apply(-7, 2, Type::INT), Some(-1));
        assert_eq!(BinaryOp::ShiftRight.apply(-7, 1, Type::INT), Some(-4));
        assert_eq!(BinaryOp::Divide.apply(1, 0, Type::INT), None);
        assert_eq!(BinaryOp::ShiftLeft.apply(1, 32, Type::INT), None);
    }

    #[test]
    fn unsigned_arithmetic_and_conversions_wrap() {
        assert_eq!(BinaryOp::Subtract.apply(0, 3, UNSIGNED), Some(4_294_967_293));
        assert_eq!(UnaryOp::Complement.apply(0, UNSIGNED), Some(4_294_967_295));
        assert_eq!(Type::Int { bits: 8, signed: true }.convert(200), Some(-56));
        assert_eq!(Type::Bool.convert(256), Some(1));
    }
}
