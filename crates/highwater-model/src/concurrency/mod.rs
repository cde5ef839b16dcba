//! The partial order that pragmas give a kernel's operations.
//!
//! Two runs of operations are in the order of the text, unless a [`Fork`] separates them. What
//! is not understood, such as `nowait` or `omp task`, leaves its whole team unordered.

mod pragma;
mod relax;

use pragma::Directive;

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
    Directive::new(pragma).takes_a_statement()
}

/// Whether a pragma with this text lets the iterations of the loop after it overlap.
pub fn frees_next_loop(pragma: &str) -> bool {
    Directive::new(pragma).frees_a_loop()
}

impl Kernel {
    /// The first pragma or loop that may let operations overlap.
    pub fn first_parallel_mark(&self) -> Option<Span> {
        let mut first = None;
        self.walk(|statement| {
            let is_mark = match &statement.kind {
                StatementKind::For(header) => header.parallel,
                StatementKind::Pragma(text) => {
                    governs_next_statement(text) || Directive::new(text).is_dataflow()
                }
                _ => false,
            };
            first = first.or(is_mark.then_some(statement.span));
        });
        first
    }
}

impl Concurrency {
    /// The forks of `kernel`, or `None` if it is sequential.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        kernel.first_parallel_mark()?;
        let mut numbered = kernel.clone();
        let mut walk = Walk { kernel, forks: Vec::new(), strands: Vec::new() };
        walk.list(&mut numbered.body, &Position::default());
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
    /// How many more perfectly nested loops a `collapse` clause makes parallel.
    collapsed: usize,
}

struct Walk<'k> {
    kernel: &'k Kernel,
    forks: Vec<Fork>,
    strands: Vec<Strand>,
}

fn directive(statement: &Statement) -> Option<Directive<'_>> {
    if let StatementKind::Pragma(text) = &statement.kind {
        Some(Directive::new(text))
    } else {
        None
    }
}

/// Whether a team's threads order all that they do: outside loops and sections that they share
/// and then wait for, they do only control, or work of their own.
fn is_orderly(body: &[&Statement], private: &[VariableId]) -> bool {
    let mut is_shared_out = false;
    body.iter().all(|statement| {
        let mut never_waits = false;
        statement.walk(&mut |inner| {
            never_waits |=
                directive(inner).is_some_and(|own| own.has(&["nowait", "task", "nogroup"]))
        });
        if let Some(own) = directive(statement) {
            is_shared_out |= own.has(&["for", "sections", "single", "distribute", "loop"]);
            return !never_waits;
        }
        let mut is_shared =
            |part: &Expr| part.place().is_some_and(|own| !private.contains(&own.variable));
        let is_own = statement.expressions().all(|expr| !expr.any(&mut is_shared));
        !never_waits
            && (std::mem::take(&mut is_shared_out)
                || is_own && is_orderly(&statement.children().collect::<Vec<_>>(), private))
    })
}

impl Walk<'_> {
    fn named(&self, names: &[&str]) -> Vec<VariableId> {
        let variables = self.kernel.each_variable().filter(|(_, own)| {
            let declared =
                own.declaration.as_ref().and_then(|own| own.path.first()).unwrap_or(&own.name);
            declared.split(['.', '-']).next().is_some_and(|root| names.contains(&root))
        });
        variables.map(|(id, _)| id).collect()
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
        let (private, coordinated) =
            ([private, at.private.clone()].concat(), at.coordinated.clone());
        self.forks.push(Fork { span, depth: at.depth, kind, private, coordinated, is_pipeline });
        self.forks.len() - 1
    }

    fn list(&mut self, body: &mut [Statement], at: &Position) {
        let pragma = body
            .iter()
            .find(|own| directive(own).is_some_and(|own| own.is_dataflow()))
            .map(|own| own.span);
        let pipeline = pragma.map(|span| self.fork(ForkKind::Tasks, span, at, Vec::new(), true));
        let mut pending: Vec<String> = Vec::new();
        for (task, statement) in body.iter_mut().enumerate() {
            if let StatementKind::Pragma(text) = &statement.kind {
                pending.extend(governs_next_statement(text).then(|| text.clone()));
                continue;
            }
            let mut at = at.clone();
            at.strand.forks.extend(pipeline.map(|fork| (fork, task)));
            let pending = std::mem::take(&mut pending);
            self.statement(
                statement,
                &pending.iter().map(|text| Directive::new(text)).collect::<Vec<_>>(),
                at,
            );
        }
    }

    fn statement(
        &mut self,
        statement: &mut Statement,
        directives: &[Directive<'_>],
        mut at: Position,
    ) {
        let has = |words: &[&str]| directives.iter().any(|own| own.has(words));
        let clause = |clauses: &[&str]| {
            directives.iter().flat_map(|own| own.arguments(clauses)).collect::<Vec<_>>()
        };
        at.private.extend(self.named(&clause(&[
            "private",
            "firstprivate",
            "lastprivate",
            "linear",
        ])));
        at.coordinated.extend(self.named(&clause(&["reduction"])));
        at.strand.is_exclusive |= has(&["atomic", "critical", "ordered"]) && !has(&["for"]);
        let (span, collapsed) = (statement.span, std::mem::take(&mut at.collapsed));
        let is_loop = matches!(statement.kind, StatementKind::For(_));
        let frees_loop = directives.iter().any(Directive::frees_a_loop);
        let is_team = has(&["parallel", "teams", "kernels"]) && !frees_loop && !has(&["sections"]);
        if is_team || frees_loop && !is_loop || has(&["task"]) {
            at.private.extend(self.declared_in(statement));
            if !(is_team && is_orderly(&[statement], &at.private)) {
                let fork = self.fork(ForkKind::Unordered, span, &at, Vec::new(), false);
                at.strand.forks.push((fork, 0));
            }
        }
        let is_pipelined = is_loop
            && statement.children().any(|own| directive(own).is_some_and(|own| own.is_dataflow()));
        let is_marked = matches!(&statement.kind, StatementKind::For(header) if header.parallel || frees_loop || collapsed > 0);
        if is_marked || is_pipelined {
            let fork =
                self.fork(ForkKind::Iterations, span, &at, self.declared_in(statement), !is_marked);
            at.strand.forks.push((fork, 0));
            let levels =
                clause(&["collapse"]).first().map(|count| count.parse().unwrap_or(usize::MAX));
            at.collapsed = levels.unwrap_or(collapsed).saturating_sub(1);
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
            let is_start =
                |own: &Statement| directive(own).is_some_and(|own| own.has(&["section"]));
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
