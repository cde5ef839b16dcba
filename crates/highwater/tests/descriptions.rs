//! Patterns, recurrences, scenarios, happens-before relations and lattices, from the command line.

use std::process::Command;

use highwater_testkit::fixtures;
use serde_json::{Value, json};

/// The result of `command` on a file with `text`, or its errors.
fn run(command: &str, text: &str, flags: &[&str]) -> Result<Value, String> {
    let scratch = tempfile::tempdir().unwrap();
    let name = if text.contains("void") { "my file.c" } else { "my file.txt" };
    std::fs::write(scratch.path().join(name), text).unwrap();
    let mut process = Command::new(env!("CARGO_BIN_EXE_highwater"));
    process.args([command, name, "--format", "json"]).args(flags).current_dir(&scratch);
    let output = process.output().unwrap();
    match output.status.code() {
        Some(0) => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        Some(2) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(fixtures::path(name)).unwrap()
}

#[test]
fn patterns_give_the_peak_of_their_kernel_however_they_are_saved() {
    let plain = fixture("descriptions/holes.patterns");
    let kernel =
        run("analyze", &fixture("papers/holes_8_1.c"), &["--engine", "enumerate"]).unwrap();
    for text in [format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain.clone()] {
        let found = run("patterns", &text, &[]).unwrap();
        assert_eq!(
            (&found["peak_elements"], &found["precision"]),
            (&kernel["peak"]["elements"], &json!("exact"))
        );
    }
    let solid = run("patterns", &plain, &["--solid"]).unwrap();
    assert_eq!((&solid["peak_elements"], &solid["precision"]), (&json!(32), &json!("upper-bound")));
}

#[test]
fn filling_many_holes_is_never_below_the_truth_and_its_cost_covers_the_gap() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let lengths = Vec::from_iter((0..400).map(|_| random.usize(1..8)));
        let is_access = |(at, &length): (usize, &usize)| vec![at % 2 == 0; length];
        let written = Vec::from_iter(lengths.iter().enumerate().flat_map(is_access));
        let distance = random.usize(1..90);
        let truth =
            written.windows(distance).map(|it| it.iter().filter(|it| **it).count()).max().unwrap();
        let segments: String =
            lengths.chunks(2).map(|it| format!(" {}A {}H", it[0], it[1])).collect();
        let text = format!("loops i {}\nwrite i: {{{segments}}}\nread {distance}\n", written.len());
        assert_eq!(run("patterns", &text, &[]).unwrap()["peak_elements"], truth);
        let filled =
            run("patterns", &text, &["--fill-holes", &random.usize(2..9).to_string()]).unwrap();
        let [peak, cost] = [&filled["peak_elements"], &filled["filling"]["cost"]]
            .map(|it| it.as_u64().unwrap() as usize);
        assert!((truth..=truth + cost).contains(&peak), "{truth}: {filled}");
    }
}

#[test]
fn a_system_gets_a_schedule_or_a_cycle() {
    let found = run("recurrences", &fixture("descriptions/sweep.recurrences"), &[]).unwrap();
    assert_eq!(
        found["schedule"][1],
        json!({"variable": "b(i, j)", "time": ["2 * i + 1", "1", "-j"]})
    );
    let found = run("recurrences", "a[i] = b[i - 2]\nb[i] = b[i + 1] + a[i]", &[]).unwrap();
    let cycle = found["zero_cycle"].as_array().unwrap();
    assert_eq!((&found["computable"], cycle.len()), (&json!(false), 4));
    assert_eq!(cycle.iter().map(|it| it["distance"][0].as_i64().unwrap()).sum::<i64>(), 0);
}

#[test]
fn a_bad_description_is_refused_with_its_line() {
    for (command, text, reason) in [
        ("patterns", "loops i 4\nwrite i: {2A 2X}\nread 1", "`A` or `H`"),
        ("patterns", "loops i 4\nread 1, 1", "a distance for each loop"),
        ("recurrences", "a(i) = a(i - 1)\nb(i) = a(2 * i)", "not uniform"),
        ("recurrences", "a(i) = a(i - 1)\na(i) = 0", "a second equation"),
    ] {
        let errors = run(command, text, &[]).unwrap_err();
        assert!(errors.contains(reason) && errors.contains("my file.txt:2"), "{errors}");
    }
}

const DELAY: &str = "void k(const int in[32], int out[32]) {
  int t[32];
  for (int i = 0; i < 32; i++) {
    t[i] = in[i];
    if (i >= 2) out[i] = t[i - 2];
  }
}";

#[test]
fn a_producer_that_may_run_ahead_needs_more_cells() {
    let cells = |relation: &str| {
        let found = run("map", DELAY, &["--happens-before", relation])?;
        let array =
            found["arrays"].as_array().unwrap().iter().find(|it| it["name"] == "t").unwrap();
        Ok::<_, String>(array["models"]["lattice"]["cells"].as_u64().unwrap())
    };
    let ahead = |by: u32| {
        format!(
            "{{ S1[i] -> S1[j] : i < j; S2[i] -> S2[j] : i < j; S1[i] -> S2[j] : i <= j; S2[i] -> S1[j] : i + {by} < j }}"
        )
    };
    assert_eq!([0, 4].map(|by| cells(&ahead(by))), [Ok(3), Ok(7)]);
    assert!(cells("{ S1[i] -> S1[j] : i < j }").is_err());
}

#[test]
fn lattices_are_disjoint_and_cover_what_is_touched() {
    let found = run("model", DELAY, &["--lattices", "t"]).unwrap();
    let part =
        |it: &Value| (it["elements"].as_u64().unwrap(), it["references"].as_array().unwrap().len());
    let mut parts = Vec::from_iter(found["lattices"].as_array().unwrap().iter().map(part));
    parts.sort_unstable();
    assert_eq!(parts, [(2, 1), (30, 2)]);
}

#[test]
fn a_scenario_has_the_worst_case_of_its_range_wherever_that_lies() {
    let text = "void k(int d) {
  int t[40];
  for (int i = 0; i < 40; i++) {
    if (i >= d) use(t[i - d]);
    t[i] = i;
  }
}";
    let found =
        run("analyze", &format!("void use(int);\n{text}"), &["--scenarios", "d=1..8,9..39"])
            .unwrap();
    let worst = |at: usize| {
        json!([found["scenarios"][at]["worst"], found["scenarios"][at]["peak"]["elements"]])
    };
    assert_eq!([worst(0), worst(1)], [json!([8, 8]), json!([20, 20])]);
}
