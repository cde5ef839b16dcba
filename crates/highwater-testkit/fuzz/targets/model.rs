//! Any model in JSON has a view, or is refused.

#![no_main]

use highwater_model::Kernel;
use highwater_model::affine::AffineKernel;

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    if let Ok(kernel) = serde_json::from_slice::<Kernel>(json)
        && let Ok(mut view) = AffineKernel::new(&kernel)
    {
        let _ = view.recover_dimensions();
    }
});
