//! Kernels after the template of Kritikakou et al. (2016) and its reductions.
//!
//! Each array is written where a condition holds, and read at constant distances where it held.

use fastrand::Rng;
use highwater_model::BinaryOp::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};

use super::Dice;
use crate::Sample;
use crate::sample::tree::{Declaration, Home, Index, Node, Parts, Reference, Term, Test};

pub(super) fn attempt(random: &mut Rng) -> Option<Sample> {
    let rank = random.pick(&[1, 1, 2, 2, 2, 2, 3]);
    let sizes = [30..=200, 8..=28, 5..=11][rank - 1].clone();
    let axis = |_| {
        let stride = if random.percent(12) { random.i64(2..=3) } else { 1 };
        Axis { size: random.i64(sizes.clone()), stride, descends: random.percent(8) }
    };
    let axes = (0..rank).map(axis).collect();
    let mut maker = Maker { random, axes, reach: vec![0; rank] };
    let (mut variables, mut first, mut second) = (Vec::new(), Vec::new(), Vec::new());
    for (variable, name) in ('A'..).take(maker.random.pick(&[1, 1, 1, 2])).enumerate() {
        variables.push(Declaration::new(name, maker.random.element_type(), rank, Home::Local));
        let (write, reads) = maker.array(variable);
        if maker.random.percent(15) {
            first.push(write);
            second.extend(reads);
        } else {
            let position = first.len() + maker.random.usize(0..=reads.len());
            first.extend(reads);
            first.insert(position, write);
        }
    }
    let nests = [first, second].into_iter().filter(|body| !body.is_empty());
    let mut body: Vec<_> = nests.flat_map(|body| maker.nest(body)).collect();
    if rank < 3 && maker.random.percent(12) {
        // An outer loop that no subscript uses overwrites the arrays.
        body.substitute(&|depth| Index::iterator(depth + 1));
        let end = maker.random.i64(2..=4).into();
        body = vec![Node::Loop { start: 0.into(), end, step: 1, body }];
    }
    Sample::fitted(variables, body)
}

/// A loop whose writes take the iterator values `0, stride, .. (size - 1) * stride`.
#[derive(Clone, Copy)]
struct Axis {
    size: i64,
    stride: i64,
    descends: bool,
}

impl Axis {
    fn last(self) -> i64 {
        (self.size - 1) * self.stride
    }

    fn step(self) -> i64 {
        if self.descends { -self.stride } else { self.stride }
    }
}

struct Maker<'r> {
    random: &'r mut Rng,
    axes: Vec<Axis>,
    /// For each loop, how many iterations the reads go on after the writes.
    reach: Vec<i64>,
}

impl Maker<'_> {
    fn nest(&self, body: Vec<Node>) -> Vec<Node> {
        self.axes.iter().zip(&self.reach).rev().fold(body, |body, (axis, reach)| {
            let start = if axis.descends { axis.last() } else { 0 };
            let end = start + (axis.size + reach) * axis.step();
            vec![Node::Loop { start: start.into(), end: end.into(), step: axis.step(), body }]
        })
    }

    /// The write of one array, and its reads.
    fn array(&mut self, variable: usize) -> (Node, Vec<Node>) {
        let inside = self
            .axes
            .iter()
            .enumerate()
            .map(|(depth, axis)| between(Index::iterator(depth), 0.into(), axis.last().into()));
        let inside: Vec<_> = inside.collect();
        let holes = self.random.percent(92).then(|| self.condition(2));
        let written = inside.into_iter().chain(holes).reduce(Test::and);
        let place = Reference { variable, subscripts: self.subscripts() };
        let count = self.random.pick(&[1, 1, 1, 2, 2, 3]);
        let reads = (0..count).map(|_| self.read(&place, written.clone())).collect();
        let write = Node::Operation { target: Some(place), compound: false, operands: Vec::new() };
        (guarded(written, write), reads)
    }

    fn subscripts(&mut self) -> Vec<Index> {
        let rank = self.axes.len();
        let mut subscripts: Vec<_> = (0..rank).map(Index::iterator).collect();
        let (one, other) = (self.random.usize(0..rank), self.random.usize(0..rank));
        match self.random.u32(0..10) {
            0 => subscripts[one] = Index::iterator(one).times(self.random.pick(&[2, 3, -1])),
            1 => subscripts.swap(one, other),
            2 if one != other => {
                subscripts[one] = Index::iterator(one).plus(Index::iterator(other))
            }
            _ => {}
        }
        subscripts
    }

    fn read(&mut self, place: &Reference, written: Option<Test>) -> Node {
        let mut distances = Vec::new();
        for axis in &self.axes {
            let is_ordered = distances.iter().any(|&distance| distance > 0);
            let least = if is_ordered && self.random.percent(20) { -2 } else { 0 };
            distances.push(self.random.i64(least..=(axis.size / 4).max(2)));
        }
        if distances.iter().all(|&distance| distance == 0) {
            distances.fill(1);
        }
        for (reach, &distance) in self.reach.iter_mut().zip(&distances) {
            *reach = distance.max(*reach);
        }
        let narrower = self.random.percent(15).then(|| self.condition(0));
        let operands = vec![place.clone()];
        let read = Node::Operation { target: None, compound: false, operands };
        let mut read = vec![guarded(written.into_iter().chain(narrower).reduce(Test::and), read)];
        read.substitute(&|depth| {
            Index::iterator(depth).plus(-distances[depth] * self.axes[depth].step())
        });
        read.remove(0)
    }

    fn condition(&mut self, levels: u32) -> Test {
        if levels > 0 && self.random.percent(60) {
            let (left, right) = (self.condition(levels - 1), self.condition(levels - 1));
            return if self.random.percent(60) { left.or(right) } else { left.and(right) };
        }
        let rank = self.axes.len();
        let depth = self.random.usize(0..rank);
        if rank > 1 && self.random.percent(35) {
            let other = (depth + self.random.usize(1..rank)) % rank;
            return self.parametric(depth, other);
        }
        self.enumerative(depth)
    }

    /// A condition on one iterator.
    fn enumerative(&mut self, depth: usize) -> Test {
        let (iterator, last) = (Index::iterator(depth), self.axes[depth].last());
        let (one, other) = (self.random.i64(0..=last), self.random.i64(0..=last));
        match self.random.u32(0..8) {
            0..=2 => between(iterator, one.min(other).into(), one.max(other).into()),
            3 => Test::Compare(iterator, self.random.pick(&[Equal, NotEqual]), one.into()),
            4 | 5 => Test::Compare(iterator, self.random.pick(&[Less, Greater]), one.into()),
            _ => {
                let period = self.random.i64(2..=6);
                let (phase, op) = (self.random.i64(1..period), self.random.pick(&[Equal, Less]));
                Test::Compare(Term::Remainder(iterator, period).into(), op, phase.into())
            }
        }
    }

    /// A condition that ties one iterator to a multiple of another.
    fn parametric(&mut self, depth: usize, other: usize) -> Test {
        let (iterator, factor) = (Index::iterator(depth), self.random.pick(&[1, 1, 2, 3, 4, -1]));
        let offset = self.random.i64(-2..=2) + if factor < 0 { self.axes[other].last() } else { 0 };
        let line = Index::iterator(other).times(factor).plus(offset);
        match self.random.u32(0..6) {
            0 => Test::Compare(iterator, Equal, line),
            1 => Test::Compare(iterator, NotEqual, line),
            2 | 3 => between(iterator, line.clone(), line.plus(self.random.i64(1..=4))),
            _ => Test::Compare(iterator, self.random.pick(&[LessEqual, Greater]), line),
        }
    }
}

fn between(value: Index, least: Index, greatest: Index) -> Test {
    Test::Compare(value.clone(), GreaterEqual, least).and(Test::Compare(value, LessEqual, greatest))
}

fn guarded(test: Option<Test>, node: Node) -> Node {
    match test {
        Some(test) => Node::If { test, then: vec![node], otherwise: Vec::new() },
        None => node,
    }
}
