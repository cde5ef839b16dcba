//! The computation step: the greatest prefix sum of weighted events, in the order of the loops.
//!
//! A stretch of a run is summarised by its sum and its greatest prefix, and two summaries combine
//! into one. A loop is therefore cut into segments, each of which is evaluated once:
//!
//! 1. Name the offset from the segment's start with a new symbol, and evaluate the loop's body at
//!    that symbolic position. Each comparison is decided for the offset 0, and the [`Region`]
//!    notes how far it holds. That is the segment's length.
//! 2. Repeat the body's summary over that length in closed form.
//! 3. If a rounding cut the segment short, the pattern has a period. From then on a step of the
//!    symbol is a whole period, which is itself folded as a short loop.
//!
//! Inner segments may start and end at positions that move with outer symbols, as they do under a
//! parametric condition. So the work depends on the number of segments, and not on their lengths.

mod region;
mod summary;
mod tree;

use std::collections::HashMap;

use highwater_math::{Affine, Allowance, Atom, Result};
use region::{Position, Region, narrow};
use summary::Summary;
pub(crate) use tree::Event;
use tree::{Loop, Node};

use crate::shape::{Formula, Leaf};

/// The sum of all events, and the greatest sum after any operation or before the first.
pub(crate) struct Heights {
    pub last: i128,
    pub peak: i128,
}

/// Folds `events`, which are in the order of the text.
pub(crate) fn heights(events: &[Event], allowance: &mut Allowance) -> Result<Heights> {
    let mut fold =
        Fold { region: Region::default(), iterators: Vec::new(), rows: HashMap::new(), allowance };
    fold.body(&tree::build(events, 0))?.into_heights()
}

/// The sum of `events`, which all have positive weights.
pub(crate) fn count(events: &[Event], allowance: &mut Allowance) -> Result<u128> {
    Ok(heights(events, allowance)?.last.unsigned_abs())
}

struct Fold<'b> {
    region: Region,
    iterators: Vec<Position>,
    /// The summaries of loops that see outer iterators only through the truth of a few leaves.
    rows: HashMap<(*const (), u128), Summary>,
    allowance: &'b mut Allowance,
}

impl Fold<'_> {
    fn body(&mut self, nodes: &[Node<'_>]) -> Result<Summary> {
        let mut summary = Summary::default();
        for node in nodes {
            match node {
                Node::Loop(inner) => summary.append(&self.whole_loop(inner)?, self.allowance)?,
                Node::Operation(events) => {
                    let mut change = 0;
                    for event in *events {
                        change += if self.holds(&event.condition)? { event.weight } else { 0 };
                    }
                    summary.step(change, self.allowance)?;
                }
            }
        }
        Ok(summary)
    }

    fn whole_loop(&mut self, inner: &Loop<'_>) -> Result<Summary> {
        let first = Position::fixed(narrow(inner.level.first)?);
        let count = Position::fixed(narrow(inner.level.last)?).plus(&first, -1)?.offset(1)?;
        let Some(switches) = &inner.switches else { return self.stretch(inner, first, count) };
        let mut key = (std::ptr::from_ref(inner).cast(), 0);
        for leaf in switches {
            key.1 = key.1 << 1 | u128::from(self.leaf_holds(leaf)?);
        }
        if let Some(known) = self.rows.get(&key) {
            return Ok(known.clone());
        }
        let summary = self.stretch(inner, first, count)?;
        self.rows.insert(key, summary.clone());
        Ok(summary)
    }

    /// The `left` iterations from `start` on.
    fn stretch(
        &mut self,
        inner: &Loop<'_>,
        mut start: Position,
        mut left: Position,
    ) -> Result<Summary> {
        let (mut summary, mut period) = (Summary::default(), 1);
        while self.region.decide(left.offset(-1)?)? {
            self.allowance.spend(2)?;
            if left.value < period {
                period = 1;
            }
            let symbol = if left == Position::fixed(1) { None } else { self.region.open() };
            let Some(symbol) = symbol else {
                summary.append(&self.iteration(inner, start)?, self.allowance)?;
                (start, left) = (start.offset(1)?, left.offset(-1)?);
                continue;
            };
            let step = Position::symbol(symbol);
            self.region.require(left.plus(&step.offset(1)?, -period)?);
            let here = start.plus(&step, period)?;
            let block = match period {
                1 => self.iteration(inner, here)?,
                _ => self.stretch(inner, here, Position::fixed(period))?,
            };
            block.keep_monotone(symbol, &mut self.region, self.allowance)?;
            let (last, cycle) = self.region.close()?;
            summary.append(&block.repeated(symbol, &last, self.allowance)?, self.allowance)?;
            let blocks = last.offset(1)?;
            (start, left) = (start.plus(&blocks, period)?, left.plus(&blocks, -period)?);
            period = period
                .checked_mul(cycle)
                .filter(|&longer| longer <= left.value / 2)
                .unwrap_or(period);
        }
        Ok(summary)
    }

    fn iteration(&mut self, inner: &Loop<'_>, position: Position) -> Result<Summary> {
        self.iterators.push(position);
        let summary = self.body(&inner.body);
        self.iterators.pop();
        summary
    }

    fn holds(&mut self, formula: &Formula) -> Result<bool> {
        let (parts, conjunction) = match formula {
            Formula::Within(leaf) => return self.leaf_holds(leaf),
            Formula::All(parts) => (parts, true),
            Formula::Any(parts) => (parts, false),
        };
        for part in parts {
            if self.holds(part)? != conjunction {
                return Ok(!conjunction);
            }
        }
        Ok(conjunction)
    }

    /// Decides a leaf, and confines the region to the run that its form is in.
    fn leaf_holds(&mut self, leaf: &Leaf) -> Result<bool> {
        self.allowance.spend(1)?;
        let position = self.position(&leaf.form)?;
        let (run, edges) = (leaf.runs.run_of(position.value.into()), leaf.runs.edges());
        let first = run.checked_sub(1).map(|before| edges[before]);
        self.region.confine(&position, first, edges.get(run).map(|next| next - 1))?;
        Ok(leaf.runs.is_inside(run))
    }

    fn position(&mut self, form: &Affine) -> Result<Position> {
        let mut sum = Position::fixed(narrow(form.constant_term())?);
        for (atom, factor) in form.terms() {
            let factor = narrow(*factor)?;
            sum = match atom {
                Atom::Var(var) => {
                    let iterator = self.iterators.get(var.0);
                    sum.plus(iterator.ok_or(highwater_math::Error::Undefined)?, factor)?
                }
                Atom::Floor(floor) => {
                    let numerator = self.position(floor.numerator())?;
                    sum.plus(&self.region.floor(numerator, narrow(floor.denominator())?)?, factor)?
                }
            };
        }
        Ok(sum)
    }
}
