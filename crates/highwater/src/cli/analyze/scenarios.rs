//! The flag and the table of `analyze --scenarios`.

use std::ops::RangeInclusive;

use crate::Outcome;
use crate::analyze::{Scenario, Scenarios};
use crate::cli::output::table;
use crate::figures::bounded;
use crate::units::{bytes, grouped};

/// A size, and the ranges that it may lie in.
#[derive(Clone)]
pub struct Ranges {
    pub name: String,
    pub ranges: Vec<RangeInclusive<u64>>,
}

impl Ranges {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let range = |part: &str| {
            let (first, last) = part.split_once("..").unwrap_or((part, part));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|it| !it.is_empty())
        };
        let parts = text.split_once('=').and_then(|(name, ranges)| {
            Some((name, ranges.split(',').map(range).collect::<Option<_>>()?))
        });
        let (name, ranges) = parts.ok_or("write it as n=1..16,17..64, where both ends count")?;
        Ok(Self { name: name.trim().to_owned(), ranges })
    }
}

/// A column for each scenario.
pub fn text(outcome: &Outcome<Scenarios>) -> String {
    let Scenarios { size, scenarios } = &outcome.result;
    let row = |title: &str, cell: &dyn Fn(&Scenario) -> String| {
        Vec::from_iter([title.to_owned()].into_iter().chain(scenarios.iter().map(cell)))
    };
    let variables = scenarios.iter().take(1).flat_map(|first| &first.variables).map(|variable| {
        row(&variable.name, &|it| {
            let peak = it
                .variables
                .iter()
                .find(|it| it.name == variable.name)
                .map_or(0, |it| it.peak_elements);
            bounded(grouped(peak), it.precision)
        })
    });
    let totals = [
        row("all at once", &|it| bounded(grouped(it.peak.elements), it.precision)),
        row("in bytes", &|it| bounded(bytes(it.peak.bytes), it.precision)),
        row(&format!("at {size} ="), &|it| it.worst.to_string()),
    ];
    let header = row(size, &|it| format!("{} to {}", it.from, it.to));
    let rows = table(
        &Vec::from_iter(header.iter().map(String::as_str)),
        1,
        variables.chain(totals).collect(),
    );
    format!("The most live elements of {} in each range:\n\n{rows}", outcome.kernel.name)
}
