//! Counts the cycles that each bank spends in each mode.

use super::{BankUsage, Timeline};
use crate::Waking;
use crate::memory::Banks;

/// Gaps are classed by the number of bits in their length.
const CLASSES: usize = u64::BITS as usize + 1;

pub(super) struct Ledger<'a> {
    banks: &'a Banks,
    /// The cycles so far.
    pub now: u64,
    pub stalls: u64,
    pub accounts: Vec<Account>,
    /// For each class of gaps, the mode that is best for all of them, if one is.
    usual_modes: [Option<u8>; CLASSES],
    pub timeline: Option<Timeline>,
}

/// One bank's record. Its active cycles are those that the other modes leave.
#[derive(Clone)]
pub(super) struct Account {
    /// The cycle after its last access.
    pub idle_since: u64,
    gaps: [u64; CLASSES],
    asleep: Vec<u64>,
}

impl<'a> Ledger<'a> {
    /// For the first `count` banks.
    pub fn new(banks: &'a Banks, count: usize, timeline: Option<Timeline>) -> Self {
        let account =
            Account { idle_since: 0, gaps: [0; CLASSES], asleep: vec![0; banks.modes.len()] };
        let usual_modes = std::array::from_fn(|bits| {
            let ends =
                [(1_u128 << bits) / 2, (1 << bits) - 1].map(|gap| best_mode(banks, gap as u64));
            (ends[0] == ends[1]).then_some(ends[0] as u8)
        });
        Self { banks, now: 0, stalls: 0, accounts: vec![account; count], usual_modes, timeline }
    }

    /// Makes one access, and counts it and the gap before it `times` times.
    #[inline(always)]
    pub fn access(&mut self, bank: usize, times: u64) {
        let account = &mut self.accounts[bank];
        let gap = self.now - account.idle_since;
        let class = (u64::BITS - gap.leading_zeros()) as usize;
        account.gaps[class] += times;
        if self.usual_modes[class] != Some(0) {
            let mode =
                self.usual_modes[class].map_or_else(|| best_mode(self.banks, gap), usize::from);
            let wake = self.banks.modes[mode].wake_cycles;
            let stall = if self.banks.waking == Waking::Early { 0 } else { wake };
            self.sleep(bank, mode, gap + stall - wake, times);
            (self.now, self.stalls) = (self.now + stall, self.stalls + stall);
        }
        self.now += 1;
        self.accounts[bank].idle_since = self.now;
    }

    /// The bank spends its first `length` idle cycles in `mode`.
    #[inline]
    fn sleep(&mut self, bank: usize, mode: usize, length: u64, times: u64) {
        let account = &mut self.accounts[bank];
        account.asleep[mode] += length * times;
        if let Some(timeline) = &mut self.timeline {
            timeline.sleep(bank, mode, account.idle_since, length);
        }
    }

    /// After its last access, a bank is in its cheapest mode.
    pub fn close(&mut self) -> Vec<BankUsage> {
        let modes = &self.banks.modes;
        let deepest =
            (0..modes.len()).min_by(|&a, &b| modes[a].energy_nj.total_cmp(&modes[b].energy_nj));
        let banks = 0..self.accounts.len();
        let usage = |bank: usize| {
            let accesses = self.accounts[bank].gaps.iter().sum();
            let length = if accesses > 0 { self.now } else { 0 };
            self.sleep(bank, deepest.unwrap_or(0), length - self.accounts[bank].idle_since, 1);
            let Account { gaps, asleep: mut cycles, .. } = self.accounts[bank].clone();
            cycles[0] = length - cycles[1..].iter().sum::<u64>();
            let energies =
                modes.iter().zip(&cycles).map(|(mode, &own)| mode.energy_nj * own as f64);
            BankUsage { accesses, energy_nj: energies.collect(), cycles, idle_gaps: gaps }
        };
        banks.map(usage).collect()
    }
}

/// The cheapest mode for an idle gap, among those that take no longer than it to wake.
fn best_mode(banks: &Banks, gap: u64) -> usize {
    let active = banks.modes[0].energy_nj;
    let costs = banks.modes.iter().enumerate().filter_map(|(index, mode)| {
        let before_waking = gap.checked_sub(mode.wake_cycles)?;
        let asleep = if banks.waking == Waking::Early { before_waking } else { gap };
        Some((index, mode.energy_nj * asleep as f64 + active * mode.wake_cycles as f64))
    });
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}
