//! Linearly bounded lattices, as in Luican, Zhu and Balasa's work on exact storage sizes.

use highwater_math::Affine;

use crate::{Function, Result, Set};

/// The image of a set of iterations under affine subscripts, or a finite union of such images:
/// the elements that an array reference reaches.
#[derive(Clone, Debug)]
pub struct BoundedLattice<'c> {
    elements: Set<'c>,
}

/// One part of a [disjoint decomposition](BoundedLattice::decompose).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LatticePart<'c> {
    /// Its elements, of which there is at least one.
    pub lattice: BoundedLattice<'c>,
    /// The positions of the lattices that hold it. The others have none of its elements.
    pub holders: Vec<usize>,
}

impl<'c> BoundedLattice<'c> {
    /// `{ subscripts(i) : i in iterations }`.
    pub fn new(iterations: &Set<'c>, subscripts: &[Affine]) -> Result<Self> {
        let reach = Function::new(iterations.context(), iterations.dimensions(), subscripts)?;
        Self::tidy(&iterations.image(&reach)?)
    }

    fn tidy(elements: &Set<'c>) -> Result<Self> {
        Ok(Self { elements: elements.simplified()? })
    }

    /// Its elements.
    pub fn elements(&self) -> &Set<'c> {
        &self.elements
    }

    /// The elements of both.
    pub fn intersection(&self, other: &Self) -> Result<Self> {
        Self::tidy(&self.elements.intersect(&other.elements)?)
    }

    /// Its elements that `other` lacks.
    pub fn difference(&self, other: &Self) -> Result<Self> {
        Self::tidy(&self.elements.subtract(&other.elements)?)
    }

    /// The number of its elements. One that several iterations reach counts once.
    pub fn size(&self) -> Result<u128> {
        self.elements.size()
    }

    /// The fewest disjoint parts of which each of `lattices` is a union.
    pub fn decompose(lattices: &[Self]) -> Result<Vec<LatticePart<'c>>> {
        let mut parts: Vec<LatticePart<'c>> = Vec::new();
        for (position, lattice) in lattices.iter().enumerate() {
            let (mut refined, mut unseen) = (Vec::new(), lattice.clone());
            for part in parts {
                unseen = unseen.difference(&part.lattice)?;
                let holders = [part.holders.as_slice(), &[position]].concat();
                refined.push((part.lattice.intersection(lattice)?, holders));
                refined.push((part.lattice.difference(lattice)?, part.holders));
            }
            refined.push((unseen, vec![position]));
            parts = Vec::new();
            for (lattice, holders) in refined {
                if !lattice.elements.is_empty()? {
                    parts.push(LatticePart { lattice, holders });
                }
            }
        }
        Ok(parts)
    }
}
