//! Compile-and-compare: the check on all emitted C.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use anyhow::{Context, Result, bail, ensure};
use highwater_compare::{Comparison, Outcome, Settings, Version, Workshop};
use highwater_emit::Original;
use highwater_frontend::Options;
use highwater_model::Kernel;
use tempfile::TempDir;

use crate::Sample;

/// A C file and its kernel.
pub struct Source {
    /// The model.
    pub kernel: Kernel,
    text: Vec<u8>,
    path: PathBuf,
    options: Options,
    scratch: TempDir,
    workshop: OnceLock<Arc<Workshop>>,
}

/// The workshop of all sources that are alive, which builds the driver once for them.
static WORKSHOP: Mutex<Weak<Workshop>> = Mutex::new(Weak::new());

/// How closely a rewritten kernel is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    /// Its outputs are compared.
    Outputs,
    /// The same on several OpenMP threads.
    Threads,
    /// The same under the address and undefined-behaviour sanitizers.
    Sanitized,
    /// The same. Its file must also raise no new kind of warning, and be readable.
    Full,
}

impl Source {
    /// Reads `path` under `flags` of the command line, each followed by its value.
    pub fn read(path: &Path, flags: &[impl AsRef<str>]) -> Result<Self> {
        Self::read_in(tempfile::tempdir()?, path, flags)
    }

    /// Reads a file that holds `text`.
    pub fn from_text(text: &str, flags: &[impl AsRef<str>]) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join("kernel.c");
        std::fs::write(&path, text)?;
        Self::read_in(scratch, &path, flags)
    }

    /// Reads a generated kernel from its C text.
    pub fn from_sample(sample: &Sample) -> Result<Self> {
        let roles = [("--temp", sample.temporaries()), ("--stream", sample.streams())];
        let roles = roles.into_iter().filter(|(_, names)| !names.is_empty());
        let flags: Vec<_> =
            roles.flat_map(|(flag, names)| [flag.to_owned(), names.join(",")]).collect();
        Self::from_text(&sample.to_c(), &flags)
    }

    fn read_in(scratch: TempDir, path: &Path, flags: &[impl AsRef<str>]) -> Result<Self> {
        let mut options = Options::default();
        for pair in flags.chunks(2) {
            let [flag, value] = pair else { bail!("a flag has no value") };
            let (flag, value) = (flag.as_ref(), value.as_ref());
            let names = value.split(',').map(String::from);
            match (flag, value.split_once('=')) {
                ("-D", _) => options.defines.push(value.into()),
                ("-I", _) => options.include_dirs.push(value.into()),
                ("--function", _) => options.function = Some(value.into()),
                ("--param", Some((name, size))) => {
                    options.params.push((name.into(), size.parse()?))
                }
                ("--temp", _) => options.temporaries.extend(names),
                ("--stream", _) => options.streams.extend(names),
                ("--symbolic", _) => options.symbolic.extend(names),
                _ => bail!("`{flag} {value}` is not a flag that selects a kernel"),
            }
        }
        let kernel = highwater_frontend::read(path, &options)?.kernel;
        options.include_dirs.extend(path.parent().map(Path::to_owned));
        Ok(Self {
            kernel,
            text: std::fs::read(path)?,
            path: path.into(),
            options,
            scratch,
            workshop: OnceLock::new(),
        })
    }

    /// The bytes of the file.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    fn original(&self) -> Original<'_> {
        Original { source: &self.text, kernel: &self.kernel }
    }

    /// The whole file, with `rewritten` as its kernel.
    pub fn rewritten_text(&self, rewritten: &Kernel) -> Result<String> {
        let text = highwater_emit::rewrite_file(self.original(), rewritten)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// The kernel that is read back from [`Self::rewritten_text`].
    pub fn reread(&self, rewritten: &Kernel) -> Result<Kernel> {
        let path = self.write("rewritten", self.rewritten_text(rewritten)?.as_bytes())?;
        let mut options = self.options.clone();
        options.function = Some(self.kernel.name.clone());
        options.temporaries.clear();
        Ok(highwater_frontend::read(&path, &options)?.kernel)
    }

    /// Fails, with the emitted C, unless `rewritten` computes what the file's own text does.
    pub fn compare(&self, rewritten: &Kernel, scrutiny: Scrutiny) -> Result<()> {
        let text = self.rewritten_text(rewritten)?;
        self.check(rewritten, &text, scrutiny).with_context(|| format!("in this output:\n{text}"))
    }

    /// Fails unless `tiled` computes the same, and transfers just so many elements in a call, both
    /// when each transfer completes at once and when it completes only as the kernel waits. The
    /// stack is not compared, since the hooks use some.
    pub fn check_transfers(
        &self,
        tiled: &Kernel,
        flags: &[&str],
        [loads, stores]: [u128; 2],
    ) -> Result<()> {
        let hooks = self.write("hooks", include_bytes!("deferred.h"))?.display().to_string();
        let totals = format!("-DHIGHWATER_TOTALS={loads},{stores}");
        let text = self.rewritten_text(tiled)?;
        for moment in ["-DEARLIEST", "-DLATEST"] {
            self.agree(
                text.as_bytes(),
                &[&["-include", &hooks, moment, &totals], flags].concat(),
                Some(1 << 30),
            )
            .with_context(|| format!("in this output:\n{text}"))?;
        }
        Ok(())
    }

    /// What `highwater compare` finds between this file and `text`, in `workshop`.
    pub fn outcome(&self, text: &[u8], settings: Settings, workshop: &Workshop) -> Result<Outcome> {
        let reached = highwater_replay::reach(&self.kernel)?;
        let [old, new] = [&self.text, text].map(|text| Version::new(&self.path, text));
        let comparison = Comparison::with_settings(&self.kernel, &reached, old, new, settings)?;
        Ok(workshop.run(&comparison, &|_| self.compiler())?)
    }

    /// Fails unless `text` is found identical, when both are built with more `flags`.
    fn agree(&self, text: &[u8], flags: &[&str], stack_allowance: Option<u64>) -> Result<()> {
        let mut settings = Settings::default();
        (settings.watches_region, settings.trials) = (true, Some(2));
        settings.stack_allowance = stack_allowance;
        match self.outcome(
            text,
            settings,
            &self.workshop()?.with_flags(["-O0"]).with_flags(flags),
        )? {
            Outcome::Identical(_) => Ok(()),
            Outcome::Different(found) => bail!("FAILED: {}\n{}", found.message, found.errors),
        }
    }

    fn workshop(&self) -> Result<Workshop> {
        let mut shared = WORKSHOP.lock().unwrap_or_else(PoisonError::into_inner);
        let workshop = shared.upgrade().map_or_else(|| Workshop::new().map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&workshop);
        Ok(Workshop::clone(self.workshop.get_or_init(|| workshop)))
    }

    fn check(&self, rewritten: &Kernel, text: &str, scrutiny: Scrutiny) -> Result<()> {
        let flags: &[&str] = match scrutiny {
            Scrutiny::Outputs => &[],
            Scrutiny::Threads => &["-fopenmp"],
            Scrutiny::Sanitized | Scrutiny::Full => {
                &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
            }
        };
        self.agree(text.as_bytes(), flags, None)?;
        if scrutiny == Scrutiny::Full {
            let new = self.warnings(&self.write("rewritten", text.as_bytes())?)?;
            ensure!(
                new.is_empty() || new.is_subset(&self.warnings(&self.path)?),
                "new warnings: {new:?}"
            );
            self.reread(rewritten).context("the output cannot be read")?;
        }
        Ok(())
    }

    fn write(&self, stem: &str, text: &[u8]) -> Result<PathBuf> {
        let path = self.scratch.path().join(stem).with_extension("c");
        std::fs::write(&path, text)?;
        Ok(path)
    }

    fn compiler(&self) -> Command {
        let mut command = Command::new("cc");
        command.args(self.options.defines.iter().map(|define| format!("-D{define}")));
        for directory in &self.options.include_dirs {
            command.arg("-I").arg(directory);
        }
        command
    }

    /// The flags of the warnings that `file` raises.
    fn warnings(&self, file: &Path) -> Result<BTreeSet<String>> {
        let report = succeed(
            self.compiler().arg(file).args(["-Wall", "-Wextra", "-fopenmp", "-S", "-o", "-"]),
        )?;
        let flags = report.lines().filter_map(|line| line.rsplit_once("[-W"));
        Ok(flags.map(|(_, flag)| flag.trim_end_matches(']').to_owned()).collect())
    }
}

/// Runs `command`, and returns what it wrote to stderr.
fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{command:?} ended with {}:\n{stderr}{stdout}", output.status);
    Ok(stderr.into_owned())
}
