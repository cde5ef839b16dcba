//! The differences between the elements of an array that hold cells at once, at any sizes and origin.

use highwater_math::Affine;
use highwater_model::Budget;
use highwater_polyhedral::{Dimensions, Error, Function, Result, Set};

use crate::sets::{ArraySets, differences_between, variables};

/// Projecting the differences of one array may take this much, as counted. Its steps are dear ones.
const PROJECTION_WORK: u64 = 60 * Budget::MILLISECOND;

/// Points that start with the sizes, and end with a difference. At least all that occur are there.
pub struct Differences<'c> {
    pub set: Set<'c>,
    /// If not, an origin and an element stand between the two, and each question costs more.
    pub is_projected: bool,
}

impl<'c> ArraySets<'c> {
    pub fn differences(&self) -> Result<&Differences<'c>> {
        if let Some(known) = self.differences.get() {
            return Ok(known);
        }
        let context = self.context();
        let part = context.budget().at_most(PROJECTION_WORK);
        let found = match (!self.is_steep).then(|| context.spending(&part, || self.projected())) {
            Some(Ok(set)) => Differences { set, is_projected: true },
            None | Some(Err(Error::WorkLimit)) => Differences {
                set: self.unprojected(&self.exact()?.neighbourhoods)?,
                is_projected: false,
            },
            Some(Err(error)) => return Err(error),
        };
        Ok(self.differences.get_or_init(|| found))
    }

    /// The sizes, an origin, an element of one of `sets`, and its difference to another of the same.
    pub fn unprojected(&self, sets: &[Set<'c>]) -> Result<Set<'c>> {
        let rank = self.bounds.len();
        let none = Set::empty(self.context(), 2 * (self.depth + rank));
        sets.iter().try_fold(none, |all, elements| {
            all.union(&differences_between(elements, elements, rank)?)
        })
    }

    fn projected(&self) -> Result<Set<'c>> {
        let (depth, rank) = (self.depth, self.bounds.len());
        let mut all = Set::empty(self.context(), depth + rank);
        let mut opposite: Vec<Affine> = variables(0..depth + rank);
        for gap in &mut opposite[depth..] {
            *gap = gap.times(-1)?;
        }
        let mirror = Function::new(all.context(), depth + rank, &opposite)?;
        for resident in &self.exact()?.residents {
            let pieces = resident.each_piece()?;
            let pairs = (0..pieces.len()).flat_map(|later| (0..=later).map(move |at| (at, later)));
            for (first, second) in pairs {
                let gaps = differences_between(&pieces[first], &pieces[second], rank)?;
                // Most pairs add nothing, and seeing that costs far less than projecting them.
                let [_, place] = Dimensions::in_order([depth, depth + rank]);
                if !gaps.is_subset(&all.with(place)?)? {
                    let added = gaps.without(place)?.relaxed()?;
                    all = all.union(&added)?.union(&added.preimage(&mirror)?)?.simplified()?;
                }
            }
        }
        Ok(all)
    }
}
