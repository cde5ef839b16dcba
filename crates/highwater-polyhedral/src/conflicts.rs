//! Which elements may not share a cell.
//!
//! Two values are live at once just if both are live at the start, or one is born while the
//! other is live. So it is enough to ask, at each write, what is live after it.

use std::cell::OnceCell;
use std::collections::HashSet;

use highwater_math::Affine;
use highwater_model::affine::AffineKernel;
use highwater_model::liveness::{Bound, Rules};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Budget, Kernel, Refusal, Span, VariableId};

use crate::lives::{Lives, Probe, Site};
use crate::nest::{Nest, NodeId, variables};
use crate::{Context, Dimensions, Error, Function, Map, Parallel, Result, Set, faults};

/// A kernel that is ready for questions about the lives of its elements. It can be shared
/// between threads.
pub struct Lifetimes<'k> {
    kernel: &'k Kernel,
    view: AffineKernel,
    nest: Nest,
    /// For each variable, its declared subscripts in terms of the view's.
    declared: Vec<Vec<Affine>>,
    overruns: Vec<VariableId>,
    /// The operations in which C does not put every write after every read.
    unsequenced: HashSet<Span>,
    parallel: Option<Parallel>,
}

/// The conflicts of a kernel, in one context. Each point starts with the sizes that stay names,
/// and has elements in their declared dimensions.
pub struct Conflicts<'c> {
    context: &'c Context,
    lifetimes: &'c Lifetimes<'c>,
    lives: Vec<OnceCell<Lives<'c>>>,
}

impl<'k> Lifetimes<'k> {
    /// Derives the kernel's affine view, or says what is not affine. Conflicts then hold for every
    /// interleaving that its pragmas allow, and for the sizes at which it stays in bounds.
    pub fn new(kernel: &'k Kernel) -> std::result::Result<Self, Refusal> {
        Self::within(kernel, &Budget::default())
    }

    /// As [`Self::new`], at the cost of `budget`.
    pub fn within(kernel: &'k Kernel, budget: &Budget) -> std::result::Result<Self, Refusal> {
        let mut view = AffineKernel::new(kernel)?;
        let overruns = match view.parameters.is_empty() {
            true => faults::check_bounds(kernel, &mut view, budget)?.overruns,
            false => Vec::new(),
        };
        let declared = view.recover_dimensions()?;
        let unsequenced = kernel.unsequenced_operations();
        let (nest, parallel) = (Nest::new(&view)?, Parallel::new(kernel)?);
        Ok(Self { kernel, nest, view, declared, overruns, unsequenced, parallel })
    }

    /// The number of sizes that stay names.
    pub fn parameters(&self) -> usize {
        self.nest.parameters
    }

    /// Whether no access to `variable` can leave its extents. If one can, its elements have
    /// no subscripts to speak of, and it has no conflicts either.
    pub fn is_in_bounds(&self, variable: VariableId) -> bool {
        variable.0 < self.declared.len() && !self.overruns.contains(&variable)
    }

    /// Whether data decides which accesses to `variable` happen, so that its conflicts are only
    /// those that it may have.
    pub fn is_in_doubt(&self, variable: VariableId) -> bool {
        self.view.doubts.get(variable.0).is_some_and(Option::is_some)
    }

    /// Whether parts of the kernel that run at once have their own copies of `variable`.
    pub fn is_private(&self, variable: VariableId) -> bool {
        self.parallel.as_ref().is_some_and(|parallel| parallel.is_private(variable))
    }

    /// The answers, as sets in `context`.
    pub fn conflicts<'c>(&'c self, context: &'c Context) -> Conflicts<'c> {
        let lives = self.kernel.variables.iter().map(|_| OnceCell::new()).collect();
        Conflicts { context, lifetimes: self, lives }
    }

    /// Whether all that one variable needs is over before the other's first access.
    pub fn are_apart(&self, first: VariableId, second: VariableId) -> bool {
        let outermost = |&node: &NodeId| *self.nest.loops_around(node).first().unwrap_or(&node);
        let stretch = |id: VariableId| {
            let is_real = |node: &&NodeId| {
                let mut accesses = self.nest.accesses(**node).iter();
                accesses.any(|access| access.variable == id && access.kind != AccessKind::Unset)
            };
            let mut users = self.nest.users[id.0].iter().filter(is_real).map(outermost);
            let start = users.next()?;
            let end = users.next_back().unwrap_or(start);
            let variable = &self.kernel[id];
            Some((
                if variable.set_before { 0 } else { start },
                if variable.keeps_outputs() { usize::MAX } else { end },
            ))
        };
        if first.0.max(second.0) >= self.declared.len() {
            return false;
        }
        stretch(first).zip(stretch(second)).is_none_or(|(a, b)| a.1 < b.0 || b.1 < a.0)
    }
}

impl<'c> Conflicts<'c> {
    fn lives(&self, variable: VariableId) -> Result<&Lives<'c>> {
        let Lifetimes { kernel, view, nest, .. } = self.lifetimes;
        let cell = self.lives.get(variable.0).filter(|_| self.lifetimes.is_in_bounds(variable));
        let cell = cell.ok_or(Error::Mismatch)?;
        if let Some(lives) = cell.get() {
            return Ok(lives);
        }
        let in_doubt = view.doubts[variable.0].is_some();
        let rules = Rules::new(kernel, variable, Bound::Upper, in_doubt, false);
        Lives::new(self.context, nest, variable, rules)
            .map(|lives| cell.get_or_init(|| lives.everywhere()))
    }

    /// `element`, in the view's dimensions, as the user declared it.
    fn declared(&self, variable: VariableId, element: &[Affine]) -> Result<Vec<Affine>> {
        let forms = self.lifetimes.declared[variable.0].iter();
        Ok(forms
            .map(|form| form.compose(&|var| element[var.0].clone()))
            .collect::<std::result::Result<_, _>>()?)
    }

    /// The image of `points` that has the sizes, from `sizes_at`, and then each of `elements`.
    fn image(
        &self,
        points: &Set<'c>,
        sizes_at: usize,
        elements: &[(VariableId, &[Affine])],
    ) -> Result<Set<'c>> {
        let mut forms = variables(sizes_at..sizes_at + self.lifetimes.parameters());
        for (variable, element) in elements {
            forms.extend(self.declared(*variable, element)?);
        }
        points.image(&Function::new(self.context, points.dimensions(), &forms)?)?.simplified()
    }

    fn nothing(&self, variables: &[VariableId]) -> Set<'c> {
        let ranks = variables.iter().map(|variable| self.lifetimes.declared[variable.0].len());
        Set::empty(self.context, self.lifetimes.parameters() + ranks.sum::<usize>())
    }

    fn real_sites(&self, variable: VariableId, operation: NodeId) -> Result<Vec<&Site<'c>>> {
        let sites = self.lives(variable)?.sites(operation).iter();
        Ok(sites.filter(|site| site.access.kind != AccessKind::Unset).collect())
    }

    /// The elements that the kernel may touch.
    pub fn footprint(&self, variable: VariableId) -> Result<Set<'c>> {
        self.reached(variable, |_| true)
    }

    /// The elements that the kernel may write.
    pub fn written(&self, variable: VariableId) -> Result<Set<'c>> {
        self.reached(variable, |kind| kind == AccessKind::Write)
    }

    fn reached(
        &self,
        variable: VariableId,
        counts: impl Fn(AccessKind) -> bool,
    ) -> Result<Set<'c>> {
        self.lives(variable)?;
        let mut touched = self.nothing(&[variable]);
        for &operation in &self.lifetimes.nest.users[variable.0] {
            for site in self
                .real_sites(variable, operation)?
                .into_iter()
                .filter(|site| counts(site.access.kind))
            {
                let own = self.image(&site.domain, 0, &[(variable, &site.access.subscripts)])?;
                touched = touched.union(&own)?.simplified()?;
            }
        }
        Ok(touched)
    }

    /// The elements that are live at the start.
    pub fn inputs(&self, variable: VariableId) -> Result<Set<'c>> {
        let (live, rank) =
            (self.lives(variable)?.live_at_start()?, self.lifetimes.nest.ranks[variable.0]);
        self.image(&live, rank, &[(variable, &variables(0..rank))])
    }

    /// Relates the sizes and each element of `first` to the elements of `second` that it
    /// conflicts with.
    ///
    /// So that C which shares cells is well defined, the writes of one operation conflict with
    /// each other. They conflict with its reads too if C does not order the two, or if the
    /// variables' types differ.
    pub fn between(&self, first: VariableId, second: VariableId) -> Result<Map<'c>> {
        self.lives(first).and(self.lives(second))?;
        let mut pairs = self.nothing(&[first, second]);
        let inputs = self.nothing(&[first]).dimensions();
        if first == second || !self.lifetimes.are_apart(first, second) {
            pairs = self.at_start(first, second)?;
            pairs = pairs.union(&self.at_births(first, second, false)?)?;
            pairs = pairs.union(&self.at_births(second, first, true)?)?;
        }
        Map::new(pairs.union(&self.in_parallel(first, second)?)?.simplified()?, inputs)
    }

    /// The conflicts that only other interleavings have, with some that every one has.
    fn in_parallel(&self, first: VariableId, second: VariableId) -> Result<Set<'c>> {
        match self
            .lifetimes
            .parallel
            .as_ref()
            .filter(|own| own.is_exposed(first) && own.is_exposed(second))
        {
            Some(parallel) => {
                Ok(parallel.conflicts(self.context, [first, second])?.pairs().clone())
            }
            None => Ok(self.nothing(&[first, second])),
        }
    }

    /// The sizes, then an element of `first` and one of `second` that are both live at the start.
    fn at_start(&self, first: VariableId, second: VariableId) -> Result<Set<'c>> {
        let (left, sizes) = (self.inputs(first)?, self.lifetimes.parameters());
        let right = if first == second { left.clone() } else { self.inputs(second)? };
        let [_, of_first, of_second] =
            Dimensions::in_order([sizes, left.dimensions() - sizes, right.dimensions() - sizes]);
        left.with(of_second)?.intersect(&right.with(of_first)?)
    }

    /// The differences between conflicting elements of `variable`, in both directions.
    pub fn differences(&self, variable: VariableId) -> Result<Set<'c>> {
        let (at_start, parameters) =
            (self.at_start(variable, variable)?, self.lifetimes.parameters());
        let end = self.nothing(&[variable]).dimensions();
        let rank = end - parameters;
        let pairs = at_start.union(&self.at_births(variable, variable, false)?)?;
        let pairs = pairs.union(&self.in_parallel(variable, variable)?)?;
        let mut all = self.nothing(&[variable]);
        for sign in [1, -1] {
            let mut forms = variables(0..parameters);
            for (first, second) in variables(parameters..end).iter().zip(variables(end..end + rank))
            {
                forms.push(second.minus(first)?.times(sign)?);
            }
            let gaps = pairs.image(&Function::new(self.context, end + rank, &forms)?)?;
            all = all.union(&gaps.simplified()?)?;
        }
        all.simplified()
    }

    /// The pairs of an element of `born` as it takes a cell, and one of `other` that holds a
    /// cell then. `swap` puts the second first.
    fn at_births(&self, born: VariableId, other: VariableId, swap: bool) -> Result<Set<'c>> {
        let Lifetimes { kernel, nest, unsequenced, .. } = self.lifetimes;
        let (lives, others) = (self.lives(born)?, self.lives(other)?);
        let mut pairs = self.nothing(&[born, other]);
        for &operation in &nest.users[born.0] {
            let reads_count = unsequenced.contains(&nest.nodes[operation].span)
                || kernel[born].ty != kernel[other].ty;
            let mut rivals = self.real_sites(other, operation)?;
            rivals.retain(|site| reads_count || site.access.kind == AccessKind::Write);
            for site in self.real_sites(born, operation)? {
                let is_write = site.access.kind == AccessKind::Write;
                let births = match is_write {
                    true => site.domain.clone(),
                    false if site.effect.defines => lives.turnover(&site.probe(operation))?.born,
                    false => continue,
                };
                let (end, rank) = (births.dimensions(), nest.ranks[other.0]);
                let element = variables(end..end + rank);
                let forms = [element.clone(), variables(0..nest.nodes[operation].depth)].concat();
                let locate = Function::new(self.context, end + rank, &forms)?;
                let points = births.widened_to(end + rank)?;
                let probe = Probe { operation, points, locate: &locate, site: None };
                let mut held = others.live_after(&probe)?;
                for rival in rivals.iter().filter(|rival| is_write && !std::ptr::eq(**rival, site))
                {
                    held =
                        held.union(&probe.points.intersect(&rival.touched.preimage(&locate)?)?)?;
                }
                let mut both = [(born, site.access.subscripts.as_slice()), (other, &element)];
                if swap {
                    both.reverse();
                }
                pairs = pairs.union(&self.image(&held.simplified()?, 0, &both)?)?.simplified()?;
            }
        }
        Ok(pairs)
    }
}
