use std::path::Path;

use highwater_model::Kernel;
use highwater_polyhedral::Context;
use highwater_testkit::{Family, generate};
use highwater_transform::{DependenceKind, Program, Sizes, notation};
use rayon::prelude::*;

use crate::fixture;

fn peaks(kernel: &Kernel) -> (u128, Vec<u128>) {
    let storage = highwater_replay::analyze(kernel).unwrap();
    (storage.bytes.value, storage.variables.iter().map(|own| own.peak).collect())
}

#[test]
fn a_kernel_keeps_its_peaks_through_the_notation() {
    (0..30).into_par_iter().for_each(|seed| {
        let kernel = generate(Family::ALL[seed % 2], seed as u64).kernel().unwrap();
        let context = Context::new().unwrap();
        let text = notation::relations(&Program::new(&context, &kernel, Sizes::Values).unwrap())
            .unwrap()
            .to_string();
        let read = notation::read(Path::new("k.isl"), &text, &[])
            .unwrap_or_else(|fault| panic!("{fault}\n{text}"));
        assert_eq!(peaks(&read), peaks(&kernel), "{text}");
    });
}

#[test]
fn a_compilers_own_relations_are_read() {
    let text = "# array A double[999] temporary\r\nDomain := [n] -> { P[i] : 0 <= i < n; C[i] : 2 <= i < n };\r\n\
        Write := { P[i] -> A[i]; C[i] -> out[i] };\r\nRead := { C[i] -> A[j] : i - 2 <= j <= i };\r\nSchedule := { P[i] -> [i]; C[i] -> [i, 1] };";
    let read =
        |text: &str, values: &[(String, i128)]| notation::read(Path::new("k.isl"), text, values);
    assert_eq!(peaks(&read(text, &[("n".into(), 50)]).unwrap()).1, [3, 48]);
    let missing = read(text, &[]).unwrap_err().diagnostic;
    assert_eq!((missing.message.as_str(), missing.span.line), ("the size `n` has no value", 2));
    assert!(
        read(&text.replace("P[i] -> [i]; ", ""), &[("n".into(), 50)])
            .unwrap_err()
            .to_string()
            .contains("no time")
    );
    assert!(read(&text.replace("2 <= i", "9^99999999999 <= i"), &[("n".into(), 50)]).is_err());
    for tied in ["[i, 0]", "[floor(i / 2), 1]"] {
        let refusal = read(&text.replace("[i, 1]", tied), &[("n".into(), 50)]).unwrap_err();
        assert!(refusal.to_string().contains("the same time"), "{refusal}");
    }
}

#[test]
fn dependences_have_distances_directions_and_levels() {
    let (kernel, context) =
        (fixture("pitfalls/tile_antidependence", &[]).kernel, Context::new().unwrap());
    let program = Program::new(&context, &kernel, Sizes::Values).unwrap();
    let mut found = Vec::new();
    for dependence in program.direct_dependences().unwrap() {
        for own in program.distances(&dependence).unwrap() {
            let parts: Vec<_> =
                own.directions.iter().map(|own| (own.0.single().unwrap(), own.symbol())).collect();
            found.push((dependence.kind, own.level, parts));
        }
    }
    found.sort();
    let flow = (DependenceKind::Flow, None, vec![(0, "="), (0, "=")]);
    assert_eq!(found, [flow, (DependenceKind::Anti, Some(1), vec![(1, "<"), (-2, ">")])]);
}

#[test]
fn listed_distances_are_those_of_the_sets() {
    let irregular = (0..3).map(|seed| {
        let text = highwater_testkit::irregular_kernel(seed);
        highwater_testkit::Source::from_text(&text, &[""; 0]).unwrap().kernel
    });
    let private = "void use(int); void k(int A[9][9], int B[9]) {
  for (int i = 8; i > 0; i--) { int t[9]; t[0] = B[i];
    for (int j = 1; j < 9; j++) { t[j] = t[j - 1] + A[i - 1][j]; if (B[j] > 0) A[i][j / 2] = t[j]; use(B[t[j] & 7]++); } } }";
    let private = highwater_testkit::Source::from_text(private, &[""; 0]).unwrap().kernel;
    for kernel in irregular.chain([private]) {
        let context = Context::new().unwrap();
        let program = Program::new(&context, &kernel, Sizes::Values).unwrap();
        let from_sets =
            program.direct_dependences().unwrap().into_iter().map(|it| {
                (it.source, it.sink, it.variable, it.kind, program.distances(&it).unwrap())
            });
        let listed = program.direct_distances().unwrap().into_iter();
        let listed = listed.map(|it| (it.source, it.sink, it.variable, it.kind, it.parts));
        assert_eq!(Vec::from_iter(listed), Vec::from_iter(from_sets));
    }
}
