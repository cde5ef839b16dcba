//! How many trials a kernel gets, and how long each may take.

use highwater_model::{Expr, ExprKind, Kernel, Statement, StatementKind};

pub struct Effort {
    pub trials: u32,
    /// The processor time after which a trial of the old version counts as endless.
    pub seconds: u32,
}

impl Effort {
    /// For a kernel that is given and gives so many `elements` in a call.
    pub fn new(kernel: &Kernel, elements: f64) -> Self {
        let work = operations(kernel, &kernel.body, 16.0) + 4.0 * elements;
        Self {
            trials: (4e6 / work).clamp(2.0, 32.0) as u32,
            seconds: (5.0 + work / 1e6).min(1e5) as u32,
        }
    }
}

/// A rough count, in which a loop with no constant bounds runs `usual` times.
fn operations(kernel: &Kernel, statements: &[Statement], usual: f64) -> f64 {
    let count = |statement: &Statement| match &statement.kind {
        StatementKind::For(for_loop) => {
            let span = for_loop.start.constant(kernel).zip(bound(kernel, &for_loop.condition));
            let trips = span.map(|(start, end)| (end as f64 - start as f64) / for_loop.step as f64);
            let trips = trips.map_or(usual, |trips| trips.abs() + 1.0);
            trips * operations(kernel, &for_loop.body, trips)
        }
        // Few searches are as long as the loop around them, and one that never ends must be noticed.
        StatementKind::While { body, .. } => usual.min(64.0) * operations(kernel, body, usual),
        StatementKind::Block(_, body) => operations(kernel, body, usual),
        StatementKind::If { then, otherwise, .. } => {
            operations(kernel, then, usual).max(operations(kernel, otherwise, usual))
        }
        _ => 1.0,
    };
    statements.iter().map(count).sum::<f64>().max(1.0)
}

fn bound(kernel: &Kernel, condition: &Expr) -> Option<i128> {
    let ExprKind::Binary(_, left, right) = &condition.kind else { return None };
    right.constant(kernel).or_else(|| left.constant(kernel)).or_else(|| bound(kernel, left))
}
