//! The peaks for several values of one size.

use highwater_model::{Budget, Cause, Kernel, Refusal, Role, Span};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Analysis, Options};
use crate::figures::Exactness;
use crate::plot::svg::{self, Series};
use crate::units::grouped;
use crate::{Outcome, Plot, Source};

/// The result of `analyze` for several values of a size.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Sweep {
    /// The name of the size.
    pub size: String,
    /// In the order of the values.
    pub points: Vec<Point>,
}

/// The figures for one value.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Point {
    /// The value.
    pub value: u64,
    /// The name of the kernel.
    pub kernel: String,
    /// The figures.
    #[serde(flatten)]
    pub analysis: Analysis,
}

/// Analyses a kernel for each of the `values` of `size`, with no trace, formula or pattern. Each
/// value is a question of its own, and gets as much as `budget` has.
pub fn sweep(
    source: &Source,
    size: &str,
    values: &[u64],
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Sweep>> {
    source.run(&[size.to_owned()], budget, |input| {
        let shares = budget.scaled(values.len() as u64, 1).split(values.len());
        let points = values.par_iter().zip(shares).map(|(&value, share)| {
            let kernel = with_value(&input.kernel, size, value)?;
            let answer = options.answer(&kernel, None, &share)?;
            let warnings = [&input.warnings[..], &answer.storage.warnings].concat();
            let analysis = Analysis::new(&kernel, Some(answer), None, options.limit, &warnings);
            Ok(Point { value, kernel: kernel.name, analysis })
        });
        // The first refusal in the order of the values, whichever thread is quickest.
        let points = points.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, Refusal>>()?;
        let warned = points.iter().find_map(|point| {
            let warnings = &point.analysis.answer.as_ref()?.storage.warnings;
            (!warnings.is_empty()).then(|| (point.value, warnings.clone()))
        });
        if let Some((value, mut warnings)) = warned {
            warnings
                .iter_mut()
                .for_each(|warning| warning.message = format!("with {size} = {value}, {warning}"));
            input.warnings.append(&mut warnings);
        }
        Ok(Sweep { size: size.to_owned(), points })
    })
}

pub(super) fn with_value(kernel: &Kernel, name: &str, value: u64) -> Result<Kernel, Refusal> {
    let mut kernel = kernel.clone();
    for size in kernel.sizes.iter_mut().filter(|size| size.name == name) {
        size.value = size.ty.convert(value.into()).filter(|&converted| converted == value.into());
        if size.value.is_none() {
            let message = format!("{value} does not fit the type of `{name}`");
            return Err(Refusal::new(Cause::Kernel, message, Span::default()));
        }
    }
    Ok(kernel)
}

impl Point {
    pub(crate) fn total_bytes(&self) -> u128 {
        self.analysis.peak.bytes.unwrap_or(0)
    }

    fn elements_of(&self, variable: usize) -> u128 {
        self.analysis.variables[variable].peak_elements.unwrap_or(0)
    }

    fn bytes_of(&self, variable: usize) -> u128 {
        self.elements_of(variable)
            .saturating_mul(self.analysis.variables[variable].element_bytes.into())
    }
}

impl Sweep {
    /// The positions of the variables that can be live, by their peak at the last point.
    pub(crate) fn largest_first(&self) -> Vec<usize> {
        let Some(last) = self.points.last() else { return Vec::new() };
        let variables = &last.analysis.variables;
        let mut order: Vec<_> =
            (0..variables.len()).filter(|&at| variables[at].role != Role::Constant).collect();
        order.sort_by_key(|&at| std::cmp::Reverse(last.bytes_of(at)));
        order
    }
}

impl Outcome<Sweep> {
    /// The peaks over the size.
    pub fn plot(&self) -> Plot {
        let variables = self.largest_first();
        Plot { picture: self.picture(&variables), rows: self.rows(&variables) }
    }

    fn rows(&self, variables: &[usize]) -> Vec<Vec<String>> {
        let names = variables.iter().map(|&at| self.kernel.variables[at].name.as_str());
        let header = [&self.size, "total elements", "total bytes"]
            .into_iter()
            .chain(names)
            .chain(["precision"]);
        let rows = self.points.iter().map(|point| {
            let totals = [
                point.value.into(),
                point.analysis.peak.elements.unwrap_or(0),
                point.total_bytes(),
            ];
            let counts =
                totals.into_iter().chain(variables.iter().map(|&at| point.elements_of(at)));
            let precision = point.analysis.label.precision.name().to_owned();
            counts.map(|count| count.to_string()).chain([precision]).collect()
        });
        [header.map(str::to_owned).collect()].into_iter().chain(rows).collect()
    }

    fn picture(&self, variables: &[usize]) -> maud::Markup {
        let points = &self.points;
        let total = Series {
            name: "all at once".to_owned(),
            values: points.iter().map(Point::total_bytes).collect(),
        };
        let each = variables.iter().map(|&at| Series {
            name: self.kernel.variables[at].name.clone(),
            values: points.iter().map(|point| point.bytes_of(at)).collect(),
        });
        let series: Vec<_> = [total].into_iter().chain(each).take(svg::MAX_SERIES).collect();
        let labels: Vec<_> = points.iter().map(|point| grouped(point.value.into())).collect();
        let is_exact =
            points.iter().all(|point| point.analysis.label.precision == Exactness::Exact);
        let bound = if is_exact { "" } else { ", an upper bound" };
        svg::lines(
            &format!("Peak storage of {}{bound}", self.kernel.name),
            (&self.size, &labels),
            &series,
        )
    }
}
