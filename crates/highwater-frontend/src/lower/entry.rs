//! Translates the kernel, from the declarations around it to its last statement.

use highwater_model::{Diagnostic, Parameter, Scope, Site, Span};

use super::names::Binding;
use super::objects::{Home, Node};
use super::types::Shape;
use super::{Fault, Frame, Jump, Lowering, Region, Result, refuse};
use crate::syntax::ast;
use crate::text::Tokens;

impl<'o, 'a> Lowering<'o, 'a> {
    pub(super) fn kernel(&mut self) {
        let Region { function, statements, tokens, is_marked } = *self.region;
        let span = self.span(Tokens::at(function.declarator().token));
        match self.platform.int_bits {
            32 => {}
            16 => self.obstruct("new subscripts need an `int` of 32 bits", span),
            _ => {
                return self.report(refuse(
                    "the compiler's `int` has neither 16 nor 32 bits",
                    span,
                    "set `CC` to another compiler",
                ));
            }
        }
        let set_up = self.run_set_up();
        self.report(set_up);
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
        self.mark_private_statics();
        self.find_changed_members();
    }

    /// A fault in a declaration outside the kernel matters only if the kernel uses the name.
    pub(super) fn bind_outer(&mut self, name: &'a str, binding: Result<Binding>) {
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
            self.leaks_pointer = true;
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
}
