//! The replay engine against the generator's own oracle.

use highwater_testkit::{Family, generate};

#[test]
fn replay_gives_the_true_peaks() {
    for family in Family::ALL {
        for seed in 0..300 {
            let sample = generate(family, seed);
            let kernel = sample.kernel().unwrap();
            let storage = highwater_replay::analyze(&kernel).unwrap();
            let context = || format!("{} {seed}\n{}", family.name(), sample.to_c());
            assert_eq!(sample.truth().faults(&kernel, &storage), [], "{}", context());
            assert_eq!(storage.warnings, [], "{}", context());
            assert!(storage.is_exact() || sample.depends_on_data(), "{}", context());
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_kernel() {
    for family in Family::ALL {
        assert_eq!(generate(family, 5), generate(family, 5));
        assert_ne!(generate(family, 5), generate(family, 6));
    }
}
