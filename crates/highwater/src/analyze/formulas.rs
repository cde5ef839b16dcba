//! `analyze --symbolic`: the peaks as formulas.

use highwater_math::Notation;
use highwater_model::{Budget, Kernel, Precision, Refusal, Role};
use highwater_polyhedral::PeakFormula;

use super::text::explain_bounds;
use crate::diagnostics::Sources;
use crate::figures::bounded;
use crate::output::table;

/// A kernel's formulas, as text.
pub(super) struct Written {
    names: Vec<String>,
    pub elements: Entry,
    pub bytes: Entry,
    pub variables: Vec<(Entry, Role)>,
}

pub(super) struct Entry {
    /// In C.
    pub formula: String,
    /// The same for a person.
    readable: String,
    pub valid_when: String,
    pub precision: Precision,
}

impl Written {
    pub fn new(kernel: &Kernel, budget: &Budget) -> Result<Self, Refusal> {
        super::require_sequential(kernel, "a formula")?;
        let formulas = highwater_polyhedral::analyze_symbolically_within(kernel, budget).map_err(
            |refusal| match refusal.cause {
                highwater_model::Cause::Kernel => refusal,
                _ => refusal.with_help(
                    "`--sweep` gives the peaks for a range of sizes, and needs no formula",
                ),
            },
        )?;
        let names: Vec<_> = formulas.sizes.iter().map(|&size| kernel[size].name.clone()).collect();
        let [in_c, readable] = [false, true].map(|with_max| Notation { names: &names, with_max });
        let entry = |own: &PeakFormula| {
            Ok::<_, Refusal>(Entry {
                formula: in_c.formula(&own.formula)?,
                readable: readable.formula(&own.formula)?,
                valid_when: formulas.valid_when(&own.formula, in_c)?,
                precision: own.precision.clone(),
            })
        };
        let variables = formulas.variables.iter().map(|(own, role)| Ok((entry(own)?, *role)));
        let variables = variables.collect::<Result<_, Refusal>>()?;
        Ok(Self {
            elements: entry(&formulas.elements)?,
            bytes: entry(&formulas.bytes)?,
            variables,
            names,
        })
    }

    /// Exact only if every formula is.
    pub fn precision(&self) -> &Precision {
        let all = [&self.elements, &self.bytes]
            .into_iter()
            .chain(self.variables.iter().map(|own| &own.0));
        all.map(|own| &own.precision)
            .find(|own| !own.is_exact())
            .unwrap_or(&self.elements.precision)
    }

    pub fn text(&self, kernel: &Kernel) -> String {
        let named =
            kernel.variables.iter().zip(&self.variables).filter(|(_, own)| own.1 != Role::Constant);
        let named = named.map(|(variable, own)| (variable.name.as_str(), &own.0));
        let rows = named
            .clone()
            .chain([("all at once", &self.elements), ("in bytes", &self.bytes)])
            .map(|(name, own)| {
                vec![
                    name.to_owned(),
                    own.valid_when.clone(),
                    bounded(own.readable.clone(), &own.precision),
                ]
            });
        let reasons = explain_bounds(
            named.map(|(name, own)| (name, &own.precision)),
            self.precision(),
            &Sources::new(&kernel.files),
        );
        let table = table(&["variable", "when", "live"], 3, rows.collect());
        format!(
            "The peaks of {} in terms of {}:\n\n{table}{reasons}",
            kernel.name,
            self.names.join(", ")
        )
    }
}
