//! Splits a pragma's text into clauses. Any text has a reading.

use super::{Clause, Family, Meaning, Pragma, Word, is_listed};
use crate::Span;

/// Clauses whose list follows the last colon, if they have one.
const LIST_CLAUSES: &str = "private firstprivate lastprivate shared copyin copyprivate \
    threadprivate flush nontemporal is_device_ptr use_device_ptr has_device_addr use_device_addr \
    uniform inclusive exclusive reduction in_reduction task_reduction map depend doacross to from \
    allocate affinity copy copyout create present deviceptr cache host self delete no_create";

/// Clauses that hold only keywords.
const KEYWORD_CLAUSES: &str = "default proc_bind order critical bind defaultmap vectorize \
    interleave distribute pipeline message comment";

/// The options of `HLS` directives that take a number.
const HLS_NUMBERS: &str = "factor dim depth ii min max avg distance limit cycle latency";

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || matches!(first, '_' | '$'))
}

/// Names, numbers, strings, runs of spaces, `->`, and other single characters.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_in_word = |it: char| it.is_alphanumeric() || matches!(it, '_' | '$');
    let mut all = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = match first {
            '"' => text[1..].find('"').map(|end| end + 2),
            '-' if text.starts_with("->") => Some(2),
            _ if is_in_word(first) => text.find(|it| !is_in_word(it)),
            _ if first.is_whitespace() => text.find(|it: char| !it.is_whitespace()),
            _ => Some(first.len_utf8()),
        };
        let (token, rest) = text.split_at(end.unwrap_or(text.len()));
        all.push(token);
        text = rest;
    }
    all
}

fn is_space(token: &str) -> bool {
    token.trim().is_empty()
}

fn trimmed<'s, 't>(tokens: &'s [&'t str]) -> &'s [&'t str] {
    let start = tokens.iter().take_while(|token| is_space(token)).count();
    let end = tokens.iter().rposition(|token| !is_space(token)).map_or(start, |last| last + 1);
    &tokens[start..end]
}

/// The tokens that stand outside all brackets, with their positions. The outermost brackets do.
fn outermost<'s, 't>(tokens: &'s [&'t str]) -> impl Iterator<Item = (usize, &'t str)> + 's {
    let mut depth = 0_usize;
    tokens.iter().copied().enumerate().filter(move |(_, token)| {
        depth = depth.saturating_sub(matches!(*token, ")" | "]").into());
        let is_outside = depth == 0;
        depth += usize::from(matches!(*token, "(" | "["));
        is_outside
    })
}

/// An expression, in which each name other than a member's may be an operand.
fn phrase(tokens: &[&str]) -> Vec<Word> {
    let mut previous = "";
    let word = |token: &&str| {
        let is_operand = is_name(token) && !matches!(previous, "." | "->");
        if !is_space(token) {
            previous = if matches!(*token, "." | "->") { "." } else { "" };
        }
        Word::new(*token, if is_operand { Meaning::Name } else { Meaning::Text })
    };
    tokens.iter().map(word).collect()
}

fn list(tokens: &[&str]) -> Vec<Vec<Word>> {
    let commas = outermost(tokens).filter(|(_, token)| *token == ",").map(|(at, _)| at);
    let mut start = 0;
    let items = commas
        .chain([tokens.len()])
        .map(|end| phrase(trimmed(&tokens[std::mem::replace(&mut start, end + 1)..end])));
    items.filter(|item| !item.is_empty()).collect()
}

impl Clause {
    fn bare(text: &str) -> Self {
        let (name, opening) = (text.to_ascii_lowercase(), text.to_owned());
        Self { name, opening, items: Vec::new(), closing: Vec::new() }
    }

    /// `word(inside)`.
    fn bracketed(word: &str, inside: &[&str], family: Family) -> Self {
        let mut clause = Self::bare(word);
        let find = |mark: &'static str| outermost(inside).filter(move |it| it.1 == mark);
        let after_colon = find(":").last().map_or(0, |(at, _)| at + 1);
        let listed = match clause.name.as_str() {
            name if is_listed(KEYWORD_CLAUSES, name) => inside.len()..inside.len(),
            name if is_listed(LIST_CLAUSES, name) => after_colon..inside.len(),
            "linear" | "aligned" => 0..find(":").next().map_or(inside.len(), |(at, _)| at),
            "schedule" | "dist_schedule" => {
                let chunk = find(",").last().map_or(inside.len(), |(at, _)| at + 1);
                chunk..chunk
            }
            "if" if find("?").next().is_none() => after_colon..after_colon,
            _ if family == Family::Other => 0..inside.len(),
            _ => 0..0,
        };
        clause.opening = format!("{word}({}", inside[..listed.start].concat());
        clause.closing = phrase(&[&inside[listed.end..], &[")"]].concat());
        clause.items = list(&inside[listed]);
        clause
    }

    /// `word=value`.
    fn assigned(word: &str, value: &[&str]) -> Self {
        let mut clause = Self { opening: format!("{word}="), ..Self::bare(word) };
        match clause.name.as_str() {
            "variable" | "port" | "ports" => clause.items = list(value),
            name if is_listed(HLS_NUMBERS, name) => clause.closing = phrase(value),
            _ => clause.closing = vec![Word::new(value.concat(), Meaning::Text)],
        }
        clause
    }
}

/// How many of `tokens` are an option's value: it ends where a name follows an operand.
fn value_length(tokens: &[&str]) -> usize {
    let mut follows_operand = false;
    let mut code = outermost(tokens).filter(|(_, token)| !is_space(token));
    let next = code.find(|(_, token)| {
        let ends_operand = token.ends_with(|it: char| it.is_alphanumeric() || "_)]\"".contains(it));
        std::mem::replace(&mut follows_operand, ends_operand) && is_name(token)
    });
    next.map_or(tokens.len(), |(at, _)| at)
}

impl Pragma {
    /// Reads the text after `#pragma`. Its names are not looked up.
    pub fn parse(text: &str) -> Self {
        let all = tokens(text);
        let mut rest = trimmed(&all);
        let family = match rest.first().copied().unwrap_or_default() {
            "omp" => Family::OpenMp,
            "acc" => Family::OpenAcc,
            first if first.eq_ignore_ascii_case("hls") => Family::Hls,
            _ => Family::Other,
        };
        let mut clauses: Vec<Clause> = Vec::new();
        while let [word, after @ ..] = rest {
            let (mut after, follows_unroll) =
                (trimmed(after), clauses.last().is_some_and(|last| last.name == "unroll"));
            let close = outermost(after).nth(1).map(|(at, _)| at);
            match (after, close) {
                (["(", ..], Some(close)) if is_name(word) => {
                    clauses.push(Clause::bracketed(word, &after[1..close], family));
                    after = &after[close + 1..];
                }
                (["=", value @ ..], _) if is_name(word) => {
                    let (value, next) = value.split_at(value_length(value));
                    clauses.push(Clause::assigned(word, trimmed(value)));
                    after = next;
                }
                _ if follows_unroll && family == Family::Other => {
                    clauses.push(Clause { closing: phrase(rest), ..Clause::bare("") });
                    after = &[];
                }
                _ if *word == "," && family != Family::Other => {}
                _ => clauses.push(Clause::bare(word)),
            }
            rest = trimmed(after);
        }
        Self { family, clauses, subject: Span::default(), is_stale: false, copied: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each clause's name, with the first word of each item and then the other operands.
    fn operands(text: &str) -> String {
        let clause = |clause: &Clause| {
            let names = clause.words().filter(|word| word.meaning == Meaning::Name);
            let names: Vec<_> = names.map(|word| word.text.as_str()).collect();
            format!("{}/{}:{}", clause.name, clause.items.len(), names.join(","))
        };
        Pragma::parse(text).clauses.iter().skip(1).map(clause).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn keywords_and_members_are_no_operands() {
        assert_eq!(
            operands(
                "omp for reduction (max : m, a[0:n]), schedule(static, c->rows) default(none)"
            ),
            "for/0: reduction/2:m,a,n schedule/0:c default/0:"
        );
        assert_eq!(
            operands("omp simd linear(j:step) if(simd: n > 4)"),
            "simd/0: linear/1:j,step if/0:n"
        );
        assert_eq!(
            operands("HLS array_partition variable = t.x type=cyclic factor=2 * F dim=1"),
            "array_partition/0: variable/1:t type/0: factor/0:F dim/0:"
        );
    }

    #[test]
    fn any_text_is_read_and_printed_again() {
        for text in ["", "omp for private(", "é(ü))\"", "HLS x=", "GCC unroll n + 1", "a(b, c) d"]
        {
            let printed = Pragma::parse(text).to_string();
            assert_eq!(printed.replace(' ', ""), text.replace(' ', ""));
        }
    }

    #[test]
    fn claims_are_told_from_hints() {
        let kind = |text| {
            let pragma = Pragma::parse(text);
            (pragma.frees_a_loop(), pragma.takes_a_loop(), pragma.is_unknown())
        };
        assert_eq!(kind("clang loop vectorize(assume_safety)"), (true, true, false));
        assert_eq!(kind("clang loop vectorize(enable)"), (false, true, false));
        assert_eq!(kind("GCC diagnostic ignored \"-Wsimd\""), (false, false, false));
        assert_eq!(kind("omp declare simd"), (false, false, false));
        assert_eq!(kind("vendor no_alias"), (false, false, true));
    }
}
