//! Finds where each token of the preprocessor's output is written in one of the user's files.

use std::collections::VecDeque;

use highwater_model::Span;

use super::lex::{Kind, Lexeme, Lexer};
use super::macros::{Following, Macros, Piece, Predicted};
use super::preprocess::Marker;

/// The tokens `first..end` of the unit are all that a macro use expands to.
#[derive(Clone, Copy)]
pub struct Expansion {
    pub first: usize,
    pub end: usize,
    /// Index of the use.
    pub used: usize,
}

/// Reads one file in step with the output.
pub struct Aligner<'a> {
    source: Cursor<'a>,
    expected: VecDeque<Piece<'a>>,
    open: Vec<(usize, usize)>,
    /// The line on which a prediction last failed, and its text.
    lost: Option<Span>,
    /// The `#line` directives that may yet take effect.
    renumberings: VecDeque<Renumbering<'a>>,
    /// What the last of those to take effect has taken off each line's number.
    shift: i64,
}

/// `#line number "name"`.
struct Renumbering<'a> {
    /// The line after it.
    line: u32,
    number: u32,
    name: Option<&'a [u8]>,
    /// The last line of code before it that no `#if` can leave out.
    follows: u32,
}

fn renumberings(bytes: &[u8]) -> VecDeque<Renumbering<'_>> {
    let (mut all, mut conditionals, mut follows) = (VecDeque::new(), 0_usize, 0);
    let mut starts = bytes.split(|&byte| byte == b'#').map(<[u8]>::trim_ascii_start);
    let may_have_one = starts.any(|rest| matches!(rest, [b'l', b'i', ..] | [b'0'..=b'9', ..]));
    for lexeme in Lexer::new(bytes).take_while(|_| may_have_one) {
        let rest = &bytes[lexeme.start + 1..lexeme.end];
        let words: Vec<_> = Lexer::within_line(rest).map(|it| &rest[it.start..it.end]).collect();
        match words[..] {
            _ if lexeme.kind != Kind::Directive => {
                follows = if conditionals == 0 { lexeme.line } else { follows };
            }
            [[b'i', b'f', ..], ..] => conditionals += 1,
            [b"endif", ..] => conditionals = conditionals.saturating_sub(1),
            [b"line", number, ref name @ ..] | [number, ref name @ ..] => {
                let number = std::str::from_utf8(number).ok().and_then(|it| it.parse().ok());
                let name = name.first().and_then(|quoted| quoted.get(1..quoted.len().max(2) - 1));
                all.extend(number.map(|number| Renumbering {
                    line: lexeme.line + 1,
                    number,
                    name,
                    follows,
                }));
            }
            [] => {}
        }
    }
    all
}

struct Cursor<'a> {
    file: u32,
    bytes: &'a [u8],
    lexer: Lexer<'a>,
    next: Option<Lexeme>,
}

impl Cursor<'_> {
    fn span(&self, lexeme: Lexeme) -> Span {
        let (start, end) = (lexeme.start as u32, lexeme.end as u32);
        Span { file: self.file, line: lexeme.line, start, end }
    }

    fn advance(&mut self) -> Option<Lexeme> {
        std::mem::replace(&mut self.next, self.lexer.next())
    }

    /// Passes what the preprocessor left out before `line`.
    fn skip_to(&mut self, line: u32) {
        while self.next.is_some_and(|next| next.line < line) {
            self.advance();
        }
    }
}

impl<'a> Following<'a> for Cursor<'a> {
    fn starts_arguments(&self) -> bool {
        self.next.is_some_and(|next| &self.bytes[next.start..next.end] == b"(")
    }

    fn take(&mut self) -> Option<Predicted<'a>> {
        let lexeme = std::iter::from_fn(|| self.advance()).find(|l| l.kind != Kind::Directive)?;
        Some(Predicted::written(&self.bytes[lexeme.start..lexeme.end], self.span(lexeme)))
    }
}

impl<'a> Aligner<'a> {
    pub fn new(file: u32, bytes: &'a [u8]) -> Self {
        let mut lexer = Lexer::new(bytes);
        let source = Cursor { file, bytes, next: lexer.next(), lexer };
        let (expected, open, lost, shift) = Default::default();
        Self { source, expected, open, lost, renumberings: renumberings(bytes), shift }
    }

    /// The line of the file at which the output goes on after `marker`.
    pub fn physical_line(&mut self, marker: &Marker<'_>) -> u32 {
        let next = self.source.next.map_or(u32::MAX, |next| next.line);
        let mut reached = self.renumberings.iter().take_while(|it| it.follows < next);
        let is_its = |it: &Renumbering<'_>| {
            it.number == marker.line && it.name.is_none_or(|name| name == marker.name.as_bytes())
        };
        if let Some(position) = reached.position(is_its) {
            self.renumberings.drain(..position);
            self.shift = i64::from(self.renumberings[0].line) - i64::from(marker.line);
        }
        u32::try_from(i64::from(marker.line) + self.shift).unwrap_or(marker.line)
    }

    /// The span of the pragma on `line`, and whether it is written there as a directive.
    pub fn pragma(&mut self, line: u32) -> (Span, bool) {
        self.source.skip_to(line);
        let here = self.source.next.filter(|next| next.line == line);
        let unknown = Span { file: self.source.file, line, start: 0, end: 0 };
        here.map_or((unknown, false), |here| (self.source.span(here), here.kind == Kind::Directive))
    }

    /// The span of token `index` of the unit, and whether it is the token's own text.
    pub fn token(
        &mut self,
        text: &str,
        line: u32,
        index: usize,
        macros: &mut Macros<'a>,
        expansions: &mut Vec<Expansion>,
    ) -> (Span, bool) {
        if let Some(lost) = self.lost.filter(|lost| lost.line == line) {
            return (lost, false);
        }
        let predicted = self.next_predicted(line, index, macros);
        let matches = |predicted: &Predicted<'_>| {
            predicted.text.as_deref().is_none_or(|own| String::from_utf8_lossy(own) == text)
        };
        let Some(predicted) = predicted.clone().filter(matches) else {
            return (self.give_up(line, predicted.map(|predicted| predicted.span)), false);
        };
        while let Some(&Piece::Close(used)) = self.expected.front() {
            self.expected.pop_front();
            if let Some(first) = self.close(used) {
                expansions.push(Expansion { first, end: index + 1, used });
            }
        }
        (predicted.span, predicted.is_written)
    }

    fn close(&mut self, used: usize) -> Option<usize> {
        let position = self.open.iter().rposition(|&(open, _)| open == used)?;
        self.open.drain(position..).next().map(|(_, first)| first)
    }

    fn next_predicted(
        &mut self,
        line: u32,
        index: usize,
        macros: &mut Macros<'a>,
    ) -> Option<Predicted<'a>> {
        loop {
            match self.expected.pop_front() {
                Some(Piece::Token(token)) => return Some(token),
                Some(Piece::Open(used)) => self.open.push((used, index)),
                Some(Piece::Close(used) | Piece::Release(used)) => drop(self.close(used)),
                None => {
                    self.open.clear();
                    self.source.skip_to(line);
                    let token = self.source.take()?;
                    if !token.text.as_deref().is_some_and(|text| macros.may_expand(text)) {
                        return Some(token);
                    }
                    self.expected = macros.predict(token, &mut self.source)?.into();
                }
            }
        }
    }

    /// Gives the rest of the line one span.
    fn give_up(&mut self, line: u32, from: Option<Span>) -> Span {
        self.expected.clear();
        let mut span = from.unwrap_or(Span { file: self.source.file, line, start: 0, end: 0 });
        while let Some(next) = self.source.next.filter(|next| next.line <= line) {
            span.start = if span.end == 0 { next.start as u32 } else { span.start };
            span.end = next.end as u32;
            self.source.advance();
        }
        span.line = line;
        self.lost = Some(span);
        span
    }
}
