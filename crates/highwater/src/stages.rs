//! Results that come from a schedule of rows.

use highwater_model::{Budget, Fallback, Kernel, Refusal, Role, VariableId};
use highwater_stages::{Goal, Staged};
use schemars::JsonSchema;
use serde::Serialize;

use crate::advice::Advice;
use crate::contract::{Contraction, Temporary, with_line_buffers};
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
    /// What is in use while it runs. The greatest of these sets the peak.
    pub bytes: u128,
}

/// A schedule's result, with the way to fold it that needs least.
pub(crate) struct Rows {
    pub staged: Staged,
    /// What it owns on rings.
    on_rings: u128,
    /// What it owns if it is folded element by element, where that is less.
    polished: Option<u128>,
}

impl Rows {
    pub fn new(staged: Staged, budget: &Budget) -> Result<Self, Refusal> {
        let mut rows = Self { on_rings: 0, polished: None, staged };
        rows.on_rings = rows.contraction(&rows.staged.folded).bytes_after;
        let has_streams = rows.staged.ordered.variables.iter().any(|it| it.streamed);
        if rows.staged.schedule.goal == Goal::LeastMemory && rows.stages() <= MAX_POLISHED {
            let part = budget.share(PARTS / 2).for_search();
            let polished =
                highwater_measure::owned_bytes_within(&rows.staged.ordered, &part).optional()?;
            // Only that counts the buffers of streams.
            rows.polished = polished.filter(|&bytes| bytes < rows.on_rings || has_streams);
        }
        Ok(rows)
    }

    pub fn stages(&self) -> usize {
        self.staged.groups.iter().map(|group| group.stages.len()).sum()
    }

    pub fn owned_bytes(&self) -> u128 {
        self.polished.unwrap_or(self.on_rings)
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
                bytes: group.bytes,
            })
            .collect()
    }

    /// Where the temporaries of `folded` lie, which is the kernel on rings with any buffers for streams.
    fn contraction(&self, folded: &Kernel) -> Contraction {
        let Staged { ordered, buffers, arenas, .. } = &self.staged;
        let uses = highwater_measure::statics::uses(folded);
        let is_owned = |(id, it): &(VariableId, &highwater_model::Variable)| {
            let is_given = it.set_before
                && !it.is_private
                && (it.scope != highwater_model::Scope::Local || it.extents.is_empty());
            let is_used = uses[id.0].is_loaded || uses[id.0].may_change;
            is_used && highwater_measure::is_owned(it) && !it.streamed && !is_given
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
        let apart = temporaries
            .iter()
            .filter(|it| it.arena.is_none())
            .map(|it| it.cells * u128::from(it.element_bytes));
        let bytes_after = apart.chain(arenas.iter().copied()).sum();
        Contraction {
            bytes_before: 0,
            bytes_after,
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
        let is_folded = finishing.contract.is_some() || schedule.goal == Goal::Processor;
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
        let emitted = with_line_buffers(if is_folded { folded } else { ordered }, budget)?;
        let mut contraction = self.contraction(if is_folded { &emitted } else { folded });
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
        let owned_before = |half: &Budget| {
            let folded = given.map_or_else(
                || {
                    highwater_measure::owned_bytes_within(
                        kernel,
                        &half.share(PARTS / 10).for_search(),
                    )
                    .optional()
                },
                |it| Ok(Some(it)),
            );
            Ok::<_, Refusal>(folded?.unwrap_or(contraction.bytes_before))
        };
        let (before, after) = both(
            budget,
            |half| figures(kernel, kernel, owned_before(half)?, half),
            |half| figures(ordered, folded, contraction.bytes_after, half),
        );
        let (before, after, advice) = (before?, after?, Advice::new(kernel, budget));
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
        let rewrite = Rewrite::new(input, emitted, finishing.output)?;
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
fn figures(
    kernel: &Kernel,
    stored: &Kernel,
    owned_bytes: u128,
    budget: &Budget,
) -> Result<Figures, Refusal> {
    let mut found =
        Figures::of(kernel, Some(owned_bytes), &budget.share(PARTS / 2).for_search()).optional()?;
    let is_open = |it: &highwater_model::Variable| it.extents.first().is_some_and(Option::is_none);
    if found.is_none() && stored.variables.iter().any(is_open) {
        found = Some(Figures::of(kernel, Some(owned_bytes), budget)?);
    }
    let bound = |(id, it): (VariableId, &highwater_model::Variable)| Variable {
        name: it.name.clone(),
        role: Role::of(kernel, id, it.set_before, true),
        precision: Exactness::of(it.constant),
        declared_elements: kernel.declared_elements(id),
        peak_elements: if it.constant { 0 } else { stored.declared_elements(id).unwrap_or(0) },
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
