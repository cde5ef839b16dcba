//! `cargo xtask validate`: runs every engine on many kernels, and looks for a disagreement.
//!
//! A [`Case`] gives a kernel, the engines' answers make it a [`Subject`], and each of the
//! [`CHECKS`] judges that. To add a check, add a function to that list.

mod banks;
mod cases;
mod checks;
mod report;
mod shrink;
mod subject;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cases::{Case, Loaded};
use checks::CHECKS;
use clap::Args;
use indicatif::ProgressBar;
use rayon::prelude::*;
use report::{Disagreement, Measurement, Report};
use subject::{Engines, Subject};

/// Later disagreements are listed, and not shrunk.
const MAX_SHRUNK: usize = 5;

#[derive(Args)]
pub struct Arguments {
    /// How many kernels to generate. Half of them are in the estimator's class.
    #[arg(long, value_name = "N", default_value_t = 1000)]
    seeds: u64,
    /// The seed of the first generated kernel.
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    first_seed: u64,
    /// Also check the C files under this folder. Those that hold no kernel are passed over.
    #[arg(long, value_name = "DIR")]
    corpus: Vec<PathBuf>,
    /// Search this folder for the headers of a corpus, before the corpus's own folders.
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro for the files of a corpus.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Leave the fixtures out.
    #[arg(long)]
    no_fixtures: bool,
    /// Print the report as JSON, and not as a table.
    #[arg(long)]
    json: bool,
    /// Where `report.json` and the shrunk kernels go [default: target/validate].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    run_with(arguments, &Engines::default())
}

fn run_with(arguments: &Arguments, engines: &Engines) -> Result<ExitCode> {
    let out = arguments.out.clone().unwrap_or_else(|| crate::in_workspace("target/validate"));
    std::fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let cases = cases::gather(arguments)?;
    let progress = ProgressBar::new(cases.len() as u64);
    let outcomes = cases.par_iter().with_max_len(1).map(|case| examine(case, engines));
    let outcomes: Vec<_> = outcomes.inspect(|_| progress.inc(1)).collect();
    progress.finish_and_clear();

    let (mut measurements, mut disagreements) = (Vec::new(), Vec::new());
    for (case, (measurement, found)) in cases.iter().zip(outcomes) {
        measurements.extend(measurement);
        for mut disagreement in found {
            if disagreements.len() < MAX_SHRUNK {
                disagreement.reproducer = shrink::reproduce(case, &disagreement, engines, &out)?;
            }
            disagreements.push(disagreement);
        }
    }
    let report = Report::new(&measurements, disagreements);
    let json = serde_json::to_string_pretty(&report)?;
    std::fs::write(out.join("report.json"), &json)?;
    println!("{}", if arguments.json { json } else { report.to_string() });
    Ok(if report.disagreements.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(case: &Case, engines: &Engines) -> (Option<Measurement>, Vec<Disagreement>) {
    match case.load() {
        Err(error) if !case.must_load() => {
            eprintln!("{} is passed over: {error:#}", case.name);
            (None, Vec::new())
        }
        loaded => {
            let (subject, found) = judge(&case.name, loaded, engines);
            (subject.map(|subject| Measurement::new(case, &subject)), found)
        }
    }
}

/// Runs the engines and the checks, each of which gives at most one disagreement.
fn judge(
    name: &str,
    loaded: Result<Loaded>,
    engines: &Engines,
) -> (Option<Subject>, Vec<Disagreement>) {
    let disagreement = |check: &'static str, faults: Vec<String>| {
        (!faults.is_empty()).then(|| Disagreement {
            case: name.into(),
            check,
            faults,
            reproducer: None,
        })
    };
    match loaded.map(|loaded| Subject::new(loaded, engines)) {
        Ok(subject) => {
            let found = CHECKS.iter().filter_map(|it| disagreement(it.name, (it.faults)(&subject)));
            let found = found.collect();
            (Some(subject), found)
        }
        Err(error) => (None, Vec::from_iter(disagreement("reading", vec![format!("{error:#}")]))),
    }
}

#[cfg(test)]
mod tests {
    use highwater_model::{Cause, Kernel, Precision, Refusal, Storage};

    use super::subject::Engine;
    use super::*;

    /// The exit code, and the shrunk kernels.
    fn validate(estimate: Engine) -> (ExitCode, Vec<String>) {
        validate_on(4, Vec::new(), estimate)
    }

    fn validate_on(seeds: u64, corpus: Vec<PathBuf>, estimate: Engine) -> (ExitCode, Vec<String>) {
        let out = tempfile::tempdir().unwrap();
        let arguments = Arguments {
            seeds,
            first_seed: 0,
            corpus,
            include_dirs: Vec::new(),
            defines: Vec::new(),
            no_fixtures: true,
            json: true,
            out: Some(out.path().into()),
        };
        let code = run_with(&arguments, &Engines { estimate, ..Engines::default() }).unwrap();
        let paths = std::fs::read_dir(out.path()).unwrap().map(|entry| entry.unwrap().path());
        let kernels = paths.filter(|path| path.extension().is_some_and(|it| it == "c"));
        (code, kernels.map(|path| std::fs::read_to_string(path).unwrap()).collect())
    }

    fn altered(kernel: &Kernel, change: fn(&mut u128, &mut Precision)) -> Result<Storage, Refusal> {
        let mut storage = highwater_estimate::analyze(kernel)?;
        let large = storage.variables.iter_mut().filter(|variable| variable.peak > 2);
        large.for_each(|variable| change(&mut variable.peak, &mut variable.precision));
        Ok(storage)
    }

    #[test]
    fn the_real_estimator_passes() {
        assert_eq!(validate(highwater_estimate::analyze), (ExitCode::SUCCESS, Vec::new()));
    }

    #[test]
    fn a_refusal_fails_only_if_it_is_an_internal_error() {
        let broken: Engine = |kernel| Err(Refusal::internal("a proof failed", kernel.span));
        assert_eq!(validate(broken).0, ExitCode::FAILURE);
        let limited: Engine = |kernel| Err(Refusal::new(Cause::Limit, "too long", kernel.span));
        assert_eq!(validate(limited).0, ExitCode::SUCCESS);
    }

    #[test]
    fn a_low_estimate_fails_and_is_shrunk() {
        let (code, kernels) = validate(|kernel| altered(kernel, |peak, _| *peak -= 1));
        assert_eq!(code, ExitCode::FAILURE);
        assert!(!kernels.is_empty());
        for text in kernels {
            assert!(text.contains("below") && text.lines().count() <= 30, "{text}");
        }
    }

    #[test]
    fn a_file_of_a_corpus_is_shrunk_to_what_fails() {
        let corpus = tempfile::tempdir().unwrap();
        let text = "void f(int kept[9], int other[1]) {
            other[0] = 1;
            for (int i = 0; i < 9; i++) kept[i] = i;
        }";
        std::fs::write(corpus.path().join("two arrays.c"), text).unwrap();
        let low: Engine = |kernel| altered(kernel, |peak, _| *peak -= 1);
        let (code, kernels) = validate_on(0, vec![corpus.path().into()], low);
        assert_eq!((code, kernels.len()), (ExitCode::FAILURE, 1));
        assert!(kernels[0].contains("kept[i] = i;") && !kernels[0].contains("other[0]"));
    }

    #[test]
    fn a_high_estimate_fails_only_if_it_is_called_exact() {
        assert_eq!(validate(|kernel| altered(kernel, |peak, _| *peak += 1)).0, ExitCode::FAILURE);
        let honest: Engine = |kernel| {
            altered(kernel, |peak, precision| {
                let reason = highwater_model::Diagnostic::new("padded", Default::default());
                (*peak, *precision) = (*peak + 1, Precision::UpperBound(reason));
            })
        };
        assert_eq!(validate(honest).0, ExitCode::SUCCESS);
    }
}
