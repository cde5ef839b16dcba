//! Conflicts by sets and by replay, which share only the definition of liveness.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{Budget, Cause, Kernel, StatementKind, VariableId};
use highwater_polyhedral::{Context, Error, Lifetimes, Set};
use highwater_replay::Occupancy;
use highwater_testkit::{Family, generate};

const SEEDS: u64 = 60;

/// What the sets of one array may cost.
const SET_STEPS: u64 = 500_000;

/// `3^0 x0 - 3^1 x1 + ...`, on the variables from `first` on.
fn address(first: usize, rank: usize) -> Affine {
    let term = |sum: Affine, at: usize| {
        sum.plus_times(&Affine::var(Var(first + at)), (-3_i128).pow(at as u32))
    };
    (0..rank).try_fold(Affine::default(), term).unwrap()
}

fn assert_same_differences(
    set: &Set<'_>,
    replayed: &Occupancy<'_>,
    array: VariableId,
    about: &str,
) -> Result<(), Error> {
    let (pieces, mut size) = (set.polyhedra()?, 0);
    for row in replayed.differences(array, &Budget::default()).unwrap().0 {
        for along in 0..row.length {
            let mut point: Vec<_> = row.first.iter().map(|&index| i128::from(index)).collect();
            *point.last_mut().unwrap() += i128::from(along);
            if point.iter().any(|&index| index != 0) {
                assert!(
                    pieces.iter().any(|piece| piece.contains(&point).unwrap()),
                    "{point:?} of {array:?} in {about}"
                );
                size += 1;
            }
        }
    }
    let zero = set.contains(&vec![0; set.dimensions()])?;
    assert_eq!(set.size()? - u128::from(zero), size, "{array:?} in {about}");
    Ok(())
}

/// Returns whether both take the kernel. Replay does not if that has a race, nor sets if it is intricate.
fn compare(kernel: &Kernel, about: &str) -> bool {
    let outcome = try_to_compare(kernel, about);
    outcome != Err(Error::WorkLimit) && outcome.unwrap()
}

fn try_to_compare(kernel: &Kernel, about: &str) -> Result<bool, Error> {
    let is_array = |id: &VariableId| !kernel[*id].extents.is_empty() && !kernel[*id].constant;
    let arrays: Vec<_> = kernel.each_variable().map(|(id, _)| id).filter(is_array).collect();
    let budget = Budget::default();
    let replayed = match Occupancy::new(kernel, &arrays, &budget) {
        Err(refusal) if refusal.cause == Cause::Unsupported => return Ok(false),
        replayed => replayed.unwrap(),
    };
    let (lifetimes, context) =
        (Lifetimes::new(kernel).unwrap(), Context::with_work_limit(SET_STEPS)?);
    let conflicts = lifetimes.conflicts(&context);
    for &first in &arrays {
        assert_same_differences(&conflicts.differences(first)?, &replayed, first, about)?;
        let is_shared = |id: VariableId| !kernel[id].streamed && !replayed.is_private(id);
        for &second in
            arrays.iter().filter(|&&second| first < second && is_shared(first) && is_shared(second))
        {
            let ranks = [first, second].map(|id| kernel[id].extents.len());
            let lead = address(0, ranks[0]).minus(&address(ranks[0], ranks[1])).unwrap();
            let pairs = conflicts.between(first, second)?.pairs().clone();
            let of = |element: &[i64]| {
                let point: Vec<_> = element.iter().map(|&index| i128::from(index)).collect();
                address(0, point.len()).evaluate(&point).unwrap()
            };
            let gap = replayed.gap([first, second], [&of, &of], &budget).unwrap();
            assert_eq!(
                gap.map(|(low, high)| Interval::new(low, high)),
                pairs.range(&lead)?,
                "{first:?} and {second:?} in {about}"
            );
            let spread = |element: &[i64]| 16 * of(element);
            let do_meet = !pairs.restrict(&Condition::Zero(lead))?.is_empty()?;
            assert_eq!(
                replayed.clash([first, second], [&spread, &spread], &budget).unwrap(),
                do_meet,
                "{about}"
            );
        }
        context.renew_work();
    }
    Ok(true)
}

#[test]
fn sequential_kernels_have_the_same_conflicts() {
    let mut compared = 0;
    for seed in 0..SEEDS {
        let sample = generate(Family::ALL[seed as usize % 3], seed);
        compared += u64::from(compare(
            &sample.kernel().unwrap(),
            &format!("seed {seed}\n{}", sample.to_c()),
        ));
    }
    assert!(compared >= SEEDS / 2, "{compared}");
}

#[test]
fn parallel_loops_without_races_have_the_same_conflicts() {
    let mut compared = 0;
    for seed in 0..SEEDS {
        let (sample, mut random) = (generate(Family::Affine, seed), fastrand::Rng::with_seed(seed));
        let mut kernel = sample.kernel().unwrap();
        kernel.variables.iter_mut().for_each(|variable| variable.streamed = false);
        for statement in &mut kernel.body {
            statement.walk_mut(&mut |inner| {
                if let StatementKind::For(header) = &mut inner.kind {
                    header.parallel = random.bool();
                }
            });
        }
        if kernel.first_parallel_mark().is_some() {
            compared += u64::from(compare(&kernel, &format!("seed {seed}\n{}", sample.to_c())));
        }
    }
    assert!(compared >= SEEDS / 8, "{compared}");
}
