//! A program that runs both versions of a kernel and compares their outputs.
//!
//! It is the user's file, whose kernel has the old text and the new under a switch. The kernel's
//! function starts with code that gives its pointers memory and its inputs values, since only
//! there do all names and types mean what they should.

mod stubs;
mod visits;

use highwater_model::skeleton::{DoubtKind, Skeleton};
use highwater_model::{Cause, Kernel, Refusal, Scope, Site, Type};
use visits::Visits;

use crate::lex;
use crate::splice::{Original, preamble, replacement};

const RUNTIME: &str = include_str!("runtime.c");

/// Integer inputs stay below this, so that sums and products of a few do not overflow.
const INTEGER_LIMIT: u128 = 128;

/// A C program that calls the original kernel and `kernel` several times each on the same random
/// inputs, and compares the bits of all outputs and of the arguments to functions that have no
/// body. It exits with 0 if they are equal, and else names the first that differs.
///
/// `reached` has, for each variable with no outermost extent, the number of elements that it needs.
pub fn testbench(
    original: Original<'_>,
    kernel: &Kernel,
    reached: &[u128],
) -> Result<Vec<u8>, Refusal> {
    let (region, old) = (original.region()?, original.kernel);
    refuse_exposed_declarations(original)?;
    let visits = Visits { kernel: old, reached, limit: integer_limit(old)? };
    let is_local = |scope: Scope| matches!(scope, Scope::Local | Scope::Static);
    let start = old.surroundings.function_start as usize;
    let entry = visits.sizes() + &visits.prepare(|scope| !is_local(scope));
    let opening = format!("\n{}if (!highwater_rewritten) {{", visits.prepare(is_local));

    let labels = lex::words(&original.source[region.clone()]).map(str::to_owned).collect();
    let mut closing = b"\n} else {".to_vec();
    for directive in kernel.surroundings.directives.iter().skip(old.surroundings.directives.len()) {
        closing.extend(format!("\n{directive}").as_bytes());
    }
    closing.extend(replacement(original, kernel, labels)?);
    closing.extend(b"\n}\n");
    if !original.is_whole_function() {
        closing.extend(format!("{}highwater_record_outputs();\n", visits.controls()).as_bytes());
    }

    let first = if original.source.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let mut text = original.edited(vec![
        (0..first, RUNTIME.into()),
        preamble(kernel),
        (start..start, format!("\n{entry}").into()),
        (region.start..region.start, opening.into()),
        (region.end..region.end, closing),
    ])?;
    let ending = [String::from("\n"), driver(old), stubs::stubs(old)];
    text.extend(ending.concat().as_bytes());
    Ok(text)
}

fn refuse_exposed_declarations(original: Original<'_>) -> Result<(), Refusal> {
    let kernel = original.kernel;
    let variables = kernel.variables.iter().filter(|own| {
        own.visible_after && own.declaration.as_ref().is_some_and(|own| own.site == Site::Inside)
    });
    let controls = kernel.controls.iter().filter(|own| own.visible_after && !own.declared_outside);
    let mut exposed = variables.map(|own| own.span).chain(controls.map(|own| own.span));
    match exposed.next().filter(|_| !original.is_whole_function()) {
        Some(span) => {
            let message = "no testbench can be written, since code after the region uses this";
            Err(Refusal::new(Cause::Unsupported, message, span)
                .with_help("declare it before `#pragma scop`"))
        }
        None => Ok(()),
    }
}

/// Where data are subscripts, they must stay inside the arrays.
fn integer_limit(kernel: &Kernel) -> Result<u128, Refusal> {
    let doubts = Skeleton::new(kernel)?.doubts;
    let indexed = kernel.variables.iter().zip(doubts).filter(|(own, doubt)| {
        own.constant || doubt.is_some_and(|doubt| doubt.kind == DoubtKind::Subscript)
    });
    let extents = indexed.flat_map(|(own, _)| &own.extents).flatten();
    let extents = extents.filter_map(|extent| u128::try_from(extent.constant(kernel)?).ok());
    Ok(extents.fold(INTEGER_LIMIT, u128::min).max(2))
}

/// `highwater_call`, which calls the kernel's function once.
fn driver(kernel: &Kernel) -> String {
    let mut text = String::from("static void highwater_call(void) {\n");
    let mut arguments = Vec::new();
    for parameter in &kernel.surroundings.parameters {
        let size = kernel.sizes.iter().find(|size| size.name == parameter.name);
        let scalar = kernel.variables.iter().find(|own| {
            (&own.name, own.scope, own.extents.len()) == (&parameter.name, Scope::Parameter, 0)
        });
        arguments.push(match (&parameter.record, size.and_then(|size| size.value), scalar) {
            (Some(declaration), ..) => {
                text += &format!("  static {declaration};\n");
                parameter.name.clone()
            }
            (_, Some(value), _) => value.to_string(),
            (_, _, Some(own)) if own.ty.range().is_some() => "1 + highwater_random() % 3".into(),
            (_, _, Some(_)) => "highwater_real()".into(),
            _ => "0".into(),
        });
    }
    let call = format!("{}({})", kernel.name, arguments.join(", "));
    text += &match kernel.surroundings.result.as_ref().map(|result| result.ty) {
        Some(ty) => {
            let (name, kind) = (ty.c_name().unwrap_or("long long"), kind_of(ty));
            format!(
                "  {name} highwater_result = {call};\n  \
                 highwater_record(\"the result\", &highwater_result, sizeof highwater_result, {kind});\n"
            )
        }
        None => format!("  {call};\n"),
    };
    text + "}\n"
}

/// The runtime's name for the kind of number that `ty` is.
fn kind_of(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "HIGHWATER_TRUTH",
        Type::Int { .. } => "HIGHWATER_INTEGER",
        Type::Float { .. } => "HIGHWATER_REAL",
        _ => "HIGHWATER_COMPLEX",
    }
}
