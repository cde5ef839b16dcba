//! The time from model to answer on the cases with holes: as they are, larger, and by barvinok.

use anyhow::{Result, ensure};
use highwater_model::{BinaryOp, Expr, ExprKind, Kernel, StatementKind};

use super::{microseconds, table};
use crate::bench::peer;
use crate::fixtures::Fixture;

const SCALE: i128 = 1_000;

pub fn report(fixtures: &[Fixture], with_peer: bool) -> Result<String> {
    let mut table =
        table(&["kernel", "µs", "bounds x 1,000", "all x 1,000", "barvinok µs", "ratio"]);
    let mut logs = Vec::new();
    for fixture in fixtures.iter().filter(|fixture| fixture.name().starts_with("holes_")) {
        let kernel = fixture.kernel()?;
        let times = [time(&kernel)?, time(&with_longer_loops(&kernel))?, time(&scaled(&kernel))?];
        ensure!(times[0].1, "{} is not exact", fixture.name());
        let cell =
            |(time, is_exact)| format!("{time:.1}{}", if is_exact { "" } else { " (a bound)" });
        let mut row = [&[fixture.name()][..], &times.map(cell)].concat();
        if with_peer {
            let peer = peer::time(&kernel)?.computing.as_secs_f64() * 1e6;
            row.extend([peer, peer / times[0].0].map(|figure| format!("{figure:.0}")));
            logs.push((peer / times[0].0).ln());
        }
        table.add_row(row);
    }
    let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    let summary = format!("\n\n{mean:.0} times faster than barvinok in the geometric mean");
    Ok(table.to_string() + if with_peer { &summary } else { "" })
}

/// The microseconds, and whether the answer is exact.
fn time(kernel: &Kernel) -> Result<(f64, bool)> {
    let is_exact = highwater_estimate::analyze(kernel)?.is_exact();
    Ok((microseconds(|| highwater_estimate::analyze(kernel)), is_exact))
}

/// `kernel`, a nest over one array, with the array and the loops longer. Distances and conditions
/// stay, but for the guards at the array's ends.
fn with_longer_loops(kernel: &Kernel) -> Kernel {
    let extents = kernel.variables.iter().flat_map(|array| array.extents.iter().flatten());
    let extents: Vec<_> = extents.filter_map(|extent| extent.constant(kernel)).collect();
    let (mut longer, mut depth) = (kernel.clone(), 0);
    let mut lengthen = |statement: &mut highwater_model::Statement| {
        let (StatementKind::For(header), Some(&extent)) = (&statement.kind, extents.get(depth))
        else {
            return;
        };
        let iterator = ExprKind::Control(header.iterator);
        statement.rewrite(&mut |expr| match &mut expr.kind {
            ExprKind::Binary(BinaryOp::Less, left, right) => match &mut right.kind {
                ExprKind::Int(end) if *end >= extent && left.any(&mut |it| it.kind == iterator) => {
                    *end += (SCALE - 1) * extent;
                    true
                }
                _ => false,
            },
            _ => false,
        });
        depth += 1;
    };
    longer.body.iter_mut().for_each(|statement| statement.walk_mut(&mut lengthen));
    longer.variables = scaled(kernel).variables;
    longer
}

/// `kernel` with every bound, extent, distance and segment larger. Factors of
/// iterators stay, so that parametric conditions keep their slopes.
fn scaled(kernel: &Kernel) -> Kernel {
    let mut change = |expr: &mut Expr| {
        match &mut expr.kind {
            ExprKind::Int(value) => *value *= SCALE,
            ExprKind::Binary(BinaryOp::Multiply, left, right) => {
                for operand in [left, right] {
                    if let ExprKind::Int(value) = &mut operand.kind {
                        *value /= SCALE;
                    }
                }
            }
            _ => return false,
        }
        true
    };
    let mut kernel = kernel.clone();
    kernel.body.iter_mut().for_each(|statement| statement.rewrite(&mut change));
    for extent in kernel.variables.iter_mut().flat_map(|it| it.extents.iter_mut().flatten()) {
        extent.rewrite(&mut change);
    }
    kernel
}
