//! Accesses out of bounds and reads of unset locals, each with its first iteration.

use highwater_math::{Affine, Polyhedron};
use highwater_model::affine::{Access, AffineKernel, Condition};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Budget, Cause, Diagnostic, Iteration, Kernel, Refusal, VariableId};

use crate::domains::Domains;
use crate::flow::Direction;
use crate::lives::{Lives, Selector};
use crate::nest::{Nest, NodeId};
use crate::{Context, Result, Set};

#[derive(Default)]
pub(crate) struct Bounds {
    pub warnings: Vec<Diagnostic>,
    /// The variables with an access that must or may leave the extents.
    pub overruns: Vec<VariableId>,
}

/// Reports the accesses that must leave their extents, and flattens each variable in which an
/// access may reach into another row.
pub(crate) fn check_bounds(
    kernel: &Kernel,
    view: &mut AffineKernel,
    budget: &Budget,
) -> std::result::Result<Bounds, Refusal> {
    let is_suspect = |access: &Access| !access.proved_in_bounds;
    if !view.operations().iter().any(|operation| operation.accesses.iter().any(is_suspect)) {
        return Ok(Bounds::default());
    }
    let (context, nest) = (Context::within(budget)?, Nest::new(view)?);
    let mut domains = Domains::new(&context, &nest);
    let (Bounds { mut warnings, mut overruns }, mut tangled) = (Bounds::default(), Vec::new());
    for operation in nest.operations() {
        for access in nest.accesses(operation).iter().filter(|access| is_suspect(access)) {
            let domain = domains.of_access(operation, access)?;
            let mut outside = Set::empty(&context, domain.dimensions());
            let extents = &view.extents[access.variable.0];
            for (dimension, (index, extent)) in access.subscripts.iter().zip(extents).enumerate() {
                let Some(extent) = extent else { continue };
                let own = domain.restrict(&is_outside(index, extent)?)?;
                if !own.is_empty()? {
                    tangled.extend((dimension > 0).then_some(access.variable));
                    overruns.push(access.variable);
                    outside = outside.union(&own)?;
                }
            }
            if access.doubt.is_none()
                && view.parameters.is_empty()
                && !warnings.iter().any(|known| known.span == access.span && known.span.is_known())
                && let Some((element, iteration)) =
                    first_instance(kernel, &nest, operation, access, &outside)?
            {
                let (variable, span) = (access.variable, access.span);
                warnings
                    .push(Diagnostic::out_of_bounds(kernel, variable, &element, &iteration, span));
            }
        }
    }
    tangled.into_iter().try_for_each(|variable| view.flatten(variable))?;
    Ok(Bounds { warnings, overruns })
}

pub(crate) fn is_outside(index: &Affine, extent: &Affine) -> Result<Condition> {
    let below = Condition::NonNegative(index.times(-1)?.offset(-1)?);
    Ok(below.or(Condition::NonNegative(index.minus(extent)?)))
}

/// The positive sizes at which some access reaches into another row.
pub(crate) fn sizes_with_tangled_rows(
    view: &AffineKernel,
    budget: &Budget,
) -> std::result::Result<Vec<Polyhedron>, Refusal> {
    let (context, nest) = (Context::within(budget)?, Nest::new(view)?.with_positive_sizes()?);
    let (mut domains, mut sizes) =
        (Domains::new(&context, &nest), Set::empty(&context, nest.parameters));
    let all = domains.of_scope(0)?;
    for operation in nest.operations() {
        for access in nest.accesses(operation).iter().filter(|access| !access.proved_in_bounds) {
            let inner = access.subscripts.iter().zip(&view.extents[access.variable.0]).skip(1);
            for (index, extent) in
                inner.filter_map(|(index, extent)| Some((index, extent.as_ref()?)))
            {
                let outside =
                    domains.of_access(operation, access)?.restrict(&is_outside(index, extent)?)?;
                if !outside.is_empty()? {
                    sizes = sizes.union(&outside.narrowed_to(nest.parameters)?)?.simplified()?;
                    if all.is_subset(&sizes)? {
                        let message = "at every size a subscript runs past the end of its row, so there is no formula";
                        return Err(Refusal::new(Cause::Unsupported, message, access.span)
                            .with_help("correct the subscript or the loop's bounds"));
                    }
                }
            }
        }
    }
    Ok(sizes.polyhedra()?)
}

/// A read of `variable` that must happen, and that no write since its declaration can precede.
pub(crate) fn unset_read(
    kernel: &Kernel,
    variable: VariableId,
    view: &AffineKernel,
    lives: &Lives<'_>,
) -> Result<Option<Diagnostic>> {
    let writes: Selector = |site| site.access.kind == AccessKind::Write;
    let unsets: Selector = |site| site.access.kind == AccessKind::Unset;
    let flow = lives.flow(Direction::Earlier, [writes, unsets])?;
    for &operation in &lives.nest.users[variable.0] {
        for site in lives.sites(operation) {
            if site.access.kind != AccessKind::Read || site.access.doubt.is_some() {
                continue;
            }
            let last = flow.ask(operation, &site.domain, &site.locate)?;
            let unset = last.open.union(&last.stopped)?;
            if let Some((element, iteration)) =
                first_instance(kernel, lives.nest, operation, site.access, &unset)?
            {
                let (element, span) =
                    (declared(kernel, variable, view, &element), site.access.span);
                return Ok(Some(Diagnostic::unset_read(
                    kernel, variable, &element, &iteration, span,
                )));
            }
        }
    }
    Ok(None)
}

/// The element and the iteration of the first of `points`, which lie in the access's domain.
fn first_instance(
    kernel: &Kernel,
    nest: &Nest,
    operation: NodeId,
    access: &Access,
    points: &Set<'_>,
) -> Result<Option<(Vec<i128>, Iteration)>> {
    if points.is_empty()? {
        return Ok(None);
    }
    let Some(point) = points.first_point()? else { return Ok(None) };
    let element = access.subscripts.iter().map(|index| index.evaluate(&point));
    let element = element.collect::<highwater_math::Result<_>>()?;
    Ok(Some((element, nest.iteration(kernel, operation, &point)?)))
}

/// The subscripts, as the user declared them, of an element in the view's dimensions.
fn declared(
    kernel: &Kernel,
    variable: VariableId,
    view: &AffineKernel,
    element: &[i128],
) -> Vec<i128> {
    let rows = view.extents[variable.0].iter().map(|extent| extent.as_ref()?.as_constant());
    let mut address = element.iter().zip(rows).fold(0, |address: i128, (index, row)| {
        address.saturating_mul(row.unwrap_or(0)).saturating_add(*index)
    });
    let mut subscripts = vec![0; kernel[variable].extents.len()];
    for (dimension, extent) in kernel[variable].extents.iter().enumerate().rev() {
        let row = extent.as_ref().and_then(|extent| extent.constant(kernel));
        let row = row.filter(|&row| dimension > 0 && row > 0);
        subscripts[dimension] = row.map_or(address, |row| address.rem_euclid(row));
        address = row.map_or(0, |row| address.div_euclid(row));
    }
    subscripts
}
