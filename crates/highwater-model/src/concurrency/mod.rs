//! The partial order that pragmas give a kernel's operations.
//!
//! Two runs of operations are in the order of the text, unless a [`Fork`] separates them. What
//! is not understood, such as `nowait` or `omp task`, leaves its whole team unordered. Outside
//! a team of the kernel's own, that is the whole kernel.

mod relax;

use std::borrow::Cow;

use crate::pragma::Pragma;
use crate::{Expr, Kernel, Scope, Span, Statement, StatementKind, VariableId};

/// A statement whose parts may run at once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fork {
    /// Where the user wrote it.
    pub span: Span,
    /// The number of loops around it.
    pub depth: usize,
    /// What runs at once.
    pub kind: ForkKind,
    /// The variables of which each part has its own copy.
    pub private: Vec<VariableId>,
    /// The variables whose updates the parts coordinate, as in a reduction.
    pub coordinated: Vec<VariableId>,
    /// Whether the parts hand each other values in order, as dataflow tasks do, and so never race.
    pub is_pipeline: bool,
    /// Those of the private and coordinated variables whose original lives on beside the copies.
    pub duplicated: Vec<VariableId>,
    /// How far apart the iterators of two iterations must be for those to stay in order.
    pub safe_distance: Option<i128>,
}

/// What runs at once in a [`Fork`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForkKind {
    /// The iterations of a loop.
    Iterations,
    /// Some lists of statements.
    Tasks,
    /// Any two runs of its operations.
    Unordered,
}

/// The forks of a kernel, and the operations in them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Concurrency {
    /// In source order, each before those inside it.
    pub forks: Vec<Fork>,
    /// The kernel, in which the span of each operation [names its strand](Self::strand).
    pub numbered: Kernel,
    strands: Vec<Strand>,
}

/// Where an operation stands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Strand {
    /// Where the user wrote the operation.
    pub span: Span,
    /// The positions of the forks around it, outermost first, each with the task that it is in.
    pub forks: Vec<(usize, usize)>,
    /// Whether it is atomic, or in a critical section.
    pub is_exclusive: bool,
}

/// Whether a pragma with this text governs the statement after it, which must then stay one.
pub fn governs_next_statement(pragma: &str) -> bool {
    Pragma::parse(pragma).takes_a_statement()
}

/// Whether a pragma with this text lets the iterations of the loop after it overlap.
pub fn frees_next_loop(pragma: &str) -> bool {
    Pragma::parse(pragma).frees_a_loop()
}

impl Kernel {
    /// The first pragma or loop that may let operations overlap.
    pub fn first_parallel_mark(&self) -> Option<Span> {
        let mut first = None;
        self.walk(|statement| {
            let is_mark = match &statement.kind {
                StatementKind::For(header) => header.parallel,
                _ => self
                    .pragma(statement)
                    .is_some_and(|it| it.takes_a_statement() || it.is_dataflow()),
            };
            first = first.or(is_mark.then_some(statement.span));
        });
        first
    }

    /// The first directive that relies on a team of threads that the kernel does not start. Every
    /// thread of that team runs the kernel, with automatic variables of its own.
    pub fn first_orphaned_directive(&self) -> Option<Span> {
        self.outside_teams(&self.body, &|it| it.shares_out_work() && !starts_threads(it))
    }

    /// The first pragma in `body` that passes `test` and is in no team that the kernel starts.
    fn outside_teams(&self, body: &[Statement], test: &impl Fn(&Pragma) -> bool) -> Option<Span> {
        let mut is_in_team = false;
        body.iter().find_map(|statement| match (self.pragma(statement), &statement.kind) {
            (Some(pragma), _) => {
                let was_in_team = is_in_team;
                is_in_team |= starts_threads(&pragma) && pragma.takes_a_statement();
                (!was_in_team && test(&pragma)).then_some(statement.span)
            }
            _ if std::mem::take(&mut is_in_team) => None,
            (_, StatementKind::For(header)) => self.outside_teams(&header.body, test),
            (_, StatementKind::While { body, .. } | StatementKind::Block(_, body)) => {
                self.outside_teams(body, test)
            }
            (_, StatementKind::If { then, otherwise, .. }) => {
                self.outside_teams(then, test).or_else(|| self.outside_teams(otherwise, test))
            }
            _ => None,
        })
    }
}

fn starts_threads(pragma: &Pragma) -> bool {
    pragma.has(&["parallel", "teams", "kernels", "target"])
}

impl Concurrency {
    /// The forks of `kernel`, or `None` if it is sequential.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        kernel.first_parallel_mark()?;
        let mut numbered = kernel.clone();
        let mut walk = Walk { kernel, forks: Vec::new(), strands: Vec::new() };
        let start = walk.start();
        walk.list(&mut numbered.body, &start);
        let Walk { forks, strands, .. } = walk;
        (!forks.is_empty()).then_some(Self { forks, numbered, strands })
    }

    /// The strand of the operation of [`Self::numbered`] that has `span`.
    pub fn strand(&self, span: Span) -> Option<&Strand> {
        self.strands.get(span.start as usize)
    }

    /// Whether some fork gives its parts their own copies of `variable`.
    pub fn is_private(&self, variable: VariableId) -> bool {
        self.forks.iter().any(|fork| fork.private.contains(&variable))
    }

    /// The forks that two operations are both in and that can separate them, as far as
    /// `variable` is concerned.
    pub fn between<'a>(
        &'a self,
        [first, second]: [&'a Strand; 2],
        variable: VariableId,
    ) -> impl Iterator<Item = &'a Fork> {
        let common =
            first.forks.iter().zip(&second.forks).take_while(|(own, other)| own.0 == other.0);
        let common = common.map(|(own, other)| (&self.forks[own.0], own.1 != other.1));
        let separating =
            common.filter(|(fork, is_apart)| *is_apart || fork.kind != ForkKind::Tasks);
        separating.map(|(fork, _)| fork).filter(move |fork| !fork.private.contains(&variable))
    }
}

#[derive(Clone, Default)]
struct Position {
    strand: Strand,
    depth: usize,
    /// What the enclosing `omp parallel` makes private.
    private: Vec<VariableId>,
    /// What it reduces.
    coordinated: Vec<VariableId>,
    /// Those of both whose original lives on.
    duplicated: Vec<VariableId>,
    /// How many more perfectly nested loops a `collapse` clause makes parallel.
    collapsed: usize,
}

struct Walk<'k> {
    kernel: &'k Kernel,
    forks: Vec<Fork>,
    strands: Vec<Strand>,
}

impl Walk<'_> {
    /// Where the kernel's body stands: in no fork, unless it leaves work running or a caller's
    /// threads run through it unordered.
    fn start(&mut self) -> Position {
        let kernel = self.kernel;
        let with = |test: fn(&crate::Variable) -> bool| -> Vec<_> {
            kernel.each_variable().filter(|(_, it)| test(it)).map(|(id, _)| id).collect()
        };
        let mut at =
            Position { private: with(|it| it.attributes.is_per_thread()), ..Position::default() };
        let automatic = with(|it| {
            it.scope == Scope::Local || it.scope == Scope::Parameter && it.extents.is_empty()
        });
        let is_deferred = |it: &Pragma| {
            it.never_waits() && !it.has(&["for", "sections", "single"])
                || it.never_waits() && it.has(&["target"])
        };
        let unordered = match kernel.outside_teams(&kernel.body, &is_deferred) {
            Some(span) => Some((span, Vec::new())),
            None => kernel
                .first_orphaned_directive()
                .filter(|_| !self.is_orderly(&kernel.body.iter().collect::<Vec<_>>(), &automatic))
                .map(|span| (span, automatic)),
        };
        if let Some((span, private)) = unordered {
            let fork = self.fork(ForkKind::Unordered, span, &at, private, false);
            at.strand.forks.push((fork, 0));
        }
        at
    }

    fn says(&self, statement: &Statement, test: impl Fn(&Pragma) -> bool) -> bool {
        self.kernel.pragma(statement).is_some_and(|pragma| test(&pragma))
    }

    /// Whether a team's threads order all that they do: outside loops and sections that they share
    /// and then wait for, they do only control, or work of their own.
    fn is_orderly(&self, body: &[&Statement], private: &[VariableId]) -> bool {
        let mut is_shared_out = false;
        body.iter().all(|statement| {
            let mut never_waits = false;
            statement.walk(&mut |inner| never_waits |= self.says(inner, Pragma::never_waits));
            if let Some(pragma) = self.kernel.pragma(statement) {
                is_shared_out |= pragma.has(&["for", "sections", "single", "distribute", "loop"]);
                return !never_waits;
            }
            let mut is_shared =
                |part: &Expr| part.place().is_some_and(|it| !private.contains(&it.variable));
            let is_private = statement.expressions().all(|expr| !expr.any(&mut is_shared));
            !never_waits
                && (std::mem::take(&mut is_shared_out)
                    || is_private
                        && self.is_orderly(&statement.children().collect::<Vec<_>>(), private))
        })
    }

    fn declared_in(&self, statement: &Statement) -> Vec<VariableId> {
        let mut declared = Vec::new();
        statement.walk(&mut |inner| match inner.kind {
            StatementKind::Declare(id) if self.kernel[id].scope == Scope::Local => {
                declared.push(id)
            }
            _ => {}
        });
        declared
    }

    fn fork(
        &mut self,
        kind: ForkKind,
        span: Span,
        at: &Position,
        private: Vec<VariableId>,
        is_pipeline: bool,
    ) -> usize {
        self.forks.push(Fork {
            span,
            depth: at.depth,
            kind,
            private: [private, at.private.clone()].concat(),
            coordinated: at.coordinated.clone(),
            is_pipeline,
            duplicated: at.duplicated.clone(),
            safe_distance: None,
        });
        self.forks.len() - 1
    }

    fn list(&mut self, body: &mut [Statement], at: &Position) {
        let pragma = body.iter().find(|it| self.says(it, Pragma::is_dataflow)).map(|it| it.span);
        let pipeline = pragma.map(|span| self.fork(ForkKind::Tasks, span, at, Vec::new(), true));
        let mut pending = Vec::new();
        for (task, statement) in body.iter_mut().enumerate() {
            if let Some(pragma) = self.kernel.pragma(statement) {
                pending
                    .extend(Some(pragma).filter(|it| it.takes_a_statement()).map(Cow::into_owned));
                continue;
            }
            let mut at = at.clone();
            at.strand.forks.extend(pipeline.map(|fork| (fork, task)));
            self.statement(statement, &std::mem::take(&mut pending), at);
        }
    }

    fn statement(&mut self, statement: &mut Statement, directives: &[Pragma], mut at: Position) {
        let has = |words: &[&str]| directives.iter().any(|pragma| pragma.has(words));
        for pragma in directives {
            at.private.extend(pragma.private_variables());
            at.coordinated.extend(pragma.variables_in(&["reduction"]));
            at.duplicated.extend(pragma.variables_in(&[
                "firstprivate",
                "lastprivate",
                "reduction",
            ]));
            at.duplicated.extend(&pragma.copied);
        }
        at.strand.is_exclusive |= has(&["atomic", "critical", "ordered"]) && !has(&["for"]);
        let (span, collapsed) = (statement.span, std::mem::take(&mut at.collapsed));
        let is_loop = matches!(statement.kind, StatementKind::For(_));
        let frees_loop = directives.iter().any(Pragma::frees_a_loop);
        let is_team = has(&["parallel", "teams", "kernels"]) && !frees_loop && !has(&["sections"]);
        if is_team || frees_loop && !is_loop || has(&["task"]) {
            at.private.extend(self.declared_in(statement));
            if !(is_team && self.is_orderly(&[statement], &at.private)) {
                let fork = self.fork(ForkKind::Unordered, span, &at, Vec::new(), false);
                at.strand.forks.push((fork, 0));
            }
        }
        let is_pipelined =
            is_loop && statement.children().any(|it| self.says(it, Pragma::is_dataflow));
        let is_marked = matches!(&statement.kind, StatementKind::For(header) if header.parallel || frees_loop || collapsed > 0);
        if is_marked || is_pipelined {
            let fork =
                self.fork(ForkKind::Iterations, span, &at, self.declared_in(statement), !is_marked);
            at.strand.forks.push((fork, 0));
            self.forks[fork].safe_distance = safe_distance(statement, directives);
            let levels = directives.iter().map(Pragma::collapsed_loops).max();
            at.collapsed = levels.unwrap_or(0).max(collapsed).saturating_sub(1);
        }
        self.number(statement, &at);
        at.depth += usize::from(is_loop || matches!(statement.kind, StatementKind::While { .. }));
        let sections = has(&["sections"])
            .then(|| self.fork(ForkKind::Tasks, span, &at, self.declared_in(statement), false));
        for body in statement.bodies_mut() {
            let Some(fork) = sections else {
                self.list(body, &at);
                continue;
            };
            let kernel = self.kernel;
            let is_start =
                |it: &Statement| kernel.pragma(it).is_some_and(|it| it.has(&["section"]));
            for (task, section) in body.split_mut(is_start).enumerate() {
                let mut at = at.clone();
                at.strand.forks.push((fork, task));
                self.list(section, &at);
            }
        }
    }

    fn number(&mut self, statement: &mut Statement, at: &Position) {
        let Some(span) = numbered_span(statement) else { return };
        self.strands.push(Strand { span: *span, ..at.strand.clone() });
        span.start = (self.strands.len() - 1) as u32;
    }
}

/// What `safelen` promises of a single loop that only vector lanes share.
fn safe_distance(statement: &Statement, directives: &[Pragma]) -> Option<i128> {
    let (StatementKind::For(header), [simd]) = (&statement.kind, directives) else { return None };
    let is_plain = simd.directive() == "simd" && simd.collapsed_loops() == 1;
    simd.clause("safelen").filter(|_| is_plain)?.number()?.checked_mul(header.step.abs())
}

/// The span that the skeleton gives the operation that `statement` itself makes.
fn numbered_span(statement: &mut Statement) -> Option<&mut Span> {
    match &mut statement.kind {
        StatementKind::Operation(_) | StatementKind::Declare(_) => Some(&mut statement.span),
        StatementKind::If { condition, .. } | StatementKind::While { condition, .. } => {
            Some(&mut condition.span)
        }
        _ => None,
    }
}
