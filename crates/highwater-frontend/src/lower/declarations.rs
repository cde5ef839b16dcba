//! Translates the declarations in a function.

use highwater_model::{Attributes, Scope, Site, Span};

use super::expressions::Value;
use super::names::Binding;
use super::objects::{Home, Node, NodeId, Object};
use super::types::{CType, Shape};
use super::{Lowering, Result};
use crate::syntax::ast::{Declaration, Declarator, Initializer, Storage, TypeSyntax};
use crate::text::Tokens;

impl<'a> Lowering<'_, 'a> {
    pub(super) fn local_declaration(
        &mut self,
        declaration: &Declaration<'a>,
        initializers: &[Option<Initializer<'a>>],
    ) -> Result<()> {
        if declaration.declarators.is_empty() {
            self.declare_tags(&declaration.base)?;
        }
        for (position, declarator) in declaration.declarators.iter().enumerate() {
            let initializer = initializers.get(position).and_then(Option::as_ref);
            let result = self.local_declarator(declaration, declarator, initializer);
            if result.is_err() {
                self.bind(declarator.name, Binding::Unusable(None));
            }
            self.report(result);
        }
        Ok(())
    }

    fn local_declarator(
        &mut self,
        declaration: &Declaration<'a>,
        declarator: &Declarator<'a>,
        initializer: Option<&Initializer<'a>>,
    ) -> Result<()> {
        let (name, span) = (declarator.name, self.span(declarator.tokens));
        let mut ty = self.resolve(&declarator.ty)?;
        if declaration.storage == Storage::Typedef {
            self.bind(name, Binding::Type(ty));
            return Ok(());
        }
        if declaration.storage == Storage::Extern || matches!(ty.shape, Shape::Function(..)) {
            self.obstruct(&format!("it declares the external name `{name}`"), span);
            let is_known = self.outline.globals.contains_key(name);
            let binding = match ty.shape {
                _ if is_known => self.global(name, span)?,
                Shape::Function(..) => Binding::Function,
                _ => {
                    let home = Home::new(Scope::Global, Site::Shared, declarator.token, span);
                    let node = Binding::Object(self.add_node(Node::new(name, ty, home)));
                    self.globals.entry(name).or_insert(node).clone()
                }
            };
            self.bind(name, binding);
            return Ok(());
        }
        let is_table = ty.rank() > 0
            && ty.innermost().is_const
            && declarator.initializer.is_some_and(|tokens| self.is_constant_text(tokens));
        if declaration.storage == Storage::Static || is_table {
            return self.kept_declarator(declaration, declarator, ty, span);
        }
        if let Some(initializer) = initializer {
            ty = self.completed_type(ty, initializer)?;
        }
        let attributes = self.attributes_of(declaration, declarator);
        let node = self.add_local_with(name, ty, declarator.token, attributes)?;
        self.bind(name, Binding::Object(node));
        let Some(initializer) = initializer else { return Ok(()) };
        self.frame.expression = declarator.tokens;
        let first = self.out.len();
        self.initialize_local(node, initializer, span)?;
        self.note_shapes(node, declarator, first);
        self.note_unchanged_local(node, declarator);
        Ok(())
    }

    pub(super) fn add_local(&mut self, name: &str, ty: CType, token: usize) -> Result<NodeId> {
        self.add_local_with(name, ty, token, Attributes::default())
    }

    fn add_local_with(
        &mut self,
        name: &str,
        ty: CType,
        token: usize,
        attributes: Attributes,
    ) -> Result<NodeId> {
        let span = self.span(Tokens::at(token));
        let mut home = Home::new(Scope::Local, Site::Inside, token, span);
        (home.lane, home.first_node) = (self.frame.lane, self.nodes.len());
        (home.attributes, home.blocks) = (attributes, self.open_blocks.clone());
        let node = self.add_node(Node::new(name, ty, home));
        self.declare_parts(node, span)?;
        Ok(node)
    }

    pub(super) fn initialize_local(
        &mut self,
        node: NodeId,
        initializer: &Initializer<'a>,
        span: Span,
    ) -> Result<()> {
        let mut copies = 0;
        self.for_each_aim(span, &mut |this| {
            copies += 1;
            this.initialize(node, initializer, copies == 1, span)
        })
    }

    pub(super) fn compound_literal(
        &mut self,
        ty: &TypeSyntax<'a>,
        initializer: &Initializer<'a>,
        tokens: Tokens,
    ) -> Result<Object> {
        let ty = self.resolve(ty)?;
        let ty = self.completed_type(ty, initializer)?;
        let node = self.add_local("literal", ty, tokens.first)?;
        self.initialize(node, initializer, true, self.span(tokens))?;
        Ok(Object::Stored(node, Vec::new()))
    }

    /// An object for a value that several paths compute, or `None` if `ty` is `void`.
    pub(super) fn result_object(
        &mut self,
        name: &str,
        ty: CType,
        token: usize,
    ) -> Result<Option<NodeId>> {
        let is_void = matches!(ty.shape, Shape::Void);
        (!is_void).then(|| self.add_local(name, ty, token)).transpose()
    }

    pub(super) fn deliver(
        &mut self,
        result: Option<NodeId>,
        value: Value,
        span: Span,
    ) -> Result<()> {
        let Some(node) = result else {
            self.discard(value);
            return Ok(());
        };
        self.assign(Object::Stored(node, Vec::new()), value, false, span)
    }

    pub(super) fn delivered(&mut self, result: Option<NodeId>, span: Span) -> Result<Value> {
        match result {
            Some(node) if matches!(self.nodes[node].ty.shape, Shape::Pointer(_)) => {
                self.single_aim(node, span)
            }
            Some(node) => self.read(Object::Stored(node, Vec::new()), span),
            None => Ok(Value::Void),
        }
    }
}
