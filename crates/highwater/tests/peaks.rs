//! The peaks of the papers' examples and of the pitfalls, by both exact engines.

use std::fmt::Write;
use std::process::Command;

use highwater_testkit::fixtures::{self, Fixture};
use rayon::prelude::*;
use serde_json::{Value, json};

fn analyze(file: &std::path::Path, flags: &[&str]) -> (Option<i32>, Value) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
    let output =
        command.arg("analyze").arg(file).args(flags).args(["--format", "json"]).output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_default())
}

/// One line with the figures of `engine`, which must be the listed ones.
fn figures(case: &Fixture, engine: &str) -> String {
    let flags: Vec<_> = case.flags.iter().map(String::as_str).chain(["--engine", engine]).collect();
    let (_, report) = analyze(&case.file, &flags);
    assert_eq!(
        (&report["precision"], &report["peak"]["elements"]),
        (&json!("exact"), &json!(case.peak)),
        "{}",
        case.name()
    );
    let mut line =
        format!("{}: {} elements, {} bytes", case.name(), case.peak, report["peak"]["bytes"]);
    for own in report["variables"].as_array().unwrap() {
        let name = own["name"].as_str().unwrap();
        assert!(
            case.variables.get(name).is_none_or(|peak| own["peak_elements"] == json!(peak)),
            "{name} of {}",
            case.name()
        );
        write!(line, "; {name} {} {}", own["role"].as_str().unwrap(), own["peak_elements"])
            .unwrap();
    }
    line
}

#[test]
fn both_engines_give_every_listed_peak() {
    let mut cases = fixtures::all().unwrap();
    cases.retain(|case| {
        ["papers", "pitfalls"].iter().any(|folder| case.file.starts_with(fixtures::path(folder)))
    });
    let agreed = |case: &Fixture| {
        let line = figures(case, "exact");
        assert_eq!(figures(case, "enumerate"), line);
        line
    };
    insta::assert_snapshot!(cases.par_iter().map(agreed).collect::<Vec<_>>().join("\n"));
}

#[test]
fn huge_sizes_are_counted_exactly_or_refused() {
    let blur = fixtures::path("papers/gaussian_blur.c");
    let (_, report) = analyze(&blur, &["--engine", "exact", "-D", "N=1000000", "-D", "M=1000000"]);
    let xblur =
        report["variables"].as_array().unwrap().iter().find(|own| own["name"] == "xblur").unwrap();
    assert_eq!(xblur["peak_elements"], json!(999_998_000_000_u64));

    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("cube.c");
    let text = "void f(char a[N][N][N]) { for (long i = 0; i < N; i++) for (long j = 0; j < N; j++) for (long k = 0; k < N; k++) a[i][j][k] = 1; }";
    std::fs::write(&file, text).unwrap();
    let run = |size: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
        command.arg("analyze").arg(&file).args(["--engine", "exact", "-D", size]).output().unwrap()
    };
    assert!(
        String::from_utf8_lossy(&run("N=10000000").stdout)
            .contains("1,000,000,000,000,000,000,000 elements")
    );
    assert_eq!(run("N=100000000000000").status.code(), Some(2));
}

#[test]
fn a_budget_is_a_gate() {
    let status =
        |budget: &str| analyze(&fixtures::path("papers/wavefront.c"), &["--budget", budget]).0;
    assert_eq!([status("168"), status("167"), status("1kB")], [Some(0), Some(1), Some(2)]);
}

#[test]
fn operations_are_counted_in_a_size_that_stays_a_name() {
    let kernel = highwater_testkit::Source::read(
        &fixtures::path("papers/wavefront.c"),
        &["--symbolic", "N"],
    )
    .unwrap()
    .kernel;
    let count = highwater_polyhedral::count_operations(
        &highwater_model::affine::AffineKernel::new(&kernel).unwrap(),
    )
    .unwrap();
    for size in [1, 2, 3, 20, 1_000_000_000] {
        assert_eq!(count.evaluate(&[size]), Ok(size * size + size));
    }
}
