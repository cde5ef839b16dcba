//! A `goto` that jumps backwards, as a loop around the statements that it runs again.

use std::ops::Range;

use highwater_model::{Span, Type};

use super::{Jump, Lowering, Result};
use crate::make;
use crate::syntax::ast::{Statement, StatementKind};
use crate::text::Tokens;

impl<'a> Lowering<'_, 'a> {
    /// The outermost runs of `list` that are repeated. Each starts after its label.
    pub(super) fn repeated_runs(&self, list: &[Statement<'a>]) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (position, statement) in list.iter().enumerate() {
            let open = runs.last_mut().filter(|run| run.contains(&position));
            match (open, self.last_jump_to(statement, list).filter(|&last| last > position)) {
                // What is declared in a run stays in scope to the end.
                (Some(run), _) if matches!(statement.kind, StatementKind::Declaration(..)) => {
                    run.end = list.len()
                }
                (Some(run), Some(last)) => run.end = run.end.max(last + 1),
                (None, Some(last)) => runs.push(position + 1..last + 1),
                _ => {}
            }
        }
        runs
    }

    /// The position of the last statement of `list` with a `goto` to `label`, if that is a label.
    fn last_jump_to(&self, label: &Statement<'a>, list: &[Statement<'a>]) -> Option<usize> {
        let StatementKind::Label(name) = label.kind else { return None };
        let uses = self
            .usage
            .uses(name, Tokens { first: label.tokens.first, end: list.last()?.tokens.end });
        let last = uses.iter().rfind(|&&at| self.usage.text(at - 1) == "goto")?;
        list.iter().rposition(|statement| statement.tokens.range().contains(last))
    }

    /// Runs `run` again for each jump to `label` from within it.
    pub(super) fn repeat_from(
        &mut self,
        label: &'a str,
        run: &[Statement<'a>],
        span: Span,
    ) -> Result<()> {
        self.obstruct("it has a `goto` that jumps backwards", span);
        self.looping(Jump::Onwards, span, |this| {
            this.block(Jump::Label(label), span, |this| {
                this.scoped(|this| this.statements(run));
                this.jump(Jump::Onwards, span)
            })?;
            Ok(make::int(1, Type::INT, span))
        })
    }
}
