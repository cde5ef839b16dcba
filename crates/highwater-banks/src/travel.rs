//! Lets a small array travel from bank to bank, beside the rows of a large one that it is used with.
//!
//! In a nest whose outermost loop counts banks, the small array is replaced by that bank's row of a
//! buffer. It is copied there from the row before, and goes home after the last.

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, Expr, ExprKind, ForLoop, Integer, Kernel, Scope, Span, Statement, StatementKind,
    Variable, VariableId,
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
    /// The position of its buffer.
    pub buffer: usize,
}

/// The travellers of a kernel. Those of different nests share their buffers.
#[derive(Clone, Default)]
pub(crate) struct Itinerary {
    pub travellers: Vec<Traveller>,
    /// For each buffer, the longest array that it holds.
    longest: Vec<usize>,
}

impl Itinerary {
    /// Adds the travellers of one nest, each with one of its accesses.
    pub fn add_nest(&mut self, kernel: &Kernel, arrays: &[Array], travellers: &[(usize, Span)]) {
        let first = self.travellers.len();
        let spelled = |array: usize| {
            let variable = &kernel[arrays[array].variable];
            (variable.ty, &variable.type_name)
        };
        for &(array, span) in travellers {
            let is_free = |&buffer: &usize| {
                spelled(self.longest[buffer]) == spelled(array)
                    && self.travellers[first..].iter().all(|it| it.buffer != buffer)
            };
            let buffer = (0..self.longest.len()).find(is_free).unwrap_or(self.longest.len());
            match self.longest.get_mut(buffer) {
                Some(longest) if arrays[*longest].bytes() < arrays[array].bytes() => {
                    *longest = array
                }
                Some(_) => {}
                None => self.longest.push(array),
            }
            self.travellers.push(Traveller { array, span, buffer });
        }
    }

    /// `arrays`, and then the buffers for `banks` banks as the variables after those of `kernel`.
    pub fn with_buffers(&self, kernel: &Kernel, arrays: &[Array], banks: i128) -> Vec<Array> {
        let buffers = self.longest.iter().enumerate().map(|(buffer, &longest)| Array {
            variable: VariableId(kernel.variables.len() + buffer),
            extents: vec![banks, arrays[longest].extents[0]],
            incoming: None,
            outgoing: None,
            ..arrays[longest].clone()
        });
        arrays.iter().cloned().chain(buffers).collect()
    }

    /// `tiled` with the buffers and the copies. `arrays` is what [`Self::with_buffers`] gives for it.
    pub fn apply(&self, tiled: &Kernel, arrays: &[Array]) -> Option<Kernel> {
        let (mut kernel, buffers) = (tiled.clone(), &arrays[arrays.len() - self.longest.len()..]);
        for (buffer, &longest) in buffers.iter().zip(&self.longest) {
            let like = &tiled[arrays[longest].variable];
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
        for mut statement in std::mem::take(&mut kernel.body) {
            let is_here =
                |it: &&Traveller| accesses_at(&statement, arrays[it.array].variable, it.span);
            let here: Vec<_> = self.travellers.iter().filter(is_here).collect();
            let mut after = Vec::new();
            for (position, traveller) in here.iter().enumerate() {
                if here[..position]
                    .iter()
                    .any(|it| it.buffer == traveller.buffer || it.array == traveller.array)
                {
                    return None;
                }
                let [arrival, departure] = reroute(
                    &mut kernel,
                    &mut statement,
                    &arrays[traveller.array],
                    &buffers[traveller.buffer],
                )?;
                kernel.body.extend(arrival);
                after.extend(departure);
            }
            kernel.body.push(statement);
            kernel.body.append(&mut after);
        }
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

/// Puts `buffer` in the place of `array` in `nest`. Returns the copies before and after the nest.
fn reroute(
    kernel: &mut Kernel,
    nest: &mut Statement,
    array: &Array,
    buffer: &Array,
) -> Option<[Option<Statement>; 2]> {
    let (mut is_written, mut is_movable) = (false, true);
    nest.walk(&mut |inner| is_movable &= inner.kind != StatementKind::Declare(array.variable));
    let StatementKind::For(header) = &mut nest.kind else { return None };
    let (first, last) = ends(kernel, header, buffer.extents[0])?;
    let iterator =
        Expr::new(ExprKind::Control(header.iterator), kernel[header.iterator].ty, Span::default());
    let bank = Integer::new(iterator, Interval::new(first, last));
    for statement in &mut header.body {
        statement.rewrite(&mut |part| {
            let (is_load, is_address) = (
                matches!(part.kind, ExprKind::Load(_)),
                matches!(part.kind, ExprKind::Address { .. }),
            );
            let Some(place) = part.place_mut().filter(|it| it.variable == array.variable) else {
                return false;
            };
            (is_written, is_movable) = (is_written || !is_load, is_movable && !is_address);
            place.variable = buffer.variable;
            place.subscripts.insert(0, bank.clone().into_expr());
            true
        });
    }
    let (home, bounds) = ((array.variable, None), array.whole());
    let row = |number: Integer| (buffer.variable, Some(number.into_expr()));
    let onwards =
        copy_nest(kernel, &bounds, &row(bank.clone().minus(1.into())), &row(bank.clone()));
    let condition = bank.compare(BinaryOp::Greater, first.into()).into_expr();
    let kind = StatementKind::If { condition, then: vec![onwards], otherwise: Vec::new() };
    header.body.insert(0, Statement::new(kind, Span::default()));
    let arrival = copy_nest(kernel, &bounds, &home, &row(first.into()));
    let departure = is_written.then(|| copy_nest(kernel, &bounds, &row(last.into()), &home));
    is_movable.then_some([Some(arrival), departure])
}
