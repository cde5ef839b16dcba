//! Single faults, planted in the text of emitted C.

use std::collections::HashSet;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It is off by one.
    Subscript,
    /// A loop or a guard takes one iteration more or less.
    Bound,
    /// One in a subscript is off by one, or a mask lacks a bit.
    Modulus,
    /// A `?:` or an `if` always goes one way.
    Clamp,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Subscript, Self::Bound, Self::Modulus, Self::Clamp];
}

#[derive(Clone)]
pub struct Fault {
    pub kind: Kind,
    place: Range<usize>,
    replacement: String,
}

impl Fault {
    pub fn planted(&self, text: &str) -> String {
        [&text[..self.place.start], &self.replacement, &text[self.place.end..]].concat()
    }

    /// The line of `text` that it changes, before and after.
    pub fn lines(&self, text: &str) -> [String; 2] {
        let start = text[..self.place.start].rfind('\n').map_or(0, |end| end + 1);
        [text, &self.planted(text)]
            .map(|text| text[start..].lines().next().unwrap_or_default().trim().into())
    }
}

/// Every fault that fits a statement which `new` has and `old` does not.
pub fn possible(old: &str, new: &str) -> Vec<Fault> {
    let known: HashSet<_> = old.lines().map(str::trim).collect();
    let (mut faults, mut offset) = (Vec::new(), 0);
    for line in new.split_inclusive('\n') {
        let text = line.trim();
        let is_statement = (text.contains("= ") || text.contains("if ("))
            && !["#", "/*", "//", "static ", "typedef "]
                .iter()
                .any(|start| text.starts_with(start))
            && !["assert", "trap", "= {"].iter().any(|word| text.contains(word));
        if is_statement && !known.contains(text) {
            let shifted = |(kind, place, replacement): (_, Range<usize>, _)| Fault {
                kind,
                place: offset + place.start..offset + place.end,
                replacement,
            };
            faults.extend(in_line(line).into_iter().map(shifted));
        }
        offset += line.len();
    }
    faults
}

fn in_line(line: &str) -> Vec<(Kind, Range<usize>, String)> {
    let is_loop = line.contains("for (") || line.contains("while (");
    let is_guard = line.contains("if (") && !line.contains('[');
    let mut swaps = vec![
        (Kind::Subscript, "[", "[1 + "),
        (Kind::Subscript, "[", "[-1 + "),
        (Kind::Clamp, " ? ", " && 0 ? "),
        (Kind::Clamp, " ? ", " || 1 ? "),
        (Kind::Clamp, "if (", "if (0 && "),
    ];
    if is_loop || is_guard {
        let bounds = [
            (" < ", " <= "),
            (" < ", " < -1 + "),
            (" <= ", " < "),
            (" <= ", " <= 1 + "),
            (" >= ", " > "),
            (" >= ", " >= -1 + "),
        ];
        swaps.extend(bounds.map(|(from, to)| (Kind::Bound, from, to)));
    }
    swaps.extend(is_loop.then_some((Kind::Bound, " = ", " = 1 + ")));
    let mut found = Vec::new();
    for (kind, from, to) in swaps {
        found.extend(
            line.match_indices(from).map(|(at, _)| (kind, at..at + from.len(), to.to_owned())),
        );
    }
    for (at, operator) in line.match_indices(" % ").chain(line.match_indices(" & ")) {
        if line[..at].matches('[').count() == line[..at].matches(']').count() {
            continue;
        }
        let start = at + operator.len();
        let end = start + line[start..].bytes().take_while(u8::is_ascii_digit).count();
        let Ok(number @ 1..) = line[start..end].parse::<u64>() else { continue };
        let others =
            if operator == " % " { vec![number - 1, number + 1] } else { vec![number / 2] };
        found
            .extend(others.into_iter().map(|other| (Kind::Modulus, start..end, other.to_string())));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_planted_and_only_in_new_statements() {
        let old = "out[i] = 0;\n";
        let new =
            "out[i] = 0;\nint t[3];\nfor (int i = 0; i < 9; i++)\n  t[i % 3] = x < 0 ? 0 : x;\n";
        let lines: Vec<_> =
            possible(old, new).iter().map(|fault| fault.lines(new)[1].clone()).collect();
        let expected = [
            "for (int i = 0; i <= 9; i++)",
            "for (int i = 0; i < -1 + 9; i++)",
            "for (int i = 1 + 0; i < 9; i++)",
            "t[1 + i % 3] = x < 0 ? 0 : x;",
            "t[-1 + i % 3] = x < 0 ? 0 : x;",
            "t[i % 3] = x < 0 && 0 ? 0 : x;",
            "t[i % 3] = x < 0 || 1 ? 0 : x;",
            "t[i % 2] = x < 0 ? 0 : x;",
            "t[i % 4] = x < 0 ? 0 : x;",
        ];
        assert_eq!(lines, expected);
    }
}
