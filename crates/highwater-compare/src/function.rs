//! The kernel's function, as it is written.

use std::ops::Range;

use crate::outline::{self, Item, Token};

pub struct Function<'a> {
    pub tokens: Vec<Token<'a>>,
    /// The index of the parenthesis that opens its parameters.
    open: usize,
    /// The index of the brace that opens its body.
    body: usize,
}

impl<'a> Function<'a> {
    /// The definition that holds the byte at `offset`.
    pub fn at(items: &[Item<'a>], name: &str, offset: usize) -> Option<Self> {
        items
            .iter()
            .find(|item| item.range().contains(&offset))
            .and_then(|item| Self::new(item, name))
    }

    /// The definitions of `name`, of which an `#if` may choose one.
    pub fn named(items: &[Item<'a>], name: &str) -> Vec<Self> {
        let functions = items.iter().filter_map(|item| Self::new(item, name));
        functions
            .filter(|function| function.tokens[..function.open].iter().any(|token| token.is(name)))
            .collect()
    }

    /// Where a macro makes the name, the parameters are the last thing in parentheses.
    fn new(item: &Item<'a>, name: &str) -> Option<Self> {
        let (tokens, body) = (item.tokens.clone(), item.body?);
        let mut opening = (1..body).filter(|&at| tokens[at].is("("));
        let open = opening.clone().find(|&at| tokens[at - 1].is(name));
        let open =
            open.or_else(|| opening.find(|&at| outline::closing(&tokens, at) + 1 == body))?;
        Some(Self { tokens, open, body })
    }

    /// All between its name and its body.
    pub fn head(&self) -> &[Token<'a>] {
        &self.tokens[self.open..self.body]
    }

    /// Whether it is declared `void`, in so many words.
    pub fn returns_nothing(&self) -> bool {
        let before = &self.tokens[..self.open];
        before.iter().any(|token| token.is("void")) && !before.iter().any(|token| token.is("*"))
    }

    /// The declaration of each parameter.
    pub fn parameters(&self) -> Vec<&[Token<'a>]> {
        let close = outline::closing(&self.tokens, self.open);
        outline::split_commas(self.tokens.get(self.open + 1..close).unwrap_or_default())
    }

    /// The bytes between `#pragma scop` and `#pragma endscop`.
    pub fn region(&self) -> Option<Range<usize>> {
        let mark = |word| self.tokens.iter().find(|token| token.directive() == ["pragma", word]);
        Some(mark("scop")?.end()..mark("endscop")?.start).filter(|region| !region.is_empty())
    }

    /// Whether its body has `name` at an offset that is `wanted`.
    pub fn mentions(&self, name: &str, wanted: impl Fn(usize) -> bool) -> bool {
        self.tokens[self.body..].iter().any(|token| token.is(name) && wanted(token.start))
    }
}
