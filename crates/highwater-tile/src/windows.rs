//! A buffer each for the references that lie far apart in one array, as `A[i][k]` and `A[k][j]` do.
//!
//! The elements are divided into *windows*, anew for each strip. An element is in just one, so it
//! has one cell and is transferred as often as with one buffer. Where a reference can reach several
//! windows, the runs of its statement are split into cases. So any division gives correct code.

use std::collections::BTreeMap;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{ExprKind, Kernel, Place, Sum, VariableId};
use highwater_polyhedral::Result;
use highwater_reorder::{Instruction, Program};

use crate::bands::{Band, Item};

/// References whose subscripts differ by no more than this share a window.
const NEAR: u128 = 32;

/// An array may have this many windows.
const MAX_WINDOWS: usize = 4;

/// For some dimensions of an array, the dimension of time that a subscript follows and the sign
/// with which it does. That time is not the strip's own, so the strip has one tile of it.
type Anchors = BTreeMap<usize, (usize, i128)>;

/// References that follow the same times, and for each anchor how far they lie from it.
struct Group {
    anchors: Anchors,
    offsets: Vec<Interval>,
}

/// The subscripts of `place` in the iterators of `statement`, if they are linear.
pub fn subscripts(
    kernel: &Kernel,
    statement: &Instruction<'_>,
    place: &Place,
) -> Option<Vec<Affine>> {
    let form = |index| {
        let sum = Sum::of_values(kernel, index, None)?;
        sum.terms.iter().try_fold(Affine::constant(sum.constant), |form, &(term, factor)| {
            let is_it = |&iterator| term.kind == ExprKind::Control(iterator);
            form.plus_times(&Affine::var(Var(statement.iterators.iter().rposition(is_it)?)), factor)
                .ok()
        })
    };
    place.subscripts.iter().map(form).collect()
}

/// The distinct [`subscripts`] of `array` in `statement`, if all are linear.
pub fn references(
    kernel: &Kernel,
    statement: &Instruction<'_>,
    array: VariableId,
) -> Option<Vec<Vec<Affine>>> {
    let mut all = Vec::new();
    for part in &statement.body {
        part.walk_expressions(&mut |expr| {
            let place = expr.place().filter(|place| place.variable == array);
            all.extend(place.map(|place| subscripts(kernel, statement, place)));
        });
    }
    all.sort();
    all.dedup();
    all.into_iter().collect()
}

/// Conditions on the sizes, an origin and an element of `array`, of which just one holds. There
/// are none unless its references fall into several groups.
pub fn divide(program: &Program<'_>, band: &Band<'_>, array: VariableId) -> Result<Vec<Condition>> {
    let mut groups: Vec<Group> = Vec::new();
    for item in band.items.iter().filter(|_| band.named.is_empty()) {
        let statement = &program.statements()[item.band.statement];
        let Some(all) = references(program.kernel(), statement, array) else {
            return Ok(Vec::new());
        };
        for group in all.iter().map(|subscripts| Group::of(item, subscripts)) {
            match groups.iter_mut().find(|known| known.is_near(&group)) {
                Some(known) => known.offsets = known.hull(&group).collect(),
                None => groups.push(group),
            }
        }
    }
    // The narrowest come first, so that the wider ones have holes and lose nothing.
    groups.sort_by_key(|group| std::cmp::Reverse(group.anchors.len()));
    groups.pop();
    groups.retain(|group| !group.anchors.is_empty());
    groups.truncate(MAX_WINDOWS - 1);
    let (mut windows, mut rest) = (Vec::new(), Condition::TRUE);
    for group in &groups {
        let region = group.region(band.depth)?;
        windows.push(rest.clone().and(region.clone()));
        rest = rest.and(region.negated()?);
    }
    windows.extend((!groups.is_empty()).then_some(rest));
    Ok(windows)
}

impl Group {
    fn of(item: &Item<'_>, subscripts: &[Affine]) -> Self {
        let mut group = Self { anchors: Anchors::new(), offsets: Vec::new() };
        let across = &item.band.time[..item.band.time.len().saturating_sub(1)];
        for (dimension, subscript) in subscripts.iter().enumerate() {
            let mut anchors = (0..across.len()).flat_map(|level| [(level, 1), (level, -1)]);
            let offset = |(level, sign): (usize, i128)| {
                let offset = subscript.clone().times(sign).ok()?.minus(&across[level]).ok()?;
                Some(((level, sign), offset.as_constant()?))
            };
            if let Some((anchor, offset)) = anchors.find_map(offset) {
                group.anchors.insert(dimension, anchor);
                group.offsets.push(Interval::new(offset, offset));
            }
        }
        group
    }

    fn hull(&self, other: &Self) -> impl Iterator<Item = Interval> {
        self.offsets.iter().zip(&other.offsets).map(|(mine, theirs)| mine.hull(*theirs))
    }

    fn is_near(&self, other: &Self) -> bool {
        let mut widths = self.hull(other).zip(&self.offsets);
        self.anchors == other.anchors
            && widths.all(|(both, mine)| both.width() - mine.width() <= NEAR)
    }

    /// Holds at least for the elements that a strip reaches by these references.
    fn region(&self, depth: usize) -> Result<Condition> {
        let mut region = Condition::TRUE;
        for ((&dimension, &(level, sign)), offsets) in self.anchors.iter().zip(&self.offsets) {
            let [size, origin, index] =
                [level, depth + level, 2 * depth + dimension].map(|at| Affine::var(Var(at)));
            let (beyond, (low, high)) =
                (index.times(sign)?.minus(&origin)?, offsets.ends().unwrap_or_default());
            let room = size.offset(high - 1)?.minus(&beyond)?;
            region = region
                .and(Condition::NonNegative(beyond.offset(-low)?))
                .and(Condition::NonNegative(room));
        }
        Ok(region)
    }
}
