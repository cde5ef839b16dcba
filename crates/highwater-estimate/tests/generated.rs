//! The estimator against the oracle of generated kernels.

use highwater_estimate::{Holes, Options, analyze, analyze_with};
use highwater_testkit::{Family, generate};

#[test]
fn no_figure_is_too_low_or_wrongly_called_exact() {
    for family in Family::ALL {
        for seed in 0..120 {
            let sample = generate(family, seed);
            let (kernel, truth) = (sample.kernel().unwrap(), sample.truth());
            let starved = {
                let mut options = Options::default();
                options.work = 0;
                options
            };
            let fillings = [Holes::Keep, Holes::FillBelow(3), Holes::FillAll];
            for options in fillings.map(Options::with_holes).into_iter().chain([starved]) {
                let storage = analyze_with(&kernel, &options).unwrap().storage;
                assert_eq!(truth.faults(&kernel, &storage), [], "{options:?}\n{}", sample.to_c());
            }
        }
    }
}

#[test]
fn kernels_in_the_class_are_exact_and_have_the_roles_of_a_replay() {
    for seed in 0..300 {
        let sample = generate(Family::Patterned, seed);
        let kernel = sample.kernel().unwrap();
        let (estimate, replay) = (analyze(&kernel), highwater_replay::analyze(&kernel));
        let (estimate, replay) = (estimate.unwrap(), replay.unwrap());
        assert!(estimate.is_exact(), "{}", sample.to_c());
        assert_eq!(estimate.variables, replay.variables, "{}", sample.to_c());
        assert_eq!(estimate.bytes.value, replay.bytes.value, "{}", sample.to_c());
    }
}

#[test]
fn the_cost_of_filling_holes_is_the_rise_of_the_figure() {
    let mut costly = 0;
    for seed in 0..200 {
        let kernel = generate(Family::Patterned, seed).kernel().unwrap();
        let exact = analyze(&kernel).unwrap();
        let filled = analyze_with(&kernel, &Options::with_holes(Holes::FillBelow(4))).unwrap();
        for (id, filling) in filled.fillings {
            let variable = &filled.storage.variables[id.0];
            assert_eq!(variable.peak, exact.variables[id.0].peak + filling.cost, "seed {seed}");
            assert_eq!(variable.precision.is_exact(), filling.cost == 0, "seed {seed}");
            costly += usize::from(filling.cost > 0);
        }
    }
    assert!(costly > 20, "only {costly} fillings cost anything");
}
