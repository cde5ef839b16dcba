//! The C files under a folder, and where their headers are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Corpus {
    /// In order of their paths.
    pub files: Vec<PathBuf>,
    header_dirs: BTreeSet<PathBuf>,
}

impl Corpus {
    pub fn find(dir: &Path) -> Result<Self> {
        let mut corpus = Self::default();
        corpus.add(dir).with_context(|| format!("cannot read {}", dir.display()))?;
        corpus.files.sort();
        Ok(corpus)
    }

    fn add(&mut self, dir: &Path) -> Result<()> {
        for entry in std::fs::read_dir(dir)? {
            let entry = entry?;
            let path = entry.path();
            match path.extension().and_then(|extension| extension.to_str()) {
                _ if entry.file_type()?.is_dir() => self.add(&path)?,
                Some("c") => self.files.push(path),
                Some("h") => _ = self.header_dirs.insert(dir.to_owned()),
                _ => {}
            }
        }
        Ok(())
    }

    /// The file's own folder, then every folder that holds a header.
    pub fn include_dirs(&self, file: &Path) -> Vec<PathBuf> {
        file.parent()
            .map(Path::to_owned)
            .into_iter()
            .chain(self.header_dirs.iter().cloned())
            .collect()
    }
}
