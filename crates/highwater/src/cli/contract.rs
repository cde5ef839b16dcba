//! `highwater contract`, and the flags and the table of folding.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use highwater_model::Kernel;

use super::Verdict;
use super::input::KernelArguments;
use super::output::table;
use super::rewrite::OutputArguments;
use crate::contract::{Addressing, Contraction, Folding, Model, Options, Quality, Temporary};
use crate::figures::bounded;
use crate::quote::Sources;
use crate::rewrite::Target;
use crate::units::{bytes, counted, grouped};

/// More scalars than this share a line of the table.
const MAX_SCALARS: usize = 6;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    folding: FoldingArguments,
    /// Trade a little memory for code that suits a machine.
    #[arg(long, value_enum)]
    target: Option<Machine>,
    /// Keep these sizes as names, so that the C holds for a range of each.
    #[arg(long, value_name = "W,H", value_delimiter = ',')]
    symbolic: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Machine {
    /// Any processor: whole rows, and inner loops as plain as they were.
    Cpu,
    /// High-level synthesis: line memories, windows of registers, and a pixel a cycle.
    Hls,
}

impl From<Machine> for Target {
    fn from(machine: Machine) -> Self {
        match machine {
            Machine::Cpu => Self::Cpu,
            Machine::Hls => Self::Hls,
        }
    }
}

#[derive(Args)]
pub struct FoldingArguments {
    /// The family of mappings. The default is the smallest for each array.
    #[arg(long, value_parser = models())]
    model: Option<Model>,
    /// Give each array memory of its own.
    #[arg(long)]
    no_share: bool,
    /// What an address may cost.
    #[arg(long, value_enum, default_value_t)]
    addressing: Cost,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Cost {
    /// Any modulus, by `%`.
    #[default]
    LeastMemory,
    /// Moduli that are rounded up, by masks.
    PowersOfTwo,
    /// Any modulus, by counters that wrap.
    Counters,
}

fn models() -> impl TypedValueParser<Value = Model> {
    let named = |name: String| {
        Model::ALL.into_iter().find(|model| model.name() == name).ok_or("no such model")
    };
    PossibleValuesParser::new(Model::ALL.map(Model::name)).try_map(named)
}

impl FoldingArguments {
    pub fn options(&self) -> Folding {
        let mut options = Folding::default();
        (options.model, options.share) = (self.model, !self.no_share);
        options.addressing = match self.addressing {
            Cost::LeastMemory => Addressing::LeastMemory,
            Cost::PowersOfTwo => Addressing::PowersOfTwo,
            Cost::Counters => Addressing::Counters,
        };
        options
    }
}

pub fn run(
    Arguments { kernel, output, folding, target, symbolic }: &Arguments,
) -> crate::Result<Verdict> {
    let options = Options {
        folding: folding.options(),
        output: output.wanted(),
        target: target.map(Target::from),
        symbolic: symbolic.clone(),
    };
    let outcome = kernel.run(|source, budget| crate::contract(source, &options, budget))?;
    output.deliver(kernel, &outcome, Some(&outcome.rewrite), || {
        text(&outcome.kernel, &outcome.contraction) + &super::advice::text(&outcome.advice)
    })?;
    Ok(Verdict::Done)
}

pub fn text(kernel: &Kernel, contraction: &Contraction) -> String {
    let Contraction { bytes_before, bytes_after, temporaries, arenas, validity } = contraction;
    if temporaries.is_empty() {
        return format!(
            "{} has no temporaries. --temp names arrays that nobody looks at afterwards.\n",
            kernel.name
        );
    }
    let (before, after) = (counted(*bytes_before, "byte"), counted(*bytes_after, "byte"));
    let mut text = format!("{}: its temporaries go from {before} to {after}\n\n", kernel.name);
    // A network has a scalar or two in each layer, which would bury its tensors.
    let (scalars, arrays): (Vec<_>, Vec<_>) =
        temporaries.iter().partition(|it| it.declared_elements == 1 && !it.is_moved);
    let mut rows: Vec<_> = temporaries.iter().map(row).collect();
    if scalars.len() > MAX_SCALARS {
        let apart = arrays.iter().filter(|it| it.arena.is_none() && it.inside.is_none());
        let sizes = apart.map(|it| it.cells * u128::from(it.element_bytes));
        let rest: u128 = sizes.chain(arenas.iter().map(|it| it.unsigned_abs())).sum();
        let size = bytes(bytes_after.saturating_sub(rest));
        rows = arrays.into_iter().map(row).collect();
        rows.push(
            [vec![format!("{} scalars", scalars.len())], vec![String::new(); 4], vec![size]]
                .concat(),
        );
    }
    let arenas = arenas
        .iter()
        .zip(1..)
        .map(|(size, number)| (format!("arena {number}"), size.unsigned_abs()));
    for (title, size) in arenas.chain([("in all".to_owned(), *bytes_after)]) {
        rows.push([vec![title], vec![String::new(); 4], vec![bytes(size)]].concat());
    }
    text += &table(&["variable", "mapping", "cells", "declared", "live", "allocated"], 2, rows);
    text.extend(validity.as_ref().map(super::rewrite::validity_text));
    let sources = Sources::new(&kernel.files);
    for Temporary { name, obstacle, quality, .. } in temporaries {
        if let Some(obstacle) = obstacle {
            let place = sources.location(obstacle.span).map(|place| format!(" ({place})"));
            text += &format!("{name} stays as written: {obstacle}{}.\n", place.unwrap_or_default());
        } else if let Some(Quality::StoppedEarly { at_least }) = quality {
            let least = grouped(at_least.unsigned_abs());
            text += &format!(
                "The search for {name}'s lattice stopped early; none has under {least} cells.\n"
            );
        }
    }
    text
}

fn row(entry: &Temporary) -> Vec<String> {
    let size = |elements: u128| bytes(elements.saturating_mul(entry.element_bytes.into()));
    let mapping = if entry.is_moved { entry.model.unwrap_or("overlapped") } else { "as written" };
    let formula = entry.formula.as_deref().filter(|it| it.parse::<u128>().is_err());
    let cells = match formula.unwrap_or(&entry.rows) {
        "" => grouped(entry.cells),
        rows => format!("{} ({rows})", grouped(entry.cells)),
    };
    vec![
        entry.name.clone(),
        mapping.to_owned(),
        cells,
        size(entry.declared_elements),
        entry.peak_elements.map_or("?".into(), |peak| bounded(size(peak), entry.peak_precision)),
        match (&entry.inside, entry.arena) {
            (Some(input), _) => format!("in {input}"),
            (_, Some(arena)) => format!("in arena {}", arena + 1),
            _ => size(entry.cells),
        },
    ]
}
