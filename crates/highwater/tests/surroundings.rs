//! Kernels whose files hold what a rewrite must respect: names, aliases, storage, types and
//! pragmas. Each row of `fixtures/surroundings/cases.json` is a command and what must hold of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Case {
    file: String,
    /// The other files of its program.
    more: Vec<String>,
    run: Vec<String>,
    /// `$CC` for the command.
    compiler: Option<String>,
    /// Flags for building both versions.
    cc: Vec<String>,
    /// Both versions print the same from their own `main`.
    same: bool,
    /// `compare` finds no difference.
    agrees: bool,
    or_refused: bool,
    /// The command is refused with these words.
    refused: Option<String>,
    warns: Option<String>,
    silent: bool,
    keeps: Vec<String>,
    lacks: Vec<String>,
    /// The output compiles under each of these lists of flags.
    compiles: Vec<Vec<String>>,
    /// Values of the JSON result. In a path, a name stands for the item of a list that has it.
    equal: BTreeMap<String, Value>,
    at_most: BTreeMap<String, u64>,
}

fn highwater() -> Command {
    Command::new(env!("CARGO_BIN_EXE_highwater"))
}

fn succeeded(command: &mut Command) -> Result<Output, String> {
    let output = command.output().unwrap();
    let said = [&output.stdout[..], &output.stderr].concat();
    require(output.status.success(), || {
        format!("{command:?}: {}", String::from_utf8_lossy(&said))
    })?;
    Ok(output)
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

fn printed_by(file: &Path, flags: &[String], program: &Path) -> Result<Vec<u8>, String> {
    succeeded(Command::new("cc").args(["-O1", "-w"]).args(flags).arg(file).arg("-o").arg(program))?;
    Ok(succeeded(
        Command::new(program).env("OMP_NUM_THREADS", "3").env("OMP_WAIT_POLICY", "passive"),
    )?
    .stdout)
}

fn value_at<'v>(result: &'v Value, path: &str) -> Option<&'v Value> {
    path.split('/').skip(1).try_fold(result, |value, key| match value.as_array() {
        Some(items) => items.iter().find(|item| item["name"] == key),
        None => value.get(key),
    })
}

fn check(case: &Case) -> Result<(), String> {
    let (file, scratch) =
        (fixtures::path("surroundings").join(&case.file), tempfile::tempdir().unwrap());
    let (out, program) = (scratch.path().join("out.c"), scratch.path().join("program"));
    let mut command = highwater();
    let in_folder = |name: &String| fixtures::path("surroundings").join(name).display().to_string();
    let more: Vec<_> = case.more.iter().map(in_folder).collect();
    command.args(&case.run).arg(&file).args(&more).args(["--format", "json"]);
    command.envs(case.compiler.iter().map(|compiler| ("CC", compiler)));
    if case.run[0] != "analyze" {
        command.arg("-o").arg(&out);
    }
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.code() == Some(2) && (case.or_refused || case.refused.is_some()) {
        let is_clear = said.contains(case.refused.as_deref().unwrap_or(&case.file))
            && !said.contains("internal");
        return require(is_clear && !out.exists(), || said.to_string());
    }
    require(output.status.success() && case.refused.is_none(), || {
        format!("{}: {said}", output.status)
    })?;
    let is_warned = case.warns.as_ref().is_none_or(|words| said.contains(words));
    require(is_warned && (!case.silent || said.is_empty()), || format!("it says: {said}"))?;
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (path, wanted) in &case.equal {
        let found = value_at(&result, path);
        require(found == Some(wanted), || format!("{path} is {found:?}"))?;
    }
    for (path, &most) in &case.at_most {
        let found = value_at(&result, path).and_then(Value::as_u64);
        require(found.is_some_and(|found| found <= most), || format!("{path} is {found:?}"))?;
    }
    let text = std::fs::read_to_string(&out).unwrap_or_default();
    let has = |words: &String| text.contains(words);
    require(case.keeps.iter().all(has) && !case.lacks.iter().any(has), || text.clone())?;
    for flags in &case.compiles {
        succeeded(Command::new("cc").arg("-fsyntax-only").args(flags).arg(&out))?;
    }
    if case.same {
        let headers = format!("-I{}", file.parent().unwrap().display());
        let flags = [&case.cc[..], &more, &[headers]].concat();
        let [old, new] = [&file, &out].map(|version| printed_by(version, &flags, &program));
        require(old? == new?, || format!("it prints something else:\n{text}"))?;
    }
    if case.agrees {
        let function = case.run.windows(2).filter(|pair| pair[0] == "--function").flatten();
        let flags = case.cc.iter().map(|flag| format!("--cc-flag={flag}"));
        succeeded(highwater().arg("compare").args([&file, &out]).args(function).args(flags))?;
    }
    Ok(())
}

#[test]
fn each_rewrite_respects_the_file_around_its_kernel() {
    let list = std::fs::read(fixtures::path("surroundings/cases.json")).unwrap();
    let cases: Vec<Case> = serde_json::from_slice(&list).unwrap();
    let fault = |case: &Case| Some(format!("{} {:?}: {}", case.file, case.run, check(case).err()?));
    let faults: Vec<_> = cases.par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
