//! `highwater banks`.

use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;
use serde_json::{Value, json};

fn banks(directory: &Path, flags: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
    command.current_dir(directory).arg("banks").arg(fixtures::path("papers/bank_diagonal.c"));
    command.args(["-D", "N=32"]).args(flags).output().unwrap()
}

fn report(directory: &Path, flags: &[&str]) -> Value {
    let output = banks(directory, &[flags, &["--format", "json"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_result_has_the_keys_that_scripts_rely_on() {
    let flags = ["--bank-size", "fit", "--strategy", "locality", "--sweep"];
    let report = report(Path::new("."), &flags);
    assert_eq!((&report["schema"], &report["bank_bytes"]), (&json!(1), &json!(2048)));
    assert_eq!(report["arrays"][0]["name"], "U");
    assert_eq!(report["arrays"][0]["decomposition"], json!([[1, 1]]));
    assert_eq!(report["nests"][0]["innermost"], json!([1, -1]));
    assert_eq!([&report["before"]["cycles"], &report["after"]["cycles"]], [31 * 31 * 3; 2]);
    assert_eq!(report["sweep"][2]["after_nj"], report["after"]["energy_nj"]);
    assert_eq!(report["sweep"][5]["bank_bytes"], 256);
}

#[test]
fn a_kernel_in_one_bank_is_left_as_written() {
    let directory = tempfile::tempdir().unwrap();
    let report = report(directory.path(), &["-o", "out.c"]);
    assert_eq!(report["before"], report["after"]);
    let original = std::fs::read(fixtures::path("papers/bank_diagonal.c")).unwrap();
    assert_eq!(std::fs::read(directory.path().join("out.c")).unwrap(), original);
}

#[test]
fn a_net_loss_through_the_wrapper_is_a_warning() {
    let output = banks(Path::new("."), &["--bank-size", "fit", "--details"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("through the wrapper costs"));
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("with conversion") && text.contains("idle cycles"), "{text}");
}

#[test]
fn a_memory_file_is_read_however_it_is_saved() {
    let directory = tempfile::tempdir().unwrap();
    let plain = std::fs::read_to_string(fixtures::path("memories/sram.toml")).unwrap();
    let plain = plain.replace("drowsy\"", "<b>&</b>\"");
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let reports = [plain, windows].map(|text| {
        std::fs::write(directory.path().join("my memory.toml"), text).unwrap();
        let flags =
            ["--memory", "my memory.toml", "--timeline", "modes.svg", "--strategy", "layout-only"];
        report(directory.path(), &flags)
    });
    assert_eq!(reports[0], reports[1]);
    let before = &reports[0]["before"];
    assert!(
        before["stall_cycles"].as_u64() > Some(0) && before["cache"]["misses"].as_u64() > Some(0)
    );
    let drawing = std::fs::read_to_string(directory.path().join("modes.svg")).unwrap();
    assert!(drawing.contains("&lt;b&gt;&amp;") && !drawing.contains("<b>"));
}

#[test]
fn a_bad_memory_is_refused_with_its_line() {
    let directory = tempfile::tempdir().unwrap();
    let mode = "[[modes]]\nname = 'on'\nenergy_nj = 1\nwake_cycles";
    for (text, reason, line) in [
        ("banks = 2\nbank = 3".into(), "unknown field `bank`", 2),
        ("\nbanks = 0".into(), "from 1 to 65536 banks", 2),
        ("bank_size = '64KB'".into(), "64KiB", 1),
        (String::new(), "has no key", 1),
        ("growth = nan".into(), "from 0.1 to 10", 1),
        (format!("{mode} = 5"), "is the active one", 1),
        (format!("{mode} = 0\n{mode} = 9"), "two modes are named `on`", 5),
        ("\n[cache]\nsize = 100".into(), "no whole number of sets", 2),
    ] {
        std::fs::write(directory.path().join("m.toml"), &text).unwrap();
        let output = banks(directory.path(), &["--memory", "m.toml"]);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(errors.contains(reason) && errors.contains(&format!("m.toml:{line}")), "{errors}");
    }
    let errors = banks(directory.path(), &["--bank-size", "1KiB"]).stderr;
    assert!(String::from_utf8_lossy(&errors).contains("they fit in banks of 2048 bytes"));
}
