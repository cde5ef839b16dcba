//! Calls of the transfer hooks.
//!
//! An innermost loop that only transfers the elements of a row becomes one call, and a second for
//! the part beyond the end of the buffer's row. No more are needed: all of it is resident at once.

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, Control, ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Place, Span, Statement,
    StatementKind, Type, Variable, VariableId,
};
use highwater_polyhedral::LoopSink;

use super::{Local, named, statement};

pub fn hook(name: &str, arguments: Vec<Expr>) -> Statement {
    let call = ExprKind::Call { function: name.into(), arguments, pure: false };
    statement(StatementKind::Operation(Expr::new(call, Type::Void, Span::default())))
}

/// Whether the elements of a row lie side by side, as members of an array of structs do not.
pub fn is_contiguous(array: &Variable) -> bool {
    let path = array.declaration.as_ref().map(|declaration| &declaration.path);
    path.and_then(|path| path.last()).is_none_or(String::is_empty)
}

pub struct Transfers<'a> {
    kernel: &'a mut Kernel,
    array: VariableId,
    local: &'a Local,
    is_store: bool,
    /// The subscripts of the last single transfer.
    last: Vec<Integer>,
    /// The FIFO through which the elements pass, and whether this is its end at the buffer.
    pub fifo: Option<(VariableId, bool)>,
    /// Whether a row may go on beyond the end of the buffer's row.
    pub may_wrap: bool,
}

/// The values of `iterator` at which the parts of `condition` first fail, if those only bound it
/// from above.
fn ends_of(condition: &Expr, iterator: ControlId) -> Option<Vec<Integer>> {
    let ExprKind::Binary(op, left, right) = &condition.kind else { return None };
    let bound = || {
        (left.kind == ExprKind::Control(iterator))
            .then(|| Integer::new((**right).clone(), Interval::default()))
    };
    match op {
        BinaryOp::And => Some([ends_of(left, iterator)?, ends_of(right, iterator)?].concat()),
        BinaryOp::Less => Some(vec![bound()?]),
        BinaryOp::LessEqual => Some(vec![bound()?.plus(1.into())]),
        _ => None,
    }
}

impl<'a> Transfers<'a> {
    pub fn new(
        kernel: &'a mut Kernel,
        array: VariableId,
        local: &'a Local,
        is_store: bool,
    ) -> Self {
        Self { kernel, array, local, is_store, last: Vec::new(), fifo: None, may_wrap: true }
    }

    /// Moves `count` elements from `subscripts` on, the first of which has `column` in the buffer.
    pub fn call(&self, subscripts: &[Integer], column: Integer, count: Integer) -> Statement {
        let rows = subscripts[..subscripts.len() - 1].iter().enumerate();
        let cell = self.local.cell(
            rows.map(|(at, index)| self.local.coordinate(at, index.clone()))
                .chain([column])
                .collect(),
        );
        let element = Place::new(
            self.array,
            subscripts.iter().cloned().map(Integer::into_expr).collect(),
            Span::default(),
        );
        if let Some((fifo, is_at_buffer)) = self.fifo {
            let (ty, span) = (self.kernel[fifo].ty, Span::default());
            let mut ends =
                [Place::new(fifo, Vec::new(), span), if is_at_buffer { cell } else { element }];
            if is_at_buffer != self.is_store {
                ends.reverse();
            }
            let [target, source] = ends;
            let value = Box::new(Expr::new(ExprKind::Load(source), ty, span));
            return statement(StatementKind::Operation(Expr::new(
                ExprKind::Assign { target, op: None, value },
                ty,
                span,
            )));
        }
        let (name, to, from) = if self.is_store {
            ("HIGHWATER_STORE", element, cell)
        } else {
            ("HIGHWATER_LOAD", cell, element)
        };
        let address = |place: Place, writable: bool| {
            Expr::new(
                ExprKind::Address { place, writable },
                Type::Opaque { bytes: 8 },
                Span::default(),
            )
        };
        hook(name, vec![address(to, true), address(from, false), count.into_expr()])
    }

    /// The calls that do the work of a loop over one row, if it is one.
    fn burst(&mut self, header: &ForLoop) -> Option<Vec<Statement>> {
        let (mut subscripts, iterator) = (self.last.clone(), ExprKind::Control(header.iterator));
        let (last, outer) = self.last.split_last()?;
        let is_row = last.clone().into_expr().kind == iterator
            && !outer
                .iter()
                .any(|index| index.clone().into_expr().any(&mut |part| part.kind == iterator));
        if !(is_contiguous(&self.kernel[self.array])
            && is_row
            && header.step == 1
            && matches!(header.body[..], [Statement { kind: StatementKind::Operation(_), .. }]))
        {
            return None;
        }
        let (ends, dimension) = (ends_of(&header.condition, header.iterator)?, outer.len());
        let (mut body, mut inside, side) = (Vec::new(), Vec::new(), self.local.bounds[dimension]);
        let is_long = ends.len() > 3;
        let end = ends.into_iter().reduce(|least, next| match least.min(next) {
            least if is_long => named(self.kernel, "end", least, &mut body),
            least => least,
        })?;
        let first = named(
            self.kernel,
            "first",
            Integer::new(header.start.clone(), Interval { low: last.range().low, high: None }),
            &mut body,
        );
        let count = named(self.kernel, "count", end.minus(first.clone()), &mut body);
        let column = self.local.coordinate(dimension, first.clone());
        subscripts[dimension] = first.clone();
        let modulus = self.local.moduli[dimension].clone();
        if !self.may_wrap
            || modulus
                .range()
                .single()
                .is_some_and(|cells| cells == 1 || Interval::new(0, cells - 1).contains(side))
        {
            inside.push(self.call(&subscripts, column, count.clone()));
        } else {
            let head = named(
                self.kernel,
                "head",
                count.clone().min(modulus.minus(column.clone())),
                &mut inside,
            );
            inside.push(self.call(&subscripts, column, head.clone()));
            subscripts[dimension] = first.plus(head.clone());
            let then = vec![self.call(&subscripts, 0.into(), count.clone().minus(head.clone()))];
            inside.push(statement(StatementKind::If {
                condition: count.clone().compare(BinaryOp::Greater, head).into_expr(),
                then,
                otherwise: Vec::new(),
            }));
        }
        let condition = count.compare(BinaryOp::Greater, 0.into()).into_expr();
        body.push(statement(StatementKind::If { condition, then: inside, otherwise: Vec::new() }));
        Some(vec![statement(StatementKind::Block(highwater_model::BlockId(usize::MAX), body))])
    }
}

impl LoopSink for Transfers<'_> {
    fn open(&mut self, _: usize, dimension: usize, ty: Type) -> ControlId {
        self.kernel.controls.push(Control::new(format!("x{dimension}"), ty));
        ControlId(self.kernel.controls.len() - 1)
    }

    fn close(&mut self, _: usize, _: usize, mut header: ForLoop) -> Vec<Statement> {
        if self.fifo.is_some() {
            let pipeline = statement(StatementKind::Pragma("HLS pipeline II=1".to_owned()));
            header.body.splice(..0, header.is_innermost().then_some(pipeline));
            return vec![statement(StatementKind::For(Box::new(header)))];
        }
        self.burst(&header).unwrap_or_else(|| vec![statement(StatementKind::For(Box::new(header)))])
    }

    fn abbreviate(&mut self, value: Integer, before: &mut Vec<Statement>) -> Integer {
        named(self.kernel, "bound", value, before)
    }

    fn run(&mut self, _: usize, subscripts: Vec<Integer>) -> Vec<Statement> {
        let last = subscripts.len() - 1;
        let call =
            self.call(&subscripts, self.local.coordinate(last, subscripts[last].clone()), 1.into());
        self.last = subscripts;
        vec![call]
    }
}
