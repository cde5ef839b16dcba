//! Finds operands whose order C leaves open, and whose result depends on it.
//!
//! Inlining fixes an order, from left to right, which need not be the compiler's.

use std::ops::Range;

use highwater_model::{Diagnostic, Expr, ExprKind, Place, Span};

use super::Lowering;
use super::expressions::Value;
use super::objects::Object;

/// What one operand does.
#[derive(Default)]
pub struct Effects {
    /// Each access, and whether it may write.
    accesses: Vec<(Place, bool)>,
    /// Whether it calls a function with no body, or touches something volatile.
    touches_world: bool,
    /// Whether it does so in a statement of its own.
    is_sequenced: bool,
}

impl Lowering<'_, '_> {
    /// The effects of an operand that emitted `statements` and came to `value`.
    pub(super) fn effects_of(&self, statements: Range<usize>, value: &Value) -> Effects {
        let mut effects = Effects::default();
        for statement in self.out.get(statements).unwrap_or_default() {
            statement.walk_expressions(&mut |part| self.note_effect(part, &mut effects));
        }
        effects.is_sequenced = effects.touches_world;
        let left: Vec<_> = match value {
            Value::Number(expr) | Value::Foreign(expr) => vec![expr],
            Value::Pointer(pointer) => pointer.prefix.iter().chain([&pointer.offset]).collect(),
            Value::Record(Object::Stored(_, subscripts)) => subscripts.iter().collect(),
            _ => Vec::new(),
        };
        left.iter().for_each(|expr| expr.walk(&mut |part| self.note_effect(part, &mut effects)));
        effects
    }

    fn note_effect(&self, part: &Expr, effects: &mut Effects) {
        effects.touches_world |= matches!(part.kind, ExprKind::Call { pure: false, .. });
        if let Some(place) = part.place() {
            let is_read =
                matches!(part.kind, ExprKind::Load(_) | ExprKind::Address { writable: false, .. });
            effects.touches_world |= self.done.kernel[place.variable].is_volatile();
            effects.accesses.push((place.clone(), !is_read));
        }
    }

    /// Bars rewriting if two of `operands` are sure to interfere, and warns if they may.
    pub(super) fn require_independent(&mut self, operands: &[Effects], span: Span) {
        let mut found = None;
        for (position, first) in operands.iter().enumerate() {
            for second in &operands[position + 1..] {
                let pairs = [(first, second), (second, first)];
                found = pairs
                    .into_iter()
                    .map(|(a, b)| self.interference(a, b))
                    .fold(found, Option::max);
            }
        }
        let Some((is_sure, what)) = found else { return };
        let may = if is_sure { "" } else { "may " };
        let message =
            format!("C leaves the order of these operands open, and both {may}use {what}");
        if is_sure {
            self.obstruct(&message, span);
        }
        let help = "they are taken from left to right; give each call a statement of its own";
        self.warn(Diagnostic::new(message, span).with_help(help));
    }

    /// What `writer` changes and `other` uses, after whether that is certain.
    fn interference(&self, writer: &Effects, other: &Effects) -> Option<(bool, String)> {
        if writer.is_sequenced && other.touches_world {
            return Some((true, "a function with no body, or something volatile".to_owned()));
        }
        let kernel = &self.done.kernel;
        let used: std::collections::HashSet<_> =
            other.accesses.iter().map(|it| it.0.variable).collect();
        let written = writer.accesses.iter().filter(|it| it.1 && used.contains(&it.0.variable));
        let meetings = written.flat_map(|(target, _)| {
            let same = other.accesses.iter().filter(|it| it.0.variable == target.variable);
            same.filter_map(move |(place, _)| {
                let pairs = target.subscripts.iter().zip(&place.subscripts);
                let equal: Vec<_> =
                    pairs.map(|(a, b)| Some(a.constant(kernel)? == b.constant(kernel)?)).collect();
                (!equal.contains(&Some(false))).then(|| (!equal.contains(&None), target.variable))
            })
        });
        meetings.max().map(|(is_sure, id)| (is_sure, format!("`{}`", kernel[id].name)))
    }
}
