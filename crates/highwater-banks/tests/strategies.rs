//! What each strategy finds, and what that saves.

use highwater_banks::{Memory, Plan, Strategy, optimize};
use highwater_math::Affine;
use highwater_testkit::{Source, fixtures};

fn plan(name: &str, kibibytes: u64, strategy: Strategy) -> Plan {
    let source = Source::read(&fixtures::path(&format!("papers/bank_{name}.c")), &[""; 0]).unwrap();
    optimize(&source.kernel, &Memory::new(8, Some(kibibytes << 10)), strategy, &|_| {}).unwrap()
}

fn plan_of(text: &str, strategy: Strategy) -> Plan {
    let source = Source::from_text(text, &[""; 0]).unwrap();
    optimize(&source.kernel, &Memory::new(8, None), strategy, &|_| {}).unwrap()
}

fn directions(plan: &Plan) -> Vec<&[i128]> {
    plan.directions.iter().map(|own| own.innermost.as_slice()).collect()
}

fn saving(plan: &Plan) -> f64 {
    assert_eq!(plan.after.cycles, plan.before.cycles);
    100.0 * (1.0 - plan.after.energy_nj / plan.before.energy_nj)
}

#[test]
fn locality_solves_the_examples_of_the_paper() {
    let diagonal = plan("diagonal", 128, Strategy::Locality);
    assert_eq!(diagonal.decompositions[0], [[1, 1]]);
    assert_eq!(directions(&diagonal), [[1, -1]]);
    let two_nests = plan("two_nests", 256, Strategy::Locality);
    assert_eq!(two_nests.decompositions[0], [[1, 1]]);
    assert_eq!(directions(&two_nests), [[1, -1], [1, -3]]);
    assert!(diagonal.dropped.is_empty() && two_nests.dropped.is_empty());
}

#[test]
fn the_fixtures_reach_their_savings() {
    assert!(saving(&plan("columns", 64, Strategy::Locality)) >= 30.0);
    for (name, kibibytes, least) in
        [("columns", 64, 33.0), ("diagonal", 128, 42.0), ("two_nests", 256, 40.0)]
    {
        let saved = saving(&plan(name, kibibytes, Strategy::Best));
        assert!(saved >= least, "{name} saves {saved}%");
    }
}

#[test]
fn layout_only_leaves_the_loops() {
    let plan = plan("diagonal", 128, Strategy::LayoutOnly);
    assert!(plan.steps.is_empty());
    assert_eq!(plan.dropped[0].references, ["U[i][j]", "U[i - 1][j + 1]"]);
}

#[test]
fn the_lighter_constraint_is_dropped() {
    let text = "float U[32][32], V[32][32]; void f(void) {
        for (int i = 1; i < 31; i++) for (int j = 1; j < 31; j++) {
            V[i][j] = U[i][j] * U[i][j] + U[i - 1][j + 1];
            if (i == 5) V[i][j] += U[i][j - 1];
        } }";
    let plan = plan_of(text, Strategy::Locality);
    assert_eq!(plan.decompositions[0], [[1, 1]]);
    assert_eq!(plan.dropped.len(), 2);
    assert!(plan.dropped.iter().all(|own| own.references[1] == "U[i][j - 1]"));
}

#[test]
fn a_direction_that_no_legal_order_has_is_given_up() {
    // The calls fix the order of all iterations.
    let text = "void use(float); float U[32][32]; void f(void) {
        for (int i = 1; i < 32; i++) for (int j = 0; j < 31; j++) use(U[i][j] + U[i - 1][j + 1]); }";
    let plan = plan_of(text, Strategy::Locality);
    assert_eq!(directions(&plan), [[0, 1]]);
    assert_eq!(plan.dropped.len(), 2);
}

#[test]
fn an_imperfect_nest_is_distributed() {
    let text = "float U[32][32], s[32]; void f(void) {
        for (int i = 1; i < 32; i++) {
            s[i] = 0;
            for (int j = 0; j < 31; j++) U[i][j] = U[i - 1][j + 1];
        } }";
    let plan = plan_of(text, Strategy::Locality);
    assert!(plan.steps[0].starts_with("distribute"), "{:?}", plan.steps);
    assert_eq!(directions(&plan), [&[1][..], &[1, -1]]);
}

#[test]
fn no_two_elements_overlap_and_all_fit() {
    let text = "char C[21][13]; double D[20][9]; short S[7][20][3]; float x[20]; void f(void) {
        for (int i = 1; i < 20; i++) for (int j = 0; j < 3; j++)
            D[i][3 * j] = C[i + 1][2 * j] + C[i - 1][2 * j + 3] + S[2 * j][i][j] + x[i]; }";
    let source = Source::from_text(text, &[""; 0]).unwrap();
    let strategies = [Strategy::Locality, Strategy::LayoutOnly, Strategy::Best];
    for (bank_bytes, strategy) in
        (330..900).step_by(37).chain([336, 512]).zip(strategies.iter().cycle())
    {
        let mut memory = Memory::new(8, Some(bank_bytes));
        memory.modes[1].wake_cycles = 2;
        let plan = optimize(&source.kernel, &memory, *strategy, &|_| {}).unwrap();
        let mut taken = vec![false; 8 * bank_bytes as usize];
        for own in &plan.layout.placements {
            for number in 0..own.extents.iter().product() {
                let index = |at: usize| {
                    number / own.extents[at + 1..].iter().product::<i128>() % own.extents[at]
                };
                let element: Vec<_> =
                    (0..own.extents.len()).map(index).map(Affine::constant).collect();
                let address = own.address_of(&element).unwrap().constant_term();
                assert!(address % own.element_bytes == 0 || !plan.changes_anything());
                for byte in &mut taken[address as usize..(address + own.element_bytes) as usize] {
                    assert!(!std::mem::replace(byte, true), "{own:?}");
                }
            }
        }
    }
}

#[test]
fn best_leaves_the_loops_if_a_layout_gains_as_much() {
    assert!(plan("diagonal", 128, Strategy::Best).steps.is_empty());
}

#[test]
fn unsigned_iterators_cost_what_signed_ones_do() {
    let text = "void f(int A[16][16], int B[16][16]) {
        for (long x = 0; x < 16; x++) for (long y = 0; y < 16; y++)
            B[y][x] = y > 0 ? A[y - 1][x] : 0; }";
    let [signed, unsigned] =
        [text, &text.replace("long", "unsigned long")].map(|text| plan_of(text, Strategy::Best));
    assert_eq!(unsigned.before, signed.before);
    assert!(saving(&unsigned) > 0.0);
}
