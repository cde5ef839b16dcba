//! Reads a declaration's section, alignment and thread-locality.

use highwater_model::pragma::Pragma;
use highwater_model::{Attributes, Span};

use super::Lowering;
use crate::syntax::Global;
use crate::syntax::ast::{Declaration, Declarator, Storage};
use crate::text::{Kind, Tokens};

/// Attributes that say nothing of where an object lies.
const UNPLACING: [&str; 4] = ["unused", "maybe_unused", "deprecated", "nonstring"];

impl<'a> Lowering<'_, 'a> {
    pub(super) fn attributes_of(
        &mut self,
        declaration: &Declaration<'a>,
        declarator: &Declarator<'a>,
    ) -> Attributes {
        let mut found = Attributes::default();
        let end = declarator.initializer.map_or(declarator.tokens.end, |value| value.first - 1);
        for tokens in [declaration.specifiers, Tokens { end, ..declarator.tokens }] {
            self.read_attributes(tokens, declarator.token, &mut found);
        }
        // The name of a number's type is printed again, but that of an array's type is not.
        for token in declaration.specifiers.range() {
            let name = self.outline.unit.tokens[token].text;
            if let Some(Global::Declared(typedef, position)) = self.outline.globals.get(name)
                && typedef.storage == Storage::Typedef
                && self.local(name).is_none()
            {
                let named = &typedef.declarators[*position];
                if self.outline.unit.tokens[named.token + 1].text == "[" {
                    self.read_attributes(named.tokens, named.token, &mut found);
                }
            }
        }
        if declaration.storage != Storage::Automatic || self.frame.function.is_none() {
            self.read_placing_pragmas(declaration, declarator.name, &mut found);
        }
        found
    }

    /// Adds the attributes among `tokens`, other than those of a type that they define.
    fn read_attributes(&mut self, tokens: Tokens, name: usize, found: &mut Attributes) {
        let all = &self.outline.unit.tokens;
        let (mut at, mut is_of_type) = (tokens.first, false);
        while at < tokens.end {
            let first = at;
            at += 1;
            match (all[first].text, all[first + 1].text) {
                ("_Thread_local" | "__thread" | "thread_local", _) => {
                    found.thread_local = Some(self.written_text(Tokens::at(first)));
                }
                ("_Atomic", _) => found.leading.push("_Atomic".to_owned()),
                ("__attribute__" | "__attribute" | "__declspec" | "_Alignas" | "alignas", "(")
                | ("[", "[") => {
                    at = self.usage.after_brackets(first + usize::from(all[first].text != "["));
                    if !is_of_type {
                        self.add_attribute(Tokens { first, end: at }, first < name, found);
                    }
                    continue;
                }
                ("{" | "[", _) => at = self.usage.after_brackets(first),
                _ => {}
            }
            is_of_type = matches!(all[first].text, "struct" | "union" | "enum" | "{");
        }
    }

    /// Adds one `__attribute__((...))` or the like.
    fn add_attribute(&mut self, group: Tokens, is_leading: bool, found: &mut Attributes) {
        let unit = self.outline.unit;
        let text = self.written_text(group);
        if is_leading { &mut found.leading } else { &mut found.trailing }.push(text);
        let is_keyword = unit.tokens[group.first].text.ends_with("lignas");
        let mut at = group.first + usize::from(!is_keyword);
        while at < group.end {
            let (first, name) = (at, unit.tokens[at].text.trim_matches('_'));
            at += 1;
            if unit.tokens[first].kind != Kind::Word || unit.tokens[at].text == "::" {
                continue;
            }
            if unit.tokens[at].text == "(" {
                at = self.usage.after_brackets(at);
            }
            let whole = unit.expanded(Tokens { first, end: at });
            match name {
                "section" => found.section = whole.split('"').nth(1).map(str::to_owned),
                "aligned" | "align" | "alignas" | "Alignas" => match self.alignment(first + 1) {
                    Some(bytes) => found.alignment = found.alignment.max(Some(bytes)),
                    None => found.others.push(whole),
                },
                _ if UNPLACING.contains(&name) => {}
                _ => found.others.push(whole),
            }
        }
    }

    /// The value in the brackets that open at `token`.
    fn alignment(&mut self, token: usize) -> Option<u64> {
        let operand =
            self.outline.expression_at(token).filter(|_| self.usage.text(token) == "(")?;
        let assumed = self.assumptions.len();
        let value = self.collect(|this| this.integer(&operand)).ok();
        self.assumptions.truncate(assumed);
        u64::try_from(value?.1.constant(&self.done.kernel)?).ok()
    }

    /// `tokens` as the macro that makes them, or else as written, if that means the same in the
    /// kernel.
    fn written_text(&self, tokens: Tokens) -> String {
        let (unit, place) = (self.outline.unit, self.region.tokens.end);
        let is_stable = unit
            .directives
            .iter()
            .all(|(at, text)| !(tokens.first..=place).contains(at) || !text.starts_with("#undef"));
        let is_written =
            unit.tokens[tokens.first].is_written && unit.tokens[tokens.end - 1].is_written;
        let written = || unit.source(self.span(tokens)).filter(|text| !text.contains(['\n', '#']));
        let text =
            unit.spelling(tokens, place).or_else(|| written().filter(|_| is_written && is_stable));
        text.map_or_else(|| unit.expanded(tokens), str::to_owned)
    }

    /// Notes the pragmas that name a static, or that may put it into a section.
    fn read_placing_pragmas(
        &self,
        declaration: &Declaration<'a>,
        name: &str,
        found: &mut Attributes,
    ) {
        let (unit, start) = (self.outline.unit, declaration.tokens.first);
        let scope = self.frame.function.map_or(self.usage.everywhere(), |function| function.body);
        let mut open: Option<Span> = None;
        for (&at, text) in &unit.pragmas {
            let (pragma, span) = (Pragma::parse(text), unit.tokens[at].span);
            let has = |word: &str| pragma.clauses.iter().any(|clause| clause.has_word(word));
            let is_for_statements = pragma.is_for_threads() && !pragma.stands_alone();
            if scope.range().contains(&at) && has(name) && !is_for_statements {
                found.is_threadprivate |= pragma.has(&["threadprivate"]);
                let is_at_file_scope = self.outline.function_around(at).is_none();
                if found.is_threadprivate || is_at_file_scope {
                    found.pragma = Some(span);
                }
            }
            let ends = has("end") || has("pop") || text.contains("\"\"");
            let is_range = ["section", "data_seg", "bss_seg", "dataseg", "set_data_section"];
            if at < start && !is_for_statements {
                if is_range.into_iter().any(has) || has("declare") && has("target") {
                    open = (!ends).then_some(span);
                } else if at + 1 == start && pragma.is_unknown() {
                    found.pragma = Some(span);
                }
            }
        }
        found.pragma = found.pragma.or(open);
    }
}
