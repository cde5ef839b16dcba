//! Indexes what a unit declares at file scope.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use highwater_model::Diagnostic;

use super::ast::{
    Declaration, Declarator, Expr, Initializer, RecordSyntax, Statement, Storage, TypeSyntax,
};
use super::{Parser, Result, real_cpp};
use crate::text::{Kind, Tokens, Unit};

/// What a name means at file scope.
#[derive(Clone)]
pub enum Global<'a> {
    /// An object, a function or a typedef: one declarator of a declaration.
    Declared(Rc<Declaration<'a>>, usize),
    /// One enumerator of an enumeration.
    Enumerator(Rc<TypeSyntax<'a>>),
}

/// A function that has a body.
pub struct Function<'a> {
    pub declaration: Rc<Declaration<'a>>,
    /// With its braces.
    pub body: Tokens,
    /// Whether another function has its name, as C++ allows.
    pub is_overloaded: bool,
    statements: OnceCell<Result<Vec<Statement<'a>>>>,
}

impl<'a> Function<'a> {
    pub fn declarator(&self) -> &Declarator<'a> {
        &self.declaration.declarators[self.declaration.declarators.len() - 1]
    }

    pub fn name(&self) -> &'a str {
        self.declarator().name
    }

    pub fn parameters(&self) -> &[Declarator<'a>] {
        match &*self.declarator().ty {
            TypeSyntax::Function(_, parameters) => parameters,
            _ => &[],
        }
    }
}

/// The file scope of a unit.
pub struct Outline<'a> {
    pub unit: &'a Unit<'a>,
    pub globals: HashMap<&'a str, Global<'a>>,
    pub records: HashMap<&'a str, Rc<RecordSyntax<'a>>>,
    pub enumerations: HashMap<&'a str, Rc<TypeSyntax<'a>>>,
    /// Those of the user's files, in source order.
    pub functions: Vec<Function<'a>>,
    /// The declarations of the user's that could not be parsed, and why.
    pub unparsed: Vec<(Tokens, Diagnostic)>,
    /// Every declaration and function in order, with its syntax if it could be parsed.
    pub items: Vec<(Tokens, Option<Rc<Declaration<'a>>>)>,
    /// The names that some declaration calls `static`.
    pub statics: HashSet<&'a str>,
    function_names: HashMap<&'a str, usize>,
    first_tokens: HashMap<&'a str, usize>,
    /// The tokens of the names that are declared at file scope.
    declarators: HashSet<usize>,
    typedefs: HashSet<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Self {
        let mut outline = Self {
            unit,
            globals: HashMap::new(),
            records: HashMap::new(),
            enumerations: HashMap::new(),
            functions: Vec::new(),
            unparsed: Vec::new(),
            items: Vec::new(),
            statics: HashSet::new(),
            function_names: HashMap::new(),
            first_tokens: HashMap::new(),
            declarators: HashSet::new(),
            typedefs: HashSet::new(),
        };
        let (mut at, mut open_linkages) = (0, 0_usize);
        while unit.tokens[at].kind != Kind::End {
            let mut parser = Parser::new(unit, &outline.typedefs, at);
            if parser.skip_filler(&mut open_linkages) {
                at = parser.at;
                continue;
            }
            let parsed = parser.external_declaration();
            if parsed.is_err() {
                parser.at = at;
                parser.skip_declaration();
            }
            let tokens = parser.since(at);
            let parsed = parsed.map(|(declaration, body)| (Rc::new(declaration), body));
            outline.items.push((tokens, parsed.as_ref().ok().map(|it| it.0.clone())));
            match parsed {
                Ok((declaration, body)) => outline.add(declaration, body),
                Err(error) if unit.tokens[at].span.is_known() => {
                    outline.unparsed.push((tokens, error))
                }
                Err(_) => {}
            }
            at = tokens.end;
        }
        outline
    }

    fn add(&mut self, declaration: Rc<Declaration<'a>>, body: Option<Tokens>) {
        self.add_tags(&declaration.base);
        for (position, declarator) in declaration.declarators.iter().enumerate() {
            self.first_tokens.entry(declarator.name).or_insert(declarator.token);
            self.declarators.insert(declarator.token);
            self.statics
                .extend((declaration.storage == Storage::Static).then_some(declarator.name));
            if declaration.storage == Storage::Typedef {
                self.typedefs.insert(declarator.name);
            }
            let is_better = match self.globals.get(declarator.name) {
                Some(Global::Declared(known, own)) => {
                    let known = &known.declarators[*own];
                    declaration.storage != Storage::Typedef
                        && known.initializer.is_none()
                        && !known.is_pure
                        && declaration.storage != Storage::Extern
                }
                _ => true,
            };
            if is_better || declarator.initializer.is_some() {
                self.globals
                    .insert(declarator.name, Global::Declared(declaration.clone(), position));
            }
        }
        if let Some(body) = body.filter(|body| self.unit.tokens[body.first].span.is_known()) {
            let mut function =
                Function { declaration, body, is_overloaded: false, statements: OnceCell::new() };
            function.is_overloaded =
                self.function_names.insert(function.name(), self.functions.len()).is_some();
            self.functions.push(function);
        }
    }

    fn add_tags(&mut self, ty: &Rc<TypeSyntax<'a>>) {
        let tag = match &**ty {
            TypeSyntax::Qualified { inner, .. }
            | TypeSyntax::Pointer(inner)
            | TypeSyntax::Array(inner, _) => {
                return self.add_tags(inner);
            }
            TypeSyntax::Record(record) => {
                record.members.iter().flatten().for_each(|member| self.add_tags(&member.ty));
                if let Some(tag) = record.tag.filter(|_| record.members.is_some()) {
                    self.records.insert(tag, record.clone());
                }
                record.tag
            }
            TypeSyntax::Enum { tag, enumerators: Some(enumerators), .. } => {
                for enumerator in enumerators {
                    self.globals.insert(enumerator.name, Global::Enumerator(ty.clone()));
                }
                self.enumerations.extend(tag.map(|tag| (tag, ty.clone())));
                *tag
            }
            _ => None,
        };
        self.typedefs.extend(tag.filter(|tag| self.unit.is_cpp && !self.globals.contains_key(tag)));
    }

    /// The token that first declares an object, a function or a typedef.
    pub fn first_declared(&self, name: &str) -> usize {
        self.first_tokens.get(name).copied().unwrap_or(0)
    }

    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.function_names.get(name).map(|&index| &self.functions[index])
    }

    pub fn body_of<'o>(&self, function: &'o Function<'a>) -> Result<&'o [Statement<'a>]> {
        let parsed = function.statements.get_or_init(|| {
            let mut parser = Parser::new(self.unit, &self.typedefs, function.body.first);
            parser.locals.extend(function.parameters().iter().map(|p| (p.name, false)));
            parser.compound()
        });
        parsed.as_deref().map_err(Clone::clone)
    }

    /// The call in `caller` whose callee is at `token`.
    pub fn call_at(&self, caller: &Function<'a>, token: usize) -> Option<Expr<'a>> {
        self.body_of(caller).ok()?;
        Parser::new(self.unit, &self.typedefs, token).unary().ok()
    }

    /// The operand that starts at `token`, up to a comma.
    pub fn expression_at(&self, token: usize) -> Option<Expr<'a>> {
        Parser::new(self.unit, &self.typedefs, token).assignment().ok()
    }

    pub fn statement_at(&self, token: usize) -> Option<Statement<'a>> {
        Parser::new(self.unit, &self.typedefs, token).statement().ok()
    }

    pub fn function_around(&self, token: usize) -> Option<&Function<'a>> {
        let next = self.functions.partition_point(|function| function.body.end <= token);
        self.functions.get(next).filter(|function| function.body.first <= token)
    }

    /// Whether `token` is a name that is being declared at file scope.
    pub fn is_declarator(&self, token: usize) -> bool {
        self.declarators.contains(&token)
    }

    pub fn initializer(&self, tokens: Tokens) -> Result<Initializer<'a>> {
        Parser::new(self.unit, &self.typedefs, tokens.first).initializer_at(tokens)
    }

    /// Why the declaration that holds `name` could not be parsed.
    pub fn fault_around(&self, name: &str) -> Option<&Diagnostic> {
        let holds =
            |tokens: Tokens| self.unit.tokens[tokens.range()].iter().any(|t| t.text == name);
        self.unparsed.iter().find(|(tokens, _)| holds(*tokens)).map(|(_, fault)| fault)
    }
}

impl<'a> Parser<'a, '_> {
    /// Passes something at file scope that declares nothing.
    fn skip_filler(&mut self, open_linkages: &mut usize) -> bool {
        match (self.peek(0), self.peek(1), self.peek(2)) {
            (";" | "#", ..) => self.at += 1,
            ("}", ..) if *open_linkages > 0 => {
                *open_linkages -= 1;
                self.at += 1;
            }
            ("extern", "\"C\"", "{") => {
                *open_linkages += 1;
                self.at += 3;
            }
            ("extern", "\"C\"", _) => self.at += 2,
            ("_Static_assert" | "static_assert" | "asm" | "__asm__", "(", _)
            | ("using", "namespace", _) => {
                self.skip_declaration();
            }
            _ => return false,
        }
        true
    }

    fn external_declaration(&mut self) -> Result<(Declaration<'a>, Option<Tokens>)> {
        if self.unit.is_cpp && self.peek(1) == "\"C++\"" {
            return Err(real_cpp("this declaration", self.token(0)));
        }
        let declaration = self.declaration(true)?;
        let has_body = self.unit.tokens[self.at - 1].text != ";"
            || self.peek(0) == "{" && !declaration.declarators.is_empty();
        Ok((declaration, has_body.then(|| self.skip_brackets()).transpose()?))
    }

    /// Passes at least one token, and all up to the end of the declaration or the function.
    fn skip_declaration(&mut self) {
        let mut may_end_in_brace = false;
        while self.token(0).kind != Kind::End {
            let text = self.peek(0);
            if !matches!(text, "(" | "[" | "{") {
                may_end_in_brace |= matches!(text, "namespace" | "\"C++\"");
                self.take();
            } else if self.skip_brackets().is_err() {
                return;
            }
            may_end_in_brace |= text == "(";
            if text == ";" || text == "}" || text == "{" && may_end_in_brace {
                return;
            }
        }
    }
}
