//! The kernels under `fixtures`, with the peaks that each folder's `expected.json` lists.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use highwater_frontend::Options;
use highwater_model::Kernel;
use serde::Deserialize;

#[derive(Clone, Deserialize)]
pub struct Fixture {
    pub file: PathBuf,
    pub flags: Vec<String>,
    pub peak: u128,
    pub variables: BTreeMap<String, u128>,
}

/// Every listed fixture, folder by folder.
pub fn all() -> Result<Vec<Fixture>> {
    let entries = std::fs::read_dir(crate::in_workspace("fixtures"))?;
    let mut folders: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    folders.sort();
    let mut fixtures = Vec::new();
    for folder in folders {
        let list = folder.join("expected.json");
        if list.exists() {
            let listed: Vec<Fixture> = serde_json::from_str(&std::fs::read_to_string(&list)?)
                .with_context(|| format!("cannot read {}", list.display()))?;
            fixtures
                .extend(listed.into_iter().map(|it| Fixture { file: folder.join(it.file), ..it }));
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

    pub fn kernel(&self) -> Result<Kernel> {
        let mut options = Options::default();
        for pair in self.flags.chunks(2) {
            let [flag, value] = pair else { bail!("the flag {pair:?} has no value") };
            let names = value.split(',').map(String::from);
            match (flag.as_str(), value.split_once('=')) {
                ("-D", _) => options.defines.push(value.clone()),
                ("--function", _) => options.function = Some(value.clone()),
                ("--param", Some((name, size))) => {
                    options.params.push((name.into(), size.parse()?))
                }
                ("--temp", _) => options.temporaries.extend(names),
                ("--stream", _) => options.streams.extend(names),
                _ => bail!("`{flag} {value}` is not a flag of a fixture"),
            }
        }
        Ok(highwater_frontend::read(&self.file, &options)?.kernel)
    }
}
