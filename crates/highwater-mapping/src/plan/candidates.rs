//! Which variables a kernel owns, and which of those can be moved.

use highwater_math::{Affine, Var};
use highwater_model::{
    Diagnostic, Expr, ExprKind, Kernel, Refusal, Scope, Site, Span, StatementKind, Storage,
    Variable, VariableId,
};
use highwater_polyhedral::{Context, Lifetimes};

use super::Temporary;

/// A caller's array that is only read, or an argument, is not the kernel's own.
fn is_owned(variable: &Variable, is_written: bool) -> bool {
    let is_argument = variable.scope == Scope::Parameter && variable.extents.is_empty();
    let is_local = variable.scope == Scope::Local && !variable.set_before;
    !(variable.visible_after || variable.constant || variable.streamed || is_argument)
        && (is_local || is_written)
}

pub fn temporaries(
    kernel: &Kernel,
    lifetimes: Result<&Lifetimes<'_>, &Diagnostic>,
) -> Result<Vec<Temporary>, Refusal> {
    let mut uses: Vec<Vec<&Expr>> = vec![Vec::new(); kernel.variables.len()];
    for statement in &kernel.body {
        statement.walk_expressions(&mut |part| {
            part.place().into_iter().for_each(|place| uses[place.variable.0].push(part));
        });
    }
    let (context, mut temporaries) = (Context::new()?, Vec::new());
    for ((id, variable), uses) in kernel.each_variable().zip(uses) {
        let is_written = uses.iter().any(|own| !matches!(own.kind, ExprKind::Load(_)));
        if uses.is_empty() || !is_owned(variable, is_written) {
            continue;
        }
        let conflicts =
            lifetimes.ok().filter(|own| own.is_in_bounds(id)).map(|own| own.conflicts(&context));
        let declared = match (kernel.declared_elements(id), &conflicts) {
            (Some(declared), _) => declared,
            (None, Some(conflicts)) => {
                let rows = conflicts
                    .footprint(id)?
                    .maximum(&Affine::var(Var(0)))?
                    .map_or(0, |last| last + 1);
                let inner = variable
                    .extents
                    .iter()
                    .skip(1)
                    .flatten()
                    .filter_map(|own| own.constant(kernel));
                inner.fold(rows, i128::saturating_mul).unsigned_abs()
            }
            (None, None) => continue,
        };
        let obstacle = lifetimes.err().cloned().or_else(|| obstacle_in_text(variable, &uses));
        let mut obstacle = obstacle.or_else(|| obstacle_in_pragmas(kernel, variable));
        if let Some(conflicts) = conflicts.filter(|_| variable.set_before && obstacle.is_none())
            && !conflicts.inputs(id)?.is_empty()?
        {
            obstacle = Some(Diagnostic::new("it brings values into the kernel", variable.span));
        }
        let obstacle = obstacle.filter(|_| !variable.extents.is_empty());
        temporaries.push(Temporary { variable: id, declared, home: None, obstacle, quality: None });
        context.renew_work();
    }
    Ok(temporaries)
}

fn obstacle_in_text(variable: &Variable, uses: &[&Expr]) -> Option<Diagnostic> {
    if variable.type_name.as_deref().is_some_and(|name| name.starts_with("volatile ")) {
        return Some(Diagnostic::new("it is volatile", variable.span));
    }
    if variable.values.is_some() {
        return Some(Diagnostic::new("it is a table of indices", variable.span));
    }
    let mut has_effect = |part: &Expr| {
        matches!(
            part.kind,
            ExprKind::Assign { .. }
                | ExprKind::Increment { .. }
                | ExprKind::Call { pure: false, .. }
        )
    };
    uses.iter().find_map(|own| match own.kind {
        ExprKind::Address { .. } => {
            Some(Diagnostic::new("a function with no body gets its address", own.span))
        }
        _ if own.place()?.subscripts.iter().any(|index| index.any(&mut has_effect)) => {
            Some(Diagnostic::new("a subscript has a side effect", own.span))
        }
        _ => None,
    })
}

/// The peaks of `wanted`. The other variables are made constant, which spares their analysis.
pub fn peaks(kernel: &Kernel, wanted: &[VariableId]) -> Result<Storage, Refusal> {
    let mut alone = kernel.clone();
    for (index, variable) in alone.variables.iter_mut().enumerate() {
        variable.constant |= !wanted.contains(&VariableId(index));
    }
    highwater_polyhedral::analyze(&alone)
}

/// An array that a pragma names must keep its name, and each thread needs its own private ones.
pub fn can_share(kernel: &Kernel, lifetimes: &Lifetimes<'_>, id: VariableId) -> bool {
    pragmas_naming(kernel, &kernel[id]).is_empty() && !lifetimes.is_private(id)
}

/// These pragmas speak of an array's dependences, order of accesses or dimensions, which folding changes.
fn obstacle_in_pragmas(kernel: &Kernel, variable: &Variable) -> Option<Diagnostic> {
    const BINDING: [&str; 7] =
        ["dependence", "stream", "dim", "reduction", "lastprivate", "depend", "map"];
    let is_binding = |word: &str| BINDING.iter().any(|known| known.eq_ignore_ascii_case(word));
    let (_, span) = pragmas_naming(kernel, variable)
        .into_iter()
        .find(|(text, _)| words(text).any(is_binding))?;
    Some(Diagnostic::new("a pragma relies on its shape", span))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

fn pragmas_naming<'k>(kernel: &'k Kernel, variable: &Variable) -> Vec<(&'k str, Span)> {
    let name = match &variable.declaration {
        Some(own) if own.site == Site::Inside => own.path.first().unwrap_or(&variable.name),
        _ => &variable.name,
    };
    let mut found = Vec::new();
    kernel.walk(|statement| {
        if let StatementKind::Pragma(text) = &statement.kind {
            found.extend(
                words(text).any(|word| word == name).then_some((text.as_str(), statement.span)),
            );
        }
    });
    found
}
