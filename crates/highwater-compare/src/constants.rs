//! The numbers at which a kernel's behaviour may change.

use highwater_model::{Expr, ExprKind, Kernel, UnaryOp};

use crate::outline::{self, Token};

/// The value of an integer or real constant.
pub fn value_of(expr: &Expr, kernel: &Kernel) -> Option<f64> {
    match &expr.kind {
        ExprKind::Literal(text) => text.trim_end_matches(['f', 'F', 'l', 'L']).parse().ok(),
        ExprKind::Cast { operand, .. } if expr.ty.range().is_none() => value_of(operand, kernel),
        ExprKind::Unary(UnaryOp::Negate, operand) if expr.ty.range().is_none() => {
            value_of(operand, kernel).map(|value| -value)
        }
        _ => expr.constant(kernel).map(|value| value as f64),
    }
}

/// The constants that `kernel` compares data with or passes to functions, and those that `new`
/// compares with and `old` does not.
pub fn compared(kernel: &Kernel, old: &[u8], new: &[u8]) -> Vec<f64> {
    const MOST: usize = 256;
    let mut found = Vec::new();
    let mut note = |part: &Expr| {
        let is_test = matches!(part.kind, ExprKind::Binary(op, ..) if op.is_comparison());
        if (is_test || matches!(part.kind, ExprKind::Call { .. })) && !part.is_control(kernel) {
            part.for_each_operand(|operand| found.extend(value_of(operand, kernel)));
        }
    };
    kernel.body.iter().for_each(|statement| statement.walk_expressions(&mut note));
    let known = tested_integers(old, kernel.span.start as usize..kernel.span.end as usize);
    found.extend(
        tested_integers(old, 0..old.len())
            .into_iter()
            .filter(|value| !known.contains(value))
            .take(8),
    );
    found.extend(
        tested_integers(new, 0..new.len())
            .into_iter()
            .filter(|value| !known.contains(value))
            .take(16),
    );
    found.retain(|value| value.is_finite());
    found.sort_by(f64::total_cmp);
    found.dedup();
    found.truncate(MOST);
    found
}

/// The integers within `range` that stand after a comparison, those of equalities first. The heads
/// of `for` loops are passed over.
fn tested_integers(text: &[u8], range: std::ops::Range<usize>) -> Vec<f64> {
    let tokens = outline::tokens(text);
    let (mut found, mut at) = (Vec::new(), 2);
    while at < tokens.len() {
        if tokens[at - 1].is("for") {
            at = outline::closing(&tokens, at);
        }
        let sign = usize::from(at > 2 && tokens[at - 1].is("-"));
        let operator = [tokens[at - sign - 2].text, tokens[at - sign - 1].text];
        let is_equality = matches!(operator, [b"=" | b"!", b"="] | [_, b"case"]);
        let is_order = match operator {
            [b"<", b"<"] | [b">", b">"] => false,
            other => matches!(other, [b"<" | b">", b"="] | [_, b"<" | b">"]),
        };
        if (is_equality || is_order) && range.contains(&tokens[at].start) {
            let value = integer(tokens[at]).map(|value| if sign == 1 { -value } else { value });
            found.extend(value.map(|value| (is_order, value)));
        }
        at += 1;
    }
    found.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    found.dedup();
    found.into_iter().map(|(_, value)| value).collect()
}

fn integer(token: Token<'_>) -> Option<f64> {
    let text = std::str::from_utf8(token.text).ok()?.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let value =
        digits.strip_prefix("0x").map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16));
    value.ok().map(|value| value as f64)
}
