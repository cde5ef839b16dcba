//! Generated graphs of stages, with odd sizes, keep their outputs under a schedule of rows.

use std::process::{Command, Output};

use fastrand::Rng;
use rayon::prelude::*;

/// An array, with its height and width.
type Image = (String, usize, usize);

/// A random stage that reads `images` and writes `new`: its body, and the size of `new`.
fn stage(random: &mut Rng, images: &[Image], new: &str) -> (String, usize, usize) {
    let recent = images.len().saturating_sub(2)..images.len();
    let (a, h, w) = images[random.usize(recent)].clone();
    let (b, other_h, other_w) = &images[random.usize(..images.len())];
    let (up, down) = (random.usize(..3), random.usize(..3));
    let nest = |h: usize, w: usize, body: String| {
        format!(
            "  for (int y = 0; y < {h}; y++)\n    for (int x = 0; x < {w}; x++)\n      {body}\n"
        )
    };
    let plain = |h, w, value: String| (nest(h, w, format!("{new}[y][x] = {value};")), h, w);
    let then = |first: (String, usize, usize), more: String| (first.0 + &more, first.1, first.2);
    match random.usize(..11) {
        0 => plain(
            h,
            w,
            format!(
                "{a}[clamp(y - {up}, {h})][x] + 3 * {a}[clamp(y + {down}, {h})][clamp(x + 1, {w})]"
            ),
        ),
        1 => plain(
            h,
            w,
            format!(
                "(y >= {up} ? {a}[y - {up}][x] : 7) ^ (y + {down} < {h} ? {a}[y + {down}][x] : 9)"
            ),
        ),
        2 if h > 6 => plain(h - up - 2, w, format!("{a}[y][x] - {a}[y + {up} + 2][{w} - 1 - x]")),
        3 if h > 6 => plain(h / 2, w, format!("{a}[2 * y][x] + 5 * {a}[2 * y + 1][x]")),
        4 if h < 30 => plain(2 * h - 1, w, format!("{a}[y / 2][x] + {a}[(y + 1) / 2][x] + y")),
        5 => plain(h.min(*other_h), w.min(*other_w), format!("{a}[y][x] * 3 + {b}[y][x]")),
        6 => then(
            plain(h, w, format!("{a}[y][x] + 1")),
            nest(h, w, format!("{new}[y][x] += y > {up} ? {new}[y - 1 - {up}][x] : 2;")),
        ),
        7 => then(
            plain(h + 2, w, "x".into()),
            nest(
                h,
                w,
                format!("for (int k = 0; k < 3; k++) {new}[y + k][x] += {a}[y][x] * (k + 1);"),
            ),
        ),
        8 => {
            let sum = format!("for (int k = 0; k < {h}; k++) sum = sum * 3 + {a}[k][x];");
            (nest(1, w, format!("{{ unsigned sum = 0; {sum} {new}[y][x] = sum; }}")), 1, w)
        }
        9 => plain(h, w, format!("{a}[{h} - 1 - y][x] + {a}[clamp({h} - 2 - y, {h})][x]")),
        _ => plain(h, w, format!("{a}[y][x] > 99 ? {a}[y][x] - y : x")),
    }
}

fn kernel(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let (h, w) = (2 * random.usize(4..14) + 1, 2 * random.usize(1..7) + 1);
    let mut images = vec![("in".to_owned(), h, w)];
    let (mut declarations, mut body) = (String::new(), String::new());
    for position in 0..random.usize(2..9) {
        let name = format!("t{position}");
        let (text, h, w) = stage(&mut random, &images, &name);
        let ty = ["unsigned char", "unsigned short", "unsigned"][random.usize(..3)];
        declarations += &format!("  static {ty} {name}[{h}][{w}];\n");
        body += &text;
        images.push((name, h, w));
    }
    let (last, out_h, out_w) = images.last().unwrap();
    format!(
        "static int clamp(int v, int n) {{ return v < 0 ? 0 : v >= n ? n - 1 : v; }}
void k(const unsigned char in[{h}][{w}], unsigned out[{out_h}][{out_w}]) {{
{declarations}{body}  for (int y = 0; y < {out_h}; y++)
    for (int x = 0; x < {out_w}; x++) out[y][x] = {last}[y][x];
}}\n"
    )
}

/// Whether the graph of `seed` got a group of several stages.
fn check(seed: u64) -> bool {
    let (scratch, source) = (tempfile::tempdir().unwrap(), kernel(seed));
    std::fs::write(scratch.path().join("old.c"), &source).unwrap();
    let run = |words: &str| -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_highwater"));
        let output = command.args(words.split(' ')).current_dir(&scratch).output().unwrap();
        assert!(output.status.success(), "seed {seed}, {words}: {output:?}\n{source}");
        output
    };
    let goal = if seed.is_multiple_of(4) { "--contract --work 8" } else { "--target cpu" };
    let output = run(&format!("explore old.c -o new.c --function k --format json {goal}"));
    run("compare old.c new.c --function k --trials 2 --cc-flag -fsanitize=address,undefined");
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    result["groups"].as_array().into_iter().flatten().any(|group| group["stages"][1].is_string())
}

/// `HIGHWATER_GRAPHS` asks for a longer run.
#[test]
fn schedules_of_rows_keep_the_outputs() {
    let count = std::env::var("HIGHWATER_GRAPHS").map_or(24, |count| count.parse().unwrap());
    let fused = (0..count).into_par_iter().filter(|&seed| check(seed)).count() as u64;
    assert!(2 * fused > count, "{fused} of {count} are fused");
}
