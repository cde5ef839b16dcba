//! Answers that hold for a whole range of sizes.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::{Budget, Cause, Kernel, Refusal, SizeId};

use crate::faults::is_outside;
use crate::{Context, Function, Result, Schedule, Set};

/// A least size is raised to at most this, so that every operation runs.
const MAX_RAISED: i128 = 8;

/// Of a maximum with more cases, only so many are tried as its bound.
const MAX_CASES: usize = 6;

impl<'c> Set<'c> {
    /// A form in some coordinates that `form` exceeds at no point, and that is small where they
    /// have the values `near`. It is `None` if the set is empty, or if no such form is found.
    pub fn upper_bound(&self, form: &Affine, near: &[(Var, i128)]) -> Result<Option<Affine>> {
        let (kept, value) = (near.len(), Affine::var(Var(near.len())));
        let forms = Vec::from_iter(near.iter().map(|it| Affine::var(it.0)).chain([form.clone()]));
        let (point, mut candidates) =
            (Vec::from_iter(near.iter().map(|it| it.1)), vec![Affine::default()]);
        if kept == 0 {
            return Ok(self.range(form)?.and_then(|it| it.high).map(Affine::constant));
        }
        let graph =
            self.image(&Function::new(self.context(), self.dimensions(), &forms)?)?.simplified()?;
        let mut cases = graph.maximum_by(kept, &value)?;
        cases.sort_by_cached_key(|(sizes, _)| sizes.contains(&point) != Ok(true));
        for (_, case) in cases.iter().take(MAX_CASES) {
            // The greater of two sizes is at most their sum.
            candidates.extend([case.clone(), case.plus(&cases[0].1)?]);
        }
        let mut best: Option<(i128, Affine)> = None;
        for candidate in candidates {
            let Some(excess) = graph.range(&value.minus(&candidate)?)?.and_then(|it| it.high)
            else {
                continue;
            };
            let bound = candidate.offset(excess)?;
            let cost = bound.evaluate(&point)?;
            best = best.filter(|it| it.0 <= cost).or(Some((cost, bound)));
        }
        Ok(best.map(|(_, bound)| bound.compose(&|var| Affine::var(near[var.0].0))).transpose()?)
    }
}

/// Narrows the ranges of the sizes that have no value, and sets the premise, so that no access of
/// `kernel` leaves its array. The least of each of `raised` grows a little if every operation then
/// runs, which spares the cases of frames that are all border.
///
/// It refuses a kernel that leaves an array at the typical sizes.
pub fn narrow_sizes(
    kernel: &mut Kernel,
    raised: &[SizeId],
    budget: &Budget,
) -> std::result::Result<(), Refusal> {
    let (view, context) = (AffineKernel::new(kernel)?, Context::within(budget)?);
    let range_of =
        |&size: &SizeId| kernel[size].range.ok_or_else(|| Refusal::missing_size(&kernel[size]));
    let mut ranges =
        view.parameters.iter().map(range_of).collect::<std::result::Result<Vec<_>, _>>()?;
    let (count, typical) = (ranges.len(), Vec::from_iter(ranges.iter().map(|it| it.typical)));
    let mut valid = Set::new(&context, count, &view.premise)?;
    for operation in Schedule::new(&context, &view)?.operations() {
        let running = operation.domain.narrowed_to(count)?;
        for (at, range) in
            ranges.iter_mut().enumerate().filter(|(at, _)| raised.contains(&view.parameters[*at]))
        {
            let least = running.range(&Affine::var(Var(at)))?.and_then(|it| it.low);
            range.least = least
                .filter(|&it| it <= MAX_RAISED.min(range.typical))
                .unwrap_or(0)
                .max(range.least);
        }
        for access in operation.accesses.iter().filter(|access| !access.proved_in_bounds) {
            let sides = access.subscripts.iter().zip(&view.extents[access.variable.0]);
            let sides =
                sides.filter_map(|(index, extent)| Some(is_outside(index, extent.as_ref()?)));
            let outside =
                operation.runs(access)?.restrict(&Condition::Any(sides.collect::<Result<_>>()?))?;
            if outside.is_empty()? {
                continue;
            }
            valid = valid.subtract(&outside.narrowed_to(count)?)?.simplified()?;
            if !valid.contains(&typical)? {
                let message = format!(
                    "this may leave a dimension of `{}`, so the sizes cannot stay names",
                    kernel[access.variable].name
                );
                return Err(Refusal::new(Cause::Kernel, message, access.span));
            }
        }
    }
    let mut inside = Condition::TRUE;
    for (at, (range, &size)) in ranges.iter_mut().zip(&view.parameters).enumerate() {
        let value = Affine::var(Var(at));
        let (low, high) =
            valid.range(&value)?.and_then(Interval::ends).unwrap_or((range.least, range.most));
        range.has_maximum |= high < range.most;
        (range.least, range.most) = (range.least.max(low), high);
        let ends = [value.clone().offset(-range.least)?, value.times(-1)?.offset(range.most)?];
        inside = ends.map(Condition::NonNegative).into_iter().fold(inside, Condition::and);
        kernel[size].range = Some(*range);
    }
    let rest = valid.condition_within(&Set::new(&context, count, &inside)?)?;
    let size = |var: Var| kernel.size_value(view.parameters[var.0], Interval::default());
    kernel.premise = (rest != Condition::TRUE).then(|| rest.to_integer(&size).into_expr());
    Ok(())
}
