//! The true peaks of a sample, straight from the definition.
//!
//! A value is live from after the operation that writes it until the operation that last reads
//! it. One that is read before any write is live from the start, or from that read in a stream.
//! The last one written to an element that the caller sees is live to the end, except in a stream.

use std::collections::BTreeMap;

use super::Sample;
use super::run::{Data, Touch, trace};
use super::tree::{Declaration, Home, Part, Parts, Term, Test};
use crate::{Range, Truth};

/// The chances with which tests on data hold, one for each run of a sample that has any.
const CHANCES: [f32; 6] = [0.0, 1.0, 0.5, 0.5, 0.1, 0.9];

impl Sample {
    /// The peaks, by brute force. Where data matter, they are those of a few random runs.
    pub fn truth(&self) -> Truth {
        let runs = if self.depends_on_data() { CHANCES.len() } else { 1 };
        let run = |(seed, &chance): (u64, &f32)| {
            trace(&self.body, Data::Random(fastrand::Rng::with_seed(seed), chance))
        };
        let truths = (0..).zip(&CHANCES[..runs]).filter_map(run).map(|run| self.peaks(&run));
        truths.reduce(merge).unwrap_or_default()
    }

    /// Whether a branch or a subscript depends on data.
    pub fn depends_on_data(&self) -> bool {
        let mut found = false;
        self.body.clone().each_part(&mut |part| {
            found |= match part {
                Part::Test(test) => matches!(test, Test::Data(_)),
                Part::Index(index) => index.terms.iter().any(|t| matches!(t.1, Term::Lookup(..))),
                _ => false,
            };
        });
        found
    }

    fn peaks(&self, touches: &[Touch]) -> Truth {
        let mut histories: BTreeMap<_, Vec<&Touch>> = BTreeMap::new();
        for touch in touches {
            histories.entry((touch.variable, &touch.element)).or_default().push(touch);
        }
        let end = touches.last().map_or(0, |touch| touch.time) + 1;
        let mut changes = vec![vec![0_i64; end + 1]; self.variables.len()];
        for (&(variable, _), history) in &histories {
            for (from, until) in lives(&self.variables[variable], history, end) {
                changes[variable][from] += 1;
                changes[variable][until] -= 1;
            }
        }
        let peak = |weight: &dyn Fn(usize) -> i64| {
            let (mut live, mut peak) = (0, 0);
            for time in 0..end {
                live += changes.iter().enumerate().map(|(v, of)| weight(v) * of[time]).sum::<i64>();
                peak = peak.max(live);
            }
            Range::only(peak.unsigned_abs().into())
        };
        let own_peak = |(index, variable): (usize, &Declaration)| {
            (variable.name.to_string(), peak(&|other| i64::from(other == index)))
        };
        Truth {
            elements: peak(&|_| 1),
            bytes: peak(&|variable| self.variables[variable].ty.bytes().into()),
            variables: self.variables.iter().enumerate().map(own_peak).collect(),
            footprint: histories.len() as u128,
        }
    }
}

/// The spans of time, each with its end left out, in which one element holds a live value.
fn lives(variable: &Declaration, history: &[&Touch], end: usize) -> Vec<(usize, usize)> {
    let mut lives = Vec::new();
    let mut written = false;
    for touch in history {
        if touch.writes {
            written = true;
            lives.push((touch.time, touch.time));
        } else if let Some((_, until)) = lives.last_mut() {
            *until = touch.time;
        } else {
            lives.push((if variable.streamed { touch.time } else { 0 }, touch.time));
        }
    }
    let is_kept = variable.home != Home::Local && !variable.temporary && !variable.streamed;
    if let Some((_, until)) = lives.last_mut().filter(|_| written && is_kept) {
        *until = end;
    }
    lives
}

fn merge(mut all: Truth, run: Truth) -> Truth {
    all.elements = all.elements.hull(run.elements);
    all.bytes = all.bytes.hull(run.bytes);
    all.footprint = all.footprint.max(run.footprint);
    for (known, new) in all.variables.values_mut().zip(run.variables.into_values()) {
        *known = known.hull(new);
    }
    all
}
