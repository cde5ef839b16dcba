//! `compare` and `--testbench`, as a user runs them.

use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;
use serde_json::Value;
use tempfile::TempDir;

/// A folder that holds the fixture as `a.c`.
fn folder(fixture: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(fixtures::path(fixture), folder.path().join("a.c")).unwrap();
    folder
}

fn run(folder: &Path, words: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
    command.current_dir(folder).args(words.split(' ')).output().unwrap()
}

/// Changes the last `from` in a file.
fn edit(path: &Path, from: &str, to: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    let (before, after) =
        text.rsplit_once(from).unwrap_or_else(|| panic!("{from} is not in {text}"));
    std::fs::write(path, [before, to, after].concat()).unwrap();
}

fn bench(folder: &Path) -> (Option<i32>, String) {
    assert!(Command::new("cc").current_dir(folder).arg("tb.c").status().unwrap().success());
    let output = Command::new(folder.join("a.out")).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_rewrite_passes_both_checks_and_a_fault_in_it_fails_both() {
    for (fixture, command, from, to, place) in [
        ("clamps", "contract", "in[i] < 0 ? 0 : in[i] > 255 ? 255 : in[i]", "in[i]", "out["),
        ("clamps", "contract", "x[i] < 0 ? 0 : x[i]", "x[i]", "y["),
        ("extern_table", "contract", "h[i & 3]", "h[i & 1]", "out[2]"),
        ("small_table", "explore --contract", "? 255 : 0", "? 0 : 0", "out["),
    ] {
        let folder = folder(&format!("compare/{fixture}.c"));
        let folder = folder.path();
        assert!(run(folder, &format!("{command} a.c -o b.c --testbench tb.c")).status.success());
        let same = run(folder, "compare a.c b.c --trials 2");
        assert!(same.status.success() && same.stderr.is_empty(), "{same:?}");
        assert_eq!(bench(folder).0, Some(0));

        ["b.c", "tb.c"].iter().for_each(|name| edit(&folder.join(name), from, to));
        let output = run(folder, "compare a.c b.c --format json");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &report["identical"]), (Some(1), &Value::Bool(false)));
        assert!(report["difference"]["place"].as_str().unwrap().starts_with(place), "{report}");
        let (status, printed) = bench(folder);
        assert!(status == Some(1) && printed.starts_with(&format!("FAILED: {place}")), "{printed}");
    }
}

#[test]
fn flags_reach_the_compiler_and_a_broken_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("a.c"), "int f(int x) { char c = x; return c + N; }").unwrap();
    std::fs::write(folder.join("b.c"), "int f(int x) { return (signed char)x + 1; }").unwrap();
    std::fs::write(folder.join("c.c"), "int f(int x) { return }").unwrap();
    for (words, status) in [
        ("b.c -DN=1 --cc-flag -fsigned-char", 0),
        ("b.c -DN=1 --cc-flag -funsigned-char", 1),
        ("b.c -DN=1 -Dbits=8 -Dstride=2 --cc-flag -fsigned-char", 0),
        ("c.c -DN=1", 2),
        ("none.c -DN=1", 2),
    ] {
        assert_eq!(
            run(folder, &format!("compare a.c {words}")).status.code(),
            Some(status),
            "{words}"
        );
    }
}
