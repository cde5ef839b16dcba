//! `highwater model`.

use clap::Args;

use super::Verdict;
use super::input::KernelArguments;
use super::output::table;
use crate::model::{Description, Lattice, Options};
use crate::units::counted;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// Keep these sizes as names, which are then the parameters of the sets.
    #[arg(long, value_name = "W,H", value_delimiter = ',')]
    symbolic: Vec<String>,
    /// Also split these arrays into the parts that each reference reaches whole or not at all.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    lattices: Vec<String>,
}

pub fn run(Arguments { kernel, symbolic, lattices }: &Arguments) -> crate::Result<Verdict> {
    let options = Options { symbolic: symbolic.clone(), lattices: lattices.clone() };
    let outcome = kernel.run(|source, budget| crate::model_with(source, &options, budget))?;
    kernel.print(&outcome, || {
        let comments: String = tables(&outcome).lines().map(|line| format!("#{line}\n")).collect();
        format!("{comments}\n{}", outcome.notation)
    })?;
    Ok(Verdict::Done)
}

fn tables(model: &Description) -> String {
    let titled = |name: &str, label: &Option<String>| {
        label.iter().fold(name.to_owned(), |name, label| format!("{name} ({label})"))
    };
    let loops = model.loops.iter().map(|entry| {
        let carries = if entry.parallel { "nothing" } else { "a dependence" };
        vec![
            "  ".repeat(entry.depth) + &titled(&entry.name, &entry.label),
            entry.line.to_string(),
            carries.into(),
            entry.statements.join(" "),
        ]
    });
    let statements = model.statements.iter().map(|entry| {
        let elements = |kind: &str| {
            let chosen = model
                .accesses
                .iter()
                .filter(|access| access.statement == entry.name && access.kind == kind);
            chosen.map(|access| access.element.as_str()).collect::<Vec<_>>().join(", ")
        };
        vec![
            titled(&entry.name, &entry.label),
            entry.line.to_string(),
            entry.iterators.join(", "),
            elements("write"),
            elements("read"),
        ]
    });
    let dependences = model.dependences.iter().map(|entry| {
        let distance: Vec<_> = entry
            .distance
            .iter()
            .map(|gap| gap.map_or("*".into(), |gap| gap.to_string()))
            .collect();
        vec![
            entry.kind.to_owned(),
            entry.variable.clone().unwrap_or("(calls)".into()),
            format!("{} -> {}", entry.source, entry.sink),
            format!("({})", distance.join(", ")),
            format!("({})", entry.direction.join(", ")),
            entry.level.map_or("-".into(), |level| level.to_string()),
        ]
    });
    [
        table(&["loop", "line", "carries", "statements"], 4, loops.collect()),
        table(&["statement", "line", "iterators", "writes", "reads"], 5, statements.collect()),
        table(
            &["dependence", "on", "between", "distance", "direction", "level"],
            6,
            dependences.collect(),
        ),
    ]
    .join("\n")
        + &model.lattices.iter().map(lattice).collect::<String>()
}

fn lattice(Lattice { set, elements, references, .. }: &Lattice) -> String {
    let count = elements.map(|it| format!(" has {}", counted(it, "element"))).unwrap_or_default();
    format!(
        "\n  {set}{count}\n{}",
        references.iter().map(|it| format!("    {it}\n")).collect::<String>()
    )
}
