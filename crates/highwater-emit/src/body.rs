//! Statements as C.

use std::collections::{BTreeSet, HashMap, HashSet};

use highwater_model::concurrency::governs_next_statement;
use highwater_model::{
    BlockId, Expr, ExprKind, ForLoop, Kernel, Span, Statement, StatementKind, Type, VariableId,
};

use crate::lex;
use crate::names::Names;
use crate::page::Page;
use crate::scopes::{Object, Usage};

pub struct Printer<'k> {
    pub names: Names<'k>,
    pub page: Page<'k>,
    pub usage: Usage,
    /// The model of the text that is replaced, whose unchanged statements are copied.
    pub original: Option<&'k Kernel>,
    /// What is in scope.
    pub declared: BTreeSet<Object>,
    /// The same in order, without what the text around the kernel declares.
    pub entered: Vec<Object>,
    pub labels: HashSet<String>,
    /// The jump that reaches the end of a block without a label, by the number of open loops.
    shortcuts: Vec<Vec<(BlockId, &'static str)>>,
    /// The labels of the open blocks that a `goto` leaves.
    ends: HashMap<BlockId, String>,
}

/// What ends where a statement ends.
#[derive(Clone, Default)]
struct Tail {
    blocks: Vec<BlockId>,
    is_end_of_iteration: bool,
}

impl<'k> Printer<'k> {
    pub fn new(names: Names<'k>, page: Page<'k>) -> Self {
        let (declared, entered, labels, ends) = Default::default();
        let (usage, shortcuts) = (Usage::of(names.kernel), vec![Vec::new()]);
        Self { names, page, usage, original: None, declared, entered, labels, shortcuts, ends }
    }

    pub fn enter(&mut self, object: Object) {
        self.declared.insert(object);
        self.entered.push(object);
    }

    fn leave(&mut self, mark: usize) {
        for object in self.entered.split_off(mark) {
            self.declared.remove(&object);
            if let Object::Control(control) = object {
                self.names.close_control(control);
            }
        }
    }

    /// The declarations, the statements and the final `return`.
    pub fn kernel(&mut self) {
        let kernel = self.names.kernel;
        self.declare_ahead();
        self.statements(&kernel.body, &Tail::default());
        self.page.comments_before(usize::MAX);
        if let Some(result) = &kernel.surroundings.result {
            self.page.line(format!("return {};", self.names.expression(result)));
        }
    }

    fn statements(&mut self, body: &[Statement], tail: &Tail) {
        let (mut rest, mut follows_directive) = (body, false);
        while let [statement, after @ ..] = rest {
            rest = after;
            let start = self.start_of(statement);
            start.into_iter().for_each(|start| self.page.comments_before(start));
            if let StatementKind::Declare(variable) = statement.kind {
                rest = self.declaration(variable, statement.span, rest);
                continue;
            }
            if let Some(label) = &statement.label {
                let label = self.label(label);
                self.page.line(label + ":");
                if !can_stand_alone(statement) {
                    self.page.append(" ;");
                }
            }
            let is_governed = std::mem::replace(
                &mut follows_directive,
                matches!(&statement.kind, StatementKind::Pragma(text) if governs_next_statement(text)),
            );
            if is_governed && matches!(statement.kind, StatementKind::Block(..)) {
                self.page.line("{");
                self.page.depth += 1;
                self.statement(statement, &Tail::default());
                self.page.depth -= 1;
                self.page.line("}");
            } else if !self.copy_if_unchanged(statement) {
                let inner = Tail::default();
                self.statement(statement, if rest.is_empty() { tail } else { &inner });
            }
        }
    }

    fn start_of(&self, statement: &Statement) -> Option<usize> {
        let own = self.page.locate(statement.span).map(|range| range.start);
        own.or_else(|| statement.children().find_map(|child| self.start_of(child)))
    }

    fn label(&mut self, wanted: &str) -> String {
        let stem = crate::names::identifier(wanted);
        let numbered = (2_u64..).map(|number| format!("{stem}_{number}"));
        let mut candidates = std::iter::once(stem.clone()).chain(numbered);
        candidates.find(|name| self.labels.insert(name.clone())).unwrap_or_default()
    }

    /// Declares `variable`, with the next statement as its initialiser if that is one. Returns
    /// the statements that are left.
    fn declaration<'s>(
        &mut self,
        variable: VariableId,
        span: Span,
        rest: &'s [Statement],
    ) -> &'s [Statement] {
        let object = Object::Variable(variable);
        if self.declared.contains(&object) || !self.usage.accessed.contains(&object) {
            return rest;
        }
        let mut is_own = |part: &Expr| part.place().is_some_and(|own| own.variable == variable);
        if let [
            Statement { kind: StatementKind::Operation(expr), label: None, span, .. },
            after @ ..,
        ] = rest
            && let ExprKind::Assign { target, op: None, value } = &expr.kind
            && (target.variable, target.subscripts.len()) == (variable, 0)
            && !value.any(&mut is_own)
        {
            let value = self.names.converted(value, self.names.kernel[variable].ty);
            self.declare_variable(variable, Some(value));
            self.comment_after(*span);
            return after;
        }
        self.declare_variable(variable, None);
        self.comment_after(span);
        rest
    }

    fn comment_after(&mut self, span: Span) {
        if let Some(range) = self.page.locate(span) {
            self.page.comment_after(range.end);
        }
    }

    /// Copies the user's own text of an outermost loop or branch, if its model is unchanged and
    /// printing that would give the same words.
    fn copy_if_unchanged(&mut self, statement: &Statement) -> bool {
        let is_unchanged = |original: &Kernel| original.body.contains(statement);
        let is_candidate = self.page.depth == 0
            && matches!(statement.kind, StatementKind::For(_) | StatementKind::If { .. })
            && self.original.is_some_and(is_unchanged);
        let Some(range) = self.page.locate(statement.span).filter(|_| is_candidate) else {
            return false;
        };
        let (labels, trial) = (self.labels.clone(), self.page.blank());
        let page = std::mem::replace(&mut self.page, trial);
        self.statement(statement, &Tail::default());
        let trial = std::mem::replace(&mut self.page, page);
        let is_alike = lex::are_alike(&trial.text, self.page.source(range.clone()));
        if is_alike {
            self.page.copy(range);
        } else {
            self.labels = labels;
        }
        is_alike
    }

    fn statement(&mut self, statement: &Statement, tail: &Tail) {
        match &statement.kind {
            StatementKind::Operation(expr) => {
                let text = self.names.expression(expr);
                let has_effect = expr.ty == Type::Void
                    || matches!(
                        expr.kind,
                        ExprKind::Assign { .. }
                            | ExprKind::Increment { .. }
                            | ExprKind::Call { .. }
                    );
                self.page.line(if has_effect { text + ";" } else { format!("(void)({text});") });
                self.comment_after(statement.span);
            }
            StatementKind::Set(control, value) => {
                let value = self.names.converted(value, self.names.kernel[*control].ty);
                if self.declared.contains(&Object::Control(*control)) {
                    self.page.line(format!("{} = {value};", self.names.controls[control.0]));
                } else {
                    let declarator = self.control_declarator(*control);
                    self.page.line(format!("{declarator} = {value};"));
                    self.mark_as_read(Object::Control(*control));
                }
                self.comment_after(statement.span);
            }
            StatementKind::For(header) => self.for_loop(header, tail),
            StatementKind::While { condition, body } => {
                self.page.line(format!("while ({})", self.names.condition(condition)));
                self.loop_body(body, tail);
            }
            StatementKind::If { .. } => {
                self.page.line("");
                self.branch(statement, tail);
            }
            StatementKind::Block(id, body) => self.block(*id, body, tail),
            StatementKind::Exit(id) => self.exit(*id),
            StatementKind::Pragma(text) => {
                self.page.line(format!("#pragma {}", text.replace(['\r', '\n'], " ")));
            }
            _ => {}
        }
    }

    fn for_loop(&mut self, header: &ForLoop, tail: &Tail) {
        let (mark, iterator) = (self.entered.len(), header.iterator);
        let start = self.names.converted(&header.start, self.names.kernel[iterator].ty);
        let target = if self.declared.contains(&Object::Control(iterator)) {
            self.names.controls[iterator.0].clone()
        } else {
            self.control_declarator(iterator)
        };
        let advance = match header.step {
            1 => "++".to_owned(),
            -1 => "--".to_owned(),
            step @ 0.. => format!(" += {step}"),
            step => format!(" -= {}", -step),
        };
        let (name, condition) =
            (&self.names.controls[iterator.0], self.names.condition(&header.condition));
        self.page.line(format!("for ({target} = {start}; {condition}; {name}{advance})"));
        self.loop_body(&header.body, tail);
        self.leave(mark);
    }

    fn loop_body(&mut self, body: &[Statement], tail: &Tail) {
        self.shortcuts.push(tail.blocks.iter().map(|&block| (block, "break;")).collect());
        let needs_braces = !is_simple(body);
        self.nested(body, &Tail { blocks: Vec::new(), is_end_of_iteration: true }, needs_braces);
        self.shortcuts.pop();
    }

    fn branch(&mut self, statement: &Statement, tail: &Tail) {
        let StatementKind::If { condition, then, otherwise } = &statement.kind else { return };
        self.page.append(format!("if ({})", self.names.condition(condition)));
        let needs_braces = !otherwise.is_empty() || !is_simple(then);
        self.nested(then, tail, needs_braces);
        match &otherwise[..] {
            [] => {}
            [next @ Statement { kind: StatementKind::If { .. }, label: None, .. }] => {
                self.page.append(" else ");
                self.branch(next, tail);
            }
            _ => {
                self.page.append(" else");
                self.nested(otherwise, tail, true);
            }
        }
    }

    fn nested(&mut self, body: &[Statement], tail: &Tail, needs_braces: bool) {
        let mark = self.entered.len();
        if needs_braces {
            self.page.append(" {");
        }
        self.page.depth += 1;
        self.statements(body, tail);
        self.page.depth -= 1;
        if needs_braces {
            self.page.line("}");
        }
        self.leave(mark);
    }

    fn block(&mut self, id: BlockId, body: &[Statement], tail: &Tail) {
        let mut inner = tail.clone();
        inner.blocks.push(id);
        let level = self.shortcuts.len() - 1;
        let known = self.shortcuts[level].len();
        self.shortcuts[level].extend(tail.is_end_of_iteration.then_some((id, "continue;")));
        let declares = |own: &Statement| {
            matches!(own.kind, StatementKind::Declare(_) | StatementKind::Set(..))
        };
        if !body.iter().any(declares) {
            self.statements(body, &inner);
        } else {
            self.page.line("{");
            self.nested(body, &inner, false);
            self.page.line("}");
        }
        self.shortcuts[level].truncate(known);
        if let Some(label) = self.ends.remove(&id) {
            self.page.line(label + ": ;");
        }
    }

    fn exit(&mut self, id: BlockId) {
        let mut shortcuts = self.shortcuts.last().into_iter().flatten();
        if let Some((_, jump)) = shortcuts.find(|(block, _)| *block == id) {
            return self.page.line(jump);
        }
        let label = self.ends.get(&id).cloned().unwrap_or_else(|| self.label("done"));
        self.page.line(format!("goto {label};"));
        self.ends.insert(id, label);
    }
}

/// Whether `statement` is sure to be printed as one statement, which declares nothing.
fn can_stand_alone(statement: &Statement) -> bool {
    use StatementKind::{Exit, For, If, Operation, While};
    matches!(statement.kind, Operation(_) | For(_) | While { .. } | If { .. } | Exit(_))
}

/// Whether `body` needs no braces. An `else` in it would, since it could go with an outer `if`.
fn is_simple(body: &[Statement]) -> bool {
    match body {
        [only] if only.label.is_none() => match &only.kind {
            StatementKind::Operation(_) | StatementKind::Exit(_) => true,
            StatementKind::For(header) => is_simple(&header.body),
            StatementKind::If { then, otherwise, .. } => otherwise.is_empty() && is_simple(then),
            _ => false,
        },
        _ => false,
    }
}
