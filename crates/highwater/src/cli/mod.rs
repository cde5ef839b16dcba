//! The command line: it turns flags into options, calls the library, and presents the result.

mod advice;
mod analyze;
mod banks;
mod compare;
mod contract;
mod descriptions;
mod diagnostics;
pub mod embedded;
mod explore;
mod files;
mod input;
mod map;
mod model;
mod output;
mod parallelize;
mod ports;
mod progress;
mod reference;
mod report;
mod rewrite;
mod tile;
mod transform;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::Result;
use crate::threads::with_deep_stacks;

/// Finds how much memory a C loop kernel really needs.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 1 over --budget or a difference found, 2 refused."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log progress to stderr; repeat for more detail. RUST_LOG takes precedence.
    #[arg(short, long, action = ArgAction::Count, global = true)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Find the peak of live elements and bytes, for each variable and in total.
    Analyze(analyze::Arguments),
    /// Show what each addressing scheme costs for each array.
    Map(map::Arguments),
    /// Fold the temporaries, let them share memory, and write the smaller program.
    Contract(contract::Arguments),
    /// List the loops, statements, accesses and dependences, in isl's notation or as JSON.
    Model(model::Arguments),
    /// Reorder the loops by named steps or by a schedule, if that is legal.
    Transform(transform::Arguments),
    /// Search for the order of the loops that needs least memory.
    Explore(explore::Arguments),
    /// Tile the loops for a scratchpad: size its buffers, count the traffic, and write the transfers.
    Tile(tile::Arguments),
    /// Find parallel loops, and write OpenMP.
    Parallelize(parallelize::Arguments),
    /// Place arrays and order loops so that memory banks can sleep, and simulate the energy.
    Banks(banks::Arguments),
    /// Count the accesses of each pipelined loop against the ports of its memories, and partition them.
    Ports(ports::Arguments),
    /// Build and run two versions of a kernel, and name the first difference.
    Compare(compare::Arguments),
    /// Write one HTML page with the trace, pictures, mappings and savings, or compare two files.
    Report(report::Arguments),
    /// Estimate the peak of an array that is given by its access patterns.
    Patterns(descriptions::PatternArguments),
    /// Schedule a system of uniform recurrence equations, or show a value that needs itself.
    Recurrences(descriptions::RecurrenceArguments),
    #[command(flatten)]
    Reference(reference::Command),
}

/// How a command that gives a result ends.
#[derive(Clone, Copy)]
enum Verdict {
    Done,
    OverBudget,
    Different,
}

impl Verdict {
    fn over_budget_if(is_over: bool) -> Self {
        if is_over { Self::OverBudget } else { Self::Done }
    }
}

const REFUSED: u8 = 2;

/// Runs the program on the arguments of the process.
pub fn main() -> ExitCode {
    ExitCode::from(main_with(std::env::args_os()))
}

/// The same on `arguments`, which start with its name. Returns the exit status.
pub fn main_with(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    let cli = Cli::parse_from(arguments);
    start_logging(cli.verbose);
    match with_deep_stacks(|| files::settle(run(&cli.command))) {
        Ok(Verdict::Done) => 0,
        Ok(Verdict::OverBudget | Verdict::Different) => 1,
        Err(error) => {
            diagnostics::report(&error);
            REFUSED
        }
    }
}

fn run(command: &Command) -> Result<Verdict> {
    match command {
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Map(arguments) => map::run(arguments),
        Command::Contract(arguments) => contract::run(arguments),
        Command::Model(arguments) => model::run(arguments),
        Command::Transform(arguments) => transform::run(arguments),
        Command::Explore(arguments) => explore::run(arguments),
        Command::Tile(arguments) => tile::run(arguments),
        Command::Parallelize(arguments) => parallelize::run(arguments),
        Command::Ports(arguments) => ports::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Patterns(arguments) => descriptions::patterns(arguments),
        Command::Recurrences(arguments) => descriptions::recurrences(arguments),
        Command::Reference(command) => reference::run(command),
        Command::Banks(arguments) => banks::run(arguments),
    }
}

fn start_logging(verbosity: u8) {
    let level = ["off", "info", "debug"].get(usize::from(verbosity)).unwrap_or(&"trace");
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| level.into()))
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
}
