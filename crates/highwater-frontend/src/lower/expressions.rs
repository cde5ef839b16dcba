//! Translates expressions.

use highwater_model::{BinaryOp, Diagnostic, Expr, ExprKind, Site, Span, Type, UnaryOp};

use super::library::Allocation;
use super::names::Binding;
use super::objects::{Object, unread};
use super::pointers::Pointer;
use super::slots::unknown_target;
use super::types::{CType, Shape};
use super::{Fault, Lowering, Result, invalid, refuse};
use crate::make;
use crate::syntax::ast::{self, ExprKind as Syntax};
use crate::text::Kind;

#[derive(Clone)]
pub enum Value {
    Void,
    Number(Expr),
    Pointer(Pointer),
    Null,
    /// A pointer into one of several arrays, held by this node. It can only be assigned.
    Several(super::objects::NodeId),
    /// An address in one of these objects, as an integer.
    Address(Vec<super::objects::NodeId>),
    /// A pointer that can only be handed to a function with no body: a string, a `FILE *`.
    Foreign(Expr),
    /// Heap memory that no pointer holds yet.
    Allocation(Allocation),
    Record(Object),
    Function(String),
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn value(&mut self, syntax: &ast::Expr<'a>) -> Result<Value> {
        let (respelled, length) = (self.respelled, self.out.len());
        let mut value = self.plain_value(syntax)?;
        if let Value::Number(number) = value {
            let is_as_written = (respelled, length) == (self.respelled, self.out.len());
            value = Value::Number(if is_as_written {
                self.with_macro_names(number, syntax)
            } else {
                self.note_closed_macro(&number, syntax, length);
                number
            });
        }
        Ok(value)
    }

    /// Notes the use of a macro that makes `number`, if the macro's body names nothing. It then
    /// means the same with other arguments, which the printer can put in.
    fn note_closed_macro(&mut self, number: &Expr, syntax: &ast::Expr<'a>, statements: usize) {
        let unit = self.outline.unit;
        let is_closed = || {
            unit.tokens[syntax.tokens.range()]
                .iter()
                .all(|it| it.is_written || it.kind != Kind::Word)
        };
        if matches!(syntax.kind, Syntax::Parenthesised(_))
            && statements == self.out.len()
            && let Some(text) = unit.spelling(syntax.tokens, self.region.tokens.end)
            && text.ends_with(')')
            && is_closed()
        {
            self.done.kernel.surroundings.macro_uses.push((number.span, text.to_owned()));
        }
    }

    /// Keeps the names of the macros that expand to just `syntax`.
    fn with_macro_names(&mut self, mut number: Expr, syntax: &ast::Expr<'a>) -> Expr {
        let (unit, place) = (self.outline.unit, self.region.tokens.end);
        let is_one_operand =
            !matches!(syntax.kind, Syntax::Binary(..) | Syntax::Assign(..) | Syntax::Select(..));
        let spelled =
            |text: &str| if is_one_operand { text.to_owned() } else { format!("({text})") };
        for definition in unit.names_for(syntax.tokens, place) {
            if number.ty.range().is_some() && make::is_fixed(&number) {
                let is_leaf = !definition.is_system && make::sizes_in(&number).is_empty();
                number =
                    self.named_constant(definition.name, number, is_leaf && is_one_operand, true);
            }
            let is_own_name = matches!(number.kind, ExprKind::Size(size) if self.done.kernel[size].name == definition.name);
            number.spelling =
                (!is_own_name || !is_one_operand).then(|| spelled(definition.name).into());
        }
        if let Some(text) = unit.spelling(syntax.tokens, place).filter(|text| text.ends_with(')')) {
            number.spelling = Some(spelled(text).into());
        }
        number
    }

    fn plain_value(&mut self, syntax: &ast::Expr<'a>) -> Result<Value> {
        let span = self.span(syntax.tokens);
        let number = match &syntax.kind {
            Syntax::Name(name) => match self.lookup(name, span)? {
                Binding::Constant(constant) => constant,
                Binding::Function => {
                    self.mentions.insert(name);
                    return Ok(Value::Function((*name).to_owned()));
                }
                _ => return self.object(syntax).and_then(|object| self.read(object, span)),
            },
            Syntax::Index(..) | Syntax::Member { .. } | Syntax::CompoundLiteral(..) => {
                return self.object(syntax).and_then(|object| self.read(object, span));
            }
            Syntax::Dereference(operand) => match self.address_value(operand)? {
                function @ Value::Function(_) => return Ok(function),
                function @ Value::Foreign(_)
                    if matches!(self.type_of(syntax)?.shape, Shape::Function(..)) =>
                {
                    return Ok(function);
                }
                pointer => {
                    return self.target(pointer, span).and_then(|object| self.read(object, span));
                }
            },
            Syntax::Number(text) => self.number_literal(text, span)?,
            Syntax::Character(text) => self.character_literal(text, span)?,
            Syntax::String => return Ok(self.string(syntax, span)),
            Syntax::Parenthesised(inner) => return self.value(inner),
            Syntax::Plus(operand) => {
                let operand = self.number(operand)?;
                let ty = operand.ty.promoted();
                make::convert(operand, ty)
            }
            Syntax::Unary(UnaryOp::Not, operand) => {
                make::unary(UnaryOp::Not, self.truth(operand)?, span)
            }
            Syntax::Unary(UnaryOp::Complement, operand) => {
                let operand = self.integer(operand)?;
                self.unary(UnaryOp::Complement, operand, span)
            }
            Syntax::Unary(op, operand) => {
                let operand = self.number(operand)?;
                self.unary(*op, operand, span)
            }
            Syntax::AddressOf(operand) => return self.address_of(operand, span),
            Syntax::Increment { .. } | Syntax::Assign(..) => return self.assignment(syntax, true),
            Syntax::Binary(BinaryOp::Comma, left, right) => {
                self.effects(left)?;
                return self.value(right);
            }
            Syntax::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.logical(*op, left, right, span)?
            }
            Syntax::Binary(op, left, right) => {
                let is_ratio = *op == BinaryOp::Divide;
                let (first, inlinings) = ((self.out.len(), self.assumptions.len()), self.inlinings);
                let left = self.value(left)?;
                let middle = (self.out.len(), self.assumptions.len());
                let right = self.value(right)?;
                if self.inlinings != inlinings {
                    let operands = [(first.0..middle.0, &left), (middle.0..self.out.len(), &right)];
                    self.require_independent(
                        &operands.map(|(made, value)| self.effects_of(made, value)),
                        span,
                    );
                }
                if is_ratio {
                    self.cancel_sizes(first.1, middle.1);
                }
                return self.operate(*op, left, right, span);
            }
            Syntax::Select(condition, then, otherwise) => {
                return self.select(condition, [then, otherwise], span);
            }
            Syntax::Cast(ty, operand) => {
                let ty = self.resolve(ty)?;
                return self.cast(&ty, operand, span);
            }
            Syntax::Call(callee, arguments) => return self.call(callee, arguments, syntax.tokens),
            Syntax::SizeOfValue(operand) => {
                // The operand may be given other extents before it is printed.
                self.respelled += 1;
                let ty = self.type_of(operand)?;
                self.size_of(&ty, span)?
            }
            Syntax::SizeOfType(ty) => {
                let ty = self.resolve(ty)?;
                self.size_of(&ty, span)?
            }
            Syntax::Statements(statements) => return self.statement_expression(statements),
            Syntax::Unread(what) => return unread(&format!("`{}`", what.trim_matches('`')), span),
        };
        Ok(Value::Number(make::located(number, span)))
    }

    fn unary(&self, op: UnaryOp, operand: Expr, span: Span) -> Expr {
        let ty =
            self.platform.narrow_common(operand.ty, operand.ty).unwrap_or(operand.ty.promoted());
        make::convert(make::unary(op, operand, span), ty)
    }

    fn string(&mut self, syntax: &ast::Expr<'a>, span: Span) -> Value {
        let text = self.outline.unit.expanded(syntax.tokens);
        if text.contains(char::REPLACEMENT_CHARACTER) {
            self.obstruct("a string is not in UTF-8", span);
        }
        let text = text.replace("__PRETTY_FUNCTION__", "__func__");
        Value::Foreign(Expr::new(
            ExprKind::Literal(text.into()),
            self.platform.pointer_type(),
            span,
        ))
    }

    pub(super) fn number(&mut self, syntax: &ast::Expr<'a>) -> Result<Expr> {
        let value = self.value(syntax)?;
        as_number(value, self.span(syntax.tokens))
    }

    pub(super) fn integer(&mut self, syntax: &ast::Expr<'a>) -> Result<Expr> {
        let number = self.number(syntax)?;
        if make::is_integer(number.ty) {
            Ok(number)
        } else {
            invalid("this must be an integer", number.span)
        }
    }

    /// A number that is not zero just if `syntax` is true.
    pub(super) fn truth(&mut self, syntax: &ast::Expr<'a>) -> Result<Expr> {
        let value = self.value(syntax)?;
        self.truth_of(value, self.span(syntax.tokens))
    }

    pub(super) fn truth_of(&mut self, value: Value, span: Span) -> Result<Expr> {
        match value {
            Value::Null => Ok(make::int(0, Type::INT, span)),
            Value::Pointer(pointer)
                if self.behind_veil(&pointer).is_some() || self.is_pooled(&pointer) =>
            {
                Ok(super::veils::unknown_offset(span))
            }
            Value::Pointer(pointer) => Ok(self.is_not_null(&pointer, span)),
            Value::Function(_) => Ok(make::int(1, Type::INT, span)),
            Value::Foreign(pointer) => Ok(pointer),
            other => as_number(other, span),
        }
    }

    /// A pointer from the caller is taken to point at an array. It is a size, so that printed C
    /// can check that, and `--param` can say otherwise.
    fn is_not_null(&mut self, pointer: &Pointer, span: Span) -> Expr {
        let node = &self.nodes[pointer.run.base];
        let (true, [text]) = (node.is_callers, &node.path[..]) else {
            return make::int(1, Type::INT, span);
        };
        let (name, text) = (node.name.clone(), format!("({text} != 0)"));
        let given =
            self.options.params.iter().rfind(|(own, _)| *own == name).map(|(_, value)| *value != 0);
        if given.is_none() {
            let warning =
                Diagnostic::new(format!("the pointer `{name}` is taken not to be null"), span);
            self.warn(
                warning
                    .with_help("say so if a call passes null")
                    .about(highwater_model::Setting::Parameter(format!("{name}=0").into())),
            );
        }
        self.done.used_params.insert(name);
        self.named_constant(
            &text,
            make::int(given.unwrap_or(true).into(), Type::INT, span),
            true,
            false,
        )
    }

    /// As [`Self::value`], for what may be copied into several subscripts.
    pub(super) fn address_value(&mut self, syntax: &ast::Expr<'a>) -> Result<Value> {
        let hoists = std::mem::replace(&mut self.hoists, true);
        let value = self.value(syntax);
        self.hoists = hoists;
        value
    }

    pub(super) fn object(&mut self, syntax: &ast::Expr<'a>) -> Result<Object> {
        let span = self.span(syntax.tokens);
        match &syntax.kind {
            Syntax::Parenthesised(inner) => self.object(inner),
            Syntax::Name(name) => {
                let Binding::Object(node) = self.lookup(name, span)? else {
                    return invalid(format!("`{name}` is no variable"), span);
                };
                if matches!(self.nodes[node].home.site, Site::Shared | Site::Exclusive { .. }) {
                    self.mentions.insert(name);
                }
                Ok(Object::Stored(node, Vec::new()))
            }
            Syntax::Dereference(operand) => {
                self.address_value(operand).and_then(|pointer| self.target(pointer, span))
            }
            Syntax::Index(array, index) => self.index(array, index, span),
            Syntax::Member { object, name, arrow } => {
                let record = match self.address_value(object)? {
                    Value::Record(record) if !arrow => record,
                    pointer if *arrow => self.target(pointer, span)?,
                    _ => {
                        return invalid(format!("what stands before `.{name}` is no struct"), span);
                    }
                };
                self.member(record, name, span)
            }
            Syntax::CompoundLiteral(ty, initializer) => {
                self.compound_literal(ty, initializer, syntax.tokens)
            }
            Syntax::Unread(what) => unread(&format!("`{what}`"), span),
            _ => invalid("this is no variable or element", span),
        }
    }

    fn target(&mut self, pointer: Value, span: Span) -> Result<Object> {
        match pointer {
            Value::Pointer(pointer) => self.dereference(pointer, span),
            Value::Null => Err(Fault::NullAccess(span)),
            Value::Several(node) => Err(Fault::Ambiguous(node)),
            Value::Foreign(_) | Value::Allocation(_) => unknown_target(span),
            _ => invalid("this is no array or pointer", span),
        }
    }

    /// The array that `syntax` designates, or else its value.
    fn array_or_value(
        &mut self,
        syntax: &ast::Expr<'a>,
    ) -> Result<std::result::Result<Object, Value>> {
        let span = self.span(syntax.tokens);
        let is_object = match syntax.without_parentheses().kind {
            Syntax::Name(name) => matches!(self.lookup(name, span)?, Binding::Object(_)),
            Syntax::Index(..) | Syntax::Member { .. } | Syntax::Dereference(_) => true,
            _ => false,
        };
        if !is_object {
            return self.address_value(syntax).map(Err);
        }
        let object = self.object(syntax)?;
        match self.object_type(&object).shape {
            Shape::Array(..) => Ok(Ok(object)),
            _ => self.read(object, span).map(Err),
        }
    }

    fn index(
        &mut self,
        array: &ast::Expr<'a>,
        index: &ast::Expr<'a>,
        span: Span,
    ) -> Result<Object> {
        let (array, index) = (self.array_or_value(array)?, self.address_value(index)?);
        let (array, index) = match (array, index) {
            (Err(Value::Number(index)), pointer) => (Err(pointer), index),
            (array, index) => (array, as_number(index, span)?),
        };
        if index.ty.range().is_none() {
            return invalid("this subscript is no integer of at most 64 bits", index.span);
        }
        match array {
            Ok(array) => self.element_at(array, index, span),
            Err(Value::Pointer(first)) => self.element_at(Object::View(first), index, span),
            Err(other) => self.target(other, span),
        }
    }

    pub(super) fn address_of(&mut self, operand: &ast::Expr<'a>, span: Span) -> Result<Value> {
        let object = match &operand.without_parentheses().kind {
            Syntax::Dereference(pointer) => return self.value(pointer),
            Syntax::Name(name) if matches!(self.lookup(name, span)?, Binding::Function) => {
                return self.value(operand);
            }
            // No element is reached, so the address may lie just past the last.
            Syntax::Index(array, index) => {
                let (array, index) = (self.address_value(array)?, self.address_value(index)?);
                return self.operate(BinaryOp::Add, array, index, span);
            }
            _ => self.object(operand)?,
        };
        self.respelled += 1;
        self.address(object, span).map(Value::Pointer)
    }

    pub(super) fn operate(
        &mut self,
        op: BinaryOp,
        left: Value,
        right: Value,
        span: Span,
    ) -> Result<Value> {
        use BinaryOp::{Add, Divide, Equal, Multiply, NotEqual, Subtract};
        let is_null = |value: &Value| match value {
            Value::Number(zero) => make::as_int(zero) == Some(0),
            other => matches!(other, Value::Null),
        };
        match (op, left, right) {
            (_, left @ Value::Address(_), right) | (_, left, right @ Value::Address(_)) => {
                self.on_addresses(op, left, right, span)
            }
            (_, Value::Number(left), Value::Number(right)) => {
                let takes_any =
                    op.is_comparison() || matches!(op, Add | Subtract | Multiply | Divide);
                if !(takes_any || make::is_integer(left.ty) && make::is_integer(right.ty)) {
                    return invalid(format!("`{}` takes only integers", op.symbol()), span);
                }
                let is_shift = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
                let other = if is_shift { left.ty } else { right.ty };
                let result = match self.platform.narrow_common(left.ty, other) {
                    Some(ty) => {
                        let result =
                            make::binary(op, make::convert(left, ty), make::convert(right, ty));
                        make::convert(
                            result,
                            if op.is_comparison() {
                                Type::Int { bits: 16, signed: true }
                            } else {
                                ty
                            },
                        )
                    }
                    None => make::binary(op, left, right),
                };
                Ok(Value::Number(make::located(result, span)))
            }
            (Add | Subtract, Value::Pointer(pointer), Value::Number(count))
            | (Add, Value::Number(count), Value::Pointer(pointer))
                if make::is_integer(count.ty) =>
            {
                self.advance(pointer, count, op == Subtract, span).map(Value::Pointer)
            }
            (Add | Subtract, Value::Null, Value::Number(_)) => Ok(Value::Null),
            (_, Value::Pointer(left), Value::Pointer(right)) => self.relate(op, left, right, span),
            (Equal | NotEqual, left, right) if is_null(&left) || is_null(&right) => {
                let truth = self.truth_of(if is_null(&left) { right } else { left }, span)?;
                let is_zero = make::unary(UnaryOp::Not, truth, span);
                Ok(Value::Number(if op == Equal {
                    is_zero
                } else {
                    make::unary(UnaryOp::Not, is_zero, span)
                }))
            }
            (_, Value::Several(node), _) | (_, _, Value::Several(node)) => {
                Err(Fault::Ambiguous(node))
            }
            (_, Value::Null, _) | (_, _, Value::Null) => Err(Fault::NullAccess(span)),
            (Equal | NotEqual, left @ Value::Foreign(_), right)
            | (Equal | NotEqual, left, right @ Value::Foreign(_)) => {
                self.obstruct("it compares a pointer that is not followed", span);
                [left, right].into_iter().for_each(|side| self.discard(side));
                Ok(Value::Number(super::veils::unknown(Type::INT, Vec::new(), span)))
            }
            (_, Value::Foreign(_), _) | (_, _, Value::Foreign(_)) => unknown_target(span),
            _ => invalid(format!("`{}` does not take these operands", op.symbol()), span),
        }
    }

    fn cast(&mut self, ty: &CType, operand: &ast::Expr<'a>, span: Span) -> Result<Value> {
        if matches!(ty.shape, Shape::Void) {
            return self.effects(operand).map(|()| Value::Void);
        }
        match (&ty.shape, self.value(operand)?) {
            (Shape::Number(Type::Int { .. }, _), Value::Pointer(pointer)) => {
                self.obstruct("it uses an address as a number", span);
                let objects = vec![pointer.run.base];
                self.discard(Value::Pointer(pointer));
                Ok(Value::Address(objects))
            }
            (Shape::Number(Type::Int { .. }, _), address @ Value::Address(_)) => Ok(address),
            (Shape::Pointer(pointee), Value::Address(objects)) => {
                self.pointer_from_address(objects, pointee, span)
            }
            (Shape::Number(ty, name), value) => {
                let operand = if *ty == Type::Bool {
                    self.truth_of(value, span)?
                } else {
                    as_number(value, span)?
                };
                self.relies_on_types |= self.settable_types.contains_key(name)
                    && make::is_integer(*ty)
                    && make::is_fixed(&operand);
                let cast =
                    ExprKind::Cast { operand: Box::new(operand), written: Some((**name).into()) };
                Ok(Value::Number(Expr::new(cast, *ty, span)))
            }
            (Shape::Pointer(pointee), Value::Pointer(pointer)) => {
                self.respelled += 1;
                self.reinterpret(pointer, (**pointee).clone(), span).map(Value::Pointer)
            }
            (Shape::Pointer(_), Value::Number(address)) => {
                match address.constant(&self.done.kernel) {
                    Some(0) => Ok(Value::Null),
                    _ => refuse(
                        "a number is used as an address",
                        span,
                        "declare the memory as an array, or pass it as a parameter",
                    ),
                }
            }
            (Shape::Unread(what), _) => unread(what, span),
            (_, value) => Ok(value),
        }
    }

    /// The type of `syntax`, which is not evaluated.
    pub(super) fn type_of(&mut self, syntax: &ast::Expr<'a>) -> Result<CType> {
        let span = self.span(syntax.tokens);
        let pointee = |ty: CType| match ty.shape {
            Shape::Pointer(inner) | Shape::Array(inner, _) => Ok((*inner).clone()),
            _ => invalid("this is no array or pointer", span),
        };
        match &syntax.kind {
            Syntax::Parenthesised(inner) => return self.type_of(inner),
            Syntax::Dereference(pointer) | Syntax::Index(pointer, _) => {
                return pointee(self.type_of(pointer)?);
            }
            Syntax::AddressOf(operand) => return Ok(self.type_of(operand)?.pointer_to()),
            Syntax::Cast(ty, _) => return self.resolve(ty),
            Syntax::Member { object, name, arrow } => {
                let outer = self.type_of(object)?;
                let record = if *arrow { pointee(outer)? } else { outer };
                let member = self.find_member(&record, name).map(|(_, ty)| ty);
                return member.map_or_else(
                    || invalid(format!("there is no member `{name}` here"), span),
                    Ok,
                );
            }
            Syntax::String => {
                let length =
                    make::int(self.string_bytes(syntax.tokens)?.len() as i128, Type::INT, span);
                return Ok(
                    CType::number(Type::Int { bits: 8, signed: true }).array_of(Some(length))
                );
            }
            Syntax::Name(name) => {
                if let Binding::Object(node) = self.lookup(name, span)? {
                    self.object(syntax)?;
                    return Ok(self.nodes[node].ty.clone());
                }
            }
            _ => {}
        }
        let aims = self.aims.clone();
        let (_, value) = self.collect(|this| this.value(syntax))?;
        self.aims = aims;
        Ok(self.value_type(&value))
    }

    pub(super) fn value_type(&self, value: &Value) -> CType {
        match value {
            Value::Void => Shape::Void.into(),
            Value::Number(number) => CType::number(number.ty),
            Value::Pointer(pointer) => pointer.pointee.clone().pointer_to(),
            Value::Record(record) => self.object_type(record),
            _ => CType::from(Shape::Void).pointer_to(),
        }
    }
}

pub(super) fn as_number(value: Value, span: Span) -> Result<Expr> {
    match value {
        Value::Number(number) => Ok(number),
        Value::Void | Value::Record(_) => invalid("this has no numeric value", span),
        _ => super::veils::address_as_number(span),
    }
}
