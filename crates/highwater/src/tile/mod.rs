//! `highwater tile`.

mod text;

use clap::{ArgGroup, Args};
use highwater_model::{Kernel, Refusal};
use highwater_polyhedral::Context;
use highwater_tile::{Budget, Options, SymbolicTiling, Tiler, Tiling};
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostics::Failure;
use crate::input::KernelArguments;
use crate::map::{formula, with_extremes};
use crate::output::{Format, Named};
use crate::plot::PlotFile;
use crate::rewrite::OutputArguments;
use crate::{Verdict, units};

#[derive(Args)]
#[command(group = ArgGroup::new("size").required(true).multiple(true))]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    #[command(flatten)]
    output: OutputArguments,
    /// The tile's sides: numbers, or names that become macros.
    #[arg(long, value_name = "16,8,4", value_delimiter = ',', group = "size")]
    sizes: Vec<String>,
    /// Choose the sizes with least traffic whose buffers fit in SIZE, or check that --sizes do.
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes, group = "size")]
    budget: Option<u128>,
    /// The same in memory blocks, such as 8x36x1024 for 8 blocks of 1,024 words of 36 bits.
    #[arg(long, value_name = "COUNTxWIDTHxDEPTH", value_parser = blocks, group = "size", conflicts_with = "budget")]
    blocks: Option<Budget>,
    /// A time for each statement, whose leading dimensions are tiled. The default is a band that is found.
    #[arg(long, value_name = "MAP")]
    schedule: Option<String>,
    /// Let the transfers of the neighbouring tiles overlap each tile's computation.
    #[arg(long)]
    double_buffer: bool,
    /// Draw the trade-off of storage against traffic.
    #[arg(long, value_name = "FILE.svg|FILE.csv", value_parser = PlotFile::parse, conflicts_with = "sizes")]
    plot: Option<PlotFile>,
}

fn blocks(text: &str) -> Result<Budget, String> {
    let parts: Option<Vec<u32>> =
        text.split('x').map(|part| part.parse().ok().filter(|&own| own > 0)).collect();
    match parts.as_deref() {
        Some(&[count, width, depth]) => Ok(Budget::Blocks { count: count.into(), width, depth: depth.into() }),
        _ => Err("write the number of blocks, the bits in a word and the words in a block, as in 8x36x1024".into()),
    }
}

/// A number, or a C expression in the names of the sizes.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
enum Amount {
    Number(u128),
    Formula(String),
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    sizes: Vec<Amount>,
    /// For each statement, the times that are tiled, in isl's notation.
    band: Vec<String>,
    double_buffer: bool,
    bytes: Amount,
    /// The elements that are loaded or stored; null if the sizes are names.
    traffic: Option<u128>,
    buffers: Vec<Buffer>,
    /// Whether the buffers fit in the budget, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    fits: Option<bool>,
    /// The memory blocks that they take, under `--blocks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<u128>,
    /// The sizes that no others beat in both storage and traffic.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    trade_off: Vec<Point>,
}

#[derive(Serialize, JsonSchema)]
struct Buffer {
    name: String,
    cells: Amount,
    /// With sizes that are names, the set that one tile loads, in isl's notation.
    loads: Amount,
    stores: Amount,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    moduli: Vec<i128>,
}

#[derive(Serialize, JsonSchema)]
struct Point {
    sizes: Vec<i128>,
    bytes: u128,
    traffic: u128,
}

impl Report {
    fn new(
        tiler: &Tiler<'_>,
        double_buffer: bool,
        (sizes, bytes): (Vec<Amount>, Amount),
        buffers: Vec<Buffer>,
    ) -> Self {
        Self {
            sizes,
            band: tiler.bands(),
            double_buffer,
            bytes,
            traffic: None,
            buffers,
            fits: None,
            blocks: None,
            trade_off: Vec::new(),
        }
    }

    fn concrete(tiler: &Tiler<'_>, tiling: &Tiling, arguments: &Arguments) -> Self {
        let buffers = tiling.buffers.iter().map(|own| Buffer {
            name: tiler.kernel()[own.variable].name.clone(),
            cells: Amount::Number(own.cells),
            loads: Amount::Number(own.loads),
            stores: Amount::Number(own.stores),
            moduli: own.moduli.clone(),
        });
        let sizes = tiling.sizes.iter().map(|size| Amount::Number(size.unsigned_abs())).collect();
        Self {
            traffic: Some(tiling.traffic()),
            fits: arguments.budget().map(|budget| tiler.cost(tiling, budget) <= budget.limit()),
            blocks: arguments.blocks.map(|budget| tiler.cost(tiling, budget)),
            ..Self::new(
                tiler,
                arguments.double_buffer,
                (sizes, Amount::Number(tiling.bytes)),
                buffers.collect(),
            )
        }
    }

    fn symbolic(tiler: &Tiler<'_>, tiling: &SymbolicTiling, arguments: &Arguments) -> Self {
        let text = |expr: &highwater_model::Expr| {
            let expr = match arguments.kernel.format {
                Format::Text => with_extremes(expr.clone()),
                Format::Json => expr.clone(),
            };
            Amount::Formula(formula(&tiling.kernel, expr))
        };
        let buffers = tiling.buffers.iter().map(|own| Buffer {
            name: tiling.kernel[own.variable].name.clone(),
            cells: text(&own.cells),
            loads: Amount::Formula(own.loads.join("; ")),
            stores: Amount::Formula(own.stores.join("; ")),
            moduli: Vec::new(),
        });
        let sizes = tiling
            .sizes
            .iter()
            .map(|&size| Amount::Formula(tiling.kernel[size].name.clone()))
            .collect();
        Self::new(tiler, arguments.double_buffer, (sizes, text(&tiling.bytes)), buffers.collect())
    }
}

impl Arguments {
    fn budget(&self) -> Option<Budget> {
        self.budget.map(Budget::Bytes).or(self.blocks)
    }

    /// The result, and the rewritten kernel if that is wanted and fits.
    fn tile(
        &self,
        kernel: &Kernel,
        work: &highwater_model::Budget,
    ) -> Result<(Report, Option<Kernel>), Refusal> {
        let numbers: Vec<i128> =
            self.sizes.iter().filter_map(|size| size.trim().parse().ok()).collect();
        let mut options = Options::default();
        (options.schedule, options.double_buffer) = (self.schedule.clone(), self.double_buffer);
        options.dimensions = Some(self.sizes.len()).filter(|&count| count > 0);
        options.untiled = numbers.iter().take_while(|&&size| size == 1).count();
        let is_symbolic = numbers.len() < self.sizes.len();
        if is_symbolic && (!numbers.is_empty() || self.budget().is_some()) {
            let message = "tile sizes are all numbers or all names, and a budget needs numbers";
            return Err(Refusal::new(
                highwater_model::Cause::Unsupported,
                message,
                Default::default(),
            ));
        }
        let context = Context::within(&work.for_stage("tiling"))?;
        let tiler = Tiler::new(&context, kernel, &options)?;
        if is_symbolic {
            let tiling = tiler.symbolic(&self.sizes)?;
            let rewritten =
                self.output.is_wanted().then(|| tiler.rewrite_symbolically(&tiling)).transpose()?;
            return Ok((Report::symbolic(&tiler, &tiling, self), rewritten));
        }
        let (tiling, trade_off) = match self.budget().filter(|_| numbers.is_empty()) {
            Some(budget) => tiler.choose(budget).map(|choice| (choice.best, choice.trade_off))?,
            None => (tiler.tiling(&numbers)?, Vec::new()),
        };
        let trade_off = trade_off.into_iter().map(|own| Point {
            traffic: own.traffic(),
            bytes: own.bytes,
            sizes: own.sizes,
        });
        let report =
            Report { trade_off: trade_off.collect(), ..Report::concrete(&tiler, &tiling, self) };
        let is_written = self.output.is_wanted() && report.fits != Some(false);
        Ok((report, is_written.then(|| tiler.rewrite(&tiling.sizes)).transpose()?))
    }
}

pub fn run(arguments: &Arguments, work: &highwater_model::Budget) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let (report, rewritten) =
        arguments.tile(&kernel, work).map_err(|refusal| Failure::refused(&kernel, refusal))?;
    if let Some(plot) = &arguments.plot {
        plot.write(
            || text::picture(&kernel.name, &report.trade_off),
            || text::rows(&report.trade_off),
        )?;
    }
    let footprint = rewritten.map(|it| arguments.output.write(&kernel, &it)).transpose()?.flatten();
    let verdict = if report.fits == Some(false) { Verdict::OverBudget } else { Verdict::Done };
    let text = text::render(&kernel.name, &report, arguments.sizes.len());
    crate::rewrite::print(arguments.kernel.format, footprint, text, Named::new(&kernel, report))?;
    Ok(verdict)
}
