//! The parameters and the locals around the kernel: what they hold when it starts, and whether
//! anything can look at them when it ends.

use std::collections::HashMap;
use std::rc::Rc;

use highwater_model::{Scope, Site, Span};

use super::call_site::{assigned_at, statements_before};
use super::expressions::Value;
use super::names::Binding;
use super::objects::{Home, Node, NodeId};
use super::origins::{self, Memory};
use super::types::{CType, Shape};
use super::{Lowering, Result, refuse};
use crate::make;
use crate::syntax::ast::{self, Declaration, Initializer, StatementKind, Storage};
use crate::text::Tokens;

impl<'a> Lowering<'_, 'a> {
    /// Whether one call of the function may run the kernel more than once.
    pub(super) fn runs_again(&self) -> bool {
        let (function, region) = (self.region.function, self.region.tokens);
        let before = Tokens { end: region.first, ..function.body };
        let jumps_back = |&jump: &usize| {
            let mut labels = self.usage.uses(self.usage.text(jump + 1), before).iter();
            labels.any(|&label| self.usage.text(label + 1) == ":")
        };
        let after = Tokens { first: region.end, ..function.body };
        statements_before(self.outline.body_of(function).unwrap_or_default(), region.first)
            .is_in_loop
            || self.usage.uses("goto", after).iter().any(jumps_back)
    }

    /// Whether code that runs after the kernel can read the automatic object declared at `token`,
    /// by its name or through an address that was taken earlier.
    fn is_read_later(&mut self, token: usize, ty: &CType) -> bool {
        let (body, region) = (self.region.function.body, self.region.tokens);
        let after = Tokens { first: region.end + 1, end: body.end.max(region.end + 1) };
        let has_code_after = after.range().any(|at| self.usage.text(at) != "}");
        self.region.is_marked
            && (self.runs_again()
                || !self.usage.uses(self.usage.text(token), after).is_empty()
                || has_code_after && self.escapes(token, ty, Tokens { end: region.first, ..body }))
    }

    pub(super) fn parameter(
        &mut self,
        parameter: &ast::Declarator<'a>,
        constants: &HashMap<usize, i128>,
    ) -> Result<Binding> {
        let span = self.span(Tokens::at(parameter.token));
        let ty = self.resolve(&parameter.ty)?;
        let extent =
            if let Shape::Array(_, extent) = &ty.shape { extent.as_deref().cloned() } else { None };
        let ty = ty.decayed();
        let mut home = Home::new(Scope::Parameter, Site::Shared, parameter.token, span);
        // Of a pointer, a copy that was made earlier does not see the kernel move it.
        let seen =
            if matches!(ty.shape, Shape::Pointer(_)) { Shape::Void.into() } else { ty.clone() };
        home.visible_after = self.is_read_later(parameter.token, &seen);
        home.suggested = constants.get(&parameter.token).copied();
        let node = self.add_node(Node::new(parameter.name, ty, home));
        if matches!(self.nodes[node].ty.shape, Shape::Pointer(_)) {
            let before = Tokens { end: self.region.tokens.first, ..self.region.function.body };
            if self.usage.changes(parameter.token, 0, before).next().is_some() {
                return unknown_at_start(parameter.name, span);
            }
            self.open_given_slot(node, extent, span)?;
        }
        Ok(Binding::Object(node))
    }

    pub(super) fn declare_outer_locals(&mut self, constants: &HashMap<usize, i128>) {
        let body = self.outline.body_of(self.region.function).unwrap_or_default();
        let before = statements_before(body, self.region.tokens.first).before;
        let is_declaration =
            |it: &&&ast::Statement<'a>| matches!(it.kind, StatementKind::Declaration(..));
        let in_headers = self.usage.uses("for", self.region.function.body);
        self.mixes_declarations |= before
            .iter()
            .filter(is_declaration)
            .any(|it| in_headers.contains(&it.tokens.first.wrapping_sub(2)));
        for statement in &before {
            let StatementKind::Declaration(declaration, initializers) = &statement.kind else {
                continue;
            };
            self.declare_tags(&declaration.base).ok();
            for (position, initializer) in initializers.iter().enumerate() {
                let declarator = &declaration.declarators[position];
                let value = constants.get(&declarator.token).copied();
                let binding =
                    self.outer_local(declaration, position, initializer.as_ref(), value, &before);
                self.bind_outer(declarator.name, binding);
            }
        }
    }

    /// A local that is declared before `#pragma scop`, in one of the statements `earlier`.
    fn outer_local(
        &mut self,
        declaration: &Declaration<'a>,
        position: usize,
        initializer: Option<&Initializer<'a>>,
        value: Option<i128>,
        earlier: &[&ast::Statement<'a>],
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
        let attributes = self.attributes_of(declaration, declarator);
        let is_private =
            self.is_only_used_here(declarator.token, body) && !self.is_named_by_outer_pragma(name);
        let site =
            if is_private { self.exclusive_site(declaration, position) } else { Site::Shared };
        let is_static = declaration.storage == Storage::Static;
        let scope = if is_static { Scope::Static } else { Scope::Local };
        let mut home = Home::new(scope, site, declarator.token, span);
        (home.suggested, home.attributes) = (value, attributes);
        home.set_before |= initializer.is_some() || is_used_before || self.runs_again();
        home.visible_after |= self.is_read_later(declarator.token, &ty);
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
            self.outer_pointer(node, pointee, initializer, earlier)?;
        }
        Ok(Binding::Object(node))
    }

    /// Whether a pragma of the function, outside the kernel, has the word `name`.
    fn is_named_by_outer_pragma(&self, name: &str) -> bool {
        let all = self.outline.unit.pragmas.range(self.region.function.body.range());
        let mut outer = all.filter(|(at, _)| !self.region.tokens.range().contains(at));
        outer.any(|(_, text)| {
            text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name)
        })
    }

    /// Aims a local pointer where the code before the kernel leaves it.
    fn outer_pointer(
        &mut self,
        node: NodeId,
        pointee: &CType,
        initializer: Option<&Initializer<'a>>,
        earlier: &[&ast::Statement<'a>],
    ) -> Result<()> {
        let (name, home) = (self.nodes[node].name.clone(), self.nodes[node].home.clone());
        let (body, region) = (self.region.function.body, self.region.tokens);
        let end = if self.runs_again() { body.end } else { region.first };
        let changes = self.usage.changes(home.token, 0, Tokens { first: home.token + 1, end });
        let changes: Vec<_> = changes.filter(|at| !region.range().contains(at)).collect();
        let source = match (initializer, &changes[..]) {
            (None, []) => {
                self.open_slot(node, home.span);
                return Ok(());
            }
            (Some(Initializer::Value(value)), []) => Some(value),
            (_, &[only]) => earlier.iter().find_map(|statement| assigned_at(statement, only)),
            _ => None,
        };
        if let Some(memory) = origins::new_memory(self, home.token).filter(|_| changes.len() < 2) {
            Rc::make_mut(&mut self.nodes[node].home).visible_after |= memory == Memory::Foreign;
            return self.open_given_slot(node, None, home.span);
        }
        // A later declaration may give a name in an assignment another meaning.
        let is_in_scope = |this: &Self, source: &ast::Expr<'a>| {
            let declared = |it: &&ast::Statement<'a>| match &it.kind {
                StatementKind::Declaration(later, _) => later.declarators.iter().any(|it| {
                    it.token > home.token && !this.usage.uses(it.name, source.tokens).is_empty()
                }),
                _ => false,
            };
            changes.is_empty() || !earlier.iter().any(declared)
        };
        let source = source.filter(|source| is_in_scope(self, source));
        match source.map(|source| self.collect(|this| this.value(source))).transpose()? {
            Some((none, Value::Pointer(pointer)))
                if none.is_empty()
                    && pointer.prefix.iter().chain([&pointer.offset]).all(make::is_fixed) =>
            {
                let pointer = self.reinterpret(pointer, pointee.clone(), home.span)?;
                self.open_slot(node, home.span);
                self.write_slot(node, Value::Pointer(pointer), true, home.span)
            }
            _ => unknown_at_start(&name, home.span),
        }
    }

    /// Marks what the region declares and the code after it uses.
    pub(super) fn expose_locals(&mut self) {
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
}

fn unknown_at_start<T>(name: &str, span: Span) -> Result<T> {
    refuse(
        format!("where `{name}` points at `#pragma scop` is not known"),
        span,
        "move the pragma above the code that sets it",
    )
}
