//! Finds which names can be declared where they get their first value, and which must be
//! declared before all statements.

use std::collections::BTreeSet;

use highwater_model::pragma::Operand;
use highwater_model::{ControlId, Expr, ExprKind, Kernel, Statement, StatementKind, VariableId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    Variable(VariableId),
    Control(ControlId),
}

impl Object {
    /// What `expr` itself reads or writes.
    pub fn of(expr: &Expr) -> Option<Self> {
        match expr.kind {
            ExprKind::Control(control) => Some(Self::Control(control)),
            _ => expr.place().map(|place| Self::Variable(place.variable)),
        }
    }
}

impl From<Operand> for Object {
    fn from(operand: Operand) -> Self {
        match operand {
            Operand::Variable(id) => Self::Variable(id),
            Operand::Control(id) => Self::Control(id),
        }
    }
}

#[derive(Default)]
pub struct Usage {
    /// Used somewhere that no `Declare`, `Set` or loop header of theirs encloses.
    pub unscoped: BTreeSet<Object>,
    pub accessed: BTreeSet<Object>,
    pub read: BTreeSet<Object>,
    open: BTreeSet<Object>,
}

impl Usage {
    pub fn of(kernel: &Kernel) -> Self {
        let mut usage = Self::default();
        usage.statements(&kernel.body);
        kernel.surroundings.result.iter().for_each(|result| usage.expression(result));
        usage
    }

    /// Returns what the statements bring into scope.
    fn statements(&mut self, body: &[Statement]) -> Vec<Object> {
        body.iter().filter_map(|statement| self.statement(statement)).collect()
    }

    fn scope(&mut self, body: &[Statement]) {
        for object in self.statements(body) {
            self.open.remove(&object);
        }
    }

    fn statement(&mut self, statement: &Statement) -> Option<Object> {
        let introduced = match &statement.kind {
            StatementKind::For(header) => {
                self.expression(&header.start);
                let iterator = Object::Control(header.iterator);
                let is_new = self.open.insert(iterator);
                self.accessed.insert(iterator);
                self.read.insert(iterator);
                self.expression(&header.condition);
                self.scope(&header.body);
                if is_new {
                    self.open.remove(&iterator);
                }
                return None;
            }
            StatementKind::Declare(variable) => Some(Object::Variable(*variable)),
            StatementKind::Set(control, _) => {
                self.accessed.insert(Object::Control(*control));
                Some(Object::Control(*control))
            }
            _ => None,
        };
        statement.expressions().for_each(|expr| self.expression(expr));
        statement.pragma.iter().flat_map(|it| it.values()).for_each(|value| self.expression(value));
        match &statement.kind {
            StatementKind::While { body, .. } | StatementKind::Block(_, body) => self.scope(body),
            StatementKind::If { then, otherwise, .. } => {
                self.scope(then);
                self.scope(otherwise);
            }
            _ => {}
        }
        introduced.filter(|&object| self.open.insert(object))
    }

    fn expression(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            let Some(object) = Object::of(part) else { return };
            self.accessed.insert(object);
            if !matches!(part.kind, ExprKind::Assign { op: None, .. }) {
                self.read.insert(object);
            }
            if !self.open.contains(&object) {
                self.unscoped.insert(object);
            }
        });
    }
}
