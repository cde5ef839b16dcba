//! The shrinker keeps a failure and drops the rest.

use highwater_testkit::{Family, Sample, generate};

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
