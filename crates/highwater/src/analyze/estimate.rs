//! The estimator's part of `analyze`: its flags, and what only it reports.

use clap::Args;
use highwater_estimate::{Description, Holes, Options};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Budget, Cause, Kernel, Precision, Refusal, Span, Storage, VariableId};
use schemars::JsonSchema;
use serde::Serialize;

use super::engine::suggest_replay;
use super::{Answer, Engine};
use crate::diagnostics::Failure;
use crate::output::table;
use crate::units::grouped;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Estimate as if each hole of fewer than N iterations were accessed, and say what that costs.
    #[arg(long, value_name = "N", conflicts_with = "solid", help_heading = "Estimator")]
    fill_holes: Option<u64>,
    /// Estimate as if there were no holes at all.
    #[arg(long, help_heading = "Estimator")]
    solid: bool,
    /// Print the access patterns of these arrays.
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Estimator")]
    patterns: Vec<String>,
}

impl Arguments {
    /// The approximation that is asked for, if any.
    pub(super) fn holes(&self, engine: Engine) -> Result<Option<Holes>, Failure> {
        let holes = self.fill_holes.map(Holes::FillBelow).or(self.solid.then_some(Holes::FillAll));
        if holes.is_some() && !matches!(engine, Engine::Auto | Engine::Estimate) {
            let message = "`--fill-holes` and `--solid` go only with `--engine estimate`";
            return Err(Failure::plain(message.to_owned()));
        }
        Ok(holes)
    }

    pub(super) fn patterns(
        &self,
        kernel: &Kernel,
    ) -> Result<Vec<(VariableId, Description)>, Refusal> {
        let describe = |name: &String| {
            let found = kernel.each_variable().find(|(_, variable)| variable.name == *name);
            let (id, _) = found.ok_or_else(|| {
                let names: Vec<_> = kernel.variables.iter().map(|it| it.name.as_str()).collect();
                let message = format!("`--patterns` names `{name}`, which the kernel does not use");
                Refusal::new(Cause::Kernel, message, Span::default())
                    .with_help(format!("its variables are: {}", names.join(", ")))
            })?;
            Ok((id, highwater_estimate::describe(kernel, id)?))
        };
        self.patterns.iter().map(describe).collect()
    }
}

pub(super) fn analyze(kernel: &Kernel, holes: Holes, budget: &Budget) -> Result<Answer, Refusal> {
    let estimate = highwater_estimate::analyze_within(kernel, &Options::with_holes(holes), budget)
        .map_err(suggest_replay)?;
    Ok(Answer { fillings: estimate.fillings, ..Answer::new(Engine::Estimate, estimate.storage) })
}

/// Replaces each bound in `storage` by the figure of `estimate`, where that is exact or lower.
pub(super) fn tighten(storage: &mut Storage, estimate: Storage) {
    let is_better = |new: (u128, &Precision), old: (u128, &Precision)| {
        !old.1.is_exact() && (new.1.is_exact() || new.0 < old.0)
    };
    for (old, new) in storage.variables.iter_mut().zip(estimate.variables) {
        if is_better((new.peak, &new.precision), (old.peak, &old.precision)) {
            (old.peak, old.precision) = (new.peak, new.precision);
        }
    }
    let totals = [(&mut storage.elements, estimate.elements), (&mut storage.bytes, estimate.bytes)];
    for (old, new) in totals {
        if is_better((new.value, &new.precision), (old.value, &old.precision)) {
            *old = new;
        }
    }
}

pub(super) fn fillings_text(kernel: &Kernel, answer: &Answer) -> String {
    if answer.fillings.is_empty() {
        return String::new();
    }
    let rows = answer.fillings.iter().map(|&(id, filling)| {
        let counts =
            [filling.segments_before as u128, filling.segments_after as u128, filling.cost];
        [kernel[id].name.clone()].into_iter().chain(counts.map(grouped)).collect()
    });
    let header = ["variable", "segments", "once filled", "elements added, at most"];
    format!("Holes that count as accesses:\n{}", table(&header, 1, rows.collect()))
}

pub(super) fn patterns_text(kernel: &Kernel, answer: &Answer) -> String {
    let sections = answer.patterns.iter().map(|(id, description)| {
        let lines: String = description.to_string().lines().map(|it| format!("  {it}\n")).collect();
        format!("Patterns of {} (A is accessed, H is a hole):\n{lines}", kernel[*id].name)
    });
    sections.collect::<Vec<_>>().join("\n")
}

/// The estimator's keys in a variable's JSON.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Details<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    filling: Option<Filling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    references: Option<Vec<Reference<'a>>>,
}

#[derive(Serialize, JsonSchema)]
struct Filling {
    segments_before: usize,
    segments_after: usize,
    cost: u128,
}

#[derive(Serialize, JsonSchema)]
struct Reference<'a> {
    text: &'a str,
    writes: bool,
    line: u32,
    patterns: &'a [String],
    distance: Option<&'a [i128]>,
}

impl<'a> Details<'a> {
    pub fn new(answer: &'a Answer, id: VariableId) -> Self {
        let filling = answer.fillings.iter().find(|it| it.0 == id).map(|(_, it)| Filling {
            segments_before: it.segments_before,
            segments_after: it.segments_after,
            cost: it.cost,
        });
        let references = answer.patterns.iter().find(|it| it.0 == id).map(|(_, description)| {
            let references = description.references.iter().map(|it| Reference {
                text: &it.text,
                writes: it.kind == AccessKind::Write,
                line: it.span.line,
                patterns: &it.patterns,
                distance: it.window.as_ref().map(|window| window.distance.as_slice()),
            });
            references.collect()
        });
        Self { filling, references }
    }
}
