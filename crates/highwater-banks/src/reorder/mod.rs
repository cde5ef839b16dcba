//! Legal reorderings of a kernel's loops.

mod blocking;
mod completion;
mod neighbours;

use std::cell::OnceCell;
use std::sync::Arc;

use highwater_math::{Matrix, Var};
use highwater_model::{Diagnostic, Fallback, Kernel, Refusal, Span};
use highwater_polyhedral::Context;
use highwater_reorder::{LoopInfo, Program, Sizes, Step};

pub(crate) use blocking::Blocking;
pub(crate) use neighbours::Alternatives;

use crate::locality::unit;
use crate::trace::Trace;

/// The way that a nest's innermost loop runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Direction {
    /// The nest's first statement that accesses an array.
    pub span: Span,
    /// The iterators around that statement as written, outermost first.
    pub iterators: Vec<String>,
    /// What one iteration adds to each, up to a factor.
    pub innermost: Vec<i128>,
}

/// A kernel, and the steps that make it from the original.
#[derive(Clone)]
pub(crate) struct Variant {
    pub kernel: Arc<Kernel>,
    pub trace: Arc<Trace>,
    pub steps: Vec<Step>,
}

impl Variant {
    pub fn as_written(kernel: &Kernel) -> Result<Self, Refusal> {
        let trace = Arc::new(Trace::within_limit(kernel)?);
        Ok(Self { kernel: Arc::new(kernel.clone()), trace, steps: Vec::new() })
    }
}

/// The perfectly nested loops that end in one innermost loop.
#[derive(Clone, Default)]
pub(crate) struct Band {
    /// Their numbers in steps, outermost first. There is none if the nest cannot be reordered.
    pub loops: Vec<usize>,
}

/// Makes variants of one kernel.
pub(crate) struct Reorderer<'c> {
    pub context: &'c Context,
    original: &'c Variant,
    program: Result<Program<'c>, Refusal>,
    /// The first internal error that a trial has met.
    fault: OnceCell<Refusal>,
}

fn name(number: usize) -> String {
    format!("L{number}")
}

fn number(info: &LoopInfo) -> usize {
    info.name.trim_start_matches('L').parse().unwrap_or(0)
}

fn is_innermost(loops: &[LoopInfo], at: usize) -> bool {
    loops.get(at + 1).is_none_or(|next| next.depth <= loops[at].depth)
}

impl<'c> Reorderer<'c> {
    pub fn new(context: &'c Context, original: &'c Variant) -> Self {
        let program = Program::new(context, &original.kernel, Sizes::Values);
        Self { context, original, program, fault: OnceCell::new() }
    }

    /// The result of a trial that may be refused. An internal error is kept for [`Self::require_sound`].
    fn trial<T>(&self, outcome: Result<T, Refusal>) -> Option<T> {
        outcome.optional().map_err(|fault| self.fault.get_or_init(|| fault)).ok()?
    }

    /// Fails if any trial has met an internal error.
    pub fn require_sound(&self) -> Result<(), Refusal> {
        self.trial(self.program.as_ref().map_err(Refusal::clone));
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// Why no loop can be moved, if none can.
    pub fn obstacle(&self) -> Option<Diagnostic> {
        let Diagnostic { message, span, .. } = &self.program.as_ref().err()?.diagnostic;
        Some(Diagnostic::new(format!("the loops stay as they are: {message}"), *span))
    }

    fn replayed(&self, steps: &[Step]) -> Option<Program<'c>> {
        let mut program = self.program.as_ref().ok()?.clone();
        program.context().renew_work();
        self.trial(steps.iter().try_for_each(|step| program.apply_unchecked(step)))?;
        Some(program)
    }

    fn loops(&self, steps: &[Step]) -> Vec<LoopInfo> {
        self.replayed(steps).and_then(|program| self.trial(program.loops())).unwrap_or_default()
    }

    /// The program after `more` too, if each of those is legal.
    fn checked(&self, steps: &[Step], more: &[Step]) -> Option<Program<'c>> {
        let mut program = self.replayed(steps)?;
        self.trial(more.iter().try_for_each(|step| program.apply(step)))?;
        Some(program)
    }

    /// `variant` after `more`, if each of those is legal.
    pub fn extended(&self, variant: &Variant, more: &[Step]) -> Option<Variant> {
        if more.is_empty() {
            return Some(variant.clone());
        }
        let kernel = self.trial(self.checked(&variant.steps, more)?.generate())?;
        // A schedule is absolute, so the steps before it are of no account.
        let kept = if matches!(more[0], Step::Schedule(_)) { &[][..] } else { &variant.steps };
        self.adopted(kernel, [kept, more].concat())
    }

    /// The same order, with the sizes as names in its bounds where it holds for all their values.
    pub fn with_names(&self, variant: Variant) -> Variant {
        let is_for_values = matches!(variant.steps[..], [] | [Step::Schedule(_), ..]);
        let named = (!is_for_values).then(|| {
            let kernel = self.trial(highwater_reorder::transform_within(
                &self.original.kernel,
                &variant.steps,
                &self.context.budget(),
            ))?;
            self.adopted(kernel, variant.steps.clone())
        });
        named.flatten().unwrap_or(variant)
    }

    /// A reordering may need new or larger arrays, which have no place in the banks.
    fn adopted(&self, kernel: Kernel, steps: Vec<Step>) -> Option<Variant> {
        let (old, trace) = (&self.original.kernel.variables, self.trial(Trace::new(&kernel))?);
        let is_kept = trace.references.iter().all(|own| {
            old.get(own.variable.0).is_some_and(|old| old.extents == kernel[own.variable].extents)
        });
        let is_alike = is_kept && trace.accesses() == self.original.trace.accesses();
        is_alike.then(|| Variant { kernel: Arc::new(kernel), trace: Arc::new(trace), steps })
    }

    /// The original, with each loop that holds another split around it wherever that is legal.
    pub fn distributed(&self) -> Variant {
        let (mut steps, count) = (Vec::new(), self.loops(&[]).len());
        let statements = self.program.as_ref().map(Program::statements).unwrap_or_default();
        let mut loops = self.loops(&steps);
        // From the end back, so that what is yet to be split keeps its name.
        for at in (0..count).rev() {
            let (outer, known) = (&loops[at], steps.len());
            let inside = loops[at + 1..].iter().take_while(|inner| inner.depth > outer.depth);
            let mut cuts = Vec::new();
            for child in
                inside.filter(|inner| outer.band_depth == 1 && inner.depth == outer.depth + 1)
            {
                let next = child
                    .statements
                    .last()
                    .and_then(|last| outer.statements.iter().find(|&own| own > last));
                cuts.push(child.name.clone());
                cuts.extend(next.map(|&next| statements[next].name.clone()));
            }
            for cut in cuts.into_iter().rev() {
                let step = [Step::Distribute(outer.name.clone(), Some(cut))];
                if self.checked(&steps, &step).is_some() {
                    steps.extend(step);
                }
            }
            if steps.len() > known {
                loops = self.loops(&steps);
            }
            if loops.len() < count {
                return self.original.clone();
            }
        }
        self.extended(self.original, &steps).unwrap_or_else(|| self.original.clone())
    }

    /// `variant` with each outermost nest split between all its statements, where that is legal.
    pub fn split_up(&self, variant: &Variant) -> Option<Variant> {
        let mut steps = variant.steps.clone();
        for nest in
            self.loops(&steps).iter().rev().filter(|it| it.depth == 0 && it.statements.len() > 1)
        {
            let step = [Step::Distribute(nest.name.clone(), None)];
            if self.checked(&steps, &step).is_some() {
                steps.extend(step);
            }
        }
        let more = &steps[variant.steps.len()..];
        self.extended(variant, more).filter(|_| !more.is_empty())
    }

    /// The band of each nest of `variant`.
    pub fn bands(&self, variant: &Variant) -> Vec<Band> {
        let loops = self.loops(&variant.steps);
        let mut left: Vec<_> = (0..loops.len()).filter(|&at| is_innermost(&loops, at)).collect();
        let band = |nest: &crate::trace::Nest| {
            let is_same = |&at: &usize| {
                (loops[at].span, loops[at].depth + 1) == (nest.span, nest.steps.len())
            };
            let last = left.remove(left.iter().position(is_same)?);
            let band = (0..=last).rev().take_while(|&at| loops[at].band_depth == last - at + 1);
            let mut numbers: Vec<_> = band.map(|at| number(&loops[at])).collect();
            numbers.reverse();
            Some(Band { loops: numbers })
        };
        variant.trace.nests.iter().map(band).map(Option::unwrap_or_default).collect()
    }

    /// A legal step after which `band` runs along `direction` innermost. `steps` are those of its loops.
    pub fn redirection(
        &self,
        variant: &Variant,
        band: &Band,
        direction: &[i128],
        steps: &[i128],
    ) -> Option<Step> {
        // A matrix acts on iterators that count up.
        let signs = steps.iter().rev().take(direction.len()).rev().map(|step| step.signum());
        let direction: Vec<_> =
            direction.iter().zip(signs).map(|(entry, sign)| entry * sign).collect();
        let matrices = completion::completions(&direction).ok()?;
        let mut candidates = matrices.into_iter().map(|rows| band.transformed(rows));
        candidates.find(|step| self.checked(&variant.steps, std::slice::from_ref(step)).is_some())
    }

    /// For each innermost loop of `variant` that accesses an array, the way that it runs.
    pub fn directions(&self, variant: &Variant) -> Vec<Direction> {
        let Some(program) = self.replayed(&variant.steps).filter(|_| !variant.steps.is_empty())
        else {
            let as_written = |nest: &crate::trace::Nest| Direction {
                span: nest.first_access,
                iterators: nest.iterators.clone(),
                innermost: unit(nest.steps.len(), nest.steps.len() - 1),
            };
            return variant.trace.nests.iter().map(as_written).collect();
        };
        let (loops, timings, kernel) =
            (self.loops(&variant.steps), program.timings(), program.kernel());
        let direction = |info: &LoopInfo| {
            let is_array = |own: &highwater_reorder::Reference<'_>| {
                own.variable.is_some_and(|id| crate::arrays::is_banked(&kernel[id]))
            };
            let &index = info
                .statements
                .iter()
                .find(|&&at| program.statements()[at].references.iter().any(is_array))?;
            let (statement, timing) =
                (&program.statements()[index], timings.iter().find(|own| own.statement == index)?);
            // The innermost loop moves along what leaves the times of all outer loops as they are.
            let outer = timing.time.iter().skip(1).step_by(2).take(info.depth);
            let outer: Vec<_> = outer.filter(|time| !time.has_floor()).collect();
            let entry = |row: usize, column| outer[row].coefficient(Var(column));
            let along =
                Matrix::from_fn(outer.len(), statement.iterators.len(), entry).kernel().ok()?;
            Some(Direction {
                span: statement.span,
                iterators: statement.iterators.iter().map(|&id| kernel[id].name.clone()).collect(),
                innermost: along.rows().last()?.to_vec(),
            })
        };
        let innermost = (0..loops.len()).filter(|&at| is_innermost(&loops, at));
        innermost.filter_map(|at| direction(&loops[at])).collect()
    }
}

impl Band {
    /// The step that applies a matrix to it, under the plainest name.
    fn transformed(&self, rows: Vec<Vec<i128>>) -> Step {
        let depth = rows.len();
        let moved: Vec<_> = (0..depth).filter(|&row| rows[row] != unit(depth, row)).collect();
        match moved[..] {
            [a, b] if rows[a] == unit(depth, b) && rows[b] == unit(depth, a) => {
                Step::Interchange(name(self.loops[a]), name(self.loops[b]))
            }
            _ => Step::Unimodular(name(self.loops[0]), rows),
        }
    }
}
