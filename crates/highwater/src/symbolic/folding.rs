//! `contract` and `explore` for a range of sizes.

use highwater_mapping::SymbolicPlan;
use highwater_model::{Budget, Cause, Fallback, Kernel, Refusal};
use highwater_reorder::{Step, buffer_streams_within, transform_within};
use highwater_stages::Goal;

use super::Family;
use crate::advice::Advice;
use crate::contract::{Contracted, Contraction, Folding, Temporary};
use crate::explore::{self, Explored};
use crate::rewrite::{Output, Reordered, Target};
use crate::source::Input;
use crate::stages::figures;
use crate::threads::both;

/// An order that may be refused, and the peaks, each get one of so many parts of the budget.
const PARTS: usize = 3;

/// An order of the kernel, and where its temporaries are then kept.
struct Version {
    ordered: Kernel,
    plan: SymbolicPlan,
    steps: Vec<String>,
}

impl Version {
    fn new(
        ordered: Kernel,
        steps: Vec<String>,
        folding: &Folding,
        target: Option<Target>,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        if target == Some(Target::Hls) {
            let message = "hardware is made for one size, and a range of sizes for a processor or for least memory";
            return Err(Refusal::new(Cause::Unsupported, message, ordered.span));
        }
        Ok(Self {
            plan: SymbolicPlan::within(&ordered, folding, target.is_some(), budget)?,
            ordered,
            steps,
        })
    }
}

impl Family {
    pub fn contract(
        &self,
        input: &mut Input,
        options: &crate::contract::Options,
        budget: &Budget,
    ) -> Result<Contracted, Refusal> {
        let buffered = buffer_streams_within(&self.kernel, budget)?;
        let version = Version::new(buffered, Vec::new(), &options.folding, options.target, budget)?;
        self.finish(input, &version, options.output, budget)
    }

    pub fn explore(
        &self,
        input: &mut Input,
        options: &explore::Options,
        budget: &Budget,
    ) -> Result<Explored, Refusal> {
        let explore::Options { limits, finishing, target, recompute, max_bytes, .. } = options;
        if limits.keeps_parallel || recompute.is_some_and(|it| it > 1.0) || max_bytes.is_some() {
            let message = "for a range of sizes, nothing is computed again, no loop is kept parallel, and there is no budget";
            return Err(Refusal::new(Cause::Unsupported, message, self.kernel.span));
        }
        let (folding, buffered) =
            (finishing.contract.unwrap_or_default(), buffer_streams_within(&self.kernel, budget)?);
        let version = |ordered: Kernel, steps: Vec<String>| {
            Version::new(ordered, steps, &folding, *target, &budget.share(PARTS))
        };
        let goal = if target.is_some() { Goal::Processor } else { Goal::LeastMemory };
        let (mut blocked_by, part) = (Vec::new(), budget.share(PARTS));
        let fused = self.fused(&buffered, goal, &part).recoverable()?.unwrap_or_else(|refusal| {
            blocked_by.push(refusal.diagnostic);
            None
        });
        let (mut best, mut orders_tried) = (version(buffered.clone(), Vec::new())?, 0);
        let (given, mut rival) =
            (best.plan.bytes, fused.map(|(ordered, schedule)| (ordered, vec![schedule])));
        if rival.is_none() && target.is_none() {
            let found = highwater_search::explore_within(
                &self.instance(&self.kernel),
                *limits,
                &part,
                &mut |_, _| {},
            );
            if let Some(found) = found.optional()?.filter(|it| !it.steps.is_empty()) {
                let ordered = transform_within(&self.kernel, &found.steps, &part)
                    .and_then(|it| buffer_streams_within(&it, &part));
                let ordered =
                    ordered.recoverable()?.map_err(|refusal| blocked_by.push(refusal.diagnostic));
                (rival, orders_tried) = (
                    ordered.ok().map(|it| (it, found.steps.iter().map(Step::to_string).collect())),
                    found.tried,
                );
            }
        }
        if let Some((ordered, steps)) = rival {
            best = std::cmp::min_by_key(best, version(ordered, steps)?, |it| it.plan.bytes);
        }

        let Contracted { contraction, advice, rewrite } =
            self.finish(input, &best, finishing.output, budget)?;
        let [written, ordered] = [&self.kernel, &best.ordered].map(|it| self.instance(it));
        let (before, after) = both(
            budget,
            |half| figures(&written, &written, given, half),
            |half| figures(&ordered, &ordered, best.plan.bytes, half),
        );
        let reordered = Reordered {
            before: before?,
            after: after?,
            advice,
            contraction: Some(contraction),
            rewrite,
        };
        let stop = budget.interruption().map_or(explore::Stop::NoBetterStep, Into::into);
        Ok(Explored { orders_tried, blocked_by, ..Explored::of_order(reordered, best.steps, stop) })
    }

    fn finish(
        &self,
        input: &mut Input,
        Version { ordered, plan, .. }: &Version,
        output: Output,
        budget: &Budget,
    ) -> Result<Contracted, Refusal> {
        let instance = self.instance(ordered);
        let storage = crate::analyze::storage(&instance, &budget.share(10 * PARTS).for_search())
            .optional()?;
        let temporaries = plan
            .temporaries
            .iter()
            .map(|it| Temporary::for_ranges(&instance, it, storage.as_ref()));
        let given =
            plan.temporaries.iter().filter(|it| it.variable.0 < input.kernel.variables.len());
        let declared = given.map(|it| {
            input.kernel.declared_elements(it.variable).unwrap_or(it.cells)
                * u128::from(ordered[it.variable].ty.bytes())
        });
        let contraction = Contraction {
            bytes_before: declared.sum(),
            bytes_after: plan.bytes,
            temporaries: temporaries.collect(),
            arenas: plan.arenas.iter().map(|&bytes| bytes as i128).collect(),
            validity: Some(self.validity(&plan.formula)),
        };
        let advice = Advice::new(&input.kernel, budget)?;
        Ok(Contracted {
            contraction,
            advice,
            rewrite: self.write(input, plan.apply(ordered)?, output)?,
        })
    }
}
