//! Runs the user's C preprocessor.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use highwater_model::{Diagnostic, Span};

use super::compiler::{Compiler, as_operand};
use crate::{Error, Options};

/// The most bytes that a file may have, before or after preprocessing.
const MAX_BYTES: u64 = 128 << 20;

/// The preprocessor's output, and the user's files that went into it.
pub struct Preprocessed {
    pub output: String,
    pub files: Vec<PathBuf>,
    pub sources: Vec<Vec<u8>>,
    pub is_cpp: bool,
    /// `None` for a text that was given already preprocessed.
    pub compiler: Option<Compiler>,
    /// The index of each file by its name in line markers; `None` for a system header.
    names: HashMap<String, Option<u32>>,
}

/// `# 12 "name" flags`: the next line is line 12 of that file.
pub struct Marker<'a> {
    pub line: u32,
    pub name: &'a str,
    pub enters: bool,
    is_system: bool,
}

impl<'a> Marker<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (line, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
        let (name, flags) = rest.rsplit_once('"')?;
        let (enters, is_system) = (flags.contains('1'), flags.contains('3'));
        Some(Self { line: line.parse().ok()?, name, enters, is_system })
    }
}

impl Preprocessed {
    pub fn from_text(path: &Path, text: &str) -> Self {
        let (files, sources, names) = (
            vec![path.to_owned()],
            vec![text.into()],
            HashMap::from([("text".to_owned(), Some(0))]),
        );
        let output = format!("# 1 \"text\"\n{text}");
        Self { output, files, sources, is_cpp: is_cpp(path), compiler: None, names }
    }

    /// The macros by which the compiler describes its target, with no other text.
    pub fn target_only(&self) -> Self {
        let describes = |line: &&str| {
            let name = line.strip_prefix("#define __").unwrap_or_default();
            ["SIZEOF_", "CHAR_UNSIGNED__", "BYTE_ORDER__"].iter().any(|it| name.starts_with(it))
        };
        let output = self.output.lines().filter(describes).collect::<Vec<_>>().join("\n");
        let (files, sources, names) = Default::default();
        Self { output, files, sources, is_cpp: false, compiler: None, names }
    }

    pub fn file_named(&self, name: &str) -> Option<u32> {
        self.names.get(name).copied().flatten()
    }

    /// Makes the included file `file` the first, and returns the line of the first file that brings
    /// it in, if that does so itself. That file takes the other's place.
    pub fn lead_with(&mut self, file: u32) -> Option<Span> {
        let markers = self.output.lines().filter_map(Marker::parse);
        let mut after =
            markers.skip_while(|it| !(it.enters && self.file_named(it.name) == Some(file)));
        let line = after.find(|it| self.file_named(it.name) == Some(0))?.line.checked_sub(1)?;
        let mut lines = self.sources[0].split_inclusive(|&byte| byte == b'\n');
        let start: usize =
            lines.by_ref().take(line.checked_sub(1)? as usize).map(<[u8]>::len).sum();
        let text = lines.next()?.trim_ascii_end();
        let name = self.files.get(file as usize)?.file_name()?.to_string_lossy().into_owned();
        String::from_utf8_lossy(text).contains(&format!("{name}\"")).then_some(())?;
        let span = Span { file, line, start: start as u32, end: (start + text.len()) as u32 };
        self.files.swap(0, file as usize);
        self.sources.swap(0, file as usize);
        for index in self.names.values_mut().flatten() {
            *index = if *index == 0 {
                file
            } else if *index == file {
                0
            } else {
                *index
            };
        }
        Some(span)
    }

    /// Loads each file of the user's that the output enters.
    fn load_included(&mut self) {
        let mut including = Vec::new();
        for text in self.output.lines() {
            let Some(marker) = Marker::parse(text) else { continue };
            if text.ends_with("\" 2") || text.contains("\" 2 ") {
                including.pop();
            }
            if !self.names.contains_key(marker.name) {
                let path = PathBuf::from(marker.name.replace("\\\"", "\"").replace("\\\\", "\\"));
                let is_foreign = marker.is_system || marker.name.starts_with('<');
                let index = if is_foreign || self.is_cpp && crate::cpp::headers::is_built_in(&path)
                {
                    None
                } else if marker.enters {
                    self.sources.push(read_limited(&path).unwrap_or_default());
                    self.files.push(path);
                    Some(self.files.len() as u32 - 1)
                } else {
                    // The first name, or one that `#line` gives to the present file.
                    including.last().copied().unwrap_or(Some(0))
                };
                self.names.insert(marker.name.to_owned(), index);
            }
            if marker.enters {
                including.push(self.file_named(marker.name));
            }
        }
    }
}

fn is_cpp(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("cpp" | "cc" | "cxx" | "c++" | "C" | "hpp" | "hh"))
}

fn read_limited(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn preprocess(path: &Path, options: &Options) -> Result<Preprocessed, Error> {
    let refuse = |diagnostic: Diagnostic| Error::new(vec![diagnostic], vec![path.to_owned()]);
    let source = read_source(path).map_err(refuse)?;
    let compiler = Compiler::for_file(path, options)?;

    let is_cpp = is_cpp(path);
    let stand_ins = is_cpp.then(crate::cpp::headers::stand_ins).transpose().map_err(|error| {
        refuse(Diagnostic::new(
            format!("no temporary file can be written: {error}"),
            Span::default(),
        ))
    })?;
    let reader = stand_ins.as_ref().map_or(compiler.clone(), |it| compiler.searching(it.path()));
    let run = |language| run_compiler(&reader, path, language).map_err(refuse);
    let mut output = run(if is_cpp { "c++" } else { "c" })?;
    // A machine with only a C compiler can still read plain C in a C++ file.
    if is_cpp && output.as_ref().is_err_and(|complaints| complaints.contains("cc1plus")) {
        output = run("c")?;
    }
    let output = output.map_err(|complaints| explain(&complaints, path))?;
    let (files, sources, names) = (vec![path.to_owned()], vec![source], HashMap::new());
    let compiler = Some(compiler);
    let mut preprocessed = Preprocessed { output, files, sources, is_cpp, compiler, names };
    preprocessed.load_included();
    Ok(preprocessed)
}

fn read_source(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let fault =
        |what: &str| Diagnostic::new(format!("`{}` {what}", path.display()), Span::default());
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(
            fault("is not a regular file").with_help("give the C file that holds the kernel")
        );
    }
    let source = read_limited(path).map_err(|error| fault(&format!("cannot be read: {error}")))?;
    if source.len() as u64 > MAX_BYTES {
        return Err(fault("is larger than the limit of 128 MiB"));
    }
    if source.contains(&0) {
        return Err(fault("is binary, or is text in UTF-16")
            .with_help("give a C source file, saved as UTF-8 or ASCII"));
    }
    if source.trim_ascii().is_empty() {
        return Err(fault("is empty").with_help("give the C file that holds the kernel"));
    }
    Ok(source)
}

/// The compiler's output, or its complaints.
fn run_compiler(
    compiler: &Compiler,
    path: &Path,
    language: &str,
) -> Result<Result<String, String>, Diagnostic> {
    let failed = |error: std::io::Error| compiler.not_run(&error);
    let mut command = compiler.command();
    // glibc's `isdigit` and its kin are then calls, and no look-ups in a table of its own.
    command.args(["-E", "-dD", "-w", "-D__NO_CTYPE", "-x", language]);
    command.arg(as_operand(path)).env("LC_ALL", "C");
    tracing::debug!(?command, "preprocessing");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(failed)?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let (output, complaints) = std::thread::scope(|scope| {
        let complaints = scope.spawn(|| drain(stderr));
        (drain(stdout), complaints.join().unwrap_or_default())
    });
    let status = child.wait().map_err(failed)?;
    if output.len() as u64 > MAX_BYTES {
        let message = "the file is larger than the limit of 128 MiB once it is preprocessed";
        return Err(Diagnostic::new(message, Span::default()));
    }
    Ok(if status.success() { Ok(output) } else { Err(complaints) })
}

/// Reads up to the limit and closes the pipe, which stops a compiler that writes more.
fn drain(pipe: Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    if let Some(Err(error)) = pipe.map(|pipe| pipe.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        return format!("error: {error}");
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Turns the compiler's `file:line:column: error: message` lines into diagnostics.
fn explain(complaints: &str, path: &Path) -> Error {
    let mut files = vec![path.to_owned()];
    let mut diagnostics = Vec::new();
    for (place, message) in
        complaints.lines().filter_map(|line| line.split_once("error: ")).take(20)
    {
        let span = locate(place, &mut files).unwrap_or_default();
        let header = message.strip_suffix(": No such file or directory");
        let header =
            header.or(message.strip_suffix(" file not found").map(|h| h.trim_matches('\'')));
        diagnostics.push(match header {
            Some(header) => missing_header(header, span),
            None => Diagnostic::new(format!("the preprocessor stops: {message}"), span)
                .with_help("give the `-I` and `-D` flags that the file is compiled with"),
        });
    }
    if diagnostics.is_empty() {
        let message = format!("the preprocessor failed: {}", complaints.trim());
        diagnostics.push(Diagnostic::new(message, Span::default()));
    }
    Error::new(diagnostics, files)
}

fn missing_header(header: &str, span: Span) -> Diagnostic {
    let is_cpp =
        !header.contains('.') || ["ap_", "hls_", "ac_"].iter().any(|p| header.starts_with(p));
    let diagnostic = Diagnostic::new(format!("the header `{header}` is not found"), span);
    if is_cpp {
        return diagnostic.with_help("it is a C++ header that is not built in, or the file is not named as C++: add its directory with `-I`, or end the name in `.cpp`");
    }
    diagnostic
        .with_help("add its directory with `-I DIR`, or take the build's flags")
        .about(highwater_model::Setting::CompileCommands)
}

fn locate(place: &str, files: &mut Vec<PathBuf>) -> Option<Span> {
    let (name, rest) = place.split_once(':')?;
    let line: u32 = rest.split(':').next()?.parse().ok()?;
    let source = read_limited(Path::new(name)).ok()?;
    let mut lines = source.split_inclusive(|&byte| byte == b'\n');
    let start: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(<[u8]>::len).sum();
    let end = start + lines.next()?.trim_ascii_end().len();
    let file =
        files.iter().position(|file| as_operand(file) == Path::new(name)).unwrap_or_else(|| {
            files.push(name.into());
            files.len() - 1
        });
    Some(Span { file: file as u32, line, start: start as u32, end: end as u32 })
}
