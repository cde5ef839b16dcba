//! Reads back what the command `model` gives.

use std::collections::BTreeMap;
use std::path::Path;

use highwater_frontend::Options;
use highwater_model::{Diagnostic, Kernel, Span};
use serde::Deserialize;

use crate::{Error, Result};

/// The version of a saved model's `program`.
pub const FORMAT: u32 = 1;

/// A model file may be this long.
const MAX_BYTES: u64 = 256 << 20;

/// `program` has all of a kernel. A compiler that has no C gives `isl` alone.
#[derive(Deserialize)]
struct Saved {
    program: Option<Kernel>,
    isl: Option<Relations>,
}

#[derive(Deserialize)]
struct Version {
    format: Option<u32>,
}

#[derive(Deserialize)]
struct Relations {
    #[serde(default)]
    arrays: Vec<String>,
    #[serde(default)]
    unions: BTreeMap<String, String>,
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

pub fn is_model(path: &Path) -> bool {
    has_extension(path, "json") || has_extension(path, "isl")
}

/// The kernel in the file at `path`. The values of sizes leave `options` if they are used up, as
/// they are by isl's notation, whose kernels have constants for those.
pub fn read(path: &Path, options: &mut Options) -> Result<Kernel> {
    if std::fs::metadata(path).is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(Error::unreadable(
            path,
            format!("a model may have at most {} MiB", MAX_BYTES >> 20),
        ));
    }
    let bytes = std::fs::read(path).map_err(|error| Error::unreadable(path, error))?;
    let text = String::from_utf8_lossy(&bytes);
    let mut kernel = match has_extension(path, "isl") {
        true => from_notation(path, &text, options)?,
        false => from_json(path, text.trim_start_matches('\u{feff}'), options)?,
    };
    kernel.validate().map_err(|refusal| Error::unreadable(path, refusal))?;
    if kernel.sizes.is_empty() {
        options.params.clear();
    }
    let obstacle = "the kernel cannot be rewritten: it was read from a model, and not from C";
    kernel.surroundings.obstacle = Some(Diagnostic::new(obstacle, Span::default()));
    Ok(kernel)
}

fn from_notation(path: &Path, text: &str, options: &mut Options) -> Result<Kernel> {
    let values = std::mem::take(&mut options.params);
    highwater_reorder::notation::read_symbolically(path, text, &values, &options.symbolic)
        .map_err(|refusal| Error::refused(refusal, vec![path.to_owned()]))
}

fn from_json(path: &Path, text: &str, options: &mut Options) -> Result<Kernel> {
    let malformed = |error: serde_json::Error| Error::unreadable(path, error);
    // The version comes first, since another format may not parse as this one.
    let Version { format } = serde_json::from_str(text).map_err(malformed)?;
    if let Some(format) = format.filter(|&format| format != FORMAT) {
        return Err(Error::unreadable(
            path,
            format!("its format is {format}, and this release reads {FORMAT}"),
        ));
    }
    match serde_json::from_str(text).map_err(malformed)? {
        Saved { program: Some(kernel), .. } => Ok(kernel),
        Saved { isl: Some(Relations { arrays, unions }), .. } => {
            let arrays = arrays.iter().map(|array| format!("# array {array}\n"));
            let unions = unions.iter().map(|(name, value)| format!("{name} := {value};\n"));
            from_notation(path, &arrays.chain(unions).collect::<String>(), options)
        }
        _ => Err(Error::unreadable(path, "it has no `program` and no `isl`")),
    }
}

/// Gives a model the roles and the sizes in `options`, as the front end does for C.
pub fn apply_options(kernel: &mut Kernel, options: &Options) -> Result<()> {
    let unknown =
        |name: &str| Error::plain(format!("`{name}` names nothing that this model leaves open"));
    for name in options.temporaries.iter().chain(&options.streams) {
        let variable = kernel.variables.iter_mut().find(|variable| variable.name == *name);
        let variable = variable.ok_or_else(|| unknown(name))?;
        variable.visible_after &= !options.temporaries.contains(name);
        variable.streamed |= options.streams.contains(name);
    }
    let values = options.params.iter().map(|(name, value)| (name, Some(*value)));
    for (name, value) in values.chain(options.symbolic.iter().map(|name| (name, None))) {
        let size = kernel.sizes.iter_mut().find(|size| size.name == *name && !size.pinned);
        size.ok_or_else(|| unknown(name))?.value = value;
    }
    Ok(())
}
