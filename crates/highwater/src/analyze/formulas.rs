//! The peaks as formulas.

use highwater_math::Notation;
use highwater_model::{Budget, Kernel, Precision, Refusal, Role, Setting};
use highwater_polyhedral::PeakFormula;

/// A kernel's formulas, as text.
#[derive(Clone, Debug)]
pub struct Formulas {
    pub names: Vec<String>,
    pub elements: Entry,
    pub bytes: Entry,
    pub variables: Vec<(Entry, Role)>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// In C.
    pub formula: String,
    /// The same for a person.
    pub readable: String,
    pub valid_when: String,
    pub precision: Precision,
}

impl Formulas {
    pub fn new(kernel: &Kernel, budget: &Budget) -> Result<Self, Refusal> {
        super::require_sequential(kernel, "a formula")?;
        let formulas = highwater_polyhedral::analyze_symbolically_within(kernel, budget).map_err(
            |refusal| match refusal.cause {
                highwater_model::Cause::Kernel => refusal,
                _ => refusal
                    .with_help("a sweep gives the peaks for a range of sizes, and needs no formula")
                    .about(Setting::Sweep),
            },
        )?;
        let names: Vec<_> = formulas.sizes.iter().map(|&size| kernel[size].name.clone()).collect();
        let [in_c, readable] = [false, true].map(|with_max| Notation { names: &names, with_max });
        let entry = |peak: &PeakFormula| {
            Ok::<_, Refusal>(Entry {
                formula: in_c.formula(&peak.formula)?,
                readable: readable.formula(&peak.formula)?,
                valid_when: formulas.valid_when(&peak.formula, in_c)?,
                precision: peak.precision.clone(),
            })
        };
        let variables = formulas.variables.iter().map(|(peak, role)| Ok((entry(peak)?, *role)));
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
            .chain(self.variables.iter().map(|peak| &peak.0));
        all.map(|peak| &peak.precision)
            .find(|peak| !peak.is_exact())
            .unwrap_or(&self.elements.precision)
    }
}
