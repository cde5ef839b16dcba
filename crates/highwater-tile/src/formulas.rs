//! Buffers for tile sizes that are names.
//!
//! The greatest difference between two resident elements is a piecewise affine function of the
//! sizes. Each of its pieces, raised until it is nowhere below the function, is a valid modulus at
//! all sizes, and so is the least of several. That is exact where the function is concave.

use std::collections::BTreeSet;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{
    Expr, ExprKind, Integer, Kernel, Refusal, Size, SizeId, Span, Type, VariableId,
};
use highwater_polyhedral::{Error, Result, Set};
use highwater_reorder::notation;

use crate::differences::Differences;
use crate::sets::{ArraySets, at_sizes};
use crate::{Tiler, unsupported};

/// Pieces that only larger tiles reach say where the kernel's loops end, and are left out.
const TELLING_SIZE: i128 = 6;

/// What tiles of any sizes need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolicTiling {
    /// The kernel with a size for each name, in which the expressions are written.
    pub kernel: Kernel,
    /// Those sizes.
    pub sizes: Vec<SizeId>,
    /// One for each array that a tile touches.
    pub buffers: Vec<SymbolicBuffer>,
    /// The size of all buffers together.
    pub bytes: Expr,
    /// For each band and each of its arrays, the moduli.
    pub(crate) moduli: Vec<Vec<Vec<Integer>>>,
}

/// The local copy of an array.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolicBuffer {
    /// The array.
    pub variable: VariableId,
    /// Its size.
    pub cells: Expr,
    /// For each band and window, what the tile at the origin `o1`, `o2`, ... loads, in isl's notation.
    pub loads: Vec<String>,
    /// The same for what it stores.
    pub stores: Vec<String>,
}

pub(crate) fn size_value(size: SizeId) -> Integer {
    Integer::new(Expr::new(ExprKind::Size(size), Type::INT, Span::default()), Interval::at_least(1))
}

pub(crate) fn cells(moduli: &[Integer]) -> Integer {
    moduli.iter().cloned().reduce(Integer::product).unwrap_or(1.into())
}

impl ArraySets<'_> {
    /// For each dimension, forms in the sizes of which the least is a modulus.
    fn bounds_on_moduli(&self) -> Result<Vec<Vec<Affine>>> {
        let Differences { set, is_projected } = self.differences()?;
        // Guesses come from the set with fewest pieces. They are raised to cover the exact one,
        // unless that has too many dimensions to ask.
        let is_refined = !*is_projected && self.bounds.len() <= 2;
        let mut left =
            if is_refined { self.unprojected(&self.exact()?.residents)? } else { set.clone() };
        let (mut rough, first) = (set.clone(), set.dimensions() - self.bounds.len());
        let is_small = (0..self.depth).map(|at| {
            Ok(Condition::NonNegative(Affine::constant(TELLING_SIZE).minus(&Affine::var(Var(at)))?))
        });
        let is_small = Condition::All(is_small.collect::<Result<_>>()?);
        let mut all = Vec::new();
        for (at, side) in self.bounds.iter().enumerate() {
            let index = Affine::var(Var(first + at));
            let (pieces, sizes) = if *is_projected {
                let small = left.restrict(&is_small)?;
                let pieces =
                    small.maximum_by(self.depth, &index)?.into_iter().map(|(_, form)| form);
                (pieces.collect(), small.narrowed_to(self.depth)?)
            } else {
                let is_positive = |at| Ok(Condition::NonNegative(Affine::var(Var(at)).offset(-1)?));
                let is_positive =
                    Condition::All((0..self.depth).map(is_positive).collect::<Result<_>>()?);
                (
                    self.slopes(&rough, first + at)?,
                    Set::new(left.context(), self.depth, &is_positive)?,
                )
            };
            let mut forms = Vec::new();
            for form in pieces {
                let is_rising = form.terms().iter().all(|term| term.1 > 0);
                if let Some(excess) =
                    is_rising.then(|| left.maximum(&index.minus(&form)?)).transpose()?.flatten()
                {
                    forms.push(form.offset(excess + 1)?);
                }
            }
            forms.extend(forms.is_empty().then(|| Affine::constant(side.width() as i128)));
            all.push(least_of(forms, &sizes)?);
            let is_aligned = Condition::Zero(index);
            left = left.restrict(&is_aligned)?;
            if *is_projected {
                left = left.simplified()?;
            } else {
                rough = rough.restrict(&is_aligned)?;
            }
        }
        Ok(all)
    }

    /// How the greatest `coordinate` of `differences` grows with the sizes, where each size in turn
    /// is the least. These are guesses at its pieces.
    fn slopes(&self, differences: &Set<'_>, coordinate: usize) -> Result<Vec<Affine>> {
        // A step of 2 passes over the rounding that a skew by 2 brings.
        const STEP: i128 = 2;
        let index = Affine::var(Var(coordinate - self.depth));
        let greatest = |sizes: &[i128]| {
            Ok::<_, Error>(at_sizes(differences, sizes, false)?.maximum(&index)?.unwrap_or(0))
        };
        let mut forms = BTreeSet::new();
        for least in self.outer..self.depth {
            let size = |at: usize| if at == least || at < self.outer { 1 } else { TELLING_SIZE };
            let mut sizes: Vec<_> = (0..self.depth).map(size).collect();
            let (base, mut form) = (greatest(&sizes)?, Affine::default());
            for at in self.outer..self.depth {
                sizes[at] += STEP;
                form = form.plus_times(
                    &Affine::var(Var(at)),
                    (greatest(&sizes)? - base + STEP - 1) / STEP,
                )?;
                sizes[at] -= STEP;
            }
            forms.insert(form);
        }
        Ok(forms.into_iter().collect())
    }
}

/// Those of `forms` that are needed to give their minimum at every one of `sizes`.
fn least_of(mut forms: Vec<Affine>, sizes: &Set<'_>) -> Result<Vec<Affine>> {
    forms.sort_by_key(|form| (form.has_floor(), form.terms().is_empty(), form.clone()));
    forms.dedup();
    for at in (0..forms.len()).rev() {
        let others = forms.iter().enumerate().filter(|(other, _)| *other != at);
        let is_least = others
            .map(|(_, other)| Ok(Condition::NonNegative(other.minus(&forms[at])?.offset(-1)?)));
        if forms.len() > 1
            && sizes.restrict(&Condition::All(is_least.collect::<Result<_>>()?))?.is_empty()?
        {
            forms.remove(at);
        }
    }
    Ok(forms)
}

impl Tiler<'_> {
    /// The buffers for tile sizes with these `names`, valid for all sizes from 1 up.
    pub fn symbolic(&self, names: &[String]) -> std::result::Result<SymbolicTiling, Refusal> {
        self.require_sizes(&vec![2; names.len()])?;
        if self.options.only_sizes.is_some() {
            return Err(crate::unsupported(
                "the tiler was made for sizes that are numbers",
                Default::default(),
            ));
        }
        let (mut kernel, mut sizes) = (self.kernel().clone(), Vec::new());
        for name in &names[..self.dimensions()] {
            if let Some(&same) = sizes.iter().find(|&&size: &&SizeId| kernel[size].name == *name) {
                sizes.push(same);
                continue;
            }
            let mut taken = kernel
                .sizes
                .iter()
                .map(|size| &size.name)
                .chain(kernel.controls.iter().map(|control| &control.name));
            let is_taken = taken.any(|taken| taken == name)
                || kernel.surroundings.reserved.contains(name)
                || kernel
                    .variables
                    .iter()
                    .any(|variable| variable.name.split(['.', '-', '>']).any(|part| part == name));
            if is_taken
                || notation::identifier(name) != *name
                || name.starts_with(|first: char| first.is_ascii_digit())
            {
                return Err(unsupported(
                    format!("`{name}` cannot name a tile size: it is taken, or is no identifier"),
                    Span::default(),
                ));
            }
            sizes.push(SizeId(kernel.sizes.len()));
            kernel.sizes.push(Size::new(name, Type::INT, None));
        }
        let values: Vec<_> = sizes.iter().copied().map(size_value).collect();
        let of_array = |sets: &ArraySets<'_>| {
            self.program.context().renew_work();
            let values = sets.sizes(&values);
            let modulus = |forms: Vec<Affine>| {
                let each =
                    forms.iter().map(|form| Integer::from_form(form, &|var| values[var.0].clone()));
                each.reduce(Integer::min).unwrap_or(1.into()).within(Interval::at_least(1))
            };
            Ok(sets.bounds_on_moduli()?.into_iter().map(modulus).collect())
        };
        let moduli = self
            .arrays
            .iter()
            .map(|band| band.iter().map(of_array).collect())
            .collect::<Result<Vec<Vec<Vec<_>>>>>()?;
        let (mut buffers, mut terms) = (Vec::<SymbolicBuffer>::new(), Vec::new());
        for slot @ (variable, window) in self.buffered() {
            let each = self
                .arrays
                .iter()
                .flatten()
                .zip(moduli.iter().flatten())
                .filter(|(sets, _)| sets.slot() == slot);
            let size = greatest(each.map(|(_, moduli)| cells(moduli)));
            terms.push((size.clone(), kernel[variable].ty.bytes().into()));
            let [loads, stores] = [false, true].map(|is_store| {
                self.uses(slot)
                    .map(|sets| self.notation(sets, is_store, names))
                    .collect::<Result<Vec<_>>>()
            });
            match buffers.last_mut().filter(|_| window > 0) {
                Some(first) => {
                    let earlier = Integer::new(first.cells.clone(), Interval::at_least(1));
                    first.cells = earlier.plus(size).into_expr();
                    first.loads.extend(loads?);
                    first.stores.extend(stores?);
                }
                None => buffers.push(SymbolicBuffer {
                    variable,
                    cells: size.into_expr(),
                    loads: loads?,
                    stores: stores?,
                }),
            }
        }
        Ok(SymbolicTiling {
            kernel,
            sizes,
            buffers,
            bytes: Integer::sum(terms, 0).into_expr(),
            moduli,
        })
    }

    fn notation(&self, sets: &ArraySets<'_>, is_store: bool, sizes: &[String]) -> Result<String> {
        self.program.context().renew_work();
        let exact = sets.exact()?;
        let moved = exact.moved(is_store);
        let (depth, set) = (sets.depth, moved.set(|set| Ok(set.clone()))?);
        let origins = (1..=depth).map(|number| format!("o{number}"));
        let sizes = &sizes[..depth - sets.outer];
        let names: Vec<_> = std::iter::repeat_n("1".to_owned(), sets.outer)
            .chain(sizes.iter().cloned())
            .chain(origins)
            .chain((0..sets.bounds.len()).map(|at| format!("x{at}")))
            .collect();
        let is_positive =
            (0..depth).map(|at| Ok(Condition::NonNegative(Affine::var(Var(at)).offset(-1)?)));
        let known = Set::new(
            set.context(),
            set.dimensions(),
            &Condition::All(is_positive.collect::<Result<_>>()?),
        )?;
        let (array, condition) = (
            notation::identifier(&self.kernel()[sets.variable].name),
            notation::condition(&set.condition_within(&known)?, &names),
        );
        let is_new =
            |(at, name): &(usize, &String)| *at >= sets.outer && !names[..*at].contains(name);
        let parameters = names[..2 * depth].iter().enumerate().filter(is_new);
        Ok(format!(
            "[{}] -> {{ {array}[{}] : {condition} }}",
            parameters.map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", "),
            names[2 * depth..].join(", ")
        ))
    }
}

/// The greatest of some values, of which many are alike.
pub(crate) fn greatest(values: impl Iterator<Item = Integer>) -> Integer {
    let mut distinct: Vec<Integer> = Vec::new();
    for value in values {
        if !distinct
            .iter()
            .any(|known| known.clone().into_expr().same_as(&value.clone().into_expr()))
        {
            distinct.push(value);
        }
    }
    distinct.into_iter().reduce(Integer::max).unwrap_or(1.into())
}
