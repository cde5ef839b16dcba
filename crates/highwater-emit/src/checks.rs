//! The lines that stop rewritten code from being used with other sizes or types.

use highwater_model::Kernel;

use crate::names::identifier;
use crate::page::Page;

/// How the comment on a check starts. Such a comment goes when its check is replaced.
pub const COMMENT: &str = "/* this code holds";

/// Prints what the compiler can check. A division by zero is an error in every C and C++, which
/// share no assertion.
pub fn at_compile_time(kernel: &Kernel, page: &mut Page<'_>) {
    let sizes = kernel.sizes.iter().filter(|size| size.pinned && size.compile_time);
    let sizes = sizes.filter_map(|size| {
        let (name, value) = (&size.name, size.value?);
        Some((format!("{name} = {value}"), format!("{name} == {value}")))
    });
    let assumptions = kernel.surroundings.assumptions.iter();
    let assumptions = assumptions.map(|it| (it.claim.clone(), it.condition.clone()));
    let mut names = Vec::new();
    for (claim, condition) in sizes.chain(assumptions) {
        let mut name =
            identifier(&format!("check {}", claim.split(' ').next().unwrap_or_default()));
        while names.contains(&name) || kernel.surroundings.reserved.contains(&name) {
            name += "_";
        }
        page.line(format!("enum {{ {name} = 1 / ({condition}) }}; {COMMENT} only for {claim} */"));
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
    page.line(format!("if ({}) {{ {COMMENT} for no other size */", tests.join(" || ")));
    page.depth += 1;
    for line in ["#ifdef __GNUC__", "__builtin_trap();", "#else", "for (;;) {}", "#endif"] {
        page.line(line);
    }
    page.depth -= 1;
    page.line("}");
}
