//! Reads a C loop kernel into a [`Kernel`].
//!
//! The user's own preprocessor runs first. Then calls are inlined, structs are split, pointers
//! become subscripts, and each integer that follows from sizes and iterators is replaced by its
//! value. What cannot be read faithfully is refused, with its place and a way out.
//!
//! ```
//! use highwater_frontend::{Options, read};
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("scale.c");
//! std::fs::write(&path, "void scale(float *x, int n) { while (n--) *x++ *= 2; }")?;
//!
//! let mut options = Options::default();
//! options.params.push(("n".to_owned(), 64));
//! let kernel = read(&path, &options)?.kernel;
//!
//! assert_eq!(highwater_replay::analyze(&kernel)?.elements.value, 64);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod control;
mod flags;
mod lower;
mod make;
mod overruns;
mod pragmas;
mod syntax;
mod text;
mod tidy;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use highwater_model::{Diagnostic, Kernel, Span, StatementKind};
pub use text::Compiler;

/// Enough for the deepest nesting that is accepted. Only the pages that are used cost memory.
const STACK_BYTES: usize = 512 << 20;

/// How to read a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where to look for headers, as `-I` says.
    pub include_dirs: Vec<PathBuf>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// The function that holds the kernel.
    pub function: Option<String>,
    /// The values of integers that the kernel is given (`n`, `f->taps`), and the lengths of what
    /// its pointers reach (`p[]`).
    pub params: Vec<(String, i128)>,
    /// Variables that nobody looks at afterwards. A struct's name stands for all its members.
    pub temporaries: Vec<String>,
    /// Variables whose inputs arrive at their first read and whose outputs leave at their last write.
    pub streams: Vec<String>,
    /// Sizes to keep as names without a value.
    pub symbolic: Vec<String>,
    /// A `compile_commands.json`, or its directory, to take further flags from.
    pub compile_commands: Option<PathBuf>,
    /// The command of the C compiler. The default is `$CC`, or else `cc`.
    pub compiler: Option<String>,
}

/// A kernel that has been read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parsed {
    /// The model.
    pub kernel: Kernel,
    /// What the user should know of how it was read.
    pub warnings: Vec<Diagnostic>,
}

/// Why a file cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", diagnostics.iter().map(|fault| fault.message.as_str()).collect::<Vec<_>>().join("; "))]
#[non_exhaustive]
pub struct Error {
    /// Every fault that was found. There is at least one.
    pub diagnostics: Vec<Diagnostic>,
    /// The files that their spans point into. The first is the user's own.
    pub files: Vec<PathBuf>,
}

impl Error {
    fn new(diagnostics: Vec<Diagnostic>, files: Vec<PathBuf>) -> Self {
        Self { diagnostics, files }
    }
}

/// Reads the kernel of the C file at `path`.
pub fn read(path: &Path, options: &Options) -> Result<Parsed, Error> {
    read_input(text::preprocess(path, options)?, options)
}

/// Reads the kernel of `text`, which holds no `#include` or `#if` and whose macros are already
/// expanded. No compiler runs, and the types have the sizes of a 64-bit Unix. `path` only names it.
pub fn read_preprocessed(path: &Path, text: &str, options: &Options) -> Result<Parsed, Error> {
    read_input(text::Preprocessed::from_text(path, text), options)
}

fn read_input(input: text::Preprocessed, options: &Options) -> Result<Parsed, Error> {
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        match thread.spawn_scoped(scope, || translate(&input, options)) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => Err(vec![Diagnostic::new(
                format!("a thread cannot be started: {error}"),
                Span::default(),
            )]),
        }
    });
    match outcome {
        Ok(mut parsed) => {
            parsed.kernel.files = input.files;
            parsed.warnings.splice(..0, input.compiler.into_iter().flat_map(|it| it.warnings));
            Ok(parsed)
        }
        Err(diagnostics) => Err(Error::new(diagnostics, input.files)),
    }
}

fn translate(input: &text::Preprocessed, options: &Options) -> Result<Parsed, Vec<Diagnostic>> {
    let unit = text::Unit::new(input);
    if let Some((name, span)) =
        options.symbolic.iter().find_map(|name| Some((name, unit.test_of(name)?)))
    {
        let message =
            format!("`{name}` cannot stay a name, because the preprocessor tests its value");
        return Err(vec![
            Diagnostic::new(message, span).with_help("analyse each value on its own, with `-D`"),
        ]);
    }
    let outline = syntax::Outline::new(&unit);
    let region =
        lower::find_region(&outline, options.function.as_deref()).map_err(|fault| vec![fault])?;
    let mut hints = lower::Hints::default();
    loop {
        let mut lowered = lower::lower(&outline, options, &region, &mut hints);
        let mut classes = control::separate(&mut lowered, options);
        let known = hints.nested.len();
        hints.nested.extend(hoisted_data(&lowered));
        if hints.nested.len() > known {
            continue;
        }
        let is_whole = lowered.errors.is_empty();
        lowered.errors.append(&mut classes.errors);
        let races = races_on_control(&lowered, &classes);
        lowered.warnings.extend(races);
        pragmas::settle(&mut lowered.kernel, &classes.controls);
        lowered.facts = tidy::tidy(&mut lowered.kernel, &lowered.facts);
        if is_whole {
            flags::apply(&mut lowered, &classes, options);
        }
        if !lowered.errors.is_empty() {
            return Err(lowered.errors);
        }
        lowered.kernel.validate().map_err(|refusal| vec![refusal.diagnostic])?;
        lower::find_overlaps(&outline, options, &region, &mut lowered);
        lowered.warnings.append(&mut classes.warnings);
        lowered.warnings.extend(overruns::possible_overruns(&lowered.kernel));
        return Ok(Parsed { kernel: lowered.kernel, warnings: lowered.warnings });
    }
}

/// A warning for each iterator or other control scalar that all threads of a team write.
fn races_on_control(lowered: &lower::Lowered, classes: &control::Classes) -> Vec<Diagnostic> {
    let shared = lowered.shared_scalars.iter().filter(|(id, _)| classes.controls[id.0].is_some());
    let mut races: Vec<_> = shared
        .map(|&(id, span)| {
            let name = &lowered.kernel[id].name;
            Diagnostic::new(format!("a race: every thread writes `{name}`, which they share"), span)
                .with_help(format!("add `private({name})`, or declare it inside the loop"))
        })
        .collect();
    races.dedup();
    races
}

/// The assignments that were taken out of their expressions in case they set control, and do not.
fn hoisted_data(lowered: &lower::Lowered) -> Vec<Span> {
    let hoisted: HashSet<_> = lowered.hoisted.iter().collect();
    let mut found = Vec::new();
    lowered.kernel.walk(|statement| {
        let is_data = matches!(statement.kind, StatementKind::Operation(_))
            && hoisted.contains(&statement.span);
        found.extend(is_data.then_some(statement.span));
    });
    found
}
