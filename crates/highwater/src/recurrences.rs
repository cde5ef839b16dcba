//! Whether a system of uniform recurrence equations can be computed, and in which order.
//!
//! ```text
//! a(i, j) = f(b(i - 1, j), a(i, j - 1))
//! b(i, j) = a(i, j) + input(i)
//! ```

use std::path::Path;

use highwater_math::{Affine, Interval};
use highwater_model::{
    Cause, Control, ControlId, Expr, ExprKind, Integer, Kernel, Refusal, Span, Type,
};
use highwater_reorder::{Computability, Recurrence, decompose};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Outcome;
use crate::words::{self, Words};

/// A system may have so many uses of its variables, and so many indices.
const MAX_USES: usize = 1000;
const MAX_INDICES: usize = 16;

/// The result of `recurrences`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Decomposed {
    /// Whether no value depends on itself, on any bounded domain.
    pub computable: bool,
    /// If so, when each variable is computed.
    pub schedule: Vec<Time>,
    /// If not, uses that each lead to the next and the last to the first, and whose distances add up to zero.
    pub zero_cycle: Vec<Use>,
}

/// When one variable is computed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Time {
    /// The variable with its indices.
    pub variable: String,
    /// Expressions in those, which compare lexicographically. Values of one time are independent.
    pub time: Vec<String>,
}

/// A variable on the right of an equation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Use {
    /// The variable that is read.
    pub source: String,
    /// The one that is defined.
    pub sink: String,
    /// How far back it is read.
    pub distance: Vec<i128>,
    /// Where.
    pub line: u32,
}

/// The left of an equation.
type Head<'t> = (&'t str, Vec<&'t str>);

/// Decomposes the system in the file at `path`, after Karp, Miller and Winograd (1967).
pub fn recurrences(path: &Path) -> crate::Result<Outcome<Decomposed>> {
    words::run(path, |words| {
        let (heads, uses) = system(words)?;
        let recurrences = Vec::from_iter(uses.iter().map(|it| it.0.clone()));
        let mut result =
            Decomposed { computable: false, schedule: Vec::new(), zero_cycle: Vec::new() };
        match decompose(heads.len(), &recurrences)? {
            Computability::Schedule(times) => {
                (result.computable, result.schedule) =
                    (true, heads.iter().zip(&times).map(time).collect());
            }
            Computability::ZeroCycle(cycle) => {
                let described = cycle.iter().map(|&at| &uses[at]).map(|(it, line)| Use {
                    source: heads[it.source].0.to_owned(),
                    sink: heads[it.sink].0.to_owned(),
                    distance: it.distance.clone(),
                    line: *line,
                });
                result.zero_cycle = described.collect();
            }
        }
        Ok(result)
    })
}

fn time(((name, indices), forms): (&Head<'_>, &Vec<Affine>)) -> Time {
    let mut names = Kernel::default();
    names.controls.extend(indices.iter().map(|&index| Control::new(index, Type::INT)));
    let index = |at| {
        Integer::new(
            Expr::new(ExprKind::Control(ControlId(at)), Type::INT, Span::default()),
            Interval::default(),
        )
    };
    let text = |form| {
        crate::map::formula(&names, Integer::from_form(form, &|var| index(var.0)).into_expr())
    };
    Time {
        variable: format!("{name}({})", indices.join(", ")),
        time: forms.iter().map(text).collect(),
    }
}

/// What `each` reads in `(a, b)`, `[a, b]` or `[a][b]`.
fn list<'t, T>(
    words: &mut Words<'t>,
    mut each: impl FnMut(&mut Words<'t>) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    let mut found = Vec::new();
    while found.is_empty() || words.peek() == "[" {
        let end = if words.takes("[") { "]" } else { words.expect("(").map(|()| ")")? };
        found.push(each(words)?);
        while words.takes(",") {
            found.push(each(words)?);
        }
        words.expect(end)?;
    }
    Ok(found)
}

/// Calls `visit` on each left side, and then lets `term` take each word of its right side.
fn equations<'t>(
    words: &mut Words<'t>,
    mut visit: impl FnMut(&Head<'t>, Span) -> Result<(), Refusal>,
    mut term: impl FnMut(&Head<'t>, &mut Words<'t>) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    words.rewind();
    while !words.peek().is_empty() {
        let (span, head) = (words.span(), (words.name()?, list(words, Words::name)?));
        visit(&head, span)?;
        words.expect("=")?;
        while !(words.peek().is_empty() || words.takes(";") || words.starts_a_line()) {
            term(&head, words)?;
        }
    }
    Ok(())
}

/// The variables, and each use of one with its line.
type System<'t> = (Vec<Head<'t>>, Vec<(Recurrence, u32)>);

fn system<'t>(words: &mut Words<'t>) -> Result<System<'t>, Refusal> {
    let (mut heads, mut uses): (Vec<Head<'t>>, _) = (Vec::new(), Vec::new());
    let define = |head: &Head<'t>, span: Span| {
        let (name, indices) = head;
        let is_repeated = (1..indices.len()).any(|at| indices[..at].contains(&indices[at]));
        let fault = match heads.first() {
            _ if heads.len() >= MAX_USES || indices.len() > MAX_INDICES => {
                format!("a system has at most {MAX_USES} equations, and {MAX_INDICES} indices")
            }
            _ if is_repeated => format!("two indices of `{name}` have one name"),
            _ if heads.iter().any(|it| it.0 == *name) => format!("`{name}` has a second equation"),
            Some((first, others)) if others.len() != indices.len() => {
                format!("`{name}` and `{first}` need equally many indices")
            }
            _ => {
                heads.push(head.clone());
                return Ok(());
            }
        };
        Err(Refusal::new(Cause::Kernel, fault, span))
    };
    equations(words, define, |_, words| {
        words.skip();
        Ok(())
    })?;
    if heads.is_empty() {
        return Err(words.expected("an equation such as `a(i) = a(i - 1)`"));
    }
    let position = |name: &str| heads.iter().position(|it| it.0 == name);
    equations(
        words,
        |_, _| Ok(()),
        |(sink, indices), words| {
            let (span, ends) = (words.span(), position(words.peek()).zip(position(sink)));
            words.skip();
            let Some((source, sink)) = ends else { return Ok(()) };
            let sums = list(words, |words| words.sum(indices))?;
            let is_uniform = |(at, (factors, _)): (usize, &(Vec<i64>, i64))| {
                factors.iter().enumerate().all(|(index, &factor)| factor == i64::from(index == at))
            };
            if sums.len() != indices.len() || !sums.iter().enumerate().all(is_uniform) {
                return Err(Refusal::new(
                    Cause::Unsupported,
                    "this use is not uniform: each index must be that of the left side, plus a number",
                    span,
                ));
            } else if uses.len() >= MAX_USES {
                return Err(Refusal::new(
                    Cause::Limit,
                    format!("a system has at most {MAX_USES} uses"),
                    span,
                ));
            }
            uses.push((
                Recurrence::new(source, sink, sums.iter().map(|it| -i128::from(it.1)).collect()),
                span.line,
            ));
            Ok(())
        },
    )?;
    Ok((heads, uses))
}
