//! The result of `tile` for a person.

use super::{Amount, Point, Report};
use crate::output::table;
use crate::plot::svg::{Series, lines};
use crate::units::{bytes, counted, grouped};

/// A longer trade-off is thinned to this many rows.
const POINTS_SHOWN: usize = 12;

/// The length of the longest bar, in characters.
const BAR: u128 = 30;

impl Amount {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => grouped(*number),
            Self::Formula(formula) => formula.clone(),
        }
    }
}

fn sides(sizes: &[i128]) -> String {
    sizes.iter().map(i128::to_string).collect::<Vec<_>>().join(" x ")
}

/// `asked` is the number of sizes that the user gave.
pub(super) fn render(kernel: &str, report: &Report, asked: usize) -> String {
    let sizes = report.sizes.iter().map(Amount::text).collect::<Vec<_>>().join(" x ");
    let manner = if report.double_buffer { "double-buffered tiles" } else { "tiles" };
    let blocks =
        report.blocks.map(|count| format!(" in {}", counted(count, "block"))).unwrap_or_default();
    let traffic = report
        .traffic
        .map(|count| format!(", and move {}", counted(count, "element")))
        .unwrap_or_default();
    let mut text = format!(
        "{kernel}: {manner} of {sizes} need {} bytes{blocks}{traffic}\n",
        report.bytes.text()
    );
    text.extend(report.band.iter().map(|timing| format!("  {timing}\n")));
    if asked > report.sizes.len() {
        text += &format!(
            "Only {} can be tiled, so the other sizes are not used.\n",
            counted(report.sizes.len() as u128, "dimension")
        );
    }
    if report.traffic.is_some() {
        let rows = report.buffers.iter().map(|own| {
            vec![
                own.name.clone(),
                sides(&own.moduli),
                own.cells.text(),
                own.loads.text(),
                own.stores.text(),
            ]
        });
        text += &format!(
            "\n{}",
            table(&["array", "buffer", "cells", "loads", "stores"], 2, rows.collect())
        );
    } else {
        text += "\nThe tile whose times start at o1, o2, ... transfers these sets.\n";
        for own in &report.buffers {
            text += &format!(
                "\n{}: {} cells\n  loads  {}\n  stores {}\n",
                own.name,
                own.cells.text(),
                own.loads.text(),
                own.stores.text()
            );
        }
    }
    if report.trade_off.len() > 1 {
        text += &format!(
            "\nStorage against traffic, which the last size does not change:\n{}",
            trade_off(&report.trade_off)
        );
    }
    if report.fits == Some(false) {
        text += if asked == 0 {
            "\nEven the smallest tiles are over the budget.\n"
        } else {
            "\nThese tiles are over the budget.\n"
        };
    }
    text
}

fn shown(points: &[Point]) -> Vec<&Point> {
    let count = points.len().min(POINTS_SHOWN);
    (0..count).map(|step| &points[step * (points.len() - 1) / (count - 1).max(1)]).collect()
}

fn trade_off(points: &[Point]) -> String {
    let most = points.iter().map(|own| own.traffic).max().unwrap_or(0).max(1);
    let row = |own: &Point| {
        let length = own.traffic.saturating_mul(BAR).div_ceil(most).min(BAR) as usize;
        vec![
            sides(&own.sizes),
            bytes(own.bytes),
            grouped(own.traffic),
            "#".repeat(length) + &".".repeat(BAR as usize - length),
        ]
    };
    table(&["sizes", "storage", "traffic", ""], 1, shown(points).into_iter().map(row).collect())
}

pub(super) fn rows(points: &[Point]) -> Vec<Vec<String>> {
    let rows = points
        .iter()
        .map(|own| vec![sides(&own.sizes), own.bytes.to_string(), own.traffic.to_string()]);
    std::iter::once(["sizes", "bytes", "traffic"].map(String::from).into()).chain(rows).collect()
}

pub(super) fn picture(kernel: &str, points: &[Point]) -> maud::Markup {
    let (labels, values): (Vec<_>, Vec<_>) =
        shown(points).into_iter().map(|own| (bytes(own.bytes), own.traffic)).unzip();
    lines(
        &format!("{kernel}: elements moved"),
        ("storage", &labels),
        &[Series { name: "traffic".into(), values }],
    )
}
