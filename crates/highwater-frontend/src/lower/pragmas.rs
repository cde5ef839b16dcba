//! Looks up the names in a pragma, and finds what a directive does to those that it leaves out.

use std::collections::BTreeSet;

use highwater_model::pragma::{Clause, Family, Meaning, Operand, Pragma, Word};
use highwater_model::{
    Diagnostic, Expr, ExprKind, Scope, Site, Span, Statement, StatementKind, Type, VariableId,
};

use super::expressions::Value;
use super::names::Binding;
use super::objects::{NodeId, Object};
use super::slots::Slot;
use super::types::Shape;
use super::{Jump, Lowering};
use crate::text::Tokens;
use crate::{make, pragmas};

/// `HLS` directives that, outside a loop, are about the function that holds them.
const FUNCTION_DIRECTIVES: [&str; 4] = ["interface", "function_instantiate", "top", "inline"];

impl<'a> Lowering<'_, 'a> {
    /// Emits the pragma at `token`, which stands before the statement at `subject`.
    pub(super) fn pragma(&mut self, token: usize, subject: Span) {
        let unit = self.outline.unit;
        let (text, span) = (unit.tokens[token].text, unit.tokens[token].span);
        if matches!(text, "scop" | "endscop") {
            return;
        }
        let expanded = unit.pragmas.get(&token).map_or(text, String::as_str);
        let mut pragma = Pragma::parse(expanded);
        pragma.subject = subject;
        let is_in_loop = self.frame.targets.iter().any(|target| target.jump == Jump::Break);
        let is_for_function = FUNCTION_DIRECTIVES.contains(&pragma.directive())
            || !is_in_loop && pragma.clause("variable").is_none();
        pragma.is_stale =
            !self.callers.is_empty() && pragma.family == Family::Hls && is_for_function;
        if pragma.is_dataflow() {
            self.warn(
                Diagnostic::new("`#pragma HLS dataflow` lets tasks overlap, so sequential figures are not safe buffer sizes", span)
                    .with_help("the figures are bounds for any overlap within one call; a tool that overlaps calls doubles each channel"),
            );
        }
        let mut earlier = unit.tokens[self.region.function.body.first + 1..].iter();
        let opens_function = self.callers.is_empty()
            && earlier
                .by_ref()
                .take(token - self.region.function.body.first.min(token))
                .all(|it| it.kind == crate::text::Kind::Directive);
        if pragma.sets_arithmetic() && !opens_function {
            self.obstruct("this pragma holds for one block, which would not be kept", span);
        }
        let mut values = Vec::new();
        for clause in &mut pragma.clauses {
            self.bind_clause(clause, span, &mut values);
        }
        for id in pragma.variables_in(&["reduction", "in_reduction", "copyprivate"]) {
            self.done.facts[id.0].may_be_control = false;
        }
        self.out.extend(pragmas::carrier(values, span));
        let mut statement = pragma.into_statement(span);
        // A helper's macros may have changed since.
        statement.kind =
            StatementKind::Pragma(if self.callers.is_empty() { text } else { expanded }.to_owned());
        self.out.push(statement);
    }

    /// What `name` means here, if it is declared.
    fn binding_of(&mut self, name: &str, span: Span) -> Option<Binding> {
        let local = self.frame.scopes.iter().rev().find_map(|scope| scope.get_key_value(name));
        let known = local
            .map(|it| *it.0)
            .or_else(|| self.outline.globals.get_key_value(name).map(|it| *it.0))?;
        self.lookup(known, span).ok()
    }

    fn bind_clause(&mut self, clause: &mut Clause, span: Span, values: &mut Vec<Expr>) {
        let (is_about_sharing, must_name) = (clause.is_about_sharing(), clause.name == "variable");
        for item in &mut clause.items {
            let is_object = item.get(1).is_none_or(|next| matches!(&*next.text, "[" | "." | "->"));
            match self.binding_of(&item[0].text.clone(), span).filter(|_| is_object) {
                Some(Binding::Object(node)) => self.bind_object(node, item, is_about_sharing, span),
                None if must_name => item[0].meaning = Meaning::Lost,
                _ => {}
            }
            item.iter_mut().for_each(|word| self.bind_value(word, span, values));
        }
        clause.closing.iter_mut().for_each(|word| self.bind_value(word, span, values));
    }

    /// Gives the first word of `item` the parts of `node`, or of what it points at.
    fn bind_object(
        &mut self,
        mut node: NodeId,
        item: &mut Vec<Word>,
        is_about_sharing: bool,
        span: Span,
    ) {
        let mut is_outer = self.is_outer(node);
        // The members of a local struct have names of their own.
        while let ([name, dot, member, ..], false) = (&item[..], is_outer)
            && dot.text == "."
            && let Ok(Object::Stored(inner, _)) =
                self.member(Object::Stored(node, Vec::new()), &member.text, span)
        {
            let joined = Word::new(format!("{}.{}", name.text, member.text), Meaning::Name);
            item.splice(..3, [joined]);
            node = inner;
        }
        let is_pointer = matches!(self.nodes[node].ty.shape, Shape::Pointer(_));
        if is_pointer && is_about_sharing {
            let parts = self.offset_scalars(node).into_iter().map(Operand::Variable).collect();
            item[0].meaning = Meaning::Object { parts, is_outer, is_pointer };
            return;
        }
        if is_pointer {
            let Some(whole) = self.whole_pointee(node, span) else {
                item[0].meaning = Meaning::Lost;
                return;
            };
            is_outer &= self.nodes[whole].key() == self.nodes[node].key();
            node = whole;
        }
        let has_members = item.iter().any(|word| matches!(&*word.text, "." | "->"));
        item[0].meaning = match has_members && !is_outer {
            true => Meaning::Lost,
            false => {
                Meaning::Object { parts: self.parts_of(node, span), is_outer, is_pointer: false }
            }
        };
    }

    fn bind_value(&mut self, word: &mut Word, span: Span, values: &mut Vec<Expr>) {
        if word.meaning != Meaning::Name {
            return;
        }
        let is_in_sight = self.local(&word.text).is_none() && !self.is_hidden(&word.text);
        let value = match self.binding_of(&word.text.clone(), span) {
            Some(Binding::Constant(constant)) if !is_in_sight => Some(constant),
            Some(Binding::Object(node)) if self.nodes[node].ty.as_number().is_some() => {
                self.read_number(Object::Stored(node, Vec::new()), span).ok()
            }
            Some(Binding::Object(node)) if self.is_outer(node) => {
                let reached = self.whole_pointee(node, span).unwrap_or(node);
                let parts = self.parts_of(reached, span);
                word.meaning = Meaning::Object { parts, is_outer: true, is_pointer: false };
                return;
            }
            Some(Binding::Object(_)) => None,
            _ => return,
        };
        word.meaning = if value.is_some() {
            Meaning::Value(make::int(0, Type::INT, span))
        } else {
            Meaning::Lost
        };
        values.extend(value);
    }

    /// Whether the text around the kernel declares `node` under its own name.
    fn is_outer(&self, node: NodeId) -> bool {
        let node = &self.nodes[node];
        matches!(node.home.site, Site::Shared | Site::Exclusive { .. }) && node.path[0] == node.name
    }

    fn parts_of(&mut self, node: NodeId, span: Span) -> Vec<Operand> {
        let leaves = self.leaves(node, span).unwrap_or_default();
        leaves
            .into_iter()
            .filter_map(|leaf| self.variable(leaf, span).ok())
            .map(Operand::Variable)
            .collect()
    }

    /// The object that the pointer `node` always points at the start of, with the same shape.
    fn whole_pointee(&mut self, node: NodeId, span: Span) -> Option<NodeId> {
        let read = self.collect(|this| this.read(Object::Stored(node, Vec::new()), span));
        let Ok((_, Value::Pointer(pointer))) = read else { return None };
        let base = &self.nodes[pointer.run.base];
        let is_alike = match &base.ty.shape {
            Shape::Array(element, _) => element.matches(&pointer.pointee),
            _ => base.is_callers,
        };
        let is_own = base.is_callers && base.key() == self.nodes[node].key();
        let is_at_start = pointer.prefix.is_empty() && make::as_int(&pointer.offset) == Some(0);
        (is_own || is_alike && is_at_start).then_some(pointer.run.base)
    }

    /// Completes the directive at `position` of the output, whose statement was written at
    /// `tokens` and has been emitted from `first` on.
    pub(super) fn close_construct(&mut self, position: usize, first: usize, tokens: Tokens) {
        let Some(mut pragma) = self.out.get_mut(position).and_then(|it| it.pragma.take()) else {
            return;
        };
        let span = self.out[position].span;
        let (used, written) = outer_variables(self.out.get(first..).unwrap_or_default());
        let is_named = |this: &Self, id: VariableId| {
            let token = this.done.facts[id.0].token;
            let name = this.usage.text(token);
            let binding = this.local(name).or_else(|| this.globals.get(name));
            !this.usage.uses(name, tokens).is_empty()
                && matches!(binding, Some(Binding::Object(node)) if this.nodes[*node].home.token == token)
        };
        let objects = used.into_iter().filter(|id| self.done.facts[id.0].pointer.is_none());
        let objects = objects.filter(|&id| !self.done.kernel[id].attributes.is_per_thread());
        let (named, reached): (Vec<_>, Vec<_>) = objects.partition(|&id| is_named(self, id));

        let default = |word: &str| pragma.clause("default").is_some_and(|it| it.has_word(word));
        let copies_all = default("firstprivate") || default("private");
        let copies_automatic = pragma.has(&["task", "taskloop"]) && !default("shared");
        let listed: Vec<_> = pragma.clauses.iter().flat_map(Clause::variables).collect();
        let is_copied = |id: &&VariableId| {
            let is_automatic = !self.done.kernel[**id].is_static();
            !listed.contains(id) && (copies_all || copies_automatic && is_automatic)
        };
        pragma.copied = named.iter().filter(is_copied).copied().collect();
        // What a pointer reached is now named, and must not be copied for that.
        let now_named: Vec<_> =
            reached.iter().filter(is_copied).map(|&id| Operand::Variable(id)).collect();
        if !now_named.is_empty() {
            let mut shared = Clause::listing("shared", [String::new()]);
            shared.items[0][0].meaning =
                Meaning::Object { parts: now_named, is_outer: false, is_pointer: false };
            pragma.clauses.push(shared);
        }
        let is_offloaded = pragma.has(&["target"]) || pragma.family == Family::OpenAcc;
        let private = pragma.private_variables();
        let twice = private.iter().find(|&&id| self.has_other_route(id, tokens));
        if let Some(&id) =
            twice.or(reached.iter().find(|&&id| is_offloaded && !listed.contains(&id)))
        {
            let name = &self.done.kernel[id].name;
            let what = format!(
                "this directive copies `{name}`, which a pointer or a function also reaches"
            );
            self.obstruct(&what, span);
        }
        if pragma.has(&["atomic"]) {
            written.iter().for_each(|id| self.done.facts[id.0].may_be_control = false);
        }
        self.note_shared_integers(&pragma, &written, tokens, span);
        self.out[position].pragma = Some(pragma);
    }

    /// Whether the statement at `tokens` reaches the original of `id`, through an older pointer or
    /// in a function that it calls.
    fn has_other_route(&self, id: VariableId, tokens: Tokens) -> bool {
        let token = self.done.facts[id.0].token;
        let is_used = |name: &str| !self.usage.uses(name, tokens).is_empty();
        let mut bindings = self.frame.scopes.iter().flatten();
        let by_pointer = bindings.any(|(name, binding)| {
            matches!(binding, Binding::Object(node)
                if matches!(&self.nodes[*node].slot, Some(Slot::Fixed(Some(Value::Pointer(to))))
                    if self.nodes[to.run.base].home.token == token && !self.nodes[to.run.base].is_callers))
                && is_used(name)
        });
        let mut called = self
            .inlined
            .iter()
            .filter(|name| is_used(name))
            .filter_map(|name| self.outline.function(name));
        by_pointer
            || self.done.kernel[id].scope == Scope::Global
                && called.any(|it| !self.usage.uses(self.usage.text(token), it.body).is_empty())
    }

    /// Remembers the integers that a team's threads all write. The search for races sees only
    /// data, and these may turn out to be control.
    fn note_shared_integers(
        &mut self,
        pragma: &Pragma,
        written: &BTreeSet<VariableId>,
        tokens: Tokens,
        span: Span,
    ) {
        let headers = self.usage.uses("for", tokens).iter().take(if pragma.frees_a_loop() {
            pragma.collapsed_loops()
        } else {
            0
        });
        let iterators: Vec<_> = headers.map(|&keyword| self.usage.text(keyword + 2)).collect();
        let is_guarded =
            pragma.has(&["single", "master", "masked", "critical", "atomic", "sections"]);
        let private = pragma.private_variables();
        for &id in written {
            let is_iterator = iterators.contains(&self.usage.text(self.done.facts[id.0].token));
            if is_guarded || is_iterator || private.contains(&id) {
                self.unshared.insert(id);
            }
        }
        if pragma.family == Family::OpenMp && pragma.has(&["parallel"]) {
            let unshared = std::mem::take(&mut self.unshared);
            self.done.shared_scalars.extend(written.difference(&unshared).map(|&id| (id, span)));
        }
    }
}

/// The variables that `body` uses and does not declare, and those of them that it writes.
fn outer_variables(body: &[Statement]) -> (BTreeSet<VariableId>, BTreeSet<VariableId>) {
    let (mut used, mut written) = (BTreeSet::new(), BTreeSet::new());
    make::each_expr(body, &mut |part| {
        let variable = part.place().map(|place| place.variable);
        used.extend(variable);
        written.extend(variable.filter(|_| !matches!(part.kind, ExprKind::Load(_))));
    });
    for statement in body {
        statement.walk(&mut |inner| {
            if let StatementKind::Declare(id) = inner.kind {
                used.remove(&id);
                written.remove(&id);
            }
        });
    }
    (used, written)
}
