//! Arrays in which the kernel stores pointers. Which element holds which is not followed.

use highwater_model::{Expr, Site, Span};

use super::expressions::Value;
use super::objects::NodeId;
use super::slots::{Aim, unknown_target};
use super::veils::unknown;
use super::{Fault, Lowering, Result};
use crate::make::OFFSET;

impl Lowering<'_, '_> {
    /// Stores `value` in some element of an array of pointers, whose other aims stay.
    fn write_among_pointers(&mut self, node: NodeId, value: Value, span: Span) -> Result<()> {
        self.obstruct("it stores pointers in an array", span);
        let mut aims = self.aims_of(node);
        match value {
            Value::Null => aims.insert(Aim::Null),
            Value::Pointer(pointer) => aims.insert(Aim::Into(pointer.run)),
            _ => return unknown_target(span),
        };
        self.aims.each.insert(node, aims);
        Ok(())
    }

    /// Stores `value` in an element of the array of pointers `node`.
    pub(super) fn write_in_array(&mut self, node: NodeId, value: Value, span: Span) -> Result<()> {
        if let Value::Several(source) = value {
            return self.for_each_aim(span, &mut |this| {
                let value = this.read_slot(source, Vec::new(), span)?;
                this.write_in_array(node, value, span)
            });
        }
        let value = self.pointer_value(value, node, span)?;
        let array = &self.nodes[node];
        self.leaks_pointer |= array.home.site != Site::Inside;
        if self.is_scattered(node) {
            self.write_among_pointers(node, value, span)
        } else if self.is_link(node) {
            self.relink(node, &value, span)
        } else {
            // The next pass takes it as a single pointer if it can, and else as any that is stored.
            let may_be_single =
                array.is_callers && array.route.is_empty() && matches!(array.extents[..], [None]);
            let is_indexed =
                self.hints.indexed.contains(&(array.home.token, cursor_name(&array.name)));
            let hints = if may_be_single && !is_indexed {
                &mut self.hints.cursors
            } else {
                &mut self.hints.scattered
            };
            hints.insert(array.key());
            Err(Fault::Reported)
        }
    }

    /// Any element of such an array of pointers.
    pub(super) fn read_among_pointers(
        &mut self,
        node: NodeId,
        at: Vec<Expr>,
        span: Span,
    ) -> Result<Value> {
        let objects = self.aimed_objects(node);
        if objects.is_empty() {
            return Ok(Value::Null);
        }
        Ok(Value::Pointer(self.veil(objects, unknown(OFFSET, at, span), self.pointee(node))))
    }

    /// Whether `node` is an array of pointers of which each may be any that is stored in it.
    pub(super) fn is_scattered(&self, node: NodeId) -> bool {
        let node = &self.nodes[node];
        !node.extents.is_empty()
            && (node.home.site == Site::Inside || self.hints.scattered.contains(&node.key()))
    }
}

/// The name of the one pointer that the caller's `pointer` points at.
pub fn cursor_name(pointer: &str) -> String {
    format!("(*{pointer})")
}
