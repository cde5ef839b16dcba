//! Rewrites every use of an array in a file, so that a macro stands for its elements.
//!
//! It works on tokens, so that code which is no kernel, or which an `#if` hides, is rewritten too.
//! Any use that it cannot be sure of is an obstacle.

use std::ops::Range;

use highwater_model::{Cause, Diagnostic, Kernel, Refusal, Span};

use crate::lex::{self, Class};
use crate::splice::{Edit, with_its_line};
use crate::{Original, page};

/// An array at file scope that is taken out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MovedArray {
    /// Its name.
    pub name: String,
    /// The number of its dimensions.
    pub rank: usize,
    /// The macro that takes its subscripts, and gives the element.
    pub element: String,
}

impl MovedArray {
    /// An array.
    pub fn new(name: impl Into<String>, rank: usize, element: impl Into<String>) -> Self {
        Self { name: name.into(), rank, element: element.into() }
    }
}

/// What a file has of an array.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Census {
    /// Its definitions.
    pub definitions: usize,
    /// Whether one of those is static.
    pub is_static: bool,
    /// The uses of its elements.
    pub uses: usize,
    /// Where the macros would have to be defined.
    pub first: usize,
}

/// Counts the array `name` in `text`, outside `skipped`. The error is the first mention that
/// [`move_arrays`] could not rewrite, and continues a sentence that starts with its place.
pub fn census(
    text: &[u8],
    skipped: Range<usize>,
    name: &str,
    rank: usize,
) -> Result<Census, Diagnostic> {
    let mut found = Census::default();
    if !lex::words(text).any(|word| word == name) {
        return Ok(found);
    }
    let file = Tokens::new(text, skipped);
    for (position, mention) in file.mentions(name, rank)?.into_iter().enumerate() {
        found.first = if position == 0 { file.place_before(&mention) } else { found.first };
        match mention {
            Mention::Element { .. } => found.uses += 1,
            Mention::Declarator { item, .. } if file.says(&item, "extern") => {}
            Mention::Declarator { item, .. } => {
                found.definitions += 1;
                found.is_static |= file.says(&item, "static");
            }
        }
    }
    Ok(found)
}

/// `text` without the definitions of `arrays`, and with macros for their elements. It gets
/// `declarations`, which define those, before the first use; if it has them further on, they move.
pub fn move_arrays(
    text: &[u8],
    arrays: &[MovedArray],
    declarations: &str,
) -> Result<Vec<u8>, Refusal> {
    if arrays.is_empty() {
        return Ok(text.to_vec());
    }
    let newline = page::newline_of(text);
    let declarations: Vec<u8> =
        declarations.lines().flat_map(|line| [line.as_bytes(), newline].concat()).collect();
    let present = text.windows(declarations.len().max(1)).position(|window| window == declarations);
    let file = Tokens { reads_directives: false, ..Tokens::new(text, 0..0) };
    let (mut edits, mut removed, mut first_use, mut place) =
        (Vec::<Edit>::new(), Vec::new(), usize::MAX, usize::MAX);
    for MovedArray { name, rank, element } in arrays {
        let fault = |fault: Diagnostic| {
            Refusal::new(
                Cause::Unsupported,
                format!("`{name}` cannot be moved: a line {fault}"),
                Span::default(),
            )
        };
        for mention in file.mentions(name, *rank).map_err(fault)? {
            place = place.min(file.place_before(&mention));
            match mention {
                Mention::Declarator { item, .. } if file.says(&item, "extern") => {}
                Mention::Declarator { item, at } => removed.push((item, at)),
                Mention::Element { at, brackets } => {
                    first_use = first_use.min(file.code[at].start);
                    edits.push((file.code[at].clone(), element.clone().into()));
                    for (position, (open, close)) in brackets.iter().enumerate() {
                        edits.push((
                            file.code[*open].clone(),
                            if position == 0 { "(" } else { " " }.into(),
                        ));
                        edits.push((
                            file.code[*close].clone(),
                            if position + 1 == *rank { ")" } else { "," }.into(),
                        ));
                    }
                }
            }
        }
    }
    removed.sort_by_key(|(_, at)| *at);
    for together in removed.chunk_by(|a, b| a.0 == b.0) {
        edits.extend(file.without(&together[0].0, &Vec::from_iter(together.iter().map(|it| it.1))));
    }
    if first_use < present.unwrap_or(usize::MAX) {
        edits.extend(present.map(|start| (start..start + declarations.len(), Vec::new())));
        edits.push((place..place, [&declarations, newline].concat()));
    }
    Original { source: text, kernel: &Kernel::default() }.edited(edits)
}

enum Mention {
    /// In the declaration at file scope with the tokens `item`.
    Declarator { item: Range<usize>, at: usize },
    /// With the positions of each subscript's brackets.
    Element { at: usize, brackets: Vec<(usize, usize)> },
}

struct Tokens<'t> {
    text: &'t [u8],
    /// Those outside comments and directives.
    code: Vec<Range<usize>>,
    directives: Vec<Range<usize>>,
    /// Whether a directive that names an array is an obstacle.
    reads_directives: bool,
}

impl<'t> Tokens<'t> {
    fn new(text: &'t [u8], skipped: Range<usize>) -> Self {
        let (mut code, mut directives) = (Vec::new(), Vec::<Range<usize>>::new());
        let start = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        for (class, range) in lex::tokens(&text[start..]) {
            let range = start + range.start..start + range.end;
            let is_in_directive = directives.last().is_some_and(|it| it.contains(&range.start));
            if class == Class::Comment || is_in_directive || skipped.contains(&range.start) {
                continue;
            } else if text[range.start] == b'#' {
                directives
                    .push(range.start..range.start + lex::line_length(&text[range.start..], None));
            } else {
                code.push(range);
            }
        }
        Self { text, code, directives, reads_directives: true }
    }

    /// The token at `at`, which is empty beyond either end.
    fn get(&self, at: usize) -> &'t [u8] {
        self.code.get(at).map_or(&[], |range| &self.text[range.clone()])
    }

    fn is_word(&self, at: usize) -> bool {
        self.get(at).first().is_some_and(|&byte| lex::is_word_byte(byte))
    }

    /// Whether the token is a word that starts or leads to an expression, and so is no type or function.
    fn is_keyword(&self, at: usize) -> bool {
        ["return", "else", "do", "case", "sizeof", "if", "while", "for", "switch"]
            .iter()
            .any(|it| it.as_bytes() == self.get(at))
    }

    fn says(&self, item: &Range<usize>, word: &str) -> bool {
        item.clone().any(|at| self.get(at) == word.as_bytes())
    }

    fn nesting(&self, at: usize) -> isize {
        match self.get(at) {
            b"(" | b"[" | b"{" => 1,
            b")" | b"]" | b"}" => -1,
            _ => 0,
        }
    }

    /// The positions of the tokens from `start` on that are in no brackets opened since.
    fn outermost(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        (start..self.code.len()).filter(move |&at| {
            let before = depth;
            depth += self.nesting(at);
            before.min(depth) <= 0
        })
    }

    fn obstacle(&self, offset: usize, what: &str) -> Diagnostic {
        let line = 1 + self.text[..offset].iter().filter(|&&byte| byte == b'\n').count() as u32;
        Diagnostic::new(what, Span { line, ..Span::default() })
    }

    fn words_of(&self, directive: &Range<usize>) -> Vec<&'t str> {
        lex::words(&self.text[directive.clone()]).collect()
    }

    fn mentions(&self, name: &str, rank: usize) -> Result<Vec<Mention>, Diagnostic> {
        for directive in self.directives.iter().filter(|_| self.reads_directives) {
            let words = self.words_of(directive);
            let is_used = |word: &str| {
                (0..self.code.len()).any(|at| self.get(at) == word.as_bytes())
                    || self
                        .directives
                        .iter()
                        .any(|other| other != directive && self.words_of(other).contains(&word))
            };
            let is_harmless = matches!(words[..], ["include", ..])
                || matches!(words[..], ["define", it, ..] if !is_used(it));
            if words.contains(&name) && !is_harmless {
                return Err(self.obstacle(directive.start, "names it in a directive"));
            }
        }
        let (mut found, mut open, mut statement) = (Vec::new(), Vec::new(), 0);
        for at in 0..self.code.len() {
            match self.get(at) {
                b"(" | b"[" | b"{" => open.push(at),
                b")" | b"]" | b"}" if open.pop().is_none() => {
                    return Err(
                        self.obstacle(self.code[at].start, "closes a bracket that is not open")
                    );
                }
                word if word == name.as_bytes() => {
                    let before = [2, 1].map(|back| self.get(at.wrapping_sub(back)));
                    if !matches!(before, [_, b"."] | [b"-", b">"]) {
                        let mention = self.mention(at, rank, statement, &open);
                        found.push(
                            mention.map_err(|what| self.obstacle(self.code[at].start, what))?,
                        );
                    }
                }
                _ => {}
            }
            statement = if matches!(self.get(at), b";" | b"{" | b"}") { at + 1 } else { statement };
        }
        match open.first() {
            Some(&at) => {
                Err(self.obstacle(self.code[at].start, "opens a bracket that is not closed"))
            }
            None => Ok(found),
        }
    }

    /// What the name at `at` is, in the statement that starts at `start` and inside the `open` brackets.
    fn mention(
        &self,
        at: usize,
        rank: usize,
        start: usize,
        open: &[usize],
    ) -> Result<Mention, &'static str> {
        let (mut brackets, mut next) = (Vec::new(), at + 1);
        while self.get(next) == b"[" {
            let close = self.outermost(next).nth(1).ok_or("opens a bracket that is not closed")?;
            brackets.push((next, close));
            next = close + 1;
        }
        if brackets.len() != rank {
            return Err("uses it other than by its elements");
        }
        let leading = Vec::from_iter(self.outermost(start).take_while(|&it| it < at));
        let is_bare = open.last().is_none_or(|&it| it < start);
        let is_initial_value = leading
            .rsplit(|&it| self.get(it) == b",")
            .next()
            .is_some_and(|it| it.iter().any(|&it| self.get(it) == b"="));
        let starts_with_type = start < at
            && self.is_word(start)
            && !self.is_keyword(start)
            && (self.is_word(start + 1) || self.get(start + 1) == b"*");
        let follows_type = self.is_word(at.wrapping_sub(1)) && !self.is_keyword(at - 1);
        if follows_type || is_bare && starts_with_type && !is_initial_value {
            let end =
                self.outermost(start).find(|&it| self.get(it) == b";").filter(|_| open.is_empty());
            let item = start..end.ok_or("declares another of that name")? + 1;
            let is_plain = matches!(self.get(next), b"," | b";")
                && starts_with_type
                && self.get(at - 1) != b"*"
                && !self.says(&item, "typedef");
            return is_plain
                .then_some(Mention::Declarator { item, at })
                .ok_or("gives it an initialiser or an attribute");
        }
        if open.first().is_none_or(|&it| self.get(it) != b"{") {
            return Err("names it outside a function");
        }
        if self.is_address_taken(at, next, open) {
            return Err("takes the address of an element");
        }
        let has_effect = |it: usize| match (self.get(it), self.get(it + 1)) {
            (b"+", b"+") | (b"-", b"-") => true,
            (b"=", after) => {
                after != b"=" && !matches!(self.get(it - 1), b"=" | b"!" | b"<" | b">")
                    || self.get(it - 1) == self.get(it - 2)
            }
            (_, after) => after == b"(" && self.is_word(it) && !self.is_keyword(it),
        };
        if (at + 1..next).any(has_effect)
            || brackets.iter().any(|&(open, close)| {
                self.outermost(open + 1).take_while(|&it| it < close).any(|it| self.get(it) == b",")
            })
        {
            return Err("has a subscript that may have an effect, which a macro would repeat");
        }
        let is_literal = |&(open, close): &(usize, usize)| {
            close == open + 2 && self.get(open + 1)[0].is_ascii_digit()
        };
        if rank > 1
            && brackets[..rank - 1].iter().all(|it| is_literal(it) && self.get(it.0 + 1) == b"0")
            && !is_literal(&brackets[rank - 1])
        {
            return Err("may run through all of it as its first row");
        }
        Ok(Mention::Element { at, brackets })
    }

    /// Whether the element from `at` to `end` follows a `&` that may be unary, or is all of an
    /// argument of a macro that has one.
    fn is_address_taken(&self, at: usize, end: usize, open: &[usize]) -> bool {
        let before = (0..at).rfind(|&it| self.get(it) != b"(").unwrap_or(0);
        let operand = before.wrapping_sub(1);
        let is_binary = self.is_word(operand) && !self.is_keyword(operand)
            || matches!(self.get(operand), b"]")
            || self.get(operand) == b"&" && self.code[operand].end == self.code[before].start;
        let callee = open.last().map_or(&[][..], |&it| self.get(it.wrapping_sub(1)));
        let takes_address = |directive: &Range<usize>| {
            matches!(self.words_of(directive)[..], ["define", name, ..] if name.as_bytes() == callee)
                && self.text[directive.clone()].contains(&b'&')
        };
        self.get(before) == b"&" && !is_binary
            || matches!(self.get(at - 1), b"(" | b",")
                && matches!(self.get(end), b")" | b",")
                && self.directives.iter().any(takes_address)
    }

    /// An offset at file scope before `mention`: its declaration, or else the end of the last
    /// `#include` outside all brackets and conditions.
    fn place_before(&self, mention: &Mention) -> usize {
        let at = match mention {
            Mention::Declarator { item, .. } => {
                let whole = self.code[item.start].start..self.code[item.end - 1].end;
                return with_its_line(self.text, whole.clone()).unwrap_or(whole).start;
            }
            Mention::Element { at, .. } => *at,
        };
        let mut place = if self.text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let mut conditions = 0;
        for directive in self
            .directives
            .iter()
            .take_while(|it| it.end < self.code[0].start.min(self.code[at].start))
        {
            let word = self.words_of(directive).first().copied().unwrap_or_default();
            conditions += isize::from(word.starts_with("if")) - isize::from(word == "endif");
            if conditions == 0 && ["include", "endif"].contains(&word) {
                place = with_its_line(self.text, directive.clone()).map_or(place, |line| line.end);
            }
        }
        place
    }

    /// The edits that take the declarators at `gone` out of `item`.
    fn without(&self, item: &Range<usize>, gone: &[usize]) -> Vec<Edit> {
        let ends = self.outermost(item.start).take_while(|at| item.contains(at));
        let ends = Vec::from_iter(ends.filter(|&at| matches!(self.get(at), b"," | b";")));
        if ends.len() == gone.len() {
            let whole = self.code[item.start].start..self.code[item.end - 1].end;
            return vec![(with_its_line(self.text, whole.clone()).unwrap_or(whole), Vec::new())];
        }
        let end_of = |name: usize| ends.iter().copied().find(|&end| end > name).unwrap_or(name);
        let is_gone = |end: usize| gone.iter().any(|&name| end_of(name) == end);
        let edit = |&name: &usize| match ends.iter().any(|&end| end < name && !is_gone(end)) {
            // With the comma before it, if a declarator stays there, and else with the one after.
            true => (self.code[name - 1].start..self.code[end_of(name)].start, Vec::new()),
            false => (self.code[name].start..self.code[end_of(name) + 1].start, Vec::new()),
        };
        gone.iter().map(edit).collect()
    }
}
