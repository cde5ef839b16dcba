//! The lines that stop rewritten code from being used with other sizes or types.

use highwater_model::{ExprKind, Kernel, SizeRange};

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
    let ranges = kernel.ranges().filter(|&(id, _)| kernel[id].compile_time).map(|(id, range)| {
        let (name, SizeRange { least, most, .. }) = (&kernel[id].name, range);
        (format!("{name} from {least} to {most}"), format!("{name} >= {least} && {name} <= {most}"))
    });
    let premise = premise(kernel, true)
        .map(|test| ("sizes that pass this test".to_owned(), format!("({test}) == 1")));
    let assumptions = kernel.surroundings.assumptions.iter();
    let assumptions = assumptions.map(|it| (it.claim.clone(), it.condition.clone()));
    let mut names = Vec::new();
    for (claim, condition) in sizes.chain(ranges).chain(premise).chain(assumptions) {
        let mut name =
            identifier(&format!("check {}", claim.split(' ').next().unwrap_or_default()));
        while names.contains(&name) || kernel.surroundings.reserved.contains(&name) {
            name += "_";
        }
        page.line(format!("enum {{ {name} = 1 / ({condition}) }}; {COMMENT} only for {claim} */"));
        names.push(name);
    }
}

/// The kernel's premise as C, if the compiler can check it just as `at_compile_time` says.
fn premise(kernel: &Kernel, at_compile_time: bool) -> Option<String> {
    let premise = kernel.premise.as_ref()?;
    let is_late = premise
        .any(&mut |part| matches!(part.kind, ExprKind::Size(id) if !kernel[id].compile_time));
    (is_late != at_compile_time).then(|| crate::expression(kernel, premise))
}

/// Prints a test of the sizes that only the running program knows.
pub fn at_run_time(kernel: &Kernel, page: &mut Page<'_>) {
    let sizes = kernel.sizes.iter().filter(|size| size.pinned && !size.compile_time);
    let mut tests: Vec<_> =
        sizes.filter_map(|size| Some(format!("{} != {}", size.name, size.value?))).collect();
    for (id, SizeRange { least, most, .. }) in
        kernel.ranges().filter(|&(id, _)| !kernel[id].compile_time)
    {
        // A compiler warns of a test that the type decides.
        let (name, (low, high)) = (&kernel[id].name, kernel[id].ty.range().unwrap_or_default());
        tests.extend((least > low).then(|| format!("{name} < {least}")));
        tests.extend((most < high).then(|| format!("{name} > {most}")));
    }
    tests.extend(premise(kernel, false).map(|test| format!("!({test})")));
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
