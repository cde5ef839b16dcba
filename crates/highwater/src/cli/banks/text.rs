//! The result of `banks` for a person.

use highwater_banks::{Memory, Plan, Simulation};

use crate::Outcome;
use crate::banks::{Banked, Options, Strategy, Swept, saving};
use crate::cli::output::table;
use crate::plot::printable;
use crate::units::{bytes, counted, grouped};

/// Without `--details`, only this many unmet constraints are listed.
const DROPPED_SHOWN: usize = 5;

pub(super) fn render(outcome: &Outcome<Banked>, options: &Options, with_details: bool) -> String {
    let (Options { memory, strategy, .. }, plan) = (options, &outcome.plan);
    let mut sections = vec![headline(outcome), runs(plan)];
    sections.extend(plan.moves_arrays().then(|| placement(outcome)));
    if plan.changes_anything() {
        sections.extend([loops(plan), shares(plan, *strategy)]);
    }
    sections.push(remarks(outcome));
    if with_details || *strategy != Strategy::Best {
        sections.push(dropped(plan, if with_details { usize::MAX } else { DROPPED_SHOWN }));
    }
    if with_details {
        sections.push(format!("Energy as written, in nJ:\n{}", by_bank(&plan.before, memory)));
        sections.push(format!("Energy after, in nJ:\n{}", by_bank(&plan.after, memory)));
        sections.push(idle_times(plan));
    }
    sections.push(sweep(outcome));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

/// `1,234.56`.
fn energy(nanojoules: f64) -> String {
    let hundredths = (nanojoules * 100.0).round() as u128;
    format!("{}.{:02}", grouped(hundredths / 100), hundredths % 100)
}

fn percent(before: f64, after: f64) -> String {
    format!("{:.1}%", saving(before, after)).replace("-0.0%", "0.0%")
}

fn vector(entries: &[i128]) -> String {
    entries.iter().map(i128::to_string).collect::<Vec<_>>().join(" ")
}

fn headline(
    Outcome { kernel, result: Banked { banks, plan, .. }, .. }: &Outcome<Banked>,
) -> String {
    let saved = saving(plan.before.energy_nj, plan.after.energy_nj);
    let verdict = match saved {
        _ if !plan.changes_anything() => "left as written, since no saving is found".to_owned(),
        0.0.. => format!("{saved:.1}% less energy"),
        _ => format!("{:.1}% more energy", -saved),
    };
    let banks = counted((*banks).into(), "bank");
    format!("{}: {verdict} on {banks} of {}\n", kernel.name, bytes(plan.bank_bytes.into()))
}

fn runs(plan: &Plan) -> String {
    let runs = [
        ("as written", &plan.before),
        ("after", &plan.after),
        ("with conversion", &plan.with_conversion),
    ];
    let mut header = vec!["", "cycles", "energy, nJ", "saving", "floor, nJ"];
    let has_stalls = runs.iter().any(|(_, run)| run.stalls > 0);
    header.extend(has_stalls.then_some("stalls"));
    header.extend(plan.before.cache.iter().flat_map(|_| ["misses", "cache, nJ"]));
    let row = |&(name, run): &(&str, &Simulation)| {
        let saved = percent(plan.before.energy_nj, run.energy_nj);
        let mut row = vec![
            name.to_owned(),
            grouped(run.cycles.into()),
            energy(run.energy_nj),
            saved,
            energy(run.floor_nj),
        ];
        row.extend(has_stalls.then(|| grouped(run.stalls.into())));
        row.extend(
            run.cache
                .iter()
                .flat_map(|cache| [grouped(cache.misses.into()), energy(cache.energy_nj)]),
        );
        row
    };
    let shown =
        1 + usize::from(plan.changes_anything()) + usize::from(plan.with_conversion != plan.after);
    table(&header, 1, runs.iter().take(shown).map(row).collect())
}

/// What happens to the arrays beyond their layout.
fn remarks(result: &Banked) -> String {
    let mut text = String::new();
    if !result.residents.is_empty() {
        text += &format!(
            "In the new layout for good, with every use rewritten: {}.\n",
            result.residents.join(", ")
        );
    }
    if !result.travellers.is_empty() {
        text += &format!(
            "Copied to the bank of what they are used with: {}.\n",
            result.travellers.join(", ")
        );
    }
    for (path, _) in &result.helpers {
        text += &format!("{} is rewritten too.\n", path.display());
    }
    if result.unconverted_saving_percent > result.saving_percent + 0.1 {
        text += &format!(
            "The arrays stay in place, since converting them would cost more than it gains. A caller that kept\n\
             its data in a new layout would save {:.1}%: --ignore-conversion writes that.\n",
            result.unconverted_saving_percent
        );
    }
    text
}

fn placement(Outcome { kernel, result: Banked { plan, .. }, .. }: &Outcome<Banked>) -> String {
    let rows = plan.layout.placements.iter().zip(&plan.decompositions).map(|(place, rows)| {
        let [first, last] =
            [place.range().start, place.range().end - 1].map(|at| at / plan.bank_bytes);
        vec![
            kernel[place.variable].name.clone(),
            format!("[{}]", rows.iter().map(|row| vector(row)).collect::<Vec<_>>().join("; ")),
            if first == last { first.to_string() } else { format!("{first} to {last}") },
            place.index(),
        ]
    });
    table(&["array", "decomposition", "banks", "index from address 0"], 4, rows.collect())
}

fn loops(plan: &Plan) -> String {
    if plan.steps.is_empty() {
        return "The loops stay as they are.\n".to_owned();
    }
    let rows = plan.directions.iter().map(|nest| {
        vec![
            format!("line {}", nest.span.line),
            nest.iterators.join(", "),
            format!("[{}]", vector(&nest.innermost)),
        ]
    });
    let nests = table(&["nest", "loops", "innermost direction"], 3, rows.collect());
    format!("{nests}\nSteps: {}\n", plan.steps.join("; "))
}

fn shares(plan: &Plan, strategy: Strategy) -> String {
    let share = |part: f64| percent(plan.before.energy_nj, plan.before.energy_nj - part);
    let search = (strategy == Strategy::Best)
        .then(|| format!(", and the search {}", share(plan.shares.search)));
    format!(
        "Intra-reference constraints save {}, inter-reference ones {}{}.\n",
        share(plan.shares.intra_reference),
        share(plan.shares.inter_reference),
        search.unwrap_or_default(),
    )
}

fn dropped(plan: &Plan, most: usize) -> String {
    if plan.dropped.is_empty() {
        return "Every constraint is met.\n".to_owned();
    }
    let rows = plan.dropped.iter().take(most).map(|unmet| {
        vec![
            unmet.references.join(" with "),
            unmet.reason.to_owned(),
            unmet.span.line.to_string(),
            grouped(unmet.weight.into()),
        ]
    });
    let rest = plan.dropped.len().saturating_sub(most);
    let rest = if rest > 0 {
        format!("  and {rest} more, which `--details` lists\n")
    } else {
        String::new()
    };
    format!(
        "Constraints that are dropped:\n{}{rest}",
        table(&["references", "why", "line", "weight"], 2, rows.collect())
    )
}

fn by_bank(run: &Simulation, memory: &Memory) -> String {
    let names: Vec<_> = memory.modes.iter().map(|mode| printable(&mode.name)).collect();
    let header: Vec<_> =
        ["bank", "accesses"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let used = run.banks.iter().enumerate().filter(|(_, bank)| bank.accesses > 0);
    let rows = used.map(|(number, bank)| {
        let energies = bank.energy_nj.iter().map(|&spent| energy(spent));
        [number.to_string(), grouped(bank.accesses.into())].into_iter().chain(energies).collect()
    });
    table(&header, 1, rows.collect())
}

fn idle_times(plan: &Plan) -> String {
    let rows = (0..=u64::BITS as usize).filter_map(|bits| {
        let count =
            |run: &Simulation| run.banks.iter().map(|bank| u128::from(bank.idle_gaps[bits])).sum();
        let counts: [u128; 2] = [&plan.before, &plan.after].map(count);
        let (least, greatest) = (grouped((1 << bits) / 2), grouped((1 << bits) - 1));
        let range = if bits < 2 { least } else { format!("{least} to {greatest}") };
        (counts != [0, 0]).then(|| [range].into_iter().chain(counts.map(grouped)).collect())
    });
    let rows = table(&["idle cycles", "as written", "after"], 1, rows.collect());
    format!("Accesses by how long their bank was idle:\n{rows}")
}

fn sweep(outcome: &Banked) -> String {
    if outcome.sweep.is_empty() {
        return String::new();
    }
    let rows =
        outcome.sweep.iter().map(|&Swept { banks, bank_bytes, before_nj, after_nj, floor_nj }| {
            vec![
                format!("{banks} of {}", bytes(bank_bytes.into())),
                energy(before_nj),
                energy(after_nj),
                percent(before_nj, after_nj),
                energy(floor_nj),
            ]
        });
    table(&["banks", "as written, nJ", "after, nJ", "saving", "floor, nJ"], 1, rows.collect())
}
