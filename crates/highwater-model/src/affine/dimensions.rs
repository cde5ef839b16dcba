//! Changes to the dimensions in which the view numbers a variable's elements.
//!
//! Both are one-to-one on addresses, so they change no figure.

use std::cmp::Ordering;

use highwater_math::{Affine, Atom, Interval, Polyhedron, Var};

use super::context::Context;
use super::translate::not_affine;
use super::{Access, AffineKernel, Node};
use crate::skeleton::AccessKind;
use crate::{Refusal, Span, VariableId};

type Result<T> = std::result::Result<T, Refusal>;

impl AffineKernel {
    /// Numbers `variable` by its row-major address, so that a subscript that runs past the end of
    /// its row names the element that it really reaches.
    pub fn flatten(&mut self, variable: VariableId) -> Result<()> {
        let Some(extents) = self.extents.get_mut(variable.0).filter(|own| own.len() > 1) else {
            return Ok(());
        };
        let rows = extents[1..].iter().map(|extent| extent.as_ref()?.as_constant());
        let rows: Vec<i128> = rows
            .collect::<Option<_>>()
            .ok_or_else(|| not_affine("an address in rows of unknown length", Span::default()))?;
        let total =
            extents[0].clone().map(|outer| rows.iter().try_fold(outer, |all, &row| all.times(row)));
        *extents = vec![total.transpose()?];
        self.each_access(&mut |access, _| {
            if access.variable == variable && access.kind != AccessKind::Unset {
                let mut inner = access.subscripts[1..].iter().zip(&rows);
                let address = inner
                    .try_fold(access.subscripts[0].clone(), |address, (index, &row)| {
                        index.plus_times(&address, row)
                    })?;
                access.subscripts = vec![address];
            }
            Ok(())
        })
    }

    /// Splits subscripts such as `64 * y + x` into `y` and `x`, where that is provably what all
    /// of a variable's subscripts of several terms are. The others get a quotient and a remainder.
    /// An extent that the row's length does not divide is rounded up.
    ///
    /// Returns each variable's former subscripts in terms of its new ones.
    pub fn recover_dimensions(&mut self) -> Result<Vec<Vec<Affine>>> {
        let unchanged =
            |extents: &Vec<_>| (0..extents.len()).map(|at| Affine::var(Var(at))).collect();
        let mut former: Vec<Vec<Affine>> = self.extents.iter().map(unchanged).collect();
        let mut is_candidate = vec![false; self.extents.len()];
        for access in self.operations().iter().flat_map(|operation| &operation.accesses) {
            is_candidate[access.variable.0] |=
                access.subscripts.iter().any(|index| radices(index).count() > 0);
        }
        if !is_candidate.contains(&true) {
            return Ok(former);
        }
        let mut uses = vec![Vec::new(); self.extents.len()];
        self.each_access(&mut |access, context| {
            if is_candidate[access.variable.0] && access.kind != AccessKind::Unset {
                uses[access.variable.0].push((access.subscripts.clone(), context.polyhedron()));
            }
            Ok(())
        })?;
        for ((uses, extents), former) in uses.iter_mut().zip(&mut self.extents).zip(&mut former) {
            split_dimensions(uses, extents, former)?;
            uses.reverse();
        }
        self.each_access(&mut |access, _| {
            if access.kind != AccessKind::Unset
                && let Some((subscripts, _)) = uses[access.variable.0].pop()
            {
                access.subscripts = subscripts;
            }
            Ok(())
        })?;
        Ok(former)
    }

    fn each_access(
        &mut self,
        visit: &mut impl FnMut(&mut Access, &Context) -> Result<()>,
    ) -> Result<()> {
        let mut context = Context::default();
        for _ in &self.parameters {
            context.add_variable(Interval::default());
        }
        each_access(&mut self.body, &mut context, visit)
    }
}

fn each_access(
    nodes: &mut [Node],
    context: &mut Context,
    visit: &mut impl FnMut(&mut Access, &Context) -> Result<()>,
) -> Result<()> {
    let mark = context.mark();
    for node in nodes {
        match node {
            Node::Loop(inner) => {
                context.add_variable(Interval::default());
                context.assume(&inner.domain);
                each_access(&mut inner.body, context, visit)?;
            }
            Node::Guard(condition, body) => {
                context.assume(condition);
                each_access(body, context, visit)?;
            }
            Node::Operation(operation) => {
                for access in &mut operation.accesses {
                    for _ in 0..access.free_variables {
                        context.add_variable(Interval::default());
                    }
                    context.assume(&access.guard);
                    visit(access, context)?;
                    context.restore(mark);
                }
            }
        }
        context.restore(mark);
    }
    Ok(())
}

/// The row lengths that a subscript suggests: its variables' coefficients, but for the least.
fn radices(index: &Affine) -> impl Iterator<Item = i128> {
    let magnitudes = || {
        index.terms().iter().filter(|term| matches!(term.0, Atom::Var(_))).map(|term| term.1.abs())
    };
    let least = magnitudes().min();
    magnitudes().filter(move |&magnitude| Some(magnitude) > least)
}

fn split_dimensions(
    uses: &mut [(Vec<Affine>, Polyhedron)],
    extents: &mut Vec<Option<Affine>>,
    former: &mut [Affine],
) -> Result<()> {
    let mut dimension = 0;
    'dimensions: while dimension < extents.len() {
        let mut candidates: Vec<_> =
            uses.iter().flat_map(|(own, _)| radices(&own[dimension])).collect();
        candidates.sort_unstable();
        candidates.dedup();
        for &radix in candidates.iter().rev() {
            let rows = uses.iter().map(|(own, known)| row_of(&own[dimension], radix, known));
            let Some(rows) = rows.collect::<Result<Option<Vec<_>>>>()? else { continue };
            for ((own, _), row) in uses.iter_mut().zip(rows) {
                own[dimension] = own[dimension].plus_times(&row, -radix)?;
                own.insert(dimension, row);
            }
            let column = Affine::var(Var(dimension + 1));
            let joined = column.plus_times(&Affine::var(Var(dimension)), radix)?;
            for form in former.iter_mut() {
                *form = form.compose(&|var| match var.0.cmp(&dimension) {
                    Ordering::Less => Affine::var(var),
                    Ordering::Equal => joined.clone(),
                    Ordering::Greater => Affine::var(Var(var.0 + 1)),
                })?;
            }
            let outer = extents[dimension].replace(Affine::constant(radix));
            let outer = outer.map(|extent| extent.offset(radix - 1)?.floor_div(radix));
            extents.insert(dimension, outer.transpose()?);
            continue 'dimensions;
        }
        dimension += 1;
    }
    Ok(())
}

/// `index / radix` rounded down, unless that needs a floor of several variables.
fn row_of(index: &Affine, radix: i128, known: &Polyhedron) -> Result<Option<Affine>> {
    let mut row = Affine::default();
    for (atom, coefficient) in index.terms() {
        row = row.plus_times(&atom.clone().into(), coefficient / radix)?;
    }
    let rest = index.plus_times(&row, -radix)?;
    let carry = known.range(&rest).map_or(Some(0), |range| range.floor_div(radix).single());
    Ok(match carry {
        Some(carry) => Some(row.offset(carry)?),
        None if index.terms().len() == 1 && !index.has_floor() => Some(index.floor_div(radix)?),
        None => None,
    })
}
