//! The time from model to answer on the cases with holes, at three scales and beside barvinok.

use anyhow::{Result, ensure};
use highwater_model::{BinaryOp, Expr, ExprKind, Kernel};

use super::{microseconds, table};
use crate::bench::peer;
use crate::fixtures::Fixture;

const SCALES: [i128; 3] = [1, 1_000, 100_000];

pub fn report(fixtures: &[Fixture], with_peer: bool) -> Result<String> {
    let mut table = table(&["kernel", "µs", "bounds x 1,000", "x 100,000", "barvinok µs", "ratio"]);
    let mut logs = Vec::new();
    for fixture in fixtures.iter().filter(|fixture| fixture.name().starts_with("holes_")) {
        let (kernel, mut times) = (fixture.kernel()?, Vec::new());
        for scale in SCALES {
            let kernel = scaled(&kernel, scale);
            // A bound is quick to give, so only an exact answer is timed.
            let is_exact = highwater_estimate::analyze(&kernel)?.is_exact();
            ensure!(is_exact, "{} is not exact at the scale {scale}", fixture.name());
            times.push(microseconds(|| highwater_estimate::analyze(&kernel)));
        }
        let mut row = vec![fixture.name()];
        row.extend(times.iter().map(|time| format!("{time:.1}")));
        if with_peer {
            let peer = peer::time(&kernel)?.time.as_secs_f64() * 1e6;
            row.extend([peer, peer / times[0]].map(|figure| format!("{figure:.0}")));
            logs.push((peer / times[0]).ln());
        }
        table.add_row(row);
    }
    let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    let summary = format!("\n\n{mean:.0} times faster than barvinok in the geometric mean");
    Ok(table.to_string() + if with_peer { &summary } else { "" })
}

/// `kernel` with every bound, extent, distance and segment `scale` times as large. Factors of
/// iterators stay, so that parametric conditions keep their slopes.
fn scaled(kernel: &Kernel, scale: i128) -> Kernel {
    let mut change = |expr: &mut Expr| {
        match &mut expr.kind {
            ExprKind::Int(value) => *value *= scale,
            ExprKind::Binary(BinaryOp::Multiply, left, right) => {
                for operand in [left, right] {
                    if let ExprKind::Int(value) = &mut operand.kind {
                        *value /= scale;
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
