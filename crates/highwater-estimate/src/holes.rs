//! The controlled approximation, which counts holes as accesses.
//!
//! A filled hole is an access that may happen: it can start or lengthen a life, and never ends
//! one. So the figure can only rise.

use std::rc::Rc;

use highwater_math::{Affine, Allowance, Interval, Result, Var};

use crate::lifetimes::{Array, Profile};
use crate::reference::{Reference, Site, as_iterator};
use crate::shape::{Formula, Leaf, Runs, as_remainder};

/// What to do with the holes in access patterns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holes {
    /// Approximate nothing.
    #[default]
    Keep,
    /// Fill each hole between two accesses of a pattern if it has fewer iterations than this.
    FillBelow(u64),
    /// Keep only the outline of each reference's iterations: the solid baseline.
    FillAll,
}

/// What filling holes did to one array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filling {
    /// The segments of accesses in all its patterns, as written.
    pub segments_before: usize,
    /// The segments that are left.
    pub segments_after: usize,
    /// Filling has added at most this many elements to its peak. With few segments that is the very
    /// difference. With many it is bounded by the holes that are filled, since the patterns as
    /// written are then never analysed.
    pub cost: u128,
}

/// Up to so many segments, the patterns as written are analysed too, which gives the very cost.
const FEW_SEGMENTS: usize = 64;

/// What a [`Template`](crate::Template) knows of its array.
#[derive(Clone, Copy)]
pub(crate) struct SingleWrite {
    /// In how many iterations of the outermost loop the values that are live at once were written.
    pub window: Option<i128>,
}

impl Array {
    /// The profile with `holes` filled, and what that did if there were any. Each attempt has `allowance`.
    pub fn filled_profile(
        &self,
        holes: Holes,
        single: Option<SingleWrite>,
        allowance: &Allowance,
    ) -> Result<(Profile, Option<Filling>)> {
        let unfilled = || self.profile(&mut allowance.clone());
        let Ok(Some((profile, mut filling))) =
            self.with_holes_filled(holes, single, &mut allowance.clone())
        else {
            return Ok((unfilled()?, None));
        };
        if let Some(Ok(exact)) = (filling.segments_before <= FEW_SEGMENTS).then(unfilled) {
            filling.cost = profile.peak.saturating_sub(exact.peak);
            return Ok((if filling.cost == 0 { exact } else { profile }, Some(filling)));
        }
        Ok((profile, Some(filling)))
    }

    fn with_holes_filled(
        &self,
        holes: Holes,
        single: Option<SingleWrite>,
        allowance: &mut Allowance,
    ) -> Result<Option<(Profile, Filling)>> {
        if holes == Holes::Keep {
            return Ok(None);
        }
        let domains = self.references.iter().map(|reference| filled_domain(reference, holes));
        let domains = domains.collect::<Result<Vec<_>>>()?;
        let originals = || self.references.iter().map(|reference| &reference.domain);
        if domains.iter().eq(originals()) {
            return Ok(None);
        }
        let (segments_before, segments_after) = (segments(originals()), segments(&domains));
        // Only an element with an access in a hole gets a longer life.
        let changed =
            self.references.iter().zip(&domains).filter(|(it, domain)| it.domain != **domain);
        let counted = changed.filter(|(it, _)| single.is_none() || it.effect.produces);
        let added = counted
            .map(|(it, _)| added_accesses(it, holes, single.and_then(|it| it.window)))
            .fold(0, u128::saturating_add);
        // Unless real values come in, a read in a hole must not be taken for an input.
        let starts_defined =
            self.starts_defined && single.is_none() && self.has_inputs(allowance)?;
        let array = Array { references: self.widened(domains), starts_defined, ..*self };
        let profile = array.profile(allowance)?;
        let cost = added.min(profile.peak).max(1);
        Ok(Some((profile, Filling { segments_before, segments_after, cost })))
    }

    /// A write keeps its own pattern beside the wider one, where it may overwrite something.
    fn widened(&self, domains: Vec<Formula>) -> Vec<Reference> {
        let mut writes = self.references.iter().filter(|reference| reference.effect.produces);
        let writes_once =
            writes.next().is_none_or(Reference::is_one_to_one) && writes.next().is_none();
        let mut references = Vec::new();
        for (original, domain) in self.references.iter().zip(domains) {
            let mut wider = Reference { domain, ..original.clone() };
            if original.effect.ends && wider.domain != original.domain {
                wider.effect.ends = false;
                if !writes_once {
                    references.push(original.clone());
                    let sequence = original.site.sequence + 1;
                    wider.site = Rc::new(Site { sequence, ..Site::clone(&original.site) });
                }
            }
            references.push(wider);
        }
        references
    }
}

/// A bound on the accesses that filling adds to `reference`, within any `window` of its outermost loop.
fn added_accesses(reference: &Reference, holes: Holes, window: Option<i128>) -> u128 {
    let (loops, window) = (&reference.site.loops, window.unwrap_or(i128::MAX));
    let mut widths =
        Vec::from_iter(loops.iter().map(|level| Interval::new(level.first, level.last).width()));
    widths
        .iter_mut()
        .take(1)
        .for_each(|outermost| *outermost = window.unsigned_abs().min(*outermost));
    let whole = widths.iter().copied().fold(1, u128::saturating_mul);
    let Holes::FillBelow(size) = holes else { return whole };
    let mut added = 0_u128;
    reference.domain.each_leaf(&mut |leaf| {
        let is_filled = |&(low, high): &(i128, i128)| high - low + 1 < size.into();
        let filled =
            Vec::from_iter(leaf.runs.runs_of(false).filter_map(Interval::ends).filter(is_filled));
        added = added.saturating_add(match as_iterator(&leaf.form) {
            _ if as_remainder(&leaf.form).is_some() => whole,
            _ if filled.is_empty() => 0,
            Some((Var(depth), _)) => {
                let others = widths.iter().enumerate().filter(|it| it.0 != depth).map(|it| *it.1);
                others.fold(
                    most_within(&filled, if depth == 0 { window } else { i128::MAX }),
                    u128::saturating_mul,
                )
            }
            None => whole,
        });
    });
    added.min(whole)
}

/// The most values of `runs`, which are in order, that `window` consecutive ones hold.
fn most_within(runs: &[(i128, i128)], window: i128) -> u128 {
    let (mut most, mut sum, mut oldest) = (0, 0, 0);
    for &(low, high) in runs {
        sum += high - low + 1;
        let start = high.saturating_sub(window - 1);
        while runs[oldest].1 < start {
            (sum, oldest) = (sum - (runs[oldest].1 - runs[oldest].0 + 1), oldest + 1);
        }
        most = most.max(sum - start.saturating_sub(runs[oldest].0).max(0));
    }
    most.unsigned_abs()
}

fn segments<'f>(domains: impl IntoIterator<Item = &'f Formula>) -> usize {
    let mut count = 0;
    for domain in domains {
        domain.each_leaf(&mut |leaf| count += leaf.runs.runs_of(true).count());
    }
    count
}

/// The fold visits only the box of the loops, so a wider domain must not leave it.
fn filled_domain(reference: &Reference, holes: Holes) -> Result<Formula> {
    let domain = fill(&reference.domain, holes)?;
    if domain == reference.domain {
        return Ok(domain);
    }
    let sides = reference.site.loops.iter().enumerate().map(|(depth, level)| {
        Formula::between(Affine::var(Var(depth)), Interval::new(level.first, level.last))
    });
    Ok(domain.and(Formula::try_join(sides, true)?))
}

fn fill(domain: &Formula, holes: Holes) -> Result<Formula> {
    match holes {
        Holes::Keep => Ok(domain.clone()),
        Holes::FillBelow(size) => domain.map(&mut |leaf| fill_leaf(leaf, size.into())),
        Holes::FillAll => {
            let is_outline = |leaf: &&Leaf| {
                let is_half_space = leaf.runs.edges().len() == 1;
                !leaf.form.has_floor() && (leaf.form.terms().len() == 1 || is_half_space)
            };
            let outline = domain.conjuncts().iter().filter_map(Formula::as_leaf).filter(is_outline);
            let sides = outline.map(|leaf| Formula::between(leaf.form.clone(), leaf.runs.hull()));
            Formula::try_join(sides, true)
        }
    }
}

fn fill_leaf(leaf: &Leaf, size: i128) -> Result<Formula> {
    let Some((floor, least)) = as_remainder(&leaf.form) else {
        return Ok(Formula::leaf(leaf.form.clone(), leaf.runs.filled(size)));
    };
    // The pattern repeats, so its first and last holes are one. Two neighbours show that.
    let period = floor.denominator();
    let window = Interval::new(least, least.saturating_add(period - 1));
    let once = Runs::combine([&leaf.runs, &Runs::interval(window)?].into_iter(), 2);
    let copies = [once.clone().preimage(1, period)?, once.clone().preimage(1, -period)?, once];
    let filled = Runs::combine(copies.iter(), 1).filled(size);
    let is_same = |run: Interval| {
        let run = run.intersect(window);
        run.is_empty() || filled.verdict(run) == Some(false)
    };
    let runs = match leaf.runs.runs_of(false).all(is_same) {
        true => leaf.runs.clone(),
        false => filled.relaxed(window).unwrap_or(filled),
    };
    Ok(Formula::leaf(leaf.form.clone(), runs))
}
