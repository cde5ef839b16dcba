//! Reads back what `highwater model` writes.

use std::collections::BTreeMap;
use std::path::Path;

use highwater_frontend::Options;
use highwater_model::{Diagnostic, Kernel, Span};
use serde::Deserialize;

use crate::diagnostics::Failure;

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

/// The kernel in the file at `path`, or `None` if its name does not end in `.json` or `.isl`.
pub fn read_saved(path: &Path, options: &Options) -> Result<Option<Kernel>, Failure> {
    let extension =
        path.extension().map(|own| own.to_string_lossy().to_lowercase()).unwrap_or_default();
    if extension != "json" && extension != "isl" {
        return Ok(None);
    }
    let fault =
        |message: String| Failure::plain(format!("cannot read {}: {message}", path.display()));
    if std::fs::metadata(path).is_ok_and(|own| own.len() > MAX_BYTES) {
        return Err(fault(format!("a model may have at most {} MiB", MAX_BYTES >> 20)));
    }
    let bytes = std::fs::read(path).map_err(|error| fault(error.to_string()))?;
    let text = String::from_utf8_lossy(&bytes);
    let from_notation = |text: &str| {
        let read = highwater_transform::notation::read(path, text, &options.params);
        read.map_err(|refusal| Failure::new(vec![refusal.diagnostic], vec![path.to_owned()]))
    };
    let mut kernel = if extension == "isl" {
        from_notation(&text)?
    } else {
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| fault(error.to_string());
        if let Some(format) = serde_json::from_str::<Version>(text)
            .map_err(malformed)?
            .format
            .filter(|&own| own != FORMAT)
        {
            return Err(fault(format!("its format is {format}, and this release reads {FORMAT}")));
        }
        match serde_json::from_str(text).map_err(malformed)? {
            Saved { program: Some(kernel), .. } => kernel,
            Saved { isl: Some(Relations { arrays, unions }), .. } => {
                let arrays = arrays.iter().map(|array| format!("# array {array}\n"));
                from_notation(
                    &arrays
                        .chain(unions.iter().map(|(name, value)| format!("{name} := {value};\n")))
                        .collect::<String>(),
                )?
            }
            _ => return Err(fault("it has no `program` and no `isl`".into())),
        }
    };
    kernel.validate().map_err(|refusal| fault(refusal.to_string()))?;
    apply_flags(&mut kernel, options, extension == "json")?;
    let obstacle = "the kernel cannot be rewritten: it was read from a model, and not from C";
    kernel.surroundings.obstacle = Some(Diagnostic::new(obstacle, Span::default()));
    Ok(Some(kernel))
}

fn apply_flags(kernel: &mut Kernel, options: &Options, has_sizes: bool) -> Result<(), Failure> {
    let unknown = |flag: &str, name: &str| {
        Failure::plain(format!("`{flag} {name}` names nothing that this model leaves open"))
    };
    for (flag, names) in [("--temp", &options.temporaries), ("--stream", &options.streams)] {
        for name in names {
            let variable = kernel
                .variables
                .iter_mut()
                .find(|own| own.name == *name)
                .ok_or_else(|| unknown(flag, name))?;
            variable.visible_after &= flag != "--temp";
            variable.streamed |= flag == "--stream";
        }
    }
    let values = options
        .params
        .iter()
        .filter(|_| has_sizes && !kernel.sizes.is_empty())
        .map(|(name, value)| ("--param", name, Some(*value)));
    for (flag, name, value) in values
        .chain(options.symbolic.iter().map(|name| ("--symbolic", name, None)))
        .collect::<Vec<_>>()
    {
        kernel
            .sizes
            .iter_mut()
            .find(|own| own.name == *name && !own.pinned)
            .ok_or_else(|| unknown(flag, name))?
            .value = value;
    }
    Ok(())
}
