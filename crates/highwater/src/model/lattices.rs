//! The disjoint lattices of an array, after Luican, Zhu and Balasa (2008).

use highwater_model::affine::{Access, AffineKernel};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Cause, Expr, ExprKind, Kernel, Refusal, Span};
use highwater_polyhedral::{BoundedLattice, Context, LatticePart, Schedule, Set};
use highwater_reorder::notation;
use schemars::JsonSchema;
use serde::Serialize;

/// A part of an array that each reference reaches either whole or not at all.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Lattice {
    /// The name of the array.
    pub array: String,
    /// Its elements, in isl's notation.
    pub set: String,
    /// Their number, unless sizes stay names.
    pub elements: Option<u128>,
    /// The references that reach it, each as `read A[i][j], line 12`.
    pub references: Vec<String>,
}

pub(super) fn of(kernel: &Kernel, name: &str, context: &Context) -> Result<Vec<Lattice>, Refusal> {
    let (id, array) = kernel
        .each_variable()
        .find(|(_, it)| it.name == name && !it.extents.is_empty())
        .ok_or_else(|| {
            Refusal::new(
                Cause::Kernel,
                format!("the kernel has no array `{name}`"),
                Span::default(),
            )
        })?;
    let view = AffineKernel::new(kernel)?;
    let schedule = Schedule::new(context, &view)?;
    let (accesses, lattices): (Vec<_>, Vec<_>) = schedule.references(id)?.into_iter().unzip();
    let sizes = Vec::from_iter(
        view.parameters.iter().map(|&size| notation::identifier(&kernel[size].name)),
    );
    let subscripts = Vec::from_iter((0..array.extents.len()).map(|at| format!("i{at}")));
    let head = if sizes.is_empty() { String::new() } else { format!("[{}] -> ", sizes.join(", ")) };
    let names = [&sizes[..], &subscripts].concat();
    let describe = |LatticePart { lattice, holders, .. }: LatticePart<'_>| {
        let condition = lattice
            .elements()
            .condition_within(&Set::universe(lattice.elements().context(), names.len()))?;
        let (element, condition) = (subscripts.join(", "), notation::condition(&condition, &names));
        let mut references =
            Vec::from_iter(holders.iter().map(|&at| reference(kernel, accesses[at])));
        references.dedup();
        Ok(Lattice {
            array: name.to_owned(),
            set: format!("{head}{{ {}[{element}] : {condition} }}", notation::identifier(name)),
            elements: sizes.is_empty().then(|| lattice.size()).transpose()?,
            references,
        })
    };
    BoundedLattice::decompose(&lattices)?.into_iter().map(describe).collect()
}

fn reference(kernel: &Kernel, access: &Access) -> String {
    let mut text = kernel[access.variable].name.clone();
    for statement in &kernel.body {
        statement.walk_expressions(&mut |part| {
            if let Some(place) =
                part.place().filter(|it| (it.variable, it.span) == (access.variable, access.span))
            {
                text = highwater_emit::expression(
                    kernel,
                    &Expr::new(ExprKind::Load(place.clone()), part.ty, part.span),
                );
            }
        });
    }
    format!(
        "{} {text}, line {}",
        if access.kind == AccessKind::Write { "write" } else { "read" },
        access.span.line
    )
}
