//! Gives flat arrays and row pointers their dimensions back, and makes subscripts plain.
//!
//! A pointer becomes a 64-bit offset, and an offset becomes subscripts by division. With the ranges
//! of the iterators, `(960 * y + 3 * x + 1) / 3 % 320` is `x` again.

use std::collections::{BTreeMap, BTreeSet};

use highwater_math::Interval;

use crate::{
    BinaryOp, ControlId, Expr, ExprKind, Integer, Kernel, Known, StatementKind, Sum, Type, UnaryOp,
    VariableId,
};

impl Known<'_> {
    /// `sum` as an expression, in `int` where that suffices.
    pub fn integer(&self, sum: &Sum<'_>) -> Integer {
        let terms = sum
            .terms
            .iter()
            .map(|&(term, factor)| (Integer::new(term.clone(), self.range(term)), factor));
        Integer::sum(terms, sum.constant).within(self.range_of_sum(sum))
    }

    /// The quotient, rounded down, and the remainder of `expr` by `divisor`, if both are sums.
    pub fn divide<'e>(&self, expr: &'e Expr, divisor: i128) -> Option<[Sum<'e>; 2]> {
        let whole = self.linear(expr).filter(|_| expr.is_control(self.kernel()))?;
        let (mut quotient, mut rest) =
            (Sum::default(), Sum { constant: whole.constant, terms: Vec::new() });
        for (term, factor) in whole.terms {
            quotient.terms.extend((factor / divisor != 0).then_some((term, factor / divisor)));
            rest.terms.extend((factor % divisor != 0).then_some((term, factor % divisor)));
        }
        quotient.constant = self.range_of_sum(&rest).floor_div(divisor).single()?;
        rest.constant -= quotient.constant.checked_mul(divisor)?;
        Some([quotient, rest])
    }

    /// `expr` without a division that undoes a multiplication, if it is one.
    fn without_division(&self, expr: &Expr) -> Option<Expr> {
        let ExprKind::Binary(op @ (BinaryOp::Divide | BinaryOp::Remainder), left, right) =
            &expr.kind
        else {
            return None;
        };
        let divisor = right
            .constant(self.kernel())
            .filter(|&it| it > 0 && self.range(left).low >= Some(0))?;
        // What the user wrote in sizes alone stays in their words.
        let has_iterator = left.any(&mut |part| matches!(part.kind, ExprKind::Control(_)));
        let parts =
            self.divide(left, divisor).filter(|_| has_iterator || expr.ty == Type::LONG_LONG)?;
        Some(self.integer(&parts[usize::from(*op == BinaryOp::Remainder)]).into_type(expr.ty))
    }

    /// Writes each sum in the subscripts of `expr` anew that converts a value there and back.
    pub fn drop_round_trips(&self, expr: &mut Expr) -> bool {
        let is_cast = |part: &Expr| matches!(part.kind, ExprKind::Cast { .. });
        let mut is_twice = |part: &Expr| matches!(&part.kind, ExprKind::Cast { operand, .. } if is_cast(operand) && operand.ty.bytes() > 4);
        let mut plain = |part: &Expr| {
            let sum = part.any(&mut is_twice).then(|| self.linear(part)).flatten()?;
            let is_plain = part.is_control(self.kernel())
                && sum.terms.iter().all(|it| !it.0.any(&mut is_twice));
            is_plain.then(|| self.integer(&sum))
        };
        let mut changed = false;
        for index in expr.place_mut().into_iter().flat_map(|place| &mut place.subscripts) {
            if let Some(whole) = plain(index) {
                (*index, changed) = (whole.into_expr(), true);
            } else if let ExprKind::Binary(BinaryOp::Remainder, left, _) = &mut index.kind
                && let Some(dividend) = plain(left)
            {
                (**left, index.spelling, changed) = (dividend.into_type(left.ty), None, true);
            }
        }
        changed
    }

    /// Writes each subscript of `expr` in `int` that only a converted iterator made anything else.
    fn drop_conversions(&self, expr: &mut Expr) -> bool {
        let mut is_converted = |part: &Expr| matches!(&part.kind, ExprKind::Cast { operand, written: None } if operand.ty == Type::INT && part.ty.wraps() && matches!(operand.kind, ExprKind::Control(_)));
        let mut changed = false;
        for index in expr.place_mut().into_iter().flat_map(|place| &mut place.subscripts) {
            let sum = self
                .linear(index)
                .filter(|_| index.any(&mut is_converted) && index.is_control(self.kernel()));
            if let Some(plain) = sum
                .filter(|sum| sum.terms.iter().all(|term| term.0.ty == Type::INT))
                .map(|sum| self.integer(&sum))
            {
                (*index, changed) = (plain.into_expr(), true);
            }
        }
        changed
    }

    /// A 64-bit operation on operands that were `int`, in `int` if its result fits.
    fn narrowed(&self, expr: &Expr) -> Option<Expr> {
        let narrow = |operand: &mut Expr| match &operand.kind {
            _ if operand.ty != Type::LONG_LONG => Some(()),
            ExprKind::Int(value)
                if operand.spelling.is_none() && Type::INT.convert(*value) == Some(*value) =>
            {
                operand.ty = Type::INT;
                Some(())
            }
            ExprKind::Cast { operand: inner, written: None }
                if inner.ty.bytes() <= 4 && fits(self.range(inner)) =>
            {
                *operand = Integer::new((**inner).clone(), self.range(inner)).into_expr();
                Some(())
            }
            _ => None,
        };
        let is_wide = match &expr.kind {
            ExprKind::Binary(op, left, _) if op.is_comparison() => left.ty == Type::LONG_LONG,
            ExprKind::Binary(BinaryOp::ShiftLeft | BinaryOp::ShiftRight | BinaryOp::Comma, ..) => {
                false
            }
            ExprKind::Binary(..) | ExprKind::Select(..) | ExprKind::Unary(UnaryOp::Negate, _) => {
                expr.ty == Type::LONG_LONG
            }
            _ => false,
        };
        if !(is_wide && expr.spelling.is_none() && fits(self.range(expr))) {
            return None;
        }
        let (mut new, mut is_narrow) = (expr.clone(), true);
        new.for_each_operand_mut(|operand| is_narrow &= narrow(operand).is_some());
        new.ty = Type::INT;
        is_narrow.then(|| Expr {
            span: expr.span,
            ..Integer::new(new, Interval::default()).into_type(expr.ty)
        })
    }
}

fn fits(range: Interval) -> bool {
    Interval::new(-i128::from(i32::MAX), i32::MAX.into()).contains(range)
}

impl Kernel {
    /// Runs `edit` on the body, with what is known outside all loops.
    pub fn edit_body<T>(
        &mut self,
        edit: impl FnOnce(&Known<'_>, &mut Vec<crate::Statement>) -> T,
    ) -> T {
        let mut body = std::mem::take(&mut self.body);
        let result = edit(&Known::new(self), &mut body);
        self.body = body;
        result
    }

    /// Takes out 64-bit arithmetic and divisions that the ranges make needless. If that changes
    /// anything, the sizes are pinned.
    pub fn make_subscripts_plain(&mut self) {
        let narrow = self.narrow_iterators();
        let mut changed = false;
        self.edit_body(|known, body| {
            known.rewrite(body, &mut |known, part| {
                if matches!(part.kind, ExprKind::Control(id) if narrow.contains(&id))
                    && part.ty != Type::INT
                {
                    let control = Expr::new(part.kind.clone(), Type::INT, part.span);
                    *part = Integer::new(control, Interval::default()).into_type(part.ty);
                    return true;
                }
                let plainer = known.without_division(part).or_else(|| known.narrowed(part));
                let is_plainer = plainer.map(|plainer| *part = plainer).is_some()
                    | known.drop_conversions(part)
                    | known.drop_round_trips(part);
                changed |= is_plainer;
                is_plainer
            })
        });
        if changed || !narrow.is_empty() {
            self.pin_sizes();
        }
    }

    /// Gives `int` to the 64-bit iterators that stand for pointers or copies, where that holds them.
    fn narrow_iterators(&mut self) -> BTreeSet<ControlId> {
        let (known, mut is_narrow) = (Known::new(self), BTreeMap::new());
        self.walk(|statement| match &statement.kind {
            StatementKind::For(header) => {
                let (control, range) =
                    (&self[header.iterator], known.inside(header).iterator(header.iterator));
                let is_ours = control.ty == Type::LONG_LONG
                    && control.type_name.is_none()
                    && !control.declared_outside;
                let holds = is_ours
                    && fits(range.plus(Interval::new(-header.step.abs(), header.step.abs())))
                    && fits(known.range(&header.start));
                *is_narrow.entry(header.iterator).or_insert(true) &= holds;
            }
            StatementKind::Set(id, _) => _ = is_narrow.insert(*id, false),
            _ => {}
        });
        let narrow: BTreeSet<_> =
            is_narrow.into_iter().filter_map(|(id, holds)| holds.then_some(id)).collect();
        narrow.iter().for_each(|&id| self[id].ty = Type::INT);
        for statement in &mut self.body {
            statement.walk_mut(&mut |inner| match &mut inner.kind {
                StatementKind::For(header) if narrow.contains(&header.iterator) => {
                    header.start = match header.start.kind {
                        ExprKind::Int(value) => Integer::from(value).into_expr(),
                        _ => Integer::new(header.start.clone(), Interval::default())
                            .into_type(Type::INT),
                    };
                }
                _ => {}
            });
        }
        narrow
    }

    /// Gives each flat array among `wanted` the dimensions that all its subscripts show. It then
    /// needs a new declaration, so it must hold no value from before the kernel.
    pub fn recover_dimensions(&mut self, wanted: impl Fn(VariableId) -> bool) {
        let mut radices: BTreeMap<VariableId, BTreeSet<i128>> = BTreeMap::new();
        let mut is_addressed = BTreeSet::new();
        self.edit_body(|known, body| {
            known.rewrite(body, &mut |known, part| {
                let Some(place) = part.place().filter(|it| wanted(it.variable)) else {
                    return false;
                };
                is_addressed.extend(
                    matches!(part.kind, ExprKind::Address { .. }).then_some(place.variable),
                );
                if let [index] = &place.subscripts[..] {
                    let factors: BTreeSet<_> = known
                        .linear(index)
                        .iter()
                        .flat_map(|sum| &sum.terms)
                        .map(|term| term.1.abs())
                        .collect();
                    radices.entry(place.variable).or_default().extend(factors.into_iter().skip(1));
                }
                false
            })
        });
        radices
            .retain(|&id, _| !is_addressed.contains(&id) && self.declared_elements(id).is_some());
        // Each round tries the greatest radix that is left for each array, on its last subscript.
        loop {
            let mut round: BTreeMap<_, _> =
                radices.iter_mut().filter_map(|(&id, left)| Some((id, left.pop_last()?))).collect();
            if round.is_empty() {
                return;
            }
            let last_extent = |id: VariableId| self[id].extents.last()?.as_ref()?.constant(self);
            let extents: BTreeMap<_, _> =
                round.keys().filter_map(|&id| Some((id, last_extent(id)?))).collect();
            round.retain(|id, radix| {
                extents.get(id).is_some_and(|extent| extent % *radix == 0 && *extent > *radix)
            });
            for is_applied in [false, true] {
                self.edit_body(|known, body| {
                    known.rewrite(body, &mut |known, part| {
                        let Some((place, &radix)) = part
                            .place_mut()
                            .and_then(|it| round.get(&it.variable).map(|radix| (it, radix)))
                        else {
                            return false;
                        };
                        match place.subscripts.last().and_then(|index| digits(known, index, radix))
                        {
                            Some(digits) if is_applied => {
                                _ = place.subscripts.splice(place.subscripts.len() - 1.., digits)
                            }
                            Some(_) => {}
                            None => _ = round.remove(&place.variable),
                        }
                        is_applied
                    })
                });
            }
            for (id, radix) in round {
                self[id].extents.pop();
                self[id].extents.extend(
                    [extents[&id] / radix, radix].map(|it| Some(Integer::from(it).into_expr())),
                );
                self.pin_sizes();
            }
        }
    }
}

/// The row and the column of `index`. A flat loop over the whole array takes a division.
fn digits(known: &Known<'_>, index: &Expr, radix: i128) -> Option<[Expr; 2]> {
    if let Some(parts) = known.divide(index, radix) {
        return Some(parts.map(|part| known.integer(&part).into_expr()));
    }
    let sum = known
        .linear(index)
        .filter(|sum| matches!(sum.terms[..], [(Expr { kind: ExprKind::Control(_), .. }, 1)]))?;
    let whole = known.integer(&sum);
    let remainder = whole.clone().remainder(radix.into());
    (whole.range().low >= Some(0))
        .then(|| [whole.floor_div(radix).into_expr(), remainder.into_expr()])
}
