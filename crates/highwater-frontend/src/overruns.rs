//! Warns of a subscript that some data takes out of its array.
//!
//! The engines report an overrun only where it is certain. This adds the case in which the code
//! itself states the range of the data, with a mask, and that range does not fit. Only ranges whose
//! ends can be reached are followed, and nothing under a test of data is looked at.

use std::collections::HashMap;

use highwater_model::{
    BinaryOp, ControlId, Diagnostic, Expr, ExprKind, ForLoop, Kernel, Statement, StatementKind,
    VariableId,
};

use crate::make;

#[derive(Clone, Copy)]
struct Range {
    low: i128,
    high: i128,
    has_data: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scalar {
    Control(ControlId),
    Data(VariableId),
}

struct Search<'k> {
    kernel: &'k Kernel,
    ranges: HashMap<Scalar, Range>,
    warnings: Vec<Diagnostic>,
}

pub fn possible_overruns(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut search = Search { kernel, ranges: HashMap::new(), warnings: Vec::new() };
    search.body(&kernel.body);
    search.warnings
}

impl Search<'_> {
    /// Returns whether the end of `body` is sure to be reached.
    fn body(&mut self, body: &[Statement]) -> bool {
        body.iter().all(|statement| {
            if let StatementKind::Operation(expr) = &statement.kind {
                self.operation(expr);
                return true;
            }
            self.forget_data();
            let outer = self.ranges.clone();
            match &statement.kind {
                StatementKind::For(header) => self.counted_loop(header),
                StatementKind::If { condition, then, otherwise }
                    if condition.is_control(self.kernel) =>
                {
                    condition.any(&mut |part| {
                        if let ExprKind::Control(control) = part.kind {
                            self.ranges.remove(&Scalar::Control(control));
                        }
                        false
                    });
                    for arm in [then, otherwise].into_iter().filter(|_| !make::is_fixed(condition))
                    {
                        self.body(arm);
                        self.forget_data();
                    }
                }
                _ => {}
            }
            self.ranges = outer;
            let mut jumps = false;
            statement.walk(&mut |inner| jumps |= matches!(inner.kind, StatementKind::Exit(_)));
            !jumps
        })
    }

    fn forget_data(&mut self) {
        self.ranges.retain(|scalar, _| matches!(scalar, Scalar::Control(_)));
    }

    fn counted_loop(&mut self, header: &ForLoop) {
        let ends = match &header.condition.kind {
            ExprKind::Binary(op @ (BinaryOp::Less | BinaryOp::LessEqual), left, bound)
                if left.kind == ExprKind::Control(header.iterator) && header.step > 0 =>
            {
                let last = bound
                    .constant(self.kernel)
                    .map(|bound| bound - i128::from(*op == BinaryOp::Less));
                header.start.constant(self.kernel).zip(last)
            }
            _ => None,
        };
        if let Some((low, last)) = ends.filter(|(low, last)| low <= last) {
            let high = last - (last - low) % header.step;
            self.ranges
                .insert(Scalar::Control(header.iterator), Range { low, high, has_data: false });
            self.body(&header.body);
        }
    }

    fn operation(&mut self, expr: &Expr) {
        self.check(expr);
        let assigned = match &expr.kind {
            ExprKind::Assign { target, op: None, value } if target.subscripts.is_empty() => {
                self.range(value).map(|range| (Scalar::Data(target.variable), range))
            }
            _ => None,
        };
        expr.any(&mut |part| {
            if let Some(place) = part.place().filter(|_| !matches!(part.kind, ExprKind::Load(_))) {
                self.ranges.remove(&Scalar::Data(place.variable));
            }
            false
        });
        self.ranges.extend(assigned);
    }

    fn check(&mut self, expr: &Expr) {
        if matches!(
            expr.kind,
            ExprKind::Select(..)
                | ExprKind::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Comma, ..)
        ) {
            return;
        }
        expr.for_each_operand(|operand| self.check(operand));
        let Some(place) = expr.place().filter(|_| !matches!(expr.kind, ExprKind::Address { .. }))
        else {
            return;
        };
        let variable = &self.kernel[place.variable];
        for (subscript, extent) in place.subscripts.iter().zip(&variable.extents) {
            let extent = extent.as_ref().and_then(|extent| extent.constant(self.kernel));
            if let (Some(Range { high, has_data: true, .. }), Some(extent)) =
                (self.range(subscript), extent)
                && high >= extent
                && self.warnings.iter().all(|known| known.span != place.span)
            {
                let name = &variable.name;
                let message = format!(
                    "some data makes this subscript {high}, past the extent {extent} of `{name}`"
                );
                let help = "correct the subscript or the extent; the figures count only the declared elements";
                self.warnings.push(Diagnostic::new(message, place.span).with_help(help));
            }
        }
    }

    fn range(&self, expr: &Expr) -> Option<Range> {
        let constant = |operand: &Expr| operand.constant(self.kernel);
        let range = match &expr.kind {
            ExprKind::Control(control) => *self.ranges.get(&Scalar::Control(*control))?,
            ExprKind::Load(place) => *self.ranges.get(&Scalar::Data(place.variable))?,
            ExprKind::Cast { operand, .. } => self.range(operand)?,
            ExprKind::Binary(BinaryOp::BitAnd, data, mask) if !data.is_control(self.kernel) => {
                Range { low: 0, high: constant(mask).filter(|&mask| mask >= 0)?, has_data: true }
            }
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Multiply), left, right) => {
                let (left, right) = (self.range(left)?, self.range(right)?);
                let (low, high) = (
                    op.apply(left.low, right.low, make::OFFSET)?,
                    op.apply(left.high, right.high, make::OFFSET)?,
                );
                Range { low, high, has_data: left.has_data || right.has_data }
            }
            _ => constant(expr).map(|value| Range { low: value, high: value, has_data: false })?,
        };
        (range.low >= 0 && expr.ty.convert(range.high) == Some(range.high)).then_some(range)
    }
}
