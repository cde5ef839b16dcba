//! What the tokens around a name show of its uses, without reading the code that holds them.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::text::{Kind, Tokens, Unit};

/// Where each name occurs in the user's files, other than as a member.
pub struct Index<'a> {
    unit: &'a Unit<'a>,
    places: OnceCell<HashMap<&'a str, Vec<usize>>>,
}

impl<'a> Index<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Self {
        Self { unit, places: OnceCell::new() }
    }

    pub fn text(&self, index: usize) -> &'a str {
        self.unit.tokens.get(index).map_or("", |token| token.text)
    }

    pub fn everywhere(&self) -> Tokens {
        Tokens { first: 0, end: self.unit.tokens.len() }
    }

    pub fn uses(&self, name: &str, within: Tokens) -> &[usize] {
        let places = self.places.get_or_init(|| {
            let mut places: HashMap<_, Vec<_>> = HashMap::new();
            for (index, token) in self.unit.tokens.iter().enumerate() {
                let is_member = || matches!(self.text(index.wrapping_sub(1)), "." | "->");
                if token.kind == Kind::Word && token.span.is_known() && !is_member() {
                    places.entry(token.text).or_default().push(index);
                }
            }
            places
        });
        let all = places.get(name).map_or(&[][..], Vec::as_slice);
        let first = all.partition_point(|&index| index < within.first);
        &all[first..all.partition_point(|&index| index < within.end).max(first)]
    }

    /// The uses of the object declared at `declared`, an array of `rank` dimensions, that may
    /// change it.
    pub fn changes(
        &self,
        declared: usize,
        rank: usize,
        within: Tokens,
    ) -> impl Iterator<Item = usize> {
        let uses = self.uses(self.text(declared), within).iter().copied();
        uses.filter(move |&index| index != declared && self.may_change(index, rank))
    }

    fn may_change(&self, name: usize, rank: usize) -> bool {
        let (mut before, mut after) = (name.wrapping_sub(1), name + 1);
        for _ in 0..rank {
            if self.text(after) != "[" {
                return self.text(before) != "sizeof"
                    && self.text(before.wrapping_sub(1)) != "sizeof";
            }
            after = self.after_brackets(after);
        }
        while self.text(before) == "(" && self.text(after) == ")" {
            (before, after) = (before.wrapping_sub(1), after + 1);
        }
        let (previous, next) = (self.text(before), self.text(after));
        let assigns = next.ends_with('=') && !matches!(next, "==" | "!=" | "<=" | ">=");
        let is_pointee = matches!(next, "[" | "->");
        assigns && previous != "*"
            || matches!(next, "++" | "--")
            || !is_pointee && (matches!(previous, "++" | "--") || self.takes_address(before))
    }

    /// Whether `token` is an `&` with one operand.
    pub fn takes_address(&self, token: usize) -> bool {
        let follows_operand = self.unit.tokens.get(token.wrapping_sub(1)).is_some_and(|token| {
            matches!(token.kind, Kind::Word | Kind::Number) && token.text != "return"
                || token.text == "]"
        });
        self.text(token) == "&" && !follows_operand
    }

    /// The token after the bracket that closes the one at `open`.
    pub fn after_brackets(&self, open: usize) -> usize {
        let mut depth = 0_usize;
        let rest = self.unit.tokens.get(open..).unwrap_or_default();
        let close = rest.iter().position(|token| {
            depth += usize::from(matches!(token.text, "(" | "[" | "{"));
            depth = depth.saturating_sub(matches!(token.text, ")" | "]" | "}").into());
            depth == 0
        });
        close.map_or(self.unit.tokens.len() - 1, |close| open + close + 1)
    }

    /// The callee of the innermost call with `token` in an argument that assigns nothing, and the
    /// position of that argument.
    pub fn argument_around(&self, token: usize) -> Option<(usize, usize)> {
        let (mut depth, mut position) = (0_usize, 0);
        for at in (1..token).rev() {
            match self.text(at) {
                ";" | "{" | "}" => return None,
                ")" | "]" => depth += 1,
                "(" | "[" if depth > 0 => depth -= 1,
                "(" if self.unit.tokens[at - 1].kind == Kind::Word => {
                    return Some((at - 1, position));
                }
                "(" => position = 0,
                "," if depth == 0 => position += 1,
                "=" if position == 0 => return None,
                _ => {}
            }
        }
        None
    }
}
