//! The result of `analyze` for scripts.

use highwater_model::{Diagnostic, Kernel, Moment, Peak, Precision, Role, Span};
use serde::Serialize;

use super::estimate::Details;
use super::{Answer, Engine};

#[derive(Serialize)]
pub(super) struct Report<'a> {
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

#[derive(Serialize)]
struct Label<'a> {
    precision: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Note<'a>>,
}

#[derive(Serialize)]
struct Totals<'a> {
    elements: u128,
    bytes: u128,
    elements_at: Option<When<'a>>,
    bytes_at: Option<When<'a>>,
}

/// The place is null, and the iteration empty, at the start.
#[derive(Serialize)]
struct When<'a> {
    #[serde(flatten)]
    place: Place,
    iteration: Vec<Count<'a, i128>>,
    live: Vec<Count<'a, u128>>,
}

#[derive(Serialize)]
struct Count<'a, T> {
    name: &'a str,
    value: T,
}

#[derive(Serialize)]
struct Variable<'a> {
    name: &'a str,
    role: Role,
    #[serde(flatten)]
    precision: Label<'a>,
    declared_elements: Option<u128>,
    peak_elements: u128,
    element_bytes: u32,
    #[serde(flatten)]
    estimator: Details<'a>,
}

#[derive(Serialize)]
struct Budget {
    bytes: u128,
    fits: bool,
}

#[derive(Serialize)]
struct Note<'a> {
    message: &'a str,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct Place {
    file: Option<String>,
    line: Option<u32>,
}

impl<'a> Report<'a> {
    pub fn new(kernel: &'a Kernel, answer: &'a Answer, budget: Option<u128>) -> Self {
        let storage = &answer.storage;
        let variables = kernel.each_variable().zip(&storage.variables);
        let variables = variables.map(|((id, declared), figures)| Variable {
            name: &declared.name,
            role: figures.role,
            precision: Label::new(kernel, &figures.precision),
            declared_elements: kernel.declared_elements(id),
            peak_elements: figures.peak,
            element_bytes: declared.ty.bytes(),
            estimator: Details::new(answer, id),
        });
        Self {
            kernel: &kernel.name,
            engine: answer.engine,
            precision: Label::new(kernel, answer.precision()),
            peak: Totals {
                elements: storage.elements.value,
                bytes: storage.bytes.value,
                elements_at: When::new(kernel, &storage.elements),
                bytes_at: When::new(kernel, &storage.bytes),
            },
            variables: variables.collect(),
            budget: budget.map(|bytes| Budget { bytes, fits: storage.bytes.value <= bytes }),
            warnings: storage.warnings.iter().map(|warning| Note::new(kernel, warning)).collect(),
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
