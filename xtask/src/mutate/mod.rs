//! `cargo xtask mutate`: plants faults in emitted C, and counts those that `compare` catches.
//!
//! Many a fault changes nothing, such as a larger modulus where the subscript never reaches it. So
//! one that `compare` passes counts as missed if any closer look tells it from the original.

mod faults;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use clap::Args;
use comfy_table::Table;
use fastrand::Rng;
use faults::{Fault, Kind};
use highwater_compare::{Error, Outcome, Settings, Workshop};
use highwater_testkit::files::{Trial, WholeFile};
use highwater_testkit::{Source, fixtures};
use rayon::prelude::*;

use crate::binary::Binary;

const LEAST_PERCENT: usize = 99;

/// The faults of each kind that one program gets.
const PER_KIND: usize = 5;

/// The programs that are examined at once.
const BATCH: u64 = 8;

/// The trials of a closer look, without the sanitizers and with them.
const CLOSER_TRIALS: [u32; 2] = [200, 2];

/// Every fourth program comes from one of these, in which thresholds and sums may hide a fault.
const FIXTURES: [(&str, &str, &str); 5] = [
    ("papers/edge_pipeline.c", "-D W=24 -D H=18", "explore --contract --work 12"),
    ("networks/small_cnn.c", "", "contract"),
    ("compare/small_table.c", "", "explore --contract --work 12"),
    ("papers/gaussian_blur.c", "-D N=12 -D M=10", "contract"),
    ("papers/motion_detection.c", "-D M=12 -D R=2", "contract"),
];

/// What the generated files go through, in turn.
const COMMANDS: [&str; 7] = [
    "explore --contract --work 12",
    "contract",
    "explore --contract --work 12 --addressing powers-of-two",
    "tile --sizes 5",
    "explore --contract --work 12 --addressing counters",
    "parallelize --contract",
    "banks --bank-size fit",
];

#[derive(Args)]
pub struct Arguments {
    /// Go on until so many faults have changed a program's meaning.
    #[arg(long, value_name = "N", default_value_t = 1000)]
    faults: usize,
    /// The seed of the first program.
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    first_seed: u64,
    /// Also list the faults that no check tells from the original.
    #[arg(long)]
    harmless: bool,
    #[command(flatten)]
    binary: Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Caught,
    Missed,
    Harmless,
}

struct Bench {
    binary: PathBuf,
    trial: Trial,
    usual: Workshop,
    sanitized: Workshop,
}

/// A file, and what a command made of it.
struct Program {
    name: String,
    source: Source,
    whole: Option<WholeFile>,
    emitted: String,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let binary = arguments.binary.path()?;
    let sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
    let (usual, sanitized) = (Workshop::new()?, Workshop::new()?.with_flags(sanitizers));
    let bench = Bench { trial: Trial::new(&binary)?, binary, usual, sanitized };
    let (mut results, mut seed) = (Vec::<(Kind, Fate)>::new(), arguments.first_seed);
    while results.iter().filter(|(_, fate)| *fate != Fate::Harmless).count() < arguments.faults {
        let batch = (seed..seed + BATCH)
            .into_par_iter()
            .map(|seed| bench.examine(seed, arguments.harmless));
        let batch = batch.collect::<Result<Vec<_>>>()?.concat();
        if batch.is_empty() {
            bail!("no program from seed {seed} on takes a fault");
        }
        results.extend(batch);
        seed += BATCH;
        let count = |fate| results.iter().filter(|row| row.1 == fate).count();
        eprintln!(
            "{} caught and {} missed before seed {seed}",
            count(Fate::Caught),
            count(Fate::Missed)
        );
    }

    let count = |kinds: &[Kind], fate| {
        results.iter().filter(|row| kinds.contains(&row.0) && row.1 == fate).count()
    };
    let mut table = Table::new();
    table.set_header(["Fault", "Caught", "Missed", "Harmless"]);
    for kind in Kind::ALL {
        let counts = [Fate::Caught, Fate::Missed, Fate::Harmless]
            .map(|fate| count(&[kind], fate).to_string());
        table.add_row([format!("{kind:?}")].into_iter().chain(counts));
    }
    let caught = count(&Kind::ALL, Fate::Caught);
    let all = caught + count(&Kind::ALL, Fate::Missed);
    println!("{table}\n{caught} of {all} are caught");
    Ok(if 100 * caught >= LEAST_PERCENT * all { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Bench {
    /// `None` if the command refuses.
    fn program(&self, seed: u64, directory: &Path) -> Result<Option<Program>> {
        let (path, flags, words, whole) = if seed.is_multiple_of(4) {
            let (name, flags, words) = FIXTURES[seed as usize / 4 % FIXTURES.len()];
            (
                fixtures::path(name),
                flags.split_whitespace().map(String::from).collect(),
                words,
                None,
            )
        } else {
            let (file, path) = (WholeFile::new(seed), directory.join("generated.c"));
            std::fs::write(&path, &file.text)?;
            (path, file.flags.clone(), COMMANDS[seed as usize % COMMANDS.len()], Some(file))
        };
        let output = directory.join("emitted.c");
        let mut command = Command::new(&self.binary);
        command.args(words.split(' ')).arg(&path).args(&flags).arg("-o").arg(&output);
        if !command.output()?.status.success() {
            return Ok(None);
        }
        let name = format!("{seed} ({words} {})", path.file_name().unwrap_or_default().display());
        Ok(Some(Program {
            name,
            source: Source::read(&path, &flags)?,
            whole,
            emitted: std::fs::read_to_string(output)?,
        }))
    }

    fn examine(&self, seed: u64, lists_harmless: bool) -> Result<Vec<(Kind, Fate)>> {
        let directory = tempfile::tempdir()?;
        let Some(program) = self.program(seed, directory.path())? else { return Ok(Vec::new()) };
        let Program { name, source, emitted, .. } = &program;
        let mut faults = faults::possible(&String::from_utf8_lossy(source.text()), emitted);
        if faults.is_empty() {
            return Ok(Vec::new());
        }
        // Without this, a check that rejects everything would score best.
        let complaint = match source.outcome(emitted.as_bytes(), Settings::default(), &self.usual) {
            Ok(Outcome::Identical(_)) => None,
            Ok(Outcome::Different(found)) => Some(found.message),
            Err(error) => Some(error.to_string()),
        };
        if let Some(complaint) = complaint {
            println!("{name} is passed over, since it fails with no fault: {complaint}");
            return Ok(Vec::new());
        }
        Rng::with_seed(seed).shuffle(&mut faults);
        let of_kind = |kind| faults.iter().filter(move |fault| fault.kind == kind).take(PER_KIND);
        let mut results = Vec::new();
        for fault in Kind::ALL.into_iter().flat_map(of_kind) {
            let Some(fate) = self.fate(&program, fault)? else { continue };
            if fate == Fate::Missed || fate == Fate::Harmless && lists_harmless {
                let [before, after] = fault.lines(emitted);
                println!("{fate:?} in {name}:\n  {before}\n  {after}");
            }
            results.push((fault.kind, fate));
        }
        Ok(results)
    }

    /// `None` if the faulty program does not compile.
    fn fate(&self, program: &Program, fault: &Fault) -> Result<Option<Fate>> {
        let text = fault.planted(&program.emitted);
        let differs = |settings, workshop| {
            let outcome = program.source.outcome(text.as_bytes(), settings, workshop);
            outcome.map(|outcome| matches!(outcome, Outcome::Different(_)))
        };
        match differs(Settings::default(), &self.usual) {
            Ok(true) => return Ok(Some(Fate::Caught)),
            Err(error) if matches!(error.downcast_ref(), Some(Error::Compile { .. })) => {
                return Ok(None);
            }
            // To find that it cannot tell is not to catch the fault.
            Err(_) => return Ok(Some(Fate::Missed)),
            Ok(false) => {}
        }
        let [longer, brief] = CLOSER_TRIALS.map(|trials| {
            let mut settings = Settings::default();
            settings.trials = Some(trials);
            settings
        });
        let by_main =
            program.whole.as_ref().map(|file| self.trial.behaves_alike(file, &text)).transpose()?;
        let is_missed = by_main == Some(false)
            || differs(brief, &self.sanitized)?
            || differs(longer, &self.usual)?;
        Ok(Some(if is_missed { Fate::Missed } else { Fate::Harmless }))
    }
}
