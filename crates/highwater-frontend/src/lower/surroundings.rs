//! Records what the printer must know of the file around the kernel.

use highwater_model::{Dialect, Span};

use super::Lowering;
use crate::syntax::Global;
use crate::syntax::ast::Storage;
use crate::text::{Kind, Tokens};

impl<'a> Lowering<'_, 'a> {
    /// `outer` holds the names of the parameters and of the locals before the kernel.
    pub(super) fn describe_surroundings(&mut self, outer: Vec<&'a str>) {
        let (unit, region, function) =
            (self.outline.unit, self.region.tokens, self.region.function);
        self.locate_text();
        for (helper, span) in std::mem::take(&mut self.moved_state) {
            if !self.is_kernels_alone(helper) {
                self.obstruct(
                    &format!("`{helper}` keeps static state, and other code can call it"),
                    span,
                );
            }
        }
        if self.has_assertion {
            let sizes = self.done.kernel.sizes.iter_mut();
            sizes.filter(|size| size.compile_time).for_each(|size| size.pinned = true);
        }
        let can_warn = |name: &&str| {
            let is_static = matches!(self.outline.globals.get(name),
                Some(Global::Declared(declaration, _)) if declaration.storage == Storage::Static);
            outer.contains(name)
                || is_static
                    && !self.is_hidden(name)
                    && self.outline.first_declared(name) < region.first
        };
        let mentions = self.mentions.iter().copied().filter(can_warn).map(str::to_owned).collect();
        let macros = unit
            .macros_at(region.end)
            .filter(|it| !it.takes_arguments() && !it.name.starts_with("__"));
        // A new name must not take over one that the rest of the function uses.
        let later =
            unit.tokens[region.end..function.body.end].iter().filter(|it| it.kind == Kind::Word);
        let reserved = outer.iter().chain(self.globals.keys()).copied();
        let reserved = reserved.chain(macros.map(|it| it.name)).chain(later.map(|it| it.text));
        let (reserved, hiding) = (sorted(reserved), sorted(self.hiding.iter().copied()));
        let (assumptions, dialect, is_reentered) =
            (self.assumptions(), self.dialect(), self.is_reentered());
        let surroundings = &mut self.done.kernel.surroundings;
        (surroundings.mentions, surroundings.reserved, surroundings.hiding) =
            (mentions, reserved, hiding);
        (surroundings.assumptions, surroundings.dialect) = (assumptions, dialect);
        surroundings.is_reentered = is_reentered;
        let inside =
            unit.directives.iter().filter(|(at, _)| (region.first..=region.end).contains(at));
        surroundings.directives.extend(inside.map(|(_, text)| (*text).to_owned()));
        let helpers = self.outline.functions.iter().filter(|it| self.inlined.contains(it.name()));
        surroundings.helpers =
            helpers.map(|it| (unit.span(it.body), it.name().to_owned())).collect();
    }

    /// Finds the bytes that the kernel stands for, and checks that other text can take their place.
    fn locate_text(&mut self) {
        let (unit, region, function) =
            (self.outline.unit, self.region.tokens, self.region.function);
        let (open, close) = (unit.tokens[region.first - 1], unit.tokens[region.end]);
        let span =
            Span { start: open.span.end, end: close.span.start.max(open.span.end), ..open.span };
        let kernel = &mut self.done.kernel;
        kernel.span = span;
        kernel.surroundings.definition_start =
            unit.tokens[function.declaration.tokens.first].span.start;
        kernel.surroundings.function_start = unit.tokens[function.body.first].span.end;
        let is_written = open.is_written && close.is_written || unit.is_translation;
        if !(is_written && open.span.file == 0 && close.span.file == 0) {
            self.obstruct("it starts or ends in a macro or in an included file", open.span);
        }
        let text = span.start as usize..span.end as usize;
        let mut inside = unit.written_directives(0).filter(|(offset, _)| text.contains(offset));
        let open_conditionals = inside.try_fold(0_usize, |open, (_, name)| match name {
            [b'i', b'f', ..] => Some(open + 1),
            [b'e', b'l', ..] => (open > 0).then_some(open),
            b"endif" => open.checked_sub(1),
            _ => Some(open),
        });
        if open_conditionals != Some(0) {
            self.obstruct("an `#if` crosses its start or its end", open.span);
        }
    }

    fn dialect(&self) -> Dialect {
        if self.mixes_declarations || self.outline.unit.is_cpp {
            return Dialect::C99;
        }
        let everywhere: Tokens = self.usage.everywhere();
        let has_long_long =
            self.usage.uses("long", everywhere).windows(2).any(|it| it[1] == it[0] + 1)
                || self.outline.unit.tokens.iter().any(|it| {
                    it.span.is_known() && it.text.ends_with("64_t")
                        || it.span.is_known()
                            && it.kind == Kind::Number
                            && it.text.to_ascii_lowercase().contains("ll")
                });
        Dialect::C89 { lacks_long_long: !has_long_long && self.platform.long_bits == 64 }
    }
}

fn sorted<'n>(names: impl Iterator<Item = &'n str>) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = names.collect();
    names.into_iter().map(str::to_owned).collect()
}
