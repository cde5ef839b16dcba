//! `cargo xtask released`: checks that what was written against a release still works.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Args;
use highwater_testkit::released;
use serde_json::Value;

use crate::binary::Binary;
use crate::in_workspace;

/// The commit of the last release.
const RELEASE: &str = "e845984";

/// A crate that now only re-exports, and those that define its items. cargo-semver-checks does not
/// look across crates, so each of those is checked against its share of the old interface.
const GATHERED: (&str, [&str; 3]) =
    ("highwater_transform", ["highwater_reorder", "highwater_search", "highwater_measure"]);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    binary: Binary,
    /// Leave out cargo-semver-checks, which takes some minutes.
    #[arg(long)]
    only_files: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let faults = released::faults(&arguments.binary.path()?)?;
    faults.iter().for_each(|fault| println!("{fault}"));
    println!("Stored files and results: {} faults", faults.len());
    let is_kept = faults.is_empty() && (arguments.only_files || interfaces_are_kept()?);
    Ok(if is_kept { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Compares rustdoc's JSON of each released library with that of today's.
fn interfaces_are_kept() -> Result<bool> {
    let work = in_workspace("target/released");
    let (old, archive) = (work.join(RELEASE), work.join("release.tar"));
    if !old.exists() {
        std::fs::create_dir_all(&old)?;
        succeed(Command::new("git").args(["archive", RELEASE, "-o"]).arg(&archive))?;
        succeed(Command::new("tar").arg("xf").arg(&archive).arg("-C").arg(&old))?;
    }
    let (old_docs, new_docs) = (work.join("old"), work.join("new"));
    if !old_docs.exists() {
        document(&old, &work, &old_docs)?;
    }
    document(&in_workspace(""), &work, &new_docs)?;
    let mut is_kept = true;
    for library in published_libraries(&old)?.iter().map(|name| name.replace('-', "_")) {
        let json = |folder: &Path, name: &str| folder.join(format!("{name}.json"));
        if library != GATHERED.0 {
            is_kept &= is_compatible(&json(&old_docs, &library), &json(&new_docs, &library))?;
            continue;
        }
        let text = std::fs::read_to_string(json(&old_docs, &library))?;
        let mut missing = root_items(&serde_json::from_str(&text)?);
        for part in GATHERED.1 {
            let defined =
                root_items(&serde_json::from_slice(&std::fs::read(json(&new_docs, part))?)?);
            let share: Vec<_> =
                missing.extract_if(|name, _| defined.contains_key(name)).map(|it| it.1).collect();
            let mut baseline: Value = serde_json::from_str(&text.replace(&library, part))?;
            let root = baseline["root"].to_string();
            baseline["index"][root]["inner"]["module"]["items"] = share.into();
            std::fs::write(json(&work, part), baseline.to_string())?;
            is_kept &= is_compatible(&json(&work, part), &json(&new_docs, part))?;
        }
        ensure!(missing.is_empty(), "{library} has lost {:?}", missing.keys());
    }
    Ok(is_kept)
}

fn is_compatible(old: &Path, new: &Path) -> Result<bool> {
    let mut check = Command::new("cargo");
    check.args(["semver-checks", "--release-type", "minor", "--baseline-rustdoc"]).arg(old);
    let status = check.arg("--current-rustdoc").arg(new).status();
    Ok(status.context("cannot run cargo-semver-checks")?.success())
}

/// The public names at the root of a crate, with rustdoc's identifiers.
fn root_items(documents: &Value) -> HashMap<String, Value> {
    let item = |id: &Value| &documents["index"][id.to_string()];
    let ids = item(&documents["root"])["inner"]["module"]["items"].as_array().into_iter().flatten();
    let named = |id: &Value| {
        let name = item(id)["name"].as_str().or(item(id)["inner"]["use"]["name"].as_str())?;
        (item(id)["visibility"] == "public").then(|| (name.to_owned(), id.clone()))
    };
    ids.filter_map(named).collect()
}

fn published_libraries(root: &Path) -> Result<Vec<String>> {
    let mut cargo = Command::new("cargo");
    let output =
        cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(root).output()?;
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let is_published = |package: &&Value| {
        let mut targets = package["targets"].as_array().into_iter().flatten();
        package["publish"].is_null() && targets.any(|target| target["kind"][0] == "lib")
    };
    let packages = metadata["packages"].as_array().into_iter().flatten().filter(is_published);
    Ok(packages.filter_map(|package| Some(package["name"].as_str()?.to_owned())).collect())
}

/// Both trees share one target directory, so that isl is built once.
fn document(root: &Path, work: &Path, documents: &Path) -> Result<()> {
    let libraries = published_libraries(root)?;
    let mut cargo = Command::new("cargo");
    cargo.args(["doc", "--no-deps", "--lib", "--target-dir"]).arg(work.join("target"));
    cargo.args(libraries.iter().flat_map(|library| ["-p", library])).current_dir(root);
    cargo.env("RUSTC_BOOTSTRAP", "1").env("CONFIG_SITE", in_workspace(".cargo/isl.site"));
    let flags = "-Zunstable-options --output-format=json --document-private-items --document-hidden-items --cap-lints=allow";
    succeed(cargo.env("RUSTDOCFLAGS", flags))?;
    if documents.exists() {
        std::fs::remove_dir_all(documents)?;
    }
    Ok(std::fs::rename(work.join("target/doc"), documents)?)
}

fn succeed(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} has failed");
    Ok(())
}
