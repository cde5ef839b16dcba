//! The affine view of a kernel: iteration domains, accesses and order as quasi-affine forms.
//!
//! Forms number their variables alike everywhere: first the [sizes that have no
//! value](AffineKernel::parameters), then the iterators from the outermost loop in, then an
//! access's [own variables](Access::free_variables). The tree's order is the schedule.

mod condition;
mod context;
mod derive;
mod dimensions;
mod loops;
mod translate;
mod value;

pub use condition::Condition;
use highwater_math::Affine;

use crate::skeleton::{AccessKind, Doubt, Skeleton};
use crate::{ControlId, Kernel, Refusal, SizeId, Span, VariableId};

/// The affine view of a [`Kernel`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AffineKernel {
    /// The sizes that stay names.
    pub parameters: Vec<SizeId>,
    /// For each variable, its extents, outermost first. Only the outermost may be unknown.
    pub extents: Vec<Vec<Option<Affine>>>,
    /// For each variable, the doubt that best explains why its figures may be only bounds.
    pub doubts: Vec<Option<Doubt>>,
    /// What the ranges and the premise of the kernel say of the parameters. It guards all of `body`.
    pub premise: Condition,
    /// What the kernel does, in order.
    pub body: Vec<Node>,
}

/// A node of the view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Node {
    /// A loop, which adds a variable.
    Loop(Loop),
    /// Nodes that run only where the condition holds.
    Guard(Condition, Vec<Node>),
    /// An operation.
    Operation(Operation),
}

/// A loop that ends, and whose iterator stays within its type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// Its iterator, or `None` where it stands for a loop whose end depends on data.
    pub iterator: Option<ControlId>,
    /// The iterator's first value, if that is a single form.
    pub start: Option<Affine>,
    /// What each iteration adds. The iterator descends if it is negative.
    pub step: i128,
    /// The values that the iterator takes, given the enclosing loops and guards.
    pub domain: Condition,
    /// Where the user wrote it.
    pub span: Span,
    /// What is repeated.
    pub body: Vec<Node>,
}

/// An operation that has accesses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Operation {
    /// Where the user wrote it.
    pub span: Span,
    /// Its accesses, the reads before the writes. One whose subscript has cases, as a clamp
    /// has, appears once for each.
    pub accesses: Vec<Access>,
}

/// What an operation does to some elements of a variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Access {
    /// The variable.
    pub variable: VariableId,
    /// What is done.
    pub kind: AccessKind,
    /// Why it only may happen, or `None` if it must.
    pub doubt: Option<Doubt>,
    /// How many variables it has beyond the iterators. It reaches a distinct element for each of
    /// their values that the guard admits.
    pub free_variables: usize,
    /// It happens only where this holds.
    pub guard: Condition,
    /// The element, with one form for each extent. [`AccessKind::Unset`] has none.
    pub subscripts: Vec<Affine>,
    /// Whether a quick test shows that it stays within the extents. If it does not, an inner
    /// subscript may reach into another row: see [`AffineKernel::flatten`].
    pub proved_in_bounds: bool,
    /// Where the user wrote it.
    pub span: Span,
}

impl AffineKernel {
    /// Derives the view, or says what is not affine.
    pub fn new(kernel: &Kernel) -> Result<Self, Refusal> {
        derive::derive(&Skeleton::new(kernel)?)
    }

    /// The operations in source order.
    pub fn operations(&self) -> Vec<&Operation> {
        fn collect<'a>(nodes: &'a [Node], found: &mut Vec<&'a Operation>) {
            for node in nodes {
                match node {
                    Node::Loop(Loop { body, .. }) | Node::Guard(_, body) => collect(body, found),
                    Node::Operation(operation) => found.push(operation),
                }
            }
        }
        let mut found = Vec::new();
        collect(&self.body, &mut found);
        found
    }
}
