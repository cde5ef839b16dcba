//! Takes a file's preprocessing flags from a `compile_commands.json`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use highwater_model::{Diagnostic, Span};
use serde::Deserialize;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

const PATH_FLAGS: [&str; 7] =
    ["-isystem", "-iquote", "-idirafter", "-include", "-imacros", "--sysroot=", "-I"];
const TEXT_FLAGS: [&str; 2] = ["-D", "-U"];
/// Flags that change a predefined macro. No other is passed on, so the database runs nothing.
const PLAIN_FLAGS: [&str; 5] = ["-funsigned-char", "-fsigned-char", "-fopenmp", "-ansi", "-m32"];

/// The flags of `file` in `database`, which is the JSON file or its directory.
pub fn flags_for(file: &Path, database: &Path) -> Result<Vec<OsString>, Diagnostic> {
    let path =
        if database.is_dir() { database.join("compile_commands.json") } else { database.into() };
    let fault = |what: String| {
        Diagnostic::new(format!("`{}` {what}", path.display()), Span::default()).with_help(
            "give `-p` the build directory of this file, or give its flags with `-I` and `-D`",
        )
    };
    let text = std::fs::read(&path).map_err(|error| fault(format!("cannot be read: {error}")))?;
    let entries: Vec<Entry> = serde_json::from_slice(&text)
        .map_err(|error| fault(format!("is no compilation database: {error}")))?;
    let (base, wanted) = (path.parent().unwrap_or(Path::new("")), file.canonicalize().ok());
    let is_wanted =
        |entry: &Entry| base.join(&entry.directory).join(&entry.file).canonicalize().ok() == wanted;
    let entry = entries.into_iter().find(is_wanted);
    let entry = entry.ok_or_else(|| fault(format!("has no entry for `{}`", file.display())))?;
    let words = entry.arguments.or_else(|| shlex::split(&entry.command?));
    let words = words.ok_or_else(|| fault(format!("has no command for `{}`", file.display())))?;
    Ok(preprocessing_flags(words, &base.join(entry.directory)))
}

fn preprocessing_flags(words: Vec<String>, directory: &Path) -> Vec<OsString> {
    let mut flags = Vec::new();
    let mut words = words.into_iter().skip(1);
    while let Some(word) = words.next() {
        if word.starts_with("-std=") || PLAIN_FLAGS.contains(&word.as_str()) {
            flags.push(word.into());
        } else if let Some(flag) =
            PATH_FLAGS.iter().chain(&TEXT_FLAGS).find(|f| word.starts_with(**f))
        {
            let joined = Some(word[flag.len()..].to_owned()).filter(|value| !value.is_empty());
            let Some(value) = joined.or_else(|| words.next()) else { break };
            let path = directory.join(&value);
            // `-include` also searches the include path.
            let is_path = PATH_FLAGS.contains(flag) && (*flag != "-include" || path.exists());
            let mut whole = OsString::from(flag);
            whole.push(if is_path { path.into_os_string() } else { value.into() });
            flags.push(whole);
        }
    }
    flags
}
