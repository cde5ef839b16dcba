//! Tells the user of each pragma or clause that the rewritten kernel lacks.

use std::collections::BTreeSet;

use highwater_model::pragma::Pragma;
use highwater_model::{Diagnostic, Kernel, Span, StatementKind};

/// What became of a pragma of the model.
pub struct Printed {
    pub span: Span,
    /// What it says now, or why it is left out.
    pub outcome: Result<Pragma, &'static str>,
}

/// The pragmas of `original` that stand in `preamble`, to which its statements have moved.
pub fn in_preamble(original: &Kernel, preamble: &[u8]) -> Vec<Printed> {
    let (preamble, mut found) = (String::from_utf8_lossy(preamble), Vec::new());
    original.walk(|statement| {
        if let (StatementKind::Pragma(text), Some(pragma)) =
            (&statement.kind, original.pragma(statement))
            && preamble.contains(&format!("#pragma {text}"))
        {
            found.push(Printed { span: statement.span, outcome: Ok(pragma.into_owned()) });
        }
    });
    found
}

/// A warning for each pragma of `original` that is not among `printed` with all its clauses.
pub fn losses(original: &Kernel, printed: &[Printed]) -> Vec<Diagnostic> {
    let mut seen = BTreeSet::new();
    let pragmas = original.pragmas().into_iter().filter(|(_, span)| seen.insert(*span));
    let warning = |(pragma, span): (std::borrow::Cow<'_, Pragma>, Span)| {
        let outcomes = printed.iter().filter(|it| it.span == span).map(|it| &it.outcome);
        let kept: Vec<_> = outcomes.clone().flatten().collect();
        if kept.is_empty() {
            let mut reasons = outcomes.filter_map(|outcome| outcome.as_ref().err().copied());
            let reason = reasons.next().unwrap_or("it may not hold for the new loops");
            return Some(Diagnostic::new(format!("`#pragma {pragma}` is dropped: {reason}"), span));
        }
        // A list of what is private or shared is kept true by other means.
        let lost = pragma.clauses.iter().filter(|clause| {
            !clause.is_about_sharing() && kept.iter().all(|new| new.clause(&clause.name).is_none())
        });
        let lost: Vec<_> = lost.map(|clause| format!("`{clause}`")).collect();
        let message = format!("this pragma loses {}, which may no longer hold", lost.join(" and "));
        (!lost.is_empty()).then(|| Diagnostic::new(message, span))
    };
    pragmas.filter_map(warning).collect()
}
