//! Removes each `Set` whose value is never read, and each branch that is left empty.

use std::collections::{BTreeSet, HashMap};

use highwater_model::{BlockId, ControlId, Expr, ExprKind, Kernel, Statement, StatementKind};

use crate::make;

type Live = BTreeSet<ControlId>;

struct Liveness<'k> {
    kernel: &'k Kernel,
    /// What is live at the head of each loop, in the order in which a pass meets them.
    heads: Vec<Live>,
    next_head: usize,
    at_exit: HashMap<BlockId, Live>,
    is_settled: bool,
    removes: bool,
}

pub fn remove_dead_sets(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    let outputs: Live = (0..kernel.controls.len())
        .map(ControlId)
        .filter(|&own| kernel[own].visible_after)
        .collect();
    let mut pass = Liveness {
        kernel,
        heads: Vec::new(),
        next_head: 0,
        at_exit: HashMap::new(),
        is_settled: false,
        removes: false,
    };
    while !pass.removes {
        pass.removes = std::mem::replace(&mut pass.is_settled, true);
        pass.next_head = 0;
        pass.body(&mut body, &mut outputs.clone());
    }
    kernel.body = body;
}

fn read(expr: &Expr, live: &mut Live) {
    super::linear::mentions(expr, &mut |control| {
        live.insert(control);
        false
    });
}

impl Liveness<'_> {
    /// Turns `live` from what is live after `body` into what is live before it, and returns
    /// whether anything in it must stay.
    fn body(&mut self, body: &mut Vec<Statement>, live: &mut Live) -> bool {
        let mut stays: Vec<_> =
            body.iter_mut().rev().map(|statement| self.statement(statement, live)).collect();
        let is_declaration = |own: &Statement| matches!(own.kind, StatementKind::Declare(_));
        let has_content =
            body.iter().rev().zip(&stays).any(|(own, stays)| *stays && !is_declaration(own));
        if self.removes {
            body.retain(|_| stays.pop().unwrap_or(true));
        }
        has_content
    }

    fn statement(&mut self, statement: &mut Statement, live: &mut Live) -> bool {
        match &mut statement.kind {
            StatementKind::Set(control, value) => {
                if value.kind == ExprKind::Control(*control) || !live.remove(control) {
                    return false;
                }
                read(value, live);
            }
            StatementKind::Operation(expr) if super::linear::is_arithmetic(expr) => return false,
            StatementKind::Operation(expr) => read(expr, live),
            StatementKind::If { condition, then, otherwise } => {
                let mut other = live.clone();
                let (has_then, has_otherwise) =
                    (self.body(then, live), self.body(otherwise, &mut other));
                live.append(&mut other);
                if !has_then && !has_otherwise && condition.is_control(self.kernel) {
                    return false;
                }
                read(condition, live);
                if self.removes && then.is_empty() && has_otherwise {
                    *condition = make::negation(condition.clone());
                    std::mem::swap(then, otherwise);
                }
            }
            StatementKind::For(header) => {
                live.insert(header.iterator);
                self.repeat(&header.condition, &mut header.body, live);
                live.remove(&header.iterator);
                read(&header.start, live);
            }
            StatementKind::While { condition, body } => self.repeat(condition, body, live),
            StatementKind::Block(id, body) => {
                self.at_exit.insert(*id, live.clone());
                self.body(body, live);
            }
            // The engines go on past a jump that data decides.
            StatementKind::Exit(id) => live.extend(self.at_exit.get(id).into_iter().flatten()),
            _ => {}
        }
        true
    }

    fn repeat(&mut self, condition: &Expr, body: &mut Vec<Statement>, live: &mut Live) {
        let head = self.next_head;
        self.next_head += 1;
        self.heads.resize(self.heads.len().max(head + 1), Live::new());
        read(condition, live);
        live.extend(&self.heads[head]);
        let mut inside = live.clone();
        self.body(body, &mut inside);
        self.is_settled &= inside.is_subset(live);
        live.append(&mut inside);
        self.heads[head].clone_from(live);
    }
}
