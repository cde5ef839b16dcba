//! Finds the constants that a function's only call passes to it.

use std::collections::HashMap;

use highwater_model::Type;

use super::names::Binding;
use super::{Frame, Lowering};
use crate::make;
use crate::syntax::Function;
use crate::syntax::ast::{self, ExprKind, Initializer, StatementKind, Storage};
use crate::text::Tokens;

/// How many callers are followed upwards.
const MAX_CALLERS: usize = 8;

/// What leads up to a place in a function.
pub struct Approach<'s, 'a> {
    /// The statements that run before it, and whose declarations are in scope there.
    pub before: Vec<&'s ast::Statement<'a>>,
    pub is_in_loop: bool,
}

pub fn statements_before<'s, 'a>(
    mut list: &'s [ast::Statement<'a>],
    at: usize,
) -> Approach<'s, 'a> {
    let (mut before, mut is_in_loop) = (Vec::new(), false);
    loop {
        before.extend(list.iter().take_while(|statement| statement.tokens.end <= at));
        let holds = |statement: &&ast::Statement<'a>| {
            (statement.tokens.first + 1..statement.tokens.end).contains(&at)
        };
        list = match list.iter().find(holds).map(|statement| &statement.kind) {
            Some(StatementKind::Compound(inner)) => inner,
            Some(StatementKind::If(_, then, otherwise)) => {
                std::slice::from_ref(otherwise.as_deref().filter(holds).unwrap_or(then))
            }
            Some(StatementKind::Loop { start, body, .. }) => {
                before.extend(start.as_deref());
                is_in_loop = true;
                std::slice::from_ref(body)
            }
            Some(StatementKind::DoWhile(body, _) | StatementKind::Switch(_, body)) => {
                is_in_loop = true;
                std::slice::from_ref(body)
            }
            _ => return Approach { before, is_in_loop },
        };
    }
}

impl<'o, 'a> Lowering<'o, 'a> {
    /// The value of each integer of `function` that is known to be constant at token `at`, by the
    /// token that declares it.
    pub(super) fn constants_at(
        &mut self,
        function: &'o Function<'a>,
        at: usize,
    ) -> HashMap<usize, i128> {
        let (mentions, errors) = (self.mentions.clone(), self.done.errors.len());
        let (obstacle, mut found) = (self.done.kernel.surroundings.obstacle.take(), HashMap::new());
        self.collect(|this| this.with_constants(function, at, 0, &mut found, |_| Ok(()))).ok();
        // Each constant becomes a size, which is checked for its value.
        self.assumptions.clear();
        self.relies_on_types = false;
        self.done.errors.truncate(errors);
        (self.mentions, self.done.kernel.surroundings.obstacle) = (mentions, obstacle);
        found
    }

    /// Runs `read` in a scope in which the constants of `function` at token `at` have their
    /// values, and its other names have none.
    pub(super) fn with_constants<T>(
        &mut self,
        function: &'o Function<'a>,
        at: usize,
        depth: usize,
        found: &mut HashMap<usize, i128>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let arguments = self.arguments_of_only_call(function, depth).unwrap_or_default();
        let Approach { before, is_in_loop } =
            statements_before(self.outline.body_of(function).unwrap_or_default(), at);
        let has_jumps = !self.usage.uses("goto", function.body).is_empty();
        let reach = Tokens {
            end: if is_in_loop || has_jumps { function.body.end } else { at },
            ..function.body
        };
        let frame = Frame {
            function: Some(function),
            scopes: vec![Default::default()],
            ..Frame::default()
        };
        self.in_frame(frame, |this| {
            for (position, parameter) in function.parameters().iter().enumerate() {
                let given = this
                    .options
                    .params
                    .iter()
                    .rfind(|(name, _)| depth == 0 && name == parameter.name);
                let value =
                    given.map(|(_, value)| *value).or(arguments.get(position).copied().flatten());
                let is_kept = this.usage.changes(parameter.token, 0, reach).next().is_none();
                this.bind_constant(parameter, value.filter(|_| is_kept), found);
            }
            for statement in &before {
                let StatementKind::Declaration(declaration, initializers) = &statement.kind else {
                    continue;
                };
                this.declare_tags(&declaration.base).ok();
                for (declarator, initializer) in declaration.declarators.iter().zip(initializers) {
                    let changes: Vec<_> = this.usage.changes(declarator.token, 0, reach).collect();
                    let source = match (initializer, &changes[..]) {
                        (Some(Initializer::Value(value)), []) => Some(value),
                        (_, &[only]) if !has_jumps => {
                            before.iter().find_map(|statement| assigned_at(statement, only))
                        }
                        _ => None,
                    };
                    let is_lasting = declaration.storage != Storage::Static
                        || this.usage.changes(declarator.token, 0, function.body).next().is_none();
                    let value = source
                        .filter(|_| is_lasting)
                        .and_then(|source| this.constant_value(source));
                    this.bind_constant(declarator, value, found);
                }
            }
            read(this)
        })
    }

    fn bind_constant(
        &mut self,
        declarator: &ast::Declarator<'a>,
        value: Option<i128>,
        found: &mut HashMap<usize, i128>,
    ) {
        let ty = value.and_then(|_| self.resolve(&declarator.ty).ok()).filter(|ty| !ty.is_volatile);
        let ty = ty.and_then(|ty| ty.as_number()).unwrap_or(Type::Void);
        let value = value.and_then(|value| ty.convert(value));
        found.extend(value.map(|value| (declarator.token, value)));
        let constant =
            value.map(|value| make::int(value, ty, self.span(Tokens::at(declarator.token))));
        self.bind(declarator.name, constant.map_or(Binding::Unusable(None), Binding::Constant));
    }

    pub(super) fn constant_value(&mut self, syntax: &ast::Expr<'a>) -> Option<i128> {
        let tokens = &self.outline.unit.tokens[syntax.tokens.range()];
        if tokens.iter().any(|token| self.outline.function(token.text).is_some()) {
            return None;
        }
        let mut value = self.integer(syntax).ok()?;
        value.rewrite(&mut |part| {
            let known = part.place().and_then(|place| self.done.facts[place.variable.0].suggested);
            known.map(|known| *part = make::int(known, part.ty, part.span)).is_some()
        });
        value.constant(&self.done.kernel)
    }

    fn arguments_of_only_call(
        &mut self,
        function: &Function<'a>,
        depth: usize,
    ) -> Option<Vec<Option<i128>>> {
        let outline = self.outline;
        let mut calls = outline.functions.iter().flat_map(|caller| {
            self.usage.uses(function.name(), caller.body).iter().map(move |&token| (caller, token))
        });
        let (caller, token) =
            calls.next().filter(|_| depth < MAX_CALLERS && calls.next().is_none())?;
        drop(calls);
        let ExprKind::Call(_, arguments) = outline.call_at(caller, token)?.kind else {
            return None;
        };
        Some(self.with_constants(caller, token, depth + 1, &mut HashMap::new(), |this| {
            arguments.iter().map(|argument| this.constant_value(argument)).collect()
        }))
    }
}

/// The value, if `statement` is a plain assignment to the name at token `name`.
pub fn assigned_at<'s, 'a>(
    statement: &'s ast::Statement<'a>,
    name: usize,
) -> Option<&'s ast::Expr<'a>> {
    match &statement.kind {
        StatementKind::Expression(ast::Expr {
            kind: ExprKind::Assign(None, target, value),
            ..
        }) if target.tokens == Tokens::at(name) => Some(value),
        _ => None,
    }
}
