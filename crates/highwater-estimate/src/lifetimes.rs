//! Finds the iterations at which an array's values start and stop being live.
//!
//! By the [model's rules](highwater_model::liveness), whether an element is live just before and
//! just after an access follows from four questions about the other accesses to that element. For
//! references at constant distances, each answer is another reference's pattern, shifted.

use highwater_math::{Allowance, Error, Result};
use highwater_model::liveness::Effect;

use crate::fold::{self, Event};
use crate::reference::{Instance, Reference};
use crate::shape::{Formula, Known, Projector};

/// The work of looking at one pair of references, in units of one leaf's evaluation in a fold.
const PAIR_COST: u64 = 8;

/// The references to one array in the order of the text, and how its liveness is counted.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub references: Vec<Reference>,
    pub starts_defined: bool,
    pub keeps_outputs: bool,
    /// No more values than this are ever really live.
    pub capacity: u128,
}

/// How the number of an array's live values moves.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    pub first: u128,
    pub peak: u128,
    pub last: u128,
    pub events: Vec<Event>,
}

impl Array {
    pub fn profile(&self, allowance: &mut Allowance) -> Result<Profile> {
        let mut events = Vec::new();
        for reference in &self.references {
            let (before, after) = Questions::new(self, reference, allowance).liveness()?;
            let changes = match before.as_constant() {
                _ if before == after => Vec::new(),
                Some(true) => vec![(after.negated(), -1)],
                _ => vec![(before, -1), (after, 1)],
            };
            for (condition, weight) in changes.into_iter().filter(|change| !change.0.is_false()) {
                let event = reference.site.event(&reference.domain.clone().and(condition))?;
                events.extend((!event.condition.is_false()).then_some(Event { weight, ..event }));
            }
        }
        let heights = fold::heights(&events, allowance)?;
        let produces = |effect: Effect| effect.produces;
        let last = match self.keeps_outputs {
            true => {
                self.count_without(|own| own.effect.produces, Side::Later, produces, allowance)?
            }
            false => 0,
        };
        let first = heights.last.checked_neg().and_then(|fall| last.checked_add_signed(fall));
        let first = first.ok_or(Error::Overflow)?;
        let peak = first.checked_add_signed(heights.peak).ok_or(Error::Overflow)?;
        Ok(Profile { first, peak: peak.min(self.capacity), last, events })
    }

    /// Whether some read may come before every certain write to its element.
    pub fn has_inputs(&self, allowance: &mut Allowance) -> Result<bool> {
        let (reads, ends) = (|own: &Reference| own.effect.uses, |effect: Effect| effect.ends);
        Ok(self.count_without(reads, Side::Earlier, ends, allowance)? > 0)
    }

    /// Whether some certain read comes before anything may have written its element.
    pub fn reads_unset(&self, allowance: &mut Allowance) -> Result<bool> {
        let reads = |own: &Reference| own.effect.uses && own.is_certain;
        Ok(self.count_without(reads, Side::Earlier, |effect| effect.produces, allowance)? > 0)
    }

    /// How many runs of the `chosen` references have no `wanted` access on one side of them.
    fn count_without(
        &self,
        chosen: impl Fn(&Reference) -> bool,
        side: Side,
        wanted: fn(Effect) -> bool,
        allowance: &mut Allowance,
    ) -> Result<u128> {
        let mut events = Vec::new();
        for reference in self.references.iter().filter(|&reference| chosen(reference)) {
            let without =
                Questions::new(self, reference, allowance).exists(side, wanted)?.negated();
            if !without.is_false() {
                events.push(reference.site.event(&reference.domain.clone().and(without))?);
            }
        }
        fold::count(&events, allowance)
    }
}

#[derive(Clone, Copy)]
enum Side {
    Earlier,
    Later,
}

/// Asks about the element that one reference touches. Answers are formulas in its iterators, and
/// hold wherever it happens.
struct Questions<'a> {
    array: &'a Array,
    now: Instance<'a>,
    known: Known,
    allowance: &'a mut Allowance,
}

impl<'a> Questions<'a> {
    fn new(array: &'a Array, reference: &'a Reference, allowance: &'a mut Allowance) -> Self {
        let mut known = reference.site.known();
        known.assume(&reference.domain);
        Self { array, now: reference.current(), known, allowance }
    }

    /// Where the element is live just before the access, and just after it.
    fn liveness(&mut self) -> Result<(Formula, Formula)> {
        let effect = self.now.reference.effect;
        let (mut kept_before, mut kept_after) = (Formula::FALSE, Formula::FALSE);
        if self.array.keeps_outputs {
            let survives = self.exists(Side::Later, |other| other.ends)?.negated();
            let is_moot =
                effect.produces && (effect.ends || effect.uses && self.array.starts_defined);
            if !is_moot && !survives.is_false() {
                let produced = self.exists(Side::Earlier, |other| other.produces)?;
                kept_before = produced.and(survives.clone());
            }
            kept_after = if effect.produces { survives } else { kept_before.clone() };
        }
        let defined = match self.array.starts_defined || effect.ends {
            true => Formula::TRUE,
            false => self.exists(Side::Earlier, |other| other.defines)?,
        };
        let is_moot = kept_after.as_constant() == Some(true) && (effect.uses || effect.ends);
        let needed = if is_moot { Formula::TRUE } else { self.needed()? };
        let before = match (effect.uses, effect.ends) {
            (true, _) => defined.clone().or(kept_before),
            (_, true) => Formula::FALSE,
            _ => defined.clone().and(needed.clone()).or(kept_before),
        };
        let after = if effect.defines { needed } else { defined.and(needed) };
        Ok((before, after.or(kept_after)))
    }

    /// Each reference with a `wanted` effect that may touch the element on one side of now, with
    /// the condition that it does. Its iterators may be variables from `first` on.
    fn candidates(
        &mut self,
        side: Side,
        wanted: fn(Effect) -> bool,
        first: usize,
    ) -> Result<Vec<(Instance<'a>, Formula)>> {
        let (element, mut found) = (&self.now.reference.subscripts, Vec::new());
        self.allowance.spend(self.array.references.len() as u64)?;
        for other in self.array.references.iter().filter(|other| wanted(other.effect)) {
            self.allowance.spend(PAIR_COST)?;
            let other = other.reaching(element, first)?;
            let order = match side {
                Side::Earlier => other.precedes(&self.now)?,
                Side::Later => self.now.precedes(&other)?,
            };
            if !order.is_false() {
                self.allowance.spend(other.reference.domain.size())?;
                let condition = other.touches(element)?.and(order);
                found.push((other, condition));
            }
        }
        Ok(found)
    }

    fn project(&mut self, formula: &Formula, first: usize) -> Result<Formula> {
        Projector { known: &mut self.known, allowance: self.allowance, first }.exists(formula)
    }

    /// Where the element has a `wanted` access on one side of now.
    fn exists(&mut self, side: Side, wanted: fn(Effect) -> bool) -> Result<Formula> {
        let first = self.now.iterators.len();
        let candidates = self.candidates(side, wanted, first)?;
        Formula::try_join(candidates.iter().map(|(_, it)| self.project(it, first)), false)
    }

    /// Where a later access uses the element, with none in between that ends it.
    fn needed(&mut self) -> Result<Formula> {
        let first = self.now.iterators.len();
        let uses = self.candidates(Side::Later, |other| other.uses, first)?;
        let Some(deepest) = uses.iter().map(|(usage, _)| usage.iterators.len()).max() else {
            return Ok(Formula::FALSE);
        };
        let ends = self.candidates(Side::Later, |other| other.ends, first + deepest)?;
        let reached = uses.iter().map(|(usage, happens)| {
            let mark = self.known.mark();
            self.known.assume(happens);
            let interruptions = ends.iter().map(|(end, also_happens)| {
                self.allowance.spend(PAIR_COST)?;
                self.project(&end.precedes(usage)?.and(also_happens.clone()), first + deepest)
            });
            let interrupted = Formula::try_join(interruptions, false);
            self.known.restore(mark);
            self.project(&happens.clone().and(interrupted?.negated()), first)
        });
        Formula::try_join(reached, false)
    }
}
