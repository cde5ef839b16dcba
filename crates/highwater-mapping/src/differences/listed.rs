//! Differences as a list of runs along the last dimension.

use std::rc::Rc;

use highwater_math::{Error, Interval, Polyhedron, Var, gcd};
use highwater_model::Budget;
use highwater_polyhedral::Result;
use highwater_replay::Row;

/// What it costs to evaluate one constraint of a polyhedron.
const CONSTRAINT_WORK: u64 = 30;

/// The points that start with `outer`, and end with `first`, `first + step`, ... up to `last`.
#[derive(Clone, Debug)]
pub struct Run {
    pub outer: Rc<[i128]>,
    pub first: i128,
    pub last: i128,
    pub step: i128,
}

/// Runs, which have a step of 1 unless they are the result of [`Listed::taken_to_zero`].
#[derive(Clone, Debug)]
pub struct Listed {
    pub runs: Rc<[Run]>,
}

impl Run {
    /// `row . d` as a constant, and a factor of the last coordinate.
    fn line(&self, row: &[i128]) -> Result<(i128, i128)> {
        let mut terms = self.outer.iter().zip(row);
        let constant = terms
            .try_fold(0_i128, |sum, (index, factor)| sum.checked_add(index.checked_mul(*factor)?));
        Ok((constant.ok_or(Error::Overflow)?, row.last().copied().unwrap_or(0)))
    }

    fn has(&self, index: i128) -> bool {
        (self.first..=self.last).contains(&index) && (index - self.first) % self.step == 0
    }

    /// Its points at which `constant + factor * x` is zero.
    fn roots(&self, (constant, factor): (i128, i128)) -> Option<Self> {
        if factor == 0 {
            return (constant == 0).then(|| self.clone());
        }
        let root = -constant / factor;
        (root * factor == -constant && self.has(root)).then(|| Self {
            first: root,
            last: root,
            ..self.clone()
        })
    }

    /// Its points at which that is a multiple of `modulus`. They recur with a fixed period.
    fn roots_modulo(&self, line: (i128, i128), modulus: i128) -> Result<Option<Self>> {
        let rise = value_at((0, line.1), self.step)?.rem_euclid(modulus);
        let step = value_at((0, self.step), modulus / gcd(rise, modulus))?;
        let (mut first, mut residue) =
            (self.first, value_at(line, self.first)?.rem_euclid(modulus));
        while residue != 0 {
            first += self.step;
            if first > self.last || first - self.first >= step {
                return Ok(None);
            }
            residue += if residue >= modulus - rise { rise - modulus } else { rise };
        }
        let last = self.last - (self.last - first) % step;
        Ok(Some(Self { outer: Rc::clone(&self.outer), first, last, step }))
    }
}

fn value_at((constant, factor): (i128, i128), index: i128) -> Result<i128> {
    Ok(factor
        .checked_mul(index)
        .and_then(|term| term.checked_add(constant))
        .ok_or(Error::Overflow)?)
}

impl Listed {
    pub fn of_rows(rows: &[Row]) -> Self {
        let run = |Row { first, length, .. }: &Row| {
            let (&start, outer) = first.split_last().unwrap_or((&0, &[]));
            let outer = outer.iter().map(|&index| index.into()).collect();
            Run { outer, first: start.into(), last: (start + length - 1).into(), step: 1 }
        };
        Self { runs: rows.iter().map(run).collect() }
    }

    /// The points of `pieces`, which lie within `radii` of zero.
    pub fn of_polyhedra(pieces: &[Polyhedron], radii: &[i128], budget: &Budget) -> Result<Self> {
        let (&radius, outer_radii) = radii.split_last().unwrap_or((&0, &[]));
        let width = |radius: i128| {
            u64::try_from(radius).map_or(u64::MAX, |radius| radius.saturating_mul(2) | 1)
        };
        let rows =
            outer_radii.iter().fold(1_u64, |rows, &radius| rows.saturating_mul(width(radius)));
        let constraints: usize = pieces.iter().map(|piece| piece.constraints().count() + 1).sum();
        budget.reserve(rows.saturating_mul(CONSTRAINT_WORK * constraints as u64))?;
        let mut runs = Vec::new();
        let mut point: Vec<_> = outer_radii.iter().map(|radius| -radius).chain([0]).collect();
        for _ in 0..rows {
            for piece in pieces.iter().filter(|piece| !piece.is_plainly_empty()) {
                add_runs(piece, &mut point, radius, &mut runs, budget)?;
            }
            for (index, radius) in point.iter_mut().zip(outer_radii).rev() {
                *index = if *index < *radius { *index + 1 } else { -radius };
                if *index > -radius {
                    break;
                }
            }
        }
        Ok(Self { runs: runs.into() })
    }

    /// The greatest value of `row . d`, and a point that has it.
    pub fn farthest(&self, row: &[i128]) -> Result<Option<(i128, Vec<i128>)>> {
        let mut best: Option<(i128, &Run, i128)> = None;
        for run in self.runs.iter() {
            let line = run.line(row)?;
            let end = if line.1 < 0 { run.first } else { run.last };
            let value = value_at(line, end)?;
            if best.is_none_or(|(greatest, ..)| value > greatest) {
                best = Some((value, run, end));
            }
        }
        Ok(best.map(|(value, run, end)| (value, [&run.outer[..], &[end]].concat())))
    }

    /// Those for which `row . d` is zero, or a multiple of `modulus` if there is one.
    pub fn taken_to_zero(&self, row: &[i128], modulus: Option<i128>) -> Result<Self> {
        let roots = |run: &Run| match modulus {
            Some(modulus) => run.roots_modulo(run.line(row)?, modulus),
            None => Ok(run.roots(run.line(row)?)),
        };
        Ok(Self {
            runs: self
                .runs
                .iter()
                .map(roots)
                .filter_map(Result::transpose)
                .collect::<Result<_>>()?,
        })
    }

    pub fn is_only_zero(&self) -> bool {
        self.runs
            .iter()
            .all(|run| (run.first, run.last) == (0, 0) && run.outer.iter().all(|&index| index == 0))
    }

    pub fn contains(&self, point: &[i128]) -> bool {
        let (&last, outer) = point.split_last().unwrap_or((&0, &[]));
        self.runs.iter().any(|run| *run.outer == *outer && run.has(last))
    }
}

/// Adds the runs of `piece` in the row of `point`, whose last coordinate it may change.
fn add_runs(
    piece: &Polyhedron,
    point: &mut [i128],
    radius: i128,
    runs: &mut Vec<Run>,
    budget: &Budget,
) -> Result<()> {
    let (at, mut reach, mut has_gaps) = (point.len() - 1, Interval::new(-radius, radius), false);
    point[at] = 0;
    for (form, range) in piece.constraints() {
        if form.uses_in_floor(Var(at)) {
            has_gaps = true;
            continue;
        }
        let (factor, constant) = (form.coefficient(Var(at)), form.evaluate(point)?);
        let room = range.plus(Interval::new(-constant, -constant));
        if factor != 0 {
            let Interval { low, high } = room.times(factor.signum());
            let low = low.map(|low| -(-low).div_euclid(factor.abs()));
            reach = reach
                .intersect(Interval { low, high: high.map(|high| high.div_euclid(factor.abs())) });
        } else if !room.contains(Interval::new(0, 0)) {
            return Ok(());
        }
    }
    let Some((first, last)) = reach.ends().filter(|(first, last)| first <= last) else {
        return Ok(());
    };
    let outer: Rc<[i128]> = point[..at].into();
    if !has_gaps {
        runs.push(Run { outer, first, last, step: 1 });
        return Ok(());
    }
    let points = u64::try_from(last - first + 1).unwrap_or(u64::MAX);
    budget.reserve(points.saturating_mul(CONSTRAINT_WORK * piece.constraints().count() as u64))?;
    for index in first..=last {
        point[at] = index;
        if piece.contains(point)? {
            match runs.last_mut().filter(|run| run.last + 1 == index && run.outer == outer) {
                Some(run) => run.last = index,
                None => {
                    runs.push(Run { outer: Rc::clone(&outer), first: index, last: index, step: 1 })
                }
            }
        }
    }
    Ok(())
}
