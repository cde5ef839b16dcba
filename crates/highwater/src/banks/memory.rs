//! The memory to simulate: its flags, and its TOML file.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use highwater_banks::{Cache, Memory, Mode};
use highwater_model::{Diagnostic, Span};
use serde::Deserialize;
use toml::Spanned;

use crate::diagnostics::Failure;
use crate::units;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "Memory")]
pub struct MemoryArguments {
    /// Read the banks, their modes and the cache from a file. The flags below take precedence.
    #[arg(long = "memory", value_name = "FILE.toml")]
    description: Option<PathBuf>,
    /// The number of banks [default: 8].
    #[arg(long, value_name = "N")]
    banks: Option<u32>,
    /// The size of each, or `fit` for the least power of two that holds the arrays [default: 8MiB].
    #[arg(long, value_name = "SIZE|fit", value_parser = BankSize::parse)]
    bank_size: Option<BankSize>,
    /// When a sleeping bank starts to wake [default: early].
    #[arg(long, value_enum)]
    waking: Option<Waking>,
    /// Put a cache of this size before the banks, by default with 2 ways and lines of 32 bytes.
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    cache: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Waking {
    /// In time for its next access.
    Early,
    /// At its next access, which stalls.
    OnDemand,
}

/// `None` is `fit`.
#[derive(Clone, Copy)]
struct BankSize(Option<u64>);

impl BankSize {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self((text != "fit").then(|| parse_size(text)).transpose()?))
    }
}

fn parse_size(text: &str) -> Result<u64, String> {
    units::parse_bytes(text)?.try_into().map_err(|_| "this size is too large".to_owned())
}

impl MemoryArguments {
    pub fn read(&self) -> Result<Memory, Failure> {
        crate::files::protect(self.description.clone());
        let mut memory =
            self.description.as_deref().map(read_file).transpose()?.unwrap_or_default();
        memory.banks = self.banks.unwrap_or(memory.banks);
        memory.bank_bytes = self.bank_size.map_or(memory.bank_bytes, |size| size.0);
        memory.waking = self.waking.map_or(memory.waking, Into::into);
        if let Some(bytes) = self.cache {
            memory.cache.get_or_insert(Cache::new(bytes)).bytes = bytes;
        }
        memory.validate().map_err(|refusal| Failure::plain(refusal.to_string()))?;
        Ok(memory)
    }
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

fn read_file(path: &Path) -> Result<Memory, Failure> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::plain(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Failure::plain(format!("{} is larger than 1 MiB", path.display())));
    }
    let located = |(message, range): Fault| {
        let line = bytes.iter().take(range.start).filter(|&&byte| byte == b'\n').count() as u32 + 1;
        let span = Span { file: 0, line, start: range.start as u32, end: range.end as u32 };
        Failure::new(vec![Diagnostic::new(message, span)], vec![path.to_owned()])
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
        let mut cache = Cache::new(bytes_of(size)?);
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
