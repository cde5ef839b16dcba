//! Parses statements.

use std::rc::Rc;

use super::ast::{Expr, Statement, StatementKind};
use super::{Parser, Result};
use crate::text::Kind;

impl<'a> Parser<'a, '_> {
    pub(super) fn compound(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        let (scope, mut statements) = (self.locals.len(), Vec::new());
        while !self.eat("}") {
            statements.push(self.statement()?);
        }
        self.locals.truncate(scope);
        Ok(statements)
    }

    /// The statement under a loop or a branch, with the labels and pragmas before it.
    fn body(&mut self) -> Result<Box<Statement<'a>>> {
        use StatementKind::{Case, Compound, Label, Pragma};
        let (first, mut prefixes) = (self.at, Vec::new());
        loop {
            let statement = self.statement()?;
            let is_prefix = matches!(statement.kind, Label(_) | Pragma(_) | Case(_));
            if !is_prefix && prefixes.is_empty() {
                return Ok(Box::new(statement));
            }
            prefixes.push(statement);
            if !is_prefix {
                return Ok(Box::new(Statement {
                    kind: Compound(prefixes),
                    tokens: self.since(first),
                }));
            }
        }
    }

    pub(super) fn statement(&mut self) -> Result<Statement<'a>> {
        let first = self.at;
        let kind = self.nested(Self::statement_kind)?;
        Ok(Statement { kind, tokens: self.since(first) })
    }

    fn condition(&mut self) -> Result<Expr<'a>> {
        self.take();
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        Ok(condition)
    }

    fn expression_until(&mut self, end: &str) -> Result<Option<Expr<'a>>> {
        let expression = (self.peek(0) != end).then(|| self.expression()).transpose()?;
        self.expect(end)?;
        Ok(expression)
    }

    fn statement_kind(&mut self) -> Result<StatementKind<'a>> {
        let first = self.at;
        self.attributes()?;
        Ok(match self.peek(0) {
            "#" if self.token(0).kind == Kind::Directive => StatementKind::Pragma(self.take()),
            "{" => StatementKind::Compound(self.compound()?),
            "if" => {
                let (condition, then) = (self.condition()?, self.body()?);
                StatementKind::If(
                    condition,
                    then,
                    self.eat("else").then(|| self.body()).transpose()?,
                )
            }
            "for" => self.for_loop()?,
            "while" => {
                let condition = Some(self.condition()?);
                StatementKind::Loop { start: None, condition, step: None, body: self.body()? }
            }
            "do" => {
                self.take();
                let body = self.body()?;
                if self.peek(0) != "while" {
                    return Err(self.unexpected("`while`"));
                }
                let condition = self.condition()?;
                self.expect(";")?;
                StatementKind::DoWhile(body, condition)
            }
            "switch" => StatementKind::Switch(self.condition()?, self.body()?),
            "case" => {
                self.take();
                let low = self.conditional()?;
                let high = self.eat("...").then(|| self.conditional()).transpose()?;
                self.expect(":")?;
                StatementKind::Case(Some((low, high)))
            }
            "goto" | "break" | "continue" | "return" => self.jump()?,
            "asm" | "__asm" | "__asm__" | "_Static_assert" | "static_assert" => {
                let is_assembly = self.take().contains("asm");
                while self.token(0).kind == Kind::Word {
                    self.take();
                }
                self.skip_brackets()?;
                self.expect(";")?;
                if is_assembly { StatementKind::Assembly } else { StatementKind::Empty }
            }
            label if self.token(0).kind == Kind::Word && self.peek(1) == ":" => {
                self.at += 2;
                if label == "default" {
                    StatementKind::Case(None)
                } else {
                    StatementKind::Label(label)
                }
            }
            _ if self.starts_declaration() => {
                self.at = first;
                self.local_declaration()?
            }
            _ => {
                self.expression_until(";")?.map_or(StatementKind::Empty, StatementKind::Expression)
            }
        })
    }

    fn jump(&mut self) -> Result<StatementKind<'a>> {
        let jump = match self.take() {
            "goto" => StatementKind::Goto(self.word()?),
            "break" => StatementKind::Break,
            "continue" => StatementKind::Continue,
            _ => return Ok(StatementKind::Return(self.expression_until(";")?)),
        };
        self.expect(";")?;
        Ok(jump)
    }

    fn for_loop(&mut self) -> Result<StatementKind<'a>> {
        self.take();
        self.expect("(")?;
        let scope = self.locals.len();
        let start = Some(Box::new(self.statement()?));
        let (condition, step) = (self.expression_until(";")?, self.expression_until(")")?);
        let body = self.body()?;
        self.locals.truncate(scope);
        Ok(StatementKind::Loop { start, condition, step, body })
    }

    fn local_declaration(&mut self) -> Result<StatementKind<'a>> {
        let declaration = self.declaration(false)?;
        let (end, mut initializers) = (self.at, Vec::new());
        for declarator in &declaration.declarators {
            initializers.push(
                declarator.initializer.map(|tokens| self.initializer_at(tokens)).transpose()?,
            );
        }
        self.at = end;
        Ok(StatementKind::Declaration(Rc::new(declaration), initializers))
    }
}
