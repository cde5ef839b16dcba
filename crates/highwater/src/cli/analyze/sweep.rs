//! The flag and the table of `analyze --sweep`.

use crate::Outcome;
use crate::analyze::{Analysis, Point, Sweep};
use crate::cli::output::table;
use crate::figures::bounded;
use crate::units::{bytes, grouped};

const MAX_VALUES: usize = 1000;
/// The variables that have a column of their own in the text.
const COLUMNS: usize = 4;
const BAR_LENGTH: f64 = 24.0;

/// A size, and the values that it is to take.
#[derive(Clone)]
pub struct Range {
    pub name: String,
    pub values: Vec<u64>,
}

impl Range {
    pub fn parse(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u64>().ok().filter(|&number| number > 0);
        let parts = || {
            let (name, range) = text.split_once('=')?;
            let (range, step) =
                range.split_once(':').map_or((range, None), |(range, step)| (range, Some(step)));
            let (first, last) = range.split_once("..")?;
            let step = match step {
                Some(step) => Some(number(step)?),
                None => None,
            };
            Some((name, number(first)?, number(last)?, step))
                .filter(|(_, first, last, _)| first <= last)
        };
        let (name, first, last, step) = parts()
            .ok_or("write it as N=64..4096 or N=10..50:5, with positive numbers that rise")?;
        let next = |&value: &u64| value.checked_add(step.unwrap_or(value));
        let below = std::iter::successors(Some(first), next).take_while(|&value| value < last);
        let values: Vec<_> = below.chain([last]).take(MAX_VALUES + 1).collect();
        if values.len() > MAX_VALUES {
            return Err(format!("that is more than {MAX_VALUES} values: take a larger step"));
        }
        Ok(Self { name: name.trim().to_owned(), values })
    }
}

pub fn text(sweep: &Outcome<Sweep>) -> String {
    let variables: Vec<_> = sweep.largest_first().into_iter().take(COLUMNS).collect();
    let names = variables.iter().map(|&at| sweep.kernel.variables[at].name.as_str());
    let header: Vec<_> =
        [sweep.size.as_str()].into_iter().chain(names).chain(["all at once", "in bytes"]).collect();
    let rows = sweep.points.iter().filter_map(
        |Point { value, analysis: Analysis { answer, .. }, .. }| {
            let storage = &answer.as_ref()?.storage;
            let each = variables
                .iter()
                .map(|&at| &storage.variables[at])
                .map(|live| bounded(grouped(live.peak), &live.precision));
            let totals = [
                bounded(grouped(storage.elements.value), &storage.elements.precision),
                bounded(bytes(storage.bytes.value), &storage.bytes.precision),
            ];
            Some([grouped((*value).into())].into_iter().chain(each).chain(totals).collect())
        },
    );
    let top = sweep.points.iter().map(Point::total_bytes).max().unwrap_or(0).max(1);
    let bars = sweep.points.iter().map(|point| {
        let length = (point.total_bytes() as f64 / top as f64 * BAR_LENGTH).ceil() as usize;
        let note = if point.analysis.is_over_limit() { " over the budget" } else { "" };
        format!("  {}{note}", "█".repeat(length))
    });
    let table = table(&header, 0, rows.collect());
    let lines = table
        .lines()
        .zip([String::new()].into_iter().chain(bars))
        .map(|(line, bar)| format!("{line}{bar}\n"));
    format!("Live elements of {} at the peak:\n\n{}", sweep.kernel.name, lines.collect::<String>())
}
