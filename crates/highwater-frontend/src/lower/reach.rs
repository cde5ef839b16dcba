//! What a function with no body can reach through the pointers that it is given.

use std::collections::HashSet;

use highwater_model::{Diagnostic, Expr, ExprKind, Site, Span};

use super::expressions::Value;
use super::objects::{NodeId, Object};
use super::types::Shape;
use super::{Lowering, Result, refuse};

/// Beyond so many pointers in a row, or so many variables, the structs are taken to be linked.
const MAX_POINTER_DEPTH: usize = 3;
const MAX_VARIABLES: usize = 1000;

const HELP: &str = "include the file that defines it";

/// What the arguments of one call reach.
#[derive(Default)]
pub struct Reach {
    /// The address of each variable, for the present argument.
    pub addresses: Vec<Expr>,
    /// The objects, each with whether it may be written.
    objects: Vec<(NodeId, bool)>,
    /// The kernel's own pointers that the call may set.
    settable: Vec<NodeId>,
}

impl Lowering<'_, '_> {
    /// Adds what a callee can reach through `start`.
    pub(super) fn reach(
        &mut self,
        start: NodeId,
        subscripts: &[Expr],
        writable: bool,
        span: Span,
        reach: &mut Reach,
    ) -> Result<()> {
        let (mut pending, mut seen) = (vec![(start, writable, 0)], HashSet::new());
        while let Some((node, writable, depth)) = pending.pop() {
            if !seen.insert((node, writable)) {
                continue;
            } else if let Some((_, objects)) = self.veils.iter().find(|it| it.0 == node) {
                pending.extend(objects.iter().map(|&object| (object, writable, depth)));
                continue;
            } else if self.hints.named_links.is_none()
                && (depth > MAX_POINTER_DEPTH || reach.addresses.len() > MAX_VARIABLES)
            {
                self.hints.named_links = Some(HashSet::new());
                return Ok(());
            }
            reach.objects.push((node, writable));
            let first = pending.len();
            for leaf in self.leaves(node, span)? {
                let whole = Object::Stored(
                    leaf,
                    if node == start && depth == 0 { subscripts.to_vec() } else { Vec::new() },
                );
                match self.nodes[leaf].ty.shape.clone() {
                    Shape::Number(..) => {
                        let (place, ty) = (self.place(whole, span)?, self.platform.pointer_type());
                        let writable = writable && !self.nodes[leaf].ty.is_const;
                        reach.addresses.push(Expr::new(
                            ExprKind::Address { place, writable },
                            ty,
                            span,
                        ));
                    }
                    Shape::Pointer(pointee) => {
                        if writable
                            && depth == 0
                            && self.nodes[leaf].home.site == Site::Inside
                            && !self.nodes[leaf].ty.is_const
                        {
                            reach.settable.push(leaf);
                        }
                        let targets = self.targets(leaf, whole, span)?.into_iter();
                        pending.extend(targets.map(|(target, is_open)| {
                            (target, is_open && !pointee.is_const, depth + 1)
                        }));
                    }
                    _ => {}
                }
            }
            pending[first..].reverse();
        }
        Ok(())
    }

    /// The objects that the pointer `leaf` may lead a callee to, each with whether it may be written.
    fn targets(
        &mut self,
        leaf: NodeId,
        pointer: Object,
        span: Span,
    ) -> Result<Vec<(NodeId, bool)>> {
        let node = &self.nodes[leaf];
        let is_unnamed = self.hints.named_links.as_ref().is_some_and(|named| {
            node.slot.is_none() && node.home.table.is_none() && !named.contains(&node.key())
        });
        if is_unnamed {
            let message = "a function with no body gets linked structs, of which only those that the kernel uses are counted";
            self.warn(Diagnostic::new(message, span).with_help(HELP));
            return Ok(Vec::new());
        } else if let Some(known) = self.set_by_callees.get(&leaf) {
            let aimed = self.aimed_objects(leaf).into_iter().map(|object| (object, true));
            return Ok(known.iter().copied().chain(aimed).collect());
        } else if self.is_unset_pointer(&pointer) {
            return Ok(Vec::new());
        }
        let Object::Stored(_, subscripts) = pointer else { return Ok(Vec::new()) };
        Ok(match self.slot_value(leaf, subscripts, span)? {
            Value::Pointer(inner) => vec![(inner.run.base, true)],
            _ => Vec::new(),
        })
    }

    /// After a call, each pointer that it may have set leads later calls to all that it reached.
    pub(super) fn end_reach(&mut self, reach: Reach, span: Span) -> Result<()> {
        for leaf in reach.settable {
            let known = self.set_by_callees.entry(leaf).or_default();
            let (before, is_new) = (known.len(), |it: &&(NodeId, bool)| !known.contains(it));
            let added = Vec::from_iter(reach.objects.iter().filter(is_new).copied());
            known.extend(added);
            // An earlier call in the loop would reach those in the next iteration.
            if self.loops > 0 && before > 0 && known.len() > before {
                return refuse(
                    "a function with no body may set a pointer here, in a loop",
                    span,
                    HELP,
                );
            } else if self.loops > 0 {
                self.hints.set_in_loops.insert(self.nodes[leaf].key());
            }
        }
        Ok(())
    }

    /// Notes that the kernel's own text reads the pointer `node`, and refuses if a call may have set it.
    pub(super) fn read_link(&mut self, node: NodeId, span: Span) -> Result<()> {
        self.name_link(node);
        let is_hinted = !self.hints.set_in_loops.is_empty()
            && self.hints.set_in_loops.contains(&self.nodes[node].key());
        if is_hinted || self.set_by_callees.contains_key(&node) {
            let message =
                format!("a function with no body may set the pointer `{}`", self.nodes[node].name);
            return refuse(message, span, HELP);
        }
        Ok(())
    }

    /// Notes that the kernel's own text uses the pointer `node`.
    pub(super) fn name_link(&mut self, node: NodeId) {
        if let Some(named) = &mut self.hints.named_links {
            named.insert(self.nodes[node].key());
        }
    }
}
