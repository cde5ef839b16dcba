//! `cargo xtask chain N`: a pipeline of `N` stencil stages, to see how an analysis scales.

use clap::Args;

#[derive(Args)]
pub struct Arguments {
    /// The number of stages.
    #[arg(value_parser = clap::value_parser!(u32).range(2..=1000))]
    stages: u32,
    /// Let the stages take turns with two buffers, and not have one each.
    #[arg(long)]
    ping_pong: bool,
}

pub fn run(&Arguments { stages, ping_pong }: &Arguments) {
    let buffers = if ping_pong { 2 } else { stages - 1 };
    let name = |stage: u32| match stage {
        0 => "in".to_owned(),
        _ if stage == stages => "out".to_owned(),
        _ => format!("t{}", (stage - 1) % buffers),
    };
    println!("#define N 2048\nvoid chain(const float in[N][N], float out[N][N]) {{");
    (0..buffers).for_each(|buffer| println!("  float t{buffer}[N][N];"));
    for stage in 1..=stages {
        let (from, to) = (name(stage - 1), name(stage));
        println!("  for (int y = {stage}; y < N - {stage}; y++)");
        println!("    for (int x = {stage}; x < N - {stage}; x++)");
        println!(
            "      {to}[y][x] = {from}[y - 1][x] + {from}[y][x - 1] + {from}[y][x + 1] + {from}[y + 1][x];"
        );
    }
    println!("}}");
}
