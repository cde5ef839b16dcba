//! Results that come from a schedule of rows.

mod subject;

use highwater_model::{Budget, Fallback, Kernel, Refusal, Role, VariableId};
use highwater_stages::{Goal, Grain, Schedule, Staged};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::subject::{Subject, with_raster_buffers};
use crate::advice::Advice;
use crate::contract::{Contraction, Temporary};
use crate::figures::{Exactness, Figures, Totals, Variable};
use crate::rewrite::{Finishing, OwnedBytes, Reordered, Rewrite};
use crate::source::Input;
use crate::threads::both;

/// Each figure that a schedule can do without gets one of so many parts of the budget.
const PARTS: usize = 30;

/// Above so many stages, folding element by element takes longer than it is worth.
pub(crate) const MAX_POLISHED: usize = 16;

/// Stages that run together, row by row, or one that runs alone.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Group {
    /// Each by the function that it comes from, or else by its line.
    pub stages: Vec<String>,
    /// Whether they take turns by `rows`, by `pixels`, by `cycles` of a pipeline, or by the rows of `strips`.
    pub grain: &'static str,
    /// What is in use while it runs. The greatest of these sets the peak.
    pub bytes: u128,
}

/// A schedule's result, with the way to fold it that needs least.
pub(crate) struct Rows {
    pub staged: Staged,
    /// What it owns if it is folded element by element, where that is less.
    polished: Option<u128>,
}

impl Rows {
    fn new(staged: Staged, budget: &Budget) -> Result<Self, Refusal> {
        let mut rows = Self { polished: None, staged };
        let Staged { ordered, schedule, bytes, .. } = &rows.staged;
        let is_plain = !schedule.recomputes() && ordered.variables.iter().all(|it| !it.streamed);
        if schedule.goal == Goal::LeastMemory && rows.stages() <= MAX_POLISHED && is_plain {
            let part = budget.share(PARTS).for_search();
            let polished = highwater_measure::owned_bytes_within(ordered, &part).optional()?;
            rows.polished = polished.filter(|it| it < bytes);
        }
        Ok(rows)
    }

    pub fn stages(&self) -> usize {
        self.staged.groups.iter().map(|group| group.stages.len()).sum()
    }

    pub fn owned_bytes(&self) -> u128 {
        self.polished.unwrap_or(self.staged.bytes)
    }

    pub fn groups(&self) -> Vec<Group> {
        let name = |(function, span): &(Option<String>, highwater_model::Span)| {
            function.clone().unwrap_or_else(|| format!("line {}", span.line))
        };
        self.staged
            .groups
            .iter()
            .map(|group| Group {
                stages: group.stages.iter().map(name).collect(),
                grain: match group.grain {
                    Grain::Pixels => "pixels",
                    Grain::Cycles => "cycles",
                    Grain::Strips(_) => "strips",
                    _ => "rows",
                },
                bytes: group.bytes,
            })
            .collect()
    }

    /// Where the temporaries lie, in the way that needs least.
    pub fn layout(&self, budget: &Budget) -> Result<Contraction, Refusal> {
        match self.polished {
            Some(_) => crate::contract::Folded::layout(&self.staged.ordered, budget),
            None => Ok(self.contraction()),
        }
    }

    /// Where the temporaries lie on rings.
    fn contraction(&self) -> Contraction {
        let Staged { ordered, folded, buffers, arenas, bytes, .. } = &self.staged;
        let uses = highwater_measure::statics::uses(folded);
        let is_owned = |(id, it): &(VariableId, &highwater_model::Variable)| {
            (uses[id.0].is_loaded || uses[id.0].may_change) && highwater_stages::needs_room(it)
        };
        let describe = |(id, _): (VariableId, _)| {
            let buffer = buffers.iter().find(|buffer| buffer.variable == id);
            let declared = if id.0 < ordered.variables.len() && folded[id].name == ordered[id].name
            {
                ordered
            } else {
                folded
            };
            Temporary::on_rows(folded, id, declared.declared_elements(id).unwrap_or(0), buffer)
        };
        let temporaries: Vec<_> = folded.each_variable().filter(is_owned).map(describe).collect();
        Contraction {
            bytes_before: 0,
            validity: None,
            bytes_after: *bytes,
            temporaries,
            arenas: arenas.iter().map(|&bytes| bytes as i128).collect(),
        }
    }

    /// Measures both orders, and writes the new one.
    pub fn finish(
        &self,
        input: &mut Input,
        given: Option<u128>,
        finishing: &Finishing,
        budget: &Budget,
    ) -> Result<Reordered, Refusal> {
        let Staged { ordered, folded, schedule, .. } = &self.staged;
        let is_folded = finishing.contract.is_some() || schedule.goal != Goal::LeastMemory;
        let is_default = finishing.contract.is_none_or(|it| it == Default::default());
        if self.polished.is_some() || !is_default && schedule.goal == Goal::LeastMemory {
            return Reordered::new(
                input,
                ordered,
                OwnedBytes { before: given, after: self.polished },
                finishing,
                budget,
            );
        }
        let kernel = &input.kernel;
        let emitted = if is_folded { folded } else { ordered }.clone();
        let mut contraction = self.contraction();
        let declared = kernel.each_variable().filter(|(_, it)| {
            highwater_measure::is_owned(it) && !it.streamed && (!it.set_before || it.is_private)
        });
        contraction.bytes_before = declared
            .map(|(id, it)| {
                let overlay = it.declaration.as_ref().and_then(|it| it.overlay.as_ref());
                overlay.map_or(
                    kernel.declared_elements(id).unwrap_or(0) * u128::from(it.ty.bytes()),
                    |it| it.counted_bytes.into(),
                )
            })
            .sum();
        let written = with_raster_buffers(kernel, &input.rasters, budget).optional()?;
        let (advice, kernel) = (Advice::new(kernel, budget)?, written.as_ref().unwrap_or(kernel));
        let owned_before = |half: &Budget| {
            let part = half.share(PARTS / 2).for_search();
            let is_small = given.is_none() && self.stages() <= MAX_POLISHED;
            let folded =
                is_small.then(|| highwater_measure::owned_bytes_within(kernel, &part).optional());
            if let Some(bytes) = given.or(folded.transpose()?.flatten()) {
                return Ok::<_, Refusal>(bytes);
            }
            let shaped = highwater_measure::with_shapes(kernel);
            let whole = Schedule::plain(Goal::Processor).apply(&shaped, half).optional()?;
            Ok(whole.map_or(contraction.bytes_before, |it| it.bytes))
        };
        let (before, after) = both(
            budget,
            |half| figures(kernel, kernel, owned_before(half)?, half),
            |half| figures(ordered, folded, contraction.bytes_after, half),
        );
        let (before, after) = (before?, after?);
        for (entry, live) in contraction.temporaries.iter_mut().filter_map(|it| {
            after
                .variables
                .get(it.variable.0)
                .filter(|live| live.name == it.name)
                .map(|live| (it, live))
        }) {
            (entry.peak_elements, entry.peak_precision) =
                (Some(live.peak_elements), live.precision);
        }
        let mut rewrite = Rewrite::new(input, emitted, finishing.output)?;
        if schedule.is_dataflow {
            rewrite.kernel = ordered.clone();
        }
        Ok(Reordered {
            before,
            after,
            advice,
            contraction: is_folded.then_some(contraction),
            rewrite,
        })
    }
}

/// The figures of `kernel` if they come quickly. Otherwise what `stored` has room for bounds them.
pub(crate) fn figures(
    kernel: &Kernel,
    stored: &Kernel,
    owned_bytes: u128,
    budget: &Budget,
) -> Result<Figures, Refusal> {
    let mut found =
        Figures::of(kernel, Some(owned_bytes), &budget.share(PARTS).for_search()).optional()?;
    let is_open = |it: &highwater_model::Variable| it.extents.first().is_some_and(Option::is_none);
    if found.is_none() && stored.variables.iter().any(is_open) {
        found = Some(Figures::of(kernel, Some(owned_bytes), budget)?);
    }
    let uses = highwater_measure::statics::uses(stored);
    let is_idle =
        |id: VariableId| stored[id].constant || !(uses[id.0].is_loaded || uses[id.0].may_change);
    let bound = |(id, it): (VariableId, &highwater_model::Variable)| Variable {
        name: it.name.clone(),
        role: Role::of(kernel, id, it.set_before, true),
        precision: Exactness::of(is_idle(id)),
        declared_elements: kernel.declared_elements(id),
        peak_elements: if is_idle(id) { 0 } else { stored.declared_elements(id).unwrap_or(0) },
    };
    Ok(found.unwrap_or_else(|| {
        let variables: Vec<_> = kernel.each_variable().map(bound).collect();
        let bytes = variables
            .iter()
            .zip(&kernel.variables)
            .map(|(live, it)| live.peak_elements * u128::from(it.ty.bytes()));
        let peak = Totals {
            elements: variables.iter().map(|it| it.peak_elements).sum(),
            bytes: bytes.sum(),
        };
        Figures { precision: Exactness::UpperBound, peak, owned_bytes, variables }
    }))
}
