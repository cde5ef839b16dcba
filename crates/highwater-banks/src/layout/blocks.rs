//! The folding function of Chen et al. (2003): each array is cut into equally many blocks, and the
//! blocks of one number share a bank.

use super::{Cut, Design, Gap, Group, Order, Placement, Weave};
use crate::arrays::Array;
use crate::memory::Banks;

/// Rounding to whole rows may need more banks than the bytes do. So many more are tried.
const SPARE_BANKS: i128 = 8;

impl Design {
    /// All arrays on one grid, which has so many banks along each of their leading axes.
    pub fn on_grid(orders: Vec<Order>, grid: Vec<i128>) -> Self {
        Self { groups: vec![Group::of((0..orders.len()).collect(), Weave::Blocks(grid))], orders }
    }

    /// All arrays on as few banks in a line as hold them.
    pub fn on_fewest_banks(orders: &[Order], arrays: &[Array], banks: &Banks) -> Option<Self> {
        let mut designs =
            banks.counts_for(arrays).map(|count| Self::on_grid(orders.to_vec(), vec![count]));
        designs.find(|design| design.pack(arrays, banks).is_some())
    }

    /// The members of a group on `grid`, whose first bank is at `start`, if their blocks fit.
    pub(super) fn place_blocks(
        &self,
        members: &[usize],
        grid: &[i128],
        arrays: &[Array],
        (start, bank): (i128, i128),
    ) -> Option<Vec<Placement>> {
        let mut members = members.to_vec();
        members.sort_by_key(|&array| -arrays[array].element_bytes);
        let mut used = 0;
        let place = |member: usize| {
            let (array, order) = (&arrays[member], &self.orders[member]);
            let mut placement = Placement::solid(array, order, start + used);
            let mut block_bytes = array.element_bytes;
            for (position, (axis, stride)) in placement.axes.iter_mut().enumerate().rev() {
                // The last axis of an array takes all that is left of the grid.
                let rest = grid.get(position..).unwrap_or_default();
                let taken =
                    if position + 1 == order.axes.len() { rest.len() } else { rest.len().min(1) };
                let [count, banks_apart] =
                    [&rest[..taken], &rest[taken..]].map(|it| it.iter().product::<i128>());
                let every = (axis.modulus + count - 1) / count;
                *stride = block_bytes;
                block_bytes *= every;
                let bytes = banks_apart * bank - block_bytes;
                match (position, every) {
                    _ if every == axis.modulus || bytes == 0 && position == 0 => {}
                    (0, 1) => *stride += bytes,
                    (0, _) => placement.gap = Some(Gap { axes: 1, every, phase: 0, bytes }),
                    _ => placement.cuts.push(Cut { axis: position, every, bytes }),
                }
            }
            let is_aligned = bank % array.element_bytes == 0 && used % array.element_bytes == 0;
            used += block_bytes;
            (is_aligned && used <= bank).then_some(placement)
        };
        members.into_iter().map(place).collect()
    }
}

impl Banks {
    /// The numbers of banks that are worth trying for `arrays`, the least first.
    pub fn counts_for(&self, arrays: &[Array]) -> impl Iterator<Item = i128> + use<> {
        let bytes: i128 = arrays.iter().map(Array::bytes).sum();
        let least = ((bytes - 1) / i128::from(self.bytes) + 1).max(1);
        least..=(least + SPARE_BANKS).min(self.count.into())
    }
}
