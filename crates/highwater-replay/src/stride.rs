//! Stretches of an innermost loop in which every condition keeps its truth and every address moves
//! by a constant, so that nothing need be evaluated again in each iteration.
//!
//! Each expression is taken as a [`Line`] over the coming iterations. Whatever would bend a line,
//! such as a comparison that changes or a remainder that wraps, shortens the stretch to end before.

use highwater_model::{BinaryOp, BlockId, Span, Type, UnaryOp};

use crate::formula::Formula;
use crate::program::{Access, CountedLoop, Instruction, Site};

/// A shorter stretch takes longer to plan than to run.
pub(crate) const LEAST_ITERATIONS: i128 = 4;

/// An access, its address, and what each iteration adds to that.
#[derive(Clone, Copy)]
pub(crate) struct Stride {
    pub site: Site,
    pub address: i64,
    pub step: i64,
}

/// What each iteration of a stretch does.
#[derive(Default)]
pub(crate) struct Stretch {
    pub strides: Vec<Stride>,
    /// Each operation, and how many of the strides are its accesses.
    pub operations: Vec<(Span, usize)>,
}

/// Whether `body` has no loop, sets no scalar, and reaches one element with each access.
pub(crate) fn is_straight(body: &[Instruction<'_>]) -> bool {
    body.iter().all(|instruction| match instruction {
        Instruction::Operation(_, accesses) => accesses.iter().all(|access| !access.spreads),
        Instruction::If(_, then, otherwise) => is_straight(then) && is_straight(otherwise),
        Instruction::Block(_, body) => is_straight(body),
        other => matches!(other, Instruction::Exit(_)),
    })
}

/// How many of the coming iterations of a straight loop, up to `limit`, are sure to run alike with
/// every access in bounds. Fills `stretch` with what they do.
pub(crate) fn plan(
    counted: &CountedLoop<'_>,
    slots: &[i64],
    limit: i128,
    stretch: &mut Stretch,
) -> Option<i128> {
    let mut planner = Planner { counted, slots, count: limit, stretch };
    if !planner.truth(&counted.condition)? || planner.count < LEAST_ITERATIONS {
        return None;
    }
    planner.stretch.strides.clear();
    planner.stretch.operations.clear();
    let leaves_loop = planner.body(&counted.body)?.is_some();
    (!leaves_loop).then_some(planner.count)
}

/// `first + slope * n` in the iteration `n` of a stretch.
#[derive(Clone, Copy)]
struct Line {
    first: i128,
    slope: i128,
}

impl Line {
    fn level(first: i128) -> Self {
        Self { first, slope: 0 }
    }

    fn minus(self, other: Self) -> Option<Self> {
        let (first, slope) =
            (self.first.checked_sub(other.first)?, self.slope.checked_sub(other.slope)?);
        Some(Self { first, slope })
    }
}

/// Each method gives `None` where the loop must be run one iteration at a time.
struct Planner<'a> {
    counted: &'a CountedLoop<'a>,
    slots: &'a [i64],
    /// The length of the stretch so far, which is at least 1.
    count: i128,
    stretch: &'a mut Stretch,
}

impl Planner<'_> {
    /// Gives the block to whose end `body` jumps, if it does.
    fn body(&mut self, body: &[Instruction<'_>]) -> Option<Option<BlockId>> {
        for instruction in body {
            let exit = match instruction {
                Instruction::Operation(span, accesses) => {
                    let earlier = self.stretch.strides.len();
                    accesses.iter().try_for_each(|access| self.access(access))?;
                    self.stretch.operations.push((*span, self.stretch.strides.len() - earlier));
                    None
                }
                Instruction::If(test, then, otherwise) => {
                    let arm = if self.truth(test)? { then } else { otherwise };
                    self.body(arm)?
                }
                Instruction::Block(id, body) => self.body(body)?.filter(|target| target != id),
                Instruction::Exit(target) => Some(*target),
                _ => return None,
            };
            if exit.is_some() {
                return Some(exit);
            }
        }
        Some(None)
    }

    fn access(&mut self, access: &Access<'_>) -> Option<()> {
        if let Some(guard) = &access.guard
            && !self.truth(guard)?
        {
            return Some(());
        }
        let (mut address, mut step) = (0_i64, 0_i64);
        for dimension in &access.dimensions {
            let index = self.line(&dimension.index)?;
            let extent = i64::try_from(dimension.extent.unwrap_or(1 << 62)).ok()?;
            self.keep_between(index, 0, i128::from(extent) - 1)?;
            address = address.checked_mul(extent)?.checked_add(index.first as i64)?;
            step = step.checked_mul(extent)?.checked_add(index.slope.try_into().ok()?)?;
        }
        // The last address must fit in 64 bits too.
        step.checked_mul(self.count as i64 - 1)?.checked_add(address)?;
        self.stretch.strides.push(Stride { site: access.site, address, step });
        Some(())
    }

    /// Ends the stretch before `line` leaves the range, in which it must start.
    fn keep_between(&mut self, line: Line, low: i128, high: i128) -> Option<()> {
        (low..=high).contains(&line.first).then_some(())?;
        let room = line.first.abs_diff(if line.slope > 0 { high } else { low });
        let speed = line.slope.unsigned_abs();
        // Most lines stay in range, and seeing that needs no division.
        if speed.saturating_mul(self.count as u128 - 1) > room {
            self.count = (room / speed) as i128 + 1;
        }
        Some(())
    }

    fn is_negative(&mut self, line: Line) -> Option<bool> {
        let (low, high) = if line.first < 0 { (i128::MIN, -1) } else { (0, i128::MAX) };
        self.keep_between(line, low, high).map(|()| line.first < 0)
    }

    fn is_nonzero(&mut self, line: Line) -> Option<bool> {
        let (low, high) = match line.first {
            ..0 => (i128::MIN, -1),
            0 => (0, 0),
            _ => (1, i128::MAX),
        };
        self.keep_between(line, low, high).map(|()| line.first != 0)
    }

    fn truth(&mut self, formula: &Formula<'_>) -> Option<bool> {
        let line = self.line(formula)?;
        self.is_nonzero(line)
    }

    fn line(&mut self, formula: &Formula<'_>) -> Option<Line> {
        let level = |truth: bool| Line::level(truth.into());
        Some(match formula {
            Formula::Linear(linear) => {
                let slope =
                    linear.factor_of(self.counted.iterator.0).checked_mul(self.counted.step)?;
                Line { first: linear.value(self.slots), slope }
            }
            Formula::Convert(Type::Bool, operand) => level(self.truth(operand)?),
            Formula::Convert(ty, operand) => {
                let operand = self.line(operand)?;
                self.unwrapped(Line { first: ty.convert(operand.first)?, ..operand }, *ty)?
            }
            Formula::Unary(UnaryOp::Not, _, operand) => level(!self.truth(operand)?),
            Formula::Unary(op, ty, operand) => {
                let Line { first, slope } = self.line(operand)?;
                self.result(
                    Line { first: op.apply(first, *ty)?, slope: slope.checked_neg()? },
                    *ty,
                )?
            }
            Formula::Binary(BinaryOp::And, _, _, sides) => {
                level(self.truth(&sides[0])? && self.truth(&sides[1])?)
            }
            Formula::Binary(BinaryOp::Or, _, _, sides) => {
                level(self.truth(&sides[0])? || self.truth(&sides[1])?)
            }
            Formula::Binary(op, ty, _, sides) => {
                let (left, right) = (self.line(&sides[0])?, self.line(&sides[1])?);
                let first = op.apply(left.first, right.first, *ty)?;
                let slope = self.slope(*op, left, right)?;
                self.result(Line { first, slope }, *ty)?
            }
            Formula::Select(parts) => {
                let arm = if self.truth(&parts[0])? { 1 } else { 2 };
                self.line(&parts[arm])?
            }
            Formula::Lookup(_, _, dimensions) => {
                for (index, _) in dimensions {
                    (self.line(index)?.slope == 0).then_some(())?;
                }
                let mut fault = None;
                let first = formula.value(self.slots, &mut fault);
                fault.is_none().then_some(Line::level(first))?
            }
        })
    }

    /// The slope of `left op right`, which has a value in the first iteration.
    fn slope(&mut self, op: BinaryOp, left: Line, right: Line) -> Option<i128> {
        use BinaryOp::*;
        let is_mask = |mask: i128| mask >= 0 && (mask.unsigned_abs() + 1).is_power_of_two();
        match (op, left.slope, right.slope) {
            (_, 0, 0) => Some(0),
            (Add, ..) => left.slope.checked_add(right.slope),
            (Subtract, ..) => left.slope.checked_sub(right.slope),
            (Less | GreaterEqual, ..) => self.is_negative(left.minus(right)?).map(|_| 0),
            (Greater | LessEqual, ..) => self.is_negative(right.minus(left)?).map(|_| 0),
            (Equal | NotEqual, ..) => self.is_nonzero(left.minus(right)?).map(|_| 0),
            (Multiply, 0, slope) => slope.checked_mul(left.first),
            (Multiply, slope, 0) => slope.checked_mul(right.first),
            (ShiftLeft, slope, 0) => slope.checked_mul(1 << right.first),
            (Divide, _, 0) => Some(self.divide(left, right.first)?.0),
            (Remainder, _, 0) => Some(self.divide(left, right.first)?.1),
            (ShiftRight, _, 0) => Some(self.divide(left, 1 << right.first)?.0),
            (BitAnd, _, 0) if is_mask(right.first) => {
                Some(self.divide(left, right.first.checked_add(1)?)?.1)
            }
            _ => None,
        }
    }

    /// The slopes of the quotient and the remainder. All roundings agree where nothing is negative.
    fn divide(&mut self, dividend: Line, divisor: i128) -> Option<(i128, i128)> {
        self.keep_between(dividend, 0, i128::MAX).filter(|()| divisor > 0)?;
        let remainder = Line { first: dividend.first % divisor, slope: dividend.slope % divisor };
        self.keep_between(remainder, 0, divisor - 1)?;
        Some((dividend.slope / divisor, remainder.slope))
    }

    /// Signed arithmetic is taken never to overflow.
    fn result(&mut self, line: Line, ty: Type) -> Option<Line> {
        if ty.wraps() { self.unwrapped(line, ty) } else { Some(line) }
    }

    fn unwrapped(&mut self, line: Line, ty: Type) -> Option<Line> {
        let (least, greatest) = ty.range()?;
        self.keep_between(line, least, greatest).map(|()| line)
    }
}
