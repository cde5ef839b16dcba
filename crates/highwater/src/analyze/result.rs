//! The result of an analysis.

use highwater_model::skeleton::AccessKind;
use highwater_model::{Diagnostic, Kernel, Moment, Peak, Precision, Role, Scope, Span, VariableId};
use schemars::JsonSchema;
use serde::Serialize;

use super::formulas::{Entry, Formulas};
use super::{Answer, Engine, Fifos, Hardware};
use crate::advice::Advice;
use crate::figures::Exactness;
use crate::quote::Sources;

/// The result of `analyze`. Numbers are null if a symbolic size has no value.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Analysis {
    /// The engine that answered.
    pub engine: Engine,
    /// Exact only if every figure and every formula is.
    #[serde(flatten)]
    pub label: Label,
    /// What is live at once.
    pub peak: Totals,
    /// In the kernel's order.
    pub variables: Vec<Variable>,
    /// The comparison with a limit, if one is given.
    #[serde(rename = "budget", skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    /// Where the declared memory lies.
    pub memory: Memory,
    /// Its FIFOs, if it has any.
    #[serde(flatten)]
    pub fifos: Option<Fifos>,
    /// What was assumed of the roles, and what could be.
    #[serde(flatten)]
    pub advice: Advice,
    /// The warnings, with their files and lines.
    #[serde(rename = "warnings")]
    pub notes: Vec<Note>,
    #[serde(skip)]
    pub(crate) answer: Option<Answer>,
    #[serde(skip)]
    pub(crate) formulas: Option<Formulas>,
}

/// The bytes that a kernel declares or names. One that depends on a size with no value is null.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Memory {
    /// Constant tables.
    pub read_only_bytes: u128,
    /// Globals and statics.
    pub static_bytes: u128,
    /// Automatic variables, at their deepest.
    pub stack_bytes: Option<u128>,
    /// The arrays that are passed in. It is null too if one has no declared length.
    pub callers_bytes: Option<u128>,
}

impl Memory {
    fn of(kernel: &Kernel) -> Self {
        let bytes = |(id, it): (VariableId, &highwater_model::Variable)| {
            kernel.declared_elements(id)?.checked_mul(it.ty.bytes().into())
        };
        let constants = kernel.each_variable().filter(|(_, it)| it.constant);
        let mut given = kernel
            .each_variable()
            .filter(|(_, it)| it.scope == Scope::Parameter && !it.extents.is_empty());
        let footprint = highwater_emit::Footprint::as_written(kernel);
        Self {
            read_only_bytes: constants.filter_map(bytes).fold(0, u128::saturating_add),
            static_bytes: footprint.static_bytes,
            stack_bytes: footprint.stack_bytes,
            callers_bytes: given.try_fold(0_u128, |all, array| all.checked_add(bytes(array)?)),
        }
    }
}

/// How far a figure can be relied on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Label {
    /// Whether it is exact.
    pub precision: Exactness,
    /// Why it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Note>,
}

/// The peaks of all variables together.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// In elements.
    pub elements: Option<u128>,
    /// In bytes.
    pub bytes: Option<u128>,
    /// When the first comes, if the engine knows.
    pub elements_at: Option<When>,
    /// The same for the second.
    pub bytes_at: Option<When>,
    /// In elements, for any sizes.
    #[serde(flatten)]
    pub formula: Option<Formula>,
    /// In bytes, for any sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_bytes: Option<Formula>,
}

/// C integer expressions in the symbolic sizes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Formula {
    /// The peak.
    pub formula: String,
    /// The condition under which that holds.
    pub valid_when: String,
    /// Whether it is exact then.
    pub formula_precision: Exactness,
}

/// A moment of the run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct When {
    /// The operation that it follows; null at the start.
    #[serde(flatten)]
    pub place: Place,
    /// The values of the iterators; empty at the start.
    pub iteration: Vec<Count<i128>>,
    /// The live elements of each variable that has any.
    pub live: Vec<Count<u128>>,
}

/// A number that belongs to a name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Count<T> {
    /// The name.
    pub name: String,
    /// The number.
    pub value: T,
}

/// What one variable needs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Whether its values come in, go out, or neither.
    #[schemars(with = "String")]
    pub role: Role,
    /// That of its peak and its formula.
    #[serde(flatten)]
    pub label: Label,
    /// Unknown behind a pointer.
    pub declared_elements: Option<u128>,
    /// The most that are live at once.
    pub peak_elements: Option<u128>,
    /// The size of one.
    pub element_bytes: u32,
    /// Its bits and block RAMs, in a kernel with vendor types or a dataflow region.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<Hardware>,
    /// Its peak for any sizes.
    #[serde(flatten)]
    pub formula: Option<Formula>,
    /// The holes that the estimator has filled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filling: Option<Filling>,
    /// Its access patterns, if they are asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<Vec<Reference>>,
}

/// What filling holes has done to the patterns of a variable.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Filling {
    /// The segments that they had.
    pub segments_before: usize,
    /// The segments that they have now.
    pub segments_after: usize,
    /// The elements that this adds, at most.
    pub cost: u128,
}

impl From<&highwater_estimate::Filling> for Filling {
    fn from(
        &highwater_estimate::Filling { segments_before, segments_after, cost, .. }: &highwater_estimate::Filling,
    ) -> Self {
        Self { segments_before, segments_after, cost }
    }
}

/// One access in the text.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reference {
    /// As C.
    pub text: String,
    /// Whether it is a write.
    pub writes: bool,
    /// Where the user wrote it.
    pub line: u32,
    /// Its patterns, one a line. `and` and `or` join the lines of equal indentation.
    pub patterns: Vec<String>,
    /// For a read, how many iterations of each loop back its element is written, if that is constant.
    pub distance: Option<Vec<i128>>,
}

/// A limit on the peak.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Limit {
    /// The limit.
    pub bytes: u128,
    /// Whether the peak is proved to be within it.
    pub fits: bool,
}

/// A message about a place.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Note {
    /// The message.
    pub message: String,
    /// The place.
    #[serde(flatten)]
    pub place: Place,
}

/// A place in the source, or none.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Place {
    /// The path, as it was given.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
}

impl Analysis {
    pub(super) fn new(
        kernel: &Kernel,
        answer: Option<Answer>,
        formulas: Option<Formulas>,
        limit: Option<u128>,
        warnings: &[Diagnostic],
    ) -> Self {
        let (storage, written) = (answer.as_ref().map(|answer| &answer.storage), formulas.as_ref());
        let variables = kernel.each_variable().zip(Hardware::of_each(kernel, storage));
        let variables = variables.map(|((id, _), hardware)| Variable {
            hardware,
            ..Variable::new(kernel, id, answer.as_ref(), written)
        });
        Self {
            engine: answer.as_ref().map_or(Engine::Exact, |answer| answer.engine),
            label: Label::new(
                kernel,
                [answer.as_ref().map(Answer::precision), written.map(Formulas::precision)],
            ),
            peak: Totals {
                elements: storage.map(|storage| storage.elements.value),
                bytes: storage.map(|storage| storage.bytes.value),
                elements_at: storage.and_then(|storage| When::new(kernel, &storage.elements)),
                bytes_at: storage.and_then(|storage| When::new(kernel, &storage.bytes)),
                formula: written.map(|written| Formula::new(&written.elements)),
                in_bytes: written.map(|written| Formula::new(&written.bytes)),
            },
            variables: variables.collect(),
            limit: limit
                .zip(storage)
                .map(|(bytes, storage)| Limit { bytes, fits: storage.bytes.value <= bytes }),
            notes: warnings.iter().map(|warning| Note::new(kernel, warning)).collect(),
            memory: Memory::of(kernel),
            fifos: None,
            advice: Advice::default(),
            answer,
            formulas,
        }
    }

    /// Whether the peak is above a limit that was given.
    pub fn is_over_limit(&self) -> bool {
        self.limit.as_ref().is_some_and(|limit| !limit.fits)
    }
}

impl Variable {
    fn new(
        kernel: &Kernel,
        id: VariableId,
        answer: Option<&Answer>,
        formulas: Option<&Formulas>,
    ) -> Self {
        let live = answer.map(|answer| &answer.storage.variables[id.0]);
        let (entry, role) = formulas
            .map(|formulas| &formulas.variables[id.0])
            .map(|(entry, role)| (entry, *role))
            .unzip();
        let filling =
            answer.and_then(|answer| answer.fillings.iter().find(|(filled, _)| *filled == id));
        let patterns = answer
            .and_then(|answer| answer.patterns.iter().find(|(described, _)| *described == id));
        let references = patterns.map(|(_, description)| {
            let references = description.references.iter().map(|reference| Reference {
                text: reference.text.clone(),
                writes: reference.kind == AccessKind::Write,
                line: reference.span.line,
                patterns: reference.patterns.clone(),
                distance: reference.window.as_ref().map(|window| window.distance.clone()),
            });
            references.collect()
        });
        Self {
            name: kernel[id].name.clone(),
            role: live.map(|live| live.role).or(role).unwrap_or(Role::Input),
            label: Label::new(
                kernel,
                [live.map(|live| &live.precision), entry.map(|entry| &entry.precision)],
            ),
            declared_elements: kernel.declared_elements(id),
            peak_elements: live.map(|live| live.peak),
            element_bytes: kernel[id].ty.bytes(),
            hardware: None,
            formula: entry.map(Formula::new),
            filling: filling.map(|(_, filling)| filling.into()),
            references,
        }
    }
}

impl Formula {
    fn new(entry: &Entry) -> Self {
        Self {
            formula: entry.formula.clone(),
            valid_when: entry.valid_when.clone(),
            formula_precision: (&entry.precision).into(),
        }
    }
}

impl Label {
    /// For a figure and its formula, of which either may be missing.
    fn new(kernel: &Kernel, precisions: [Option<&Precision>; 2]) -> Self {
        let reason = precisions.into_iter().flatten().find_map(|precision| match precision {
            Precision::Exact => None,
            Precision::UpperBound(reason) => Some(Note::new(kernel, reason)),
        });
        Self { precision: Exactness::of(reason.is_none()), reason }
    }
}

impl When {
    fn new(kernel: &Kernel, peak: &Peak) -> Option<Self> {
        let (span, iteration) = match peak.moment.as_ref()? {
            Moment::After { span, iteration } => (*span, iteration.0.as_slice()),
            _ => Default::default(),
        };
        let live = kernel.variables.iter().zip(&peak.live).filter(|(_, live)| **live > 0);
        Some(Self {
            place: Place::new(kernel, span),
            iteration: iteration
                .iter()
                .map(|(name, value)| Count { name: name.clone(), value: *value })
                .collect(),
            live: live
                .map(|(variable, &value)| Count { name: variable.name.clone(), value })
                .collect(),
        })
    }
}

impl Note {
    pub(super) fn new(kernel: &Kernel, diagnostic: &Diagnostic) -> Self {
        Self { message: diagnostic.message.clone(), place: Place::new(kernel, diagnostic.span) }
    }
}

impl Place {
    pub(super) fn new(kernel: &Kernel, span: Span) -> Self {
        let file = Sources::new(&kernel.files).path(span);
        Self { line: file.is_some().then_some(span.line), file }
    }
}
