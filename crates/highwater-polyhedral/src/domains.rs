//! The times at which a nest's parts run, as sets in one context.

use std::collections::HashMap;

use highwater_model::affine::Access;

use crate::nest::{Nest, NodeId, ScopeId};
use crate::{Context, Result, Set};

/// Builds each scope's set once, when it is first needed.
pub(crate) struct Domains<'c> {
    pub context: &'c Context,
    pub nest: &'c Nest,
    known: HashMap<ScopeId, Set<'c>>,
}

impl<'c> Domains<'c> {
    pub fn new(context: &'c Context, nest: &'c Nest) -> Self {
        Self { context, nest, known: HashMap::new() }
    }

    /// The times at which `node` starts.
    pub fn of_node(&mut self, node: NodeId) -> Result<Set<'c>> {
        self.of_scope(self.nest.nodes[node].scope)
    }

    /// The times at which `node` makes `access`, each followed by the access's own variables.
    pub fn of_access(&mut self, node: NodeId, access: &Access) -> Result<Set<'c>> {
        let times = self.of_node(node)?;
        times.widened_to(times.dimensions() + access.free_variables)?.restrict(&access.guard)
    }

    pub fn of_scope(&mut self, id: ScopeId) -> Result<Set<'c>> {
        if let Some(known) = self.known.get(&id) {
            return Ok(known.clone());
        }
        let scope = &self.nest.scopes[id];
        let outer = match scope.parent {
            Some(parent) => self.of_scope(parent)?,
            None => Set::universe(self.context, 0),
        };
        let times = outer.widened_to(scope.dimensions)?.restrict(&scope.condition)?.simplified()?;
        self.known.insert(id, times.clone());
        Ok(times)
    }
}
