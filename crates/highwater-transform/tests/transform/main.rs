//! Transformations, against replay and against the compiled original.

mod explore;
mod generated;
mod notation;
mod parallel;
mod steps;

use highwater_model::Kernel;
use highwater_testkit::{Source, fixtures};
use highwater_transform::{Step, transform};

const NO_FLAGS: [&str; 0] = [];

fn fixture(name: &str, flags: &[&str]) -> Source {
    Source::read(&fixtures::path(&format!("{name}.c")), flags).unwrap()
}

fn from_text(text: &str) -> Source {
    Source::from_text(text, &NO_FLAGS).unwrap()
}

fn apply(kernel: &Kernel, steps: &str) -> Result<Kernel, String> {
    Step::parse_all(steps)
        .and_then(|steps| transform(kernel, &steps))
        .map_err(|refusal| refusal.to_string())
}

fn peak(kernel: &Kernel, name: &str) -> u128 {
    let position = kernel.variables.iter().position(|own| own.name == name).unwrap();
    highwater_replay::analyze(kernel).unwrap().variables[position].peak
}

fn contracted(kernel: &Kernel) -> Kernel {
    let buffered = highwater_transform::buffer_streams(kernel).unwrap();
    highwater_mapping::Plan::new(&buffered, &Default::default()).unwrap().apply(&buffered).unwrap()
}
