//! Translates calls: a body is inlined, and any other function stays a call.

use highwater_model::{BinaryOp, Diagnostic, Expr, ExprKind, Place, Scope, Span, Type};

use super::expressions::Value;
use super::library::{is_mathematical, result_of_undeclared};
use super::names::Binding;
use super::objects::{Object, unread};
use super::pointers::Pointer;
use super::reach::Reach;
use super::slots::unknown_target;
use super::types::{CType, Shape};
use super::{Frame, Jump, Lowering, Result, invalid, refuse};
use crate::make;
use crate::syntax::ast::{self, StatementKind, TypeSyntax};
use crate::syntax::{Function, Global};
use crate::text::{Kind, Tokens};

impl<'o, 'a> Lowering<'o, 'a> {
    pub(super) fn call(
        &mut self,
        callee: &ast::Expr<'a>,
        arguments: &[ast::Expr<'a>],
        tokens: Tokens,
    ) -> Result<Value> {
        let span = self.span(tokens);
        if let Some(result) = self.dispatch(callee, arguments, tokens)? {
            return Ok(result);
        }
        let name = match callee.without_parentheses().kind {
            ast::ExprKind::Name(name)
                if self.local(name).is_none() && !self.outline.globals.contains_key(name) =>
            {
                if let Some(fault) = self.outline.fault_around(name) {
                    return Err(fault.clone().into());
                }
                name.to_owned()
            }
            _ => match self.value(callee)? {
                Value::Function(name) => name,
                Value::Foreign(_) => return self.call_through_pointer(callee, arguments, span),
                _ => {
                    return refuse(
                        "a call through a pointer to an unknown function is not read",
                        span,
                        "call the function by its name",
                    );
                }
            },
        };
        if let Some(function) = self.outline.function(&name) {
            return self.inline(function, arguments, tokens);
        }
        let (assumed, inlinings) = (self.assumptions.len(), self.inlinings);
        let (mut values, mut made) = (Vec::new(), Vec::new());
        for argument in arguments {
            let first = self.out.len();
            values.push(self.value(argument)?);
            made.push(first..self.out.len());
        }
        if self.inlinings != inlinings {
            let effects = made.into_iter().zip(&values).map(|(made, it)| self.effects_of(made, it));
            self.require_independent(&effects.collect::<Vec<_>>(), span);
        }
        let middle = self.assumptions.len();
        let known =
            self.library_call(name.strip_prefix("__builtin_").unwrap_or(&name), &values, tokens)?;
        self.cancel_sizes(assumed, middle);
        match known {
            Some(value) => Ok(value),
            None => self.opaque_call(&name, values, span),
        }
    }

    /// A call of a function that comes from outside the kernel, which has no body here.
    fn call_through_pointer(
        &mut self,
        callee: &ast::Expr<'a>,
        arguments: &[ast::Expr<'a>],
        span: Span,
    ) -> Result<Value> {
        self.obstruct("it calls a function through a pointer", span);
        let ty = self.type_of(callee)?;
        let ty = if let Shape::Pointer(inner) = &ty.shape { &**inner } else { &ty };
        let Shape::Function(result, parameters) = &ty.shape else {
            return invalid("this is no function", span);
        };
        let values = arguments.iter().map(|it| self.value(it)).collect::<Result<_>>()?;
        let name = self.outline.unit.expanded(callee.without_parentheses().tokens).replace(' ', "");
        self.call_without_body(
            &name,
            ((**result).clone(), parameters.to_vec()),
            false,
            values,
            span,
        )
    }

    pub(super) fn inline(
        &mut self,
        function: &'o Function<'a>,
        arguments: &[ast::Expr<'a>],
        tokens: Tokens,
    ) -> Result<Value> {
        let (name, span) = (function.name(), self.span(tokens));
        if self.callers.contains(&name) || name == self.region.function.name() {
            return refuse(format!("`{name}` is recursive"), span, "write the recursion as a loop");
        }
        if function.is_overloaded {
            return refuse(
                format!("`{name}` is overloaded, which is C++, and this file is read as C"),
                span,
                "give each function a name of its own",
            );
        }
        if arguments.len() != function.parameters().len() {
            let message = format!(
                "`{name}` has {} parameters and is given {} arguments",
                function.parameters().len(),
                arguments.len()
            );
            return refuse(
                message,
                span,
                "a function with a body must have a parameter for each argument",
            );
        }
        let body = self.outline.body_of(function)?;
        let lane = *self.lanes.entry(name).and_modify(|lane| *lane += 1).or_default();
        let mut frame = Frame {
            function: Some(function),
            scopes: vec![Default::default()],
            lane,
            ..Frame::default()
        };
        let (first_of_callee, mut effects) = (self.done.facts.len(), Vec::new());
        for (parameter, argument) in function.parameters().iter().zip(arguments) {
            // An extent may read an earlier parameter, which is no effect of this argument.
            let ty;
            (ty, frame) = self.in_frame(frame, |this| {
                Result::Ok((this.parameter_type(&parameter.ty)?, std::mem::take(&mut this.frame)))
            })?;
            let first = self.out.len();
            let (value, span) = (self.value(argument)?, self.span(argument.tokens));
            frame = self.in_frame(frame, |this| {
                let node = this.add_local(parameter.name, ty, parameter.token)?;
                this.bind(parameter.name, Binding::Object(node));
                this.assign(Object::Stored(node, Vec::new()), value, true, span)?;
                Result::Ok(std::mem::take(&mut this.frame))
            })?;
            effects.push(self.effects_of(first..self.out.len(), &Value::Void));
        }
        self.require_independent(&effects, span);
        self.respelled += 1;
        self.inlinings += 1;
        self.relies_on_types = true;
        self.inlined.insert(name);
        let is_last_call = !self
            .has_call(Tokens { first: tokens.end, end: self.frame.expression.end.max(tokens.end) });
        self.callers.push(name);
        self.branches += 1;
        let value = self.in_frame(frame, |this| {
            this.in_block(|this| {
                this.inlined_body(function, body, first_of_callee, is_last_call, span)
            })
        });
        self.branches -= 1;
        self.callers.pop();
        value
    }

    /// Whether `tokens` may run statements, which could change what an earlier operand reads.
    fn has_call(&self, tokens: Tokens) -> bool {
        let mut all = self.outline.unit.tokens[tokens.range()].windows(2);
        all.any(|pair| {
            pair[0].kind == Kind::Word && pair[1].text == "(" && !is_mathematical(pair[0].text)
                || pair[1].text == "{"
        })
    }

    pub(super) fn result_type(&mut self, function: &Function<'a>) -> Result<CType> {
        match &*function.declarator().ty {
            TypeSyntax::Function(result, _) => self.resolve(result),
            _ => Ok(Shape::Void.into()),
        }
    }

    fn inlined_body(
        &mut self,
        function: &Function<'a>,
        body: &[ast::Statement<'a>],
        first_of_callee: usize,
        is_last_call: bool,
        span: Span,
    ) -> Result<Value> {
        let (ty, token) = (self.result_type(function)?, function.declarator().token);
        let name = format!("{}_result", function.name());
        let is_straight = self.usage.uses("return", function.body).len() == 1
            && self.usage.uses("goto", function.body).is_empty();
        if let (
            true,
            Some((ast::Statement { kind: StatementKind::Return(Some(last)), .. }, rest)),
            Some(_),
        ) = (is_straight, body.split_last(), ty.as_number())
        {
            self.statements(rest);
            // The caller's operation computes the result itself, where nothing can come between.
            let aims = self.aims.clone();
            if let Ok((statements, Value::Number(value))) =
                self.collect(|this| this.full(last, Self::value))
            {
                self.out.extend(statements);
                let is_shared = |place: &Place| {
                    let variable = &self.done.kernel[place.variable];
                    !variable.constant
                        && (place.variable.0 < first_of_callee || variable.scope != Scope::Local)
                };
                let is_private = !make::has_effects(&value)
                    && !value.any(&mut |part| part.place().is_some_and(is_shared));
                // A write in it would not be ordered with the caller's own accesses.
                let writes = value.any(&mut |part| {
                    part.place().is_some()
                        && !matches!(part.kind, ExprKind::Load(_) | ExprKind::Address { .. })
                });
                let value = self.returned(value, &ty);
                return Ok(Value::Number(if is_last_call && !writes || is_private {
                    value
                } else {
                    self.snapshot(&name, value)
                }));
            }
            self.aims = aims;
            return self.returning(&body[rest.len()..], &name, ty, token, span);
        }
        // What a wrapper of an allocator returns gets its type from the pointer that is given it.
        if let (
            true,
            Some((ast::Statement { kind: StatementKind::Return(Some(last)), .. }, rest)),
            Shape::Pointer(pointee),
        ) = (is_straight, body.split_last(), &ty.shape)
            && matches!(pointee.shape, Shape::Void)
            && matches!(last.without_parentheses().kind, ast::ExprKind::Call(..))
        {
            self.statements(rest);
            return self.full(last, Self::value);
        }
        self.returning(body, &name, ty, token, span)
    }

    /// `value` as a result of type `ty`. The conversion is written out if it does nothing here,
    /// or only by the name of a type, and might do something else on another target.
    fn returned(&self, value: Expr, ty: &CType) -> Expr {
        let Shape::Number(number, name) = &ty.shape else { return value };
        let target_type = |part: &Expr| {
            self.done.kernel[part.place()?.variable].attributes.target_type.as_deref()
        };
        let is_for_target = ty.target_name.is_some()
            || value.any(&mut |part| {
                matches!(part.kind, ExprKind::Cast { written: Some(_), .. })
                    && part.ty == *number
                    && *number != Type::INT
                    || target_type(part).is_some_and(|it| it != "char" || value.ty.bytes() == 1)
            });
        let is_same = value.ty == *number
            && (value.place().is_some() && target_type(&value) == ty.target_name.as_deref()
                || matches!(&value.kind, ExprKind::Cast { written: Some(it), .. } if **it == **name));
        if is_same || !is_for_target {
            return make::convert(value, *number);
        }
        let span = value.span;
        Expr::new(
            ExprKind::Cast { operand: Box::new(value), written: Some((**name).into()) },
            *number,
            span,
        )
    }

    fn returning(
        &mut self,
        body: &[ast::Statement<'a>],
        name: &str,
        ty: CType,
        token: usize,
        span: Span,
    ) -> Result<Value> {
        self.frame.result = self.result_object(name, ty, token)?;
        self.block(Jump::Return, span, |this| {
            this.statements(body);
            Ok(())
        })?;
        self.delivered(self.frame.result, span)
    }

    fn opaque_call(&mut self, name: &str, values: Vec<Value>, span: Span) -> Result<Value> {
        let mut is_pure = is_mathematical(name);
        if self.is_hidden(name) {
            self.obstruct(
                &format!("an inlined function calls `{name}`, which means something else there"),
                span,
            );
        }
        let signature = match self.outline.globals.get(name) {
            Some(Global::Declared(declaration, position)) => {
                let declarator = &declaration.declarators[*position];
                let is_users = self.span(Tokens::at(declarator.token)).is_known() && !is_pure;
                is_pure |= declarator.is_pure;
                let ty = self
                    .collect(|this| {
                        this.in_frame(Frame::default(), |this| this.resolve(&declarator.ty))
                    })?
                    .1;
                if self.outline.first_declared(name) > self.region.tokens.first {
                    self.import_declared(declarator, &ty, declaration.storage);
                }
                self.done.undefined.extend(is_users.then(|| name.to_owned()));
                let Shape::Function(result, parameters) = ty.shape else {
                    return invalid(format!("`{name}` is no function"), span);
                };
                let externals = &mut self.done.kernel.surroundings.externals;
                if is_users && !externals.iter().any(|(known, _)| known == name) {
                    let pointer = self.platform.pointer_type();
                    let types = parameters.iter().map(|own| own.as_number().unwrap_or(pointer));
                    externals.push((name.to_owned(), types.collect()));
                }
                ((*result).clone(), parameters.to_vec())
            }
            _ => (result_of_undeclared(name, self.platform), Vec::new()),
        };
        self.call_without_body(name, signature, is_pure, values, span)
    }

    fn call_without_body(
        &mut self,
        name: &str,
        (result, parameters): (CType, Vec<CType>),
        is_pure: bool,
        values: Vec<Value>,
        span: Span,
    ) -> Result<Value> {
        let (mut arguments, mut reach) = (Vec::with_capacity(values.len()), Reach::default());
        for (position, value) in values.into_iter().enumerate() {
            let pointee = match parameters.get(position).map(|parameter| &parameter.shape) {
                Some(Shape::Pointer(pointee)) => Some(&**pointee),
                _ => None,
            };
            arguments.push(self.argument(value, pointee, name, span, &mut reach)?);
        }
        self.end_reach(reach, span)?;
        let pure = is_pure
            && !arguments.iter().any(|argument| {
                argument
                    .any(&mut |part| matches!(part.kind, ExprKind::Address { writable: true, .. }))
            });
        let call =
            |ty| Expr::new(ExprKind::Call { function: name.into(), arguments, pure }, ty, span);
        match result.shape {
            Shape::Number(ty, _) => Ok(Value::Number(call(ty))),
            Shape::Pointer(_) => Ok(Value::Foreign(call(self.platform.pointer_type()))),
            Shape::Record(_) => self.returned_record(call(Type::Void), result, span),
            Shape::Void => {
                self.out.push(make::operation(call(Type::Void)));
                Ok(Value::Void)
            }
            _ => unread(
                &format!("the result of `{name}`, which has no body and returns no number,"),
                span,
            ),
        }
    }

    fn argument(
        &mut self,
        value: Value,
        pointee: Option<&CType>,
        function: &str,
        span: Span,
        reach: &mut Reach,
    ) -> Result<Expr> {
        let pointer_type = self.platform.pointer_type();
        let text = |text: &str| Expr::new(ExprKind::Literal(text.into()), pointer_type, span);
        match value {
            Value::Number(number) | Value::Foreign(number) => Ok(number),
            Value::Null => Ok(text(if pointee.is_some() { "0" } else { "((void *)0)" })),
            Value::Function(name) if self.outline.function(&name).is_none() => Ok(text(&name)),
            Value::Function(name) => refuse(
                format!("`{name}` is given to a function that has no body"),
                span,
                "call it directly",
            ),
            Value::Pointer(pointer) => {
                let is_read_only = pointee.unwrap_or(&pointer.pointee).innermost().is_const
                    || function.ends_with("printf") && pointee.is_none();
                let name = &self.nodes[pointer.run.base].name;
                let message =
                    format!("`{function}` has no body here, so it may use all of `{name}`");
                self.warn(
                    Diagnostic::new(message, span)
                        .with_help("to get exact figures, give the file that defines it too"),
                );
                self.pointer_argument(pointer, pointee, !is_read_only, span, reach)
            }
            Value::Record(record) => {
                self.obstruct("it passes a struct to a function that has no body", span);
                let whole = self.address(record, span)?;
                self.pointer_argument(whole, None, false, span, reach)
            }
            Value::Several(node) => {
                self.obstruct(
                    "it passes one of several arrays to a function that has no body",
                    span,
                );
                let any = self.veil(
                    self.aimed_objects(node),
                    super::veils::unknown_offset(span),
                    Shape::Void.into(),
                );
                self.argument(Value::Pointer(any), pointee, function, span, reach)
            }
            Value::Address(objects) => {
                let all =
                    self.veil(objects, super::veils::unknown_offset(span), Shape::Void.into());
                self.pointer_argument(all, None, true, span, reach)
            }
            Value::Void | Value::Allocation(_) => unknown_target(span),
        }
    }

    fn pointer_argument(
        &mut self,
        mut pointer: Pointer,
        expected: Option<&CType>,
        writable: bool,
        span: Span,
        reach: &mut Reach,
    ) -> Result<Expr> {
        let (node, ty) = (self.parts(pointer.run).0, self.platform.pointer_type());
        if self.behind_veil(&pointer).is_some() {
            reach.addresses.push(pointer.offset);
            self.reach(pointer.run.base, &[], writable, span, reach)?;
            return Ok(super::veils::unknown(ty, std::mem::take(&mut reach.addresses), span));
        }
        if let (Shape::Void, [text]) =
            (&self.nodes[node].ty.shape, &self.nodes[pointer.run.base].path[..])
        {
            return Ok(Expr::new(ExprKind::Literal(text.as_str().into()), ty, span));
        }
        let is_reshaped = !pointer.pointee.matches(&self.nodes[node].ty);
        pointer.pointee = self.nodes[node].ty.clone();
        let Object::Stored(_, subscripts) = self.dereference(pointer, span)? else {
            return unknown_target(span);
        };
        self.reach(node, &subscripts, writable, span, reach)?;
        let addresses = std::mem::take(&mut reach.addresses);
        if self.nodes[node].ty.innermost().as_number().is_none() {
            self.obstruct(
                "it passes a struct or a pointer's address to a function that has no body",
                span,
            );
        }
        let all =
            addresses.into_iter().reduce(|left, right| make::binary(BinaryOp::Comma, left, right));
        let operand = all.unwrap_or_else(|| make::int(0, Type::INT, span));
        // C++ converts no `void *` by itself.
        let element = match expected.map(|it| &it.shape) {
            Some(Shape::Number(_, name)) => name,
            _ => "void",
        };
        let written = Some(format!("{}{element} *", if writable { "" } else { "const " }).into());
        Ok(if is_reshaped {
            Expr::new(ExprKind::Cast { operand: Box::new(operand), written }, ty, span)
        } else {
            operand
        })
    }
}
