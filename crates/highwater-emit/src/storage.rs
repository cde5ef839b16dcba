//! Where data lives: what a kernel takes of static memory and of the stack.

use std::collections::{BTreeMap, BTreeSet};

use highwater_model::{
    BlockId, Diagnostic, ExprKind, Kernel, Scope, Site, Statement, StatementKind, Variable,
    VariableId,
};

use crate::names;
use crate::scopes::{Object, Usage};

/// What a rewrite may add to the stack, beyond what it takes off.
const STACK_ALLOWANCE: u128 = 1 << 10;

/// The bytes of the data that a kernel declares or names, without what its caller passes in,
/// constant tables and loop counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// In static memory.
    pub static_bytes: u128,
    /// On one thread's stack at its deepest, or `None` if that depends on a size with no value.
    pub stack_bytes: Option<u128>,
}

/// The memory of one declaration.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub bytes: Option<u128>,
    /// The blocks around it, outermost first, or `None` if it is static.
    pub blocks: Option<Vec<usize>>,
    /// The variables in it, if they may be made static.
    pub movable: Vec<VariableId>,
}

impl Allocation {
    /// That of `id` where the user declares it, if it is the kernel's to count.
    fn as_written(kernel: &Kernel, id: VariableId) -> Option<Self> {
        let variable = &kernel[id];
        let declaration = variable.declaration.as_ref()?;
        let bytes = bytes(kernel, id).map(|bytes| bytes.saturating_add(declaration.padding.into()));
        let bytes = declaration.overlay.as_ref().map(|it| it.counted_bytes.into()).or(bytes);
        let blocks = (variable.scope == Scope::Local).then(|| declaration.blocks.clone());
        (variable.scope != Scope::Parameter && !variable.constant).then_some(Self {
            bytes,
            blocks,
            movable: Vec::new(),
        })
    }
}

pub(crate) fn bytes(kernel: &Kernel, id: VariableId) -> Option<u128> {
    Some(kernel.declared_elements(id)?.saturating_mul(kernel[id].ty.bytes().into()))
}

/// Whether the compiler knows the extents of `variable`, as static storage needs.
pub(crate) fn has_constant_extents(kernel: &Kernel, variable: &Variable) -> bool {
    variable.extents.iter().all(|extent| {
        extent.as_ref().is_some_and(|extent| {
            !extent.any(&mut |part| match part.kind {
                ExprKind::Size(size) => !kernel[size].compile_time,
                ExprKind::Control(_) | ExprKind::Load(_) => true,
                _ => false,
            })
        })
    })
}

/// The most bytes of known size that are on the stack at once.
fn stack_depth(allocations: &[Allocation]) -> u128 {
    let mut by_block: BTreeMap<&[usize], u128> = BTreeMap::new();
    for Allocation { bytes, blocks, .. } in allocations {
        if let Some(blocks) = blocks {
            let total = by_block.entry(blocks).or_default();
            *total = total.saturating_add(bytes.unwrap_or(0));
        }
    }
    let depth = |blocks: &&[usize]| {
        let around = (0..=blocks.len()).filter_map(|length| by_block.get(&blocks[..length]));
        around.fold(0_u128, |sum, bytes| sum.saturating_add(*bytes))
    };
    by_block.keys().map(depth).max().unwrap_or(0)
}

impl Footprint {
    /// That of a kernel as it was read.
    pub fn as_written(kernel: &Kernel) -> Self {
        Self::of(&Baseline::new(kernel, kernel).before)
    }

    pub(crate) fn of(allocations: &[Allocation]) -> Self {
        let (automatic, fixed): (Vec<_>, Vec<_>) =
            allocations.iter().partition(|allocation| allocation.blocks.is_some());
        let is_known = automatic.iter().all(|allocation| allocation.bytes.is_some());
        Self {
            static_bytes: fixed.iter().filter_map(|it| it.bytes).fold(0, u128::saturating_add),
            stack_bytes: is_known.then(|| stack_depth(allocations)),
        }
    }
}

/// What the user's text takes, before a rewrite and of what is left of it after.
pub(crate) struct Baseline {
    pub before: Vec<Allocation>,
    /// The declarations outside the kernel's text that stay.
    left: Vec<Allocation>,
}

impl Baseline {
    pub fn new(original: &Kernel, kernel: &Kernel) -> Self {
        let usage = Usage::of(kernel);
        let key = |variable: &Variable| {
            (variable.span, variable.declaration.as_ref().map(|it| it.path.clone()))
        };
        let mut gone = BTreeSet::new();
        for (id, variable) in kernel.each_variable() {
            if !(names::is_declared_outside(variable)
                && usage.accessed.contains(&Object::Variable(id)))
            {
                gone.insert(key(variable));
            }
        }
        let stays = |variable: &Variable| {
            variable.declaration.as_ref().is_some_and(|declaration| match declaration.site {
                Site::Shared if !declaration.is_private => true,
                Site::Shared | Site::Exclusive { .. } => !gone.contains(&key(variable)),
                _ => false,
            })
        };
        let (mut before, mut left) = (Vec::new(), Vec::new());
        for (id, variable) in original.each_variable() {
            let Some(allocation) = Allocation::as_written(original, id) else { continue };
            let blocks = allocation.blocks.as_ref().map(|_| Vec::new());
            left.extend(stays(variable).then(|| Allocation { blocks, ..allocation.clone() }));
            before.push(allocation);
        }
        // What a preamble declares.
        let known: BTreeSet<_> = original.variables.iter().map(key).collect();
        let is_new = |it: &Variable| {
            it.is_static() && names::is_declared_outside(it) && !known.contains(&key(it))
        };
        let new = kernel.each_variable().filter(|(_, variable)| is_new(variable));
        left.extend(new.filter_map(|(id, _)| Allocation::as_written(kernel, id)));
        Self { before, left }
    }

    /// All that the rewritten kernel takes, if its text declares `printed`.
    pub fn with(&self, printed: impl IntoIterator<Item = Allocation>) -> Vec<Allocation> {
        self.left.iter().cloned().chain(printed).collect()
    }

    /// The bytes that `after` adds to the stack, if that is more than the allowance.
    pub fn excess(&self, after: &[Allocation]) -> Option<u128> {
        let added = stack_depth(after).saturating_sub(stack_depth(&self.before));
        (added > STACK_ALLOWANCE).then_some(added)
    }

    /// The variables to make static, largest first, so that the stack keeps to its allowance.
    pub fn overflow(&self, mut after: Vec<Allocation>) -> BTreeSet<VariableId> {
        let mut moved = BTreeSet::new();
        let is_movable = |it: &&mut Allocation| it.blocks.is_some() && !it.movable.is_empty();
        let fixed: Vec<_> = after.iter().filter(|it| it.movable.is_empty()).cloned().collect();
        // What must stay on the stack is no reason to move small things off it.
        let limit = stack_depth(&self.before).max(stack_depth(&fixed)) + STACK_ALLOWANCE;
        while stack_depth(&after) > limit
            && let Some(largest) = after.iter_mut().filter(is_movable).max_by_key(|it| it.bytes)
        {
            largest.blocks = None;
            moved.extend(&largest.movable);
        }
        moved
    }
}

/// Says that `moved` are static although nothing in the user's text was.
pub(crate) fn warn_of_static(kernel: &Kernel, moved: &BTreeSet<VariableId>) -> Option<Diagnostic> {
    let names: Vec<_> = moved.iter().map(|&id| format!("`{}`", kernel[id].name)).collect();
    let verb = if names.len() == 1 { "is" } else { "are" };
    let message = format!("{} {verb} static, to keep the stack from growing", names.join(", "));
    let help = "only one thread at a time may run the rewritten kernel";
    Some(Diagnostic::new(message, kernel[*moved.first()?].span).with_help(help))
}

/// `kernel` with a block around the life of each local array that ends before another starts, so
/// that the two can share the stack as they did in the functions or blocks that declared them.
pub(crate) fn with_blocks(kernel: &Kernel) -> Kernel {
    let mut next_block = 0;
    kernel.walk(|statement| {
        if let StatementKind::Block(id, _) = statement.kind {
            next_block = next_block.max(id.0.checked_add(1).unwrap_or(0));
        }
    });
    let mut enclosed = kernel.clone();
    enclose(kernel, &mut enclosed.body, &mut next_block);
    enclosed
}

fn enclose(kernel: &Kernel, body: &mut Vec<Statement>, next_block: &mut usize) {
    let declared = |statement: &Statement| match statement.kind {
        StatementKind::Declare(id) => Some(id),
        _ => None,
    };
    let is_array = |id: &VariableId| !kernel[*id].extents.is_empty();
    let mut last_use = BTreeMap::new();
    for (position, statement) in body.iter().enumerate() {
        statement.walk_expressions(&mut |part| {
            last_use.extend(part.place().map(|place| (place.variable, position)));
        });
        statement.walk(&mut |inner| {
            let named =
                inner.pragma.iter().flat_map(|it| &it.clauses).flat_map(|it| it.variables());
            // A pragma stays with the statement after it.
            let end = (position..body.len()).find(|&at| body[at].pragma.is_none());
            last_use.extend(named.map(|id| (id, end.unwrap_or(body.len()))));
        });
    }
    let outlasts = |id: VariableId| {
        let mut result = kernel.surroundings.result.iter();
        kernel[id].visible_after
            || result.any(|it| it.any(&mut |part| part.place().is_some_and(|it| it.variable == id)))
    };
    let (mut spans, mut start) = (Vec::new(), 0);
    while start < body.len() {
        let (mut end, mut at) = (start, start);
        while declared(&body[start]).is_some_and(|id| is_array(&id)) && at <= end && at < body.len()
        {
            let last =
                |id| if outlasts(id) { Some(body.len()) } else { last_use.get(&id).copied() };
            end = end.max(declared(&body[at]).and_then(last).unwrap_or(end));
            at += 1;
        }
        // One that spans the whole list gains nothing, but those inside it may.
        let is_useful = start < end && end < body.len() && end - start + 1 < body.len();
        spans.extend(is_useful.then_some(start..=end));
        start = if is_useful { end + 1 } else { start + 1 };
    }
    for span in spans.into_iter().rev() {
        let (start, inner): (_, Vec<_>) = (*span.start(), body.drain(span).collect());
        let block = StatementKind::Block(BlockId(*next_block), inner);
        body.insert(start, Statement::new(block, Default::default()));
        *next_block += 1;
    }
    for inner in body.iter_mut().flat_map(Statement::bodies_mut) {
        enclose(kernel, inner, next_block);
    }
}
