//! Folds virtual banks onto physical ones, and interleaves arrays.
//!
//! A group is a series of *slabs*, each of which holds one piece of every member. Consecutive
//! slabs share a bank. A lone array is a group whose slabs are its rows.

use super::{Gap, Layout, Order, Placement};
use crate::arrays::Array;
use crate::memory::Banks;

/// The choices that make a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Design {
    /// One for each array.
    pub orders: Vec<Order>,
    /// In the order of their addresses. Each array is in one.
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub members: Vec<usize>,
    pub weave: Weave,
    /// Whether it starts a new bank.
    pub is_aligned: bool,
    /// Whether each bank holds a whole number of slabs.
    pub is_folded: bool,
}

/// How the members of a group are cut into pieces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Weave {
    /// Into equally many, so that they advance in proportion.
    Proportional,
    /// Into rows. Each member starts at the slab that is given for it.
    ByRows(Vec<i128>),
    /// Into one block for each bank of a grid, which has so many along each axis.
    Blocks(Vec<i128>),
}

impl Group {
    pub fn of(members: Vec<usize>, weave: Weave) -> Self {
        Self { members, weave, is_aligned: false, is_folded: false }
    }

    pub fn remove(&mut self, array: usize) {
        if let Some(position) = self.members.iter().position(|&member| member == array) {
            self.members.remove(position);
            if let Weave::ByRows(starts) = &mut self.weave {
                starts.remove(position);
            }
        }
    }
}

/// One member's part of a slab.
struct Piece {
    array: usize,
    cells: i128,
    bytes: i128,
    first_slab: i128,
}

impl Design {
    /// Each array by itself, in the kernel's order.
    pub fn apart(orders: Vec<Order>) -> Self {
        let groups = (0..orders.len()).map(|array| Group::of(vec![array], Weave::Proportional));
        Self { groups: groups.collect(), orders }
    }

    /// The layout, if it fits in `banks`. Each element is aligned to its size.
    pub fn pack(&self, arrays: &[Array], banks: &Banks) -> Option<Layout> {
        let mut ordered = arrays.iter().zip(&self.orders);
        if ordered.any(|(array, order)| array.is_pinned && *order != Order::row_major(array)) {
            return None;
        }
        let (mut placements, mut end) = (Vec::new(), 0);
        let bank = i128::from(banks.bytes);
        for group in self.with_pinned_apart(arrays).iter().filter(|it| !it.members.is_empty()) {
            let placed = match &group.weave {
                Weave::Blocks(grid) => {
                    self.place_blocks(&group.members, grid, arrays, (rounded_up(end, bank), bank))?
                }
                _ => self.place(group, arrays, end, bank),
            };
            for placement in placed {
                end = end.max(placement.range().end.into());
                placements.push(placement);
            }
            if end > banks.capacity().into() {
                return None;
            }
        }
        placements.sort_by_key(|placement| placement.variable);
        Some(Layout { placements, buffers: Vec::new() })
    }

    /// The groups, each followed by the pinned arrays that are taken out of it.
    fn with_pinned_apart(&self, arrays: &[Array]) -> Vec<Group> {
        let mut groups = Vec::new();
        for group in &self.groups {
            let (mut rest, mut apart) = (group.clone(), Vec::new());
            for &array in group.members.iter().filter(|&&array| arrays[array].is_pinned) {
                rest.remove(array);
                apart.push(Group {
                    is_aligned: group.is_aligned,
                    ..Group::of(vec![array], Weave::Proportional)
                });
            }
            groups.push(rest);
            groups.append(&mut apart);
        }
        groups
    }

    /// The pieces of a slab, with the largest elements first so that all are aligned.
    fn pieces(&self, group: &Group, arrays: &[Array]) -> Vec<Piece> {
        let slabs = group.members.iter().map(|&array| self.orders[array].rows()).min().unwrap_or(1);
        let piece = |(position, &array): (usize, &usize)| {
            let order = &self.orders[array];
            let (cells, first_slab) = match &group.weave {
                Weave::ByRows(starts) => (order.cells() / order.rows(), starts[position]),
                _ => (rounded_up(order.cells(), slabs) / slabs, 0),
            };
            Piece { array, cells, bytes: cells * arrays[array].element_bytes, first_slab }
        };
        let mut pieces: Vec<_> = group.members.iter().enumerate().map(piece).collect();
        pieces.sort_by_key(|piece| -arrays[piece.array].element_bytes);
        pieces
    }

    fn place(&self, group: &Group, arrays: &[Array], free: i128, bank: i128) -> Vec<Placement> {
        let pieces = self.pieces(group, arrays);
        let alignment = arrays[pieces[0].array].element_bytes;
        let slab = rounded_up(pieces.iter().map(|piece| piece.bytes).sum(), alignment);
        let is_folded = group.is_folded && slab <= bank && bank % alignment == 0;
        let starts_a_bank = group.is_aligned || is_folded && pieces.len() > 1;
        let mut address =
            rounded_up(rounded_up(free, if starts_a_bank { bank } else { 1 }), alignment);
        // A folded group gives each member one longer piece in each bank.
        let (slabs_together, period) = if is_folded { (bank / slab, bank) } else { (1, slab) };
        let mut skipped = 0;
        if is_folded {
            skipped = (rounded_up(address % bank, slab) / slab).min(slabs_together);
            address -= address % bank;
        }
        let place = |piece: &Piece| {
            let (array, order) = (&arrays[piece.array], &self.orders[piece.array]);
            let first = piece.first_slab + skipped;
            let (periods, phase) = (first / slabs_together, first % slabs_together);
            let mut own =
                Placement::solid(array, order, address + periods * period + phase * piece.bytes);
            address += slabs_together * piece.bytes;
            let (every, phase) = (slabs_together * piece.cells, phase * piece.cells);
            own.leave_out(period - slabs_together * piece.bytes, every, phase, order);
            own
        };
        pieces.iter().map(place).collect()
    }
}

impl Placement {
    /// Leaves `bytes` out after each `every` cells, counted from `phase`, in the simplest terms.
    fn leave_out(&mut self, bytes: i128, every: i128, phase: i128, order: &Order) {
        let row = order.cells() / order.rows();
        if bytes == 0 || phase + order.cells() <= every {
            return;
        }
        if every == row && phase == 0 {
            self.axes[0].1 += bytes;
        } else if every % row == 0 && phase % row == 0 {
            self.gap = Some(Gap { axes: 1, every: every / row, phase: phase / row, bytes });
        } else {
            self.gap = Some(Gap { axes: self.axes.len(), every, phase, bytes });
        }
    }
}

fn rounded_up(value: i128, unit: i128) -> i128 {
    (value + unit - 1) / unit * unit
}
