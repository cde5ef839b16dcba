//! The designs that the search starts from, and the neighbours of one.

use crate::arrays::Array;
use crate::layout::{Design, Group, Order, Weave};
use crate::trace::Trace;

pub(super) struct Moves<'a> {
    pub arrays: &'a [Array],
    pub trace: &'a Trace,
}

impl Moves<'_> {
    /// The arrays in `orders`: apart, all interleaved, and interleaved where their rows agree.
    pub fn seeds(&self, orders: &[Order]) -> Vec<Design> {
        let apart = Design::apart(orders.to_vec());
        let all = Vec::from_iter(0..orders.len());
        let (mut by_rows, mut designs) = (all.clone(), vec![apart.clone()]);
        by_rows.sort_by_key(|&array| orders[array].rows());
        let alike = by_rows.chunk_by(|&a, &b| orders[a].rows() == orders[b].rows());
        let groups = alike.map(|members| Group::of(members.to_vec(), Weave::Proportional));
        designs.push(Design { groups: groups.collect(), ..apart.clone() });
        for weave in self.weaves(orders, &all) {
            designs.push(Design { groups: vec![Group::of(all.clone(), weave)], ..apart.clone() });
        }
        designs
    }

    /// `array` in each of `orders`, by itself and in each group.
    pub fn of_array(&self, design: &Design, array: usize, orders: &[Order]) -> Vec<Design> {
        let mut designs = Vec::new();
        for order in orders {
            let mut turned = design.clone();
            turned.orders[array] = order.clone();
            let mut without = turned.clone();
            let Some(home) = design.groups.iter().position(|own| own.members.contains(&array))
            else {
                continue;
            };
            without.groups[home].remove(array);
            without.groups.retain(|group| !group.members.is_empty());
            for position in [0, home, without.groups.len()] {
                let mut alone = without.clone();
                alone.groups.insert(position, Group::of(vec![array], Weave::Proportional));
                designs.push(alone);
            }
            designs.extend(
                (0..without.groups.len()).flat_map(|host| self.joined(&without, host, &[array])),
            );
            designs.push(turned);
        }
        designs
    }

    /// One group folded or aligned otherwise, elsewhere, transposed, or merged into another.
    pub fn of_group(&self, design: &Design, index: usize) -> Vec<Design> {
        let mut designs = self.joined(design, index, &[]);
        for [is_aligned, is_folded] in [[false, false], [false, true], [true, false], [true, true]]
        {
            let mut changed = design.clone();
            (changed.groups[index].is_aligned, changed.groups[index].is_folded) =
                (is_aligned, is_folded);
            designs.push(changed);
        }
        let mut without = design.clone();
        let group = without.groups.remove(index);
        for position in 0..design.groups.len() {
            let mut moved = without.clone();
            moved.groups.insert(position, group.clone());
            designs.push(moved);
        }
        designs.extend(
            (0..without.groups.len()).flat_map(|host| self.joined(&without, host, &group.members)),
        );
        let mut transposed = design.clone();
        group.members.iter().for_each(|&array| transposed.orders[array].axes.reverse());
        designs.push(transposed);
        designs
    }

    fn joined(&self, design: &Design, host: usize, guests: &[usize]) -> Vec<Design> {
        let mut members = [&design.groups[host].members, guests].concat();
        members.sort_unstable();
        let woven = |weave: Weave| {
            let mut joined = design.clone();
            (joined.groups[host].members, joined.groups[host].weave) = (members.clone(), weave);
            joined
        };
        let blocks = Some(&design.groups[host].weave).filter(|it| matches!(it, Weave::Blocks(_)));
        self.weaves(&design.orders, &members)
            .into_iter()
            .chain(blocks.cloned())
            .map(woven)
            .collect()
    }

    /// In proportion, row by row, and row by row with the rows of the busiest references together.
    fn weaves(&self, orders: &[Order], members: &[usize]) -> [Weave; 3] {
        let row = |&array: &usize| {
            let own = self
                .trace
                .references
                .iter()
                .filter(|own| own.variable == self.arrays[array].variable);
            let form =
                orders[array].axes[0].form(&own.max_by_key(|own| own.weight)?.subscripts).ok()?;
            Some(form.constant_term().clamp(0, orders[array].rows()))
        };
        let rows: Vec<_> = members.iter().map(|array| row(array).unwrap_or(0)).collect();
        let last = rows.iter().copied().max().unwrap_or(0);
        let aligned = rows.iter().map(|row| last - row).collect();
        [Weave::Proportional, Weave::ByRows(vec![0; members.len()]), Weave::ByRows(aligned)]
    }
}
