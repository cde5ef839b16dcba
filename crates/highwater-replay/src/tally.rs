//! The second run: adds up the births and deaths, and keeps the peaks.

use highwater_model::{
    ControlId, Kernel, Moment, Peak, Precision, Role, Span, Storage, VariableStorage,
};

use crate::lifetimes::{Changes, Findings};
use crate::machine::{Cursor, Visitor, named};
use crate::program::Site;

pub(crate) struct Tally<'a> {
    kernel: &'a Kernel,
    changes: &'a Changes,
    now: u32,
    live: Vec<i64>,
    peaks: Vec<i64>,
    /// The variables that gained a value in this operation.
    grown: Vec<usize>,
    /// A change that waits for the end of its operation, since an update takes it back.
    pending: (usize, i64),
    /// Whether any count has risen in this operation.
    has_risen: bool,
    /// Elements, then bytes.
    totals: [Total; 2],
}

/// A weighted sum of the live values, and where it was greatest.
struct Total {
    weights: Vec<i64>,
    value: i64,
    peak: i64,
    operation: Option<Span>,
    iterators: Vec<(ControlId, i128)>,
    /// For each variable, the peak that stood when it next changed, and its count until then.
    before_change: Vec<(i64, i64)>,
}

impl Total {
    fn new(weights: Vec<i64>, live: &[i64]) -> Self {
        let value = weights.iter().zip(live).map(|(weight, live)| weight * live).sum();
        let before_change = vec![(-1, 0); live.len()];
        Self { weights, value, peak: value, operation: None, iterators: Vec::new(), before_change }
    }

    fn into_peak(self, kernel: &Kernel, live: &[i64]) -> Peak {
        let mut peak = Peak::new(self.peak as u128, Precision::Exact);
        let iteration = named(kernel, &self.iterators);
        peak.moment =
            Some(self.operation.map_or(Moment::Start, |span| Moment::After { span, iteration }));
        let at_peak = |(&(stood, then), &now): (&(i64, i64), &i64)| {
            if stood == self.peak { then } else { now }
        };
        peak.live =
            self.before_change.iter().zip(live).map(|counts| at_peak(counts) as u128).collect();
        peak
    }
}

impl<'a> Tally<'a> {
    pub fn new(kernel: &'a Kernel, changes: &'a Changes) -> Self {
        let live: Vec<_> = changes.initial.iter().map(|&count| count as i64).collect();
        let bytes = kernel.variables.iter().map(|variable| variable.ty.bytes().into()).collect();
        let totals = [Total::new(vec![1; live.len()], &live), Total::new(bytes, &live)];
        Self {
            kernel,
            changes,
            now: 0,
            peaks: live.clone(),
            live,
            grown: Vec::new(),
            pending: (0, 0),
            has_risen: false,
            totals,
        }
    }

    #[inline(always)]
    fn settle(&mut self) {
        if self.pending.1 != 0 {
            self.apply_pending();
        }
    }

    #[inline(never)]
    fn apply_pending(&mut self) {
        let (variable, change) = (self.pending.0, std::mem::take(&mut self.pending.1));
        self.has_risen |= change > 0;
        for total in &mut self.totals {
            if total.before_change[variable].0 != total.peak {
                total.before_change[variable] = (total.peak, self.live[variable]);
            }
            total.value += change * total.weights[variable];
        }
        self.live[variable] += change;
        if self.live[variable] > self.peaks[variable] && self.grown.last() != Some(&variable) {
            self.grown.push(variable);
        }
    }

    pub fn finish(self, findings: &Findings) -> Storage {
        let mut storage = Storage::default();
        for (id, _) in self.kernel.each_variable() {
            let role = Role::of(self.kernel, id, findings.has_inputs[id.0], findings.written[id.0]);
            storage.variables.push(VariableStorage::new(
                self.peaks[id.0] as u128,
                Precision::Exact,
                role,
            ));
        }
        [storage.elements, storage.bytes] =
            self.totals.map(|total| total.into_peak(self.kernel, &self.live));
        storage
    }
}

impl Visitor for Tally<'_> {
    const NEEDS_ADDRESSES: bool = false;

    fn skips(&mut self, accesses: u32) -> bool {
        let is_quiet = self.changes.is_quiet(self.now + 1..=self.now + accesses);
        self.now += if is_quiet { accesses } else { 0 };
        is_quiet
    }

    #[inline(always)]
    fn access(&mut self, site: &Site, _: i64, _: &Cursor<'_>) {
        self.now += 1;
        let (variable, change) = (site.variable.0, i64::from(self.changes.at(self.now)));
        if change == 0 {
            return;
        }
        if self.pending.0 != variable {
            self.settle();
        }
        self.pending = (variable, self.pending.1 + change);
    }

    #[inline(always)]
    fn end_operation(&mut self, span: Span, cursor: &Cursor<'_>) {
        self.settle();
        if !std::mem::take(&mut self.has_risen) {
            return;
        }
        while let Some(variable) = self.grown.pop() {
            self.peaks[variable] = self.peaks[variable].max(self.live[variable]);
        }
        for total in self.totals.iter_mut().filter(|total| total.value > total.peak) {
            (total.peak, total.operation) = (total.value, Some(span));
            cursor.iterators().clone_into(&mut total.iterators);
        }
    }
}
