//! What each name means.

use highwater_model::{Expr, ExprKind, Scope, Site, Size, SizeId, Span, Type};

use super::objects::{Home, NodeId};
use super::types::{CType, Shape};
use super::{Fault, Frame, Lowering, Result, invalid};
use crate::make;
use crate::syntax::Global;
use crate::syntax::ast::{Declaration, Storage};
use crate::text::Tokens;

#[derive(Clone)]
pub enum Binding {
    Object(NodeId),
    Constant(Expr),
    Type(CType),
    Function,
    /// A name whose use is an error, which is already reported if it is `None`.
    Unusable(Option<highwater_model::Diagnostic>),
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn bind(&mut self, name: &'a str, binding: Binding) {
        if let Some(scope) = self.frame.scopes.last_mut() {
            scope.insert(name, binding);
        }
    }

    /// Runs `lower` in a new block scope.
    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let tags = self.frame.tags.len();
        self.frame.scopes.push(Default::default());
        let result = self.in_block(lower);
        self.frame.scopes.pop();
        self.frame.tags.truncate(tags);
        result
    }

    /// Runs `lower` where what it declares leaves the stack again afterwards.
    pub(super) fn in_block<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.blocks += 1;
        self.open_blocks.push(self.blocks);
        let result = lower(self);
        self.open_blocks.pop();
        result
    }

    pub(super) fn local(&self, name: &str) -> Option<&Binding> {
        self.frame.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    pub(super) fn lookup(&mut self, name: &'a str, span: Span) -> Result<Binding> {
        let binding = match self.local(name).cloned() {
            Some(binding) => {
                self.respelled += usize::from(!matches!(binding, Binding::Object(_)));
                binding
            }
            None => {
                self.respelled += usize::from(self.is_hidden(name));
                self.global(name, span)?
            }
        };
        match binding {
            Binding::Unusable(fault) => Err(fault.map_or(Fault::Reported, Fault::Refused)),
            _ => Ok(binding),
        }
    }

    pub(super) fn global(&mut self, name: &'a str, span: Span) -> Result<Binding> {
        if let Some(binding) = self.globals.get(name) {
            return Ok(binding.clone());
        }
        let Some(global) = self.outline.globals.get(name) else {
            return self.undeclared(name, span);
        };
        let circular =
            highwater_model::Diagnostic::new(format!("`{name}` is defined by itself"), span);
        self.globals.insert(name, Binding::Unusable(Some(circular)));
        let (aims, respelled) = (self.aims.clone(), self.respelled);
        let resolved = self.in_frame(Frame::default(), |this| match global {
            Global::Enumerator(enumeration) => {
                this.declare_tags(enumeration)?;
                Ok(this.globals[name].clone())
            }
            Global::Declared(declaration, position) => this.declare_global(declaration, *position),
        });
        (self.aims, self.respelled) = (aims, respelled);
        let binding = resolved.unwrap_or_else(|fault| match fault {
            Fault::Refused(diagnostic) => Binding::Unusable(Some(diagnostic)),
            _ => Binding::Unusable(None),
        });
        self.globals.insert(name, binding.clone());
        Ok(binding)
    }

    fn undeclared(&self, name: &str, span: Span) -> Result<Binding> {
        match name {
            "true" | "false" | "nullptr" | "__null" if self.outline.unit.is_cpp => {
                let mut constant = make::int((name == "true").into(), Type::INT, span);
                constant.spelling = Some(name.into());
                Ok(Binding::Constant(constant))
            }
            _ => match self.outline.fault_around(name) {
                Some(fault) => Err(fault.clone().into()),
                None => invalid(format!("`{name}` is not declared"), span),
            },
        }
    }

    fn declare_global(
        &mut self,
        declaration: &Declaration<'a>,
        position: usize,
    ) -> Result<Binding> {
        let declarator = &declaration.declarators[position];
        let (name, span) = (declarator.name, self.span(Tokens::at(declarator.token)));
        let is_in_sight = self.outline.first_declared(name) < self.region.tokens.first;
        let mut ty = self.resolve(&declarator.ty)?;
        if declaration.storage == Storage::Typedef {
            if is_in_sight && !self.is_hidden(name) {
                self.name_type(&mut ty, name, span);
            }
            return Ok(Binding::Type(ty));
        }
        if matches!(ty.shape, Shape::Function(..)) {
            return Ok(Binding::Function);
        }
        if !is_in_sight {
            self.import_declared(declarator, &ty, declaration.storage);
        }
        if declaration.storage == Storage::Extern
            && declarator.initializer.is_none()
            && ty.innermost().is_const
        {
            self.done.undefined.push(name.to_owned());
        }
        let everywhere = self.usage.everywhere();
        let is_private = declaration.storage != Storage::Extern
            && self.is_only_used_here(declarator.token, everywhere);
        let attributes = self.attributes_of(declaration, declarator);
        let is_private = is_private && attributes.pragma.is_none() && is_in_sight;
        let site =
            if is_private { self.exclusive_site(declaration, position) } else { Site::Shared };
        let mut home = Home::new(Scope::Global, site, declarator.token, span);
        home.is_in_sight = is_in_sight;
        home.is_static = declaration.storage == Storage::Static;
        (home.attributes, home.is_private) = (attributes, self.is_kernels_alone(name));
        let node = self.declare_static(declarator, ty, home, everywhere)?;
        if self.is_hidden(name) {
            self.add_alias(node, declaration, declarator, span);
        }
        Ok(Binding::Object(node))
    }

    /// Gives `ty` the name of the typedef at `span`.
    fn name_type(&mut self, ty: &mut CType, name: &str, span: Span) {
        match &mut ty.shape {
            Shape::Record(id) => {
                self.records[*id].name.get_or_insert_with(|| name.to_owned());
            }
            Shape::Number(_, spelling) if !ty.is_const => {
                *spelling = name.into();
                let width = name
                    .trim_start_matches('u')
                    .strip_prefix("int")
                    .and_then(|it| it.strip_suffix("_t"));
                if width.is_some_and(|bits| bits.parse::<u8>().is_ok()) {
                    ty.target_name = None;
                } else if self.outline.unit.has_alternative(span) {
                    self.make_settable(ty);
                }
            }
            _ => {}
        }
    }

    /// Whether nothing `within` but the kernel's own text names what `token` declares.
    pub(super) fn is_only_used_here(&self, token: usize, within: Tokens) -> bool {
        let mut uses = self.usage.uses(self.outline.unit.tokens[token].text, within).iter();
        uses.all(|index| *index == token || self.region.tokens.range().contains(index))
    }

    pub(super) fn exclusive_site(&self, declaration: &Declaration<'a>, position: usize) -> Site {
        let tokens = &self.outline.unit.tokens;
        let is_own_text = |index: usize| {
            let span = tokens[index].span;
            let is_apart =
                |other: Option<&crate::text::Token<'_>>| other.is_none_or(|o| o.span != span);
            span.is_known()
                && span.file == 0
                && (tokens[index].is_written || is_apart(tokens.get(index.wrapping_sub(1))))
        };
        let is_editable = is_own_text(declaration.tokens.first)
            && tokens[declaration.tokens.end - 1].is_written
            && declaration.declarators.iter().all(|declarator| {
                let Tokens { first, end } = declarator.tokens;
                tokens[first].is_written && tokens[end - 1].is_written && is_own_text(first)
            })
            && tokens[declaration.specifiers.range()].iter().all(|token| token.text != "{");
        if !is_editable {
            return Site::Shared;
        }
        let declarators = declaration.declarators.iter().map(|own| self.span(own.tokens)).collect();
        Site::Exclusive { whole: self.span(declaration.tokens), declarators, position }
    }

    /// A size called `name` with the value of `constant`. If the name is taken, or the constant
    /// is no `candidate`, it is just the constant.
    pub(super) fn named_constant(
        &mut self,
        name: &str,
        mut constant: Expr,
        candidate: bool,
        compile_time: bool,
    ) -> Expr {
        let is_symbolic = self.options.symbolic.iter().any(|symbolic| symbolic == name);
        let value = constant.constant(&self.done.kernel).filter(|_| !is_symbolic);
        if !(is_symbolic || candidate && value.is_some()) {
            constant.spelling = Some(name.into());
            return constant;
        }
        let sizes = &mut self.done.kernel.sizes;
        let id = *self.size_ids.entry(name.to_owned()).or_insert(SizeId(sizes.len()));
        if id.0 == sizes.len() {
            let mut size = Size::new(name, constant.ty, value);
            (size.span, size.compile_time) = (constant.span, compile_time);
            sizes.push(size);
        }
        if (sizes[id.0].ty, sizes[id.0].value) != (constant.ty, value) {
            return constant;
        }
        Expr::new(ExprKind::Size(id), constant.ty, constant.span)
    }
}
