//! Lists and trees of the caller's.
//!
//! Where a loop follows links, all the caller's structs of that type are one array, a *pool*, and
//! each pointer to one may be null or point at any of them. The figures are then upper bounds.

use std::collections::HashSet;

use highwater_model::Span;

use super::expressions::Value;
use super::objects::NodeId;
use super::pointers::Pointer;
use super::types::{CType, Shape};
use super::veils::unknown_offset;
use super::{Lowering, Result, refuse};

/// How many members may lead to a pointer: in a loop, to a struct that links to its like, and elsewhere.
const MAX_ROUTE: [usize; 2] = [5, 12];

impl Lowering<'_, '_> {
    /// The struct that the pointer `node` points at.
    fn linked_record(&self, node: NodeId) -> Option<usize> {
        let Shape::Pointer(pointee) = &self.nodes[node].ty.shape else { return None };
        if let Shape::Record(id) = pointee.shape { Some(id) } else { None }
    }

    /// Whether the members of `ty`, and the pointers among them, lead to the struct `record`.
    fn leads_to(&self, ty: &CType, record: usize, seen: &mut HashSet<usize>) -> bool {
        match &ty.shape {
            Shape::Pointer(inner) | Shape::Array(inner, _) => self.leads_to(inner, record, seen),
            Shape::Record(id) if !seen.insert(*id) => *id == record,
            Shape::Record(id) => self.records[*id]
                .members
                .iter()
                .any(|(_, member)| self.leads_to(member, record, seen)),
            _ => false,
        }
    }

    /// The value of the pointer `node` from outside the kernel, if that is into a pool.
    pub(super) fn pooled_value(&mut self, node: NodeId, span: Span) -> Result<Option<Value>> {
        let (record, steps) = (self.linked_record(node), self.nodes[node].route.len());
        if let Some(record) =
            record.filter(|&id| self.hints.linked.contains(&self.records[id].token))
        {
            if !self.pools.contains_key(&record) {
                let mut first = self.nodes[node].clone();
                (first.path, first.extents, first.route) =
                    (vec![first.name.clone()], Vec::new(), Vec::new());
                self.hints.indexed.insert(first.key());
                self.obstruct("it follows links between structs", span);
                let first = self.add_node(first);
                let Value::Pointer(pool) = self.callers_array(first, None, span) else {
                    return Ok(None);
                };
                self.pools.insert(record, Pointer { offset: unknown_offset(span), ..pool });
            }
            return Ok(self.pools.get(&record).cloned().map(Value::Pointer));
        }
        let is_followed = self.loops > 0 && steps > MAX_ROUTE[0] && self.is_link(node);
        self.hints.linked.extend(record.filter(|_| is_followed).map(|id| self.records[id].token));
        if !is_followed && steps <= MAX_ROUTE[1] {
            return Ok(None);
        }
        let list = self.nodes[node].name.split(['-', '.']).next().unwrap_or_default();
        let message =
            format!("the structs that are linked from `{list}` are not followed this far");
        refuse(message, span, "keep them in an array, and link them by indices")
    }

    pub(super) fn is_pooled(&self, pointer: &Pointer) -> bool {
        self.pools.values().any(|pool| pool.run.base == pointer.run.base)
    }

    /// Whether the pointer `node` is to a struct that links to its like.
    pub(super) fn is_link(&self, node: NodeId) -> bool {
        self.linked_record(node)
            .is_some_and(|id| self.leads_to(&self.nodes[node].ty, id, &mut HashSet::new()))
    }

    /// Stores `value` in an array of links, which may point anywhere in their pool already.
    pub(super) fn relink(&mut self, node: NodeId, value: &Value, span: Span) -> Result<()> {
        let record = self.linked_record(node);
        self.hints.linked.extend(record.map(|id| self.records[id].token));
        match (record.and_then(|id| self.pools.get(&id)), value) {
            (Some(_), Value::Null) => Ok(()),
            (Some(pool), Value::Pointer(pointer)) if pointer.run == pool.run => Ok(()),
            _ => refuse(
                format!(
                    "`{}` is linked to a struct that is not the caller's",
                    self.nodes[node].name
                ),
                span,
                "keep the structs in an array, and link them by indices",
            ),
        }
    }
}
