//! The sequence of a kernel's array accesses, in a form that does not grow with its length.

mod form;
mod split;
mod walk;

use form::{Form, Test};
pub(crate) use form::{confine, floor_div};
use highwater_math::{Affine, Var, gcd};
use highwater_model::affine::{self, AffineKernel, Node};
use highwater_model::{Cause, Expr, ExprKind, Kernel, Refusal, Span, VariableId};
use split::{Split, number_of};
use walk::{Loop, Step};
pub(crate) use walk::{Sink, Touch};

use crate::Layout;
use crate::arrays::{extents, refuse_unknown_trace};

/// A kernel may make this many accesses.
const MAX_ACCESSES: i128 = 100_000_000_000;

pub(crate) struct Trace {
    body: Vec<Step>,
    pub references: Vec<Reference>,
    /// The innermost loops that hold references, in the order of the text.
    pub nests: Vec<Nest>,
    /// What a walk costs, in forms that are evaluated.
    pub work: u64,
}

pub(crate) struct Reference {
    pub variable: VariableId,
    /// In terms of the iterators around it.
    pub subscripts: Vec<Affine>,
    /// The step of each loop around it, outermost first.
    pub steps: Vec<i128>,
    pub text: String,
    pub span: Span,
    /// How often it is made.
    pub weight: u64,
    /// The nest that it is in, unless another loop stands beside it.
    pub nest: Option<usize>,
}

/// An innermost loop, with the loops around it.
pub(crate) struct Nest {
    /// The innermost loop.
    pub span: Span,
    pub first_access: Span,
    /// Outermost first.
    pub iterators: Vec<String>,
    pub steps: Vec<i128>,
    pub weight: u64,
}

/// What stands for a subscript that data decides, inside `depth` loops. Each iteration moves it on
/// by the golden section of `extent`, which spreads it evenly.
fn scattered(depth: usize, extent: i128) -> highwater_math::Result<Affine> {
    let stride = (extent * 618 / 1000..).find(|&stride| gcd(stride, extent) == 1).unwrap_or(1);
    let mut iterators = (0..depth).map(|at| Affine::var(Var(at)));
    iterators.try_fold(Affine::default(), |sum, next| sum.plus_times(&next, stride))?.modulo(extent)
}

impl Trace {
    /// As [`Self::new`], but it first refuses a kernel that is too long.
    pub fn within_limit(kernel: &Kernel) -> Result<Self, Refusal> {
        let view = AffineKernel::new(&split::split(kernel).kernel)?;
        let count = highwater_polyhedral::count_operations(&view)?.evaluate(&[])?;
        if count > MAX_ACCESSES {
            let message = format!(
                "the simulator takes up to {MAX_ACCESSES} accesses, and this kernel makes {count}"
            );
            return Err(
                Refusal::new(Cause::Limit, message, kernel.span).with_help("use smaller sizes")
            );
        }
        Self::new(kernel)
    }

    pub fn new(kernel: &Kernel) -> Result<Self, Refusal> {
        let split = split::split(kernel);
        let view = AffineKernel::new(&split.kernel)?;
        let mut trace =
            Self { body: Vec::new(), references: Vec::new(), nests: Vec::new(), work: 0 };
        trace.body = trace.steps(kernel, &split, &view.body, &[])?;
        for Reference { subscripts, steps, span, .. } in &trace.references {
            if subscripts.iter().any(|index| Form::new(index, steps).is_err()) {
                let message = "the simulator cannot follow this subscript in 64 signed bits";
                return Err(Refusal::new(Cause::Limit, message, *span));
            }
        }
        trace.weigh();
        Ok(trace)
    }

    pub fn accesses(&self) -> u64 {
        self.references.iter().map(|reference| reference.weight).sum()
    }

    /// The accesses in one iteration of the busiest nest.
    pub fn pattern_length(&self) -> u64 {
        let busiest = (0..self.nests.len()).max_by_key(|&nest| self.nests[nest].weight);
        self.references.iter().filter(|reference| reference.nest == busiest).count() as u64
    }

    /// Hands every access to `sink`, with the address that `layout` gives it. One to an array that
    /// is not placed is in an arm that is never taken, and gets the address 0.
    pub fn walk(&self, layout: &Layout, sink: &mut impl Sink) -> Result<(), Refusal> {
        let address = |reference: &Reference| {
            let placement = layout.of(reference.variable);
            let address = placement.map(|own| own.address_of(&reference.subscripts)).transpose()?;
            Form::new(&address.unwrap_or_default(), &reference.steps)
        };
        let addresses = self.references.iter().map(address).collect::<Result<Vec<_>, _>>()?;
        walk::walk(&self.body, &addresses, sink);
        Ok(())
    }

    fn steps(
        &mut self,
        kernel: &Kernel,
        split: &Split,
        nodes: &[Node],
        loops: &[&affine::Loop],
    ) -> Result<Vec<Step>, Refusal> {
        let (mut steps, outer) = (Vec::new(), &Vec::from_iter(loops.iter().map(|own| own.step)));
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    let (first, around) = (self.references.len(), [loops, &[inner]].concat());
                    let body = self.steps(kernel, split, &inner.body, &around)?;
                    if body.is_empty() {
                        continue;
                    }
                    let own = Loop::new(&inner.domain, &[outer, &[inner.step][..]].concat(), body)?;
                    if own.is_innermost {
                        self.add_nest(kernel, &around, first);
                    }
                    steps.push(Step::Loop(own));
                }
                Node::Guard(condition, body) => {
                    let body = self.steps(kernel, split, body, loops)?;
                    if !body.is_empty() {
                        steps.push(Step::Guard(Test::new(condition, outer)?, body));
                    }
                }
                Node::Operation(operation) => {
                    let twins = operation.accesses.iter();
                    for access in twins.filter(|own| own.variable.0 >= kernel.variables.len()) {
                        let (place, writes) = &split.sites[number_of(operation.span)];
                        refuse_unknown_trace(access)?;
                        let mut subscripts = access.subscripts.clone();
                        let written = place.subscripts.iter().zip(extents(kernel, place.variable));
                        for (form, (index, extent)) in subscripts.iter_mut().zip(written) {
                            if !index.is_control(&split.kernel) {
                                *form = scattered(outer.len(), extent.unwrap_or(1).max(1))?;
                            }
                        }
                        let ty = kernel[place.variable].ty;
                        let load = Expr::new(ExprKind::Load(place.clone()), ty, place.span);
                        let touch = Step::Touch(self.references.len(), *writes);
                        self.references.push(Reference {
                            variable: place.variable,
                            subscripts,
                            steps: outer.to_vec(),
                            text: highwater_emit::expression(kernel, &load),
                            span: place.span,
                            weight: 0,
                            nest: None,
                        });
                        steps.push(match access.guard.as_constant() {
                            Some(true) => touch,
                            _ => Step::Guard(Test::new(&access.guard, outer)?, vec![touch]),
                        });
                    }
                }
                _ => {
                    return Err(Refusal::new(
                        Cause::Unsupported,
                        "unknown kind of node",
                        kernel.span,
                    ));
                }
            }
        }
        Ok(steps)
    }

    fn add_nest(&mut self, kernel: &Kernel, loops: &[&affine::Loop], first_reference: usize) {
        for reference in &mut self.references[first_reference..] {
            reference.nest = Some(self.nests.len());
        }
        let name = |own: &&affine::Loop| {
            own.iterator.map(|id| kernel[id].name.clone()).unwrap_or_default()
        };
        let Reference { span: first_access, steps, .. } = &self.references[first_reference];
        self.nests.push(Nest {
            span: loops[loops.len() - 1].span,
            first_access: *first_access,
            iterators: loops.iter().map(name).collect(),
            steps: steps.clone(),
            weight: 0,
        });
    }

    fn weigh(&mut self) {
        struct Counter(Vec<u64>, u64);
        impl Sink for Counter {
            fn repeat(&mut self, pattern: &mut [Touch], times: u64) {
                pattern.iter().for_each(|touch| self.0[touch.reference] += times);
                self.1 += 1 + pattern.len() as u64;
            }
        }
        let mut counter = Counter(vec![0; self.references.len()], 0);
        walk::walk(&self.body, &vec![Form::default(); self.references.len()], &mut counter);
        for (reference, weight) in self.references.iter_mut().zip(counter.0) {
            reference.weight = weight;
            reference.nest.into_iter().for_each(|nest| self.nests[nest].weight += weight);
        }
        self.work = counter.1;
    }
}
