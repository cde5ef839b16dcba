//! `highwater map`.

use clap::Args;
use highwater_model::Kernel;

use super::Verdict;
use super::input::KernelArguments;
use super::output::table;
use crate::figures::bounded;
use crate::map::{Array, Options, Quality, Search, in_rows};
use crate::units::grouped;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// Give the moduli as formulas in these sizes.
    #[arg(long, value_name = "N,M", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Map for every order that keeps this relation among the statements, as `{ S1[i] -> S2[j] : i <= j }`.
    #[arg(long, value_name = "RELATION", conflicts_with = "symbolic")]
    happens_before: Option<String>,
    /// Apply only moduli that are powers of two.
    #[arg(long, conflicts_with = "symbolic")]
    powers_of_two: bool,
    /// The lattice points that the search may look at, for each array.
    #[arg(long, value_name = "STEPS", default_value_t = Search::default().work)]
    work: u64,
}

pub fn run(
    Arguments { kernel, symbolic, happens_before, powers_of_two, work }: &Arguments,
) -> crate::Result<Verdict> {
    let mut options = Options {
        symbolic: symbolic.clone(),
        search: Search::default(),
        happens_before: happens_before.clone(),
    };
    (options.search.work, options.search.powers_of_two) = (*work, *powers_of_two);
    let outcome = kernel.run(|source, budget| crate::map(source, &options, budget))?;
    let section = |array| {
        if symbolic.is_empty() { in_numbers(&outcome.kernel, array) } else { in_formulas(array) }
    };
    kernel.print(&outcome, || match &outcome.arrays[..] {
        [] => format!("{} has no arrays to map.\n", outcome.kernel.name),
        arrays => arrays.iter().map(section).collect::<Vec<_>>().join("\n"),
    })?;
    Ok(Verdict::Done)
}

fn in_numbers(kernel: &Kernel, array: &Array) -> String {
    let declared = array.declared_elements.map_or("?".into(), grouped);
    let live = bounded(grouped(array.peak_elements), array.precision);
    let title = format!(
        "{} ({}): {declared} declared, {live} live at the peak",
        array.name,
        array.role.name()
    );
    if let Some(obstacle) = &array.obstacle {
        return format!("{title}\n  No mapping: {obstacle}.\n");
    }
    let rows = array.each_mapping().map(|(model, mapping)| {
        let mark = if array.best == Some(model) { " (best)" } else { "" };
        let size = in_rows(kernel, array.variable, mapping.cells);
        vec![
            model.to_owned() + mark,
            mapping.index.clone(),
            grouped(mapping.cells.unsigned_abs()),
            size,
        ]
    });
    let mappings = table(&["model", "cell of element [i0][i1]...", "cells", ""], 2, rows.collect());
    let quality = match array.quality {
        Some(Quality::StoppedEarly { at_least }) => format!(
            "The search for a lattice stopped early; none has under {} cells. --work lets it go on.",
            grouped(at_least.unsigned_abs())
        ),
        Some(Quality::Optimal) => "The lattice is optimal.".to_owned(),
        _ => "Data decides which elements conflict, so a smaller lattice might do.".to_owned(),
    };
    format!("{title}\n{mappings}  {quality}\n")
}

fn in_formulas(array: &Array) -> String {
    if let Some(obstacle) = &array.obstacle {
        return format!("{}:\n  No mapping: {obstacle}.\n", array.name);
    }
    let rows = array.each_mapping().map(|(model, mapping)| {
        let [cells, range] =
            [&mapping.formula, &mapping.valid_when].map(|text| text.clone().unwrap_or_default());
        vec![model.to_owned(), cells, range, mapping.index.clone()]
    });
    let header = ["model", "cells", "valid when", "cell of element [i0][i1]..."];
    format!("{}:\n{}", array.name, table(&header, 4, rows.collect()))
}
