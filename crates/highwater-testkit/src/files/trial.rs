//! Has a `highwater` binary rewrite a file, and the judge compare the two.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use fastrand::Rng;

use super::WholeFile;
use super::judge::{Build, Ending, Judge, Run};
use crate::random_step;

/// What a rewrite may add to the stack, unless it has data that is private to a thread.
const STACK_ALLOWANCE: u64 = 1024;

/// The processor time after which a command counts as endless.
const MOST_SECONDS: u32 = 120;

/// A command that writes C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Rewriter {
    Contract,
    Transform,
    Explore,
    Parallelize,
    Tile,
    Banks,
}

impl Rewriter {
    /// Every one.
    pub const ALL: [Self; 6] = [
        Self::Contract,
        Self::Transform,
        Self::Explore,
        Self::Parallelize,
        Self::Tile,
        Self::Banks,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["contract", "transform", "explore", "parallelize", "tile", "banks"][self as usize]
    }

    /// The options to try on `file`, each if the one before is refused. Random steps and bands of
    /// two loops may well be illegal, so the last asks for less.
    fn attempts(self, file: &WholeFile) -> Vec<Vec<String>> {
        let mut random = Rng::with_seed(file.seed * 8 + self as u64);
        let steps = [(); 2].map(|()| random_step(&mut random, 3, 3));
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let addressing = pick(&["", "", "--addressing counters", "--addressing powers-of-two"]);
        let model = pick(&["", "", "", "--no-share", "--model troncon", "--model de-greef"]);
        let contract = pick(&["", "--contract"]);
        let words = |text: String| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        match self {
            Self::Contract => vec![words(format!("{addressing} {model}"))],
            Self::Transform => {
                let named = pick(&[
                    "fuse L1 L2",
                    "reverse L1",
                    "parallel L1",
                    "privatize t L1; parallel L1",
                    "rename t",
                ]);
                let apply = |step: &str| {
                    words(format!("{contract} --apply")).into_iter().chain([step.into()]).collect()
                };
                // A loop under a directive cannot be named, so the last attempts try some others.
                let always_legal =
                    ["strip-mine L1 3", "strip-mine L3 3", "strip-mine L2 3", "strip-mine L5 3"];
                let steps = [named, &steps[0], &steps[1]].into_iter().chain(always_legal);
                steps.skip(file.seed as usize % 2).map(apply).collect()
            }
            Self::Explore => {
                let goal = pick(&["", "", "--target cpu", "--parallel"]);
                let goals = [goal].into_iter().chain((goal == "--target cpu").then_some(""));
                goals
                    .map(|goal| words(format!("--work 12 --contract {addressing} {goal}")))
                    .collect()
            }
            Self::Parallelize => {
                let algorithm = pick(&["pluto", "allen-kennedy", "darte-vivien", "feautrier"]);
                vec![words(format!("--algorithm {algorithm} {contract}"))]
            }
            Self::Tile => {
                let buffering = pick(&["", "--double-buffer"]);
                ["5,4", "5"][2 - file.rank..]
                    .iter()
                    .map(|sizes| words(format!("--sizes {sizes} {buffering}")))
                    .collect()
            }
            Self::Banks => {
                let strategy = pick(&["best", "locality", "layout-only"]);
                vec![words(format!(
                    "--bank-size fit --banks {} --strategy {strategy}",
                    pick(&["8", "32"])
                ))]
            }
        }
    }
}

/// What became of one command on one file.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// It wrote the file as it was.
    Unchanged,
    /// It wrote another file, which does the same.
    Agrees,
    /// It refused, for this reason.
    Refused(String),
    /// It is at fault.
    Wrong(Finding),
}

/// A fault of `highwater`.
#[derive(Clone, Debug)]
pub struct Finding {
    /// A few words, which faults of one kind share.
    pub kind: String,
    /// The commands that show it, and what they print.
    pub details: String,
}

/// Tries one binary on files.
pub struct Trial {
    binary: PathBuf,
    judge: Judge,
}

/// A file in a directory of its own, with what is known of it so far.
struct Hearing<'a> {
    trial: &'a Trial,
    file: &'a WholeFile,
    directory: &'a Path,
    original: Vec<(Build, Ending)>,
    /// For each text that has been judged, its fault.
    judged: HashMap<Vec<u8>, Option<Finding>>,
}

impl Trial {
    /// Builds the programs that run the files.
    pub fn new(binary: &Path) -> Result<Self> {
        let binary =
            binary.canonicalize().with_context(|| format!("cannot find {}", binary.display()))?;
        Ok(Self { binary, judge: Judge::new()? })
    }

    /// A verdict for each of `rewriters`. It is an error if `file` itself does not run cleanly.
    pub fn run(&self, file: &WholeFile, rewriters: &[Rewriter]) -> Result<Vec<Verdict>> {
        let directory = tempfile::tempdir()?;
        let directory = directory.path();
        std::fs::write(directory.join("old.c"), &file.text)?;
        let mut hearing =
            Hearing { trial: self, file, directory, original: Vec::new(), judged: HashMap::new() };
        rewriters.iter().map(|&rewriter| hearing.verdict(rewriter)).collect()
    }

    /// Whether `text` prints what `file` does, under the sanitizers.
    pub fn behaves_alike(&self, file: &WholeFile, text: &str) -> Result<bool> {
        let directory = tempfile::tempdir()?;
        let printed = |text: &str| -> Result<_> {
            std::fs::write(directory.path().join("file.c"), text)?;
            let run = self.judge.run(file, directory.path(), "file.c", Build::Sanitized)?;
            Ok(if let Run::Ended(ending) = run { Some(ending.printed) } else { None })
        };
        Ok(printed(&file.text)? == printed(text)?)
    }
}

impl Hearing<'_> {
    fn verdict(&mut self, rewriter: Rewriter) -> Result<Verdict> {
        let mut reason = String::new();
        for options in rewriter.attempts(self.file) {
            let start = [rewriter.name(), "old.c", "-o", "new.c"].map(String::from);
            let mut words = [&start[..], &self.file.flags, &options].concat();
            // Tiles take no streams, which the user tells of with a flag.
            if let Some(at) = words
                .iter()
                .position(|word| word == "--stream")
                .filter(|_| rewriter == Rewriter::Tile)
            {
                words.drain(at..at + 2);
            }
            let mut command = Command::new("sh");
            command.arg("-c").arg(format!("ulimit -t {MOST_SECONDS}; exec \"$@\"")).arg("sh");
            command.arg(&self.trial.binary).args(&words).current_dir(self.directory);
            let output = command.env("RAYON_NUM_THREADS", "1").env("CC", "gcc").output()?;
            let errors = String::from_utf8_lossy(&output.stderr);
            let finding = match output.status.code() {
                Some(2) if !errors.contains("internal error") => {
                    reason = first_error(&errors);
                    continue;
                }
                Some(0) => {
                    let text = std::fs::read(self.directory.join("new.c"))?;
                    std::fs::remove_file(self.directory.join("new.c"))?;
                    if text == self.file.text.as_bytes() {
                        return Ok(Verdict::Unchanged);
                    }
                    self.fault_of(text)?
                }
                Some(2) => Some(Finding { kind: first_error(&errors), details: errors.into() }),
                _ => Some(Finding {
                    kind: format!("it ends with {}", output.status),
                    details: errors.into(),
                }),
            };
            return Ok(finding.map_or(Verdict::Agrees, |Finding { kind, details }| {
                let quote = |word: &String| {
                    if word.contains(' ') { format!("'{word}'") } else { word.clone() }
                };
                let words: Vec<_> = words.iter().map(quote).collect();
                Verdict::Wrong(Finding {
                    kind,
                    details: format!("highwater {}\n{details}", words.join(" ")),
                })
            }));
        }
        Ok(Verdict::Refused(reason))
    }

    fn fault_of(&mut self, text: Vec<u8>) -> Result<Option<Finding>> {
        if let Some(known) = self.judged.get(&text) {
            return Ok(known.clone());
        }
        self.run_original()?;
        std::fs::write(self.directory.join("rewritten.c"), &text)?;
        let finding = self.compare(String::from_utf8_lossy(&text).contains("omp parallel"))?;
        self.judged.insert(text, finding.clone());
        Ok(finding)
    }

    fn run_original(&mut self) -> Result<()> {
        let count = 2 + usize::from(!self.file.overrides.is_empty());
        for &build in
            &[Build::Sanitized, Build::Optimised, Build::Overridden][self.original.len()..count]
        {
            match self.trial.judge.run(self.file, self.directory, "old.c", build)? {
                Run::Ended(ending) => self.original.push((build, ending)),
                Run::Rejected { complaints: errors } | Run::Failed { errors, .. } => {
                    bail!(
                        "file {} is itself invalid:\n{errors}\n{}",
                        self.file.seed,
                        self.file.text
                    )
                }
            }
        }
        Ok(())
    }

    /// The gravest fault of `rewritten.c`.
    fn compare(&self, is_parallel: bool) -> Result<Option<Finding>> {
        // An optimised frame may lack arrays that the source declares.
        let stack = self.original.iter().map(|(_, ending)| ending.stack_bytes).max().unwrap_or(0);
        let most_stack = if is_parallel { 2 * stack } else { stack } + STACK_ALLOWANCE;
        let mut lesser = None;
        for (build, old) in &self.original {
            let finding = |kind: String, text: &str| {
                let lines: Vec<_> = text.lines().take(12).collect();
                let flags = build.flags(self.file).join(" ");
                Some(Finding { kind, details: format!("gcc {flags} new.c\n{}", lines.join("\n")) })
            };
            let may_reject = *build == Build::Overridden;
            match self.trial.judge.run(self.file, self.directory, "rewritten.c", *build)? {
                Run::Rejected { .. } | Run::Failed { is_trap: true, .. } if may_reject => {}
                Run::Rejected { complaints } => {
                    let errors = complaints.lines().filter(|line| line.contains("error"));
                    let errors = errors.collect::<Vec<_>>().join("\n");
                    return Ok(finding(
                        format!("it does not compile: {}", first_error(&errors)),
                        &errors,
                    ));
                }
                Run::Failed { errors, .. } => {
                    return Ok(finding("it fails as it runs".into(), &errors));
                }
                Run::Ended(new) if new.printed != old.printed => {
                    let when =
                        ["", " at -O2 with unsigned char", " with other values of its macros"];
                    let text = format!("{:?} became {:?}", old.printed, new.printed);
                    return Ok(finding(
                        format!("it computes something else{}", when[*build as usize]),
                        &text,
                    ));
                }
                Run::Ended(new) if *build == Build::Optimised && new.stack_bytes > most_stack => {
                    lesser = finding(
                        "its stack grows".into(),
                        &format!("{stack} bytes became {}", new.stack_bytes),
                    );
                }
                Run::Ended(new) if *build == Build::Sanitized => {
                    let warning = new.warnings.difference(&old.warnings).next();
                    lesser = warning.and_then(|flag| finding(format!("it raises -W{flag}"), ""));
                }
                Run::Ended(_) => {}
            }
        }
        Ok(lesser)
    }
}

/// The first message after `error: `, without the names and numbers in it.
fn first_error(errors: &str) -> String {
    let line = errors.lines().find_map(|line| Some(line.split_once("error: ")?.1));
    let parts = line.unwrap_or(errors).split(['`', '\'']).step_by(2);
    let text = parts.collect::<Vec<_>>().join("_");
    text.chars().filter(|letter| !letter.is_ascii_digit()).take(110).collect()
}
