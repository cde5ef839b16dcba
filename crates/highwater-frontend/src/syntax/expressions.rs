//! Parses expressions.

use highwater_model::{BinaryOp, UnaryOp};

use super::ast::{Expr, ExprKind};
use super::{CPP_WORDS, MAX_CHAIN, Parser, Result, real_cpp};
use crate::text::Kind;

/// The operator and how tightly it binds.
fn binary_operator(text: &str) -> Option<(BinaryOp, u8)> {
    Some(match text {
        "||" => (BinaryOp::Or, 1),
        "&&" => (BinaryOp::And, 2),
        "|" => (BinaryOp::BitOr, 3),
        "^" => (BinaryOp::BitXor, 4),
        "&" => (BinaryOp::BitAnd, 5),
        "==" => (BinaryOp::Equal, 6),
        "!=" => (BinaryOp::NotEqual, 6),
        "<" => (BinaryOp::Less, 7),
        "<=" => (BinaryOp::LessEqual, 7),
        ">" => (BinaryOp::Greater, 7),
        ">=" => (BinaryOp::GreaterEqual, 7),
        "<<" => (BinaryOp::ShiftLeft, 8),
        ">>" => (BinaryOp::ShiftRight, 8),
        "+" => (BinaryOp::Add, 9),
        "-" => (BinaryOp::Subtract, 9),
        "*" => (BinaryOp::Multiply, 10),
        "/" => (BinaryOp::Divide, 10),
        "%" => (BinaryOp::Remainder, 10),
        _ => return None,
    })
}

impl<'a> Parser<'a, '_> {
    fn node(&self, first: usize, kind: ExprKind<'a>) -> Expr<'a> {
        Expr { kind, tokens: self.since(first) }
    }

    fn lengthen_chain(&mut self) -> Result<()> {
        self.chain += 1;
        if self.chain <= MAX_CHAIN {
            return Ok(());
        }
        Err(self
            .error(format!("this expression chains more than {MAX_CHAIN} operators"))
            .with_help("split it into several statements, or write it as a loop"))
    }

    pub(super) fn expression(&mut self) -> Result<Expr<'a>> {
        let (first, chain) = (self.at, self.chain);
        let mut left = self.assignment()?;
        while self.eat(",") {
            self.lengthen_chain()?;
            let right = self.assignment()?;
            left = self.node(first, ExprKind::Binary(BinaryOp::Comma, left.into(), right.into()));
        }
        self.chain = chain;
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Result<Expr<'a>> {
        self.nested(|this| {
            let first = this.at;
            let target = this.conditional()?;
            let op = match this.peek(0).strip_suffix('=') {
                Some("") => None,
                Some(symbol) => match binary_operator(symbol) {
                    Some((op, _)) => Some(op),
                    None => return Ok(target),
                },
                None => return Ok(target),
            };
            this.take();
            let value = this.assignment()?;
            Ok(this.node(first, ExprKind::Assign(op, target.into(), value.into())))
        })
    }

    pub(super) fn conditional(&mut self) -> Result<Expr<'a>> {
        let first = self.at;
        let condition = self.binary(1)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = match self.peek(0) {
            ":" => self.node(first, ExprKind::Unread("`?:` with no middle operand")),
            _ => self.expression()?,
        };
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(self.node(first, ExprKind::Select(condition.into(), then.into(), otherwise.into())))
    }

    fn binary(&mut self, loosest: u8) -> Result<Expr<'a>> {
        let (first, chain) = (self.at, self.chain);
        let mut left = self.unary()?;
        while let Some((op, level)) = binary_operator(self.peek(0)).filter(|op| op.1 >= loosest) {
            self.lengthen_chain()?;
            self.take();
            let right = self.binary(level + 1)?;
            left = self.node(first, ExprKind::Binary(op, left.into(), right.into()));
        }
        self.chain = chain;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Box<Expr<'a>>> {
        self.take();
        Ok(Box::new(self.nested(Self::unary)?))
    }

    pub(super) fn unary(&mut self) -> Result<Expr<'a>> {
        let first = self.at;
        let kind = match self.peek(0) {
            "+" => ExprKind::Plus(self.operand()?),
            "-" => ExprKind::Unary(UnaryOp::Negate, self.operand()?),
            "!" => ExprKind::Unary(UnaryOp::Not, self.operand()?),
            "~" => ExprKind::Unary(UnaryOp::Complement, self.operand()?),
            "*" => ExprKind::Dereference(self.operand()?),
            "&" => ExprKind::AddressOf(self.operand()?),
            "__extension__" => return Ok(*self.operand()?),
            symbol @ ("++" | "--") => ExprKind::Increment {
                target: self.operand()?,
                down: symbol == "--",
                postfix: false,
            },
            "sizeof" if self.peek(1) == "(" && self.starts_type(2) => {
                self.at += 2;
                let ty = self.type_name()?;
                self.expect(")")?;
                ExprKind::SizeOfType(ty)
            }
            "sizeof" => ExprKind::SizeOfValue(self.operand()?),
            word @ ("__real__" | "__imag__") => self.operand().map(|_| ExprKind::Unread(word))?,
            "(" if self.starts_type(1) && !(self.unit.is_cpp && self.is_functional_cast(1)) => {
                self.take();
                let ty = self.type_name()?;
                if self.peek(0) != ")" {
                    return Err(self.unexpected("`)`"));
                }
                if self.peek(1) == "{" {
                    self.take();
                    let literal = ExprKind::CompoundLiteral(ty, Box::new(self.initializer()?));
                    return self.postfix(self.node(first, literal));
                }
                ExprKind::Cast(ty, self.operand()?)
            }
            _ => {
                let primary = self.primary()?;
                return self.postfix(primary);
            }
        };
        Ok(self.node(first, kind))
    }

    /// Whether `float(x)` starts `ahead` tokens on.
    fn is_functional_cast(&self, ahead: usize) -> bool {
        self.starts_type(ahead) && self.peek(ahead + 1) == "(" && self.peek(ahead + 2) != "*"
    }

    fn postfix(&mut self, mut operand: Expr<'a>) -> Result<Expr<'a>> {
        let (first, chain) = (operand.tokens.first, self.chain);
        while matches!(self.peek(0), "[" | "(" | "." | "->" | "++" | "--") {
            self.lengthen_chain()?;
            let left = Box::new(operand);
            let kind = match self.take() {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    ExprKind::Index(left, index.into())
                }
                "(" => ExprKind::Call(left, self.arguments()?),
                symbol @ ("." | "->") => {
                    ExprKind::Member { object: left, name: self.word()?, arrow: symbol == "->" }
                }
                symbol => ExprKind::Increment { target: left, down: symbol == "--", postfix: true },
            };
            operand = self.node(first, kind);
        }
        self.chain = chain;
        Ok(operand)
    }

    fn arguments(&mut self) -> Result<Vec<Expr<'a>>> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
            arguments.push(self.assignment()?);
        }
        Ok(arguments)
    }

    fn primary(&mut self) -> Result<Expr<'a>> {
        let (first, token) = (self.at, self.token(0));
        let kind = match (token.kind, token.text) {
            (Kind::Number, _) => ExprKind::Number(self.take()),
            (Kind::Character, _) => ExprKind::Character(self.take()),
            (Kind::String, _)
            | (Kind::Word, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                self.take();
                while self.token(0).kind == Kind::String {
                    self.take();
                }
                ExprKind::String
            }
            (
                Kind::Word,
                "_Generic"
                | "_Alignof"
                | "__alignof__"
                | "__builtin_offsetof"
                | "__builtin_va_arg"
                | "__builtin_types_compatible_p",
            ) => {
                self.take();
                self.skip_brackets()?;
                ExprKind::Unread(token.text)
            }
            // `assert` expands to one.
            (Kind::Word, "static_cast") if self.unit.is_cpp => {
                self.take();
                self.expect("<")?;
                let ty = self.type_name()?;
                self.expect(">")?;
                ExprKind::Cast(ty, Box::new(self.nested(Self::primary)?))
            }
            (Kind::Word, word) if self.unit.is_cpp && CPP_WORDS.contains(&word) => {
                return Err(real_cpp(&format!("`{word}`"), token));
            }
            (Kind::Word, _) if self.unit.is_cpp && self.is_functional_cast(0) => {
                let ty = self.specifiers()?.ty;
                ExprKind::Cast(ty, Box::new(self.nested(Self::primary)?))
            }
            (Kind::Word, _) if !self.starts_type(0) && self.peek(1) != "::" => {
                ExprKind::Name(self.take())
            }
            (Kind::Punctuation, "(") => {
                self.take();
                let inner = match self.peek(0) {
                    "{" => ExprKind::Statements(self.nested(Self::compound)?),
                    _ => ExprKind::Parenthesised(self.expression()?.into()),
                };
                self.expect(")")?;
                inner
            }
            _ => return Err(self.unexpected("an expression")),
        };
        Ok(self.node(first, kind))
    }
}
