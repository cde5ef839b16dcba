//! A kernel that is printed from its model computes what its own text does.

use highwater_model::{BinaryOp, ExprKind, Kernel};
use highwater_testkit::{Family, Scrutiny, Source, fixtures, generate};
use rayon::prelude::*;

const NO_FLAGS: [&str; 0] = [];

/// The same program, in which no statement counts as unchanged, so that none is copied.
fn reprinted(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    kernel.body.iter_mut().for_each(|statement| statement.span.line += 1);
    kernel
}

fn round_trip(text: &str, flags: &[&str]) -> String {
    let source = Source::from_text(text, flags).unwrap();
    source.compare(&reprinted(&source.kernel), Scrutiny::Full).unwrap();
    source.rewritten_text(&reprinted(&source.kernel)).unwrap()
}

#[test]
fn every_fixture_survives() {
    fixtures::all().unwrap().par_iter().for_each(|fixture| {
        let source = fixture.source().unwrap();
        let printed = reprinted(&source.kernel);
        source
            .compare(&printed, Scrutiny::Outputs)
            .unwrap_or_else(|fault| panic!("{}: {fault:#}", fixture.name()));
    });
}

#[test]
fn generated_kernels_survive_with_their_figures() {
    (0..12).into_par_iter().for_each(|seed| {
        let sample = generate(Family::ALL[seed % 3], seed as u64);
        let source = Source::from_sample(&sample).unwrap();
        source.compare(&reprinted(&source.kernel), Scrutiny::Full).unwrap();

        let mut kernel = sample.kernel().unwrap();
        let alone = Source::from_text(&highwater_emit::print_kernel(&kernel).unwrap(), &NO_FLAGS);
        for variable in &mut kernel.variables {
            (variable.streamed, variable.visible_after) = (false, variable.set_before);
        }
        let peak = |kernel: &Kernel| highwater_replay::analyze(kernel).unwrap().elements.value;
        assert_eq!(peak(&alone.unwrap().kernel), peak(&kernel), "{}", sample.to_c());
    });
}

#[test]
fn the_testbench_notices_a_changed_output_argument_or_result() {
    for text in [
        "void f(const float *a, float *b) { for (int i = 0; i < 9; i++) b[i] = a[i] + a[8]; }",
        "void f(const void *in, void *out) { const int *a = in; int *b = out; b[2] = a[0] + a[5]; }",
        "void use(int); void f(int a[4]) { use(a[0] + a[1]); }",
        "int f(int a[4]) { return a[0] + a[1]; }",
        "int f(int x) { static int sum; int old = sum; sum = sum + x; return old; }",
        "int f(int a[4]) { int s;\n#pragma scop\ns = a[0] + a[1];\n#pragma endscop\nreturn 0 * s; }",
    ] {
        let source = Source::from_text(text, &NO_FLAGS).unwrap();
        source.compare(&source.kernel, Scrutiny::Outputs).unwrap();
        let mut wrong = source.kernel.clone();
        for statement in &mut wrong.body {
            statement.rewrite(&mut |part| match &mut part.kind {
                ExprKind::Binary(op @ BinaryOp::Add, ..) => {
                    *op = BinaryOp::Subtract;
                    true
                }
                _ => false,
            });
        }
        let fault = source.compare(&wrong, Scrutiny::Outputs).unwrap_err();
        assert!(format!("{fault:#}").contains("FAILED"), "{fault:#}");
    }
}

#[test]
fn comments_labels_macros_and_line_ends_are_kept() {
    let text = "/* head */\r\n#define SQ(x) ((x) * (x))\r\nvoid f(int a[8]) {\r\n    // first\r\n    \
        rows: for (int i = 0; i < 8; ++i) {\r\n#pragma HLS pipeline\r\n        a[i] = SQ(a[i]) & 0xFF; /* tail */\r\n    }\r\n}\r\n";
    let printed = round_trip(text, &[]);
    for kept in [
        "/* head */",
        "    // first\r\n",
        "rows:",
        "#pragma HLS pipeline\r\n",
        "SQ(a[i]) & 0xFF; /* tail */",
    ] {
        assert!(printed.contains(kept), "{kept:?} is not in\n{printed}");
    }
    assert!(!printed.replace("\r\n", "").contains('\n'), "{printed:?}");

    let source = Source::from_text(text, &NO_FLAGS).unwrap();
    assert!(source.rewritten_text(&source.kernel).unwrap().contains("i < 8; ++i) {"));
}

#[test]
fn conversions_that_inlining_moves_are_written_out() {
    round_trip(
        "static unsigned char low(unsigned char x) { return x; }
         static float half(float x) { return x / 2; }
         void f(int a[300], double d[300], unsigned u[300]) {
           for (int i = 0; i < 300; i++) {
             unsigned char j = i;
             long wide = i;
             a[i] = low(i) + j - -a[j] + (wide << 33 > 5);
             d[i] = half(i) + (a[i] & 3 ? 1 : 0.1f) * (d[i] - (d[j] - 1));
             u[i] = (u[i] - 200) / 3 + (!u[j] == 0) + (u[i] >> 1 | (a[i] && u[j]));
           }
         }",
        &[],
    );
}

#[test]
fn jumps_structs_and_state_are_printed() {
    let printed = round_trip(
        "struct filter { int taps; float *c; float gain; };
         static int find(const int *a, int n) { for (int i = 0; i < n; i++) if (a[i] > 100) return i; return -1; }
         int f(struct filter *s, int a[16], int n) {
           static const int table[3] = {3, 1, 2};
           static float past;
           for (int i = 0; i < s->taps; i++) {
             if (a[i] & 1) continue;
             if (a[i] > 120) break;
             past += s->c[i] * s->gain * table[i % 3];
           }
           if (a[0] < 20) return 7;
           s->gain = past;
           return find(a, n);
         }",
        &["--param", "s->taps=5", "--param", "n=16"],
    );
    assert!(printed.contains("break;"), "{printed}");
}

#[test]
fn pinned_sizes_are_checked() {
    let text = "#define N 8\nvoid f(int a[N], int n) { for (int i = 0; i < n; i++) a[i] = N; }";
    let source = Source::from_text(text, &["--param", "n=4"]).unwrap();
    let mut pinned = source.kernel.clone();
    pinned.pin_sizes();
    source.compare(&pinned, Scrutiny::Full).unwrap();
    let printed = source.rewritten_text(&pinned).unwrap();
    assert!(printed.contains("1 / (N == 8)") && printed.contains("if (n != 4)"), "{printed}");
}
