use highwater_model::skeleton::AccessKind;
use highwater_model::{Kernel, VariableId};
use highwater_replay::{Cursor, Site, Visitor};
use highwater_testkit::{Scrutiny, Source};
use highwater_transform::{Exploration, Limits, Step, Stop, explore, owned_bytes};

use crate::{apply, contracted, fixture, from_text, peak};

fn explored(source: &Source) -> Exploration {
    let found = explore(&source.kernel, Limits::default(), &mut |_, _| {}).unwrap();
    let steps: Vec<_> = found.steps.iter().map(Step::to_string).collect();
    assert_eq!(apply(&source.kernel, &steps.join("; ")).unwrap(), found.kernel);
    assert!(found.owned_bytes <= owned_bytes(&source.kernel).unwrap());
    source.compare(&contracted(&found.kernel), Scrutiny::Full).unwrap();
    found
}

/// The addresses at which `name` is read, and those at which it is written.
fn transfers(kernel: &Kernel, name: &str) -> [Vec<i64>; 2] {
    struct Log(VariableId, [Vec<i64>; 2]);
    impl Visitor for Log {
        fn access(&mut self, site: &Site, address: i64, _: &Cursor<'_>) {
            self.1[usize::from(site.kind == AccessKind::Write)]
                .extend((site.variable == self.0).then_some(address));
        }
    }
    let mut log = Log(
        kernel.each_variable().find(|(_, own)| own.name == name).unwrap().0,
        Default::default(),
    );
    highwater_replay::run(kernel, &mut log).unwrap();
    log.1
}

#[test]
fn the_papers_examples_shrink() {
    assert_eq!(peak(&explored(&fixture("papers/band_separate", &[])).kernel, "A"), 1);
    assert!(explored(&fixture("papers/smoothing_chain", &[])).owned_bytes <= 8 * 9 * 32);
    assert!(
        explored(&fixture("papers/gaussian_blur", &["-D", "N=40", "-D", "M=30"])).owned_bytes
            <= 8 * 16
    );
}

#[test]
fn a_pipeline_gets_line_buffers_and_streams_in_order() {
    let found = explored(&fixture(
        "papers/edge_pipeline",
        &["-D", "W=40", "-D", "H=12", "--stream", "in,out"],
    ));
    assert!(found.owned_bytes <= 6 * 40 + 16, "{}", found.owned_bytes);
    let emitted = contracted(&found.kernel);
    assert_eq!(transfers(&emitted, "in"), [(0..40 * 12).collect(), Vec::new()]);
    let [reads, writes] = transfers(&emitted, "out");
    assert!(reads.is_empty() && writes.len() == 36 * 8 && writes.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_stream_that_is_updated_in_place_moves_each_element_once() {
    let text = "void f(int *x) { for (int i = 1; i < 20; i++) for (int k = 0; k < 3; k++) if (x[i - 1] > 50) x[i] += k; }";
    let source = Source::from_text(text, &["--stream", "x"]).unwrap();
    let emitted = contracted(&source.kernel);
    source.compare(&emitted, Scrutiny::Full).unwrap();
    assert_eq!(transfers(&emitted, "x"), [(0..20).collect::<Vec<_>>(), (1..20).collect()]);
    assert_eq!(owned_bytes(&source.kernel), Ok(8));
}

#[test]
fn a_reused_buffer_is_renamed_and_a_transposed_reader_is_turned() {
    let found = explored(&from_text(
        "static void blur(const float a[64], float b[64]) { for (int i = 0; i < 64; i++) b[i] = a[i] + a[i > 0 ? i - 1 : 0]; }
         void f(const float in[64], float out[64]) { float p[64], q[64]; blur(in, p); blur(p, q); blur(q, p); blur(p, q); blur(q, out); }",
    ));
    assert!(found.owned_bytes <= 4 * 8, "{:?}", found.steps);

    let found = explored(&from_text(
        "void f(int a[20][30], int b[30][20]) { int t[20][30];
           for (int i = 0; i < 20; i++) for (int j = 0; j < 30; j++) t[i][j] = a[i][j] + 1;
           for (int j = 0; j < 30; j++) for (int i = 0; i < 20; i++) b[j][i] = t[i][j]; }",
    ));
    assert_eq!(found.owned_bytes, 4);
}

#[test]
fn stages_of_different_rates_are_fused_in_step() {
    let found = explored(&from_text(
        "void f(const short in[400], short out[400]) { short a[400], b[100];
           for (int i = 0; i < 400; i++) a[i] = in[i] / 2;
           for (int i = 0; i < 100; i++) b[i] = a[4 * i] + a[4 * i + 3];
           for (int i = 0; i < 200; i++) out[i] = b[i / 2]; }",
    ));
    assert!(found.owned_bytes <= 2 * 5, "{:?}", found.steps);
}

#[test]
fn a_search_says_why_it_ends() {
    let stop = |source: &Source, candidates: usize| {
        let mut limits = Limits::default();
        limits.candidates = candidates;
        explore(&source.kernel, limits, &mut |_, _| {}).unwrap()
    };
    assert_eq!(stop(&fixture("papers/matmul", &[]), 9).stop, Stop::NothingToSave);
    assert_eq!(stop(&fixture("papers/smoothing_chain", &[]), 1).stop, Stop::WorkLimit);
    let stuck = stop(&fixture("papers/wavefront", &["-D", "N=6"]), 600);
    assert!(
        stuck.stop == Stop::NoBetterStep
            && stuck.obstacles.iter().any(|own| own.message.contains("dependence on `A`"))
    );
}
