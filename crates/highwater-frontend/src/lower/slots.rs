//! Pointer variables. Which array each one points into is followed through the text, and only its
//! offset is left for run time.

use std::collections::{BTreeMap, BTreeSet};

use highwater_model::{BinaryOp, Diagnostic, Expr, ExprKind, Scope, Site, Span, Type, VariableId};

use super::expressions::Value;
use super::objects::{NodeId, Object};
use super::pointer_arrays::cursor_name;
use super::pointers::{Pointer, Run};
use super::types::{CType, Shape};
use super::veils::unknown;
use super::{Fault, Lowering, Result, invalid, refuse};
use crate::make::{self, OFFSET};

/// How many subscripts may lead to the array that a moving pointer points into.
const MAX_PREFIX: usize = 4;

#[derive(Clone)]
pub enum Slot {
    /// It is given one value, or none yet.
    Fixed(Option<Value>),
    Moving(Scalars),
    /// A set-up function has given it this value, and the kernel has not used it yet.
    SetUp(Value),
}

/// The run-time state of a pointer that is assigned.
#[derive(Clone)]
pub struct Scalars {
    offset: VariableId,
    /// The number of its [`Aim`].
    choice: VariableId,
    prefix: Vec<VariableId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aim {
    Null,
    Into(Run),
}

/// What each moving pointer may point into at some place in the text.
#[derive(Clone, Default, PartialEq)]
pub struct Aims {
    pub each: BTreeMap<NodeId, BTreeSet<Aim>>,
    pub is_unreachable: bool,
}

impl Aims {
    pub fn merge(&mut self, other: Self) {
        if self.is_unreachable {
            *self = other;
        } else if !other.is_unreachable {
            for (node, aims) in other.each {
                self.each.entry(node).or_default().extend(aims);
            }
        }
    }
}

impl Aim {
    fn number(self) -> i128 {
        match self {
            Self::Null => -1,
            Self::Into(run) => (run.base * 16 + run.depth) as i128,
        }
    }
}

impl<'a> Lowering<'_, 'a> {
    /// Makes a pointer of the kernel's own, with no value yet.
    pub(super) fn open_slot(&mut self, node: NodeId, span: Span) {
        let own = &self.nodes[node];
        let slot = if self.holds_functions(node) && self.hints.moving.contains(&own.key())
            || self.hints.handles.contains(&own.key())
        {
            self.unknown_function(node, span)
        } else if self.hints.moving.contains(&own.key()) && own.extents.is_empty() {
            let name =
                own.name.clone() + if own.home.site == Site::Inside { "" } else { "_offset" };
            let (token, lane) = (own.home.token, own.home.lane);
            let offset = self.temporary(&name, OFFSET, span);
            (self.done.facts[offset.0].token, self.done.facts[offset.0].lane) = (token, lane);
            let choice = self.temporary(&format!("{name}_array"), Type::INT, span);
            let prefix = (0..MAX_PREFIX)
                .map(|_| self.temporary(&format!("{name}_row"), OFFSET, span))
                .collect();
            Slot::Moving(Scalars { offset, choice, prefix })
        } else {
            Slot::Fixed(None)
        };
        self.nodes[node].slot = Some(slot);
    }

    /// Makes a pointer that has a value when the kernel starts, and `extent` elements behind it.
    pub(super) fn open_given_slot(
        &mut self,
        node: NodeId,
        extent: Option<Expr>,
        span: Span,
    ) -> Result<()> {
        let given = match self.nodes[node].slot.take() {
            Some(Slot::SetUp(value)) => {
                self.check_at_run_time(node, &value, span);
                Some(value)
            }
            _ => self.initial_pointer(node)?,
        };
        let value = match given {
            Some(value) => value,
            None => match self.pooled_value(node, span)? {
                Some(any) => any,
                None => self.callers_array(node, extent, span),
            },
        };
        if !self.hints.moving.contains(&self.nodes[node].key())
            || !self.nodes[node].extents.is_empty()
        {
            self.nodes[node].slot = Some(Slot::Fixed(Some(value)));
            return Ok(());
        }
        // Its offset is set before all else, wherever its first use is.
        let (start, ()) = self.collect(|this| {
            this.open_slot(node, span);
            this.write_slot(node, value, true, span)
        })?;
        self.done.kernel.body.extend(start);
        self.given_aims.each.extend(self.aims.each.remove_entry(&node));
        Ok(())
    }

    pub(super) fn callers_array(
        &mut self,
        node: NodeId,
        extent: Option<Expr>,
        span: Span,
    ) -> Value {
        let pointer = &self.nodes[node];
        let Shape::Pointer(pointee) = pointer.ty.shape.clone() else { return Value::Void };
        let is_foreign = !pointer.home.span.is_known()
            || matches!(pointee.shape, Shape::Unread(_) | Shape::Function(..));
        if let (true, [text]) = (is_foreign, &pointer.path[..]) {
            return Value::Foreign(Expr::new(
                ExprKind::Literal(text.as_str().into()),
                self.platform.pointer_type(),
                span,
            ));
        }
        if pointer.is_callers && self.holds_functions(node) {
            self.obstruct("it reads an array of pointers to functions", span);
            return self.foreign_by_name(node, span);
        }
        let flag = format!("{}{}", pointer.name, "[]".repeat(pointer.extents.len() + 1));
        // Messages ask for the length of an array of structs by the name of a member.
        let names_a_member = |name: &str| {
            let member = name
                .strip_prefix(&pointer.name)
                .and_then(|it| it.strip_prefix('.')?.strip_suffix("[]"));
            pointer.extents.is_empty() && member.is_some_and(|it| !it.contains('['))
        };
        let given =
            self.options.params.iter().rfind(|(name, _)| *name == flag || names_a_member(name));
        self.done.used_params.extend(given.map(|(name, _)| name.clone()));
        let extent = given.map(|(_, length)| make::int(*length, OFFSET, span)).or(extent);
        let is_cursor = matches!(pointee.shape, Shape::Pointer(_))
            && self.hints.cursors.contains(&pointer.key());
        let name = if is_cursor { cursor_name(&pointer.name) } else { pointer.name.clone() };
        let is_single = (is_cursor || matches!(pointee.shape, Shape::Record(_)))
            && extent.is_none()
            && !self.hints.indexed.contains(&(pointer.home.token, name.clone()));
        let ty = if is_single { (*pointee).clone() } else { (*pointee).clone().array_of(extent) };
        let mut reached = pointer.with_type(ty);
        (reached.is_behind_arrow, reached.is_callers) = (is_single, true);
        if is_single && is_cursor {
            (reached.path, reached.name) = (vec![name.clone()], name);
        }
        let home = std::rc::Rc::make_mut(&mut reached.home);
        (home.set_before, home.table, home.suggested) = (true, None, None);
        (home.pointer, home.record, home.is_private) = (Some(pointer.name.clone()), None, false);
        let is_per_thread = home.attributes.is_per_thread();
        home.attributes = Default::default();
        home.attributes.is_threadprivate = is_per_thread;
        home.visible_after |= home.scope != Scope::Local;
        home.site =
            if matches!(home.site, Site::Kept { .. }) { home.site.clone() } else { Site::Shared };
        let run = Run { base: self.add_node(reached), depth: usize::from(!is_single) };
        let offset = make::int(0, Type::INT, span);
        Value::Pointer(Pointer { run, prefix: Vec::new(), offset, pointee: (*pointee).clone() })
    }

    fn holds_functions(&self, node: NodeId) -> bool {
        matches!(self.pointee(node).shape, Shape::Function(..))
    }

    /// The pointer `node` as a value of which only the name is known.
    fn foreign_by_name(&self, node: NodeId, span: Span) -> Value {
        let text = ExprKind::Literal(self.nodes[node].name.as_str().into());
        Value::Foreign(Expr::new(text, self.platform.pointer_type(), span))
    }

    /// The slot of a pointer to functions, or of a handle, that is assigned.
    fn unknown_function(&self, node: NodeId, span: Span) -> Slot {
        Slot::Fixed(Some(match self.hints.redirected.contains(&self.nodes[node].key()) {
            true => Value::Void,
            false => self.foreign_by_name(node, span),
        }))
    }

    /// Sets a pointer that is only passed on and tested. No memory that is counted may hide behind it.
    fn write_handle(&mut self, node: NodeId, value: Value, span: Span) -> Result<()> {
        let is_counted = match &value {
            Value::Pointer(pointer) => !matches!(
                self.nodes[pointer.run.base].ty.innermost().shape,
                Shape::Void | Shape::Unread(_)
            ),
            other => !matches!(other, Value::Null | Value::Number(_) | Value::Foreign(_)),
        };
        if is_counted {
            return unknown_target(span);
        }
        self.obstruct("it sets a pointer that is not followed", span);
        self.discard(value);
        self.nodes[node].slot = Some(self.unknown_function(node, span));
        Ok(())
    }

    /// Whether `run` is a struct of the caller's or a member, in which no pointer has an offset.
    fn is_single_struct(&self, run: Run) -> bool {
        let node = &self.nodes[run.base];
        matches!(node.ty.shape, Shape::Record(_))
            && (node.is_behind_arrow || !node.route.is_empty())
    }

    /// The scalars that say where the pointer `node` has moved.
    pub(super) fn offset_scalars(&self, node: NodeId) -> Vec<VariableId> {
        match &self.nodes[node].slot {
            Some(Slot::Moving(it)) => [&[it.offset, it.choice], &it.prefix[..]].concat(),
            _ => Vec::new(),
        }
    }

    pub(super) fn pointee(&self, node: NodeId) -> CType {
        match &self.nodes[node].ty.shape {
            Shape::Pointer(pointee) => (**pointee).clone(),
            _ => Shape::Void.into(),
        }
    }

    pub(super) fn aims_of(&self, node: NodeId) -> BTreeSet<Aim> {
        self.aims.each.get(&node).or(self.given_aims.each.get(&node)).cloned().unwrap_or_default()
    }

    pub(super) fn is_unset_pointer(&self, object: &Object) -> bool {
        let Object::Stored(node, _) = *object else { return false };
        match self.nodes[node].slot {
            Some(Slot::Fixed(None)) => self.aims_of(node).is_empty(),
            Some(Slot::Moving(_)) => self.aims_of(node).is_empty(),
            _ => false,
        }
    }

    /// The value of a pointer that holds an intermediate result.
    pub(super) fn single_aim(&mut self, node: NodeId, span: Span) -> Result<Value> {
        match self.read_slot(node, Vec::new(), span) {
            Err(Fault::Ambiguous(_)) => Ok(Value::Several(node)),
            other => other,
        }
    }

    pub(super) fn read_slot(
        &mut self,
        node: NodeId,
        subscripts: Vec<Expr>,
        span: Span,
    ) -> Result<Value> {
        self.read_link(node, span)?;
        self.slot_value(node, subscripts, span)
    }

    /// The objects that the kernel's own text may have pointed `node` into.
    pub(super) fn aimed_objects(&self, node: NodeId) -> Vec<NodeId> {
        let mut aims = self.aims_of(node);
        if let Some(Slot::Fixed(Some(Value::Pointer(pointer)))) = &self.nodes[node].slot {
            aims.insert(Aim::Into(pointer.run));
        }
        let object = |aim| if let Aim::Into(run) = aim { Some(run.base) } else { None };
        aims.into_iter().filter_map(object).collect()
    }

    /// The value of the pointer `node`, whoever reads it.
    pub(super) fn slot_value(
        &mut self,
        node: NodeId,
        subscripts: Vec<Expr>,
        span: Span,
    ) -> Result<Value> {
        if matches!(self.nodes[node].slot, None | Some(Slot::SetUp(_))) {
            self.open_given_slot(node, None, span)?;
        }
        if self.is_scattered(node) && !self.holds_functions(node) {
            return self.read_among_pointers(node, subscripts, span);
        }
        let name = self.nodes[node].name.clone();
        let unset = || {
            refuse(
                format!("the pointer `{name}` is read before it is set"),
                span,
                "point it at an array first",
            )
        };
        match self.nodes[node].slot.clone() {
            Some(Slot::Fixed(Some(Value::Pointer(mut pointer)))) => {
                let reached = &self.nodes[pointer.run.base];
                let is_own = reached.is_callers && reached.key() == self.nodes[node].key();
                self.respelled += usize::from(!is_own);
                // `void *` may have been settled since.
                pointer.run.depth = pointer.run.depth.min(reached.ty.rank());
                if self.is_pooled(&pointer) {
                    pointer.offset = unknown(OFFSET, subscripts, span);
                } else if !subscripts.is_empty() {
                    pointer.prefix = subscripts;
                }
                Ok(Value::Pointer(pointer))
            }
            Some(Slot::Fixed(Some(value))) => {
                self.respelled += 1;
                subscripts.into_iter().for_each(|index| self.discard(Value::Number(index)));
                Ok(value)
            }
            Some(Slot::Moving(scalars)) => {
                self.respelled += 1;
                match self.aims_of(node).into_iter().collect::<Vec<_>>()[..] {
                    [] => unset(),
                    [Aim::Null] => Ok(Value::Null),
                    [Aim::Into(run)] => {
                        let rank = self.nodes[run.base].extents.len();
                        let prefix = scalars
                            .prefix
                            .iter()
                            .take(rank)
                            .map(|&row| self.load(row, span))
                            .collect();
                        let offset = match self.is_single_struct(run) {
                            true => make::int(0, OFFSET, span),
                            false => self.load(scalars.offset, span),
                        };
                        let pointee = self.pointee(node);
                        Ok(Value::Pointer(Pointer { run, prefix, offset, pointee }))
                    }
                    _ => Err(Fault::Ambiguous(node)),
                }
            }
            _ => {
                // An assignment may come later in a loop.
                self.hints.moving.insert(self.nodes[node].key());
                unset()
            }
        }
    }

    pub(super) fn write_slot(
        &mut self,
        node: NodeId,
        value: Value,
        is_first: bool,
        span: Span,
    ) -> Result<()> {
        self.name_link(node);
        if self.stores.is_some()
            && self.nodes[node].home.scope == Scope::Global
            && self.nodes[node].extents.is_empty()
        {
            let value = self.pointer_value(value, node, span)?;
            self.store_in_set_up(node, value, span);
            return Ok(());
        }
        if self.nodes[node].home.table.is_some() && !self.nodes[node].extents.is_empty() {
            self.hints.scattered.insert(self.nodes[node].key());
        }
        if matches!(self.nodes[node].slot, None | Some(Slot::SetUp(_))) {
            self.open_given_slot(node, None, span)?;
        }
        let own = &self.nodes[node];
        let is_repeated = !is_first || !own.extents.is_empty();
        if self.holds_functions(node) && (is_repeated || self.hints.moving.contains(&own.key())) {
            let has_body =
                matches!(&value, Value::Function(name) if self.outline.function(name).is_some());
            if has_body || matches!(value, Value::Void) {
                self.hints.redirected.insert(own.key());
            }
            self.hints.moving.insert(own.key());
            self.obstruct("it sets a pointer to a function", span);
            self.nodes[node].slot = Some(self.unknown_function(node, span));
            return Ok(());
        }
        if self.hints.handles.contains(&own.key()) {
            return self.write_handle(node, value, span);
        } else if !own.extents.is_empty() {
            return self.write_in_array(node, value, span);
        }
        if own.home.visible_after && !is_first {
            self.leaks_pointer = true;
            self.obstruct("it sets a pointer that outlives it", span);
        }
        if let Value::Several(source) = value {
            self.hints.moving.insert(self.nodes[node].key());
            return self.for_each_aim(span, &mut |this| {
                let value = this.read_slot(source, Vec::new(), span)?;
                this.write_slot(node, value, is_first, span)
            });
        }
        let value = self.pointer_value(value, node, span)?;
        let Some(Slot::Moving(scalars)) = self.nodes[node].slot.clone() else {
            if !is_first {
                self.hints.moving.insert(self.nodes[node].key());
            }
            let value = self.frozen(value, node);
            self.nodes[node].slot = Some(Slot::Fixed(Some(value)));
            return Ok(());
        };
        let aim = match value {
            Value::Null => {
                self.store(scalars.offset, make::int(0, OFFSET, span), span);
                Aim::Null
            }
            Value::Pointer(pointer) if pointer.prefix.len() <= MAX_PREFIX => {
                if self.is_single_struct(pointer.run) && make::as_int(&pointer.offset) != Some(0) {
                    self.index_single(pointer.run.base, pointer.offset.clone(), span)?;
                }
                self.store(scalars.offset, pointer.offset, span);
                scalars
                    .prefix
                    .iter()
                    .zip(pointer.prefix)
                    .for_each(|(&row, index)| self.store(row, index, span));
                Aim::Into(pointer.run)
            }
            other => {
                self.hints
                    .handles
                    .extend(matches!(other, Value::Foreign(_)).then(|| self.nodes[node].key()));
                return unknown_target(span);
            }
        };
        if self.aims_of(node) != BTreeSet::from([aim]) {
            self.store(scalars.choice, make::int(aim.number(), Type::INT, span), span);
        }
        self.aims.each.insert(node, BTreeSet::from([aim]));
        Ok(())
    }

    /// `value`, converted to the type of the pointer `node`.
    pub(super) fn pointer_value(
        &mut self,
        value: Value,
        node: NodeId,
        span: Span,
    ) -> Result<Value> {
        let pointee = self.pointee(node);
        match value {
            Value::Pointer(pointer) => {
                Ok(Value::Pointer(self.reinterpret(pointer, pointee, span)?))
            }
            Value::Number(zero) if zero.constant(&self.done.kernel) == Some(0) => Ok(Value::Null),
            Value::Allocation(allocation) => self.allocate(allocation, node, pointee, span),
            Value::Foreign(call) if !make::is_fixed(&call) && self.holds_functions(node) => {
                self.obstruct("it gets a pointer to a function", span);
                self.discard(Value::Foreign(call));
                Ok(self.foreign_by_name(node, span))
            }
            Value::Foreign(call) if !make::is_fixed(&call) => {
                self.returned_memory(call, node, span)
            }
            Value::Void if self.holds_functions(node) => Ok(value),
            Value::Null | Value::Function(_) | Value::Foreign(_) => Ok(value),
            _ => invalid("this is no pointer", span),
        }
    }

    /// `value`, so that later assignments do not change it.
    fn frozen(&mut self, value: Value, node: NodeId) -> Value {
        let Value::Pointer(mut pointer) = value else { return value };
        let name = self.nodes[node].name.clone();
        for part in pointer.prefix.iter_mut().chain([&mut pointer.offset]) {
            if !make::is_fixed(part) {
                *part = self.snapshot(&name, make::convert(part.clone(), OFFSET));
            }
        }
        Value::Pointer(pointer)
    }

    /// Forgets the pointers that the kernel itself declared from node `first` on.
    pub(super) fn forget_locals_from(&mut self, first: NodeId) {
        self.aims.each.retain(|node, _| *node < first || self.given_aims.each.contains_key(node));
        for aims in self.aims.each.values_mut() {
            let is_gone = |run: &Run| {
                run.base >= first
                    && self.nodes[run.base].home.site == Site::Inside
                    && self.nodes[run.base].home.first_node >= first
            };
            aims.retain(|aim| !matches!(aim, Aim::Into(run) if is_gone(run)));
        }
    }

    /// Where the pointers aim now, with those that still have their value from outside.
    pub(super) fn present_aims(&self) -> Aims {
        self.completed(self.aims.clone())
    }

    fn completed(&self, mut aims: Aims) -> Aims {
        for (node, given) in &self.given_aims.each {
            aims.each.entry(*node).or_insert_with(|| given.clone());
        }
        aims
    }

    /// Joins the present path through the text with one on which the pointers had `other` aims.
    pub(super) fn join(&mut self, other: Aims) {
        self.aims = self.present_aims();
        self.aims.merge(self.completed(other));
    }

    /// Runs `lower`, and where it reads a pointer with several aims, runs it once for each.
    pub(super) fn for_each_aim(
        &mut self,
        span: Span,
        lower: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.split_aims(span, &mut Vec::new(), lower)
    }

    fn split_aims(
        &mut self,
        span: Span,
        decided: &mut Vec<NodeId>,
        lower: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.spend(span)?;
        let (before, length) = (self.aims.clone(), self.out.len());
        let node = match lower(self) {
            Err(Fault::Ambiguous(node)) => node,
            other => return other,
        };
        self.out.truncate(length);
        self.aims = before.clone();
        let aims = self.aims_of(node);
        let (Some(Slot::Moving(scalars)), false, true) =
            (self.nodes[node].slot.clone(), decided.contains(&node), aims.len() > 1)
        else {
            let message = format!(
                "which array `{}` points into changes within this statement",
                self.nodes[node].name
            );
            return Err(Diagnostic::new(message, span)
                .with_help("choose the array in a statement of its own")
                .into());
        };
        decided.push(node);
        let (mut after, mut chain) = (Aims { is_unreachable: true, ..Aims::default() }, Vec::new());
        for (position, aim) in aims.into_iter().rev().enumerate() {
            self.aims = before.clone();
            self.aims.each.insert(node, BTreeSet::from([aim]));
            let arm = match self.collect(|this| this.split_aims(span, decided, lower)) {
                // A valid program never gets here with a null pointer.
                Err(Fault::NullAccess(_)) => Vec::new(),
                other => other?.0,
            };
            self.join(after);
            after = self.aims.clone();
            let is_chosen =
                make::binary_with(BinaryOp::Equal, self.load(scalars.choice, span), aim.number());
            chain =
                if position == 0 { arm } else { vec![make::branch(is_chosen, arm, chain, span)] };
        }
        decided.pop();
        self.out.extend(chain);
        Ok(())
    }

    /// What `object` holds.
    pub(super) fn read(&mut self, object: Object, span: Span) -> Result<Value> {
        match (self.object_type(&object).shape, object) {
            (Shape::Array(..), array) => Ok(Value::Pointer(self.decay(array, span)?)),
            (Shape::Pointer(_), Object::Stored(node, subscripts)) => {
                self.read_slot(node, subscripts, span)
            }
            (Shape::Pointer(pointee), Object::Punned(at, _)) if self.behind_veil(&at).is_some() => {
                self.pointer_in_veil(&at, &pointee, span)
            }
            (Shape::Record(_), record) => Ok(Value::Record(record)),
            (_, Object::Stored(node, _)) if self.held_addresses.contains_key(&node) => {
                Ok(Value::Address(self.held_addresses[&node].clone()))
            }
            (_, number) => self.read_number(number, span).map(Value::Number),
        }
    }
}

pub(super) fn unknown_target<T>(span: Span) -> Result<T> {
    refuse(
        "what this pointer points at is not known",
        span,
        "declare the memory as an array, or pass it to the kernel as a parameter",
    )
}
