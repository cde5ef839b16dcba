//! Kernels of any shape.

use fastrand::Rng;
use highwater_model::BinaryOp::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};

use super::Dice;
use crate::Sample;
use crate::sample::tree::{Declaration, ElementType, Home, Index, Node, Reference, Term, Test};

const MAX_DEPTH: usize = 3;

pub(super) fn attempt(random: &mut Rng, uses_data: bool) -> Option<Sample> {
    let count = random.usize(1..=4);
    let variables = ('A'..).take(count).map(|name| declaration(random, name)).collect();
    let (size, oddness) = (random.i64(3..=12), random.pick(&[0, 5, 15, 30]));
    let mut maker = Maker { random, variables, size, oddness, uses_data, depth: 0 };
    let mut body = Vec::new();
    for variable in 0..count {
        if maker.variables[variable].home == Home::Local && maker.random.percent(50) {
            body.push(maker.initialisation(variable));
        }
    }
    for _ in 0..maker.random.usize(1..=3) {
        body.push(if maker.random.percent(90) { maker.nest() } else { maker.operation() });
    }
    Sample::fitted(maker.variables, body)
}

fn declaration(random: &mut Rng, name: char) -> Declaration {
    let rank = random.pick(&[0, 1, 1, 1, 1, 2, 2, 2, 2, 3]);
    if rank == 0 {
        let ty = random.pick(&[ElementType::Float, ElementType::Double]);
        return Declaration::new(name, ty, 0, random.pick(&[Home::Global, Home::Local]));
    }
    let home = random.pick(&[Home::Global, Home::Parameter, Home::Local]);
    let mut variable = Declaration::new(name, random.element_type(), rank, home);
    if home != Home::Local {
        variable.temporary = random.percent(20);
        variable.streamed = !variable.temporary && random.percent(20);
    }
    variable
}

struct Maker<'r> {
    random: &'r mut Rng,
    variables: Vec<Declaration>,
    /// About how many iterations a loop has.
    size: i64,
    /// The chance, in percent, of each departure from plain rectangular code.
    oddness: u32,
    uses_data: bool,
    depth: usize,
}

impl Maker<'_> {
    fn is_odd(&mut self) -> bool {
        self.random.percent(self.oddness)
    }

    /// Writes a box that holds most of what plain subscripts reach.
    fn initialisation(&mut self, variable: usize) -> Node {
        let rank = self.variables[variable].extents.len();
        let target = Reference { variable, subscripts: (0..rank).map(Index::iterator).collect() };
        let write = Node::Operation { target: Some(target), compound: false, operands: Vec::new() };
        (0..rank).fold(write, |inner, _| Node::Loop {
            start: (-2).into(),
            end: (self.size + 4).into(),
            step: 1,
            body: vec![inner],
        })
    }

    fn nest(&mut self) -> Node {
        let (low, high) = (self.random.i64(-1..=2), self.size + self.random.i64(-1..=2));
        let (low, high) = (self.bound(low, Term::Max), self.bound(high, Term::Min));
        let stride = if self.is_odd() { self.random.i64(2..=4) } else { 1 };
        self.depth += 1;
        let body = self.body();
        self.depth -= 1;
        if self.random.percent(15) {
            Node::Loop { start: high.plus(-1), end: low.plus(-1), step: -stride, body }
        } else {
            Node::Loop { start: low, end: high, step: stride, body }
        }
    }

    fn bound(&mut self, plain: i64, extreme: fn(Index, Index) -> Term) -> Index {
        if self.depth == 0 || !self.random.percent(10 + self.oddness) {
            return plain.into();
        }
        let moving = self.index();
        if self.random.percent(30) { extreme(moving, plain.into()).into() } else { moving }
    }

    fn body(&mut self) -> Vec<Node> {
        (0..self.random.pick(&[1, 1, 1, 2, 2, 3])).map(|_| self.node()).collect()
    }

    fn node(&mut self) -> Node {
        if self.depth < MAX_DEPTH && self.random.percent(50 / self.depth as u32) {
            return self.nest();
        }
        if !self.random.percent(15 + self.oddness / 2) {
            return self.operation();
        }
        let (test, then) = (self.test(2), vec![self.node()]);
        let otherwise = if self.random.percent(30) { vec![self.operation()] } else { Vec::new() };
        Node::If { test, then, otherwise }
    }

    fn operation(&mut self) -> Node {
        let target = self.random.percent(88).then(|| self.reference());
        let count = self.random.pick(&[0, 1, 1, 1, 2, 2, 3]).max(usize::from(target.is_none()));
        let operands = (0..count).map(|_| self.reference()).collect();
        Node::Operation { compound: target.is_some() && self.random.percent(20), target, operands }
    }

    fn reference(&mut self) -> Reference {
        let variable = self.random.usize(0..self.variables.len());
        let mut place = self.control_reference(variable);
        let is_narrow = |variable: &Declaration| variable.ty.bytes() <= 2;
        let table = self.variables.iter().position(is_narrow).filter(|_| self.uses_data);
        if let Some(table) = table.filter(|_| self.random.percent(15)) {
            let lookup = Term::Lookup(self.control_reference(table), self.random.i64(2..=5));
            if let Some(last) = place.subscripts.last_mut() {
                let base = if self.random.bool() { last.clone() } else { 0.into() };
                *last = base.plus(lookup);
            }
        }
        place
    }

    fn control_reference(&mut self, variable: usize) -> Reference {
        let rank = self.variables[variable].extents.len();
        let first = self.random.usize(0..=self.depth.saturating_sub(rank));
        let is_aligned = self.random.percent(70);
        let subscript = |dimension: usize| {
            if is_aligned && first + dimension < self.depth && !self.is_odd() {
                Index::iterator(first + dimension).plus(self.offset())
            } else {
                self.index()
            }
        };
        Reference { variable, subscripts: (0..rank).map(subscript).collect() }
    }

    fn offset(&mut self) -> i64 {
        self.random.pick(&[0, 0, 0, 0, 1, -1, 1, -1, 2, -2])
    }

    fn linear(&mut self) -> Index {
        if self.depth == 0 || self.random.percent(8) {
            return self.random.i64(0..self.size).into();
        }
        let mut index = Index::from(self.offset());
        for _ in 0..if self.is_odd() { 2 } else { 1 } {
            let factor = if self.is_odd() { self.random.pick(&[-1, -1, 2, 2, 3, -2]) } else { 1 };
            index = index.plus(Index::iterator(self.random.usize(0..self.depth)).times(factor));
        }
        index
    }

    fn index(&mut self) -> Index {
        let linear = self.linear();
        if !self.is_odd() {
            return linear;
        }
        let term = match self.random.u32(0..6) {
            0 | 1 => Term::Quotient(linear, self.random.i64(2..=4)),
            2 | 3 => Term::Remainder(linear, self.random.i64(2..=5)),
            4 => Term::Min(linear, self.linear()),
            _ => Term::Max(linear, self.linear()),
        };
        Index::from(term).plus(self.offset())
    }

    fn test(&mut self, levels: u32) -> Test {
        if levels > 0 && self.random.percent(35) {
            let left = self.test(levels - 1);
            return match self.random.u32(0..5) {
                0 | 1 => left.and(self.test(levels - 1)),
                2 | 3 => left.or(self.test(levels - 1)),
                _ => Test::Not(Box::new(left)),
            };
        }
        if self.uses_data && self.random.percent(60) {
            return Test::Data(self.reference());
        }
        if self.random.percent(25) {
            let remainder = Term::Remainder(self.linear(), self.random.i64(2..=4));
            let op = self.random.pick(&[Equal, NotEqual]);
            return Test::Compare(remainder.into(), op, self.random.i64(0..=1).into());
        }
        let op = self.random.pick(&[Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual]);
        let right =
            if self.random.bool() { self.random.i64(0..self.size).into() } else { self.index() };
        Test::Compare(self.index(), op, right)
    }
}
