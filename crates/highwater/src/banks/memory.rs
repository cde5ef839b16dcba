//! The TOML file that describes a memory.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use highwater_banks::{Cache, Folding, Memory, Mode};
use highwater_model::{Diagnostic, Span};
use serde::Deserialize;
use toml::Spanned;

use crate::Error;
use crate::units::parse_size;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Waking {
    Early,
    OnDemand,
}

impl From<Waking> for highwater_banks::Waking {
    fn from(waking: Waking) -> Self {
        match waking {
            Waking::Early => Self::Early,
            Waking::OnDemand => Self::OnDemand,
        }
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct MemoryFile {
    banks: Option<Spanned<u32>>,
    bank_size: Option<Spanned<Size>>,
    reference_size: Option<Spanned<Size>>,
    growth: Option<Spanned<f64>>,
    waking: Option<Waking>,
    folding: Option<Spanned<String>>,
    modes: Option<Spanned<Vec<Spanned<ModeTable>>>>,
    cache: Option<Spanned<CacheTable>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(untagged, expecting = "a size is a number of bytes, or text such as \"64KiB\"")]
enum Size {
    Bytes(u64),
    Text(String),
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct ModeTable {
    name: String,
    energy_nj: f64,
    wake_cycles: u64,
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct CacheTable {
    size: Spanned<Size>,
    ways: Option<u32>,
    line_size: Option<u32>,
    energy_nj: Option<f64>,
}

/// What is wrong, and the bytes of the text at fault.
type Fault = (String, Range<usize>);

/// Reads the banks, their modes and the cache from a TOML file.
pub fn read_memory(path: &Path) -> crate::Result<Memory> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::unreadable(path, error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::plain(format!("{} is larger than 1 MiB", path.display())));
    }
    let located = |(message, range): Fault| {
        let line = bytes.iter().take(range.start).filter(|&&byte| byte == b'\n').count() as u32 + 1;
        let span = Span { file: 0, line, start: range.start as u32, end: range.end as u32 };
        Error::new(vec![Diagnostic::new(message, span)], vec![path.to_owned()])
    };
    let text = str::from_utf8(&bytes).map_err(|error| {
        (
            "this is not UTF-8, which TOML requires".to_owned(),
            error.valid_up_to()..error.valid_up_to(),
        )
    });
    text.and_then(parse).map_err(located)
}

/// Each key is checked as it is applied to a valid memory, so that a fault has a place.
fn parse(text: &str) -> Result<Memory, Fault> {
    let file: MemoryFile = toml::from_str(text)
        .map_err(|error| (error.message().to_owned(), error.span().unwrap_or_default()))?;
    if file == MemoryFile::default() {
        return Err(("this file describes no memory: it has no key".to_owned(), 0..0));
    }
    let mut memory = Memory::default();
    memory.waking = file.waking.map_or(memory.waking, Into::into);
    let mut apply = |place: Range<usize>, change: &dyn Fn(&mut Memory)| {
        change(&mut memory);
        memory.validate().map_err(|refusal| (refusal.to_string(), place))
    };
    if let Some(banks) = file.banks {
        apply(banks.span(), &|memory| memory.banks = *banks.get_ref())?;
    }
    if let Some(text) = file.folding {
        let folding = text
            .get_ref()
            .parse::<Folding>()
            .map_err(|refusal| (refusal.to_string(), text.span()))?;
        apply(text.span(), &|memory| memory.folding = folding.clone())?;
    }
    if let Some(size) = file.bank_size {
        let is_fit = matches!(size.get_ref(), Size::Text(text) if text == "fit");
        let bytes = (!is_fit).then(|| bytes_of(&size)).transpose()?;
        apply(size.span(), &|memory| memory.bank_bytes = bytes)?;
    }
    if let Some(modes) = file.modes {
        if modes.get_ref().is_empty() {
            apply(modes.span(), &|memory| memory.modes.clear())?;
        }
        for (index, table) in modes.get_ref().iter().enumerate() {
            let ModeTable { name, energy_nj, wake_cycles } = table.get_ref();
            apply(table.span(), &|memory| {
                memory.reference_bytes = None;
                memory.modes.truncate(index);
                memory.modes.push(Mode::new(name, *energy_nj, *wake_cycles));
            })?;
        }
    }
    if let Some(size) = file.reference_size {
        let bytes = bytes_of(&size)?;
        apply(size.span(), &|memory| memory.reference_bytes = Some(bytes))?;
    }
    if let Some(growth) = file.growth {
        apply(growth.span(), &|memory| memory.growth = *growth.get_ref())?;
    }
    if let Some(table) = file.cache {
        let CacheTable { size, ways, line_size, energy_nj } = table.get_ref();
        let mut cache = Cache::of_size(bytes_of(size)?);
        cache.ways = ways.unwrap_or(cache.ways);
        cache.line_bytes = line_size.unwrap_or(cache.line_bytes);
        cache.energy_nj = energy_nj.unwrap_or(cache.energy_nj);
        apply(table.span(), &|memory| memory.cache = Some(cache))?;
    }
    Ok(memory)
}

fn bytes_of(size: &Spanned<Size>) -> Result<u64, Fault> {
    match size.get_ref() {
        Size::Bytes(bytes) => Ok(*bytes),
        Size::Text(text) => parse_size(text).map_err(|message| (message, size.span())),
    }
}
