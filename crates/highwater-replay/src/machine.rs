//! The interpreter.

use highwater_model::skeleton::REPEATS;
use highwater_model::{
    BlockId, Budget, Cause, ControlId, Iteration, Kernel, Refusal, Setting, Span,
};

use crate::MAX_STEPS;
use crate::formula::{Fault, Formula};
use crate::program::{
    ACCESS_WORK, Access, CountedLoop, Dimension, Instruction, Program, Site, work_of,
};
use crate::stride::{self, LEAST_ITERATIONS, Stretch};

/// Progress is reported and the limits are checked after this many loop iterations.
const ITERATIONS_PER_REPORT: u64 = 1 << 20;

/// Work is paid for in batches of this much.
const BATCH: u64 = Budget::MILLISECOND / 4;

/// Planning a stretch costs as much as so many of its iterations.
const PLANNING: u64 = 3;

/// Receives the accesses of a run.
pub trait Visitor {
    /// Whether [`Visitor::access`] looks at its address. A run is quicker without.
    const NEEDS_ADDRESSES: bool = true;

    /// `site` reaches the element at a row-major `address`, counted in elements from the
    /// variable's first. In each operation, the reads come before the writes.
    fn access(&mut self, site: &Site, address: i64, cursor: &Cursor<'_>);

    /// Whether it has no use for the next so many accesses, which are whole operations. If so,
    /// they are not handed to it.
    fn skips(&mut self, _accesses: u32) -> bool {
        false
    }

    /// The access that comes next must happen, and `element` is outside the variable's extents.
    fn out_of_bounds(&mut self, _site: &Site, _element: &[i128], _cursor: &Cursor<'_>) {}

    /// The same for an access that only may happen.
    fn may_be_out_of_bounds(&mut self, _site: &Site) {}

    /// Why the run is to end early, if it is. This is asked now and then, and at the end.
    fn refusal(&mut self) -> Option<Refusal> {
        None
    }

    /// The operation at `span` has made all its accesses.
    fn end_operation(&mut self, _span: Span, _cursor: &Cursor<'_>) {}
}

/// Where a run stands.
#[derive(Debug)]
pub struct Cursor<'k> {
    kernel: &'k Kernel,
    /// The enclosing iterators and their values, outermost first.
    iterators: Vec<(ControlId, i128)>,
}

impl Cursor<'_> {
    /// The enclosing iterators and their values, outermost first.
    pub fn iterators(&self) -> &[(ControlId, i128)] {
        &self.iterators
    }

    /// The same, by name.
    pub fn iteration(&self) -> Iteration {
        named(self.kernel, &self.iterators)
    }
}

pub(crate) fn named(kernel: &Kernel, iterators: &[(ControlId, i128)]) -> Iteration {
    Iteration(iterators.iter().map(|&(id, value)| (kernel[id].name.clone(), value)).collect())
}

pub(crate) fn run(
    program: &Program<'_>,
    visitor: &mut impl Visitor,
    budget: &Budget,
    report: &mut dyn FnMut(u64),
) -> Result<(), Refusal> {
    let kernel = program.kernel;
    let mut machine = Machine {
        visitor,
        budget,
        report,
        cursor: Cursor { kernel, iterators: Vec::new() },
        slots: vec![0; kernel.controls.len()],
        fault: None,
        counts: Counts::default(),
        stretch: Stretch::default(),
    };
    match machine.body(&program.body).and_then(|()| machine.pay()) {
        Err(Stop::Refused(refusal)) => Err(*refusal),
        _ => Ok(()),
    }
}

/// Why the statements of a body do not all run.
enum Stop {
    Exit(BlockId),
    Refused(Box<Refusal>),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

#[derive(Default)]
struct Counts {
    iterations: u64,
    operations: u64,
    accesses: u64,
    unpaid_work: u64,
}

struct Machine<'a, V> {
    visitor: &'a mut V,
    budget: &'a Budget,
    report: &'a mut dyn FnMut(u64),
    cursor: Cursor<'a>,
    slots: Vec<i64>,
    fault: Fault,
    counts: Counts,
    stretch: Stretch,
}

impl<V: Visitor> Machine<'_, V> {
    fn body(&mut self, body: &[Instruction<'_>]) -> Result<(), Stop> {
        for instruction in body {
            match instruction {
                Instruction::Operation(span, accesses) => self.operation(*span, accesses)?,
                Instruction::For(counted) => {
                    let depth = self.cursor.iterators.len();
                    let result = self.counted_loop(counted);
                    self.cursor.iterators.truncate(depth);
                    result?;
                }
                Instruction::While(span, condition, body) => {
                    self.while_loop(*span, condition, body)?
                }
                Instruction::Repeat(body) => (0..REPEATS).try_for_each(|_| {
                    self.count_iteration(work_of(body))?;
                    self.body(body)
                })?,
                Instruction::Endless(span) => return Err(Refusal::endless_loop(*span).into()),
                Instruction::If(test, then, otherwise) => {
                    let arm = if self.value(test)? != 0 { then } else { otherwise };
                    if !arm.is_empty() {
                        self.body(arm)?;
                    }
                }
                Instruction::Set(control, span, value) => {
                    let value = self.value(value)?;
                    self.set(*control, value, *span)?;
                }
                Instruction::Block(id, body) => match self.body(body) {
                    Err(Stop::Exit(target)) if target == *id => {}
                    result => result?,
                },
                Instruction::Exit(id) => return Err(Stop::Exit(*id)),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, formula: &Formula<'_>) -> Result<i128, Stop> {
        let value = formula.value(&self.slots, &mut self.fault);
        self.fault.map_or(Ok(value), |span| Err(self.undefined(span)))
    }

    #[cold]
    fn undefined(&self, span: Span) -> Stop {
        let help =
            "look for a division by zero, a shift out of range, or a lookup outside its table";
        Stop::from(self.fault_at("this expression has no value".into(), span).with_help(help))
    }

    fn fault_at(&self, mut message: String, span: Span) -> Refusal {
        if !self.cursor.iterators.is_empty() {
            message = format!("{message} when {}", self.cursor.iteration());
        }
        Refusal::new(Cause::Kernel, message, span)
    }

    fn set(&mut self, control: ControlId, value: i128, span: Span) -> Result<(), Stop> {
        let scalar = &self.cursor.kernel[control];
        if scalar.ty.convert(value) != Some(value) {
            let message = format!("`{}` overflows its type", scalar.name);
            return Err(self.fault_at(message, span).with_help("give it a wider type").into());
        }
        self.slots[control.0] = value as i64;
        Ok(())
    }

    #[inline(always)]
    fn count_work(&mut self, work: u64) -> Result<(), Stop> {
        self.counts.unpaid_work += work;
        if self.counts.unpaid_work >= BATCH { self.pay() } else { Ok(()) }
    }

    #[cold]
    fn pay(&mut self) -> Result<(), Stop> {
        let work = std::mem::take(&mut self.counts.unpaid_work);
        self.budget.spend(work).map_err(Refusal::from)?;
        self.visitor.refusal().map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    #[inline(always)]
    fn count_iteration(&mut self, work: u64) -> Result<(), Stop> {
        self.count_work(work)?;
        self.counts.iterations += 1;
        if self.counts.iterations.is_multiple_of(ITERATIONS_PER_REPORT) {
            (self.report)(self.counts.operations);
            if self.counts.iterations > MAX_STEPS {
                return Err(self.too_long());
            }
        }
        Ok(())
    }

    #[cold]
    fn too_long(&self) -> Stop {
        let message = format!("replay stops after {MAX_STEPS} accesses or iterations");
        let help = "check that every loop ends, and use smaller sizes or the exact engine";
        Refusal::new(Cause::Limit, message, Span::default())
            .with_help(help)
            .about(Setting::ExactEngine)
            .into()
    }

    fn counted_loop(&mut self, counted: &CountedLoop<'_>) -> Result<(), Stop> {
        let ty = self.cursor.kernel[counted.iterator].ty;
        let (least, greatest) = ty.range().unwrap_or_default();
        let mut value = self.value(&counted.start)?;
        self.set(counted.iterator, value, counted.span)?;
        let depth = self.cursor.iterators.len();
        self.cursor.iterators.push((counted.iterator, value));
        let mut wraps: i128 = 0;
        // After each short stretch in a row, twice as many iterations run with no plan.
        let (mut pause, mut unplanned) = (0_u64, if counted.is_straight { 0 } else { u64::MAX });
        while self.value(&counted.condition)? != 0 {
            // A narrow iterator that has wrapped once for each step has had all its values.
            if wraps > if ty.bytes() < 4 { counted.step.abs() } else { 0 } {
                let help = "its iterator wraps round before its condition fails";
                return Err(Refusal::endless_loop(counted.span).with_help(help).into());
            }
            self.count_iteration(counted.work)?;
            let mut planned = None;
            if unplanned == 0 {
                let room = if counted.step > 0 { greatest - value } else { least - value };
                let until_report =
                    ITERATIONS_PER_REPORT - self.counts.iterations % ITERATIONS_PER_REPORT;
                let limit = (room / counted.step + 1).min(until_report.into());
                planned = stride::plan(counted, &self.slots, limit, &mut self.stretch);
                (unplanned, pause) = match planned {
                    Some(LEAST_ITERATIONS..) => (0, 0),
                    Some(_) => (pause, 2 * pause + 1),
                    None => (2 * pause + 3, 2 * pause + 3),
                };
            } else {
                unplanned -= 1;
            }
            match planned {
                Some(count) => value = self.straight_run(counted, value, count as u64)?,
                None => self.body(&counted.body)?,
            }
            value += counted.step;
            if value < least || value > greatest {
                if ty.wraps() || ty.bytes() < 4 {
                    value = ty.convert(value).unwrap_or_default();
                }
                self.set(counted.iterator, value, counted.span)?;
                wraps += 1;
            }
            self.slots[counted.iterator.0] = value as i64;
            self.cursor.iterators[depth].1 = value;
        }
        Ok(())
    }

    /// Runs `count` iterations that [`stride::plan`] has prepared, and returns the last one's value.
    #[inline(never)]
    fn straight_run(
        &mut self,
        counted: &CountedLoop<'_>,
        first: i128,
        count: u64,
    ) -> Result<i128, Stop> {
        self.counts.iterations += count - 1;
        self.counts.operations += count * self.stretch.operations.len() as u64;
        let accesses = count * self.stretch.strides.len() as u64;
        self.counts.accesses += accesses;
        if self.counts.accesses > MAX_STEPS {
            return Err(self.too_long());
        }
        self.count_work(PLANNING * counted.work)?;
        let last = first + i128::from(count - 1) * counted.step;
        if self.stretch.operations.is_empty() || self.visitor.skips(accesses as u32) {
            return Ok(last);
        }
        self.count_work(ACCESS_WORK * accesses)?;
        let (depth, mut value) = (self.cursor.iterators.len() - 1, first);
        for _ in 0..count {
            self.cursor.iterators[depth].1 = value;
            let mut strides = self.stretch.strides.iter_mut();
            for &(span, accesses) in &self.stretch.operations {
                for stride in strides.by_ref().take(accesses) {
                    self.visitor.access(&stride.site, stride.address, &self.cursor);
                    stride.address = stride.address.wrapping_add(stride.step);
                }
                self.visitor.end_operation(span, &self.cursor);
            }
            value += counted.step;
        }
        Ok(last)
    }

    /// A loop that comes back to an earlier state never ends. Comparing with the state at the
    /// last power of two finds that (Brent, 1980).
    fn while_loop(
        &mut self,
        span: Span,
        condition: &Formula<'_>,
        body: &[Instruction<'_>],
    ) -> Result<(), Stop> {
        let (mut passes, mut earlier, work) = (0_u64, None, work_of(body) + condition.work());
        while self.value(condition)? != 0 {
            if earlier.as_ref() == Some(&self.slots) {
                return Err(Refusal::endless_loop(span).into());
            }
            passes += 1;
            if passes >= 64 && passes.is_power_of_two() {
                earlier = Some(self.slots.clone());
            }
            self.count_iteration(work)?;
            self.body(body)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn operation(&mut self, span: Span, accesses: &[Access<'_>]) -> Result<(), Stop> {
        self.counts.accesses += accesses.len() as u64;
        if self.counts.accesses > MAX_STEPS {
            return Err(self.too_long());
        }
        for access in accesses {
            if let Some(guard) = &access.guard
                && self.value(guard)? == 0
            {
                continue;
            }
            if access.spreads {
                self.spread(&access.site, &access.dimensions, 0)?;
            } else {
                let address = if V::NEEDS_ADDRESSES { self.address(access)? } else { 0 };
                self.visitor.access(&access.site, address, &self.cursor);
            }
        }
        self.counts.operations += 1;
        self.visitor.end_operation(span, &self.cursor);
        Ok(())
    }

    /// Within the bounds, nothing here overflows unless the variable has 2^63 elements.
    #[inline(always)]
    fn address(&mut self, access: &Access<'_>) -> Result<i64, Stop> {
        let mut address: i64 = 0;
        for dimension in &access.dimensions {
            let index = dimension.index.value(&self.slots, &mut self.fault);
            let extent = dimension.extent.unwrap_or(1 << 62);
            let next =
                address.checked_mul(extent as i64).and_then(|row| row.checked_add(index as i64));
            match next {
                Some(next) if (index as u128) < extent as u128 && extent <= 1 << 62 => {
                    address = next
                }
                _ => return self.unusual_address(access),
            }
        }
        self.fault.map_or(Ok(address), |span| Err(self.undefined(span)))
    }

    #[cold]
    fn unusual_address(&mut self, access: &Access<'_>) -> Result<i64, Stop> {
        let (mut address, mut element, mut in_bounds) = (0, Vec::new(), true);
        for dimension in &access.dimensions {
            let index = self.value(&dimension.index)?;
            in_bounds &= dimension.extent.is_none_or(|extent| (0..extent).contains(&index));
            address = step_in(address, dimension, index, &access.site)?;
            element.push(index);
        }
        match (in_bounds, access.site.in_doubt) {
            (false, false) => self.visitor.out_of_bounds(&access.site, &element, &self.cursor),
            (false, true) => self.visitor.may_be_out_of_bounds(&access.site),
            _ => {}
        }
        Ok(address)
    }

    fn spread(
        &mut self,
        site: &Site,
        dimensions: &[Dimension<'_>],
        outer: i64,
    ) -> Result<(), Stop> {
        let Some((dimension, inner)) = dimensions.split_first() else {
            self.visitor.access(site, outer, &self.cursor);
            return Ok(());
        };
        let base = self.value(&dimension.index)?;
        let (below, above) = dimension.offsets.unwrap_or_default();
        let (mut low, mut high) = (base.saturating_add(below), base.saturating_add(above));
        if let Some(extent) = dimension.extent.filter(|_| dimension.offsets.is_some()) {
            (low, high) = (low.max(0), high.min(extent - 1));
        } else if dimension.extent.is_some_and(|extent| !(0..extent).contains(&base)) {
            self.visitor.may_be_out_of_bounds(site);
        }
        let count = u64::try_from((high - low + 1).max(0)).unwrap_or(u64::MAX);
        self.counts.accesses = self.counts.accesses.saturating_add(count);
        if self.counts.accesses > MAX_STEPS {
            return Err(self.too_long());
        }
        self.count_work(2 * ACCESS_WORK * count)?;
        (low..=high)
            .try_for_each(|index| self.spread(site, inner, step_in(outer, dimension, index, site)?))
    }
}

/// The address within the dimensions so far, after one more.
fn step_in(outer: i64, dimension: &Dimension<'_>, index: i128, site: &Site) -> Result<i64, Stop> {
    let row = i128::from(outer).checked_mul(dimension.extent.unwrap_or(0));
    let address = row.and_then(|row| i64::try_from(row.checked_add(index)?).ok());
    address.ok_or_else(|| {
        Refusal::new(Cause::Limit, "an address does not fit in 64 bits", site.span).into()
    })
}
