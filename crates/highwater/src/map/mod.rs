//! `highwater map`.

mod index;
mod symbolic;

use std::collections::BTreeMap;

use clap::Args;
use highwater_mapping::{ArraySurvey, Folding, Model, Quality, Search};
use highwater_model::{Budget, Kernel, Storage, VariableId};
pub use index::{cell_number, formula, in_rows, with_extremes};
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostics::Failure;
use crate::figures::{bounded, precision_name};
use crate::input::KernelArguments;
use crate::output::{self, Format, table};
use crate::units::grouped;
use crate::{Verdict, analyze};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// Give the moduli as formulas in these sizes.
    #[arg(long, value_name = "N,M", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Apply only moduli that are powers of two.
    #[arg(long, conflicts_with = "symbolic")]
    powers_of_two: bool,
    /// The lattice points that the search may look at, for each array.
    #[arg(long, value_name = "STEPS", default_value_t = Search::default().work)]
    work: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    kernel: &'a str,
    arrays: Vec<Array>,
}

#[derive(Serialize, JsonSchema)]
struct Array {
    name: String,
    declared_elements: Option<u128>,
    peak_elements: u128,
    precision: &'static str,
    /// The name of a model, or null if there is no mapping.
    best: Option<&'static str>,
    models: BTreeMap<&'static str, Entry>,
    /// Why there is no mapping.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Entry {
    cells: i128,
    index: String,
    moduli: Vec<String>,
    /// Whether no modular mapping is smaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    optimal: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    formula: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    valid_when: Option<String>,
}

impl Array {
    fn new(
        kernel: &Kernel,
        storage: &Storage,
        id: VariableId,
        models: Result<Vec<(Model, Entry)>, String>,
    ) -> Self {
        let own = &storage.variables[id.0];
        let best = models
            .iter()
            .flatten()
            .min_by_key(|(_, entry)| entry.cells)
            .map(|(model, _)| model.name());
        Self {
            name: kernel[id].name.clone(),
            declared_elements: kernel.declared_elements(id),
            peak_elements: own.peak,
            precision: precision_name(own.precision.is_exact()),
            best,
            reason: models.as_ref().err().cloned(),
            models: models
                .into_iter()
                .flatten()
                .map(|(model, entry)| (model.name(), entry))
                .collect(),
        }
    }
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let (kernel, text, arrays) = match arguments.symbolic[..] {
        [] => concrete(arguments, budget)?,
        _ => symbolic::survey(arguments, budget)?,
    };
    match arguments.kernel.format {
        Format::Text if arrays.is_empty() => {
            output::print(&format!("{} has no arrays to map.\n", kernel.name))?
        }
        Format::Text => output::print(&text)?,
        Format::Json => output::print_json(&Report { kernel: &kernel.name, arrays })?,
    }
    Ok(Verdict::Done)
}

fn concrete(
    arguments: &Arguments,
    budget: &Budget,
) -> Result<(Kernel, String, Vec<Array>), Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let storage = analyze::storage(&kernel, budget).map_err(refused)?;
    crate::diagnostics::warn(&storage.warnings, &kernel.files);
    let mut search = Search::default();
    (search.work, search.powers_of_two) = (arguments.work, arguments.powers_of_two);
    let peaks = kernel.first_parallel_mark().is_none().then_some(&storage);
    let budget = &budget.scaled(search.work, Search::default().work);
    let surveys =
        highwater_mapping::survey_within(&kernel, peaks, search, budget).map_err(refused)?;
    let array = |survey: &ArraySurvey| {
        let foldings = survey.foldings.as_ref().map_err(|obstacle| obstacle.message.clone());
        let entries = foldings.map(|all| {
            let entry = |Folding { model, mapping, cells, .. }: &Folding| {
                let entry = Entry {
                    cells: *cells,
                    index: cell_number(mapping, &survey.bounds),
                    moduli: mapping.axes.iter().map(|axis| axis.modulus.to_string()).collect(),
                    optimal: (*model == Model::Lattice)
                        .then_some(all.quality == Some(Quality::Optimal)),
                    ..Entry::default()
                };
                (*model, entry)
            };
            all.each.iter().map(entry).collect()
        });
        Array::new(&kernel, &storage, survey.variable, entries)
    };
    let arrays: Vec<_> = surveys.iter().map(array).collect();
    let sections = surveys
        .iter()
        .zip(&arrays)
        .map(|(survey, array)| section(&kernel, &storage, survey, array));
    let text = sections.collect::<Vec<_>>().join("\n");
    Ok((kernel, text, arrays))
}

fn section(kernel: &Kernel, storage: &Storage, survey: &ArraySurvey, array: &Array) -> String {
    let own = &storage.variables[survey.variable.0];
    let declared = array.declared_elements.map_or("?".into(), grouped);
    let live = bounded(grouped(own.peak), &own.precision);
    let mut text = format!(
        "{} ({}): {declared} declared, {live} live at the peak\n",
        array.name,
        own.role.name()
    );
    let Ok(foldings) = &survey.foldings else {
        return text + &format!("  No mapping: {}.\n", array.reason.as_deref().unwrap_or_default());
    };
    let rows = foldings.each.iter().map(|Folding { model, mapping, cells, .. }| {
        let mark = if array.best == Some(model.name()) { " (best)" } else { "" };
        let (size, cells) =
            (in_rows(kernel, survey.variable, *cells), grouped(cells.unsigned_abs()));
        vec![model.name().to_owned() + mark, cell_number(mapping, &survey.bounds), cells, size]
    });
    text += &table(&["model", "cell of element [i0][i1]...", "cells", ""], 2, rows.collect());
    text + &match foldings.quality {
        Some(Quality::StoppedEarly { at_least }) => format!(
            "  The search for a lattice stopped early; none has under {} cells. --work lets it go on.\n",
            grouped(at_least.unsigned_abs())
        ),
        Some(Quality::Optimal) => "  The lattice is optimal.\n".to_owned(),
        _ => "  Data decides which elements conflict, so a smaller lattice might do.\n".to_owned(),
    }
}
