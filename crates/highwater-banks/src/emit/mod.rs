//! C for a new layout: the kernel on it, and a wrapper that keeps the old signature.

mod function;
mod names;
mod pool;

use function::{Function, node, result_of};
use highwater_emit::Original;
use highwater_model::{
    Cause, ExprKind, Kernel, Place, Refusal, Span, Statement, StatementKind, Type, VariableId,
};
use names::{Names, words};
use pool::Pool;

use crate::Layout;
use crate::arrays::Array;
use crate::conversion::{self, Banked};

/// The wrapper, whose preamble holds the pool, the macros and `reordered` on `layout`.
pub(crate) fn wrapper(
    original: Original<'_>,
    reordered: &Kernel,
    arrays: &[Array],
    layout: &Layout,
    bank_bytes: u64,
) -> Result<Kernel, Refusal> {
    refuse_steering_tables(reordered)?;
    refuse_volatile(reordered)?;
    let source = String::from_utf8_lossy(original.source);
    let known =
        reordered.variables.iter().map(|own| &own.name).chain(&reordered.surroundings.reserved);
    let mut names = Names::new(known.map(String::as_str).chain([&*source]));
    let name = names.claim(&format!("{}_banked", reordered.name));
    let pool = Pool::new(reordered, layout, &mut names)?;

    let Function { mut body, parameters, .. } =
        Function::new(reordered, !has_local_names(original), &mut names);
    pool.redirect(&mut body, |id| (!reordered[id].extents.is_empty()).then_some(id));
    let (declarations, arguments): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
    let result = result_of(reordered);
    let ty = result.map_or(Type::Void, |id| reordered[id].ty);
    let head = format!(
        "{}\n/* {} on the new layout. A caller that keeps its data there can call this directly. */\n\
         static {} {name}({})",
        pool.text(reordered, bank_bytes),
        reordered.name,
        ty.c_name().unwrap_or("void"),
        if declarations.is_empty() { "void".to_owned() } else { declarations.join(", ") },
    );

    let mut wrapper = reordered.clone();
    wrapper.surroundings.preamble = highwater_emit::function(original, &head, &body)?;
    let mut call = node(ExprKind::Call { function: name.into(), arguments, pure: false }, ty);
    let mut kinds = Vec::from_iter(result.map(StatementKind::Declare));
    if let Some(result) = result {
        let target = Place::new(result, Vec::new(), Span::default());
        call = node(ExprKind::Assign { target, op: None, value: Box::new(call) }, ty);
    }
    kinds.push(StatementKind::Operation(call));
    wrapper.body = kinds.into_iter().map(|kind| Statement::new(kind, Span::default())).collect();
    conversion::surround(&mut wrapper, arrays, Banked::Twin);
    let twin_of = |id: VariableId| arrays.get(id.0.checked_sub(reordered.variables.len())?);
    pool.redirect(&mut wrapper, |id| twin_of(id).map(|array| array.variable));
    wrapper.pin_sizes();
    Ok(wrapper)
}

/// Whether the kernel's text may use a type, a constant or a macro that is out of sight before its
/// function.
fn has_local_names(Original { source, kernel }: Original<'_>) -> bool {
    let text = source.get(kernel.surroundings.function_start as usize..kernel.span.end as usize);
    let text = String::from_utf8_lossy(text.unwrap_or_default());
    let declaring =
        ["typedef", "enum", "sizeof", "define", "undef", "include", "using", "constexpr"];
    !kernel.surroundings.directives.is_empty() || words(&text).any(|word| declaring.contains(&word))
}

/// A copy would change when such a variable is accessed.
fn refuse_volatile(kernel: &Kernel) -> Result<(), Refusal> {
    let is_volatile = |name: &String| words(name).any(|word| word == "volatile");
    let found = kernel.variables.iter().find(|own| own.type_name.as_ref().is_some_and(is_volatile));
    found.map_or(Ok(()), |variable| {
        let message =
            format!("no C can be written for the banks, since `{}` is volatile", variable.name);
        Err(Refusal::new(Cause::Unsupported, message, variable.span))
    })
}

/// Control must be known without the pool.
fn refuse_steering_tables(kernel: &Kernel) -> Result<(), Refusal> {
    let mut found = None;
    kernel.walk(|statement| {
        if matches!(statement.kind, StatementKind::For(_) | StatementKind::Set(..)) {
            let mut is_table = |part: &highwater_model::Expr| {
                part.place().is_some_and(|own| !own.subscripts.is_empty())
            };
            found = found.or(statement.expressions().find(|expr| expr.any(&mut is_table)));
        }
    });
    let message = "no C can be written for the banks, since a table decides this value";
    found.map_or(Ok(()), |expr| Err(Refusal::new(Cause::Unsupported, message, expr.span)))
}
