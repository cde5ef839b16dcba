//! Events, arranged in the loops around them.

use std::rc::Rc;

use highwater_math::Atom;

use crate::reference::{Level, Site};
use crate::shape::{Formula, Leaf};

/// The truths of a loop's switches are the bits of one integer.
const MAX_SWITCHES: usize = u128::BITS as usize;

/// A change in the number of live values.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub site: Rc<Site>,
    /// The iterations, within the box of the site's loops, at which it happens.
    pub condition: Formula,
    pub weight: i128,
}

pub(super) enum Node<'e> {
    Loop(Loop<'e>),
    Operation(&'e [Event]),
}

pub(super) struct Loop<'e> {
    pub level: Level,
    /// The leaves inside it that use only outer iterators, unless another leaf uses one too.
    pub switches: Option<Vec<&'e Leaf>>,
    pub body: Vec<Node<'e>>,
}

/// The nodes for `events`, which share their outer `depth` loops.
pub(super) fn build(events: &[Event], depth: usize) -> Vec<Node<'_>> {
    let level = |event: &Event| event.site.loops.get(depth).copied();
    let together = |a: &Event, b: &Event| match (level(a), level(b)) {
        (None, None) => a.site.operation == b.site.operation,
        (a, b) => a.map(|level| level.id) == b.map(|level| level.id),
    };
    let node = |group| match <[Event]>::first(group).and_then(level) {
        Some(level) => {
            let switches = (depth > 0).then(|| switches(group, depth)).flatten();
            Node::Loop(Loop { level, switches, body: build(group, depth + 1) })
        }
        None => Node::Operation(group),
    };
    events.chunk_by(together).map(node).collect()
}

fn switches(events: &[Event], depth: usize) -> Option<Vec<&Leaf>> {
    let (mut found, mut is_separable) = (Vec::new(), true);
    for event in events {
        event.condition.each_leaf(&mut |leaf| {
            let (mut outer, mut inner) = (false, false);
            leaf.form.visit_atoms(&mut |atom| {
                if let Atom::Var(var) = atom {
                    *(if var.0 < depth { &mut outer } else { &mut inner }) = true;
                }
            });
            is_separable &= !(outer && inner);
            if outer && is_separable && !found.contains(&leaf) {
                found.push(leaf);
                is_separable = found.len() <= MAX_SWITCHES;
            }
        });
    }
    is_separable.then_some(found)
}
