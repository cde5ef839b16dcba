//! Chooses the kernel.

use highwater_model::{Diagnostic, Setting, Span};

use super::usage::Index;
use crate::syntax::ast::{self, StatementKind};
use crate::syntax::{Function, Outline};
use crate::text::{Kind, Tokens};

/// The text that is the kernel.
pub struct Region<'o, 'a> {
    pub function: &'o Function<'a>,
    pub statements: &'o [ast::Statement<'a>],
    /// What lies between its braces or its pragmas.
    pub tokens: Tokens,
    pub is_marked: bool,
}

type Found<T> = std::result::Result<T, Diagnostic>;

pub fn find_region<'o, 'a>(
    outline: &'o Outline<'a>,
    wanted: Option<&str>,
) -> Found<Region<'o, 'a>> {
    let tokens = &outline.unit.tokens;
    let marks = |function: &Function<'a>| -> Vec<usize> {
        function
            .body
            .range()
            .filter(|&at| tokens[at].kind == Kind::Directive && tokens[at].text == "scop")
            .collect()
    };
    let function = match wanted {
        Some(name) => outline.function(name).ok_or_else(|| {
            let unknown = format!("there is no function `{name}` with a body");
            outline
                .fault_around(name)
                .cloned()
                .unwrap_or_else(|| choose(&unknown, &outline.functions.iter().collect::<Vec<_>>()))
        })?,
        None => {
            let marked: Vec<_> =
                outline.functions.iter().filter(|function| !marks(function).is_empty()).collect();
            match marked[..] {
                [] => only_root(outline)?,
                [only] => only,
                _ => return Err(choose("several functions have a `#pragma scop`", &marked)),
            }
        }
    };
    let body = outline.body_of(function)?;
    match marks(function)[..] {
        [] => {
            let tokens = Tokens { first: function.body.first + 1, end: function.body.end - 1 };
            Ok(Region { function, statements: body, tokens, is_marked: false })
        }
        [start] => {
            let (statements, end) = marked_statements(body, start).ok_or_else(|| {
                Diagnostic::new(
                    "this `#pragma scop` has no `#pragma endscop` in the same block",
                    tokens[start].span,
                )
                .with_help("add one after the kernel's last statement")
            })?;
            Ok(Region {
                function,
                statements,
                tokens: Tokens { first: start + 1, end },
                is_marked: true,
            })
        }
        [_, second, ..] => Err(Diagnostic::new(
            format!("`{}` has a second `#pragma scop`", function.name()),
            tokens[second].span,
        )
        .with_help("keep one region, which may hold several loop nests")),
    }
}

fn choose(fault: &str, candidates: &[&Function<'_>]) -> Diagnostic {
    const MAX_LISTED: usize = 40;
    let mut names: Vec<_> = candidates
        .iter()
        .take(MAX_LISTED)
        .map(|function| format!("`{}`", function.name()))
        .collect();
    names.extend((candidates.len() > MAX_LISTED).then(|| "...".to_owned()));
    let fault = Diagnostic::new(fault, Span::default());
    match candidates {
        [] => fault
            .with_help("give the file that defines the kernel, with the `-D` flags that select it"),
        _ => fault
            .with_help(format!("choose the kernel from {}", names.join(", ")))
            .about(Setting::Function),
    }
}

/// The one function of the user's own file, `main` aside, that no other calls.
fn only_root<'o, 'a>(outline: &'o Outline<'a>) -> Found<&'o Function<'a>> {
    let is_own = |token: usize| outline.unit.tokens[token].span.file == 0;
    if let Some((_, fault)) = outline.unparsed.iter().find(|(tokens, _)| is_own(tokens.first)) {
        return Err(fault.clone());
    }
    let mut functions: Vec<_> =
        outline.functions.iter().filter(|function| function.name() != "main").collect();
    let bodies: Vec<_> = functions.iter().map(|function| function.body).collect();
    if functions.iter().any(|function| is_own(function.body.first)) {
        functions.retain(|function| is_own(function.body.first));
    }
    let usage = Index::new(outline.unit);
    let is_called = |function: &Function<'a>| {
        usage.uses(function.name(), usage.everywhere()).iter().any(|&token| {
            let around = bodies.get(bodies.partition_point(|body| body.end <= token));
            around.is_some_and(|body| body.first <= token && *body != function.body)
        })
    };
    let roots: Vec<_> = functions.iter().copied().filter(|function| !is_called(function)).collect();
    match roots[..] {
        [only] => Ok(only),
        [] if outline.functions.is_empty() => Err(choose("the file defines no function", &[])),
        [] => Err(choose(
            "no function stands out as the kernel",
            &outline.functions.iter().collect::<Vec<_>>(),
        )),
        _ => Err(choose("several functions could be the kernel", &roots)),
    }
}

/// The statements after the pragma at token `start`, and the token of its `endscop`.
fn marked_statements<'s, 'a>(
    list: &'s [ast::Statement<'a>],
    start: usize,
) -> Option<(&'s [ast::Statement<'a>], usize)> {
    let position = list.iter().position(|statement| statement.tokens.range().contains(&start))?;
    let inner = match &list[position].kind {
        StatementKind::Compound(inner) => return marked_statements(inner, start),
        StatementKind::If(_, then, otherwise) => {
            otherwise.as_ref().filter(|own| own.tokens.first <= start).unwrap_or(then)
        }
        StatementKind::Loop { body, .. }
        | StatementKind::DoWhile(body, _)
        | StatementKind::Switch(_, body) => body,
        _ => {
            let rest = &list[position + 1..];
            let end =
                rest.iter().position(|own| matches!(own.kind, StatementKind::Pragma("endscop")))?;
            return Some((&rest[..end], rest[end].tokens.first));
        }
    };
    marked_statements(std::slice::from_ref(inner), start)
}
