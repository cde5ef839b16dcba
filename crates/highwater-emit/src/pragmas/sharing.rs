//! The clauses that keep data private or shared where a rewrite has moved its declaration.

use std::collections::{BTreeMap, BTreeSet};

use highwater_model::pragma::{Clause, Family, Pragma};
use highwater_model::{ControlId, ExprKind, Kernel, Span, Statement, StatementKind};

use crate::body::Printer;
use crate::lex;
use crate::scopes::Object;

/// The directives that take a `private` clause.
const PRIVATIZING: [&str; 11] = [
    "parallel",
    "for",
    "simd",
    "sections",
    "single",
    "task",
    "taskloop",
    "teams",
    "distribute",
    "target",
    "loop",
];

/// What a statement does with control scalars, and which other names it needs.
#[derive(Default)]
struct Uses {
    objects: BTreeSet<Object>,
    written: BTreeSet<ControlId>,
    /// The first words of the sizes that are variables in C.
    sizes: BTreeSet<String>,
}

impl Uses {
    fn of(kernel: &Kernel, subject: &Statement) -> Self {
        let mut uses = Self::default();
        subject.walk(&mut |statement| {
            uses.written.extend(written_by(statement));
            let pragma = statement.pragma.iter();
            let named = pragma.clone().flat_map(|it| it.words()).flat_map(|word| word.parts());
            uses.objects.extend(named.map(|&part| Object::from(part)));
            for expr in statement.expressions().chain(pragma.flat_map(|it| it.values())) {
                expr.walk(&mut |part| {
                    uses.objects.extend(Object::of(part));
                    if let ExprKind::Size(size) = part.kind
                        && !kernel[size].compile_time
                    {
                        let first = lex::words(kernel[size].name.as_bytes()).next();
                        uses.sizes.extend(first.map(str::to_owned));
                    }
                });
            }
        });
        uses
    }
}

fn written_by(statement: &Statement) -> Option<ControlId> {
    match &statement.kind {
        StatementKind::For(header) => Some(header.iterator),
        StatementKind::Set(control, _) => Some(*control),
        _ => None,
    }
}

/// The iterators of the loops that `pragma` is about, which are private by that.
fn associated(pragma: &Pragma, subject: &Statement) -> Vec<ControlId> {
    let nest = std::iter::successors(Some(subject), |it| it.children().next());
    let count = if pragma.takes_a_loop() { pragma.collapsed_loops() } else { 0 };
    let loops = nest.take_while(|it| matches!(it.kind, StatementKind::For(_)));
    loops.take(count).filter_map(written_by).collect()
}

/// Where a control scalar is touched, by the place of the directive around that.
#[derive(Default)]
struct Touches {
    /// The directives around each read, innermost last.
    reads: BTreeSet<Vec<Span>>,
    writers: BTreeSet<Span>,
    /// Whether a write is outside every directive, or is one thread's on behalf of the others.
    is_shared: bool,
    is_written_outside_loops: bool,
}

/// For each directive, the control scalars that no value enters or leaves it by. A control scalar
/// has no scope in the model, so these may end up declared outside, and must then be `private`.
pub fn hoisted_privates(kernel: &Kernel) -> BTreeMap<Span, BTreeSet<ControlId>> {
    let mut touches = BTreeMap::new();
    gather(kernel, &kernel.body, &mut Vec::new(), &mut touches);
    let mut privates: BTreeMap<Span, BTreeSet<ControlId>> = BTreeMap::new();
    for (control, Touches { reads, writers, is_shared, is_written_outside_loops }) in touches {
        let is_contained = reads.iter().all(|around| around.iter().any(|it| writers.contains(it)));
        let may_pass_on = is_written_outside_loops && writers.len() > 1;
        let is_users = kernel[control].declared_outside || kernel[control].visible_after;
        if is_contained && !is_shared && !may_pass_on && !is_users {
            for writer in writers {
                privates.entry(writer).or_default().insert(control);
            }
        }
    }
    privates
}

fn gather(
    kernel: &Kernel,
    body: &[Statement],
    around: &mut Vec<(Span, Pragma)>,
    touches: &mut BTreeMap<ControlId, Touches>,
) {
    let depth = around.len();
    for statement in body {
        if let Some(pragma) = kernel.pragma(statement) {
            if pragma.is_for_threads() && pragma.takes_a_statement() {
                around.push((statement.span, pragma.into_owned()));
            }
            continue;
        }
        if let Some(control) = written_by(statement) {
            let touch = touches.entry(control).or_default();
            match around.last().filter(|(_, pragma)| pragma.has(&PRIVATIZING)) {
                Some((span, pragma)) => {
                    touch.writers.insert(*span);
                    touch.is_written_outside_loops |= !pragma.takes_a_loop();
                }
                None => touch.is_shared = true,
            }
        }
        for expr in statement.expressions() {
            expr.walk(&mut |part| {
                if let ExprKind::Control(control) = part.kind {
                    let spans = around.iter().map(|(span, _)| *span).collect();
                    touches.entry(control).or_default().reads.insert(spans);
                }
            });
        }
        match &statement.kind {
            StatementKind::For(header) => gather(kernel, &header.body, around, touches),
            StatementKind::While { body, .. } | StatementKind::Block(_, body) => {
                gather(kernel, body, around, touches);
            }
            StatementKind::If { then, otherwise, .. } => {
                gather(kernel, then, around, touches);
                gather(kernel, otherwise, around, touches);
            }
            _ => {}
        }
        around.truncate(depth);
    }
}

impl Printer<'_> {
    /// Adds to `pragma`, which stands at `span`, what `subject` needs beyond the user's clauses.
    pub(super) fn complete_sharing(&self, pragma: &mut Pragma, subject: &Statement, span: Span) {
        if !pragma.has(&PRIVATIZING) {
            return;
        }
        let (kernel, name) = (self.names.kernel, |object| self.names.first_word(object).to_owned());
        let uses = Uses::of(kernel, subject);
        let lists = pragma.clauses.iter().filter(|it| !it.is_tuning() && it.name != "depend");
        let listed = lists.flat_map(|clause| &clause.items).filter_map(|item| item.first());
        let mut listed: BTreeSet<_> = listed.map(|word| word.text.clone()).collect();
        let in_scope = |object: &Object| self.declared.contains(object);
        let iterators = associated(pragma, subject).into_iter().map(Object::Control);
        listed.extend(iterators.filter(in_scope).map(name));

        let private =
            self.privates.get(&span).into_iter().flat_map(|it| it.intersection(&uses.written));
        let private: Vec<_> =
            private.map(|&id| Object::Control(id)).filter(in_scope).map(name).collect();
        // A task may run after a scalar of the whole team has moved on.
        let is_task = pragma.family == Family::OpenMp && pragma.has(&["task", "taskloop"]);
        let copied = uses.objects.iter().filter(|object| {
            matches!(object, Object::Control(id) if is_task && !uses.written.contains(id))
                && self.team_scope.as_ref().is_some_and(|scope| scope.contains(object))
        });
        let copied: Vec<_> = copied.copied().map(name).collect();
        let mut shared = Vec::new();
        if pragma.family == Family::OpenMp
            && pragma.clause("default").is_some_and(|it| it.has_word("none"))
        {
            let is_per_thread = |object: &Object| matches!(object, Object::Variable(id) if kernel[*id].attributes.is_per_thread());
            let objects =
                uses.objects.iter().copied().filter(|it| in_scope(it) && !is_per_thread(it));
            shared.extend(objects.map(name).chain(uses.sizes.iter().cloned()));
        }
        for (clause, mut names) in
            [("private", private), ("firstprivate", copied), ("shared", shared)]
        {
            names.retain(|name| listed.insert(name.clone()));
            pragma.clauses.extend((!names.is_empty()).then(|| Clause::listing(clause, names)));
        }
    }
}
