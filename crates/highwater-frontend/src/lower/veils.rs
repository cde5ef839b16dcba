//! Memory that is reached in a way that is not followed element by element.
//!
//! A *veil* is an array of bytes that stands for some objects. Pointers move through it as through
//! any array, and each access may touch all of those objects. The figures are then upper bounds,
//! and the kernel is not printed.

use highwater_model::{BinaryOp, Diagnostic, Expr, ExprKind, Place, Site, Span, Type};

use super::expressions::Value;
use super::objects::{Node, NodeId, Object};
use super::pointers::{Pointer, Run};
use super::slots::unknown_target;
use super::types::{CType, Shape};
use super::{Lowering, Result, invalid, refuse};
use crate::make;

/// A mask up to this tests an alignment, and leaves nothing of the address.
const MAX_ALIGNMENT: i128 = 4096;

/// A number that depends on `arguments` in a way that is not followed.
pub fn unknown(ty: Type, arguments: Vec<Expr>, span: Span) -> Expr {
    let pure = ty != Type::Void;
    Expr::new(ExprKind::Call { function: "highwater_unknown".into(), arguments, pure }, ty, span)
}

pub fn unknown_offset(span: Span) -> Expr {
    unknown(make::OFFSET, Vec::new(), span)
}

impl Lowering<'_, '_> {
    /// The objects that `pointer` stands for, if it points into a veil.
    pub(super) fn behind_veil(&self, pointer: &Pointer) -> Option<&[NodeId]> {
        self.veils.iter().find(|it| it.0 == pointer.run.base).map(|it| &it.1[..])
    }

    /// A pointer to a `pointee` at `offset` bytes into one of `objects`.
    pub(super) fn veil(
        &mut self,
        mut objects: Vec<NodeId>,
        offset: Expr,
        pointee: CType,
    ) -> Pointer {
        let inner = |object: &NodeId| {
            self.veils.iter().find(|it| it.0 == *object).map_or(vec![*object], |it| it.1.clone())
        };
        objects = objects.iter().flat_map(inner).collect();
        objects.sort_unstable();
        objects.dedup();
        let base =
            self.veils.iter().find(|it| it.1 == objects).map(|it| it.0).unwrap_or_else(|| {
                let bytes = CType::number(Type::Int { bits: 8, signed: false }).array_of(None);
                let mut node = self.nodes[objects[0]].with_type(bytes);
                (node.extents, node.is_callers, node.is_behind_arrow) = (Vec::new(), false, false);
                let base = self.add_node(node);
                self.veils.push((base, objects));
                base
            });
        Pointer { run: Run { base, depth: 1 }, prefix: Vec::new(), offset, pointee }
    }

    /// `pointer`, or the same into a veil if its type does not go with the elements of its array.
    pub(super) fn veiled_if_foreign(&mut self, pointer: Pointer, span: Span) -> Result<Pointer> {
        let Err(fault) = self.stride(&pointer, span) else { return Ok(pointer) };
        let (part, whole) = (self.parts(pointer.run).0, &self.nodes[pointer.run.base]);
        // From a member, code may go on to the struct around it, or past a last array of one.
        let is_enclosed = whole.route.is_empty()
            || matches!(&whole.ty.shape, Shape::Array(_, extent)
                if extent.as_ref().is_none_or(|it| it.constant(&self.done.kernel) > Some(1)))
            || whole.is_behind_arrow;
        let is_typed = |ty: &CType| !matches!(ty.innermost().shape, Shape::Void | Shape::Unread(_));
        if !(is_enclosed && is_typed(&whole.ty) && is_typed(&pointer.pointee)) {
            self.hints.open_ended.extend((!is_enclosed).then(|| whole.key()));
            return Err(fault);
        }
        let message = format!(
            "`{}` is accessed through a pointer to another type, so all of it counts as used there",
            whole.name
        );
        self.warn(
            Diagnostic::new(message, span)
                .with_help("for exact figures, access it with its own type"),
        );
        self.obstruct("it accesses an object through a pointer to another type", span);
        let offset = match self.bytes_of(&self.nodes[part].ty) {
            Some(bytes) => {
                make::multiply_offsets(pointer.offset, make::int(bytes, make::OFFSET, span))
            }
            None => unknown_offset(span),
        };
        Ok(self.veil(vec![pointer.run.base], offset, pointer.pointee))
    }

    /// `pointer`, which is into a veil, as one to a `pointee`. A struct that lies past the end of
    /// one from outside the kernel is a further such object.
    pub(super) fn recast_in_veil(&mut self, pointer: Pointer, pointee: CType) -> Pointer {
        let Some(offset) = self.offset_past_the_struct(&pointer) else {
            return Pointer { pointee, ..pointer };
        };
        let (Shape::Record(_), Some(&[first])) = (&pointee.shape, self.behind_veil(&pointer))
        else {
            return Pointer { pointee, ..pointer };
        };
        let name = format!("{}_at_{offset}", self.nodes[first].name);
        let known = self.nodes.iter().position(|it| it.name == name && it.ty.matches(&pointee));
        let base = known.unwrap_or_else(|| {
            let mut node = self.nodes[first].with_type(pointee.clone());
            node.name = name;
            self.add_node(node)
        });
        let offset = make::int(0, Type::INT, pointer.offset.span);
        Pointer { run: Run { base, depth: 0 }, prefix: Vec::new(), offset, pointee }
    }

    fn offset_past_the_struct(&self, pointer: &Pointer) -> Option<i128> {
        let &[object] = self.behind_veil(pointer)? else { return None };
        let (node, offset) = (&self.nodes[object], pointer.offset.constant(&self.done.kernel)?);
        (node.is_behind_arrow && offset >= self.bytes_of(&node.ty)?).then_some(offset)
    }

    /// The addresses of all numbers that an access through `pointer` may touch, and its offset.
    pub(super) fn under_veil(
        &mut self,
        pointer: &Pointer,
        writable: bool,
        span: Span,
    ) -> Result<Vec<Expr>> {
        if self.offset_past_the_struct(pointer).is_some() {
            return unknown_target(span);
        }
        let mut operands = vec![pointer.offset.clone()];
        for object in self.behind_veil(pointer).unwrap_or_default().to_vec() {
            for leaf in self.leaves(object, span)? {
                if self.nodes[leaf].ty.as_number().is_some() {
                    let place = Place::new(self.variable(leaf, span)?, Vec::new(), span);
                    let writable = writable && !self.nodes[leaf].ty.is_const;
                    let address = ExprKind::Address { place, writable };
                    operands.push(Expr::new(address, self.platform.pointer_type(), span));
                }
            }
        }
        Ok(operands)
    }

    /// The member at `position` of the struct `record`, which is at `first` in a veil.
    pub(super) fn member_in_veil(
        &mut self,
        first: Pointer,
        record: usize,
        position: usize,
        span: Span,
    ) -> Result<Object> {
        let pointee = self.records[record].members[position].1.clone();
        let offset = make::add_offsets(first.offset, unknown_offset(span));
        self.dereference(Pointer { offset, pointee, ..first }, span)
    }

    /// `left op right`, where one of them is an address that is held as an integer.
    pub(super) fn on_addresses(
        &mut self,
        op: BinaryOp,
        left: Value,
        right: Value,
        span: Span,
    ) -> Result<Value> {
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Remainder, Subtract};
        let is_small = |it: &Expr| {
            it.constant(&self.done.kernel).is_some_and(|it| (0..=MAX_ALIGNMENT).contains(&it))
        };
        let number = |operands| Ok(Value::Number(unknown(make::OFFSET, operands, span)));
        match (op, left, right) {
            (BitAnd | Remainder, Value::Address(_), Value::Number(mask)) if is_small(&mask) => {
                number(Vec::new())
            }
            (Subtract, Value::Address(_), Value::Address(_)) => number(Vec::new()),
            (_, left, right) if op.is_comparison() => {
                [left, right].into_iter().for_each(|side| self.discard(side));
                number(Vec::new())
            }
            (BitOr | BitXor, Value::Address(first), Value::Address(second)) => {
                Ok(Value::Address([first, second].concat()))
            }
            (
                Add | Subtract | BitAnd | BitOr,
                Value::Address(objects),
                other @ Value::Number(_),
            )
            | (Add | BitAnd | BitOr, other @ Value::Number(_), Value::Address(objects)) => {
                self.discard(other);
                Ok(Value::Address(objects))
            }
            _ => address_as_number(span),
        }
    }

    /// Gives the integer `node` an address in one of `objects`. Only a local can hold one, since
    /// whoever else reads it could reach them unseen.
    pub(super) fn hold_address(
        &mut self,
        node: NodeId,
        objects: Vec<NodeId>,
        span: Span,
    ) -> Result<()> {
        let (holder, known) = (&self.nodes[node], self.held_addresses.get(&node));
        let is_local = holder.home.site == Site::Inside
            && holder.extents.is_empty()
            && holder.route.is_empty()
            && !holder.home.visible_after
            && !holder.home.set_before;
        // In a loop, text that is already read could see the new address.
        let is_news = known.is_none_or(|known| objects.iter().any(|it| !known.contains(it)));
        if !is_local || is_news && self.loops > 0 && holder.home.blocks != self.open_blocks {
            return address_as_number(span);
        }
        let holder = self.variable(node, span)?;
        self.store(holder, unknown(self.done.kernel[holder].ty, Vec::new(), span), span);
        self.held_addresses.entry(node).or_default().extend(objects);
        Ok(())
    }

    /// The member of type `ty` of a union whose members have no common unit, such as bit-fields.
    pub(super) fn member_of_veiled_union(
        &mut self,
        union: NodeId,
        subscripts: Vec<Expr>,
        ty: CType,
        span: Span,
    ) -> Result<Object> {
        let name = &self.nodes[union].name;
        let message = format!(
            "values pass between the members of the union `{name}`, so all of them count as used"
        );
        self.warn(
            Diagnostic::new(message, span)
                .with_help("for exact figures, convert with casts or with shifts"),
        );
        self.obstruct("it reads a union as another of its members", span);
        let pointer = self.veil(vec![union], unknown(make::OFFSET, subscripts, span), ty);
        self.dereference(pointer, span)
    }

    /// The pointer to `pointee` that comes of an address in one of `objects`.
    pub(super) fn pointer_from_address(
        &mut self,
        objects: Vec<NodeId>,
        pointee: &CType,
        span: Span,
    ) -> Result<Value> {
        // Nothing says how far the memory behind a pointer to one struct goes on.
        let is_open =
            |node: &Node| node.is_behind_arrow || matches!(node.ty.innermost().shape, Shape::Void);
        if objects.iter().any(|&it| is_open(&self.nodes[it])) {
            return unknown_target(span);
        }
        Ok(Value::Pointer(self.veil(objects, unknown_offset(span), pointee.clone())))
    }

    /// Any of the pointers that the structs behind `at` hold, as one to a `pointee`.
    pub(super) fn pointer_in_veil(
        &mut self,
        at: &Pointer,
        pointee: &CType,
        span: Span,
    ) -> Result<Value> {
        let mut targets = Vec::new();
        for object in self.behind_veil(at).unwrap_or_default().to_vec() {
            // Bytes of the caller's may hold any address.
            if !matches!(self.nodes[object].ty.innermost().shape, Shape::Record(_))
                || self.nodes[object].is_callers
            {
                return unknown_target(span);
            }
            for leaf in self.leaves(object, span)? {
                if matches!(self.nodes[leaf].ty.shape, Shape::Pointer(_)) {
                    match self.read_slot(leaf, Vec::new(), span)? {
                        Value::Pointer(pointer) => targets.push(pointer.run.base),
                        Value::Null => {}
                        _ => return unknown_target(span),
                    }
                }
            }
        }
        if targets.is_empty() {
            return unknown_target(span);
        }
        let offset = unknown(make::OFFSET, vec![at.offset.clone()], span);
        Ok(Value::Pointer(self.veil(targets, offset, pointee.clone())))
    }

    pub(super) fn read_in_veil(&mut self, at: &Pointer, seen: &CType, span: Span) -> Result<Expr> {
        match seen.shape {
            Shape::Number(ty, _) => Ok(unknown(ty, self.under_veil(at, false, span)?, span)),
            Shape::Pointer(_) => unknown_target(span),
            _ => invalid("this has no numeric value", span),
        }
    }
}

pub fn address_as_number<T>(span: Span) -> Result<T> {
    refuse("an address is used as a number", span, "compute with indices, and not with addresses")
}
