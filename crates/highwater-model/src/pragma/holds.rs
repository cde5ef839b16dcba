//! What pragmas need to stay as it is.

use std::collections::BTreeSet;

use super::{Family, Pragma};
use crate::{Diagnostic, Kernel, Span, Statement, StatementKind, VariableId};

/// How far a rewrite may change a variable and leave every pragma true.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Hold {
    /// In any way.
    #[default]
    None,
    /// It may get another shape, but needs a declaration of its own, in its place.
    Declaration,
    /// Each element needs its own cell, for this reason.
    Shape(Diagnostic),
}

struct Search<'k> {
    kernel: &'k Kernel,
    holds: Vec<Hold>,
    /// How often the kernel accesses each variable.
    accesses: Vec<usize>,
}

fn accesses_in(statements: &[Statement], variables: usize) -> Vec<usize> {
    let mut counts = vec![0; variables];
    for statement in statements {
        statement.walk_expressions(&mut |part| {
            part.place().into_iter().for_each(|place| counts[place.variable.0] += 1);
        });
    }
    counts
}

impl Kernel {
    /// What pragmas, inside the kernel and outside, need of each variable.
    pub fn holds(&self) -> Vec<Hold> {
        let placed = self.variables.iter().map(|variable| {
            let reason = |span| Diagnostic::new("a pragma is about its declaration", span);
            variable.attributes.pragma.map(reason).map_or(Hold::None, Hold::Shape)
        });
        let accesses = accesses_in(&self.body, self.variables.len());
        let mut search = Search { kernel: self, holds: placed.collect(), accesses };
        search.list(&self.body, false);
        search.holds
    }
}

impl Search<'_> {
    fn keep_declaration(&mut self, id: VariableId) {
        if self.holds[id.0] == Hold::None {
            self.holds[id.0] = Hold::Declaration;
        }
    }

    fn keep_shapes(&mut self, ids: impl IntoIterator<Item = VariableId>, why: &str, span: Span) {
        for id in ids {
            if !matches!(self.holds[id.0], Hold::Shape(_)) {
                self.holds[id.0] = Hold::Shape(Diagnostic::new(why, span));
            }
        }
    }

    fn list(&mut self, body: &[Statement], is_loop_body: bool) {
        let is_pragma = |it: &Statement| matches!(it.kind, StatementKind::Pragma(_));
        for (position, statement) in body.iter().enumerate() {
            let Some(pragma) = self.kernel.pragma(statement) else {
                match &statement.kind {
                    StatementKind::For(header) => self.list(&header.body, true),
                    StatementKind::While { body, .. } => self.list(body, true),
                    StatementKind::Block(_, body) => self.list(body, is_loop_body && position == 0),
                    StatementKind::If { then, otherwise, .. } => {
                        self.list(then, false);
                        self.list(otherwise, false);
                    }
                    _ => {}
                }
                continue;
            };
            let next = body[position..].iter().find(|it| !is_pragma(it));
            let next = next.map(std::slice::from_ref).unwrap_or_default();
            if pragma.is_stale {
                continue;
            }
            self.named(&pragma, next, statement.span);
            if pragma.speaks_of_dependences() && pragma.clause("variable").is_none() {
                // Some tools put a loop's pragmas before it, and others first in its body.
                let precedes_loop = pragma.family != Family::Hls
                    && next.iter().any(|it| it.span == pragma.subject && it.children().count() > 0)
                    && !(is_loop_body && body[..position].iter().all(is_pragma));
                let why = "a pragma may claim that its accesses are independent";
                self.keep_shapes(
                    used(if precedes_loop { next } else { body }),
                    why,
                    statement.span,
                );
            }
        }
    }

    /// Holds what `pragma` names, copies, or has declared in `next`, the statement after it.
    fn named(&mut self, pragma: &Pragma, next: &[Statement], span: Span) {
        const WHY: &str = "a pragma relies on its shape";
        let is_about_layout = pragma.family == Family::Hls
            && !matches!(pragma.directive(), "dependence" | "stream" | "array_stencil")
            && pragma.clause("dim").is_none();
        for clause in &pragma.clauses {
            let is_whole = clause.items.iter().all(|item| item.len() == 1);
            let is_plain = matches!(clause.name.as_str(), "private" | "shared" | "flush");
            clause.variables().for_each(|id| self.keep_declaration(id));
            if !(is_about_layout || is_plain && is_whole) {
                self.keep_shapes(clause.variables(), WHY, span);
            }
        }
        // The values of an original outlast the writes to its copies, which liveness does not see.
        let private = pragma.variables_in(&["private"]);
        if !private.is_empty() {
            let inside = accesses_in(next, self.accesses.len());
            let outlasting = private.into_iter().filter(|id| inside[id.0] < self.accesses[id.0]);
            self.keep_shapes(outlasting.collect::<Vec<_>>(), WHY, span);
        }
        self.keep_shapes(pragma.copied.iter().copied(), WHY, span);
        for governed in next.iter().filter(|_| pragma.takes_a_statement()) {
            governed.walk(&mut |inner| {
                if let StatementKind::Declare(id) = inner.kind {
                    self.keep_declaration(id);
                }
            });
        }
    }
}

fn used(statements: &[Statement]) -> BTreeSet<VariableId> {
    let mut all = BTreeSet::new();
    for statement in statements {
        statement.walk_expressions(&mut |part| all.extend(part.place().map(|it| it.variable)));
    }
    all
}
