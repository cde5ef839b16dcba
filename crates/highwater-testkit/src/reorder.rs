//! Random transformations, as text.

use fastrand::Rng;

/// A step for a kernel with so many loops and statements. It may not fit, and may be illegal.
pub fn random_step(random: &mut Rng, loops: usize, statements: usize) -> String {
    let number = random.usize(1..=loops.max(1));
    let (own, next, later) = (
        format!("L{number}"),
        format!("L{}", number + 1),
        format!("L{}", number + random.usize(1..4)),
    );
    let (statement, amount, size) = (
        random.usize(1..=statements.max(1)),
        [-2, -1, 1, 2][random.usize(..4)],
        random.usize(2..5),
    );
    match random.usize(..17) {
        0 | 1 => format!("interchange {own} {next}"),
        2 => format!("reverse {own}"),
        3 => format!("skew {next} {own} {amount}"),
        4 => format!("unimodular {own} [[1,1],[1,0]]"),
        5 => format!("shift S{statement} {amount}"),
        6 | 7 => format!("fuse {own} {later}"),
        8 => format!("distribute {own}"),
        9 => format!("peel {own} {amount}"),
        10 => format!("sink {own}"),
        11 => format!("coalesce {own} {next}"),
        12 => format!("strip-mine {own} {size}"),
        13 => format!("tile {own} {size},3"),
        14 => format!("unroll {own} 2"),
        15 => format!("unroll-and-jam {own} 2"),
        _ => format!("pipeline {own} 0,{}", size - 1),
    }
}
