//! Generated C, full of the idioms that the front end rewrites, against real runs of it.
//!
//! Compiled with `-DTRACE`, each kernel prints its accesses. Replaying the model must make the same
//! ones, or, where data decides, cover them. `KERNELS` and `SEED` set a longer or another search.

mod program;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::process::Command;

use highwater_frontend::{Options, read};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Kernel, Span};
use highwater_replay::{Cursor, Site, Visitor};

/// A write or a read, the array's name, and the element.
type Access = (bool, String, i64);

const PLAIN: &str = "#define R(x) (x)\n#define W(x, v) ((x) = (v))\n";
const TRACED: &str = r#"
#include <stdio.h>
static unsigned memory[3][1 << 18];
static unsigned *note(char kind, unsigned *at) {
    long offset = at - memory[0];
    printf("%c %c %ld\n", kind, (int)('a' + (offset >> 18)), offset % (1 << 18) - (1 << 17));
    return at;
}
#define R(x) (*note('r', &(x)))
#define W(x, v) ({ unsigned value = (v); *note('w', &(x)) = value; })
#define RUN(kernel) puts("kernel"); kernel(memory[0] + (1 << 17), memory[1] + (1 << 17), memory[2] + (1 << 17))
static void fill(void) {
    for (unsigned at = 0; at < 3 << 18; at++) memory[at >> 18][at % (1 << 18)] = at * 2654435761u >> 9;
}
"#;

fn real_traces(kernels: &[String]) -> Vec<Vec<Access>> {
    let (mut text, mut main) = (format!("{TRACED}{}", program::HELPERS), String::new());
    for (index, body) in kernels.iter().enumerate() {
        writeln!(text, "void kernel{index}{body}").unwrap();
        writeln!(main, "RUN(kernel{index});").unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let (source, binary) = (directory.path().join("all.c"), directory.path().join("all"));
    std::fs::write(&source, format!("{text}int main(void) {{ fill(); {main} }}")).unwrap();
    assert!(
        Command::new("cc").arg("-w").arg(source).arg("-o").arg(&binary).status().unwrap().success()
    );
    let output = Command::new(binary).output().unwrap();
    assert!(output.status.success());
    let access =
        |line: &str| (line.starts_with('w'), line[2..3].to_owned(), line[4..].parse().unwrap());
    let runs = String::from_utf8(output.stdout).unwrap();
    runs.split("kernel\n").skip(1).map(|run| run.lines().map(access).collect()).collect()
}

struct Recorder<'k> {
    kernel: &'k Kernel,
    accesses: Vec<Access>,
    has_doubt: bool,
}

impl Visitor for Recorder<'_> {
    fn access(&mut self, site: &Site, address: i64, _: &Cursor<'_>) {
        let variable = &self.kernel[site.variable];
        if variable.visible_after {
            self.accesses.push((site.kind == AccessKind::Write, variable.name.clone(), address));
            self.has_doubt |= site.in_doubt;
        }
    }

    fn end_operation(&mut self, _: Span, _: &Cursor<'_>) {}
}

/// Each write after the set of reads before it, since C leaves the order of operands open.
fn writes_and_reads(trace: &[Access]) -> Vec<BTreeSet<&Access>> {
    trace.split_inclusive(|access| access.0).map(BTreeSet::from_iter).collect()
}

fn peak(trace: &[Access], array: &str) -> u128 {
    let own = || trace.iter().filter(|access| access.1 == array);
    let mut live: BTreeSet<_> = own().filter(|access| access.0).map(|access| access.2).collect();
    let mut peak = live.len();
    for &(is_write, _, element) in own().rev() {
        let _ = if is_write { live.remove(&element) } else { live.insert(element) };
        peak = peak.max(live.len());
    }
    peak as u128
}

fn compare(kernel: &Kernel, real: &[Access]) -> Result<(), String> {
    let mut recorder = Recorder { kernel, accesses: Vec::new(), has_doubt: false };
    highwater_replay::run(kernel, &mut recorder).map_err(|refusal| refusal.to_string())?;
    if !recorder.has_doubt && writes_and_reads(&recorder.accesses) != writes_and_reads(real) {
        return Err("the accesses differ".to_owned());
    }
    let storage = highwater_replay::analyze(kernel).map_err(|refusal| refusal.to_string())?;
    let figures: HashMap<_, _> =
        kernel.variables.iter().map(|own| own.name.as_str()).zip(&storage.variables).collect();
    for array in ["a", "b", "c"] {
        let (said, is_exact) =
            figures.get(array).map_or((0, true), |own| (own.peak, own.precision.is_exact()));
        let real = peak(real, array);
        if real > said || is_exact && real != said {
            return Err(format!("`{array}` peaks at {real}, and the model says {said}"));
        }
    }
    Ok(())
}

#[test]
fn models_make_the_accesses_of_real_runs() {
    let setting =
        |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, count) = (setting("SEED", 0), setting("KERNELS", 150));
    let kernels: Vec<_> = (first..first + count).map(program::generate).collect();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("kernel.c");
    let mut options = Options::default();
    options.function = Some("kernel".to_owned());

    let mut faults = Vec::new();
    for ((body, real), seed) in kernels.iter().zip(real_traces(&kernels)).zip(first..) {
        std::fs::write(&path, format!("{PLAIN}{}void kernel{body}", program::HELPERS)).unwrap();
        let outcome = read(&path, &options).map_err(|error| error.to_string());
        if let Err(fault) = outcome.and_then(|parsed| compare(&parsed.kernel, &real)) {
            eprintln!("seed {seed}: {fault}");
            faults.push(body);
        }
    }
    let shortest = faults.iter().min_by_key(|body| body.len());
    assert!(shortest.is_none(), "the shortest is\nvoid kernel{}", shortest.unwrap());
}
