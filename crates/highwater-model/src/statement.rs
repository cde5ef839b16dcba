//! The tree of loops, branches and operations.

use serde::{Deserialize, Serialize};

use crate::pragma::{Meaning, Pragma};
use crate::{ControlId, Expr, Span, VariableId};

/// Names a [`StatementKind::Block`] for the exits inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockId(pub usize);

/// A node of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statement {
    /// What it does.
    pub kind: StatementKind,
    /// Where the user wrote it.
    pub span: Span,
    /// Its C label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// If it is a pragma, what its text means. [`Kernel::pragma`](crate::Kernel::pragma) also
    /// reads one that has only a text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pragma: Option<Box<Pragma>>,
    /// A comment to print before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
    /// If it is a block, the name of a function to print it as, where that can be done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
}

/// The forms of a [`Statement`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StatementKind {
    /// Reads all its operands, then writes.
    Operation(Expr),
    /// A loop with an iterator and a constant step.
    For(Box<ForLoop>),
    /// Any other loop. If data can end it, every control scalar that it sets must be set again
    /// in each iteration before it is used, and must not be used after the loop.
    While {
        /// Tested before each iteration. It is an operation if it reads data.
        condition: Expr,
        /// What is repeated.
        body: Vec<Statement>,
    },
    /// `if`. Where the condition depends on data, no control scalar that an arm sets may be
    /// used outside that arm without being set again.
    If {
        /// It is an operation if it reads data.
        condition: Expr,
        /// Runs if the condition is not zero.
        then: Vec<Statement>,
        /// Runs if it is zero.
        otherwise: Vec<Statement>,
    },
    /// Gives a control scalar a value, which must be [control](Expr::is_control) and of the
    /// scalar's type. This is no operation.
    Set(ControlId, Expr),
    /// Starts the scope of a local variable, whose elements are unset from here.
    Declare(VariableId),
    /// A scope, and the target of the exits that name it.
    Block(BlockId, Vec<Statement>),
    /// Jumps to the end of an enclosing block: `break`, `continue`, `return` or a forward `goto`.
    Exit(BlockId),
    /// A pragma's text, without `#pragma`.
    Pragma(String),
}

/// `for (iterator = start; condition; iterator += step) body`.
///
/// `start` and `condition` are [control](Expr::is_control), and the body does not set the
/// iterator. After the loop the iterator holds the value that failed the condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForLoop {
    /// The iterator.
    pub iterator: ControlId,
    /// Its first value, of the iterator's type.
    pub start: Expr,
    /// Tested before each iteration.
    pub condition: Expr,
    /// Added after each iteration. Not zero.
    pub step: i128,
    /// Whether a pragma marks the iterations as parallel.
    pub parallel: bool,
    /// What is repeated.
    pub body: Vec<Statement>,
}

impl ForLoop {
    /// A sequential loop.
    pub fn new(
        iterator: ControlId,
        start: Expr,
        condition: Expr,
        step: i128,
        body: Vec<Statement>,
    ) -> Self {
        Self { iterator, start, condition, step, parallel: false, body }
    }

    /// Whether it holds no `for` loop.
    pub fn is_innermost(&self) -> bool {
        fn has_loop(statement: &Statement) -> bool {
            matches!(statement.kind, StatementKind::For(_)) || statement.children().any(has_loop)
        }
        !self.body.iter().any(has_loop)
    }
}

impl Statement {
    /// A statement with no label.
    pub fn new(kind: StatementKind, span: Span) -> Self {
        Self { kind, span, label: None, pragma: None, remark: None, function: None }
    }

    /// The statements directly inside this one, in source order.
    pub fn children(&self) -> impl Iterator<Item = &Statement> {
        let (first, second): (&[Statement], &[Statement]) = match &self.kind {
            StatementKind::For(for_loop) => (&for_loop.body, &[]),
            StatementKind::While { body, .. } | StatementKind::Block(_, body) => (body, &[]),
            StatementKind::If { then, otherwise, .. } => (then, otherwise),
            _ => (&[], &[]),
        };
        first.iter().chain(second)
    }

    /// The lists of statements directly inside this one.
    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Statement>> {
        match &mut self.kind {
            StatementKind::For(for_loop) => vec![&mut for_loop.body],
            StatementKind::While { body, .. } | StatementKind::Block(_, body) => vec![body],
            StatementKind::If { then, otherwise, .. } => vec![then, otherwise],
            _ => Vec::new(),
        }
    }

    /// Calls `visit` on every part of every expression in and below this statement.
    pub fn walk_expressions<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.walk(&mut |inner| inner.expressions().for_each(|expr| expr.walk(visit)));
    }

    /// This statement's own expressions, without those of its children.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let own = match &self.kind {
            StatementKind::For(for_loop) => [Some(&for_loop.start), Some(&for_loop.condition)],
            StatementKind::Operation(expr)
            | StatementKind::Set(_, expr)
            | StatementKind::While { condition: expr, .. }
            | StatementKind::If { condition: expr, .. } => [Some(expr), None],
            _ => [None, None],
        };
        own.into_iter().flatten()
    }

    /// Calls `visit` on this statement and on all inside it, in source order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        visit(self);
        self.children().for_each(|child| child.walk(visit));
    }

    /// Calls `visit` on this statement and on all inside it, outermost first.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Statement)) {
        visit(self);
        let (first, second): (&mut [Statement], &mut [Statement]) = match &mut self.kind {
            StatementKind::For(for_loop) => (&mut for_loop.body, &mut []),
            StatementKind::While { body, .. } | StatementKind::Block(_, body) => (body, &mut []),
            StatementKind::If { then, otherwise, .. } => (then, otherwise),
            _ => (&mut [], &mut []),
        };
        first.iter_mut().chain(second).for_each(|child| child.walk_mut(visit));
    }

    /// Applies [`Expr::rewrite`] to every expression in and below this statement, and to each
    /// value that a pragma uses.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr) -> bool) {
        self.walk_mut(&mut |statement| match &mut statement.kind {
            StatementKind::For(for_loop) => {
                for_loop.start.rewrite(change);
                for_loop.condition.rewrite(change);
            }
            StatementKind::Operation(expr)
            | StatementKind::Set(_, expr)
            | StatementKind::While { condition: expr, .. }
            | StatementKind::If { condition: expr, .. } => {
                expr.rewrite(change);
            }
            _ => {
                for word in statement.pragma.iter_mut().flat_map(|pragma| pragma.words_mut()) {
                    if let Meaning::Value(value) = &mut word.meaning {
                        value.rewrite(change);
                    }
                }
            }
        });
    }
}
