//! The judge of whole files, on rewriters whose faults are known.

use std::os::unix::fs::PermissionsExt;

use highwater_testkit::files::{Rewriter, Trial, Verdict, WholeFile};

/// In one test, since a script cannot be run while another thread forks with it open.
#[test]
fn a_copy_passes_and_each_kind_of_fault_is_found() {
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("rewriter");
    let write = |text: &str| std::fs::write(&script, format!("#!/bin/sh\n{text}\n")).unwrap();
    write("(cat old.c; echo) > new.c");
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    let trial = Trial::new(&script).unwrap();
    let verdict = |file: &WholeFile| trial.run(file, &[Rewriter::Contract]).unwrap().remove(0);
    for seed in 0..10 {
        let verdict = verdict(&WholeFile::new(seed));
        assert!(matches!(verdict, Verdict::Agrees), "{seed}: {verdict:?}");
    }

    let plainest = WholeFile::new(0).shrink(|_| true);
    assert!(plainest.choices.is_empty() && plainest.text.contains("out[i] = in[i];"));
    let storing = |text: &str| format!("sed 's/out.i. = in.i.;/{text}/' old.c > new.c");
    for (text, kind) in [
        (storing("out[i] = in[i] > 0 ? in[i] : 0;"), "it computes something else"),
        (storing("out[i] = in[i] + ((char)200 > 0);"), "at -O2 with unsigned char"),
        (storing("out[i] = in[i]; out[i + 1] = 0;"), "it fails as it runs"),
        (storing("out[i] = nothing;"), "it does not compile"),
        (storing("volatile int t[999]; t[i] = in[i]; out[i] = t[i];"), "its stack grows"),
        (storing("int spare; out[i] = in[i];"), "-Wunused-variable"),
        ("echo 'error: internal error: no proof' >&2; exit 2".into(), "internal error"),
        ("exit 101".into(), "it ends with"),
    ] {
        write(&text);
        let verdict = verdict(&plainest);
        assert!(
            matches!(&verdict, Verdict::Wrong(found) if found.kind.contains(kind)),
            "{text}: {verdict:?}"
        );
    }
}
