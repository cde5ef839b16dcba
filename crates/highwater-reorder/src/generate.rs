//! Turns a program back into a kernel. A nest that has not changed keeps its statements.

use std::collections::BTreeMap;

use highwater_math::{Affine, Atom, Interval};
use highwater_model::pragma::Pragma;
use highwater_model::{
    Control, ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Refusal, Scope, Span, Statement,
    StatementKind, Type, VariableId,
};
use highwater_polyhedral::{LoopSink, Map, Set, generate_loops};

use crate::pragmas::precedes_its_subject;
use crate::private::Residence;
use crate::program::refusal;
use crate::tree::{self, Leaf, Path};
use crate::{Instruction, Program};

impl Program<'_> {
    /// The kernel that runs the statements in their present order. It has its sizes pinned,
    /// unless they are parameters.
    pub fn generate(&self) -> Result<Kernel, Refusal> {
        let mut kernel = self.kernel.clone();
        let mut residences = BTreeMap::new();
        for variable in self.private_variables() {
            let residence = self.residence(variable)?;
            if let Residence::Array(ranges) = &residence {
                let widths = ranges.iter().map(|range| range.width()).filter(|&width| width > 1);
                let extents = widths.map(|width| Some(Integer::from(width as i128).into_expr()));
                kernel[variable].extents.splice(..0, extents);
            }
            residences.insert(variable, residence);
        }
        let (mut body, mut passed, mut position) = (Vec::new(), 0, 0);
        while position < self.tree.len() {
            let origins = tree::leaves(&self.tree, &[position])
                .into_iter()
                .map(|(_, leaf)| self.statements[leaf.statement].origin);
            let last = origins.max();
            let upto = last.unwrap_or(0).max(passed);
            body.extend(self.passive(passed..upto, &residences));
            passed = upto;
            match last.filter(|&origin| self.is_as_written(origin, position, &residences)) {
                Some(origin) => {
                    let is_attached = |it: &&Statement| precedes_its_subject(&self.kernel, it);
                    let attached =
                        self.kernel.body[..origin].iter().rev().take_while(is_attached).count();
                    body.extend_from_slice(&self.kernel.body[origin - attached..=origin]);
                    position += self.initial[origin].len();
                }
                None => {
                    body.extend(self.regenerate(&mut kernel, position, &residences)?);
                    position += 1;
                }
            }
        }
        body.extend(self.passive(passed..self.kernel.body.len(), &residences));
        let is_new = body != self.kernel.body;
        if is_new {
            self.require_free_order()?;
            body.retain(|it| self.kernel.pragma(it).is_none_or(|it| !it.speaks_of_dependences()));
            if self.parameters.is_empty() {
                kernel.pin_sizes();
            }
        }
        kernel.body = body;
        self.last_values.restore(&mut kernel, is_new);
        kernel.validate_rewritten()?;
        Ok(kernel)
    }

    /// The declarations and pragmas among some statements of the kernel's body.
    fn passive(
        &self,
        range: std::ops::Range<usize>,
        residences: &BTreeMap<VariableId, Residence>,
    ) -> Vec<Statement> {
        let is_passive = |statement: &&Statement| match &statement.kind {
            StatementKind::Declare(id) => {
                !matches!(residences.get(id), Some(Residence::Loop(path)) if !path.is_empty())
            }
            StatementKind::Pragma(_) => !precedes_its_subject(&self.kernel, statement),
            _ => false,
        };
        self.kernel.body[range].iter().filter(is_passive).cloned().collect()
    }

    /// Whether the nodes from `position` on are those of one statement of the kernel's body.
    fn is_as_written(
        &self,
        origin: usize,
        position: usize,
        residences: &BTreeMap<VariableId, Residence>,
    ) -> bool {
        let is_expanded = |id: &VariableId| matches!(residences.get(id), Some(Residence::Array(_)));
        let is_intact = |(_, leaf): &(Path, &Leaf)| {
            !self.statements[leaf.statement].is_changed && !leaf.keys.keys().any(is_expanded)
        };
        self.tree[position..].starts_with(&self.initial[origin])
            && tree::leaves(&self.initial[origin], &[]).iter().all(is_intact)
    }

    fn regenerate(
        &self,
        kernel: &mut Kernel,
        position: usize,
        residences: &BTreeMap<VariableId, Residence>,
    ) -> Result<Vec<Statement>, Refusal> {
        let leaves = tree::leaves(&self.tree, &[position]);
        for (_, leaf) in &leaves {
            self.statements[leaf.statement].require_movable(kernel)?;
        }
        let timings = tree::timings(&self.tree[position..=position]);
        let schedule = |(timing, (_, leaf)): (&tree::Timing, &(Path, &Leaf))| {
            Map::graph(&self.runs(leaf)?.simplified()?, &timing.time)
        };
        let schedules = timings.iter().zip(&leaves).map(schedule).collect::<Result<Vec<_>, _>>()?;
        let atomic: Vec<_> =
            (1..timings.first().map_or(0, |timing| timing.time.len())).step_by(2).collect();
        let (values, known) = (
            self.parameter_values(),
            Set::new(self.context, self.parameters.len(), &self.premise)?,
        );
        let mut marked = Vec::new();
        for (path, _) in tree::loops(&self.tree)
            .into_iter()
            .filter(|(path, own)| path[0] == position && own.parallel)
        {
            if !marked.iter().any(|outer: &Path| path.starts_with(outer))
                && self.is_parallel(&path)?
                && self.per_thread_variable(&path).is_none()
            {
                marked.push(path);
            }
        }
        let mut sink = Sink { program: self, kernel, leaves, residences, marked, open: Vec::new() };
        Ok(generate_loops((&values, &known), &schedules, &atomic, &mut sink)?)
    }
}

impl Instruction<'_> {
    /// Fails if code after the kernel reads one of its iterators, whose last value is no constant.
    pub fn require_movable(&self, kernel: &Kernel) -> Result<(), Refusal> {
        match self.iterators.iter().map(|&own| &kernel[own]).find(|own| own.visible_after) {
            Some(own) => Err(refusal(
                format!("the iterator `{}` is used after the kernel", own.name),
                own.span,
            )
            .with_help("declare it in its loop's header")),
            None => Ok(()),
        }
    }

    /// Its text, for the run in which its iterators have `values`. Its own loops get new iterators.
    pub fn instantiate(&self, kernel: &mut Kernel, values: &[Integer]) -> Vec<Statement> {
        let mut body = self.body.clone();
        let mut replaced: Vec<_> =
            self.iterators.iter().copied().zip(values.iter().cloned()).collect();
        let mut keeps_names = false;
        for statement in &body {
            statement.walk(&mut |inner| {
                keeps_names |= kernel.pragma(inner).is_some_and(|it| it.is_for_threads());
            });
        }
        for statement in body.iter_mut().filter(|_| !keeps_names) {
            statement.walk_mut(&mut |inner| {
                if let StatementKind::For(header) = &mut inner.kind
                    && !kernel[header.iterator].visible_after
                {
                    let old = kernel[header.iterator].clone();
                    let mut control = Control::new(old.name, old.ty);
                    control.type_name = old.type_name;
                    kernel.controls.push(control);
                    let (old, new) = (header.iterator, ControlId(kernel.controls.len() - 1));
                    header.iterator = new;
                    inner.rewrite(&mut |part| {
                        (part.kind == ExprKind::Control(old))
                            .then(|| part.kind = ExprKind::Control(new))
                            .is_some()
                    });
                }
            });
        }
        replaced.reverse();
        body.iter_mut().for_each(|statement| statement.substitute(&replaced));
        body
    }
}

struct Sink<'a, 'c> {
    program: &'a Program<'c>,
    kernel: &'a mut Kernel,
    leaves: Vec<(Path, &'a Leaf)>,
    residences: &'a BTreeMap<VariableId, Residence>,
    /// The loops that get an OpenMP pragma.
    marked: Vec<Path>,
    open: Vec<ControlId>,
}

impl Sink<'_, '_> {
    /// The path of the loop over `dimension` around a leaf, and the leaf's time in it.
    fn place(&self, leaf: usize, dimension: usize) -> (&[usize], Option<&Affine>) {
        let (path, leaf) = &self.leaves[leaf];
        (&path[..(dimension / 2 + 1).min(path.len())], leaf.times.get(dimension / 2))
    }

    /// The last iterator that a time depends on, and whether the time is only that plus a constant.
    fn leading_iterator(&self, leaf: usize, time: &Affine) -> Option<(ControlId, bool)> {
        let iterators = &self.program.statements[self.leaves[leaf].1.statement].iterators;
        let variables =
            (0..iterators.len()).map(|at| highwater_math::Var(self.program.parameters.len() + at));
        let (iterator, _) = iterators.iter().zip(variables).rfind(|(_, var)| time.uses(*var))?;
        Some((*iterator, matches!(time.terms(), [(Atom::Var(_), 1 | -1)])))
    }
}

impl LoopSink for Sink<'_, '_> {
    fn descends(&self, leaf: usize, dimension: usize) -> bool {
        self.place(leaf, dimension).1.is_some_and(|time| {
            !time.terms().is_empty() && time.terms().iter().all(|term| term.1 < 0)
        })
    }

    fn needs_one_bound(&self, leaf: usize, dimension: usize) -> bool {
        self.marked.iter().any(|marked| marked == self.place(leaf, dimension).0)
    }

    fn open(&mut self, leaf: usize, dimension: usize, ty: Type) -> ControlId {
        let (path, time) = self.place(leaf, dimension);
        let leading = time.and_then(|time| self.leading_iterator(leaf, time));
        let is_threaded = self.marked.iter().any(|outer| path.starts_with(outer));
        let has_directives = self
            .leaves
            .iter()
            .any(|(_, leaf)| self.program.statements[leaf.statement].body.len() > 1);
        let is_tile = time.is_some_and(Affine::has_floor);
        let iterator = match leading {
            Some((own, true))
                if self.kernel[own].ty == ty
                    && !is_threaded
                    && !has_directives
                    && !self.open.contains(&own) =>
            {
                own
            }
            _ => {
                let name = leading.map_or("t".to_owned(), |(own, _)| self.kernel[own].name.clone());
                self.kernel
                    .controls
                    .push(Control::new(if is_tile { name + "_tile" } else { name }, ty));
                ControlId(self.kernel.controls.len() - 1)
            }
        };
        self.open.push(iterator);
        iterator
    }

    fn close(&mut self, leaf: usize, dimension: usize, mut header: ForLoop) -> Vec<Statement> {
        self.open.pop();
        let path = &self.place(leaf, dimension).0.to_vec();
        let Some(own) = tree::loop_at(&self.program.tree, path) else {
            return vec![Statement::new(StatementKind::For(Box::new(header)), Span::default())];
        };
        let is_resident = |residence: &Residence| matches!(residence, Residence::Loop(home) if home.starts_with(path));
        for (&variable, _) in self.residences.iter().filter(|(_, residence)| is_resident(residence))
        {
            if let Some(first) =
                header.body.iter().position(|statement| is_used_undeclared(statement, variable))
            {
                header.body.insert(
                    first,
                    Statement::new(StatementKind::Declare(variable), Span::default()),
                );
                // Only what is automatic is private to a thread.
                if self.marked.iter().any(|outer| path.starts_with(outer)) {
                    let private = &mut self.kernel[variable];
                    if private.is_static() {
                        private.attributes = private.attributes.of_elements();
                    }
                    private.scope = Scope::Local;
                }
            }
        }
        let mut inner = own.pragmas[1].clone();
        if !own.span.is_known() && header.is_innermost() {
            inner.clone_from(&self.program.statements[self.leaves[leaf].1.statement].loop_pragmas);
        }
        for pragma in inner.into_iter().rev() {
            let named = pragma.pragma.iter().flat_map(|it| it.variables_in(&["variable"]));
            let declarations: Vec<_> = named.map(StatementKind::Declare).collect();
            let last = header.body.iter().rposition(|it| declarations.contains(&it.kind));
            header.body.insert(last.map_or(0, |last| last + 1), pragma);
        }
        let is_canonical =
            matches!(header.condition.kind, ExprKind::Binary(op, ..) if op.is_comparison());
        header.parallel = is_canonical && self.needs_one_bound(leaf, dimension);
        let plain = || Pragma::parse("omp parallel for").into_statement(Span::default());
        let mut all = match header.parallel {
            true => vec![own.directive.as_deref().cloned().unwrap_or_else(plain)],
            false => own.pragmas[0].clone(),
        };
        let mut statement = Statement::new(StatementKind::For(Box::new(header)), own.span);
        statement.label.clone_from(&own.label);
        all.push(statement);
        all
    }

    fn run(&mut self, leaf: usize, iterators: Vec<Integer>) -> Vec<Statement> {
        let leaf = self.leaves[leaf].1;
        let mut body = self.program.statements[leaf.statement].instantiate(self.kernel, &iterators);
        for (variable, keys) in &leaf.keys {
            let Some(Residence::Array(ranges)) = self.residences.get(variable) else { continue };
            let subscript = |(key, range): (&Affine, &Interval)| -> Expr {
                Integer::sum(
                    [(Integer::from_form(key, &|var| iterators[var.0].clone()), 1)],
                    -range.low.unwrap_or(0),
                )
                .into_expr()
            };
            let outer: Vec<_> = keys
                .iter()
                .zip(ranges)
                .filter(|(_, range)| range.width() > 1)
                .map(subscript)
                .collect();
            for statement in &mut body {
                statement.rewrite(&mut |part| {
                    let own = part.place_mut().filter(|place| place.variable == *variable);
                    own.map(|place| drop(place.subscripts.splice(..0, outer.iter().cloned())))
                        .is_some()
                });
            }
        }
        body
    }
}

fn is_used_undeclared(statement: &Statement, variable: VariableId) -> bool {
    let mut is_own = |part: &Expr| part.place().is_some_and(|place| place.variable == variable);
    let mut undeclared =
        statement.children().take_while(|child| child.kind != StatementKind::Declare(variable));
    statement.expressions().any(|expr| expr.any(&mut is_own))
        || undeclared.any(|child| is_used_undeclared(child, variable))
}
