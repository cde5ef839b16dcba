//! Follows what set-up functions leave in globals: the sizes and the pointers of settings structs.
//!
//! Each is read as an inlined call, and that first model is then run on the integers that are
//! constant. Printed C checks whatever the kernel takes from it.

use std::collections::HashMap;

use highwater_model::{
    BlockId, Diagnostic, Expr, ExprKind, Setting, Span, Statement, StatementKind, Type, VariableId,
};

use super::expressions::Value;
use super::objects::NodeId;
use super::slots::Slot;
use super::{Lowering, Result};
use crate::make;
use crate::text::Tokens;

/// A loop with more iterations leaves what it assigns unknown.
const MAX_ITERATIONS: usize = 256;

/// The pointers that are stored in globals, each with the scalar that says which value it has.
#[derive(Default)]
pub struct Stores {
    pointers: HashMap<NodeId, (VariableId, Vec<Value>)>,
}

impl Lowering<'_, '_> {
    pub(super) fn run_set_up(&mut self) -> Result<()> {
        let (options, mut body) = (self.options, Vec::new());
        if options.set_up.is_empty() {
            return Ok(());
        }
        let before = (
            self.done.kernel.surroundings.clone(),
            self.done.warnings.len(),
            self.mentions.clone(),
        );
        self.stores = Some(Stores::default());
        for name in &options.set_up {
            let function = self.outline.function(name).filter(|it| it.parameters().is_empty());
            let Some(function) = function else {
                let fault = Diagnostic::new(
                    format!("there is no function `{name}` with a body and no parameters"),
                    Span::default(),
                );
                return Err(fault
                    .with_help("write one that makes the calls which set the kernel up")
                    .about(Setting::SetUp)
                    .into());
            };
            body.extend(
                self.collect(|this| {
                    this.inline(function, &[], Tokens::at(function.declarator().token))
                })?
                .0,
            );
        }
        // None of that is printed, or part of the kernel.
        let imports = std::mem::take(&mut self.done.kernel.surroundings.imports);
        (self.done.kernel.surroundings, self.mentions) = (before.0, before.2);
        self.done.kernel.surroundings.imports = imports;
        self.done.kernel.surroundings.set_up.clone_from(&options.set_up);
        self.done.warnings.truncate(before.1);
        self.inlined.clear();
        self.moved_state.clear();

        let suggested = self
            .done
            .facts
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((VariableId(at), it.suggested?)));
        let mut run = Run { kernel: &self.done.kernel, values: suggested.collect() };
        run.list(&body);
        let values = run.values;
        for (at, facts) in self.done.facts.iter_mut().enumerate() {
            facts.suggested = values.get(&VariableId(at)).copied();
        }
        for (node, (choice, candidates)) in self.stores.take().unwrap_or_default().pointers {
            let value = values.get(&choice).and_then(|&at| candidates.into_iter().nth(at as usize));
            let is_fixed = |value: &Value| match value {
                Value::Pointer(it) => {
                    it.prefix.is_empty()
                        && make::is_fixed(&it.offset)
                        && self.nodes[it.run.base].home.scope == highwater_model::Scope::Global
                }
                other => matches!(other, Value::Null),
            };
            self.nodes[node].slot = value.filter(is_fixed).map(Slot::SetUp);
        }
        Ok(())
    }

    /// Notes that a set-up function stores `value` in the global pointer `node`.
    pub(super) fn store_in_set_up(&mut self, node: NodeId, value: Value, span: Span) {
        let known = self.stores.as_ref().and_then(|it| it.pointers.get(&node)).map(|it| it.0);
        let choice = known.unwrap_or_else(|| self.temporary("choice", Type::INT, span));
        let Some(stores) = &mut self.stores else { return };
        let candidates = &mut stores.pointers.entry(node).or_insert((choice, Vec::new())).1;
        candidates.push(value.clone());
        let number = make::int(candidates.len() as i128 - 1, Type::INT, span);
        self.store(choice, number, span);
        self.nodes[node].slot = Some(Slot::Fixed(Some(value)));
    }

    /// Has printed C check that the pointer `node` has `value`, as far as the file can name both.
    pub(super) fn check_at_run_time(&mut self, node: NodeId, value: &Value, span: Span) {
        let target = match value {
            Value::Pointer(it) => {
                let (base, offset) =
                    (&self.nodes[it.run.base], it.offset.constant(&self.done.kernel));
                let (true, [name], Some(offset)) = (base.home.is_in_sight, &base.path[..], offset)
                else {
                    return;
                };
                let first = format!("&{name}{}", "[0]".repeat(it.run.depth));
                if offset == 0 { first } else { format!("({first} + {offset})") }
            }
            _ => "0".to_owned(),
        };
        if let (true, [name]) = (self.nodes[node].home.is_in_sight, &self.nodes[node].path[..]) {
            let test = format!("((const void *){name} == (const void *){target})");
            let size = self.named_constant(&test, make::int(1, Type::INT, span), true, false);
            make::pinned_value(&mut self.done.kernel, &size);
        }
    }
}

/// A run of a first model, in which only some scalars have known values.
struct Run<'k> {
    kernel: &'k highwater_model::Kernel,
    values: HashMap<VariableId, i128>,
}

impl Run<'_> {
    fn value(&self, expr: &Expr) -> Option<i128> {
        let mut closed = expr.clone();
        closed.rewrite(&mut |part| {
            let ExprKind::Load(place) = &part.kind else { return false };
            self.values
                .get(&place.variable)
                .map(|&value| part.kind = ExprKind::Int(value))
                .is_some()
        });
        closed.constant(self.kernel)
    }

    fn forget_writes_in(&mut self, statement: &Statement) {
        statement.walk_expressions(&mut |part| {
            let written = part.place().filter(|_| !matches!(part.kind, ExprKind::Load(_)));
            written.into_iter().for_each(|place| _ = self.values.remove(&place.variable));
        });
    }

    /// Returns the block that is left, and whether that is certain.
    fn list(&mut self, body: &[Statement]) -> Option<(BlockId, bool)> {
        let (position, exit) =
            body.iter().enumerate().find_map(|(at, it)| Some((at, self.statement(it)?)))?;
        if !exit.1 {
            body[position..].iter().for_each(|rest| self.forget_writes_in(rest));
        }
        Some(exit)
    }

    fn statement(&mut self, statement: &Statement) -> Option<(BlockId, bool)> {
        match &statement.kind {
            StatementKind::Operation(expr) => {
                let mut assigned = Vec::new();
                self.assignments(expr, &mut assigned);
                self.forget_writes_in(statement);
                self.values.extend(assigned);
                return None;
            }
            StatementKind::Exit(id) => return Some((*id, true)),
            StatementKind::Block(id, body) => return self.list(body).filter(|exit| exit.0 != *id),
            StatementKind::If { condition, then, otherwise } => {
                if let Some(truth) = self.value(condition) {
                    return self.list(if truth != 0 { then } else { otherwise });
                }
            }
            StatementKind::While { condition, body } => {
                for _ in 0..MAX_ITERATIONS {
                    match self.value(condition).map(|truth| (truth != 0).then(|| self.list(body))) {
                        Some(None) => return None,
                        Some(Some(Some((id, true)))) => return Some((id, true)),
                        Some(Some(None)) => {}
                        _ => break,
                    }
                }
            }
            _ => return None,
        }
        self.forget_writes_in(statement);
        // The outermost block that it may leave has the least number.
        let (mut exits, mut inner_blocks) = (Vec::new(), Vec::new());
        statement.walk(&mut |inner| match inner.kind {
            StatementKind::Exit(id) if !inner_blocks.contains(&id) => exits.push(id),
            StatementKind::Block(id, _) => inner_blocks.push(id),
            _ => {}
        });
        exits.into_iter().min_by_key(|id| id.0).map(|id| (id, false))
    }

    fn assignments(&self, expr: &Expr, found: &mut Vec<(VariableId, i128)>) {
        let Some(place) = expr.place().filter(|it| it.subscripts.is_empty()) else { return };
        let old = make::load_scalar(place.variable, expr.ty, expr.span);
        let new = match &expr.kind {
            ExprKind::Assign { op: None, value, .. } => (**value).clone(),
            ExprKind::Assign { op: Some(op), value, .. } => {
                make::binary(*op, old, (**value).clone())
            }
            ExprKind::Increment { down, .. } => {
                make::binary_with(highwater_model::BinaryOp::Add, old, if *down { -1 } else { 1 })
            }
            _ => return,
        };
        found.extend(
            self.value(&new)
                .and_then(|value| expr.ty.convert(value))
                .map(|value| (place.variable, value)),
        );
    }
}
