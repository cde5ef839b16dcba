//! Plans lose no value in replay, and their C computes the same.

use highwater_mapping::{Addressing, Model, Options, Plan};
use highwater_model::Kernel;
use highwater_replay::check_layout;
use highwater_testkit::{Family, Scrutiny, Source, fixtures, generate};
use rayon::prelude::*;

fn options(variant: usize) -> Options {
    let mut options = Options::default();
    options.model = Model::ALL.get(variant % 7).copied();
    options.addressing =
        [Addressing::LeastMemory, Addressing::PowersOfTwo, Addressing::Counters][variant % 3];
    options
}

fn replayed_plan(kernel: &Kernel, options: &Options) -> Plan {
    let plan = Plan::new(kernel, options).unwrap();
    assert_eq!(
        check_layout(kernel, &plan.placements(kernel)).unwrap(),
        None,
        "{plan:?}\n{}",
        highwater_emit::print_kernel(kernel).unwrap()
    );
    assert!(plan.bytes_after <= plan.bytes_before);
    plan
}

#[test]
fn generated_kernels_keep_their_values() {
    (0..120).into_par_iter().for_each(|seed| {
        let sample = generate(Family::ALL[seed / 2 % 3], seed as u64);
        let source = Source::from_sample(&sample).unwrap();
        let contracted =
            replayed_plan(&source.kernel, &options(seed)).apply(&source.kernel).unwrap();
        if seed % 5 == 0 {
            source.compare(&contracted, Scrutiny::Full).unwrap();
        }
    });
}

#[test]
fn small_fixtures_compute_the_same() {
    let all = fixtures::all().unwrap();
    all.par_iter().enumerate().for_each(|(variant, fixture)| {
        let source = fixture.source().unwrap();
        let declared =
            source.kernel.each_variable().filter_map(|(id, _)| source.kernel.declared_elements(id));
        if declared.sum::<u128>() < 100_000 {
            let plan = replayed_plan(&source.kernel, &options(variant));
            source
                .compare(&plan.apply(&source.kernel).unwrap(), Scrutiny::Outputs)
                .unwrap_or_else(|fault| panic!("{}: {fault:#}", fixture.name()));
        }
    });
}

#[test]
fn replay_rejects_a_modulus_that_is_one_too_small() {
    let kernel =
        Source::read(&fixtures::path("papers/wavefront.c"), &["-D", "N=9"]).unwrap().kernel;
    let mut placements = replayed_plan(&kernel, &Options::default()).placements(&kernel);
    placements[0].mapping.axes[0].modulus -= 1;
    assert!(check_layout(&kernel, &placements).unwrap().is_some());
}

const STAGES: &str = "
    static float scratch[64], kept;
    void f(const short in[64], double out[64], int work[64]) {
      short a[64]; double b[64];
      for (int i = 0; i < 64; i++) a[i] = in[i] * 3;
      for (int i = 0; i < 64; i++) scratch[i] = a[63 - i];
      for (int i = 0; i < 64; i++) b[i] = scratch[63 - i] + kept;
      for (int i = 0; i < 64; i++) { work[i] = b[63 - i]; if (i > 2) out[i] = work[i - 3]; }
    }";

#[test]
fn types_share_a_union_and_the_callers_arrays_are_scratch_only_if_named() {
    let source = Source::from_text(STAGES, &["--temp", "scratch,work"]).unwrap();
    let plan = replayed_plan(&source.kernel, &Options::default());
    let contracted = plan.apply(&source.kernel).unwrap();
    source.compare(&contracted, Scrutiny::Full).unwrap();
    let text = source.rewritten_text(&contracted).unwrap();
    assert!(text.contains("union") && text.contains("static float kept;"), "{text}");
    assert!(plan.bytes_after < 64 * (2 + 4 + 8), "{plan:?}");

    let plain = Source::from_text(STAGES, &["-D", "X"]).unwrap().kernel;
    let names: Vec<_> = Plan::new(&plain, &Options::default())
        .unwrap()
        .temporaries
        .iter()
        .map(|own| plain[own.variable].name.clone())
        .collect();
    assert_eq!(names, ["scratch", "a", "b"], "a private static is scratch, and `work` is not");
}

#[test]
fn masks_and_counters_need_no_division() {
    let source =
        Source::read(&fixtures::path("papers/smoothing_chain.c"), &["-D", "N=13"]).unwrap();
    for addressing in [Addressing::PowersOfTwo, Addressing::Counters] {
        let mut options = Options::default();
        options.addressing = addressing;
        let plan = replayed_plan(&source.kernel, &options);
        let contracted = plan.apply(&source.kernel).unwrap();
        source.compare(&contracted, Scrutiny::Full).unwrap();
        assert!(plan.bytes_after <= 8 * 256);
        assert!(!source.rewritten_text(&contracted).unwrap().contains('%'));
    }
}
