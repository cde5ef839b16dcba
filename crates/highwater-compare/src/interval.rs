//! Interval arithmetic, close enough to tell whether a subscript can leave its array.

use highwater_model::{BinaryOp, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub least: f64,
    pub most: f64,
}

impl Interval {
    pub const EMPTY: Self = Self::new(f64::INFINITY, f64::NEG_INFINITY);
    pub const ALL: Self = Self::new(f64::MIN, f64::MAX);

    pub const fn new(least: f64, most: f64) -> Self {
        Self { least, most }
    }

    pub fn point(value: f64) -> Self {
        let value = value.clamp(f64::MIN, f64::MAX);
        Self::new(value, value)
    }

    pub fn of(ty: Type) -> Self {
        ty.range().map_or(Self::ALL, |(least, most)| Self::around(&[least, most]))
    }

    pub fn around(values: &[i128]) -> Self {
        values.iter().map(|&value| Self::point(value as f64)).fold(Self::EMPTY, Self::join)
    }

    pub fn is_empty(self) -> bool {
        self.least > self.most
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    pub fn meet(self, other: Self) -> Self {
        let both = Self::new(self.least.max(other.least), self.most.min(other.most));
        if both.is_empty() { Self::EMPTY } else { both }
    }

    /// `grown`, with no bound on each side on which it has outgrown this.
    pub fn widened(self, grown: Self) -> Self {
        let least = if grown.least < self.least { f64::MIN } else { grown.least };
        let most = if grown.most > self.most { f64::MAX } else { grown.most };
        if self.is_empty() { grown } else { Self::new(least, most) }
    }

    /// After a conversion to `ty`. Only unsigned and narrow types are taken to wrap.
    pub fn converted(self, ty: Type) -> Self {
        let (all, whole) = (Self::of(ty), Self::new(self.least.trunc(), self.most.trunc()));
        match ty.range() {
            None => self,
            Some(_) if ty.promoted() == ty && !ty.wraps() => whole.meet(all),
            Some(_) if whole.join(all) == all => whole,
            Some(_) => all,
        }
    }

    fn corners(self, other: Self, op: impl Fn(f64, f64) -> f64) -> Self {
        let pairs = [self.least, self.most]
            .map(|left| [other.least, other.most].map(|right| op(left, right)));
        pairs.into_iter().flatten().map(Self::point).fold(Self::EMPTY, Self::join)
    }

    pub fn apply(self, op: BinaryOp, other: Self) -> Self {
        let scale = |count: f64| count.clamp(0.0, 64.0).exp2();
        let magnitude = |range: Self| range.most.max(-range.least);
        let are_natural = self.least >= 0.0 && other.least >= 0.0;
        match op {
            _ if self.is_empty() || other.is_empty() => Self::EMPTY,
            BinaryOp::Add => self.corners(other, |left, right| left + right),
            BinaryOp::Subtract => self.corners(other, |left, right| left - right),
            BinaryOp::Multiply => self.corners(other, |left, right| left * right),
            BinaryOp::Divide if other.least > 0.0 || other.most < 0.0 => {
                self.corners(other, |left, right| left / right)
            }
            BinaryOp::Divide if are_natural => Self::new(0.0, self.most),
            BinaryOp::Remainder => {
                let most = magnitude(other) - 1.0;
                Self::new(self.least.max(-most).min(0.0), self.most.min(most).max(0.0))
            }
            BinaryOp::ShiftLeft => self.corners(other, |left, count| left * scale(count)),
            BinaryOp::ShiftRight => {
                self.corners(other, |left, count| (left / scale(count)).floor())
            }
            BinaryOp::BitAnd if are_natural => Self::new(0.0, self.most.min(other.most)),
            BinaryOp::BitAnd if other.least >= 0.0 => Self::new(0.0, other.most),
            BinaryOp::BitAnd if self.least >= 0.0 => Self::new(0.0, self.most),
            BinaryOp::BitOr | BinaryOp::BitXor if are_natural => {
                Self::new(0.0, scale((self.most.max(other.most) + 1.0).log2().ceil()) - 1.0)
            }
            BinaryOp::Comma => other,
            _ if op.is_comparison() => Self::of(Type::Bool),
            _ => Self::ALL,
        }
    }
}
