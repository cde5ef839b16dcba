//! The result of `analyze` for scripts.

use highwater_model::{Diagnostic, Kernel, Moment, Peak, Precision, Role, Span};
use schemars::JsonSchema;
use serde::Serialize;

use super::estimate::Details;
use super::formulas::{Entry, Written};
use super::{Answer, Engine};

/// The result of `analyze`. Numbers are null if a size of `--symbolic` has no value.
#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    kernel: &'a str,
    engine: Engine,
    #[serde(flatten)]
    precision: Label<'a>,
    peak: Totals<'a>,
    variables: Vec<Variable<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Budget>,
    warnings: Vec<Note<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Label<'a> {
    precision: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Note<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Totals<'a> {
    elements: Option<u128>,
    bytes: Option<u128>,
    elements_at: Option<When<'a>>,
    bytes_at: Option<When<'a>>,
    /// In elements.
    #[serde(flatten)]
    formula: Option<Formula<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_bytes: Option<Formula<'a>>,
}

/// C integer expressions in the sizes of `--symbolic`.
#[derive(Serialize, JsonSchema)]
struct Formula<'a> {
    formula: &'a str,
    valid_when: &'a str,
    formula_precision: &'static str,
}

/// The place is null, and the iteration empty, at the start.
#[derive(Serialize, JsonSchema)]
struct When<'a> {
    #[serde(flatten)]
    place: Place,
    iteration: Vec<Count<'a, i128>>,
    live: Vec<Count<'a, u128>>,
}

#[derive(Serialize, JsonSchema)]
struct Count<'a, T> {
    name: &'a str,
    value: T,
}

#[derive(Serialize, JsonSchema)]
struct Variable<'a> {
    name: &'a str,
    #[schemars(with = "String")]
    role: Role,
    #[serde(flatten)]
    precision: Label<'a>,
    declared_elements: Option<u128>,
    peak_elements: Option<u128>,
    element_bytes: u32,
    #[serde(flatten)]
    formula: Option<Formula<'a>>,
    #[serde(flatten)]
    estimator: Details<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Budget {
    bytes: u128,
    fits: bool,
}

#[derive(Serialize, JsonSchema)]
struct Note<'a> {
    message: &'a str,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize, JsonSchema)]
struct Place {
    file: Option<String>,
    line: Option<u32>,
}

impl<'a> Report<'a> {
    /// A precision is exact only if that of the figure and that of the formula both are.
    pub(super) fn new(
        kernel: &'a Kernel,
        answer: Option<&'a Answer>,
        formulas: Option<&'a Written>,
        budget: Option<u128>,
        warnings: impl IntoIterator<Item = &'a Diagnostic>,
    ) -> Self {
        let storage = answer.map(|answer| &answer.storage);
        let label = |both: [Option<&'a Precision>; 2]| {
            Label::new(
                kernel,
                both.into_iter().flatten().find(|own| !own.is_exact()).unwrap_or(&Precision::Exact),
            )
        };
        let variables = kernel.each_variable().map(|(id, declared)| {
            let (figures, written) =
                (storage.map(|own| &own.variables[id.0]), formulas.map(|own| &own.variables[id.0]));
            Variable {
                name: &declared.name,
                role: figures
                    .map(|own| own.role)
                    .or(written.map(|own| own.1))
                    .unwrap_or(Role::Input),
                precision: label([
                    figures.map(|own| &own.precision),
                    written.map(|own| &own.0.precision),
                ]),
                declared_elements: kernel.declared_elements(id),
                peak_elements: figures.map(|own| own.peak),
                element_bytes: declared.ty.bytes(),
                formula: written.map(|own| Formula::new(&own.0)),
                estimator: answer.map(|answer| Details::new(answer, id)).unwrap_or_default(),
            }
        });
        Self {
            kernel: &kernel.name,
            engine: answer.map_or(Engine::Exact, |answer| answer.engine),
            precision: label([answer.map(Answer::precision), formulas.map(Written::precision)]),
            peak: Totals {
                elements: storage.map(|own| own.elements.value),
                bytes: storage.map(|own| own.bytes.value),
                elements_at: storage.and_then(|own| When::new(kernel, &own.elements)),
                bytes_at: storage.and_then(|own| When::new(kernel, &own.bytes)),
                formula: formulas.map(|own| Formula::new(&own.elements)),
                in_bytes: formulas.map(|own| Formula::new(&own.bytes)),
            },
            variables: variables.collect(),
            budget: budget
                .zip(storage)
                .map(|(bytes, own)| Budget { bytes, fits: own.bytes.value <= bytes }),
            warnings: warnings.into_iter().map(|warning| Note::new(kernel, warning)).collect(),
        }
    }
}

impl<'a> Formula<'a> {
    fn new(entry: &'a Entry) -> Self {
        Self {
            formula: &entry.formula,
            valid_when: &entry.valid_when,
            formula_precision: crate::figures::precision_name(entry.precision.is_exact()),
        }
    }
}

impl<'a> Label<'a> {
    fn new(kernel: &Kernel, precision: &'a Precision) -> Self {
        match precision {
            Precision::Exact => Self { precision: "exact", reason: None },
            Precision::UpperBound(reason) => {
                Self { precision: "upper-bound", reason: Some(Note::new(kernel, reason)) }
            }
        }
    }
}

impl<'a> When<'a> {
    fn new(kernel: &'a Kernel, peak: &'a Peak) -> Option<Self> {
        let (span, iteration) = match peak.moment.as_ref()? {
            Moment::After { span, iteration } => (*span, iteration.0.as_slice()),
            _ => Default::default(),
        };
        let live = kernel.variables.iter().zip(&peak.live).filter(|(_, live)| **live > 0);
        Some(Self {
            place: Place::new(kernel, span),
            iteration: iteration
                .iter()
                .map(|(name, value)| Count { name, value: *value })
                .collect(),
            live: live.map(|(variable, &value)| Count { name: &variable.name, value }).collect(),
        })
    }
}

impl<'a> Note<'a> {
    fn new(kernel: &Kernel, diagnostic: &'a Diagnostic) -> Self {
        Self { message: &diagnostic.message, place: Place::new(kernel, diagnostic.span) }
    }
}

impl Place {
    fn new(kernel: &Kernel, span: Span) -> Self {
        let file = crate::diagnostics::Sources::new(&kernel.files).path(span);
        Self { line: file.is_some().then_some(span.line), file }
    }
}
