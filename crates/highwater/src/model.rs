//! A kernel's loops, statements, accesses and dependences.

mod lattices;

use std::collections::BTreeMap;

use highwater_model::{Budget, Expr, ExprKind, Kernel, Refusal};
use highwater_polyhedral::Context;
use highwater_reorder::{Instruction, Program, Sizes, notation};
pub use lattices::Lattice;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Outcome, Source, saved};

/// The result of `model`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Description {
    /// In source order.
    pub loops: Vec<Loop>,
    /// In source order.
    pub statements: Vec<Statement>,
    /// Statement by statement.
    pub accesses: Vec<Access>,
    /// Those that no certain write cuts short, with one entry for each loop that carries one.
    pub dependences: Vec<Dependence>,
    /// The same as sets.
    pub isl: Relations,
    /// The disjoint lattices of the arrays that they are asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lattices: Vec<Lattice>,
    /// The version of `program`.
    pub format: u32,
    /// The whole model, from which other commands read the kernel back.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub program: Kernel,
    /// The sets as the text of an `.isl` file.
    #[serde(skip)]
    pub notation: String,
}

/// A loop that steps can name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Loop {
    /// `L1`, `L2`, ...
    pub name: String,
    /// Its C label.
    pub label: Option<String>,
    /// Where the user wrote it.
    pub line: u32,
    /// The number of loops around it.
    pub depth: usize,
    /// Whether it carries no dependence.
    pub parallel: bool,
    /// The names of the statements in it.
    pub statements: Vec<String>,
}

/// What a step moves as a whole.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Statement {
    /// `S1`, `S2`, ...
    pub name: String,
    /// Its C label.
    pub label: Option<String>,
    /// Where the user wrote it.
    pub line: u32,
    /// Those around it, outermost first.
    pub iterators: Vec<String>,
    /// How often it runs, if that can be counted.
    pub runs: Option<u128>,
}

/// A read or a write.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Access {
    /// The name of its statement.
    pub statement: String,
    /// The name of its variable.
    pub variable: String,
    /// `read` or `write`.
    pub kind: &'static str,
    /// As C.
    pub element: String,
}

/// The part of a dependence that one loop carries.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Dependence {
    /// `flow`, `anti` or `output`.
    pub kind: &'static str,
    /// Null for the order of calls and of volatile accesses.
    pub variable: Option<String>,
    /// The statement that comes first.
    pub source: String,
    /// The statement that must follow.
    pub sink: String,
    /// For each loop around both; null where it varies.
    pub distance: Vec<Option<i128>>,
    /// For each loop around both: `<`, `=`, `>`, `<=`, `>=` or `*`.
    pub direction: Vec<&'static str>,
    /// The loop that carries it, from 1 at the outermost; null if none does.
    pub level: Option<usize>,
}

/// A kernel in isl's notation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Relations {
    /// Each as `name type[extents] role`.
    pub arrays: Vec<String>,
    /// `Domain`, `Read`, `Write`, `MayRead`, `MayWrite` and `Schedule`.
    pub unions: BTreeMap<&'static str, String>,
}

/// Describes an affine kernel. Both its JSON and its [notation](Description::notation) are files
/// that a [`Source`] can read.
pub fn model(source: &Source, budget: &Budget) -> crate::Result<Outcome<Description>> {
    model_with(source, &Options::default(), budget)
}

/// The options of [`model_with`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The sizes that stay names, as the parameters of the sets.
    pub symbolic: Vec<String>,
    /// The arrays whose disjoint lattices are wanted.
    pub lattices: Vec<String>,
}

/// As [`model()`].
pub fn model_with(
    source: &Source,
    options: &Options,
    budget: &Budget,
) -> crate::Result<Outcome<Description>> {
    let (names, part) =
        (source.named_sizes(&options.symbolic), &budget.for_stage("finding dependences"));
    if names.is_empty() {
        return source
            .for_rewriting()
            .run(&[], budget, |input| describe(&input.kernel, options, part));
    }
    source.for_rewriting().run_unsettled(&names, budget, |input| {
        let mut kernel = input.kernel.clone();
        source.give_ranges(&mut kernel, &names)?;
        kernel.recover_symbolic_rows();
        highwater_measure::statics::settle(&mut kernel, budget)?;
        describe(&kernel, options, part)
    })
}

fn describe(kernel: &Kernel, options: &Options, budget: &Budget) -> Result<Description, Refusal> {
    let context = Context::within(budget)?;
    let program = Program::new(&context, kernel, Sizes::Values)?;
    if let Some(size) =
        kernel.sizes.iter().find(|size| size.value.is_none() && size.range.is_none())
    {
        return Err(Refusal::missing_size(size));
    }
    let (relations, instructions) = (notation::relations(&program)?, program.statements());
    let loops = program.loops()?.into_iter().map(|info| Loop {
        name: info.name,
        label: info.label,
        line: info.span.line,
        depth: info.depth,
        parallel: info.is_parallel,
        statements: info.statements.iter().map(|&at| instructions[at].name.clone()).collect(),
    });
    let statements = instructions.iter().map(|instruction| Statement {
        name: instruction.name.clone(),
        label: instruction.label.clone(),
        line: instruction.span.line,
        iterators: instruction
            .iterators
            .iter()
            .map(|&id| program.kernel()[id].name.clone())
            .collect(),
        runs: program.parameters().is_empty().then(|| instruction.domain.size().ok()).flatten(),
    });
    let unions = relations
        .unions
        .iter()
        .map(|(name, parts)| (*name, format!("{}{{ {} }}", relations.head, parts.join("; "))));
    Ok(Description {
        loops: loops.collect(),
        statements: statements.collect(),
        accesses: instructions
            .iter()
            .flat_map(|statement| accesses(program.kernel(), statement))
            .collect(),
        dependences: dependences(&program)?,
        isl: Relations { arrays: relations.arrays.clone(), unions: unions.collect() },
        lattices: options
            .lattices
            .iter()
            .map(|name| lattices::of(kernel, name, &context))
            .collect::<Result<Vec<_>, _>>()?
            .concat(),
        format: saved::FORMAT,
        program: kernel.clone(),
        notation: relations.to_string(),
    })
}

fn dependences(program: &Program<'_>) -> Result<Vec<Dependence>, Refusal> {
    let (mut all, name) =
        (Vec::new(), |position: usize| program.statements()[position].name.clone());
    for dependence in program.direct_distances()? {
        all.extend(dependence.parts.iter().map(|part| Dependence {
            kind: dependence.kind.name(),
            variable: dependence.variable.map(|id| program.kernel()[id].name.clone()),
            source: name(dependence.source),
            sink: name(dependence.sink),
            distance: part.directions.iter().map(|direction| direction.0.single()).collect(),
            direction: part.directions.iter().map(|direction| direction.symbol()).collect(),
            level: part.level,
        }));
    }
    Ok(all)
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
