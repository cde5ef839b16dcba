//! The first run: finds the accesses at which values start and stop being live.
//!
//! Time counts accesses. For each element, the run remembers since when it has held its value and
//! when that was last used. The next access that ends the value closes the interval.

use std::ops::RangeInclusive;

use highwater_model::liveness::{Bound, Effect, Rules};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Diagnostic, Span, VariableId};

use crate::machine::{Cursor, Visitor};
use crate::program::{Program, Site};
use crate::table::Table;

type Time = u32;

/// Before the first access, which is at time 1.
const START: Time = 0;
const UNDEFINED: Time = Time::MAX;

/// The life of one element's present value.
#[derive(Clone, Copy, Default)]
struct Life {
    /// Since when it is defined. [`START`] also stands for undefined where the rules say so.
    since: Time,
    /// Its last use, if that is after `since`.
    used: Time,
    /// Since when it is an output, or [`START`] if it is none.
    produced: Time,
}

/// How the number of live values changes with each access.
#[derive(Default)]
pub(crate) struct Changes {
    /// For each variable, the values that are live at the start.
    pub initial: Vec<u128>,
    /// For each 64 times, a bit for a birth and one for a death.
    bits: Vec<[u64; 2]>,
}

impl Changes {
    #[inline(always)]
    pub fn at(&self, time: Time) -> i8 {
        let [births, deaths] = self.bits.get(time as usize / 64).copied().unwrap_or_default();
        (births >> (time % 64) & 1) as i8 - (deaths >> (time % 64) & 1) as i8
    }

    /// Whether no value is born and none dies at any of `times`.
    pub fn is_quiet(&self, times: RangeInclusive<Time>) -> bool {
        let (first, last) = (*times.start() as usize, *times.end() as usize);
        (first / 64..=last / 64).all(|word| {
            let [births, deaths] = self.bits.get(word).copied().unwrap_or_default();
            let before = first.saturating_sub(64 * word);
            let after = (64 * word + 63).saturating_sub(last);
            (births | deaths) & (u64::MAX << before) & (u64::MAX >> after) == 0
        })
    }

    #[inline(always)]
    fn mark(&mut self, time: Time, is_death: bool) {
        let word = time as usize / 64;
        if word >= self.bits.len() {
            self.bits.resize(word + 1024, [0; 2]);
        }
        self.bits[word][usize::from(is_death)] |= 1 << (time % 64);
    }

    /// A value is live from `from` until `until`, or to the end.
    #[inline(always)]
    fn add(&mut self, variable: VariableId, from: Time, until: Option<Time>) {
        if from == START {
            self.initial[variable.0] += 1;
        } else {
            self.mark(from, false);
        }
        if let Some(until) = until {
            self.mark(until, true);
        }
    }
}

/// What a run learns besides the lifetimes, for each variable.
pub(crate) struct Findings {
    pub has_inputs: Vec<bool>,
    pub written: Vec<bool>,
    pub read_unset: Vec<bool>,
    pub warnings: Vec<Diagnostic>,
}

struct Track {
    rules: Rules,
    lives: Table<Life>,
    /// When its scope was last entered.
    entered: Time,
    /// Whether that ends and undefines its values.
    on_entry: Effect,
    is_local: bool,
    /// Whether it is known to have inputs, and one more needs no note.
    has_plain_inputs: bool,
}

/// What an access does to a value that is defined, if that is simple.
#[derive(Clone, Copy, PartialEq)]
enum Shortcut {
    None,
    Use,
    Replace,
}

impl Shortcut {
    fn of(effect: &Effect) -> Self {
        if effect.uses {
            Self::Use
        } else if effect.ends && effect.produces {
            Self::Replace
        } else {
            Self::None
        }
    }
}

pub(crate) struct Lifetimes<'p> {
    program: &'p Program<'p>,
    now: Time,
    /// The last access of the operation before this one.
    operation_start: Time,
    tracks: Vec<Track>,
    effects: Vec<Effect>,
    shortcuts: Vec<Shortcut>,
    reported_out_of_bounds: Vec<bool>,
    changes: Changes,
    findings: Findings,
}

impl<'p> Lifetimes<'p> {
    /// `known` has the findings of an earlier run.
    pub fn new(program: &'p Program<'p>, bound: Bound, known: Option<&Findings>) -> Self {
        let track = |(id, variable): (VariableId, &highwater_model::Variable)| {
            let read_unset = known.is_some_and(|known| known.read_unset[id.0]);
            let rules =
                Rules::new(program.kernel, id, bound, program.doubts[id.0].is_some(), read_unset);
            let on_entry = rules.effect(AccessKind::Unset, false);
            let is_local = !variable.set_before && !variable.constant;
            Track {
                rules,
                lives: Table::default(),
                entered: START,
                on_entry,
                is_local,
                has_plain_inputs: false,
            }
        };
        let tracks: Vec<_> = program.kernel.each_variable().map(track).collect();
        let effect = |site: &Site| tracks[site.variable.0].rules.effect(site.kind, site.in_doubt);
        let flags = vec![false; tracks.len()];
        Self {
            program,
            now: START,
            operation_start: START,
            effects: program.sites.iter().map(effect).collect(),
            shortcuts: program.sites.iter().map(|site| Shortcut::of(&effect(site))).collect(),
            reported_out_of_bounds: vec![false; program.sites.len()],
            changes: Changes { initial: vec![0; tracks.len()], bits: Vec::new() },
            findings: Findings {
                has_inputs: flags.clone(),
                written: flags.clone(),
                read_unset: flags,
                warnings: Vec::new(),
            },
            tracks,
        }
    }

    pub fn finish(mut self) -> (Changes, Findings) {
        for (index, track) in self.tracks.into_iter().enumerate() {
            for life in track.lives.into_values() {
                let used = (life.used > life.since).then_some((life.since, life.used));
                let is_output = track.rules.keeps_outputs && life.produced != START;
                let (used, output) = match (used, is_output.then_some(life.produced)) {
                    (Some((from, until)), Some(output)) if output <= until => (None, Some(from)),
                    apart => apart,
                };
                if let Some((from, until)) = used {
                    self.changes.add(VariableId(index), from, Some(until));
                }
                if let Some(from) = output {
                    self.changes.add(VariableId(index), from, None);
                }
            }
        }
        (self.changes, self.findings)
    }

    #[inline(never)]
    fn any_access(&mut self, site: &Site, address: i64, cursor: &Cursor<'_>) {
        let (now, variable, effect) = (self.now, site.variable, self.effects[site.index]);
        let track = &mut self.tracks[variable.0];
        if site.kind == AccessKind::Unset {
            track.entered = now;
            return;
        }
        let life = track.lives.at(address);
        let is_fresh = life.since <= track.entered || life.since == UNDEFINED;
        let mut close = |life: &mut Life, next: Time| {
            if life.used > life.since {
                self.changes.add(variable, life.since, Some(life.used));
            }
            life.since = next;
        };
        if is_fresh {
            if !track.rules.starts_defined && (life.since == START || track.on_entry.undefines) {
                close(life, UNDEFINED);
            }
            self.findings.has_inputs[variable.0] |= site.kind == AccessKind::Read;
            track.has_plain_inputs = self.findings.has_inputs[variable.0]
                && track.rules.starts_defined
                && !track.is_local;
        }
        if effect.ends {
            close(life, if life.since == UNDEFINED { UNDEFINED } else { now });
            life.produced = if life.produced == START { START } else { now };
        }
        if effect.defines && life.since == UNDEFINED {
            life.since = now;
        }
        if effect.uses {
            life.used = now;
        }
        if effect.produces && life.produced == START {
            life.produced = now;
        }
        if site.kind == AccessKind::Write {
            self.findings.written[variable.0] = true;
        } else if is_fresh && track.is_local && !site.in_doubt {
            self.report_unset(site, address, cursor);
        }
    }

    #[cold]
    fn report_unset(&mut self, site: &Site, address: i64, cursor: &Cursor<'_>) {
        if !std::mem::replace(&mut self.findings.read_unset[site.variable.0], true) {
            let (kernel, element) =
                (self.program.kernel, self.program.element(site.variable, address.into()));
            let warning = Diagnostic::unset_read(
                kernel,
                site.variable,
                &element,
                &cursor.iteration(),
                site.span,
            );
            self.findings.warnings.push(warning);
        }
    }
}

impl Visitor for Lifetimes<'_> {
    /// Most accesses find a value that is defined, and simply use or replace it.
    #[inline(always)]
    fn access(&mut self, site: &Site, address: i64, cursor: &Cursor<'_>) {
        self.now += 1;
        let (track, shortcut) = (&mut self.tracks[site.variable.0], self.shortcuts[site.index]);
        if shortcut != Shortcut::None {
            let life = track.lives.at(address);
            if life.since > track.entered && life.since != UNDEFINED || track.has_plain_inputs {
                if shortcut == Shortcut::Replace {
                    // An update takes over the life of the value that it has just read.
                    if life.used <= self.operation_start {
                        if life.used > life.since {
                            self.changes.add(site.variable, life.since, Some(life.used));
                        }
                        life.since = self.now;
                    }
                    life.produced = self.now;
                    self.findings.written[site.variable.0] = true;
                } else {
                    life.used = self.now;
                }
                return;
            }
        }
        self.any_access(site, address, cursor);
    }

    #[inline(always)]
    fn end_operation(&mut self, _: Span, _: &Cursor<'_>) {
        self.operation_start = self.now;
    }

    fn out_of_bounds(&mut self, site: &Site, element: &[i128], cursor: &Cursor<'_>) {
        if !std::mem::replace(&mut self.reported_out_of_bounds[site.index], true) {
            let (kernel, iteration) = (self.program.kernel, cursor.iteration());
            let warning =
                Diagnostic::out_of_bounds(kernel, site.variable, element, &iteration, site.span);
            if !self.findings.warnings.contains(&warning) {
                self.findings.warnings.push(warning);
            }
        }
    }
}
