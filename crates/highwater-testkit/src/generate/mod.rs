//! Seeded random kernels.

mod general;
mod patterned;

use fastrand::Rng;

use crate::Sample;
use crate::sample::tree::ElementType;

/// The kinds of kernel that [`generate`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Any static control: imperfect, triangular, strided and descending nests, guards, `/`, `%`,
    /// minima and maxima, coupled subscripts, overwrites and scalars, in every role.
    Affine,
    /// The pattern estimator's class: arrays that one reference writes, under conditions that
    /// leave holes, and that others read at constant distances.
    Patterned,
    /// As [`Family::Affine`], with a branch or a subscript that depends on data.
    DataDependent,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 3] = [Self::Affine, Self::Patterned, Self::DataDependent];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Affine => "affine",
            Self::Patterned => "patterned",
            Self::DataDependent => "data-dependent",
        }
    }
}

/// The kernel of `family` that `seed` stands for.
pub fn generate(family: Family, seed: u64) -> Sample {
    let mut random = Rng::with_seed(seed ^ ((family as u64) << 56));
    loop {
        let sample = match family {
            Family::Affine => general::attempt(&mut random, false),
            Family::Patterned => patterned::attempt(&mut random),
            Family::DataDependent => {
                general::attempt(&mut random, true).filter(Sample::depends_on_data)
            }
        };
        if let Some(sample) = sample {
            return sample;
        }
    }
}

/// Random choices that every family makes.
trait Dice {
    fn percent(&mut self, chance: u32) -> bool;
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T;

    fn element_type(&mut self) -> ElementType {
        use ElementType::{Byte, Double, Float, Short, Word};
        self.pick(&[Byte, Short, Word, Float, Double, Double])
    }
}

impl Dice for Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(0..100) < chance
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.usize(0..choices.len())]
    }
}
