//! Rewriting for a range of sizes, which stay names in the C.
//!
//! Choices are made at the typical sizes, where the searches are quick. What they choose is then
//! derived and proved again with the sizes as parameters.

mod folding;
mod stages;

use highwater_math::Interval;
use highwater_model::affine::AffineKernel;
use highwater_model::{
    Budget, Cause, Expr, Kernel, Refusal, Setting, SizeId, SizeRange, SymbolicRows,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::map::{formula, with_extremes};
use crate::rewrite::{Output, Rewrite};
use crate::source::Input;
use crate::{Outcome, Source};

/// The value at which choices are made for a size that the source leaves open.
pub(crate) const TYPICAL_SIZE: i128 = 64;

/// A size with no maximum has at most so many bits, which keeps new loop bounds from overflow.
const MAX_BITS: u32 = 24;

/// Limits on one size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bound {
    /// Its name in C.
    pub name: String,
    /// The values that it may have.
    pub values: Interval,
}

impl Bound {
    /// `name <= most`.
    pub fn at_most(name: impl Into<String>, most: i128) -> Self {
        Self { name: name.into(), values: Interval::at_most(most) }
    }

    /// `name >= least`.
    pub fn at_least(name: impl Into<String>, least: i128) -> Self {
        Self { name: name.into(), values: Interval::at_least(least) }
    }
}

/// For which sizes a result holds. Its other figures are for the typical ones.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Validity {
    /// The sizes for which the C is proved, as a C expression. The C checks it.
    pub valid_when: String,
    /// The bytes that the kernel owns, or that its tiles take, as a C expression in the sizes.
    pub formula: String,
    /// The sizes at which the other figures are given.
    pub typical_sizes: std::collections::BTreeMap<String, i128>,
    /// `formula` with `min` and `max`, for a person.
    #[serde(skip)]
    pub readable: String,
}

/// A kernel for all the sizes in some ranges.
pub(crate) struct Family {
    /// Those sizes have no value, and the others are pinned.
    pub kernel: Kernel,
    rows: SymbolicRows,
}

impl Source {
    /// `symbolic` and the sizes that have a bound, each once.
    pub(crate) fn named_sizes(&self, symbolic: &[String]) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for name in symbolic.iter().chain(self.bounds.iter().map(|bound| &bound.name)) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    /// Gives each size of `kernel` that is a name the range of its bounds, or of its type.
    /// Returns what the bounds say of each.
    pub(crate) fn give_ranges(
        &self,
        kernel: &mut Kernel,
        names: &[String],
    ) -> Result<Vec<(SizeId, Interval)>, Refusal> {
        let (mut given, mut bounded) = (kernel.clone(), Vec::new());
        self.give_sizes(&mut given);
        for (at, size) in kernel.sizes.iter_mut().enumerate().filter(|(_, it)| it.value.is_none()) {
            if !names.contains(&size.name) {
                return Err(Refusal::missing_size(size));
            }
            let bounds = self.bounds.iter().filter(|bound| bound.name == size.name);
            let asked = bounds.fold(Interval::default(), |all, bound| all.intersect(bound.values));
            let (value, (low, high)) = (given.sizes[at].value, size.ty.range().unwrap_or_default());
            let least = asked.low.unwrap_or(value.unwrap_or(1).min(1)).max(low);
            let most = asked.high.unwrap_or(high).min(high);
            if least > most {
                let message = format!("the bounds on `{}` leave it no value", size.name);
                return Err(Refusal::new(Cause::Kernel, message, size.span));
            }
            let mut range = SizeRange::new(
                least,
                most,
                value.or(asked.high).unwrap_or(TYPICAL_SIZE).clamp(least, most),
            );
            range.has_maximum = asked.high.is_some();
            size.range = Some(range);
            bounded.push((SizeId(at), asked));
        }
        Ok(bounded)
    }

    /// The frame of a command that rewrites for a range of the sizes `names`. The kernel of the
    /// [`Input`] has their typical values.
    pub(crate) fn run_for_ranges<T: Send>(
        &self,
        names: &[String],
        budget: &Budget,
        task: impl FnOnce(&mut Input, &Family) -> Result<T, Refusal> + Send,
    ) -> crate::Result<Outcome<T>> {
        self.for_rewriting().run_unsettled(names, budget, |input| {
            let mut kernel = input.kernel.clone();
            if let Some(size) = kernel.sizes.iter().find(|size| size.pinned && size.value.is_none())
            {
                let message = format!(
                    "`{}` cannot stay a name, because the kernel asserts something of its sizes",
                    size.name
                );
                return Err(Refusal::new(Cause::Unsupported, message, kernel.span)
                    .with_help("move the assertion out of the function"));
            }
            let bounded = self.give_ranges(&mut kernel, names)?;
            kernel.pin_sizes();
            let rows = kernel.recover_symbolic_rows();
            cap(&mut kernel)?;
            let raised =
                Vec::from_iter(bounded.iter().filter(|it| it.1.low.is_none()).map(|it| it.0));
            highwater_polyhedral::narrow_sizes(&mut kernel, &raised, budget)?;
            highwater_measure::statics::settle(&mut kernel, budget)?;
            kernel
                .ranges()
                .for_each(|(size, range)| input.kernel[size].value = Some(range.typical));
            for (read, settled) in input.kernel.variables.iter_mut().zip(&kernel.variables) {
                (read.visible_after, read.set_before, read.is_private) =
                    (settled.visible_after, settled.set_before, settled.is_private);
            }
            task(input, &Family { kernel, rows })
        })
    }
}

/// Gives the sizes with no maximum the greatest, of all ones in binary, at which every array has
/// under 2^31 elements and every loop is affine.
fn cap(kernel: &mut Kernel) -> Result<(), Refusal> {
    let open = Vec::from_iter(kernel.ranges().filter(|(_, range)| !range.has_maximum));
    let mut fault = None;
    for bits in (0..=MAX_BITS).rev() {
        let mut is_last = true;
        for &(size, mut range) in &open {
            range.most = range.most.min((1 << bits) - 1).max(range.typical);
            is_last &= range.most == range.typical;
            kernel[size].range = Some(range);
        }
        let mut largest = kernel.clone();
        kernel.ranges().for_each(|(size, range)| largest[size].value = Some(range.most));
        let elements = |variable: &highwater_model::Variable| {
            // Behind a pointer there may be as many rows as any size says.
            let extent = |it: &Option<Expr>| {
                it.as_ref().and_then(|it| it.constant(&largest)).unwrap_or(1 << bits)
            };
            variable.extents.iter().map(extent).fold(1, i128::saturating_mul)
        };
        if is_last || kernel.variables.iter().all(|it| elements(it) < 1 << 31) {
            match AffineKernel::new(kernel) {
                Ok(_) => return Ok(()),
                Err(refusal) => fault = Some(refusal),
            }
        }
        if is_last {
            break;
        }
    }
    fault.map_or(Ok(()), |refusal| {
        Err(refusal
            .with_help("sizes can stay names only where loops and subscripts are affine in them")
            .about(Setting::Symbolic))
    })
}

impl Family {
    /// `version`, which is the kernel or a rewrite of it, at the typical sizes.
    pub fn instance(&self, version: &Kernel) -> Kernel {
        let mut instance = version.at_typical_sizes();
        self.rows.count_rows(&mut instance);
        instance
    }

    pub fn validity(&self, bytes: &Expr) -> Validity {
        let kernel = &self.kernel;
        Validity {
            valid_when: kernel.valid_when().map_or("1".to_owned(), |test| formula(kernel, test)),
            formula: formula(kernel, bytes.clone()),
            typical_sizes: kernel
                .ranges()
                .map(|(size, range)| (kernel[size].name.clone(), range.typical))
                .collect(),
            readable: formula(kernel, with_extremes(bytes.clone())),
        }
    }

    /// The texts of `rewritten`, which check the ranges.
    pub fn write(
        &self,
        input: &mut Input,
        mut rewritten: Kernel,
        output: Output,
    ) -> Result<Rewrite, Refusal> {
        if rewritten == self.kernel {
            return Rewrite::new(input, input.kernel.clone(), output);
        }
        rewritten.edit_body(|known, body| {
            known.rewrite(body, &mut |known, part| known.drop_round_trips(part))
        });
        self.rows.flatten(&mut rewritten);
        Rewrite::new(input, rewritten.at_typical_sizes(), output)
    }
}
