//! One answer for each range of a size that is known only at run time, after Kritikakou et al. (2016).

use std::ops::RangeInclusive;

use highwater_model::{Budget, Cause, Fallback, Kernel, Refusal, Role, Span, Storage};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::sweep::with_value;
use super::{Engine, Options};
use crate::figures::{Exactness, Totals};
use crate::{Outcome, Source};

/// A peak need not grow with a size, so every value is analysed. There may be so many.
const MAX_VALUES: u64 = 20_000;

/// The result of `analyze` for ranges of a size.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Scenarios {
    /// The name of the size.
    pub size: String,
    /// In the order in which they were given.
    pub scenarios: Vec<Scenario>,
}

/// The worst case of one range.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Scenario {
    /// The first value.
    pub from: u64,
    /// The last.
    pub to: u64,
    /// The first value that needs most bytes.
    pub worst: u64,
    /// Exact only if every figure is, at every value.
    pub precision: Exactness,
    /// The greatest totals.
    pub peak: Totals,
    /// The greatest peak of each variable that is not constant.
    pub variables: Vec<WorstPeak>,
}

/// The worst case of one variable.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct WorstPeak {
    /// Its name.
    pub name: String,
    /// The most that are live at once, at any value.
    pub peak_elements: u128,
}

/// Finds, for each of the `ranges` of `size`, the storage that serves all its values.
pub fn scenarios(
    source: &Source,
    size: &str,
    ranges: &[RangeInclusive<u64>],
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Scenarios>> {
    source.run(&[size.to_owned()], budget, |input| {
        let count = ranges
            .iter()
            .map(|it| it.end().saturating_sub(*it.start()).saturating_add(1))
            .fold(0, u64::saturating_add);
        if count > MAX_VALUES || ranges.iter().any(RangeInclusive::is_empty) {
            let message = format!("scenarios have from 1 value each to {MAX_VALUES} in all");
            return Err(Refusal::new(Cause::Limit, message, Span::default()));
        }
        let (kernel, values) = (&input.kernel, Vec::from_iter(ranges.iter().cloned().flatten()));
        // Half is kept for the estimator, which answers for each value that its share does not pay for.
        let shares = budget.split(2 * values.len());
        let answer = |(&value, shares): (&u64, &[Budget])| {
            let instance = with_value(kernel, size, value)?;
            let answer = match options.answer(&instance, None, &shares[0]).recoverable()? {
                Err(refusal) if refusal.cause == Cause::Limit && options.engine == Engine::Auto => {
                    Options { engine: Engine::Estimate, ..options.clone() }
                        .answer(&instance, None, &shares[1])
                }
                answer => answer,
            };
            Ok((value, answer?.storage))
        };
        let answers: Vec<_> = values.par_iter().zip(shares.par_chunks(2)).map(answer).collect();
        let answers = answers.into_iter().collect::<Result<Vec<_>, Refusal>>()?;
        let within = |range: &RangeInclusive<u64>| {
            Scenario::new(
                kernel,
                range,
                answers.iter().filter(|it| range.contains(&it.0)).collect(),
            )
        };
        let scenarios = ranges.iter().map(within).collect();
        if let Some((value, storage)) = answers.into_iter().find(|it| !it.1.warnings.is_empty()) {
            for mut warning in storage.warnings {
                warning.message = format!("with {size} = {value}, {warning}");
                input.warnings.push(warning);
            }
        }
        Ok(Scenarios { size: size.to_owned(), scenarios })
    })
}

impl Scenario {
    fn new(kernel: &Kernel, range: &RangeInclusive<u64>, answers: Vec<&(u64, Storage)>) -> Self {
        let most = |figure: &dyn Fn(&Storage) -> u128| {
            answers.iter().map(|it| figure(&it.1)).max().unwrap_or(0)
        };
        let peak =
            Totals { elements: most(&|it| it.elements.value), bytes: most(&|it| it.bytes.value) };
        let live = kernel
            .each_variable()
            .filter(|(id, _)| answers.iter().any(|it| it.1.variables[id.0].role != Role::Constant));
        Self {
            from: *range.start(),
            to: *range.end(),
            worst: answers.iter().find(|it| it.1.bytes.value == peak.bytes).map_or(0, |it| it.0),
            precision: Exactness::of(answers.iter().all(|it| it.1.is_exact())),
            variables: live
                .map(|(id, it)| WorstPeak {
                    name: it.name.clone(),
                    peak_elements: most(&|it| it.variables[id.0].peak),
                })
                .collect(),
            peak,
        }
    }
}
