//! Decides which values of the integer scalars are control, which are sizes and which are data.
//!
//! The values of one scalar that can reach a common read form a *web*, and are all of one kind.
//! A scalar may have webs of both kinds, as when one `i` serves a counted loop and a search.

use std::collections::HashSet;

use highwater_model::{
    BinaryOp, Control, ControlId, Diagnostic, Expr, ExprKind, Kernel, Refusal, Scope, Site, Size,
    SizeId, Span, Statement, StatementKind, UnaryOp, VariableId,
};

use super::flow::{self, DATA, Graph, Use};
use crate::lower::Facts;
use crate::{Options, make};

/// What became of the scalars.
pub struct Classes {
    /// For each variable, the control scalar that holds its values that are control.
    pub controls: Vec<Option<ControlId>>,
    /// The `--param` and `--symbolic` names that gave a size.
    pub named: HashSet<String>,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
}

/// The edges of a graph in both directions.
struct Edges {
    sources: Vec<Vec<usize>>,
    /// A value that is data makes these data too.
    dependents: Vec<Vec<usize>>,
    is_read: Vec<bool>,
}

fn reach(edges: &[Vec<usize>], seeds: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; edges.len()], Vec::from_iter(seeds));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            pending.extend(&edges[node]);
        }
    }
    reached
}

impl Edges {
    fn new(graph: &Graph) -> Self {
        let merges: Vec<_> = graph.nodes.iter().map(|node| node.merges.clone()).collect();
        let is_read = reach(&merges, (0..merges.len()).filter(|&node| graph.nodes[node].is_read));
        let sources: Vec<_> =
            graph.nodes.iter().map(|node| [&node.inputs[..], &node.merges].concat()).collect();
        let mut dependents = vec![Vec::new(); sources.len()];
        for (node, own) in sources.iter().enumerate() {
            own.iter().for_each(|&source| dependents[source].push(node));
            dependents[node].extend(merges[node].iter().filter(|_| is_read[node]));
        }
        Self { sources, dependents, is_read }
    }
}

struct Classifier<'k> {
    kernel: &'k Kernel,
    facts: &'k [Facts],
    options: &'k Options,
    graph: Graph,
    edges: Edges,
    is_written: Vec<bool>,
}

/// Rewrites the accesses to control as `Set`, `Control` and `Size`.
pub fn classify(
    kernel: &mut Kernel,
    facts: &[Facts],
    options: &Options,
    data_loops: &HashSet<Span>,
) -> Classes {
    let graph = flow::graph(kernel, facts, data_loops);
    let mut is_written = vec![false; facts.len()];
    let assigned =
        graph.nodes.iter().filter(|node| node.is_assigned).filter_map(|node| node.scalar);
    assigned.for_each(|scalar| is_written[scalar.0] = true);
    let classifier =
        Classifier { kernel, facts, options, edges: Edges::new(&graph), graph, is_written };
    let mut classes = Classes {
        controls: vec![None; facts.len()],
        named: HashSet::new(),
        warnings: Vec::new(),
        errors: Vec::new(),
    };
    let (sizes, seeds) = classifier.choose_sizes(&mut classes);
    let is_data = classifier.spread(seeds);
    let Classifier { graph, is_written, .. } = classifier;
    Rewriter { graph, is_data, is_written, sizes: vec![None; facts.len()] }.apply(
        kernel,
        sizes,
        &mut classes,
    );
    classes
}

impl Classifier<'_> {
    fn given(&self, scalar: VariableId) -> Option<Option<i128>> {
        let name = &self.kernel[scalar].name;
        let is_symbolic = self.options.symbolic.contains(name);
        let given =
            self.options.params.iter().rfind(|(own, _)| own == name).map(|(_, value)| Some(*value));
        if is_symbolic { Some(None) } else { given }
    }

    /// The scalars whose values at the start are sizes, and the nodes of those that are data.
    fn choose_sizes(&self, classes: &mut Classes) -> (Vec<(VariableId, Size)>, Vec<usize>) {
        let is_input = |&scalar: &VariableId| {
            self.facts[scalar.0].may_be_control
                && self.kernel[scalar].set_before
                && self.edges.is_read[self.graph.first[scalar.0]]
        };
        let is_state = |&scalar: &VariableId| {
            let variable = &self.kernel[scalar];
            let is_kept = variable
                .declaration
                .as_ref()
                .is_some_and(|own| matches!(own.site, Site::Kept { .. }));
            is_kept && self.facts[scalar.0].suggested.is_none()
                || variable.visible_after
                    && self.is_written[scalar.0]
                    && self.given(scalar).is_none()
        };
        let (state, candidates): (Vec<_>, Vec<_>) =
            (0..self.facts.len()).map(VariableId).filter(is_input).partition(is_state);
        let mut seeds: Vec<_> =
            state.iter().map(|scalar| self.graph.first[scalar.0]).chain([DATA]).collect();
        let is_data = reach(&self.edges.dependents, seeds.iter().copied());
        let carried = (0..is_data.len()).filter(|&node| self.graph.nodes[node].is_carried);
        let varies = reach(&self.edges.dependents, carried);
        let uses = self.graph.uses.iter().filter(|(node, _)| !is_data[*node]);
        let must_know = |&&(node, how): &&(usize, Use)| {
            how == Use::Bound || how == Use::Subscript && varies[node]
        };
        let is_needed =
            reach(&self.edges.sources, uses.clone().filter(must_know).map(|(node, _)| *node));
        let steers = reach(&self.edges.sources, uses.map(|(node, _)| *node));

        let mut sizes = Vec::new();
        for scalar in candidates {
            let (variable, first) = (&self.kernel[scalar], self.graph.first[scalar.0]);
            let suggested = self.facts[scalar.0].suggested.filter(|_| steers[first]);
            let mut size =
                Size::new(&variable.name, variable.ty, self.given(scalar).unwrap_or(suggested));
            (size.span, size.compile_time) = (variable.span, false);
            if self.given(scalar).is_some() {
                classes.named.insert(size.name.clone());
            } else if size.value.is_none() && is_needed[first] {
                classes.errors.push(Refusal::missing_size(&size).diagnostic);
            } else if size.value.is_none() {
                seeds.push(first);
                let warning = Diagnostic::new(
                    format!(
                        "`{}` steers the kernel and has no value, so it is taken as data",
                        size.name
                    ),
                    size.span,
                );
                let setting =
                    highwater_model::Setting::Parameter(format!("{}=VALUE", size.name).into());
                let warning =
                    warning.with_help("give it one for the figures of one setting").about(setting);
                classes.warnings.extend(steers[first].then_some(warning));
                continue;
            }
            if let Some(value) = size.value.filter(|&value| size.ty.convert(value) != Some(value)) {
                let message = format!("{value} does not fit the type of `{}`", size.name);
                classes.errors.push(
                    Diagnostic::new(message, size.span)
                        .with_help("give a value that the kernel can be called with"),
                );
            }
            sizes.push((scalar, size));
        }
        (sizes, seeds)
    }

    /// Which nodes are data. Of a scalar that holds data, only the webs that steer stay control.
    fn spread(&self, mut seeds: Vec<usize>) -> Vec<bool> {
        let steers = reach(&self.edges.sources, self.graph.uses.iter().map(|(node, _)| *node));
        loop {
            let is_data = reach(&self.edges.dependents, seeds.iter().copied());
            let is_byte = |index: usize| self.kernel.variables[index].ty.bytes() == 1;
            let mut holds_data: Vec<_> = self
                .facts
                .iter()
                .enumerate()
                .map(|(index, it)| it.is_for_target && is_byte(index))
                .collect();
            for (index, node) in self.graph.nodes.iter().enumerate() {
                let Some(scalar) = node.scalar.filter(|_| is_data[index]) else { continue };
                let is_output =
                    self.kernel[scalar].visible_after && self.graph.last[scalar.0] == index;
                holds_data[scalar.0] |= node.is_assigned || self.edges.is_read[index] || is_output;
            }
            let follows = |&index: &usize| {
                let node = &self.graph.nodes[index];
                let is_shared =
                    |scalar: VariableId| !steers[index] || self.kernel[scalar].visible_after;
                node.is_assigned
                    && !is_data[index]
                    && node.scalar.is_some_and(|scalar| holds_data[scalar.0] && is_shared(scalar))
            };
            let known = seeds.len();
            seeds.extend((0..is_data.len()).filter(follows));
            if seeds.len() == known {
                return is_data;
            }
        }
    }
}

struct Rewriter {
    graph: Graph,
    is_data: Vec<bool>,
    is_written: Vec<bool>,
    sizes: Vec<Option<Expr>>,
}

impl Rewriter {
    fn apply(mut self, kernel: &mut Kernel, sizes: Vec<(VariableId, Size)>, classes: &mut Classes) {
        let mut holds_data = vec![false; self.sizes.len()];
        for &node in self.graph.at.values() {
            let Some(scalar) = self.graph.nodes[node].scalar else { continue };
            holds_data[scalar.0] |= self.is_data[node];
            if !self.is_data[node] {
                classes.controls[scalar.0] = Some(ControlId(0));
            }
        }
        for (scalar, mut size) in sizes {
            if self.is_data[self.graph.first[scalar.0]] {
                continue;
            }
            let is_outside = !matches!(
                kernel[scalar].declaration.as_ref().map(|own| &own.site),
                Some(Site::Kept { .. })
            );
            let kind = size
                .value
                .filter(|_| !is_outside)
                .map_or(ExprKind::Size(SizeId(kernel.sizes.len())), ExprKind::Int);
            size.name = name_in_c(&kernel[scalar]).to_owned();
            self.sizes[scalar.0] = Some(Expr::new(kind, size.ty, size.span));
            if self.is_written[scalar.0] && (holds_data[scalar.0] || kernel[scalar].visible_after) {
                let message =
                    format!("the kernel cannot be rewritten: it changes the size `{}`", size.name);
                kernel.surroundings.obstacle.get_or_insert(Diagnostic::new(message, size.span));
            }
            kernel.sizes.push(size);
        }
        let mut starts = Vec::new();
        for (index, slot) in
            classes.controls.iter_mut().enumerate().filter(|(_, slot)| slot.is_some())
        {
            let (variable, id) = (&kernel.variables[index], ControlId(kernel.controls.len()));
            let is_outside = variable
                .declaration
                .as_ref()
                .is_some_and(|own| matches!(own.site, Site::Shared | Site::Exclusive { .. }));
            let mut control = Control::new(name_in_c(variable), variable.ty);
            (control.type_name, control.span) = (variable.type_name.clone(), variable.span);
            control.declared_outside =
                is_outside && !holds_data[index] && self.sizes[index].is_none();
            control.visible_after = variable.visible_after
                && (control.declared_outside || !is_outside && variable.scope == Scope::Local);
            if let Some(size) = self.sizes[index].take_if(|_| self.is_written[index]) {
                starts.push(Statement::new(StatementKind::Set(id, size), variable.span));
            }
            kernel.controls.push(control);
            *slot = Some(id);
        }
        let mut body = std::mem::take(&mut kernel.body);
        for statement in &mut body {
            statement.walk_mut(&mut |inner| self.statement(kernel, inner, &classes.controls));
        }
        starts.append(&mut body);
        kernel.body = starts;
    }

    /// The control scalar that `expr` reads or sets.
    fn control_of(&self, expr: &Expr, controls: &[Option<ControlId>]) -> Option<ControlId> {
        let place = expr.place()?;
        let node = *self.graph.at.get(&std::ptr::from_ref(place))?;
        controls[place.variable.0].filter(|_| !self.is_data[node])
    }

    fn statement(
        &self,
        kernel: &Kernel,
        statement: &mut Statement,
        controls: &[Option<ControlId>],
    ) {
        let (StatementKind::Operation(expr)
        | StatementKind::While { condition: expr, .. }
        | StatementKind::If { condition: expr, .. }) = &mut statement.kind
        else {
            return;
        };
        expr.rewrite(&mut |part| {
            if let (ExprKind::Load(place), Some(control)) =
                (&part.kind, self.control_of(part, controls))
            {
                part.kind = self.sizes[place.variable.0]
                    .as_ref()
                    .map_or(ExprKind::Control(control), |size| size.kind.clone());
            }
            flow::is_absolute_value(part) && write_out_absolute_value(kernel, part)
        });
        let Some(control) = self.control_of(expr, controls) else { return };
        let old = make::control(control, expr.ty, expr.span);
        let value = match &expr.kind {
            ExprKind::Assign { op: None, value, .. } => (**value).clone(),
            ExprKind::Assign { op: Some(op), value, .. } => {
                make::binary(*op, old, (**value).clone())
            }
            ExprKind::Increment { down, .. } => {
                make::binary_with(if *down { BinaryOp::Subtract } else { BinaryOp::Add }, old, 1)
            }
            _ => return,
        };
        statement.kind = StatementKind::Set(control, make::convert(value, expr.ty));
    }
}

/// The name of `scalar`, or the way to it through its alias.
fn name_in_c(scalar: &highwater_model::Variable) -> &str {
    let path = scalar.declaration.as_ref().and_then(|declaration| declaration.path.first());
    path.filter(|path| path.starts_with("(*")).unwrap_or(&scalar.name)
}

/// Turns `abs` of control into `?:`, which the engines can follow.
fn write_out_absolute_value(kernel: &Kernel, call: &mut Expr) -> bool {
    let ExprKind::Call { arguments, .. } = &call.kind else { return false };
    if !arguments[0].is_control(kernel) {
        return false;
    }
    let operand = make::convert(arguments[0].clone(), call.ty);
    let is_negative = make::binary_with(BinaryOp::Less, operand.clone(), 0);
    *call = make::select(
        is_negative,
        make::unary(UnaryOp::Negate, operand.clone(), call.span),
        operand,
    );
    true
}
