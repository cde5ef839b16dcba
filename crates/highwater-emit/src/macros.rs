//! Keeps the use of a macro whose arguments have changed: `MAX(row[x], 0)` for `MAX(t[y][x], 0)`.
//!
//! The tokens of a macro's body have the span of the whole use, and those of an argument have their
//! own. If a new expression differs from the old one only in parts that arguments wrote, and alike
//! wherever the body repeats one, then the use with new text for those parts expands to it.

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;

use highwater_model::{Expr, ExprKind, Kernel, Place, Span};

use crate::names::Names;

/// The uses of macros with arguments in the kernel as it was read.
pub struct MacroUses<'k> {
    kernel: &'k Kernel,
    by_span: HashMap<Span, (&'k Expr, &'k str)>,
}

impl<'k> MacroUses<'k> {
    pub fn of(kernel: &'k Kernel) -> Self {
        let noted = kernel.surroundings.macro_uses.iter();
        let noted: HashMap<_, _> = noted.map(|(span, text)| (*span, text.as_str())).collect();
        let mut by_span = HashMap::new();
        for statement in &kernel.body {
            statement.walk_expressions(&mut |part| {
                let length = part.span.end.saturating_sub(part.span.start) as usize;
                let is_converted = matches!(part.kind, ExprKind::Cast { written: None, .. });
                let text = noted.get(&part.span).copied().filter(|_| !is_converted);
                let text = part.spelling.as_deref().or(text);
                if let Some(text) = text.filter(|it| it.ends_with(')') && it.len() == length) {
                    by_span.entry(part.span).or_insert((part, text));
                }
            });
        }
        Self { kernel, by_span }
    }
}

/// The comparison of one use with a new expression.
struct Match<'a, 'k> {
    names: &'a Names<'k>,
    original: &'k Kernel,
    whole: Span,
    /// The text for each range of the use, by its offsets.
    parts: BTreeMap<(usize, usize), String>,
}

impl Names<'_> {
    /// `expr` as a use of the macro that it came from.
    pub fn respelling(&self, expr: &Expr) -> Option<String> {
        let uses = self.macro_uses.as_ref()?;
        let &(old, spelling) = uses.by_span.get(&expr.span)?;
        let mut found =
            Match { names: self, original: uses.kernel, whole: expr.span, parts: BTreeMap::new() };
        found.expression(old, expr)?;
        let (mut text, mut kept, mut copied) = (String::new(), String::new(), 0);
        let end = ((spelling.len(), spelling.len()), String::new());
        for ((start, end), part) in found.parts.into_iter().chain([end]) {
            let between = spelling.get(copied..start)?;
            (text, kept, copied) = (text + between + &part, kept + between, end);
        }
        // In a helper, a name that is left may be a parameter, which the kernel does not have.
        let is_closed = kept.split_once('(')?.1.chars().all(|it| "(), \t".contains(it));
        (is_closed || old.spelling.is_some() && self.keeps_meaning(&kept)).then_some(text)
    }
}

impl Match<'_, '_> {
    fn is_argument(&self, span: Span) -> bool {
        span.file == self.whole.file && self.whole.start < span.start && span.end < self.whole.end
    }

    fn put(&mut self, span: Span, text: String) -> Option<()> {
        let offset = |at: u32| (at - self.whole.start) as usize;
        let known =
            self.parts.entry((offset(span.start), offset(span.end))).or_insert(text.clone());
        (*known == text).then_some(())
    }

    fn expression(&mut self, old: &Expr, new: &Expr) -> Option<()> {
        use ExprKind::{Assign, Binary, Call, Cast, Control, Increment, Int, Literal, Size, Unary};
        (old.ty == new.ty).then_some(())?;
        // A conversion has the span of its operand, but it is the body that causes it.
        if self.is_argument(old.span) && !matches!(old.kind, Cast { written: None, .. }) {
            return self.put(old.span, self.names.typed_primary(new));
        }
        let is_alike = match (&old.kind, &new.kind) {
            // The body may have made the string from an argument.
            (Literal(text), _) if text.contains('"') => false,
            (Int(_) | Literal(_) | Size(_), _) => old.kind == new.kind,
            (Control(old), Control(new)) => self.original[*old].name == self.names.controls[new.0],
            (Unary(old, _), Unary(new, _)) => old == new,
            (Binary(old, ..), Binary(new, ..)) => old == new,
            (Cast { written: old, .. }, Cast { written: new, .. }) => old == new,
            (Assign { op: old, .. }, Assign { op: new, .. }) => old == new,
            (Increment { down, postfix, .. }, Increment { down: new, postfix: late, .. }) => {
                (down, postfix) == (new, late)
            }
            (Call { function: old, .. }, Call { function: new, .. }) => old == new,
            (old, new) => discriminant(old) == discriminant(new),
        };
        is_alike.then_some(())?;
        let places = old.place().zip(new.place());
        places.map_or(Some(()), |(old, new)| self.place(old, new))?;
        let [old, new] = [old, new].map(|expr| {
            let mut operands = Vec::new();
            expr.for_each_operand(|operand| operands.push(operand));
            operands.split_off(expr.place().map_or(0, |place| place.subscripts.len()))
        });
        (old.len() == new.len()).then_some(())?;
        old.into_iter().zip(new).try_for_each(|(old, new)| self.expression(old, new))
    }

    fn place(&mut self, old: &Place, new: &Place) -> Option<()> {
        if self.is_argument(old.span) {
            return self.put(old.span, self.names.place(new));
        }
        let path = &self.original[old.variable].declaration.as_ref()?.path;
        let is_same = *path == self.names.paths[new.variable.0]
            && self.names.kernel[new.variable].is_as_declared()
            && old.subscripts.len() == new.subscripts.len();
        is_same.then_some(())?;
        let mut subscripts = old.subscripts.iter().zip(&new.subscripts);
        subscripts.try_for_each(|(old, new)| self.expression(old, new))
    }
}
