//! Runs the loops of a trace. An innermost loop is handed on in stretches, and not access by access.

use highwater_math::{Error, Result};
use highwater_model::affine::Condition;

use super::form::{Form, Start, Test};

/// Receives the accesses of a run.
pub(crate) trait Sink {
    /// The accesses of `pattern` are made in order, `times` times over. Each address moves by its
    /// slope from one time to the next. The sink may use `pattern` up.
    fn repeat(&mut self, pattern: &mut [Touch], times: u64);
}

#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub reference: usize,
    pub writes: bool,
    pub address: i64,
    pub slope: i64,
}

pub(super) enum Step {
    Loop(Loop),
    Guard(Test, Vec<Step>),
    /// A reference, and whether it writes.
    Touch(usize, bool),
}

pub(super) struct Loop {
    start: Start,
    step: i64,
    /// The loop ends at the first value that fails it.
    domain: Test,
    pub is_innermost: bool,
    body: Vec<Step>,
}

impl Loop {
    /// `steps` are those of the loops around `body`.
    pub fn new(domain: &Condition, steps: &[i128], body: Vec<Step>) -> Result<Self> {
        let step = steps.last().and_then(|&step| step.try_into().ok()).ok_or(Error::Overflow)?;
        let (start, domain) = (Start::new(domain, steps)?, Test::new(domain, steps)?);
        Ok(Self { start, step, domain, is_innermost: !has_loop(&body), body })
    }
}

fn has_loop(body: &[Step]) -> bool {
    body.iter().any(|step| match step {
        Step::Loop(_) => true,
        Step::Guard(_, inner) => has_loop(inner),
        Step::Touch(..) => false,
    })
}

/// `addresses` has a form for each reference.
pub(super) fn walk(body: &[Step], addresses: &[Form], sink: &mut impl Sink) {
    let mut walker = Walker { addresses, sink, point: Vec::new(), pattern: Vec::new() };
    walker.gather(body, &mut 1);
    walker.flush(1);
}

struct Walker<'a, S> {
    addresses: &'a [Form],
    sink: &'a mut S,
    point: Vec<i64>,
    /// The accesses that the sink has yet to get.
    pattern: Vec<Touch>,
}

impl<S: Sink> Walker<'_, S> {
    fn gather(&mut self, body: &[Step], horizon: &mut u64) {
        for step in body {
            match *step {
                Step::Touch(reference, writes) => {
                    let form = &self.addresses[reference];
                    let address = form.value(&self.point, horizon);
                    self.pattern.push(Touch { reference, writes, address, slope: form.slope });
                }
                Step::Guard(ref test, ref inner) => {
                    if test.holds(&self.point, horizon) {
                        self.gather(inner, horizon);
                    }
                }
                Step::Loop(ref inner) => {
                    self.flush(1);
                    self.run(inner);
                }
            }
        }
    }

    fn flush(&mut self, times: u64) {
        if !self.pattern.is_empty() {
            self.sink.repeat(&mut self.pattern, times);
            self.pattern.clear();
        }
    }

    fn run(&mut self, own: &Loop) {
        let (depth, start) = (self.point.len(), own.start.value(&self.point));
        if start == i64::MAX {
            return;
        }
        self.point.push(start.wrapping_mul(own.step.signum()));
        let mut left = u64::MAX;
        while own.domain.holds(&self.point, &mut left) {
            while left > 0 {
                let mut times = if own.is_innermost { left } else { 1 };
                self.gather(&own.body, &mut times);
                self.flush(times);
                let advance = own.step.wrapping_mul(times as i64);
                (self.point[depth], left) = (self.point[depth].wrapping_add(advance), left - times);
            }
            left = u64::MAX;
        }
        self.point.pop();
    }
}
