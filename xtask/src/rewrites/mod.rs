//! `cargo xtask rewrites COMMAND`: compile-and-compare at a scale that the tests have no time for.

mod commands;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use commands::{Command, Tally};
use highwater_model::Cause;
use highwater_testkit::{Family, Source, fixtures, generate};
use rayon::prelude::*;

use crate::corpus::Corpus;

/// Fixtures that declare more elements take too long under the sanitizers.
const MAX_ELEMENTS: u128 = 20_000_000;

#[derive(Args)]
pub struct Arguments {
    command: Command,
    /// The number of generated kernels.
    #[arg(long, default_value_t = 50)]
    seeds: u64,
    /// The seed of the first.
    #[arg(long, default_value_t = 0)]
    first_seed: u64,
    /// Leave the fixtures out.
    #[arg(long)]
    no_fixtures: bool,
    /// A folder of C files. Those that hold no kernel are passed over.
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Define a macro in the corpus.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
}

type Load = Box<dyn Fn() -> Result<Source> + Send + Sync>;

fn cases(arguments: &Arguments) -> Result<Vec<(String, u64, Load)>> {
    let mut cases: Vec<(String, u64, Load)> = Vec::new();
    for (fixture, seed) in fixtures::all()?.into_iter().zip(0..).filter(|_| !arguments.no_fixtures)
    {
        cases.push((fixture.name(), seed, Box::new(move || fixture.source())));
    }
    let corpus = arguments.corpus.as_deref().map(Corpus::find).transpose()?.unwrap_or_default();
    for (file, seed) in corpus.files.iter().cloned().zip(0..) {
        let directories = corpus
            .include_dirs(&file)
            .into_iter()
            .map(|own| ["-I".to_owned(), own.display().to_string()]);
        let flags: Vec<_> = directories
            .chain(arguments.defines.iter().map(|own| ["-D".to_owned(), own.clone()]))
            .flatten()
            .collect();
        cases.push((
            file.display().to_string(),
            seed,
            Box::new(move || Source::read(&file, &flags)),
        ));
    }
    for seed in arguments.first_seed..arguments.first_seed + arguments.seeds {
        let family = [Family::Affine, Family::Patterned, Family::Affine, Family::DataDependent]
            [seed as usize % 4];
        cases.push((
            format!("{}-{seed}", family.name()),
            seed,
            Box::new(move || Source::from_sample(&generate(family, seed))),
        ));
    }
    Ok(cases)
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let check = |(name, seed, load): (String, u64, Load)| {
        let (source, start) = (load().ok()?, Instant::now());
        let declared =
            source.kernel.each_variable().filter_map(|(id, _)| source.kernel.declared_elements(id));
        if declared.fold(0, u128::saturating_add) > MAX_ELEMENTS {
            return None;
        }
        let mut tally = Tally::default();
        let result = arguments.command.check(&source, seed, &mut tally).and_then(|()| {
            let internal = tally.refusals.iter().find(|refusal| refusal.cause == Cause::Internal);
            internal.map_or(Ok(()), |refusal| Err(refusal.clone().into()))
        });
        tally.refusals.iter().for_each(|refusal| eprintln!("{name} is refused: {refusal}"));
        if let Err(fault) = &result {
            eprintln!("{name} FAILS: {fault:#}\n{}", String::from_utf8_lossy(source.text()));
        }
        Some((tally, result.is_err(), start.elapsed(), name))
    };
    let results: Vec<_> =
        cases(arguments)?.into_par_iter().with_max_len(1).filter_map(check).collect();
    let compared: usize = results.iter().map(|own| own.0.compared).sum();
    let refused = results.iter().filter(|own| !own.0.refusals.is_empty()).count();
    let failed = results.iter().filter(|own| own.1).count();
    println!(
        "{} kernels, {compared} programs compared, {refused} kernels refused, {failed} failed",
        results.len()
    );
    if let Some((.., time, name)) = results.iter().max_by_key(|own| own.2) {
        println!("The slowest took {time:.1?}: {name}");
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
