//! The `highwater` command.

mod analyze;
mod banks;
mod compare;
mod contract;
mod diagnostics;
mod explore;
mod figures;
mod files;
mod input;
mod map;
mod model;
mod output;
mod parallelize;
mod plot;
mod reference;
mod report;
mod rewrite;
mod tile;
mod transform;
mod units;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};
use diagnostics::Failure;
use highwater_model::Budget;
use tracing_subscriber::EnvFilter;

/// Analyses recurse over nested loops and expressions, as deep as the front end admits.
const STACK_BYTES: usize = 256 << 20;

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
    /// Build and run two versions of a kernel, and name the first difference.
    Compare(compare::Arguments),
    /// Write one HTML page with the trace, pictures, mappings and savings, or compare two files.
    Report(report::Arguments),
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

const REFUSED: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(cli.verbose);
    let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    let result = threads
        .map_err(|error| Failure::plain(format!("cannot start threads: {error}")))
        .and_then(|threads| threads.install(|| run(&cli.command)));
    match files::settle(result) {
        Ok(Verdict::Done) => ExitCode::SUCCESS,
        Ok(Verdict::OverBudget | Verdict::Different) => ExitCode::FAILURE,
        Err(failure) => {
            failure.report();
            ExitCode::from(REFUSED)
        }
    }
}

fn run(command: &Command) -> Result<Verdict, Failure> {
    let budget = &Budget::default();
    match command {
        Command::Analyze(arguments) => analyze::run(arguments, budget),
        Command::Map(arguments) => map::run(arguments, budget),
        Command::Contract(arguments) => contract::run(arguments, budget),
        Command::Model(arguments) => model::run(arguments, budget),
        Command::Transform(arguments) => transform::run(arguments, budget),
        Command::Explore(arguments) => explore::run(arguments, budget),
        Command::Tile(arguments) => tile::run(arguments, budget),
        Command::Parallelize(arguments) => parallelize::run(arguments, budget),
        Command::Report(arguments) => report::run(arguments, budget),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Reference(command) => reference::run(command),
        Command::Banks(arguments) => banks::run(arguments, budget),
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
