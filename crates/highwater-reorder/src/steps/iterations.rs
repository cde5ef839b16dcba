//! The steps that change when a loop's iterations run.

use highwater_math::{Affine, Interval, Matrix};
use highwater_model::Refusal;
use highwater_model::affine::Condition;

use super::{inward, unfit};
use crate::Program;
use crate::tree::{self, Loop, Node};

/// Unrolling may leave a loop with at most this many statements.
const MAX_COPIES: i128 = 1024;

impl Program<'_> {
    pub(super) fn interchange(&mut self, first: &str, second: &str) -> Result<(), Refusal> {
        let (outer, inner) = self.nested_pair(first, second)?;
        self.require_band(&outer, inner.len() - outer.len() + 1)?;
        self.retime(&outer, |times| {
            times.swap(outer.len() - 1, inner.len() - 1);
            Ok(())
        })?;
        let mut moving = Loop::default();
        for path in [&outer, &inner, &outer] {
            let own = self.loop_mut(path)?;
            std::mem::swap(&mut own.label, &mut moving.label);
            std::mem::swap(&mut own.stride, &mut moving.stride);
            std::mem::swap(&mut own.parallel, &mut moving.parallel);
            std::mem::swap(&mut own.directive, &mut moving.directive);
        }
        Ok(())
    }

    pub(super) fn skew(&mut self, first: &str, second: &str, factor: i128) -> Result<(), Refusal> {
        let (outer, inner) = self.nested_pair(first, second)?;
        let (from, to) = (outer.len() - 1, inner.len() - 1);
        self.retime(&inner, |times| {
            times[to].plus_times(&times[from], factor).map(|time| times[to] = time)
        })
    }

    pub(super) fn unimodular(&mut self, path: &[usize], rows: &[Vec<i128>]) -> Result<(), Refusal> {
        let matrix =
            Matrix::from_rows(rows.len(), rows).map_err(|_| unfit("the matrix is not square"))?;
        if matrix.inverse()?.is_none() {
            return Err(unfit("the matrix's determinant is not 1 or -1"));
        }
        self.require_band(path, rows.len())?;
        let band = path.len() - 1..path.len() - 1 + rows.len();
        self.retime(path, |times| {
            let old = times[band.clone()].to_vec();
            for (time, row) in times[band.clone()].iter_mut().zip(rows) {
                *time =
                    old.iter().zip(row).try_fold(Affine::default(), |sum, (own, &factor)| {
                        sum.plus_times(own, factor)
                    })?;
            }
            Ok(())
        })?;
        for level in (0..rows.len()).filter(|_| rows.len() > 1) {
            self.loop_mut(&inward(path, level))?.stride = 1;
        }
        Ok(())
    }

    pub(super) fn shift(&mut self, name: &str, amounts: &[i128]) -> Result<(), Refusal> {
        let (paths, first): (Vec<_>, _) = match self.find_statement(name) {
            Some(statement) => {
                let own = tree::leaves(&self.tree, &[])
                    .into_iter()
                    .filter(|(_, leaf)| leaf.statement == statement);
                (own.map(|(path, _)| path).collect(), 0)
            }
            None => self.find_loop(name).map(|path| (vec![path.clone()], path.len() - 1))?,
        };
        let mut deepest = 0;
        for path in paths {
            self.retime(&path, |times| {
                deepest = deepest.max(times.len() - first);
                for (time, &amount) in times[first..].iter_mut().zip(amounts) {
                    *time = time.clone().offset(amount)?;
                }
                Ok(())
            })?;
        }
        if deepest < amounts.len() {
            Err(unfit("there are more amounts than loops"))
        } else {
            Ok(())
        }
    }

    pub(super) fn scale(&mut self, path: &[usize], factors: &[i128]) -> Result<(), Refusal> {
        if factors.iter().any(|&factor| factor < 1) {
            return Err(unfit("a factor must be at least 1"));
        }
        let first = path.len() - 1;
        self.retime(path, |times| {
            let mut each = times[first..].iter_mut().zip(factors);
            each.try_for_each(|(time, &factor)| time.times(factor).map(|scaled| *time = scaled))
        })?;
        let paths = tree::loops(&self.tree).into_iter().map(|(own, _)| own);
        for own in paths.filter(|own| own.starts_with(path)).collect::<Vec<_>>() {
            let stride =
                self.span_of(&own, factors.get(own.len() - 1 - first).copied().unwrap_or(1))?;
            self.loop_mut(&own)?.stride = stride;
        }
        Ok(())
    }

    pub(super) fn pipeline(&mut self, path: &[usize], delays: &[i128]) -> Result<(), Refusal> {
        let (parts, stride) = self.loop_mut(path).map(|own| (own.children.len(), own.stride))?;
        if parts != delays.len() {
            return Err(unfit(&format!(
                "the loop's body has {parts} parts, and each needs a delay"
            )));
        }
        let level = path.len() - 1;
        for (position, delay) in delays.iter().enumerate() {
            let by = Affine::constant(*delay).times(stride)?;
            self.retime(&[path, &[position]].concat(), |times| {
                times[level].plus(&by).map(|time| times[level] = time)
            })?;
        }
        Ok(())
    }

    /// The times of the loop at `path`, if they have bounds that are numbers.
    fn extent(&self, path: &[usize]) -> Result<(i128, i128), Refusal> {
        let mut all = None;
        for (_, leaf) in tree::leaves(&self.tree, path) {
            all = self
                .runs(leaf)?
                .range(&leaf.times[path.len() - 1])?
                .into_iter()
                .chain(all)
                .reduce(Interval::hull);
        }
        let ends = all.unwrap_or(Interval::new(0, 0)).ends().filter(|_| self.parameters.is_empty());
        ends.ok_or_else(|| unfit("the loop's bounds need the values of the sizes"))
    }

    pub(super) fn coalesce(&mut self, first: &str, second: &str) -> Result<(), Refusal> {
        let (outer, inner) = self.nested_pair(first, second)?;
        self.require_band(&outer, inner.len() - outer.len() + 1)?;
        for levels in (0..inner.len() - outer.len()).rev() {
            let (path, level) = (inward(&outer, levels), outer.len() - 1 + levels);
            let ((start, _), (low, high)) = (self.extent(&path)?, self.extent(&inward(&path, 1))?);
            self.retime(&path, |times| {
                let within = times.remove(level + 1).offset(-low)?;
                within
                    .plus_times(&times[level].clone().offset(-start)?, high - low + 1)
                    .map(|time| times[level] = time)
            })?;
            let own = self.loop_mut(&path)?;
            if let Some(Node::Loop(merged)) = own.children.pop() {
                (own.children, own.stride) = (merged.children, 1);
                crate::pragmas::merge(&mut own.pragmas[1], merged.pragmas[1].clone());
            }
        }
        Ok(())
    }

    /// The length in time of `iterations` of the loop at `path`.
    fn span_of(&mut self, path: &[usize], iterations: i128) -> Result<i128, Refusal> {
        if iterations < 1 {
            return Err(unfit("a size must be at least 1"));
        }
        Ok(iterations
            .checked_mul(self.loop_mut(path)?.stride)
            .ok_or(highwater_math::Error::Overflow)?)
    }

    pub(super) fn tile(&mut self, path: &[usize], sizes: &[i128]) -> Result<(), Refusal> {
        self.require_band(path, sizes.len())?;
        let lengths =
            sizes.iter().enumerate().map(|(level, &size)| self.span_of(&inward(path, level), size));
        let (lengths, first) = (lengths.collect::<Result<Vec<_>, _>>()?, path.len() - 1);
        self.retime(path, |times| {
            let starts = times[first..]
                .iter()
                .zip(&lengths)
                .map(|(time, &length)| time.floor_div(length)?.times(length));
            let starts = starts.collect::<highwater_math::Result<Vec<_>>>()?;
            times.splice(first..first, starts);
            Ok(())
        })?;
        let span = self.loop_mut(path)?.span;
        let (list, position) = self.siblings(path)?;
        let points = list.remove(position);
        let around = |inner: Node, &stride: &i128| {
            Node::Loop(Loop { span, stride, ..Loop::around(vec![inner]) })
        };
        list.insert(position, lengths.iter().rev().fold(points, around));
        Ok(())
    }

    pub(super) fn unroll(
        &mut self,
        path: &[usize],
        factor: Option<i128>,
        jams: bool,
    ) -> Result<(), Refusal> {
        let (level, stride) = (path.len() - 1, self.loop_mut(path)?.stride);
        let (origin, copies) = match factor {
            Some(factor) => (0, factor),
            None => self.extent(path).map(|(low, high)| (low, (high - low) / stride + 1))?,
        };
        let length = self.span_of(path, copies)?;
        if copies.saturating_mul(tree::leaves(&self.tree, path).len() as i128) > MAX_COPIES {
            return Err(unfit(&format!("the loop would have more than {MAX_COPIES} statements")));
        }
        let innermost =
            if jams { inward(path, self.loop_mut(path)?.band_depth() - 1) } else { path.to_vec() };
        if jams && innermost == path {
            self.require_band(path, 2)?;
        }
        let own = self.loop_mut(&innermost)?;
        let body = std::mem::take(&mut own.children);
        for (copy, mut node) in
            (0..copies).flat_map(|copy| body.iter().map(move |node| (copy, node.clone())))
        {
            node.try_each_leaf(|leaf| {
                let time = leaf.times[level].clone().offset(-origin)?;
                let place = if factor.is_some() { time.modulo(length)? } else { time.clone() };
                let is_own = Condition::Zero(place.floor_div(stride)?.offset(-copy)?);
                leaf.guard = leaf.guard.clone().and(is_own);
                leaf.times[level] = if factor.is_some() {
                    time.floor_div(length)?.times(length)?
                } else {
                    Affine::default()
                };
                highwater_math::Result::Ok(())
            })?;
            own.children.push(node);
        }
        self.loop_mut(path)?.stride = length;
        if factor.is_none() {
            self.retime(path, |times| {
                times.remove(level);
                Ok(())
            })?;
            let body = std::mem::take(&mut self.loop_mut(path)?.children);
            let (list, position) = self.siblings(path)?;
            list.splice(position..=position, body);
        }
        Ok(())
    }
}
