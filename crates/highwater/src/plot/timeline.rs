//! A trace, in bytes and with its places in the source.

use highwater_model::{Kernel, Moment, Role, Sample, Storage, Trace, VariableId};
use maud::Markup;

use super::printable;
use super::svg::{self, Series};
use crate::quote::Sources;
use crate::units::{bytes, counted};

/// The characters of a sparkline.
const COLUMNS: u128 = 64;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct Timeline<'a> {
    pub kernel: &'a Kernel,
    pub storage: &'a Storage,
    pub trace: &'a Trace,
}

impl Timeline<'_> {
    /// The samples that fill a sparkline.
    pub const SPARKLINE_SAMPLES: usize = 2 * COLUMNS as usize;
    /// The samples of a file.
    pub const FILE_SAMPLES: usize = 2048;

    fn bytes_of(&self, sample: &Sample, variable: VariableId) -> u128 {
        sample.live[variable.0].saturating_mul(self.kernel[variable].ty.bytes().into())
    }

    pub fn total_bytes(&self, sample: &Sample) -> u128 {
        self.kernel.each_variable().map(|(id, _)| self.bytes_of(sample, id)).sum()
    }

    /// The variables that can be live.
    fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.kernel
            .each_variable()
            .map(|(id, _)| id)
            .filter(|id| self.storage.variables[id.0].role != Role::Constant)
    }

    /// Each column is as high as the highest sample in it, so the peak always shows.
    pub fn sparkline(&self) -> String {
        let (operations, samples) = (self.trace.operations(), &self.trace.samples);
        let top = samples.iter().map(|sample| self.total_bytes(sample)).max().unwrap_or(0);
        if top == 0 || operations == 0 {
            return String::new();
        }
        let columns = COLUMNS.min(operations + 1) as usize;
        let mut heights = vec![None; columns];
        for sample in samples {
            let column = ((sample.operations as f64 + 0.5) / (operations + 1) as f64
                * columns as f64) as usize;
            let height = &mut heights[column.min(columns - 1)];
            *height = Some(self.total_bytes(sample)).max(*height);
        }
        let bars = heights.iter().scan(0, |last, height| {
            *last = height.unwrap_or(*last);
            Some(BARS[(*last as f64 / top as f64 * (BARS.len() - 1) as f64) as usize])
        });
        format!(
            "Live bytes over {}, from 0 to {}:\n  {}\n",
            counted(operations, "operation"),
            bytes(top),
            bars.collect::<String>()
        )
    }

    /// A header, then a row for each sample.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let mut sources = Sources::new(&self.kernel.files);
        let header = ["operations", "total elements", "total bytes"]
            .into_iter()
            .chain(self.variables().map(|id| self.kernel[id].name.as_str()))
            .chain(["source location", "source text", "loop iteration"]);
        let row = |sample: &Sample| {
            let counts = [sample.operations, sample.live.iter().sum(), self.total_bytes(sample)]
                .into_iter()
                .chain(self.variables().map(|id| sample.live[id.0]));
            let place = match &sample.moment {
                Moment::After { span, iteration } => [
                    sources.location(*span).unwrap_or_default(),
                    sources.quote(*span).unwrap_or_default(),
                    iteration.to_string(),
                ],
                _ => Default::default(),
            };
            counts
                .map(|count| count.to_string())
                .chain(place.iter().map(|text| printable(text)))
                .collect()
        };
        std::iter::once(header.map(str::to_owned).collect())
            .chain(self.trace.samples.iter().map(row))
            .collect()
    }

    /// The bytes of each variable, the largest first, with the smallest joined into one.
    pub fn series(&self) -> Vec<Series> {
        let each = self.variables().map(|id| Series {
            name: self.kernel[id].name.clone(),
            values: self.trace.samples.iter().map(|sample| self.bytes_of(sample, id)).collect(),
        });
        let mut series = svg::tallest_first(each.collect());
        if series.len() > svg::MAX_SERIES {
            let rest = series.split_off(svg::MAX_SERIES - 1);
            let values = (0..self.trace.samples.len())
                .map(|at| rest.iter().map(|curve| curve.values[at]).sum());
            series
                .push(Series { name: format!("{} others", rest.len()), values: values.collect() });
        }
        series
    }

    pub fn picture(&self) -> Markup {
        let file =
            self.kernel.files.first().map(|file| file.display().to_string()).unwrap_or_default();
        let bound = if self.storage.is_exact() { "" } else { ", an upper bound" };
        let times: Vec<_> = self.trace.samples.iter().map(|sample| sample.operations).collect();
        svg::stacked(
            &format!("Live storage of {} in {file}{bound}", self.kernel.name),
            &times,
            &self.series(),
        )
    }
}
