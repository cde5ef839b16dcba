//! AND and OR combinations of patterns.

use std::rc::Rc;

use highwater_math::{Affine, Interval, Result, Var, gcd};
use highwater_model::affine::Condition;

use super::Runs;

/// The points at which a form's value is a member of a set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Leaf {
    /// It has no constant term and no common factor, and its first coefficient is positive.
    pub form: Affine,
    /// Neither empty nor everything.
    pub runs: Runs,
}

/// A set of integer points. In a list, leaves come first, and no two of them share a form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    Within(Rc<Leaf>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

impl Formula {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn constant(truth: bool) -> Self {
        if truth { Self::TRUE } else { Self::FALSE }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn is_false(&self) -> bool {
        self.as_constant() == Some(false)
    }

    /// `form` is a member of `runs`.
    pub fn within(form: Affine, runs: Runs) -> Result<Self> {
        let offset = form.constant_term();
        let Some(&(_, leading)) = form.terms().first() else {
            return Ok(Self::constant(runs.is_inside(runs.run_of(offset))));
        };
        let common = form.terms().iter().fold(0, |common, term| gcd(common, term.1));
        let mut form = form.offset(-offset)?;
        if leading < 0 {
            form = form.times(-1)?;
        }
        if common > 1 {
            form = form.floor_div(common)?;
        }
        Ok(Self::leaf(form, runs.preimage(common * leading.signum(), offset)?))
    }

    /// `form` lies in `range`.
    pub fn between(form: Affine, range: Interval) -> Result<Self> {
        match form.as_constant() {
            Some(value) => Ok(Self::constant(range.contains(Interval::new(value, value)))),
            None => Self::within(form, Runs::interval(range)?),
        }
    }

    /// As [`Self::within`], for a form that is a leaf's.
    pub fn leaf(form: Affine, runs: Runs) -> Self {
        match runs.verdict(Interval::default()) {
            Some(truth) => Self::constant(truth),
            None => Self::Within(Rc::new(Leaf { form, runs })),
        }
    }

    /// `condition`, with each form replaced by `change`.
    pub fn translate(
        condition: &Condition,
        change: &mut impl FnMut(&Affine) -> Result<Affine>,
    ) -> Result<Self> {
        match condition {
            Condition::NonNegative(form) => Self::between(change(form)?, Interval::at_least(0)),
            Condition::Zero(form) => Self::between(change(form)?, Interval::new(0, 0)),
            Condition::All(parts) | Condition::Any(parts) => {
                let parts = parts.iter().map(|part| Self::translate(part, change));
                Self::try_join(parts, matches!(condition, Condition::All(_)))
            }
        }
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, false)
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    /// Takes parts only until one of them decides the whole.
    pub fn try_join(parts: impl Iterator<Item = Result<Self>>, conjunction: bool) -> Result<Self> {
        let mut failure = None;
        let parts = parts.map_while(|part| part.map_err(|error| failure = Some(error)).ok());
        let whole = Self::join(parts, conjunction);
        failure.map_or(Ok(whole), Err)
    }

    fn join(parts: impl IntoIterator<Item = Self>, conjunction: bool) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match (part, conjunction) {
                (part, _) if part.as_constant() == Some(!conjunction) => return part,
                (Self::All(inner), true) | (Self::Any(inner), false) if flat.is_empty() => {
                    flat = inner;
                }
                (Self::All(inner), true) | (Self::Any(inner), false) => flat.extend(inner),
                (part, _) => flat.push(part),
            }
        }
        flat.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let share_a_form = |a: &Self, b: &Self| a.as_leaf().is_some() && a.rank() == b.rank();
        if flat.windows(2).any(|pair| share_a_form(&pair[0], &pair[1])) {
            let merged = flat.chunk_by(share_a_form).map(|group| match group {
                [Self::Within(first), _, ..] => {
                    let sets = group.iter().filter_map(Self::as_leaf).map(|leaf| &leaf.runs);
                    let quorum = if conjunction { group.len() } else { 1 };
                    Self::leaf(first.form.clone(), Runs::combine(sets, quorum))
                }
                _ => group[0].clone(),
            });
            return Self::join(merged.collect::<Vec<_>>(), conjunction);
        }
        flat.dedup();
        match flat.len() {
            1 => flat.swap_remove(0),
            _ if conjunction => Self::All(flat),
            _ => Self::Any(flat),
        }
    }

    /// Orders short forms before long ones, and those before lists.
    fn rank(&self) -> (usize, Option<&Affine>) {
        self.as_leaf()
            .map_or((usize::MAX, None), |leaf| (leaf.form.terms().len(), Some(&leaf.form)))
    }

    pub fn as_leaf(&self) -> Option<&Leaf> {
        if let Self::Within(leaf) = self { Some(leaf) } else { None }
    }

    /// The parts that must all hold.
    pub fn conjuncts(&self) -> &[Self] {
        if let Self::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// As [`Self::any`], with the conjuncts that every alternative has taken out in front.
    pub fn any_factored(alternatives: &[Self]) -> Self {
        let is_common = |part: &&Self| alternatives.iter().all(|it| it.conjuncts().contains(part));
        let first = alternatives.first().map_or(&[][..], Self::conjuncts);
        let common: Vec<_> = first.iter().filter(is_common).cloned().collect();
        let rests = alternatives.iter().map(|alternative| {
            Self::all(alternative.conjuncts().iter().filter(|part| !common.contains(part)).cloned())
        });
        Self::any(rests).and(Self::All(common))
    }

    pub fn negated(&self) -> Self {
        match self {
            Self::Within(leaf) => Self::leaf(leaf.form.clone(), leaf.runs.complement()),
            Self::All(parts) => Self::Any(parts.iter().map(Self::negated).collect()),
            Self::Any(parts) => Self::All(parts.iter().map(Self::negated).collect()),
        }
    }

    /// Replaces each leaf.
    pub fn map(&self, change: &mut impl FnMut(&Rc<Leaf>) -> Result<Self>) -> Result<Self> {
        match self {
            Self::Within(leaf) => change(leaf),
            Self::All(parts) | Self::Any(parts) => {
                let parts = parts.iter().map(|part| part.map(change));
                Self::try_join(parts, matches!(self, Self::All(_)))
            }
        }
    }

    /// Replaces each variable by the form at its index.
    pub fn compose(&self, values: &[Affine]) -> Result<Self> {
        self.map(&mut |leaf| Self::within(compose(&leaf.form, values)?, leaf.runs.clone()))
    }

    pub fn each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Leaf)) {
        match self {
            Self::Within(leaf) => visit(leaf),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|it| it.each_leaf(visit)),
        }
    }

    pub fn uses(&self, var: Var) -> bool {
        match self {
            Self::Within(leaf) => leaf.form.uses(var),
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.uses(var)),
        }
    }

    /// The work of one pass over it.
    pub fn size(&self) -> u64 {
        let mut size = 1;
        self.each_leaf(&mut |leaf| size += 1 + leaf.runs.edges().len() as u64 / 8);
        size
    }
}

/// `form`, with each variable replaced by the form at its index.
pub(crate) fn compose(form: &Affine, values: &[Affine]) -> Result<Affine> {
    form.compose(&|var| values.get(var.0).cloned().unwrap_or_else(|| Affine::var(var)))
}
