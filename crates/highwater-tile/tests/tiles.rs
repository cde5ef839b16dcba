//! Buffer sizes against the table of Darte and Isoard, and emitted C against the original.

use highwater_model::{Expr, Kernel};
use highwater_polyhedral::Context;
use highwater_testkit::{Family, Scrutiny, Source, fixtures, generate, irregular_kernel};
use highwater_tile::{Budget, Options, SymbolicTiling, Tiler};
use rayon::prelude::*;

const JACOBI_1D: &str = "{ S1[t,i] -> [t,2t+i,0]; S2[t,i] -> [t,2t+i+1,1] }";
const JACOBI_2D: &str = "{ S1[t,i,j] -> [t,2t+i,2t+j,0]; S2[t,i,j] -> [t,2t+i+1,2t+j+1,1] }";
const SEIDEL: &str = "{ S1[t,i,j] -> [t,t+i,2t+i+j] }";

fn fixture(name: &str, flags: &[&str]) -> Source {
    Source::read(&fixtures::path(&format!("{name}.c")), flags).unwrap()
}

fn tiler<'c>(
    context: &'c Context,
    kernel: &Kernel,
    schedule: Option<&str>,
    dimensions: usize,
    double_buffer: bool,
) -> Tiler<'c> {
    let mut options = Options::default();
    (options.schedule, options.dimensions, options.double_buffer) =
        (schedule.map(String::from), Some(dimensions), double_buffer);
    Tiler::new(context, kernel, &options).unwrap()
}

fn names() -> Vec<String> {
    ["s1", "s2", "s3"].map(String::from).into()
}

fn value(tiling: &SymbolicTiling, formula: &Expr, sizes: [i128; 3]) -> i128 {
    let mut kernel = tiling.kernel.clone();
    tiling.sizes.iter().zip(sizes).for_each(|(&size, value)| kernel[size].value = Some(value));
    formula.constant(&kernel).unwrap()
}

fn totals(tiler: &Tiler<'_>, sizes: &[i128]) -> [u128; 2] {
    let buffers = tiler.tiling(sizes).unwrap().buffers;
    [
        buffers.iter().map(|buffer| buffer.loads).sum(),
        buffers.iter().map(|buffer| buffer.stores).sum(),
    ]
}

#[test]
fn the_product_has_the_published_buffers_and_traffic() {
    let (source, context) = (fixture("papers/matmul", &[]), Context::new().unwrap());
    for (double_buffer, expected) in [
        (false, ["s1 * s3", "s3 * s2", "s1 * s2"]),
        (true, ["s1 * (2 * s3)", "2 * s3 * s2", "s1 * s2"]),
    ] {
        let tiling =
            tiler(&context, &source.kernel, None, 3, double_buffer).symbolic(&names()).unwrap();
        assert_eq!(
            tiling
                .buffers
                .iter()
                .map(|buffer| highwater_emit::expression(&tiling.kernel, &buffer.cells))
                .collect::<Vec<_>>(),
            expected
        );
    }
    let buffers =
        tiler(&context, &source.kernel, None, 3, false).tiling(&[16, 8, 4]).unwrap().buffers;
    assert_eq!(
        buffers.iter().map(|buffer| (buffer.loads, buffer.stores)).collect::<Vec<_>>(),
        [(130_000, 0), (70_000, 0), (10_000, 10_000)]
    );
}

#[test]
fn stencils_meet_the_published_table() {
    type Table = fn([i128; 3], i128) -> Vec<i128>;
    let cases: [(&str, &str, usize, Table); 3] = [
        ("papers/jacobi_1d", JACOBI_1D, 2, |[a, b, _], k| vec![2 * a + k * b, 2 * a + k * b - k]),
        ("parallel/relaxation", SEIDEL, 3, |[a, b, c], k| {
            vec![(a + b + 1) * ((2 * a + 2).min(a + b).min(2 * b + 2) + k * c)]
        }),
        ("tiles/jacobi_2d", JACOBI_2D, 3, |[a, b, c], k| {
            let row = (2 * a).min(b + 1) + k * c;
            vec![(2 * a + b) * row, (2 * a + b - 1) * (row - k)]
        }),
    ];
    cases.into_par_iter().flat_map(|case| [(case, 1), (case, 2)]).for_each(
        |((name, schedule, dimensions, table), copies)| {
            let (source, context) = (fixture(name, &[]), Context::new().unwrap());
            let tiler = tiler(&context, &source.kernel, Some(schedule), dimensions, copies == 2);
            let tiling = tiler.symbolic(&names()).unwrap();
            for sizes in [[2, 3, 4], [5, 2, 3], [3, 9, 2], [12, 30, 7]] {
                let exact = tiler.tiling(&sizes).unwrap().buffers;
                for ((buffer, exact), limit) in
                    tiling.buffers.iter().zip(exact).zip(table(sizes, copies))
                {
                    let cells = value(&tiling, &buffer.cells, sizes);
                    assert!(
                        exact.cells as i128 <= cells && cells <= limit,
                        "{name} x{copies} at {sizes:?}: {} <= {cells} <= {limit}",
                        exact.cells
                    );
                }
            }
        },
    );
}

#[test]
fn a_budget_gets_the_least_traffic() {
    let (source, context) = (fixture("papers/matmul", &[]), Context::new().unwrap());
    let tiler = tiler(&context, &source.kernel, None, 3, false);
    let choice = tiler.choose(Budget::Bytes(4096)).unwrap();
    assert!(choice.fits && choice.best.bytes <= 4096);
    assert_eq!(choice.best.traffic(), 120_000);
    assert!(choice.trade_off.is_sorted_by(|smaller, larger| smaller.traffic() > larger.traffic()));
    assert!(!tiler.choose(Budget::Bytes(23)).unwrap().fits);

    let blocks = Budget::Blocks { count: 6, width: 36, depth: 16 };
    assert!(tiler.choose(blocks).unwrap().best.buffers.iter().all(|buffer| buffer.cells <= 16));
}

#[test]
fn a_tiling_that_breaks_a_dependence_is_refused_and_a_found_band_is_skewed() {
    let (source, context) = (fixture("pitfalls/tile_antidependence", &[]), Context::new().unwrap());
    let mut options = Options::default();
    (options.schedule, options.dimensions) =
        (Some("{ S1[i,j] -> [i,j,0]; S2[i,j] -> [i,j,1] }".into()), Some(2));
    let refusal = Tiler::new(&context, &source.kernel, &options).err().unwrap().to_string();
    assert!(refusal.contains("anti dependence on `io`"), "{refusal}");

    let tiler = tiler(&context, &source.kernel, None, 2, false);
    assert_eq!(tiler.dimensions(), 2);
    source.compare(&tiler.rewrite(&[4, 3]).unwrap(), Scrutiny::Full).unwrap();
}

#[test]
fn the_transfers_that_are_made_equal_the_totals() {
    let small = ["-D", "N=13", "-D", "STEPS=5"];
    let cases = [
        ("papers/matmul", None, 3),
        ("papers/jacobi_1d", Some(JACOBI_1D), 2),
        ("parallel/relaxation", None, 3),
        ("pitfalls/descending_stride", None, 1),
    ];
    cases.into_par_iter().flat_map(|case| [(case, false), (case, true)]).for_each(
        |((name, schedule, dimensions), double_buffer)| {
            let (source, context) = (fixture(name, &small), Context::new().unwrap());
            let tiler = tiler(&context, &source.kernel, schedule, dimensions, double_buffer);
            source
                .check_transfers(
                    &tiler.rewrite(&[3, 5, 2]).unwrap(),
                    &[],
                    totals(&tiler, &[3, 5, 2]),
                )
                .unwrap();
            let with_macros =
                tiler.rewrite_symbolically(&tiler.symbolic(&names()).unwrap()).unwrap();
            source
                .check_transfers(
                    &with_macros,
                    &["-Ds1=4", "-Ds2=1", "-Ds3=7"],
                    totals(&tiler, &[4, 1, 7]),
                )
                .unwrap();
        },
    );
}

#[test]
fn flat_arrays_accumulators_and_distant_references_get_buffers_of_one_tile() {
    let cases: [(&str, &str, usize, &[u128]); 5] = [
        ("flat_tile", "PLAIN", 3, &[6, 10, 15]),
        ("accumulator", "COPIED", 3, &[6, 10, 15]),
        ("accumulator", "SCALED", 3, &[6, 10, 15, 15]),
        ("shortest_paths", "PLAIN", 2, &[3 + 5 + 15]),
        ("elimination", "PLAIN", 3, &[15 + 6 + 10]),
    ];
    cases.into_par_iter().for_each(|(name, variant, dimensions, cells)| {
        let source = fixture(&format!("tiles/{name}"), &["-D", "N=13", "-D", variant]);
        let context = Context::new().unwrap();
        let plain = tiler(&context, &source.kernel, None, dimensions, false);
        let buffers = plain.tiling(&[3, 5, 2]).unwrap().buffers;
        assert_eq!(Vec::from_iter(buffers.iter().map(|buffer| buffer.cells)), cells, "{name}");
        assert_eq!(plain.dimensions(), dimensions);
        let tiled = plain.rewrite(&[3, 5, 2]).unwrap();
        source.check_transfers(&tiled, &[], totals(&plain, &[3, 5, 2])).unwrap();

        let double = tiler(&context, &source.kernel, None, dimensions, true);
        let square = double.symbolic(&["b", "b", "b"].map(|name| format!("{name}_size"))).unwrap();
        let tiled = double.rewrite_symbolically(&square).unwrap();
        source.check_transfers(&tiled, &["-Db_size=4"], totals(&double, &[4, 4, 4])).unwrap();
    });
}

#[test]
fn a_sum_stays_out_of_an_array_that_it_reads_or_that_is_narrower() {
    for (ty, term) in [("unsigned", "c[k][j]"), ("unsigned char", "a[k][j]")] {
        let text = format!(
            "void f(const unsigned a[9][9], {ty} c[9][9]) {{
               for (int j = 0; j < 9; j++) {{
                 unsigned s = 1;
                 for (int k = 0; k < 9; k++) s = s / 3 + {term};
                 c[4][j] = s; }} }}"
        );
        let (source, context) =
            (Source::from_text(&text, &["-D", "X"]).unwrap(), Context::new().unwrap());
        let mut options = Options::default();
        options.only_sizes = Some(vec![4, 2, 8]);
        let tiler = Tiler::new(&context, &source.kernel, &options).unwrap();
        assert_eq!(tiler.dimensions(), 2);
        source.compare(&tiler.rewrite(&[4, 2]).unwrap(), Scrutiny::Outputs).unwrap();
    }
}

#[test]
fn gaps_and_writes_that_may_not_happen_keep_their_values() {
    let text = "typedef struct { short a, b; } pair;
        void f(const int in[40], int out[80], pair p[40]) {
          for (int i = 0; i < 40; i++) { int t = in[i]; if (t > 60) out[2 * i] = t; p[i].b = t; } }";
    let (source, context) =
        (Source::from_text(text, &["-D", "X"]).unwrap(), Context::new().unwrap());
    let tiler = tiler(&context, &source.kernel, None, 1, true);
    assert_eq!(totals(&tiler, &[7]), [80, 80]);
    source.check_transfers(&tiler.rewrite(&[7]).unwrap(), &[], [80, 80]).unwrap();
}

#[test]
fn generated_kernels_compute_the_same() {
    (0..10).into_par_iter().for_each(|seed| {
        let (mut source, context) = (
            Source::from_sample(&generate(Family::Affine, seed)).unwrap(),
            Context::new().unwrap(),
        );
        source.kernel.variables.iter_mut().for_each(|variable| variable.streamed = false);
        let tiler = tiler(&context, &source.kernel, None, 2, seed % 2 == 1);
        source
            .check_transfers(&tiler.rewrite(&[3, 4]).unwrap(), &[], totals(&tiler, &[3, 4]))
            .unwrap();
    });
}

#[test]
fn tangled_transfers_come_from_tables() {
    (0..std::env::var("HIGHWATER_SEEDS").map_or(6, |count| count.parse().unwrap()))
        .into_par_iter()
        .for_each(|seed| {
            let source = Source::from_text(&irregular_kernel(seed), &[""; 0]).unwrap();
            let context = Context::new().unwrap();
            let tiler = tiler(&context, &source.kernel, None, 2, seed % 2 == 1);
            let tiled = tiler.rewrite(&[4, 3]).unwrap();
            assert!(
                seed > 5 || tiled.variables.iter().any(|variable| variable.constant),
                "seed {seed}"
            );
            let checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
            source.check_transfers(&tiled, &checks, totals(&tiler, &[4, 3])).unwrap();
        });
}
