//! Takes the flags that decide what a file means from a `compile_commands.json`.
//!
//! The database may come with a downloaded project, so nothing in it is run, and only flags that
//! are listed here reach the compiler.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use highwater_model::{Diagnostic, Setting, Span};
use serde::Deserialize;

use super::compiler::{as_operand, macro_flag};

/// Response files may name each other.
const MAX_RESPONSE_FILES: usize = 64;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// What a build says of one file.
#[derive(Default)]
pub struct Build {
    /// Its compiler, as the command names it.
    pub compiler: String,
    /// Paths and macros, which any compiler takes.
    pub preprocessing: Vec<OsString>,
    /// Flags for the target and the dialect, which another compiler may reject.
    pub target: Vec<String>,
    /// Flags that are not passed on, and might change what the file means.
    pub dropped: Vec<String>,
}

/// Each spelling of a flag that takes a path or a macro, and the one that is passed on.
const VALUE_FLAGS: [(&str, &str); 16] = [
    ("--include-directory", "-I"),
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--include", "-include"),
    ("--imacros", "-imacros"),
    ("--sysroot", "--sysroot="),
    ("-isysroot", "-isysroot"),
    ("-isystem", "-isystem"),
    ("-iquote", "-iquote"),
    ("-idirafter", "-idirafter"),
    ("-include-pch", ""),
    ("-include", "-include"),
    ("-imacros", "-imacros"),
    ("-I", "-I"),
    ("-D", "-D"),
    ("-U", "-U"),
];

/// `-f` flags, without `no-` or a value, that change types, arithmetic or predefined macros.
const DIALECT_FLAGS: &str = "signed-char unsigned-char short-enums short-wchar pack-struct \
    signed-bitfields unsigned-bitfields openmp openmp-simd openacc freestanding hosted builtin \
    fast-math finite-math-only fp-contract excess-precision wrapv ms-extensions gnu89-inline \
    PIC pic PIE pie strict-aliasing dollars-in-identifiers";

/// Starts of flags that concern only messages, outputs, linking or the quality of code.
const HARMLESS_FLAGS: &str = "-W -g -M -l -L -T -pedantic -pipe -save-temps -static -shared \
    -rdynamic -nostdlib -nostartfiles -fdiagnostics -fcolor -fmessage -flto -fdata-sections \
    -ffunction-sections -fstack -fomit-frame -fvisibility -fcommon -fsanitize -fprofile -ftree \
    -finline -funroll -fexceptions -frtti -funwind -fasynchronous -fdebug -fmacro-prefix -ffile \
    -fplt -fcf-protection -fmath-errno -fmodules-ts -fdeps -fmodule-mapper -ftest-coverage \
    --coverage";

/// Flags whose next word is no flag, though it may look like one.
const FLAGS_WITH_A_WORD: [&str; 9] =
    ["-o", "-MF", "-MT", "-MQ", "-x", "-Xlinker", "-Xassembler", "-mllvm", "--param"];

/// Programs that stand before the compiler in a command.
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

fn fault(database: &Path, what: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` {what}", json_file(database).display()), Span::default())
        .with_help("name the build directory of this file, or give its flags with `-I` and `-D`")
        .about(Setting::CompileCommands)
}

fn json_file(database: &Path) -> PathBuf {
    if database.is_dir() { database.join("compile_commands.json") } else { database.into() }
}

/// The entries of `database`, with paths that hold in the present directory.
fn entries(database: &Path) -> Result<Vec<Entry>, Diagnostic> {
    let path = json_file(database);
    let text = std::fs::read(&path)
        .map_err(|error| fault(database, &format!("cannot be read: {error}")))?;
    let mut entries: Vec<Entry> =
        serde_json::from_str(String::from_utf8_lossy(&text).trim_start_matches('\u{feff}'))
            .map_err(|error| fault(database, &format!("is no compilation database: {error}")))?;
    for entry in &mut entries {
        entry.directory = path.parent().unwrap_or(Path::new("")).join(&entry.directory);
        entry.file = entry.directory.join(&entry.file).canonicalize().unwrap_or_default();
    }
    Ok(entries)
}

/// The files that `database` builds.
pub fn files_of(database: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    Ok(entries(database)?.into_iter().map(|entry| entry.file).collect())
}

/// The build of `file` in `database`, which is the JSON file or its directory.
pub fn build_of(file: &Path, database: &Path) -> Result<Build, Diagnostic> {
    let (fault, wanted) = (|what: String| fault(database, &what), file.canonicalize().ok());
    let entry = entries(database)?.into_iter().find(|entry| Some(&entry.file) == wanted.as_ref());
    let entry = entry.ok_or_else(|| fault(format!("has no entry for `{}`", file.display())))?;
    let words = entry.arguments.or_else(|| shlex::split(&entry.command?));
    let words = words.ok_or_else(|| fault(format!("has no command for `{}`", file.display())))?;
    Build::new(words, &entry.directory).map_err(fault)
}

impl Build {
    fn new(words: Vec<String>, directory: &Path) -> Result<Self, String> {
        let is_launcher = |word: &String| {
            Path::new(word).file_stem().is_some_and(|name| LAUNCHERS.iter().any(|it| *it == name))
        };
        let mut words = words.into_iter().skip_while(is_launcher);
        let mut build = Self { compiler: words.next().unwrap_or_default(), ..Self::default() };
        let mut words = unwrapped(words.collect(), directory)?.into_iter();
        while let Some(word) = words.next() {
            if let Some((flag, joined)) = value_flag(&word) {
                let value = joined.map(str::to_owned).or_else(|| words.next());
                build.add_value(flag, &value.unwrap_or_default(), directory)?;
            } else if word == "-target" {
                build.add_flag(format!("--target={}", words.next().unwrap_or_default()));
            } else if FLAGS_WITH_A_WORD.contains(&word.as_str()) {
                words.next();
            } else if word.starts_with('-') {
                build.add_flag(word);
            }
        }
        Ok(build)
    }

    fn add_value(&mut self, flag: &str, value: &str, directory: &Path) -> Result<(), String> {
        let path = directory.join(value);
        // These two also search the include path.
        let is_searched = matches!(flag, "-include" | "-imacros")
            && !path.exists()
            && value.starts_with(|first: char| first.is_alphanumeric() || first == '_');
        let mut whole = OsString::from(flag);
        match flag {
            "" => return Ok(()),
            "-D" | "-U" => whole = macro_flag(flag, value).map_err(|why| format!("has {why}"))?,
            _ if is_searched => whole.push(value),
            _ => whole.push(as_operand(&path)),
        }
        self.preprocessing.push(whole);
        Ok(())
    }

    fn add_flag(&mut self, flag: String) {
        let positive = flag.replacen("-fno-", "-f", 1);
        let feature = positive.strip_prefix("-f").and_then(|rest| rest.split('=').next());
        let is_plain = flag.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_=.,+".contains(&it));
        let is_for_target = ["-m", "-O", "-std=", "--std=", "--target="]
            .iter()
            .any(|start| flag.starts_with(start))
            || ["-ansi", "-pthread", "-nostdinc", "-undef", "-trigraphs"].contains(&flag.as_str())
            || DIALECT_FLAGS.split_whitespace().any(|known| Some(known) == feature);
        let is_harmless = ["-c", "-S", "-w", "-v", "-s", "--"].contains(&flag.as_str())
            || flag.starts_with("-o")
            || HARMLESS_FLAGS.split_whitespace().any(|start| positive.starts_with(start));
        if is_for_target && is_plain {
            self.target.push(flag);
        } else if !is_harmless {
            self.dropped.push(flag);
        }
    }
}

/// The flag to pass on, and its value if that is part of `word`.
fn value_flag(word: &str) -> Option<(&'static str, Option<&str>)> {
    VALUE_FLAGS.iter().find_map(|&(spelling, flag)| match word.strip_prefix(spelling)? {
        "" => Some((flag, None)),
        rest if spelling.starts_with("--") => Some((flag, Some(rest.strip_prefix('=')?))),
        rest => Some((flag, Some(rest))),
    })
}

/// `words` with response files read, and with what is meant for the preprocessor taken out of its
/// wrapping.
fn unwrapped(mut words: VecDeque<String>, directory: &Path) -> Result<Vec<String>, String> {
    let (mut plain, mut files) = (Vec::new(), 0);
    while let Some(word) = words.pop_front() {
        let inner = if let Some(name) = word.strip_prefix('@') {
            files += 1;
            if files > MAX_RESPONSE_FILES {
                return Err(format!("names more than {MAX_RESPONSE_FILES} response files"));
            }
            response_file(&directory.join(name))
                .map_err(|why| format!("names the response file `{name}`, which {why}"))?
        } else if let Some(list) = word.strip_prefix("-Wp,") {
            list.split(',').map(str::to_owned).collect()
        } else {
            plain.extend((word != "-Xpreprocessor" && word != "-Xclang").then_some(word));
            continue;
        };
        inner.into_iter().rev().for_each(|word| words.push_front(word));
    }
    Ok(plain)
}

fn response_file(path: &Path) -> Result<Vec<String>, String> {
    if !path.is_file() {
        return Err("is not there".to_owned());
    }
    let bytes = std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
    let text = String::from_utf8_lossy(&bytes).replace(['\r', '\u{feff}'], " ");
    shlex::split(&text).ok_or_else(|| "has a quotation that never ends".to_owned())
}
