//! Any text is applied as steps or refused, and steps that are read print as what reads the same.

#![no_main]

use std::sync::LazyLock;

use highwater_frontend::{Options, read_preprocessed};
use highwater_model::Kernel;
use highwater_transform::{Step, transform};

const SOURCE: &str = "void f(float out[8][8]) { float A[8][8], t;
  for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++) { t = i; A[i][j] = t + j; }
  for (int i = 1; i < 8; i++) for (int j = 0; j < i; j++) out[i][j] = A[i - 1][j] + A[i][j]; }";

static KERNEL: LazyLock<Kernel> = LazyLock::new(|| {
    read_preprocessed("kernel.c".as_ref(), SOURCE, &Options::default()).unwrap().kernel
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(steps) = Step::parse_all(text) {
        let printed: Vec<_> = steps.iter().map(Step::to_string).collect();
        assert_eq!(Step::parse_all(&printed.join("; ")).as_ref(), Ok(&steps));
        let _ = transform(&KERNEL, &steps);
    }
});
