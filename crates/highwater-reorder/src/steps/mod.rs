//! The transformations that a user can name.

mod data;
mod iterations;
mod structure;
mod syntax;

use highwater_model::{Refusal, Span};

use crate::Program;
use crate::program::refusal;
use crate::tree::{self, Loop, Node, Path};

/// One transformation. Loops go by their labels or as `L1`, `L2`, ... as they stand when it is
/// applied, and statements by their labels or as `S1`, `S2`, ... as they were written.
///
/// It is written as its name followed by its fields, such as `skew L2 L1 2` or `tile L1 16,16`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Swaps two loops of a perfect nest.
    Interchange(String, String),
    /// Runs a loop backwards.
    Reverse(String),
    /// Adds a multiple of the outer of two loops to the inner.
    Skew(String, String, i128),
    /// Applies a matrix, given by its rows, to the perfect nest that starts at a loop.
    Unimodular(String, Vec<Vec<i128>>),
    /// Delays a loop and those in it, or a statement in each loop around it, outermost first.
    Shift(String, Vec<i128>),
    /// Spreads the iterations of a loop and of those in it, so that a fusion can match two rates.
    Scale(String, Vec<i128>),
    /// Merges two sibling loops, to a depth or as far as they are alike.
    Fuse(String, String, Option<usize>),
    /// Splits a nest between all its parts, or just before the part that holds a loop or statement.
    Distribute(String, Option<String>),
    /// Splits off a number of a loop's first iterations, or of its last if that is negative.
    Peel(String, i128),
    /// Moves a statement into the loop beside it, or all the statements beside a loop into it.
    Sink(String),
    /// Makes one loop of two that are perfectly nested.
    Coalesce(String, String),
    /// Splits a loop into strips of some iterations.
    StripMine(String, i128),
    /// Tiles the perfect nest that starts at a loop.
    Tile(String, Vec<i128>),
    /// Repeats a loop's body a number of times, or for every iteration.
    Unroll(String, Option<i128>),
    /// Unrolls the outer loop of a perfect nest, and fuses the copies of the inner ones.
    UnrollAndJam(String, i128),
    /// Delays each part of a loop's body by a number of iterations.
    Pipeline(String, Vec<i128>),
    /// Gives each iteration of a loop its own copy of a variable.
    Privatize(String, String),
    /// The same, with all the copies in one array.
    Expand(String, String),
    /// Gives each separate use of a temporary a variable of its own.
    Rename(String),
    /// Lengthens the last dimensions of a temporary.
    Pad(String, Vec<i128>),
    /// Gives a temporary one dimension.
    Linearize(String),
    /// Marks a loop as parallel, for OpenMP.
    Parallel(String),
    /// Gives the statements the times of a relation in isl's notation.
    Schedule(String),
}

impl Program<'_> {
    /// Applies `step`, unless it does not fit or is illegal. The program is then as it was.
    pub fn apply(&mut self, step: &Step) -> Result<(), Refusal> {
        self.context.renew_work();
        let mut changed = self.clone();
        changed.apply_unchecked(step).map_err(|mut refusal| {
            refusal.diagnostic.message =
                format!("`{step}` cannot be applied: {}", refusal.diagnostic.message);
            refusal
        })?;
        if let Some(broken) = changed.violation()? {
            return Err(refusal(
                format!("`{step}` is illegal. It breaks {}", broken.message),
                broken.span,
            ));
        }
        *self = changed;
        Ok(())
    }

    /// Applies `step` whether it is legal or not.
    pub fn apply_unchecked(&mut self, step: &Step) -> Result<(), Refusal> {
        match step {
            Step::Interchange(first, second) => self.interchange(first, second),
            Step::Reverse(name) => self.unimodular(&self.find_loop(name)?, &[vec![-1]]),
            Step::Skew(first, second, factor) => self.skew(first, second, *factor),
            Step::Unimodular(name, rows) => self.unimodular(&self.find_loop(name)?, rows),
            Step::Shift(name, amounts) => self.shift(name, amounts),
            Step::Scale(name, factors) => self.scale(&self.find_loop(name)?, factors),
            Step::Fuse(first, second, depth) => self.fuse(first, second, *depth),
            Step::Distribute(name, before) => {
                self.distribute(&self.find_loop(name)?, before.as_deref())
            }
            Step::Peel(name, count) => self.peel(&self.find_loop(name)?, *count),
            Step::Sink(name) => self.sink(name),
            Step::Coalesce(first, second) => self.coalesce(first, second),
            Step::StripMine(name, size) => self.tile(&self.find_loop(name)?, &[*size]),
            Step::Tile(name, sizes) => self.tile(&self.find_loop(name)?, sizes),
            Step::Unroll(name, factor) => self.unroll(&self.find_loop(name)?, *factor, false),
            Step::UnrollAndJam(name, factor) => {
                self.unroll(&self.find_loop(name)?, Some(*factor), true)
            }
            Step::Pipeline(name, delays) => self.pipeline(&self.find_loop(name)?, delays),
            Step::Privatize(variable, name) => {
                self.privatize(self.find_variable(variable)?, &self.find_loop(name)?).map(drop)
            }
            Step::Expand(variable, name) => {
                let own = self.privatize(self.find_variable(variable)?, &self.find_loop(name)?)?;
                self.expanded.insert(own);
                Ok(())
            }
            Step::Rename(variable) => self.rename(self.find_variable(variable)?).map(drop),
            Step::Pad(variable, amounts) => self.pad(self.find_variable(variable)?, amounts),
            Step::Linearize(variable) => self.linearize(self.find_variable(variable)?),
            Step::Parallel(name) => self.mark_parallel(&self.find_loop(name)?),
            Step::Schedule(text) => Ok(self.reschedule(&self.parse_schedule(text)?)?),
        }
    }

    fn loop_mut(&mut self, path: &[usize]) -> Result<&mut Loop, Refusal> {
        tree::loop_at_mut(&mut self.tree, path).ok_or_else(|| unfit("there is no such loop"))
    }

    fn siblings(&mut self, path: &[usize]) -> Result<(&mut Vec<Node>, usize), Refusal> {
        tree::siblings(&mut self.tree, path).ok_or_else(|| unfit("there is no such loop"))
    }

    /// Lets `change` edit the times of each leaf at or below `path`.
    fn retime(
        &mut self,
        path: &[usize],
        mut change: impl FnMut(&mut Vec<highwater_math::Affine>) -> highwater_math::Result<()>,
    ) -> Result<(), Refusal> {
        let (list, position) = self.siblings(path)?;
        Ok(list[position].try_each_leaf(|leaf| change(&mut leaf.times))?)
    }

    /// The paths of two loops of which one is in the other, the outer first.
    fn nested_pair(&self, first: &str, second: &str) -> Result<(Path, Path), Refusal> {
        let (own, other) = (self.find_loop(first)?, self.find_loop(second)?);
        let (outer, inner) = if own < other { (own, other) } else { (other, own) };
        if inner.len() > outer.len() && inner.starts_with(&outer) {
            Ok((outer, inner))
        } else {
            Err(unfit("neither loop is inside the other"))
        }
    }

    fn require_band(&mut self, path: &[usize], depth: usize) -> Result<(), Refusal> {
        let own = self.loop_mut(path)?;
        if (1..=own.band_depth()).contains(&depth) {
            return Ok(());
        }
        Err(refusal(format!("no {depth} loops are perfectly nested from here"), own.span)
            .with_help("`distribute` or `sink` the statements between them first"))
    }
}

/// The step does not fit the loops.
fn unfit(why: &str) -> Refusal {
    refusal(why, Span::default())
}

/// The path of the loop `levels` below `path` in a perfect nest.
fn inward(path: &[usize], levels: usize) -> Path {
    [path, &vec![0; levels]].concat()
}
