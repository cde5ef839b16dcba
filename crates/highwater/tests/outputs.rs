//! No output replaces an input or another output, and a refusal changes no file.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use highwater_testkit::fixtures;
use tempfile::TempDir;

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let kernel = fs::read_to_string(fixtures::path("compare/clamps.c")).unwrap();
    let database = r#"[{"directory": ".", "file": "a.c", "command": "cc -c a.c"}]"#;
    for (name, text) in [
        ("a.c", &*format!("#include \"sizes.h\"\n{kernel}")),
        ("sizes.h", "#define N 1\n"),
        ("other.c", "int other;\n"),
        ("memory.toml", "banks = 8\n"),
        ("compile_commands.json", database),
    ] {
        fs::write(at(name), text).unwrap();
    }
    fs::hard_link(at("a.c"), at("hard.svg")).unwrap();
    for (target, link) in
        [("a.c", "soft.c"), ("other.c", "other.csv"), ("new.c", "dangling.c"), (".", "here")]
    {
        symlink(target, at(link)).unwrap();
    }
    folder
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

fn command(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
    command.current_dir(folder).args(words.split(' '));
    command
}

#[test]
fn a_clash_is_refused_however_it_is_spelt() {
    let folder = project();
    let before = contents(folder.path());
    for words in [
        "contract a.c -o a.c",
        "contract a.c --testbench ./a.c",
        "contract a.c -o soft.c",
        "contract soft.c -o here/a.c",
        "contract a.c -o sizes.h",
        "contract a.c -p . -o compile_commands.json",
        "contract a.c -o new.c --testbench ./new.c",
        "contract a.c -o dangling.c --testbench here/new.c",
        "transform a.c --apply reverse\tL1 -o hard.svg",
        "analyze a.c --trace hard.svg",
        "analyze a.c --trace other.csv",
        "tile a.c --budget 256 --plot new.svg -o new.svg",
        "banks a.c --timeline a.c",
        "banks a.c --timeline other.c",
        "banks a.c --timeline new.svg -o a.c",
        "banks a.c --memory memory.toml -o memory.toml",
        "report a.c -o other.c",
    ] {
        let output = command(folder.path(), words).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && complaint.contains("cannot write"),
            "{words}: {complaint}"
        );
        assert!(contents(folder.path()) == before && output.stdout.is_empty(), "{words}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_printed_leaves_the_output_as_it_was() {
    let folder = project();
    let before = contents(folder.path());
    let full = fs::File::create("/dev/full").unwrap();
    let output = command(folder.path(), "contract a.c -o other.c").stdout(full).output().unwrap();
    assert!(output.status.code() == Some(2) && contents(folder.path()) == before);
}

#[test]
fn a_link_is_written_through() {
    let folder = project();
    assert!(
        command(folder.path(), "contract a.c -o dangling.c").output().unwrap().status.success()
    );
    assert!(folder.path().join("dangling.c").is_symlink() && folder.path().join("new.c").is_file());
}
