//! A third run: samples the live values, and catches each peak that the second run has found.

use highwater_model::skeleton::AccessKind;
use highwater_model::{Kernel, Moment, Sample, Span, Storage, Trace};

use crate::lifetimes::Changes;
use crate::machine::{Cursor, Visitor, named};
use crate::program::Site;

pub(crate) struct Sampler<'a> {
    kernel: &'a Kernel,
    changes: &'a Changes,
    limit: usize,
    now: u32,
    operations: u64,
    /// Whether the present step only enters a scope, and so is no operation.
    enters_scope: bool,
    /// Of each variable, then the totals in elements and in bytes.
    counts: Vec<i64>,
    /// The peak of each count, until it is caught.
    awaited: Vec<i64>,
    /// The counts that have reached their peak in this operation.
    risen: Vec<usize>,
    spacing: u64,
    even: Vec<Sample>,
    peaks: Vec<Sample>,
    last: (Span, Vec<(highwater_model::ControlId, i128)>),
}

impl<'a> Sampler<'a> {
    pub fn new(kernel: &'a Kernel, changes: &'a Changes, storage: &Storage, limit: usize) -> Self {
        let mut counts: Vec<_> = changes.initial.iter().map(|&count| count as i64).collect();
        let bytes = counts
            .iter()
            .zip(&kernel.variables)
            .map(|(count, own)| count * i64::from(own.ty.bytes()));
        counts.extend([counts.iter().sum(), bytes.sum::<i64>()]);
        let peaks = storage
            .variables
            .iter()
            .map(|own| own.peak)
            .chain([storage.elements.value, storage.bytes.value]);
        Self {
            kernel,
            changes,
            limit,
            now: 0,
            operations: 0,
            enters_scope: false,
            counts,
            awaited: peaks.map(|peak| peak as i64).collect(),
            risen: Vec::new(),
            spacing: 1,
            even: vec![Sample::new(0, Moment::Start, changes.initial.clone())],
            peaks: Vec::new(),
            last: Default::default(),
        }
    }

    fn sample(&self) -> Sample {
        let moment =
            Moment::After { span: self.last.0, iteration: named(self.kernel, &self.last.1) };
        let live = self.counts[..self.kernel.variables.len()].iter().map(|&count| count as u128);
        Sample::new(self.operations.into(), moment, live.collect())
    }

    pub fn finish(self) -> Trace {
        let last = self.sample();
        Trace::new([self.even, self.peaks, vec![last]].concat())
    }
}

impl Visitor for Sampler<'_> {
    const NEEDS_ADDRESSES: bool = false;

    #[inline(always)]
    fn access(&mut self, site: &Site, _: i64, _: &Cursor<'_>) {
        self.now += 1;
        self.enters_scope = site.kind == AccessKind::Unset;
        let (change, totals) = (i64::from(self.changes.at(self.now)), self.kernel.variables.len());
        if change == 0 {
            return;
        }
        let bytes = self.kernel[site.variable].ty.bytes().into();
        for (index, weight) in [(site.variable.0, 1), (totals, 1), (totals + 1, bytes)] {
            self.counts[index] += change * weight;
            self.risen.extend((self.counts[index] == self.awaited[index]).then_some(index));
        }
    }

    #[inline(always)]
    fn end_operation(&mut self, span: Span, cursor: &Cursor<'_>) {
        if std::mem::take(&mut self.enters_scope) {
            return;
        }
        self.operations += 1;
        self.last.0 = span;
        cursor.iterators().clone_into(&mut self.last.1);
        while let Some(index) = self.risen.pop() {
            if self.counts[index] == self.awaited[index] {
                self.awaited[index] = -1;
                self.peaks.push(self.sample());
            }
        }
        if self.operations & (self.spacing - 1) == 0 {
            let spacing = Trace::spacing(self.operations.into(), self.limit);
            self.even.push(self.sample());
            if std::mem::replace(&mut self.spacing, spacing as u64) != self.spacing {
                self.even.retain(|sample| sample.operations.is_multiple_of(spacing));
            }
        }
    }
}
