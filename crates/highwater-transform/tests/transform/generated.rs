use std::collections::HashMap;

use highwater_model::skeleton::AccessKind;
use highwater_model::{Kernel, Span, VariableId};
use highwater_polyhedral::Context;
use highwater_replay::{Cursor, Site, Visitor};
use highwater_testkit::{Family, Scrutiny, Source, generate, random_step};
use highwater_transform::{Program, Sizes, Step};
use rayon::prelude::*;

/// A variable or the world, an address, and whether it is written.
type Touch = (Option<VariableId>, i64, bool);

/// Each run of each operation.
#[derive(Default)]
struct Trace {
    open: Vec<Touch>,
    runs: Vec<(Span, Vec<i128>, Vec<Touch>)>,
}

impl Visitor for Trace {
    fn access(&mut self, site: &Site, address: i64, _: &Cursor<'_>) {
        self.open.push((Some(site.variable), address, site.kind == AccessKind::Write));
    }

    fn end_operation(&mut self, span: Span, cursor: &Cursor<'_>) {
        let mut touched = std::mem::take(&mut self.open);
        // A generated operation that writes nothing is a call.
        touched.extend(touched.iter().all(|own| !own.2).then_some((None, 0, true)));
        self.runs.push((span, cursor.iterators().iter().map(|own| own.1).collect(), touched));
    }
}

/// Whether the times of `program` keep the order of every two runs that conflict.
fn is_legal_by_brute_force(kernel: &Kernel, program: &Program<'_>) -> bool {
    let (mut trace, timings) = (Trace::default(), program.timings());
    highwater_replay::run(kernel, &mut trace).unwrap();
    let mut latest: HashMap<_, [Vec<i128>; 2]> = HashMap::new();
    trace.runs.iter().all(|(span, point, touched)| {
        let mut own = timings.iter().filter(|own| {
            program.statements()[own.statement].span == *span && own.guard.holds_at(point).unwrap()
        });
        let time: Vec<_> =
            own.next().unwrap().time.iter().map(|form| form.evaluate(point).unwrap()).collect();
        assert!(own.next().is_none());
        touched.iter().all(|&(variable, address, is_write)| {
            let [access, write] = latest.entry((variable, address)).or_default();
            let is_in_order = time >= *if is_write { &*access } else { &*write };
            *access = time.clone().max(access.clone());
            if is_write {
                write.clone_from(&time);
            }
            is_in_order
        })
    })
}

#[test]
fn verdicts_equal_brute_force_and_legal_steps_compute_the_same() {
    let verdicts = (0..40_u64).into_par_iter().flat_map_iter(|seed| {
        let mut source = Source::from_sample(&generate(Family::Affine, seed)).unwrap();
        source.kernel.variables.iter_mut().for_each(|variable| variable.streamed = false);
        let (context, mut random) = (Context::new().unwrap(), fastrand::Rng::with_seed(seed));
        let mut program = Program::new(&context, &source.kernel, Sizes::Values).unwrap();
        let has_bare_call = program
            .statements()
            .iter()
            .any(|own| own.operations.is_empty() && !own.domain.is_plainly_empty());
        let (mut verdicts, loops) = (Vec::new(), program.loops().unwrap().len());
        for _ in 0..10 {
            let text = random_step(&mut random, loops, program.statements().len());
            let (step, mut trial) = (Step::parse_all(&text).unwrap().remove(0), program.clone());
            if verdicts.iter().filter(|&&own| own).count() < 2
                && trial.apply_unchecked(&step).is_ok()
            {
                let is_legal = program.apply(&step).is_ok();
                assert!(
                    has_bare_call || is_legal == is_legal_by_brute_force(&source.kernel, &trial),
                    "{seed}: {text}"
                );
                verdicts.push(is_legal);
            }
        }
        context.renew_work();
        source
            .compare(&program.generate().unwrap(), Scrutiny::Outputs)
            .unwrap_or_else(|fault| panic!("{seed}: {fault:#}"));
        verdicts
    });
    let (legal, illegal): (Vec<bool>, Vec<bool>) = verdicts.partition(|&is_legal| is_legal);
    assert!(
        legal.len() > 30 && illegal.len() > 10,
        "{} legal and {} illegal",
        legal.len(),
        illegal.len()
    );
}
