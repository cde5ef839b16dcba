//! A search that is stopped still gives a result that is right.

use std::process::Command;

use highwater::{Budget, Interruption, Source, explore};
use highwater_testkit::{Scrutiny, fixtures};
use serde_json::Value;

#[test]
fn a_time_limit_leaves_a_valid_file() {
    let (file, scratch) = (fixtures::path("networks/small_cnn.c"), tempfile::tempdir().unwrap());
    let (highwater, out) = (env!("CARGO_BIN_EXE_highwater"), scratch.path().join("out.c"));
    let mut command = Command::new(highwater);
    command.args(["explore", "--contract", "--time-limit", "0", "--format", "json"]);
    let output = command.arg(&file).arg("-o").arg(&out).output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(result["stopped"], "time-limit");
    assert_eq!(result["complete"], false);
    assert!(
        Command::new(highwater)
            .arg("compare")
            .args([&file, &out])
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn another_thread_can_stop_a_search_or_cancel_a_command() {
    let (file, budget) = (fixtures::path("papers/smoothing_chain.c"), Budget::default());
    budget.stop_searches();
    let found = explore(&Source::new(&file), &Default::default(), &budget).unwrap();
    assert_eq!(found.stopped, Some(Interruption::Interrupted));
    let source = highwater_testkit::Source::read(&file, &[""; 0]).unwrap();
    source.compare(&found.reordered.rewrite.kernel, Scrutiny::Outputs).unwrap();

    budget.cancel();
    let error = explore(&Source::new(file), &Default::default(), &budget).unwrap_err();
    assert_eq!(error.cause, highwater::Cause::Limit);
}
