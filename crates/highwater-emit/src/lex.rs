//! Just enough of C's tokens to find comments and names.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Comment,
    /// A name, a keyword or part of a number.
    Word,
    /// A literal in quotes, or one byte of punctuation.
    Other,
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

pub fn tokens(text: &[u8]) -> impl Iterator<Item = (Class, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        at += text[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        let rest = &text[at..];
        let (class, length) = match rest {
            [] => return None,
            [b'/', b'*', inside @ ..] => {
                let end = inside.windows(2).position(|pair| pair == b"*/");
                (Class::Comment, end.map_or(rest.len(), |end| end + 4))
            }
            [b'/', b'/', ..] => (Class::Comment, line_length(rest, None)),
            [quote @ (b'"' | b'\''), inside @ ..] => {
                (Class::Other, 1 + line_length(inside, Some(*quote)))
            }
            [first, ..] if is_word_byte(*first) => {
                (Class::Word, rest.iter().take_while(|byte| is_word_byte(**byte)).count())
            }
            _ => (Class::Other, 1),
        };
        at += length;
        Some((class, at - length..at))
    })
}

/// The length up to the end of a line that is not continued, or up to and with `quote`.
pub fn line_length(text: &[u8], quote: Option<u8>) -> usize {
    let mut length = 0;
    loop {
        length += match &text[length..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', b'\n', ..] => 2,
            [b'\\', _, ..] if quote.is_some() => 2,
            [] | [b'\r' | b'\n', ..] => return length,
            [byte, ..] if Some(*byte) == quote => return length + 1,
            _ => 1,
        };
    }
}

/// The names and keywords in `text`.
pub fn words(text: &[u8]) -> impl Iterator<Item = &str> {
    let words = tokens(text).filter(|(class, _)| *class == Class::Word);
    words.filter_map(|(_, range)| std::str::from_utf8(&text[range]).ok())
}

/// As [`words`], without those of directives, which a compiler may ignore.
pub fn code_words(text: &[u8]) -> impl Iterator<Item = &str> {
    let mut directive_end = 0;
    tokens(text).filter_map(move |(class, range)| {
        if text[range.clone()] == *b"#" {
            directive_end = range.start + line_length(&text[range.start..], None);
        }
        let is_word = class == Class::Word && range.start >= directive_end;
        std::str::from_utf8(&text[range]).ok().filter(|_| is_word)
    })
}

/// Whether two texts differ only in spacing, comments, brackets and the side of a `++` or `--`.
pub fn are_alike(first: &[u8], second: &[u8]) -> bool {
    fn essence(text: &[u8]) -> Vec<&[u8]> {
        let code = tokens(text).filter(|(class, _)| *class != Class::Comment);
        let mut kept: Vec<_> = code.map(|(_, range)| &text[range]).collect();
        for at in 4..kept.len() {
            if let [b";", b"+", b"+", _, b")"] | [b";", b"-", b"-", _, b")"] = kept[at - 4..=at] {
                kept[at - 3..at].rotate_right(1);
            }
        }
        kept.retain(|token| !matches!(token, [b'(' | b')' | b'{' | b'}']));
        kept
    }
    essence(first) == essence(second)
}
