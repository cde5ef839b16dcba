//! Substitutes the values of control scalars for their uses.
//!
//! A known value mentions only *steady* scalars: the stand-ins for what each scalar held when the
//! present iteration of a loop began. Every `Set` stays, so a scalar is right wherever it is read.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use highwater_model::{BlockId, ControlId, Expr, ExprKind, Kernel, Span, Statement, StatementKind};

use super::jumps::{self, always_jumps, has_exit};
use super::linear::{self, Replacement};
use super::trail::Trail;
use crate::make;

/// A larger value is left in its scalar.
const MAX_NODES: usize = 160;

pub struct Forward<'k> {
    pub kernel: &'k mut Kernel,
    pub values: Trail<Option<Rc<Expr>>>,
    /// The scalar that each steady one stands for.
    pub stand_ins: HashMap<ControlId, ControlId>,
    /// The loops that only data can end, though their scalars were taken as control.
    pub data_loops: HashSet<Span>,
}

/// Rewrites the body of `kernel`, and returns the loops that must be taken as ended by data.
pub fn forward(kernel: &mut Kernel) -> HashSet<Span> {
    let body = std::mem::take(&mut kernel.body);
    let mut pass = Forward {
        kernel,
        values: Trail::new(Vec::new()),
        stand_ins: HashMap::new(),
        data_loops: HashSet::new(),
    };
    pass.kernel.body = pass.body(body);
    pass.data_loops
}

impl Forward<'_> {
    /// Whether `expr` is control, and has one value throughout the present iteration.
    pub fn is_steady(&self, expr: &Expr) -> bool {
        self.is_control(expr)
            && !linear::mentions(expr, &mut |control| !self.stand_ins.contains_key(&control))
    }

    /// Whether `expr` may stand in a `Set` or in a loop's header.
    pub fn is_control(&self, expr: &Expr) -> bool {
        expr.is_control(self.kernel)
            && !expr.any(&mut |part| {
                part.place().is_some_and(|place| !self.kernel[place.variable].constant)
            })
    }

    pub fn substitute(&self, expr: &mut Expr) {
        linear::substitute(expr, &mut |control| {
            let value = self.values.get(control.0)?;
            Some(match value.kind {
                ExprKind::Control(other) if self.stand_ins.get(&other) == Some(&control) => {
                    Replacement::Alias(other)
                }
                _ => Replacement::Value((*value).clone()),
            })
        });
    }

    pub fn learn(&mut self, control: ControlId, value: Option<Expr>) {
        let mut nodes = 0;
        let mut is_large = |_: &Expr| {
            nodes += 1;
            nodes > MAX_NODES
        };
        let value = value.filter(|value| !value.any(&mut is_large) && self.is_steady(value));
        self.values.set(control.0, value.map(Rc::new));
    }

    pub fn body(&mut self, body: Vec<Statement>) -> Vec<Statement> {
        let mut out = Vec::with_capacity(body.len());
        for statement in body {
            self.statement(statement, &mut out);
            if always_jumps(&out) {
                break;
            }
        }
        out
    }

    pub fn statement(&mut self, mut statement: Statement, out: &mut Vec<Statement>) {
        match &mut statement.kind {
            StatementKind::Operation(expr) => self.substitute(expr),
            StatementKind::Set(control, value) => {
                self.substitute(value);
                self.learn(*control, Some(value.clone()));
            }
            StatementKind::If { condition, then, otherwise } => {
                self.substitute(condition);
                if let Some(truth) =
                    make::as_int(condition).filter(|_| condition.spelling.is_none())
                {
                    return out.extend(self.body(std::mem::take(if truth != 0 {
                        then
                    } else {
                        otherwise
                    })));
                }
                self.branch(condition, [then, otherwise]);
            }
            StatementKind::While { .. } => return self.repeat(statement, None, out),
            StatementKind::Block(id, body) => {
                return self.block(*id, std::mem::take(body), statement, out);
            }
            _ => {}
        }
        out.push(statement);
    }

    fn branch(&mut self, condition: &Expr, arms: [&mut Vec<Statement>; 2]) {
        let [(then, then_jumps), (otherwise, otherwise_jumps)] = arms.map(|arm| {
            let mark = self.values.mark();
            *arm = self.body(std::mem::take(arm));
            (self.values.undo(mark), always_jumps(arm))
        });
        for &control in then.keys().chain(otherwise.keys().filter(|own| !then.contains_key(own))) {
            let [a, b] = [&then, &otherwise].map(|arm| {
                arm.get(&control).map_or(self.values.get(control), |values| values[0].clone())
            });
            let value = match (a, b) {
                (_, only) if then_jumps => only.as_deref().cloned(),
                (only, _) if otherwise_jumps => only.as_deref().cloned(),
                (Some(a), Some(b)) if a.same_as(&b) => Some((*a).clone()),
                (Some(a), Some(b)) => Some(make::convert(
                    make::select(condition.clone(), (*a).clone(), (*b).clone()),
                    a.ty,
                )),
                _ => None,
            };
            self.learn(ControlId(control), value);
        }
    }

    fn block(
        &mut self,
        id: BlockId,
        mut body: Vec<Statement>,
        mut statement: Statement,
        out: &mut Vec<Statement>,
    ) {
        let (mark, mut inner) = (self.values.mark(), Vec::new());
        let mut is_left_early = false;
        match body.pop_if(|_| true) {
            Some(only) if body.is_empty() && matches!(only.kind, StatementKind::While { .. }) => {
                self.repeat(only, Some(id), &mut inner)
            }
            last => {
                body.extend(last);
                inner = self.body(body);
                is_left_early = has_exit(&inner, id);
                jumps::guard(&mut inner, id, &|condition| self.is_steady(condition));
            }
        }
        let has_exits = has_exit(&inner, id);
        if is_left_early || has_exits {
            self.values.undo(mark).into_keys().for_each(|control| self.values.set(control, None));
        }
        if has_exits {
            statement.kind = StatementKind::Block(id, inner);
            out.push(statement);
        } else {
            out.append(&mut inner);
        }
    }
}
