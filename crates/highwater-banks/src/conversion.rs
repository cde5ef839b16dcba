//! The loops that copy arrays to their new layout and back.

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, Control, ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Place, Span, Statement,
    StatementKind, Type, VariableId,
};

use crate::arrays::{Array, Bounds};

/// Which of an array and its twin has the new layout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Banked {
    Original,
    Twin,
}

/// Adds a twin of each array to `kernel`, in order, and puts the copies between them around its body.
pub(crate) fn surround(kernel: &mut Kernel, arrays: &[Array], banked: Banked) {
    let (mut entry, mut exit) = (Vec::new(), Vec::new());
    for array in arrays {
        let (original, twin) = (array.variable, VariableId(kernel.variables.len()));
        let mut copy = kernel[original].clone();
        (copy.declaration, copy.constant) = (None, false);
        kernel.variables.push(copy);
        let [new, old] = if banked == Banked::Twin { [twin, original] } else { [original, twin] };
        let [new, old] = [new, old].map(|variable| (variable, Vec::new()));
        entry.extend(array.incoming.as_ref().map(|bounds| copy_nest(kernel, bounds, &old, &new)));
        exit.extend(array.outgoing.as_ref().map(|bounds| copy_nest(kernel, bounds, &new, &old)));
    }
    kernel.body = [entry, std::mem::take(&mut kernel.body), exit].concat();
}

/// An array, or the slice of it in which some dimensions, in rising order, have given subscripts.
pub(crate) type Part = (VariableId, Vec<(usize, Expr)>);

pub(crate) fn copy_nest(kernel: &mut Kernel, bounds: &Bounds, from: &Part, to: &Part) -> Statement {
    let (nowhere, ty) = (Span::default(), kernel[from.0].ty);
    let first_iterator = kernel.controls.len();
    let mut subscripts = Vec::new();
    for (dimension, &(_, last)) in bounds.iter().enumerate() {
        let wide = if last < i32::MAX.into() { Type::INT } else { Type::LONG_LONG };
        kernel.controls.push(Control::new(format!("i{dimension}"), wide));
        subscripts.push(Expr::new(
            ExprKind::Control(ControlId(first_iterator + dimension)),
            wide,
            nowhere,
        ));
    }
    let place = |(variable, slice): &Part| {
        let mut all = subscripts.clone();
        slice.iter().for_each(|(dimension, index)| all.insert(*dimension, index.clone()));
        Place::new(*variable, all, nowhere)
    };
    let value = Box::new(Expr::new(ExprKind::Load(place(from)), ty, nowhere));
    let copy = Expr::new(ExprKind::Assign { target: place(to), op: None, value }, ty, nowhere);
    let mut nest = Statement::new(StatementKind::Operation(copy), nowhere);
    for (dimension, &(first, last)) in bounds.iter().enumerate().rev() {
        let iterator = Integer::new(subscripts[dimension].clone(), Interval::new(first, last + 1));
        let start = Integer::from(first).into_type(subscripts[dimension].ty);
        let condition = iterator.compare(BinaryOp::Less, (last + 1).into()).into_expr();
        let header =
            ForLoop::new(ControlId(first_iterator + dimension), start, condition, 1, vec![nest]);
        nest = Statement::new(StatementKind::For(Box::new(header)), nowhere);
    }
    nest
}
