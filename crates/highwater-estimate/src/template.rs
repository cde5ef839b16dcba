//! The entry that takes patterns directly.

use std::rc::Rc;

use highwater_math::{Affine, Allowance, Interval, Var};
use highwater_model::liveness::Effect;
use highwater_model::{Cause, Refusal, Span};

use crate::holes::SingleWrite;
use crate::lifetimes::Array;
use crate::reference::{Level, Reference, Site};
use crate::shape::Formula;
use crate::translate::MAX_DEPTH;
use crate::{Filling, Options, Pattern};

/// How deep [`Shape::All`] and [`Shape::Any`] may be nested.
const MAX_NESTING: usize = 256;

/// The iterations of a loop nest at which an array is written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// An enumerative condition: a pattern along one iterator, given by its depth.
    Along(usize, Pattern),
    /// A parametric condition: a pattern along a sum with one factor for each iterator.
    /// `i == 2 * j + 1` is the pattern `{1A} from 1` along the factors `[1, -2]`.
    Coupled(Vec<i64>, Pattern),
    /// Every part holds. With none, the space is solid.
    All(Vec<Shape>),
    /// Some part holds.
    Any(Vec<Shape>),
}

/// When each written element is read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Read {
    /// In the same nest, this many iterations of each loop after its write, and before that
    /// iteration's own write. The first distance that is not 0 must be positive.
    At(Vec<i64>),
    /// After the whole nest.
    Afterwards,
}

/// A temporary array, of which each iteration of a nest may write one element of its own.
///
/// ```
/// use highwater_estimate::Segment::{Access, Hole};
/// use highwater_estimate::{Holes, Options, Pattern, Read, Shape, Template};
///
/// let rows = Pattern::new([Access(7), Hole(1), Access(2)]);
/// let columns = Pattern::new([Access(4), Hole(1), Access(1)]);
/// let written = Shape::All(vec![Shape::Along(0, rows), Shape::Along(1, columns)]);
/// let template = Template::new([10, 6], written, [Read::At(vec![5, 2])]);
///
/// assert_eq!(template.peak(&Options::default())?.elements, 27);
/// assert_eq!(template.peak(&Options::with_holes(Holes::FillAll))?.elements, 32);
/// # Ok::<(), highwater_model::Refusal>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Template {
    /// The iterations of each loop, outermost first. Each iterator counts from 0.
    pub extents: Vec<u64>,
    /// The iterations that write.
    pub written: Shape,
    /// The reads of every written element.
    pub reads: Vec<Read>,
}

/// The peak of a [`Template`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TemplatePeak {
    /// The greatest number of live elements.
    pub elements: u128,
    /// What filling holes did, if any were filled.
    pub filling: Option<Filling>,
}

impl TemplatePeak {
    /// Whether the figure is the truth, and not only never below it.
    pub fn is_exact(&self) -> bool {
        self.filling.is_none_or(|filling| filling.cost == 0)
    }
}

impl Template {
    /// A nest over `extents`.
    pub fn new(
        extents: impl IntoIterator<Item = u64>,
        written: Shape,
        reads: impl IntoIterator<Item = Read>,
    ) -> Self {
        Self { extents: extents.into_iter().collect(), written, reads: reads.into_iter().collect() }
    }

    /// Its peak. It refuses a malformed template, and one that is past the limit on work.
    pub fn peak(&self, options: &Options) -> Result<TemplatePeak, Refusal> {
        if self.extents.len() > MAX_DEPTH {
            return Err(malformed(format!("it has more than {MAX_DEPTH} loops")));
        }
        let array = self.array()?;
        let work = options.work_for(array.references.iter().map(|reference| &reference.domain));
        let window = self
            .longest_distance()?
            .and_then(|it| it.first().map(|&outermost| i128::from(outermost) + 1));
        let (profile, filling) = array.filled_profile(
            options.holes,
            Some(SingleWrite { window }),
            &Allowance::new(work),
        )?;
        Ok(TemplatePeak { elements: profile.peak, filling })
    }

    /// The write, and the last read, which alone ends an element's life.
    fn array(&self) -> Result<Array, Refusal> {
        let distance = self.longest_distance()?;
        let iterators: Vec<_> =
            (0..self.extents.len()).map(|depth| Affine::var(Var(depth))).collect();
        let mut domain = self.formula(&self.written, 0)?;
        for (iterator, &extent) in iterators.iter().zip(&self.extents) {
            let side = Interval::new(0, i128::from(extent) - 1);
            domain = domain.and(Formula::between(iterator.clone(), side)?);
        }
        let shifts: Vec<i128> = match distance {
            Some(distance) => distance.iter().map(|&by| by.into()).collect(),
            None => vec![0; iterators.len()],
        };
        let site = |first_id: usize, sequence: usize| {
            let level = |(id, (&extent, &shift)): (usize, (&u64, &i128))| Level {
                id,
                first: shift.min(0),
                last: i128::from(extent) - 1 + shift.max(0),
            };
            let loops = (first_id..).zip(self.extents.iter().zip(&shifts)).map(level).collect();
            Rc::new(Site { loops, operation: sequence, sequence })
        };
        let (mut writes, mut reads) = (Effect::default(), Effect::default());
        (writes.ends, writes.defines, writes.produces, reads.uses) = (true, true, true, true);
        let sources = iterators.iter().zip(&shifts).map(|(at, shift)| at.clone().offset(-shift));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        let read = Reference {
            site: if distance.is_some() { site(0, 0) } else { site(iterators.len(), 4) },
            domain: if self.reads.is_empty() {
                Formula::FALSE
            } else {
                domain.compose(&sources)?
            },
            subscripts: sources,
            effect: reads,
            is_certain: true,
        };
        let write = Reference {
            site: site(0, 2),
            domain,
            subscripts: iterators,
            effect: writes,
            is_certain: true,
        };
        let references = if distance.is_some() { vec![read, write] } else { vec![write, read] };
        Ok(Array { references, starts_defined: true, keeps_outputs: false, capacity: u128::MAX })
    }

    /// The distance of the last read, or `None` if that is not in the nest.
    fn longest_distance(&self) -> Result<Option<&[i64]>, Refusal> {
        let mut longest = None;
        for read in &self.reads {
            let Read::At(distance) = read else { continue };
            if distance.len() != self.extents.len() {
                return Err(malformed("a read needs one distance for each loop"));
            } else if distance.iter().find(|&&by| by != 0).is_none_or(|&by| by < 0) {
                return Err(malformed(format!("the read at {distance:?} is not after its write")));
            }
            longest = longest.max(Some(distance.as_slice()));
        }
        Ok(longest.filter(|_| !self.reads.contains(&Read::Afterwards)))
    }

    fn formula(&self, shape: &Shape, nesting: usize) -> Result<Formula, Refusal> {
        let rank = self.extents.len();
        match shape {
            Shape::Along(depth, pattern) if *depth < rank => {
                Ok(pattern.along(Affine::var(Var(*depth)))?)
            }
            Shape::Coupled(factors, pattern) if factors.len() == rank => {
                let sum =
                    (0..).zip(factors).try_fold(Affine::default(), |sum, (depth, &factor)| {
                        sum.plus_times(&Affine::var(Var(depth)), factor.into())
                    })?;
                Ok(pattern.along(sum)?)
            }
            Shape::Along(depth, _) => Err(malformed(format!("it has no loop at depth {depth}"))),
            Shape::Coupled(..) => {
                Err(malformed("a coupled pattern needs one factor for each loop"))
            }
            _ if nesting >= MAX_NESTING => {
                Err(malformed(format!("its shape is nested more than {MAX_NESTING} deep")))
            }
            Shape::All(parts) | Shape::Any(parts) => {
                let parts = parts.iter().map(|part| self.formula(part, nesting + 1));
                let parts = parts.collect::<Result<Vec<_>, _>>()?;
                Ok(if matches!(shape, Shape::All(_)) {
                    Formula::all(parts)
                } else {
                    Formula::any(parts)
                })
            }
        }
    }
}

fn malformed(fault: impl std::fmt::Display) -> Refusal {
    Refusal::new(Cause::Kernel, format!("the template is malformed: {fault}"), Span::default())
}
