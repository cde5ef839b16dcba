//! The result of `tile` for a person.

use crate::cli::output::table;
use crate::tile::{Amount, Point, Tiled, sides};
use crate::units::{bytes, counted, grouped};

/// The length of the longest bar, in characters.
const BAR: u128 = 30;

impl Amount {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => grouped(*number),
            Self::Text(text) | Self::Formula { readable: text, .. } => text.clone(),
        }
    }
}

/// `asked` is the number of sizes that the user gave.
pub(super) fn render(kernel: &str, tiled: &Tiled, asked: usize) -> String {
    let sizes = tiled.sizes.iter().map(Amount::text).collect::<Vec<_>>().join(" x ");
    let manner = if tiled.double_buffer { "double-buffered tiles" } else { "tiles" };
    let blocks =
        tiled.blocks.map(|count| format!(" in {}", counted(count, "block"))).unwrap_or_default();
    let traffic = tiled
        .traffic
        .map(|count| format!(", and move {}", counted(count, "element")))
        .unwrap_or_default();
    let bursts =
        tiled.bursts.map(|count| format!(" in {}", counted(count, "burst"))).unwrap_or_default();
    let mut text = format!(
        "{kernel}: {manner} of {sizes} need {} bytes{blocks}{traffic}{bursts}\n",
        tiled.bytes.text()
    );
    text.extend(tiled.band.iter().map(|timing| format!("  {timing}\n")));
    if !tiled.parallel_dimensions.is_empty() {
        let (all, count) =
            (tiled.parallel_dimensions.len(), tiled.parallel_dimensions.iter().flatten().count());
        text += &format!(
            "Strips run at once in {count} of {}. Each thread needs those bytes.\n",
            counted(all as u128, "band")
        );
    }
    if asked > tiled.sizes.len() {
        text += &format!(
            "Only {} can be tiled, so the other sizes are not used.\n",
            counted(tiled.sizes.len() as u128, "dimension")
        );
    }
    if tiled.traffic.is_some() {
        let rows = tiled.buffers.iter().map(|buffer| {
            let windows = std::iter::once(&buffer.moduli).chain(&buffer.other_windows);
            vec![
                buffer.name.clone(),
                windows.map(|moduli| sides(moduli)).collect::<Vec<_>>().join(", "),
                buffer.cells.text(),
                buffer.loads.text(),
                buffer.stores.text(),
            ]
        });
        text += &format!(
            "\n{}",
            table(&["array", "buffer", "cells", "loads", "stores"], 2, rows.collect())
        );
    } else {
        text += "\nThe tile whose times start at o1, o2, ... transfers these sets.\n";
        for buffer in &tiled.buffers {
            text += &format!(
                "\n{}: {} cells\n  loads  {}\n  stores {}\n",
                buffer.name,
                buffer.cells.text(),
                buffer.loads.text(),
                buffer.stores.text()
            );
        }
    }
    text.extend(tiled.validity.as_ref().map(crate::cli::rewrite::validity_text));
    if tiled.trade_off.len() > 1 {
        text += &format!(
            "\nStorage against traffic, which the last size does not change:\n{}",
            trade_off(tiled)
        );
    }
    if tiled.complete == Some(false) {
        text += "\nThe search for sizes stopped early, so others may move less.\n";
    }
    if tiled.fits == Some(false) {
        text += if asked == 0 {
            "\nEven the smallest tiles are over the budget.\n"
        } else {
            "\nThese tiles are over the budget.\n"
        };
    }
    text
}

fn trade_off(tiled: &Tiled) -> String {
    let most = tiled.trade_off.iter().map(|point| point.traffic).max().unwrap_or(0).max(1);
    let row = |point: &Point| {
        let length = point.traffic.saturating_mul(BAR).div_ceil(most).min(BAR) as usize;
        vec![
            sides(&point.sizes),
            bytes(point.bytes),
            grouped(point.traffic),
            "#".repeat(length) + &".".repeat(BAR as usize - length),
        ]
    };
    table(&["sizes", "storage", "traffic", ""], 1, tiled.thinned_trade_off().map(row).collect())
}
