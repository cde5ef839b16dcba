//! Where the kernels come from: fixtures, folders of C, and the generator.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use highwater_model::Kernel;
use highwater_testkit::{Family, Sample, Source as Text, Truth, generate};

use super::Arguments;
use crate::corpus::Corpus;
use crate::fixtures::{self, Fixture};

/// The families take turns in this order.
const ROTATION: [Family; 6] = [
    Family::Patterned,
    Family::Affine,
    Family::Patterned,
    Family::Affine,
    Family::Patterned,
    Family::DataDependent,
];

/// One generated kernel in this many is read from its C, which costs a run of the preprocessor.
const READ_AS_C: u64 = 7;

pub struct Case {
    /// Its row in the report.
    pub group: String,
    pub name: String,
    pub source: Source,
}

pub enum Source {
    Fixture(Fixture),
    File(PathBuf, Vec<String>),
    Generated { family: Family, seed: u64, as_c: bool },
}

/// What is known of a kernel's peaks without any engine.
pub enum Known {
    Nothing,
    Listed(Fixture),
    Oracle(Truth),
}

pub struct Loaded {
    pub kernel: Kernel,
    pub known: Known,
    /// Its C file, if it was read from one.
    pub text: Option<Text>,
}

pub fn gather(arguments: &Arguments) -> Result<Vec<Case>> {
    let listed = if arguments.no_fixtures { Vec::new() } else { fixtures::all()? };
    let fixture = |it: Fixture| Case {
        group: "fixtures".into(),
        name: it.name(),
        source: Source::Fixture(it),
    };
    let mut cases: Vec<_> = listed.into_iter().map(fixture).collect();
    for dir in &arguments.corpus {
        let corpus = Corpus::find(dir)?;
        ensure!(!corpus.files.is_empty(), "{} holds no C file", dir.display());
        for file in &corpus.files {
            let dirs = [arguments.include_dirs.clone(), corpus.include_dirs(file)].concat();
            let dirs = dirs.iter().flat_map(|dir| ["-I".to_owned(), dir.display().to_string()]);
            let defines = arguments.defines.iter().flat_map(|it| ["-D".to_owned(), it.clone()]);
            let flags = dirs.chain(defines).collect();
            let (group, name) = (dir.display().to_string(), file.display().to_string());
            cases.push(Case { group, name, source: Source::File(file.clone(), flags) });
        }
    }
    for seed in (arguments.first_seed..u64::MAX).take(arguments.seeds.try_into()?) {
        let family = ROTATION[(seed % ROTATION.len() as u64) as usize];
        let source = Source::Generated { family, seed, as_c: seed.is_multiple_of(READ_AS_C) };
        cases.push(Case {
            group: family.name().into(),
            name: format!("{}-{seed}", family.name()),
            source,
        });
    }
    Ok(cases)
}

impl Case {
    /// Whether it is a fault if [`Self::load`] fails.
    pub fn must_load(&self) -> bool {
        !matches!(self.source, Source::File(..))
    }

    pub fn load(&self) -> Result<Loaded> {
        Ok(match &self.source {
            Source::Fixture(it) => Loaded::read(it.source()?, Known::Listed(it.clone())),
            Source::File(path, flags) => Loaded::read(Text::read(path, flags)?, Known::Nothing),
            &Source::Generated { family, seed, as_c } => {
                load_sample(&generate(family, seed), as_c)?
            }
        })
    }
}

impl Loaded {
    fn read(text: Text, known: Known) -> Self {
        Self { kernel: text.kernel.clone(), known, text: Some(text) }
    }
}

/// The model of `sample`, through the front end if `as_c`.
pub fn load_sample(sample: &Sample, as_c: bool) -> Result<Loaded> {
    let known = Known::Oracle(sample.truth());
    Ok(match as_c {
        true => Loaded::read(Text::from_sample(sample)?, known),
        false => Loaded { kernel: sample.kernel()?, known, text: None },
    })
}
