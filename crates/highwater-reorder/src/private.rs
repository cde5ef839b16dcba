//! Variables of which each iteration has a copy, and temporaries that are reused.
//!
//! Accesses to different copies of a private variable do not depend on each other. If a new order
//! still uses one copy at a time, the variable is declared in a loop. If not, it is expanded.

use highwater_math::{Affine, Interval};
use highwater_model::affine::Condition;
use highwater_model::pragma::Hold;
use highwater_model::{Refusal, Site, VariableId};
use highwater_polyhedral::{Map, Result, Set};

use crate::dependences::all_zero;
use crate::program::{prepare, refusal};
use crate::tree::{self, Leaf, Path};
use crate::{DependenceKind, Program, graph};

/// Where the copies of a private variable are kept.
pub enum Residence {
    /// One at a time, declared in the body of the loop at this path.
    Loop(Path),
    /// In one array, with a new dimension for each key that has a range.
    Array(Vec<Interval>),
}

impl<'c> Program<'c> {
    fn users(&self, variable: VariableId, path: &[usize]) -> Vec<(Path, &Leaf)> {
        let mut all = tree::leaves(&self.tree, path);
        all.retain(|(_, leaf)| self.statements[leaf.statement].reference(Some(variable)).is_some());
        all
    }

    /// Whether the kernel may give `variable` another shape or other storage.
    pub(crate) fn is_own(&self, variable: VariableId) -> bool {
        let own = &self.kernel[variable];
        let mut is_addressed = false;
        for part in self.statements.iter().flat_map(|statement| &statement.body) {
            part.walk_expressions(&mut |expr| {
                is_addressed |= matches!(&expr.kind, highwater_model::ExprKind::Address { place, .. } if place.variable == variable);
            });
        }
        let may_overlap = own.declaration.as_ref().is_some_and(|it| it.may_overlap);
        let is_held = matches!(self.holds.get(variable.0), Some(Hold::Shape(_)));
        !(own.visible_after
            || own.constant
            || own.streamed
            || own.values.is_some()
            || is_addressed
            || may_overlap
            || is_held
            || own.is_volatile())
            && own.extents.iter().all(Option::is_some)
            && !self.is_flattened(variable)
    }

    /// Fails if a pragma needs `variable` as it is.
    pub(crate) fn require_unheld(&self, variable: VariableId) -> std::result::Result<(), Refusal> {
        let Some(Hold::Shape(reason)) = self.holds.get(variable.0) else { return Ok(()) };
        let name = &self.kernel[variable].name;
        Err(refusal(format!("`{name}` must stay as it is: {}", reason.message), reason.span))
    }

    /// Whether the present order needs an array for the copies of some private variable.
    pub(crate) fn expands_a_variable(&self) -> std::result::Result<bool, Refusal> {
        let residences = self.private_variables().into_iter().map(|id| self.residence(id));
        let residences = residences.collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(residences.iter().any(|residence| matches!(residence, Residence::Array(_))))
    }

    /// Whether each read of `variable` by `readers` follows a certain write by one of them with
    /// the same first `depth` times.
    fn is_written_first(
        &self,
        variable: VariableId,
        readers: &[(Path, &Leaf)],
        depth: usize,
    ) -> Result<bool> {
        for (_, reader) in readers {
            let statement = &self.statements[reader.statement];
            let Some(own) = statement.reference(Some(variable)) else { continue };
            let mut exposed = own.reads.pairs().clone();
            for (_, writer) in readers.iter().filter(|_| !own.reads.pairs().is_plainly_empty()) {
                let other = &self.statements[writer.statement];
                let Some(kills) = other.reference(Some(variable)).map(|own| &own.kills) else {
                    continue;
                };
                let triples = crate::dependences::meetings(
                    (other, kills),
                    (statement, &own.reads),
                    self.parameters.len(),
                )?;
                let same = all_zero(&kills.gaps(&writer.times[..depth], &reader.times[..depth])?);
                exposed = exposed.subtract(&triples.restrict(&same)?.without(kills.parts()[0])?)?;
            }
            if !exposed.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether every read of `variable` follows a certain write.
    pub(crate) fn is_never_an_input(&self, variable: VariableId) -> Result<bool> {
        self.is_written_first(variable, &self.users(variable, &[]), 0)
    }

    fn flows(&self, source: usize, sink: usize, variable: VariableId) -> Result<Option<Map<'c>>> {
        Ok(self
            .dependence([source, sink], Some(variable), DependenceKind::Flow, true)?
            .map(|own| own.pairs))
    }

    /// Gives each iteration of the loop at `path` its own copy of `variable`, which is returned.
    pub(crate) fn privatize(
        &mut self,
        variable: VariableId,
        path: &[usize],
    ) -> std::result::Result<VariableId, Refusal> {
        let (name, span, depth) =
            (&self.kernel[variable].name, self.kernel[variable].span, path.len());
        let (inside, all) = (self.users(variable, path), self.users(variable, &[]));
        let obstacle = |why: &str| Err(refusal(format!("`{name}` {why}"), span));
        if inside.is_empty() {
            return obstacle("is not used in that loop");
        }
        self.require_unheld(variable)?;
        if !self.is_own(variable) {
            return obstacle("is not a temporary that the kernel alone can see");
        }
        let outside: Vec<_> = all
            .iter()
            .filter(|(own, _)| !own.starts_with(path))
            .map(|(_, leaf)| leaf.statement)
            .collect();
        let mut crosses = !self.is_written_first(variable, &inside, depth)?;
        for (_, source) in &inside {
            crosses |= outside.contains(&source.statement);
            for &sink in &outside {
                crosses = crosses || self.flows(source.statement, sink, variable)?.is_some();
            }
            for (_, sink) in &inside {
                let Some(pairs) =
                    self.flows(source.statement, sink.statement, variable)?.filter(|_| !crosses)
                else {
                    continue;
                };
                let same = all_zero(&pairs.gaps(&source.times[..depth], &sink.times[..depth])?);
                crosses = !pairs.pairs().restrict(&same.negated()?)?.is_empty()?;
            }
        }
        if crosses {
            return obstacle("carries a value into an iteration of that loop, or out of one");
        }
        let statements: Vec<_> = inside.iter().map(|(_, leaf)| leaf.statement).collect();
        let is_declared_inside =
            self.kernel[variable].declaration.as_ref().is_none_or(|own| own.site == Site::Inside);
        let own = if outside.is_empty() && is_declared_inside {
            variable
        } else {
            self.split_off(variable, &statements)
        };
        for node in &mut self.tree {
            node.each_leaf_mut(&mut |leaf| {
                if statements.contains(&leaf.statement)
                    && leaf.keys.get(&own).is_none_or(|keys| keys.len() < depth)
                {
                    leaf.keys.insert(own, leaf.times[..depth].to_vec());
                }
            });
        }
        Ok(own)
    }

    /// Makes each scalar temporary private to the innermost loops that allow it.
    pub fn privatize_scalars(&mut self) -> std::result::Result<(), Refusal> {
        let paths: Vec<_> =
            tree::loops(&self.tree).into_iter().rev().map(|(path, _)| path).collect();
        for variable in (0..self.kernel.variables.len()).map(VariableId) {
            for path in &paths {
                let is_shared = |(_, leaf): &(Path, &Leaf)| !leaf.keys.contains_key(&variable);
                if self.kernel[variable].extents.is_empty()
                    && self.users(variable, path).iter().any(is_shared)
                {
                    match self.privatize(variable, path) {
                        Err(refusal) if refusal.cause != highwater_model::Cause::Unsupported => {
                            return Err(refusal);
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives `statements` a variable of their own in the place of `variable`.
    fn split_off(&mut self, variable: VariableId, statements: &[usize]) -> VariableId {
        let own = prepare::twin(&mut self.kernel, variable);
        for &position in statements {
            let statement = &mut self.statements[position];
            statement.body.iter_mut().for_each(|part| part.redirect(variable, own));
            statement
                .references
                .iter_mut()
                .filter(|it| it.variable == Some(variable))
                .for_each(|it| it.variable = Some(own));
            statement.is_changed = true;
        }
        for node in &mut self.tree {
            node.each_leaf_mut(&mut |leaf| {
                let keys = statements
                    .contains(&leaf.statement)
                    .then(|| leaf.keys.remove(&variable))
                    .flatten();
                leaf.keys.extend(keys.map(|keys| (own, keys)));
            });
        }
        self.dependences = Default::default();
        own
    }

    /// Gives each group of statements that pass values through `variable` a variable of its own.
    /// Returns the number of groups.
    pub fn rename(&mut self, variable: VariableId) -> std::result::Result<usize, Refusal> {
        let users: Vec<_> = (0..self.statements.len())
            .filter(|&at| self.statements[at].reference(Some(variable)).is_some())
            .collect();
        if !self.is_own(variable)
            || self.kernel[variable].set_before && !self.is_never_an_input(variable)?
        {
            let own = &self.kernel[variable];
            return Err(refusal(
                format!("`{}` is not a temporary that the kernel alone can see", own.name),
                own.span,
            ));
        }
        let mut edges = Vec::new();
        for (source, sink) in
            users.iter().flat_map(|&source| users.iter().map(move |&sink| (source, sink)))
        {
            if self.flows(source, sink, variable)?.is_some() {
                edges.extend([(source, sink), (sink, source)]);
            }
        }
        let groups = graph::components(&users, &edges);
        for group in groups.iter().skip(1) {
            self.split_off(variable, group);
        }
        Ok(groups.len())
    }

    /// Whether each two runs of `users` in which `given` agree have `then` agree too.
    fn implies(
        &self,
        users: &[(Path, &Leaf)],
        given: impl Fn(&Leaf) -> &[Affine],
        then: impl Fn(&Leaf) -> &[Affine],
    ) -> Result<bool> {
        for ((_, own), (_, other)) in users
            .iter()
            .enumerate()
            .flat_map(|(at, own)| users[at..].iter().map(move |other| (own, other)))
        {
            let pairs =
                Map::all_pairs(&self.runs(own)?, &self.runs(other)?, self.parameters.len())?;
            let differs = all_zero(&pairs.gaps(then(own), then(other))?).negated()?;
            let breach: Condition = all_zero(&pairs.gaps(given(own), given(other))?).and(differs);
            if !pairs.pairs().restrict(&breach)?.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Where `variable`, which is private, can be kept.
    pub(crate) fn residence(
        &self,
        variable: VariableId,
    ) -> std::result::Result<Residence, Refusal> {
        let users = self.users(variable, &[]);
        let Some((first, leaf)) = users.first() else { return Ok(Residence::Loop(Path::new())) };
        let mut depth =
            users.iter().map(|(path, _)| tree::common_loops(first, path)).min().unwrap_or(0);
        let key = constrain(|leaf| leaf.keys.get(&variable).map_or(&[], Vec::as_slice));
        while depth > 0 && !self.implies(&users, key, |leaf| &leaf.times[..depth])? {
            depth -= 1;
        }
        if !self.expanded.contains(&variable)
            && self.implies(&users, |leaf| &leaf.times[..depth], key)?
        {
            return Ok(Residence::Loop(first[..depth].to_vec()));
        }
        let own = &self.kernel[variable];
        if !self.is_own(variable) || !self.parameters.is_empty() {
            return Err(refusal(
                format!(
                    "`{}` would need a copy for each iteration, and cannot be expanded",
                    own.name
                ),
                own.span,
            ));
        }
        let range = |position: usize| -> Result<Interval> {
            let each =
                users.iter().map(|(_, leaf)| Set::range(&self.runs(leaf)?, &key(leaf)[position]));
            Ok(each
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .reduce(Interval::hull)
                .unwrap_or(Interval::new(0, 0)))
        };
        Ok(Residence::Array((0..key(leaf).len()).map(range).collect::<Result<_>>()?))
    }
}

/// Ties the lifetime of a closure's result to its argument.
fn constrain<F: Fn(&Leaf) -> &[Affine]>(function: F) -> F {
    function
}
