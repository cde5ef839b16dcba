//! Indented lines of output, with the comments of the text that they replace.

use std::collections::VecDeque;
use std::ops::Range;

use highwater_model::Span;

use crate::lex::{self, Class};

#[derive(Clone)]
pub struct Page<'s> {
    pub text: Vec<u8>,
    pub depth: usize,
    source: &'s [u8],
    /// The part of `source` that is replaced.
    region: Range<usize>,
    /// Those of its comments that are not printed yet.
    comments: VecDeque<Range<usize>>,
    margin: &'s [u8],
    indent: &'s [u8],
    newline: &'static [u8],
}

impl<'s> Page<'s> {
    /// A page in the style of `source[region]`.
    pub fn new(source: &'s [u8], region: Range<usize>) -> Self {
        let old = &source[region.clone()];
        let comments = lex::tokens(old).filter(|(class, at)| {
            *class == Class::Comment
                && !old[at.clone()].starts_with(crate::checks::COMMENT.as_bytes())
        });
        let comments = comments.map(|(_, at)| region.start + at.start..region.start + at.end);
        let mut lines = old.split(|&byte| byte == b'\n').skip(1);
        let margin = lines.find_map(|line| {
            let blank = &line[..line.len() - line.trim_ascii_start().len()];
            (!blank.is_empty() && blank.len() < line.len()).then_some(blank)
        });
        let margin = margin.unwrap_or(b"  ");
        Self {
            text: Vec::new(),
            depth: 0,
            source,
            comments: comments.collect(),
            region,
            margin,
            indent: &margin[..margin.len().min(if margin[0] == b'\t' { 1 } else { 4 })],
            newline: newline_of(source),
        }
    }

    /// Where `span` is, if it is in the replaced text.
    pub fn locate(&self, span: Span) -> Option<Range<usize>> {
        let range = span.start as usize..span.end as usize;
        let is_inside = self.region.start <= range.start && range.end <= self.region.end;
        (span.is_known() && span.file == 0 && is_inside && !range.is_empty()).then_some(range)
    }

    pub fn source(&self, range: Range<usize>) -> &'s [u8] {
        &self.source[range]
    }

    /// Starts a line.
    pub fn line(&mut self, text: impl AsRef<[u8]>) {
        self.text.extend(self.newline);
        if !text.as_ref().starts_with(b"#") {
            self.text.extend(self.margin);
            self.text.extend(self.indent.repeat(self.depth));
        }
        self.append(text);
    }

    pub fn append(&mut self, text: impl AsRef<[u8]>) {
        let indent = [self.margin, &self.indent.repeat(self.depth + 2)].concat();
        let column = self.text.iter().rev().take_while(|&&byte| byte != b'\n').count();
        let parts = crate::wrap::parts(text.as_ref(), column, indent.len());
        self.text.extend(parts.join(&[self.newline, &indent].concat()[..]));
    }

    /// Starts a line outside all functions.
    pub fn at_margin(&mut self, text: &str) {
        self.text.extend(self.newline);
        self.append(text);
    }

    /// Prints a comment of ours.
    pub fn remark(&mut self, text: &str) {
        self.line(format!("/* {} */", text.replace("*/", "* /")));
    }

    /// The words of the user's file.
    pub fn words(&self) -> impl Iterator<Item = &'s str> + use<'s> {
        lex::words(self.source)
    }

    /// Puts the lines of `other` at `offset` of the text.
    pub fn insert(&mut self, offset: usize, other: Self) {
        self.text.splice(offset..offset, other.text);
    }

    pub fn blank_line(&mut self) {
        self.text.extend(self.newline);
    }

    /// Keeps an empty line that stands just before `offset`.
    fn keep_gap(&mut self, offset: usize) {
        let before = self.source[self.region.start..offset].iter().rev();
        let gap = before.take_while(|byte| byte.is_ascii_whitespace());
        let follows_code = self.text.last().is_some_and(|last| !matches!(last, b'\n' | b'{'));
        if gap.filter(|&&byte| byte == b'\n').count() > 1 && follows_code {
            self.blank_line();
        }
    }

    /// Prints the comments that stand before `offset`.
    pub fn comments_before(&mut self, offset: usize) {
        while let Some(comment) = self.comments.front().filter(|next| next.start < offset).cloned()
        {
            self.comments.pop_front();
            self.keep_gap(comment.start);
            self.line(self.source(comment));
        }
        if offset < self.region.end && self.depth == 0 {
            self.keep_gap(offset);
        }
    }

    /// Prints a comment that follows the statement that ends at `offset`, on its line.
    pub fn comment_after(&mut self, offset: usize) {
        let is_adjacent = |comment: &&Range<usize>| {
            let between = self.source.get(offset..comment.start);
            between.is_some_and(|bytes| bytes.iter().all(|byte| b" \t;".contains(byte)))
        };
        if let Some(comment) = self.comments.front().filter(is_adjacent).cloned() {
            self.comments.pop_front();
            self.append(" ");
            self.append(self.source(comment));
        }
    }

    /// Prints a part of the source as it stands.
    pub fn copy(&mut self, range: Range<usize>) {
        self.comments.retain(|comment| !range.contains(&comment.start));
        self.line("");
        self.text.extend(self.source(range.clone()));
        self.comment_after(range.end);
    }

    /// A page in the same style, with no text and no comments.
    pub fn blank(&self) -> Self {
        Self { text: Vec::new(), comments: VecDeque::new(), region: self.region.clone(), ..*self }
    }
}

pub fn newline_of(source: &[u8]) -> &'static [u8] {
    let first_line = source.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if first_line.ends_with(b"\r") { b"\r\n" } else { b"\n" }
}
