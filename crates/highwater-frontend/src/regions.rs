//! Keeps a statement that a pragma governs in one piece.
//!
//! The passes over control flatten blocks that nothing leaves. So such a statement is put between
//! two marks, which become a block when those passes are over.

use highwater_model::{BlockId, Diagnostic, Kernel, Statement, StatementKind};

/// No pragma of the user's has a line break.
pub const START: &str = "\nstart";
pub const END: &str = "\nend";

pub fn close(kernel: &mut Kernel) {
    let mut next = 0;
    kernel.walk(|statement| {
        if let StatementKind::Block(id, _) = statement.kind {
            next = next.max(id.0 + 1);
        }
    });
    close_in(&mut kernel.body, &mut next, &mut kernel.surroundings.obstacle);
}

fn close_in(body: &mut Vec<Statement>, next: &mut usize, obstacle: &mut Option<Diagnostic>) {
    let mut starts = Vec::new();
    for mut statement in std::mem::take(body) {
        statement.bodies_mut().into_iter().for_each(|inner| close_in(inner, next, obstacle));
        match &statement.kind {
            StatementKind::Pragma(text) if text == START => starts.push(body.len()),
            StatementKind::Pragma(text) if text == END => {
                let Some(start) = starts.pop() else {
                    let message =
                        "the kernel cannot be rewritten: a jump leaves the statement of a pragma";
                    obstacle.get_or_insert(Diagnostic::new(message, statement.span));
                    continue;
                };
                let inner = body.split_off(start);
                body.push(match &inner[..] {
                    [only @ Statement { kind: StatementKind::Operation(_), .. }] => only.clone(),
                    _ => {
                        Statement::new(StatementKind::Block(BlockId(*next), inner), statement.span)
                    }
                });
                *next += 1;
            }
            _ => body.push(statement),
        }
    }
}
