//! The graph of which values of the integer scalars are computed from which.

use std::collections::{BTreeSet, HashMap, HashSet};

use highwater_model::{
    BinaryOp, BlockId, Expr, ExprKind, Kernel, Place, Span, Statement, StatementKind, UnaryOp,
    VariableId,
};

use super::trail::Trail;
use crate::lower::Facts;

/// The node that stands for all data.
pub const DATA: usize = 0;

/// One value of a scalar, or one decision.
#[derive(Default)]
pub struct Node {
    pub scalar: Option<VariableId>,
    /// What it is computed from, or decided by.
    pub inputs: Vec<usize>,
    /// The earlier values that it may be. If it is read, they must share its storage.
    pub merges: Vec<usize>,
    pub is_read: bool,
    pub is_assigned: bool,
    /// Whether it changes from one iteration of a loop to the next.
    pub is_carried: bool,
    /// It is unset in the first iteration of a loop that lies under this many branches.
    unset_under: Option<usize>,
}

/// How a value is used to steer the kernel.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// In a loop's condition, an extent, or a subscript of an array of unknown extent.
    Bound,
    Subscript,
    Branch,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    /// The value that each access to a scalar reads or makes.
    pub at: HashMap<*const Place, usize>,
    pub uses: Vec<(usize, Use)>,
    /// For each variable, its value at the start and at the end.
    pub first: Vec<usize>,
    pub last: Vec<usize>,
}

struct Walk<'k> {
    kernel: &'k Kernel,
    facts: &'k [Facts],
    data_loops: &'k HashSet<Span>,
    graph: Graph,
    values: Trail<usize>,
    /// The decision of each open branch, loop and block.
    open: Vec<(usize, Option<BlockId>)>,
    branches: usize,
}

/// Builds the graph. The loops at `data_loops` count as ended by data.
pub fn graph(kernel: &Kernel, facts: &[Facts], data_loops: &HashSet<Span>) -> Graph {
    let mut nodes = vec![Node::default()];
    nodes.extend(kernel.each_variable().map(|(id, variable)| Node {
        scalar: Some(id),
        unset_under: (!variable.set_before).then_some(0),
        ..Node::default()
    }));
    let first: Vec<_> = (1..nodes.len()).collect();
    let values = Trail::new(first.clone());
    let graph = Graph { nodes, at: HashMap::new(), uses: Vec::new(), first, last: Vec::new() };
    let mut walk = Walk { kernel, facts, data_loops, graph, values, open: Vec::new(), branches: 0 };
    walk.body(&kernel.body);
    walk.graph.last = (0..facts.len()).map(|variable| walk.values.get(variable)).collect();
    walk.graph
}

pub fn is_absolute_value(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call { function, arguments, .. }
        if matches!(&**function, "abs" | "labs" | "llabs") && arguments.len() == 1)
}

impl Walk<'_> {
    fn add(&mut self, node: Node) -> usize {
        self.graph.nodes.push(node);
        self.graph.nodes.len() - 1
    }

    fn merge(&mut self, scalar: usize, merges: Vec<usize>, decision: usize) -> usize {
        let node = Node {
            scalar: Some(VariableId(scalar)),
            inputs: vec![decision],
            merges,
            ..Node::default()
        };
        let node = self.add(node);
        self.values.set(scalar, node);
        node
    }

    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            match &statement.kind {
                StatementKind::Operation(expr) => self.operation(expr),
                &StatementKind::Declare(variable)
                    if self.facts[variable.0].may_be_control
                        && !self.kernel[variable].set_before =>
                {
                    let unset = Node {
                        scalar: Some(variable),
                        unset_under: Some(self.branches),
                        ..Node::default()
                    };
                    let unset = self.add(unset);
                    self.values.set(variable.0, unset);
                }
                StatementKind::If { condition, then, otherwise } => {
                    self.branch(condition, then, otherwise)
                }
                StatementKind::While { condition, body } => {
                    self.repeat(condition, body, statement.span)
                }
                StatementKind::Block(id, body) => self.block(*id, body),
                StatementKind::Exit(target) => self.exit(*target),
                _ => {}
            }
        }
    }

    fn is_scalar(&self, place: &Place) -> bool {
        self.facts[place.variable.0].may_be_control
    }

    fn operation(&mut self, expr: &Expr) {
        let mut inputs = Vec::new();
        match expr.place().filter(|place| self.is_scalar(place)) {
            Some(place) if !matches!(expr.kind, ExprKind::Load(_) | ExprKind::Address { .. }) => {
                expr.for_each_operand(|value| self.visit(value, false, &mut inputs));
                let updates = !matches!(expr.kind, ExprKind::Assign { op: None, .. });
                let node = self.define(place, inputs, updates);
                if self.facts[place.variable.0].is_extent {
                    self.graph.uses.push((node, Use::Bound));
                }
            }
            _ => self.visit(expr, false, &mut inputs),
        }
    }

    fn read(&mut self, place: &Place) -> usize {
        let value = self.values.get(place.variable.0);
        let node = &mut self.graph.nodes[value];
        node.is_read = true;
        // As data, the read is reported with its iteration.
        if node.unset_under.is_some_and(|under| under >= self.branches || node.merges.is_empty()) {
            node.inputs.push(DATA);
        }
        value
    }

    fn define(&mut self, place: &Place, inputs: Vec<usize>, updates: bool) -> usize {
        let merges = if updates { vec![self.read(place)] } else { Vec::new() };
        let node = Node {
            scalar: Some(place.variable),
            inputs,
            merges,
            is_read: updates,
            is_assigned: true,
            ..Node::default()
        };
        let node = self.add(node);
        self.graph.at.insert(place, node);
        self.values.set(place.variable.0, node);
        node
    }

    /// A node for the value of `expr`, which steers the kernel.
    fn steer(&mut self, expr: &Expr, how: Use, is_conditional: bool) -> usize {
        let mut inputs = Vec::new();
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => {
                return self.steer(operand, how, is_conditional);
            }
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, left, right) => {
                inputs = vec![self.steer(left, how, is_conditional), self.steer(right, how, true)];
            }
            _ => self.visit(expr, is_conditional, &mut inputs),
        }
        let node = self.add(Node { inputs, ..Node::default() });
        self.graph.uses.push((node, how));
        node
    }

    fn visit(&mut self, expr: &Expr, is_conditional: bool, inputs: &mut Vec<usize>) {
        if expr.ty.range().is_none()
            || matches!(expr.kind, ExprKind::Call { .. }) && !is_absolute_value(expr)
        {
            inputs.push(DATA);
        }
        match &expr.kind {
            ExprKind::Select(condition, then, otherwise) => {
                inputs.push(self.steer(condition, Use::Branch, is_conditional));
                self.visit(then, true, inputs);
                self.visit(otherwise, true, inputs);
            }
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                inputs.push(self.steer(expr, Use::Branch, is_conditional))
            }
            _ => match expr.place() {
                Some(place) => self.access(expr, place, is_conditional, inputs),
                None => {
                    expr.for_each_operand(|operand| self.visit(operand, is_conditional, inputs))
                }
            },
        }
    }

    fn access(
        &mut self,
        expr: &Expr,
        place: &Place,
        is_conditional: bool,
        inputs: &mut Vec<usize>,
    ) {
        let variable = &self.kernel[place.variable];
        for (subscript, extent) in place.subscripts.iter().zip(&variable.extents) {
            let how = if extent.is_some() { Use::Subscript } else { Use::Bound };
            inputs.push(self.steer(subscript, how, is_conditional));
        }
        if let ExprKind::Assign { value, .. } = &expr.kind {
            self.visit(value, is_conditional, inputs);
        }
        match (&expr.kind, self.is_scalar(place)) {
            (ExprKind::Load(_), true) => {
                let value = self.read(place);
                self.graph.at.insert(place, value);
                inputs.push(value);
            }
            (ExprKind::Load(_), false) if variable.constant && variable.values.is_some() => {}
            (_, false) => inputs.push(DATA),
            (kind, true) => {
                let updates = is_conditional || !matches!(kind, ExprKind::Assign { op: None, .. });
                inputs.push(self.define(place, vec![DATA], updates));
            }
        }
    }

    /// The engines run both arms of a branch on data, so the second may see what the first sets.
    fn branch(&mut self, condition: &Expr, then: &[Statement], otherwise: &[Statement]) {
        let ends_loop = then.is_empty()
            && matches!(otherwise, [Statement { kind: StatementKind::Exit(_), .. }]);
        let decision =
            self.steer(condition, if ends_loop { Use::Bound } else { Use::Branch }, false);
        self.open.push((decision, None));
        self.branches += 1;
        let mark = self.values.mark();
        self.body(then);
        let in_then = self.values.undo(mark);
        for (&scalar, values) in &in_then {
            self.merge(scalar, vec![self.values.get(scalar), values[0]], decision);
        }
        let mark = self.values.mark();
        self.body(otherwise);
        for (scalar, values) in self.values.undo(mark) {
            let other = in_then.get(&scalar).map_or(self.values.get(scalar), |values| values[0]);
            self.merge(scalar, vec![other, values[0]], decision);
        }
        self.branches -= 1;
        self.open.pop();
    }

    fn repeat(&mut self, condition: &Expr, body: &[Statement], span: Span) {
        let inputs = if self.data_loops.contains(&span) { vec![DATA] } else { Vec::new() };
        let decision = self.add(Node { inputs, ..Node::default() });
        let mut changed = BTreeSet::new();
        let mut note = |expr: &Expr| {
            let written = expr
                .place()
                .filter(|place| !matches!(expr.kind, ExprKind::Load(_)) && self.is_scalar(place));
            changed.extend(written.map(|place| place.variable.0));
        };
        crate::make::each_expr(body, &mut note);
        condition.any(&mut |part| {
            note(part);
            false
        });
        let mut heads = Vec::with_capacity(changed.len());
        for scalar in changed {
            let before = self.values.get(scalar);
            let head = self.merge(scalar, vec![before], decision);
            self.graph.nodes[head].is_carried = true;
            self.graph.nodes[head].unset_under = self.graph.nodes[before].unset_under;
            heads.push((scalar, head));
        }
        let test = self.steer(condition, Use::Bound, false);
        self.graph.nodes[decision].inputs.push(test);
        self.open.push((decision, None));
        let mark = self.values.mark();
        self.body(body);
        for &(scalar, head) in &heads {
            let last = self.values.get(scalar);
            self.graph.nodes[head].merges.push(last);
            self.graph.nodes[head].unset_under = None;
        }
        self.values.undo(mark);
        self.open.pop();
    }

    fn block(&mut self, id: BlockId, body: &[Statement]) {
        let (decision, mark) = (self.add(Node::default()), self.values.mark());
        self.open.push((decision, Some(id)));
        self.body(body);
        self.open.pop();
        for (scalar, mut values) in self.values.undo(mark) {
            values.push(self.values.get(scalar));
            self.merge(scalar, values, decision);
        }
    }

    /// Whatever decides this jump decides what the blocks that it leaves have set.
    fn exit(&mut self, target: BlockId) {
        let Some(position) = self.open.iter().rposition(|(_, id)| *id == Some(target)) else {
            return;
        };
        let outer = self.open[position].0;
        for &(inner, id) in &self.open[position + 1..] {
            self.graph.nodes[outer].inputs.push(inner);
            self.graph.nodes[inner].inputs.extend(id.map(|_| outer));
        }
    }
}
