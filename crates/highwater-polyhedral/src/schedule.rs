//! A kernel's operations with their iteration domains and their order.

use highwater_math::{Affine, Var};
use highwater_model::affine::{Access, AffineKernel, Condition, Node, Operation};
use highwater_model::skeleton::AccessKind;
use highwater_model::{ControlId, Span, VariableId};

use crate::nest::variables;
use crate::{BoundedLattice, Context, Error, Map, Result, Set};

/// When each run of each operation happens.
#[derive(Clone)]
pub struct Schedule<'c> {
    context: &'c Context,
    parameters: usize,
    operations: Vec<Scheduled<'c>>,
}

/// An operation in a [`Schedule`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scheduled<'c> {
    /// Where the user wrote it.
    pub span: Span,
    /// Its runs: the sizes that stay names, then the iterators around it.
    pub domain: Set<'c>,
    /// The iterators around it, as in [`Loop::iterator`](highwater_model::affine::Loop::iterator).
    pub iterators: Vec<Option<ControlId>>,
    /// The time of a run. All times of a schedule have one length, and compare lexicographically.
    pub time: Vec<Affine>,
    /// What a run does.
    pub accesses: Vec<Access>,
}

impl<'c> Schedule<'c> {
    /// The order as written. A time alternates positions in the text with iterators, which are
    /// negated where they descend.
    pub fn new(context: &'c Context, view: &AffineKernel) -> Result<Self> {
        let parameters = view.parameters.len();
        let mut schedule = Self { context, parameters, operations: Vec::new() };
        schedule.add(&view.body, &Set::universe(context, parameters), (&[], &[]), &mut 0)?;
        let width = schedule.operations.iter().map(|own| own.time.len()).max().unwrap_or(0);
        for operation in &mut schedule.operations {
            operation.time.resize(width, Affine::default());
        }
        Ok(schedule)
    }

    fn add(
        &mut self,
        nodes: &[Node],
        domain: &Set<'c>,
        (outer, iterators): (&[Affine], &[Option<ControlId>]),
        position: &mut i128,
    ) -> Result<()> {
        for node in nodes {
            let mut time = [outer, &[Affine::constant(*position)]].concat();
            match node {
                Node::Guard(condition, body) => {
                    self.add(body, &domain.restrict(condition)?, (outer, iterators), position)?;
                    continue;
                }
                Node::Loop(inner) => {
                    let depth = domain.dimensions();
                    time.push(Affine::var(Var(depth)).times(inner.step.signum())?);
                    let inside = domain.widened_to(depth + 1)?.restrict(&inner.domain)?;
                    let iterators = [iterators, &[inner.iterator]].concat();
                    self.add(&inner.body, &inside, (&time, &iterators), &mut 0)?;
                }
                Node::Operation(Operation { span, accesses, .. }) => {
                    let (domain, accesses) = (domain.simplified()?, accesses.clone());
                    let (span, iterators) = (*span, iterators.to_vec());
                    self.operations.push(Scheduled { span, domain, iterators, time, accesses });
                }
                _ => return Err(Error::Mismatch),
            }
            *position += 1;
        }
        Ok(())
    }

    /// The context that owns its sets.
    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// The number of sizes that stay names.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// The operations, in source order.
    pub fn operations(&self) -> &[Scheduled<'c>] {
        &self.operations
    }

    /// Relates each run of operation `first` to the runs of `second` that come after it, under
    /// the same sizes.
    pub fn precedes(&self, first: usize, second: usize) -> Result<Map<'c>> {
        let [first, second] =
            [first, second].map(|at| self.operations.get(at).ok_or(Error::Mismatch));
        let (first, second) = (first?, second?);
        let pairs = Map::all_pairs(&first.domain, &second.domain, self.parameters)?;
        let gaps = pairs.gaps(&first.time, &second.time)?;
        Map::new(
            pairs.pairs().restrict(&Condition::lexicographically_positive(&gaps)?)?,
            pairs.inputs(),
        )
    }

    /// The elements that each reference to `variable` reaches, in source order. An element's
    /// subscripts follow the sizes that stay names.
    pub fn references(&self, variable: VariableId) -> Result<Vec<(&Access, BoundedLattice<'c>)>> {
        let mut references = Vec::new();
        for operation in &self.operations {
            for access in &operation.accesses {
                if access.variable == variable && access.kind != AccessKind::Unset {
                    let forms = [variables(0..self.parameters), access.subscripts.clone()].concat();
                    references
                        .push((access, BoundedLattice::new(&operation.runs(access)?, &forms)?));
                }
            }
        }
        Ok(references)
    }
}

impl<'c> Scheduled<'c> {
    /// The runs that make `access`, each followed by the access's own variables.
    pub fn runs(&self, access: &Access) -> Result<Set<'c>> {
        let runs = self.domain.widened_to(self.domain.dimensions() + access.free_variables)?;
        runs.restrict(&access.guard)
    }
}
