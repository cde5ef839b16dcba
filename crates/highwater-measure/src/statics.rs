//! Private statics, of which only the *state* outlasts a call: the elements that the kernel may
//! write, and that the next call may read before it writes them.

use std::borrow::Cow;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{
    Budget, Control, ControlId, Expr, ExprKind, Fallback, Integer, Kernel, Place, Refusal, Role,
    Scope, Site, Span, Statement, StatementKind, Type, VariableId,
};
use highwater_polyhedral::{Context, Lifetimes, LoopSink, Map, Set, generate_loops};

use crate::engines::{Need, instant_estimate, quickest_for};

/// Each question gets one of so many parts of a budget.
const PARTS: usize = 20;

/// Those of `wanted` that the kernel is proved to write before it reads them.
pub fn written_first(
    kernel: &Kernel,
    wanted: &[VariableId],
    budget: &Budget,
) -> Result<Vec<VariableId>, Refusal> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut alone = kernel.clone();
    for (index, variable) in alone.variables.iter_mut().enumerate() {
        variable.constant = !wanted.contains(&VariableId(index));
        (variable.visible_after, variable.set_before, variable.streamed) = (true, true, false);
    }
    let part = budget.share(PARTS);
    if kernel.ranges().any(|(size, _)| kernel[size].value.is_none()) {
        let (lifetimes, context) =
            (Lifetimes::within(&alone, &part).optional()?, Context::within(&part)?);
        let (Some(lifetimes), mut found) = (lifetimes, Vec::new()) else { return Ok(Vec::new()) };
        for &id in wanted {
            let has_none =
                || Ok::<_, Refusal>(lifetimes.conflicts(&context).inputs(id)?.is_empty()?);
            found.extend((has_none().optional()? == Some(true)).then_some(id));
        }
        return Ok(found);
    }
    let roles: Vec<_> = if kernel.sizes.iter().all(|size| size.value.is_some()) {
        let storage = match instant_estimate(&alone, &part)? {
            None => quickest_for(Need::EachVariable, &alone, None, &part)
                .optional()?
                .map(|it| it.storage),
            estimate => estimate,
        };
        storage.iter().flat_map(|it| &it.variables).map(|it| it.role).collect()
    } else {
        let formulas =
            highwater_polyhedral::analyze_symbolically_within(&alone, &part).optional()?;
        formulas.iter().flat_map(|it| &it.variables).map(|it| it.1).collect()
    };
    Ok(wanted.iter().copied().filter(|id| roles.get(id.0) == Some(&Role::Output)).collect())
}

/// Makes a temporary of each private static that has no state.
pub fn settle(kernel: &mut Kernel, budget: &Budget) -> Result<(), Refusal> {
    // Threads of the caller may pass values to each other through one.
    if kernel.first_orphaned_directive().is_some() {
        kernel.variables.iter_mut().for_each(|variable| variable.is_private = false);
    }
    let uses = uses(kernel);
    for (variable, used) in kernel.variables.iter_mut().zip(uses) {
        variable.is_private &= used.may_change;
    }
    // A temporary that holds nothing from before can also get another shape.
    let is_open = |(_, it): &(VariableId, &highwater_model::Variable)| {
        it.is_state()
            || it.set_before
                && !it.visible_after
                && !it.streamed
                && !it.constant
                && !it.extents.is_empty()
    };
    let open: Vec<_> = kernel.each_variable().filter(is_open).map(|(id, _)| id).collect();
    for id in written_first(kernel, &open, budget)? {
        (kernel[id].visible_after, kernel[id].set_before) = (false, false);
    }
    Ok(())
}

/// What the body of a kernel does to a variable.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Use {
    /// Whether an expression loads it.
    pub is_loaded: bool,
    /// Whether one assigns it, updates it, or takes its address.
    pub may_change: bool,
}

/// The use of each variable, by its position.
pub fn uses(kernel: &Kernel) -> Vec<Use> {
    let mut uses = vec![Use::default(); kernel.variables.len()];
    for statement in &kernel.body {
        statement.walk_expressions(&mut |part| match (part.place(), &part.kind) {
            (Some(place), ExprKind::Load(_)) => uses[place.variable.0].is_loaded = true,
            (Some(place), _) => uses[place.variable.0].may_change = true,
            (None, _) => {}
        });
    }
    uses
}

fn with_state(kernel: &Kernel) -> Vec<VariableId> {
    kernel.each_variable().filter(|(_, variable)| variable.is_state()).map(|(id, _)| id).collect()
}

/// Lets `edit` change a copy of `kernel` for each array with state, given the elements that are
/// read first and those of them that are written.
fn edited<'k>(
    kernel: &'k Kernel,
    budget: &Budget,
    mut edit: impl FnMut(&mut Kernel, VariableId, [Set<'_>; 2]) -> Result<(), Refusal>,
) -> Result<Cow<'k, Kernel>, Refusal> {
    let (mut arrays, part) = (with_state(kernel), budget.share(PARTS));
    arrays.retain(|&id| {
        !kernel[id].extents.is_empty() && kernel.sizes.iter().all(|size| size.value.is_some())
    });
    let lifetimes = arrays.first().map(|_| Lifetimes::within(kernel, &part).optional());
    let Some(lifetimes) = lifetimes.transpose()?.flatten() else {
        return Ok(Cow::Borrowed(kernel));
    };
    let (context, mut result) = (Context::within(&part)?, kernel.clone());
    let conflicts = lifetimes.conflicts(&context);
    for id in arrays.into_iter().filter(|&id| lifetimes.is_in_bounds(id)) {
        let mut attempt = || {
            let inputs = conflicts.inputs(id)?;
            let state = inputs.intersect(&conflicts.written(id)?)?.simplified()?;
            edit(&mut result, id, [inputs, state])
        };
        attempt().optional()?;
    }
    Ok(Cow::Owned(result))
}

/// `kernel` for an engine: each static with state is no output, but has that state read at the end.
pub fn with_state_read<'k>(
    kernel: &'k Kernel,
    budget: &Budget,
) -> Result<Cow<'k, Kernel>, Refusal> {
    edited(kernel, budget, |kernel, id, [_, state]| {
        let ty = kernel[id].ty;
        let reads = each_element(kernel, &state, |at| {
            Expr::new(ExprKind::Load(place(id, at)), ty, Span::default())
        })?;
        kernel.body.extend(reads);
        kernel[id].visible_after = false;
        Ok(())
    })
}

/// `kernel` with the state of a static in a smaller one, where it is under half of the elements.
/// The rest is then a temporary, which is filled from that at the start and saved to it at the end.
pub fn with_state_apart<'k>(
    kernel: &'k Kernel,
    budget: &Budget,
) -> Result<Cow<'k, Kernel>, Refusal> {
    let holds = kernel.holds();
    edited(kernel, budget, |kernel, id, [inputs, _]| {
        let ends = |at: usize| {
            Ok::<_, Refusal>(inputs.range(&Affine::var(Var(at)))?.and_then(Interval::ends))
        };
        let ends =
            (0..kernel[id].extents.len()).map(ends).collect::<Result<Option<Vec<_>>, _>>()?;
        let Some(ends) =
            ends.filter(|_| kernel[id].starts_as_zero && holds[id.0] == Default::default())
        else {
            return Ok(());
        };
        let cells = ends
            .iter()
            .fold(1_u128, |all, (low, high)| all.saturating_mul(high.abs_diff(*low) + 1));
        if kernel.declared_elements(id).is_none_or(|all| cells > all / 2) {
            return Ok(());
        }
        let mut inside = Condition::TRUE;
        for (at, (low, high)) in ends.iter().enumerate() {
            let index = Affine::var(Var(at));
            inside = inside
                .and(Condition::NonNegative(index.clone().offset(-low)?))
                .and(Condition::NonNegative(index.times(-1)?.offset(*high)?));
        }
        let (cells, kept, ty) = (
            Set::new(inputs.context(), ends.len(), &inside)?,
            VariableId(kernel.variables.len()),
            kernel[id].ty,
        );
        let copy = |is_saved: bool| {
            let ends = &ends;
            move |at: Vec<Integer>| {
                let shifted =
                    at.iter().zip(ends).map(|(index, (low, _))| index.clone().minus((*low).into()));
                let mut places = [place(kept, shifted.collect()), place(id, at)];
                places.rotate_left(usize::from(!is_saved));
                let [target, source] = places;
                let value = Box::new(Expr::new(ExprKind::Load(source), ty, Span::default()));
                Expr::new(ExprKind::Assign { target, op: None, value }, ty, Span::default())
            }
        };
        let (fill, save) =
            (each_element(kernel, &cells, copy(false))?, each_element(kernel, &cells, copy(true))?);
        let mut state = kernel[id].clone();
        (state.name, state.declaration, state.scope) =
            (kernel.fresh_name(&format!("{}_kept", state.name)), None, Scope::Static);
        state.extents = ends
            .iter()
            .map(|(low, high)| Some(Integer::from(high - low + 1).into_expr()))
            .collect();
        kernel.variables.push(state);
        (kernel[id].visible_after, kernel[id].set_before) = (false, false);
        let is_inside =
            matches!(kernel[id].declaration.as_ref().map(|it| &it.site), Some(Site::Kept { .. }));
        let start = kernel
            .body
            .iter()
            .position(|it| is_inside && it.kind == StatementKind::Declare(id))
            .map_or(0, |at| at + 1);
        kernel.body.splice(start..start, fill);
        kernel.body.extend(save);
        kernel.pin_sizes();
        Ok(())
    })
}

fn place(variable: VariableId, subscripts: Vec<Integer>) -> Place {
    Place::new(variable, subscripts.into_iter().map(Integer::into_expr).collect(), Span::default())
}

/// Loops that make one operation for each of `elements`, in the order of their addresses.
pub fn each_element(
    kernel: &mut Kernel,
    elements: &Set<'_>,
    operation: impl Fn(Vec<Integer>) -> Expr,
) -> Result<Vec<Statement>, Refusal> {
    struct Sink<'k, F>(&'k mut Kernel, F);
    impl<F: Fn(Vec<Integer>) -> Expr> LoopSink for Sink<'_, F> {
        fn open(&mut self, _: usize, dimension: usize, ty: Type) -> ControlId {
            self.0.controls.push(Control::new(format!("i{dimension}"), ty));
            ControlId(self.0.controls.len() - 1)
        }

        fn run(&mut self, _: usize, subscripts: Vec<Integer>) -> Vec<Statement> {
            vec![Statement::new(StatementKind::Operation(self.1(subscripts)), Span::default())]
        }
    }
    let order: Vec<_> = (0..elements.dimensions()).map(|at| Affine::var(Var(at))).collect();
    let (known, order) = (Set::universe(elements.context(), 0), Map::graph(elements, &order)?);
    Ok(generate_loops((&[], &known), &[order], &[], &mut Sink(kernel, operation))?)
}
