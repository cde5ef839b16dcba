//! Predicts what a macro use expands to, and where each resulting token comes from.
//!
//! The compiler's own output is what gets parsed. A prediction only lends it spans and names, and
//! is dropped where the two differ.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use highwater_model::Span;

use super::lex::{Kind, Lexer};

const MAX_ARGUMENT_DEPTH: usize = 64;
const MAX_PIECES: usize = 1 << 22;

/// One `#define`.
pub struct Macro<'a> {
    pub name: &'a str,
    /// The text after the name.
    definition: &'a str,
    /// The tokens of the unit for which it is in force.
    pub in_force: Range<usize>,
    pub is_system: bool,
}

impl<'a> Macro<'a> {
    pub fn replacement(&self) -> &'a str {
        self.definition.trim()
    }

    pub fn takes_arguments(&self) -> bool {
        self.definition.starts_with('(')
    }
}

/// One use of a macro, written in a file or in another macro.
pub struct Use {
    /// Index of the macro.
    pub definition: usize,
    /// Its text, if all of it is written in a file.
    pub written: Option<Span>,
    /// The uses that start while it is expanded, itself included.
    pub nested: Range<usize>,
}

/// A predicted token.
#[derive(Clone)]
pub struct Predicted<'a> {
    /// `None` matches any token: a stringified argument, `__LINE__`.
    pub text: Option<Cow<'a, [u8]>>,
    pub span: Span,
    /// Whether `span` is the token itself, and not the macro use that makes it.
    pub is_written: bool,
    /// Whether it was met inside its own expansion, and so is never expanded.
    is_spent: bool,
}

impl<'a> Predicted<'a> {
    pub fn written(text: &'a [u8], span: Span) -> Self {
        Self { text: Some(Cow::Borrowed(text)), span, is_written: true, is_spent: false }
    }

    fn made(text: Option<Cow<'a, [u8]>>, span: Span) -> Self {
        Self { text, span, is_written: false, is_spent: false }
    }

    fn is(&self, text: &str) -> bool {
        self.text.as_deref() == Some(text.as_bytes())
    }
}

/// An item of a prediction.
#[derive(Clone)]
pub enum Piece<'a> {
    Token(Predicted<'a>),
    /// The tokens of a use start.
    Open(usize),
    /// The tokens of a use end.
    Close(usize),
    /// The macro of a use may be expanded again.
    Release(usize),
}

/// The tokens that follow a macro's name in its file.
pub trait Following<'a> {
    fn starts_arguments(&self) -> bool;
    fn take(&mut self) -> Option<Predicted<'a>>;
}

struct Nothing;

impl<'a> Following<'a> for Nothing {
    fn starts_arguments(&self) -> bool {
        false
    }
    fn take(&mut self) -> Option<Predicted<'a>> {
        None
    }
}

/// Every macro of a unit, and every use in the user's files.
#[derive(Default)]
pub struct Macros<'a> {
    pub definitions: Vec<Macro<'a>>,
    pub uses: Vec<Use>,
    current: HashMap<&'a [u8], usize>,
    expanding: Vec<usize>,
    work: usize,
}

impl<'a> Macros<'a> {
    /// Records `#define text` before token `at`.
    pub fn define(&mut self, text: &'a str, at: usize, is_system: bool) {
        let (name, definition) = text.split_at(text.find(['(', ' ']).unwrap_or(text.len()));
        let known = self.current.get(name.as_bytes());
        if known.is_some_and(|&known| self.definitions[known].definition == definition) {
            return;
        }
        self.undefine(name, at);
        self.current.insert(name.as_bytes(), self.definitions.len());
        self.definitions.push(Macro { name, definition, in_force: at..usize::MAX, is_system });
    }

    pub fn undefine(&mut self, name: &str, at: usize) {
        if let Some(old) = self.current.remove(name.as_bytes()) {
            self.definitions[old].in_force.end = at;
        }
    }

    /// Whether the token could start an expansion.
    pub fn may_expand(&self, word: &[u8]) -> bool {
        word.starts_with(b"_") || self.current.contains_key(word)
    }

    /// What `first` expands to, or `None` if that is past the limits or malformed.
    pub fn predict(
        &mut self,
        first: Predicted<'a>,
        following: &mut dyn Following<'a>,
    ) -> Option<Vec<Piece<'a>>> {
        self.expanding.clear();
        self.work = 0;
        self.expand(vec![Piece::Token(first)], following, 0)
    }

    /// The text of a pragma as the tool that it is for reads it, with the present macros.
    pub fn expand_pragma(&mut self, text: &'a str) -> String {
        let words: Vec<_> = Lexer::within_line(text.as_bytes()).collect();
        let word = |it: &super::lex::Lexeme| &text.as_bytes()[it.start..it.end];
        let Some((family, rest)) = words.split_first() else { return String::new() };
        // Only a few tools expand macros, and of those only OpenMP and OpenACC in a first word.
        let fixed =
            usize::from(!matches!(word(family), b"omp" | b"acc" | b"unroll")).min(rest.len());
        if !rest[fixed..].iter().any(|it| self.current.contains_key(word(it))) {
            return text.to_owned();
        }
        let pieces = rest[fixed..]
            .iter()
            .rev()
            .map(|it| Piece::Token(Predicted::written(word(it), Span::default())));
        self.expanding.clear();
        self.work = 0;
        let Some(pieces) = self.expand(pieces.collect(), &mut Nothing, 0) else {
            return text.to_owned();
        };
        let mut expanded = format!("{} ", text.get(..words[fixed].end).unwrap_or_default());
        for piece in pieces {
            let Piece::Token(Predicted { text: Some(token), .. }) = piece else { continue };
            let token = String::from_utf8_lossy(&token);
            let is_tight = matches!(&*token, "(" | ")" | "[" | "]" | "," | ":" | "." | "->" | "=")
                || expanded.ends_with([' ', '(', '[', ':', '.', '='])
                || expanded.ends_with("->");
            expanded += if is_tight { "" } else { " " };
            expanded += &token;
        }
        expanded
    }

    /// Expands `pending`, which holds its first piece last.
    fn expand(
        &mut self,
        mut pending: Vec<Piece<'a>>,
        following: &mut dyn Following<'a>,
        depth: usize,
    ) -> Option<Vec<Piece<'a>>> {
        let mut done = Vec::new();
        while let Some(piece) = pending.pop() {
            self.work += 1;
            if self.work > MAX_PIECES || depth > MAX_ARGUMENT_DEPTH {
                return None;
            }
            let mut token = match piece {
                Piece::Token(token) => token,
                Piece::Release(used) => {
                    self.release(used);
                    continue;
                }
                marker => {
                    done.push(marker);
                    continue;
                }
            };
            if token.is("_Pragma") {
                self.arguments(&mut pending, following, 1)?;
                continue;
            }
            let known = token.text.as_deref().and_then(|text| self.current.get(text)).copied();
            token.is_spent |= known.is_some_and(|known| self.expanding.contains(&known));
            let is_called = || match pending.iter().rev().find(|p| matches!(p, Piece::Token(_))) {
                Some(Piece::Token(next)) => next.is("("),
                _ => following.starts_arguments(),
            };
            match known.filter(|_| !token.is_spent) {
                Some(known) if !self.definitions[known].takes_arguments() || is_called() => {
                    self.replace(known, &token, &mut pending, following, depth)?;
                }
                _ if BUILT_IN.iter().any(|name| token.is(name)) => {
                    done.push(Piece::Token(Predicted::made(None, token.span)));
                }
                _ => done.push(Piece::Token(token)),
            }
        }
        Some(done)
    }

    fn release(&mut self, used: usize) {
        self.uses[used].nested.end = self.uses.len();
        let definition = self.uses[used].definition;
        self.expanding.retain(|&other| other != definition);
    }

    /// Takes a parenthesised list of at most `count` arguments, and its closing token.
    fn arguments(
        &mut self,
        pending: &mut Vec<Piece<'a>>,
        following: &mut dyn Following<'a>,
        count: usize,
    ) -> Option<(Vec<Vec<Piece<'a>>>, Predicted<'a>)> {
        let (mut arguments, mut depth) = (vec![Vec::new()], 0_usize);
        loop {
            self.work += 1;
            let piece = pending.pop().or_else(|| following.take().map(Piece::Token))?;
            match &piece {
                Piece::Release(used) => {
                    self.release(*used);
                    continue;
                }
                Piece::Token(token) if token.is("(") => {
                    depth += 1;
                    if depth == 1 {
                        continue;
                    }
                }
                Piece::Token(token) if token.is(")") => {
                    depth = depth.checked_sub(1)?;
                    if depth == 0 {
                        return Some((arguments, token.clone()));
                    }
                }
                Piece::Token(token) if token.is(",") && depth == 1 && arguments.len() < count => {
                    arguments.push(Vec::new());
                    continue;
                }
                _ if depth == 0 => continue,
                _ => {}
            }
            arguments.last_mut()?.push(piece);
        }
    }

    /// Pushes the replacement of the macro that `name` calls onto `pending`.
    fn replace(
        &mut self,
        definition: usize,
        name: &Predicted<'a>,
        pending: &mut Vec<Piece<'a>>,
        following: &mut dyn Following<'a>,
        depth: usize,
    ) -> Option<()> {
        let (mut body, mut span) = (self.definitions[definition].definition, name.span);
        let (mut parameters, mut arguments, mut is_written) = (vec![], vec![], name.is_written);
        if let Some(rest) = body.strip_prefix('(') {
            let (list, rest) = rest.split_once(')')?;
            parameters.extend(list.split(',').map(|parameter| match parameter.trim() {
                "..." => "__VA_ARGS__",
                named => named.trim_end_matches('.'),
            }));
            let (given, close) = self.arguments(pending, following, parameters.len())?;
            is_written &= close.is_written && close.span.start > span.start;
            span.end = span.end.max(close.span.end);
            (body, arguments) = (rest, given);
            arguments.resize(parameters.len(), Vec::new());
        }
        let used = self.uses.len();
        self.uses.push(Use { definition, written: is_written.then_some(span), nested: used..used });

        let words: Vec<_> = Lexer::within_line(body.as_bytes()).collect();
        let text = |index: usize| words.get(index).map_or("", |word| &body[word.start..word.end]);
        let mut result = vec![Piece::Open(used)];
        let mut left_is_empty = true;
        for (index, word) in words.iter().enumerate() {
            let before = index.checked_sub(1).map_or("", text);
            let parameter = parameters.iter().position(|&parameter| parameter == text(index));
            let pieces = match parameter {
                _ if word.kind == Kind::Punctuation && text(index).starts_with('#') => continue,
                Some(_) if before == "#" => vec![Piece::Token(Predicted::made(None, span))],
                Some(position) if before == "##" || text(index + 1) == "##" => {
                    let tokens = arguments[position].iter();
                    tokens.filter(|piece| matches!(piece, Piece::Token(_))).cloned().collect()
                }
                Some(position) => {
                    let argument = arguments[position].iter().rev().cloned().collect();
                    self.expand(argument, &mut Nothing, depth + 1)?
                }
                None => {
                    let text = Cow::Borrowed(text(index).as_bytes());
                    vec![Piece::Token(Predicted::made(Some(text), span))]
                }
            };
            let pastes = before == "##" && !left_is_empty;
            left_is_empty = pieces.is_empty() && !pastes;
            if pastes {
                paste(&mut result, pieces, span);
            } else {
                result.extend(pieces);
            }
        }
        pending.extend([Piece::Release(used), Piece::Close(used)]);
        pending.extend(result.into_iter().rev());
        self.expanding.push(definition);
        Some(())
    }
}

const BUILT_IN: [&str; 5] = ["__LINE__", "__FILE__", "__COUNTER__", "__DATE__", "__TIME__"];

fn paste<'a>(left: &mut Vec<Piece<'a>>, right: Vec<Piece<'a>>, span: Span) {
    let mut right = right.into_iter().peekable();
    match (left.last_mut(), right.peek()) {
        // `, ## __VA_ARGS__` drops the comma if there are no arguments, and else pastes nothing.
        (Some(Piece::Token(last)), None) if last.is(",") => drop(left.pop()),
        (Some(Piece::Token(last)), Some(Piece::Token(next))) if !last.is(",") => {
            let parts = last.text.as_deref().zip(next.text.as_deref());
            *last = Predicted::made(parts.map(|(a, b)| Cow::Owned([a, b].concat())), span);
            right.next();
        }
        _ => {}
    }
    left.extend(right);
}
