//! `highwater banks`.

mod text;

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Verdict;
use super::files::{self, Content};
use super::input::KernelArguments;
use super::rewrite::OutputArguments;
use crate::Error;
use crate::banks::{self, Cache, Folding, Memory, Options};
use crate::units::parse_size;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// How loops and layouts are chosen.
    #[arg(long, value_enum, default_value_t)]
    strategy: Strategy,
    /// Also try the same capacity as 2, 4, ... 64 banks.
    #[arg(long)]
    sweep: bool,
    /// Also print each bank's energy, the idle times, and every constraint that is not met.
    #[arg(long)]
    details: bool,
    /// Draw each bank's modes over time, before and after.
    #[arg(long, value_name = "FILE.svg")]
    timeline: Option<PathBuf>,
    /// Choose the layout as if the caller kept its data there, whatever the wrapper's copies cost.
    #[arg(long)]
    ignore_conversion: bool,
    /// Also rewrite the further C files that use an array, so that it need not be converted.
    #[arg(long, value_name = "DIR", requires = "output")]
    output_dir: Option<PathBuf>,
    /// Write a fragment for GNU ld that places the banks, and give them a section in the C.
    #[arg(long, value_name = "FILE.ld")]
    linker_script: Option<PathBuf>,
    #[command(flatten)]
    memory: MemoryArguments,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Strategy {
    /// Loops and layouts from the constraints of bank locality.
    Locality,
    /// Layouts alone, for the loops as they are.
    LayoutOnly,
    /// The cheapest of many simulated candidates, never worse than the kernel as written.
    #[default]
    Best,
}

#[derive(Args)]
#[command(next_help_heading = "Memory")]
struct MemoryArguments {
    /// Read the banks, their modes and the cache from a file. The flags below take precedence.
    #[arg(long = "memory", value_name = "FILE.toml")]
    description: Option<PathBuf>,
    /// The number of banks, or a grid of them such as 2x4 [default: 8].
    #[arg(long, value_name = "N", value_delimiter = 'x')]
    banks: Vec<u32>,
    /// How `locality` and `layout-only` put virtual banks into real ones: `shared`, `apart`, the
    /// `cheaper` of those, or the banks along each dimension, as in `2,4` or `*,8` [default: cheaper].
    #[arg(long, value_name = "FUNCTION")]
    folding: Option<Folding>,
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

#[derive(Clone, Copy, ValueEnum)]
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

impl MemoryArguments {
    fn read(&self) -> crate::Result<Memory> {
        files::protect(self.description.clone());
        let mut memory =
            self.description.as_deref().map(banks::read_memory).transpose()?.unwrap_or_default();
        memory.banks =
            self.banks.iter().copied().reduce(u32::saturating_mul).unwrap_or(memory.banks);
        let grid = (self.banks.len() > 1).then(|| Folding::Grid(self.banks.clone()));
        memory.folding = self.folding.clone().or(grid).unwrap_or(memory.folding);
        memory.bank_bytes = self.bank_size.map_or(memory.bank_bytes, |size| size.0);
        memory.waking = self.waking.map_or(memory.waking, Waking::chosen);
        if let Some(bytes) = self.cache {
            memory.cache =
                Some(memory.cache.map_or(Cache::of_size(bytes), |cache| cache.resized(bytes)));
        }
        memory.validate().map_err(|refusal| Error::plain(refusal.to_string()))?;
        Ok(memory)
    }
}

impl Waking {
    fn chosen(self) -> banks::Waking {
        match self {
            Self::Early => banks::Waking::Early,
            Self::OnDemand => banks::Waking::OnDemand,
        }
    }
}

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments { kernel, output, timeline, .. } = arguments;
    let strategy = match arguments.strategy {
        Strategy::Locality => banks::Strategy::Locality,
        Strategy::LayoutOnly => banks::Strategy::LayoutOnly,
        Strategy::Best => banks::Strategy::Best,
    };
    let options = Options {
        memory: arguments.memory.read()?,
        strategy,
        sweep: arguments.sweep,
        timeline: timeline.is_some(),
        output: output.wanted(),
        ignores_conversion: arguments.ignore_conversion,
        rewrites_helpers: arguments.output_dir.is_some(),
        linker_script: arguments.linker_script.is_some(),
    };
    let outcome = kernel.run(|source, budget| crate::banks(source, &options, budget))?;
    if let Some((path, drawing)) = timeline.as_ref().zip(outcome.timeline.clone()) {
        files::stage(path, Content::Illustration, drawing.into_bytes())?;
    }
    files::protect(kernel.others.clone());
    if let Some((path, script)) =
        arguments.linker_script.as_ref().zip(outcome.linker_script.clone())
    {
        files::stage(path, Content::Illustration, script.into_bytes())?;
    }
    for (folder, (path, text)) in arguments.output_dir.iter().cycle().zip(&outcome.helpers) {
        files::stage(&folder.join(path.file_name().unwrap_or_default()), Content::C, text.clone())?;
    }
    output.deliver(kernel, &outcome, outcome.rewrite.as_ref(), || {
        text::render(&outcome, &options, arguments.details)
    })?;
    Ok(Verdict::Done)
}
