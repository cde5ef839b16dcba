//! Where a pointer outside the kernel may point, as far as the file shows.
//!
//! A pointer may hold whatever is assigned to it anywhere, and a member whatever is assigned to a
//! member of that name. The parameters of the function that is looked at stay open, so that each
//! of its calls can be judged on its own.

use std::collections::{HashMap, HashSet};

use highwater_model::BinaryOp;

use super::call_site::statements_before;
use super::initializers::Initial;
use super::types::{CType, Shape};
use super::{Hints, Lowering};
use crate::syntax::ast::{Declarator, Expr, ExprKind, Initializer, StatementKind, Storage};
use crate::syntax::{Function, Global};
use crate::text::Tokens;

/// How many assignments and calls are followed in all.
const MAX_STEPS: usize = 2000;
/// How long a chain of those may be.
const MAX_DEPTH: usize = 16;

const ALLOCATORS: [&str; 5] = ["malloc", "calloc", "aligned_alloc", "alloca", "__builtin_alloca"];

/// Memory that no object of the file is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    /// From the C library, so that only its pointer reaches it.
    Allocated,
    /// From another file.
    Foreign,
}

/// What an address counts from.
#[derive(Clone, PartialEq)]
pub enum Root {
    /// The object that this token declares.
    Object(usize),
    /// What the parameter that this token declares is given.
    Parameter(usize),
    /// What the call at this token returns.
    Call(usize, Memory),
    /// What the pointer with this text holds from elsewhere.
    Stored(String),
}

#[derive(Clone, PartialEq)]
pub struct Address {
    pub root: Root,
    /// The members that lead on from there, each after the offset of its struct.
    pub members: Vec<(Option<i128>, String)>,
    /// In bytes, from the last of those.
    pub offset: Option<i128>,
    /// Whether an unknown offset is that of a whole row, or comes from an allocator, so that two
    /// such addresses are more likely apart than not.
    pub is_vague: bool,
}

impl Address {
    pub fn at(root: Root) -> Self {
        Self { root, members: Vec::new(), offset: Some(0), is_vague: false }
    }

    /// Goes on to a member of the struct that is there.
    pub fn enter(&mut self, member: &str) {
        self.members.push((self.offset.replace(0), member.to_owned()));
    }

    fn moved(mut self, bytes: Option<i128>) -> Self {
        self.offset = self.offset.zip(bytes).and_then(|(offset, bytes)| offset.checked_add(bytes));
        self
    }

    /// This address, which counts from a parameter, if that is given `argument`.
    fn given(&self, argument: &Self) -> Self {
        let mut result = argument.clone();
        for (offset, name) in &self.members {
            result = result.moved(*offset);
            result.enter(name);
        }
        result.is_vague |= self.is_vague;
        result.moved(self.offset)
    }
}

/// Some addresses, and the type of what is there.
type Places = (Vec<Address>, Option<CType>);

pub struct Tracer<'o, 'a> {
    /// For types and constants only; its model is thrown away.
    pub scratch: Lowering<'o, 'a>,
    steps: usize,
    /// The assignments and calls that are being followed.
    open: HashSet<usize>,
}

/// The kind of the memory that the pointer declared at `token` is given, if it is all new.
pub fn new_memory(lowering: &Lowering<'_, '_>, token: usize) -> Option<Memory> {
    let mut tracer = Tracer::new(Lowering::new(
        lowering.outline,
        lowering.options,
        lowering.region,
        Hints::default(),
    ));
    let addresses = tracer.held_by(lowering.usage.text(token), lowering.region.tokens.first);
    match addresses[..] {
        [Address { root: Root::Call(_, memory), .. }] => Some(memory),
        _ => None,
    }
}

impl<'o, 'a> Tracer<'o, 'a> {
    pub fn new(scratch: Lowering<'o, 'a>) -> Self {
        Self { scratch, steps: 0, open: HashSet::new() }
    }

    /// Runs `trace` unless `token` is being followed already, or the limits are reached.
    pub fn follow<T: Default>(&mut self, token: usize, trace: impl FnOnce(&mut Self) -> T) -> T {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.open.len() >= MAX_DEPTH || !self.open.insert(token) {
            return T::default();
        }
        let result = trace(self);
        self.open.remove(&token);
        result
    }

    /// Runs `read` with the constants that hold at `token`.
    fn at<T>(&mut self, token: usize, read: impl FnOnce(&mut Lowering<'o, 'a>) -> T) -> T {
        match self.scratch.outline.function_around(token) {
            Some(function) => {
                self.scratch.with_constants(function, token, 1, &mut HashMap::new(), read)
            }
            None => read(&mut self.scratch),
        }
    }

    /// The declarator that `name` stands for at `token`, and its storage. A parameter has none.
    fn declarator(
        &self,
        name: &str,
        token: usize,
    ) -> Option<(&'o Declarator<'a>, Option<Storage>)> {
        let outline = self.scratch.outline;
        let local = outline.function_around(token).and_then(|function| {
            let before = statements_before(outline.body_of(function).ok()?, token).before;
            let declared = before.iter().rev().find_map(|statement| match &statement.kind {
                StatementKind::Declaration(declaration, _)
                    if declaration.storage != Storage::Extern =>
                {
                    let found = declaration.declarators.iter().find(|it| it.name == name);
                    found.map(|it| (it, Some(declaration.storage)))
                }
                _ => None,
            });
            declared
                .or_else(|| Some((function.parameters().iter().find(|it| it.name == name)?, None)))
        });
        local.or_else(|| match outline.globals.get(name)? {
            Global::Declared(declaration, position) => {
                Some((&declaration.declarators[*position], Some(Storage::Static)))
            }
            Global::Enumerator(_) => None,
        })
    }

    /// The token that declares the object that `name` stands for at `token`.
    pub fn object_named(&self, name: &str, token: usize) -> Option<Root> {
        self.declarator(name, token).map(|(declarator, _)| Root::Object(declarator.token))
    }

    /// What the pointer variable that is called `name` at `token` may hold.
    pub fn held_by(&mut self, name: &str, token: usize) -> Vec<Address> {
        let Some((declarator, storage)) = self.declarator(name, token) else { return Vec::new() };
        let usage = &self.scratch.usage;
        let function = self
            .scratch
            .outline
            .function_around(token)
            .filter(|it| it.declaration.tokens.first <= declarator.token);
        let scope = function.map_or(usage.everywhere(), |function| function.body);
        let changes: Vec<_> = usage.changes(declarator.token, 0, scope).collect();
        let mut all = match storage {
            None => vec![Address::at(Root::Parameter(declarator.token))],
            Some(Storage::Static) if changes.is_empty() && declarator.initializer.is_some() => {
                Vec::new()
            }
            Some(Storage::Static) if function.is_some() || changes.is_empty() => {
                vec![Address::at(Root::Stored(name.to_owned()))]
            }
            _ => Vec::new(),
        };
        let (mut sources, mut moves) =
            (Vec::from_iter(declarator.initializer.map(|it| it.first)), false);
        for change in changes {
            let is_same =
                self.declarator(name, change).is_some_and(|it| it.0.token == declarator.token);
            match self.scratch.usage.text(change + 1) {
                _ if !is_same => {}
                "=" => sources.push(change + 2),
                _ if self.scratch.usage.takes_address(change - 1) => {
                    all.push(Address::at(Root::Stored(name.to_owned())))
                }
                // The kernel's own moves are part of its subscripts.
                _ => moves |= !self.scratch.region.tokens.range().contains(&change),
            }
        }
        for source in sources {
            all.extend(self.assigned(source, function));
        }
        distinct(all.into_iter().map(|it| if moves { it.moved(None) } else { it }))
    }

    /// What a pointer that is a member called `name` may hold.
    pub fn held_by_member(&mut self, name: &str, function: Option<&Function<'a>>) -> Vec<Address> {
        let tokens = &self.scratch.outline.unit.tokens;
        let is_store = |it: &[crate::text::Token<'a>]| {
            matches!(it[0].text, "." | "->")
                && it[1].text == name
                && it[2].text == "="
                && it[1].span.is_known()
        };
        let sources =
            tokens.windows(3).enumerate().filter(|(_, it)| is_store(it)).map(|(at, _)| at + 3);
        distinct(sources.flat_map(|source| self.assigned(source, function)).collect::<Vec<_>>())
    }

    /// What the initialiser of the struct `object` gives its pointer `member`.
    pub fn initial_member(&mut self, object: &str, member: &str, token: usize) -> Vec<Address> {
        let outline = self.scratch.outline;
        let Some((declarator, _)) = self.declarator(object, token) else { return Vec::new() };
        let initializer =
            declarator.initializer.and_then(|tokens| outline.initializer(tokens).ok());
        let Some(initializer @ Initializer::List(_)) = initializer else { return Vec::new() };
        let source = self.at(declarator.token, |this| {
            let ty = this.resolve(&declarator.ty).ok()?;
            let (route, _) = this.find_member(&ty, member)?;
            let entries = this.entries(&ty, &initializer).ok()?;
            entries.into_iter().rev().find_map(|(path, initial)| match initial {
                Initial::Expr(value) if path == route => Some(value.tokens.first),
                _ => None,
            })
        });
        source
            .map(|source| self.assigned(source, outline.function_around(token)))
            .unwrap_or_default()
    }

    /// The value of the expression at `source`, with only the parameters of `open` left open.
    fn assigned(&mut self, source: usize, open: Option<&Function<'a>>) -> Vec<Address> {
        self.follow(source, |this| {
            let outline = this.scratch.outline;
            let addresses =
                outline.expression_at(source).map(|it| this.pointer(&it).0).unwrap_or_default();
            match outline.function_around(source) {
                Some(function) if open.is_none_or(|open| open.body != function.body) => {
                    this.in_any_call(addresses, function)
                }
                _ => addresses,
            }
        })
    }

    fn in_any_call(&mut self, addresses: Vec<Address>, function: &Function<'a>) -> Vec<Address> {
        let calls = self.calls_of(function);
        if calls.is_empty() || !addresses.iter().any(|it| is_open(it, function)) {
            return addresses;
        }
        let each = calls.into_iter().flat_map(|(caller, call)| {
            self.follow(call.tokens.first, |this| {
                let given = this.in_call(&addresses, function, &call);
                this.in_any_call(given, caller)
            })
        });
        distinct(each.collect::<Vec<_>>())
    }

    /// Each call of `function`, with the function that makes it.
    pub fn calls_of(&self, function: &Function<'a>) -> Vec<(&'o Function<'a>, Expr<'a>)> {
        let (outline, usage) = (self.scratch.outline, &self.scratch.usage);
        let call = |&token: &usize| {
            let caller = outline.function_around(token)?;
            outline
                .call_at(caller, token)
                .filter(|it| matches!(it.kind, ExprKind::Call(..)))
                .map(|it| (caller, it))
        };
        usage.uses(function.name(), usage.everywhere()).iter().filter_map(call).collect()
    }

    /// `addresses`, with the arguments of `call` for the parameters of `function`.
    pub fn in_call(
        &mut self,
        addresses: &[Address],
        function: &Function<'a>,
        call: &Expr<'a>,
    ) -> Vec<Address> {
        let mut all = Vec::new();
        for address in addresses {
            match argument_for(address, function, call) {
                Some(argument) => {
                    all.extend(self.pointer(argument).0.iter().map(|it| address.given(it)))
                }
                None => all.push(address.clone()),
            }
        }
        distinct(all)
    }

    /// Where the value of `expr` points.
    fn pointer(&mut self, expr: &Expr<'a>) -> Places {
        match &expr.kind {
            ExprKind::Parenthesised(inner)
            | ExprKind::Assign(None, _, inner)
            | ExprKind::Binary(BinaryOp::Comma, _, inner) => self.pointer(inner),
            ExprKind::Increment { target, .. } | ExprKind::Assign(_, target, _) => {
                self.pointer(target)
            }
            ExprKind::Cast(ty, inner) => {
                let ty = self.at(expr.tokens.first, |this| this.resolve(ty).ok());
                (self.pointer(inner).0, ty.and_then(pointee))
            }
            ExprKind::AddressOf(inner) => self.lvalue(inner),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) => {
                self.sum(left, right, if *op == BinaryOp::Add { 1 } else { -1 })
            }
            ExprKind::Select(_, then, otherwise) => {
                let ((first, ty), (second, _)) = (self.pointer(then), self.pointer(otherwise));
                (distinct([first, second].concat()), ty)
            }
            ExprKind::Call(callee, arguments) => (self.result(expr, callee, arguments), None),
            _ => self.loaded(expr),
        }
    }

    fn sum(&mut self, left: &Expr<'a>, right: &Expr<'a>, sign: i128) -> Places {
        let ((addresses, ty), count) = match self.pointer(left) {
            (none, _) if none.is_empty() && sign > 0 => (self.pointer(right), left),
            places => (places, right),
        };
        let bytes = ty.as_ref().filter(|_| !addresses.is_empty()).and_then(|ty| {
            self.at(count.tokens.first, |this| {
                this.constant_value(count)?.checked_mul(this.bytes_of(ty)?)?.checked_mul(sign)
            })
        });
        let is_row = bytes.is_none() && ty.as_ref().is_some_and(|ty| ty.as_number().is_none());
        let moved = addresses
            .into_iter()
            .map(|it| Address { is_vague: it.is_vague || is_row, ..it.moved(bytes) });
        (moved.collect(), ty)
    }

    fn result(
        &mut self,
        call: &Expr<'a>,
        callee: &Expr<'a>,
        arguments: &[Expr<'a>],
    ) -> Vec<Address> {
        let (outline, token) = (self.scratch.outline, call.tokens.first);
        let ExprKind::Name(name) = callee.kind else { return Vec::new() };
        let Some(function) = outline.function(name) else {
            if self.scratch.is_foreign_source(name) {
                let memory =
                    if ALLOCATORS.contains(&name) { Memory::Allocated } else { Memory::Foreign };
                return vec![Address::at(Root::Call(token, memory))];
            }
            let given: Vec<_> = arguments.iter().flat_map(|it| self.pointer(it).0).collect();
            let own = Address::at(Root::Stored(outline.unit.expanded(call.tokens)));
            return given
                .into_iter()
                .map(|it| Address { is_vague: true, ..it.moved(None) })
                .chain([own])
                .collect();
        };
        let returns = self.scratch.usage.uses("return", function.body).to_vec();
        let returned: Vec<_> =
            returns.into_iter().flat_map(|it| self.assigned(it + 1, Some(function))).collect();
        let anew = |address: Address| match address.root {
            Root::Call(inner, memory) if function.body.range().contains(&inner) => {
                Address { root: Root::Call(token, memory), ..address }
            }
            Root::Parameter(_) => address,
            _ => Address { is_vague: address.offset.is_none(), ..address },
        };
        let returned = distinct(returned.into_iter().map(anew));
        self.in_call(&returned, function, call)
    }

    /// The address of an array, or what a pointer holds.
    fn loaded(&mut self, expr: &Expr<'a>) -> Places {
        let (addresses, ty) = self.lvalue(expr);
        let (token, outline) = (expr.tokens.first, self.scratch.outline);
        let held = match (&expr.kind, ty.as_ref().map(|ty| &ty.shape)) {
            (_, Some(Shape::Array(..))) => addresses,
            (ExprKind::Name(name), Some(Shape::Pointer(_))) => self.held_by(name, token),
            (ExprKind::Name(_), None) => addresses,
            (kind, Some(Shape::Pointer(_))) => {
                let mut held = Vec::new();
                if let ExprKind::Member { object, name, .. } = kind {
                    held = self.initial_member(&outline.unit.expanded(object.tokens), name, token);
                    if held.is_empty() {
                        held = self.held_by_member(name, outline.function_around(token));
                    }
                }
                held.extend(
                    held.is_empty()
                        .then(|| Address::at(Root::Stored(outline.unit.expanded(expr.tokens)))),
                );
                held
            }
            _ => Vec::new(),
        };
        (held, ty.and_then(pointee))
    }

    /// Where the object that `expr` designates lies.
    fn lvalue(&mut self, expr: &Expr<'a>) -> Places {
        match &expr.kind {
            ExprKind::Parenthesised(inner) => self.lvalue(inner),
            ExprKind::Name(name) => {
                let Some((declarator, storage)) = self.declarator(name, expr.tokens.first) else {
                    return (Vec::new(), None);
                };
                let ty = self.at(expr.tokens.first, |this| match storage {
                    None => Some(
                        this.parameter_type(&declarator.ty)
                            .unwrap_or(CType::from(Shape::Void).pointer_to()),
                    ),
                    Some(_) => this.resolve(&declarator.ty).ok(),
                });
                let is_pointer = || {
                    Tokens { end: declarator.token, ..declarator.tokens }
                        .range()
                        .any(|at| self.scratch.usage.text(at) == "*")
                };
                let ty = ty
                    .or_else(|| is_pointer().then(|| CType::from(Shape::Unread("")).pointer_to()));
                (vec![Address::at(Root::Object(declarator.token))], ty)
            }
            ExprKind::Dereference(pointer) => self.pointer(pointer),
            ExprKind::Index(array, index) => self.sum(array, index, 1),
            ExprKind::Member { object, name, arrow } => {
                let (mut addresses, ty) =
                    if *arrow { self.pointer(object) } else { self.lvalue(object) };
                let is_union = matches!(ty.as_ref().map(|ty| &ty.shape), Some(Shape::Record(id)) if self.scratch.records[*id].is_union);
                for address in addresses.iter_mut().filter(|_| !is_union) {
                    address.enter(name);
                }
                (addresses, ty.and_then(|ty| self.scratch.find_member(&ty, name)).map(|it| it.1))
            }
            _ => (Vec::new(), None),
        }
    }
}

/// Whether `address` counts from a parameter of `function`.
pub fn is_open(address: &Address, function: &Function<'_>) -> bool {
    function.parameters().iter().any(|it| address.root == Root::Parameter(it.token))
}

/// The argument of `call` that `address` counts from.
pub fn argument_for<'e, 'a>(
    address: &Address,
    function: &Function<'a>,
    call: &'e Expr<'a>,
) -> Option<&'e Expr<'a>> {
    let ExprKind::Call(_, arguments) = &call.kind else { return None };
    arguments.get(
        function.parameters().iter().position(|it| address.root == Root::Parameter(it.token))?,
    )
}

fn pointee(ty: CType) -> Option<CType> {
    match ty.shape {
        Shape::Pointer(inner) | Shape::Array(inner, _) => Some((*inner).clone()),
        _ => None,
    }
}

fn distinct(addresses: impl IntoIterator<Item = Address>) -> Vec<Address> {
    const MAX_ADDRESSES: usize = 64;
    let mut all = Vec::new();
    for address in addresses {
        if all.len() < MAX_ADDRESSES && !all.contains(&address) {
            all.push(address);
        }
    }
    all
}
