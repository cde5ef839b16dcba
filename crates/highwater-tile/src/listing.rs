//! Tangled accesses of a short run, one by one.
//!
//! Strides and coupled subscripts give sets of dozens of pieces, and each question about those takes
//! a good part of a second. Following each element through each strip gives the same answers.

use std::collections::{BTreeMap, BTreeSet};

use highwater_math::Affine;
use highwater_model::affine::Condition;
use highwater_polyhedral::{Result, Set};
use highwater_reorder::Reference;

use crate::bands::Item;

/// Listing an array's accesses gives up after so many steps, which is at most 75,000 accesses.
const MAX_STEPS: u64 = 1_500_000;

/// What one step costs a budget, and what following one access does.
const STEP_WORK: u64 = 60;
const ACCESS_WORK: u64 = 600;

/// Sets with more pieces than this are tangled, or with more than the second if they have strides.
const MAX_PIECES: [usize; 2] = [12, 2];

/// Whether questions about `sets` together are slow, and loops over them hard to read.
pub fn are_tangled(sets: &[&Set<'_>]) -> Result<bool> {
    let has_strides =
        sets.iter().try_fold(false, |any, set| set.has_strides().map(|it| any || it))?;
    Ok(sets.iter().map(|set| set.pieces()).sum::<usize>() > MAX_PIECES[usize::from(has_strides)])
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    DoubtfulWrite,
}

struct Access {
    kind: Kind,
    time: Vec<i128>,
    order: Vec<i128>,
    element: Vec<i128>,
}

/// Every access of a band to one array.
pub struct Listing {
    accesses: Vec<Access>,
    /// Whether its values are never stored.
    is_scratch: bool,
}

/// What one strip does with one element. Tiles are numbered along the strip.
pub struct Stay<'a> {
    /// The strip's numbers in the other dimensions.
    pub strip: Vec<i128>,
    pub element: &'a [i128],
    touching: BTreeSet<i128>,
    /// The tiles that need it before the strip is certain to have written it.
    needing: BTreeSet<i128>,
    /// The tiles that may write it, unless it is never stored.
    writing: BTreeSet<i128>,
}

impl Listing {
    /// `None` if there are too many accesses.
    pub fn new<'c>(users: &[(Item<'c>, Reference<'c>)], is_scratch: bool) -> Result<Option<Self>> {
        let (mut accesses, mut steps) = (Vec::new(), MAX_STEPS);
        for (item, Reference { reads, writes, kills, .. }) in users {
            let doubtful = writes.subtract(kills)?;
            for (kind, map) in
                [(Kind::Read, reads), (Kind::Write, kills), (Kind::DoubtfulWrite, &doubtful)]
            {
                let (pairs, before) = (map.pairs().restrict(&item.band.guard)?, steps);
                let points = pairs.points(&mut steps)?;
                pairs.context().budget().charge((before - steps) * STEP_WORK);
                let Some(points) = points else { return Ok(None) };
                for point in points {
                    let (run, element) = point.split_at(item.runs.dimensions());
                    let values = |forms: &[Affine]| {
                        forms
                            .iter()
                            .map(|form| form.evaluate(run))
                            .collect::<highwater_math::Result<Vec<_>>>()
                    };
                    let (time, order) = (values(&item.band.time)?, values(&item.order)?);
                    accesses.push(Access { kind, time, order, element: element.to_vec() });
                }
            }
        }
        Ok(Some(Self { accesses, is_scratch }))
    }

    /// What [`Self::stays`] costs a budget.
    pub fn work(&self) -> u64 {
        self.accesses.len() as u64 * ACCESS_WORK
    }

    /// The stays of the elements in a window, which `members` gives by the sizes, an origin and an
    /// element. They are sorted by strip, and then by element.
    pub fn stays(&self, sizes: &[i128], members: &Condition) -> Result<Vec<Stay<'_>>> {
        let mut visits = BTreeMap::<_, Vec<_>>::new();
        for access in &self.accesses {
            let mut strip = Vec::from_iter(
                access.time.iter().zip(sizes).map(|(time, size)| time.div_euclid(*size)),
            );
            let tile = strip.pop().unwrap_or_default();
            visits.entry((strip, &access.element[..])).or_default().push((tile, access));
        }
        let mut stays = Vec::new();
        for ((strip, element), accesses) in visits {
            let origin = strip.iter().zip(sizes).map(|(number, size)| number * size).chain([0]);
            if !members.holds_at(&[sizes, &Vec::from_iter(origin), element].concat())? {
                continue;
            }
            let certain = accesses.iter().filter(|(_, it)| it.kind == Kind::Write);
            let first_write = certain.map(|(_, it)| &it.order).min();
            let tiles = |is_wanted: &dyn Fn(&Access) -> bool| {
                accesses.iter().filter(|(_, it)| is_wanted(it)).map(|&(tile, _)| tile).collect()
            };
            stays.push(Stay {
                strip,
                element,
                touching: tiles(&|_| true),
                needing: tiles(&|it| {
                    it.kind != Kind::Write && first_write.is_none_or(|first| it.order <= *first)
                }),
                writing: tiles(&|it| it.kind != Kind::Read && !self.is_scratch),
            });
        }
        Ok(stays)
    }
}

impl Stay<'_> {
    /// The tile that loads the element, and the one that stores it.
    pub fn transfers(&self) -> [Option<i128>; 2] {
        [self.needing.first().copied(), self.writing.last().copied()]
    }

    /// The tiles during which the element has a cell, for each moment that may need most: under
    /// `double_buffer`, while the last tile is stored and while the next is loaded.
    fn residences(&self, double_buffer: bool) -> Vec<BTreeSet<i128>> {
        let ends = self.touching.first().zip(self.touching.last());
        let held = || ends.into_iter().flat_map(|(&first, &last)| first..=last);
        if !double_buffer {
            return vec![held().collect()];
        }
        let storing = held().chain(self.writing.iter().map(|tile| tile + 1));
        let loading = held().chain(self.needing.iter().map(|tile| tile - 1));
        vec![storing.collect(), loading.collect()]
    }
}

/// Lefebvre and Feautrier's moduli for `stays`, as [`Listing::stays`] sorts them.
pub fn moduli(stays: &[Stay<'_>], rank: usize, double_buffer: bool) -> Vec<i128> {
    let mut moduli = vec![1; rank];
    for strip in stays.chunk_by(|a, b| a.strip == b.strip) {
        let mut residents = BTreeMap::<_, Vec<_>>::new();
        for stay in strip {
            for (moment, tiles) in stay.residences(double_buffer).into_iter().enumerate() {
                tiles.into_iter().for_each(|tile| {
                    residents.entry((moment, tile)).or_default().push(stay.element)
                });
            }
        }
        for (axis, modulus) in moduli.iter_mut().enumerate() {
            for line in
                residents.values().flat_map(|all| all.chunk_by(|a, b| a[..axis] == b[..axis]))
            {
                *modulus = (*modulus).max(line[line.len() - 1][axis] - line[0][axis] + 1);
            }
        }
    }
    moduli
}

#[cfg(test)]
mod tests {
    use highwater_polyhedral::Context;
    use highwater_testkit::{Source, irregular_kernel};

    use crate::{Options, Tiler};

    #[test]
    fn listed_buffers_and_traffic_are_those_of_the_sets() {
        let mut listed = 0;
        for (seed, double_buffer) in [(2, false), (3, true), (7, true), (8, false)] {
            let source = Source::from_text(&irregular_kernel(seed), &[""; 0]).unwrap();
            let (context, sizes) = (Context::new().unwrap(), vec![4, 3]);
            let options = Options {
                dimensions: Some(2),
                only_sizes: Some(sizes.clone()),
                double_buffer,
                ..Options::default()
            };
            let mut tiler = Tiler::new(&context, &source.kernel, &options).unwrap();
            let by_listing = tiler.tiling(&sizes).unwrap();
            for sets in tiler.arrays.iter_mut().flatten() {
                listed += usize::from(sets.listing.take().is_some());
                sets.last_moduli.take();
            }
            assert_eq!(by_listing, tiler.tiling(&sizes).unwrap(), "seed {seed}");
        }
        assert!(listed >= 8, "{listed}");
    }
}
