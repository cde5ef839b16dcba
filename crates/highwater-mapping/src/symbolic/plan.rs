//! Folds the temporaries of a kernel for all the sizes in their ranges.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::pragma::Hold;
use highwater_model::{
    Budget, Cause, Diagnostic, Expr, ExprKind, Fallback, Integer, Kernel, Mapping, Placement,
    Refusal, Scope, SizeId, StatementKind, VariableId,
};
use highwater_polyhedral::{Context, Function, Lifetimes, Set};
use rayon::prelude::*;

use super::family::{Family, Found};
use crate::conflict_set::bounding_box;
use crate::differences::linear;
use crate::lives::ATTEMPTS;
use crate::plan::candidates::{is_owned, obstacle, uses};
use crate::{Addressing, Model, Options};

/// A smaller array is not worth a place in a union.
const LEAST_SHARED_BYTES: u128 = 64;

/// The layout is replayed with each size this far above its least.
const REPLAYED_ABOVE: i128 = 6;

/// That replay gets one of so many parts of the budget.
const REPLAY_PARTS: usize = 100;

/// Where each temporary of a kernel is kept, with formulas for moduli. It is proved to lose no value
/// at any size in the kernel's [ranges](highwater_model::Size::range).
///
/// A size that only the running program knows is in no formula: its maximum is provided for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolicPlan {
    /// The variables that nobody looks at afterwards, in the kernel's order.
    pub temporaries: Vec<SymbolicTemporary>,
    /// The bytes of each union that several of them share, at the typical sizes.
    pub arenas: Vec<u128>,
    /// The bytes that all take.
    pub formula: Expr,
    /// Its value at the typical sizes.
    pub bytes: u128,
}

/// One variable of a [`SymbolicPlan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolicTemporary {
    /// The variable.
    pub variable: VariableId,
    /// The elements that it has room for.
    pub formula: Integer,
    /// Its value at the typical sizes.
    pub cells: u128,
    /// The family of its mapping, or `None` if it stays as it is written.
    pub model: Option<Model>,
    /// The position of its union, if it shares memory.
    pub arena: Option<usize>,
    /// Why no mapping was looked for.
    pub obstacle: Option<Diagnostic>,
    coordinates: Vec<Coordinate>,
    /// The box that holds its used elements at all sizes.
    bounds: Vec<Interval>,
}

/// `(coefficients . subscripts + offset) mod modulus`, in which the sum is not negative.
#[derive(Clone, Debug)]
struct Coordinate {
    coefficients: Vec<Integer>,
    offset: Integer,
    modulus: Integer,
    wraps: bool,
}

impl Coordinate {
    fn sum(&self, subscripts: &[Integer]) -> Integer {
        let term = |(factor, index): (&Integer, &Integer)| match factor.range().single() {
            Some(constant) => (index.clone(), constant),
            None => (factor.clone().product(index.clone()), 1),
        };
        Integer::sum(
            self.coefficients.iter().zip(subscripts).map(term).chain([(self.offset.clone(), 1)]),
            0,
        )
    }

    fn index(&self, subscripts: &[Integer]) -> Expr {
        let sum = self.sum(subscripts).within(Interval::at_least(0));
        match self.modulus.range().single() {
            _ if !self.wraps => sum,
            Some(modulus) => sum.modulo(modulus),
            None => sum.remainder(self.modulus.clone()),
        }
        .into_expr()
    }
}

/// One kernel's arrays, and how they are to be folded.
struct Planner<'a> {
    kernel: &'a Kernel,
    view: AffineKernel,
    lifetimes: Lifetimes<'a>,
    models: Vec<Model>,
    keeps_rows: bool,
}

impl SymbolicPlan {
    /// Every size of `kernel` that has no value needs a range, in which no access leaves its array.
    /// If it `keeps_rows`, only subscripts that take a few values at a time wrap, as suits a processor.
    pub fn within(
        kernel: &Kernel,
        options: &Options,
        keeps_rows: bool,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        if options.addressing != Addressing::LeastMemory {
            let message = "moduli that are formulas have no masks and no counters";
            return Err(Refusal::new(Cause::Unsupported, message, kernel.span));
        }
        let budget = &budget.for_stage("folding");
        let (view, lifetimes) = (AffineKernel::new(kernel)?, Lifetimes::within(kernel, budget)?);
        let models = match options.model {
            _ if keeps_rows => vec![Model::LefebvreFeautrier],
            Some(model) => vec![model],
            None => Model::ALL.to_vec(),
        };
        let (planner, holds) =
            (Planner { kernel, view, lifetimes, models, keeps_rows }, kernel.holds());
        let owned = kernel.each_variable().zip(uses(kernel)).filter(|((_, variable), uses)| {
            !uses.is_empty()
                && is_owned(variable, uses.iter().any(|it| !matches!(it.kind, ExprKind::Load(_))))
        });
        let owned = Vec::from_iter(
            owned.map(|((id, _), uses)| (id, obstacle(kernel, id, &uses, &holds[id.0]))),
        );
        let shares = budget.split(
            owned.iter().filter(|it| !kernel[it.0].extents.is_empty()).count().max(ATTEMPTS),
        );
        let mut shares = shares.into_iter();
        let owned =
            Vec::from_iter(owned.into_iter().map(|it| {
                (if kernel[it.0].extents.is_empty() { None } else { shares.next() }, it)
            }));
        let each = owned
            .into_par_iter()
            .map(|(share, (id, obstacle))| planner.temporary(id, obstacle, share));
        let mut temporaries =
            Vec::from_iter(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten());
        let unions = if options.share { planner.share(&mut temporaries, &holds) } else { 0 };

        let typical = kernel.at_typical_sizes();
        let bytes = |it: &SymbolicTemporary| {
            it.formula.clone().times(kernel[it.variable].ty.bytes().into())
        };
        let value = |formula: &Integer| {
            formula.clone().into_expr().constant(&typical).unwrap_or(0).unsigned_abs()
        };
        let members = |arena: usize| temporaries.iter().filter(move |it| it.arena == Some(arena));
        let arenas = Vec::from_iter(
            (0..unions).filter_map(|arena| members(arena).map(bytes).reduce(Integer::max)),
        );
        let apart = temporaries.iter().filter(|it| it.arena.is_none()).map(bytes);
        let formula = collected(
            kernel,
            Integer::sum(apart.chain(arenas.iter().cloned()).map(|it| (it, 1)), 0),
        );
        let (arenas, bytes) = (arenas.iter().map(value).collect(), value(&formula));
        let plan = Self { temporaries, arenas, formula: formula.into_expr(), bytes };
        plan.confirm(kernel, budget)?;
        Ok(plan)
    }

    /// Runs `kernel` on the layout at small sizes, which owes nothing to the conflicts.
    fn confirm(&self, kernel: &Kernel, budget: &Budget) -> Result<(), Refusal> {
        let mut small = kernel.clone();
        kernel.ranges().for_each(|(id, range)| {
            small[id].value = Some(range.most.min(range.least + REPLAYED_ABOVE))
        });
        if small.premise.as_ref().is_some_and(|premise| premise.constant(&small) == Some(0)) {
            return Ok(());
        }
        let value = |formula: &Integer| formula.clone().into_expr().constant(&small).unwrap_or(0);
        let (mut placements, count) = (Vec::new(), self.arenas.len());
        let room = self
            .temporaries
            .iter()
            .map(|it| value(&it.formula) * i128::from(kernel[it.variable].ty.bytes()))
            .max();
        for (position, temporary) in
            self.temporaries.iter().enumerate().filter(|(_, it)| it.model.is_some())
        {
            let mut mapping = Mapping::default();
            for Coordinate { coefficients, offset, modulus, .. } in &temporary.coordinates {
                let mut axis = highwater_model::Axis::new(
                    coefficients.iter().map(value).collect(),
                    value(modulus),
                );
                axis.offset = value(offset);
                mapping.axes.push(axis);
            }
            let address = temporary.arena.unwrap_or(count + position) as i128 * room.unwrap_or(0);
            placements.push(Placement::new(temporary.variable, mapping, address));
        }
        let loss =
            highwater_replay::check_layout_within(&small, &placements, &budget.share(REPLAY_PARTS));
        match loss.optional()?.flatten() {
            Some(loss) => {
                Err(Refusal::internal(format!("a layout fails its check: {loss}"), loss.span))
            }
            None => Ok(()),
        }
    }

    /// `kernel`, which the plan must be made for, with its temporaries in their new places.
    pub fn apply(&self, kernel: &Kernel) -> Result<Kernel, Refusal> {
        let mut result = kernel.clone();
        for SymbolicTemporary { variable, coordinates, bounds, arena, .. } in
            self.temporaries.iter().filter(|it| it.model.is_some())
        {
            let (mut target, known) = (*variable, kernel.variables.get(variable.0));
            let mut folded =
                known.filter(|it| it.extents.len() == bounds.len()).cloned().ok_or_else(|| {
                    Refusal::new(Cause::Kernel, "the plan is for another kernel", kernel.span)
                })?;
            if has_run_time_extent(kernel, *variable)
                && !has_threads(kernel)
                && is_outermost(kernel, *variable)
            {
                folded.scope = Scope::Static;
            }
            folded.extents =
                coordinates.iter().map(|it| Some(it.modulus.clone().into_expr())).collect();
            folded.set_before = false;
            if let Some(arena) = arena {
                let number =
                    if self.arenas.len() > 1 { (arena + 1).to_string() } else { String::new() };
                (folded.arena, folded.declaration) = (Some(format!("arena{number}")), None);
                result[*variable].name = result.fresh_name(&folded.name);
                target = VariableId(result.variables.len());
                result.variables.push(folded.clone());
            }
            result[target] = folded;
            for statement in &mut result.body {
                statement.rewrite(&mut |part| {
                    let Some(place) = part.place_mut().filter(|it| it.variable == *variable) else {
                        return false;
                    };
                    let subscripts = place.subscripts.drain(..).zip(bounds);
                    let subscripts = Vec::from_iter(
                        subscripts.map(|(index, &range)| Integer::new(index, range)),
                    );
                    (place.variable, place.subscripts) =
                        (target, coordinates.iter().map(|it| it.index(&subscripts)).collect());
                    true
                });
            }
        }
        result.validate_rewritten()?;
        Ok(result)
    }
}

/// `sum` with its like terms collected.
fn collected(kernel: &Kernel, sum: Integer) -> Integer {
    let expr = sum.clone().into_expr();
    let term = |&(term, factor): &(&Expr, i128)| {
        (Integer::new(term.clone(), Interval::new(0, 1 << 48)), factor)
    };
    highwater_model::Sum::of_values(kernel, &expr, None)
        .map_or(sum, |it| Integer::sum(it.terms.iter().map(term), it.constant))
}

fn run_time_size(kernel: &Kernel, expr: &Expr) -> Option<SizeId> {
    let mut found = None;
    expr.walk(&mut |part| match part.kind {
        ExprKind::Size(size) if !kernel[size].compile_time && kernel[size].value.is_none() => {
            found = Some(size)
        }
        _ => {}
    });
    found
}

fn has_run_time_extent(kernel: &Kernel, id: VariableId) -> bool {
    kernel[id].extents.iter().flatten().any(|extent| run_time_size(kernel, extent).is_some())
}

fn has_threads(kernel: &Kernel) -> bool {
    kernel.surroundings.is_reentered
        || kernel.first_orphaned_directive().is_some()
        || kernel.first_parallel_mark().is_some()
}

/// Whether no loop declares `id`.
fn is_outermost(kernel: &Kernel, id: VariableId) -> bool {
    let mut is_inside = false;
    kernel.walk(|statement| {
        if matches!(statement.kind, StatementKind::For(_)) {
            statement.walk(&mut |inner| is_inside |= inner.kind == StatementKind::Declare(id));
        }
    });
    !is_inside
}

impl Planner<'_> {
    /// `None` for an array with no extent that cannot be folded, of which no size is known.
    fn temporary(
        &self,
        variable: VariableId,
        mut obstacle: Option<Diagnostic>,
        share: Option<Budget>,
    ) -> Result<Option<SymbolicTemporary>, Refusal> {
        let (kernel, typical) = (self.kernel, self.kernel.at_typical_sizes());
        let size = |var: Var| kernel.size_value(self.view.parameters[var.0], Interval::default());
        let mut extents = self.view.extents[variable.0].iter();
        let declared = extents.try_fold(Integer::from(1), |all, extent| {
            Some(all.product(Integer::from_form(extent.as_ref()?, &size)))
        });
        let as_written = declared.zip(typical.declared_elements(variable));
        let Some(share) = share else {
            return Ok(as_written.map(|(formula, cells)| {
                SymbolicTemporary::as_written(variable, formula, cells, None)
            }));
        };
        if obstacle.is_none() {
            match self.folded(variable, &share).recoverable()? {
                Ok(folded) => {
                    let open = run_time_size(kernel, &folded.formula.clone().into_expr());
                    let is_gain = as_written.as_ref().is_none_or(|it| folded.cells < it.1);
                    match open {
                        Some(size) if is_gain || has_run_time_extent(kernel, variable) => {
                            return Err(Refusal::needs_maximum(&kernel[variable], &kernel[size]));
                        }
                        // Even with no gain by itself, it may share its memory.
                        None if as_written.as_ref().is_none_or(|it| folded.cells <= it.1)
                            || has_run_time_extent(kernel, variable) =>
                        {
                            return Ok(Some(folded));
                        }
                        _ => {}
                    }
                }
                Err(refusal) => {
                    obstacle =
                        Some(Diagnostic::new(refusal.diagnostic.message, kernel[variable].span))
                }
            }
        }
        Ok(as_written.map(|(formula, cells)| {
            SymbolicTemporary::as_written(variable, formula, cells, obstacle)
        }))
    }

    fn folded(&self, variable: VariableId, budget: &Budget) -> Result<SymbolicTemporary, Refusal> {
        let (kernel, context) = (self.kernel, Context::within(budget)?);
        let conflicts = self.lifetimes.conflicts(&context);
        let unfit = |why: &str| Refusal::new(Cause::Unsupported, why, kernel[variable].span);
        if kernel[variable].set_before && !conflicts.inputs(variable)?.is_empty()? {
            return Err(unfit("it brings values into the kernel"));
        }
        let family = self.family(
            variable,
            conflicts.differences(variable)?,
            conflicts.footprint(variable)?,
        )?;
        let best = family.foldings(&self.models)?.into_iter().min_by_key(|found| found.cells.value);
        let best = best.ok_or_else(|| unfit("this model has no one mapping for all the sizes"))?;
        let best = if self.keeps_rows { with_whole_rows(&family, best)? } else { best };
        let first = family.values.len();
        let bounds = bounding_box(&family.footprint)?.split_off(first);
        let mut coordinates = Vec::new();
        for (coefficients, modulus) in best.axes {
            let numbers = coefficients
                .iter()
                .map(|it| it.form.as_ref()?.as_constant())
                .collect::<Option<Vec<_>>>();
            let coefficients = coefficients.into_iter().map(|it| it.expr).collect();
            let mut coordinate =
                Coordinate { coefficients, offset: 0.into(), modulus: modulus.expr, wraps: true };
            if let Some((row, length)) = numbers.zip(modulus.form) {
                let form = linear(&row, first)?;
                let least = family
                    .bound(&family.footprint, &form.times(-1)?, &mut family.range.clone())?
                    .unwrap_or_default();
                let fits = |offset: &Affine| {
                    let sum = form.plus(offset)?;
                    let outside = Condition::NonNegative(sum.minus(&length)?)
                        .or(Condition::NonNegative(sum).negated()?);
                    Ok::<_, Refusal>(family.footprint.restrict(&outside)?.is_empty()?)
                };
                let (is_plain, is_shifted) = (fits(&Affine::default())?, fits(&least)?);
                let is_natural = family.footprint.range(&form)?.is_none_or(|it| it.low >= Some(0));
                coordinate.wraps = !is_plain && !is_shifted;
                if !is_plain && (is_shifted || !is_natural) {
                    coordinate.offset = family.formula(least)?.expr;
                }
            } else {
                let subscripts = Vec::from_iter(
                    bounds
                        .iter()
                        .map(|&range| Integer::new(coordinate.modulus.clone().into_expr(), range)),
                );
                let least = coordinate
                    .sum(&subscripts)
                    .range()
                    .low
                    .ok_or(highwater_math::Error::Unbounded)?;
                coordinate.offset = (-least).max(0).into();
            }
            coordinates.push(coordinate);
        }
        let (formula, cells, model) =
            (best.cells.expr, best.cells.value.unsigned_abs(), Some(best.model));
        Ok(SymbolicTemporary {
            variable,
            formula,
            cells,
            model,
            arena: None,
            obstacle: None,
            coordinates,
            bounds,
        })
    }

    /// The conflicts in terms of the sizes that a declaration can use, and of those with no maximum.
    fn family<'c>(
        &self,
        variable: VariableId,
        differences: Set<'c>,
        footprint: Set<'c>,
    ) -> Result<Family<'_, 'c>, Refusal> {
        let (kernel, all) = (self.kernel, &self.view.parameters);
        let (mut kept, mut values) = (Vec::new(), Vec::new());
        for (at, size) in all.iter().map(|&size| &kernel[size]).enumerate() {
            let range = size.range.ok_or_else(|| Refusal::missing_size(size))?;
            if size.compile_time || !range.has_maximum {
                kept.push(at);
                values.push(range.typical);
            }
        }
        let projected = |set: Set<'c>| {
            let forms = Vec::from_iter(
                kept.iter()
                    .copied()
                    .chain(all.len()..set.dimensions())
                    .map(|at| Affine::var(Var(at))),
            );
            set.image(&Function::new(set.context(), set.dimensions(), &forms)?)?.simplified()
        };
        let extent = |extent: &Option<Affine>| {
            let form = extent.as_ref().filter(|form| {
                (0..all.len()).all(|at| kept.contains(&at) || !form.uses(Var(at)))
            })?;
            form.compose(&|var| {
                Affine::var(Var(kept.iter().position(|&at| at == var.0).unwrap_or(0)))
            })
            .ok()
        };
        let family = Family {
            kernel,
            sizes: kept.iter().map(|&at| all[at]).collect(),
            values,
            extents: self.view.extents[variable.0].iter().map(extent).collect(),
            range: projected(Set::new(footprint.context(), all.len(), &self.view.premise)?)?,
            differences: projected(differences)?,
            footprint: projected(footprint)?,
            may_narrow: false,
        };
        Ok(family.with_zero()?)
    }

    /// Puts arrays into unions, each into the first whose members are all done with before it starts
    /// or start after it. Returns the number of unions.
    fn share(&self, temporaries: &mut [SymbolicTemporary], holds: &[Hold]) -> usize {
        let kernel = self.kernel;
        let may_share = |&at: &usize| {
            let SymbolicTemporary { variable, model, cells, .. } = temporaries[at];
            let is_plain = kernel[variable].attributes.is_plain()
                && holds[variable.0] == Hold::None
                && is_outermost(kernel, variable);
            let is_named =
                kernel[variable].name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            model.is_some()
                && is_plain
                && is_named
                && cells * u128::from(kernel[variable].ty.bytes()) >= LEAST_SHARED_BYTES
        };
        let mut unions: Vec<Vec<usize>> = Vec::new();
        for at in (0..temporaries.len()).filter(may_share).filter(|_| !has_threads(kernel)) {
            let is_apart = |&other: &usize| {
                self.lifetimes.are_apart(temporaries[at].variable, temporaries[other].variable)
            };
            match unions.iter_mut().find(|members| members.iter().all(is_apart)) {
                Some(members) => members.push(at),
                None => unions.push(vec![at]),
            }
        }
        unions.retain(|members| members.len() > 1);
        for (arena, members) in unions.iter().enumerate() {
            members.iter().for_each(|&at| temporaries[at].arena = Some(arena));
        }
        unions.len()
    }
}

/// `found`, whose axes are dimensions, with all of each dimension of which it keeps over half.
fn with_whole_rows<'c>(
    family: &Family<'_, 'c>,
    mut found: Found<'c>,
) -> Result<Found<'c>, Refusal> {
    for (coefficients, modulus) in &mut found.axes {
        let form =
            linear(&Vec::from_iter(coefficients.iter().map(|it| it.value)), family.values.len())?;
        let last = family.bound(&family.footprint, &form, &mut family.range.clone())?;
        let whole = family.formula(last.unwrap_or_default().offset(1)?)?;
        let is_natural = family.footprint.range(&form)?.is_some_and(|it| it.low >= Some(0));
        let is_positive = whole.expr.range().low > Some(0);
        if is_natural && is_positive && 2 * modulus.value > whole.value {
            *modulus = whole;
        }
    }
    Ok(family.folding(found.model, found.axes, &found.range)?)
}

impl SymbolicTemporary {
    fn as_written(
        variable: VariableId,
        formula: Integer,
        cells: u128,
        obstacle: Option<Diagnostic>,
    ) -> Self {
        let (coordinates, bounds) = Default::default();
        Self { variable, formula, cells, model: None, arena: None, obstacle, coordinates, bounds }
    }
}
