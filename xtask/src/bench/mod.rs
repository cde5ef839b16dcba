//! `cargo xtask bench DIR`: the exact engine beside barvinok, and the speed of replay.

pub mod peer;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use comfy_table::{Table, presets};
use highwater_frontend::Options;
use highwater_model::Kernel;
use highwater_model::affine::AffineKernel;

use crate::corpus::Corpus;

/// Each of our own times is the least of this many runs.
const RUNS: usize = 3;

/// Longer kernels are left out of the measure of replay.
const MAX_REPLAYED_OPERATIONS: i128 = 100_000_000;

#[derive(Args)]
pub struct Arguments {
    /// A folder of C files. Those that hold no kernel are passed over.
    dir: PathBuf,
    /// Define a macro.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
}

struct Row {
    name: String,
    peak: u128,
    process: Duration,
    analysis: Duration,
    peer: peer::Answer,
    /// The operations of the kernel, and the time to analyse them by replay.
    replay: Option<(f64, Duration)>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let binary = build_highwater()?;
    let corpus = Corpus::find(&arguments.dir)?;
    let mut rows = Vec::new();
    for file in &corpus.files {
        let mut options = Options::default();
        options.include_dirs = corpus.include_dirs(file);
        options.defines.clone_from(&arguments.defines);
        let kernel = highwater_frontend::read(file, &options).map(|parsed| parsed.kernel);
        match kernel
            .map_err(Into::into)
            .and_then(|kernel| measure(&binary, file, &options, &kernel))
        {
            Ok(row) => rows.push(row),
            Err(error) => eprintln!("{} is passed over: {error:#}", file.display()),
        }
    }
    ensure!(!rows.is_empty(), "no kernel in {} could be measured", arguments.dir.display());
    println!("{}\n\n{}", table(&rows), summary(&rows));
    Ok(())
}

pub fn build_highwater() -> Result<PathBuf> {
    let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
    let built =
        Command::new(cargo).args(["build", "--quiet", "--release", "-p", "highwater"]).status()?;
    ensure!(built.success(), "cannot build highwater");
    Ok(std::env::current_exe()?.with_file_name("highwater"))
}

fn measure(binary: &Path, file: &Path, options: &Options, kernel: &Kernel) -> Result<Row> {
    let mut command = Command::new(binary);
    command.args(["analyze", "--engine", "exact"]).arg(file);
    options.include_dirs.iter().for_each(|dir| _ = command.arg("-I").arg(dir));
    options.defines.iter().for_each(|define| _ = command.arg("-D").arg(define));
    let (storage, analysis) = fastest(RUNS, || Ok(highwater_polyhedral::analyze(kernel)?))?;
    let (_, process) = fastest(RUNS, || {
        ensure!(command.output()?.status.success(), "highwater refused it");
        Ok(())
    })?;
    let operations = highwater_polyhedral::count_operations(&AffineKernel::new(kernel)?)?;
    let replay = match operations.evaluate(&[])? {
        operations @ ..=MAX_REPLAYED_OPERATIONS => {
            Some((operations as f64, fastest(1, || Ok(highwater_replay::analyze(kernel)?))?.1))
        }
        _ => None,
    };
    let name = file.file_stem().context("a file has no name")?.to_string_lossy().into_owned();
    let peak = storage.elements.value;
    Ok(Row { name, peak, process, analysis, peer: peer::time(kernel)?, replay })
}

fn fastest<T>(runs: usize, mut task: impl FnMut() -> Result<T>) -> Result<(T, Duration)> {
    let timed = (0..runs).map(|_| {
        let start = Instant::now();
        Ok((task()?, start.elapsed()))
    });
    let timed: Vec<_> = timed.collect::<Result<_>>()?;
    timed.into_iter().min_by_key(|(_, time)| *time).context("there was no run")
}

fn table(rows: &[Row]) -> Table {
    let milliseconds = |time: Duration| format!("{:.1}", time.as_secs_f64() * 1e3);
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header([
        "kernel",
        "peak",
        "barvinok's bound",
        "process ms",
        "analysis ms",
        "barvinok ms",
        "replay Mop/s",
    ]);
    for row in rows {
        let rate = |(operations, time): (f64, Duration)| operations / time.as_secs_f64() / 1e6;
        table.add_row([
            row.name.clone(),
            row.peak.to_string(),
            row.peer.bound.clone(),
            milliseconds(row.process),
            milliseconds(row.analysis),
            milliseconds(row.peer.time),
            row.replay.map(|replay| format!("{:.0}", rate(replay))).unwrap_or_default(),
        ]);
    }
    table
}

fn summary(rows: &[Row]) -> String {
    let total = |time: fn(&Row) -> Duration| rows.iter().map(time).sum::<Duration>().as_secs_f64();
    let (peer, computing) = (total(|row| row.peer.time), total(|row| row.peer.computing));
    let compared = |name: &str, time: fn(&Row) -> Duration, of_peer: fn(&Row) -> Duration| {
        let logs = rows.iter().map(|row| of_peer(row).div_duration_f64(time(row)).ln());
        let (own, mean, peer) =
            (total(time), (logs.sum::<f64>() / rows.len() as f64).exp(), total(of_peer));
        let ratio = peer / own;
        format!(
            "{name}: {own:.2} s, {ratio:.1} times faster in total, {mean:.1} in the geometric mean"
        )
    };
    let mut lines = vec![
        format!(
            "barvinok: {peer:.2} s for {} kernels, of which {computing:.2} s compute",
            rows.len()
        ),
        compared("whole processes", |row| row.process, |row| row.peer.time),
        compared("analysis alone", |row| row.analysis, |row| row.peer.computing),
    ];
    let (operations, times): (Vec<f64>, Vec<Duration>) =
        rows.iter().filter_map(|row| row.replay).unzip();
    if !times.is_empty() {
        let rate = operations.iter().sum::<f64>() / times.iter().sum::<Duration>().as_secs_f64();
        lines.push(format!(
            "replay: {:.0} million operations a second over {} kernels",
            rate / 1e6,
            times.len()
        ));
    }
    lines.join("\n")
}
