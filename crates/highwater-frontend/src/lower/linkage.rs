//! Which statics only the kernel can reach, and how its file can name what other files declare.

use std::collections::HashSet;

use highwater_model::{Diagnostic, ExprKind, Scope, Site, Span};

use super::types::{CType, Shape};
use super::{Lowered, Lowering};
use crate::make;
use crate::syntax::ast::{Declarator, Storage};
use crate::text::{Kind, Tokens};

/// The end of the name of an external object or function that a static of the kernel's file hides.
pub const YIELDED: &str = "_of_another_file";

/// The numbers on one line of a table that is copied.
const ITEMS_IN_A_LINE: usize = 8;

impl<'a> Lowering<'_, 'a> {
    pub(super) fn import(&mut self, name: &str, text: String) {
        let imports = &mut self.done.kernel.surroundings.imports;
        if imports.iter().all(|(known, _)| known != name) {
            imports.push((name.to_owned(), text));
        }
    }

    /// `ty` around `name` as C, if it needs no name that the kernel's file lacks.
    fn declarator_text(&self, ty: &CType, name: &str) -> Option<String> {
        let qualifiers = format!(
            "{}{}",
            if ty.is_const { "const " } else { "" },
            if ty.is_volatile { "volatile " } else { "" }
        );
        match &ty.shape {
            Shape::Void => Some(format!("{qualifiers}void {name}")),
            Shape::Number(_, type_name) => Some(format!("{qualifiers}{type_name} {name}")),
            Shape::Pointer(pointee) if pointee.rank() == 0 => {
                self.declarator_text(pointee, &format!("*{qualifiers}{name}"))
            }
            Shape::Array(element, extent) => {
                let extent = extent.as_ref().and_then(|it| it.constant(&self.done.kernel));
                self.declarator_text(
                    element,
                    &format!("{name}[{}]", extent.map(|it| it.to_string()).unwrap_or_default()),
                )
            }
            Shape::Function(result, parameters) if !name.starts_with('*') => {
                let parameters = parameters
                    .iter()
                    .map(|it| Some(self.declarator_text(it, "")?.trim_end().to_owned()));
                let parameters = parameters.collect::<Option<Vec<_>>>()?.join(", ");
                self.declarator_text(
                    result,
                    &format!(
                        "{name}({})",
                        if parameters.is_empty() { "void" } else { &parameters }
                    ),
                )
            }
            _ => None,
        }
    }

    /// Lets printed C name an object or a function that is declared after the kernel, if it can.
    pub(super) fn import_declared(
        &mut self,
        declarator: &Declarator<'a>,
        ty: &CType,
        storage: Storage,
    ) {
        let (name, unit) = (declarator.name, self.outline.unit);
        let is_linked = declarator.token >= unit.first_linked && !name.ends_with(YIELDED);
        let is_variadic = unit.tokens[declarator.tokens.range()].iter().any(|it| it.text == "...");
        let text = self.declarator_text(ty, name).filter(|_| is_linked && !is_variadic);
        let text = match (storage, declarator.initializer) {
            (Storage::Static, Some(items)) if ty.innermost().is_const => text
                .zip(self.table_text(items))
                .map(|(text, items)| format!("static {text} = {items};")),
            (Storage::Static, _) => None,
            _ if unit.is_cpp => None,
            _ => text.map(|text| format!("extern {text};")),
        };
        match text {
            Some(text) => self.import(name, text),
            None => self
                .done
                .out_of_reach
                .push((name.to_owned(), self.span(Tokens::at(declarator.token)))),
        }
    }

    fn table_text(&self, items: Tokens) -> Option<String> {
        let (mut text, mut count) = (String::new(), 0);
        for token in &self.outline.unit.tokens[items.range()] {
            if token.kind == Kind::Word && self.outline.globals.contains_key(token.text) {
                let is_in_sight =
                    self.outline.first_declared(token.text) < self.region.tokens.first;
                is_in_sight.then_some(())?;
            }
            count += usize::from(token.text == ",");
            text += token.text;
            text += match token.text {
                "," if count % ITEMS_IN_A_LINE == 0 => "\n  ",
                "{" | "(" | ")" | "}" => "",
                "-" if text.ends_with(" -") || text.ends_with("{-") => "",
                _ if token.kind == Kind::Number => "",
                _ => " ",
            };
        }
        Some(text)
    }

    /// Marks the statics that nothing but the kernel can reach.
    pub(super) fn mark_private_statics(&mut self) {
        let mut lent = HashSet::new();
        make::each_expr(&self.done.kernel.body, &mut |part| {
            lent.extend(
                part.place()
                    .filter(|_| matches!(part.kind, ExprKind::Address { .. }))
                    .map(|it| it.variable.0),
            );
        });
        let is_shared_out = self.leaks_pointer || self.done.kernel.surroundings.is_reentered;
        for index in (0..self.done.facts.len()).filter(|at| !is_shared_out && !lent.contains(at)) {
            let (variable, facts) = (&self.done.kernel.variables[index], &self.done.facts[index]);
            let is_plain = variable.is_static()
                && !variable.constant
                && !variable.is_volatile()
                && facts.pointer.is_none();
            if is_plain
                && variable.attributes.pragma.is_none()
                && self.is_private(facts.token, variable.scope)
            {
                let variable = &mut self.done.kernel.variables[index];
                variable.is_private = true;
                variable.declaration.iter_mut().for_each(|it| it.is_private = true);
            }
        }
    }

    /// Whether only the kernel names the static that is declared at `token`.
    pub(super) fn is_private(&self, token: usize, scope: Scope) -> bool {
        let tokens = &self.outline.unit.tokens;
        let before =
            tokens[..token].iter().rev().take_while(|it| !matches!(it.text, ";" | "}" | "{"));
        let after = tokens[token..].iter().take_while(|it| !matches!(it.text, ";" | "="));
        let is_marked = before.chain(after).skip(1).any(|it| {
            matches!(it.text, "used" | "__used__" | "retain") && it.text != tokens[token].text
        });
        let kernel = self.region.function;
        !is_marked
            && match self.outline.function_around(token).filter(|_| scope == Scope::Static) {
                Some(function) if function.body == kernel.body => {
                    self.is_only_used_here(token, kernel.body)
                }
                Some(helper) => self.is_kernels_alone(helper.name()),
                None => self.is_kernels_alone(tokens[token].text),
            }
    }
}

impl Lowered {
    /// Notes an obstacle if the final kernel names what its file cannot. Scratch memory of another
    /// file gets a declaration of its own.
    pub fn require_names_in_reach(&mut self) {
        let kernel = &mut self.kernel;
        let mut named: Vec<String> = kernel.sizes.iter().map(|size| size.name.clone()).collect();
        make::each_expr(&kernel.body, &mut |part| {
            if let ExprKind::Call { function, .. } = &part.kind {
                named.push(function.to_string());
            }
        });
        let root = |text: &str| {
            text.split(|it: char| !it.is_alphanumeric() && it != '_')
                .find(|it| !it.is_empty())
                .unwrap_or_default()
                .to_owned()
        };
        named.extend(
            kernel.controls.iter().filter(|it| it.declared_outside).map(|it| it.name.clone()),
        );
        for variable in &mut kernel.variables {
            let outer = variable
                .declaration
                .as_ref()
                .filter(|it| it.site == Site::Shared && variable.scope == Scope::Global);
            let Some(name) = outer.and_then(|it| it.path.first()).map(|path| root(path)) else {
                continue;
            };
            if variable.is_private
                && variable.starts_as_zero
                && self.out_of_reach.iter().any(|it| it.0 == name)
            {
                (variable.declaration, variable.scope) = (None, Scope::Static);
                kernel.surroundings.reserved.retain(|it| *it != name);
            } else {
                named.push(name);
            }
        }
        let is_named = |(name, _): &&(String, Span)| named.iter().any(|it| root(it) == *name);
        if let Some((name, span)) = self.out_of_reach.iter().find(is_named) {
            let message = format!(
                "the kernel cannot be rewritten: `{name}` is declared after it, or is private to another file"
            );
            kernel.surroundings.obstacle.get_or_insert(Diagnostic::new(message, *span));
        }
    }
}
