//! Objects that are initialised before the kernel runs: globals, statics and constant tables.

use std::collections::HashMap;

use highwater_model::{
    ExprKind, Scope, Site, Span, Statement, StatementKind, Variable, VariableId,
};

use super::expressions::Value;
use super::initializers::Initial;
use super::names::Binding;
use super::objects::{Home, Node, NodeId, Table};
use super::types::{CType, Shape};
use super::{Facts, Lowering, Result, refuse};
use crate::make;
use crate::syntax::Global;
use crate::syntax::ast::{Declaration, Declarator, Storage};
use crate::text::{Kind, Tokens};

/// Larger tables of integers are taken as data.
const MAX_KNOWN_VALUES: u128 = 1 << 20;

impl<'a> Lowering<'_, 'a> {
    /// Makes an object that nothing outside `reach` can name.
    pub(super) fn declare_static(
        &mut self,
        declarator: &Declarator<'a>,
        mut ty: CType,
        mut home: Home,
        reach: Tokens,
    ) -> Result<NodeId> {
        if let Some(initializer) = declarator.initializer {
            if matches!(ty.shape, Shape::Array(_, None)) {
                ty = self.completed_type(ty, &self.outline.initializer(initializer)?)?;
            }
            let is_plain = !matches!(ty.innermost().shape, Shape::Record(_));
            let is_unchanged =
                is_plain && self.usage.changes(declarator.token, ty.rank(), reach).next().is_none();
            home.table = Some(Table { root: self.nodes.len(), initializer, is_unchanged });
        }
        Ok(self.add_node(Node::new(declarator.name, ty, home)))
    }

    /// Whether an initialiser names no object, and so has the same value whenever it runs.
    pub(super) fn is_constant_text(&self, tokens: Tokens) -> bool {
        self.names_in(tokens).all(|name| match self.local(name) {
            Some(binding) => matches!(binding, Binding::Constant(_) | Binding::Type(_)),
            None => match self.outline.globals.get(name) {
                Some(Global::Declared(declaration, _)) => declaration.storage == Storage::Typedef,
                _ => true,
            },
        })
    }

    fn names_in(&self, tokens: Tokens) -> impl Iterator<Item = &'a str> + use<'a> {
        let all = &self.outline.unit.tokens;
        let is_name = |&index: &usize| {
            all[index].kind == Kind::Word
                && !matches!(all[index.saturating_sub(1)].text, "." | "->")
        };
        tokens.range().filter(is_name).map(|index| all[index].text)
    }

    /// Declares a static or a constant table, which is printed from its own text.
    pub(super) fn kept_declarator(
        &mut self,
        declaration: &Declaration<'a>,
        declarator: &Declarator<'a>,
        ty: CType,
        span: Span,
    ) -> Result<()> {
        let name = declarator.name;
        if let Some(known) = self.statics.get(&declarator.token).cloned() {
            self.bind(name, known);
            return Ok(());
        }
        let (before, after) = (
            Tokens { end: declarator.token, ..declarator.tokens },
            Tokens { first: declarator.token + 1, ..declarator.tokens },
        );
        let names: Vec<_> = [declaration.specifiers, after]
            .into_iter()
            .flat_map(|tokens| self.names_in(tokens))
            .collect();
        let is_late = |own: &str| self.outline.first_declared(own) > self.region.tokens.first;
        if names.iter().any(|own| {
            self.local(own).is_some()
                || is_late(own)
                || self.hiding.contains(own)
                || self.frame.tags.iter().any(|(tag, _)| tag == own)
        }) {
            self.obstruct(
                &format!("the declaration of `{name}` uses a name that would not be in scope"),
                span,
            );
        }
        let site = Site::Kept {
            before: format!(
                "{} {}",
                self.kept_text(declaration.specifiers),
                self.kept_text(before)
            ),
            after: self.kept_text(after),
        };
        let scope =
            if declaration.storage == Storage::Static { Scope::Static } else { Scope::Local };
        let mut home =
            Home::new(scope, site, declarator.token, self.span(Tokens::at(declarator.token)));
        (home.set_before, home.attributes) = (true, self.attributes_of(declaration, declarator));
        let is_state = !ty.innermost().is_const;
        let function = self.frame.function.unwrap_or(self.region.function);
        if is_state && !self.callers.is_empty() {
            self.moved_state.push((function.name(), span));
        }
        let node = self.declare_static(declarator, ty, home, function.body)?;
        self.bind(name, Binding::Object(node));
        self.statics.insert(declarator.token, Binding::Object(node));
        for leaf in self.leaves(node, span)? {
            match self.nodes[leaf].ty.shape {
                Shape::Number(..) => {
                    let variable = self.variable(leaf, span)?;
                    self.emit(StatementKind::Declare(variable), span);
                }
                Shape::Pointer(_) => self.open_given_slot(leaf, None, span)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// `tokens` as the user wrote them, if that means the same at the kernel's start.
    fn kept_text(&self, tokens: Tokens) -> String {
        let (unit, region) = (self.outline.unit, self.region.tokens);
        let is_intact = tokens.first < tokens.end
            && region.range().contains(&tokens.first)
            && unit.tokens[tokens.first].is_written
            && unit.tokens[tokens.end - 1].is_written
            && unit.tokens[tokens.first].span.file == unit.tokens[tokens.end - 1].span.file
            && !unit
                .directives
                .iter()
                .any(|(at, text)| region.range().contains(at) && text.starts_with("#undef"));
        let written = is_intact
            .then(|| unit.source(self.span(tokens)))
            .flatten()
            .filter(|text| !text.contains('#'));
        written.map_or_else(|| unit.expanded(tokens), |text| text.replace("\r\n", "\n"))
    }

    /// Whether `node` is a member of a private static that is not known to change.
    pub(super) fn keeps_initial_value(&self, node: NodeId) -> bool {
        let node = &self.nodes[node];
        !node.route.is_empty()
            && !node.ty.is_volatile
            && node.home.scope != Scope::Local
            && !self.hints.changed.contains(&node.key())
            && self.is_private(node.home.token, node.home.scope)
    }

    /// Values that are taken from `tokens` hold only for the present macros in them.
    fn pin_sizes_in(&mut self, tokens: Tokens) {
        let whole = self.span(tokens);
        let text = self.outline.unit.source(whole).unwrap_or_default();
        for size in self
            .done
            .kernel
            .sizes
            .iter_mut()
            .filter(|size| size.compile_time && text.contains(&size.name))
        {
            size.pinned |= size.value.is_some();
        }
    }

    /// Gives `values` to the arrays of integers in a local struct that its initialiser sets to
    /// constants, in the statements from `first` on.
    pub(super) fn note_shapes(&mut self, node: NodeId, declarator: &Declarator<'a>, first: usize) {
        let (Some(initializer), Shape::Record(_)) =
            (declarator.initializer, &self.nodes[node].ty.shape)
        else {
            return;
        };
        let span = self.nodes[node].home.span;
        for leaf in self.leaves(node, span).unwrap_or_default() {
            let member = &self.nodes[leaf];
            let is_shape = member.extents.len() == 1
                && !member.ty.is_volatile
                && !member.ty.is_bit_field
                && member.ty.as_number().is_some_and(|it| it.range().is_some());
            if is_shape
                && !self.hints.changed.contains(&member.key())
                && let Ok(id) = self.variable(leaf, span)
            {
                let (table, variable) = (
                    Table { root: node, initializer, is_unchanged: true },
                    self.done.kernel[id].clone(),
                );
                self.done.kernel[id].values = self.table_values(leaf, &table, &variable);
                self.pin_sizes_in(initializer);
                self.unchanged_members.push((
                    leaf,
                    id,
                    writes_in(&self.out[first..]).get(&id).copied().unwrap_or(0),
                ));
            }
        }
    }

    /// Tells the next pass of the members that were taken as unchanged, and are not.
    pub(super) fn find_changed_members(&mut self) {
        let writes = writes_in(&self.done.kernel.body);
        for &(node, variable, initial) in &self.unchanged_members {
            let is_relied_on = self.done.kernel[variable].values.is_some()
                || self.done.facts[variable.0].suggested.is_some();
            if is_relied_on && writes.get(&variable).is_some_and(|&count| count > initial) {
                self.hints.changed.insert(self.nodes[node].key());
            }
        }
    }

    /// Records what the initialiser says of the variable of leaf `node`.
    pub(super) fn fill_table(
        &mut self,
        node: NodeId,
        table: &Table,
        variable: &mut Variable,
        facts: &mut Facts,
    ) {
        let own = &self.nodes[node];
        variable.constant = own.ty.is_const && !own.ty.is_volatile;
        let is_private = own.home.is_static;
        let is_known = variable.constant
            || self.keeps_initial_value(node)
            || table.is_unchanged
                && !own.ty.is_volatile
                && (is_private || variable.extents.is_empty());
        facts.may_be_control &= !variable.constant;
        if !is_known || variable.ty.range().is_none() {
            return;
        }
        let values = self.table_values(node, table, variable);
        if !self.nodes[node].route.is_empty() {
            self.pin_sizes_in(table.initializer);
        }
        if variable.constant || !variable.extents.is_empty() {
            variable.values = values;
        } else {
            facts.suggested = values.and_then(|values| values.first().copied());
        }
    }

    fn table_values(
        &mut self,
        node: NodeId,
        table: &Table,
        variable: &Variable,
    ) -> Option<Vec<i128>> {
        let extents = variable
            .extents
            .iter()
            .map(|extent| usize::try_from(extent.as_ref()?.constant(&self.done.kernel)?).ok());
        let extents: Vec<_> = extents.collect::<Option<_>>()?;
        let count =
            extents.iter().try_fold(1_u128, |count, &extent| count.checked_mul(extent as u128));
        let mut values = vec![0; count.filter(|&count| count <= MAX_KNOWN_VALUES)? as usize];
        if self.nodes[node].route.is_empty()
            && let Some(listed) =
                self.plain_numbers(table.initializer).filter(|all| all.len() == values.len())
        {
            return listed.into_iter().map(|value| variable.ty.convert(value)).collect();
        }
        let (root, route) = (self.nodes[table.root].ty.clone(), self.nodes[node].route.clone());
        let initializer = self.outline.initializer(table.initializer).ok()?;
        self.in_scope_of(node, |this| {
            for (path, initial) in this.entries(&root, &initializer).ok()? {
                let (mut ty, mut members, mut extents, mut index) =
                    (root.clone(), Vec::new(), extents.iter(), 0);
                for &position in &path {
                    match ty.shape {
                        Shape::Record(id) if this.records[id].is_union => return None,
                        Shape::Record(_) => members.push(position),
                        _ => index = index * extents.next().unwrap_or(&1) + position,
                    }
                    ty = this.part_type(&ty, position);
                }
                if route.starts_with(&members) {
                    let value = match initial {
                        Initial::Character(byte) => byte.into(),
                        Initial::Expr(value) => {
                            this.number(value).ok().and_then(|value| this.evaluate(&value))?
                        }
                    };
                    *values.get_mut(index)? = variable.ty.convert(value)?;
                }
            }
            Some(values)
        })
    }

    /// The items of a list that has only decimal numbers. A network has millions of them.
    fn plain_numbers(&self, tokens: Tokens) -> Option<Vec<i128>> {
        let (mut numbers, mut previous) = (Vec::new(), ["", ""]);
        for token in &self.outline.unit.tokens[tokens.range()] {
            match (previous, token.text) {
                (_, "{" | "}" | ",") | ([_, "{" | ","], "-") => {}
                (_, text) if text.len() > 1 && text.starts_with('0') => return None,
                ([_, "-"], text) => numbers.push(-i128::from(text.parse::<u32>().ok()?)),
                ([_, "{" | ","], text) => numbers.push(text.parse::<u32>().ok()?.into()),
                _ => return None,
            }
            previous = [previous[1], token.text];
        }
        Some(numbers)
    }

    fn evaluate(&self, value: &highwater_model::Expr) -> Option<i128> {
        value.constant(&self.done.kernel)
    }

    /// Runs `read` where the names in the initialiser of `node` have their meaning.
    pub(super) fn in_scope_of<T>(&mut self, node: NodeId, read: impl FnOnce(&mut Self) -> T) -> T {
        let (out, respelled) = (std::mem::take(&mut self.out), self.respelled);
        let result = match self.nodes[node].home.scope {
            Scope::Global => self.in_frame(Default::default(), read),
            _ => read(self),
        };
        (self.out, self.respelled) = (out, respelled);
        result
    }

    /// Gives `values` to a local array of integers that only its initialiser sets.
    pub(super) fn note_unchanged_local(&mut self, node: NodeId, declarator: &Declarator<'a>) {
        let (ty, Some(initializer), Some(function)) =
            (self.nodes[node].ty.clone(), declarator.initializer, self.frame.function)
        else {
            return;
        };
        let is_table = ty.rank() > 0
            && !ty.innermost().is_volatile
            && ty.innermost().as_number().is_some_and(|ty| ty.range().is_some())
            && self.is_constant_text(initializer)
            && self.usage.changes(declarator.token, ty.rank(), function.body).next().is_none();
        let span = self.nodes[node].home.span;
        if let (true, Ok(&[leaf])) = (is_table, self.leaves(node, span).as_deref())
            && let Ok(id) = self.variable(leaf, span)
        {
            let (table, variable) = (
                Table { root: node, initializer, is_unchanged: true },
                self.done.kernel[id].clone(),
            );
            self.done.kernel[id].values = self.table_values(leaf, &table, &variable);
        }
    }

    /// Any of the pointers to objects that `initializer` gives the constant array `node`.
    fn any_pointer_in(
        &mut self,
        node: NodeId,
        root: &CType,
        initializer: &crate::syntax::ast::Initializer<'a>,
    ) -> Result<Option<Value>> {
        let (Shape::Pointer(pointee), span) =
            (self.nodes[node].ty.shape.clone(), self.nodes[node].home.span)
        else {
            return Ok(None);
        };
        let objects = self.in_scope_of(node, |this| {
            let mut objects = Vec::new();
            for (path, initial) in this.entries(root, initializer)? {
                let ty =
                    path.iter().fold(root.clone(), |ty, &position| this.part_type(&ty, position));
                if let (Initial::Expr(value), true) = (initial, ty.matches(&this.nodes[node].ty))
                    && let Value::Pointer(pointer) = this.value(value)?
                {
                    objects.push(pointer.run.base);
                }
            }
            Result::Ok(objects)
        })?;
        if objects.is_empty() {
            return Ok(None);
        }
        self.obstruct("it reads a table of pointers", span);
        let offset = super::veils::unknown_offset(span);
        Ok(Some(Value::Pointer(self.veil(objects, offset, (*pointee).clone()))))
    }

    /// The value that its initialiser gives a pointer from outside the kernel.
    pub(super) fn initial_pointer(&mut self, node: NodeId) -> Result<Option<Value>> {
        let own = self.nodes[node].clone();
        let Some(table) = &own.home.table else { return Ok(None) };
        let initializer = self.outline.initializer(table.initializer)?;
        let root = self.nodes[table.root].ty.clone();
        let span = own.home.span;
        if !own.extents.is_empty()
            && (own.ty.is_const || self.is_scattered(node))
            && let Some(any) = self.any_pointer_in(node, &root, &initializer)?
        {
            return Ok(Some(any));
        }
        let value = self.in_scope_of(node, |this| {
            let entries = this.entries(&root, &initializer)?;
            let found =
                entries.iter().rfind(|(path, _)| *path == own.route || !own.extents.is_empty());
            match found {
                Some((_, Initial::Expr(value))) => this.value(value),
                _ => Ok(Value::Null),
            }
        })?;
        let is_settled = own.extents.is_empty()
            && (own.ty.is_const
                || table.is_unchanged
                || self.keeps_initial_value(node) && !self.hints.moving.contains(&own.key()));
        match (value, &own.ty.shape) {
            (Value::Pointer(pointer), Shape::Pointer(pointee))
                if is_settled && make::is_fixed(&pointer.offset) =>
            {
                Ok(Some(Value::Pointer(self.reinterpret(pointer, (**pointee).clone(), span)?)))
            }
            (function @ Value::Function(_), _) if is_settled => Ok(Some(function)),
            (Value::Pointer(_), _) => refuse(
                format!("where `{}` points when the kernel starts is not known", own.name),
                span,
                "keep an index in its place, or make it a single `const` pointer",
            ),
            _ => Ok(None),
        }
    }
}

/// How many expressions of `body` may write each variable.
fn writes_in(body: &[Statement]) -> HashMap<VariableId, usize> {
    let mut counts = HashMap::new();
    make::each_expr(body, &mut |part| {
        let written = part.place().filter(|_| {
            !matches!(part.kind, ExprKind::Load(_) | ExprKind::Address { writable: false, .. })
        });
        written.into_iter().for_each(|place| *counts.entry(place.variable).or_default() += 1);
    });
    counts
}
