//! Closed forms for the scalars of a loop that are no induction variables.
//!
//! Two kinds are common: one that returns to its first value, as a ring index or a ping-pong flag
//! does, and one that each iteration sets for the next, as in `previous = i`.

use std::collections::{BTreeSet, HashMap};

use highwater_model::{BinaryOp, ControlId, Expr, ExprKind, Kernel, Type};

use super::linear::{self, Replacement};
use super::trips::Induction;
use crate::make::{self, OFFSET};

/// The longest cycle of evenly spaced values that is looked for.
const MAX_RING: u128 = 1 << 16;
/// The longest cycle of any other values. Each is a case.
const MAX_CYCLE: usize = 6;
/// How many scalars may hand a value on, each to the next. Each doubles the size of the form.
const MAX_DELAYS: usize = 4;

/// A scalar whose first value is known, and its next value in terms of stand-ins.
pub struct Recurrence {
    pub stand_in: ControlId,
    pub start: Expr,
    pub next: Expr,
}

/// A recurrence that has a closed form.
pub struct Solved {
    recurrence: Recurrence,
    /// Its values, if they repeat. If not, its next value does not depend on its present one.
    cycle: Option<Vec<i128>>,
    /// The sizes that these mention must keep their values.
    premises: Vec<Expr>,
}

/// Those of `recurrences` that have a closed form, each after those that it needs. `changes`
/// tells the stand-ins of this loop.
pub fn solve(
    kernel: &Kernel,
    recurrences: Vec<Recurrence>,
    inductions: &[Induction],
    changes: &impl Fn(ControlId) -> bool,
) -> Vec<Solved> {
    let cycles: Vec<_> =
        recurrences.iter().map(|own| cycle_of(kernel, own, &recurrences)).collect();
    let (mut solved, mut open) = (Vec::new(), Vec::new());
    for (recurrence, cycle) in recurrences.into_iter().zip(cycles) {
        match cycle {
            Some((cycle, premises)) => {
                solved.push(Solved { recurrence, cycle: Some(cycle), premises })
            }
            None => open.push(recurrence),
        }
    }
    for _ in 0..MAX_DELAYS {
        let started = inductions.iter().filter(|own| own.start.is_some()).map(|own| own.stand_in);
        let known: BTreeSet<_> =
            started.chain(solved.iter().map(|own| own.recurrence.stand_in)).collect();
        let is_ready = |own: &mut Recurrence| {
            !linear::mentions(&own.next, &mut |other| changes(other) && !known.contains(&other))
        };
        let ready = open.extract_if(.., is_ready);
        solved.extend(ready.map(|recurrence| Solved {
            recurrence,
            cycle: None,
            premises: Vec::new(),
        }));
    }
    solved
}

/// Runs `own`, with the recurrences that it depends on, until all are back at their start.
fn cycle_of(
    kernel: &Kernel,
    own: &Recurrence,
    all: &[Recurrence],
) -> Option<(Vec<i128>, Vec<Expr>)> {
    let (mut group, mut done) = (vec![own], 0);
    while let Some(&member) = group.get(done) {
        let is_foreign = linear::mentions(&member.next, &mut |stand_in| {
            let other = all.iter().find(|other| other.stand_in == stand_in);
            group.extend(other.filter(|_| group.iter().all(|known| known.stand_in != stand_in)));
            other.is_none()
        });
        done = (!is_foreign && group.len() <= MAX_CYCLE).then_some(done + 1)?;
    }
    let first: Vec<_> =
        group.iter().map(|member| member.start.constant(kernel)).collect::<Option<_>>()?;
    let (mut state, mut values, mut strides) = (first.clone(), Vec::new(), BTreeSet::new());
    // A ring turns at a bound or by a modulus that its own text holds.
    let mut longest = 0;
    own.next.any(&mut |part| {
        longest = longest.max(part.constant(kernel).map_or(0, |value| value.unsigned_abs()));
        false
    });
    let longest = longest.min(MAX_RING) as usize;
    while values.len() < MAX_CYCLE || values.len() <= longest && strides.len() <= 2 {
        let next = |member: &&Recurrence| {
            let mut value = member.next.clone();
            value.rewrite(&mut |part| {
                let position =
                    group.iter().position(|own| part.kind == ExprKind::Control(own.stand_in));
                position.map(|position| part.kind = ExprKind::Int(state[position])).is_some()
            });
            value.constant(kernel).filter(|&value| Type::INT.convert(value) == Some(value))
        };
        let after: Vec<_> = group.iter().map(next).collect::<Option<_>>()?;
        values.push(state[0]);
        strides.insert(after[0] - state[0]);
        if after == first {
            let premises = group.iter().flat_map(|own| [own.start.clone(), own.next.clone()]);
            let has_form = values.len() <= MAX_CYCLE || Ring::of(&values).is_some();
            return (has_form && values.len().max(group.len()) > 1)
                .then(|| (values, premises.collect()));
        }
        state = Some(after).filter(|after| *after != state)?;
    }
    None
}

/// `least + gap * ((first + step * count) % length)`.
struct Ring {
    least: i128,
    gap: i128,
    first: i128,
    step: i128,
}

impl Ring {
    fn of(values: &[i128]) -> Option<Self> {
        let (least, length) = (*values.iter().min()?, values.len() as i128);
        let gap = (values.iter().max()? - least).checked_div(length - 1).filter(|&gap| gap > 0)?;
        let (first, step) =
            ((values[0] - least) / gap, ((values[1] - values[0]) / gap).rem_euclid(length));
        let predicted = (0..length).map(|count| least + gap * ((first + step * count) % length));
        predicted.eq(values.iter().copied()).then_some(Self { least, gap, first, step })
    }
}

fn in_cycle(values: &[i128], count: &Expr) -> Expr {
    use BinaryOp::{Add, Equal, Multiply, Remainder};
    let (with, length) = (make::binary_with, values.len() as i128);
    if let Some(Ring { least, gap, first, step }) = Ring::of(values) {
        let count = if (first, step) == (0, 1) {
            count.clone()
        } else {
            make::convert(count.clone(), OFFSET)
        };
        let position = with(Remainder, with(Add, with(Multiply, count, step), first), length);
        return with(Add, with(Multiply, position, gap), least);
    }
    let constant = |value: i128| make::int(value, Type::INT, count.span);
    (1..length).fold(constant(values[0]), |others, position| {
        let is_here = with(Equal, with(Remainder, count.clone(), length), position);
        make::select(is_here, constant(values[position as usize]), others)
    })
}

/// The closed forms of one loop.
pub struct Forms<'l> {
    pub inductions: &'l [Induction],
    pub solved: &'l [Solved],
}

impl Forms<'_> {
    /// Records that the forms hold only for the present values of some sizes.
    pub fn pin_sizes(&self, kernel: &mut Kernel) {
        let premises = self.solved.iter().flat_map(|own| &own.premises);
        premises.flat_map(make::sizes_in).for_each(|size| kernel[size].pinned = true);
    }

    /// The value of each stand-in that has a form, after `count` iterations.
    pub fn values_at(&self, count: &Expr) -> HashMap<ControlId, Expr> {
        let inductions = self.inductions.iter().map(|own| own.stand_in);
        let stand_ins = inductions.chain(self.solved.iter().map(|own| own.recurrence.stand_in));
        stand_ins.filter_map(|own| Some((own, self.value_at(own, count)?))).collect()
    }

    fn value_at(&self, stand_in: ControlId, count: &Expr) -> Option<Expr> {
        if let Some(induction) = self.inductions.iter().find(|own| own.stand_in == stand_in) {
            return induction.after(count);
        }
        let Solved { recurrence, cycle, .. } =
            self.solved.iter().find(|own| own.recurrence.stand_in == stand_in)?;
        let value = match cycle {
            Some(values) => in_cycle(values, count),
            None => self.delayed(recurrence, count),
        };
        Some(linear::simplified(make::convert(value, recurrence.start.ty)))
    }

    fn delayed(&self, recurrence: &Recurrence, count: &Expr) -> Expr {
        let next_after = |count: Expr| {
            let (mut next, count) = (recurrence.next.clone(), linear::simplified(count));
            linear::substitute(&mut next, &mut |own| {
                self.value_at(own, &count).map(Replacement::Value)
            });
            linear::simplified(next)
        };
        let later = next_after(make::binary_with(BinaryOp::Subtract, count.clone(), 1));
        let start = linear::simplified(recurrence.start.clone());
        if next_after(make::int(-1, count.ty, count.span)).same_as(&start) {
            return later;
        }
        make::select(make::binary_with(BinaryOp::Greater, count.clone(), 0), later, start)
    }
}
