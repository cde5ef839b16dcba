//! Which pragmas stay true when loops are reordered, and which forbid that.

use std::collections::BTreeSet;

use highwater_model::pragma::{Clause, Family, Hold, Pragma};
use highwater_model::{Expr, ExprKind, Kernel, Refusal, Span, Statement, VariableId};

use crate::Program;
use crate::program::refusal;

/// Directives that state how often a loop runs.
const TRIP_COUNTS: [&str; 5] =
    ["loop_tripcount", "must_iterate", "prob_iterate", "loop_count", "occurrence"];

/// What the pragmas of one kernel are judged by.
pub struct Facts<'k> {
    pub kernel: &'k Kernel,
    holds: Vec<Hold>,
    written: BTreeSet<VariableId>,
}

impl<'k> Facts<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let mut written = BTreeSet::new();
        for statement in &kernel.body {
            statement.walk_expressions(&mut |part| {
                let is_write = !matches!(part.kind, ExprKind::Load(_));
                written.extend(part.place().filter(|_| is_write).map(|place| place.variable));
            });
        }
        Self { kernel, holds: kernel.holds(), written }
    }

    fn reads_what_changes(&self, value: &Expr) -> bool {
        value.any(&mut |part| part.place().is_some_and(|it| self.written.contains(&it.variable)))
    }

    /// Whether `clause` says the same wherever in the kernel it stands.
    fn is_fixed(&self, clause: &Clause) -> bool {
        clause.words().filter_map(|word| word.value()).all(|value| {
            !self.reads_what_changes(value)
                && !value.any(&mut |part| matches!(part.kind, ExprKind::Control(_)))
        })
    }

    /// Whether `pragma` makes `subject` a parallel loop that does what a sequential one would.
    pub fn is_plain_parallel_for(&self, pragma: &Pragma, subject: &Statement) -> bool {
        let is_plain = |clause: &Clause| match clause.name.as_str() {
            "omp" | "parallel" | "for" | "simd" | "shared" => true,
            "default" => clause.has_word("shared") || clause.has_word("none"),
            "private" => clause.variables().all(|id| !matches!(self.holds[id.0], Hold::Shape(_))),
            _ => clause.is_tuning(),
        };
        let mut is_per_thread = false;
        subject.walk_expressions(&mut |part| {
            is_per_thread |=
                part.place().is_some_and(|it| self.kernel[it.variable].attributes.is_per_thread());
        });
        pragma.directive() == "parallel"
            && pragma.has(&["for"])
            && pragma.clauses.iter().all(is_plain)
            && !is_per_thread
    }

    /// What `statement`, a pragma of a loop, can still say once that loop has other iterations.
    pub fn for_new_loop(&self, statement: &Statement) -> Option<Statement> {
        let pragma = self.kernel.pragma(statement)?;
        if pragma.speaks_of_dependences() || TRIP_COUNTS.contains(&pragma.directive()) {
            return None;
        }
        let mut new = Pragma::clone(&pragma);
        if pragma.is_for_threads() {
            // The new loop declares what is private to it.
            let is_sharing = |it: &Clause| it.is_about_sharing() || it.name == "default";
            new.clauses.retain(|clause| self.is_fixed(clause) && !is_sharing(clause));
        } else if new.clauses.iter().all(|clause| self.is_fixed(clause)) {
            new.clauses.retain(|clause| clause.name != "skip_exit_check");
        } else {
            return None;
        }
        Some(if new == *pragma { statement.clone() } else { new.into_statement(statement.span) })
    }
}

/// Whether `statement` is a pragma about the statement after it, and not about its list.
pub fn precedes_its_subject(kernel: &Kernel, statement: &Statement) -> bool {
    kernel.pragma(statement).is_some_and(|pragma| pragma.precedes_its_subject())
}

/// Adds to `pragmas` each of `more` that gives a directive which they do not give yet.
pub fn merge(pragmas: &mut Vec<Statement>, more: Vec<Statement>) {
    let topic = |statement: &Statement| {
        let pragma = statement.pragma.as_deref()?;
        let variable = pragma.clause("variable").map(Clause::to_string);
        Some((pragma.family, pragma.directive().to_owned(), variable))
    };
    let known: Vec<_> = pragmas.iter().map(|it| (it.kind.clone(), topic(it))).collect();
    let is_new = |it: &Statement| {
        known
            .iter()
            .all(|(kind, other)| *kind != it.kind && (other.is_none() || *other != topic(it)))
    };
    pragmas.extend(more.into_iter().filter(is_new));
}

/// Whether `statement` is an `HLS` pragma that is about the loop whose body holds it.
pub fn is_about_its_loop(statement: &Statement) -> bool {
    let pragma = statement.pragma.as_deref();
    pragma.is_some_and(|it| {
        it.family == Family::Hls && it.clause("variable").is_none() && !it.is_dataflow()
    })
}

impl Program<'_> {
    /// Fails if something other than the dependences fixes the order of the kernel's statements.
    pub fn require_free_order(&self) -> Result<(), Refusal> {
        let fixed = |why: &str, span: Span| {
            Err(refusal(format!("the loops cannot be reordered: {why}"), span))
        };
        if let Some(reason) = &self.kernel.surroundings.fixed_order {
            return fixed(&reason.message, reason.span);
        }
        if let Some(span) = self.kernel.first_orphaned_directive() {
            return fixed("this directive relies on the threads of the caller", span);
        }
        let (facts, mut enclosed) = (Facts::new(&self.kernel), BTreeSet::new());
        for instruction in &self.statements {
            let mut changing = None;
            for part in &instruction.body {
                part.walk(&mut |inner| {
                    let mut values = inner.pragma.iter().flat_map(|pragma| pragma.values());
                    changing = changing
                        .or(values.any(|it| facts.reads_what_changes(it)).then_some(inner.span));
                });
            }
            if let Some(span) = changing {
                return fixed("this pragma uses a value that the kernel computes", span);
            }
            let starts_team = |it: &Statement| {
                it.pragma.as_ref().is_some_and(|it| it.has(&["parallel"]) && !it.never_waits())
            };
            for part in instruction.body.iter().filter(|_| instruction.body.iter().any(starts_team))
            {
                part.walk(&mut |inner| enclosed.extend([inner.span]));
            }
        }
        let is_ordering = |it: &Pragma| {
            it.never_waits() || it.stands_alone() && it.directive() != "threadprivate"
        };
        match self
            .kernel
            .pragmas()
            .into_iter()
            .find(|(it, span)| is_ordering(it) && !enclosed.contains(span))
        {
            Some((_, span)) => fixed("this directive orders the statements around it", span),
            None => Ok(()),
        }
    }

    /// A variable of which each thread has its own copy, among those used at `path`.
    pub(crate) fn per_thread_variable(&self, path: &[usize]) -> Option<VariableId> {
        let leaves = crate::tree::leaves(&self.tree, path);
        let references =
            leaves.iter().flat_map(|(_, leaf)| &self.statements[leaf.statement].references);
        references
            .filter_map(|it| it.variable)
            .find(|&id| self.kernel[id].attributes.is_per_thread())
    }
}
