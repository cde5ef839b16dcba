//! Sets of integers as alternating runs of members and holes.

use highwater_math::{Error, Interval, Result};

/// Edges stay below this in magnitude, so that a neighbour or a difference cannot overflow.
const MAX_EDGE: u128 = 1 << 120;

/// A set of integers whose membership changes at finitely many edges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Runs {
    /// Whether the integers below the first edge are members.
    starts_inside: bool,
    /// Strictly ascending. Each is the first integer of a run.
    edges: Vec<i128>,
}

fn edge(value: Option<i128>) -> Result<i128> {
    value.filter(|value| value.unsigned_abs() < MAX_EDGE).ok_or(Error::Overflow)
}

impl Runs {
    /// The set that starts outside and changes at each of `edges`, which never descend.
    pub fn from_edges(edges: impl IntoIterator<Item = i128>) -> Result<Self> {
        let edges = edges.into_iter().map(|at| edge(Some(at))).collect::<Result<_>>()?;
        let mut runs = Self { starts_inside: false, edges };
        runs.cancel_empty_runs();
        Ok(runs)
    }

    pub fn interval(range: Interval) -> Result<Self> {
        if range.is_empty() {
            return Ok(Self { starts_inside: false, edges: Vec::new() });
        }
        let past = range.high.map(|high| high.saturating_add(1));
        let runs = Self::from_edges(range.low.into_iter().chain(past))?;
        Ok(Self { starts_inside: range.low.is_none(), ..runs })
    }

    fn cancel_empty_runs(&mut self) {
        let mut kept = 0_usize;
        for index in 0..self.edges.len() {
            if kept > 0 && self.edges[kept - 1] == self.edges[index] {
                kept -= 1;
            } else {
                self.edges[kept] = self.edges[index];
                kept += 1;
            }
        }
        self.edges.truncate(kept);
    }

    pub fn edges(&self) -> &[i128] {
        &self.edges
    }

    /// How many edges are at or below `value`, which numbers the run that holds it.
    pub fn run_of(&self, value: i128) -> usize {
        self.edges.partition_point(|&edge| edge <= value)
    }

    /// Whether the run with this number is one of members.
    pub fn is_inside(&self, run: usize) -> bool {
        self.starts_inside ^ (run % 2 == 1)
    }

    /// The runs of members, or else of holes, in ascending order.
    pub fn runs_of(&self, inside: bool) -> impl DoubleEndedIterator<Item = Interval> + '_ {
        let numbers = (0..self.edges.len() + 1).filter(move |&run| self.is_inside(run) == inside);
        numbers.map(|run| Interval {
            low: run.checked_sub(1).map(|before| self.edges[before]),
            high: self.edges.get(run).map(|next| next - 1),
        })
    }

    /// The least interval that holds every member, or else every hole.
    pub fn hull_of(&self, inside: bool) -> Interval {
        let ends = self.runs_of(inside).next().zip(self.runs_of(inside).next_back());
        ends.map_or(Interval::new(1, 0), |(first, last)| first.hull(last))
    }

    pub fn hull(&self) -> Interval {
        self.hull_of(true)
    }

    pub fn is_interval(&self) -> bool {
        self.runs_of(true).nth(1).is_none()
    }

    /// Its member, if it has just one.
    pub fn single(&self) -> Option<i128> {
        match self.edges[..] {
            [first, past] if !self.starts_inside && past == first + 1 => Some(first),
            _ => None,
        }
    }

    /// The numbers of the first and the last run that `range` meets.
    fn runs_in(&self, range: Interval) -> (usize, usize) {
        let first = range.low.map_or(0, |low| self.run_of(low));
        (first, range.high.map_or(self.edges.len(), |high| self.run_of(high)).max(first))
    }

    /// Whether `range` is inside, if that is the same for all of it.
    pub fn verdict(&self, range: Interval) -> Option<bool> {
        let (first, last) = self.runs_in(range);
        (first == last).then(|| self.is_inside(first))
    }

    /// A set that agrees with this one on `range` and has fewer edges, if there is one.
    pub fn relaxed(&self, range: Interval) -> Option<Self> {
        let (first, last) = self.runs_in(range);
        (last - first < self.edges.len()).then(|| Self {
            starts_inside: self.is_inside(first),
            edges: self.edges[first..last].to_vec(),
        })
    }

    pub fn complement(&self) -> Self {
        Self { starts_inside: !self.starts_inside, edges: self.edges.clone() }
    }

    /// The `x` for which `factor * x + offset` is a member. `factor` is not zero.
    pub fn preimage(mut self, factor: i128, offset: i128) -> Result<Self> {
        for at in &mut self.edges {
            *at = edge(at.checked_sub(offset))?;
        }
        if factor < 0 {
            self.starts_inside = self.is_inside(self.edges.len());
            self.edges.reverse();
            self.edges.iter_mut().for_each(|at| *at = 1 - *at);
        }
        let scale = edge(Some(factor))?.abs();
        if scale > 1 {
            self.edges.iter_mut().for_each(|at| *at = (*at + scale - 1).div_euclid(scale));
            self.cancel_empty_runs();
        }
        Ok(self)
    }

    /// The integers that are in at least `quorum` of `sets`.
    pub fn combine<'a>(sets: impl Iterator<Item = &'a Self>, quorum: usize) -> Self {
        let (mut holding, mut changes) = (0, Vec::new());
        for set in sets {
            holding += usize::from(set.starts_inside);
            let edges = set.edges.iter().enumerate();
            changes.extend(edges.map(|(before, &at)| (at, !set.is_inside(before))));
        }
        changes.sort_unstable();
        let mut result = Self { starts_inside: holding >= quorum, edges: Vec::new() };
        for (at, enters) in changes {
            let was_inside = holding >= quorum;
            holding = if enters { holding + 1 } else { holding - 1 };
            if was_inside != (holding >= quorum) {
                result.edges.push(at);
            }
        }
        result.cancel_empty_runs();
        result
    }

    /// The set with every hole between two members filled if it is shorter than `size`.
    pub fn filled(&self, size: i128) -> Self {
        let is_filled = |run: usize| {
            !self.is_inside(run)
                && (1..self.edges.len()).contains(&run)
                && self.edges[run] - self.edges[run - 1] < size
        };
        let kept = (0..self.edges.len()).filter(|&run| !is_filled(run) && !is_filled(run + 1));
        Self { starts_inside: self.starts_inside, edges: kept.map(|run| self.edges[run]).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(runs: &Runs, value: i128) -> bool {
        runs.is_inside(runs.run_of(value))
    }

    #[test]
    fn operations_agree_with_membership_point_by_point() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut set = || {
            let mut edges: Vec<_> = (0..random.usize(0..7)).map(|_| random.i128(-9..9)).collect();
            edges.sort_unstable();
            let runs = Runs::from_edges(edges).unwrap();
            if random.bool() { runs.complement() } else { runs }
        };
        for round in 0..300 {
            let (a, b, factor) = (set(), set(), [1, -1, 2, -3][round % 4]);
            let [either, both] = [1, 2].map(|quorum| Runs::combine([&a, &b].into_iter(), quorum));
            let scaled = a.clone().preimage(factor, 2).unwrap();
            for x in -15..15 {
                assert_eq!(holds(&either, x), holds(&a, x) || holds(&b, x));
                assert_eq!(holds(&both, x), holds(&a, x) && holds(&b, x));
                assert_eq!(holds(&scaled, x), holds(&a, factor * x + 2));
            }
        }
    }

    #[test]
    fn only_short_inner_holes_are_filled() {
        let runs = Runs::from_edges([0, 2, 3, 5, 7, 8, 9, 10]).unwrap();
        assert_eq!(runs.filled(2).edges(), [0, 5, 7, 10]);
        assert_eq!(runs.filled(3).edges(), [0, 10]);
    }
}
