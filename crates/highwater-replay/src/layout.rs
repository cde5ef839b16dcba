//! Checks a layout by running the kernel on it.
//!
//! A layout is right if no read, and no look at an output after the kernel, finds that another
//! element has been stored over any byte of the value that it needs. This shares nothing with
//! the conflict sets from which layouts are made.

use std::collections::{HashMap, HashSet};

use highwater_model::skeleton::AccessKind;
use highwater_model::{Budget, Cause, Diagnostic, Kernel, Placement, Refusal, Span, VariableId};

use crate::machine::{self, Cursor, Visitor};
use crate::program::{Program, Site};

/// A variable, and the row-major address of one of its elements.
type Element = (VariableId, i64);

/// The first use of a value that `placements` lose, or `None` if they lose none. Variables with
/// no placement have memory of their own. The inputs of a placed variable are loaded before the
/// kernel starts, so it must not be streamed.
pub fn check_layout(
    kernel: &Kernel,
    placements: &[Placement],
) -> Result<Option<Diagnostic>, Refusal> {
    check_layout_within(kernel, placements, &crate::unlimited())
}

/// As [`check_layout`], at the cost of `budget`.
pub fn check_layout_within(
    kernel: &Kernel,
    placements: &[Placement],
    budget: &Budget,
) -> Result<Option<Diagnostic>, Refusal> {
    let program = Program::new(kernel)?;
    let mut placed = vec![None; kernel.variables.len()];
    for placement in placements {
        let variable = kernel.variables.get(placement.variable.0).filter(|own| !own.streamed);
        if variable.is_none() || placement.mapping.axes.iter().any(|axis| axis.modulus < 1) {
            return Err(Refusal::new(
                Cause::Unsupported,
                "a placement is malformed",
                Span::default(),
            ));
        }
        placed[placement.variable.0] = Some(placement);
    }
    let mut memory = Memory::new(&program, &placed);
    machine::run(&program, &mut memory, budget, &mut |_| {})?;
    if !memory.inputs.is_empty() {
        let inputs = std::mem::take(&mut memory.inputs);
        memory = Memory::new(&program, &placed);
        inputs.into_iter().for_each(|input| memory.store(input, true));
        machine::run(&program, &mut memory, budget, &mut |_| {})?;
    }
    for (id, variable) in kernel.each_variable().filter(|(_, variable)| variable.keeps_outputs()) {
        let lost = memory.values[id.0]
            .iter()
            .filter(|(_, value)| value.is_written && value.lost_to.is_some());
        if let Some(&address) =
            lost.map(|(address, _)| address).min().filter(|_| memory.fault.is_none())
        {
            memory.fault = memory.loss((id, address), variable.span, " when the kernel ends");
        }
    }
    Ok(memory.fault)
}

#[derive(Default)]
struct Value {
    is_written: bool,
    lost_to: Option<Element>,
}

struct Memory<'a> {
    program: &'a Program<'a>,
    placed: &'a [Option<&'a Placement>],
    /// The element that was last stored at each byte.
    holders: HashMap<i128, Element>,
    /// For each variable, by address.
    values: Vec<HashMap<i64, Value>>,
    /// The elements that have certainly been written.
    overwritten: HashSet<Element>,
    inputs: HashSet<Element>,
    fault: Option<Diagnostic>,
}

impl<'a> Memory<'a> {
    fn new(program: &'a Program<'a>, placed: &'a [Option<&'a Placement>]) -> Self {
        let (holders, overwritten, inputs) = Default::default();
        let values = placed.iter().map(|_| HashMap::new()).collect();
        Self { program, placed, holders, values, overwritten, inputs, fault: None }
    }

    fn store(&mut self, element: Element, is_certain: bool) {
        let Some(placement) = self.placed[element.0.0] else { return };
        let subscripts = self.program.element(element.0, element.1.into());
        let cell = placement.mapping.axes.iter().fold(0_i128, |outer, axis| {
            let terms = axis.coefficients.iter().zip(&subscripts);
            let sum = terms.fold(axis.offset, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)));
            outer.wrapping_mul(axis.modulus).wrapping_add(sum.rem_euclid(axis.modulus))
        });
        let size = i128::from(self.program.kernel[element.0].ty.bytes());
        let first = placement.address.wrapping_add(cell.wrapping_mul(size));
        for byte in first..first.saturating_add(size) {
            let evicted = self.holders.insert(byte, element).filter(|&holder| holder != element);
            if let Some(value) =
                evicted.and_then(|(variable, address)| self.values[variable.0].get_mut(&address))
            {
                value.lost_to = Some(element);
            }
        }
        let value = self.values[element.0.0].entry(element.1).or_default();
        value.lost_to = value.lost_to.filter(|_| !is_certain);
    }

    fn loss(&self, element: Element, span: Span, when: &str) -> Option<Diagnostic> {
        let name = |(variable, address): Element| {
            let subscripts = self.program.element(variable, address.into());
            let subscripts: String = subscripts.iter().map(|index| format!("[{index}]")).collect();
            format!("`{}{subscripts}`", self.program.kernel[variable].name)
        };
        let culprit = self.values[element.0.0].get(&element.1)?.lost_to?;
        Some(Diagnostic::new(
            format!("{} has overwritten {}{when}", name(culprit), name(element)),
            span,
        ))
    }
}

impl Visitor for Memory<'_> {
    fn access(&mut self, site: &Site, address: i64, cursor: &Cursor<'_>) {
        let element = (site.variable, address);
        match site.kind {
            _ if self.placed[site.variable.0].is_none() => {}
            AccessKind::Unset => self.values[site.variable.0].clear(),
            AccessKind::Write => {
                self.store(element, !site.in_doubt);
                self.values[element.0.0].entry(element.1).or_default().is_written = true;
                self.overwritten.extend((!site.in_doubt).then_some(element));
            }
            AccessKind::Read => {
                if self.program.kernel[site.variable].set_before
                    && !self.overwritten.contains(&element)
                {
                    self.inputs.insert(element);
                }
                let is_lost = self.values[element.0.0]
                    .get(&element.1)
                    .is_some_and(|value| value.lost_to.is_some());
                if is_lost && self.fault.is_none() {
                    let when = format!(" when it is read at ({})", cursor.iteration());
                    self.fault = self.loss(element, site.span, &when);
                }
            }
        }
    }
}
