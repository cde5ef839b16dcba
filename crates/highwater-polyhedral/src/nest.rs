//! An affine view whose loops all count upwards by one, so that time is lexicographic order.
//!
//! A point in time is the sizes that stay names, then one *counter* for each enclosing loop.

use highwater_math::{Affine, Var};
use highwater_model::affine::{self, Access, AffineKernel, Condition};
use highwater_model::{ControlId, Iteration, Kernel, Span, VariableId};

use crate::Result;

/// Nodes are numbered in source order, each loop before its body.
pub(crate) type NodeId = usize;
pub(crate) type ScopeId = usize;

pub(crate) struct Nest {
    pub parameters: usize,
    pub scopes: Vec<Scope>,
    pub nodes: Vec<Node>,
    /// For each variable, the operations that access it, in order.
    pub users: Vec<Vec<NodeId>>,
    /// For each variable, the number of its subscripts.
    pub ranks: Vec<usize>,
}

/// The times at which the inside of a loop or a guard runs: those of `parent` that meet
/// `condition`.
pub(crate) struct Scope {
    pub parent: Option<ScopeId>,
    pub dimensions: usize,
    pub condition: Condition,
}

pub(crate) struct Node {
    /// The innermost loop around it.
    pub parent: Option<NodeId>,
    /// The number of coordinates of a time at which it starts.
    pub depth: usize,
    pub scope: ScopeId,
    pub span: Span,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Loop {
        iterator: Option<ControlId>,
        /// The user's iterator in terms of counters.
        value: Affine,
        inside: ScopeId,
    },
    Operation(Vec<Access>),
}

/// The loops and operations that concern one variable.
pub(crate) struct Branch {
    pub node: NodeId,
    pub children: Vec<Branch>,
}

impl Nest {
    pub fn new(view: &AffineKernel) -> Result<Self> {
        let parameters = view.parameters.len();
        let root = Scope { parent: None, dimensions: parameters, condition: Condition::TRUE };
        let mut nest = Self {
            parameters,
            scopes: vec![root],
            nodes: Vec::new(),
            users: vec![Vec::new(); view.extents.len()],
            ranks: view.extents.iter().map(Vec::len).collect(),
        };
        nest.add(&view.body, None, 0, &mut variables(0..parameters))?;
        Ok(nest)
    }

    /// The same nest, which runs only if each size is at least one.
    pub fn with_positive_sizes(mut self) -> Result<Self> {
        for size in variables(0..self.parameters) {
            let root = &mut self.scopes[0].condition;
            *root = root.clone().and(Condition::NonNegative(size.offset(-1)?));
        }
        Ok(self)
    }

    /// `values` has each of the view's variables in terms of counters.
    fn add(
        &mut self,
        nodes: &[affine::Node],
        parent: Option<NodeId>,
        scope: ScopeId,
        values: &mut Vec<Affine>,
    ) -> Result<()> {
        for node in nodes {
            let (id, depth) = (self.nodes.len(), values.len());
            match node {
                affine::Node::Loop(inner) => {
                    let start = inner.start.as_ref().filter(|_| inner.step.abs() > 1);
                    let counter = Affine::var(Var(depth));
                    let value = match start {
                        Some(start) => in_counters(start, values)?.plus_times(&counter, inner.step),
                        None => counter.times(inner.step.signum()),
                    }?;
                    values.push(value.clone());
                    let inside = self.add_scope(scope, &inner.domain, values)?;
                    let kind = Kind::Loop { iterator: inner.iterator, value, inside };
                    self.nodes.push(Node { parent, depth, scope, span: inner.span, kind });
                    self.add(&inner.body, Some(id), inside, values)?;
                    values.pop();
                }
                affine::Node::Guard(condition, body) => {
                    let inside = self.add_scope(scope, condition, values)?;
                    self.add(body, parent, inside, values)?;
                }
                affine::Node::Operation(operation) => {
                    let mut accesses = operation.accesses.clone();
                    for access in &mut accesses {
                        access.guard = access.guard.map_forms(&|form| in_counters(form, values))?;
                        for subscript in &mut access.subscripts {
                            *subscript = in_counters(subscript, values)?;
                        }
                        let users = &mut self.users[access.variable.0];
                        users.extend((users.last() != Some(&id)).then_some(id));
                    }
                    let (span, kind) = (operation.span, Kind::Operation(accesses));
                    self.nodes.push(Node { parent, depth, scope, span, kind });
                }
                _ => return Err(crate::Error::Mismatch),
            }
        }
        Ok(())
    }

    fn add_scope(
        &mut self,
        parent: ScopeId,
        condition: &Condition,
        values: &[Affine],
    ) -> Result<ScopeId> {
        let condition = condition.map_forms(&|form| in_counters(form, values))?;
        self.scopes.push(Scope { parent: Some(parent), dimensions: values.len(), condition });
        Ok(self.scopes.len() - 1)
    }

    /// The operations, in source order.
    pub fn operations(&self) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(|&id| matches!(self.nodes[id].kind, Kind::Operation(_)))
    }

    pub fn accesses(&self, node: NodeId) -> &[Access] {
        match &self.nodes[node].kind {
            Kind::Operation(accesses) => accesses,
            Kind::Loop { .. } => &[],
        }
    }

    /// The loops around `node`, outermost first.
    pub fn loops_around(&self, node: NodeId) -> Vec<NodeId> {
        let parent = |&node: &NodeId| self.nodes[node].parent;
        let mut loops: Vec<_> = std::iter::successors(parent(&node), parent).collect();
        loops.reverse();
        loops
    }

    /// The operations that access `variable`, inside their loops.
    pub fn tree(&self, variable: VariableId) -> Vec<Branch> {
        self.tree_of(self.users[variable.0].iter().copied())
    }

    /// Some operations, in source order, inside their loops.
    pub fn tree_of(&self, operations: impl Iterator<Item = NodeId>) -> Vec<Branch> {
        let mut roots: Vec<Branch> = Vec::new();
        for operation in operations {
            let mut level = &mut roots;
            for node in self.loops_around(operation).into_iter().chain([operation]) {
                if level.last().is_none_or(|last| last.node != node) {
                    level.push(Branch { node, children: Vec::new() });
                }
                let last = level.len() - 1;
                level = &mut level[last].children;
            }
        }
        roots
    }

    /// The user's iterators when `node` runs at `time`.
    pub fn iteration(&self, kernel: &Kernel, node: NodeId, time: &[i128]) -> Result<Iteration> {
        let mut iterators = Vec::new();
        for id in self.loops_around(node) {
            if let Kind::Loop { iterator: Some(iterator), value, .. } = &self.nodes[id].kind {
                iterators.push((kernel[*iterator].name.clone(), value.evaluate(time)?));
            }
        }
        Ok(Iteration(iterators))
    }
}

/// The variables with these indices.
pub(crate) fn variables(indices: impl IntoIterator<Item = usize>) -> Vec<Affine> {
    indices.into_iter().map(|index| Affine::var(Var(index))).collect()
}

/// An access's own variables come after `values`, and stay as they are.
fn in_counters(form: &Affine, values: &[Affine]) -> highwater_math::Result<Affine> {
    form.compose(&|var| values.get(var.0).cloned().unwrap_or_else(|| Affine::var(var)))
}
