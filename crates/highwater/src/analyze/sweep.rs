//! `analyze --sweep`: the peaks for several values of one size.

use highwater_model::{Budget, Kernel, Role, Storage, VariableId};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Answer, Arguments, json};
use crate::Verdict;
use crate::diagnostics::{self, Failure};
use crate::figures::{bounded, precision_name};
use crate::output::{self, Format, table};
use crate::plot::svg::{self, Series};
use crate::units::{bytes, grouped};

const MAX_VALUES: usize = 1000;
/// The variables that have a column of their own in the text.
const COLUMNS: usize = 4;
const BAR_LENGTH: f64 = 24.0;

#[derive(Clone)]
pub struct Sweep {
    name: String,
    values: Vec<u64>,
}

/// The figures for one value.
struct Point {
    value: u64,
    kernel: Kernel,
    answer: Answer,
}

/// The result of `analyze --sweep`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Sweep")]
pub struct Report<'a> {
    kernel: &'a str,
    /// The name of the size.
    size: &'a str,
    points: Vec<Entry<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Point")]
struct Entry<'a> {
    value: u64,
    #[serde(flatten)]
    result: json::Report<'a>,
}

impl Sweep {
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
            Some((name, number(first)?, number(last)?, step)).filter(|own| own.1 <= own.2)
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

    pub(super) fn run(&self, arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
        let input = arguments.kernel.read_symbolically(std::slice::from_ref(&self.name))?;
        // Each value is a question of its own, with a whole budget.
        let shares = budget.scaled(self.values.len() as u64, 1).split(self.values.len());
        let points = self.values.par_iter().zip(shares).map(|(&value, share)| {
            let kernel = self.with_value(&input.kernel, value)?;
            Ok(Point { value, answer: arguments.answer(&kernel, None, &share)?, kernel })
        });
        let points = points.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, Failure>>()?;
        if let Some(point) = points.iter().find(|point| !point.answer.storage.warnings.is_empty()) {
            let mut warnings = point.answer.storage.warnings.clone();
            warnings.iter_mut().for_each(|own| {
                own.message = format!("with {} = {}, {}", self.name, point.value, own.message)
            });
            diagnostics::warn(&warnings, &input.kernel.files);
        }
        let variables = largest_first(&points);
        if let Some(file) = &arguments.plot {
            file.write(|| self.picture(&points, &variables), || self.rows(&points, &variables))?;
        }
        match arguments.kernel.format {
            Format::Text => output::print(&self.text(&points, &variables, arguments.budget))?,
            Format::Json => {
                let entries = points.iter().map(|Point { value, kernel, answer }| Entry {
                    value: *value,
                    result: json::Report::new(
                        kernel,
                        Some(answer),
                        None,
                        arguments.budget,
                        input.warnings.iter().chain(&answer.storage.warnings),
                    ),
                });
                output::print_json(&Report {
                    kernel: &input.kernel.name,
                    size: &self.name,
                    points: entries.collect(),
                })?;
            }
        }
        Ok(arguments.verdict(greatest_bytes(&points)))
    }

    fn with_value(&self, kernel: &Kernel, value: u64) -> Result<Kernel, Failure> {
        let mut kernel = kernel.clone();
        for size in kernel.sizes.iter_mut().filter(|size| size.name == self.name) {
            size.value = size.ty.convert(value.into()).filter(|&own| own == value.into());
            if size.value.is_none() {
                return Err(Failure::plain(format!(
                    "{value} does not fit the type of `{}`",
                    self.name
                )));
            }
        }
        Ok(kernel)
    }

    fn text(&self, points: &[Point], variables: &[VariableId], budget: Option<u128>) -> String {
        let (kernel, top) = (&points[0].kernel, greatest_bytes(points).max(1));
        let variables = &variables[..variables.len().min(COLUMNS)];
        let names = variables.iter().map(|&id| kernel[id].name.as_str());
        let header: Vec<_> = [self.name.as_str()]
            .into_iter()
            .chain(names)
            .chain(["all at once", "in bytes"])
            .collect();
        let rows = points.iter().map(|point| {
            let Storage { elements, bytes: size, variables: own, .. } = &point.answer.storage;
            let own =
                variables.iter().map(|id| bounded(grouped(own[id.0].peak), &own[id.0].precision));
            let totals = [
                bounded(grouped(elements.value), &elements.precision),
                bounded(bytes(size.value), &size.precision),
            ];
            [grouped(point.value.into())].into_iter().chain(own).chain(totals).collect()
        });
        let bars = points.iter().map(|point| {
            let size = point.answer.storage.bytes.value;
            let note =
                if budget.is_some_and(|budget| size > budget) { " over the budget" } else { "" };
            format!(
                "  {}{note}",
                "█".repeat((size as f64 / top as f64 * BAR_LENGTH).ceil() as usize)
            )
        });
        let table = table(&header, 0, rows.collect());
        let lines = table
            .lines()
            .zip([String::new()].into_iter().chain(bars))
            .map(|(line, bar)| format!("{line}{bar}\n"));
        format!("Live elements of {} at the peak:\n\n{}", kernel.name, lines.collect::<String>())
    }

    fn rows(&self, points: &[Point], variables: &[VariableId]) -> Vec<Vec<String>> {
        let names = variables.iter().map(|&id| points[0].kernel[id].name.as_str());
        let header = [&self.name, "total elements", "total bytes"]
            .into_iter()
            .chain(names)
            .chain(["precision"]);
        let rows = points.iter().map(|Point { value, answer: Answer { storage, .. }, .. }| {
            let own = variables.iter().map(|id| storage.variables[id.0].peak);
            let counts = [(*value).into(), storage.elements.value, storage.bytes.value]
                .into_iter()
                .chain(own);
            counts
                .map(|count| count.to_string())
                .chain([precision_name(storage.is_exact()).to_owned()])
                .collect()
        });
        [header.map(str::to_owned).collect()].into_iter().chain(rows).collect()
    }

    fn picture(&self, points: &[Point], variables: &[VariableId]) -> maud::Markup {
        let kernel = &points[0].kernel;
        let total = Series {
            name: "all at once".to_owned(),
            values: points.iter().map(|point| point.answer.storage.bytes.value).collect(),
        };
        let own = variables.iter().map(|&id| Series {
            name: kernel[id].name.clone(),
            values: points.iter().map(|point| point.peak_bytes(id)).collect(),
        });
        let series: Vec<_> = [total].into_iter().chain(own).take(svg::MAX_SERIES).collect();
        let labels: Vec<_> = points.iter().map(|point| grouped(point.value.into())).collect();
        let bound = if points.iter().all(|point| point.answer.storage.is_exact()) {
            ""
        } else {
            ", an upper bound"
        };
        svg::lines(
            &format!("Peak storage of {}{bound}", kernel.name),
            (&self.name, &labels),
            &series,
        )
    }
}

impl Point {
    fn peak_bytes(&self, variable: VariableId) -> u128 {
        self.answer.storage.variables[variable.0]
            .peak
            .saturating_mul(self.kernel[variable].ty.bytes().into())
    }
}

fn greatest_bytes(points: &[Point]) -> u128 {
    points.iter().map(|point| point.answer.storage.bytes.value).max().unwrap_or(0)
}

/// The variables that can be live, by their peak at the last point.
fn largest_first(points: &[Point]) -> Vec<VariableId> {
    let Some(last) = points.last() else { return Vec::new() };
    let mut variables: Vec<_> = last.kernel.each_variable().map(|(id, _)| id).collect();
    variables.retain(|id| last.answer.storage.variables[id.0].role != Role::Constant);
    variables.sort_by_key(|&id| std::cmp::Reverse(last.peak_bytes(id)));
    variables
}
