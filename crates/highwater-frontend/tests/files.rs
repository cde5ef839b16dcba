//! Files as people save and build them, and the choice of the kernel.

use std::path::Path;

use highwater_frontend::{Error, Options, Parsed, read};
use highwater_model::StatementKind;

const KERNEL: &str = "#define N \\\n  8\n// Größe\nvoid clear(int *x) {\n#pragma HLS pipeline II=1\n  for (int i = 0; i < N; i++)\n    x[i] = 0;\n}\n";

fn read_as(name: &str, bytes: &[u8], options: &Options) -> Result<Parsed, Error> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(&path, options)
}

fn peak(parsed: &Parsed) -> u128 {
    highwater_replay::analyze(&parsed.kernel).unwrap().elements.value
}

#[test]
fn encodings_line_ends_and_names_change_nothing() {
    let variants = [
        ("crlf.c", KERNEL.replace('\n', "\r\n").into_bytes()),
        ("bom.c", format!("\u{feff}{KERNEL}").into_bytes()),
        ("latin.c", KERNEL.chars().map(|letter| letter as u8).collect()),
        ("my \"best\" größe.c", KERNEL.trim_end().into()),
    ];
    for (name, bytes) in variants {
        let parsed = read_as(name, &bytes, &Options::default()).unwrap();
        assert_eq!(peak(&parsed), 8, "{name}");
        let mut found = Vec::new();
        parsed.kernel.walk(|statement| match &statement.kind {
            StatementKind::Pragma(text) => found.push((statement.span.line, text.as_bytes())),
            StatementKind::Operation(expr) => {
                found.push((
                    expr.span.line,
                    &bytes[expr.span.start as usize..expr.span.end as usize],
                ));
            }
            _ => {}
        });
        assert_eq!(found, [(5, &b"HLS pipeline II=1"[..]), (7, b"x[i] = 0")], "{name}");
    }
}

#[test]
fn flags_come_from_a_compilation_database() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    };
    write("my headers/rows.h", "#define ROWS 3\n");
    let text =
        "#include <rows.h>\nvoid f(int *x) { for (int i = 0; i < ROWS * COLUMNS; i++) x[i] = 0; }";
    let (listed, unlisted) = (write("f.c", text), write("g.c", text));
    let entry = serde_json::json!([{
        "directory": directory.path().join("build"),
        "file": "../f.c",
        "command": "gcc '-I../my headers' -D COLUMNS=5 -O2 -c ../f.c -o f.o",
    }]);
    let mut options = Options::default();
    options.compile_commands =
        write("build/compile_commands.json", &entry.to_string()).parent().map(Path::to_owned);

    assert_eq!(peak(&read(&listed, &options).unwrap()), 15);
    assert!(read(&unlisted, &options).unwrap_err().to_string().contains("has no entry for"));
}

/// Reads `text` as `f.c`, which a database builds with `command`, beside some other `files`.
fn read_built(text: &str, command: &str, files: &[(&str, &str)]) -> Result<Parsed, Error> {
    let directory = tempfile::tempdir().unwrap();
    let entry =
        serde_json::json!([{"directory": directory.path(), "file": "f.c", "command": command}]);
    let database = entry.to_string();
    for (name, text) in [("f.c", text), ("compile_commands.json", &database)].iter().chain(files) {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let mut options = Options::default();
    options.compiler = Some("gcc".to_owned());
    options.compile_commands = Some(directory.path().to_owned());
    read(&directory.path().join("f.c"), &options)
}

const CLEAR: &str = "void f(int *x) { for (int i = 0; i < N; i++) x[i] = 0; }";

#[test]
fn every_spelling_of_a_flag_counts() {
    let files = [("a.rsp", "-Wall\r\n@b.rsp\r\n"), ("b.rsp", "'-DN=7'"), ("n.h", "#define N 7\n")];
    for flags in [
        "@a.rsp",
        "-Wp,-MD,f.d,-DN=7",
        "--include n.h",
        "--include=n.h",
        "-Xclang -include -Xclang n.h",
        "--define-macro N=7",
        "-D N=7 -MF -DN=9",
    ] {
        let parsed = read_built(CLEAR, &format!("ccache gcc {flags} -c f.c"), &files).unwrap();
        assert_eq!((peak(&parsed), parsed.warnings.len()), (7, 0), "{flags}");
    }
}

#[test]
fn another_compiler_and_dropped_flags_are_named() {
    let command = "other-gcc -DN=2 -mno-such-cpu -funsigned-char -fplugin=x.so -Wall -g -c f.c";
    let text = "void f(int *x) { for (int i = 0; i < N + (char)255; i++) x[i] = 0; }";
    let parsed = read_built(text, command, &[]).unwrap();
    assert_eq!(peak(&parsed), 257);
    assert!(parsed.warnings[0].message.contains("uses `other-gcc`, but `gcc` is run"));
    assert!(parsed.warnings[1].message.ends_with("`-fplugin=x.so -mno-such-cpu`"));
}

#[test]
fn no_value_names_a_file_of_options() {
    let files = [("options", "M -DN=3")];
    for flags in ["-D@options", "-U@options", "-Wp,-D@options"] {
        let error = read_built(CLEAR, &format!("gcc {flags} f.c"), &files).unwrap_err();
        assert!(error.to_string().contains("names no macro"), "{flags}: {error}");
    }
    let error = read_built(CLEAR, "gcc -include@options f.c", &files).unwrap_err();
    assert!(error.to_string().contains("@options` is not found"), "{error}");
    let error = read_built(CLEAR, "gcc @loop f.c", &[("loop", "@loop")]).unwrap_err();
    assert!(error.to_string().contains("more than 64 response files"));

    let mut options = Options::default();
    options.defines.push("@options".to_owned());
    assert!(
        read_as("f.c", CLEAR.as_bytes(), &options)
            .is_err_and(|it| it.to_string().contains("no macro"))
    );
}

#[test]
fn the_kernel_is_the_one_function_that_no_other_calls() {
    let text = "void leaf(int *x) { *x = 0; } void root(int *x) { leaf(x); } int main(void) { int x; root(&x); }";
    assert_eq!(read_as("k.c", text.as_bytes(), &Options::default()).unwrap().kernel.name, "root");

    let two = format!("{text} void other(void) {{}}");
    let error = read_as("k.c", two.as_bytes(), &Options::default()).unwrap_err();
    assert_eq!(
        error.diagnostics[0].help.as_deref(),
        Some("choose the kernel from `root`, `other`")
    );
}

#[test]
fn a_flag_that_names_nothing_is_an_error() {
    let mut options = Options::default();
    options.temporaries.push("y".to_owned());
    options.params.push(("N".to_owned(), 4));
    let error = read_as("k.c", KERNEL.as_bytes(), &options).unwrap_err();
    let helps: Vec<_> =
        error.diagnostics.iter().filter_map(|fault| fault.help.as_deref()).collect();
    assert_eq!(helps[0], "its variables are `x`");
    assert!(helps[1].ends_with("set it with `-D N=4`"));
}

#[test]
fn a_macro_stays_a_name_unless_the_preprocessor_tests_it() {
    let mut options = Options::default();
    options.symbolic.push("N".to_owned());
    let kept =
        read_as("k.c", format!("#if !defined(N)\n{KERNEL}#endif\n").as_bytes(), &options).unwrap();
    assert_eq!((kept.kernel.sizes[0].name.as_str(), kept.kernel.sizes[0].value), ("N", None));

    let error =
        read_as("k.c", format!("{KERNEL}#if (N > 4)\n#endif\n").as_bytes(), &options).unwrap_err();
    assert_eq!(error.diagnostics[0].span.line, 9);
}

#[test]
fn text_that_needs_no_preprocessor_is_read_without_one() {
    let mut options = Options::default();
    options.compiler = Some("no-such-compiler".to_owned());
    let text = "void f(long *x) { /* two */ x[0] = x[1] = 0; }";
    let parsed = highwater_frontend::read_preprocessed(Path::new("k.c"), text, &options).unwrap();
    assert_eq!(highwater_replay::analyze(&parsed.kernel).unwrap().bytes.value, 16);
}
