//! Patterns as their users see them.

use std::fmt;

use highwater_math::{Affine, Error, Interval, Result};

use crate::shape::{Formula, Runs};

/// Consecutive iterations that behave alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// This many iterations that access the array.
    Access(u64),
    /// This many iterations that do not.
    Hole(u64),
}

impl Segment {
    fn length(self) -> i128 {
        let (Self::Access(length) | Self::Hole(length)) = self;
        length.into()
    }
}

/// A series of segments that is repeated. All before it and after it is a hole.
///
/// It prints as `{2A 1H} x 3 from 0`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pattern {
    /// Where the first segment starts.
    pub start: i64,
    /// One repetition.
    pub segments: Vec<Segment>,
    /// How many there are.
    pub repetitions: u64,
}

impl Pattern {
    /// `segments` once, from 0.
    pub fn new(segments: impl IntoIterator<Item = Segment>) -> Self {
        Self { start: 0, segments: segments.into_iter().collect(), repetitions: 1 }
    }

    /// The same segments from `start` on.
    #[must_use]
    pub fn starting_at(self, start: i64) -> Self {
        Self { start, ..self }
    }

    /// The same segments `repetitions` times.
    #[must_use]
    pub fn repeated(self, repetitions: u64) -> Self {
        Self { repetitions, ..self }
    }

    /// The members of `runs` in `window`, with a segment for every iteration of the window.
    pub(crate) fn of(runs: &Runs, window: (i128, i128)) -> Option<Self> {
        let (first, last) = window;
        let inner = runs.edges().iter().copied().filter(|&edge| first < edge && edge <= last);
        let cuts: Vec<_> = [first].into_iter().chain(inner).chain([last.checked_add(1)?]).collect();
        let segments = cuts.windows(2).map(|ends| {
            let length = u64::try_from(ends[1].checked_sub(ends[0])?).ok()?;
            let is_access = runs.is_inside(runs.run_of(ends[0]));
            Some(if is_access { Segment::Access(length) } else { Segment::Hole(length) })
        });
        Some(Self::new(segments.collect::<Option<Vec<_>>>()?).starting_at(first.try_into().ok()?))
    }

    /// Holds where the value of `form` falls on an access.
    pub(crate) fn along(&self, form: Affine) -> Result<Formula> {
        let (mut edges, mut period) = (Vec::with_capacity(self.segments.len() + 1), 0);
        for &segment in &self.segments {
            if matches!(segment, Segment::Access(_)) {
                edges.extend([period, period + segment.length()]);
            }
            period += segment.length();
        }
        let (runs, offset) = (Runs::from_edges(edges)?, form.offset(-i128::from(self.start))?);
        match period.checked_mul(self.repetitions.into()).ok_or(Error::Overflow)? {
            0 => Ok(Formula::FALSE),
            length if length == period => Formula::within(offset, runs),
            length => Ok(Formula::within(offset.modulo(period)?, runs)?
                .and(Formula::between(offset, Interval::new(0, length - 1))?)),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let segments = self.segments.iter().map(|segment| match segment {
            Segment::Access(length) => format!("{length}A"),
            Segment::Hole(length) => format!("{length}H"),
        });
        write!(f, "{{{}}}", segments.collect::<Vec<_>>().join(" "))?;
        if self.repetitions != 1 {
            write!(f, " x {}", self.repetitions)?;
        }
        write!(f, " from {}", self.start)
    }
}
