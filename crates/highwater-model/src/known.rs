//! What loops and guards show of integer expressions, as intervals.
//!
//! Every answer holds for the present values of the sizes, and may be wider than the truth.

use highwater_math::Interval;

use crate::{
    BinaryOp, ControlId, Expr, ExprKind, ForLoop, Kernel, Statement, StatementKind, Sum, Type,
    UnaryOp,
};

/// What holds at one place in a kernel.
#[derive(Clone)]
pub struct Known<'k> {
    kernel: &'k Kernel,
    /// The iterators of the loops around the place, innermost last.
    open: Vec<(ControlId, Interval)>,
    /// The ranges of sums, from the guards around it.
    guards: Vec<(Vec<(Expr, i128)>, Interval)>,
}

fn range_of_type(ty: Type) -> Interval {
    ty.range().map_or_else(Interval::default, |(low, high)| Interval::new(low, high))
}

impl<'k> Known<'k> {
    /// What holds outside all loops.
    pub fn new(kernel: &'k Kernel) -> Self {
        Self { kernel, open: Vec::new(), guards: Vec::new() }
    }

    /// The kernel.
    pub fn kernel(&self) -> &'k Kernel {
        self.kernel
    }

    /// The same, where `iterator` lies in `range`.
    #[must_use]
    pub fn with(&self, iterator: ControlId, range: Interval) -> Self {
        let mut known = self.clone();
        known.set(iterator, range);
        known
    }

    /// As [`Self::with`], in place.
    pub fn set(&mut self, iterator: ControlId, range: Interval) {
        match self.open.iter_mut().find(|(id, _)| *id == iterator) {
            Some(entry) => entry.1 = range,
            None => self.open.push((iterator, range)),
        }
    }

    /// What holds in the body of a loop.
    #[must_use]
    pub fn inside(&self, header: &ForLoop) -> Self {
        let (id, whole) = (header.iterator, range_of_type(self.kernel[header.iterator].ty));
        let start = self.range(&header.start);
        let tested = self.with(id, whole).assuming(&header.condition, true).iterator(id);
        // The iterator moves one way only if it cannot wrap before the condition fails.
        let moves_on = whole.contains(tested.plus(Interval::new(header.step, header.step)))
            || !self.kernel[id].ty.wraps() && self.kernel[id].ty.bytes() >= 4;
        let from = match header.step {
            _ if !moves_on => whole,
            1.. => Interval { low: start.low, high: None },
            _ => Interval { low: None, high: start.high },
        };
        let mut inside = self.with(id, from.intersect(whole)).assuming(&header.condition, true);
        if let (Some(first), Some((low, high)), true) =
            (start.single(), inside.iterator(id).ends(), moves_on)
            && low <= high
        {
            let stride = header.step.abs();
            inside.set(
                id,
                Interval::new(
                    low + (first - low).rem_euclid(stride),
                    high - (high - first).rem_euclid(stride),
                ),
            );
        }
        inside
    }

    /// The range of a control scalar.
    pub fn iterator(&self, id: ControlId) -> Interval {
        let open = self.open.iter().find(|(known, _)| *known == id);
        open.map_or_else(|| range_of_type(self.kernel[id].ty), |(_, range)| *range)
    }

    /// What holds where `condition` has the truth `holds`.
    #[must_use]
    pub fn assuming(&self, condition: &Expr, holds: bool) -> Self {
        use BinaryOp::{And, Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual, Or};
        let (op, left, right) = match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => return self.assuming(inner, !holds),
            ExprKind::Binary(op, left, right) => (*op, left, right),
            _ => return self.clone(),
        };
        let gap = match (op, holds) {
            (And, true) | (Or, false) => return self.assuming(left, holds).assuming(right, holds),
            (Less, true) | (GreaterEqual, false) => Interval::at_most(-1),
            (LessEqual, true) | (Greater, false) => Interval::at_most(0),
            (Greater, true) | (LessEqual, false) => Interval::at_least(1),
            (GreaterEqual, true) | (Less, false) => Interval::at_least(0),
            (Equal, true) | (NotEqual, false) => Interval::new(0, 0),
            _ => return self.clone(),
        };
        let mut known = self.clone();
        let Some(Sum { terms, constant }) = self.difference(left, right) else { return known };
        let range = gap.plus(Interval::new(-constant, -constant));
        for (position, &(term, factor)) in terms.iter().enumerate() {
            let ExprKind::Control(id) = term.kind else { continue };
            let others = terms.iter().enumerate().filter(|(at, _)| *at != position);
            let left_over = others.fold(range, |rest, (_, (other, factor))| {
                rest.plus(self.coarse(other).times(-factor))
            });
            let Interval { low, high } = left_over.times(factor.signum());
            let (low, high) = (
                low.map(|low| -(-low).div_euclid(factor.abs())),
                high.map(|high| high.div_euclid(factor.abs())),
            );
            if self.is_steady(term) {
                known.set(id, self.iterator(id).intersect(Interval { low, high }));
            }
        }
        if terms.iter().all(|(term, _)| self.is_steady(term)) {
            known.guards.push((
                terms.into_iter().map(|(term, factor)| (term.clone(), factor)).collect(),
                range,
            ));
        }
        known
    }

    /// Whether `expr` has one value throughout the body that is being looked at.
    fn is_steady(&self, expr: &Expr) -> bool {
        expr.is_control(self.kernel)
            && !expr.any(&mut |part| matches!(part.kind, ExprKind::Control(id) if self.open.iter().all(|it| it.0 != id)))
    }

    fn difference<'e>(&self, left: &'e Expr, right: &'e Expr) -> Option<Sum<'e>> {
        let (mut sum, right) = (self.linear(left)?, self.linear(right)?);
        sum.constant = sum.constant.checked_sub(right.constant)?;
        for (term, factor) in right.terms {
            match sum
                .terms
                .iter_mut()
                .find(|(known, _)| known.same_as(term) && self.is_steady(term))
            {
                Some((_, known)) => *known = known.checked_sub(factor)?,
                None => sum.terms.push((term, factor.checked_neg()?)),
            }
        }
        sum.terms.retain(|(_, factor)| *factor != 0);
        Some(sum)
    }

    /// A sum that equals `expr`. Unsigned arithmetic is opened where it is known not to wrap.
    pub fn linear<'e>(&self, expr: &'e Expr) -> Option<Sum<'e>> {
        expr.ty.range()?;
        let modular = Sum::of_values(self.kernel, expr, Some(8 * expr.ty.bytes()));
        let modular = modular.filter(|sum| range_of_type(expr.ty).contains(self.range_of_sum(sum)));
        modular.or_else(|| Sum::of_values(self.kernel, expr, None))
    }

    /// The range of a sum, with each guard that speaks of a part of it.
    pub fn range_of_sum(&self, sum: &Sum<'_>) -> Interval {
        let total = |terms: &mut dyn Iterator<Item = &(&Expr, i128)>| {
            terms.fold(Interval::new(sum.constant, sum.constant), |all, (term, factor)| {
                all.plus(self.coarse(term).times(*factor))
            })
        };
        let factor_of =
            |wanted: &Expr| sum.terms.iter().find(|(term, _)| term.same_as(wanted)).map(|it| it.1);
        let guarded = self.guards.iter().filter_map(|(terms, range)| {
            let (first, unit) = terms.first()?;
            let scale = factor_of(first)? / unit;
            terms
                .iter()
                .all(|(term, factor)| factor_of(term) == factor.checked_mul(scale))
                .then_some(())?;
            // Guards on one sum bound it from either side.
            let is_outside =
                |(term, _): &&(&Expr, i128)| terms.iter().all(|(inner, _)| !inner.same_as(term));
            Some(total(&mut sum.terms.iter().filter(is_outside)).plus(range.times(scale)))
        });
        guarded.fold(total(&mut sum.terms.iter()), Interval::intersect)
    }

    /// The range of `expr`.
    pub fn range(&self, expr: &Expr) -> Interval {
        if let ExprKind::Select(condition, then, otherwise) = &expr.kind {
            let arm = |arm, holds| self.assuming(condition, holds).range(arm);
            return match self.truth(condition) {
                Some(holds) => arm(if holds { then } else { otherwise }, holds),
                None => arm(then, true).hull(arm(otherwise, false)),
            };
        }
        self.linear(expr)
            .map_or_else(Interval::default, |sum| self.range_of_sum(&sum))
            .intersect(self.coarse(expr))
    }

    /// The range of `expr` from those of its operands alone, which is quicker.
    pub fn coarse(&self, expr: &Expr) -> Interval {
        use BinaryOp::{Add, BitAnd, Divide, Multiply, Remainder, ShiftLeft, ShiftRight, Subtract};
        let whole = range_of_type(expr.ty);
        let found = match &expr.kind {
            _ if expr.ty.range().is_none() => whole,
            ExprKind::Int(value) => Interval::new(*value, *value),
            ExprKind::Size(id) => {
                let range = self.kernel[*id].range.map_or(whole, crate::SizeRange::interval);
                self.kernel[*id].value.map_or(range, |value| Interval::new(value, value))
            }
            ExprKind::Control(id) => self.iterator(*id),
            ExprKind::Cast { operand, .. } => self.coarse(operand),
            ExprKind::Unary(UnaryOp::Negate, operand) => self.coarse(operand).times(-1),
            ExprKind::Unary(UnaryOp::Not, _) => Interval::new(0, 1),
            ExprKind::Select(..) => self.range(expr),
            ExprKind::Binary(op, ..) if op.is_comparison() => Interval::new(0, 1),
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.coarse(left), self.coarse(right));
                let is_natural = left.low >= Some(0);
                match (op, right.single()) {
                    (Add, _) => left.plus(right),
                    (Subtract, _) => left.plus(right.times(-1)),
                    (Multiply, _) => right
                        .ends()
                        .map_or(whole, |(low, high)| left.times(low).hull(left.times(high))),
                    (Divide, Some(divisor @ 1..)) => Interval {
                        low: left.low.map(|it| it / divisor),
                        high: left.high.map(|it| it / divisor),
                    },
                    (Remainder, Some(divisor @ 1..)) => match left.floor_div(divisor).single() {
                        Some(whole @ 0..) => {
                            left.plus(Interval::new(-whole * divisor, -whole * divisor))
                        }
                        _ => Interval::new(if is_natural { 0 } else { 1 - divisor }, divisor - 1),
                    },
                    (ShiftLeft, Some(bits @ 0..64)) => left.times(1 << bits),
                    (ShiftRight, Some(bits @ 0..64)) => left.floor_div(1 << bits),
                    (BitAnd, Some(mask @ 0..)) => Interval::new(0, mask),
                    _ => whole,
                }
            }
            _ => whole,
        };
        if whole.contains(found) || found.is_empty() { found } else { whole }
    }

    /// The truth of `condition`, if it has no effects and is the same in every run.
    pub fn truth(&self, condition: &Expr) -> Option<bool> {
        use BinaryOp::{And, Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual, Or};
        if !condition.is_control(self.kernel) {
            return None;
        }
        let decided = |range: Interval, holds: Interval| match range {
            _ if holds.contains(range) => Some(true),
            _ => holds.intersect(range).is_empty().then_some(false),
        };
        match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.truth(inner).map(|holds| !holds),
            ExprKind::Binary(op @ (And | Or), left, right) => {
                let decisive = *op == Or;
                match (self.truth(left), self.assuming(left, !decisive).truth(right)) {
                    (first, second) if first == Some(decisive) || second == Some(decisive) => {
                        Some(decisive)
                    }
                    (first, second) => first.and(second),
                }
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let gap = self.range_of_sum(&self.difference(left, right)?);
                let holds = match op {
                    Less => Interval::at_most(-1),
                    LessEqual => Interval::at_most(0),
                    Greater => Interval::at_least(1),
                    GreaterEqual => Interval::at_least(0),
                    _ => Interval::new(0, 0),
                };
                debug_assert!(matches!(
                    op,
                    Less | LessEqual | Greater | GreaterEqual | Equal | NotEqual
                ));
                decided(gap, holds).map(|truth| truth != (*op == NotEqual))
            }
            _ => decided(self.coarse(condition), Interval::new(0, 0)).map(|is_zero| !is_zero),
        }
    }

    /// Lets `visit` edit each expression of `body` and each part of one, innermost first, with what
    /// holds where it is evaluated. It returns whether it has changed its argument.
    pub fn rewrite(
        &self,
        body: &mut [Statement],
        visit: &mut impl FnMut(&Self, &mut Expr) -> bool,
    ) {
        for statement in body {
            match &mut statement.kind {
                StatementKind::For(header) => {
                    let inside = self.inside(header);
                    self.rewrite_expression(&mut header.start, visit);
                    // The condition also sees the value that ends the loop.
                    let tested = inside.iterator(header.iterator);
                    let tested = tested
                        .hull(tested.plus(Interval::new(header.step, header.step)))
                        .hull(self.range(&header.start));
                    self.with(header.iterator, tested)
                        .rewrite_expression(&mut header.condition, visit);
                    inside.rewrite(&mut header.body, visit);
                }
                StatementKind::If { condition, then, otherwise } => {
                    self.rewrite_expression(condition, visit);
                    self.assuming(condition, true).rewrite(then, visit);
                    self.assuming(condition, false).rewrite(otherwise, visit);
                }
                StatementKind::While { condition, body } => {
                    self.rewrite_expression(condition, visit);
                    self.rewrite(body, visit);
                }
                StatementKind::Block(_, body) => self.rewrite(body, visit),
                StatementKind::Operation(expr) | StatementKind::Set(_, expr) => {
                    self.rewrite_expression(expr, visit);
                }
                _ => {}
            }
        }
    }

    /// As [`Self::rewrite`], for one expression. Returns whether anything has changed.
    pub fn rewrite_expression(
        &self,
        expr: &mut Expr,
        visit: &mut impl FnMut(&Self, &mut Expr) -> bool,
    ) -> bool {
        let mut changed = false;
        match &mut expr.kind {
            ExprKind::Select(condition, then, otherwise) => {
                changed |= self.rewrite_expression(condition, visit);
                changed |= self.assuming(condition, true).rewrite_expression(then, visit);
                changed |= self.assuming(condition, false).rewrite_expression(otherwise, visit);
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                changed |= self.rewrite_expression(left, visit);
                changed |=
                    self.assuming(left, *op == BinaryOp::And).rewrite_expression(right, visit);
            }
            _ => expr
                .for_each_operand_mut(|operand| changed |= self.rewrite_expression(operand, visit)),
        }
        let spelling = expr.spelling.take_if(|_| changed).or_else(|| expr.spelling.clone());
        if visit(self, expr) {
            expr.spelling.take_if(|new| Some(&*new) == spelling.as_ref());
            return true;
        }
        changed
    }
}
