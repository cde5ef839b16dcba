//! Mappings whose moduli are formulas.

use highwater_mapping::{SymbolicFolding, SymbolicSurvey};
use highwater_math::Interval;
use highwater_model::{Budget, Integer, Kernel, Refusal};

use super::index::{add_subscripts, formula};
use super::{Array, Mapping};
use crate::Source;
use crate::symbolic::TYPICAL_SIZE;

/// `kernel` is from `source`, with some sizes as names.
pub(super) fn survey(
    source: &Source,
    kernel: &Kernel,
    budget: &Budget,
) -> Result<Vec<Array>, Refusal> {
    let mut sample = kernel.clone();
    source.give_sizes(&mut sample);
    let named = sample.sizes.iter_mut().zip(&kernel.sizes).filter(|(_, size)| size.value.is_none());
    let values: Vec<_> = named.map(|(size, _)| *size.value.get_or_insert(TYPICAL_SIZE)).collect();
    let storage = crate::analyze::storage(&sample, budget)?;
    let array = |SymbolicSurvey { variable, foldings, .. }| {
        let rank = kernel[variable].extents.len();
        let describe = |folding: &SymbolicFolding| (folding.model, mapping(kernel, rank, folding));
        Array::new(
            &sample,
            &storage,
            variable,
            foldings.map(|all| all.iter().map(describe).collect()),
        )
    };
    Ok(highwater_mapping::survey_symbolically_within(kernel, &values, budget)?
        .into_iter()
        .map(array)
        .collect())
}

fn mapping(kernel: &Kernel, rank: usize, folding: &SymbolicFolding) -> Mapping {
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
    Mapping {
        cells: folding.cells,
        index: text(cell.into_expr()),
        moduli: folding.axes.iter().map(|(_, modulus)| text(modulus.clone().into_expr())).collect(),
        optimal: None,
        formula: Some(text(folding.formula.clone())),
        valid_when: Some(text(folding.valid_when.clone())),
    }
}
