//! The models on conflict sets that are given point by point, against brute force.

use highwater_mapping::{ConflictSet, Model, Quality, Search};
use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{Axis, Mapping};
use highwater_polyhedral::{Context, Set};

fn conflict_set<'c>(context: &'c Context, points: &[[i128; 2]]) -> ConflictSet<'c> {
    let is = |at: usize, value: i128| Condition::Zero(Affine::var(Var(at)).offset(-value).unwrap());
    let any =
        Condition::Any(points.iter().map(|point| is(0, point[0]).and(is(1, point[1]))).collect());
    ConflictSet::new(&Set::new(context, 2, &any).unwrap(), vec![Interval::new(0, 5); 2]).unwrap()
}

fn separates(mapping: &Mapping, points: &[[i128; 2]]) -> bool {
    let splits = |axis: &Axis, [x, y]: [i128; 2]| {
        (axis.coefficients[0] * x + axis.coefficients[1] * y) % axis.modulus != 0
    };
    points
        .iter()
        .all(|&point| point == [0, 0] || mapping.axes.iter().any(|axis| splits(axis, point)))
}

/// Tries every lattice with the basis `(a, b)`, `(0, c)`.
fn least_determinant(points: &[[i128; 2]]) -> i128 {
    let avoids = |a: i128, b: i128, c: i128| {
        points.iter().all(|&[x, y]| [x, y] == [0, 0] || x % a != 0 || (y - x / a * b) % c != 0)
    };
    let exists = |size: i128| {
        (1..=size).any(|a| size % a == 0 && (0..size / a).any(|b| avoids(a, b, size / a)))
    };
    (1..).find(|&size| exists(size)).unwrap()
}

#[test]
fn every_model_is_valid_and_the_lattice_is_the_least() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..25 {
        let points: Vec<_> =
            (0..random.usize(1..14)).map(|_| [random.i128(-4..5), random.i128(-4..5)]).collect();
        let context = Context::new().unwrap();
        let conflicts = conflict_set(&context, &points);
        let foldings = conflicts.fold(&Model::ALL, Search::default()).unwrap();
        assert!(foldings.each.iter().all(|own| separates(&own.mapping, &points)), "{points:?}");
        assert_eq!(foldings.best().unwrap().cells, least_determinant(&points), "{points:?}");

        let guess = Mapping::new([Axis::new(vec![random.i128(0..9), 1], random.i128(2..12))]);
        assert_eq!(conflicts.admits(&guess).unwrap(), separates(&guess, &points), "{points:?}");
    }
}

#[test]
fn a_search_says_when_it_stops_early() {
    let context = Context::new().unwrap();
    let mut search = Search::default();
    search.work = 1;
    let foldings =
        conflict_set(&context, &[[0, 5], [3, 1], [4, -4]]).fold(&[Model::Lattice], search);
    assert!(matches!(foldings.unwrap().quality, Some(Quality::StoppedEarly { .. })));
}
