//! Any model in isl's notation is read or refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = highwater_transform::notation::read("kernel.isl".as_ref(), text, &[("N".into(), 8)]);
});
