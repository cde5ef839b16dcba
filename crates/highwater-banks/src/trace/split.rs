//! Gives every array access an operation of its own.
//!
//! The affine view leaves out repeated operands and arms that are not taken, and the energy model
//! counts both. So each access is restated as a lone read of a twin of its array. The line of the
//! read's span is replaced by its number in the text.

use highwater_model::{
    BinaryOp, Expr, ExprKind, Integer, Kernel, Place, Span, Statement, StatementKind, Type,
    VariableId,
};

use crate::arrays::{is_banked, without_tables};

pub(super) struct Split {
    /// The twin of a variable is as many places further on as the original has variables.
    pub kernel: Kernel,
    /// Each access in the text, and whether it writes.
    pub sites: Vec<(Place, bool)>,
}

pub(super) fn split(kernel: &Kernel) -> Split {
    let mut split = Split { kernel: without_tables(kernel), sites: Vec::new() };
    split.kernel.variables.extend_from_within(..);
    let body = std::mem::take(&mut split.kernel.body);
    split.kernel.body = split.body(body);
    split
}

fn numbered(number: usize) -> Span {
    Span { line: number as u32 + 1, ..Span::default() }
}

pub(super) fn number_of(span: Span) -> usize {
    span.line.saturating_sub(1) as usize
}

/// `index` with its outermost `size_t` sums made signed. That changes no index that is in bounds,
/// and keeps the `i - 1` of an arm that is not taken next to its array.
fn without_wrap(mut index: Expr) -> Expr {
    if let ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, left, right) = &mut index.kind
        && index.ty == (Type::Int { bits: 64, signed: false })
    {
        for operand in [left, right] {
            let inner = Box::new(without_wrap(Expr::clone(operand)));
            let signed = ExprKind::Cast { operand: inner, written: None };
            **operand = Expr::new(signed, Type::LONG_LONG, index.span);
        }
        index.ty = Type::LONG_LONG;
    }
    index
}

impl Split {
    fn body(&mut self, body: Vec<Statement>) -> Vec<Statement> {
        let mut statements = Vec::new();
        for mut statement in body {
            let first = self.sites.len();
            statement.expressions().for_each(|expr| self.collect(expr));
            statements.extend((first..self.sites.len()).map(|site| self.lone_read(site)));
            for inner in statement.bodies_mut() {
                *inner = self.body(std::mem::take(inner));
            }
            if !matches!(statement.kind, StatementKind::Operation(_) | StatementKind::Declare(_)) {
                statements.push(statement);
            }
        }
        statements
    }

    /// Reads from left to right and then the write. An update reads its target first.
    fn collect(&mut self, expr: &Expr) {
        let place = expr.place().filter(|place| is_banked(&self.kernel[place.variable]));
        let is_update =
            matches!(expr.kind, ExprKind::Assign { op: Some(_), .. } | ExprKind::Increment { .. });
        self.sites.extend(place.filter(|_| is_update).map(|place| (place.clone(), false)));
        expr.for_each_operand(|operand| self.collect(operand));
        let writes = is_update || matches!(expr.kind, ExprKind::Assign { .. });
        self.sites.extend(place.map(|place| (place.clone(), writes)));
    }

    fn lone_read(&self, site: usize) -> Statement {
        let Place { variable, subscripts, span, .. } = &self.sites[site].0;
        let twin = VariableId(variable.0 + self.kernel.variables.len() / 2);
        let known = |index: &Expr| match index.is_control(&self.kernel) {
            true => without_wrap(index.clone()),
            false => Integer::from(0).into_expr(),
        };
        let place = Place::new(twin, subscripts.iter().map(known).collect(), *span);
        let read = Expr::new(ExprKind::Load(place), Type::Void, *span);
        Statement::new(StatementKind::Operation(read), numbered(site))
    }
}
