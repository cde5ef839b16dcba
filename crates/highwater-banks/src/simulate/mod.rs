//! The energy simulator.
//!
//! While no address crosses into another bank, every iteration of an innermost loop but the first
//! has the same gaps, so one stands for them all. A cache, stalls and a timeline need each access.

mod cache;
mod ledger;
mod timeline;

use cache::Lines;
use highwater_model::Refusal;
use ledger::Ledger;
pub use timeline::Timeline;

use crate::memory::Banks;
use crate::trace::{Sink, Touch, Trace, confine, floor_div};
use crate::{Layout, Observer, Progress, Stage, Waking};

/// Progress is reported after this many simulated accesses.
const REPORT_EVERY: u64 = 1 << 22;

/// What one run of a kernel costs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// Its array accesses.
    pub accesses: u64,
    /// Its length: one for each access and each write-back, and the stalls.
    pub cycles: u64,
    /// The cycles spent waiting for a bank to wake.
    pub stalls: u64,
    /// The energy of the banks and of the cache.
    pub energy_nj: f64,
    /// The energy if a bank cost nothing but the cycles in which it is accessed.
    pub floor_nj: f64,
    /// Each bank up to the last that holds data.
    pub banks: Vec<BankUsage>,
    /// What the cache did, if there is one.
    pub cache: Option<CacheUsage>,
}

/// What one bank did. One that is never accessed is off, and has no cycles.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BankUsage {
    /// The accesses that reach it.
    pub accesses: u64,
    /// Its cycles in each mode. Those in which it wakes are active.
    pub cycles: Vec<u64>,
    /// Its energy in each mode.
    pub energy_nj: Vec<f64>,
    /// Entry `k` counts its accesses after at least `2^(k-1)` and under `2^k` idle cycles.
    pub idle_gaps: [u64; 65],
}

/// What a cache did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// Accesses that found their line.
    pub hits: u64,
    /// Accesses that fetched it.
    pub misses: u64,
    /// Dirty lines that were evicted, or were left at the end.
    pub write_backs: u64,
    /// Its own energy.
    pub energy_nj: f64,
}

/// One run that is to be simulated.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub trace: &'a Trace,
    pub layout: &'a Layout,
    pub banks: &'a Banks,
}

impl Run<'_> {
    pub fn simulate(self, stage: Stage, observer: Observer<'_>) -> Result<Simulation, Refusal> {
        Ok(self.record(None, stage, observer)?.0)
    }

    /// The energy, and the accesses that had to be simulated for it.
    pub fn energy(self) -> Result<(f64, u64), Refusal> {
        let (simulation, _, work) = self.record(None, Stage::Search, &|_| {})?;
        Ok((simulation.energy_nj, work + self.trace.work))
    }

    /// `cycles` is the length of the run.
    pub fn timeline(
        self,
        cycles: u64,
        columns: u32,
        observer: Observer<'_>,
    ) -> Result<Timeline, Refusal> {
        let empty = Timeline::new(cycles, columns, self.banks_in_use(), self.banks.modes.len());
        Ok(self.record(Some(empty.clone()), Stage::Timeline, observer)?.1.unwrap_or(empty))
    }

    fn banks_in_use(self) -> usize {
        self.layout.bytes().div_ceil(self.banks.bytes).max(1) as usize
    }

    fn record(
        self,
        timeline: Option<Timeline>,
        stage: Stage,
        observer: Observer<'_>,
    ) -> Result<(Simulation, Option<Timeline>, u64), Refusal> {
        let Self { trace, layout, banks } = self;
        let total = trace.accesses();
        let mut simulator = Simulator {
            can_skip: banks.cache.is_none() && banks.waking == Waking::Early && timeline.is_none(),
            ledger: Ledger::new(banks, self.banks_in_use(), timeline),
            cache: banks.cache.as_ref().map(Lines::new),
            bank_bytes: banks.bytes as i64,
            reached: vec![0; trace.references.len()],
            accesses: 0,
            work: 0,
            next_report: REPORT_EVERY,
            report: &|done| observer(Progress { stage, done, total }),
        };
        trace.walk(layout, &mut simulator)?;
        for address in simulator.cache.as_mut().map(Lines::flush).unwrap_or_default() {
            simulator.reach(address as i64);
        }
        let Simulator { mut ledger, cache, accesses, work, .. } = simulator;
        let usage = ledger.close();
        let cache = cache.zip(banks.cache).map(|(lines, cache)| CacheUsage {
            energy_nj: cache.energy_nj * accesses as f64,
            ..lines.usage
        });
        let own = cache.map_or(0.0, |cache| cache.energy_nj);
        let energy_nj = own + usage.iter().flat_map(|bank| &bank.energy_nj).sum::<f64>();
        let served: u64 = usage.iter().map(|bank| bank.accesses).sum();
        let floor_nj = own + banks.modes[0].energy_nj * served as f64;
        let Ledger { now: cycles, stalls, timeline, .. } = ledger;
        Ok((
            Simulation { accesses, cycles, stalls, energy_nj, floor_nj, banks: usage, cache },
            timeline,
            work,
        ))
    }
}

struct Simulator<'a> {
    ledger: Ledger<'a>,
    cache: Option<Lines>,
    can_skip: bool,
    bank_bytes: i64,
    /// The bank that each reference is in.
    reached: Vec<usize>,
    accesses: u64,
    /// The accesses that were simulated, and not skipped.
    work: u64,
    next_report: u64,
    report: &'a dyn Fn(u64),
}

impl Sink for Simulator<'_> {
    #[inline]
    fn repeat(&mut self, pattern: &mut [Touch], mut left: u64) {
        let length = pattern.len() as u64;
        loop {
            let mut times = if self.can_skip { left } else { left.min(REPORT_EVERY) };
            let mut passes = times;
            if self.cache.is_some() {
                self.through_cache(pattern, times);
            } else if left == 1 {
                pattern.iter().for_each(|touch| self.reach(touch.address));
            } else {
                pattern.iter().for_each(|touch| self.locate(touch, &mut times));
                passes = self.in_same_banks(pattern, times);
            }
            (self.accesses, self.work) =
                (self.accesses + times * length, self.work + passes * length);
            if self.work >= self.next_report {
                self.next_report = self.work + REPORT_EVERY;
                (self.report)(self.accesses);
            }
            left -= times;
            if left == 0 {
                return;
            }
            for touch in pattern.iter_mut() {
                touch.address = touch.address.wrapping_add(touch.slope.wrapping_mul(times as i64));
            }
        }
    }
}

impl Simulator<'_> {
    /// An arm that is not taken may point outside the data, and then counts for the nearest bank.
    fn bank_at(&self, number: i64) -> usize {
        (number.max(0) as usize).min(self.ledger.accounts.len() - 1)
    }

    /// Finds the bank of `touch`, and lowers `times` to the iterations that it stays there.
    #[inline]
    fn locate(&mut self, touch: &Touch, times: &mut u64) {
        let number = floor_div(touch.address, self.bank_bytes);
        self.reached[touch.reference] = self.bank_at(number);
        let offset = touch.address.wrapping_sub(number.wrapping_mul(self.bank_bytes));
        confine(
            times,
            if touch.slope > 0 { self.bank_bytes - 1 - offset } else { offset },
            touch.slope,
        );
    }

    /// Returns how many passes were simulated.
    #[inline]
    fn in_same_banks(&mut self, pattern: &[Touch], times: u64) -> u64 {
        let Self { ledger, reached, can_skip, .. } = self;
        let banks = || pattern.iter().map(|touch| reached[touch.reference]);
        if !*can_skip || times <= 2 {
            (0..times).for_each(|_| banks().for_each(|bank| ledger.access(bank, 1)));
            return times;
        }
        banks().for_each(|bank| ledger.access(bank, 1));
        banks().for_each(|bank| ledger.access(bank, times - 1));
        let length = pattern.len() as u64;
        ledger.now += (times - 2) * length;
        for (after, bank) in (ledger.now - length + 1..).zip(banks()) {
            ledger.accounts[bank].idle_since = after;
        }
        2
    }

    fn through_cache(&mut self, pattern: &[Touch], times: u64) {
        for time in 0..times as i64 {
            for touch in pattern {
                let address = touch.address.wrapping_add(touch.slope.wrapping_mul(time)).max(0);
                match self.cache.as_mut().and_then(|it| it.look_up(address as u64, touch.writes)) {
                    None => self.ledger.now += 1,
                    Some(miss) => {
                        if let Some(address) = miss.written_back {
                            self.reach(address as i64);
                        }
                        self.reach(miss.fetched as i64);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn reach(&mut self, address: i64) {
        self.ledger.access(self.bank_at(floor_div(address, self.bank_bytes)), 1);
    }
}
