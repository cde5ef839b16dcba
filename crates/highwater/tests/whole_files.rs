//! Generated C files through the rewriting commands, with gcc as the judge.

use std::path::Path;

use highwater_testkit::files::{Rewriter, Trial, Verdict, WholeFile};
use rayon::prelude::*;

const FILES: u64 = 240;

/// Each file takes one command, in turn. `cargo xtask files` gives each all six.
#[test]
fn no_rewrite_is_wrong_and_few_are_refused() {
    let trial = Trial::new(Path::new(env!("CARGO_BIN_EXE_highwater"))).unwrap();
    let judge = |seed: u64| {
        let rewriter = Rewriter::ALL[seed as usize % Rewriter::ALL.len()];
        (seed, trial.run(&WholeFile::new(seed), &[rewriter]).unwrap().remove(0))
    };
    let verdicts: Vec<_> = (0..FILES).into_par_iter().map(judge).collect();
    let those = |is_wanted: fn(&Verdict) -> bool| -> Vec<_> {
        verdicts.iter().filter(|(_, verdict)| is_wanted(verdict)).collect()
    };
    let wrong = those(|verdict| matches!(verdict, Verdict::Wrong(_)));
    assert!(wrong.is_empty(), "{wrong:#?}");
    let refused = those(|verdict| matches!(verdict, Verdict::Refused(_)));
    assert!(10 * refused.len() < verdicts.len(), "{refused:#?}");
    assert!(2 * those(|verdict| matches!(verdict, Verdict::Agrees)).len() > verdicts.len());
}
