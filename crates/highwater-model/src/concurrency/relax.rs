//! A sequential kernel whose peaks bound those of every interleaving.
//!
//! What is live at some moment of a fork is read later in the fork, or is live after it. So each
//! outermost fork is followed by an echo that makes all its reads again, before which all of
//! that is live at once.

use super::{Concurrency, ForkKind};
use crate::{BinaryOp, Expr, ExprKind, Kernel, Span, Statement, StatementKind, VariableId};

impl Concurrency {
    /// That kernel. It has one copy of each private variable.
    pub fn relaxed(&self) -> Kernel {
        let mut kernel = self.numbered.clone();
        self.relax(&mut kernel.body, 0);
        for statement in &mut kernel.body {
            statement.walk_mut(&mut |inner| {
                if let Some(span) = super::numbered_span(inner) {
                    *span = self.strand(*span).map_or(Span::default(), |strand| strand.span);
                }
            });
        }
        kernel
    }

    /// The outermost forks that the operations in `statement` are in.
    fn outermost(&self, statement: &mut Statement) -> Vec<Option<usize>> {
        let mut forks = Vec::new();
        statement.walk_mut(&mut |inner| {
            let strand = super::numbered_span(inner).and_then(|span| self.strand(*span));
            forks.extend(strand.map(|strand| strand.forks.first().map(|fork| fork.0)));
        });
        forks.dedup();
        forks
    }

    fn relax(&self, body: &mut Vec<Statement>, depth: usize) {
        let (mut echo, mut open) = (Vec::new(), None);
        for mut statement in std::mem::take(body) {
            let is_loop =
                matches!(statement.kind, StatementKind::For(_) | StatementKind::While { .. });
            let fork = match self.outermost(&mut statement)[..] {
                [] => open,
                [Some(fork)] if self.forks[fork].depth == depth => Some(fork),
                _ => None,
            };
            if std::mem::replace(&mut open, fork) != fork {
                body.append(&mut echo);
            }
            match fork {
                Some(_) => echo.push(self.echo(statement.clone())),
                None => statement
                    .bodies_mut()
                    .into_iter()
                    .for_each(|inner| self.relax(inner, depth + usize::from(is_loop))),
            }
            body.push(statement);
        }
        body.append(&mut echo);
    }

    fn echo(&self, mut statement: Statement) -> Statement {
        statement.walk_mut(&mut |inner| {
            let strand = super::numbered_span(inner).and_then(|span| self.strand(*span));
            let forks = || strand.iter().flat_map(|own| &own.forks).map(|own| &self.forks[own.0]);
            let is_shared =
                |variable: VariableId| forks().any(|fork| !fork.private.contains(&variable));
            let is_racy = forks().any(|fork| fork.kind == ForkKind::Unordered);
            match &mut inner.kind {
                StatementKind::Declare(_) => inner.kind = StatementKind::Pragma(String::new()),
                StatementKind::Operation(expr)
                | StatementKind::If { condition: expr, .. }
                | StatementKind::While { condition: expr, .. } => {
                    expr.rewrite(&mut |part| only_read(part, &is_shared, is_racy));
                }
                _ => {}
            }
        });
        statement
    }
}

/// Takes the writes out of `part`, and the reads of what is not shared.
fn only_read(
    part: &mut Expr,
    is_shared: &impl Fn(VariableId) -> bool,
    reads_targets: bool,
) -> bool {
    let Some(place) = part.place().cloned() else { return false };
    let unknown = || Expr::new(ExprKind::Literal("0".into()), part.ty, part.span);
    let then = |first: Expr, second: Expr| {
        Expr::new(
            ExprKind::Binary(BinaryOp::Comma, Box::new(first), Box::new(second)),
            part.ty,
            part.span,
        )
    };
    let is_read = is_shared(place.variable)
        && (reads_targets || !matches!(part.kind, ExprKind::Assign { op: None, .. }));
    let own = match &part.kind {
        ExprKind::Address { .. } if is_read => {
            Expr::new(ExprKind::Address { place, writable: false }, part.ty, part.span)
        }
        _ if is_read => Expr::new(ExprKind::Load(place), part.ty, part.span),
        _ => place.subscripts.into_iter().fold(unknown(), |rest, index| then(index, rest)),
    };
    *part = match &part.kind {
        ExprKind::Assign { value, .. } => then((**value).clone(), own),
        _ => own,
    };
    true
}
