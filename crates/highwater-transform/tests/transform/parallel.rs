use highwater_mapping::{Options, Plan};
use highwater_model::{Kernel, StatementKind};
use highwater_polyhedral::Parallel;
use highwater_testkit::{Family, Scrutiny, Source, check_interleavings, generate};
use highwater_transform::{
    Algorithm, Computability, Limits, Recurrence, decompose, explore, owned_bytes, parallelize,
};
use rayon::prelude::*;

use crate::{apply, contracted, fixture, from_text};

fn check(source: &Source, parallel: &Kernel) {
    for kernel in [parallel, &contracted(parallel)] {
        check_interleavings(kernel, 2)
            .unwrap_or_else(|fault| panic!("{fault}\n{}", source.rewritten_text(kernel).unwrap()));
    }
    source.compare(&contracted(parallel), Scrutiny::Threads).unwrap();
}

fn dimensions(name: &str, algorithm: Algorithm) -> Vec<usize> {
    let source = fixture(name, &[]);
    let found = parallelize(&source.kernel, algorithm).unwrap();
    check(&source, &found.kernel);
    found.statements.iter().map(|own| own.2).collect()
}

#[test]
fn the_schedulers_find_the_published_parallelism() {
    assert_eq!(dimensions("parallel/uniformization", Algorithm::DarteVivien), [0, 0]);
    assert_eq!(dimensions("parallel/direction_vectors", Algorithm::DarteVivien), [1, 1, 1]);
    assert_eq!(dimensions("parallel/relaxation", Algorithm::AllenKennedy), [0]);
    assert_eq!(dimensions("parallel/relaxation", Algorithm::DarteVivien), [2]);
    assert_eq!(dimensions("parallel/relaxation", Algorithm::Feautrier), [2]);
    assert_eq!(dimensions("papers/jacobi_1d", Algorithm::AllenKennedy), [1, 1]);
    assert!(dimensions("parallel/relaxation", Algorithm::Pluto)[0] >= 1);
}

#[test]
fn generated_kernels_are_free_of_races() {
    (0..16).into_par_iter().for_each(|seed| {
        let mut source = Source::from_sample(&generate(Family::Affine, 100 + seed as u64)).unwrap();
        source.kernel.variables.iter_mut().for_each(|variable| variable.streamed = false);
        check(&source, &parallelize(&source.kernel, Algorithm::ALL[seed % 4]).unwrap().kernel);
    });
}

#[test]
fn a_scalar_that_each_iteration_sets_becomes_private() {
    let source = from_text(
        "void f(float a[9][9], float r[9]) { int i, j; float sum;
           for (i = 0; i < 9; i++) { sum = 0; for (j = 0; j < 9; j++) sum += a[i][j]; r[i] = sum; } }",
    );
    for algorithm in Algorithm::ALL {
        let found = parallelize(&source.kernel, algorithm).unwrap();
        assert!(found.statements.iter().all(|own| own.2 == 1), "{algorithm:?}");
        check(&source, &found.kernel);
    }
}

#[test]
fn a_parallel_loop_costs_the_wavefront_a_second_row() {
    let source = fixture("papers/wavefront", &[]);
    let text = source.rewritten_text(&source.kernel).unwrap();
    let parallel =
        from_text(&text.replace("\n    for (int j", "\n#pragma omp parallel for\n    for (int j"))
            .kernel;
    assert_eq!(
        [&source.kernel, &parallel].map(|kernel| owned_bytes(kernel).unwrap() / 8),
        [21, 40]
    );
    check_interleavings(&contracted(&parallel), 4).unwrap();
    check(&source, &apply(&source.kernel, "parallel L3").unwrap());

    let mut planted = contracted(&source.kernel);
    let StatementKind::For(rows) =
        &mut planted.body.iter_mut().filter(|own| own.children().count() > 0).nth(1).unwrap().kind
    else {
        panic!()
    };
    let StatementKind::For(row) = &mut rows.body[0].kind else { panic!() };
    row.parallel = true;
    assert!(check_interleavings(&planted, 2).is_err());
    assert!(Parallel::new(&planted).unwrap().unwrap().races().unwrap()[0].message.contains("race"));
}

#[test]
fn writes_that_nobody_reads_do_not_race_for_a_cell() {
    let source = from_text(
        "void f(int a[16], int r[4]) { int t[16];
         #pragma omp parallel for
           for (int i = 0; i < 16; i++) t[i] = a[i];
           for (int i = 0; i < 4; i++) r[i] = t[3 - i]; }",
    );
    assert_eq!(owned_bytes(&source.kernel).unwrap(), 64);
    check(&source, &source.kernel);
}

const STAGES: &str =
    "for (int i = 0; i < 32; i++) T[i] = a[i] + 1; for (int i = 0; i < 32; i++) R[i] = T[31 - i];";

#[test]
fn sections_and_dataflow_tasks_share_no_cells() {
    let [first, second] =
        [("p", "x"), ("q", "y")].map(|(t, r)| STAGES.replace('T', t).replace('R', r));
    let owned = |body: String| {
        let source = from_text(&format!(
            "void f(int a[32], int x[32], int y[32]) {{ int p[32], q[32];\n{body}\n}}"
        ));
        check(&source, &source.kernel);
        let races = Parallel::new(&source.kernel).unwrap().map(|own| own.races().unwrap());
        assert_eq!(races.unwrap_or_default(), []);
        Plan::new(&source.kernel, &Options::default()).unwrap().bytes_after
    };
    assert_eq!(owned(format!("{first} {second}")), 128);
    assert_eq!(owned(format!("#pragma HLS dataflow\n{first} {second}")), 256);
    assert_eq!(
        owned(format!(
            "#pragma omp parallel sections\n{{\n#pragma omp section\n{{ {first} }}\n#pragma omp section\n{{ {second} }}\n}}"
        )),
        256
    );
}

#[test]
fn bounds_count_a_private_copy_for_each_thread() {
    let kernel = from_text(
        "void f(float a[8][4], float r[8]) { float t[4], all = 0;
         #pragma omp parallel for private(t) reduction(+: all)
           for (int i = 0; i < 8; i++) { for (int j = 0; j < 4; j++) t[j] = a[i][j]; r[i] = t[0] + t[1] + t[2] + t[3]; all += r[i]; }
           r[0] = all; }",
    )
    .kernel;
    let (parallel, t) = (
        Parallel::new(&kernel).unwrap().unwrap(),
        kernel.variables.iter().position(|own| own.name == "t").unwrap(),
    );
    for (threads, cells) in [(None, 32), (Some(2), 8)] {
        let storage = parallel.storage(threads, highwater_replay::analyze).unwrap();
        assert_eq!(
            (storage.variables[t].peak, storage.is_exact(), storage.warnings),
            (cells, false, Vec::new())
        );
    }
}

#[test]
fn a_search_keeps_parallel_loops_in_a_few_rows() {
    let source = fixture("papers/edge_pipeline", &["-D", "W=40", "-D", "H=30"]);
    let mut limits = Limits::default();
    limits.keeps_parallel = true;
    let found = explore(&source.kernel, limits, &mut |_, _| {}).unwrap();
    assert!(
        found.kernel.first_parallel_mark().is_some() && found.owned_bytes <= 17 * 40,
        "{:?}",
        found.steps
    );
    check(&source, &found.kernel);
}

#[test]
fn recurrences_have_a_schedule_or_a_cycle_of_zero_weight() {
    let system = |from_a_to_b: [i128; 2]| {
        let uses =
            [(2, 0, [0, 1]), (0, 1, from_a_to_b), (1, 1, [0, -1]), (0, 2, [0, 0]), (1, 2, [0, 0])];
        uses.map(|(source, sink, distance)| Recurrence::new(source, sink, distance.into()))
    };
    let Computability::Schedule(times) = decompose(3, &system([1, 0])).unwrap() else {
        panic!("it is computable")
    };
    for own in system([1, 0]) {
        let at = |variable: usize, point: [i128; 2]| {
            times[variable].iter().map(|form| form.evaluate(&point).unwrap()).collect::<Vec<_>>()
        };
        assert!(
            at(own.source, [5 - own.distance[0], 7 - own.distance[1]]) < at(own.sink, [5, 7]),
            "{own:?} in {times:?}"
        );
    }
    let stuck = system([0, 0]);
    let Computability::ZeroCycle(cycle) = decompose(3, &stuck).unwrap() else {
        panic!("it is not computable")
    };
    let next = cycle.iter().cycle().skip(1);
    assert!(
        !cycle.is_empty()
            && cycle.iter().zip(next).all(|(&own, &next)| stuck[own].sink == stuck[next].source)
    );
    assert_eq!(
        [0, 1].map(|at| cycle.iter().map(|&own| stuck[own].distance[at]).sum::<i128>()),
        [0, 0]
    );
}
