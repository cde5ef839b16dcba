//! The banks' modes over time, at a fixed resolution.

/// A run cut into equal columns, with the cycles that each bank spends in each mode in each.
#[derive(Clone, Debug)]
pub struct Timeline {
    cycles: u64,
    column_cycles: u64,
    columns: usize,
    modes: usize,
    /// By bank, then column, then mode. The active mode has what the others leave.
    asleep: Vec<u64>,
}

impl Timeline {
    pub(super) fn new(cycles: u64, columns: u32, banks: usize, modes: usize) -> Self {
        let column_cycles = cycles.div_ceil(columns.max(1).into()).max(1);
        let columns = cycles.div_ceil(column_cycles) as usize;
        Self { cycles, column_cycles, columns, modes, asleep: vec![0; banks * columns * modes] }
    }

    pub(super) fn sleep(&mut self, bank: usize, mode: usize, mut from: u64, length: u64) {
        let end = (from + length).min(self.cycles);
        while from < end {
            let column = from / self.column_cycles;
            let until = end.min((column + 1) * self.column_cycles);
            self.asleep[(bank * self.columns + column as usize) * self.modes + mode] +=
                until - from;
            from = until;
        }
    }

    /// For each column, the cycles that `bank` spends in each mode. A bank that is never accessed
    /// has no meaningful row.
    pub fn row(&self, bank: usize) -> Vec<Vec<u64>> {
        let cells = self.asleep.chunks(self.modes).skip(bank.saturating_mul(self.columns));
        let column = |(column, cell): (u64, &[u64])| {
            let length = self.column_cycles.min(self.cycles - column * self.column_cycles);
            [&[length - cell[1..].iter().sum::<u64>()], &cell[1..]].concat()
        };
        (0..).zip(cells.take(self.columns)).map(column).collect()
    }
}
