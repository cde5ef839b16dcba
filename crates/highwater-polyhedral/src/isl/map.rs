//! Presburger relations.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;

use super::{Context, Function, Set};
use crate::{Dimensions, Error, Result};

/// A relation between integer points: a [`Set`] whose first coordinates are the input.
#[derive(Clone, Debug)]
pub struct Map<'c> {
    pairs: Set<'c>,
    inputs: usize,
}

impl<'c> Map<'c> {
    /// Relates the first `inputs` coordinates of each of `pairs` to the others.
    pub fn new(pairs: Set<'c>, inputs: usize) -> Result<Self> {
        if inputs > pairs.dimensions() { Err(Error::Mismatch) } else { Ok(Self { pairs, inputs }) }
    }

    /// `{ x -> forms(x) : x in domain }`.
    pub fn graph(domain: &Set<'c>, forms: &[Affine]) -> Result<Self> {
        let inputs = domain.dimensions();
        let equations = forms
            .iter()
            .zip(inputs..)
            .map(|(form, output)| Ok(Condition::Zero(form.minus(&Affine::var(Var(output)))?)));
        let equations = Condition::All(equations.collect::<Result<_>>()?);
        Self::new(domain.widened_to(inputs + forms.len())?.restrict(&equations)?, inputs)
    }

    /// `{ x -> y : x comes lexicographically before y }`, among points whose first `shared`
    /// coordinates are equal.
    pub fn lexicographic_order(
        context: &'c Context,
        shared: usize,
        dimensions: usize,
    ) -> Result<Self> {
        let mut before = Condition::FALSE;
        for index in (0..dimensions).rev() {
            let gap = Affine::var(Var(dimensions + index)).minus(&Affine::var(Var(index)))?;
            let decided = Condition::NonNegative(gap.clone().offset(-1)?);
            before = Condition::Zero(gap).and(before);
            if index >= shared {
                before = decided.or(before);
            }
        }
        Self::new(Set::new(context, 2 * dimensions, &before)?, dimensions)
    }

    /// Relates each point of `from` to each point of `to` with the same first `shared` coordinates.
    pub fn all_pairs(from: &Set<'c>, to: &Set<'c>, shared: usize) -> Result<Self> {
        let inputs = from.dimensions();
        let [input, output] = Dimensions::in_order([inputs, to.dimensions()]);
        let pairs = from.with(output)?.intersect(&to.with(input)?)?;
        let (all, shared) = (Self::new(pairs, inputs)?, crate::nest::variables(0..shared));
        let equal = all.gaps(&shared, &shared)?.into_iter().map(Condition::Zero).collect();
        Self::new(all.pairs.restrict(&Condition::All(equal))?, inputs)
    }

    /// Each form of an output less the form of an input, as forms of a pair.
    pub fn gaps(&self, of_input: &[Affine], of_output: &[Affine]) -> Result<Vec<Affine>> {
        let gap = |(first, second): (&Affine, &Affine)| {
            Ok(self.parts()[1].place(second)?.minus(first)?)
        };
        of_input.iter().zip(of_output).map(gap).collect()
    }

    /// Its pairs, each an input followed by an output.
    pub fn pairs(&self) -> &Set<'c> {
        &self.pairs
    }

    /// The number of coordinates of an input.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of coordinates of an output.
    pub fn outputs(&self) -> usize {
        self.pairs.dimensions() - self.inputs
    }

    /// The input and the output of a pair.
    pub fn parts(&self) -> [Dimensions; 2] {
        Dimensions::in_order([self.inputs, self.outputs()])
    }

    /// Its pairs whose input is in `inputs`.
    pub fn restricted_to(&self, inputs: &Set<'c>) -> Result<Self> {
        Self::new(self.pairs.intersect(&inputs.with(self.parts()[1])?)?, self.inputs)
    }

    /// The inputs that have an output.
    pub fn domain(&self) -> Result<Set<'c>> {
        self.pairs.narrowed_to(self.inputs)
    }

    /// The outputs that have an input.
    pub fn range(&self) -> Result<Set<'c>> {
        self.pairs.without(self.parts()[0])
    }

    /// `{ y -> x : x -> y in self }`.
    pub fn reversed(&self) -> Result<Self> {
        let (all, outputs) = (self.pairs.dimensions(), self.outputs());
        let swapped: Vec<_> =
            (outputs..all).chain(0..outputs).map(|index| Affine::var(Var(index))).collect();
        let swap = Function::new(self.pairs.context(), all, &swapped)?;
        Self::new(self.pairs.preimage(&swap)?, outputs)
    }

    /// `{ x -> z : x -> y in self and y -> z in next }`.
    pub fn then(&self, next: &Self) -> Result<Self> {
        let [x, y, z] = Dimensions::in_order([self.inputs, self.outputs(), next.outputs()]);
        let triples = self.pairs.with(z)?.intersect(&next.pairs.with(x)?)?;
        Self::new(triples.without(y)?, self.inputs)
    }

    /// The pairs of both.
    pub fn intersect(&self, other: &Self) -> Result<Self> {
        self.combine(other, Set::intersect)
    }

    /// The pairs of either.
    pub fn union(&self, other: &Self) -> Result<Self> {
        self.combine(other, Set::union)
    }

    /// Its pairs that are not in `other`.
    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.combine(other, Set::subtract)
    }

    fn combine(
        &self,
        other: &Self,
        operation: impl FnOnce(&Set<'c>, &Set<'c>) -> Result<Set<'c>>,
    ) -> Result<Self> {
        if self.inputs != other.inputs {
            return Err(Error::Mismatch);
        }
        Self::new(operation(&self.pairs, &other.pairs)?, self.inputs)
    }

    /// `{ y - x : x -> y in self }`.
    pub fn differences(&self) -> Result<Set<'c>> {
        if self.inputs != self.outputs() {
            return Err(Error::Mismatch);
        }
        let gap = |index| Affine::var(Var(self.inputs + index)).minus(&Affine::var(Var(index)));
        let gaps = (0..self.inputs).map(gap).collect::<highwater_math::Result<Vec<_>>>()?;
        self.pairs.image(&Function::new(self.pairs.context(), 2 * self.inputs, &gaps)?)
    }
}
