//! Residues that follow the loops by addition, so that no address needs a division.
//!
//! In terms of the number of iterations that each enclosing loop has made, a linear subscript is a
//! constant plus a step for each loop. Each loop with a step gets a counter, which starts from
//! the counter of the loop around it and wraps as it advances.

use highwater_math::{Affine, Interval, Var};
use highwater_model::{
    Axis, BinaryOp, Control, ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Span, Statement,
    StatementKind, Sum, Type,
};

/// Two residues must add up within an `int`.
const MAX_MODULUS: i128 = 1 << 30;

#[derive(Default)]
pub struct Counters {
    loops: Vec<Open>,
}

struct Open {
    iterator: ControlId,
    /// The iterator in terms of iteration counts, if its start is linear and the loop sequential.
    value: Option<Affine>,
    is_parallel: bool,
    counters: Vec<Counter>,
}

struct Counter {
    control: ControlId,
    outer: Option<ControlId>,
    step: i128,
    modulus: i128,
}

fn residue(control: ControlId, modulus: i128) -> Integer {
    Integer::new(
        Expr::new(ExprKind::Control(control), Type::INT, Span::default()),
        Interval::new(0, modulus - 1),
    )
}

/// `(value + step) % modulus`, for two residues.
fn advanced(value: Integer, step: i128, modulus: i128) -> Integer {
    if step == 0 {
        return value;
    }
    let fits = value.clone().compare(BinaryOp::Less, (modulus - step).into());
    let wrapped = if step == 1 { 0.into() } else { value.clone().minus((modulus - step).into()) };
    fits.select(value.plus(step.into()), wrapped).within(Interval::new(0, modulus - 1))
}

impl Counters {
    pub fn enter(&mut self, kernel: &Kernel, header: &ForLoop, is_parallel: bool) {
        let count = Affine::var(Var(self.loops.len()));
        let value = self
            .linear(kernel, &header.start)
            .and_then(|start| start.plus_times(&count, header.step).ok());
        self.loops.push(Open {
            iterator: header.iterator,
            value,
            is_parallel,
            counters: Vec::new(),
        });
    }

    /// Advances the loop's counters at the end of its body, and returns what starts them.
    pub fn leave(&mut self, header: &mut ForLoop) -> Vec<Statement> {
        let set = |control: ControlId, value: Integer| {
            Statement::new(StatementKind::Set(control, value.into_type(Type::INT)), Span::default())
        };
        let counters = self.loops.pop().map(|open| open.counters).unwrap_or_default();
        let mut starts = Vec::new();
        for Counter { control, outer, step, modulus } in counters {
            starts.push(set(control, outer.map_or(0.into(), |outer| residue(outer, modulus))));
            header.body.push(set(control, advanced(residue(control, modulus), step, modulus)));
        }
        starts
    }

    /// The coordinate along `axis`, unless a subscript is not linear in sequential loops.
    pub fn coordinate(
        &mut self,
        kernel: &mut Kernel,
        axis: &Axis,
        subscripts: &[Expr],
    ) -> Option<Integer> {
        let own = subscripts.iter().zip(&axis.coefficients).map(|(index, &factor)| match factor {
            0 => Some(Affine::default()),
            _ => self.linear(kernel, index),
        });
        let (form, modulus) = (axis.form(&own.collect::<Option<Vec<_>>>()?).ok()?, axis.modulus);
        let step = |depth: usize| form.coefficient(Var(depth)).rem_euclid(modulus);
        if modulus > MAX_MODULUS
            || self
                .loops
                .iter()
                .enumerate()
                .any(|(depth, open)| open.is_parallel && step(depth) != 0)
        {
            return None;
        }
        let mut outer = None;
        for (depth, open) in
            self.loops.iter_mut().enumerate().filter(|(depth, _)| step(*depth) != 0)
        {
            let step = step(depth);
            let known = open
                .counters
                .iter()
                .find(|own| (own.outer, own.step, own.modulus) == (outer, step, modulus));
            let control = known.map(|own| own.control).unwrap_or_else(|| {
                let name = format!("{}_mod{modulus}", kernel[open.iterator].name);
                kernel.controls.push(Control::new(name, Type::INT));
                ControlId(kernel.controls.len() - 1)
            });
            if known.is_none() {
                open.counters.push(Counter { control, outer, step, modulus });
            }
            outer = Some(control);
        }
        let constant = form.constant_term().rem_euclid(modulus);
        Some(
            outer.map_or(constant.into(), |outer| {
                advanced(residue(outer, modulus), constant, modulus)
            }),
        )
    }

    /// `expr` in terms of iteration counts, if it is linear and nothing in it can wrap.
    fn linear(&self, kernel: &Kernel, expr: &Expr) -> Option<Affine> {
        let sum = Sum::of_values(kernel, expr, None)?;
        sum.terms.iter().try_fold(Affine::constant(sum.constant), |form, (term, factor)| {
            let ExprKind::Control(control) = term.kind else { return None };
            let open = self.loops.iter().rfind(|open| open.iterator == control)?;
            form.plus_times(open.value.as_ref()?, *factor).ok()
        })
    }
}
