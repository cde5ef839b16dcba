//! What each addressing scheme costs for each array.

mod index;
mod ordered;
mod symbolic;

use std::collections::BTreeMap;

use highwater_mapping::{ArraySurvey, Folding, Foldings};
pub use highwater_mapping::{Model, Quality, Search};
use highwater_math::Interval;
use highwater_model::{Budget, Diagnostic, Kernel, Refusal, Role, Storage, VariableId};
pub(crate) use index::{formula, in_rows, with_extremes};
use schemars::JsonSchema;
use serde::Serialize;

use crate::figures::Exactness;
use crate::{Outcome, Source, analyze};

/// The options of [`map`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The sizes in which the moduli are to be formulas.
    pub symbolic: Vec<String>,
    /// What to search for, if there are none. More work than usual brings its own budget.
    pub search: Search,
    /// Which runs of the statements come before which, in isl's notation. The mappings then hold
    /// in every order that keeps this relation.
    pub happens_before: Option<String>,
}

/// The result of `map`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Mappings {
    /// All but the constant ones, in the kernel's order.
    pub arrays: Vec<Array>,
}

/// What the models make of one array.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Array {
    /// Its name.
    pub name: String,
    /// Unknown behind a pointer.
    pub declared_elements: Option<u128>,
    /// The most that are live at once.
    pub peak_elements: u128,
    /// That of the peak.
    pub precision: Exactness,
    /// The name of a model, or null if there is no mapping.
    pub best: Option<&'static str>,
    /// The least mapping that was found, by the name of each model.
    pub models: BTreeMap<&'static str, Mapping>,
    /// Why there is no mapping.
    #[serde(
        rename = "reason",
        serialize_with = "crate::outcome::message_of",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub obstacle: Option<Diagnostic>,
    /// What is known of the lattice.
    #[serde(skip)]
    pub quality: Option<Quality>,
    #[serde(skip)]
    pub(crate) variable: VariableId,
    #[serde(skip)]
    pub(crate) role: Role,
}

/// A modular mapping that is proved to lose no value.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Mapping {
    /// The product of the moduli.
    pub cells: i128,
    /// The cell of the element `[i0][i1]...`, as C.
    pub index: String,
    /// As C.
    pub moduli: Vec<String>,
    /// Whether no modular mapping is smaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimal: Option<bool>,
    /// The cells as C, in the symbolic sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    /// The condition on those sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_when: Option<String>,
}

/// Finds the least mapping of each array under each [`Model`].
pub fn map(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Mappings>> {
    source.run(&options.symbolic, budget, |input| {
        if let Some(relation) = &options.happens_before {
            return Ok(Mappings {
                arrays: ordered::survey(&input.kernel, relation, options.search, budget)?,
            });
        } else if !options.symbolic.is_empty() {
            return Ok(Mappings { arrays: symbolic::survey(source, &input.kernel, budget)? });
        }
        input.kernel = highwater_measure::with_shapes(&input.kernel);
        let storage = analyze::storage(&input.kernel, budget)?;
        input.warnings.extend(storage.warnings.clone());
        let budget = budget.scaled(options.search.work, Search::default().work);
        Ok(Mappings { arrays: survey(&input.kernel, &storage, options.search, &budget)? })
    })
}

/// `storage` has the peaks of `kernel`.
pub(crate) fn survey(
    kernel: &Kernel,
    storage: &Storage,
    search: Search,
    budget: &Budget,
) -> Result<Vec<Array>, Refusal> {
    // Under a parallel pragma the peaks are bounds, at which no search may stop.
    let peaks = kernel.first_parallel_mark().is_none().then_some(storage);
    let array = |ArraySurvey { variable, bounds, foldings, .. }| {
        Array::with_foldings(kernel, storage, variable, &bounds, foldings)
    };
    Ok(highwater_mapping::survey_within(kernel, peaks, search, budget)?
        .into_iter()
        .map(array)
        .collect())
}

impl Array {
    /// `bounds` hold the used elements.
    fn with_foldings(
        kernel: &Kernel,
        storage: &Storage,
        variable: VariableId,
        bounds: &[Interval],
        foldings: Result<Foldings, Diagnostic>,
    ) -> Self {
        let quality = foldings.as_ref().ok().and_then(|foldings| foldings.quality);
        let describe = |Folding { model, mapping, cells, .. }| {
            let described = Mapping {
                cells,
                index: index::cell_number(&mapping, bounds),
                moduli: mapping.axes.iter().map(|axis| axis.modulus.to_string()).collect(),
                optimal: (model == Model::Lattice).then_some(quality == Some(Quality::Optimal)),
                ..Mapping::default()
            };
            (model, described)
        };
        let mappings = foldings.map(|foldings| foldings.each.into_iter().map(describe).collect());
        Self { quality, ..Self::new(kernel, storage, variable, mappings) }
    }

    fn new(
        kernel: &Kernel,
        storage: &Storage,
        variable: VariableId,
        mappings: Result<Vec<(Model, Mapping)>, Diagnostic>,
    ) -> Self {
        let live = &storage.variables[variable.0];
        let best = mappings.iter().flatten().min_by_key(|(_, mapping)| mapping.cells);
        Self {
            name: kernel[variable].name.clone(),
            declared_elements: kernel.declared_elements(variable),
            peak_elements: live.peak,
            precision: (&live.precision).into(),
            best: best.map(|(model, _)| model.name()),
            obstacle: mappings.as_ref().err().cloned(),
            models: mappings
                .into_iter()
                .flatten()
                .map(|(model, mapping)| (model.name(), mapping))
                .collect(),
            quality: None,
            variable,
            role: live.role,
        }
    }

    /// Its mappings with the names of their models, from the simplest addresses on.
    pub fn each_mapping(&self) -> impl Iterator<Item = (&'static str, &Mapping)> {
        Model::ALL
            .into_iter()
            .filter_map(|model| Some((model.name(), self.models.get(model.name())?)))
    }
}
