//! A kernel in isl's notation, for compilers that have no C.
//!
//! ```text
//! # array A double[100] temporary
//! Domain := { S1[i] : 0 <= i < 100; S2[i] : 0 <= i < 100 };
//! Read := { S2[i] -> A[99 - i] };
//! Write := { S1[i] -> A[i] };
//! Schedule := { S1[i] -> [0, i]; S2[i] -> [1, i] };
//! ```
//!
//! `MayRead` and `MayWrite` hold the accesses that data decides. The comment on an array gives its
//! type, its extents, and its role: `temporary`, `input`, `output` or `streamed`. With no role, it
//! has values before the kernel and is seen after it. With no comment, its elements are `int`s.
//! An extent may be affine in the parameters. iscc's `* Domain` after a union is read as it is meant.

mod definitions;
mod read;
mod write;

use highwater_model::Kernel;
pub use read::{read, read_symbolically};
pub(crate) use write::schedule;
pub use write::{Relations, condition, relations, timing};

const KEYWORDS: [&str; 18] = [
    "exists", "and", "or", "implies", "not", "infty", "infinity", "nan", "min", "max", "rat",
    "true", "false", "ceild", "floord", "mod", "ceil", "floor",
];

/// `name` as one of isl's identifiers.
pub fn identifier(name: &str) -> String {
    let plain: String = name
        .chars()
        .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' })
        .collect();
    let is_keyword = KEYWORDS.iter().any(|own| own.eq_ignore_ascii_case(&plain));
    if is_keyword || plain.is_empty() { plain + "_" } else { plain }
}

/// `text`, with the kernel's sizes as its parameters if it declares none.
pub(crate) fn with_parameters(kernel: &Kernel, text: &str) -> String {
    let mut names: Vec<_> = kernel.sizes.iter().map(|size| identifier(&size.name)).collect();
    names.retain(|name| {
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .any(|word| word.trim_start_matches(|own: char| own.is_ascii_digit()) == name)
    });
    if text.trim_start().starts_with('{') {
        format!("[{}] -> {text}", names.join(", "))
    } else {
        text.to_owned()
    }
}
