//! The shrinker keeps a failure and drops the rest.

use highwater_model::{Builder, Kernel, Scope, Type};
use highwater_testkit::{Family, Sample, generate, shrink_kernel};

#[test]
fn a_kernel_shrinks_to_the_least_that_keeps_its_property() {
    let holds_three = |sample: &Sample| sample.truth().elements.greatest >= 3;
    for family in Family::ALL {
        for sample in (0..8).map(|seed| generate(family, seed)).filter(holds_three) {
            let small = sample.shrink(holds_three);
            let text = small.to_c();
            assert!(holds_three(&small), "{text}");
            assert!(small.truth().elements.greatest <= 5, "{text}");
            assert!(text.len() < sample.to_c().len() && text.lines().count() <= 20, "{text}");
        }
    }
}

#[test]
fn a_model_loses_the_statements_and_sizes_that_its_property_does_not_need() {
    let mut builder = Builder::new("kernel");
    let size = builder.size("N", Some(1000));
    let [a, b] = ["A", "B"].map(|name| builder.array(name, Type::FLOAT, [1000], Scope::Global));
    builder.for_range("i", 0, size, |builder, i| {
        builder.assign(a.at([i.clone()]), 0);
        builder.assign(b.at([i]), 1);
    });
    let holds_five =
        |kernel: &Kernel| highwater_replay::analyze(kernel).unwrap().variables[1].peak >= 5;
    let small = shrink_kernel(&builder.finish().unwrap(), holds_five);
    let storage = highwater_replay::analyze(&small).unwrap();
    assert_eq!([storage.variables[0].peak, storage.variables[1].peak], [0, 7]);
}
