//! Puts a kernel in the place of the text that it was read from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use highwater_model::{Cause, ControlId, Diagnostic, Kernel, Refusal, Site, Span};

use crate::body::Printer;
use crate::lex;
use crate::names::{self, Names};
use crate::page::{self, Page};
use crate::scopes::{Object, Usage};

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

/// The user's whole file, with `kernel` in the place of the original one.
///
/// Every comment is kept, and so is the text of each outermost loop that has not changed. Sizes
/// that are [pinned](highwater_model::Size::pinned) are checked: at compile time if they are
/// known then, and else by a trap.
pub fn rewrite_file(original: Original<'_>, kernel: &Kernel) -> Result<Vec<u8>, Refusal> {
    let region = original.region()?;
    let mut text = Vec::new();
    let newline = page::newline_of(original.source);
    // A spelling is one that holds at the end of the text, so every directive comes first.
    for directive in &kernel.surroundings.directives {
        let mark = if directive.starts_with('#') { "" } else { "#" };
        text.extend([newline, mark.as_bytes(), directive.as_bytes()].concat());
    }
    text.extend(replacement(original, kernel, HashSet::new())?);
    let old = &original.source[region.clone()];
    let last_line = old.rsplit(|&byte| byte == b'\n').next().filter(|_| old.contains(&b'\n'));
    text.extend(newline);
    text.extend(last_line.filter(|line| line.trim_ascii().is_empty()).unwrap_or_default());
    let mut edits = withdrawn_declarations(original.source, kernel)?;
    edits.extend([preamble(kernel), (region, text)]);
    original.edited(edits)
}

/// A function with the statements of `kernel` and the comments of the original, under `head`. It
/// can serve as a [preamble](highwater_model::Surroundings::preamble).
pub fn function(original: Original<'_>, head: &str, kernel: &Kernel) -> Result<Vec<u8>, Refusal> {
    let (newline, mut whole) = (page::newline_of(original.source), original.kernel.clone());
    whole.surroundings.function_start = whole.span.start;
    let body = replacement(Original { kernel: &whole, ..original }, kernel, HashSet::new())?;
    let head = head.lines().map(str::as_bytes).collect::<Vec<_>>().join(newline);
    Ok([&head, &b" {"[..], &body, newline, b"}", newline, newline].concat())
}

pub(crate) fn preamble(kernel: &Kernel) -> Edit {
    let start = kernel.surroundings.definition_start as usize;
    (start..start, kernel.surroundings.preamble.clone())
}

/// The lines that take the place of the kernel's text, and avoid `labels`.
pub(crate) fn replacement(
    original: Original<'_>,
    kernel: &Kernel,
    labels: HashSet<String>,
) -> Result<Vec<u8>, Refusal> {
    kernel.validate()?;
    let page = Page::new(original.source, original.region()?);
    let mut head = page.blank();
    let page = if kernel.surroundings.preamble.is_empty() { page } else { page.blank() };
    let mut printer = Printer::new(Names::new(kernel, true), page);
    (printer.original, printer.labels) = (Some(original.kernel), labels);
    let outer = kernel.each_variable().filter(|(_, own)| names::is_declared_outside(own));
    printer.declared.extend(outer.map(|(id, _)| Object::Variable(id)));
    let outer = (0..kernel.controls.len()).map(ControlId).filter(|&id| kernel[id].declared_outside);
    printer.declared.extend(outer.map(Object::Control));
    let outer_count = printer.declared.len();
    printer.kernel();

    check_sizes(kernel, &mut head);
    let used: HashSet<_> = lex::words(&printer.page.text).collect();
    let withdrawn = kernel.variables.iter().filter(|own| {
        matches!(own.declaration.as_ref().map(|own| &own.site), Some(Site::Exclusive { .. }))
    });
    let withdrawn: HashSet<_> = withdrawn.filter_map(names::root).collect();
    let is_unused =
        |name: &&String| !used.contains(name.as_str()) && !withdrawn.contains(name.as_str());
    let unused = kernel.surroundings.mentions.iter().filter(is_unused);
    let unused: Vec<_> = unused.map(|name| format!("(void){name};")).collect();
    if !unused.is_empty() {
        head.line(unused.join(" "));
    }

    // Braces keep new names from the rest of the function, unless it needs one of them.
    let is_exposed = |object: &Object| match *object {
        Object::Variable(id) => kernel[id].visible_after,
        Object::Control(id) => kernel[id].visible_after,
    };
    let needs_braces = !original.is_whole_function()
        && printer.declared.len() > outer_count
        && !printer.entered.iter().any(is_exposed);
    if needs_braces {
        head.line("{");
    }
    head.append(&printer.page.text);
    if needs_braces {
        head.line("}");
    }
    Ok(head.text)
}

fn check_sizes(kernel: &Kernel, page: &mut Page<'_>) {
    let extension = kernel.files.first().and_then(|file| file.extension()?.to_str());
    let is_cpp = matches!(extension, Some("cpp" | "cc" | "cxx" | "C" | "hpp"));
    let assertion = if is_cpp { "static_assert" } else { "_Static_assert" };
    for size in kernel.sizes.iter().filter(|size| size.pinned) {
        let (name, Some(value)) = (&size.name, size.value) else { continue };
        page.line(if size.compile_time {
            format!(
                "{assertion}({name} == {value}, \"this code holds only for {name} = {value}\");"
            )
        } else {
            format!(
                "if ({name} != {value}) __builtin_trap(); /* This code holds for no other value. */"
            )
        });
    }
}

/// Takes out the declarators, outside the kernel's text, of what it no longer uses as declared.
fn withdrawn_declarations(source: &[u8], kernel: &Kernel) -> Result<Vec<Edit>, Refusal> {
    let usage = Usage::of(kernel);
    let mut declarations: BTreeMap<Span, (&[Span], BTreeSet<usize>)> = BTreeMap::new();
    for (id, variable) in kernel.each_variable() {
        if let Some(Site::Exclusive { whole, declarators, position }) =
            variable.declaration.as_ref().map(|own| &own.site)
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
fn with_its_line(source: &[u8], range: Range<usize>) -> Option<Range<usize>> {
    let is_break = |byte: &u8| *byte == b'\n';
    let before = source.get(..range.start)?.rsplit(is_break).next()?;
    let after = source.get(range.end..)?.split_inclusive(is_break).next().unwrap_or_default();
    let is_alone = before.trim_ascii().is_empty() && after.trim_ascii().is_empty();
    Some(if is_alone { range.start - before.len()..range.end + after.len() } else { range })
}
