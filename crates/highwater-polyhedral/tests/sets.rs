//! Sets, maps, schedules and lattices, point by point.

use std::collections::BTreeSet;

use fastrand::Rng;
use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::{Builder, Scope, Type};
use highwater_polyhedral::{BoundedLattice, Context, Error, Map, Schedule, Set};

const SIDE: i128 = 7;

type Points = BTreeSet<Vec<i128>>;

fn var(index: usize) -> Affine {
    Affine::var(Var(index))
}

fn random_form(rng: &mut Rng) -> Affine {
    let mut form = Affine::constant(rng.i128(-3..=9));
    for index in 0..2 {
        form = form.plus_times(&var(index), rng.i128(-3..=3)).unwrap();
    }
    if rng.u8(..4) == 0 { form.floor_div(rng.i128(2..=3)).unwrap() } else { form }
}

/// A part of a square, and its points.
fn random_set<'c>(context: &'c Context, rng: &mut Rng) -> (Set<'c>, Points) {
    let mut condition = Condition::NonNegative(random_form(rng))
        .or(Condition::Zero(random_form(rng).modulo(3).unwrap()));
    for index in 0..2 {
        let room = Affine::constant(SIDE - 1).minus(&var(index)).unwrap();
        condition =
            condition.and(Condition::NonNegative(var(index))).and(Condition::NonNegative(room));
    }
    let square = (0..SIDE * SIDE).map(|index| vec![index / SIDE, index % SIDE]);
    let points = square.filter(|point| condition.holds_at(point).unwrap()).collect();
    (Set::new(context, 2, &condition).unwrap(), points)
}

fn random_lattice<'c>(context: &'c Context, rng: &mut Rng) -> (BoundedLattice<'c>, Points) {
    let (iterations, points) = random_set(context, rng);
    let subscripts = [random_form(rng)];
    let elements = points.iter().map(|point| vec![subscripts[0].evaluate(point).unwrap()]);
    (BoundedLattice::new(&iterations, &subscripts).unwrap(), elements.collect())
}

#[track_caller]
fn assert_holds(set: &Set<'_>, points: &Points) {
    assert_eq!(set.size().unwrap(), points.len() as u128);
    assert!(points.iter().all(|point| set.contains(point).unwrap()));
    assert_eq!(set.first_point().unwrap().as_ref(), points.first());
}

#[test]
fn set_operations_match_their_points() {
    for seed in 0..60 {
        let (context, mut rng) = (Context::new().unwrap(), Rng::with_seed(seed));
        let ((a, left), (b, right)) =
            (random_set(&context, &mut rng), random_set(&context, &mut rng));
        assert_holds(&a.union(&b).unwrap(), &(&left | &right));
        assert_holds(&a.intersect(&b).unwrap(), &(&left & &right));
        assert_holds(&a.subtract(&b).unwrap().simplified().unwrap(), &(&left - &right));
        assert_eq!(a.is_subset(&b).unwrap(), left.is_subset(&right));
        let form = random_form(&mut rng);
        let values = left.iter().map(|point| form.evaluate(point).unwrap());
        let range = values.map(|value| Interval::new(value, value)).reduce(Interval::hull);
        assert_eq!(a.range(&form).unwrap(), range);
    }
}

#[test]
fn map_operations_match_their_pairs() {
    for seed in 0..40 {
        let (context, mut rng) = (Context::new().unwrap(), Rng::with_seed(seed));
        let ((a, left), (b, right)) =
            (random_set(&context, &mut rng), random_set(&context, &mut rng));
        let (a, b) = (Map::new(a, 1).unwrap(), Map::new(b, 1).unwrap());
        let paths = left.iter().flat_map(|first| right.iter().map(move |second| (first, second)));
        let joined = paths.filter(|(x, y)| x[1] == y[1]).map(|(x, y)| vec![x[0], y[0]]).collect();
        assert_holds(a.then(&b.reversed().unwrap()).unwrap().pairs(), &joined);
        assert_holds(&a.differences().unwrap(), &left.iter().map(|x| vec![x[1] - x[0]]).collect());
        assert_holds(&a.range().unwrap(), &left.iter().map(|x| vec![x[1]]).collect());
    }
}

#[test]
fn lattices_decompose_into_disjoint_parts() {
    for seed in 0..25 {
        let (context, mut rng) = (Context::new().unwrap(), Rng::with_seed(seed));
        let (lattices, elements): (Vec<_>, Vec<_>) =
            (0..3).map(|_| random_lattice(&context, &mut rng)).unzip();
        let mut unseen: Points = elements.iter().flatten().cloned().collect();
        for part in BoundedLattice::decompose(&lattices).unwrap() {
            let holders =
                |element| (0..3).filter(|&at| elements[at].contains(element)).collect::<Vec<_>>();
            let own: Points = unseen
                .iter()
                .filter(|&element| holders(element) == part.holders)
                .cloned()
                .collect();
            assert!(!own.is_empty());
            assert_holds(part.lattice.elements(), &own);
            unseen = &unseen - &own;
        }
        assert!(unseen.is_empty());
    }
}

#[test]
fn a_schedule_orders_runs_and_lists_references() {
    let mut builder = Builder::new("down");
    let a = builder.array("A", Type::INT, [20], Scope::Parameter);
    builder.for_step("i", 4, 0, -1, |builder, i| {
        builder.assign(a.at([i.clone() * 2]), 0);
        builder.call("use", [a.at([i])]);
    });
    let view = AffineKernel::new(&builder.finish().unwrap()).unwrap();
    let context = Context::new().unwrap();
    let schedule = Schedule::new(&context, &view).unwrap();
    let pairs = |keep: fn(i128, i128) -> bool| -> Points {
        let all = (1..5).flat_map(|i| (1..5).map(move |j| vec![i, j]));
        all.filter(|pair| keep(pair[0], pair[1])).collect()
    };
    assert_holds(schedule.precedes(0, 1).unwrap().pairs(), &pairs(|i, j| j <= i));
    assert_holds(schedule.precedes(1, 0).unwrap().pairs(), &pairs(|i, j| j < i));
    let references = schedule.references(a.id()).unwrap();
    assert_holds(
        references[0].1.intersection(&references[1].1).unwrap().elements(),
        &[vec![2], vec![4]].into(),
    );
}

#[test]
fn misuse_and_excess_work_are_errors() {
    let (context, other) = (Context::new().unwrap(), Context::new().unwrap());
    let line = Set::universe(&context, 1);
    assert_eq!(line.union(&Set::universe(&other, 1)).unwrap_err(), Error::Mismatch);
    assert_eq!(line.union(&Set::universe(&context, 2)).unwrap_err(), Error::Mismatch);
    assert_eq!(line.size().unwrap_err(), highwater_math::Error::Unbounded.into());
    assert!(Set::new(&context, 1, &Condition::Zero(var(3))).is_err());

    let tight = Context::with_work_limit(3).unwrap();
    assert_eq!(Set::new(&tight, 1, &Condition::Zero(var(0))).unwrap_err(), Error::WorkLimit);
}
