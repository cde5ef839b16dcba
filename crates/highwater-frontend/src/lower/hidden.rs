//! Names of the file that mean something else where the kernel stands.
//!
//! An inlined function sees the file's names, but its text lands among the parameters, the locals
//! and the macros of the kernel's function. A hidden type or constant is written out, and a hidden
//! object gets a second name before that function.

use std::collections::HashSet;

use highwater_model::Span;

use super::call_site::statements_before;
use super::objects::NodeId;
use super::usage::Index;
use super::{Lowering, Region};
use crate::syntax::Outline;
use crate::syntax::ast::{Declaration, Declarator, StatementKind, Storage, TypeSyntax};
use crate::text::Tokens;

/// The names that the function declares around `region`, or in it for the code after it.
pub fn hiding_names<'a>(
    outline: &Outline<'a>,
    region: &Region<'_, 'a>,
    usage: &Index<'a>,
) -> HashSet<&'a str> {
    let mut names: HashSet<_> = region.function.parameters().iter().map(|it| it.name).collect();
    let body = outline.body_of(region.function).unwrap_or_default();
    let before = statements_before(body, region.tokens.first).before;
    let after = Tokens { first: region.tokens.end, ..region.function.body };
    let inside = region.statements.iter().map(|statement| (statement, false));
    for (statement, is_before) in before.into_iter().map(|it| (it, true)).chain(inside) {
        let StatementKind::Declaration(declaration, _) = &statement.kind else { continue };
        let is_local = |declarator: &&Declarator<'a>| {
            declaration.storage != Storage::Extern
                && !matches!(*declarator.ty, TypeSyntax::Function(..))
                && (is_before || !usage.uses(declarator.name, after).is_empty())
        };
        names.extend(declaration.declarators.iter().filter(is_local).map(|it| it.name));
        if let (TypeSyntax::Enum { enumerators: Some(all), .. }, true) =
            (&*declaration.base, is_before)
        {
            names.extend(all.iter().map(|enumerator| enumerator.name));
        }
    }
    names
}

impl<'a> Lowering<'_, 'a> {
    /// Whether the file's `name` cannot be written in the kernel.
    pub(super) fn is_hidden(&self, name: &str) -> bool {
        self.hiding.contains(name) || self.macro_names.contains(name)
    }

    /// Makes the hidden global at `node` reachable through a constant pointer.
    pub(super) fn add_alias(
        &mut self,
        node: NodeId,
        declaration: &Declaration<'a>,
        declarator: &Declarator<'a>,
        span: Span,
    ) {
        let (unit, name) = (self.outline.unit, declarator.name);
        let specifiers = self.plain_words(declaration.specifiers);
        let is_per_thread = self.nodes[node].home.attributes.is_per_thread();
        let is_macro = self.macro_names.contains(name);
        if is_macro || is_per_thread || specifiers.contains(&"{") {
            let other = if is_macro { "a macro" } else { "a declaration of its function" };
            let what = format!("an inlined function uses this `{name}`, which {other} hides");
            return self.obstruct(&what, span);
        }
        let numbered = (2_u64..).map(|number| format!("{name}_global_{number}"));
        let is_free = |alias: &String| {
            self.usage.uses(alias, self.usage.everywhere()).is_empty() && !self.is_hidden(alias)
        };
        let mut names = std::iter::once(format!("{name}_global")).chain(numbered);
        let alias = names.find(is_free).unwrap_or_default();
        let is_array = unit.tokens[declarator.token + 1].text == "[";
        let rest = match is_array {
            true => self.usage.after_brackets(declarator.token + 1),
            false => declarator.token + 1,
        };
        let end = declarator.initializer.map_or(declarator.tokens.end, |value| value.first - 1);
        let before = self.plain_words(Tokens { end: declarator.token, ..declarator.tokens });
        let inner = match self.plain_words(Tokens { first: rest, end }).join(" ") {
            after if after.is_empty() => format!("*const {alias}"),
            after => format!("(*const {alias}){}", after.replace("[ ", "[").replace(" ]", "]")),
        };
        self.done.kernel.surroundings.aliases.push(format!(
            "static {} {}{inner} = {}{name};",
            specifiers.join(" "),
            before.join(" "),
            if is_array { "" } else { "&" },
        ));
        self.nodes[node].path = vec![if is_array { alias } else { format!("(*{alias})") }];
    }

    /// The words of part of a declaration, without its storage class and its attributes.
    fn plain_words(&self, tokens: Tokens) -> Vec<&'a str> {
        let (mut words, mut at) = (Vec::new(), tokens.first);
        while at < tokens.end {
            let word = self.usage.text(at);
            at += 1;
            match word {
                "static" | "extern" => {}
                "__attribute__" | "_Alignas" | "alignas" | "asm" | "__asm__" => {
                    at = self.usage.after_brackets(at);
                }
                _ => words.push(word),
            }
        }
        words
    }
}
