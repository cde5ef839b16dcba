//! Carries pragmas through the passes over control, which know nothing of them.
//!
//! Those passes flatten blocks that nothing leaves. So a statement that a pragma governs is put
//! between two marks, which then become a block. And the values that a pragma uses travel as the
//! arguments of a call, where they are kept alive and rewritten like any other.

use highwater_model::pragma::{Family, Meaning, Operand};
use highwater_model::{
    BlockId, ControlId, Diagnostic, Expr, ExprKind, Kernel, Span, Statement, StatementKind, Type,
};

use crate::make;

/// No pragma and no function of the user's has a line break.
pub const START: &str = "\nstart";
pub const END: &str = "\nend";
const CARRIER: &str = "\nvalues";

/// The statement that must precede a pragma that uses `values`.
pub fn carrier(values: Vec<Expr>, span: Span) -> Option<Statement> {
    let arguments = Some(values).filter(|values| !values.is_empty())?;
    let call = ExprKind::Call { function: CARRIER.into(), arguments, pure: false };
    Some(make::operation(Expr::new(call, Type::Void, span)))
}

/// Takes the marks and the calls away. `controls` gives the control scalar of each variable.
pub fn settle(kernel: &mut Kernel, controls: &[Option<ControlId>]) {
    let mut next_block = 0;
    kernel.walk(|statement| {
        if let StatementKind::Block(id, _) = statement.kind {
            next_block = next_block.max(id.0 + 1);
        }
    });
    let obstacle = &mut kernel.surroundings.obstacle;
    Settling { controls, next_block, obstacle }.list(&mut kernel.body);
}

struct Settling<'a> {
    controls: &'a [Option<ControlId>],
    next_block: usize,
    obstacle: &'a mut Option<Diagnostic>,
}

impl Settling<'_> {
    fn list(&mut self, body: &mut Vec<Statement>) {
        let (mut starts, mut values) = (Vec::new(), Vec::new());
        for mut statement in std::mem::take(body) {
            statement.bodies_mut().into_iter().for_each(|inner| self.list(inner));
            match &mut statement.kind {
                StatementKind::Pragma(text) if text == START => starts.push(body.len()),
                StatementKind::Pragma(text) if text == END => {
                    self.enclose(body, starts.pop(), statement.span)
                }
                StatementKind::Operation(Expr {
                    kind: ExprKind::Call { function, arguments, .. },
                    ..
                }) if &**function == CARRIER => {
                    values = std::mem::take(arguments);
                }
                _ => {
                    if statement.pragma.is_some() {
                        self.give_operands(&mut statement, std::mem::take(&mut values));
                    }
                    body.push(statement);
                }
            }
        }
        attach_to_loops(body);
    }

    fn enclose(&mut self, body: &mut Vec<Statement>, start: Option<usize>, span: Span) {
        let Some(start) = start else {
            let message = "the kernel cannot be rewritten: a jump leaves the statement of a pragma";
            self.obstacle.get_or_insert(Diagnostic::new(message, span));
            return;
        };
        let inner = body.split_off(start);
        body.push(match &inner[..] {
            [only @ Statement { kind: StatementKind::Operation(_), .. }] => only.clone(),
            _ => Statement::new(StatementKind::Block(BlockId(self.next_block), inner), span),
        });
        self.next_block += 1;
    }

    fn give_operands(&self, statement: &mut Statement, values: Vec<Expr>) {
        let Some(pragma) = &mut statement.pragma else { return };
        let mut values = values.into_iter();
        for word in pragma.words_mut().filter(|word| word.value().is_some()) {
            word.meaning = values.next().map_or(Meaning::Lost, Meaning::Value);
        }
        pragma.replace_operands(|operand| {
            let control = operand.variable().and_then(|id| self.controls[id.0]);
            std::iter::once(operand).chain(control.map(Operand::Control)).collect()
        });
    }
}

/// Moves each pragma that is about a loop past what has come between the two, such as the
/// statements of a call in the loop's header. One whose loop is gone becomes stale.
fn attach_to_loops(body: &mut Vec<Statement>) {
    let mut end = body.len();
    let loop_of =
        |it: &Statement| it.pragma.as_ref().filter(|it| it.takes_a_loop()).map(|it| it.subject);
    while let Some((last, subject)) =
        body[..end].iter().enumerate().rev().find_map(|(at, it)| Some((at, loop_of(it)?)))
    {
        let is_stacked = |it: &&Statement| {
            it.pragma.as_ref().is_some_and(|it| it.subject == subject && it.precedes_its_subject())
        };
        end = last - body[..last].iter().rev().take_while(is_stacked).count();
        let mut pragmas: Vec<_> = body.drain(end..=last).collect();
        if !put_before_loop(body, end, subject, &mut pragmas) {
            pragmas.iter_mut().flat_map(|it| &mut it.pragma).for_each(|it| it.is_stale = true);
            body.splice(end..end, pragmas);
        }
    }
}

/// Looks for the loop at `subject` from `body[from]` on.
fn put_before_loop(
    body: &mut Vec<Statement>,
    from: usize,
    subject: Span,
    pragmas: &mut Vec<Statement>,
) -> bool {
    for position in from..body.len() {
        let statement = &mut body[position];
        match &mut statement.kind {
            StatementKind::For(header) if statement.span == subject => {
                let mut all = pragmas.iter().flat_map(|it| &it.pragma);
                header.parallel |= all.any(|it| it.family == Family::OpenMp && it.has(&["for"]));
            }
            StatementKind::While { .. } if statement.span == subject => {}
            _ => {
                let is_around = statement.span == subject;
                let mut inner = statement.bodies_mut().into_iter().filter(|_| is_around);
                if inner.any(|inner| put_before_loop(inner, 0, subject, pragmas)) {
                    return true;
                }
                continue;
            }
        }
        body.splice(position..position, pragmas.drain(..));
        return true;
    }
    false
}
