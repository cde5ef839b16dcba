//! `highwater map --symbolic`.

use highwater_mapping::{SymbolicFolding, SymbolicSurvey};
use highwater_math::Interval;
use highwater_model::{Budget, Integer, Kernel};

use super::index::{add_subscripts, formula};
use super::{Arguments, Array, Entry};
use crate::diagnostics::Failure;
use crate::output::table;

/// The value at which a mapping is chosen for a size that the file and the flags leave open.
const TYPICAL_SIZE: i128 = 64;

pub(super) fn survey(
    arguments: &Arguments,
    budget: &Budget,
) -> Result<(Kernel, String, Vec<Array>), Failure> {
    let kernel = arguments.kernel.read_symbolically(&arguments.symbolic)?.kernel;
    let refused = |refusal| Failure::refused(&kernel, refusal);
    let given = arguments.kernel.given_sizes();
    let (mut sample, mut values) = (kernel.clone(), Vec::new());
    for size in sample.sizes.iter_mut().filter(|size| size.value.is_none()) {
        let own = given.iter().find(|own| own.name == size.name).and_then(|own| own.value);
        values.push(*size.value.insert(own.unwrap_or(TYPICAL_SIZE)));
    }
    let storage = crate::analyze::storage(&sample, budget).map_err(refused)?;
    let (mut sections, mut arrays) = (Vec::new(), Vec::new());
    for SymbolicSurvey { variable, foldings, .. } in
        highwater_mapping::survey_symbolically_within(&kernel, &values, budget).map_err(refused)?
    {
        let rank = kernel[variable].extents.len();
        let entries = |all: Vec<SymbolicFolding>| {
            all.iter().map(|own| (own.model, entry(&kernel, rank, own))).collect::<Vec<_>>()
        };
        let entries = foldings.map(entries).map_err(|obstacle| obstacle.message);
        let row = |(model, entry): &(highwater_mapping::Model, Entry)| {
            let [cells, range] =
                [&entry.formula, &entry.valid_when].map(|own| own.clone().unwrap_or_default());
            vec![model.name().to_owned(), cells, range, entry.index.clone()]
        };
        let body = match &entries {
            Ok(entries) => table(
                &["model", "cells", "valid when", "cell of element [i0][i1]..."],
                4,
                entries.iter().map(row).collect(),
            ),
            Err(reason) => format!("  No mapping: {reason}.\n"),
        };
        sections.push(format!("{}:\n{body}", kernel[variable].name));
        arrays.push(Array::new(&sample, &storage, variable, entries));
    }
    Ok((kernel, sections.join("\n"), arrays))
}

fn entry(kernel: &Kernel, rank: usize, folding: &SymbolicFolding) -> Entry {
    let mut names = kernel.clone();
    let subscripts = add_subscripts(&mut names, &vec![Interval::at_least(0); rank]);
    let mut cell = Integer::from(0);
    for (row, modulus) in &folding.axes {
        let terms =
            row.iter().zip(&subscripts).map(|(factor, index)| match factor.range().single() {
                Some(constant) => (index.clone(), constant),
                None => (factor.clone().product(index.clone()), 1),
            });
        let mut residue = Integer::sum(terms, 0);
        if residue.range().low < Some(0) {
            residue = residue.remainder(modulus.clone()).plus(modulus.clone());
        }
        let outer =
            if cell.range().single() == Some(0) { cell } else { cell.product(modulus.clone()) };
        cell = outer.plus(residue.remainder(modulus.clone()));
    }
    let text = |expr| formula(&names, expr);
    Entry {
        cells: folding.cells,
        index: text(cell.into_expr()),
        moduli: folding.axes.iter().map(|(_, modulus)| text(modulus.clone().into_expr())).collect(),
        optimal: None,
        formula: Some(text(folding.formula.clone())),
        valid_when: Some(text(folding.valid_when.clone())),
    }
}
