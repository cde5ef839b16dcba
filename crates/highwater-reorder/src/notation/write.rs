//! Writes a program in isl's notation.

use highwater_math::{Affine, Atom};
use highwater_model::affine::{AffineKernel, Condition};
use highwater_model::skeleton::AccessKind;
use highwater_model::{ControlId, Refusal, VariableId};
use highwater_polyhedral::{Scheduled, Set};

use super::identifier;
use crate::Program;

/// The parts of a kernel in isl's notation. As text, it is a file that [`read`](super::read) takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relations {
    /// The comment on each array.
    pub arrays: Vec<String>,
    /// `Domain`, `Read`, `Write`, `MayRead`, `MayWrite` and `Schedule`, each with its parts.
    pub unions: Vec<(&'static str, Vec<String>)>,
    /// What stands before each union: `[W, H] -> `, or nothing if no size is a name.
    pub head: String,
}

impl std::fmt::Display for Relations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.arrays.iter().try_for_each(|array| writeln!(f, "# array {array}"))?;
        for (name, parts) in
            self.unions.iter().filter(|(name, parts)| !parts.is_empty() || !name.starts_with("May"))
        {
            writeln!(
                f,
                "{name} := {}{{{}\n}};",
                self.head,
                parts.iter().map(|part| format!("\n  {part};")).collect::<String>()
            )?;
        }
        Ok(())
    }
}

/// Identifiers for `wanted`, of which no two are equal.
fn distinct(wanted: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for mut name in wanted.into_iter().map(|name| identifier(&name)) {
        while names.contains(&name) {
            name.push('_');
        }
        names.push(name);
    }
    names
}

fn form(of: &Affine, names: &[String]) -> String {
    let terms = of.terms().iter().map(|(atom, factor)| match atom {
        Atom::Var(var) => (*factor, names.get(var.0).cloned().unwrap_or_default()),
        Atom::Floor(floor) => (
            *factor,
            format!("floor(({})/{})", form(floor.numerator(), names), floor.denominator()),
        ),
    });
    let constant = (of.constant_term() != 0 || of.terms().is_empty())
        .then(|| (of.constant_term(), String::new()));
    let mut text = String::new();
    for (factor, name) in terms.chain(constant) {
        text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(factor < 0)];
        text += &match (factor.abs(), name.as_str()) {
            (magnitude, "") => magnitude.to_string(),
            (1, _) => name,
            (magnitude, _) => format!("{magnitude}*{name}"),
        };
    }
    text
}

fn forms(all: &[Affine], names: &[String]) -> String {
    all.iter().map(|own| form(own, names)).collect::<Vec<_>>().join(", ")
}

/// `of` in isl's notation, with `names` for its variables.
pub fn condition(of: &Condition, names: &[String]) -> String {
    let comparison = |of: &Affine, symbols: [&str; 2]| {
        let (last, factor) = of
            .terms()
            .last()
            .map_or((Affine::default(), 1), |(atom, factor)| (atom.clone().into(), *factor));
        let sides = last
            .times(factor.abs())
            .and_then(|left| Ok((left.plus_times(of, -factor.signum())?, left)));
        let (right, left) = sides.unwrap_or_else(|_| (Affine::default(), of.clone()));
        format!(
            "{} {} {}",
            form(&left, names),
            symbols[usize::from(factor < 0)],
            form(&right, names)
        )
    };
    let joined = |parts: &[Condition], word: &str| {
        parts.iter().map(|part| condition(part, names)).collect::<Vec<_>>().join(word)
    };
    match of {
        Condition::NonNegative(own) => comparison(own, [">=", "<="]),
        Condition::Zero(own) => comparison(own, ["=", "="]),
        _ if of.as_constant().is_some() => (of == &Condition::TRUE).to_string(),
        Condition::All(parts) => joined(parts, " and "),
        Condition::Any(parts) => format!("({})", joined(parts, " or ")),
    }
}

fn such_that(of: &Condition, names: &[String]) -> String {
    if *of == Condition::TRUE { String::new() } else { format!(" : {}", condition(of, names)) }
}

/// The names of the parameters, of `iterators`, and of as many `more` variables.
fn variable_names(
    program: &Program<'_>,
    iterators: impl Iterator<Item = Option<ControlId>>,
    more: usize,
) -> Vec<String> {
    let sizes = program.parameters.iter().map(|&size| program.kernel[size].name.clone());
    let iterators =
        iterators.map(|own| own.map_or("pass".to_owned(), |own| program.kernel[own].name.clone()));
    distinct(sizes.chain(iterators).chain((0..more).map(|at| format!("x{at}"))))
}

/// `S1[i, j] -> [j, i]`, for one of the timings of `program`.
pub fn timing(program: &Program<'_>, timing: &crate::Timing) -> String {
    let Some(own) = program.statements.get(timing.statement) else { return String::new() };
    let names = variable_names(program, own.iterators.iter().copied().map(Some), 0);
    let (iterators, time) =
        (names[program.parameters.len()..].join(", "), forms(&timing.time, &names));
    format!("{}[{iterators}] -> [{time}]{}", own.name, such_that(&timing.guard, &names))
}

fn head(program: &Program<'_>) -> String {
    let sizes = variable_names(program, std::iter::empty(), 0);
    if sizes.is_empty() { String::new() } else { format!("[{}] -> ", sizes.join(", ")) }
}

/// The order as it stands.
pub(crate) fn schedule(program: &Program<'_>) -> String {
    let parts = Vec::from_iter(program.timings().iter().map(|it| timing(program, it)));
    format!("{}{{ {} }}", head(program), parts.join("; "))
}

/// The operations of a program that is as it was written. One that is part of a statement is
/// called `S3_1`, `S3_2`, ...
pub fn relations(program: &Program<'_>) -> Result<Relations, Refusal> {
    let (first, extents) = (program.parameters.len(), AffineKernel::new(&program.kernel)?.extents);
    let arrays = distinct(program.kernel.variables.iter().map(|own| own.name.clone()));
    let mut unions = ["Domain", "Read", "Write", "MayRead", "MayWrite", "Schedule"]
        .map(|name| (name, Vec::new()));
    for statement in &program.statements {
        let is_real = |own: &&Scheduled<'_>| {
            own.accesses.iter().any(|access| access.kind != AccessKind::Unset)
        };
        let parts: Vec<_> = statement.operations.iter().filter(is_real).collect();
        let whole = parts.is_empty().then(|| {
            (
                statement.iterators.iter().copied().map(Some).collect(),
                &statement.domain,
                &statement.time,
                &[][..],
            )
        });
        let each = parts
            .iter()
            .map(|own| (own.iterators.clone(), &own.domain, &own.time, own.accesses.as_slice()));
        for (position, (iterators, domain, time, accesses)) in each.chain(whole).enumerate() {
            if domain.is_empty()? {
                continue;
            }
            let (depth, free) =
                (iterators.len(), accesses.iter().map(|own| own.free_variables).max().unwrap_or(0));
            let names = variable_names(program, iterators.into_iter(), free);
            let suffix = if parts.len() > 1 { format!("_{}", position + 1) } else { String::new() };
            let run =
                format!("{}{suffix}[{}]", statement.name, names[first..first + depth].join(", "));
            unions[0].1.push(
                run.clone()
                    + &such_that(
                        &domain.condition_within(&Set::universe(program.context, first + depth))?,
                        &names,
                    ),
            );
            unions[5].1.push(format!("{run} -> [{}]", forms(&compact(program, time), &names)));
            for access in accesses.iter().filter(|own| {
                own.kind != AccessKind::Unset && !program.kernel[own.variable].constant
            }) {
                let list = &mut unions[1
                    + usize::from(access.kind == AccessKind::Write)
                    + 2 * usize::from(access.doubt.is_some())]
                .1;
                list.push(format!(
                    "{run} -> {}[{}]{}",
                    arrays[access.variable.0],
                    forms(&access.subscripts, &names),
                    such_that(&access.guard, &names)
                ));
                list.dedup();
            }
        }
    }
    let variables = program.kernel.each_variable().filter(|(_, own)| !own.constant);
    Ok(Relations {
        arrays: variables
            .map(|(id, _)| comment(program, id, &extents[id.0], &arrays[id.0]))
            .collect(),
        head: head(program),
        unions: unions.into(),
    })
}

/// `time`, with its positions counted among the operations alone.
fn compact(program: &Program<'_>, time: &[Affine]) -> Vec<Affine> {
    let all = program.statements.iter().flat_map(|own| {
        own.operations
            .iter()
            .map(|own| &own.time)
            .chain(own.operations.is_empty().then_some(&own.time))
    });
    let renumbered = |(at, own): (usize, &Affine)| {
        let siblings = all
            .clone()
            .filter(|other| other.get(..at) == Some(&time[..at]))
            .filter_map(|other| other.get(at)?.as_constant());
        let earlier: std::collections::BTreeSet<_> =
            siblings.filter(|&other| Some(other) < own.as_constant()).collect();
        if at % 2 == 0 { Affine::constant(earlier.len() as i128) } else { own.clone() }
    };
    time.iter().enumerate().map(renumbered).collect()
}

fn comment(
    program: &Program<'_>,
    id: VariableId,
    extents: &[Option<Affine>],
    name: &str,
) -> String {
    let (variable, sizes) = (&program.kernel[id], variable_names(program, std::iter::empty(), 0));
    let extent = |extent: &Option<Affine>| {
        format!("[{}]", extent.iter().map(|it| form(it, &sizes)).collect::<String>())
    };
    let extents = if program.is_flattened(id) {
        "[]".to_owned()
    } else {
        extents.iter().map(extent).collect()
    };
    let role = match (variable.streamed, variable.visible_after, variable.set_before) {
        (true, ..) => " streamed",
        (_, true, true) => "",
        (_, true, false) => " output",
        (_, false, true) => " input",
        _ => " temporary",
    };
    let ty = variable
        .ty
        .c_name()
        .map_or_else(|| format!("opaque{}", variable.ty.bytes()), str::to_owned);
    format!("{name} {ty}{extents}{role}")
}
