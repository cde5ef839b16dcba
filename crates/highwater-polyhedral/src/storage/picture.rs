//! A set of array elements, drawn at a low resolution.

use highwater_math::{Affine, Interval, Var};

use crate::{Result, Set};

/// Where in a two-dimensional array the live elements are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Picture {
    /// The rows and the columns of the array.
    pub extents: [i128; 2],
    /// The rows and the columns that one pixel stands for.
    pub block: [i128; 2],
    /// Row by row, whether a block may hold a live element. None that does is left out.
    pub pixels: Vec<Vec<bool>>,
}

impl Picture {
    /// Draws `elements` with at most `side` pixels each way. An unknown extent ends with them.
    pub(super) fn new(elements: &Set<'_>, extents: [Option<i128>; 2], side: usize) -> Result<Self> {
        let axes = [0, 1].map(|axis| Affine::var(Var(axis)));
        let mut picture = Self { extents: [1; 2], block: [1; 2], pixels: Vec::new() };
        for axis in 0..2 {
            let reached = elements.range(&axes[axis])?.and_then(|range| range.high?.checked_add(1));
            picture.extents[axis] = extents[axis].or(reached).unwrap_or(1).max(1);
            picture.block[axis] = (picture.extents[axis] - 1) / side.max(1) as i128 + 1;
        }
        let [rows, columns] = [0, 1].map(|axis| {
            let (extent, block) = (picture.extents[axis], picture.block[axis]);
            let each = (0..=(extent - 1) / block)
                .map(|index| Interval::new(index * block, (index + 1) * block - 1));
            each.collect::<Vec<_>>()
        });
        picture.pixels = vec![vec![false; columns.len()]; rows.len()];
        for piece in elements.polyhedra()? {
            for (&row, pixels) in rows.iter().zip(&mut picture.pixels) {
                let mut band = piece.clone();
                band.require_in(&axes[0], row)?;
                let Some(reached) = band.range(&axes[1]) else { continue };
                for (&column, pixel) in columns.iter().zip(pixels) {
                    if !*pixel && !reached.intersect(column).is_empty() {
                        let mut block = band.clone();
                        block.require_in(&axes[1], column)?;
                        *pixel = !block.is_proved_empty();
                    }
                }
            }
        }
        Ok(picture)
    }
}
