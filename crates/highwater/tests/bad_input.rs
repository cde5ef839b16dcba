//! Input that is no kernel ends in a message that names the cause, and in status 2.

use std::process::Command;

const KERNEL: &[u8] = b"void clear(int *x) { x[0] = 0; }";

/// Analyses `kernel.c`, which has `contents` or is missing.
#[track_caller]
fn assert_refused(contents: Option<&[u8]>, compiler: &str, message: &str) {
    let directory = tempfile::tempdir().unwrap();
    if let Some(contents) = contents {
        std::fs::write(directory.path().join("kernel.c"), contents).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
    command.args(["analyze", "kernel.c"]).current_dir(&directory).env("CC", compiler);
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{stderr}");
    assert!(
        output.stdout.is_empty() && stderr.contains(message) && stderr.len() < 2000,
        "{stderr}"
    );
}

#[track_caller]
fn assert_body_refused(body: &str, message: &str) {
    assert_refused(Some(format!("void f(int *x) {{\n{body}\n}}\n").as_bytes()), "cc", message);
}

#[test]
fn a_file_that_is_missing_empty_or_binary() {
    assert_refused(None, "cc", "`kernel.c` cannot be read");
    assert_refused(Some(b""), "cc", "`kernel.c` is empty");
    assert_refused(Some(b"\x7fELF\x02\x01\0\0"), "cc", "`kernel.c` is binary");
    assert_refused(Some(b"/* nothing */"), "cc", "the file defines no function");
}

#[test]
fn a_missing_compiler_or_header() {
    assert_refused(
        Some(KERNEL),
        "no-such-compiler",
        "the C compiler `no-such-compiler` cannot be run",
    );
    assert_refused(Some(b"#include \"sizes.h\"\n"), "cc", "the header `sizes.h` is not found");
}

#[test]
fn a_syntax_error() {
    assert_body_refused(
        "x[0] = ;",
        "syntax error: expected an expression, found `;`\n --> kernel.c:2:8",
    );
}

#[test]
fn nesting_past_the_limit() {
    let nested = |open: &str, inside: &str, close: &str| {
        format!("{}{inside}{};", open.repeat(20_000), close.repeat(20_000))
    };
    assert_body_refused(
        &format!("x[0] = {}", nested("(", "1", ")")),
        "nested more than 256 levels",
    );
    assert_body_refused(&nested("{", "", "}"), "nested more than 256 levels");
    assert_body_refused(&nested("x[0] + ", "1", ""), "chains more than 2000 operators");
}

#[test]
fn an_endless_loop() {
    for endless in [
        "for (;;) x[0]++;",
        "while (1) x[0]++;",
        "for (int i = 0; i < 4;) x[i]++;",
        "for (int i = 0; i >= 0 || 1; i++) x[0]++;",
    ] {
        assert_body_refused(endless, "this loop never ends");
    }
}
