//! Code that is written once for a range of sizes, and run at sizes that it was not chosen for.

use std::process::{Command, Output};

use fastrand::Rng;
use highwater_testkit::fixtures;
use serde_json::Value;

/// A folder with the kernel as `k.c`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new(text: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("k.c", text);
        folder
    }

    fn of(fixture: &str) -> Self {
        Self::new(&std::fs::read_to_string(fixtures::path(fixture)).unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, words: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
        command.args(words.split(' ')).current_dir(&self.0).output().unwrap()
    }

    fn json(&self, words: &str) -> Value {
        let output = self.run(&format!("{words} --format json"));
        assert!(output.status.success(), "{words}: {output:?}\n{}", self.read("k.c"));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn agrees_at(&self, sizes: &str) -> bool {
        self.run(&format!("compare k.c new.c --trials 2 {sizes}")).status.success()
    }

    fn assert_agrees_at(&self, sizes: &str) {
        assert!(self.agrees_at(sizes), "{sizes}\n{}\n{}", self.read("k.c"), self.read("new.c"));
    }

    fn compiles_at(&self, sizes: &str) -> bool {
        let mut command = Command::new("cc");
        command.args(["-fsyntax-only", "new.c"]).args(sizes.split(' ')).current_dir(&self.0);
        command.output().unwrap().status.success()
    }
}

#[test]
fn a_pipeline_takes_a_few_rows_at_every_size() {
    for goal in ["--target cpu", "--contract"] {
        let folder = Folder::of("papers/edge_pipeline.c");
        let found = folder.json(&format!("explore k.c {goal} --symbolic W,H -o new.c"));
        let formula = found["formula"].as_str().unwrap();
        assert!(formula.contains('W') && !formula.contains('H'), "{formula}");
        for sizes in ["-D W=5 -D H=5", "-D W=16 -D H=9", "-D W=37 -D H=41"] {
            folder.assert_agrees_at(sizes);
        }
        assert!(folder.compiles_at("-DW=32767 -DH=5"));
        assert!(!folder.compiles_at("-DW=4 -DH=9") && !folder.compiles_at("-DW=9 -DH=40000"));
    }
}

#[test]
fn a_modulus_that_is_too_small_is_caught() {
    let folder = Folder::of("papers/edge_pipeline.c");
    folder.json("explore k.c --target cpu --symbolic W,H -o new.c");
    folder.write("new.c", &folder.read("new.c").replace("% 3", "% 2"));
    assert!(!folder.agrees_at("-D W=16 -D H=9"));
}

#[test]
fn sizes_that_arrive_at_run_time_share_one_static_buffer() {
    for fixture in ["symbolic/edge_arguments.c", "symbolic/flat_driver.c"] {
        let folder = Folder::of(fixture);
        let found = folder.json("explore k.c --target cpu --param w<=640 --param h<=480 -o new.c");
        assert!(found["bytes_after"].as_u64().unwrap() <= 9 * 640, "{found}");
        let text = folder.read("new.c");
        assert!(text.contains("  static ") && !text.contains("long long"), "{text}");
        folder.assert_agrees_at("--param w=640 --param h=7");
        folder.assert_agrees_at("--param w=7 --param h=41");
        assert!(!folder.agrees_at("--param w=641 --param h=7"));
    }
    let refused = Folder::of("symbolic/edge_arguments.c").run("contract k.c --symbolic w,h");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--param 'w<=N'"));
}

#[test]
fn a_wavefront_folds_to_a_row_and_a_cell() {
    let folder = Folder::of("papers/wavefront.c");
    assert_eq!(folder.json("contract k.c --symbolic N -o new.c")["formula"], "8 * N + 8");
    for size in [3, 4, 57] {
        folder.assert_agrees_at(&format!("-D N={size}"));
    }
}

#[test]
fn tiles_hold_for_sizes_that_they_do_not_divide() {
    let folder = Folder::of("papers/jacobi_1d.c");
    let found = folder.json("tile k.c --sizes 4,8 --symbolic N -o new.c");
    assert!(found["valid_when"].as_str().unwrap().contains('N'));
    for size in [5, 16, 37] {
        folder.assert_agrees_at(&format!("-D N={size}"));
    }
}

#[test]
fn a_model_keeps_its_sizes_and_is_read_back() {
    let folder = Folder::of("papers/wavefront.c");
    let text = String::from_utf8(folder.run("model k.c --symbolic N").stdout).unwrap();
    assert!(text.contains("Domain := [N] -> {"), "{text}");
    folder.write("k.isl", &text);
    let peak = |words: &str| folder.json(words)["peak"].clone();
    assert_eq!(peak("analyze k.isl --param N=33")["elements"], 34);
    assert_eq!(peak("analyze k.isl --symbolic N")["formula"], "N + 1");
}

#[test]
fn a_schedule_may_be_restricted_to_its_domain_as_in_iscc() {
    let folder = Folder::new("");
    folder.write(
        "k.isl",
        "# array A double[1000] temporary
Domain := [n] -> { P[i] : 0 <= i < n; C[i] : 2 <= i < n };
Write := { P[i] -> A[i] } * Domain;
Read := { C[i] -> A[j] : i - 2 <= j <= i } * Domain;
Schedule := { P[i] -> [i, 0]; C[i] -> [i, 1] } * Domain;\n",
    );
    assert_eq!(folder.json("analyze k.isl --param n=50")["peak"]["elements"], 3);
}

/// Stages that each read two places of earlier ones, some of them mirrored or far away.
fn pipeline(random: &mut Rng) -> String {
    let (count, mut body) = (random.usize(2..5), String::new());
    for stage in 0..=count {
        let mut read = || {
            let source = random.usize(stage.saturating_sub(2)..stage.max(1));
            let name = if stage == 0 { "in".to_owned() } else { format!("t{source}") };
            let row = ["y", "y", "y - 1", "y + 1", "H - 1 - y"][random.usize(..4 + stage / 3)];
            format!("{name}[{row}][{}]", ["x", "x - 1", "x + 1", "W - 1 - x"][random.usize(..4)])
        };
        let (target, margin) =
            (if stage == count { "out".to_owned() } else { format!("t{stage}") }, stage + 1);
        body += &format!(
            "  for (int y = {margin}; y < H - {margin}; y++)
    for (int x = {margin}; x < W - {margin}; x++)
      {target}[y][x] = 3 * {} + {};\n",
            read(),
            read()
        );
    }
    let arrays: String = (0..count).map(|stage| format!("  unsigned t{stage}[H][W];\n")).collect();
    format!(
        "#ifndef W\n#define W 40\n#define H 30\n#endif
void k(const unsigned in[H][W], unsigned out[H][W]) {{\n{arrays}{body}}}\n"
    )
}

#[test]
fn generated_pipelines_agree_at_other_sizes() {
    let commands = ["explore k.c --contract", "explore k.c --target cpu", "contract k.c"];
    let count = std::env::var("HIGHWATER_SEEDS").map_or(6, |it| it.parse().unwrap());
    for (seed, command) in (0..count).zip(commands.iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let folder = Folder::new(&pipeline(&mut random));
        folder.json(&format!("{command} --symbolic W,H -o new.c"));
        folder.assert_agrees_at(&format!("-D W=11 -D H={}", random.usize(11..70)));
        folder.assert_agrees_at(&format!("-D W={} -D H=12", random.usize(12..70)));
    }
}
