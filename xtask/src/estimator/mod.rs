//! `cargo xtask bench-estimator`: the estimator's speed and accuracy.

mod accuracy;
mod growth;
mod speed;

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};

#[derive(Args)]
pub struct Arguments {
    /// Leave barvinok out.
    #[arg(long)]
    no_peer: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let fixtures = crate::fixtures::all()?;
    println!("{}\n", speed::report(&fixtures, !arguments.no_peer)?);
    println!("{}\n", growth::report()?);
    println!("{}", accuracy::report(&fixtures)?);
    Ok(())
}

/// The median time of `task` in microseconds, over at least 5 runs and a fifth of a second.
fn microseconds<T>(mut task: impl FnMut() -> T) -> f64 {
    let (begin, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || begin.elapsed() < Duration::from_millis(200) {
        let start = Instant::now();
        std::hint::black_box(task());
        times.push(start.elapsed());
    }
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

pub fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(header);
    table
}
