//! `highwater patterns` and `highwater recurrences`, which read descriptions in the place of C.

use std::path::PathBuf;

use clap::Args;

use super::Verdict;
use super::analyze::HoleArguments;
use super::output::{Format, table};
use crate::figures::bounded;
use crate::recurrences::Decomposed;
use crate::units::{counted, grouped};

/// A longer cycle is cut short in the text.
const USES_SHOWN: usize = 24;

#[derive(Args)]
pub struct PatternArguments {
    /// A file with lines such as `loops i 10, j 6`, `write i: {7A 1H 2A} and j: {4A 1H 1A}` and `read 5, 2`.
    file: PathBuf,
    /// The form of the result.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    holes: HoleArguments,
}

#[derive(Args)]
pub struct RecurrenceArguments {
    /// A file with an equation on each line, such as `a(i, j) = f(b(i - 1, j), a(i, j - 1))`.
    file: PathBuf,
    /// The form of the result.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn patterns(
    PatternArguments { file, format, holes }: &PatternArguments,
) -> crate::Result<Verdict> {
    let outcome = crate::patterns(file, holes.chosen().unwrap_or_default())?;
    format.print(&outcome, || {
        let filling = outcome.filling.as_ref().map(|it| {
            let (before, after) = (
                grouped(it.segments_before as u128),
                counted(it.segments_after as u128, "segment"),
            );
            format!(
                "Filling holes leaves {after} of {before}, and adds at most {}.\n",
                counted(it.cost, "element")
            )
        });
        let peak = bounded(counted(outcome.peak_elements, "element"), outcome.precision);
        format!("{}: {peak} live at the peak\n{}", outcome.kernel.name, filling.unwrap_or_default())
    })?;
    Ok(Verdict::Done)
}

pub fn recurrences(
    RecurrenceArguments { file, format }: &RecurrenceArguments,
) -> crate::Result<Verdict> {
    let outcome = crate::recurrences(file)?;
    let (name, Decomposed { computable, schedule, zero_cycle }) =
        (&outcome.kernel.name, &outcome.result);
    format.print(&outcome, || {
        if *computable {
            let rows = schedule
                .iter()
                .map(|it| vec![it.variable.clone(), format!("[{}]", it.time.join(", "))]);
            return format!(
                "{name}: computable, in the order of these times\n\n{}",
                table(&["variable", "time"], 2, rows.collect())
            );
        }
        let rows = zero_cycle.iter().take(USES_SHOWN).map(|it| {
            vec![
                it.source.clone(),
                it.sink.clone(),
                format!("{:?}", it.distance),
                it.line.to_string(),
            ]
        });
        let rows = table(&["value", "is read by", "at distance", "line"], 3, rows.collect());
        let more =
            if zero_cycle.len() > USES_SHOWN { "  and more, which the JSON lists\n" } else { "" };
        format!(
            "{name}: not computable, since a value needs itself through {}\n\n{rows}{more}",
            counted(zero_cycle.len() as u128, "use")
        )
    })?;
    Ok(Verdict::Done)
}
