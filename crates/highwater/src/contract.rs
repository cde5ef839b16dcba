//! `highwater contract`, and the part of it that other commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use highwater_mapping::{Addressing, Model, Options, Plan, Quality, Temporary};
use highwater_model::{Budget, Diagnostic, Fallback, Kernel, Refusal, Storage};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Verdict;
use crate::diagnostics::{Failure, Sources};
use crate::figures::{both, bounded};
use crate::input::KernelArguments;
use crate::map::in_rows;
use crate::output::{Named, table};
use crate::rewrite::OutputArguments;
use crate::units::{bytes, counted, grouped};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    folding: FoldingArguments,
}

#[derive(Args, Default)]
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

/// A kernel with its temporaries folded.
pub struct Contraction {
    /// The kernel that the plan is for, which has its stream buffers.
    buffered: Kernel,
    pub plan: Plan,
    storage: Option<Storage>,
    /// What the temporaries of the kernel as it was given declare.
    pub bytes_before: u128,
    pub kernel: Kernel,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    bytes_before: u128,
    bytes_after: u128,
    temporaries: Vec<Entry<'a>>,
    /// The size of each, in bytes.
    arenas: Vec<i128>,
}

#[derive(Serialize, JsonSchema)]
struct Entry<'a> {
    name: &'a str,
    declared_elements: u128,
    peak_elements: Option<u128>,
    cells: u128,
    model: Option<&'static str>,
    arena: Option<usize>,
    offset_bytes: Option<i128>,
    /// Why it could not be folded.
    reason: Option<&'a str>,
}

impl FoldingArguments {
    /// The kernel to write for `rewritten`: with its stream buffers, and folded if it `contracts`.
    pub fn finish(
        &self,
        kernel: &Kernel,
        rewritten: &Kernel,
        contracts: bool,
        budget: &Budget,
    ) -> Result<(Kernel, Option<Contraction>), Refusal> {
        if !contracts {
            return Ok((with_line_buffers(rewritten, budget)?, None));
        }
        let contraction = self.contract(rewritten, budget)?.starting_from(kernel, budget)?;
        Ok((contraction.kernel.clone(), Some(contraction)))
    }

    pub fn contract(&self, kernel: &Kernel, budget: &Budget) -> Result<Contraction, Refusal> {
        let mut options = Options::default();
        (options.model, options.share) = (self.model, !self.no_share);
        options.addressing = match self.addressing {
            Cost::LeastMemory => Addressing::LeastMemory,
            Cost::PowersOfTwo => Addressing::PowersOfTwo,
            Cost::Counters => Addressing::Counters,
        };
        let buffered = highwater_transform::buffer_streams_within(kernel, budget)?;
        let (plan, storage) = both(
            budget,
            |half| Plan::within(&buffered, &options, half),
            |half| crate::analyze::storage(&buffered, half).optional(),
        );
        let (plan, storage) = (plan?, storage?);
        let given = plan.temporaries.iter().filter(|own| own.variable.0 < kernel.variables.len());
        let bytes_before = given.filter_map(|temporary| temporary.declared_bytes(kernel)).sum();
        Ok(Contraction { kernel: plan.apply(&buffered)?, buffered, plan, storage, bytes_before })
    }
}

/// `kernel` with its streams in folded buffers, and its other variables as they are.
fn with_line_buffers(kernel: &Kernel, budget: &Budget) -> Result<Kernel, Refusal> {
    let buffered = highwater_transform::buffer_streams_within(kernel, budget)?;
    let mut only_buffers = buffered.clone();
    only_buffers.variables[..kernel.variables.len()]
        .iter_mut()
        .for_each(|own| own.visible_after = true);
    match buffered.variables.len() > kernel.variables.len() {
        true => Plan::within(&only_buffers, &Options::default(), budget)?.apply(&buffered),
        false => Ok(buffered),
    }
}

impl Contraction {
    /// Makes what `kernel`, from which the contracted one was made, declares the starting point.
    pub fn starting_from(self, kernel: &Kernel, budget: &Budget) -> Result<Self, Refusal> {
        let bytes_before = highwater_mapping::declared_bytes_within(kernel, budget)?;
        Ok(Self { bytes_before, ..self })
    }

    pub fn warn(&self) {
        if let Some(reason) = &self.plan.unshared {
            let warning = Diagnostic::new(format!("no memory is shared: {reason}"), reason.span);
            crate::diagnostics::warn(&[warning], &self.kernel.files);
        }
        self.storage
            .iter()
            .for_each(|storage| crate::diagnostics::warn(&storage.warnings, &self.kernel.files));
    }

    pub fn report(&self) -> Report<'_> {
        let entry = |own| self.entry(own);
        Report {
            bytes_before: self.bytes_before,
            bytes_after: self.plan.bytes_after,
            temporaries: self.plan.temporaries.iter().map(entry).collect(),
            arenas: self.plan.arenas.iter().map(|arena| arena.bytes).collect(),
        }
    }

    fn entry<'a>(&'a self, own: &'a Temporary) -> Entry<'a> {
        let home = own.home.as_ref();
        Entry {
            name: &self.buffered[own.variable].name,
            declared_elements: own.declared,
            peak_elements: self
                .storage
                .as_ref()
                .map(|storage| storage.variables[own.variable.0].peak),
            cells: home.map_or(own.declared, |home| home.cells.unsigned_abs()),
            model: home.and_then(|home| home.model).map(Model::name),
            arena: home.and_then(|home| home.arena).map(|(arena, _)| arena),
            offset_bytes: home.and_then(|home| home.arena).map(|(_, offset)| offset),
            reason: own.obstacle.as_ref().map(|obstacle| obstacle.message.as_str()),
        }
    }

    pub fn text(&self) -> String {
        let (kernel, plan) = (&self.buffered, &self.plan);
        if plan.temporaries.is_empty() {
            return format!(
                "{} has no temporaries. --temp names arrays that nobody looks at afterwards.\n",
                kernel.name
            );
        }
        let (before, after) =
            (counted(self.bytes_before, "byte"), counted(plan.bytes_after, "byte"));
        let mut text = format!("{}: its temporaries go from {before} to {after}\n\n", kernel.name);
        let mut rows: Vec<_> = plan.temporaries.iter().map(|own| self.row(own)).collect();
        let arenas = plan
            .arenas
            .iter()
            .zip(1..)
            .map(|(arena, number)| (format!("arena {number}"), arena.bytes.unsigned_abs()));
        for (title, size) in arenas.chain([("in all".to_owned(), plan.bytes_after)]) {
            rows.push(
                [title, String::new(), String::new(), String::new(), String::new(), bytes(size)]
                    .into(),
            );
        }
        text += &table(&["variable", "mapping", "cells", "declared", "live", "allocated"], 2, rows);
        let sources = Sources::new(&kernel.files);
        for own in &plan.temporaries {
            let name = &kernel[own.variable].name;
            if let Some(obstacle) = &own.obstacle {
                let place = sources.location(obstacle.span).map(|place| format!(" ({place})"));
                text += &format!(
                    "{name} stays as written: {}{}.\n",
                    obstacle.message,
                    place.unwrap_or_default()
                );
            } else if let Some(Quality::StoppedEarly { at_least }) = own.quality {
                let least = grouped(at_least.unsigned_abs());
                text += &format!(
                    "The search for {name}'s lattice stopped early; none has under {least} cells.\n"
                );
            }
        }
        text
    }

    fn row(&self, own: &Temporary) -> Vec<String> {
        let entry = self.entry(own);
        let size = |elements: u128| {
            bytes(elements.saturating_mul(self.buffered[own.variable].ty.bytes().into()))
        };
        let live = self.storage.as_ref().map(|storage| &storage.variables[own.variable.0]);
        let mapping = match (&own.home, entry.model) {
            (None, _) => "as written",
            (_, Some(model)) => model,
            (Some(_), None) => "overlapped",
        };
        let cells = match in_rows(&self.buffered, own.variable, entry.cells.try_into().unwrap_or(0))
        {
            rows if rows.is_empty() => grouped(entry.cells),
            rows => format!("{} ({rows})", grouped(entry.cells)),
        };
        vec![
            entry.name.to_owned(),
            mapping.to_owned(),
            cells,
            size(own.declared),
            live.map_or("?".into(), |live| bounded(size(live.peak), &live.precision)),
            entry
                .arena
                .map_or_else(|| size(entry.cells), |arena| format!("in arena {}", arena + 1)),
        ]
    }
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let contraction = arguments
        .folding
        .contract(&kernel, budget)
        .map_err(|refusal| Failure::refused(&kernel, refusal))?;
    contraction.warn();
    let footprint = arguments.output.write(&kernel, &contraction.kernel)?;
    let text = contraction.text();
    crate::rewrite::print(
        arguments.kernel.format,
        footprint,
        text,
        Named::new(&kernel, contraction.report()),
    )?;
    Ok(Verdict::Done)
}
