//! Reads a kernel as a program.
//!
//! The affine view knows operations, not statements. So it is taken of a *probe*: the kernel with
//! a marker before each statement. The marker's runs are the statement's, and the operations up
//! to the next marker are its own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use highwater_math::{Affine, Var};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::skeleton::AccessKind;
use highwater_model::{
    ControlId, Expr, ExprKind, Kernel, Place, Refusal, Scope, Span, Statement, StatementKind, Type,
    Variable, VariableId,
};
use highwater_polyhedral::{Context, Dimensions, Lifetimes, Map, Schedule, Set};

use super::last_values::LastValues;
use super::{Instruction, Program, Reference, Sizes, prepare};
use crate::pragmas::{self, Facts};
use crate::tree::{Leaf, Loop, Node};

/// Dependences are found for each pair of statements.
const MAX_STATEMENTS: usize = 2000;

impl<'c> Program<'c> {
    /// The program as it is written. It refuses a kernel whose control is not affine.
    pub fn new(context: &'c Context, kernel: &Kernel, sizes: Sizes) -> Result<Self, Refusal> {
        let not_affine = |refusal: Refusal| match refusal.cause {
            highwater_model::Cause::Unsupported => {
                refusal.with_help("only loops with affine control can be reordered")
            }
            _ => refusal,
        };
        let lifetimes = Lifetimes::within(kernel, &context.budget()).map_err(not_affine)?;
        let flattened = kernel
            .each_variable()
            .filter(|(id, own)| own.extents.len() > 1 && !lifetimes.is_in_bounds(*id));
        let flattened: Vec<_> = flattened.map(|(id, _)| id).collect();
        let mut kernel = prepare::prepared(kernel)?;
        let last_values = LastValues::take(&mut kernel);
        let mut probe = kernel.clone();
        for size in probe.sizes.iter_mut().filter(|size| sizes == Sizes::Names && !size.pinned) {
            size.value = None;
        }
        let parameters = probe.sizes.iter().filter(|size| size.value.is_none()).count();
        let marker = VariableId(probe.variables.len());
        probe.variables.push(Variable::new("", Type::INT, Vec::new(), Scope::Global));
        let mut reader = Reader {
            context,
            facts: Facts::new(&kernel),
            parameters,
            marker,
            statements: Vec::new(),
            place: Position::default(),
        };
        let mut initial = Vec::new();
        probe.body =
            reader.list(&kernel.body, &mut Vec::new(), Some(&mut initial), &mut Vec::new());
        let mut statements = reader.statements;
        if statements.len() > MAX_STATEMENTS {
            let message =
                format!("a kernel of more than {MAX_STATEMENTS} statements cannot be reordered");
            return Err(Refusal::new(highwater_model::Cause::Limit, message, kernel.span));
        }

        let mut view = AffineKernel::new(&probe).map_err(not_affine)?;
        flattened.iter().try_for_each(|&variable| view.flatten(variable))?;
        let mut current = 0;
        for operation in Schedule::new(context, &view)?.operations() {
            if operation.accesses.iter().any(|access| access.variable == marker) {
                current = operation.span.start as usize;
                (statements[current].domain, statements[current].time) =
                    (operation.domain.clone(), operation.time.clone());
            } else {
                statements[current].operations.push(operation.clone());
            }
        }
        statements.iter_mut().try_for_each(|statement| add_references(&kernel, statement))?;
        let mut tree: Vec<_> = initial.concat();
        let unscoped = unscoped_variables(&kernel, &statements, &tree);
        for node in tree.iter_mut().chain(initial.iter_mut().flatten()) {
            node.each_leaf_mut(&mut |leaf| {
                let own = &statements[leaf.statement];
                leaf.keys
                    .retain(|id, _| own.reference(Some(*id)).is_some() && !unscoped.contains(id));
            });
        }
        let (expanded, dependences) = Default::default();
        Ok(Self {
            context,
            holds: kernel.holds().into(),
            kernel,
            parameters: view.parameters,
            premise: view.premise,
            statements,
            tree,
            initial: initial.into(),
            expanded,
            dependences,
            flattened,
            last_values,
        })
    }
}

/// The variables that are used somewhere that no declaration in a loop reaches.
fn unscoped_variables(
    kernel: &Kernel,
    statements: &[Instruction<'_>],
    tree: &[Node],
) -> BTreeSet<VariableId> {
    let mut unscoped = BTreeSet::new();
    for (_, leaf) in crate::tree::leaves(tree, &[]) {
        let used = statements[leaf.statement].references.iter().filter_map(|own| own.variable);
        unscoped.extend(used.filter(|id| {
            !leaf.keys.contains_key(id) || kernel[*id].set_before || kernel[*id].visible_after
        }));
    }
    unscoped
}

#[derive(Clone, Default)]
struct Position {
    iterators: Vec<ControlId>,
    times: Vec<Affine>,
    keys: BTreeMap<VariableId, Vec<Affine>>,
    origin: usize,
}

struct Reader<'c, 'k> {
    context: &'c Context,
    facts: Facts<'k>,
    parameters: usize,
    marker: VariableId,
    statements: Vec<Instruction<'c>>,
    place: Position,
}

fn has_exit(statement: &Statement) -> bool {
    matches!(statement.kind, StatementKind::Exit(_)) || statement.children().any(has_exit)
}

impl Reader<'_, '_> {
    /// Adds the nodes of `body` to `nodes`, or one list for each statement to `groups`, and its
    /// loose pragmas to `loose`. Returns its part of the probe.
    fn list(
        &mut self,
        body: &[Statement],
        nodes: &mut Vec<Node>,
        mut groups: Option<&mut Vec<Vec<Node>>>,
        loose: &mut Vec<Statement>,
    ) -> Vec<Statement> {
        let (outer_keys, mut probe, mut pending) =
            (self.place.keys.clone(), Vec::new(), Vec::<&Statement>::new());
        for (position, statement) in body.iter().enumerate() {
            if groups.is_some() {
                self.place.origin = position;
            }
            match &statement.kind {
                _ if pragmas::precedes_its_subject(self.facts.kernel, statement) => {
                    pending.push(statement)
                }
                StatementKind::Pragma(_) => loose.extend(self.facts.for_new_loop(statement)),
                StatementKind::Declare(variable) if !self.place.times.is_empty() => {
                    self.place.keys.insert(*variable, self.place.times.clone());
                }
                StatementKind::Declare(_) => {}
                _ => self.statement(
                    statement,
                    &std::mem::take(&mut pending),
                    (nodes, &mut probe),
                    loose,
                ),
            }
            groups.iter_mut().for_each(|groups| groups.push(std::mem::take(nodes)));
        }
        self.place.keys = outer_keys;
        probe
    }

    fn statement(
        &mut self,
        statement: &Statement,
        pragmas: &[&Statement],
        (nodes, probe): (&mut Vec<Node>, &mut Vec<Statement>),
        loose: &mut Vec<Statement>,
    ) {
        let parsed = |it: &&Statement| self.facts.kernel.pragma(it).map(Cow::into_owned);
        let (directives, hints): (Vec<_>, Vec<_>) = pragmas.iter().copied().partition(|it| {
            parsed(it).is_some_and(|it| it.takes_a_statement() || it.is_for_threads())
        });
        let is_plain = directives
            .iter()
            .filter_map(parsed)
            .all(|it| self.facts.is_plain_parallel_for(&it, statement));
        let mut copy = statement.clone();
        let is_control = statement.expressions().all(is_free_of_data);
        match &mut copy.kind {
            StatementKind::For(header) if is_plain => {
                let time = Affine::var(Var(self.parameters + self.place.times.len()));
                self.place.times.push(time.times(header.step.signum()).unwrap_or(time));
                self.place.iterators.push(header.iterator);
                let (mut children, mut inner) = (Vec::new(), Vec::new());
                header.body =
                    self.list(&std::mem::take(&mut header.body), &mut children, None, &mut inner);
                self.place.times.pop();
                self.place.iterators.pop();
                let (label, span, stride) =
                    (statement.label.clone(), statement.span, header.step.abs());
                for child in &children {
                    if let Node::Leaf(leaf) = child {
                        let tuning = inner.iter().filter(|it| pragmas::is_about_its_loop(it));
                        self.statements[leaf.statement].loop_pragmas = tuning.cloned().collect();
                    }
                }
                let for_new_loop = |it: &Statement| self.facts.for_new_loop(it);
                nodes.push(Node::Loop(Loop {
                    label,
                    span,
                    stride,
                    parallel: header.parallel,
                    directive: directives.into_iter().find_map(for_new_loop).map(Box::new),
                    pragmas: [hints.into_iter().filter_map(for_new_loop).collect(), inner],
                    children,
                }));
            }
            StatementKind::If { then, otherwise, .. } if is_control && pragmas.is_empty() => {
                for arm in [then, otherwise] {
                    *arm = self.list(&std::mem::take(arm), nodes, None, loose);
                }
            }
            StatementKind::Block(_, body) if pragmas.is_empty() && !has_exit(statement) => {
                *body = self.list(&std::mem::take(body), nodes, None, loose);
            }
            _ => {
                probe.push(self.marker());
                nodes.push(self.instruction(statement, pragmas));
            }
        }
        probe.push(copy);
    }

    fn marker(&self) -> Statement {
        let span = Span { start: self.statements.len() as u32, ..Span::default() };
        let load =
            Expr::new(ExprKind::Load(Place::new(self.marker, Vec::new(), span)), Type::INT, span);
        Statement::new(StatementKind::Operation(load), span)
    }

    fn instruction(&mut self, statement: &Statement, pragmas: &[&Statement]) -> Node {
        let Position { iterators, times, keys, origin } = self.place.clone();
        self.statements.push(Instruction {
            name: format!("S{}", self.statements.len() + 1),
            label: statement.label.clone(),
            span: statement.span,
            body: pragmas.iter().copied().chain([statement]).cloned().collect(),
            domain: Set::empty(self.context, self.parameters + iterators.len()),
            iterators,
            loop_pragmas: Vec::new(),
            references: Vec::new(),
            operations: Vec::new(),
            time: Vec::new(),
            origin,
            is_changed: false,
        });
        Node::Leaf(Leaf {
            statement: self.statements.len() - 1,
            guard: Condition::TRUE,
            times,
            keys,
        })
    }
}

/// Whether a condition is in integers, sizes and iterators alone.
fn is_free_of_data(condition: &Expr) -> bool {
    !condition.any(&mut |part| {
        part.ty.range().is_none()
            || part.place().is_some()
            || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Literal(_))
    })
}

fn add_references(
    kernel: &Kernel,
    statement: &mut Instruction<'_>,
) -> highwater_polyhedral::Result<()> {
    let (mut own_locals, mut touches_world) = (Vec::new(), false);
    for part in &statement.body {
        part.walk(&mut |inner| {
            if let StatementKind::Declare(variable) = inner.kind {
                own_locals.push(variable);
            }
        });
        part.walk_expressions(&mut |expr| {
            let is_volatile = |place: &Place| kernel[place.variable].is_volatile();
            touches_world |= matches!(expr.kind, ExprKind::Call { pure: false, .. })
                || expr.place().is_some_and(is_volatile);
        });
    }
    let (context, inputs) = (statement.domain.context(), statement.domain.dimensions());
    for operation in &statement.operations {
        for access in operation.accesses.iter().filter(|own| own.kind != AccessKind::Unset) {
            let variable = &kernel[access.variable];
            if variable.constant || own_locals.contains(&access.variable) && !variable.visible_after
            {
                continue;
            }
            let runs = operation.runs(access)?;
            let [_, inside] = Dimensions::in_order([inputs, runs.dimensions() - inputs]);
            let pairs = Map::graph(&runs, &access.subscripts)?.pairs().without(inside)?;
            let position =
                statement.references.iter().position(|own| own.variable == Some(access.variable));
            let position = position.unwrap_or(statement.references.len());
            if position == statement.references.len() {
                let none = Map::new(Set::empty(context, pairs.dimensions()), inputs)?;
                let (reads, writes) = (none.clone(), none.clone());
                statement.references.push(Reference {
                    variable: Some(access.variable),
                    reads,
                    writes,
                    kills: none,
                });
            }
            let Reference { reads, writes, kills, .. } = &mut statement.references[position];
            let sides = match (access.kind, access.doubt) {
                (AccessKind::Read, _) => vec![reads],
                (_, None) => vec![writes, kills],
                _ => vec![writes],
            };
            for side in sides {
                *side = Map::new(side.pairs().union(&pairs)?.simplified()?, inputs)?;
            }
        }
    }
    if touches_world {
        let (all, none) = (
            Map::new(statement.domain.clone(), inputs)?,
            Map::new(Set::empty(context, inputs), inputs)?,
        );
        statement.references.push(Reference {
            variable: None,
            reads: none,
            writes: all.clone(),
            kills: all,
        });
    }
    Ok(())
}
