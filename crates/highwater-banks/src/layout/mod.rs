//! Where every element of every array is.

mod blocks;
mod index;
mod order;
mod pack;

use std::ops::Range;

use highwater_math::{Affine, Interval, Result};
use highwater_model::{Axis, VariableId};
pub(crate) use order::{Order, permutations};
pub(crate) use pack::{Design, Group, Weave};

use crate::arrays::Array;

/// The places of a kernel's arrays. No two elements overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// One for each array that the kernel touches, in the kernel's order.
    pub placements: Vec<Placement>,
    /// The buffers, with a row in each bank, in which small arrays travel beside the large ones.
    /// Their variables are those of the [reordered kernel](crate::Plan::reordered).
    pub buffers: Vec<Placement>,
}

/// The place of one array.
///
/// An element's coordinates are the values of the axes. Its address is `address`, plus each
/// coordinate times its stride, plus the gaps and the cuts before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The array.
    pub variable: VariableId,
    /// Its extents. Behind a pointer, the outermost is as far as the kernel reaches.
    pub extents: Vec<i128>,
    /// The size of an element.
    pub element_bytes: i128,
    /// The address of the element whose coordinates are 0.
    pub address: i128,
    /// Each axis with its stride in bytes, outermost first. The first numbers the virtual banks.
    pub axes: Vec<(Axis, i128)>,
    /// What is left out at regular distances: the rest of a bank, or the room of other arrays.
    pub gap: Option<Gap>,
    /// Where its inner axes go on in another bank of a grid.
    pub cuts: Vec<Cut>,
}

/// Bytes that are passed over again and again along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cut {
    /// The position of the axis.
    pub axis: usize,
    /// A cut comes each time its coordinate has grown by this much.
    pub every: i128,
    /// What a cut adds to the address.
    pub bytes: i128,
}

/// Bytes that are left out again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// How many of the outermost axes are counted, in row-major order.
    pub axes: usize,
    /// A gap comes each time the count has grown by this much.
    pub every: i128,
    /// Where the count starts. It is below `every`.
    pub phase: i128,
    /// The size of a gap.
    pub bytes: i128,
}

impl Layout {
    /// Row-major and packed from `address` on.
    pub(crate) fn as_written(arrays: &[Array], mut address: i128) -> Self {
        let place = |array: &Array| {
            address += array.bytes();
            Placement::solid(array, &Order::row_major(array), address - array.bytes())
        };
        Self { placements: arrays.iter().map(place).collect(), buffers: Vec::new() }
    }

    /// The arrays, and then the buffers.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Placement> {
        self.placements.iter().chain(&self.buffers)
    }

    /// The place of `variable`, if the kernel touches it.
    pub fn of(&self, variable: VariableId) -> Option<&Placement> {
        self.all().find(|placement| placement.variable == variable)
    }

    /// The address after the last that is used.
    pub fn bytes(&self) -> u64 {
        self.all().map(|placement| placement.range().end).max().unwrap_or(0)
    }
}

impl Placement {
    fn solid(array: &Array, order: &Order, address: i128) -> Self {
        let mut stride = order.cells() * array.element_bytes;
        let axes = order.axes.iter().map(|axis| {
            stride /= axis.modulus;
            (axis.clone(), stride)
        });
        let Array { variable, element_bytes, .. } = *array;
        let (extents, axes) = (array.extents.clone(), axes.collect());
        Self { variable, extents, element_bytes, address, axes, gap: None, cuts: Vec::new() }
    }

    /// Whether the axis needs its modulus.
    pub fn wraps(&self, axis: &Axis) -> bool {
        axis.wraps(&bounds(&self.extents))
    }

    /// The address of the element at `subscripts`.
    pub fn address_of(&self, subscripts: &[Affine]) -> Result<Affine> {
        let coordinate = |(axis, _): &(Axis, i128)| match self.wraps(axis) {
            true => axis.form(subscripts)?.modulo(axis.modulus),
            false => axis.form(subscripts),
        };
        self.address_at(&self.axes.iter().map(coordinate).collect::<Result<Vec<_>>>()?)
    }

    fn address_at(&self, coordinates: &[Affine]) -> Result<Affine> {
        let (mut address, mut count) = (Affine::constant(self.address), Affine::default());
        for (index, ((axis, stride), coordinate)) in self.axes.iter().zip(coordinates).enumerate() {
            address = address.plus_times(coordinate, *stride)?;
            if self.gap.is_some_and(|gap| index < gap.axes) {
                count = coordinate.plus_times(&count, axis.modulus)?;
            }
        }
        for cut in &self.cuts {
            let coordinate = coordinates.get(cut.axis).ok_or(highwater_math::Error::Undefined)?;
            address = address.plus_times(&coordinate.floor_div(cut.every)?, cut.bytes)?;
        }
        let Some(gap) = self.gap else { return Ok(address) };
        address.plus_times(&count.offset(gap.phase)?.floor_div(gap.every)?, gap.bytes)
    }

    /// How many values of the axis at `position` one bank holds, unless it holds them all.
    pub(crate) fn in_a_bank(&self, position: usize, bank_bytes: u64) -> Option<i128> {
        let modulus = self.axes.get(position)?.0.modulus;
        let Range { start, end } = self.range();
        let count = match self.gap {
            _ if position > 0 => self.cuts.iter().find(|cut| cut.axis == position)?.every,
            Some(gap) if gap.axes == 1 => gap.every,
            _ => i128::from(bank_bytes) * modulus / i128::from(end - start),
        };
        (1..modulus).contains(&count).then_some(count)
    }

    /// From its first byte to its last. Other arrays may lie in between.
    pub fn range(&self) -> Range<u64> {
        let last: Vec<_> =
            self.axes.iter().map(|own| Affine::constant(own.0.modulus - 1)).collect();
        let last = self.address_at(&last).map_or(i128::MAX, |last| last.constant_term());
        let narrow = |address: i128| address.try_into().unwrap_or(u64::MAX);
        narrow(self.address)..narrow(last.saturating_add(self.element_bytes))
    }
}

fn bounds(extents: &[i128]) -> Vec<Interval> {
    extents.iter().map(|extent| Interval::new(0, extent - 1)).collect()
}
