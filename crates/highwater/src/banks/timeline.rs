//! The banks' modes over time, as SVG.

use highwater_banks::{Memory, Observer, Plan, Simulation, Timeline};
use highwater_model::{Cause, Refusal, Span};
use maud::{Markup, html};

use crate::plot::printable;
use crate::units::grouped;

const MAX_BANKS: u32 = 256;
const COLUMNS: u16 = 400;
const MARGIN: f64 = 64.0;
const WIDTH: f64 = 800.0;
const ROW: f64 = 20.0;

/// From the active mode to deeper ones.
const COLOURS: [&str; 6] = ["#d55e00", "#f0c050", "#d5e4f0", "#56b4e9", "#009e73", "#cc79a7"];

pub(super) fn draw(
    name: &str,
    memory: &Memory,
    plan: &Plan,
    observer: Observer<'_>,
) -> Result<String, Refusal> {
    if memory.banks > MAX_BANKS {
        let message = format!("a timeline shows at most {MAX_BANKS} banks");
        return Err(Refusal::new(Cause::Limit, message, Span::default()));
    }
    let mut drawing = Drawing { shapes: Vec::new(), top: 0.0 };
    let [before, after] = plan.timelines(COLUMNS, observer)?;
    drawing.panel(&format!("{name} as written"), &plan.before, &before);
    drawing.panel("after", &plan.after, &after);
    for (index, mode) in memory.modes.iter().enumerate() {
        drawing.top += ROW;
        drawing.rectangle([MARGIN, drawing.top, ROW, ROW - 4.0], index);
        drawing.text(MARGIN + ROW + 6.0, &mode.name);
    }
    let (width, height) = (WIDTH + MARGIN + ROW, drawing.top + 2.0 * ROW);
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
            viewBox={ "0 0 " (width) " " (height) }
            font-family="sans-serif" font-size="12" shape-rendering="crispEdges" {
            rect width="100%" height="100%" fill="white" {}
            @for shape in &drawing.shapes { (shape) }
        }
    };
    Ok(picture.into_string() + "\n")
}

struct Drawing {
    shapes: Vec<Markup>,
    /// The upper edge of the current row.
    top: f64,
}

impl Drawing {
    fn panel(&mut self, title: &str, run: &Simulation, timeline: &Timeline) {
        self.top += ROW;
        let (cycles, energy) = (grouped(run.cycles.into()), grouped(run.energy_nj.round() as u128));
        self.text(MARGIN, &format!("{title}: {energy} nJ in {cycles} cycles, from left to right"));
        for (bank, _) in run.banks.iter().enumerate().filter(|(_, bank)| bank.accesses > 0) {
            self.top += ROW;
            self.text(6.0, &format!("bank {bank}"));
            self.row(&timeline.row(bank));
        }
        self.top += ROW / 2.0;
    }

    /// Each column stacks its modes by their shares. Equal neighbours are drawn as one.
    fn row(&mut self, columns: &[Vec<u64>]) {
        let edges = |cycles: &Vec<u64>| -> Vec<f64> {
            let all = cycles.iter().sum::<u64>() as f64;
            let sums = (0..=cycles.len()).map(|end| cycles[..end].iter().sum::<u64>() as f64);
            sums.map(|sum| (sum / all * (ROW - 2.0)).ceil()).collect()
        };
        let (step, mut left) = (WIDTH / columns.len() as f64, MARGIN);
        for alike in columns.iter().map(edges).collect::<Vec<_>>().chunk_by(|a, b| a == b) {
            let width = step * alike.len() as f64;
            for (mode, edges) in
                alike[0].windows(2).enumerate().filter(|(_, edges)| edges[0] < edges[1])
            {
                self.rectangle(
                    [left, self.top + ROW - 2.0 - edges[1], width, edges[1] - edges[0]],
                    mode,
                );
            }
            left += width;
        }
    }

    fn rectangle(&mut self, [x, y, width, height]: [f64; 4], mode: usize) {
        let fill = COLOURS[mode % COLOURS.len()];
        let [x, width] = [x, width].map(|length| format!("{length:.1}"));
        self.shapes.push(html! { rect x=(x) y=(y) width=(width) height=(height) fill=(fill) {} });
    }

    fn text(&mut self, x: f64, text: &str) {
        self.shapes.push(html! { text x=(x) y=(self.top + 13.0) { (printable(text)) } });
    }
}
