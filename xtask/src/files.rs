//! `cargo xtask files`: whole generated C files through the rewriting commands, with gcc as judge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use comfy_table::Table;
use highwater_testkit::files::{Finding, Rewriter, Trial, Verdict, WholeFile};
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::binary::Binary;

#[derive(Args)]
pub struct Arguments {
    /// The number of files.
    #[arg(long, value_name = "N", default_value_t = 200)]
    seeds: u64,
    /// The seed of the first.
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    first_seed: u64,
    #[command(flatten)]
    binary: Binary,
    /// Try only these commands.
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = rewriter)]
    commands: Vec<Rewriter>,
    /// How many files to shrink for each kind of fault.
    #[arg(long, value_name = "N", default_value_t = 1)]
    shrink: usize,
    /// Where the files that fail go [default: target/files].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the files, and try nothing.
    #[arg(long)]
    print: bool,
}

fn rewriter(name: &str) -> Result<Rewriter, String> {
    let found = Rewriter::ALL.into_iter().find(|rewriter| rewriter.name() == name);
    found.ok_or_else(|| format!("it is none of {}", Rewriter::ALL.map(Rewriter::name).join(", ")))
}

/// The verdict of one command on the file of one seed.
type Row = (u64, Rewriter, Verdict);

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let seeds = arguments.first_seed..arguments.first_seed + arguments.seeds;
    if arguments.print {
        seeds.for_each(|seed| println!("{}", WholeFile::new(seed).text));
        return Ok(ExitCode::SUCCESS);
    }
    let trial = Trial::new(&arguments.binary.path()?)?;
    let rewriters =
        if arguments.commands.is_empty() { &Rewriter::ALL[..] } else { &arguments.commands };
    let out = arguments.out.clone().unwrap_or_else(|| crate::in_workspace("target/files"));
    std::fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;

    let progress = ProgressBar::new(arguments.seeds);
    let examine = |seed: u64| {
        let (file, mut rows) = (WholeFile::new(seed), Vec::new());
        for (&rewriter, verdict) in rewriters.iter().zip(trial.run(&file, rewriters)?) {
            if let Verdict::Wrong(finding) = &verdict {
                save(&out, &file, rewriter, finding)?;
            }
            rows.push((seed, rewriter, verdict));
        }
        progress.inc(1);
        Ok(rows)
    };
    let rows = seeds.collect::<Vec<_>>().into_par_iter().with_max_len(1).map(examine);
    let rows: Vec<Row> = rows.collect::<Result<Vec<_>>>()?.concat();
    progress.finish_and_clear();

    println!("{} files\n{}", arguments.seeds, table(&rows, rewriters));
    let refusals =
        grouped(
            &rows,
            |verdict| if let Verdict::Refused(reason) = verdict { Some(reason) } else { None },
        );
    for (reason, rows) in refusals {
        println!("{:5} refused, as {} of {}: {reason}", rows.len(), rows[0].1.name(), rows[0].0);
    }
    let faults = grouped(&rows, |verdict| {
        if let Verdict::Wrong(finding) = verdict { Some(&finding.kind) } else { None }
    });
    for (kind, rows) in &faults {
        println!("{:5} WRONG, as {} of {}: {kind}", rows.len(), rows[0].1.name(), rows[0].0);
    }
    let chosen = faults.iter().flat_map(|(kind, rows)| {
        let mut rows = rows.clone();
        rows.dedup_by_key(|row| row.0);
        rows.into_iter().take(arguments.shrink).map(move |row| (*kind, row))
    });
    let chosen: Vec<_> = chosen.collect();
    chosen
        .par_iter()
        .try_for_each(|&(kind, &(seed, rewriter, _))| shrink(&trial, &out, seed, rewriter, kind))?;
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn table(rows: &[Row], rewriters: &[Rewriter]) -> Table {
    let mut table = Table::new();
    table.set_header(["Command", "Rewritten and the same", "Unchanged", "Refused", "Wrong"]);
    for &rewriter in rewriters {
        let mut counts = [0; 4];
        for (.., verdict) in rows.iter().filter(|row| row.1 == rewriter) {
            counts[match verdict {
                Verdict::Agrees => 0,
                Verdict::Unchanged => 1,
                Verdict::Refused(_) => 2,
                Verdict::Wrong(_) => 3,
            }] += 1;
        }
        table.add_row(
            [rewriter.name().to_owned()].into_iter().chain(counts.map(|count| count.to_string())),
        );
    }
    table
}

/// The rows that have a `key`, by that, the most frequent first.
fn grouped<'a>(
    rows: &'a [Row],
    key: impl Fn(&'a Verdict) -> Option<&'a String>,
) -> Vec<(&'a str, Vec<&'a Row>)> {
    let mut groups = BTreeMap::<&str, Vec<&Row>>::new();
    for (key, row) in rows.iter().filter_map(|row| Some((key(&row.2)?, row))) {
        groups.entry(key).or_default().push(row);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
    groups
}

/// Replaces the saved file by a plainer one with the same `kind` of fault.
fn shrink(trial: &Trial, out: &Path, seed: u64, rewriter: Rewriter, kind: &str) -> Result<()> {
    let finding = |file: &WholeFile| match trial.run(file, &[rewriter]).ok()?.pop()? {
        Verdict::Wrong(finding) if finding.kind == kind => Some(finding),
        _ => None,
    };
    let file = WholeFile::new(seed).shrink(|file| finding(file).is_some());
    // A race may not show again, and then the file stays as it was saved.
    if let Some(finding) = finding(&file) {
        let path = save(out, &file, rewriter, &finding)?;
        println!("{}: {kind}\n  it needs {}", path.display(), file.choices.join(", "));
    }
    Ok(())
}

fn save(out: &Path, file: &WholeFile, rewriter: Rewriter, finding: &Finding) -> Result<PathBuf> {
    let path = out.join(format!("{}-{}.c", file.seed, rewriter.name()));
    let comment = format!("{}\n{}", finding.kind, finding.details.trim_end()).replace("*/", "* /");
    std::fs::write(&path, format!("/* {} */\n{}", comment.replace('\n', "\n   "), file.text))?;
    Ok(path)
}
