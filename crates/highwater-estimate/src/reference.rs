//! An access with the iterations at which it happens, and the order between two of them.

use std::rc::Rc;

use highwater_math::{Affine, Atom, Interval, Result, Var};
use highwater_model::liveness::Effect;

use crate::fold::Event;
use crate::shape::{Formula, Known, compose};

/// A loop that counts up by one. Its iterator is the variable whose index is its depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    /// Tells it from every other loop.
    pub id: usize,
    /// No iteration is before this one.
    pub first: i128,
    /// No iteration is after this one.
    pub last: i128,
}

/// A place in the text.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    /// The loops around it, outermost first.
    pub loops: Vec<Level>,
    /// Live values are counted only between operations.
    pub operation: usize,
    /// Rises along the text, and leaves room for one more site after each.
    pub sequence: usize,
}

impl Site {
    pub fn known(&self) -> Known {
        Known::new(self.loops.iter().map(|level| Interval::new(level.first, level.last)))
    }

    /// An event of weight 1 at the iterations that satisfy `condition`.
    pub fn event(self: &Rc<Self>, condition: &Formula) -> Result<Event> {
        Ok(Event { site: self.clone(), condition: self.known().simplify(condition)?, weight: 1 })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub site: Rc<Site>,
    /// The iterations at which it happens.
    pub domain: Formula,
    pub subscripts: Vec<Affine>,
    pub effect: Effect,
    /// Whether it happens whatever the data are.
    pub is_certain: bool,
}

/// One run of a reference, with its iterators as forms in other variables.
pub(crate) struct Instance<'r> {
    pub reference: &'r Reference,
    pub iterators: Vec<Affine>,
}

impl Reference {
    /// Its run at the iteration that the first variables name.
    pub fn current(&self) -> Instance<'_> {
        let iterators = (0..self.site.loops.len()).map(|depth| Affine::var(Var(depth)));
        Instance { reference: self, iterators: iterators.collect() }
    }

    /// Any run that may touch `element`. An iterator that no subscript gives away is a variable
    /// from `first` on. [`Instance::touches`] says which of their values count.
    pub fn reaching(&self, element: &[Affine], first: usize) -> Result<Instance<'_>> {
        let solve = |depth: usize| {
            let given = self.subscripts.iter().zip(element).find_map(|(subscript, index)| {
                let (var, sign) = as_iterator(subscript)?;
                (var.0 == depth)
                    .then(|| index.clone().offset(-subscript.constant_term())?.times(sign))
            });
            given.unwrap_or_else(|| Ok(Affine::var(Var(first + depth))))
        };
        let iterators = (0..self.site.loops.len()).map(solve).collect::<Result<_>>()?;
        Ok(Instance { reference: self, iterators })
    }

    /// Whether its subscripts plainly give every iterator away.
    pub fn is_one_to_one(&self) -> bool {
        let given = || self.subscripts.iter().filter_map(as_iterator);
        (0..self.site.loops.len()).all(|depth| given().any(|(var, _)| var.0 == depth))
    }
}

/// The iterator and its sign, if the subscript is one iterator, up or down, plus a constant.
pub(crate) fn as_iterator(subscript: &Affine) -> Option<(Var, i128)> {
    match *subscript.terms() {
        [(Atom::Var(var), sign @ (1 | -1))] => Some((var, sign)),
        _ => None,
    }
}

impl Instance<'_> {
    /// Holds where this run happens and touches `element`.
    pub fn touches(&self, element: &[Affine]) -> Result<Formula> {
        let equations = self.reference.subscripts.iter().zip(element).map(|(subscript, index)| {
            let miss = compose(subscript, &self.iterators)?.minus(index)?;
            Formula::between(miss, Interval::new(0, 0))
        });
        let domain = std::iter::once_with(|| self.reference.domain.compose(&self.iterators));
        Formula::try_join(equations.chain(domain), true)
    }

    /// Holds where this run comes before `other`.
    pub fn precedes(&self, other: &Self) -> Result<Formula> {
        let (own, theirs) = (&self.reference.site, &other.reference.site);
        let shared = own.loops.iter().zip(&theirs.loops).take_while(|(a, b)| a.id == b.id).count();
        let mut order = Formula::constant(own.sequence < theirs.sequence);
        for depth in (0..shared).rev() {
            let lead = other.iterators[depth].minus(&self.iterators[depth])?;
            order = match (lead.as_constant(), order.as_constant()) {
                (Some(0), _) => order,
                (_, Some(wins_ties)) => {
                    Formula::between(lead, Interval::at_least((!wins_ties).into()))?
                }
                _ => {
                    let tie = Formula::between(lead.clone(), Interval::new(0, 0))?.and(order);
                    Formula::between(lead, Interval::at_least(1))?.or(tie)
                }
            };
        }
        Ok(order)
    }
}
