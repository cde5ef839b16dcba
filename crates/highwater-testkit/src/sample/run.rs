//! Runs a sample's control, and lists the elements that each operation touches.

use highwater_model::BinaryOp;

use super::tree::{Index, Node, Reference, Term, Test};

/// Loop iterations and operations that a sample may take.
const MAX_STEPS: usize = 40_000;

/// Stands in for the data.
pub(super) enum Data {
    /// Every outcome at once: both arms run, and a lookup reaches all that it might.
    Every,
    /// Tests hold with this chance, and lookups are random.
    Random(fastrand::Rng, f32),
}

/// One access to one element.
pub(super) struct Touch {
    /// The number of its operation, from 1.
    pub time: usize,
    pub variable: usize,
    pub element: Vec<i64>,
    pub writes: bool,
    /// Whether it happens whatever the data are.
    pub certain: bool,
}

/// The touches of `body` in order, or `None` if it takes too many steps.
pub(super) fn trace(body: &[Node], data: Data) -> Option<Vec<Touch>> {
    let mut run = Run { data, iterators: Vec::new(), touches: Vec::new(), time: 0, doubts: 0 };
    run.body(body)?;
    Some(run.touches)
}

struct Run {
    data: Data,
    iterators: Vec<i64>,
    touches: Vec<Touch>,
    time: usize,
    /// How many enclosing branches depend on data.
    doubts: usize,
}

impl Run {
    fn tick(&mut self) -> Option<()> {
        self.time += 1;
        (self.time <= MAX_STEPS).then_some(())
    }

    fn body(&mut self, body: &[Node]) -> Option<()> {
        body.iter().try_for_each(|node| self.node(node))
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        self.tick()?;
        match node {
            Node::Loop { start, end, step, body } => {
                let (mut value, end) = (self.values(start).0, self.values(end).0);
                while (end - value) * step > 0 {
                    self.tick()?;
                    self.iterators.push(value);
                    self.body(body)?;
                    self.iterators.pop();
                    value += step;
                }
            }
            Node::If { test, then, otherwise } => {
                let (outcome, doubt) = (self.test(test), usize::from(test.reads_data()));
                self.doubts += doubt;
                if outcome != Some(false) {
                    self.body(then)?;
                }
                if outcome != Some(true) {
                    self.body(otherwise)?;
                }
                self.doubts -= doubt;
            }
            Node::Operation { target, compound, operands } => {
                operands.iter().for_each(|operand| self.read(operand));
                if let Some(target) = target {
                    let elements = self.elements(target);
                    if *compound {
                        self.touch(target.variable, &elements, false);
                    }
                    self.touch(target.variable, &elements, true);
                }
            }
        }
        Some(())
    }

    /// The outcome, or `None` where both are taken.
    fn test(&mut self, test: &Test) -> Option<bool> {
        match test {
            Test::Compare(left, op, right) => {
                let order = self.values(left).0.cmp(&self.values(right).0);
                Some(match op {
                    BinaryOp::Less => order.is_lt(),
                    BinaryOp::LessEqual => order.is_le(),
                    BinaryOp::Greater => order.is_gt(),
                    BinaryOp::GreaterEqual => order.is_ge(),
                    BinaryOp::Equal => order.is_eq(),
                    _ => order.is_ne(),
                })
            }
            Test::And(both) | Test::Or(both) => {
                let decisive = Some(matches!(test, Test::Or(_)));
                let left = self.test(&both[0]);
                if left == decisive {
                    return left;
                }
                let right = self.test(&both[1]);
                if right == decisive { right } else { left.and(right) }
            }
            Test::Not(test) => self.test(test).map(|holds| !holds),
            Test::Data(place) => {
                self.read(place);
                match &mut self.data {
                    Data::Every => None,
                    Data::Random(random, chance) => Some(random.f32() < *chance),
                }
            }
        }
    }

    /// The least and greatest value. They differ only for a lookup under [`Data::Every`].
    fn values(&mut self, index: &Index) -> (i64, i64) {
        let (mut least, mut greatest) = (index.constant, index.constant);
        for (factor, term) in &index.terms {
            let mut spread = 0;
            let value = match term {
                Term::Iterator(depth) => self.iterators[*depth],
                Term::Quotient(index, divisor) => self.values(index).0 / divisor,
                Term::Remainder(index, divisor) => self.values(index).0 % divisor,
                Term::Min(left, right) => self.values(left).0.min(self.values(right).0),
                Term::Max(left, right) => self.values(left).0.max(self.values(right).0),
                Term::Lookup(place, modulus) => {
                    self.read(place);
                    match &mut self.data {
                        Data::Every => {
                            spread = factor * (modulus - 1);
                            0
                        }
                        Data::Random(random, _) => random.i64(0..*modulus),
                    }
                }
            };
            least += factor * value + spread.min(0);
            greatest += factor * value + spread.max(0);
        }
        (least, greatest)
    }

    fn elements(&mut self, place: &Reference) -> Vec<Vec<i64>> {
        let mut elements = vec![Vec::new()];
        for subscript in &place.subscripts {
            let (least, greatest) = self.values(subscript);
            let extended = |prefix: Vec<i64>| {
                (least..=greatest).map(move |index| [&prefix[..], &[index]].concat())
            };
            elements = elements.into_iter().flat_map(extended).collect();
        }
        elements
    }

    fn read(&mut self, place: &Reference) {
        let elements = self.elements(place);
        self.touch(place.variable, &elements, false);
    }

    fn touch(&mut self, variable: usize, elements: &[Vec<i64>], writes: bool) {
        let (time, certain) = (self.time, self.doubts == 0 && elements.len() == 1);
        let touch = |element| Touch { time, variable, element, writes, certain };
        self.touches.extend(elements.iter().cloned().map(touch));
    }
}
