//! `cargo xtask bench-banks`: what each strategy saves, and how fast the simulator is.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use highwater_banks::{
    Cache, File, Folding, Memory, Options, Strategy, Waking, optimize, optimize_with, residents,
    simulate,
};
use highwater_testkit::{Scrutiny, Source, fixtures};

use crate::corpus::Corpus;
use crate::estimator::table;

#[derive(Args)]
pub struct Arguments {
    /// The root of PolyBench/C 4.2.1, whose kernels are then measured at the small size.
    #[arg(long, value_name = "DIR")]
    polybench: Option<PathBuf>,
    /// Also compile the C of every result, and compare its outputs with the original's.
    #[arg(long)]
    compare: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let fixture = |name: &str| Source::read(&fixtures::path(&format!("papers/{name}.c")), &[""; 0]);
    let own = [("bank_columns", 64), ("bank_diagonal", 128), ("bank_two_nests", 256)];
    let own =
        own.map(|(name, kibibytes)| Ok((name.to_owned(), fixture(name)?, Some(kibibytes << 10))));
    println!("{}\n", savings(own.into_iter().collect::<Result<_>>()?, arguments.compare)?);
    println!("{}\n", as_in_the_paper()?);
    if let Some(root) = &arguments.polybench {
        let utilities = root.join("utilities").display().to_string();
        let flags = ["-I", &utilities, "-D", "POLYBENCH_USE_SCALAR_LB", "-D", "SMALL_DATASET"];
        let mut kernels = Vec::new();
        for file in Corpus::find(root)?.files {
            let folder = file.parent().and_then(|folder| folder.file_name());
            if let Some(name) = folder.filter(|_| folder == file.file_stem()) {
                kernels.push((
                    name.to_string_lossy().into_owned(),
                    Source::read(&file, &flags)?,
                    None,
                ));
            }
        }
        ensure!(!kernels.is_empty(), "{} holds no PolyBench kernel", root.display());
        println!("{}\n", savings(kernels, arguments.compare)?);
    }
    println!("{}", speed()?);
    Ok(())
}

/// Each kernel has a name and the size of its 8 banks.
fn savings(kernels: Vec<(String, Source, Option<u64>)>, compares: bool) -> Result<String> {
    let mut table = table(&[
        "kernel",
        "as written, nJ",
        "layout-only",
        "locality",
        "best",
        "floor",
        "whole file",
        "seconds",
    ]);
    let mut sums = [0.0; 5];
    let percents =
        |savings: [f64; 5]| savings.map(|saving| format!("{saving:.1}%").replace("-0.0%", "0.0%"));
    for (name, source, bank_bytes) in &kernels {
        let (memory, mut after, mut last) = (Memory::new(8, *bank_bytes), Vec::new(), None);
        for strategy in [Strategy::LayoutOnly, Strategy::Locality, Strategy::Best] {
            let start = Instant::now();
            let plan = optimize(&source.kernel, &memory, strategy, &|_| {})?;
            last = Some((plan.before.clone(), start.elapsed().as_secs_f64()));
            let is_alike = plan.after.cycles == plan.before.cycles || !plan.travellers.is_empty();
            ensure!(is_alike, "{name} loses or gains accesses");
            after.push(plan.after.energy_nj);
            if compares {
                let wrapper = plan.wrapper(source.text())?;
                source
                    .compare(&wrapper, Scrutiny::Outputs)
                    .with_context(|| format!("{name}, {strategy:?}"))?;
            }
        }
        let mut options = Options::default();
        options.residents =
            residents(&source.kernel, &[File::new(name, source.text(), true)], true).residents;
        let whole = optimize_with(&source.kernel, &memory, &options, &Default::default(), &|_| {})?;
        let (before, seconds) = last.context("no strategy has run")?;
        let energies =
            [after[0], after[1], after[2], before.floor_nj, whole.with_conversion.energy_nj];
        let savings = energies.map(|energy| 100.0 * (1.0 - energy / before.energy_nj));
        sums.iter_mut().zip(savings).for_each(|(sum, saving)| *sum += saving);
        let first = [name.clone(), format!("{:.0}", before.energy_nj)];
        table.add_row([&first[..], &percents(savings), &[format!("{seconds:.1}")]].concat());
    }
    let means = percents(sums.map(|sum| sum / kernels.len() as f64));
    table.add_row([&["mean".to_owned(), String::new()][..], &means].concat());
    Ok(table.to_string())
}

/// `locality` in the setting of Chen et al.: programs that fill 8 banks of 8 MiB and walk down columns.
fn as_in_the_paper() -> Result<String> {
    let mut table =
        table(&["program", "apart", "shared", "over layouts alone", "shared, 4 KiB cache"]);
    for name in ["unmix", "particles", "spectra", "pitch", "transients"] {
        let kernel = Source::read(&fixtures::path(&format!("banks/{name}.c")), &[""; 0])?.kernel;
        let energies = |strategy: Strategy, folding: Folding, cache: Option<Cache>| {
            let mut memory = Memory::default();
            (memory.folding, memory.cache) = (folding, cache);
            optimize(&kernel, &memory, strategy, &|_| {})
                .map(|plan| [plan.before.energy_nj, plan.after.energy_nj])
        };
        let shared = energies(Strategy::Locality, Folding::Shared, None)?;
        let pairs = [
            energies(Strategy::Locality, Folding::Apart, None)?,
            shared,
            [energies(Strategy::LayoutOnly, Folding::Apart, None)?[1], shared[1]],
            energies(Strategy::Locality, Folding::Shared, Some(Cache::of_size(4096)))?,
        ];
        let savings =
            pairs.map(|[before, after]| format!("{:.1}%", 100.0 * (1.0 - after / before)));
        table.add_row([&[name.to_owned()][..], &savings].concat());
    }
    Ok(table.to_string())
}

/// On one core, from the model to the result.
fn speed() -> Result<String> {
    let mut table =
        table(&["million accesses a second", "waking early", "on demand", "with a cache"]);
    let nests = [
        (
            "along rows",
            "for (int i = 0; i < 1024; i++) for (int j = 0; j < 1024; j++) B[i][j] += A[i][j];",
        ),
        (
            "down columns",
            "for (int j = 0; j < 1024; j++) for (int i = 0; i < 1024; i++) B[i][j] += A[i][j];",
        ),
        (
            "a new bank each time",
            "for (int i = 0; i < 1024; i++) for (int j = 0; j < 1024; j++) B[j * 389 % 1024][i] += A[j * 601 % 1024][i];",
        ),
    ];
    let mut memories = [(); 3].map(|()| Memory::new(8, None));
    (memories[1].waking, memories[2].cache) = (Waking::OnDemand, Some(Cache::new(4096)));
    for (name, nest) in nests {
        let text = format!(
            "float A[1024][1024], B[1024][1024]; void f(void) {{ for (int t = 0; t < 16; t++) {nest} }}"
        );
        let (kernel, mut row) = (Source::from_text(&text, &[""; 0])?.kernel, vec![name.to_owned()]);
        for memory in &memories {
            let start = Instant::now();
            let accesses = simulate(&kernel, memory, &|_| {})?.accesses;
            row.push(format!("{:.0}", accesses as f64 / start.elapsed().as_secs_f64() / 1e6));
        }
        table.add_row(row);
    }
    Ok(table.to_string())
}
