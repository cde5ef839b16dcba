//! Lets a small array travel from bank to bank, beside the rows of a large one that it is used with.
//!
//! In a nest whose outermost loop counts banks, the small array is replaced by that bank's row of a
//! buffer. It is copied there from the row before, and goes home after the last. One row or column of
//! a large array that is only read travels likewise, once for each iteration of a loop around that.

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Known, Scope, Span, Statement,
    StatementKind, Variable, VariableId,
};

use crate::arrays::Array;
use crate::conversion::copy_nest;

/// An array that travels in one nest.
#[derive(Clone, Copy)]
pub(crate) struct Traveller {
    /// Its position among the arrays.
    pub array: usize,
    /// One of its accesses in that nest.
    pub span: Span,
    /// The dimension whose subscript picks the slice that travels, if not all of it does.
    pub sliced: Option<usize>,
}

impl Traveller {
    /// The number of elements that travel.
    pub fn length(&self, arrays: &[Array]) -> i128 {
        arrays[self.array].extents[usize::from(self.sliced == Some(0))]
    }
}

/// The travellers of a kernel. Those of different nests share their buffers.
#[derive(Clone, Default)]
pub(crate) struct Itinerary {
    /// Each with the position of its buffer.
    pub travellers: Vec<(Traveller, usize)>,
    /// For each buffer, the longest traveller that it holds.
    longest: Vec<Traveller>,
}

impl Itinerary {
    /// Adds the travellers of one nest.
    pub fn add_nest(&mut self, kernel: &Kernel, arrays: &[Array], travellers: &[Traveller]) {
        let first = self.travellers.len();
        let spelled = |traveller: &Traveller| {
            let variable = &kernel[arrays[traveller.array].variable];
            (variable.ty, &variable.type_name)
        };
        for traveller in travellers {
            let is_free = |&buffer: &usize| {
                spelled(&self.longest[buffer]) == spelled(traveller)
                    && self.travellers[first..].iter().all(|it| it.1 != buffer)
            };
            let buffer = (0..self.longest.len()).find(is_free).unwrap_or(self.longest.len());
            match self.longest.get_mut(buffer) {
                Some(longest) if longest.length(arrays) < traveller.length(arrays) => {
                    *longest = *traveller
                }
                Some(_) => {}
                None => self.longest.push(*traveller),
            }
            self.travellers.push((*traveller, buffer));
        }
    }

    /// `arrays`, and then the buffers for `banks` banks as the variables after those of `kernel`.
    pub fn with_buffers(&self, kernel: &Kernel, arrays: &[Array], banks: i128) -> Vec<Array> {
        let buffers = self.longest.iter().enumerate().map(|(buffer, longest)| Array {
            variable: VariableId(kernel.variables.len() + buffer),
            extents: vec![banks, longest.length(arrays)],
            element_bytes: arrays[longest.array].element_bytes,
            incoming: None,
            outgoing: None,
            is_pinned: false,
        });
        arrays.iter().cloned().chain(buffers).collect()
    }

    /// `tiled` with the buffers and the copies. `arrays` is what [`Self::with_buffers`] gives for it.
    pub fn apply(&self, tiled: &Kernel, arrays: &[Array]) -> Option<Kernel> {
        let (mut kernel, buffers) = (tiled.clone(), &arrays[arrays.len() - self.longest.len()..]);
        for (buffer, longest) in buffers.iter().zip(&self.longest) {
            let like = &tiled[arrays[longest.array].variable];
            let extents =
                buffer.extents.iter().map(|&extent| Some(Integer::from(extent).into_expr()));
            let mut variable = Variable::new(
                kernel.fresh_name("nearby"),
                like.ty,
                extents.collect(),
                Scope::Local,
            );
            (variable.type_name, variable.attributes) =
                (like.type_name.clone(), like.attributes.of_elements());
            (buffer.variable.0 == kernel.variables.len())
                .then(|| kernel.variables.push(variable))?;
        }
        let (mut body, mut done) = (std::mem::take(&mut kernel.body), Vec::new());
        for mut nest in body.drain(..) {
            let is_in = |statement: &Statement, it: &Traveller| {
                accesses_at(statement, arrays[it.array].variable, it.span)
            };
            let here = Vec::from_iter(self.travellers.iter().filter(|it| is_in(&nest, &it.0)));
            let mut after = Vec::new();
            for (position, (traveller, buffer)) in here.iter().enumerate() {
                if here[..position]
                    .iter()
                    .any(|it| it.1 == *buffer || it.0.array == traveller.array)
                {
                    return None;
                }
                let route =
                    Route { traveller, array: &arrays[traveller.array], buffer: &buffers[*buffer] };
                match &mut nest.kind {
                    StatementKind::For(outer) if traveller.sliced.is_some() => {
                        let at = outer.body.iter().position(|it| is_in(it, traveller))?;
                        let slices = (outer.iterator, Known::new(tiled).inside(outer));
                        let (arrival, None) =
                            route.take(&mut kernel, &mut outer.body[at], Some(slices))?
                        else {
                            return None;
                        };
                        outer.body.insert(at, arrival);
                    }
                    _ => {
                        let (arrival, departure) = route.take(&mut kernel, &mut nest, None)?;
                        done.push(arrival);
                        after.extend(departure);
                    }
                }
            }
            done.push(nest);
            done.append(&mut after);
        }
        kernel.body = done;
        Some(kernel)
    }
}

fn accesses_at(statement: &Statement, variable: VariableId, span: Span) -> bool {
    let mut is_found = false;
    statement.walk_expressions(&mut |part| {
        is_found |=
            part.place().is_some_and(|place| (place.variable, place.span) == (variable, span));
    });
    is_found
}

/// The first and the last value of a loop that counts up through some of `0..rows`.
fn ends(kernel: &Kernel, header: &ForLoop, rows: i128) -> Option<(i128, i128)> {
    let first = header.start.constant(kernel).filter(|&first| first >= 0 && header.step == 1)?;
    for value in first..=rows {
        let mut condition = header.condition.clone();
        condition.rewrite(&mut |part| {
            (part.kind == ExprKind::Control(header.iterator))
                .then(|| part.kind = ExprKind::Int(value))
                .is_some()
        });
        if condition.constant(kernel)? == 0 {
            return (value > first).then_some((first, value - 1));
        }
    }
    None
}

struct Route<'a> {
    traveller: &'a Traveller,
    array: &'a Array,
    buffer: &'a Array,
}

impl Route<'_> {
    /// Puts the buffer in the place of the array in `nest`. Returns the copies before and after the
    /// nest. `slices` has the iterator of the loop around it that picks a slice, and what holds there.
    fn take(
        &self,
        kernel: &mut Kernel,
        nest: &mut Statement,
        slices: Option<(ControlId, Known<'_>)>,
    ) -> Option<(Statement, Option<Statement>)> {
        let Self { traveller: &Traveller { sliced, .. }, array, buffer } = *self;
        let (mut is_written, mut is_movable, mut picks) = (false, true, Vec::new());
        nest.walk(&mut |inner| is_movable &= inner.kind != StatementKind::Declare(array.variable));
        let StatementKind::For(header) = &mut nest.kind else { return None };
        let (first, last) = ends(kernel, header, buffer.extents[0])?;
        let iterator = Expr::new(
            ExprKind::Control(header.iterator),
            kernel[header.iterator].ty,
            Span::default(),
        );
        let bank = Integer::new(iterator, Interval::new(first, last));
        for statement in &mut header.body {
            statement.rewrite(&mut |part| {
                let (is_load, is_address) = (
                    matches!(part.kind, ExprKind::Load(_)),
                    matches!(part.kind, ExprKind::Address { .. }),
                );
                let Some(place) = part.place_mut().filter(|it| it.variable == array.variable)
                else {
                    return false;
                };
                (is_written, is_movable) = (is_written || !is_load, is_movable && !is_address);
                picks.extend(
                    sliced
                        .filter(|_| !is_address)
                        .map(|dimension| place.subscripts.remove(dimension)),
                );
                place.variable = buffer.variable;
                place.subscripts.insert(0, bank.clone().into_expr());
                true
            });
        }
        let mut home = (array.variable, Vec::new());
        if let Some(dimension) = sliced {
            let ((outer, known), pick) = (slices?, picks.first()?);
            let is_steady = pick.is_control(kernel)
                && !pick.any(&mut |it| matches!(it.kind, ExprKind::Control(id) if id != outer));
            let is_inside =
                Interval::new(0, array.extents[dimension] - 1).contains(known.range(pick));
            is_movable &= is_steady && is_inside && picks.iter().all(|it| it.same_as(pick));
            home.1.push((dimension, pick.clone()));
        }
        let bounds = vec![(0, array.extents[usize::from(sliced == Some(0))] - 1)];
        let row = |number: Integer| (buffer.variable, vec![(0, number.into_expr())]);
        let onwards =
            copy_nest(kernel, &bounds, &row(bank.clone().minus(1.into())), &row(bank.clone()));
        let condition = bank.compare(BinaryOp::Greater, first.into()).into_expr();
        let kind = StatementKind::If { condition, then: vec![onwards], otherwise: Vec::new() };
        header.body.insert(0, Statement::new(kind, Span::default()));
        let arrival = copy_nest(kernel, &bounds, &home, &row(first.into()));
        let departure = is_written.then(|| copy_nest(kernel, &bounds, &row(last.into()), &home));
        is_movable.then_some((arrival, departure))
    }
}
