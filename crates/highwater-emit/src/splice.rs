//! Puts a kernel in the place of the text that it was read from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use highwater_model::{
    Cause, ControlId, Diagnostic, Kernel, Refusal, Scope, Site, Span, Surroundings, VariableId,
};

use crate::body::Printer;
use crate::macros::MacroUses;
use crate::names::{self, Names};
use crate::page::{self, Page};
use crate::scopes::{Object, Usage};
use crate::storage::{self, Allocation, Baseline, Footprint};
use crate::{checks, lex, pragmas};

/// A file, and the kernel that was read from it.
#[derive(Clone, Copy, Debug)]
pub struct Original<'a> {
    /// The bytes of the first of the kernel's files.
    pub source: &'a [u8],
    /// The model, as it was read.
    pub kernel: &'a Kernel,
}

/// A text to put in the place of some bytes.
pub(crate) type Edit = (Range<usize>, Vec<u8>);

impl Original<'_> {
    pub(crate) fn region(self) -> Result<Range<usize>, Refusal> {
        let Kernel { span, surroundings, .. } = self.kernel;
        if let Some(Diagnostic { message, span, .. }) = &surroundings.obstacle {
            return Err(Refusal::new(Cause::Unsupported, message, *span));
        }
        let region = span.start as usize..span.end as usize;
        let is_there = span.is_known() && self.source.get(region.clone()).is_some();
        is_there.then_some(region).ok_or_else(stale)
    }

    /// Whether the kernel is the whole body of its function.
    pub(crate) fn is_whole_function(self) -> bool {
        self.kernel.surroundings.function_start == self.kernel.span.start
    }

    pub(crate) fn edited(self, mut edits: Vec<Edit>) -> Result<Vec<u8>, Refusal> {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut copied) = (Vec::new(), 0);
        for (range, new) in edits {
            text.extend(self.source.get(copied..range.start).ok_or_else(stale)?);
            text.extend(new);
            copied = range.end;
        }
        text.extend(self.source.get(copied..).ok_or_else(stale)?);
        Ok(text)
    }
}

fn stale() -> Refusal {
    Refusal::new(Cause::Kernel, "the kernel was not read from this text", Span::default())
}

/// A rewritten file, with what its user should know of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewritten {
    /// The whole file.
    pub text: Vec<u8>,
    /// The pragmas that are dropped, and the storage that has moved.
    pub warnings: Vec<Diagnostic>,
    /// What the original kernel takes.
    pub before: Footprint,
    /// What the new one takes.
    pub after: Footprint,
}

/// The text of [`rewrite`].
pub fn rewrite_file(original: Original<'_>, kernel: &Kernel) -> Result<Vec<u8>, Refusal> {
    Ok(rewrite(original, kernel)?.text)
}

/// The user's whole file, with `kernel` in the place of the original one.
///
/// Every comment is kept, and so is the text of each outermost loop that has not changed. Sizes
/// that are [pinned](highwater_model::Size::pinned) are checked: at compile time if they are
/// known then, and else by a trap. What was static stays static. New arrays are automatic until
/// the stack has grown by 1 KiB, and then static, unless each thread needs its copy.
pub fn rewrite(original: Original<'_>, kernel: &Kernel) -> Result<Rewritten, Refusal> {
    let region = original.region()?;
    let mut text = Vec::new();
    let newline = page::newline_of(original.source);
    // A spelling is one that holds at the end of the text, so every directive comes first.
    for directive in &kernel.surroundings.directives {
        let mark = if directive.starts_with('#') { "" } else { "#" };
        text.extend([newline, mark.as_bytes(), directive.as_bytes()].concat());
    }
    let (mut rewritten, functions) = replacement(original, kernel)?;
    text.append(&mut rewritten.text);
    let old = &original.source[region.clone()];
    let last_line = old.rsplit(|&byte| byte == b'\n').next().filter(|_| old.contains(&b'\n'));
    text.extend(newline);
    text.extend(last_line.filter(|line| line.trim_ascii().is_empty()).unwrap_or_default());
    let mut preamble = preamble(kernel, &[&functions[..], &text].concat(), newline);
    if let Some(functions) = functions.strip_prefix(newline) {
        preamble.1.extend([functions, newline].concat());
    }
    let mut edits = withdrawn_declarations(original.source, kernel)?;
    edits.extend([preamble, (region, text)]);
    Ok(Rewritten { text: original.edited(edits)?, ..rewritten })
}

/// A function with the statements of `kernel` and the comments of the original, under `head`. It
/// can serve as a [preamble](highwater_model::Surroundings::preamble).
pub fn function(original: Original<'_>, head: &str, kernel: &Kernel) -> Result<Vec<u8>, Refusal> {
    let (newline, mut whole) = (page::newline_of(original.source), original.kernel.clone());
    whole.surroundings.function_start = whole.span.start;
    let body = replacement(Original { kernel: &whole, ..original }, kernel)?.0.text;
    let head = head.lines().map(str::as_bytes).collect::<Vec<_>>().join(newline);
    Ok([&head, &b" {"[..], &body, newline, b"}", newline, newline].concat())
}

/// What goes before the function, if its new body has `text`.
fn preamble(kernel: &Kernel, text: &[u8], newline: &[u8]) -> Edit {
    let Surroundings { definition_start, preamble, aliases, imports, .. } = &kernel.surroundings;
    let used: HashSet<_> = lex::words(text).chain(lex::words(preamble)).collect();
    let is_needed =
        |line: &&String| names::alias_in(line).is_some_and(|alias| used.contains(alias));
    let aliases: Vec<_> = aliases.iter().filter(is_needed).collect();
    let is_used = |name: &str| {
        used.contains(name)
            || aliases.iter().any(|it| lex::words(it.as_bytes()).any(|word| word == name))
    };
    let imports = imports.iter().filter(|(name, _)| is_used(name)).map(|(_, text)| text);
    let lines = imports.chain(aliases.iter().copied()).flat_map(|text| text.lines());
    let lines = lines.flat_map(|line| [line.as_bytes(), newline]);
    let start = *definition_start as usize;
    (start..start, lines.chain([&preamble[..]]).collect::<Vec<_>>().concat())
}

/// The lines that take the place of the kernel's text, with the data where the stack allows, and
/// the functions that they call.
fn replacement(original: Original<'_>, kernel: &Kernel) -> Result<(Rewritten, Vec<u8>), Refusal> {
    kernel.validate()?;
    let baseline = Baseline::new(original.kernel, kernel);
    let mut draft = Draft::new(original, kernel, &baseline, BTreeSet::new())?;
    let mut warnings = Vec::new();
    if baseline.excess(&draft.allocations).is_some() {
        let enclosed = storage::with_blocks(kernel);
        let second = Draft::new(original, &enclosed, &baseline, BTreeSet::new())?;
        let is_better = baseline.excess(&second.allocations) < baseline.excess(&draft.allocations);
        let kernel = if is_better { &enclosed } else { kernel };
        draft = if is_better { second } else { draft };
        let is_shared =
            kernel.surroundings.is_reentered || kernel.first_orphaned_directive().is_some();
        let moved = baseline.overflow(draft.allocations.clone());
        if !is_shared && !moved.is_empty() {
            warnings.extend(storage::warn_of_static(kernel, &moved));
            draft = Draft::new(original, kernel, &baseline, moved)?;
        }
    }
    if let Some(bytes) = baseline.excess(&draft.allocations) {
        let message = format!("each thread that runs the kernel needs {bytes} more bytes of stack");
        warnings.push(Diagnostic::new(message, kernel.span));
    }
    draft.pragmas.extend(pragmas::in_preamble(original.kernel, &kernel.surroundings.preamble));
    warnings.extend(pragmas::losses(original.kernel, &draft.pragmas));
    let (before, after) = (Footprint::of(&baseline.before), Footprint::of(&draft.compiled));
    Ok((Rewritten { text: draft.text, warnings, before, after }, draft.functions))
}

/// One printing of a kernel.
struct Draft {
    functions: Vec<u8>,
    text: Vec<u8>,
    allocations: Vec<Allocation>,
    /// The same, as far as a compiler keeps them.
    compiled: Vec<Allocation>,
    pragmas: Vec<pragmas::Printed>,
}

impl Draft {
    /// Prints `kernel`, with the automatic variables in `moved` as static ones.
    fn new(
        original: Original<'_>,
        kernel: &Kernel,
        baseline: &Baseline,
        moved: BTreeSet<VariableId>,
    ) -> Result<Self, Refusal> {
        let page = Page::new(original.source, original.region()?);
        let page = if kernel.surroundings.preamble.is_empty() { page } else { page.blank() };
        let mut names = Names::new(kernel, true);
        names.macro_uses = Some(MacroUses::of(original.kernel).into());
        let mut printer = Printer::new(names, page);
        (printer.original, printer.moved) = (Some(original.kernel), moved);
        let outer = kernel.each_variable().filter(|(_, it)| names::is_declared_outside(it));
        printer.declared.extend(outer.map(|(id, _)| Object::Variable(id)));
        let outer = (0..kernel.controls.len()).map(ControlId);
        printer
            .declared
            .extend(outer.filter(|&id| kernel[id].declared_outside).map(Object::Control));
        let mut has_checks = false;
        let first_statement = printer.kernel(|page| {
            checks::at_compile_time(kernel, page);
            has_checks = !page.text.is_empty();
        })?;

        let mut opening = printer.page.blank();
        checks::at_run_time(kernel, &mut opening);
        mention_unused(original, &printer, &mut opening);
        printer.page.insert(first_statement, opening);

        // Braces keep new names from the rest of the function, unless it needs one of them.
        let is_exposed = |object: &Object| match *object {
            Object::Variable(id) => names::is_exposed(kernel, &kernel[id]),
            Object::Control(id) => kernel[id].visible_after,
        };
        let declares = has_checks || first_statement > 0 || !printer.entered.is_empty();
        if declares && !original.is_whole_function() && !printer.entered.iter().any(is_exposed) {
            let mut brace = printer.page.blank();
            brace.line("{");
            printer.page.insert(0, brace);
            printer.page.line("}");
        }
        let compiled = baseline.with(crate::frame::as_compiled(kernel, &printer.allocations));
        let allocations = baseline.with(printer.allocations.into_values());
        Ok(Self {
            functions: printer.functions,
            text: printer.page.text,
            allocations,
            compiled,
            pragmas: printer.pragmas,
        })
    }
}

/// Keeps compilers from warning of what the old text named and the new one does not, or only sets.
fn mention_unused(original: Original<'_>, printer: &Printer<'_>, page: &mut Page<'_>) {
    let (kernel, Usage { accessed, read, .. }) = (printer.names.kernel, &printer.usage);
    let mut used: HashSet<_> =
        lex::code_words(&printer.page.text).chain(lex::code_words(&printer.functions)).collect();
    let was_read = Usage::of(original.kernel).read;
    let rest = original.source.get(original.kernel.span.end as usize..).unwrap_or_default();
    let later: HashSet<_> = lex::code_words(rest).collect();
    for &object in accessed.difference(read) {
        let can_warn = match object {
            Object::Variable(id) if kernel[id].scope == Scope::Parameter => {
                kernel[id].extents.is_empty()
            }
            Object::Variable(id) => kernel[id].scope != Scope::Global,
            Object::Control(_) => true,
        };
        let name = printer.names.first_word(object);
        if can_warn && (was_read.contains(&object) || !later.contains(name)) {
            used.remove(name);
        }
    }
    let withdrawn = kernel.each_variable().filter(|&(id, variable)| {
        matches!(variable.declaration.as_ref().map(|it| &it.site), Some(Site::Exclusive { .. }))
            && !(variable.is_as_declared() && accessed.contains(&Object::Variable(id)))
    });
    let withdrawn: HashSet<_> = withdrawn.filter_map(|(_, it)| names::root(it)).collect();
    let is_unused =
        |name: &&String| !used.contains(name.as_str()) && !withdrawn.contains(name.as_str());
    let unused = kernel.surroundings.mentions.iter().filter(is_unused);
    let unused: Vec<_> = unused.map(|name| format!("(void){name};")).collect();
    if !unused.is_empty() {
        page.line(unused.join(" "));
    }
}

/// Takes out the declarators, outside the kernel's text, of what it no longer uses as declared.
fn withdrawn_declarations(source: &[u8], kernel: &Kernel) -> Result<Vec<Edit>, Refusal> {
    let usage = Usage::of(kernel);
    let mut declarations: BTreeMap<Span, (&[Span], BTreeSet<usize>)> = BTreeMap::new();
    for (id, variable) in kernel.each_variable() {
        if let Some(Site::Exclusive { whole, declarators, position }) =
            variable.declaration.as_ref().map(|it| &it.site)
            && !(variable.is_as_declared() && usage.accessed.contains(&Object::Variable(id)))
        {
            declarations
                .entry(*whole)
                .or_insert((declarators, BTreeSet::new()))
                .1
                .insert(*position);
        }
    }
    let range = |span: &Span| span.start as usize..span.end as usize;
    let edit = |(whole, (declarators, gone)): (Span, (&[Span], BTreeSet<usize>))| {
        let left = declarators.iter().enumerate().filter(|(position, _)| !gone.contains(position));
        let left: Vec<_> = left.map(|(_, span)| source.get(range(span))).collect::<Option<_>>()?;
        if left.is_empty() {
            return Some((with_its_line(source, range(&whole))?, Vec::new()));
        }
        Some((
            range(declarators.first()?).start..range(declarators.last()?).end,
            left.join(&b", "[..]),
        ))
    };
    declarations.into_iter().map(edit).collect::<Option<_>>().ok_or_else(stale)
}

/// `range`, or its whole line if nothing else is on that.
pub(crate) fn with_its_line(source: &[u8], range: Range<usize>) -> Option<Range<usize>> {
    let is_break = |byte: &u8| *byte == b'\n';
    let before = source.get(..range.start)?.rsplit(is_break).next()?;
    let after = source.get(range.end..)?.split_inclusive(is_break).next().unwrap_or_default();
    let is_alone = before.trim_ascii().is_empty() && after.trim_ascii().is_empty();
    Some(if is_alone { range.start - before.len()..range.end + after.len() } else { range })
}
