//! The figures that commands other than `analyze` show.

use highwater_model::{Budget, Kernel, Precision, Refusal, Storage};
use schemars::JsonSchema;
use serde::Serialize;

use crate::output::table;
use crate::units::{bytes, grouped};

/// What a kernel needs, before or after a rewrite.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Figures {
    precision: &'static str,
    peak: Totals,
    pub owned_bytes: u128,
    variables: Vec<Variable>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Totals {
    elements: u128,
    bytes: u128,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Variable {
    name: String,
    #[schemars(with = "String")]
    role: highwater_model::Role,
    precision: &'static str,
    declared_elements: Option<u128>,
    peak_elements: u128,
}

/// Runs two tasks at once, each on half of `budget`.
pub fn both<A: Send, B: Send>(
    budget: &Budget,
    first: impl FnOnce(&Budget) -> A + Send,
    second: impl FnOnce(&Budget) -> B + Send,
) -> (A, B) {
    let halves = budget.split(2);
    rayon::join(|| first(&halves[0]), || second(&halves[1]))
}

pub fn precision_name(is_exact: bool) -> &'static str {
    if is_exact { "exact" } else { "upper-bound" }
}

/// `figure`, marked if it is only a bound.
pub fn bounded(figure: String, precision: &Precision) -> String {
    if precision.is_exact() { figure } else { format!("<= {figure}") }
}

impl Figures {
    /// `owned_bytes` are found unless they are given.
    pub fn of(
        kernel: &Kernel,
        owned_bytes: Option<u128>,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let (storage, owned_bytes) = both(
            budget,
            |half| crate::analyze::storage(kernel, half),
            |half| {
                owned_bytes
                    .map_or_else(|| highwater_transform::owned_bytes_within(kernel, half), Ok)
            },
        );
        Ok(Self::new(kernel, &storage?, owned_bytes?))
    }

    pub fn new(kernel: &Kernel, storage: &Storage, owned_bytes: u128) -> Self {
        let variables =
            kernel.each_variable().zip(&storage.variables).map(|((id, declared), own)| Variable {
                name: declared.name.clone(),
                role: own.role,
                precision: precision_name(own.precision.is_exact()),
                declared_elements: kernel.declared_elements(id),
                peak_elements: own.peak,
            });
        Self {
            precision: precision_name(storage.is_exact()),
            peak: Totals { elements: storage.elements.value, bytes: storage.bytes.value },
            owned_bytes,
            variables: variables.collect(),
        }
    }

    fn column(&self, names: &[&str]) -> Vec<String> {
        let marked = |precision: &str, figure: String| {
            if precision == "exact" { figure } else { format!("<= {figure}") }
        };
        let own = |name: &&str| {
            let own = self.variables.iter().find(|own| own.name == *name);
            own.map_or_else(
                || "-".to_owned(),
                |own| marked(own.precision, grouped(own.peak_elements)),
            )
        };
        let totals = [grouped(self.peak.elements), bytes(self.peak.bytes)]
            .map(|own| marked(self.precision, own));
        names.iter().map(own).chain(totals).chain([bytes(self.owned_bytes)]).collect()
    }
}

/// What a kernel needs before and after a rewrite.
#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub before: Figures,
    pub after: Figures,
}

impl Change {
    pub fn new(kernel: &Kernel, rewritten: &Kernel, budget: &Budget) -> Result<Self, Refusal> {
        Self::owning([(kernel, None), (rewritten, None)], budget)
    }

    /// The same for two versions of which the owned bytes may be known.
    pub fn owning(
        [before, after]: [(&Kernel, Option<u128>); 2],
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        if before.0 == after.0 {
            let figures = Figures::of(after.0, after.1, budget)?;
            return Ok(Self { before: figures.clone(), after: figures });
        }
        let (before, after) = both(
            budget,
            |half| Figures::of(before.0, before.1, half),
            |half| Figures::of(after.0, after.1, half),
        );
        Ok(Self { before: before?, after: after? })
    }

    pub fn text(&self) -> String {
        side_by_side(&[("before", &self.before), ("after", &self.after)])
    }
}

/// The live elements of each variable, and the totals, in one column for each version.
pub fn side_by_side(versions: &[(&str, &Figures)]) -> String {
    let mut names: Vec<&str> = Vec::new();
    for variable in versions.iter().flat_map(|(_, figures)| &figures.variables) {
        if !names.contains(&variable.name.as_str())
            && variable.role != highwater_model::Role::Constant
        {
            names.push(&variable.name);
        }
    }
    let columns: Vec<_> = versions.iter().map(|(_, figures)| figures.column(&names)).collect();
    let titles = names.iter().chain(&["all at once", "in bytes", "owned, once folded"]);
    let rows = titles.enumerate().map(|(row, title)| {
        std::iter::once((*title).to_owned())
            .chain(columns.iter().map(|column| column[row].clone()))
            .collect()
    });
    let header: Vec<_> =
        std::iter::once("live elements").chain(versions.iter().map(|own| own.0)).collect();
    table(&header, 1, rows.collect())
}
