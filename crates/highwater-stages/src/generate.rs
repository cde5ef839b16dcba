//! The loops that run a schedule.

use highwater_math::gcd;
use highwater_model::{BinaryOp, BlockId, Integer, Kernel, Statement, StatementKind};

use crate::axes::Axes;
use crate::nest;
use crate::rings::Rings;
use crate::timing::Timing;
use crate::{Buffer, Schedule, simplify};

/// The kernel under `timings`, with the subscripts of the rings among `buffers`.
pub fn kernel(
    axes: &Axes<'_>,
    timings: &[Timing],
    schedule: &Schedule,
    buffers: &[Buffer],
) -> Kernel {
    let mut kernel = axes.graph.kernel.clone();
    let mut body = std::mem::take(&mut kernel.body);
    body.retain(|it| matches!(it.kind, StatementKind::Declare(_)));
    let mut writer = Writer { kernel, axes, rings: Rings::new(axes, buffers) };
    let start = body.len();
    for timing in timings {
        body.extend(writer.group(timing));
    }
    if let Some(first) = body.get_mut(start) {
        let rest = first.remark.take().map(|rest| format!(" {rest}")).unwrap_or_default();
        first.remark = Some(format!("The schedule is '{schedule}'.{rest}"));
    }
    writer.kernel.body = body;
    writer.kernel
}

struct Writer<'a> {
    kernel: Kernel,
    axes: &'a Axes<'a>,
    rings: Rings,
}

impl Writer<'_> {
    fn group(&mut self, timing: &Timing) -> Vec<Statement> {
        let axes = self.axes;
        let has_ring =
            timing.rings.iter().any(|(&id, &rows)| rows < axes.rows(nest::Resource::Variable(id)));
        if timing.stages.len() == 1 && !has_ring {
            return vec![self.whole(timing.stages.start)];
        }
        // A stage that runs all at once, before or after all others, needs no place in the loop.
        let mut order: Vec<_> = timing.stages.clone().collect();
        let (starts, ends) = (
            |&stage: &usize| (timing.delay(stage), stage),
            |&stage: &usize| {
                (timing.delay(stage) + axes.periods[stage] * (axes.iterations(stage) - 1), stage)
            },
        );
        let (mut before, mut after) = (Vec::new(), Vec::new());
        while let Some(first) =
            order.iter().copied().min_by_key(starts).filter(|&it| axes.depths[it].is_none())
        {
            order.retain(|&it| it != first);
            before.push(self.whole(first));
        }
        while let Some(last) =
            order.iter().copied().max_by_key(ends).filter(|&it| axes.depths[it].is_none())
        {
            order.retain(|&it| it != last);
            after.insert(0, self.whole(last));
        }
        let Some((first, last)) = order.iter().map(starts).min().zip(order.iter().map(ends).max())
        else {
            return before;
        };
        // Steps in which no stage can run are left out.
        let periods =
            order.iter().filter(|&&it| axes.iterations(it) > 1).map(|&it| axes.periods[it]);
        let unit = periods
            .chain(order.iter().map(|it| starts(it).0 - first.0))
            .fold(0, |all, it| gcd(all, it.into()))
            .max(1);
        let (steps, mut kernel) =
            (i128::from(last.0 - first.0) / unit + 1, std::mem::take(&mut self.kernel));
        let mut rows = nest::counted(&mut kernel, "step", steps, |kernel, step| {
            std::mem::swap(kernel, &mut self.kernel);
            let mut body = Vec::new();
            for &stage in &order {
                let (delay, period) = (
                    i128::from(timing.delay(stage) - first.0) / unit,
                    i128::from(axes.periods[stage]) / unit,
                );
                body.push(self.turn(stage, &step, delay, period.max(1)));
            }
            std::mem::swap(kernel, &mut self.kernel);
            body
        });
        self.kernel = kernel;
        let (first, last) = (timing.stages.start + 1, timing.stages.end);
        rows.remark =
            Some(format!("Stages {first} to {last} each make a row as soon as they can."));
        [before, vec![rows], after].concat()
    }

    /// The iteration of `stage` that falls on `step`, if one does.
    fn turn(&mut self, stage: usize, step: &Integer, delay: i128, period: i128) -> Statement {
        let (last, iterations) =
            (step.range().high.unwrap_or(0), i128::from(self.axes.iterations(stage)));
        let end = delay + period * (iterations - 1);
        let test = |op, bound: i128| step.clone().compare(op, bound.into()).into_expr();
        let mut tests = Vec::new();
        if iterations == 1 {
            tests.push(test(BinaryOp::Equal, delay));
        } else {
            tests.extend((delay >= period).then(|| test(BinaryOp::GreaterEqual, delay)));
            tests.extend((end + period <= last).then(|| test(BinaryOp::LessEqual, end)));
            let phase =
                || step.clone().modulo(period).compare(BinaryOp::Equal, (delay % period).into());
            tests.extend((period > 1).then(|| phase().into_expr()));
        }
        let body = match (self.axes.depths[stage], self.axes.sweep(stage)) {
            (Some(depth), Some(sweep)) => {
                let (trips, count) = (sweep.trips, step.clone().floor_div(period));
                let value = Integer::sum(
                    [(count, trips.step)],
                    trips.first - trips.step * (delay / period),
                );
                self.row(stage, depth, value.within(trips.range()))
            }
            _ => vec![self.whole(stage)],
        };
        nest::new(match tests.into_iter().reduce(simplify::both) {
            Some(condition) => StatementKind::If { condition, then: body, otherwise: Vec::new() },
            None => StatementKind::Block(BlockId(usize::MAX), body),
        })
    }

    /// The iteration of `stage` in which the loop at `depth` has `value`.
    fn row(&mut self, stage: usize, depth: usize, value: Integer) -> Vec<Statement> {
        let mut statement = self.axes.graph.stages[stage].statement.clone();
        let old = nest::chain(&statement)[depth].iterator;
        let new = nest::twin_control(&mut self.kernel, old);
        let (ty, range) = (self.kernel[new].ty, value.range());
        nest::rename(&mut statement, old, new, true);
        let inner = nest::body_at(&mut statement, depth).map(std::mem::take).unwrap_or_default();
        let mut body =
            match depth.checked_sub(1).and_then(|outer| nest::body_at(&mut statement, outer)) {
                Some(around) => {
                    *around = inner;
                    vec![statement]
                }
                None => inner,
            };
        self.rings.address(&mut self.kernel, &mut body, Some((new, range)));
        let set = nest::new(StatementKind::Set(new, value.into_type(ty)));
        [vec![set], self.as_function(stage, "_row", body)].concat()
    }

    fn whole(&mut self, stage: usize) -> Statement {
        let mut body = vec![self.axes.graph.stages[stage].statement.clone()];
        self.rings.address(&mut self.kernel, &mut body, None);
        match &mut self.as_function(stage, "_whole", body)[..] {
            [only] => only.clone(),
            several => nest::new(StatementKind::Block(BlockId(usize::MAX), several.to_vec())),
        }
    }

    /// `body` as a function, if `stage` is a loop that came from one.
    fn as_function(&self, stage: usize, suffix: &str, body: Vec<Statement>) -> Vec<Statement> {
        let stage = &self.axes.graph.stages[stage];
        let Some(name) =
            stage.function.as_ref().filter(|_| !nest::chain(stage.statement).is_empty())
        else {
            return body;
        };
        let mut block = nest::new(StatementKind::Block(BlockId(usize::MAX), body));
        block.function = Some(format!("{name}{suffix}"));
        vec![block]
    }
}
