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

    fn text(&self, index: usize) -> &'a str {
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
            let mut depth = 0_usize;
            loop {
                depth += usize::from(self.text(after) == "[");
                depth -= usize::from(self.text(after) == "]");
                after += 1;
                if depth == 0 || after >= self.unit.tokens.len() {
                    break;
                }
            }
        }
        while self.text(before) == "(" && self.text(after) == ")" {
            (before, after) = (before.wrapping_sub(1), after + 1);
        }
        let (previous, next) = (self.text(before), self.text(after));
        let follows_operand = self.unit.tokens.get(before.wrapping_sub(1)).is_some_and(|token| {
            matches!(token.kind, Kind::Word | Kind::Number) && token.text != "return"
                || token.text == "]"
        });
        let assigns = next.ends_with('=') && !matches!(next, "==" | "!=" | "<=" | ">=");
        let is_pointee = matches!(next, "[" | "->");
        assigns && previous != "*"
            || matches!(next, "++" | "--")
            || !is_pointee
                && (matches!(previous, "++" | "--") || previous == "&" && !follows_operand)
    }
}
