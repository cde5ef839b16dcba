//! The estimator on the command line.

use std::process::{Command, Output};

use highwater_testkit::fixtures;
use serde_json::{Value, json};

fn analyze(file: &str, flags: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
    command.arg("analyze").arg(fixtures::path(file)).args(flags).output().unwrap()
}

fn report(file: &str, flags: &[&str]) -> Value {
    serde_json::from_slice(&analyze(file, &[flags, &["--format", "json"]].concat()).stdout).unwrap()
}

#[test]
fn the_cases_with_holes_and_the_bands_are_exact() {
    let names = ["holes_", "band_", "wavefront", "gaussian_blur"];
    let mut cases = fixtures::all().unwrap();
    cases.retain(|case| names.iter().any(|name| case.name().starts_with(name)));
    assert!(cases.len() >= 16);
    for case in cases {
        let flags = case.flags.iter().map(String::as_str).chain(["--engine", "estimate"]);
        let report = report(case.file.to_str().unwrap(), &flags.collect::<Vec<_>>());
        assert_eq!(report["precision"], "exact", "{}", case.name());
        assert_eq!(report["peak"]["elements"], json!(case.peak), "{}", case.name());
        for (name, peak) in &case.variables {
            let mut variables = report["variables"].as_array().unwrap().iter();
            let own = variables.find(|own| own["name"] == *name).unwrap();
            assert_eq!(own["peak_elements"], json!(peak), "{name} in {}", case.name());
        }
    }
}

#[test]
fn auto_takes_the_estimate_only_if_it_is_exact() {
    assert_eq!(report("papers/holes_9_1.c", &[])["engine"], "estimate");
    assert_eq!(report("idioms/padded_layers.c", &[])["precision"], "exact");
    assert_eq!(report("idioms/butterflies.c", &[])["engine"], "enumerate");
    let refused = analyze("idioms/butterflies.c", &["--engine", "estimate"]);
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--engine enumerate"));
}

#[test]
fn filled_holes_give_a_bound_and_its_cost() {
    for flags in [&["--fill-holes", "2"][..], &["--solid"]] {
        let report = report("papers/holes_8_1.c", flags);
        assert_eq!(report["precision"], "upper-bound");
        assert_eq!(report["peak"]["elements"], 32);
        assert_eq!(report["variables"][0]["filling"]["cost"], 32 - 27);
    }
    let mixed = analyze("papers/holes_8_1.c", &["--solid", "--engine", "exact"]);
    assert_eq!(mixed.status.code(), Some(2));
}

#[test]
fn patterns_are_printed_for_an_array_that_exists() {
    let text = String::from_utf8(analyze("papers/holes_8_1.c", &["--patterns", "B"]).stdout);
    assert!(text.unwrap().contains("i: {7A 1H 2A} from 0\n    and j: {4A 1H 1A} from 0"));
    let refused = analyze("papers/holes_8_1.c", &["--patterns", "C"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("its variables are: B"));
}
