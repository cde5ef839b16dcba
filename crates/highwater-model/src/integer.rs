//! Integer expressions that a rewrite adds to a kernel.

use highwater_math::{Affine, Atom, Floor, Interval, Var};

use crate::{BinaryOp, Expr, ExprKind, Span, Type, UnaryOp};

/// A signed C expression with a range that holds its values. Its operators have their
/// mathematical meaning: each computes in `long long` where `int` is known not to suffice, and
/// none hands a negative operand to `/` or `%`.
#[derive(Clone, Debug)]
pub struct Integer {
    expr: Expr,
    range: Interval,
}

impl From<i128> for Integer {
    fn from(value: i128) -> Self {
        let range = Interval::new(value, value);
        Self { expr: node(ExprKind::Int(value), type_for(range)), range }
    }
}

impl Integer {
    /// `expr`, whose values lie in `range`.
    pub fn new(expr: Expr, range: Interval) -> Self {
        let expr = match expr.ty {
            Type::Int { bits: 32.., signed: true } => expr,
            Type::Int { bits: 32.., .. } => cast(expr, type_for(range), true),
            _ => cast(expr, Type::INT, false),
        };
        Self { expr, range }
    }

    /// `form`, in which `value_of` gives each variable.
    pub fn from_form(form: &Affine, value_of: &impl Fn(Var) -> Self) -> Self {
        if let Some((rest, floor, factor)) = remainder_in(form) {
            let remainder =
                Self::from_form(floor.numerator(), value_of).modulo(floor.denominator());
            let constant = rest.constant_term();
            let rest = Self::from_form(&rest.clone().offset(-constant).unwrap_or(rest), value_of);
            return Self::sum([(rest, 1), (remainder, factor)], constant);
        }
        let terms = form.terms().iter().map(|(atom, coefficient)| match atom {
            Atom::Var(var) => (value_of(*var), *coefficient),
            Atom::Floor(floor) => {
                let numerator = Self::from_form(floor.numerator(), value_of);
                (numerator.floor_div(floor.denominator()), *coefficient)
            }
        });
        Self::sum(terms, form.constant_term())
    }

    /// A constant plus multiples of some terms, written with the positive ones first.
    pub fn sum(terms: impl IntoIterator<Item = (Self, i128)>, mut constant: i128) -> Self {
        let mut variable = Vec::new();
        for (mut term, factor) in terms.into_iter().filter(|(_, factor)| *factor != 0) {
            if let Some((rest, own)) = term.split_constant()
                && let Some(folded) =
                    own.checked_mul(factor).and_then(|own| own.checked_add(constant))
            {
                (term, constant) = (rest, folded);
            }
            match term.literal().and_then(|value| value.checked_mul(factor)?.checked_add(constant))
            {
                Some(folded) => constant = folded,
                None => variable.push((term, factor)),
            }
        }
        variable.push((1.into(), constant));
        let all_subtract = variable.iter().rev().skip(1).all(|(_, factor)| *factor < 0);
        if all_subtract && constant > 0 {
            variable.rotate_right(1);
        } else {
            let last = variable.len() - 1;
            variable[..last].sort_by_key(|(_, factor)| *factor < 0);
        }
        variable.into_iter().fold(0.into(), |sum: Self, (term, factor)| match factor {
            0 => sum,
            1.. => sum.plus(term.times(factor)),
            _ if sum.literal() == Some(0) => term.times(factor),
            _ => sum.minus(term.times(-factor)),
        })
    }

    /// The expression.
    pub fn into_expr(self) -> Expr {
        self.expr
    }

    /// The expression, converted to `ty` as an assignment would.
    pub fn into_type(self, ty: Type) -> Expr {
        cast(self.expr, ty, false)
    }

    /// The type of the expression.
    pub fn ty(&self) -> Type {
        self.expr.ty
    }

    /// `int`, or `long long` if `range` is known not to fit in that.
    pub fn type_for(range: Interval) -> Type {
        type_for(range)
    }

    /// A range that holds its values.
    pub fn range(&self) -> Interval {
        self.range
    }

    /// The same expression, which is known to lie in `range` too.
    #[must_use]
    pub fn within(self, range: Interval) -> Self {
        Self { range: self.range.intersect(range), ..self }
    }

    fn literal(&self) -> Option<i128> {
        match self.expr.kind {
            ExprKind::Int(value) if self.expr.spelling.is_none() => Some(value),
            _ => None,
        }
    }

    /// `x` and `c`, if it is written as `x + c` or `x - c`.
    fn split_constant(&self) -> Option<(Self, i128)> {
        let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) =
            &self.expr.kind
        else {
            return None;
        };
        let (ExprKind::Int(value), None, None) =
            (&right.kind, &right.spelling, &self.expr.spelling)
        else {
            return None;
        };
        let value = if *op == BinaryOp::Add { *value } else { value.checked_neg()? };
        let range = self.range.plus(Interval::new(-value, -value));
        Some((Self { expr: (**left).clone(), range }, value))
    }

    /// `self + other`.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let range = self.range.plus(other.range);
        match (self.literal(), other.literal()) {
            (Some(0), _) => other,
            (_, Some(0)) => self,
            (_, Some(negative @ ..0)) => self.apply(BinaryOp::Subtract, (-negative).into(), range),
            _ => self.apply(BinaryOp::Add, other, range),
        }
    }

    /// `self - other`.
    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        let range = self.range.plus(other.range.times(-1));
        match other.literal() {
            Some(value) => self.plus((-value).into()),
            None => self.apply(BinaryOp::Subtract, other, range),
        }
    }

    /// `factor * self`.
    #[must_use]
    pub fn times(self, factor: i128) -> Self {
        let range = self.range.times(factor);
        match factor {
            1 => self,
            -1 if self.literal().is_none() => {
                let ty = wider(self.expr.ty, type_for(range));
                let operand = Box::new(cast(self.expr, ty, true));
                Self { expr: node(ExprKind::Unary(UnaryOp::Negate, operand), ty), range }
            }
            _ => Self::from(factor).apply(BinaryOp::Multiply, self, range),
        }
    }

    /// `self * other`.
    #[must_use]
    pub fn product(self, other: Self) -> Self {
        if let Some(factor) = self.literal() {
            return other.times(factor);
        }
        if let Some(factor) = other.literal() {
            return self.times(factor);
        }
        let range = match other.range.ends() {
            Some((low, high)) => self.range.times(low).hull(self.range.times(high)),
            None if self.is_natural() && other.is_natural() => Interval::at_least(0),
            None => Interval::default(),
        };
        self.apply(BinaryOp::Multiply, other, range)
    }

    fn is_natural(&self) -> bool {
        self.range.low >= Some(0)
    }

    /// `self / divisor` rounded down, for a positive divisor.
    #[must_use]
    pub fn floor_div(self, divisor: i128) -> Self {
        let range = self.range.floor_div(divisor);
        match self.range.low {
            _ if divisor == 1 => self,
            Some(0..) => self.apply(BinaryOp::Divide, divisor.into(), range),
            Some(low) => {
                let whole = -low.div_euclid(divisor);
                self.plus(whole.saturating_mul(divisor).into())
                    .floor_div(divisor)
                    .minus(whole.into())
            }
            None => {
                let mirrored =
                    Self::from(divisor - 1).minus(self.clone()).within(Interval::at_least(0));
                let natural = self.clone().within(Interval::at_least(0));
                let is_negative = self.compare(BinaryOp::Less, 0.into());
                is_negative
                    .select(mirrored.floor_div(divisor).times(-1), natural.floor_div(divisor))
            }
        }
    }

    /// `self` modulo a positive `modulus`, from 0 to `modulus - 1`. A power of two takes a mask.
    #[must_use]
    pub fn modulo(self, modulus: i128) -> Self {
        let residues = Interval::new(0, modulus - 1);
        match self.range.low {
            _ if residues.contains(self.range) => self,
            Some(0..) if modulus.count_ones() == 1 => {
                self.apply(BinaryOp::BitAnd, (modulus - 1).into(), residues)
            }
            Some(0..) => self.apply(BinaryOp::Remainder, modulus.into(), residues),
            Some(low) => self.minus((low - low.rem_euclid(modulus)).into()).modulo(modulus),
            None => self.clone().minus(self.floor_div(modulus).times(modulus)).within(residues),
        }
    }

    /// `self % modulus`, where `self` is not negative and `modulus` is positive.
    #[must_use]
    pub fn remainder(self, modulus: Self) -> Self {
        let range = Interval { low: Some(0), high: modulus.range.high.map(|high| high - 1) };
        self.apply(BinaryOp::Remainder, modulus, range)
    }

    /// `self op other` for a comparison, `&&` or `||`.
    #[must_use]
    pub fn compare(self, op: BinaryOp, other: Self) -> Self {
        let mut result = self.apply(op, other, Interval::new(0, 1));
        result.expr.ty = Type::INT;
        result
    }

    /// `self ? then : otherwise`.
    #[must_use]
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        if let Some(value) = self.literal() {
            return if value != 0 { then } else { otherwise };
        }
        let (ty, range) =
            (wider(then.expr.ty, otherwise.expr.ty), then.range.hull(otherwise.range));
        let [then, otherwise] = [then, otherwise].map(|arm| Box::new(cast(arm.expr, ty, false)));
        Self { expr: node(ExprKind::Select(Box::new(self.expr), then, otherwise), ty), range }
    }

    /// The lesser of the two.
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        let high = self.range.intersect(other.range).high;
        let is_less = self.clone().compare(BinaryOp::Less, other.clone());
        is_less.select(self, other).within(Interval { low: None, high })
    }

    /// The greater of the two.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        let low = self.range.intersect(other.range).low;
        let is_greater = self.clone().compare(BinaryOp::Greater, other.clone());
        is_greater.select(self, other).within(Interval { low, high: None })
    }

    fn apply(self, op: BinaryOp, other: Self, range: Interval) -> Self {
        let common = wider(self.expr.ty, other.expr.ty);
        let ty = wider(common, type_for(range));
        let literals = self.literal().zip(other.literal());
        if let Some(value) =
            literals.and_then(|(left, right)| op.apply(left, right, Type::LONG_LONG))
        {
            return value.into();
        }
        let (left, right) = (cast(self.expr, ty, ty != common), cast(other.expr, ty, false));
        Self { expr: node(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty), range }
    }
}

/// `rest`, `x / d` and `k`, if `form` is `rest + k * (x mod d)` and `rest` is the shorter for it.
fn remainder_in(form: &Affine) -> Option<(Affine, &Floor, i128)> {
    form.terms().iter().find_map(|(atom, coefficient)| {
        let Atom::Floor(floor) = atom else { return None };
        let factor =
            (coefficient % floor.denominator() == 0).then(|| -coefficient / floor.denominator())?;
        let rest = form
            .plus_times(&atom.clone().into(), -coefficient)
            .ok()?
            .plus_times(floor.numerator(), -factor)
            .ok()?;
        (rest.terms().len() + 1 < form.terms().len()).then_some((rest, &**floor, factor))
    })
}

fn node(kind: ExprKind, ty: Type) -> Expr {
    Expr::new(kind, ty, Span::default())
}

/// An end that is not known is taken to fit.
fn type_for(range: Interval) -> Type {
    let fits = |end: Option<i128>| end.is_none_or(|end| end.unsigned_abs() <= i32::MAX as u128);
    if fits(range.low) && fits(range.high) { Type::INT } else { Type::LONG_LONG }
}

fn wider(first: Type, second: Type) -> Type {
    if first.bytes() >= second.bytes() { first } else { second }
}

fn cast(expr: Expr, ty: Type, is_written: bool) -> Expr {
    if expr.ty == ty {
        return expr;
    }
    let written = is_written.then(|| if ty == Type::INT { "int" } else { "long long" }.into());
    node(ExprKind::Cast { operand: Box::new(expr), written }, ty)
}
