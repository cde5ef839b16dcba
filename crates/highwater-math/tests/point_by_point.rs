//! Sums, ranges and maxima against a visit to every point.

use fastrand::Rng;
use highwater_math::*;

const VARS: [Var; 3] = [Var(0), Var(1), Var(2)];
const EDGE: i128 = 11;

fn points() -> impl Iterator<Item = [i128; 3]> {
    (-3..=EDGE).flat_map(|x| (-3..=EDGE).flat_map(move |y| (-3..=EDGE).map(move |z| [x, y, z])))
}

fn linear(rng: &mut Rng) -> Affine {
    VARS.iter().fold(Affine::constant(rng.i128(-9..=9)), |form, &var| {
        let coefficient = [0, 0, 0, 1, 1, -1, -1, 2, -3, 7][rng.usize(..10)];
        form.plus_times(&Affine::var(var), coefficient).unwrap()
    })
}

fn form(rng: &mut Rng) -> Affine {
    match rng.u8(..8) {
        0 => linear(rng).modulo(rng.i128(2..10)).unwrap().offset(-1).unwrap(),
        1 => linear(rng).floor_div(rng.i128(2..10)).unwrap().plus(&linear(rng)).unwrap(),
        _ => linear(rng),
    }
}

fn polytope(rng: &mut Rng) -> Polyhedron {
    let mut domain = Polyhedron::default();
    for var in VARS {
        let range = Interval::new(rng.i128(-3..2), rng.i128(4..=EDGE));
        domain.require_in(&Affine::var(var), range).unwrap();
    }
    for _ in 0..rng.u8(..4) {
        let range = if rng.u8(..8) == 0 { Interval::new(0, 0) } else { Interval::at_least(0) };
        domain.require_in(&form(rng), range).unwrap();
    }
    domain
}

fn polynomial(rng: &mut Rng) -> Polynomial {
    (0..rng.u8(..4)).fold(Polynomial::constant(rng.i128(-2..=3)), |product, _| {
        product.times(&Polynomial::from(&form(rng))).unwrap()
    })
}

fn function(rng: &mut Rng, pieces: usize) -> QuasiPolynomial {
    let mut function = QuasiPolynomial::default();
    for _ in 0..pieces {
        function.add_piece(polytope(rng), polynomial(rng)).unwrap();
    }
    function
}

#[test]
fn nested_floors_keep_their_values() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (inner, divisor) = (form(rng).plus(&form(rng)).unwrap(), rng.i128(1..13));
        let quotient = inner.floor_div(divisor).unwrap();
        for point in points().step_by(7) {
            let expected = inner.evaluate(&point).unwrap().div_euclid(divisor);
            assert_eq!(quotient.evaluate(&point), Ok(expected), "seed {seed}");
        }
    }
}

#[test]
fn ranges_hold_every_value_and_redundancy_loses_no_point() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (domain, form) = (polytope(rng), form(rng));
        let range = domain.range(&form);
        let mut simple = domain.clone();
        simple.drop_redundant();
        for point in points() {
            let inside = domain.contains(&point).unwrap();
            assert_eq!(simple.contains(&point), Ok(inside), "seed {seed}");
            let value = form.evaluate(&point).unwrap();
            assert!(!inside || range.unwrap().contains(Interval::new(value, value)), "seed {seed}");
        }
    }
}

#[test]
fn sums_equal_enumeration() {
    for seed in 0..400 {
        let function = function(&mut Rng::with_seed(seed), 1);
        let inner = function.sum(&VARS[1..], &mut Allowance::default()).unwrap();
        let before = inner.sum_before(VARS[0], &mut Allowance::default()).unwrap();
        let mut total = 0;
        for x in -3..=EDGE {
            let slice = points().filter(|point| point[0] == x);
            let expected: i128 = slice.map(|point| function.evaluate(&point).unwrap()).sum();
            assert_eq!(inner.evaluate(&[x]), Ok(expected), "seed {seed}");
            assert_eq!(before.evaluate(&[x]), Ok(total), "seed {seed}");
            total += expected;
        }
        let all = function.sum(&VARS, &mut Allowance::default()).unwrap();
        assert_eq!(all.evaluate(&[]), Ok(total), "seed {seed}");
    }
}

#[test]
fn maxima_equal_enumeration() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (function, domain) = (function(rng, 2), polytope(rng));
        let inside = points().filter(|point| domain.contains(point).unwrap());
        let expected = inside.map(|point| function.evaluate(&point).unwrap()).max();
        let found = Maximizer::default()
            .improve(
                &[highwater_math::Term { function: &function, ceiling: None }],
                &domain,
                3,
                &mut Allowance::default(),
            )
            .unwrap();
        assert_eq!(found.as_ref().map(|found| found.value), expected, "seed {seed}");
        if let Some(found) = found {
            assert_eq!(domain.contains(&found.point), Ok(true), "seed {seed}");
            assert_eq!(function.evaluate(&found.point), Ok(found.value), "seed {seed}");
        }
    }
}

#[test]
fn large_moduli_need_little_work() {
    let x = Affine::var(Var(0));
    let mut domain = Polyhedron::default();
    domain.require_in(&x, Interval::new(0, 999_999_999_999)).unwrap();
    let phase = x.modulo(1_000_000).unwrap();
    domain.require_in(&phase, Interval::new(10, 500_009)).unwrap();
    let function = QuasiPolynomial::indicator(domain.clone());
    let allowance = &mut Allowance::new(200);
    assert_eq!(function.sum(&[Var(0)], allowance).unwrap().evaluate(&[]), Ok(500_000_000_000));
    let before = function.sum_before(Var(0), allowance).unwrap();
    let found = Maximizer::default()
        .improve(
            &[highwater_math::Term { function: &before, ceiling: None }],
            &domain,
            1,
            allowance,
        )
        .unwrap()
        .unwrap();
    assert_eq!((found.value, found.point), (499_999_999_999, vec![999_999_500_009]));
}

#[test]
fn what_has_no_answer_is_an_error() {
    let mut ray = Polyhedron::default();
    ray.require(&Affine::var(Var(0))).unwrap();
    let allowance = &mut Allowance::default();
    assert_eq!(QuasiPolynomial::indicator(ray).sum(&[Var(0)], allowance), Err(Error::Unbounded));

    let mut cube = Polyhedron::default();
    for var in VARS {
        cube.require_in(&Affine::var(var), Interval::new(1, 1 << 60)).unwrap();
    }
    let cube = QuasiPolynomial::indicator(cube);
    assert_eq!(cube.sum(&VARS, allowance), Err(Error::Overflow));
    assert_eq!(cube.sum(&VARS, &mut Allowance::new(1)), Err(Error::WorkLimit));
}

#[test]
fn formulas_are_the_maxima_at_every_size_in_their_range() {
    let (size, mut proved) = (Affine::var(VARS[0]), 0);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (mut domain, mut function) = (Polyhedron::default(), QuasiPolynomial::default());
        for var in [VARS[1], VARS[2]].map(Affine::var) {
            domain.require(&var).unwrap();
            domain.require(&size.minus(&var).unwrap()).unwrap();
        }
        for _ in 0..2 {
            let mut piece = Polyhedron::default();
            piece.require(&linear(rng)).unwrap();
            let factor = [size.clone(), Affine::constant(1), linear(rng)][rng.usize(..3)].clone();
            function
                .add_piece(piece, Polynomial::from(&linear(rng)).times(&(&factor).into()).unwrap())
                .unwrap();
        }
        let (mut envelope, allowance) = (Envelope::new(1), &mut Allowance::new(20_000));
        let Ok(formula) = envelope
            .include(&[&function], &domain, allowance)
            .and_then(|()| envelope.formula(allowance))
        else {
            continue;
        };
        proved += 1;
        for n in formula.least_sizes()[0]..24 {
            let values = (0..=n)
                .flat_map(|y| (0..=n).map(move |z| [n, y, z]))
                .map(|point| function.evaluate(&point).unwrap());
            assert_eq!(
                formula.evaluate(&[n]),
                Ok(values.fold(0, i128::max)),
                "seed {seed}, size {n}"
            );
        }
    }
    assert!(proved >= 40, "{proved}");
}
