//! The lines that stop rewritten code from being used with other sizes or types.

use highwater_model::Kernel;

use crate::names::identifier;
use crate::page::Page;

/// Prints what the compiler can check. A division by zero is an error in every C and C++, which
/// share no assertion.
pub fn at_compile_time(kernel: &Kernel, page: &mut Page<'_>) {
    let sizes = kernel.sizes.iter().filter(|size| size.pinned && size.compile_time);
    let sizes = sizes.filter_map(|size| {
        let (name, value) = (&size.name, size.value?);
        let sign = if value < 0 { "minus " } else { "" };
        Some((format!("{name} {sign}{}", value.unsigned_abs()), format!("{name} == {value}")))
    });
    let assumptions = kernel.surroundings.assumptions.iter();
    let assumptions = assumptions.map(|it| (it.claim.clone(), it.condition.clone()));
    let mut names = Vec::new();
    for (claim, condition) in sizes.chain(assumptions) {
        let mut name = identifier(&format!("holds only for {claim}"));
        while names.contains(&name) {
            name += "_";
        }
        page.line(format!("enum {{ {name} = 1 / ({condition}) }};"));
        names.push(name);
    }
}

/// Prints a test of the sizes that only the running program knows.
pub fn at_run_time(kernel: &Kernel, page: &mut Page<'_>) {
    let sizes = kernel.sizes.iter().filter(|size| size.pinned && !size.compile_time);
    let tests: Vec<_> =
        sizes.filter_map(|size| Some(format!("{} != {}", size.name, size.value?))).collect();
    if tests.is_empty() {
        return;
    }
    page.line(format!("if ({}) {{ /* This code holds for no other size. */", tests.join(" || ")));
    page.depth += 1;
    for line in ["#ifdef __GNUC__", "__builtin_trap();", "#else", "for (;;) {}", "#endif"] {
        page.line(line);
    }
    page.depth -= 1;
    page.line("}");
}
