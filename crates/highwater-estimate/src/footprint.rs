//! Counts the distinct elements that references touch, which no peak exceeds.

use std::rc::Rc;

use highwater_math::{Affine, Allowance, Error, Interval, Result, Var};

use crate::fold;
use crate::reference::{Level, Reference, Site};
use crate::shape::{Formula, Known, Projector};

/// A number of elements that is never too low.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub elements: u128,
    pub is_exact: bool,
}

/// A reference whose elements have no exact formula counts as the box around them. If the work
/// runs out, so does the whole.
pub(crate) fn footprint<'r>(
    references: impl Iterator<Item = &'r Reference>,
    allowance: &mut Allowance,
) -> Result<Footprint> {
    let boxed = references.map(|reference| (reference, bounding_box(reference)));
    let boxed: Vec<_> = boxed.filter(|(_, own)| !own.iter().any(|side| side.is_empty())).collect();
    let Some((_, first)) = boxed.first() else {
        return Ok(Footprint { elements: 0, is_exact: true });
    };
    let hull = |dimension: usize| {
        boxed.iter().fold(first[dimension], |hull, (_, own)| hull.hull(own[dimension]))
    };
    let hull: Vec<_> = (0..first.len()).map(hull).collect();
    count(&boxed, &hull, allowance).or_else(|_| {
        let volume = hull.iter().try_fold(1_u128, |volume, side| {
            side.ends().and_then(|_| volume.checked_mul(side.width()))
        });
        Ok(Footprint { elements: volume.ok_or(Error::Overflow)?, is_exact: false })
    })
}

fn bounding_box(reference: &Reference) -> Vec<Interval> {
    let mut known = reference.site.known();
    known.assume(&reference.domain);
    reference.subscripts.iter().map(|subscript| known.range(subscript)).collect()
}

fn count(
    boxed: &[(&Reference, Vec<Interval>)],
    hull: &[Interval],
    allowance: &mut Allowance,
) -> Result<Footprint> {
    let rank = hull.len();
    let element: Vec<_> = (0..rank).map(|dimension| Affine::var(Var(dimension))).collect();
    let (mut touched, mut is_exact) = (Vec::new(), true);
    for (reference, own) in boxed {
        let reached = reference.reaching(&element, rank)?.touches(&element)?;
        let known = &mut Known::new(hull.iter().copied());
        match (Projector { known, allowance, first: rank }).exists(&reached) {
            Err(Error::Undefined) => {
                let sides = element.iter().zip(own);
                let sides = sides.map(|(index, &side)| Formula::between(index.clone(), side));
                touched.push(Formula::try_join(sides, true)?);
                is_exact = false;
            }
            exact => touched.push(exact?),
        }
    }
    let level = |(id, side): (usize, &Interval)| {
        side.ends().map(|(first, last)| Level { id, first, last }).ok_or(Error::Unbounded)
    };
    let loops = hull.iter().enumerate().map(level).collect::<Result<_>>()?;
    let site = Rc::new(Site { loops, operation: 0, sequence: 0 });
    let elements = fold::count(&[site.event(&Formula::any(touched))?], allowance)?;
    Ok(Footprint { elements, is_exact })
}
