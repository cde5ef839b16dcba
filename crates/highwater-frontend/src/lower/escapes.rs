//! What code outside the kernel can reach: objects through their addresses, and functions by calls.

use std::collections::HashSet;

use highwater_model::pragma::Pragma;

use super::Lowering;
use super::call_site::statements_before;
use super::types::{CType, Shape};
use crate::syntax::ast::{Statement, StatementKind, Storage, TypeSyntax};
use crate::syntax::{Function, Global};
use crate::text::{Kind, Tokens};

/// How many calls an address is followed through.
const MAX_CALLS: usize = 8;

/// Functions of the C library that keep no pointer that they are given.
const FORGETFUL: &str = "memset memcpy memmove memcmp bzero strcpy strncpy strlen strcmp printf \
    fprintf sprintf snprintf scanf fscanf sscanf fread fwrite read write puts fputs qsort";

impl<'o, 'a> Lowering<'o, 'a> {
    /// Whether the code `within` may keep the address of the object declared at `declared` or, if
    /// that is a pointer, a copy of its value.
    pub(super) fn escapes(&mut self, declared: usize, ty: &CType, within: Tokens) -> bool {
        self.escapes_through_calls(declared, ty, within, 0)
    }

    fn escapes_through_calls(
        &mut self,
        declared: usize,
        ty: &CType,
        within: Tokens,
        depth: usize,
    ) -> bool {
        let uses = self.usage.uses(self.usage.text(declared), within).to_vec();
        uses.into_iter().any(|token| {
            token != declared && self.yields_address(token, ty) && !self.is_only_lent(token, depth)
        })
    }

    /// Whether the operand that starts with the name at `token` gives an address in its object.
    fn yields_address(&self, token: usize, ty: &CType) -> bool {
        let text = |at: usize| self.usage.text(at);
        let (mut ty, mut end) = (ty.clone(), token + 1);
        loop {
            let is_whole = end == token + 1;
            let element = match &ty.shape {
                Shape::Array(element, _) => Some((**element).clone()),
                Shape::Pointer(element) if is_whole => Some((**element).clone()),
                // What another pointer reaches is not part of this object.
                Shape::Pointer(_) if matches!(text(end), "[" | "->") => return false,
                _ => None,
            };
            let member = |record: &CType| self.find_member(record, text(end + 1)).map(|it| it.1);
            let (next, after) = match text(end) {
                "[" => (element, self.usage.after_brackets(end)),
                "." => (member(&ty), end + 2),
                "->" => (element.as_ref().and_then(member), end + 2),
                _ => break,
            };
            let Some(next) = next else { return true };
            (ty, end) = (next, after);
        }
        let start = (0..token).rev().find(|&at| text(at) != "(").unwrap_or(0);
        let is_enclosed = text(end) == ")" && matches!(text(end + 1), "." | "[" | "->");
        let decays = match &ty.shape {
            Shape::Pointer(_) => {
                end == token + 1 && !matches!(text(end), "=" | "==" | "!=") && text(start) != "!"
            }
            Shape::Record(_) => is_enclosed,
            shape => matches!(shape, Shape::Array(..)),
        };
        let is_read_through = text(start) == "*"
            && matches!(&ty.shape, Shape::Array(it, _) | Shape::Pointer(it) if it.as_number().is_some())
            && text(start.wrapping_sub(1)) != "&";
        text(start) != "sizeof" && (decays && !is_read_through || self.usage.takes_address(start))
    }

    /// Whether `token` is in an argument of a call that does not keep or return that address.
    fn is_only_lent(&mut self, token: usize, depth: usize) -> bool {
        let Some((callee, position)) = self.usage.argument_around(token) else { return false };
        let name = self.usage.text(callee);
        let Some(function) = self.outline.function(name) else {
            let returns_it = name.starts_with("mem") || name.ends_with("cpy");
            let is_statement = matches!(self.usage.text(callee.wrapping_sub(1)), ";" | "{" | "}");
            let is_known = FORGETFUL.split_ascii_whitespace().any(|known| known == name);
            return is_known && (is_statement || !returns_it);
        };
        let Some(parameter) = function.parameters().get(position).filter(|_| depth < MAX_CALLS)
        else {
            return false;
        };
        let ty = self.collect(|this| {
            this.in_frame(Default::default(), |this| this.parameter_type(&parameter.ty))
        });
        ty.is_ok_and(|(_, ty)| {
            !self.escapes_through_calls(parameter.token, &ty, function.body, depth + 1)
        })
    }

    /// Whether only the kernel, and functions that only it calls, name the static `name`.
    pub(super) fn is_kernels_alone(&self, name: &'a str) -> bool {
        let (mut pending, mut seen) = (vec![name], HashSet::from([name]));
        while let Some(name) = pending.pop() {
            let is_static = |it: &Function<'a>| it.declaration.storage == Storage::Static;
            let is_declared_static = matches!(self.outline.globals.get(name),
                Some(Global::Declared(declaration, _)) if declaration.storage == Storage::Static);
            // The files that are given are taken to hold every call of a helper in one of them.
            let is_helper = |it: &Function<'a>| {
                it.body.first > self.outline.unit.first_linked && self.inlined.contains(name)
            };
            if !is_declared_static
                && !self.outline.function(name).is_some_and(|it| is_static(it) || is_helper(it))
            {
                return false;
            }
            // Only its own file can name a static of the kernel's file, and only from its declaration on.
            let (first, linked) =
                (self.outline.first_declared(name), self.outline.unit.first_linked);
            let reach = Tokens {
                first,
                end: if first < linked && is_declared_static { linked } else { usize::MAX },
            };
            for &token in self.usage.uses(name, reach) {
                match self.outline.function_around(token) {
                    _ if self.region.tokens.range().contains(&token) => {}
                    None if self.outline.is_declarator(token) || self.is_parameter(token) => {}
                    Some(user) if self.is_shadowed(user, token) => {}
                    Some(user) if user.body != self.region.function.body => {
                        pending.extend(seen.insert(user.name()).then(|| user.name()));
                    }
                    _ => return false,
                }
            }
        }
        true
    }

    /// Whether the name at `token` is that of a parameter or a local of `function`.
    fn is_shadowed(&self, function: &Function<'a>, token: usize) -> bool {
        let (name, body) =
            (self.usage.text(token), self.outline.body_of(function).unwrap_or_default());
        // From the end of its statement, a declaration that holds the token is in sight too.
        let end =
            (token..function.body.end).find(|&at| matches!(self.usage.text(at), ";" | "{" | "}"));
        let end = end.filter(|&at| self.usage.text(at) == ";").map_or(token, |at| at + 1);
        let declares = |statement: &&Statement<'a>| match &statement.kind {
            StatementKind::Declaration(it, _) => {
                it.storage != Storage::Extern
                    && it.declarators.iter().any(|it| it.name == name && it.token <= token)
            }
            _ => false,
        };
        function.parameters().iter().any(|it| it.name == name)
            || [token, end]
                .into_iter()
                .any(|at| statements_before(body, at).before.iter().any(declares))
    }

    /// Whether `token` is the name of a parameter in a function's definition.
    fn is_parameter(&self, token: usize) -> bool {
        self.outline.functions.iter().any(|it| it.parameters().iter().any(|it| it.token == token))
    }

    /// Whether the file may run the kernel in a parallel region, or in a thread that it starts.
    pub(super) fn is_reentered(&self) -> bool {
        let (unit, everywhere) = (self.outline.unit, self.usage.everywhere());
        let starts_threads = ["pthread_create", "thrd_create", "xTaskCreate", "CreateThread"]
            .iter()
            .any(|name| !self.usage.uses(name, everywhere).is_empty());
        let (mut pending, mut seen) = (vec![self.region.tokens.first - 1], HashSet::new());
        while let Some(token) = pending.pop() {
            let Some(function) = self.outline.function_around(token) else { continue };
            let forks =
                |text: &String| Pragma::parse(text).has(&["parallel", "teams", "task", "taskloop"]);
            let mut before = unit.pragmas.range(function.body.first..token);
            if before.any(|(&at, text)| {
                forks(text) && self.statement_after(function, at).contains(&token)
            }) {
                return true;
            }
            for &call in self.usage.uses(function.name(), everywhere) {
                if starts_threads && unit.tokens[call + 1].text != "(" {
                    return true;
                }
                pending.extend(seen.insert(call).then_some(call));
            }
        }
        false
    }

    /// The tokens of the statement that follows the pragma at `pragma`.
    fn statement_after(&self, function: &Function<'a>, pragma: usize) -> std::ops::Range<usize> {
        let tokens = &self.outline.unit.tokens;
        let first = (pragma..).find(|&at| tokens[at].kind != Kind::Directive).unwrap_or(pragma);
        self.outline.statement_at(first).map_or(first..function.body.end, |it| it.tokens.range())
    }

    /// Whether `name` is a function whose result is memory that nothing else in the file reaches:
    /// it has no body here, and takes no pointer.
    pub(super) fn is_foreign_source(&self, name: &str) -> bool {
        let Some(Global::Declared(declaration, position)) = self.outline.globals.get(name) else {
            return true;
        };
        let takes_pointer = |it: &crate::syntax::ast::Declarator<'a>| {
            it.tokens.range().any(|at| matches!(self.usage.text(at), "*" | "["))
        };
        matches!(&*declaration.declarators[*position].ty,
            TypeSyntax::Function(_, parameters) if !parameters.iter().any(takes_pointer))
    }
}
