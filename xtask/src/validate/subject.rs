//! A kernel with what each engine says of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use highwater_model::affine::AffineKernel;
use highwater_model::{Kernel, Refusal, Storage};
use highwater_testkit::Source;

use super::cases::{Known, Loaded};

/// A kernel that takes more steps is not replayed.
const MAX_REPLAYED_STEPS: i128 = 100_000_000;

pub type Engine = fn(&Kernel) -> Result<Storage, Refusal>;

/// The engines under test.
pub struct Engines {
    pub estimate: Engine,
    pub exact: Engine,
    pub replay: Engine,
}

impl Default for Engines {
    fn default() -> Self {
        Self {
            estimate: highwater_estimate::analyze,
            exact: highwater_polyhedral::analyze,
            replay: highwater_replay::analyze,
        }
    }
}

pub enum Outcome {
    Answered(Box<Storage>, Duration),
    Refused(Refusal, Duration),
    Panicked,
    Skipped,
}

impl Outcome {
    fn of(engine: Engine, kernel: &Kernel) -> Self {
        let start = Instant::now();
        match catch_unwind(AssertUnwindSafe(|| engine(kernel))) {
            Ok(Ok(storage)) => Self::Answered(Box::new(storage), start.elapsed()),
            Ok(Err(refusal)) => Self::Refused(refusal, start.elapsed()),
            Err(_) => Self::Panicked,
        }
    }

    pub fn storage(&self) -> Option<&Storage> {
        if let Self::Answered(storage, _) = self { Some(storage) } else { None }
    }

    /// The time that went into an answer or a refusal.
    pub fn spent(&self) -> Duration {
        match self {
            Self::Answered(_, time) | Self::Refused(_, time) => *time,
            Self::Panicked | Self::Skipped => Duration::ZERO,
        }
    }

    /// The time of an answer.
    pub fn time(&self) -> Option<Duration> {
        if let Self::Answered(_, time) = self { Some(*time) } else { None }
    }
}

/// What a check looks at.
pub struct Subject {
    pub kernel: Kernel,
    pub known: Known,
    pub text: Option<Source>,
    pub estimate: Outcome,
    pub exact: Outcome,
    pub replay: Outcome,
}

impl Subject {
    pub fn new(Loaded { kernel, known, text }: Loaded, engines: &Engines) -> Self {
        let is_long =
            !matches!(known, Known::Oracle(_)) && takes_more_steps(&kernel, MAX_REPLAYED_STEPS);
        Self {
            estimate: Outcome::of(engines.estimate, &kernel),
            exact: Outcome::of(engines.exact, &kernel),
            replay: if is_long { Outcome::Skipped } else { Outcome::of(engines.replay, &kernel) },
            kernel,
            known,
            text,
        }
    }

    /// Each outcome with the name of its engine on the command line.
    pub fn outcomes(&self) -> [(&'static str, &Outcome); 3] {
        [("estimate", &self.estimate), ("exact", &self.exact), ("enumerate", &self.replay)]
    }

    /// The engines that answered.
    pub fn answers(&self) -> impl Iterator<Item = (&'static str, &Storage)> + Clone {
        self.outcomes().into_iter().filter_map(|(name, outcome)| Some((name, outcome.storage()?)))
    }
}

pub fn takes_more_steps(kernel: &Kernel, limit: i128) -> bool {
    let steps = AffineKernel::new(kernel)
        .ok()
        .and_then(|view| highwater_polyhedral::count_steps(&view).ok()?.evaluate(&[]).ok());
    steps.is_some_and(|steps| steps > limit)
}
