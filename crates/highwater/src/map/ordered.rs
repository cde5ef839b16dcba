//! Mappings that hold in every run that keeps a happens-before relation.

use highwater_mapping::ConflictSet;
use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::AffineKernel;
use highwater_model::{Budget, Diagnostic, Kernel, Refusal};
use highwater_polyhedral::{Context, Map, Schedule, Set};
use highwater_reorder::{Program, Sizes};

use super::{Array, Model, Search};

/// The peaks that come with the mappings are those of the order as written.
pub(super) fn survey(
    kernel: &Kernel,
    relation: &str,
    search: Search,
    budget: &Budget,
) -> Result<Vec<Array>, Refusal> {
    let (storage, context) = (crate::analyze::storage(kernel, budget)?, Context::within(budget)?);
    let program = Program::new(&context, kernel, Sizes::Values)?;
    let (order, private) = (program.parse_partial_order(relation)?, program.private_variables());
    let (schedule, mut arrays) =
        (Schedule::new(&context, &AffineKernel::new(program.kernel())?)?, Vec::new());
    for (id, array) in
        kernel.each_variable().filter(|(_, it)| !it.constant && !it.extents.is_empty())
    {
        if private.contains(&id) || program.is_flattened(id) {
            let why = if private.contains(&id) {
                "each iteration has its own copy"
            } else {
                "an access can leave its bounds"
            };
            arrays.push(Array::new(kernel, &storage, id, Err(Diagnostic::new(why, array.span))));
            continue;
        }
        context.renew_work();
        let pairs = schedule.conflicts_under(program.kernel(), [id, id], &|first, second| {
            order.between(&schedule, first, second)
        })?;
        // An input or an output conflicts with elements that the kernel never touches, and that need no cell.
        let mut used =
            schedule.references(id)?.into_iter().map(|(_, lattice)| lattice.elements().clone());
        let used = used
            .try_fold(Set::empty(&context, array.extents.len()), |all, it| all.union(&it))?
            .simplified()?;
        let both = Map::all_pairs(&used, &used, 0)?;
        let bounds = (0..array.extents.len()).map(|at| used.range(&Affine::var(Var(at))));
        let bounds = bounds
            .map(|it| it.map(|it| it.unwrap_or(Interval::new(0, 0))))
            .collect::<Result<Vec<_>, _>>()?;
        let conflicts = ConflictSet::new(&pairs.intersect(&both)?.differences()?, bounds.clone())?;
        let conflicts =
            conflicts.declared_as(array.extents.iter().map(|it| it.as_ref()?.constant(kernel)));
        arrays.push(Array::with_foldings(
            kernel,
            &storage,
            id,
            &bounds,
            Ok(conflicts.fold(&Model::ALL, search)?),
        ));
    }
    Ok(arrays)
}
