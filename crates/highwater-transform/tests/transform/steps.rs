use highwater_testkit::{Scrutiny, Source};
use highwater_transform::{Step, transform};
use rayon::prelude::*;

use crate::{apply, fixture, from_text, peak};

/// L1 and L2 carry (1, 0) and (0, 1). L3 holds S2, L4 with S3, and S4. L5 and L6 carry (1, -1).
const NESTS: &str = "
    #define N 9
    void f(int a[N][N], int b[N][N], int c[N][N], int r[N]) {
      int sum, t[N][3];
      rows: for (int i = 1; i < N; i++)
        for (int j = 1; j < N; j++)
          a[i][j] = (a[i - 1][j] + a[i][j - 1]) % 99;
      for (int i = 0; i < N; i++) {
        sum = i;
        for (int j = 0; j < i; j++) sum += a[i][j];
        r[i] = sum;
      }
      for (int i = 1; i < N; i++)
        for (int j = 0; j < N - 1; j++) {
          b[i][j] = c[i - 1][j + 1] + 1;
          c[i][j] = b[i][j] + r[N - 1 - j];
        }
      for (int i = N - 1; i >= 0; i -= 2) { t[i][1] = r[i]; b[0][i] = t[i][1]; }
    }";

#[test]
fn each_step_is_accepted_where_it_is_legal() {
    let legal = [
        "interchange rows L2",
        "reverse L6; reverse L7",
        "skew L6 L5 1; interchange L5 L6",
        "unimodular L1 [[1,1],[0,1]]",
        "shift S5 0,-1",
        "fuse L1 L3 1",
        "scale L3 2; fuse L1 L3 1",
        "distribute L7",
        "privatize sum L3; distribute L3",
        "expand sum L3; reverse L3",
        "peel L4 1; peel L1 -2",
        "sink L4",
        "coalesce L5 L6",
        "strip-mine L7 2",
        "tile L1 4,3",
        "unroll L7 2; unroll L2",
        "unroll-and-jam L1 3",
        "pipeline L7 0,2",
        "pad t 1; linearize t",
        "parallel L6",
    ];
    legal.par_iter().for_each(|steps| {
        let source = from_text(NESTS);
        let result = apply(&source.kernel, steps).expect(steps);
        assert_ne!(result, source.kernel, "{steps}");
        source.compare(&result, Scrutiny::Full).expect(steps);
    });
}

#[test]
fn each_step_is_refused_where_it_is_illegal() {
    let kernel = from_text(NESTS).kernel;
    for (steps, reason) in [
        ("interchange L5 L6", "flow dependence on `c`"),
        ("reverse L2", "flow dependence on `a`"),
        ("skew L2 L1 -1; interchange L1 L2", "flow dependence on `a`"),
        ("unimodular L5 [[0,1],[1,0]]", "illegal"),
        ("unimodular L1 [[2,0],[0,1]]", "determinant"),
        ("shift S5 0,1", "flow dependence on `b`"),
        ("fuse L3 L5", "flow dependence on `r`"),
        ("distribute L3", "dependence on `sum`"),
        ("distribute L5", "flow dependence on `c`"),
        ("tile L5 3,3", "flow dependence on `c`"),
        ("unroll-and-jam L5 2", "flow dependence on `c`"),
        ("pipeline L7 1,0", "flow dependence on `t`"),
        ("privatize sum L4", "carries a value"),
        ("expand r L3", "not a temporary"),
        ("pad a 1", "kernel alone"),
        ("linearize b", "kernel alone"),
        ("parallel L1", "carries the flow dependence"),
        ("interchange L3 L4", "perfectly nested"),
        ("interchange L1 L9", "no loop `L9`"),
        ("twist L1", "not a step"),
    ] {
        let refusal = apply(&kernel, steps).expect_err(steps);
        assert!(refusal.contains(reason), "{steps}: {refusal}");
    }
}

#[test]
fn the_band_shrinks_as_in_the_paper() {
    let kernel = fixture("papers/band_separate", &[]).kernel;
    assert_eq!(peak(&apply(&kernel, "fuse L1 L3").unwrap(), "A"), 3104);
    assert_eq!(peak(&apply(&kernel, "fuse L1 L3; interchange L1 L2").unwrap(), "A"), 64);
}

#[test]
fn a_refusal_has_two_lines_and_two_iterations() {
    let refusal = apply(&fixture("pitfalls/tile_antidependence", &[]).kernel, "interchange L1 L2")
        .unwrap_err();
    let witness = "S1 (line 6) at (i = 0, j = 4) reads an element before S2 (line 7) at (i = 1, j = 2) overwrites it";
    assert!(refusal.contains("anti dependence on `io`") && refusal.contains(witness), "{refusal}");
}

#[test]
fn sizes_stay_names_unless_a_step_is_legal_only_for_their_values() {
    let source = from_text(
        "#define N 8\nvoid f(int a[99], int b[99]) { for (int i = 0; i < N; i++) a[i] = a[i + 8]; for (int i = 0; i < N; i++) b[i] = i; }",
    );
    let text = |steps: &str| source.rewritten_text(&apply(&source.kernel, steps).unwrap()).unwrap();
    assert!(
        !text("reverse L2").contains("only for")
            && text("reverse L2").contains("i = N - 1; i >= 0; i--")
    );
    assert!(text("reverse L1").contains("only for N = 8"));
}

#[test]
fn calls_and_streams_keep_their_order() {
    let calls = from_text("void use(int); void f(void) { for (int i = 0; i < 4; i++) use(i); }");
    assert!(apply(&calls.kernel, "reverse L1").unwrap_err().contains("order of calls"));
    let copy = "void f(int a[4][4], int b[4][4]) { for (int i = 0; i < 4; i++) for (int j = 0; j < 4; j++) b[i][j] = a[i][j]; }";
    assert!(apply(&from_text(copy).kernel, "interchange L1 L2").is_ok());
    for stream in ["a", "b"] {
        let streamed = Source::from_text(copy, &["--stream", stream]).unwrap().kernel;
        assert!(apply(&streamed, "interchange L1 L2").unwrap_err().contains("stream"));
        assert!(apply(&streamed, "strip-mine L2 3").is_ok());
    }
}

#[test]
fn locals_of_a_loop_and_statements_that_data_controls_move_with_it() {
    let source = from_text(
        "void f(float a[6][7], float b[6][7]) {
           int k = 1;
           for (int i = 0; i < 6; i++)
             for (int j = 0; j < 7; j++) {
               float t = a[i][j] * 2;
               if (t > 2) for (int n = 0; n < 2; n++) t -= 0.25f;
               b[i][j] = t;
             }
           for (int i = 0; i < 6; i++) { k = k * k % 1000 + i; a[i][0] = k; }
         }",
    );
    for (steps, copies) in
        [("interchange L1 L2", 1), ("tile L1 2,2", 1), ("distribute L1", 42), ("peel L4 1", 1)]
    {
        let result = apply(&source.kernel, steps).expect(steps);
        source.compare(&result, Scrutiny::Full).expect(steps);
        assert_eq!(peak(&result, "t"), copies, "{steps}");
    }
    assert!(apply(&source.kernel, "reverse L4").unwrap_err().contains("dependence on `k`"));
}

#[test]
fn a_schedule_is_checked_and_applied() {
    let source = fixture("papers/jacobi_1d", &["-D", "N=20", "-D", "STEPS=5"]);
    let apply = |text: &str| {
        transform(&source.kernel, &[Step::Schedule(text.into())])
            .map_err(|refusal| refusal.to_string())
    };
    source
        .compare(
            &apply("{ S1[t,i] -> [t,2t+i,0]; S2[t,i] -> [t,2t+i+1,1] }").unwrap(),
            Scrutiny::Full,
        )
        .unwrap();
    source
        .compare(&apply("{ S1[t,i] -> [2t,N-i]; S2[t,i] -> [2t+1] }").unwrap(), Scrutiny::Outputs)
        .unwrap();
    for (text, reason) in [
        ("{ S1[t,i] -> [t,i,0]; S2[t,i] -> [t,i,1] }", "illegal"),
        ("{ S1[t,i] -> [t,i] }", "no time"),
        ("{ S1[t,i] -> [t,x]; S2[t,i] -> [t,i] }", "more than one"),
        ("{ S1[t] -> [t] }", "2 iterators"),
        ("{ S1[t,i] -> [t,i] } junk", "cannot be read"),
        ("{ S1[t,i] -> [t,i }", "cannot be read"),
    ] {
        assert!(apply(text).unwrap_err().contains(reason), "{text}: {:?}", apply(text).err());
    }
}
