//! The contents of a cache.

use super::CacheUsage;
use crate::Cache;

#[derive(Clone, Copy)]
struct Line {
    number: u64,
    is_dirty: bool,
}

const EMPTY: Line = Line { number: u64::MAX, is_dirty: false };

pub(super) struct Lines {
    /// Set by set, each from its most recently used line to its least.
    lines: Vec<Line>,
    ways: usize,
    sets: u64,
    shift: u32,
    pub usage: CacheUsage,
}

/// The addresses that a miss reaches in the banks.
pub(super) struct Miss {
    pub written_back: Option<u64>,
    pub fetched: u64,
}

impl Lines {
    pub fn new(cache: &Cache) -> Self {
        let (count, ways) = (cache.bytes / u64::from(cache.line_bytes), u64::from(cache.ways));
        Self {
            lines: vec![EMPTY; count as usize],
            ways: ways as usize,
            sets: count / ways,
            shift: cache.line_bytes.ilog2(),
            usage: CacheUsage::default(),
        }
    }

    #[inline(always)]
    pub fn look_up(&mut self, address: u64, writes: bool) -> Option<Miss> {
        let number = address >> self.shift;
        let set =
            if self.sets.is_power_of_two() { number & (self.sets - 1) } else { number % self.sets };
        let set = &mut self.lines[set as usize * self.ways..][..self.ways];
        // Each line moves down one way, as far as the one that is sought.
        let mut old = Line { number, is_dirty: writes };
        for way in 0..set.len() {
            old = std::mem::replace(&mut set[way], old);
            if old.number == number {
                set[0].is_dirty |= old.is_dirty;
                self.usage.hits += 1;
                return None;
            }
        }
        self.usage.misses += 1;
        self.usage.write_backs += u64::from(old.is_dirty);
        let written_back = old.is_dirty.then(|| old.number << self.shift);
        Some(Miss { written_back, fetched: number << self.shift })
    }

    /// Writes the dirty lines back, and returns their addresses in ascending order.
    pub fn flush(&mut self) -> Vec<u64> {
        let dirty = self.lines.iter().filter(|line| line.is_dirty);
        let mut addresses: Vec<_> = dirty.map(|line| line.number << self.shift).collect();
        addresses.sort_unstable();
        self.usage.write_backs += addresses.len() as u64;
        addresses
    }
}
