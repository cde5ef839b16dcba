//! Chooses the kernel, and sets up what is in scope where it starts.

use std::collections::HashMap;

use highwater_model::{Diagnostic, Parameter, Scope, Site, Span};

use super::call_site::statements_before;
use super::expressions::Value;
use super::names::Binding;
use super::objects::{Home, Node, NodeId};
use super::types::{CType, Shape};
use super::usage::Index;
use super::{Fault, Frame, Jump, Lowering, Result, refuse};
use crate::make;
use crate::syntax::ast::{self, Declaration, Initializer, StatementKind, Storage};
use crate::syntax::{Function, Outline};
use crate::text::{Kind, Tokens};

/// The text that is the kernel.
pub struct Region<'o, 'a> {
    pub function: &'o Function<'a>,
    pub statements: &'o [ast::Statement<'a>],
    /// What lies between its braces or its pragmas.
    pub tokens: Tokens,
    is_marked: bool,
}

type Found<T> = std::result::Result<T, Diagnostic>;

pub fn find_region<'o, 'a>(
    outline: &'o Outline<'a>,
    wanted: Option<&str>,
) -> Found<Region<'o, 'a>> {
    let tokens = &outline.unit.tokens;
    let marks = |function: &Function<'a>| -> Vec<usize> {
        function
            .body
            .range()
            .filter(|&at| tokens[at].kind == Kind::Directive && tokens[at].text == "scop")
            .collect()
    };
    let function = match wanted {
        Some(name) => outline.function(name).ok_or_else(|| {
            let unknown = format!("there is no function `{name}` with a body");
            outline
                .fault_around(name)
                .cloned()
                .unwrap_or_else(|| choose(&unknown, &outline.functions.iter().collect::<Vec<_>>()))
        })?,
        None => {
            let marked: Vec<_> =
                outline.functions.iter().filter(|function| !marks(function).is_empty()).collect();
            match marked[..] {
                [] => only_root(outline)?,
                [only] => only,
                _ => return Err(choose("several functions have a `#pragma scop`", &marked)),
            }
        }
    };
    let body = outline.body_of(function)?;
    match marks(function)[..] {
        [] => {
            let tokens = Tokens { first: function.body.first + 1, end: function.body.end - 1 };
            Ok(Region { function, statements: body, tokens, is_marked: false })
        }
        [start] => {
            let (statements, end) = marked_statements(body, start).ok_or_else(|| {
                Diagnostic::new(
                    "this `#pragma scop` has no `#pragma endscop` in the same block",
                    tokens[start].span,
                )
                .with_help("add one after the kernel's last statement")
            })?;
            Ok(Region {
                function,
                statements,
                tokens: Tokens { first: start + 1, end },
                is_marked: true,
            })
        }
        [_, second, ..] => Err(Diagnostic::new(
            format!("`{}` has a second `#pragma scop`", function.name()),
            tokens[second].span,
        )
        .with_help("keep one region, which may hold several loop nests")),
    }
}

fn choose(fault: &str, candidates: &[&Function<'_>]) -> Diagnostic {
    const MAX_LISTED: usize = 40;
    let mut names: Vec<_> = candidates
        .iter()
        .take(MAX_LISTED)
        .map(|function| format!("`{}`", function.name()))
        .collect();
    names.extend((candidates.len() > MAX_LISTED).then(|| "...".to_owned()));
    Diagnostic::new(fault, Span::default()).with_help(match candidates {
        [] => {
            "give the file that defines the kernel, with the `-D` flags that select it".to_owned()
        }
        _ => format!("choose the kernel with `--function`: {}", names.join(", ")),
    })
}

/// The one function of the user's own file, `main` aside, that no other calls.
fn only_root<'o, 'a>(outline: &'o Outline<'a>) -> Found<&'o Function<'a>> {
    let is_own = |token: usize| outline.unit.tokens[token].span.file == 0;
    if let Some((_, fault)) = outline.unparsed.iter().find(|(tokens, _)| is_own(tokens.first)) {
        return Err(fault.clone());
    }
    let mut functions: Vec<_> =
        outline.functions.iter().filter(|function| function.name() != "main").collect();
    let bodies: Vec<_> = functions.iter().map(|function| function.body).collect();
    if functions.iter().any(|function| is_own(function.body.first)) {
        functions.retain(|function| is_own(function.body.first));
    }
    let usage = Index::new(outline.unit);
    let is_called = |function: &Function<'a>| {
        usage.uses(function.name(), usage.everywhere()).iter().any(|&token| {
            let around = bodies.get(bodies.partition_point(|body| body.end <= token));
            around.is_some_and(|body| body.first <= token && *body != function.body)
        })
    };
    let roots: Vec<_> = functions.iter().copied().filter(|function| !is_called(function)).collect();
    match roots[..] {
        [only] => Ok(only),
        [] if outline.functions.is_empty() => Err(choose("the file defines no function", &[])),
        [] => Err(choose(
            "no function stands out as the kernel",
            &outline.functions.iter().collect::<Vec<_>>(),
        )),
        _ => Err(choose("several functions could be the kernel", &roots)),
    }
}

/// The statements after the pragma at token `start`, and the token of its `endscop`.
fn marked_statements<'s, 'a>(
    list: &'s [ast::Statement<'a>],
    start: usize,
) -> Option<(&'s [ast::Statement<'a>], usize)> {
    let position = list.iter().position(|statement| statement.tokens.range().contains(&start))?;
    let inner = match &list[position].kind {
        StatementKind::Compound(inner) => return marked_statements(inner, start),
        StatementKind::If(_, then, otherwise) => {
            otherwise.as_ref().filter(|own| own.tokens.first <= start).unwrap_or(then)
        }
        StatementKind::Loop { body, .. }
        | StatementKind::DoWhile(body, _)
        | StatementKind::Switch(_, body) => body,
        _ => {
            let rest = &list[position + 1..];
            let end =
                rest.iter().position(|own| matches!(own.kind, StatementKind::Pragma("endscop")))?;
            return Some((&rest[..end], rest[end].tokens.first));
        }
    };
    marked_statements(std::slice::from_ref(inner), start)
}

impl<'o, 'a> Lowering<'o, 'a> {
    pub(super) fn kernel(&mut self) {
        let Region { function, statements, tokens, is_marked } = *self.region;
        let span = self.span(Tokens::at(function.declarator().token));
        if self.platform.int_bits != 32 {
            return self.report(refuse(
                "the compiler's `int` is not 32 bits wide",
                span,
                "set `CC` to a compiler for a 32-bit or 64-bit target",
            ));
        }
        let constants = self.constants_at(function, tokens.first);
        self.frame = Frame {
            function: Some(function),
            scopes: vec![Default::default()],
            ..Frame::default()
        };
        for parameter in function.parameters() {
            let binding = self.parameter(parameter, &constants);
            let is_record = matches!(binding, Ok(Binding::Object(node)) if matches!(self.nodes[node].ty.shape, Shape::Record(_)));
            let record = is_record.then(|| self.outline.unit.expanded(parameter.tokens));
            self.done.kernel.surroundings.parameters.push(Parameter::new(parameter.name, record));
            self.bind_outer(parameter.name, binding);
        }
        if is_marked {
            self.declare_outer_locals(&constants);
        }
        let outer: Vec<_> = self.frame.scopes[0].keys().copied().collect();
        // What the parameters' extents need comes before any pointer's first offset.
        let mut start = std::mem::take(&mut self.out);
        start.append(&mut self.done.kernel.body);
        self.done.kernel.body = start;
        self.frame.scopes.push(Default::default());
        if is_marked {
            self.statements(statements);
            self.expose_locals();
        } else {
            let result = self.function_body(statements, span);
            self.report(result);
        }
        self.done.kernel.body.append(&mut self.out);
        self.describe_surroundings(outer);
    }

    /// A fault in a declaration outside the kernel matters only if the kernel uses the name.
    fn bind_outer(&mut self, name: &'a str, binding: Result<Binding>) {
        let binding = binding.unwrap_or_else(|fault| match fault {
            Fault::Refused(diagnostic) => Binding::Unusable(Some(diagnostic)),
            _ => {
                let message = format!("the declaration of `{name}` is not read");
                Binding::Unusable(Some(Diagnostic::new(
                    message,
                    self.span(self.region.function.declarator().tokens),
                )))
            }
        });
        self.bind(name, binding);
    }

    fn function_body(&mut self, statements: &[ast::Statement<'a>], span: Span) -> Result<()> {
        let function = self.region.function;
        let ty = self.result_type(function)?;
        if ty.as_number().is_none() && !matches!(ty.shape, Shape::Void) {
            self.obstruct("it returns a struct or a pointer", span);
        }
        if !matches!(ty.shape, Shape::Void | Shape::Pointer(_))
            && !self.usage.uses("return", function.body).is_empty()
        {
            let mut home = Home::new(Scope::Local, Site::Inside, function.declarator().token, span);
            home.visible_after = true;
            let is_number = ty.as_number().is_some();
            let node = self.add_node(Node::new("return", ty, home));
            self.declare_parts(node, span)?;
            self.frame.result = Some(node);
            self.done.result = is_number.then(|| self.variable(node, span)).transpose()?;
        }
        self.block(Jump::Return, span, |this| {
            this.statements(statements);
            Ok(())
        })
    }

    fn parameter(
        &mut self,
        parameter: &ast::Declarator<'a>,
        constants: &HashMap<usize, i128>,
    ) -> Result<Binding> {
        let span = self.span(Tokens::at(parameter.token));
        let ty = self.resolve(&parameter.ty)?;
        let extent =
            if let Shape::Array(_, extent) = &ty.shape { extent.as_deref().cloned() } else { None };
        let mut home = Home::new(Scope::Parameter, Site::Shared, parameter.token, span);
        (home.visible_after, home.suggested) = (false, constants.get(&parameter.token).copied());
        let node = self.add_node(Node::new(parameter.name, ty.decayed(), home));
        if matches!(self.nodes[node].ty.shape, Shape::Pointer(_)) {
            let before = Tokens { end: self.region.tokens.first, ..self.region.function.body };
            if self.usage.changes(parameter.token, 0, before).next().is_some() {
                return unknown_at_start(parameter.name, span);
            }
            self.open_given_slot(node, extent, span)?;
        }
        Ok(Binding::Object(node))
    }

    fn declare_outer_locals(&mut self, constants: &HashMap<usize, i128>) {
        let body = self.outline.body_of(self.region.function).unwrap_or_default();
        let (before, is_in_loop) = statements_before(body, self.region.tokens.first);
        for statement in before {
            let StatementKind::Declaration(declaration, initializers) = &statement.kind else {
                continue;
            };
            self.resolve(&declaration.base).ok();
            for (position, initializer) in initializers.iter().enumerate() {
                let declarator = &declaration.declarators[position];
                let value = constants.get(&declarator.token).copied();
                let binding = self.outer_local(
                    declaration,
                    position,
                    initializer.as_ref(),
                    value,
                    is_in_loop,
                );
                self.bind_outer(declarator.name, binding);
            }
        }
    }

    /// A local that is declared before `#pragma scop`.
    fn outer_local(
        &mut self,
        declaration: &Declaration<'a>,
        position: usize,
        initializer: Option<&Initializer<'a>>,
        value: Option<i128>,
        is_in_loop: bool,
    ) -> Result<Binding> {
        let (declarator, body, region) =
            (&declaration.declarators[position], self.region.function.body, self.region.tokens);
        let (name, span) = (declarator.name, self.span(Tokens::at(declarator.token)));
        if self.usage.uses(name, body).len() < 2 {
            return Ok(Binding::Unusable(None));
        }
        let mut ty = self.resolve(&declarator.ty)?;
        match (declaration.storage, &ty.shape) {
            (Storage::Typedef, _) => return Ok(Binding::Type(ty)),
            (Storage::Extern, _) | (_, Shape::Function(..)) => return self.global(name, span),
            _ => {}
        }
        let before = Tokens { first: declarator.token + 1, end: region.first };
        let is_used_before = !self.usage.uses(name, before).is_empty();
        let is_private = self.is_only_used_here(declarator.token, body);
        let site =
            if is_private { self.exclusive_site(declaration, position) } else { Site::Shared };
        let is_static = declaration.storage == Storage::Static;
        let mut home = Home::new(
            if is_static { Scope::Static } else { Scope::Local },
            site,
            declarator.token,
            span,
        );
        home.suggested = value;
        home.set_before |= initializer.is_some() || is_used_before || is_in_loop;
        // An array that was named before may have an alias by which it is read afterwards.
        let is_plain = ty.as_number().is_some();
        let is_aliased = self.usage.changes(declarator.token, ty.rank(), before).any(|at| {
            let tokens = &self.outline.unit.tokens;
            matches!(tokens[at - 1].text, "&" | "=") && (!is_plain || tokens[at - 1].text == "&")
        });
        home.visible_after |= is_in_loop
            || is_aliased
            || !self.usage.uses(name, Tokens { first: region.end, ..body }).is_empty();
        let is_table = ty.rank() > 0
            && ty.innermost().is_const
            && declarator.initializer.is_some_and(|tokens| self.is_constant_text(tokens));
        if is_static || is_table {
            return self.declare_static(declarator, ty, home, body).map(Binding::Object);
        }
        if let Some(initializer) = initializer {
            ty = self.completed_type(ty, initializer)?;
        }
        let node = self.add_node(Node::new(name, ty.clone(), home));
        if let Shape::Pointer(pointee) = &ty.shape {
            self.outer_pointer(node, pointee, initializer, before)?;
        }
        Ok(Binding::Object(node))
    }

    fn outer_pointer(
        &mut self,
        node: NodeId,
        pointee: &CType,
        initializer: Option<&Initializer<'a>>,
        before: Tokens,
    ) -> Result<()> {
        let (name, home) = (self.nodes[node].name.clone(), self.nodes[node].home.clone());
        let tokens = &self.outline.unit.tokens;
        let is_fresh = |from: usize| {
            let mut rest = tokens[from..].iter().take_while(|token| token.text != ";");
            rest.any(|token| token.text.contains("alloc"))
        };
        let changes: Vec<_> = self.usage.changes(home.token, 0, before).collect();
        match (initializer, &changes[..]) {
            (None, []) => {
                self.open_slot(node, home.span);
                Ok(())
            }
            (Some(_), []) if is_fresh(home.token) => self.open_given_slot(node, None, home.span),
            (_, &[only]) if is_fresh(only) => self.open_given_slot(node, None, home.span),
            (Some(Initializer::Value(value)), []) => {
                match self.collect(|this| this.value(value))? {
                    (none, Value::Pointer(pointer))
                        if none.is_empty()
                            && pointer
                                .prefix
                                .iter()
                                .chain([&pointer.offset])
                                .all(make::is_fixed) =>
                    {
                        let pointer = self.reinterpret(pointer, pointee.clone(), home.span)?;
                        self.open_slot(node, home.span);
                        self.write_slot(node, Value::Pointer(pointer), true, home.span)
                    }
                    _ => unknown_at_start(&name, home.span),
                }
            }
            _ => unknown_at_start(&name, home.span),
        }
    }

    /// Marks what the region declares and the code after it uses.
    fn expose_locals(&mut self) {
        let after = Tokens { first: self.region.tokens.end, ..self.region.function.body };
        let mut exposed: Vec<_> = self.frame.scopes[1]
            .iter()
            .filter(|(name, _)| !self.usage.uses(name, after).is_empty())
            .map(|(name, binding)| (*name, binding.clone()))
            .collect();
        exposed.sort_by_key(|(name, _)| *name);
        for (name, binding) in exposed {
            let span = self.span(self.region.tokens);
            let node = if let Binding::Object(node) = binding { Some(node) } else { None };
            if node.is_none_or(|node| self.nodes[node].ty.innermost().as_number().is_none()) {
                self.obstruct(
                    &format!("the code after it needs its declaration of `{name}`"),
                    span,
                );
            }
            for leaf in node.and_then(|node| self.leaves(node, span).ok()).unwrap_or_default() {
                if let Ok(variable) = self.variable(leaf, span) {
                    self.done.kernel[variable].visible_after = true;
                }
            }
        }
    }

    fn describe_surroundings(&mut self, outer: Vec<&'a str>) {
        let (unit, region) = (self.outline.unit, self.region.tokens);
        let (open, close) = (unit.tokens[region.first - 1], unit.tokens[region.end]);
        let span =
            Span { start: open.span.end, end: close.span.start.max(open.span.end), ..open.span };
        self.done.kernel.span = span;
        self.done.kernel.surroundings.definition_start =
            unit.tokens[self.region.function.declaration.tokens.first].span.start;
        self.done.kernel.surroundings.function_start =
            unit.tokens[self.region.function.body.first].span.end;
        if !(open.is_written && close.is_written && open.span.file == 0 && close.span.file == 0) {
            self.obstruct("it starts or ends in a macro or in an included file", open.span);
        }
        let mut open_conditionals = Some(0_usize);
        for (offset, name) in unit.written_directives() {
            let is_inside = (span.start as usize..span.end as usize).contains(&offset);
            open_conditionals = match name {
                b"line" | [b'0'..=b'9', ..] => None,
                [b'i', b'f', ..] if is_inside => open_conditionals.map(|open| open + 1),
                [b'e', b'l', ..] if is_inside => open_conditionals.filter(|&open| open > 0),
                b"endif" if is_inside => open_conditionals.and_then(|open| open.checked_sub(1)),
                _ => open_conditionals,
            };
        }
        if open_conditionals != Some(0) {
            self.obstruct(
                "an `#if` crosses its start or its end, or the file has a `#line`",
                open.span,
            );
        }
        for (function, span) in std::mem::take(&mut self.moved_state) {
            let is_ours = |own: &Function<'a>| {
                self.inlined.contains(own.name())
                    || own.body == self.region.function.body && !self.region.is_marked
            };
            let mut others = self.outline.functions.iter().filter(|own| !is_ours(own));
            let is_shared = others.any(|own| {
                self.usage.uses(function, own.body).iter().any(|at| !region.range().contains(at))
            });
            if is_shared
                || self
                    .outline
                    .function(function)
                    .is_some_and(|own| own.declaration.storage != Storage::Static)
            {
                self.obstruct(
                    &format!("`{function}` keeps static state, and other code can call it"),
                    span,
                );
            }
        }
        let is_in_sight =
            |name: &&str| outer.contains(name) || self.outline.first_declared(name) < region.first;
        let can_warn = |name: &&str| match self.outline.globals.get(name) {
            Some(crate::syntax::Global::Declared(declaration, _))
                if declaration.storage == Storage::Static =>
            {
                true
            }
            _ => outer.contains(name),
        };
        let surroundings = &mut self.done.kernel.surroundings;
        surroundings.mentions = self
            .mentions
            .iter()
            .copied()
            .filter(is_in_sight)
            .filter(can_warn)
            .map(str::to_owned)
            .collect();
        let inside =
            unit.directives.iter().filter(|(at, _)| (region.first..=region.end).contains(at));
        surroundings.directives = inside.map(|(_, text)| (*text).to_owned()).collect();
        let macros = unit
            .macros_at(region.end)
            .filter(|own| !own.takes_arguments() && !own.name.starts_with("__"))
            .map(|own| own.name);
        let reserved = outer.iter().copied().chain(self.globals.keys().copied()).chain(macros);
        surroundings.reserved = reserved.map(str::to_owned).collect();
        surroundings.reserved.sort_unstable();
    }
}

fn unknown_at_start<T>(name: &str, span: Span) -> Result<T> {
    refuse(
        format!("where `{name}` points at `#pragma scop` is not known"),
        span,
        "move the pragma above the code that sets it",
    )
}
