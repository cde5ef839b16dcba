//! The exact peak of each kernel with holes, beside the estimate and its two approximations.

use anyhow::Result;
use highwater_estimate::{Holes, Options, analyze_with};

use super::table;
use crate::fixtures::Fixture;

pub fn report(fixtures: &[Fixture]) -> Result<String> {
    let mut table =
        table(&["kernel", "declared", "exact", "estimated", "holes below 2 filled", "solid"]);
    let is_shown = |fixture: &&Fixture| {
        fixture.name().starts_with("holes_")
            || fixture.file.parent().is_some_and(|folder| folder.ends_with("estimator"))
    };
    for fixture in fixtures.iter().filter(is_shown) {
        let kernel = fixture.kernel()?;
        let declared = kernel.each_variable().filter_map(|(id, _)| kernel.declared_elements(id));
        let exact = highwater_polyhedral::analyze(&kernel)?.elements.value;
        let mut row = vec![fixture.name(), declared.sum::<u128>().to_string(), exact.to_string()];
        for holes in [Holes::Keep, Holes::FillBelow(2), Holes::FillAll] {
            let peak = analyze_with(&kernel, &Options::with_holes(holes))?.storage.elements;
            row.push(format!(
                "{}{}",
                if peak.precision.is_exact() { "" } else { "≤ " },
                peak.value
            ));
        }
        table.add_row(row);
    }
    Ok(table.to_string())
}
