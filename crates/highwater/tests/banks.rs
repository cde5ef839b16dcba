//! `highwater banks`.

use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;
use serde_json::{Value, json};

fn highwater(directory: &Path, words: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_highwater"))
        .current_dir(directory)
        .args(words)
        .output()
        .unwrap()
}

fn banks(directory: &Path, flags: &[&str]) -> Output {
    let file = fixtures::path("papers/bank_diagonal.c");
    highwater(directory, &[&["banks", file.to_str().unwrap(), "-D", "N=32"], flags].concat())
}

/// Writes `files`, rewrites the first to `new.c`, and gives the result.
fn rewritten(directory: &Path, files: &[(&str, &str)], flags: &str) -> Value {
    files.iter().for_each(|(name, text)| std::fs::write(directory.join(name), text).unwrap());
    let names = files.iter().map(|it| it.0).collect::<Vec<_>>().join(" ");
    let size = if flags.contains("--bank-size") { "" } else { " --bank-size fit" };
    let words = format!("banks {names} --function k -o new.c --format json {flags}{size}");
    let output = highwater(directory, &Vec::from_iter(words.split_whitespace()));
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// What the program of `arguments` prints.
fn printed(directory: &Path, arguments: &str) -> String {
    let script = format!("cc -O2 -Wall -Wextra -Werror {arguments} -o program && ./program");
    let output = Command::new("sh").args(["-c", &script]).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn assert_agrees(directory: &Path) {
    let output =
        highwater(directory, &["compare", "k.c", "new.c", "--function", "k", "--trials", "2"]);
    assert!(output.status.success(), "{output:?}");
}

const SUM: &str = "int A[64][64], B[64][64];
void k(void) {
  for (int j = 0; j < 64; j++)
    for (int i = 1; i < 64; i++) A[i][j] = A[i - 1][j] / 2 + B[j][i];
}\n";

const CALLER: &str = r#"#include <stdio.h>
extern int A[64][64], B[64][64];
void k(void);
int main(void) {
  unsigned sum = 0;
  for (int i = 0; i < 64 * 64; i++) B[i / 64][i % 64] = i, A[i % 64][i / 64] = 7 * i;
  k();
  for (int i = 0; i < 64 * 64; i++) sum = 31 * sum + (unsigned)A[i / 64][i % 64]; /* A[0] */
  printf("A[0] %u\n", sum);
}
"#;

#[test]
fn every_use_of_an_array_is_rewritten_so_that_nothing_is_converted() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path();
    let whole = format!("{SUM}{}", CALLER.replace("extern int A[64][64], B[64][64];\n", ""));
    let found = rewritten(directory, &[("k.c", &whole)], "");
    assert_eq!(
        (&found["residents"], &found["with_conversion"]),
        (&json!(["A", "B"]), &found["after"])
    );
    let expected = printed(directory, "k.c");
    assert_eq!(printed(directory, "new.c"), expected);

    std::fs::create_dir(directory.join("out")).unwrap();
    let files = [("k.c", SUM), ("main.c", CALLER)];
    assert_eq!(rewritten(directory, &files, "--output-dir out")["residents"], json!(["A", "B"]));
    assert_eq!(printed(directory, "new.c out/main.c"), expected);
    assert_eq!(rewritten(directory, &files, "")["residents"], json!([]));
    assert_eq!(printed(directory, "new.c main.c"), expected);
}

#[test]
fn an_array_whose_address_is_taken_keeps_its_place() {
    let scratch = tempfile::tempdir().unwrap();
    let found = rewritten(
        scratch.path(),
        &[("k.c", &format!("{SUM}int *row(int i) {{ return A[i]; }}\n"))],
        "--ignore-conversion",
    );
    assert_eq!(found["residents"], json!(["B"]));
    assert_agrees(scratch.path());
}

#[cfg(target_os = "linux")]
#[test]
fn the_linker_script_puts_the_banks_at_their_address() {
    let scratch = tempfile::tempdir().unwrap();
    let caller = "#include <stdio.h>\nextern char k_banks_start[], k_banks_1[];
int main(void) { k(); printf(\"%p %p\", (void *)k_banks_start, (void *)k_banks_1); }\n";
    rewritten(scratch.path(), &[("k.c", &format!("{SUM}{caller}"))], "--linker-script banks.ld");
    let arguments = "-no-pie new.c -Wl,--defsym=k_banks_origin=0x20000000 -Wl,-T,banks.ld";
    assert_eq!(printed(scratch.path(), arguments), "0x20000000 0x20001000");
}

#[test]
fn small_and_busy_arrays_meet_the_rows_that_they_are_used_with() {
    let text = "void k(const float A[60][64], const float x[64], float y[64], float s[60]) {
  for (int i = 0; i < 60; i++)
    for (int j = 0; j < 64; j++) {
      s[i] = s[i] + A[i][j] * x[j];
      y[j] = y[j] + A[i][j] * x[i];
    }
}\n";
    for (flags, travellers) in
        [("", json!(["A"])), ("--ignore-conversion --bank-size 4KiB", json!(["s"]))]
    {
        let scratch = tempfile::tempdir().unwrap();
        let text = if flags.is_empty() { text.to_owned() } else { text.replace("x[i]", "s[i]") };
        let found = rewritten(scratch.path(), &[("k.c", &text)], flags);
        assert_eq!(found["travellers"], travellers);
        assert!(found["saving_percent"].as_f64() > Some(10.0));
        assert_agrees(scratch.path());
    }
}

#[test]
fn a_subscript_that_depends_on_data_pins_only_its_array() {
    let scratch = tempfile::tempdir().unwrap();
    let text = SUM.replace("B[j][i];", "T[B[j][i] & 15];").replace("int A", "int T[16], A");
    let found = rewritten(scratch.path(), &[("k.c", &text)], "");
    assert!(found["saving_percent"].as_f64() > Some(10.0), "{found}");
    assert_agrees(scratch.path());
}

#[test]
fn a_grid_of_banks_folds_two_dimensions() {
    let scratch = tempfile::tempdir().unwrap();
    let found = rewritten(scratch.path(), &[("k.c", SUM)], "--banks 2x4 --strategy locality");
    assert_eq!(found["after"]["banks"].as_array().unwrap().len(), 8);
    assert_agrees(scratch.path());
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
    let output = banks(
        Path::new("."),
        &["--bank-size", "fit", "--details", "--keep", "U,V", "--ignore-conversion"],
    );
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
