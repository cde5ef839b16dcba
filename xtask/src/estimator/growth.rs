//! How the time grows with the number of segments in a pattern.

use anyhow::{Result, ensure};
use highwater_estimate::{Holes, Options, Pattern, Read, Segment, Shape, Template};
use highwater_model::{BinaryOp, Builder, Expr, Kernel, Scope, Type};

use super::{microseconds, table};

const DISTANCE: i64 = 20;

/// The length of the longest segment.
const LONGEST: u64 = 7;

pub fn report() -> Result<String> {
    let mut table = table(&[
        "segments",
        "from a model, µs",
        "each",
        "filled, µs",
        "from patterns, µs",
        "each",
        "filled, µs",
        "peak",
        "filled",
    ]);
    for count in [10, 100, 1_000, 10_000] {
        // The squares modulo a prime give lengths from 1 to 7 that show no short period.
        let lengths: Vec<i64> = (0..count).map(|index| index * index % 10_007 % 7 + 1).collect();
        let (kernel, template, options) =
            (kernel(&lengths)?, template(&lengths), Options::default());
        let storage = highwater_estimate::analyze(&kernel)?;
        let is_right =
            storage.is_exact() && storage.elements.value == template.peak(&options)?.elements;
        ensure!(is_right, "the two entries disagree on {count} segments");
        let filling = Options::with_holes(Holes::FillBelow(LONGEST + 1));
        let filled = [
            highwater_estimate::analyze_with(&kernel, &filling)?.storage.elements.value,
            template.peak(&filling)?.elements,
        ];
        ensure!(
            filled.iter().all(|&it| it >= storage.elements.value),
            "filling has lowered the peak"
        );
        let times = [
            [&options, &filling]
                .map(|it| microseconds(|| highwater_estimate::analyze_with(&kernel, it))),
            [&options, &filling].map(|it| microseconds(|| template.peak(it))),
        ];
        let cells = times.map(|[time, filled]| {
            [format!("{time:.0}"), format!("{:.2}", time / count as f64), format!("{filled:.0}")]
        });
        let peaks = [storage.elements.value, filled[1]].map(|peak| peak.to_string());
        table.add_row([count.to_string()].into_iter().chain(cells.concat()).chain(peaks));
    }
    Ok(table.to_string())
}

/// `lengths` alternates accesses and holes.
fn template(lengths: &[i64]) -> Template {
    let kinds = [Segment::Access, Segment::Hole].into_iter().cycle();
    let segments = kinds.zip(lengths).map(|(kind, length)| kind(length.unsigned_abs()));
    let extent = lengths.iter().sum::<i64>().unsigned_abs();
    Template::new([extent], Shape::Along(0, Pattern::new(segments)), [Read::At(vec![DISTANCE])])
}

/// The same as a loop with one guarded read and one guarded write for each segment of accesses.
fn kernel(lengths: &[i64]) -> Result<Kernel> {
    let (mut builder, extent) = (Builder::new("segments"), lengths.iter().sum::<i64>());
    let array = builder.array("B", Type::DOUBLE, [extent], Scope::Local);
    let each_segment = |builder: &mut Builder, index: Expr, access: &dyn Fn(&mut Builder)| {
        let mut start = 0;
        for pair in lengths.chunks(2) {
            let from = index.clone().apply(BinaryOp::GreaterEqual, start);
            let until = index.clone().apply(BinaryOp::Less, start + pair[0]);
            builder.when(from.apply(BinaryOp::And, until), access);
            start += pair.iter().sum::<i64>();
        }
    };
    builder.for_range("i", 0, extent + DISTANCE, |builder, i| {
        let source = i.clone() - DISTANCE;
        each_segment(builder, source.clone(), &|it| it.call("use", [array.at([source.clone()])]));
        each_segment(builder, i.clone(), &|it| it.assign(array.at([i.clone()]), 1));
    });
    Ok(builder.finish()?)
}
