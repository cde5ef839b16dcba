//! Mappings and sizes in a person's terms.

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, Control, ControlId, Expr, ExprKind, Integer, Kernel, Mapping, Span, Type, VariableId,
};

use crate::units::{counted, grouped};

/// Adds `i0`, `i1`, ... to `kernel`, as subscripts in `bounds`.
pub fn add_subscripts(kernel: &mut Kernel, bounds: &[Interval]) -> Vec<Integer> {
    let subscript = |(position, &range): (usize, &Interval)| {
        kernel.controls.push(Control::new(format!("i{position}"), Type::INT));
        let control = ExprKind::Control(ControlId(kernel.controls.len() - 1));
        Integer::new(Expr::new(control, Type::INT, Span::default()), range)
    };
    bounds.iter().enumerate().map(subscript).collect()
}

/// `expr` as a formula: C with no cast and no suffix, whose integers are as wide as need be.
pub fn formula(kernel: &Kernel, mut expr: Expr) -> String {
    expr.rewrite(&mut |part| {
        if let ExprKind::Cast { operand, .. } = &part.kind {
            *part = (**operand).clone();
        }
        part.ty = Type::INT;
        false
    });
    highwater_emit::expression(kernel, &expr)
}

/// `expr` with calls of `min` and `max` for the choices that are those, which a person reads better.
pub fn with_extremes(mut expr: Expr) -> Expr {
    expr.rewrite(&mut |part| {
        if let ExprKind::Select(test, then, otherwise) = &part.kind
            && let ExprKind::Binary(op @ (BinaryOp::Less | BinaryOp::Greater), left, right) =
                &test.kind
            && (left, right) == (then, otherwise)
        {
            let name = if *op == BinaryOp::Less { "min" } else { "max" };
            let operands = [then, otherwise].into_iter().flat_map(|arm| match &arm.kind {
                ExprKind::Call { function, arguments, .. } if **function == *name => {
                    arguments.clone()
                }
                _ => vec![(**arm).clone()],
            });
            part.kind =
                ExprKind::Call { function: name.into(), arguments: operands.collect(), pure: true };
        }
        false
    });
    expr
}

/// The number of an element's cell.
pub fn cell_number(mapping: &Mapping, bounds: &[Interval]) -> String {
    let mut names = Kernel::default();
    let subscripts = add_subscripts(&mut names, bounds);
    let coordinates = mapping.axes.iter().map(|axis| axis.index(&subscripts)).collect();
    formula(&names, mapping.cell_index(coordinates, 0).into_expr())
}

/// `2 rows + 2`, or nothing if `cells` is well under a row of `array`.
pub fn in_rows(kernel: &Kernel, array: VariableId, cells: i128) -> String {
    let extents = kernel[array].extents.iter().skip(1).rev();
    let mut units =
        extents.map_while(|extent| extent.as_ref()?.constant(kernel)).zip(["row", "plane"]);
    let (mut length, mut chosen) = (1_i128, None);
    while let Some((extent, noun)) = units.next().filter(|(extent, _)| *extent > 1) {
        length = length.saturating_mul(extent);
        chosen = (cells > length - length / 8 - 1).then_some((length, noun)).or(chosen);
    }
    let Some((length, noun)) = chosen else { return String::new() };
    let whole = (cells + length / 8) / length;
    let (count, rest) = (counted(whole.unsigned_abs(), noun), cells - whole * length);
    match rest {
        0 => count,
        1.. => format!("{count} + {}", grouped(rest.unsigned_abs())),
        _ => format!("{count} - {}", grouped(rest.unsigned_abs())),
    }
}
