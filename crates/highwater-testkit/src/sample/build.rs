//! A sample as a model, without the front end.

use highwater_model::{Array, BinaryOp, Builder, Element, Expr, Kernel, Refusal, Scope, Type};

use super::tree::{ElementType, Home, Index, Node, Reference, Term, Test};
use super::{Sample, iterator_name};

impl Sample {
    /// The model, with its temporaries and streams marked.
    pub fn kernel(&self) -> Result<Kernel, Refusal> {
        let mut builder = Builder::new("kernel");
        let mut arrays = Vec::new();
        for (index, variable) in self.in_model_order() {
            let scope = match variable.home {
                Home::Global => Scope::Global,
                Home::Parameter => Scope::Parameter,
                Home::Local => Scope::Local,
            };
            let (name, extents) = (variable.name.to_string(), variable.extents.iter().copied());
            arrays.push((index, builder.array(&name, model_type(variable.ty), extents, scope)));
        }
        arrays.sort_by_key(|&(index, _)| index);
        let arrays: Vec<_> = arrays.into_iter().map(|(_, array)| array).collect();
        Translation { sample: self, arrays: &arrays, iterators: Vec::new() }
            .body(&self.body, &mut builder);
        let mut kernel = builder.finish()?;
        for (array, variable) in arrays.iter().zip(&self.variables) {
            kernel[array.id()].visible_after &= !variable.temporary;
            kernel[array.id()].streamed = variable.streamed;
        }
        Ok(kernel)
    }
}

fn model_type(ty: ElementType) -> Type {
    match ty.is_floating() {
        true => Type::Float { bytes: ty.bytes() },
        false => Type::Int { bits: 8 * ty.bytes(), signed: false },
    }
}

#[derive(Clone)]
struct Translation<'a> {
    sample: &'a Sample,
    arrays: &'a [Array],
    iterators: Vec<Expr>,
}

impl Translation<'_> {
    fn body(&self, nodes: &[Node], builder: &mut Builder) {
        for node in nodes {
            match node {
                Node::Loop { start, end, step, body } => {
                    let name = iterator_name(self.iterators.len());
                    let (start, end) = (self.index(start), self.index(end));
                    builder.for_step(&name, start, end, *step, |builder, iterator| {
                        let mut inside = self.clone();
                        inside.iterators.push(iterator);
                        inside.body(body, builder);
                    });
                }
                Node::If { test, then, otherwise } => builder.branch(
                    self.test(test),
                    |builder| self.body(then, builder),
                    |builder| self.body(otherwise, builder),
                ),
                Node::Operation { target, compound, operands } => {
                    let sum = self.sum(target.as_ref(), operands);
                    match target.as_ref().map(|target| self.place(target)) {
                        Some(target) if *compound => builder.update(target, BinaryOp::Add, sum),
                        Some(target) => builder.assign(target, sum),
                        None => builder.call("use", [sum]),
                    }
                }
            }
        }
    }

    fn sum(&self, target: Option<&Reference>, operands: &[Reference]) -> Expr {
        let term = |operand: &Reference| {
            let value = Expr::from(self.place(operand));
            let is_compared = self.sample.is_compared(target, operand);
            if is_compared { value.apply(BinaryOp::Greater, 1) } else { value }
        };
        let last = self.iterators.last().cloned().unwrap_or_else(|| 1.into());
        match operands.iter().map(term).reduce(|sum, term| sum + term) {
            Some(sum) => sum + last,
            None => last,
        }
    }

    fn place(&self, place: &Reference) -> Element {
        self.arrays[place.variable].at(place.subscripts.iter().map(|index| self.index(index)))
    }

    fn test(&self, test: &Test) -> Expr {
        match test {
            Test::Compare(left, op, right) => self.index(left).apply(*op, self.index(right)),
            Test::And(both) => self.test(&both[0]).apply(BinaryOp::And, self.test(&both[1])),
            Test::Or(both) => self.test(&both[0]).apply(BinaryOp::Or, self.test(&both[1])),
            Test::Not(inner) => !self.test(inner),
            Test::Data(place) => Expr::from(self.place(place)).apply(BinaryOp::Greater, 3),
        }
    }

    fn index(&self, index: &Index) -> Expr {
        let scaled = |(factor, term): &(i64, Term)| match factor {
            1 => self.term(term),
            _ => self.term(term) * *factor,
        };
        let constant = (index.constant != 0).then(|| index.constant.into());
        let terms = index.terms.iter().map(scaled).chain(constant);
        terms.reduce(|sum, term| sum + term).unwrap_or_else(|| 0.into())
    }

    fn term(&self, term: &Term) -> Expr {
        let extreme = |left: &Index, op: BinaryOp, right: &Index| {
            let (left, right) = (self.index(left), self.index(right));
            left.clone().apply(op, right.clone()).select(left, right)
        };
        match term {
            Term::Iterator(depth) => self.iterators[*depth].clone(),
            Term::Quotient(index, divisor) => self.index(index) / *divisor,
            Term::Remainder(index, divisor) => self.index(index) % *divisor,
            Term::Min(left, right) => extreme(left, BinaryOp::Less, right),
            Term::Max(left, right) => extreme(left, BinaryOp::Greater, right),
            Term::Lookup(place, modulus) => Expr::from(self.place(place)) % *modulus,
        }
    }
}
