//! The commands that rewrite a kernel, as a user runs them.

use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;
use serde_json::{Value, json};

fn run(command: &str, file: &Path, flags: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_highwater"))
        .arg(command)
        .arg(file)
        .args(flags)
        .output()
        .unwrap()
}

fn report(command: &str, file: &Path, flags: &[&str]) -> Value {
    let output = run(command, file, &[flags, &["--format", "json"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["schema"], 1);
    report
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|own| own["name"] == name).unwrap()
}

#[test]
fn map_gives_cells_indices_and_formulas() {
    let file = fixtures::path("papers/wavefront.c");
    let arrays = &report("map", &file, &[])["arrays"];
    assert_eq!(named(arrays, "A")["best"], "de-greef");
    assert_eq!(named(arrays, "A")["models"]["de-greef"]["index"], "(20 * i0 + i1) % 21");
    let arrays = &report("map", &file, &["--symbolic", "N"])["arrays"];
    assert_eq!(named(arrays, "A")["models"]["lattice"]["moduli"], json!(["N + 1"]));
}

#[test]
fn the_opening_example_writes_a_program_and_a_testbench_that_passes() {
    let (file, scratch) = (fixtures::path("papers/edge_pipeline.c"), tempfile::tempdir().unwrap());
    let [out, bench, program] =
        ["small kernel.c", "bench.c", "bench"].map(|name| scratch.path().join(name));
    let flags = [
        "--stream",
        "in,out",
        "--contract",
        "-o",
        out.to_str().unwrap(),
        "--testbench",
        bench.to_str().unwrap(),
    ];
    let found = report("explore", &file, &flags);
    assert_eq!(
        (&found["before"]["peak"]["elements"], &found["bytes_before"]),
        (&json!(4_125_150), &json!(14_515_200))
    );
    assert!(
        found["after"]["peak"]["elements"].as_u64() <= Some(7800)
            && found["bytes_after"].as_u64() <= Some(12 << 10)
    );

    assert!(
        Command::new("cc")
            .arg("-O1")
            .arg(&bench)
            .arg("-o")
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    assert!(Command::new(&program).output().unwrap().stdout.starts_with(b"ok"));
    assert!(run("model", &out, &[]).status.success());
    let resized = Command::new("cc").args(["-fsyntax-only", "-DW=64"]).arg(&out).output().unwrap();
    assert!(String::from_utf8_lossy(&resized.stderr).contains("holds only for W = 1920"));
}

#[test]
fn a_refusal_leaves_the_output_as_it_was() {
    let (file, scratch) =
        (fixtures::path("pitfalls/tile_antidependence.c"), tempfile::tempdir().unwrap());
    let out = scratch.path().join("out.c");
    std::fs::write(&out, "kept").unwrap();
    for flags in [
        &["--apply", "interchange L1 L2"][..],
        &["--apply", "peel L1", "--testbench", "no/such/folder.c"],
    ] {
        let output = run("transform", &file, &[flags, &["-o", out.to_str().unwrap()]].concat());
        assert_eq!(
            (output.status.code(), std::fs::read(&out).unwrap()),
            (Some(2), b"kept".to_vec())
        );
    }
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn a_model_is_read_back_from_both_forms() {
    let (file, scratch) = (fixtures::path("papers/two_bands.c"), tempfile::tempdir().unwrap());
    for (name, format) in [("model.isl", "text"), ("model.json", "json")] {
        let saved = scratch.path().join(name);
        std::fs::write(&saved, run("model", &file, &["--format", format]).stdout).unwrap();
        assert_eq!(report("analyze", &saved, &[])["peak"]["elements"], 4536);
        assert_eq!(
            named(&report("map", &saved, &[])["arrays"], "B")["models"]["de-greef"]["cells"],
            4096
        );
    }
}

#[test]
fn what_the_release_stored_opens_and_what_it_printed_keeps_its_keys() {
    let binary = Path::new(env!("CARGO_BIN_EXE_highwater"));
    assert_eq!(highwater_testkit::released::faults(binary).unwrap(), [""; 0]);
}

#[test]
fn parallelize_and_tile_report_their_figures() {
    let file = fixtures::path("papers/matmul.c");
    let found = report("parallelize", &file, &["--algorithm", "allen-kennedy"]);
    assert_eq!(named(&found["statements"], "S1")["parallel_dimensions"], 2);
    assert_eq!(found["after"]["precision"], "upper-bound");

    let tiled = report("tile", &file, &["--sizes", "16,8,4"]);
    assert_eq!(
        (&tiled["bytes"], &named(&tiled["buffers"], "A")["loads"]),
        (&json!(1792), &json!(130_000))
    );
    assert_eq!(
        named(&report("tile", &file, &["--sizes", "s1,s2,s3"])["buffers"], "C")["cells"],
        "s1 * s2"
    );
    assert_eq!(run("tile", &file, &["--budget", "16"]).status.code(), Some(1));
}

#[test]
fn a_least_value_is_printed_as_min() {
    let file = fixtures::path("parallel/relaxation.c");
    let flags = ["--schedule", "{ S1[t,i,j] -> [t,t+i,2t+i+j] }", "--sizes", "s1,s2,s3"];
    let text = String::from_utf8(run("tile", &file, &flags).stdout).unwrap();
    let formula = "A: (s1 + s2 + 1) * min(s1 + s2 + s3, 2 * s1 + s3 + 2, 2 * s2 + s3 + 2) cells";
    assert!(text.contains(formula), "{text}");
}
