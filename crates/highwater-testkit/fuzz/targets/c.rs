//! Any text is read or refused, and what is read has a view and is printed, or is refused.

#![no_main]

use highwater_emit::{Original, rewrite_file};
use highwater_frontend::{Options, read_preprocessed};
use highwater_model::affine::AffineKernel;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut options = Options::default();
    options.params.extend(text.contains("int n").then(|| ("n".to_owned(), 8)));
    if let Ok(parsed) = read_preprocessed("kernel.c".as_ref(), text, &options) {
        let kernel = &parsed.kernel;
        let _ = AffineKernel::new(kernel);
        let _ = rewrite_file(Original { source: text.as_bytes(), kernel }, kernel);
    }
});
