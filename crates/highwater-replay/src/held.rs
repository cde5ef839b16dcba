//! The places of an array that hold values at one moment, as bits.

use crate::table::Table;

/// The places that are held, with a list of the words that have any.
pub struct Held {
    counts: Table<u32>,
    bits: Vec<u64>,
    words: Vec<usize>,
    is_listed: Vec<bool>,
    /// The places that were taken since their differences were last added.
    newcomers: Vec<usize>,
    pub size: usize,
}

impl Held {
    /// For places up to `last`.
    pub fn new(last: usize) -> Self {
        let (bits, is_listed) = (vec![0; last / 64 + 1], vec![false; last / 64 + 1]);
        Self {
            counts: Table::default(),
            bits,
            words: Vec::new(),
            is_listed,
            newcomers: Vec::new(),
            size: 0,
        }
    }

    pub fn insert(&mut self, place: usize) {
        self.newcomers.push(place);
        let count = self.counts.at(place as i64);
        (self.size, *count) = (self.size + usize::from(*count == 0), *count + 1);
        self.bits[place / 64] |= 1 << (place % 64);
        if !std::mem::replace(&mut self.is_listed[place / 64], true) {
            self.words.push(place / 64);
        }
    }

    pub fn remove(&mut self, place: usize) {
        let count = self.counts.at(place as i64);
        *count -= 1;
        if *count == 0 {
            self.bits[place / 64] &= !(1 << (place % 64));
            self.size -= 1;
        }
    }

    /// Whether the newcomers are so many that their differences should wait no longer.
    pub fn is_crowded(&self) -> bool {
        self.newcomers.len() >= 1 << 14
    }

    /// Sets the bit of `zero` plus each place less each newcomer in `target`, and returns the words
    /// that this took. It must come before any place is removed.
    pub fn add_differences(&mut self, zero: usize, target: &mut [u64]) -> usize {
        let (mut newcomers, mut work) = (std::mem::take(&mut self.newcomers), 0);
        newcomers.sort_unstable();
        newcomers.dedup();
        for run in newcomers.chunk_by(|a, b| a + 1 == *b) {
            let at_once = self.bits.len() * (run.len().ilog2() as usize + 3);
            if at_once < run.len() * self.words.len() {
                self.add_smeared(zero - run[run.len() - 1], run.len(), target);
                work += at_once;
            } else {
                run.iter().for_each(|place| self.add_shifted(zero - place, target));
                work += run.len() * self.words.len();
            }
        }
        newcomers.clear();
        self.newcomers = newcomers;
        work
    }

    /// As [`Self::add_shifted`] for `count` shifts from `least` on. Each pass doubles those that are done.
    fn add_smeared(&self, least: usize, count: usize, target: &mut [u64]) {
        let (mut smeared, mut done) = (self.bits.clone(), 1);
        smeared.resize(self.bits.len() + count / 64 + 2, 0);
        while done < count {
            let (step, before) = (done.min(count - done), smeared.clone());
            merge(&before, step, &mut smeared);
            done += step;
        }
        merge(&smeared, least, target);
    }

    /// Sets the bit of each place plus `shift` in `target`.
    fn add_shifted(&mut self, shift: usize, target: &mut [u64]) {
        self.words.retain(|&word| {
            let moved = u128::from(self.bits[word]) << (shift % 64);
            target[word + shift / 64] |= moved as u64;
            target[word + shift / 64 + 1] |= (moved >> 64) as u64;
            self.is_listed[word] = moved != 0;
            moved != 0
        });
    }
}

/// Sets the bits of `source`, moved up by `shift`, as far as `target` goes.
fn merge(source: &[u64], shift: usize, target: &mut [u64]) {
    let mut carry = 0;
    for (word, target) in source.iter().chain([&0]).zip(target.iter_mut().skip(shift / 64)) {
        let moved = u128::from(*word) << (shift % 64);
        *target |= moved as u64 | carry;
        carry = (moved >> 64) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::Held;

    #[test]
    fn runs_of_newcomers_give_every_difference() {
        let (zero, mut held) = (999, Held::new(999));
        let places = Vec::from_iter((0..=zero).filter(|place| place % 333 < 70 || place % 97 == 0));
        places.iter().for_each(|&place| held.insert(place));
        let (mut found, mut expected) = (vec![0; 34], vec![0_u64; 34]);
        assert!(held.add_differences(zero, &mut found) < places.len() * 4);
        for bit in places.iter().flat_map(|a| places.iter().map(move |b| zero + a - b)) {
            expected[bit / 64] |= 1 << (bit % 64);
        }
        assert_eq!(found, expected);
    }
}
