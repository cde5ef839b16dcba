//! Derives the sets of an array from the accesses of a band.

use std::cell::OnceCell;
use std::rc::Rc;

use highwater_math::{Affine, Interval};
use highwater_model::affine::Condition;
use highwater_polyhedral::{Context, Dimensions, Map, Result, Set};
use highwater_reorder::Reference;

use crate::bands::Item;
use crate::sets::{Exact, Part, Remainder, shifted, variables, within};

/// One array in one band.
pub struct Array<'c> {
    pub context: &'c Context,
    /// That of the band.
    pub depth: usize,
    pub users: Vec<(Item<'c>, Reference<'c>)>,
    pub rank: usize,
    /// What is known of the sizes.
    pub sizes: Condition,
    /// Whether its values are never stored.
    pub is_scratch: bool,
    pub double_buffer: bool,
    /// The results of [`Self::touched`], by part, and of [`Self::exact`].
    pub touched: [OnceCell<Set<'c>>; 4],
    pub exact: OnceCell<Rc<Exact<'c>>>,
}

impl<'c> Array<'c> {
    /// The sizes, an origin, a run of `item` in `part` of the strip, and an element that it reaches.
    fn reach(&self, item: &Item<'c>, elements: &Map<'c>, part: Part) -> Result<Set<'c>> {
        let first = 2 * self.depth;
        let [tile] = Dimensions::in_order([first]);
        let pairs = elements.pairs().restrict(&item.band.guard)?.with(tile)?;
        pairs.restrict(&self.sizes)?.restrict(&within(&item.band.time, first, part)?)
    }

    /// The union of one set like [`Self::reach`] for each user, without the runs.
    fn elements(&self, mut each: impl Iterator<Item = Result<Set<'c>>>) -> Result<Set<'c>> {
        let first = 2 * self.depth;
        each.try_fold(Set::empty(self.context, first + self.rank), |all, reach| {
            let reach = reach?;
            let [_, run] = Dimensions::in_order([first, reach.dimensions() - first - self.rank]);
            all.union(&reach.without(run)?.simplified()?)?.simplified()
        })
    }

    pub fn touched(&self, part: Part) -> Result<Set<'c>> {
        let known = &self.touched[part as usize];
        if let Some(known) = known.get() {
            return Ok(known.clone());
        }
        let found = self.elements(self.users.iter().map(|(item, reference)| {
            self.reach(item, &reference.reads.union(&reference.writes)?, part)
        }))?;
        Ok(known.get_or_init(|| found).clone())
    }

    fn written(&self, part: Part) -> Result<Set<'c>> {
        self.elements(
            self.users.iter().map(|(item, reference)| self.reach(item, &reference.writes, part)),
        )
    }

    /// For each user, the sizes, an origin, a run in the strip, and an element that the run needs
    /// before the strip is certain to have written it. A write that may not happen needs the old
    /// value, since the element is stored either way.
    fn exposed(&self) -> Result<Vec<Set<'c>>> {
        let first = 2 * self.depth;
        let of_user = |(item, reference): &(Item<'c>, Reference<'c>)| {
            let needs = reference.reads.union(&reference.writes.subtract(&reference.kills)?)?;
            let (mut exposed, depth) =
                (self.reach(item, &needs, Part::Any)?, item.runs.dimensions());
            for (other, theirs) in &self.users {
                let [_, run, killer] =
                    Dimensions::in_order([first, depth, other.runs.dimensions()]);
                let kills = self.reach(other, &theirs.kills, Part::Any)?.with(run)?;
                let gap = |(late, early): (&Affine, &Affine)| {
                    run.place(late)?.minus(&killer.place(early)?)
                };
                let gaps = item
                    .order
                    .iter()
                    .zip(&other.order)
                    .map(gap)
                    .collect::<highwater_math::Result<Vec<_>>>()?;
                let covered = exposed.with(killer)?.intersect(&kills)?;
                let covered = covered.restrict(&Condition::lexicographically_positive(&gaps)?)?;
                exposed =
                    exposed.subtract(&covered.without(killer)?.simplified()?)?.simplified()?;
            }
            Ok(exposed)
        };
        self.users.iter().map(of_user).collect()
    }

    /// The elements of those of the `exposed` runs that lie in `part` of the strip.
    fn needed(&self, exposed: &[Set<'c>], part: Part) -> Result<Set<'c>> {
        let first = 2 * self.depth;
        let runs = self.users.iter().zip(exposed);
        self.elements(
            runs.map(|((item, _), runs)| runs.restrict(&within(&item.band.time, first, part)?)),
        )
    }

    /// The sets of the whole array.
    pub fn exact(&self) -> Result<Rc<Exact<'c>>> {
        if let Some(known) = self.exact.get() {
            return Ok(Rc::clone(known));
        }
        let (depth, touched, earlier) =
            (self.depth, self.touched(Part::Own)?, self.touched(Part::Earlier)?);
        // Tiles keep the order of a write and any other access. So an element that the strip needs
        // is first touched by an exposed run, and those are far simpler than all that touch it.
        let exposed = self.exposed()?;
        let needed = self.needed(&exposed, Part::Own)?;
        let loads =
            Remainder { wanted: needed.clone(), elsewhere: self.needed(&exposed, Part::Earlier)? };
        let kept = |part: Part| match self.is_scratch {
            true => Ok(Set::empty(touched.context(), touched.dimensions())),
            false => self.written(part),
        };
        let written = kept(Part::Own)?;
        let stores = Remainder { wanted: written.clone(), elsewhere: kept(Part::Later)? };
        let held = touched.union(&earlier.intersect(&self.touched(Part::Later)?)?)?.simplified()?;
        // What the neighbouring tiles write or need, and do not transfer, is held in any case.
        let beside = |neighbour: &Set<'c>, tiles| {
            held.union(&shifted(neighbour, depth, tiles)?)?.simplified()
        };
        let (residents, neighbourhoods) = if self.double_buffer {
            let storing = beside(&written, -1)?;
            (vec![storing.clone(), beside(&needed, 1)?], vec![storing, beside(&touched, 1)?])
        } else {
            (vec![held.clone()], vec![held])
        };
        let strip_transfers = [self.needed(&exposed, Part::Any)?, kept(Part::Any)?];
        let found = Exact { loads, stores, strip_transfers, residents, neighbourhoods };
        Ok(Rc::clone(self.exact.get_or_init(|| found.into())))
    }

    /// The box that holds every element that the band touches.
    pub fn bounds(&self) -> Result<Vec<Interval>> {
        let mut bounds = vec![None; self.rank];
        for (item, reference) in &self.users {
            let pairs =
                reference.reads.union(&reference.writes)?.pairs().restrict(&item.band.guard)?;
            for (side, index) in
                bounds.iter_mut().zip(variables(item.runs.dimensions()..pairs.dimensions()))
            {
                *side = pairs.range(&index)?.into_iter().chain(*side).reduce(Interval::hull);
            }
        }
        Ok(bounds.into_iter().map(|side| side.unwrap_or(Interval::new(0, 0))).collect())
    }
}
