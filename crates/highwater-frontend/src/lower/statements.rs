//! Translates lists of statements, labels, pragmas and jumps.

use highwater_model::{BlockId, Span, Statement, StatementKind};

use super::expressions::Value;
use super::loops::Loop;
use super::{Jump, Lowering, Result, Target, invalid, refuse, too_large};
use crate::pragmas;
use crate::syntax::ast::{self, StatementKind as Syntax};

/// How deeply statements may nest once calls are inlined.
const MAX_DEPTH: usize = 1500;

impl<'a> Lowering<'_, 'a> {
    /// Runs `lower` on a full expression.
    pub(super) fn full<T>(
        &mut self,
        syntax: &ast::Expr<'a>,
        lower: impl FnOnce(&mut Self, &ast::Expr<'a>) -> Result<T>,
    ) -> Result<T> {
        self.frame.expression = syntax.tokens;
        lower(self, syntax)
    }

    /// Runs `lower` inside a block that `jump` leaves.
    pub(super) fn block(
        &mut self,
        jump: Jump<'a>,
        span: Span,
        lower: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let first = self.out.len();
        self.open_block(jump);
        let result = lower(self);
        self.close_block(first, span);
        result
    }

    fn open_block(&mut self, jump: Jump<'a>) {
        self.blocks += 1;
        self.frame.targets.push(Target { jump, id: BlockId(self.blocks), aims: None });
    }

    fn close_block(&mut self, first: usize, span: Span) {
        if let Some(Target { id, aims: Some(aims), .. }) = self.frame.targets.pop() {
            self.join(aims);
            let body = self.out.split_off(first);
            self.emit(StatementKind::Block(id, body), span);
        }
    }

    pub(super) fn jump(&mut self, jump: Jump<'a>, span: Span) -> Result<()> {
        let Some(position) = self.frame.targets.iter().rposition(|target| target.jump == jump)
        else {
            return match jump {
                Jump::Label(label) => refuse(
                    format!("`goto {label}` jumps into a block or a loop, or out of the kernel"),
                    span,
                    "write it as a loop or an `if`; a `goto` may only stay in its block, or leave it",
                ),
                _ => refuse(
                    "this jump leaves the kernel's region",
                    span,
                    "move `#pragma scop` and `#pragma endscop` out to hold its target",
                ),
            };
        };
        let here = self.aims.clone();
        if let Some(earlier) = self.frame.targets[position].aims.take() {
            self.join(earlier);
        }
        self.frame.targets[position].aims = Some(std::mem::replace(&mut self.aims, here));
        self.aims.is_unreachable = true;
        self.emit(StatementKind::Exit(self.frame.targets[position].id), span);
        Ok(())
    }

    /// Translates `list`, and reports the faults in it.
    pub(super) fn statements(&mut self, list: &[ast::Statement<'a>]) {
        let first = self.out.len();
        let runs = self.repeated_runs(list);
        let once =
            || list.iter().enumerate().filter(|(at, _)| !runs.iter().any(|run| run.contains(at)));
        let targets: Vec<_> =
            once().filter_map(|(_, statement)| self.jump_label(statement)).collect();
        targets.iter().rev().for_each(|label| self.open_block(Jump::Label(label)));
        let is_prefix =
            |it: &&ast::Statement<'a>| matches!(it.kind, Syntax::Pragma(_) | Syntax::Label(_));
        let is_declaration = |it: &&ast::Statement<'a>| matches!(it.kind, Syntax::Declaration(..));
        let mut code = list
            .iter()
            .filter(|it| !matches!(it.kind, Syntax::Pragma(_)))
            .skip_while(is_declaration);
        self.mixes_declarations |= code.any(|it| is_declaration(&it));
        // The positions in the output of the directives that govern the next statement.
        let (mut label, mut directives) = (None, Vec::new());
        for (position, statement) in once() {
            let span = self.span(statement.tokens);
            match statement.kind {
                Syntax::Label(name) if self.jump_label(statement).is_some() => {
                    self.close_block(first, span);
                    if let Some(run) = runs.iter().find(|run| run.start == position + 1) {
                        let result = self.repeat_from(name, &list[run.clone()], span);
                        self.report(result);
                    }
                }
                Syntax::Label(name) => label = Some(name),
                Syntax::Pragma(_) => {
                    let (start, subject) =
                        (self.out.len(), list[position..].iter().find(|it| !is_prefix(it)));
                    self.pragma(
                        statement.tokens.first,
                        subject.map_or(span, |it| self.span(it.tokens)),
                    );
                    let governs = |&at: &usize| {
                        self.out[at].pragma.as_ref().is_some_and(|it| it.takes_a_statement())
                    };
                    directives.extend((start..self.out.len()).filter(governs));
                }
                _ => {
                    let start = self.out.len();
                    self.governed_statement(statement, &std::mem::take(&mut directives), span);
                    if let Some(label) = label.take() {
                        attach_label(&mut self.out[start..], label, span);
                    }
                }
            }
        }
    }

    /// Translates `statement`, under the `directives` at some positions of the output.
    fn governed_statement(
        &mut self,
        statement: &ast::Statement<'a>,
        directives: &[usize],
        span: Span,
    ) {
        if self.callers.is_empty() && !self.has_dataflow {
            self.lanes.clear();
        }
        let innermost = directives.last().and_then(|&at| self.out.get(at)?.pragma.as_ref());
        let needs_block = innermost.is_some_and(|it| !it.frees_a_loop());
        let mark = |text: &str| Statement::new(StatementKind::Pragma(text.to_owned()), span);
        let start = self.out.len();
        self.out.extend(needs_block.then(|| mark(pragmas::START)));
        let result = self.statement(statement, span);
        self.report(result);
        self.out.extend(needs_block.then(|| mark(pragmas::END)));
        directives.iter().rev().for_each(|&at| self.close_construct(at, start, statement.tokens));
    }

    /// The name of `statement`, if it is a label that some `goto` names.
    fn jump_label(&self, statement: &ast::Statement<'a>) -> Option<&'a str> {
        let Syntax::Label(name) = statement.kind else { return None };
        let uses = self.usage.uses(name, self.frame.function?.body);
        uses.iter().any(|&index| self.outline.unit.tokens[index - 1].text == "goto").then_some(name)
    }

    fn statement(&mut self, statement: &ast::Statement<'a>, span: Span) -> Result<()> {
        if self.depth > MAX_DEPTH {
            return too_large("statements and calls are nested too deeply here", span);
        }
        self.depth += 1;
        self.frame.expression = statement.tokens;
        let result = match &statement.kind {
            Syntax::Declaration(declaration, initializers) => {
                // An enumeration that divides by a test is how C89 and C++ alike assert.
                let has =
                    |word: &str| statement.tokens.range().any(|at| self.usage.text(at) == word);
                let is_check = has("enum") && has("/") && (has("==") || has(">="));
                if declaration.declarators.is_empty() && is_check {
                    (self.has_assertion, self.relies_on_types) = (true, true);
                }
                self.local_declaration(declaration, initializers)
            }
            _ => self.for_each_aim(span, &mut |this| this.executable(statement, span)),
        };
        self.depth -= 1;
        result
    }

    fn executable(&mut self, statement: &ast::Statement<'a>, span: Span) -> Result<()> {
        match &statement.kind {
            Syntax::Empty if self.usage.text(statement.tokens.first).ends_with("_assert") => {
                // It is not printed again, so what it may test is checked in its place.
                (self.has_assertion, self.relies_on_types) = (true, true);
                Ok(())
            }
            Syntax::Empty | Syntax::Label(_) | Syntax::Declaration(..) | Syntax::Pragma(_) => {
                Ok(())
            }
            Syntax::Expression(expr) => self.full(expr, Self::effects),
            Syntax::Compound(list) => {
                self.scoped(|this| this.statements(list));
                Ok(())
            }
            Syntax::If(condition, then, otherwise) => {
                self.if_statement(condition, [Some(then), otherwise.as_deref()], span)
            }
            Syntax::Loop { start, condition, step, body } => self.scoped(|this| {
                this.mixes_declarations |=
                    start.iter().any(|it| matches!(it.kind, Syntax::Declaration(..)));
                start.iter().for_each(|start| this.statements(std::slice::from_ref(start)));
                this.repeat(
                    Loop { before: condition.as_ref(), body, step: step.as_ref(), after: None },
                    span,
                )
            }),
            Syntax::DoWhile(body, condition) => {
                self.repeat(Loop { before: None, body, step: None, after: Some(condition) }, span)
            }
            Syntax::Switch(selector, body) => self.switch(selector, body, span),
            Syntax::Case(_) => refuse(
                "this `case` is inside another statement of its `switch`",
                span,
                "put each `case` directly in the `switch`",
            ),
            Syntax::Goto(label) => self.jump(Jump::Label(label), span),
            Syntax::Break => self.jump(Jump::Break, span),
            Syntax::Continue => self.jump(Jump::Continue, span),
            Syntax::Return(value) => {
                if let Some(value) = value {
                    let value = self.full(value, Self::value)?;
                    self.deliver(self.frame.result, value, span)?;
                }
                self.jump(Jump::Return, span)
            }
            Syntax::Assembly => self.assembly(statement.tokens, span),
        }
    }

    pub(super) fn statement_expression(&mut self, list: &[ast::Statement<'a>]) -> Result<Value> {
        self.respelled += 1;
        let whole = self.frame.expression;
        let value = self.scoped(|this| match list.split_last() {
            Some((ast::Statement { kind: Syntax::Expression(last), .. }, rest)) => {
                this.statements(rest);
                this.frame.expression = whole;
                this.value(last)
            }
            _ => {
                this.statements(list);
                Ok(Value::Void)
            }
        });
        self.frame.expression = whole;
        if list.iter().any(|statement| matches!(statement.kind, Syntax::Case(_))) {
            return invalid("a `case` is inside an expression", self.span(whole));
        }
        value
    }
}

/// Puts `label` on the loop that was written at `span`, or else on the first operation.
fn attach_label(statements: &mut [Statement], label: &str, span: Span) {
    if let Some(last) = statements.last_mut().filter(|last| last.span == span) {
        match &mut last.kind {
            StatementKind::Block(_, body) => return attach_label(body, label, span),
            StatementKind::Declare(_) => {}
            _ => return last.label = Some(label.to_owned()),
        }
    }
    if let Some(first) =
        statements.iter_mut().find(|own| !matches!(own.kind, StatementKind::Declare(_)))
    {
        first.label.get_or_insert_with(|| label.to_owned());
    }
}
