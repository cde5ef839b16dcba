//! The engines by name.

use highwater_estimate::Holes;
use highwater_measure::{Measured, Method};
use highwater_model::{Budget, Cause, Kernel, Refusal, Setting};
use serde::Serialize;

use super::{Answer, estimate};

/// A way to find the peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// The quickest that gives an exact answer.
    #[default]
    Auto,
    /// Symbolic and polyhedral: never runs the loops.
    Exact,
    /// From access patterns, in microseconds: exact where that is proved, and else an upper bound.
    Estimate,
    /// Runs the loops, without their data.
    Enumerate,
}

/// An engine that follows the run also makes a trace, if `samples` are asked for.
pub(super) fn analyze(
    kernel: &Kernel,
    engine: Engine,
    samples: Option<usize>,
    budget: &Budget,
) -> Result<Answer, Refusal> {
    match engine {
        Engine::Auto => highwater_measure::quickest(kernel, samples, budget).map(Answer::from),
        Engine::Exact => highwater_measure::by_sets(kernel, samples, budget)
            .map(Answer::from)
            .map_err(suggest_replay),
        Engine::Estimate => estimate::analyze(kernel, Holes::Keep, budget),
        Engine::Enumerate => {
            highwater_measure::by_replay(kernel, samples, budget).map(Answer::from)
        }
    }
}

impl From<Measured> for Answer {
    fn from(Measured { method, storage, trace, .. }: Measured) -> Self {
        let engine = match method {
            Method::Estimate => Engine::Estimate,
            Method::Replay => Engine::Enumerate,
            _ => Engine::Exact,
        };
        Self { trace, ..Self::new(engine, storage) }
    }
}

pub(super) fn suggest_replay(refusal: Refusal) -> Refusal {
    if refusal.cause == Cause::Kernel || refusal.diagnostic.help.is_some() {
        return refusal;
    }
    refusal.with_help("replay runs the loops instead").about(Setting::Replay)
}
