//! The exact engine against replay and against the generator's own oracle.

use highwater_model::affine::AffineKernel;
use highwater_model::{Builder, Cause, Kernel, Scope, Storage, Type};
use highwater_polyhedral::analyze;
use highwater_testkit::{Family, generate};
use rayon::prelude::*;

/// Everything but the moment of the peak, since a peak may be reached more than once.
fn figures(storage: &Storage) -> impl PartialEq + std::fmt::Debug + use<> {
    let totals =
        [&storage.elements, &storage.bytes].map(|peak| (peak.value, peak.precision.clone()));
    (totals, storage.variables.clone(), storage.warnings.clone())
}

fn assert_engines_agree(kernel: &Kernel, context: &str) -> Storage {
    let exact = analyze(kernel).unwrap();
    assert_eq!(figures(&exact), figures(&highwater_replay::analyze(kernel).unwrap()), "{context}");
    assert_eq!(exact.elements.live.iter().sum::<u128>(), exact.elements.value, "{context}");
    exact
}

#[test]
fn generated_kernels_have_the_peaks_that_replay_finds() {
    let seeds = Family::ALL.into_iter().flat_map(|family| (0..120).map(move |seed| (family, seed)));
    seeds.collect::<Vec<_>>().into_par_iter().for_each(|(family, seed)| {
        let sample = generate(family, seed);
        let kernel = sample.kernel().unwrap();
        let exact = assert_engines_agree(&kernel, &sample.to_c());
        assert_eq!(sample.truth().faults(&kernel, &exact), [], "{}", sample.to_c());
    });
}

#[test]
fn a_subscript_past_its_row_reaches_the_next_row() {
    let mut builder = Builder::new("overrun");
    let a = builder.array("A", Type::INT, [4, 4], Scope::Parameter);
    builder.for_range("i", 0, 3, |builder, i| {
        builder.for_range("j", 0, 6, |builder, j| builder.call("use", [a.at([i, j])]));
    });
    let storage = assert_engines_agree(&builder.finish().unwrap(), "");
    assert_eq!(storage.elements.value, 14);
    assert_eq!(
        storage.warnings[0].message,
        "`A[0][4]` is out of the bounds of `A[4][4]` when i = 0, j = 4"
    );
}

#[test]
fn a_local_is_unset_again_in_each_iteration() {
    let mut builder = Builder::new("stale");
    builder.for_step("i", 9, 0, -2, |builder, i| {
        let t = builder.array("t", Type::INT, [10], Scope::Local);
        builder.assign(t.at([i]), 1);
        builder.call("use", [t.at([9.into()])]);
    });
    let storage = assert_engines_agree(&builder.finish().unwrap(), "");
    assert_eq!(storage.warnings[0].message, "`t[9]` is read while it is unset when i = 7");
}

fn cube(side: i64, dimensions: usize) -> Kernel {
    fn fill(
        builder: &mut Builder,
        array: highwater_model::Array,
        side: i64,
        left: usize,
        at: Vec<highwater_model::Expr>,
    ) {
        if left == 0 {
            return builder.assign(array.at(at), 0);
        }
        builder.for_range("i", 0, side, |builder, i| {
            fill(builder, array, side, left - 1, [at, vec![i]].concat());
        });
    }
    let mut builder = Builder::new("cube");
    let array = builder.array("A", Type::DOUBLE, vec![side; dimensions], Scope::Parameter);
    fill(&mut builder, array, side, dimensions, Vec::new());
    builder.finish().unwrap()
}

#[test]
fn counts_past_64_bits_are_right_or_refused() {
    let storage = analyze(&cube(2_000_000_000, 3)).unwrap();
    assert_eq!(storage.elements.value, 8 * 10_u128.pow(27));
    assert_eq!(storage.bytes.value, 64 * 10_u128.pow(27));
    assert_eq!(analyze(&cube(2_000_000_000, 5)).unwrap_err().cause, Cause::Limit);
}

#[test]
fn operations_are_counted_in_terms_of_a_size() {
    let mut builder = Builder::new("triangle");
    let n = builder.size("N", None);
    let a = builder.array("A", Type::INT, [n.clone()], Scope::Parameter);
    builder.for_range("i", 0, n, |builder, i| {
        builder.for_step("j", 0, i, 2, |builder, j| builder.assign(a.at([j]), 0));
    });
    let kernel = builder.finish().unwrap();
    let count =
        highwater_polyhedral::count_operations(&AffineKernel::new(&kernel).unwrap()).unwrap();
    for n in -2..30 {
        assert_eq!(count.evaluate(&[n]).unwrap(), n.max(0).pow(2) / 4);
    }
    assert!(analyze(&kernel).unwrap_err().to_string().contains("`N` has no value"));
}
