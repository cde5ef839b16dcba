//! Whole C files, each with its own `main`, and a judge of their rewrites that knows no model.

mod arrays;
mod dice;
mod draft;
mod judge;
mod nests;
mod region;
mod stages;
mod trial;
mod values;

use std::collections::BTreeSet;

use dice::Dice;
use draft::{Dialect, Draft, Threads};
pub use trial::{Finding, Rewriter, Trial, Verdict};

/// A valid program that prints a digest of all that its kernel `k` leaves behind.
#[derive(Clone, Debug)]
pub struct WholeFile {
    /// What it was generated from.
    pub seed: u64,
    /// The source.
    pub text: String,
    /// The names of the choices in which it differs from the plainest file.
    pub choices: Vec<String>,
    /// The flags that tell `highwater` its kernel.
    pub flags: Vec<String>,
    /// The flags that tell the compiler its dialect.
    dialect: &'static [&'static str],
    /// Other values for its macros, if it lets the compiler's command line set any.
    overrides: Vec<String>,
    rank: usize,
    muted: BTreeSet<String>,
}

impl WholeFile {
    /// The file that `seed` stands for.
    pub fn new(seed: u64) -> Self {
        Self::muting(seed, BTreeSet::new())
    }

    fn muting(seed: u64, muted: BTreeSet<String>) -> Self {
        let mut draft = Draft::new(Dice::new(seed, muted.clone()));
        let output = draft.signature();
        let stages = draft.stages(&output);
        let body = draft.surround(stages, &output);
        if draft.threads == Threads::Orphaned {
            draft.results.clear();
        }
        let text = draft.text(body, output.element);
        let Draft { dice, mut flags, temporaries, mut overrides, .. } = draft;
        if !temporaries.is_empty() {
            flags.extend(["--temp".into(), temporaries.join(",")]);
        }
        overrides.dedup();
        let dialect: &[&str] = match draft.dialect {
            Dialect::Gnu => &[],
            Dialect::C89 => &["-std=c89", "-pedantic-errors"],
            Dialect::C99 => &["-std=c99", "-pedantic-errors"],
            Dialect::Cpp => &["-xc++", "-fno-exceptions"],
        };
        Self {
            seed,
            text,
            choices: dice.made,
            flags,
            dialect,
            overrides,
            rank: draft.extents.len(),
            muted,
        }
    }

    /// A plainer file for which `still_fails` holds.
    pub fn shrink(&self, still_fails: impl Fn(&Self) -> bool) -> Self {
        let mut best = self.clone();
        let mut groups = vec![self.choices.clone()];
        while let Some(mut group) = groups.pop() {
            group.retain(|choice| best.choices.contains(choice));
            let plainer =
                Self::muting(self.seed, best.muted.iter().chain(&group).cloned().collect());
            let is_same = (&plainer.text, &plainer.flags, plainer.dialect)
                == (&best.text, &best.flags, best.dialect);
            if is_same || still_fails(&plainer) {
                best = plainer;
            } else if group.len() > 1 {
                groups.push(group.split_off(group.len() / 2));
                groups.push(group);
            }
        }
        best
    }
}
