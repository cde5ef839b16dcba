//! `highwater model`.

mod saved;

use std::collections::BTreeMap;

use clap::Args;
use highwater_model::{Budget, Expr, ExprKind, Kernel, Refusal};
use highwater_polyhedral::Context;
use highwater_transform::{Instruction, Program, Sizes, notation};
pub use saved::read_saved;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Verdict;
use crate::diagnostics::Failure;
use crate::input::KernelArguments;
use crate::output::{self, Format, Named, table};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    loops: Vec<Loop>,
    statements: Vec<Statement>,
    accesses: Vec<Access>,
    /// Those that no certain write cuts short, with one entry for each loop that carries one.
    dependences: Vec<Dependence>,
    isl: Relations,
    /// The version of `program`.
    format: u32,
    /// The whole model, from which `analyze` and `map` read the kernel back.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    program: &'a Kernel,
}

#[derive(Serialize, JsonSchema)]
struct Loop {
    name: String,
    label: Option<String>,
    line: u32,
    /// The number of loops around it.
    depth: usize,
    /// Whether it carries no dependence.
    parallel: bool,
    statements: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Statement {
    name: String,
    label: Option<String>,
    line: u32,
    iterators: Vec<String>,
    runs: Option<u128>,
}

#[derive(Serialize, JsonSchema)]
struct Access {
    statement: String,
    variable: String,
    /// `read` or `write`.
    kind: &'static str,
    /// As C.
    element: String,
}

#[derive(Serialize, JsonSchema)]
struct Dependence {
    /// `flow`, `anti` or `output`.
    kind: &'static str,
    /// Null for the order of calls and of volatile accesses.
    variable: Option<String>,
    source: String,
    sink: String,
    /// For each loop around both; null where it varies.
    distance: Vec<Option<i128>>,
    /// For each loop around both: `<`, `=`, `>`, `<=`, `>=` or `*`.
    direction: Vec<&'static str>,
    /// The loop that carries it, from 1 at the outermost; null if none does.
    level: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Relations {
    /// Each as `name type[extents] role`.
    arrays: Vec<String>,
    /// `Domain`, `Read`, `Write`, `MayRead`, `MayWrite` and `Schedule`.
    unions: BTreeMap<&'static str, String>,
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let kernel = arguments.kernel.read()?.kernel;
    let (report, relations) =
        describe(&kernel, budget).map_err(|refusal| Failure::refused(&kernel, refusal))?;
    match arguments.kernel.format {
        Format::Text => {
            let comments: String =
                report.tables().lines().map(|line| format!("#{line}\n")).collect();
            output::print(&format!("{comments}\n{relations}"))?;
        }
        Format::Json => output::print_json(&Named::new(&kernel, report))?,
    }
    Ok(Verdict::Done)
}

fn describe<'k>(
    kernel: &'k Kernel,
    budget: &Budget,
) -> Result<(Report<'k>, notation::Relations), Refusal> {
    let context = Context::within(budget)?;
    let program = Program::new(&context, kernel, Sizes::Values)?;
    let (relations, name) = (notation::relations(&program)?, |position: usize| {
        program.statements()[position].name.clone()
    });
    let loops = program.loops()?.into_iter().map(|own| Loop {
        name: own.name,
        label: own.label,
        line: own.span.line,
        depth: own.depth,
        parallel: own.is_parallel,
        statements: own.statements.into_iter().map(name).collect(),
    });
    let statements = program.statements().iter().map(|own| Statement {
        name: own.name.clone(),
        label: own.label.clone(),
        line: own.span.line,
        iterators: own
            .iterators
            .iter()
            .map(|&iterator| program.kernel()[iterator].name.clone())
            .collect(),
        runs: own.domain.size().ok(),
    });
    let mut dependences = Vec::new();
    for dependence in program.direct_dependences()? {
        dependences.extend(program.distances(&dependence)?.into_iter().map(|own| Dependence {
            kind: dependence.kind.name(),
            variable: dependence.variable.map(|id| program.kernel()[id].name.clone()),
            source: name(dependence.source),
            sink: name(dependence.sink),
            distance: own.directions.iter().map(|direction| direction.0.single()).collect(),
            direction: own.directions.iter().map(|direction| direction.symbol()).collect(),
            level: own.level,
        }));
    }
    let unions =
        relations.unions.iter().map(|(name, parts)| (*name, format!("{{ {} }}", parts.join("; "))));
    let report = Report {
        loops: loops.collect(),
        statements: statements.collect(),
        accesses: program
            .statements()
            .iter()
            .flat_map(|own| accesses(program.kernel(), own))
            .collect(),
        dependences,
        isl: Relations { arrays: relations.arrays.clone(), unions: unions.collect() },
        format: saved::FORMAT,
        program: kernel,
    };
    Ok((report, relations))
}

fn accesses(kernel: &Kernel, statement: &Instruction<'_>) -> Vec<Access> {
    let mut found = Vec::new();
    let mut add = |part: &Expr| {
        let Some(place) = part.place() else { return };
        let kinds: &[_] = match part.kind {
            ExprKind::Load(_) | ExprKind::Address { writable: false, .. } => &["read"],
            ExprKind::Assign { op: None, .. } => &["write"],
            _ => &["read", "write"],
        };
        let element = highwater_emit::expression(
            kernel,
            &Expr::new(ExprKind::Load(place.clone()), part.ty, part.span),
        );
        let (statement, variable) = (&statement.name, &kernel[place.variable].name);
        found.extend(kinds.iter().map(|kind| Access {
            statement: statement.clone(),
            variable: variable.clone(),
            kind,
            element: element.clone(),
        }));
    };
    statement.body.iter().for_each(|part| part.walk_expressions(&mut add));
    found
}

impl Report<'_> {
    fn tables(&self) -> String {
        let titled = |name: &str, label: &Option<String>| {
            label.iter().fold(name.to_owned(), |name, label| format!("{name} ({label})"))
        };
        let loops = self.loops.iter().map(|own| {
            let carries = if own.parallel { "nothing" } else { "a dependence" };
            vec![
                "  ".repeat(own.depth) + &titled(&own.name, &own.label),
                own.line.to_string(),
                carries.into(),
                own.statements.join(" "),
            ]
        });
        let statements = self.statements.iter().map(|own| {
            let elements = |kind: &str| {
                let chosen = self
                    .accesses
                    .iter()
                    .filter(|access| access.statement == own.name && access.kind == kind);
                chosen.map(|access| access.element.as_str()).collect::<Vec<_>>().join(", ")
            };
            vec![
                titled(&own.name, &own.label),
                own.line.to_string(),
                own.iterators.join(", "),
                elements("write"),
                elements("read"),
            ]
        });
        let dependences = self.dependences.iter().map(|own| {
            let distance: Vec<_> = own
                .distance
                .iter()
                .map(|own| own.map_or("*".into(), |own| own.to_string()))
                .collect();
            vec![
                own.kind.to_owned(),
                own.variable.clone().unwrap_or("(calls)".into()),
                format!("{} -> {}", own.source, own.sink),
                format!("({})", distance.join(", ")),
                format!("({})", own.direction.join(", ")),
                own.level.map_or("-".into(), |level| level.to_string()),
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
    }
}
