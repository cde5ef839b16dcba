//! `cargo xtask speed`: the processor time and the memory of every command, as a user runs it.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};
use highwater_testkit::fixtures::{self, Fixture};
use highwater_testkit::irregular_kernel;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use wait4::Wait4;

/// Each command's flags, and whether it writes C.
const COMMANDS: [(&str, bool); 12] = [
    ("analyze", false),
    ("map --format json", false),
    ("model", false),
    ("report", false),
    ("contract", true),
    ("transform --apply strip-mine,L1,4", true),
    ("explore --contract", true),
    ("parallelize", true),
    ("tile --sizes 4,3", true),
    ("tile --budget 8KiB", true),
    ("banks", true),
    ("ports", true),
];

/// The targets: nearly all runs of a command are quick, and none is slow or large.
const QUICK_SECONDS: f64 = 2.0;
const QUICK_SHARE: f64 = 0.95;
const MAX_SECONDS: f64 = 10.0;
const MAX_BYTES: u64 = 1 << 30;

/// The lattice of an array of up to so many elements is to be proved optimal.
const SMALL_ARRAY: u64 = 2000;

/// A run is killed after so many seconds of processor time.
const KILLED_AFTER: u32 = 30;

#[derive(Args)]
pub struct Arguments {
    /// The number of irregular kernels, or of fixtures.
    #[arg(long, default_value_t = 500)]
    seeds: u64,
    /// The first of their seeds, or of their positions.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// In their place, take what each rewriting command makes of each fixture.
    #[arg(long)]
    outputs: bool,
    /// Measure only the commands that start with one of these.
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Measure this binary, and not a new release build.
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Leave the inputs in this folder.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Add each run to this file, and skip those that it has. The table is of all that it holds.
    #[arg(long)]
    log: Option<PathBuf>,
}

/// A C file, and the flags that it is read with.
struct Input {
    file: PathBuf,
    flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Ending {
    Answered,
    /// For a reason that lies in the kernel, such as an illegal tiling.
    Refused,
    /// It refuses, or leaves a part of its answer out or unproved, for a limit on work.
    Limited,
    /// An internal error, a panic or a signal.
    Failed,
}

#[derive(Serialize, Deserialize)]
struct Run {
    command: String,
    input: String,
    /// User and system time, of all its threads and of the preprocessor.
    seconds: f64,
    bytes: u64,
    ending: Ending,
}

struct Bench<'a> {
    binary: PathBuf,
    folder: &'a Path,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let scratch = tempfile::tempdir()?;
    let binary = arguments.binary.clone().map_or_else(crate::bench::build_highwater, Ok)?;
    let bench = Bench { binary, folder: arguments.keep.as_deref().unwrap_or(scratch.path()) };
    std::fs::create_dir_all(bench.folder)?;
    let is_chosen = |command: &&str| {
        arguments.only.is_empty() || arguments.only.iter().any(|start| command.starts_with(start))
    };
    let commands: Vec<_> =
        COMMANDS.map(|(command, _)| command).into_iter().filter(is_chosen).collect();
    let path = arguments.log.clone().unwrap_or_else(|| scratch.path().join("log"));
    let mut log = File::options().create(true).append(true).open(&path)?;
    let logged = std::fs::read_to_string(&path)?;
    let mut runs: Vec<Run> = logged.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;

    let mut fixtures = fixtures::all()?;
    fixtures.dedup_by_key(|fixture| fixture.file.clone());
    let available = if arguments.outputs { fixtures.len() as u64 } else { u64::MAX };
    let seeds = arguments.first..arguments.first.saturating_add(arguments.seeds).min(available);
    let bar = ProgressBar::new(seeds.end.saturating_sub(seeds.start));
    for seed in bar.wrap_iter(seeds) {
        let inputs = match arguments.outputs {
            true => bench.outputs(&fixtures[seed as usize])?,
            false => vec![bench.irregular(seed)?],
        };
        for (input, &command) in
            inputs.iter().flat_map(|it| commands.iter().map(move |command| (it, command)))
        {
            if runs.iter().any(|run| run.command == command && run.input == input.name()) {
                continue;
            }
            let run = bench.measure(command, input, &scratch.path().join("out"))?;
            if run.seconds >= QUICK_SECONDS
                || matches!(run.ending, Ending::Limited | Ending::Failed)
            {
                bar.suspend(|| {
                    eprintln!("{command} {}: {:.1} s, {:?}", run.input, run.seconds, run.ending)
                });
            }
            writeln!(log, "{}", serde_json::to_string(&run)?)?;
            runs.push(run);
        }
    }
    bar.finish_and_clear();
    Ok(if summarize(&commands, &runs) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints the table, and returns whether the targets are met.
fn summarize(commands: &[&str], all: &[Run]) -> bool {
    let (mut table, mut is_met) = (Table::new(), true);
    table.load_style(presets::ASCII_MARKDOWN).set_header([
        "command", "runs", "median", "95%", "slowest", "MiB", "refused", "limited", "failed",
    ]);
    for &command in commands {
        let mut runs: Vec<_> = all.iter().filter(|run| run.command == command).collect();
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let quantile = |share: f64| {
            runs.get(((share * runs.len() as f64).ceil() as usize).saturating_sub(1))
                .map_or(0.0, |run| run.seconds)
        };
        let times = [0.5, QUICK_SHARE, 1.0].map(quantile);
        let bytes = runs.iter().map(|run| run.bytes).max().unwrap_or(0);
        let endings = [Ending::Refused, Ending::Limited, Ending::Failed]
            .map(|ending| runs.iter().filter(|run| run.ending == ending).count());
        is_met &= times[1] < QUICK_SECONDS
            && times[2] < MAX_SECONDS
            && bytes < MAX_BYTES
            && endings[1..] == [0, 0];
        let row = [command.to_owned(), runs.len().to_string()]
            .into_iter()
            .chain(times.map(|seconds| format!("{seconds:.2} s")));
        table.add_row(
            row.chain([(bytes >> 20).to_string()]).chain(endings.map(|count| count.to_string())),
        );
    }
    println!(
        "{table}\n\nTimes are of the processor. The targets are {}.",
        if is_met { "met" } else { "missed" }
    );
    is_met
}

impl Input {
    fn name(&self) -> String {
        let file = self.file.file_name().unwrap_or_default().display().to_string();
        [&[file], &self.flags[..]].concat().join(" ")
    }
}

/// Whether `said` is the result of `map`, in which a small array's lattice is not proved optimal.
fn has_unproved_lattice(said: &str) -> bool {
    let result: serde_json::Value = serde_json::from_str(said).unwrap_or_default();
    result["arrays"].as_array().into_iter().flatten().any(|array| {
        array["declared_elements"].as_u64().is_some_and(|count| count <= SMALL_ARRAY)
            && array["precision"] == "exact"
            && array["models"]["lattice"]["optimal"] == false
    })
}

impl Bench<'_> {
    fn irregular(&self, seed: u64) -> Result<Input> {
        let file = self.folder.join(format!("irregular_{seed}.c"));
        std::fs::write(&file, irregular_kernel(seed))?;
        Ok(Input { file, flags: Vec::new() })
    }

    /// The distinct files that the rewriting commands make of `fixture`.
    fn outputs(&self, fixture: &Fixture) -> Result<Vec<Input>> {
        let stem = fixture.file.file_stem().unwrap_or_default().display().to_string();
        // The output names its function, since a wrapper may have joined it, and its arrays may have moved.
        let kept =
            fixture.flags.chunks(2).filter(|pair| ["-D", "--param"].contains(&pair[0].as_str()));
        let function = ["--function".to_owned(), fixture.kernel()?.name];
        let flags: Vec<_> = kept.flatten().cloned().chain(function).collect();
        let input = Input { file: fixture.file.clone(), flags: fixture.flags.clone() };
        let (mut outputs, mut texts) = (Vec::new(), HashSet::from([std::fs::read(&input.file)?]));
        for (number, (command, _)) in
            COMMANDS.iter().enumerate().filter(|(_, (_, rewrites))| *rewrites)
        {
            let file = self.folder.join(format!("{stem}_{number}.c"));
            if self.measure(command, &input, &file)?.ending == Ending::Answered
                && texts.insert(std::fs::read(&file)?)
            {
                outputs.push(Input { file, flags: flags.clone() });
            }
        }
        Ok(outputs)
    }

    fn measure(&self, command: &str, input: &Input, output: &Path) -> Result<Run> {
        let log = tempfile::NamedTempFile::new()?;
        let stream = File::create(&log)?;
        let mut process = Command::new("sh");
        process
            .arg("-c")
            .arg(format!(r#"ulimit -t {KILLED_AFTER}; exec "$0" "$@""#))
            .arg(&self.binary);
        process.args(command.split(' ')).arg(&input.file).args(&input.flags);
        if command == "report" || COMMANDS.contains(&(command, true)) {
            process.arg("-o").arg(output);
        }
        let usage = process.stdout(stream.try_clone()?).stderr(stream).spawn()?.wait4()?;
        let said = String::from_utf8_lossy(&std::fs::read(&log)?).into_owned();
        let ending = match usage.status.code() {
            _ if said.contains("internal error") => Ending::Failed,
            _ if said.contains("limit on work is reached")
                || said.contains("limit on set operations")
                || has_unproved_lattice(&said) =>
            {
                Ending::Limited
            }
            Some(0) => Ending::Answered,
            Some(1 | 2) => Ending::Refused,
            _ => Ending::Failed,
        };
        let seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
        let (command, input) = (command.to_owned(), input.name());
        Ok(Run { command, input, seconds, bytes: usage.rusage.maxrss, ending })
    }
}
