//! gcc builds and runs a file. Nothing here knows what a kernel is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::WholeFile;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    Sanitized,
    Optimised,
    /// With other values for the file's macros. A rewrite may reject those.
    Overridden,
}

const SANITIZERS: [&str; 2] = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

impl Build {
    /// All that it tells the compiler about `file`.
    pub fn flags(self, file: &WholeFile) -> Vec<&str> {
        let own = match self {
            // The address sanitizer finds what these three would, at half the time to compile.
            Self::Sanitized => [
                &SANITIZERS[..],
                &["-fno-sanitize=null,pointer-overflow,object-size", "-Wall", "-Wextra"],
            ]
            .concat(),
            Self::Optimised => vec!["-O2", "-funsigned-char", "-fno-inline"],
            Self::Overridden => file.overrides.iter().map(String::as_str).collect(),
        };
        [file.dialect, &["-fopenmp"], &own].concat()
    }
}

/// How one build of one file went.
pub enum Run {
    Rejected { complaints: String },
    Failed { errors: String, is_trap: bool },
    Ended(Ending),
}

pub struct Ending {
    pub printed: String,
    /// The flags of the warnings that the compiler gave.
    pub warnings: BTreeSet<String>,
    /// The sum of the frames of all functions.
    pub stack_bytes: u64,
}

pub struct Judge {
    hosts: TempDir,
}

impl Judge {
    pub fn new() -> Result<Self> {
        let judge = Self { hosts: tempfile::tempdir()? };
        let source = judge.hosts.path().join("host.c");
        std::fs::write(&source, include_str!("host.c"))?;
        for (build, flags) in [(Build::Sanitized, &SANITIZERS[..]), (Build::Optimised, &[])] {
            let mut command = Command::new("gcc");
            command.args(["-Wl,--no-as-needed", "-fopenmp"]).args(flags).arg(&source);
            let output = command.args(["-ldl", "-lm", "-o"]).arg(judge.host(build)).output();
            let output = output.context("cannot run gcc")?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(judge)
    }

    fn host(&self, build: Build) -> PathBuf {
        self.hosts.path().join(if build == Build::Sanitized { "sanitized" } else { "plain" })
    }

    /// Builds and runs `name` in `directory`, which is `file` or a rewrite of it.
    pub fn run(&self, file: &WholeFile, directory: &Path, name: &str, build: Build) -> Result<Run> {
        let mut compiler = Command::new("gcc");
        compiler.current_dir(directory).env("LC_ALL", "C").args(build.flags(file));
        compiler.args([
            "-pipe",
            "-fPIC",
            "-shared",
            "-nostdlib",
            "-fno-use-linker-plugin",
            "-Wl,-Bsymbolic",
        ]);
        compiler.args([
            "-fstack-usage",
            "-dumpdir",
            "./",
            "-dumpbase",
            "frames",
            name,
            "-o",
            "built.so",
        ]);
        let compiled = compiler.output().context("cannot run gcc")?;
        let complaints = String::from_utf8_lossy(&compiled.stderr).into_owned();
        if !compiled.status.success() {
            return Ok(Run::Rejected { complaints });
        }
        let mut host = Command::new(self.host(build));
        host.arg(directory.join("built.so")).env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0");
        let ran = host.env("OMP_NUM_THREADS", "3").env("OMP_WAIT_POLICY", "passive").output()?;
        if !ran.status.success() {
            let errors = format!("{}{}", String::from_utf8_lossy(&ran.stderr), ran.status);
            let is_trap =
                ["SIGILL", "SIGTRAP", "SIGABRT"].iter().any(|signal| errors.contains(signal));
            return Ok(Run::Failed { errors, is_trap });
        }
        let warnings =
            complaints.lines().filter_map(|line| line.rsplit_once("[-W")?.1.strip_suffix(']'));
        let frames =
            std::fs::read_to_string(directory.join("frames.su")).context("gcc lists no frames")?;
        Ok(Run::Ended(Ending {
            printed: String::from_utf8_lossy(&ran.stdout).into_owned(),
            warnings: warnings.map(String::from).collect(),
            stack_bytes: frames
                .lines()
                .filter_map(|line| line.split('\t').nth(1)?.parse::<u64>().ok())
                .sum(),
        }))
    }
}
