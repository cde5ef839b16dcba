//! Copies each row of a large array to a local one while it is in use, and leaves all arrays in place.
//!
//! Locals lie after the other arrays, and so beside the last of those. Where these are the small
//! and busy ones, the row's home bank can sleep until the next row is fetched.

use std::sync::Arc;

use highwater_math::Interval;
use highwater_model::{
    Expr, ExprKind, Integer, Kernel, Known, Refusal, Scope, Span, Statement, StatementKind,
    Variable, VariableId,
};

use crate::Layout;
use crate::arrays::{Array, reason_to_stay};
use crate::conversion::copy_nest;
use crate::memory::Banks;
use crate::reorder::Variant;
use crate::simulate::Run;
use crate::trace::Trace;

/// Copies are made only for this relative gain.
const LEAST_GAIN: f64 = 0.02;

/// The rows of so many of the largest arrays are tried.
const MAX_VISITORS: usize = 3;

/// A variant in which the rows of one array are copied.
pub(crate) struct Visit {
    pub variant: Variant,
    pub layout: Layout,
    /// The position of that array.
    pub visitor: usize,
    pub energy_nj: f64,
}

/// The cheapest visit in `variant`, if it costs clearly less than `rival_nj`.
pub(crate) fn cheapest(
    variant: &Variant,
    arrays: &[Array],
    banks: &Banks,
    rival_nj: f64,
) -> Result<Option<Visit>, Refusal> {
    let (kernel, mut best) = (&*variant.kernel, None::<Visit>);
    let mut visitors = Vec::from_iter(arrays.iter().enumerate().filter(|(_, array)| {
        let variable = &kernel[array.variable];
        let is_data = variable.set_before && variable.values.is_none() && !array.is_pinned;
        is_data && reason_to_stay(variable).is_none() && array.extents.len() > 1
    }));
    visitors.sort_by_key(|(_, array)| -array.bytes());
    for (visitor, array) in visitors.into_iter().take(MAX_VISITORS) {
        let row = Array {
            variable: VariableId(kernel.variables.len()),
            extents: array.extents[array.extents.len() - 1..].to_vec(),
            incoming: None,
            outgoing: None,
            ..array.clone()
        };
        let mut layout = Layout::as_written(&[arrays, std::slice::from_ref(&row)].concat(), 0);
        layout.buffers = layout.placements.split_off(arrays.len());
        let visited =
            with_copies(kernel, array, &row).filter(|_| layout.bytes() <= banks.capacity());
        let Some((trace, visited)) = visited.and_then(|it| Some((Trace::new(&it).ok()?, it)))
        else {
            continue;
        };
        let (energy_nj, _) = Run { trace: &trace, layout: &layout, banks }.energy()?;
        if energy_nj < best.as_ref().map_or(rival_nj * (1.0 - LEAST_GAIN), |it| it.energy_nj) {
            let steps = variant.steps.clone();
            let variant = Variant { kernel: Arc::new(visited), trace: Arc::new(trace), steps };
            best = Some(Visit { variant, layout, visitor, energy_nj });
        }
    }
    Ok(best)
}

/// `kernel` with `row` in the place of `array` in the outermost loops that keep to one row.
fn with_copies(kernel: &Kernel, array: &Array, row: &Array) -> Option<Kernel> {
    let (mut visited, like) = (kernel.clone(), &kernel[array.variable]);
    let length = vec![Some(Integer::from(row.extents[0]).into_expr())];
    let name = visited.fresh_name(&format!("{}_row", like.name));
    let mut variable = Variable::new(name, like.ty, length, Scope::Local);
    (variable.type_name, variable.attributes) =
        (like.type_name.clone(), like.attributes.of_elements());
    visited.variables.push(variable);
    let mut body = std::mem::take(&mut visited.body);
    let is_used = Copier { kernel: &mut visited, array, row }.enter(&mut body, &Known::new(kernel));
    body.insert(0, Statement::new(StatementKind::Declare(row.variable), Span::default()));
    visited.body = body;
    visited.pin_sizes();
    // One row could not serve several threads.
    (is_used && kernel.first_parallel_mark().is_none() && visited.validate().is_ok())
        .then_some(visited)
}

struct Copier<'a> {
    kernel: &'a mut Kernel,
    array: &'a Array,
    row: &'a Array,
}

impl Copier<'_> {
    /// Whether any loop of `body` has got copies.
    fn enter(&mut self, body: &mut [Statement], known: &Known<'_>) -> bool {
        let mut is_used = false;
        for statement in body {
            if let StatementKind::For(header) = &mut statement.kind {
                let inside = known.inside(header);
                is_used |= self.surround(&mut header.body, &inside).is_some()
                    || self.enter(&mut header.body, &inside);
            }
        }
        is_used
    }

    /// Puts copies around `body`, if it has a loop, always runs to its end and keeps to one row.
    fn surround(&mut self, body: &mut Vec<Statement>, known: &Known<'_>) -> Option<()> {
        let (mut inner, mut is_simple) = (Vec::new(), true);
        let (mut picks, mut is_written) = (Vec::<Vec<Expr>>::new(), false);
        for statement in body.iter() {
            statement.walk(&mut |it| match &it.kind {
                StatementKind::For(header) => inner.push(header.iterator),
                StatementKind::If { .. }
                | StatementKind::Block(..)
                | StatementKind::Operation(_) => {}
                StatementKind::Declare(id) => is_simple &= *id != self.array.variable,
                _ => is_simple = false,
            });
            statement.walk_expressions(&mut |part| {
                if let Some(place) = part.place().filter(|it| it.variable == self.array.variable) {
                    is_simple &= !matches!(part.kind, ExprKind::Address { .. });
                    is_written |= !matches!(part.kind, ExprKind::Load(_));
                    picks
                        .push(place.subscripts.split_last().map_or(Vec::new(), |it| it.1.to_vec()));
                }
            });
        }
        let pick = picks.first().filter(|_| is_simple && !inner.is_empty())?;
        let is_steady = |(index, &extent): (&Expr, &i128)| {
            index.is_control(self.kernel)
                && !index
                    .any(&mut |it| matches!(it.kind, ExprKind::Control(id) if inner.contains(&id)))
                && Interval::new(0, extent - 1).contains(known.range(index))
        };
        let is_alike = |other: &Vec<Expr>| other.iter().zip(pick).all(|(a, b)| a.same_as(b));
        (pick.iter().zip(&self.array.extents).all(is_steady) && picks.iter().all(is_alike))
            .then_some(())?;

        for statement in body.iter_mut() {
            statement.rewrite(&mut |part| {
                let place = part.place_mut().filter(|it| it.variable == self.array.variable);
                place.is_some_and(|place| {
                    place.variable = self.row.variable;
                    place.subscripts.drain(..pick.len());
                    true
                })
            });
        }
        let home = (self.array.variable, pick.iter().cloned().enumerate().collect());
        let (away, bounds) = ((self.row.variable, Vec::new()), vec![(0, self.row.extents[0] - 1)]);
        body.insert(0, copy_nest(self.kernel, &bounds, &home, &away));
        body.extend(is_written.then(|| copy_nest(self.kernel, &bounds, &away, &home)));
        Some(())
    }
}
