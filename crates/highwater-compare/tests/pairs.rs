//! Each kernel agrees with itself and differs from a faulty edit, as libraries and as one file.

use std::process::Command;

use highwater_compare::{Comparison, Error, Outcome, Side, Version, Workshop};
use highwater_frontend::Options;
use highwater_model::Kernel;
use tempfile::TempDir;

struct File {
    directory: TempDir,
    text: String,
    kernel: Kernel,
    workshop: Workshop,
}

impl File {
    fn new(text: &str) -> Self {
        Self::named("a \"kernel\".c", text, &[])
    }

    fn named(name: &str, text: &str, params: &[(&str, i128)]) -> Self {
        let (directory, mut options) = (tempfile::tempdir().unwrap(), Options::default());
        let path = directory.path().join(name);
        std::fs::write(&path, text).unwrap();
        options.function = Some("k".into());
        options.params.extend(params.iter().map(|(name, value)| (name.to_string(), *value)));
        let kernel = highwater_frontend::read(&path, &options).unwrap().kernel;
        Self { directory, text: text.into(), kernel, workshop: Workshop::new().unwrap() }
    }

    fn with<T>(&self, from: &str, to: &str, act: impl FnOnce(&Comparison<'_>) -> T) -> T {
        assert!(self.text.contains(from), "{from}");
        let new = self.text.replace(from, to);
        let [old, new] =
            [&self.text, &new].map(|text| Version::new(&self.kernel.files[0], text.as_bytes()));
        let reached = highwater_replay::reach(&self.kernel).unwrap();
        act(&Comparison::new(&self.kernel, &reached, old, new).unwrap())
    }

    fn run(&self, from: &str, to: &str) -> Result<Outcome, Error> {
        self.with(from, to, |comparison| self.workshop.run(comparison, &|_| Command::new("cc")))
    }

    /// What the testbench prints, when it is built with `flags`.
    fn testbench(&self, from: &str, to: &str, flags: &[&str]) -> String {
        let program = self.directory.path().join("bench");
        let source = program.with_extension(self.kernel.files[0].extension().unwrap());
        std::fs::write(&source, self.with(from, to, |comparison| comparison.testbench().unwrap()))
            .unwrap();
        let built = Command::new("cc")
            .args(flags)
            .arg(&source)
            .args(["-lm", "-o"])
            .arg(&program)
            .output()
            .unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap()
    }

    /// Returns the warnings and the notes.
    fn agrees(&self, from: &str, to: &str) -> Vec<String> {
        match self.run(from, to) {
            Ok(Outcome::Identical(found)) => [found.warnings, found.notes].concat(),
            other => panic!("{from} as {to}: {other:?}"),
        }
    }

    fn differs(&self, from: &str, to: &str, place: &str) {
        let outcome = self.run(from, to);
        let is_it =
            matches!(&outcome, Ok(Outcome::Different(found)) if found.place.starts_with(place));
        assert!(is_it, "{from} as {to}: {outcome:?}");
    }

    /// It agrees with itself without a remark, and each fault is found at its place.
    fn catches(&self, faults: &[[&str; 3]]) {
        let remarks = self.agrees("", "");
        assert!(remarks.iter().all(|remark| remark.contains("was kept to")), "{remarks:?}");
        faults.iter().for_each(|[from, to, place]| self.differs(from, to, place));
        let printed = self.testbench("", "", &[]);
        assert!(printed.lines().last().unwrap().starts_with("ok"), "{printed}");
    }
}

#[test]
fn inputs_reach_the_ends_of_their_types_and_the_kernels_constants() {
    File::new(
        "void k(const int a[4], const unsigned long long b[4], const float x[4], int out[4], float y[4]) {
           for (int i = 0; i < 4; i++) {
             out[i] = (a[i] == 1234567) + 2 * (a[i] > 2000000000) + 4 * (a[i] < 0) + 8 * (int)(b[i] >> 63);
             y[i] = x[i] >= 1000.25f ? 0 : x[i];
           }
         }",
    )
    .catches(&[
        ["a[i] == 1234567", "0", "out["],
        ["> 2000000000", ">= 2000000000", "out["],
        ["a[i] < 0", "a[i] <= 0", "out["],
        ["b[i] >> 63", "0", "out["],
        [">= 1000.25f", "> 1000.25f", "y["],
        ["4 * (a[i] < 0)", "4 * (a[i] < 0 || a[i] == 777777)", "out["],
    ]);
}

#[test]
fn only_what_overflows_divides_or_indexes_is_narrowed() {
    let file = File::new(
        "void k(const int a[8], const int d[8], const int at[8], const int by[8], const int free[8], const int table[20], long long out[8]) {
           for (int i = 0; i < 8; i++) {
             int square = a[i] * a[i];
             out[i] = (long long)(square / d[i]) + table[at[i] / 4] + (1u << by[i]) + (free[i] > 1 << 30);
           }
         }",
    );
    let notes =
        file.agrees("int square = a[i] * a[i]", "long long square = (long long)a[i] * a[i]");
    assert!(
        notes.iter().any(|note| note.contains("`a`"))
            && !notes.iter().any(|note| note.contains("`free`")),
        "{notes:?}"
    );
    file.differs("at[i] / 4", "at[i] / 4 % 19", "out[");
    file.differs("1u << by[i]", "1u << by[i] % 31", "out[");
    file.differs("free[i] > 1 << 30", "0", "out[");
    let sanitized = file.testbench("", "", &["-fsanitize=address,undefined"]);
    assert!(sanitized.contains("ok: "), "{sanitized}");
    let widened = file.testbench(
        "int square = a[i] * a[i]",
        "long long square = (long long)a[i] * a[i]",
        &[],
    );
    assert!(widened.contains("ok: "), "{widened}");
}

#[test]
fn a_subscript_that_is_clamped_keeps_its_range() {
    File::new(
        "void k(const int in[16], const int table[256], int out[16]) {
           for (int i = 0; i < 16; i++) { int v = in[i]; if (v < 0) v = 0; out[i] = table[v > 255 ? 255 : v]; }
         }",
    )
    .catches(&[["if (v < 0) v = 0;", "", ""], ["v > 255 ? 255 : v", "v & 255", "out["]]);
}

#[test]
fn structs_pointers_results_and_globals_are_compared() {
    let text = "struct filter { int taps; float *c; float gain; int untouched; };
         struct pair { short a; double b[2]; };
         int counter, elsewhere[3][2];
         static struct pair k(struct filter *const s, struct pair p, const void *raw, const int *bias, int n, int m[n][n]) {
           struct pair r = {0};
           for (int i = 0; i < s->taps; i++) s->gain += s->c[i];
           counter ^= ((const short *)raw)[3];
           m[2][1] = bias ? bias[0] : p.a;
           r.a = p.a; r.b[1] = p.b[0];
           return r;
         }
         int main(void) { return 0; }";
    File::named("kernel.c", text, &[("s->taps", 5), ("n", 3), ("bias", 0)]).catches(&[
        ["s->c[i]", "s->c[i % 4]", "s->gain"],
        ["raw)[3]", "raw)[2]", "counter"],
        [": p.a", ": 1", "m[2][1]"],
        ["r.b[1] = p.b[0]", "r.b[1] = p.b[1]", "return.b[1]"],
        ["return r", "elsewhere[2][1] = 1; return r", "elsewhere"],
        ["return r", "s->untouched = 1; return r", "a part of *s"],
        ["return r", "s->c++; return r", "the pointer s->c"],
        ["return r", "s->c[5] = 0; return r", "the memory around s->c"],
    ]);
}

#[test]
fn an_overrun_is_found_although_the_outputs_are_right() {
    let file = File::new(
        "void k(const int in[9], int out[9]) {
           volatile int t[9], spare[4];
           for (int i = 0; i < 9; i++) t[i] = in[i];
           for (int i = 0; i < 9; i++) out[i] = t[i];
         }",
    );
    for statement in ["spare[i % 5] = 0", "spare[0] = in[i + 1]", "spare[0] = in[i - 1]"] {
        file.differs("t[i] = in[i]", &format!("{statement}, t[i] = in[i]"), "the run");
    }
    let flat = File::new(
        "int a[2][4]; void k(int out[8]) { for (int i = 0; i < 8; i++) out[i] = a[0][i]; }",
    );
    assert!(flat.agrees("", "").iter().any(|remark| remark.contains("out of bounds")));
}

#[test]
fn state_lasts_over_several_calls() {
    File::new("int k(short x) { static int past[3]; int old = past[2]; past[2] = past[1]; past[1] = past[0]; past[0] = x; return old; }")
        .catches(&[["old = past[2]", "old = 0", "the result"]]);
}

#[test]
fn what_is_only_declared_is_defined() {
    File::new(
        "#include <stdio.h>
         extern const float h[4]; extern int state; int get(void); void put(int, const float *); void load(float *);
         void k(float out[4]) {
           float t[4], u[4];
           load(u);
           for (int i = 0; i < 4; i++) out[i] = t[i] = h[i] * u[i];
           state = get();
           put(state, t);
           printf(\"%d\\n\", state & 7);
         }",
    )
    .catches(&[
        ["h[i] *", "h[0] *", "(argument 2 of put)[1]"],
        ["put(state,", "put(0,", "argument 1 of put"],
        ["put(state, t);", "", "the order of calls"],
        ["state & 7", "state & 3", "the printed text"],
    ]);
}

#[test]
fn code_around_a_region_runs_too() {
    let file = File::new(
        "void note(void);
         int k(const int *in, int *out, int scale, short extra[2][3]) {
           int t[8];
           note();
         #pragma scop
           for (int i = 0; i < 7; i++) out[i] = t[i] = in[i] / 2;
         #pragma endscop
           extra[1][2] = t[5] / scale;
           return out[7] = t[6];
         }",
    );
    assert_eq!(
        file.agrees("", ""),
        ["nothing defines `note`, so it was taken to be 0 and to do nothing"]
    );
    file.differs("t[5] / scale", "t[5]", "extra");
    file.differs("out[7] = t[6]", "t[6]", "a part of *out");
    File::new("void k(void) { int a[4] = {0}, b[4];\n#pragma scop\nfor (int i = 0; i < 4; i++) b[i] = a[3 - i];\n#pragma endscop\n(void)b; }")
        .differs("(void)b", "(void)b; __builtin_trap()", "the run");
}

#[test]
fn the_new_version_gets_little_more_stack() {
    let file = File::new(
        "void k(const int in[4000], int out[4000]) { for (int i = 0; i < 4000; i++) { volatile int t[1]; t[0] = in[i]; out[i] = t[0]; } }",
    );
    let larger = |size: u32| format!("t[{size}]; t[0]");
    file.agrees("t[1]; t[0]", &larger(200));
    for size in [400, 100_000] {
        file.differs("t[1]; t[0]", &larger(size), "the stack");
    }
    assert!(file.testbench("t[1]; t[0]", &larger(400), &[]).starts_with("FAILED: the stack"));
}

#[test]
fn parallel_code_runs_on_several_threads() {
    let file = File::new(
        "_Thread_local int gain;\nvoid k(const short in[9], int out[9]) {\n/**/\nfor (int i = 0; i < 9; i++) out[i] = in[i] ^ gain; }",
    );
    file.differs("/**/", "#pragma omp parallel for", "out[");
    file.agrees("/**/", "int copy = gain, gain = copy;\n#pragma omp parallel for");
}

#[test]
fn a_blind_or_impossible_comparison_says_so() {
    let file = File::new(
        "void k(const unsigned char in[8], int out[9]) { for (int i = 0; i < 8; i++) out[i] = in[i] >> 8; }",
    );
    assert!(file.agrees("", "")[0].contains("`out` never varied"));
    assert!(matches!(file.run(">> 8", ">>"), Err(Error::Compile { side: Side::New, .. })));
    assert!(matches!(
        file.run("in[i] >> 8", "nowhere(i)"),
        Err(Error::Compile { side: Side::New, .. })
    ));
    let unset = File::new(
        "void k(int out[8]) { volatile int t[64]; for (int i = 0; i < 8; i++) out[i] = t[i]; }",
    );
    assert!(
        matches!(unset.run("= t[i]", "= 0"), Err(Error::Undecided(reason)) if reason.contains("unset"))
    );
}

#[test]
fn every_dialect_is_taken() {
    let text = "\u{feff}#define N 4\r\nint index[N], y1;\r\nint k(a, b)\r\nregister int *a; const float b;\r\n{\r\n#define M 2\r\nindex[1] = a[N] > b; return y1 & M;\r\n#undef M\r\n}\r\n#undef N\r\n";
    let file = File::new(text);
    file.differs("> b", ">= b", "index[1]");
    assert!(file.testbench("> b", ">= b", &["-std=c89", "-O2"]).starts_with("FAILED: index[1]"));
    let text = "extern \"C\" {\nbool k(const float *const *rows, bool on) { return on && rows[1][2] > 0; }\n}";
    File::named("kernel.cpp", text, &[("rows[][]", 3)]).catches(&[["on &&", "", "the result"]]);
}
