//! C for a new layout: the kernel on it, and a wrapper that keeps the old signature.

mod function;
mod linker;
mod names;
mod pool;
mod resident;

use function::{Function, node, result_of};
use highwater_emit::{MovedArray, Original, move_arrays};
use highwater_model::pragma::Hold;
use highwater_model::{
    Cause, ExprKind, Kernel, Place, Refusal, Scope, Site, Span, Statement, StatementKind, Type,
    VariableId,
};
use names::{Names, words};
use pool::Pool;
pub use resident::{File, Residence, residents};

use crate::Plan;
use crate::arrays::{is_banked, reason_to_stay};
use crate::conversion::{self, Banked};

/// gcc 12 may address one of two arrays in the pool from a null base, and then drops the call as
/// having no effect.
const OPAQUE_TO_CALLERS: &str =
    "#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)\n__attribute__((noipa))\n#endif";

/// How the object that holds the arrays is linked.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Linking {
    /// Whether other files use it, so that it cannot be static.
    pub is_shared: bool,
    /// Whether it has a section of its own, which [`Rewriting::linker_script`] places.
    pub has_section: bool,
}

/// A [`Plan`] as changes to the user's files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewriting {
    /// The kernel to print in the place of the original. [`Self::finish`] completes that text.
    pub kernel: Kernel,
    /// A fragment for GNU ld that places the banks, given [`Linking::has_section`].
    pub linker_script: String,
    moved: Vec<MovedArray>,
    /// The object and its macros, for the kernel's file and for the others.
    declarations: [String; 2],
}

impl Rewriting {
    /// The `printed` file of the kernel, with the rest of its code on the new layout too.
    pub fn finish(&self, printed: &[u8]) -> Result<Vec<u8>, Refusal> {
        move_arrays(printed, &self.moved, &self.declarations[0])
    }

    /// Another of the [files](File) that use the residents, on the new layout.
    pub fn other_file(&self, text: &[u8]) -> Result<Vec<u8>, Refusal> {
        move_arrays(text, &self.moved, &self.declarations[1])
    }
}

impl Plan {
    /// The changes to the file `source` of the kernel, and to the others.
    pub fn rewriting(&self, source: &[u8], linking: Linking) -> Result<Rewriting, Refusal> {
        if self.moves_arrays() {
            return with_pool(Original { source, kernel: &self.original.kernel }, self, linking);
        }
        let kernel = self.reordered().clone();
        let linker_script = linker::script(&format!("{}_banks", kernel.name), 0, self.bank_bytes);
        Ok(Rewriting { kernel, linker_script, moved: Vec::new(), declarations: Default::default() })
    }
}

/// A wrapper, whose preamble holds the pool, the macros and the reordered kernel on the new layout.
fn with_pool(original: Original<'_>, plan: &Plan, linking: Linking) -> Result<Rewriting, Refusal> {
    let (reordered, Plan { arrays, layout, bank_bytes, .. }) = (plan.reordered(), plan);
    refuse_steering_tables(reordered)?;
    refuse_copies(reordered)?;
    refuse_threads(reordered)?;
    let source = String::from_utf8_lossy(original.source);
    let known =
        reordered.variables.iter().map(|own| &own.name).chain(&reordered.surroundings.reserved);
    let mut names = Names::new(known.map(String::as_str).chain([&*source]));
    let name = names.claim(&format!("{}_banked", reordered.name));
    let mut reordered = reordered.clone();
    for control in reordered.controls.iter_mut().filter(|control| control.name == "return") {
        control.name = names.claim("result");
    }
    let reordered = &reordered;
    let keeps_spelling = !has_local_names(original);
    let pool = Pool::new(reordered, layout, keeps_spelling, &mut names)?;

    let Function { mut body, parameters, .. } =
        Function::new(reordered, keeps_spelling, &mut names);
    pool.redirect(&mut body, |id| is_banked(&reordered[id]).then_some(id));
    let (declarations, arguments): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
    let result = result_of(reordered);
    let ty = result.map_or(Type::Void, |id| reordered[id].ty);
    let pool_texts = pool.texts(reordered, *bank_bytes, linking);
    let head = format!(
        "{}\n/* {} on the new layout. A caller that keeps its data there can call this directly. */\n\
         {OPAQUE_TO_CALLERS}\nstatic {} {name}({})",
        pool_texts[0],
        reordered.name,
        result.and_then(|id| body[id].type_name.as_deref()).or(ty.c_name()).unwrap_or("void"),
        if declarations.is_empty() { "void".to_owned() } else { declarations.join(", ") },
    );

    let mut wrapper = reordered.clone();
    // The new function still needs the declaration of each array that stays.
    let staying =
        wrapper.variables.iter_mut().filter(|it| !it.extents.is_empty() && !is_banked(it));
    for declaration in staying.filter_map(|it| it.declaration.as_mut()) {
        if matches!(declaration.site, Site::Exclusive { .. }) {
            declaration.site = Site::Shared;
        }
    }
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
    wrapper.surroundings.assumptions.extend(pool::assumptions(reordered));
    let at_file_scope = plan.residents.iter().filter(|&&id| reordered[id].scope == Scope::Global);
    let moved: Vec<_> = at_file_scope.filter_map(|&id| pool.moved(reordered, id)).collect();
    wrapper.surroundings.mentions.retain(|name| moved.iter().all(|array| array.name != *name));
    let linker_script = linker::script(&pool.name, layout.bytes(), *bank_bytes);
    Ok(Rewriting { kernel: wrapper, linker_script, moved, declarations: pool_texts })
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

fn unwritable(why: &str, span: Span) -> Result<(), Refusal> {
    let message = format!("no C can be written for the banks, since {why}");
    Err(Refusal::new(Cause::Unsupported, message, span))
}

/// Refuses a variable that a copy in the pool could not stand for.
fn refuse_copies(kernel: &Kernel) -> Result<(), Refusal> {
    for variable in &kernel.variables {
        let may_overlap = variable.declaration.as_ref().is_some_and(|it| it.may_overlap);
        let is_copied = variable.extents.is_empty() || is_banked(variable);
        let why = reason_to_stay(variable).filter(|_| is_copied);
        let Some(why) = why.or(may_overlap.then_some("may overlap another argument")) else {
            continue;
        };
        return unwritable(&format!("`{}` {why}", variable.name), variable.span);
    }
    Ok(())
}

/// The new kernel runs in one thread and on one pool, and must do the same so.
fn refuse_threads(kernel: &Kernel) -> Result<(), Refusal> {
    if kernel.surroundings.is_reentered || kernel.first_orphaned_directive().is_some() {
        let span = kernel.first_orphaned_directive().unwrap_or(kernel.span);
        return unwritable("several threads run the kernel at once, and would share them", span);
    }
    let holds = kernel.holds();
    for (pragma, span) in kernel.pragmas() {
        let is_held = |id: &VariableId| matches!(holds[id.0], Hold::Shape(_));
        if let Some(id) = pragma.private_variables().into_iter().find(is_held) {
            return unwritable(&format!("this directive copies `{}`", kernel[id].name), span);
        }
    }
    Ok(())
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
    found.map_or(Ok(()), |expr| unwritable("a table decides this value", expr.span))
}
