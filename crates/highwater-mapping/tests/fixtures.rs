//! The sizes of the papers' examples.

use highwater_mapping::{Model, Options, Plan, Quality, Search, survey, survey_symbolically};
use highwater_model::{Diagnostic, Kernel, Precision};
use highwater_testkit::{Source, fixtures};

fn paper(name: &str, flags: &[&str]) -> Kernel {
    Source::read(&fixtures::path(&format!("papers/{name}.c")), flags).unwrap().kernel
}

fn cells(kernel: &Kernel, array: &str, model: Model) -> i128 {
    let storage = highwater_polyhedral::analyze(kernel).unwrap();
    let arrays = survey(kernel, Some(&storage), Search::default()).unwrap();
    let own = arrays.into_iter().find(|own| kernel[own.variable].name == array).unwrap();
    own.foldings.unwrap().each.iter().find(|folding| folding.model == model).unwrap().cells
}

#[test]
fn every_listed_size_is_met_and_the_lattice_is_known_to_be_optimal() {
    for fixture in fixtures::all().unwrap().iter().filter(|fixture| !fixture.cells.is_empty()) {
        let kernel = fixture.kernel().unwrap();
        let storage = highwater_polyhedral::analyze(&kernel).unwrap();
        let arrays = survey(&kernel, Some(&storage), Search::default()).unwrap();
        for (name, listed) in &fixture.cells {
            let own = arrays.iter().find(|own| kernel[own.variable].name == *name).unwrap();
            let foldings = own.foldings.as_ref().unwrap();
            assert_eq!(foldings.quality, Some(Quality::Optimal), "{name} of {}", fixture.name());
            for (model, &cells) in listed {
                let found = foldings
                    .each
                    .iter()
                    .find(|own| own.model.name() == model.trim_start_matches("best-"));
                assert_eq!(
                    found.unwrap().cells as u128,
                    cells,
                    "{model} on {name} of {}",
                    fixture.name()
                );
            }
        }
    }
}

#[test]
fn projections_remove_whole_dimensions() {
    assert_eq!(cells(&paper("motion_detection", &[]), "delta", Model::QuillereRajopadhye), 1);
    assert_eq!(cells(&paper("wavefront", &[]), "A", Model::QuillereRajopadhye), 21);
}

#[test]
fn large_sizes_need_no_search() {
    assert_eq!(cells(&paper("wavefront", &["-D", "N=1000000"]), "A", Model::Lattice), 1_000_001);
    assert!(cells(&paper("reverse_l", &["-D", "N=100000"]), "A", Model::Lattice) <= 399_998);
}

#[test]
fn arrays_share_cells_and_rings() {
    let owned = |name: &str, share: bool, model: Option<Model>| {
        let mut options = Options::default();
        (options.share, options.model) = (share, model);
        Plan::new(&paper(name, &[]), &options).unwrap().bytes_after / 8
    };
    assert_eq!(owned("four_parallelograms", true, None), 49);
    assert_eq!(owned("four_parallelograms", false, Some(Model::DeGreef)), 194);
    assert_eq!(owned("four_parallelograms", false, Some(Model::Troncon)), 230);
    assert!(owned("smoothing_chain", true, None) <= 34 * 32);
}

#[test]
fn the_wavefront_has_a_modulus_for_every_size() {
    let kernel = paper("wavefront", &["--symbolic", "N"]);
    let arrays = survey_symbolically(&kernel, &[20]).unwrap();
    let own = arrays.into_iter().find(|own| kernel[own.variable].name == "A").unwrap();
    for folding in own.foldings.unwrap() {
        let expected = if folding.model < Model::DeGreef { "2 * N" } else { "N + 1" };
        assert_eq!(
            highwater_emit::expression(&kernel, &folding.formula),
            expected,
            "{:?}",
            folding.model
        );
        let mut at_three = kernel.clone();
        at_three.sizes[0].value = Some(3);
        assert_eq!(folding.valid_when.constant(&at_three), Some(1));
    }
}

#[test]
fn a_lattice_for_conflicts_that_data_decides_is_not_called_optimal() {
    let quality = |index: &str| {
        let text = format!(
            "void f(const int in[8], int out[8]) {{
               int t[8];
               for (int i = 0; i < 8; i++) t[i] = i;
               for (int i = 0; i < 8; i++) out[i] = t[{index}];
             }}"
        );
        let kernel = Source::from_text(&text, &[""; 0]).unwrap().kernel;
        Plan::new(&kernel, &Options::default()).unwrap().temporaries[0].quality
    };
    assert_eq!(quality("7 - i"), Some(Quality::Optimal));
    assert_eq!(quality("in[i] & 7"), Some(Quality::UpperBound));
}

#[test]
fn a_peak_that_is_only_a_bound_does_not_end_the_search() {
    let kernel = paper("reverse_l", &[]);
    let mut storage = highwater_polyhedral::analyze(&kernel).unwrap();
    let exact = survey(&kernel, Some(&storage), Search::default()).unwrap();
    for variable in &mut storage.variables {
        variable.peak *= 2;
        variable.precision = Precision::UpperBound(Diagnostic::new("a guess", kernel.span));
    }
    assert_eq!(survey(&kernel, Some(&storage), Search::default()).unwrap(), exact);
}
