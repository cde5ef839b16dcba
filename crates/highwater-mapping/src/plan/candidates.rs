//! Which variables a kernel owns, and which of those can be moved.

use highwater_model::{
    Budget, Diagnostic, Expr, ExprKind, Kernel, Refusal, Scope, Site, Span, StatementKind, Storage,
    Variable, VariableId,
};
use highwater_polyhedral::History;

use super::Temporary;
use crate::lives::Lives;

/// A caller's array that is only read, or an argument, is not the kernel's own.
fn is_owned(variable: &Variable, is_written: bool) -> bool {
    let is_argument = variable.scope == Scope::Parameter && variable.extents.is_empty();
    let is_local = variable.scope == Scope::Local && !variable.set_before;
    !(variable.visible_after || variable.constant || variable.streamed || is_argument)
        && (is_local || is_written)
}

pub fn temporaries(
    kernel: &Kernel,
    lives: Result<&Lives<'_>, &Diagnostic>,
    budget: &Budget,
) -> Result<Vec<Temporary>, Refusal> {
    let mut uses: Vec<Vec<&Expr>> = vec![Vec::new(); kernel.variables.len()];
    for statement in &kernel.body {
        statement.walk_expressions(&mut |part| {
            part.place().into_iter().for_each(|place| uses[place.variable.0].push(part));
        });
    }
    let mut temporaries = Vec::new();
    for ((id, variable), uses) in kernel.each_variable().zip(uses) {
        let is_written = uses.iter().any(|own| !matches!(own.kind, ExprKind::Load(_)));
        if uses.is_empty() || !is_owned(variable, is_written) {
            continue;
        }
        let known = lives.ok().filter(|lives| lives.is_in_bounds(id));
        let declared = match (kernel.declared_elements(id), known) {
            (Some(declared), _) => declared,
            (None, Some(lives)) => {
                let rows = lives.rows(id, budget)?;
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
        let obstacle = lives.err().cloned().or_else(|| obstacle_in_text(variable, &uses));
        let mut obstacle = obstacle.or_else(|| obstacle_in_pragmas(kernel, variable));
        if let Some(lives) = known.filter(|_| variable.set_before && obstacle.is_none())
            && lives.has_inputs(id, budget)?
        {
            obstacle = Some(Diagnostic::new("it brings values into the kernel", variable.span));
        }
        let obstacle = obstacle.filter(|_| !variable.extents.is_empty());
        temporaries.push(Temporary { variable: id, declared, home: None, obstacle, quality: None });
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
pub fn peaks(kernel: &Kernel, wanted: &[VariableId], budget: &Budget) -> Result<Storage, Refusal> {
    let mut alone = kernel.clone();
    for (index, variable) in alone.variables.iter_mut().enumerate() {
        variable.constant |= !wanted.contains(&VariableId(index));
    }
    Ok(History::within(&alone, budget)?.storage().clone())
}

/// An array that a pragma names must keep its name, and each thread needs its own private ones.
pub fn can_share(kernel: &Kernel, lives: &Lives<'_>, id: VariableId) -> bool {
    pragmas_naming(kernel, &kernel[id]).is_empty() && !lives.is_private(id)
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
