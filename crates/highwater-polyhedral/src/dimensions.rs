//! Names for the parts of a point.

use highwater_math::{Affine, Var};

use crate::{Error, Result, Set};

/// Neighbouring coordinates that stand for one thing, such as a run or an element.
///
/// ```
/// use highwater_polyhedral::{Context, Dimensions, Set};
///
/// let [source, sink, element] = Dimensions::in_order([2, 3, 1]);
/// let context = Context::new()?;
/// let writes = Set::universe(&context, source.count() + element.count());
/// let pairs = writes.with(sink)?.without(element)?;
/// assert_eq!(pairs.dimensions(), 5);
/// # Ok::<(), highwater_polyhedral::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    first: usize,
    count: usize,
}

impl Dimensions {
    /// The parts of a point that has so many coordinates for each.
    pub fn in_order<const N: usize>(counts: [usize; N]) -> [Self; N] {
        let mut end = 0;
        counts.map(|count| {
            end += count;
            Self { first: end - count, count }
        })
    }

    /// The number of its coordinates.
    pub fn count(self) -> usize {
        self.count
    }

    /// `form`, whose variables are these coordinates alone, as a form of the whole point.
    pub fn place(self, form: &Affine) -> highwater_math::Result<Affine> {
        form.compose(&|var| Affine::var(Var(self.first + var.0)))
    }
}

impl Set<'_> {
    /// Its points with the part `added` too, which takes every value. It must have all that
    /// comes before that part.
    pub fn with(&self, added: Dimensions) -> Result<Self> {
        self.insert_dimensions(added.first, added.count)
    }

    /// Its points without `part`. It must have all that comes before that.
    pub fn without(&self, part: Dimensions) -> Result<Self> {
        self.project_out(part.first, part.count)
    }

    /// Its points with more coordinates at the end, which take every value, up to `dimensions`.
    pub fn widened_to(&self, dimensions: usize) -> Result<Self> {
        let added = dimensions.checked_sub(self.dimensions()).ok_or(Error::Mismatch)?;
        self.insert_dimensions(self.dimensions(), added)
    }

    /// The first `dimensions` coordinates of its points.
    pub fn narrowed_to(&self, dimensions: usize) -> Result<Self> {
        let removed = self.dimensions().checked_sub(dimensions).ok_or(Error::Mismatch)?;
        self.project_out(dimensions, removed)
    }
}
