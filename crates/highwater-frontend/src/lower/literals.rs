//! Reads numbers, characters and strings.

use highwater_model::{Expr, ExprKind, Span, Type};

use super::{Lowering, Result, invalid, refuse};
use crate::make;
use crate::text::Tokens;

impl Lowering<'_, '_> {
    pub(super) fn number_literal(&self, text: &str, span: Span) -> Result<Expr> {
        let lower = text.to_ascii_lowercase();
        let (radix, digits) = match lower.as_bytes() {
            [b'0', b'x', ..] => (16, &lower[2..]),
            [b'0', b'b', ..] => (2, &lower[2..]),
            [b'0', _, ..] => (8, &lower[..]),
            _ => (10, &lower[..]),
        };
        if digits.contains(['.', if radix == 16 { 'p' } else { 'e' }]) {
            return self.float_literal(text, &lower, span);
        }
        let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l']).len());
        let least_bits = [self.platform.int_bits, self.platform.long_bits, 64]
            [suffix.matches('l').count().min(2)];
        let is_allowed = |bits: u8, signed: bool| {
            bits >= least_bits
                && if suffix.contains('u') { !signed } else { signed || radix != 10 || bits == 64 }
        };
        let types =
            [(16, true), (16, false), (32, true), (32, false), (64, true), (64, false)].into_iter();
        let mut types = types.filter(|&(bits, signed)| is_allowed(bits, signed));
        let typed = i128::from_str_radix(digits, radix).ok().and_then(|value| {
            let fitting = |(bits, signed)| {
                Some(Type::Int { bits, signed }).filter(|ty| ty.convert(value) == Some(value))
            };
            types.find_map(fitting).map(|ty| make::int(value, ty, span))
        });
        let Some(mut literal) = typed else {
            return invalid(format!("`{text}` is not a number that C has"), span);
        };
        literal.spelling = (radix != 10 || !suffix.is_empty()).then(|| text.into());
        Ok(literal)
    }

    fn float_literal(&self, text: &str, lower: &str, span: Span) -> Result<Expr> {
        let real = lower.replace(['i', 'j'], "");
        let bytes = match real.as_bytes() {
            [.., b'f', b'1', b'6'] => 2,
            [.., b'f'] => 4,
            [.., b'l'] => self.platform.long_double_bytes,
            [.., b'0'..=b'9' | b'.'] => 8,
            _ => return invalid(format!("`{text}` is not a number that C has"), span),
        };
        let ty = if real.len() < lower.len() {
            Type::Opaque { bytes: 2 * bytes }
        } else {
            Type::Float { bytes }
        };
        Ok(Expr::new(ExprKind::Literal(text.into()), ty, span))
    }

    pub(super) fn character_literal(&self, text: &str, span: Span) -> Result<Expr> {
        let Some(&[byte]) = unquote(text, '\'').as_deref() else {
            return refuse(
                "a wide or multi-byte character constant is not read",
                span,
                "write its number",
            );
        };
        let value = if self.platform.char_is_signed { (byte as i8).into() } else { byte.into() };
        let mut literal = make::int(value, Type::INT, span);
        literal.spelling = Some(text.into());
        Ok(literal)
    }

    /// The bytes of adjacent string literals, with the final zero.
    pub(super) fn string_bytes(&self, tokens: Tokens) -> Result<Vec<u8>> {
        let parts =
            self.outline.unit.tokens[tokens.range()].iter().map(|token| unquote(token.text, '"'));
        match parts.collect::<Option<Vec<_>>>() {
            Some(parts) => Ok(parts.into_iter().flatten().chain([0]).collect()),
            None => refuse(
                "the characters of this string are not read",
                self.span(tokens),
                "write them as numbers",
            ),
        }
    }
}

fn unquote(text: &str, quote: char) -> Option<Vec<u8>> {
    let inner = text.strip_prefix(quote)?.strip_suffix(quote)?;
    let mut rest =
        Some(inner).filter(|inner| !inner.contains(char::REPLACEMENT_CHARACTER))?.as_bytes();
    let mut bytes = Vec::new();
    while let [first, after @ ..] = rest {
        let number = |digits: &[u8], radix: u32, most: usize| {
            let count =
                digits.iter().take(most).take_while(|&&d| char::from(d).is_digit(radix)).count();
            Some((
                u8::from_str_radix(std::str::from_utf8(&digits[..count]).ok()?, radix).ok()?,
                count,
            ))
        };
        let (byte, length) = match (first, after) {
            (b'\\', [b'x', digits @ ..]) => {
                number(digits, 16, usize::MAX).map(|(b, n)| (b, n + 1))?
            }
            (b'\\', [b'0'..=b'7', ..]) => number(after, 8, 3)?,
            (b'\\', [b'u' | b'U', ..]) => return None,
            (b'\\', [letter, ..]) => {
                let known = b"abtnvfre".iter().position(|known| known == letter);
                (known.map_or(*letter, |position| [7, 8, 9, 10, 11, 12, 13, 27][position]), 1)
            }
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[length..];
    }
    Some(bytes)
}
