//! Questions about the holds that overlap, and so about conflicts.
//!
//! Each pair is found from the hold that starts first. The later ones that overlap it as written
//! are a slice, which is never walked. Only under parallel pragmas are there more, up to the end of
//! the fork, and those are looked at one by one.

use std::ops::Range;

use highwater_model::{Budget, Cause, Refusal, VariableId};

use crate::held::Held;
use crate::occupancy::{Hold, Occupancy, Tenancy, Time};
use crate::table::Table;

/// The box of an array's differences may have this many points, each of which takes a bit.
const MAX_DIFFERENCES: u64 = 1 << 29;

/// What it costs to look at a hold, and at a pair of holds or a word of bits.
const HOLD_WORK: u64 = 40;
const PAIR_WORK: u64 = 2;

/// Differences between elements that agree in all but their last coordinate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The least of them.
    pub first: Vec<i64>,
    /// How many there are, in steps of 1.
    pub length: i64,
}

/// Gives an element's place in memory, from its subscripts.
pub type Addressing<'a> = &'a dyn Fn(&[i64]) -> i128;

impl Tenancy {
    /// When a hold ends, as written and in the mirror. If `through_reads`, the operation that last
    /// reads it cannot store anything in its cell.
    fn ends(&self, position: usize, through_reads: bool) -> [Time; 2] {
        let Hold { until, is_read_last, .. } = self.holds[position];
        // In the mirror any access may be the last. Only a write could take the end past the join.
        let last_write = (until as usize).checked_sub(1).filter(|_| !is_read_last);
        let join = last_write.and_then(|time| self.mirror.as_ref()?.joins.get(time).copied());
        let mirrored = self.mirrored.get(position).map(|&[_, until]| {
            (until + Time::from(through_reads)).min(join.unwrap_or(Time::MAX)).max(until)
        });
        let until = until + Time::from(through_reads && is_read_last);
        [until, mirrored.unwrap_or(until)]
    }

    /// The first hold that starts at `time` or later.
    fn first_from(&self, time: Time) -> usize {
        self.holds.partition_point(|hold| hold.from < time)
    }

    /// The holds that start after `until` as written, but in a fork that is running just before.
    fn in_same_fork(&self, until: Time) -> Range<usize> {
        let join = self.mirror.as_ref().and_then(|mirror| {
            mirror
                .joins
                .get(until as usize)
                .max(mirror.joins.get((until as usize).saturating_sub(1)))
        });
        join.map_or(0..0, |&join| self.first_from(until)..self.first_from(join))
    }

    /// Those of them that may yet start before a hold with these `ends` is over.
    fn unordered(&self, [until, mirrored]: [Time; 2]) -> impl Iterator<Item = usize> {
        self.in_same_fork(until).filter(move |&position| self.mirrored[position][0] < mirrored)
    }

    /// Whether all its holds are sure to be over before `other` has any.
    fn precedes(&self, other: &Self) -> bool {
        other.first_from(self.end + 1) == 0 && other.in_same_fork(self.end).is_empty()
    }

    /// What it costs to find those for each hold of `earlier`.
    fn work_against(&self, earlier: &Self) -> u64 {
        let in_forks = earlier.holds.iter().take(earlier.mirrored.len());
        let pairs: u64 = in_forks.map(|hold| self.in_same_fork(hold.until).len() as u64).sum();
        HOLD_WORK * earlier.holds.len() as u64 + PAIR_WORK * pairs
    }

    fn each_address<T>(&self, of: impl Fn(&[i64]) -> T) -> Vec<T> {
        let mut element = vec![0; self.bounds.len()];
        let each = self.holds.iter().map(|hold| {
            self.locate(hold.address, &mut element);
            of(&element)
        });
        each.collect()
    }

    /// The width of the box of differences in each dimension.
    fn widths(&self) -> Vec<u64> {
        self.bounds.iter().map(|&(low, high)| 2 * high.abs_diff(low) + 1).collect()
    }
}

impl Occupancy<'_> {
    /// About what [`Self::differences`] costs.
    pub fn work_of_differences(&self, array: VariableId) -> u64 {
        let tenancy = &self.arrays[array.0];
        let words = tenancy.widths().into_iter().fold(1, u64::saturating_mul) / 64 + 1;
        let end = tenancy.holds.last().map_or(0, |last| last.from);
        // Each hold is met by those that start during it, and no more are held than the box has words.
        let lengths: u64 =
            tenancy.holds.iter().map(|hold| u64::from(hold.until.min(end + 1) - hold.from)).sum();
        let held = (lengths / (u64::from(end) + 1) + 1).min(words / 2 + 1);
        let sweep = PAIR_WORK * held * tenancy.holds.len() as u64;
        (tenancy.work_against(tenancy) + sweep).saturating_add(words.saturating_mul(HOLD_WORK))
    }

    /// The differences between conflicting elements of `array`, in both directions and with zero,
    /// and the most elements that hold cells at once as the kernel is written.
    pub fn differences(
        &self,
        array: VariableId,
        budget: &Budget,
    ) -> Result<(Vec<Row>, usize), Refusal> {
        let (tenancy, widths) = (&self.arrays[array.0], self.arrays[array.0].widths());
        let size = widths.iter().copied().fold(1, u64::saturating_mul);
        if size > MAX_DIFFERENCES {
            let message = "replay cannot keep the conflicts of so large an array";
            return Err(Refusal::new(Cause::Limit, message, self.kernel[array].span));
        }
        budget.reserve(tenancy.work_against(tenancy) + HOLD_WORK * size / 64)?;

        // 1. Number the elements within the box of differences. A difference of two numbers then
        //    stands for the difference of the elements, with no carry between dimensions.
        let (size, zero) = (size as usize, size as usize / 2);
        let places = tenancy.each_address(|element| {
            let sides = element.iter().zip(&tenancy.bounds).zip(&widths);
            sides.fold(0, |outer, ((index, (low, _)), &width)| {
                outer * width as u32 + (index - low) as u32
            })
        });

        // 2. All that is held conflicts with each hold that has started since one last ended: one
        //    shift of a set of bits.
        let (mut bits, mut held) = (vec![0_u64; size / 64 + 2], Held::new(zero));
        let mut ending = Vec::from_iter(
            tenancy
                .holds
                .iter()
                .zip(&places)
                .filter(|(hold, _)| hold.from < hold.until)
                .map(|(hold, &place)| (hold.until, place)),
        );
        ending.sort_unstable();
        let (mut ending, mut most, mut unpaid) = (ending.into_iter().peekable(), 0, 0);
        for (position, (hold, &place)) in tenancy.holds.iter().zip(&places).enumerate() {
            while let Some((_, ended)) = ending.next_if(|&(until, _)| until <= hold.from) {
                unpaid += PAIR_WORK * held.add_differences(zero, &mut bits) as u64;
                held.remove(ended as usize);
            }
            let shift = zero - place as usize;
            if hold.from < hold.until {
                held.insert(place as usize);
                most = most.max(held.size);
            }
            for later in tenancy.unordered(tenancy.ends(position, false)) {
                let difference = shift + places[later] as usize;
                bits[difference / 64] |= 1 << (difference % 64);
            }
            if held.is_crowded() {
                unpaid += PAIR_WORK * held.add_differences(zero, &mut bits) as u64;
            }
            if position % 1024 == 0 {
                budget.spend(std::mem::take(&mut unpaid))?;
            }
        }
        budget.spend(PAIR_WORK * held.add_differences(zero, &mut bits) as u64)?;

        // 3. Add the other direction of each difference.
        let found = ones(&bits).chain([zero]);
        let mut both = bits.clone();
        found.for_each(|place| both[(size - 1 - place) / 64] |= 1 << ((size - 1 - place) % 64));
        let rows = rows(ones(&both), &widths);
        budget.spend(unpaid + HOLD_WORK * rows.len() as u64)?;
        Ok((rows, most))
    }

    /// About what a question about two arrays costs. It is 0 if they plainly have no conflict.
    pub fn work_between(&self, first: VariableId, second: VariableId) -> u64 {
        let (first, second) = (&self.arrays[first.0], &self.arrays[second.0]);
        if first.precedes(second) || second.precedes(first) {
            return 0;
        }
        first.work_against(second) + second.work_against(first)
    }

    /// C defines no overlap of a read and a write of different types within one operation.
    fn differ_in_type(&self, [first, second]: [VariableId; 2]) -> bool {
        self.kernel[first].ty != self.kernel[second].ty
    }

    /// The least and the greatest value of the first address less the second, over the conflicts
    /// between elements of two arrays, or `None` if there is no conflict.
    pub fn gap(
        &self,
        arrays: [VariableId; 2],
        addresses: [Addressing<'_>; 2],
        budget: &Budget,
    ) -> Result<Option<(i128, i128)>, Refusal> {
        match self.work_between(arrays[0], arrays[1]) {
            0 => return Ok(None),
            work => budget.reserve(work)?,
        }
        let (tenancies, through_reads) =
            (arrays.map(|array| &self.arrays[array.0]), self.differ_in_type(arrays));
        let addresses = [0, 1].map(|side| tenancies[side].each_address(addresses[side]));
        let mut range: Option<(i128, i128)> = None;
        for (side, sign) in [(0, 1), (1, -1)] {
            let (earlier, later, theirs) =
                (tenancies[side], tenancies[1 - side], &addresses[1 - side]);
            // Going back in time, these list the later holds whose address is a new extreme, as
            // seen from the present. The extreme of a slice is then the last entry within it.
            let (mut records, mut unseen) = ([Vec::new(), Vec::new()], later.holds.len());
            for (position, hold) in earlier.holds.iter().enumerate().rev() {
                while unseen > 0 && later.holds[unseen - 1].from >= hold.from {
                    unseen -= 1;
                    for (list, toward) in records.iter_mut().zip([1, -1]) {
                        while list
                            .pop_if(|known: &mut usize| {
                                toward * theirs[*known] <= toward * theirs[unseen]
                            })
                            .is_some()
                        {}
                        list.push(unseen);
                    }
                }
                let ends = earlier.ends(position, through_reads);
                let extremes = records.iter().filter_map(|list| {
                    list.get(list.partition_point(|&known| later.holds[known].from >= ends[0]))
                        .copied()
                });
                for rival in extremes.chain(later.unordered(ends)) {
                    let gap = sign * (addresses[side][position] - theirs[rival]);
                    range =
                        Some(range.map_or((gap, gap), |(low, high)| (low.min(gap), high.max(gap))));
                }
            }
        }
        Ok(range)
    }

    /// Whether conflicting elements of two arrays have a byte in common, given the address of each
    /// one's first byte.
    pub fn clash(
        &self,
        arrays: [VariableId; 2],
        addresses: [Addressing<'_>; 2],
        budget: &Budget,
    ) -> Result<bool, Refusal> {
        let (tenancies, through_reads) =
            (arrays.map(|array| &self.arrays[array.0]), self.differ_in_type(arrays));
        budget.reserve(
            HOLD_WORK * tenancies.iter().map(|tenancy| tenancy.holds.len() as u64).sum::<u64>(),
        )?;
        let addresses = [0, 1]
            .map(|side| tenancies[side].each_address(|element| addresses[side](element) as i64));
        for side in [0, 1] {
            let (earlier, later) = (tenancies[side], tenancies[1 - side]);
            let bytes = |side: usize, position: usize| {
                let first = addresses[side][position];
                first..first.saturating_add(self.kernel[arrays[side]].ty.bytes().into())
            };
            // For each byte, when the earlier array's holds on it so far are all over.
            let (mut taken_until, mut seen) = (Table::<[Time; 2]>::default(), 0);
            for (position, hold) in later.holds.iter().enumerate() {
                while earlier.holds.get(seen).is_some_and(|known| known.from <= hold.from) {
                    let [until, mirrored] = earlier.ends(seen, through_reads);
                    for byte in bytes(side, seen) {
                        let known = taken_until.at(byte);
                        *known = [known[0].max(until), known[1].max(mirrored)];
                    }
                    seen += 1;
                }
                let mirrored = later.mirrored.get(position).map_or(hold.from, |&[from, _]| from);
                let is_taken =
                    |&[until, in_mirror]: &[Time; 2]| hold.from < until || mirrored < in_mirror;
                if bytes(1 - side, position).any(|byte| is_taken(taken_until.at(byte))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// The positions of the bits that are set, upwards.
fn ones(bits: &[u64]) -> impl Iterator<Item = usize> {
    bits.iter().enumerate().flat_map(|(index, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests
            .take_while(|&rest| rest != 0)
            .map(move |rest| 64 * index + rest.trailing_zeros() as usize)
    })
}

/// `places` in the box with these `widths`, whose middle is zero, as rows.
fn rows(places: impl Iterator<Item = usize>, widths: &[u64]) -> Vec<Row> {
    let (mut rows, mut next) = (Vec::<Row>::new(), None);
    let last_width = widths.last().map_or(1, |&width| width as usize);
    for place in places {
        match rows.last_mut().filter(|_| next == Some(place) && place % last_width != 0) {
            Some(row) => row.length += 1,
            None => {
                let (mut first, mut rest) = (vec![0; widths.len()], place as u64);
                for (coordinate, &width) in first.iter_mut().zip(widths).rev() {
                    (*coordinate, rest) =
                        ((rest % width) as i64 - (width / 2) as i64, rest / width);
                }
                rows.push(Row { first, length: 1 });
            }
        }
        next = Some(place + 1);
    }
    rows
}
