//! The C that is written for a plan computes what the original does, at the cost that is reported.

use highwater_banks::{Memory, Mode, Plan, Strategy, optimize, simulate};
use highwater_testkit::{Family, Scrutiny, Source, fixtures, generate};

const STRATEGIES: [Strategy; 3] = [Strategy::Best, Strategy::Locality, Strategy::LayoutOnly];

/// Banks that sleep within a few cycles, so that small kernels have something to gain.
fn nimble() -> Memory {
    let mut memory = Memory::new(8, None);
    memory.modes = vec![Mode::new("on", 1.0, 0), Mode::new("off", 0.1, 4)];
    memory
}

/// Returns the plan and its C.
fn compare(
    source: &Source,
    memory: &Memory,
    strategy: Strategy,
    scrutiny: Scrutiny,
) -> (Plan, String) {
    let plan = optimize(&source.kernel, memory, strategy, &|_| {}).unwrap();
    let wrapper = plan.wrapper(source.text()).unwrap();
    source.compare(&wrapper, scrutiny).unwrap_or_else(|error| panic!("{error:?}"));
    (plan, source.rewritten_text(&wrapper).unwrap())
}

#[test]
fn the_emitted_kernel_costs_what_is_reported() {
    for name in ["diagonal", "two_nests"] {
        let source =
            Source::read(&fixtures::path(&format!("papers/bank_{name}.c")), &["-D", "N=60"])
                .unwrap();
        for strategy in [Strategy::Best, Strategy::Locality] {
            let (plan, text) = compare(&source, &Memory::new(8, None), strategy, Scrutiny::Outputs);
            let inner =
                Source::from_text(&text, &["-D", "N=60", "--function", "kernel_banked"]).unwrap();
            let again =
                simulate(&inner.kernel, &Memory::new(8, Some(plan.bank_bytes)), &|_| {}).unwrap();
            assert_eq!(again, plan.after, "{text}");
        }
    }
}

#[test]
fn generated_kernels_keep_their_outputs() {
    let mut changed = 0;
    for seed in 0..18 {
        let sample = generate([Family::Affine, Family::Patterned][seed % 2], seed as u64);
        let source = Source::from_sample(&sample).unwrap();
        let (plan, _) = compare(&source, &nimble(), STRATEGIES[seed % 3], Scrutiny::Outputs);
        changed += usize::from(plan.changes_anything());
    }
    assert!(changed >= 9, "only {changed} kernels are changed");
}

/// Each walks down the columns of an array, and shares something else with its function.
const SURROUNDINGS: [&str; 5] = [
    "typedef float real;
     static real bias;
     real f(int n, const real gain, const real A[16][16], real *out) {
       static const short taps[3] = {1, 2, 1};
       static int calls;
       real sum = 0; /* of all */
       calls++;
       for (int j = 0; j < n; j++)
         for (int i = 0; i < n; i++) {
           out[j] = A[i][j] * gain + taps[i % 3] + bias;
           sum += out[j];
         }
       bias += 1;
       return sum + calls;
     }",
    "int total;
     void f(int n, int A[16][16]) {
       int i, j, last = 7, unused = 3;
     #pragma scop
       int seen = 0;
       for (j = 0; j < n; j++)
         for (i = 0; i < n; i++)
           if (A[i][j] > 9) last = A[i][j] += seen++;
     #pragma endscop
       total = i + j + last + unused;
     }",
    "struct frame { int rows; double gain, total; double pixel[16][16]; char tag[3]; };
     void f(struct frame *p, int n) {
       for (int j = 0; j < n; j++)
         for (int i = 0; i < 16; i++)
           p->total += p->pixel[i][j] *= p->gain + p->tag[j % 3];
     }",
    "void f(int n, long A[16][16]) {
       typedef long wide;
       enum { STEP = 3 };
     #define BUMP(x) ((x) += (wide)STEP)
     #pragma scop
       for (int j = 0; j < n; j++)
         for (unsigned i = 0; i < sizeof A[0] / sizeof(wide); i++)
           BUMP(A[i][j]);
     #pragma endscop
       (void)sizeof(wide);
     }",
    "#define AT(i, j) A[i][j]\r
     void f(int n, int A[][16], int B[16]) {\r
       for (int j = 0; j < n; j++) {\r
         int column[16]; // scratch\r
         for (int i = 0; i < n; i++) column[i] = i > 0 ? AT(i - 1, j) : 0;\r
         for (int i = 0; i < n; i++) B[j] += column[i];\r
       }\r
     }\r\n",
];

#[test]
fn the_new_function_gets_all_that_it_shares_with_the_old() {
    for text in SURROUNDINGS {
        let source = Source::from_text(text, &["--param", "n=14"]).unwrap();
        let (plan, emitted) = compare(&source, &nimble(), Strategy::Best, Scrutiny::Full);
        assert!(plan.changes_anything(), "{text}");
        for kept in ["of all", "scratch"] {
            assert_eq!(emitted.matches(kept).count(), text.matches(kept).count(), "{emitted}");
        }
    }
}

#[test]
fn threads_do_not_share_what_was_private() {
    let text = "void f(int A[16][16]) {
    #pragma omp parallel for
      for (int j = 0; j < 16; j++) {
        int column[16];
        for (int i = 0; i < 16; i++) column[i] = A[i][j];
        for (int i = 0; i < 16; i++) A[i][j] = column[15 - i];
      }
    }";
    let source = Source::from_text(text, &[""; 0]).unwrap();
    let (plan, emitted) = compare(&source, &nimble(), Strategy::Best, Scrutiny::Threads);
    assert!(!emitted.contains("#pragma omp"), "{emitted}");
    assert!(plan.warnings.iter().any(|warning| warning.message.contains("one thread")));
}

#[test]
fn a_volatile_array_is_not_copied() {
    let text = "void f(volatile int A[16][16]) {
      for (int j = 0; j < 16; j++) for (int i = 0; i < 16; i++) A[i][j] = i; }";
    let source = Source::from_text(text, &[""; 0]).unwrap();
    let plan = optimize(&source.kernel, &nimble(), Strategy::LayoutOnly, &|_| {}).unwrap();
    assert!(plan.wrapper(source.text()).unwrap_err().to_string().contains("`A` is volatile"));
}
