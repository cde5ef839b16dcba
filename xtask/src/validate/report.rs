//! What a validation found, as a table and as JSON.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use comfy_table::{Table, presets};
use highwater_model::Storage;
use serde::Serialize;

use super::cases::{Case, Known};
use super::subject::{Outcome, Subject};

#[derive(Serialize)]
pub struct Disagreement {
    pub case: String,
    pub check: &'static str,
    pub faults: Vec<String>,
    /// A small C file that fails the same check.
    pub reproducer: Option<PathBuf>,
}

/// How the engines did on one kernel.
pub struct Measurement {
    group: String,
    case: String,
    refusals: Vec<(&'static str, String)>,
    is_estimated: bool,
    is_exact: bool,
    /// Whether the kernel peaks below half its footprint, which only the oracle knows.
    is_lean: Option<bool>,
    /// The estimate over the other engines' figure, less 1: for the total, and the worst variable.
    excess: Option<[f64; 2]>,
    /// The time of the exact engine, and of replay, over that of the estimator.
    speed_ups: [Option<f64>; 2],
    times: [(&'static str, Duration); 3],
}

impl Measurement {
    pub fn new(case: &Case, subject: &Subject) -> Self {
        let estimate = subject.estimate.storage();
        let reference = subject.replay.storage().or(subject.exact.storage());
        let speed_up =
            |other: &Outcome| Some(other.time()?.div_duration_f64(subject.estimate.time()?));
        let refusals =
            subject.outcomes().into_iter().filter_map(|(engine, outcome)| match outcome {
                Outcome::Refused(refusal, _) => Some((engine, refusal.to_string())),
                _ => None,
            });
        Self {
            group: case.group.clone(),
            case: case.name.clone(),
            refusals: refusals.collect(),
            is_estimated: estimate.is_some(),
            is_exact: estimate.is_some_and(Storage::is_exact),
            is_lean: match &subject.known {
                Known::Oracle(truth) => Some(2 * truth.elements.greatest < truth.footprint),
                _ => None,
            },
            excess: estimate
                .zip(reference)
                .map(|(estimate, reference)| excess(estimate, reference)),
            times: subject.outcomes().map(|(engine, it)| (engine, it.spent())),
            speed_ups: [&subject.exact, &subject.replay].map(speed_up),
        }
    }
}

fn excess(estimate: &Storage, reference: &Storage) -> [f64; 2] {
    let over = |own: u128, truth: u128| (own as f64 - truth as f64) / truth.max(1) as f64;
    let variables = estimate.variables.iter().zip(&reference.variables);
    let worst = variables.map(|(own, truth)| over(own.peak, truth.peak)).fold(0.0, f64::max);
    [over(estimate.elements.value, reference.elements.value), worst]
}

/// The figures of one family or folder.
#[derive(Serialize)]
struct Group {
    name: String,
    kernels: usize,
    /// The kernels on which no check finds a fault.
    agreeing: usize,
    estimated: usize,
    /// The kernels whose estimate is labelled exact in every figure.
    exact: usize,
    /// The kernels on which every variable's estimate is within 1% of the other engines' figure.
    within_one_percent: usize,
    below_half_footprint: Option<usize>,
    below_half_footprint_and_exact: Option<usize>,
    /// Of the total in elements.
    mean_over_estimate_percent: f64,
    worst_over_estimate_percent: f64,
    /// Geometric means.
    speed_up_over_exact: Option<f64>,
    speed_up_over_replay: Option<f64>,
}

impl Group {
    fn new(name: &str, all: &[Measurement], disagreements: &[Disagreement]) -> Self {
        let own: Vec<_> = all.iter().filter(|measurement| measurement.group == name).collect();
        let count =
            |wanted: &dyn Fn(&Measurement) -> bool| own.iter().filter(|it| wanted(it)).count();
        let excesses: Vec<_> = own.iter().filter_map(|it| Some(100.0 * it.excess?[0])).collect();
        let speed_up = |engine: usize| {
            let logs: Vec<_> =
                own.iter().filter_map(|it| Some(it.speed_ups[engine]?.ln())).collect();
            mean(&logs).map(f64::exp)
        };
        let has_oracle = own.iter().any(|it| it.is_lean.is_some());
        let is_lean = |it: &Measurement| it.is_lean == Some(true);
        Self {
            name: name.into(),
            kernels: own.len(),
            agreeing: count(&|it| disagreements.iter().all(|found| found.case != it.case)),
            estimated: count(&|it| it.is_estimated),
            exact: count(&|it| it.is_exact),
            within_one_percent: count(&|it| it.excess.is_some_and(|[_, worst]| worst <= 0.01)),
            below_half_footprint: has_oracle.then(|| count(&is_lean)),
            below_half_footprint_and_exact: has_oracle
                .then(|| count(&|it| is_lean(it) && it.is_exact)),
            mean_over_estimate_percent: mean(&excesses).unwrap_or(0.0),
            worst_over_estimate_percent: excesses.iter().copied().fold(0.0, f64::max),
            speed_up_over_exact: speed_up(0),
            speed_up_over_replay: speed_up(1),
        }
    }

    fn row(&self) -> [String; 11] {
        let times = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{ratio:.1}"));
        let lean = self.below_half_footprint_and_exact.zip(self.below_half_footprint);
        [
            self.name.clone(),
            self.kernels.to_string(),
            self.agreeing.to_string(),
            self.estimated.to_string(),
            self.exact.to_string(),
            self.within_one_percent.to_string(),
            lean.map_or("-".into(), |(exact, all)| format!("{exact} of {all}")),
            format!("{:.1}%", self.mean_over_estimate_percent),
            format!("{:.1}%", self.worst_over_estimate_percent),
            times(self.speed_up_over_exact),
            times(self.speed_up_over_replay),
        ]
    }
}

const HEADER: [&str; 11] = [
    "kernels of",
    "count",
    "agree",
    "estimated",
    "exact",
    "within 1%",
    "exact below half",
    "mean over",
    "worst over",
    "x exact",
    "x replay",
];

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

#[derive(Serialize)]
struct Refused {
    case: String,
    engine: &'static str,
    reason: String,
}

/// Where one engine's time went.
#[derive(Serialize)]
struct Effort {
    engine: &'static str,
    seconds: f64,
    slowest_case: String,
    slowest_seconds: f64,
}

impl Effort {
    fn of(engine: usize, measurements: &[Measurement]) -> Option<Self> {
        let slowest = measurements.iter().max_by_key(|it| it.times[engine].1)?;
        Some(Self {
            engine: slowest.times[engine].0,
            seconds: measurements.iter().map(|it| it.times[engine].1.as_secs_f64()).sum(),
            slowest_case: slowest.case.clone(),
            slowest_seconds: slowest.times[engine].1.as_secs_f64(),
        })
    }
}

#[derive(Serialize)]
pub struct Report {
    schema: u32,
    groups: Vec<Group>,
    pub disagreements: Vec<Disagreement>,
    refusals: Vec<Refused>,
    efforts: Vec<Effort>,
}

impl Report {
    pub fn new(measurements: &[Measurement], disagreements: Vec<Disagreement>) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for measurement in measurements {
            if groups.iter().all(|group| group.name != measurement.group) {
                groups.push(Group::new(&measurement.group, measurements, &disagreements));
            }
        }
        let refusals = measurements.iter().flat_map(|it| {
            let refusals = it.refusals.iter().cloned();
            refusals.map(|(engine, reason)| Refused { case: it.case.clone(), engine, reason })
        });
        let efforts = (0..3).filter_map(|engine| Effort::of(engine, measurements)).collect();
        Self { schema: 1, groups, disagreements, refusals: refusals.collect(), efforts }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN).set_header(HEADER);
        writeln!(f, "{}\n", table.add_rows(self.groups.iter().map(Group::row)))?;
        for Disagreement { case, check, faults, reproducer } in &self.disagreements {
            writeln!(f, "{case} fails the check `{check}`:")?;
            faults.iter().try_for_each(|fault| writeln!(f, "  {fault}"))?;
            reproducer.iter().try_for_each(|path| writeln!(f, "  shrunk to {}", path.display()))?;
        }
        for Effort { engine, seconds, slowest_case, slowest_seconds } in &self.efforts {
            writeln!(
                f,
                "{engine}: {seconds:.2} s, of which {slowest_seconds:.2} s on {slowest_case}"
            )?;
        }
        let refused = ["estimate", "exact", "enumerate"].map(|engine| {
            format!("{engine} {}", self.refusals.iter().filter(|it| it.engine == engine).count())
        });
        write!(f, "disagreements: {}; refusals: {}", self.disagreements.len(), refused.join(", "))
    }
}
