//! `highwater analyze`.

mod hardware;
mod scenarios;
mod sweep;
mod text;

use clap::Args;

use super::Verdict;
use super::files::PlotFile;
use super::input::KernelArguments;
use super::output::Format;
use crate::analyze::{Engine, Holes, Options, Tracing};
use crate::{Error, Result, units};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// How the peak is found.
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    /// Exit with status 1 if the peak in bytes is above SIZE (4096, 64KiB, 8MiB).
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    budget: Option<u128>,
    /// How many threads a parallel pragma starts. The default is one for each iteration.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    threads: Option<u64>,
    /// Write the live storage over time, by variable, to FILE.csv or FILE.svg.
    #[arg(long, value_name = "FILE", value_parser = PlotFile::parse)]
    trace: Option<PlotFile>,
    /// Give the peaks also as formulas in these sizes.
    #[arg(long, value_name = "N,M", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Give the peaks for each of several values of a size: N=64..4096 doubles, N=10..50:5 adds.
    #[arg(long, value_name = "N=FROM..TO[:STEP]", value_parser = sweep::Range::parse, conflicts_with_all = ["trace", "symbolic", "patterns"])]
    sweep: Option<sweep::Range>,
    /// Write the sweep to FILE.csv or FILE.svg.
    #[arg(long, value_name = "FILE", value_parser = PlotFile::parse, requires = "sweep")]
    plot: Option<PlotFile>,
    /// Give the worst case of each range of a size that is known only at run time.
    #[arg(long, value_name = "N=1..16,17..64", value_parser = scenarios::Ranges::parse, conflicts_with_all = ["trace", "symbolic", "patterns", "sweep"])]
    scenarios: Option<scenarios::Ranges>,
    #[command(flatten)]
    holes: HoleArguments,
    /// Print the access patterns of these arrays.
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Estimator")]
    patterns: Vec<String>,
}

#[derive(Args)]
pub struct HoleArguments {
    /// Estimate as if each hole of fewer than N iterations were accessed, and say what that costs.
    #[arg(long, value_name = "N", conflicts_with = "solid", help_heading = "Estimator")]
    fill_holes: Option<u64>,
    /// Estimate as if there were no holes at all.
    #[arg(long, help_heading = "Estimator")]
    solid: bool,
}

impl HoleArguments {
    pub fn chosen(&self) -> Option<Holes> {
        self.fill_holes.map(Holes::FillBelow).or(self.solid.then_some(Holes::FillAll))
    }
}

impl Arguments {
    fn options(&self) -> Result<Options> {
        let holes = self.holes.chosen();
        if holes.is_some() && !matches!(self.engine, Engine::Auto | Engine::Estimate) {
            let message = "`--fill-holes` and `--solid` go only with `--engine estimate`";
            return Err(Error::plain(message.to_owned()));
        }
        let tracing = match (&self.trace, self.kernel.format) {
            (Some(_), _) => Tracing::Full,
            (None, Format::Text) => Tracing::Sketch,
            (None, Format::Json) => Tracing::Off,
        };
        Ok(Options {
            engine: self.engine,
            limit: self.budget,
            threads: self.threads,
            tracing,
            symbolic: self.symbolic.clone(),
            holes,
            patterns: self.patterns.clone(),
        })
    }
}

pub fn run(arguments: &Arguments) -> Result<Verdict> {
    let (kernel, options) = (&arguments.kernel, arguments.options()?);
    let is_over = if let Some(sweep::Range { name, values }) = &arguments.sweep {
        let outcome =
            kernel.run(|source, budget| crate::sweep(source, name, values, &options, budget))?;
        arguments.plot.iter().try_for_each(|file| file.stage(&outcome.plot()))?;
        kernel.print(&outcome, || sweep::text(&outcome))?;
        outcome.points.iter().any(|point| point.analysis.is_over_limit())
    } else if let Some(scenarios::Ranges { name, ranges }) = &arguments.scenarios {
        let outcome = kernel
            .run(|source, budget| crate::scenarios(source, name, ranges, &options, budget))?;
        kernel.print(&outcome, || scenarios::text(&outcome))?;
        outcome.scenarios.iter().any(|it| options.limit.is_some_and(|limit| it.peak.bytes > limit))
    } else {
        let outcome = kernel.run(|source, budget| crate::analyze(source, &options, budget))?;
        arguments.trace.as_ref().and_then(|file| Some(file.stage(&outcome.plot()?))).transpose()?;
        kernel.print(&outcome, || text::render(&outcome.kernel, &outcome))?;
        outcome.is_over_limit()
    };
    Ok(Verdict::over_budget_if(is_over))
}
