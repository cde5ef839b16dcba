//! The kernels under `fixtures`, with the figures that each folder's `expected.json` lists.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use highwater_model::Kernel;
use serde::Deserialize;

use crate::Source;

/// A file, the flags that it is read with, and what is then expected.
#[derive(Clone, Debug, Deserialize)]
pub struct Fixture {
    /// The C file.
    pub file: PathBuf,
    /// Flags of the command line, each followed by its value.
    pub flags: Vec<String>,
    /// The total in elements.
    pub peak: u128,
    /// The peaks of some variables.
    pub variables: BTreeMap<String, u128>,
    /// For some arrays, the size under each mapping model.
    #[serde(default)]
    pub cells: BTreeMap<String, BTreeMap<String, u128>>,
}

/// The path of something under `fixtures`.
pub fn path(name: &str) -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    workspace.unwrap_or(Path::new("")).join("fixtures").join(name)
}

/// Every listed fixture, folder by folder.
pub fn all() -> Result<Vec<Fixture>> {
    let entries = std::fs::read_dir(path(""))?;
    let mut folders: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    folders.sort();
    let mut fixtures = Vec::new();
    for folder in folders {
        let list = folder.join("expected.json");
        if list.exists() {
            let listed: Vec<Fixture> = serde_json::from_str(&std::fs::read_to_string(&list)?)
                .with_context(|| format!("cannot read {}", list.display()))?;
            let located = |it: Fixture| Fixture { file: folder.join(it.file), ..it };
            fixtures.extend(listed.into_iter().map(located));
        }
    }
    Ok(fixtures)
}

impl Fixture {
    /// Its file's name, with its flags.
    pub fn name(&self) -> String {
        let file = self.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        [&[file], &self.flags[..]].concat().join(" ")
    }

    /// Its file, read with its flags.
    pub fn source(&self) -> Result<Source> {
        Source::read(&self.file, &self.flags)
    }

    /// Its model.
    pub fn kernel(&self) -> Result<Kernel> {
        Ok(self.source()?.kernel)
    }
}
