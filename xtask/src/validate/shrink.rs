//! Turns a disagreement into a small C file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use highwater_model::Kernel;
use highwater_testkit::{Sample, generate, shrink_kernel};

use super::cases::{Case, Known, Loaded, Source, load_sample};
use super::report::Disagreement;
use super::subject::Engines;

/// Writes the smallest kernel that is found to fail the same check, with its faults on top. Gives
/// `None` for a fault that only the file as it stands can show, such as a miss of its listed peak.
pub fn reproduce(
    case: &Case,
    disagreement: &Disagreement,
    engines: &Engines,
    out: &Path,
) -> Result<Option<PathBuf>> {
    let faults = |loaded: Result<Loaded>| {
        let (_, found) = super::judge(&case.name, loaded, engines);
        let same = found.into_iter().find(|found| found.check == disagreement.check);
        same.map(|found| found.faults)
    };
    let (faults, text) = if let Source::Generated { family, seed, as_c } = case.source {
        let faults = |sample: &Sample| faults(load_sample(sample, as_c));
        let small = generate(family, seed).shrink(|sample| faults(sample).is_some());
        (faults(&small), small.to_c())
    } else {
        let faults = |kernel: &Kernel| {
            faults(Ok(Loaded { kernel: kernel.clone(), known: Known::Nothing, text: None }))
        };
        let Some(loaded) = case.load().ok().filter(|it| faults(&it.kernel).is_some()) else {
            return Ok(None);
        };
        let small = shrink_kernel(&loaded.kernel, |kernel| faults(kernel).is_some());
        (faults(&small), highwater_emit::print_kernel(&small)?)
    };
    let stem = Path::new(&case.name).file_name().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|letter: char| !letter.is_alphanumeric(), "-");
    let path = out.join(format!("{stem}-{}.c", disagreement.check));
    let lines = faults.iter().flatten().flat_map(|fault| fault.lines());
    std::fs::write(&path, lines.map(|line| format!("// {line}\n")).collect::<String>() + &text)?;
    Ok(Some(path))
}
