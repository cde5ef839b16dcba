//! The nodes of a sample.

use highwater_model::BinaryOp;

/// Integers are unsigned, so that no sum of data overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ElementType {
    Byte,
    Short,
    Word,
    Float,
    Double,
}

impl ElementType {
    pub fn bytes(self) -> u8 {
        match self {
            Self::Byte => 1,
            Self::Short => 2,
            Self::Word | Self::Float => 4,
            Self::Double => 8,
        }
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    Global,
    Parameter,
    Local,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub name: char,
    /// Floating for a scalar, which could otherwise be control.
    pub ty: ElementType,
    pub extents: Vec<i64>,
    pub home: Home,
    pub temporary: bool,
    pub streamed: bool,
}

impl Declaration {
    /// A variable whose extents are yet to be fitted.
    pub fn new(name: char, ty: ElementType, rank: usize, home: Home) -> Self {
        Self { name, ty, extents: vec![1; rank], home, temporary: false, streamed: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// From `start` up or down to `end`, which is left out.
    Loop {
        start: Index,
        end: Index,
        step: i64,
        body: Vec<Node>,
    },
    If {
        test: Test,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    /// Sums `operands` into `target`, or hands the sum to a function that has no body.
    Operation {
        target: Option<Reference>,
        compound: bool,
        operands: Vec<Reference>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub variable: usize,
    pub subscripts: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Compare(Index, BinaryOp, Index),
    And(Box<[Test; 2]>),
    Or(Box<[Test; 2]>),
    Not(Box<Test>),
    /// Compares an element with a constant.
    Data(Reference),
}

/// `constant + sum of factor * term`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Index {
    pub constant: i64,
    pub terms: Vec<(i64, Term)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    /// The iterator of the enclosing loop at this depth.
    Iterator(usize),
    Quotient(Index, i64),
    Remainder(Index, i64),
    Min(Index, Index),
    Max(Index, Index),
    /// An integer element modulo a constant.
    Lookup(Reference, i64),
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { constant, terms: Vec::new() }
    }
}

impl From<Term> for Index {
    fn from(term: Term) -> Self {
        Self { constant: 0, terms: vec![(1, term)] }
    }
}

impl Index {
    pub fn iterator(depth: usize) -> Self {
        Term::Iterator(depth).into()
    }

    pub fn plus(mut self, other: impl Into<Index>) -> Self {
        let other = other.into();
        self.constant += other.constant;
        for (factor, term) in other.terms {
            match self.terms.iter_mut().find(|(_, known)| *known == term) {
                Some((known, _)) => *known += factor,
                None => self.terms.push((factor, term)),
            }
        }
        self.terms.retain(|&(factor, _)| factor != 0);
        self
    }

    pub fn times(mut self, scale: i64) -> Self {
        self.constant *= scale;
        self.terms.iter_mut().for_each(|(factor, _)| *factor *= scale);
        self.terms.retain(|&(factor, _)| factor != 0);
        self
    }
}

impl Test {
    pub fn and(self, other: Self) -> Self {
        Self::And(Box::new([self, other]))
    }

    pub fn or(self, other: Self) -> Self {
        Self::Or(Box::new([self, other]))
    }

    pub fn reads_data(&self) -> bool {
        match self {
            Self::Compare(..) => false,
            Self::And(both) | Self::Or(both) => both.iter().any(Self::reads_data),
            Self::Not(test) => test.reads_data(),
            Self::Data(_) => true,
        }
    }
}

/// A part of the tree, lent to an edit.
pub(crate) enum Part<'a> {
    Body(&'a mut Vec<Node>),
    Test(&'a mut Test),
    Reference(&'a mut Reference),
    Index(&'a mut Index),
}

/// Lends every part to `edit`, innermost first.
pub(crate) trait Parts {
    fn each_part(&mut self, edit: &mut dyn FnMut(Part<'_>));

    /// Replaces each iterator, given by its depth.
    fn substitute(&mut self, value: &dyn Fn(usize) -> Index) {
        self.each_part(&mut |part| {
            let Part::Index(index) = part else { return };
            let mut sum = Index::from(index.constant);
            for (factor, term) in std::mem::take(&mut index.terms) {
                let term =
                    if let Term::Iterator(depth) = term { value(depth) } else { term.into() };
                sum = sum.plus(term.times(factor));
            }
            *index = sum;
        });
    }
}

impl Parts for Vec<Node> {
    fn each_part(&mut self, edit: &mut dyn FnMut(Part<'_>)) {
        for node in self.iter_mut() {
            match node {
                Node::Loop { start, end, body, .. } => {
                    start.each_part(edit);
                    end.each_part(edit);
                    body.each_part(edit);
                }
                Node::If { test, then, otherwise } => {
                    test.each_part(edit);
                    then.each_part(edit);
                    otherwise.each_part(edit);
                }
                Node::Operation { target, operands, .. } => {
                    target.iter_mut().chain(operands).for_each(|place| place.each_part(edit));
                }
            }
        }
        edit(Part::Body(self));
    }
}

impl Parts for Test {
    fn each_part(&mut self, edit: &mut dyn FnMut(Part<'_>)) {
        match self {
            Self::Compare(left, _, right) => {
                left.each_part(edit);
                right.each_part(edit);
            }
            Self::And(both) | Self::Or(both) => both.iter_mut().for_each(|t| t.each_part(edit)),
            Self::Not(test) => test.each_part(edit),
            Self::Data(place) => place.each_part(edit),
        }
        edit(Part::Test(self));
    }
}

impl Parts for Reference {
    fn each_part(&mut self, edit: &mut dyn FnMut(Part<'_>)) {
        self.subscripts.iter_mut().for_each(|index| index.each_part(edit));
        edit(Part::Reference(self));
    }
}

impl Parts for Index {
    fn each_part(&mut self, edit: &mut dyn FnMut(Part<'_>)) {
        for (_, term) in &mut self.terms {
            match term {
                Term::Iterator(_) => {}
                Term::Quotient(index, _) | Term::Remainder(index, _) => index.each_part(edit),
                Term::Min(left, right) | Term::Max(left, right) => {
                    left.each_part(edit);
                    right.each_part(edit);
                }
                Term::Lookup(place, _) => place.each_part(edit),
            }
        }
        edit(Part::Index(self));
    }
}
