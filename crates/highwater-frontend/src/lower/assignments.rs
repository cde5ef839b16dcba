//! Translates assignments, and expressions whose value is not used.

use highwater_model::{BinaryOp, Expr, ExprKind, Span, StatementKind, Type};

use super::expressions::{Value, as_number};
use super::objects::Object;
use super::types::Shape;
use super::veils::unknown;
use super::{Fault, Lowering, Result, invalid, refuse};
use crate::make;
use crate::syntax::ast::{self, ExprKind as Syntax};

/// What is done to the target of an assignment.
enum Change {
    Assign(Option<BinaryOp>, Box<Value>),
    Step { down: bool, postfix: bool },
}

impl<'a> Lowering<'_, 'a> {
    /// Evaluates `syntax` for its effects alone.
    pub(super) fn effects(&mut self, syntax: &ast::Expr<'a>) -> Result<()> {
        let span = self.span(syntax.tokens);
        match &syntax.without_parentheses().kind {
            Syntax::Name(name) if !matches!(*name, "true" | "false") => {
                self.mentions.extend(self.local(name).is_none().then_some(*name));
                self.lookup(name, span)?;
                self.object(syntax).ok();
                Ok(())
            }
            Syntax::SizeOfValue(_) | Syntax::SizeOfType(_) => Ok(()),
            Syntax::Binary(BinaryOp::Comma, left, right) => {
                self.effects(left).and_then(|()| self.effects(right))
            }
            Syntax::Increment { .. } | Syntax::Assign(..) => {
                self.assignment(syntax.without_parentheses(), false).map(drop)
            }
            _ => {
                let value = self.value(syntax)?;
                self.discard(value);
                Ok(())
            }
        }
    }

    pub(super) fn discard(&mut self, value: Value) {
        let parts = match value {
            Value::Number(number) | Value::Foreign(number) if !make::is_fixed(&number) => {
                vec![number]
            }
            Value::Pointer(pointer) => pointer
                .prefix
                .into_iter()
                .chain([pointer.offset])
                .filter(make::has_effects)
                .collect(),
            _ => Vec::new(),
        };
        self.out.extend(parts.into_iter().map(make::operation));
    }

    pub(super) fn assignment(&mut self, syntax: &ast::Expr<'a>, is_used: bool) -> Result<Value> {
        let span = self.span(syntax.tokens);
        let (target_syntax, target, change) = match &syntax.kind {
            Syntax::Assign(op, target, value) => {
                let (first, inlinings) = (self.out.len(), self.inlinings);
                let object = self.object(target)?;
                let middle = self.out.len();
                let value = self.value(value)?;
                if self.inlinings != inlinings {
                    let old = op.and_then(|_| self.read(object.clone(), span).ok());
                    let left = old.unwrap_or_else(|| Value::Record(object.clone()));
                    let operands = [(first..middle, &left), (middle..self.out.len(), &value)];
                    self.require_independent(
                        &operands.map(|(made, value)| self.effects_of(made, value)),
                        span,
                    );
                }
                (target, object, Change::Assign(*op, value.into()))
            }
            &Syntax::Increment { ref target, down, postfix } => {
                (target, self.object(target)?, Change::Step { down, postfix })
            }
            _ => return invalid("this is no assignment", span),
        };
        let change = match change {
            Change::Step { down, postfix }
                if matches!(target, Object::Punned(..)) && !(postfix && is_used) =>
            {
                let op = if down { BinaryOp::Subtract } else { BinaryOp::Add };
                Change::Assign(Some(op), Value::Number(make::int(1, Type::INT, span)).into())
            }
            other => other,
        };
        match (self.object_type(&target).shape, change) {
            (Shape::Pointer(_), change) => self.change_pointer(target, change, span),
            (Shape::Record(_), Change::Assign(None, value)) => {
                self.assign(target.clone(), *value, false, span)?;
                Ok(Value::Record(target))
            }
            (_, Change::Assign(None, value))
                if matches!(target, Object::Punned(..)) || matches!(*value, Value::Address(_)) =>
            {
                self.assign(target.clone(), *value, false, span)?;
                if is_used { self.read(target, span) } else { Ok(Value::Void) }
            }
            (_, Change::Assign(Some(op), value)) if matches!(&target, Object::Punned(first, _) if !make::has_effects(&first.offset)) =>
            {
                let old = self.read(target.clone(), span)?;
                let new = self.operate(op, old, *value, span)?;
                self.assign(target.clone(), new, false, span)?;
                if is_used { self.read(target, span) } else { Ok(Value::Void) }
            }
            (_, change) => {
                let holds_address = matches!(target, Object::Stored(node, _) if self.held_addresses.contains_key(&node));
                let place = self.place(target.clone(), self.span(target_syntax.tokens))?;
                let value = self.change_number(place, change, is_used && !holds_address, span)?;
                if holds_address { self.read(target, span) } else { Ok(value) }
            }
        }
    }

    fn change_pointer(&mut self, target: Object, change: Change, span: Span) -> Result<Value> {
        let one = || Value::Number(make::int(1, Type::INT, span));
        let step = |down: bool| if down { BinaryOp::Subtract } else { BinaryOp::Add };
        let (op, operand, undo) = match change {
            Change::Assign(op, value) => (op, *value, None),
            Change::Step { down, postfix } => {
                (Some(step(down)), one(), postfix.then(|| step(!down)))
            }
        };
        let value = match op {
            Some(op) => self
                .read(target.clone(), span)
                .and_then(|old| self.operate(op, old, operand, span))?,
            None => operand,
        };
        self.assign(target.clone(), value.clone(), false, span)?;
        if let (Object::Punned(..), Value::Null | Value::Foreign(_)) = (&target, &value) {
            return Ok(value);
        }
        let new = match (self.read(target, span), &undo) {
            (Err(Fault::Ambiguous(node)), None) => Value::Several(node),
            (other, _) => other?,
        };
        match undo {
            Some(op) => self.operate(op, new, one(), span),
            None => Ok(new),
        }
    }

    fn change_number(
        &mut self,
        target: highwater_model::Place,
        change: Change,
        is_used: bool,
        span: Span,
    ) -> Result<Value> {
        let (variable, ty) = (target.variable, self.done.kernel[target.variable].ty);
        if self.done.kernel[variable].constant {
            return invalid(
                format!("the constant `{}` is assigned", self.done.kernel[variable].name),
                span,
            );
        }
        let mut undo = None;
        let expr = match change {
            Change::Assign(None, value) => {
                make::assign(target, ty, self.number_for(ty, *value, span)?, span)
            }
            Change::Assign(Some(op), value) => {
                let value = as_number(*value, span)?;
                let value = self.platform.balanced(ty, value);
                let is_shift = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
                let common = ty.common(value.ty);
                let value = if is_shift || matches!(common, Type::Opaque { .. }) {
                    value
                } else {
                    make::convert(value, common)
                };
                Expr::new(
                    ExprKind::Assign { target, op: Some(op), value: Box::new(value) },
                    ty,
                    span,
                )
            }
            Change::Step { down, postfix } => {
                undo = postfix.then_some(if down { BinaryOp::Add } else { BinaryOp::Subtract });
                Expr::new(ExprKind::Increment { target, down, postfix }, ty, span)
            }
        };
        // A control scalar is set by a statement of its own.
        let is_hoisted = self.done.facts[variable.0].may_be_control
            && (self.hoists || !self.hints.nested.contains(&span))
            && !(ty == Type::Bool && undo.is_some());
        if is_used && !is_hoisted {
            return Ok(Value::Number(expr));
        }
        self.done.hoisted.extend((is_used && !self.hoists).then_some(span));
        self.out.push(make::operation(expr));
        let new = self.load(variable, span);
        Ok(Value::Number(match undo {
            Some(op) => make::convert(make::binary_with(op, new, 1), ty),
            None => new,
        }))
    }

    fn number_for(&mut self, ty: Type, value: Value, span: Span) -> Result<Expr> {
        if ty == Type::Bool { self.truth_of(value, span) } else { as_number(value, span) }
    }

    /// Stores `value` in `target`. It `is_first` if it initialises it.
    pub(super) fn assign(
        &mut self,
        target: Object,
        value: Value,
        is_first: bool,
        span: Span,
    ) -> Result<()> {
        match (self.object_type(&target).shape, target, value) {
            (Shape::Pointer(_), Object::Stored(node, _), value) => {
                self.write_slot(node, value, is_first, span)
            }
            (Shape::Record(_), target, Value::Record(source)) => {
                if !self.object_type(&target).matches(&self.object_type(&source)) {
                    return invalid("a struct of another type is assigned", span);
                }
                let [target, source] =
                    [target, source].map(|object| self.repeatable_object(object));
                let first = self.out.len();
                self.copy(target, Source::Object(source), is_first, span)?;
                self.merge_operations(first);
                Ok(())
            }
            (
                Shape::Pointer(_),
                Object::Punned(..),
                Value::Pointer(_) | Value::Several(_) | Value::Allocation(_),
            ) => super::slots::unknown_target(span),
            (Shape::Pointer(_), Object::Punned(first, seen), _) => {
                self.write_punned(first, &seen, make::int(0, Type::INT, span), span)
            }
            (Shape::Number(..), Object::Stored(node, _), Value::Address(objects)) => {
                self.hold_address(node, objects, span)
            }
            (_, Object::Punned(first, seen), value) => {
                self.write_punned(first, &seen, as_number(value, span)?, span)
            }
            (_, target, value) => {
                let place = self.place(target, span)?;
                let ty = self.done.kernel[place.variable].ty;
                let value = self.number_for(ty, value, span)?;
                self.out.push(make::operation(make::assign(place, ty, value, span)));
                Ok(())
            }
        }
    }

    /// `object`, with subscripts that a store to one of its members cannot change.
    fn repeatable_object(&mut self, object: Object) -> Object {
        let Object::Stored(node, subscripts) = object else { return object };
        let subscripts = subscripts.into_iter().map(|index| self.unchanging(index));
        Object::Stored(node, subscripts.collect())
    }

    /// `value`, in a form that no store to an array changes.
    pub(super) fn unchanging(&mut self, value: Expr) -> Expr {
        let reads_array = value.any(&mut |part| {
            part.place().is_some_and(|place| {
                !place.subscripts.is_empty() && !self.done.kernel[place.variable].constant
            })
        });
        if reads_array { self.snapshot("value", value) } else { self.repeatable(value) }
    }

    /// Joins the assignments to data from statement `first` on into one operation, as far as
    /// they are adjacent. Those that may set a control scalar stay apart.
    pub(super) fn merge_operations(&mut self, first: usize) {
        const MAX_PARTS: usize = 256;
        let mut parts = 0;
        for statement in self.out.split_off(first) {
            let StatementKind::Operation(expr) = &statement.kind else {
                self.out.push(statement);
                parts = 0;
                continue;
            };
            let is_data =
                expr.place().is_some_and(|place| !self.done.facts[place.variable.0].may_be_control);
            match self.out.last_mut().map(|last| &mut last.kind) {
                Some(StatementKind::Operation(earlier))
                    if is_data && (1..MAX_PARTS).contains(&parts) =>
                {
                    let left = std::mem::replace(earlier, make::int(0, Type::INT, statement.span));
                    *earlier = make::binary(BinaryOp::Comma, left, expr.clone());
                    parts += 1;
                }
                _ => {
                    self.out.push(statement);
                    parts = usize::from(is_data);
                }
            }
        }
    }

    /// Sets every part of `target`.
    pub(super) fn copy(
        &mut self,
        target: Object,
        source: Source,
        is_first: bool,
        span: Span,
    ) -> Result<()> {
        self.spend(span)?;
        match self.object_type(&target).shape {
            Shape::Array(_, Some(extent)) => {
                self.counted((*extent).clone(), false, span, |this, index| {
                    let source =
                        source.part(|array| this.element_at(array, index.clone(), span))?;
                    let target = this.element_at(target, index, span)?;
                    this.copy(target, source, is_first, span)
                })
            }
            Shape::Array(_, None) => {
                refuse("an array of unknown length is copied", span, "declare its length")
            }
            Shape::Record(id) => {
                let members = self.records[id].members.clone();
                let largest = (0..members.len())
                    .rev()
                    .max_by_key(|&position| self.natural_layout(&members[position].1));
                for position in (0..members.len())
                    .filter(|&own| !self.records[id].is_union || Some(own) == largest)
                    .collect::<Vec<_>>()
                {
                    let source =
                        source.clone().part(|record| self.member_at(record, position, span))?;
                    let target = self.member_at(target.clone(), position, span)?;
                    self.copy(target, source, is_first, span)?;
                }
                Ok(())
            }
            shape => {
                let value = match source {
                    Source::Object(source) if self.is_unset_pointer(&source) => return Ok(()),
                    Source::Object(source) => self.read(source, span)?,
                    Source::Bytes(byte) => Value::Number(repeated_byte(byte, &shape, span)?),
                    Source::Unknown => match shape {
                        Shape::Number(ty, _) => Value::Number(unknown(ty, Vec::new(), span)),
                        _ => {
                            Value::Foreign(unknown(self.platform.pointer_type(), Vec::new(), span))
                        }
                    },
                };
                self.assign(target, value, is_first, span)
            }
        }
    }

    pub(super) fn element_at(&mut self, array: Object, index: Expr, span: Span) -> Result<Object> {
        match array {
            Object::Stored(node, mut subscripts) => {
                subscripts.push(index);
                Ok(Object::Stored(
                    self.element(node).map_or(node, |(element, _)| element),
                    subscripts,
                ))
            }
            Object::View(first) => self
                .advance(first, index, false, span)
                .and_then(|pointer| self.dereference(pointer, span)),
            Object::Punned(..) => invalid("this is no array", span),
        }
    }
}

/// What a copy takes its values from.
#[derive(Clone)]
pub enum Source {
    Object(Object),
    /// Every byte is this one.
    Bytes(Expr),
    /// Data from outside the kernel.
    Unknown,
}

impl Source {
    fn part(self, select: impl FnOnce(Object) -> Result<Object>) -> Result<Self> {
        match self {
            Self::Object(whole) => select(whole).map(Self::Object),
            bytes => Ok(bytes),
        }
    }
}

/// The value of type `shape` whose bytes all equal `byte`.
fn repeated_byte(byte: Expr, shape: &Shape, span: Span) -> Result<Expr> {
    match shape {
        _ if make::as_int(&byte) == Some(0) => Ok(byte),
        Shape::Number(ty, _) if ty.bytes() == 1 => Ok(byte),
        Shape::Number(Type::Int { bits: bits @ ..=64, .. }, _) => {
            let ty = Type::Int { bits: 64, signed: false };
            let byte = make::convert(byte, Type::Int { bits: 8, signed: false });
            Ok(make::binary(BinaryOp::Multiply, byte, make::int(((1 << bits) - 1) / 255, ty, span)))
        }
        _ => refuse(
            "`memset` fills what is no integer with a byte other than 0",
            span,
            "assign the elements in a loop",
        ),
    }
}
