//! The flags, the files and the tables that the rewriting commands have in common.

use std::path::PathBuf;

use clap::Args;
use highwater_model::{Kernel, Role};
use serde::Serialize;

use super::contract::{self, FoldingArguments};
use super::files::{self, Content};
use super::input::KernelArguments;
use super::output::table;
use crate::Result;
use crate::figures::{Figures, bounded};
use crate::rewrite::{Finishing, Footprint, Footprints, Output, Reordered, Rewrite};
use crate::symbolic::Validity;
use crate::units::{bytes, grouped};

#[derive(Args)]
pub struct OutputArguments {
    /// Write the whole C file, with its kernel rewritten.
    #[arg(short = 'o', long = "output", value_name = "OUT.c")]
    output: Option<PathBuf>,
    /// Write a program that makes the checks of `highwater compare` on both versions.
    #[arg(long, value_name = "FILE.c")]
    testbench: Option<PathBuf>,
}

impl OutputArguments {
    /// The texts that are asked for.
    pub fn wanted(&self) -> Output {
        Output { c: self.output.is_some(), testbench: self.testbench.is_some() }
    }

    /// The same for a command that reorders, and folds as well if it `contracts`.
    pub fn finishing(&self, contracts: bool, folding: &FoldingArguments) -> Finishing {
        Finishing { contract: contracts.then(|| folding.options()), output: self.wanted() }
    }

    /// Every rewriting command ends here: stages the files of `rewrite`, and prints the result.
    pub fn deliver(
        &self,
        kernel: &KernelArguments,
        outcome: &impl Serialize,
        rewrite: Option<&Rewrite>,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        let texts = rewrite
            .iter()
            .flat_map(|new| [(&self.output, &new.c), (&self.testbench, &new.testbench)]);
        for (path, bytes) in texts.filter_map(|(path, bytes)| path.as_ref().zip(bytes.clone())) {
            files::stage(path, Content::C, bytes)?;
        }
        let footprints = rewrite.and_then(|new| new.footprint);
        kernel.print(outcome, || text() + &footprints.map(footprint_text).unwrap_or_default())
    }
}

fn footprint_text(Footprints { before, after }: Footprints) -> String {
    let stack = |footprint: Footprint| footprint.stack_bytes.map_or("?".to_owned(), bytes);
    format!(
        "\nIn the C, static data goes from {} to {}, and the stack from {} to {}.\n",
        bytes(before.static_bytes),
        bytes(after.static_bytes),
        stack(before),
        stack(after)
    )
}

/// The figures before and after, and the new layout if there is one.
pub fn reordering_text(
    kernel: &Kernel,
    Reordered { before, after, contraction, advice, .. }: &Reordered,
) -> String {
    let folded = contraction.as_ref().map(|layout| format!("\n{}", contract::text(kernel, layout)));
    side_by_side(&[("before", before), ("after", after)])
        + &folded.unwrap_or_default()
        + &super::advice::text(advice)
}

/// The live elements of each variable, and the totals, in one column for each version.
pub fn side_by_side(versions: &[(&str, &Figures)]) -> String {
    let mut names: Vec<&str> = Vec::new();
    for variable in versions.iter().flat_map(|(_, figures)| &figures.variables) {
        if !names.contains(&variable.name.as_str()) && variable.role != Role::Constant {
            names.push(&variable.name);
        }
    }
    let columns: Vec<_> = versions.iter().map(|(_, figures)| column(figures, &names)).collect();
    let titles = names.iter().chain(&["all at once", "in bytes", "owned, once folded"]);
    let rows = titles.enumerate().map(|(row, title)| {
        std::iter::once((*title).to_owned())
            .chain(columns.iter().map(|column| column[row].clone()))
            .collect()
    });
    let header: Vec<_> =
        std::iter::once("live elements").chain(versions.iter().map(|(title, _)| *title)).collect();
    table(&header, 1, rows.collect())
}

fn column(figures: &Figures, names: &[&str]) -> Vec<String> {
    let live = |name: &&str| match figures.variables.iter().find(|variable| variable.name == *name)
    {
        Some(variable) => bounded(grouped(variable.peak_elements), variable.precision),
        None => "-".to_owned(),
    };
    let totals = [grouped(figures.peak.elements), bytes(figures.peak.bytes)]
        .map(|total| bounded(total, figures.precision));
    names.iter().map(live).chain(totals).chain([bytes(figures.owned_bytes)]).collect()
}

/// For which sizes the C holds, and what it then takes.
pub fn validity_text(Validity { valid_when, readable, typical_sizes, .. }: &Validity) -> String {
    let sizes =
        Vec::from_iter(typical_sizes.iter().map(|(name, value)| format!("{name} = {value}")));
    format!(
        "\nThe figures are for {}. It takes {readable} bytes, and is proved for\n  {valid_when}\n",
        sizes.join(", ")
    )
}
