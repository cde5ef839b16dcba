//! The result of `banks` for scripts.

use highwater_banks::{BankUsage, Mode, Plan, Simulation};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Outcome, Strategy, saving};

/// The result of `banks`.
#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    kernel: &'a str,
    strategy: Strategy,
    banks: u32,
    bank_bytes: u64,
    arrays: Vec<Array<'a>>,
    nests: Vec<Nest<'a>>,
    steps: &'a [String],
    before: Run<'a>,
    after: Run<'a>,
    with_conversion: Run<'a>,
    saving_percent: f64,
    shares_nj: Shares,
    dropped: Vec<Dropped<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sweep: Vec<Swept>,
    warnings: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Array<'a> {
    name: &'a str,
    decomposition: &'a [Vec<i128>],
    start: u64,
    end: u64,
    /// The element's distance from address 0, in elements.
    index: String,
}

#[derive(Serialize, JsonSchema)]
struct Nest<'a> {
    line: u32,
    iterators: &'a [String],
    innermost: &'a [i128],
}

#[derive(Serialize, JsonSchema)]
struct Run<'a> {
    cycles: u64,
    energy_nj: f64,
    floor_nj: f64,
    accesses: u64,
    stall_cycles: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache: Option<Cache>,
    banks: Vec<Bank<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Cache {
    hits: u64,
    misses: u64,
    write_backs: u64,
    energy_nj: f64,
}

#[derive(Serialize, JsonSchema)]
struct Bank<'a> {
    accesses: u64,
    modes: Vec<InMode<'a>>,
    /// Entry `k` counts the idle gaps whose length has `k` bits.
    idle_gaps: &'a [u64],
}

#[derive(Serialize, JsonSchema)]
struct InMode<'a> {
    name: &'a str,
    cycles: u64,
    energy_nj: f64,
}

#[derive(Serialize, JsonSchema)]
struct Shares {
    intra_reference: f64,
    inter_reference: f64,
    search: f64,
}

#[derive(Serialize, JsonSchema)]
struct Dropped<'a> {
    references: &'a [String],
    line: u32,
    weight: u64,
    reason: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Swept {
    banks: u32,
    bank_bytes: u64,
    before_nj: f64,
    after_nj: f64,
    floor_nj: f64,
}

impl<'a> Report<'a> {
    pub(super) fn new(Outcome { kernel, strategy, memory, plan, sweep }: &'a Outcome<'_>) -> Self {
        let placements = plan.layout.placements.iter().zip(&plan.decompositions);
        let arrays = placements.map(|(placement, decomposition)| Array {
            name: &kernel[placement.variable].name,
            decomposition,
            start: placement.range().start,
            end: placement.range().end,
            index: placement.index(),
        });
        let nests = plan.directions.iter().map(|own| Nest {
            line: own.span.line,
            iterators: &own.iterators,
            innermost: &own.innermost,
        });
        let dropped = plan.dropped.iter().map(|own| Dropped {
            references: &own.references,
            line: own.span.line,
            weight: own.weight,
            reason: own.reason,
        });
        let swept = |(banks, own): &(u32, Plan)| Swept {
            banks: *banks,
            bank_bytes: own.bank_bytes,
            before_nj: own.before.energy_nj,
            after_nj: own.after.energy_nj,
            floor_nj: own.after.floor_nj,
        };
        let highwater_banks::Shares { intra_reference, inter_reference, search, .. } = plan.shares;
        Self {
            kernel: &kernel.name,
            strategy: *strategy,
            banks: memory.banks,
            bank_bytes: plan.bank_bytes,
            arrays: arrays.collect(),
            nests: nests.collect(),
            steps: &plan.steps,
            before: Run::new(&plan.before, &memory.modes),
            after: Run::new(&plan.after, &memory.modes),
            with_conversion: Run::new(&plan.with_conversion, &memory.modes),
            saving_percent: saving(plan.before.energy_nj, plan.after.energy_nj),
            shares_nj: Shares { intra_reference, inter_reference, search },
            dropped: dropped.collect(),
            sweep: sweep.iter().map(swept).collect(),
            warnings: plan.warnings.iter().map(|warning| warning.message.as_str()).collect(),
        }
    }
}

impl<'a> Run<'a> {
    fn new(run: &'a Simulation, modes: &'a [Mode]) -> Self {
        let bank = |bank: &'a BankUsage| {
            let modes = modes.iter().zip(&bank.cycles).zip(&bank.energy_nj);
            let modes = modes.map(|((mode, &cycles), &energy_nj)| InMode {
                name: &mode.name,
                cycles,
                energy_nj,
            });
            let length =
                bank.idle_gaps.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
            Bank {
                accesses: bank.accesses,
                modes: modes.collect(),
                idle_gaps: &bank.idle_gaps[..length],
            }
        };
        Self {
            cycles: run.cycles,
            energy_nj: run.energy_nj,
            floor_nj: run.floor_nj,
            accesses: run.accesses,
            stall_cycles: run.stalls,
            cache: run.cache.map(|cache| Cache {
                hits: cache.hits,
                misses: cache.misses,
                write_backs: cache.write_backs,
                energy_nj: cache.energy_nj,
            }),
            banks: run.banks.iter().map(bank).collect(),
        }
    }
}
