//! The analysis and translation steps: from the affine view to each variable's patterns.

use std::rc::Rc;

use highwater_math::{Affine, Error, Var};
use highwater_model::affine::{Access, AffineKernel, Condition, Loop, Node, Operation};
use highwater_model::{Cause, Kernel, Refusal, Span};

use crate::reference::{Level, Site};
use crate::shape::{Formula, Known, compose};

/// Loops that may be nested. Each takes a few stack frames in every later step.
pub(crate) const MAX_DEPTH: usize = 64;

/// An access of the view, in terms of loops that count up by one.
pub(crate) struct Translated<'v> {
    pub access: &'v Access,
    pub site: Rc<Site>,
    pub domain: Formula,
    pub subscripts: Vec<Affine>,
    /// Whether it is the only access of its operation.
    pub is_alone: bool,
}

/// What the variables of the result stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counting {
    /// Counters, which turn strides and descents into steps of one.
    Steps,
    /// The user's iterators. The result is then fit to be shown, but says nothing about order.
    Iterators,
}

pub(crate) struct Translation<'v> {
    /// For each variable, its accesses in the order of the text.
    pub accesses: Vec<Vec<Translated<'v>>>,
    /// For each [`Level::id`], its loop, or `None` for the indices of a data-dependent subscript.
    pub loops: Vec<Option<&'v Loop>>,
}

pub(crate) fn translate<'v>(
    kernel: &Kernel,
    view: &'v AffineKernel,
    counting: Counting,
) -> Result<Translation<'v>, Refusal> {
    let accesses = kernel.variables.iter().map(|_| Vec::new()).collect();
    let mut walk = Walk {
        kernel,
        view,
        counting,
        values: vec![Affine::default(); view.parameters.len()],
        is_renamed: !view.parameters.is_empty(),
        levels: Vec::new(),
        conditions: Vec::new(),
        known: Known::default(),
        operations: 0,
        sites: 0,
        found: Translation { accesses, loops: Vec::new() },
    };
    walk.body(&view.body)?;
    Ok(walk.found)
}

struct Walk<'k, 'v> {
    kernel: &'k Kernel,
    view: &'v AffineKernel,
    counting: Counting,
    /// The view's variables as forms in ours.
    values: Vec<Affine>,
    /// Whether any of them may differ from ours of the same index.
    is_renamed: bool,
    levels: Vec<Level>,
    conditions: Vec<Formula>,
    known: Known,
    operations: usize,
    sites: usize,
    found: Translation<'v>,
}

impl<'v> Walk<'_, 'v> {
    fn body(&mut self, nodes: &'v [Node]) -> Result<(), Refusal> {
        nodes.iter().try_for_each(|node| {
            self.scoped(|walk| match node {
                Node::Loop(inner) => walk.enter_loop(inner),
                Node::Guard(condition, body) => {
                    let condition = walk.formula(condition)?;
                    if walk.enter(condition) { walk.body(body) } else { Ok(()) }
                }
                Node::Operation(operation) => walk.operation(operation),
                _ => Err(Refusal::new(
                    Cause::Unsupported,
                    "a statement has no pattern",
                    Span::default(),
                )),
            })
        })
    }

    /// Runs `inside`, and then leaves the loops and conditions that it entered.
    fn scoped(
        &mut self,
        inside: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let (depth, conditions) = (self.levels.len(), self.conditions.len());
        let (mark, is_renamed) = (self.known.mark(), self.is_renamed);
        inside(self)?;
        self.levels.truncate(depth);
        self.values.truncate(self.view.parameters.len() + depth);
        self.conditions.truncate(conditions);
        self.known.restore(mark);
        self.is_renamed = is_renamed;
        Ok(())
    }

    /// Whether anything may run inside the condition.
    fn enter(&mut self, condition: Formula) -> bool {
        self.known.assume(&condition);
        let may_run = !condition.is_false();
        self.conditions.push(condition);
        may_run
    }

    fn enter_loop(&mut self, inner: &'v Loop) -> Result<(), Refusal> {
        let mut value = Affine::var(Var(self.levels.len()));
        if inner.step != 1 && self.counting == Counting::Steps {
            value = match &inner.start {
                Some(start) => self.form(start)?.plus_times(&value, inner.step)?,
                None => value.times(inner.step.signum())?,
            };
            self.is_renamed = true;
        }
        self.values.push(value);
        let domain = self.formula(&inner.domain)?;
        if self.add_level(&domain, Some(inner), inner.span)? && self.enter(domain) {
            self.body(&inner.body)?;
        }
        Ok(())
    }

    /// Opens a loop over the box around the next variable, if that has a value in `domain`.
    fn add_level(
        &mut self,
        domain: &Formula,
        source: Option<&'v Loop>,
        span: Span,
    ) -> Result<bool, Refusal> {
        if self.levels.len() >= MAX_DEPTH {
            let message = format!("more than {MAX_DEPTH} loops are nested");
            return Err(Refusal::new(Cause::Limit, message, span));
        }
        let var = Var(self.levels.len());
        let range = self.known.bounds(domain, var)?;
        if range.is_empty() {
            return Ok(false);
        }
        let unbounded =
            || Refusal::new(Cause::Unsupported, "the estimator finds no bound on this", span);
        let (first, last) = range.ends().ok_or_else(unbounded)?;
        self.levels.push(Level { id: self.found.loops.len(), first, last });
        self.found.loops.push(source);
        if self.known.range_of(var) != range {
            self.known.assume(&Formula::between(Affine::var(var), range)?);
        }
        Ok(true)
    }

    fn operation(&mut self, operation: &'v Operation) -> Result<(), Refusal> {
        self.operations += 1;
        let is_alone = operation.accesses.len() == 1;
        operation
            .accesses
            .iter()
            .try_for_each(|access| self.scoped(|walk| walk.access(access, is_alone)))
    }

    fn access(&mut self, access: &'v Access, is_alone: bool) -> Result<(), Refusal> {
        let free = (0..access.free_variables).map(|index| Var(self.levels.len() + index));
        self.values.extend(free.map(Affine::var));
        let guard = self.formula(&access.guard)?;
        for _ in 0..access.free_variables {
            if !self.add_level(&guard, None, access.span)? {
                return Ok(());
            }
        }
        let domain = Formula::all(self.conditions.iter().cloned().chain([guard]));
        if domain.is_false() {
            return Ok(());
        }
        self.sites += 2;
        let site =
            Site { loops: self.levels.clone(), operation: self.operations, sequence: self.sites };
        let subscripts = access.subscripts.iter().map(|subscript| self.form(subscript));
        let subscripts = subscripts.collect::<Result<_, _>>()?;
        let translated = Translated { access, site: Rc::new(site), domain, subscripts, is_alone };
        self.found.accesses[access.variable.0].push(translated);
        Ok(())
    }

    fn form(&self, form: &Affine) -> Result<Affine, Refusal> {
        let mut sizes = self.view.parameters.iter().enumerate();
        match sizes.find(|&(index, _)| form.uses(Var(index))) {
            Some((_, &size)) => Err(Refusal::missing_size(&self.kernel[size])),
            None if self.is_renamed => Ok(compose(form, &self.values)?),
            None => Ok(form.clone()),
        }
    }

    fn formula(&self, condition: &Condition) -> Result<Formula, Refusal> {
        let mut refusal = None;
        let formula = Formula::translate(condition, &mut |form| {
            self.form(form).map_err(|reason| {
                refusal = Some(reason);
                Error::Undefined
            })
        });
        formula.map_err(|error| refusal.unwrap_or_else(|| error.into()))
    }
}
