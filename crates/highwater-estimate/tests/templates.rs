//! Patterns that are given directly, against a count of every iteration.

use fastrand::Rng;
use highwater_estimate::{Holes, Options, Pattern, Read, Segment, Shape, Template};

fn pattern(random: &mut Rng) -> Pattern {
    let kinds = [Segment::Access, Segment::Hole].into_iter().cycle().skip(random.usize(..2));
    let segments: Vec<_> = kinds.take(random.usize(1..5)).map(|it| it(random.u64(1..4))).collect();
    Pattern::new(segments).starting_at(random.i64(-3..4)).repeated(random.u64(1..5))
}

fn shape(random: &mut Rng, depth: u32) -> Shape {
    match random.usize(..if depth == 0 { 2 } else { 4 }) {
        0 => Shape::Along(random.usize(..2), pattern(random)),
        1 => Shape::Coupled(vec![1, random.i64(-3..3)], pattern(random)),
        2 => Shape::All(vec![shape(random, depth - 1), shape(random, depth - 1)]),
        _ => Shape::Any(vec![shape(random, depth - 1), shape(random, depth - 1)]),
    }
}

fn holds(shape: &Shape, point: [i64; 2]) -> bool {
    let is_access = |pattern: &Pattern, at: i64| {
        let once = pattern.segments.iter().flat_map(|&segment| match segment {
            Segment::Access(length) => vec![true; length as usize],
            Segment::Hole(length) => vec![false; length as usize],
        });
        let all = once.collect::<Vec<_>>().repeat(pattern.repetitions as usize);
        usize::try_from(at - pattern.start).is_ok_and(|at| all.get(at) == Some(&true))
    };
    match shape {
        Shape::Along(depth, pattern) => is_access(pattern, point[*depth]),
        Shape::Coupled(by, pattern) => is_access(pattern, by[0] * point[0] + by[1] * point[1]),
        Shape::All(parts) => parts.iter().all(|part| holds(part, point)),
        Shape::Any(parts) => parts.iter().any(|part| holds(part, point)),
        _ => unreachable!(),
    }
}

#[test]
fn a_template_has_the_peak_of_its_iterations() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let (written, extents) = (shape(random, 2), [random.i64(1..14), random.i64(1..9)]);
        let distances = [[random.i64(1..5), random.i64(-2..3)], [0, random.i64(1..4)]];
        let points = (0..extents[0]).flat_map(|i| (0..extents[1]).map(move |j| [i, j]));
        let writes: Vec<_> = points.filter(|&point| holds(&written, point)).collect();
        let live_after = |now: &[i64; 2]| {
            let is_read_later =
                |[i, j]: [i64; 2]| distances.iter().any(|by| [i + by[0], j + by[1]] > *now);
            writes.iter().filter(|&write| write <= now && is_read_later(*write)).count() as u128
        };
        let truth = writes.iter().map(live_after).max().unwrap_or(0);

        let reads = distances.map(|distance| Read::At(distance.to_vec()));
        let template = Template::new(extents.map(i64::unsigned_abs), written.clone(), reads);
        let peak = |holes| template.peak(&Options::with_holes(holes)).unwrap().elements;
        assert_eq!(peak(Holes::Keep), truth, "{template:?}");
        assert!(peak(Holes::FillBelow(3)).min(peak(Holes::FillAll)) >= truth, "{template:?}");
        let afterwards = Template::new(template.extents.clone(), written, [Read::Afterwards]);
        assert_eq!(afterwards.peak(&Options::default()).unwrap().elements, writes.len() as u128);
    }
}

#[test]
fn a_read_before_its_write_is_refused() {
    let template = Template::new([4, 4], Shape::All(Vec::new()), [Read::At(vec![0, -1])]);
    let refusal = template.peak(&Options::default()).unwrap_err();
    assert!(refusal.to_string().contains("is not after its write"));
}
