//! The result of `banks`.

use highwater_banks::{BankUsage, Mode, Plan, Simulation};
use highwater_model::VariableId;
use schemars::JsonSchema;
use serde::Serialize;

use super::program::Texts;
use super::{Options, name_of, saving};
use crate::rewrite::Rewrite;
use crate::source::Input;

/// The result of `banks`.
#[derive(Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Banked {
    /// `locality`, `layout-only` or `best`.
    pub strategy: &'static str,
    /// The number of banks.
    pub banks: u32,
    /// The size of each.
    pub bank_bytes: u64,
    /// The new places of the arrays.
    pub arrays: Vec<Array>,
    /// In the order of the text.
    pub nests: Vec<Nest>,
    /// The loop transformations, as `transform` reads them.
    pub steps: Vec<String>,
    /// The kernel as written.
    pub before: Run,
    /// The reordered kernel on the new layout.
    pub after: Run,
    /// The same with the copies to and from the caller's arrays.
    pub with_conversion: Run,
    /// How much less energy `after` takes than `before`.
    pub saving_percent: f64,
    /// The greatest saving that is found if conversions are free.
    pub unconverted_saving_percent: f64,
    /// The arrays that live in the new layout for good, and are not converted.
    pub residents: Vec<String>,
    /// The small arrays that are copied from bank to bank, beside the rows that they are used with.
    pub travellers: Vec<String>,
    /// Where the saving comes from.
    pub shares_nj: Shares,
    /// The constraints that are not met, the heaviest first.
    pub dropped: Vec<Dropped>,
    /// The same capacity in other numbers of banks, if that is asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<Swept>,
    /// The messages of the warnings.
    #[serde(rename = "warnings")]
    pub notes: Vec<String>,
    /// The kernel behind a wrapper that converts its arrays, if a text is asked for.
    #[serde(flatten)]
    pub rewrite: Option<Rewrite>,
    /// The further C files that change, each with its new text.
    #[serde(skip)]
    pub helpers: Vec<(std::path::PathBuf, Vec<u8>)>,
    /// The fragment of a linker script, if that is asked for.
    #[serde(skip)]
    pub linker_script: Option<String>,
    /// Each bank's modes over time as an SVG file, if that is asked for.
    #[serde(skip)]
    pub timeline: Option<String>,
    /// All that the simulator knows.
    #[serde(skip)]
    pub plan: Plan,
}

/// The new place of an array.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Array {
    /// Its name.
    pub name: String,
    /// The rows of its decomposition matrix.
    pub decomposition: Vec<Vec<i128>>,
    /// Its first address.
    pub start: u64,
    /// The address after its last.
    pub end: u64,
    /// The element's distance from address 0, in elements.
    pub index: String,
}

/// The new order of a nest.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Nest {
    /// Where the user wrote it.
    pub line: u32,
    /// Its iterators as written, outermost first.
    pub iterators: Vec<String>,
    /// What a step of the new innermost loop adds to each.
    pub innermost: Vec<i128>,
}

/// One simulation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    /// Its length.
    pub cycles: u64,
    /// What the memory spends.
    pub energy_nj: f64,
    /// That energy if a bank cost nothing but the cycles in which it is accessed.
    pub floor_nj: f64,
    /// The reads and writes.
    pub accesses: u64,
    /// The cycles that are spent waiting for a bank to wake.
    pub stall_cycles: u64,
    /// The cache, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheUsage>,
    /// Each bank.
    pub banks: Vec<Bank>,
}

/// What the cache does in a simulation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The accesses that it serves.
    pub hits: u64,
    /// Those that go on to a bank.
    pub misses: u64,
    /// The changed lines that it evicts.
    pub write_backs: u64,
    /// What it spends.
    pub energy_nj: f64,
}

/// What one bank does in a simulation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Bank {
    /// The reads and writes that reach it.
    pub accesses: u64,
    /// From the active mode to the deepest.
    pub modes: Vec<InMode>,
    /// Entry `k` counts the idle gaps whose length has `k` bits.
    pub idle_gaps: Vec<u64>,
}

/// A bank's time in one mode.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct InMode {
    /// The name of the mode.
    pub name: String,
    /// The time.
    pub cycles: u64,
    /// What it costs.
    pub energy_nj: f64,
}

/// The parts of a saving. Each is what its step adds to those above it, and can be negative.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Shares {
    /// From keeping each reference in one bank along the innermost loop.
    pub intra_reference: f64,
    /// From keeping the references to one array together.
    pub inter_reference: f64,
    /// From the search.
    pub search: f64,
}

/// A constraint of bank locality that is not met.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Dropped {
    /// The one or two references that it is about.
    pub references: Vec<String>,
    /// Where the user wrote the first.
    pub line: u32,
    /// Their accesses.
    pub weight: u64,
    /// Why it is not met.
    pub reason: &'static str,
}

/// The energies with another number of banks.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Swept {
    /// That number.
    pub banks: u32,
    /// The size of each.
    pub bank_bytes: u64,
    /// As written.
    pub before_nj: f64,
    /// With the best loops and layout for those banks.
    pub after_nj: f64,
    /// The same if a bank cost nothing but the cycles in which it is accessed.
    pub floor_nj: f64,
}

impl Swept {
    pub(super) fn new(banks: u32, Plan { bank_bytes, before, after, .. }: &Plan) -> Self {
        Self {
            banks,
            bank_bytes: *bank_bytes,
            before_nj: before.energy_nj,
            after_nj: after.energy_nj,
            floor_nj: after.floor_nj,
        }
    }
}

impl Banked {
    pub(super) fn new(
        Input { kernel, warnings, .. }: &Input,
        Options { memory, strategy, .. }: &Options,
        plan: Plan,
        Texts { rewrite, helpers, linker_script }: Texts,
    ) -> Self {
        let names = |ids: &[VariableId]| ids.iter().map(|&id| kernel[id].name.clone()).collect();
        let placements = plan.layout.placements.iter().zip(&plan.decompositions);
        let arrays = placements.map(|(placement, decomposition)| Array {
            name: kernel[placement.variable].name.clone(),
            decomposition: decomposition.clone(),
            start: placement.range().start,
            end: placement.range().end,
            index: placement.index(),
        });
        let nests = plan.directions.iter().map(|nest| Nest {
            line: nest.span.line,
            iterators: nest.iterators.clone(),
            innermost: nest.innermost.clone(),
        });
        let dropped = plan.dropped.iter().map(|unmet| Dropped {
            references: unmet.references.clone(),
            line: unmet.span.line,
            weight: unmet.weight,
            reason: unmet.reason,
        });
        let highwater_banks::Shares { intra_reference, inter_reference, search, .. } = plan.shares;
        Self {
            strategy: name_of(*strategy),
            banks: memory.banks,
            bank_bytes: plan.bank_bytes,
            arrays: arrays.collect(),
            nests: nests.collect(),
            steps: plan.steps.clone(),
            before: Run::new(&plan.before, &memory.modes),
            after: Run::new(&plan.after, &memory.modes),
            with_conversion: Run::new(&plan.with_conversion, &memory.modes),
            saving_percent: saving(plan.before.energy_nj, plan.after.energy_nj),
            unconverted_saving_percent: saving(plan.before.energy_nj, plan.unconverted_nj),
            residents: names(&plan.residents),
            travellers: names(&plan.travellers),
            shares_nj: Shares { intra_reference, inter_reference, search },
            dropped: dropped.collect(),
            sweep: Vec::new(),
            notes: warnings.iter().map(|warning| warning.message.clone()).collect(),
            rewrite,
            helpers,
            linker_script,
            timeline: None,
            plan,
        }
    }
}

impl Run {
    fn new(run: &Simulation, modes: &[Mode]) -> Self {
        let bank = |bank: &BankUsage| {
            let modes = modes.iter().zip(&bank.cycles).zip(&bank.energy_nj);
            let modes = modes.map(|((mode, &cycles), &energy_nj)| InMode {
                name: mode.name.clone(),
                cycles,
                energy_nj,
            });
            let length =
                bank.idle_gaps.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
            Bank {
                accesses: bank.accesses,
                modes: modes.collect(),
                idle_gaps: bank.idle_gaps[..length].to_vec(),
            }
        };
        Self {
            cycles: run.cycles,
            energy_nj: run.energy_nj,
            floor_nj: run.floor_nj,
            accesses: run.accesses,
            stall_cycles: run.stalls,
            cache: run.cache.map(|cache| CacheUsage {
                hits: cache.hits,
                misses: cache.misses,
                write_backs: cache.write_backs,
                energy_nj: cache.energy_nj,
            }),
            banks: run.banks.iter().map(bank).collect(),
        }
    }
}
