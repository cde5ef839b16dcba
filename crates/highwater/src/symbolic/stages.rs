//! A schedule of rows as an affine order, which is proved for all the sizes in a range.

use highwater_math::{Affine, Var};
use highwater_model::{Budget, Kernel, Refusal, StatementKind};
use highwater_polyhedral::Context;
use highwater_reorder::{Program, Sizes, Timing};
use highwater_stages::{Goal, Outline, Pace, Turns};

use super::Family;

/// Some consecutive stages that take turns, from the first of them on.
#[derive(Clone)]
struct Group<'a> {
    first: usize,
    turns: &'a [Turns],
    by_pixel: bool,
}

impl Family {
    /// `kernel` with its stages fused as far as all sizes allow, and the schedule that this comes
    /// from. It is `None` if none are.
    pub fn fused(
        &self,
        kernel: &Kernel,
        goal: Goal,
        budget: &Budget,
    ) -> Result<Option<(Kernel, String)>, Refusal> {
        let staged = highwater_stages::as_stages(kernel)?;
        let outline = Outline::new(&self.instance(&staged), goal, budget)?;
        if outline.schedule.groups.is_empty() {
            return Ok(None);
        }
        let context = Context::within(budget)?;
        let written = Program::new(&context, &staged, Sizes::Values)?;
        written.dependences()?;
        let (mut kept, mut first) = (Vec::new(), 0);
        for all in &outline.groups {
            // A delay that suits only the typical sizes ends a group there.
            let mut rest = &all[..];
            while !rest.is_empty() {
                let mut taken = 1;
                let lengths =
                    (1..=rest.len()).rev().flat_map(|length| [(length, true), (length, false)]);
                for (length, by_pixel) in lengths.filter(|&(length, by_pixel)| {
                    all.len() == 1 || length > 1 && (!by_pixel || rest[0].columns.is_some())
                }) {
                    let group = Group {
                        first,
                        turns: &rest[..length],
                        by_pixel: by_pixel && rest[0].columns.is_some(),
                    };
                    let is_alone = all.len() == 1
                        && !outline
                            .schedule
                            .groups
                            .iter()
                            .any(|it| *it.stages.start() == first + 1);
                    if !is_alone && ordered(&written, std::slice::from_ref(&group))?.is_some() {
                        kept.push(group);
                        taken = length;
                        break;
                    }
                }
                (rest, first) = (&rest[taken..], first + taken);
            }
        }
        let Some(program) = ordered(&written, &kept)?.filter(|_| !kept.is_empty()) else {
            return Ok(None);
        };
        let mut schedule = outline.schedule.clone();
        schedule.groups = kept
            .iter()
            .map(|it| {
                highwater_stages::Fusion::new(it.first + 1..=it.first + it.turns.len(), it.by_pixel)
            })
            .collect();
        Ok(Some((program.generate()?, schedule.to_string())))
    }
}

/// `written` with the stages of each of `groups` taking turns, if that is legal.
fn ordered<'c>(
    written: &Program<'c>,
    groups: &[Group<'_>],
) -> Result<Option<Program<'c>>, Refusal> {
    let body = &written.kernel().body;
    let stage_of = |timing: &Timing| {
        let before = body[..written.statements()[timing.statement].origin()].iter();
        before.filter(|it| !matches!(it.kind, StatementKind::Declare(_))).count()
    };
    let (old, mut timings) = (written.timings(), written.timings());
    for timing in &mut timings {
        let stage = stage_of(timing);
        let mut time = vec![Affine::constant(stage as i128)];
        if let Some(group) =
            groups.iter().find(|it| (it.first..it.first + it.turns.len()).contains(&stage))
        {
            let Turns { rows, columns, .. } = group.turns[stage - group.first];
            let leader = old.iter().find(|it| stage_of(it) == stage).unwrap_or(timing).clone();
            time[0] = Affine::constant(group.first as i128);
            for pace in [Some(rows), columns.filter(|_| group.by_pixel)].into_iter().flatten() {
                let Some(step) = step_of(written, &leader, pace)? else { return Ok(None) };
                time.push(step);
                // The loop is gone from its old place.
                if let Some(entry) = pace.depth.and_then(|depth| timing.time.get_mut(2 * depth + 1))
                {
                    *entry = Affine::default();
                }
            }
        }
        timing.time.splice(..0, time);
    }
    let mut program = written.clone();
    program.context().renew_work();
    program.reschedule(&timings)?;
    Ok((program.violation()?.is_none() && !program.needs_expansion()?).then_some(program))
}

/// The step at which a run of the stage of `leader` falls.
fn step_of(program: &Program<'_>, leader: &Timing, pace: Pace) -> Result<Option<Affine>, Refusal> {
    let Some(depth) = pace.depth else { return Ok(Some(Affine::constant(pace.delay))) };
    let statement = &program.statements()[leader.statement];
    if statement.iterators.len() <= depth {
        return Ok(None);
    }
    let (sizes, sign) = (program.typical_sizes(), pace.step.signum());
    let time = Affine::var(Var(sizes.len() + depth)).times(sign)?;
    // The start may move with the sizes, and at the typical ones it is known.
    let start =
        statement.domain.upper_bound(&time.times(-1)?, &sizes)?.unwrap_or_default().times(-1)?;
    let typical = start.evaluate(&Vec::from_iter(sizes.iter().map(|it| it.1)))?;
    let iteration =
        time.minus(&start)?.offset(typical - sign * pace.first)?.floor_div(pace.step.abs())?;
    Ok(Some(iteration.times(pace.period)?.offset(pace.delay)?))
}
