//! Traces, formulas and sweeps on the command line.

use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;
use serde_json::{Value, json};

fn analyze(file: &Path, flags: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_highwater"))
        .arg("analyze")
        .arg(file)
        .args(flags)
        .output()
        .unwrap()
}

fn report(file: &Path, flags: &[&str]) -> Value {
    serde_json::from_slice(&analyze(file, &[flags, &["--format", "json"]].concat()).stdout).unwrap()
}

#[test]
fn formulas_come_with_their_range_and_with_the_figures() {
    let wavefront = report(&fixtures::path("papers/wavefront.c"), &["--symbolic", "N"]);
    let array = &wavefront["variables"][2];
    assert_eq!(
        json!([array["name"], array["formula"], array["valid_when"], array["peak_elements"]]),
        json!(["A", "N + 1", "N >= 2", 21])
    );
    let peak = &report(&fixtures::path("papers/reverse_l.c"), &["--symbolic", "N"])["peak"];
    assert_eq!(
        json!([peak["formula"], peak["valid_when"], peak["in_bytes"]["formula"]]),
        json!(["4 * N - 4", "N >= 2", "32 * N - 32"])
    );
}

#[test]
fn a_formula_is_c_and_needs_no_value_for_its_sizes() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("k.c");
    let body = "for (int i = 0; i < n - m; i += 3) x[0] += y[i]; for (int i = 0; i < m; i++) x[i + 1] = 0;";
    std::fs::write(&file, format!("void f(int n, int m, int *x, int *y) {{ {body} }}")).unwrap();
    let peak = &report(&file, &["--symbolic", "n,m"])["peak"];
    assert_eq!(peak["elements"], Value::Null);

    let mut program = "int main(void) { int n, m;".to_owned();
    for (n, m) in [(30, 4), (31, 4), (32, 4), (5, 20), (21, 20), (9, 9)] {
        let real = &report(
            &file,
            &["--param", &format!("n={n}"), "--param", &format!("m={m}"), "--engine", "enumerate"],
        )["peak"]["elements"];
        let [formula, range] = ["formula", "valid_when"].map(|key| peak[key].as_str().unwrap());
        program +=
            &format!("n = {n}; m = {m}; if (!({range}) || ({formula}) != {real}) return n;\n");
    }
    std::fs::write(&file, program.clone() + "}").unwrap();
    let binary = directory.path().join("check");
    assert!(Command::new("cc").arg(&file).arg("-o").arg(&binary).status().unwrap().success());
    assert_eq!(Command::new(binary).status().unwrap().code(), Some(0), "{program}");
}

#[test]
fn a_sweep_doubles_or_steps_and_gates_on_its_largest_peak() {
    let file = fixtures::path("papers/reverse_l.c");
    let peaks = |range: &str| {
        let points = report(&file, &["--sweep", range])["points"].as_array().unwrap().clone();
        Value::from_iter(
            points.iter().map(|point| json!([point["value"], point["peak"]["elements"]])),
        )
    };
    assert_eq!(peaks("N=4..20"), json!([[4, 12], [8, 28], [16, 60], [20, 76]]));
    assert_eq!(peaks("N=4..10:3"), json!([[4, 12], [7, 24], [10, 36]]));
    let status = |flags: &[&str]| analyze(&file, flags).status.code();
    assert_eq!(status(&["--sweep", "N=4..20", "--budget", "607"]), Some(1));
    assert_eq!(status(&["--sweep", "N=4..20", "--budget", "608"]), Some(0));
    for bad in ["N=0..4", "N=9..4", "N", "N=1..5000:1", "K=1..4", "N=4..9999999999"] {
        assert_eq!(status(&["--sweep", bad]), Some(2), "{bad}");
    }
}

#[test]
fn a_spike_shows_in_the_sparkline_and_markup_stays_text_in_files() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("=<b>&\"x\",.c");
    let quiet = "for (int i = 0; i < 1000000; i++) x[0] += 1;";
    let spike = "for (int i = 0; i < 7; i++) t[i] = i;\nfor (int i = 0; i < 7; i++) x[0] += t[i];";
    std::fs::write(
        &file,
        format!("void f(int *x) {{ int t[7];\n{quiet}\n{spike}\n--x[/*<i>\"*/ 0]; {quiet} }}"),
    )
    .unwrap();
    let text = String::from_utf8(analyze(&file, &[]).stdout).unwrap();
    assert_eq!(text.matches('█').count(), 1, "{text}");

    let written = |name: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
        command
            .current_dir(&directory)
            .arg("analyze")
            .arg(file.file_name().unwrap())
            .args(["--trace", name]);
        assert!(command.output().unwrap().status.success());
        std::fs::read_to_string(directory.path().join(name)).unwrap()
    };
    let (table, picture) = (written("t.csv"), written("t.svg"));
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    let peak = rows.iter().find(|row| &row[1] == "8").unwrap();
    assert_eq!(
        Vec::from_iter(peak),
        ["1000007", "8", "32", "1", "7", "'=<b>&\"x\",.c:3", "t[i] = i", "i = 6"]
    );
    assert!(
        picture.contains("=&lt;b&gt;&amp;&quot;x&quot;,.c: the peak is 32 B")
            && !picture.contains("<b>")
    );
}
