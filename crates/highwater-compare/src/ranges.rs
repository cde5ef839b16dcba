//! The ranges that keep data inside the arrays of which they are subscripts.
//!
//! The kernel is run on intervals, each of which remembers the inputs that it came from. An input
//! is narrowed only if it reaches a subscript or a shift that may then be out of range.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use highwater_model::{
    BinaryOp, BlockId, Expr, ExprKind, Kernel, Place, Statement, StatementKind, Type, UnaryOp,
};

use crate::interval::Interval;

/// The greatest value of each variable that must lie between 0 and that, by its index.
pub fn limits(kernel: &Kernel, extents: &[Vec<u128>]) -> BTreeMap<usize, u64> {
    let mut is_steered = false;
    let mut note = |part: &Expr| {
        let shift = match &part.kind {
            ExprKind::Binary(op, _, count)
            | ExprKind::Assign { op: Some(op), value: count, .. } => {
                is_shift(*op).then_some(&**count)
            }
            _ => None,
        };
        let mut steering =
            part.place().into_iter().flat_map(|place| &place.subscripts).chain(shift);
        is_steered |= steering.any(|index| !index.is_control(kernel));
    };
    kernel.body.iter().for_each(|statement| statement.walk_expressions(&mut note));
    if !is_steered {
        return BTreeMap::new();
    }

    let overruns = |limits: &BTreeMap<usize, u64>| Machine::run(kernel, extents, limits);
    let suspects = overruns(&BTreeMap::new());
    let mut limits: BTreeMap<_, _> = suspects.keys().map(|&input| (input, 1)).collect();
    // What overruns even on 0 and 1 is beyond intervals, and stays below the least extent.
    let unproved = overruns(&limits);
    let proved: Vec<_> = limits.keys().copied().filter(|id| !unproved.contains_key(id)).collect();
    limits.extend(unproved.keys().filter_map(|id| Some((*id, suspects.get(id)?.max(&2) - 1))));
    for group in std::iter::once(&proved[..]).chain(proved.chunks(1).take(32)) {
        let Some(mut good) = group.first().map(|input| limits[input]) else { continue };
        let mut bad = 1 << 32;
        while bad - good > 1 {
            let middle = (good + (bad - good) / 2).min(good * 16);
            limits.extend(group.iter().map(|&input| (input, middle)));
            let fits = overruns(&limits).keys().all(|input| unproved.contains_key(input));
            *(if fits { &mut good } else { &mut bad }) = middle;
        }
        limits.extend(group.iter().map(|&input| (input, good)));
    }
    limits
}

fn is_shift(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight)
}

#[derive(Clone, PartialEq)]
struct Value {
    range: Interval,
    /// The inputs on which its size depends.
    inputs: Rc<BTreeSet<usize>>,
}

impl Value {
    fn plain(range: Interval) -> Self {
        Self { range, inputs: Rc::default() }
    }

    /// `range`, from the inputs of both.
    fn with(&self, other: &Self, range: Interval) -> Self {
        let inputs = match other.inputs.is_subset(&self.inputs) {
            true => self.inputs.clone(),
            false => Rc::new(&*self.inputs | &*other.inputs),
        };
        Self { range, inputs }
    }

    fn join(&self, other: &Self) -> Self {
        self.with(other, self.range.join(other.range))
    }
}

/// The variables, and then the control scalars.
type State = Vec<Value>;

fn join(state: &mut State, other: &State) {
    state.iter_mut().zip(other).for_each(|(value, other)| *value = value.join(other));
}

struct Machine<'k> {
    kernel: &'k Kernel,
    extents: &'k [Vec<u128>],
    state: State,
    /// What the conditions around the present place say of elements of arrays.
    facts: Vec<(&'k Place, Interval)>,
    exits: HashMap<BlockId, State>,
    /// For each input that may cause an overrun, the least extent that is at risk.
    overruns: BTreeMap<usize, u64>,
    /// Loops are no longer repeated once this is spent.
    steps: usize,
}

impl<'k> Machine<'k> {
    fn run(
        kernel: &'k Kernel,
        extents: &'k [Vec<u128>],
        limits: &BTreeMap<usize, u64>,
    ) -> BTreeMap<usize, u64> {
        let variables = kernel.each_variable().map(|(id, variable)| {
            let given = limits.get(&id.0).map(|&most| Interval::new(0.0, most as f64));
            let range = given.unwrap_or(Interval::of(variable.ty)).meet(Interval::of(variable.ty));
            match &variable.values {
                Some(values) => Value::plain(Interval::around(values)),
                None if variable.set_before => Value { range, inputs: Rc::new([id.0].into()) },
                None => Value::plain(Interval::EMPTY),
            }
        });
        let controls = kernel.controls.iter().map(|_| Value::plain(Interval::EMPTY));
        let state = variables.chain(controls).collect();
        let (facts, exits, overruns) = Default::default();
        let mut machine = Self { kernel, extents, state, facts, exits, overruns, steps: 20_000 };
        machine.statements(&kernel.body);
        machine.overruns
    }

    fn statements(&mut self, statements: &'k [Statement]) {
        for statement in statements {
            self.steps = self.steps.saturating_sub(1);
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &'k Statement) {
        let controls = self.kernel.variables.len();
        match &statement.kind {
            StatementKind::Operation(expr) => drop(self.value(expr)),
            StatementKind::Set(id, expr) => self.state[controls + id.0] = self.value(expr),
            StatementKind::If { condition, then, otherwise } => {
                self.branch(condition, |this, holds| {
                    this.statements(if holds { then } else { otherwise });
                });
            }
            StatementKind::While { condition, body } => self.repeat(condition, body, None),
            StatementKind::For(for_loop) => {
                let iterator = controls + for_loop.iterator.0;
                let start = self.value(&for_loop.start).range;
                let onwards = start.join(Interval::point(for_loop.step as f64 * f64::INFINITY));
                self.repeat(&for_loop.condition, &for_loop.body, Some((iterator, onwards)));
            }
            StatementKind::Block(id, body) => {
                self.statements(body);
                self.exits.remove(id).inspect(|left| join(&mut self.state, left));
            }
            StatementKind::Exit(id) => {
                let nothing = vec![Value::plain(Interval::EMPTY); self.state.len()];
                let left = std::mem::replace(&mut self.state, nothing.clone());
                join(self.exits.entry(*id).or_insert(nothing), &left);
            }
            _ => {}
        }
    }

    /// Runs `body` until nothing grows. What still grows in a second pass has no bound.
    fn repeat(
        &mut self,
        condition: &'k Expr,
        body: &'k [Statement],
        iterator: Option<(usize, Interval)>,
    ) {
        iterator.inspect(|&(slot, range)| self.state[slot] = Value::plain(range));
        for pass in 0..6 {
            let before = self.state.clone();
            self.branch(condition, |this, holds| this.statements(if holds { body } else { &[] }));
            join(&mut self.state, &before);
            if self.state == before || self.steps == 0 {
                break;
            }
            for (value, before) in self.state.iter_mut().zip(&before).filter(|_| pass > 0) {
                value.range = before.range.widened(value.range);
            }
        }
    }

    fn branch(&mut self, condition: &'k Expr, mut arm: impl FnMut(&mut Self, bool)) {
        self.value(condition);
        let mut other = self.state.clone();
        for holds in [true, false] {
            let facts = self.facts.len();
            self.assume(condition, holds);
            arm(self, holds);
            self.facts.truncate(facts);
            std::mem::swap(&mut self.state, &mut other);
        }
        join(&mut self.state, &other);
    }

    fn assume(&mut self, condition: &'k Expr, holds: bool) {
        let has_effects =
            |part: &Expr| matches!(part.kind, ExprKind::Assign { .. } | ExprKind::Increment { .. });
        match &condition.kind {
            _ if condition.any(&mut |part| has_effects(part)) => {}
            ExprKind::Unary(UnaryOp::Not, operand) => self.assume(operand, !holds),
            ExprKind::Cast { operand, .. } => self.assume(operand, holds),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right)
                if holds == (*op == BinaryOp::And) =>
            {
                self.assume(left, holds);
                self.assume(right, holds);
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (lower, upper) = match matches!(op, BinaryOp::Less | BinaryOp::LessEqual) {
                    true => (left, right),
                    false => (right, left),
                };
                let (lower, upper) = if holds { (lower, upper) } else { (upper, lower) };
                let is_strict = matches!(op, BinaryOp::Less | BinaryOp::Greater) == holds;
                let gap = f64::from(is_strict && left.ty.range().is_some());
                let (below, above) = (self.value(lower), self.value(upper));
                if !matches!(op, BinaryOp::Equal | BinaryOp::NotEqual) {
                    self.confine(lower, Interval::new(f64::MIN, above.range.most - gap), &above);
                    self.confine(upper, Interval::new(below.range.least + gap, f64::MAX), &below);
                }
            }
            _ => {}
        }
    }

    /// Notes that `expr` lies in `range`, which follows from `bound`.
    fn confine(&mut self, expr: &'k Expr, range: Interval, bound: &Value) {
        let slot = match &expr.kind {
            ExprKind::Cast { operand, .. } => return self.confine(operand, range, bound),
            ExprKind::Control(id) => self.kernel.variables.len() + id.0,
            ExprKind::Load(place) if place.subscripts.is_empty() => place.variable.0,
            ExprKind::Load(place) => return self.facts.push((place, range)),
            _ => return,
        };
        self.state[slot] = self.state[slot].with(bound, self.state[slot].range.meet(range));
    }

    fn require(&mut self, index: &Value, extent: u128) {
        if index.range.least <= -1.0 || index.range.most >= extent as f64 {
            for &input in index.inputs.iter() {
                let least = self.overruns.entry(input).or_insert(u64::from(u32::MAX));
                *least = u128::from(*least).min(extent) as u64;
            }
        }
    }

    fn load(&mut self, place: &'k Place) -> Value {
        for (subscript, &extent) in place.subscripts.iter().zip(&self.extents[place.variable.0]) {
            if !subscript.is_control(self.kernel) {
                let index = self.value(subscript);
                self.require(&index, extent);
            }
        }
        let mut value = self.state[place.variable.0].clone();
        for (_, range) in self.facts.iter().filter(|(known, _)| known.same_as(place)) {
            value.range = value.range.meet(*range);
        }
        value
    }

    fn store(&mut self, place: &Place, mut value: Value) -> Value {
        value.range = value.range.converted(self.kernel[place.variable].ty);
        let facts = self.facts.iter_mut().filter(|(known, _)| known.variable == place.variable);
        facts.for_each(|(_, range)| *range = Interval::ALL);
        let held = &mut self.state[place.variable.0];
        *held = if place.subscripts.is_empty() { value.clone() } else { held.join(&value) };
        value
    }

    fn binary(&mut self, op: BinaryOp, left: &Value, right: &Value, ty: Type) -> Value {
        if is_shift(op) {
            self.require(right, u128::from(8 * ty.promoted().bytes()));
        }
        let range = left.range.apply(op, right.range);
        let is_masked = op == BinaryOp::BitAnd && right.inputs.is_empty();
        if is_masked || op.is_comparison() { Value::plain(range) } else { left.with(right, range) }
    }

    fn value(&mut self, expr: &'k Expr) -> Value {
        if let Some(constant) = crate::constants::value_of(expr, self.kernel) {
            return Value::plain(Interval::point(constant));
        }
        let mut value = match &expr.kind {
            ExprKind::Control(id) => self.state[self.kernel.variables.len() + id.0].clone(),
            ExprKind::Load(place) => self.load(place),
            ExprKind::Cast { operand, .. } => self.value(operand),
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                let (zero, operand) = (Value::plain(Interval::point(0.0)), self.value(operand));
                self.binary(BinaryOp::Subtract, &zero, &operand, expr.ty)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.branch(left, |this, holds| {
                    (holds == (*op == BinaryOp::And)).then(|| this.value(right));
                });
                Value::plain(Interval::of(Type::Bool))
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.value(left), self.value(right));
                self.binary(*op, &left, &right, expr.ty)
            }
            ExprKind::Select(condition, then, otherwise) => {
                let mut either = Value::plain(Interval::EMPTY);
                self.branch(condition, |this, holds| {
                    either = either.join(&this.value(if holds { then } else { otherwise }));
                });
                either
            }
            ExprKind::Assign { target, op, value } => {
                let (old, new) = (self.load(target), self.value(value));
                let new = op.map_or(new.clone(), |op| self.binary(op, &old, &new, expr.ty));
                self.store(target, new)
            }
            ExprKind::Increment { target, down, postfix } => {
                let old = self.load(target);
                let step = Value::plain(Interval::point(if *down { -1.0 } else { 1.0 }));
                let new = self.binary(BinaryOp::Add, &old, &step, expr.ty);
                let new = self.store(target, new);
                if *postfix { old } else { new }
            }
            _ => {
                let mut any = Value::plain(Interval::ALL);
                expr.for_each_operand(|operand| any = any.join(&self.value(operand)));
                any
            }
        };
        value.range = value.range.converted(expr.ty);
        value
    }
}
