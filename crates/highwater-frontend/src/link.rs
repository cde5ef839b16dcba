//! Joins the files of helpers to the kernel's, by C's rules of linkage.
//!
//! Their tokens follow the kernel's file. A declaration that an earlier file has word for word, as
//! from a shared header, is left out. A name with internal linkage that means something else in
//! another file gets a number.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use highwater_model::Diagnostic;

use crate::syntax::ast::{Declaration, Storage, TypeSyntax};
use crate::syntax::{Global, Outline};
use crate::text::{self, Kind, Preprocessed, Token, Tokens, Unit};
use crate::{Error, Options};

/// The tokens that one file adds.
#[derive(Default)]
pub struct Addition {
    /// Each with its index in the file's own unit, and any new name.
    pub tokens: Vec<(usize, Option<String>)>,
}

pub fn plan(units: &[Unit<'_>]) -> Vec<Addition> {
    let outlines: Vec<_> =
        units.iter().skip(usize::from(units.len() == 1)).map(Outline::new).collect();
    let Some((first, rest)) = outlines.split_first() else { return Vec::new() };
    let mut linker = Linker::default();
    for outline in &outlines {
        let external = outline.globals.keys().filter(|name| !is_internal(outline, name));
        linker.external.extend(external.map(|&name| name.to_owned()));
    }
    linker.add(first, true);
    // The kernel's file keeps its names, so an external one that it hides must yield.
    let hidden = first.globals.keys().filter(|name| is_internal(first, name));
    linker.hidden = hidden.map(|&name| name.to_owned()).collect();
    rest.iter().map(|outline| linker.add(outline, false)).collect()
}

fn is_internal(outline: &Outline<'_>, name: &str) -> bool {
    outline.statics.contains(name)
        || !matches!(outline.globals.get(name), Some(Global::Declared(it, _)) if it.storage != Storage::Typedef)
}

#[derive(Default)]
struct Linker {
    /// The words of each declaration so far.
    seen: HashSet<Vec<String>>,
    /// The names and the tags that are declared so far.
    taken: HashSet<String>,
    external: HashSet<String>,
    hidden: HashSet<String>,
}

impl Linker {
    fn add<'a>(&mut self, outline: &Outline<'a>, is_first: bool) -> Addition {
        let (tokens, mut addition) = (&outline.unit.tokens, Addition::default());
        let mut names: HashMap<&str, String> = HashMap::new();
        for name in outline
            .globals
            .keys()
            .filter(|name| self.hidden.contains(**name) && !is_internal(outline, name))
        {
            names.insert(name, format!("{name}{}", crate::lower::YIELDED));
        }
        let mut declared_here = HashSet::new();
        for (range, declaration) in &outline.items {
            let declared = declaration.iter().flat_map(|it| declared_names(outline, it));
            let declared: Vec<_> = declared.collect();
            let words = |names: &HashMap<&str, String>| -> Vec<String> {
                let renamed = range.range().zip(new_names(tokens, *range, names));
                renamed.map(|(at, new)| new.unwrap_or_else(|| tokens[at].text.to_owned())).collect()
            };
            // Each file has its own copy of a static that can change.
            let is_shareable = declaration.as_ref().is_none_or(|it| {
                it.storage != Storage::Static
                    || tokens[range.end - 1].text == "}"
                    || tokens[it.specifiers.range()].iter().any(|it| it.text == "const")
            });
            if !is_first && is_shareable && self.seen.contains(&words(&names)) {
                declared_here.extend(declared.iter().map(|it| it.0));
                continue;
            }
            for (name, is_internal) in declared {
                let is_new = declared_here.insert(name);
                if !is_first
                    && is_new
                    && is_internal
                    && (self.taken.contains(name) || self.external.contains(name))
                {
                    let mut numbered = (2_u64..).map(|number| format!("{name}_{number}"));
                    let is_free = |it: &String| {
                        !self.taken.contains(it)
                            && !self.external.contains(it)
                            && tokens.iter().all(|token| token.text != it)
                    };
                    names.insert(name, numbered.find(is_free).unwrap_or_default());
                }
                self.taken.insert(names.get(name).cloned().unwrap_or_else(|| name.to_owned()));
            }
            self.seen.insert(words(&names));
            addition.tokens.extend(range.range().zip(new_names(tokens, *range, &names)));
        }
        addition
    }
}

/// What `declaration` declares, each with whether only its file can name it so.
fn declared_names<'a>(
    outline: &Outline<'a>,
    declaration: &Declaration<'a>,
) -> Vec<(&'a str, bool)> {
    fn tags<'a>(ty: &TypeSyntax<'a>, found: &mut Vec<(&'a str, bool)>) {
        match ty {
            TypeSyntax::Qualified { inner, .. } => tags(inner, found),
            TypeSyntax::Record(record) => {
                found
                    .extend(record.tag.filter(|_| record.members.is_some()).map(|tag| (tag, true)));
                record.members.iter().flatten().for_each(|member| tags(&member.ty, found));
            }
            TypeSyntax::Enum { tag, enumerators: Some(all), .. } => {
                found.extend(
                    tag.iter()
                        .copied()
                        .chain(all.iter().map(|it| it.name))
                        .map(|name| (name, true)),
                );
            }
            _ => {}
        }
    }
    let mut found: Vec<_> =
        declaration.declarators.iter().map(|it| (it.name, is_internal(outline, it.name))).collect();
    tags(&declaration.base, &mut found);
    found
}

/// The new name of each token in `range`. Members keep theirs.
fn new_names(
    tokens: &[Token<'_>],
    range: Tokens,
    names: &HashMap<&str, String>,
) -> Vec<Option<String>> {
    let text = |at: usize| tokens.get(at).map_or("", |token| token.text);
    let mut in_record = Vec::new();
    let rename = |at: usize| {
        match text(at) {
            "{" => in_record.push(
                [1, 2]
                    .iter()
                    .any(|&back| matches!(text(at.wrapping_sub(back)), "struct" | "union")),
            ),
            "}" => _ = in_record.pop(),
            _ => {}
        }
        let is_declared =
            in_record.last() == Some(&true) && matches!(text(at + 1), ";" | "," | "[" | ":" | ")");
        let is_member = is_declared || matches!(text(at.wrapping_sub(1)), "." | "->");
        names.get(text(at)).filter(|_| tokens[at].kind == Kind::Word && !is_member).cloned()
    };
    range.range().map(rename).collect()
}

/// The files of the compilation database, other than those in `known`, that define one of `wanted`.
pub fn definers(
    wanted: &[String],
    known: &[PathBuf],
    options: &Options,
) -> Result<Vec<Preprocessed>, Error> {
    let Some(database) = options.compile_commands.as_ref().filter(|_| !wanted.is_empty()) else {
        return Ok(Vec::new());
    };
    let refuse = |fault: Diagnostic| Error::new(vec![fault], known.to_vec());
    let known: HashSet<_> = known.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let (mut wanted, mut found) =
        (HashSet::<&str>::from_iter(wanted.iter().map(String::as_str)), Vec::new());
    let mentions = |path: &Path, wanted: &HashSet<&str>| {
        let text = std::fs::read(path).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let is_gap = |it: char| !it.is_alphanumeric() && it != '_';
        // A macro may paste the name together from such a start.
        let mut stems = text
            .match_indices("##")
            .filter_map(|(at, _)| text[..at].trim_end().rsplit(is_gap).next());
        text.split(is_gap).any(|word| wanted.contains(word))
            || stems.any(|stem| stem.len() > 3 && wanted.iter().any(|name| name.starts_with(stem)))
    };
    for path in text::files_of(database).map_err(refuse)? {
        // A file that cannot be preprocessed here, such as one in assembly, defines nothing.
        if !known.contains(&path)
            && mentions(&path, &wanted)
            && let Ok(input) = text::preprocess(&path, options)
        {
            let (count, unit) = (wanted.len(), Unit::new(&input));
            let outline = Outline::new(&unit);
            let is_defined = |name: &str| {
                outline.function(name).is_some()
                    || matches!(outline.globals.get(name), Some(Global::Declared(it, at)) if it.declarators[*at].initializer.is_some())
            };
            wanted.retain(|name| !is_defined(name) || is_internal(&outline, name));
            if wanted.len() < count {
                drop(outline);
                drop(unit);
                found.push(input);
            }
        }
    }
    Ok(found)
}
