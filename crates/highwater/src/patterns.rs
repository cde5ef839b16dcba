//! The peak of an array that is given by its access patterns, with no C.
//!
//! ```text
//! loops i 10, j 6
//! write i: {7A 1H 2A} and j: {4A 1H 1A}
//! read 5, 2
//! ```

use std::path::Path;

use highwater_estimate::{Holes, Options, Pattern, Read, Segment, Shape, Template};
use highwater_model::{Cause, Refusal};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Outcome;
use crate::analyze::Filling;
use crate::figures::Exactness;
use crate::words::{self, Words};

/// How deep brackets may be nested.
const MAX_NESTING: usize = 64;

/// The result of `patterns`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Peak {
    /// The most elements that are live at once.
    pub peak_elements: u128,
    /// A bound if filling holes may have added to it.
    pub precision: Exactness,
    /// What filling holes did, if any were filled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filling: Option<Filling>,
}

/// Estimates the peak of the array that the file at `path` describes.
pub fn patterns(path: &Path, holes: Holes) -> crate::Result<Outcome<Peak>> {
    words::run(path, |words| {
        let peak = template(words)?.peak(&Options::with_holes(holes))?;
        let precision = Exactness::of(peak.is_exact());
        Ok(Peak {
            peak_elements: peak.elements,
            precision,
            filling: peak.filling.as_ref().map(Filling::from),
        })
    })
}

fn template(words: &mut Words<'_>) -> Result<Template, Refusal> {
    let (mut names, mut extents, mut reads) = (Vec::new(), Vec::new(), Vec::new());
    words.expect("loops")?;
    while names.is_empty() || words.takes(",") {
        if names.contains(&words.peek()) {
            return Err(words.expected("a new name"));
        }
        names.push(words.name()?);
        extents.push(words.count()?);
    }
    let written =
        if words.takes("write") { any(words, &names, 0)? } else { Shape::All(Vec::new()) };
    while reads.is_empty() || !words.peek().is_empty() {
        let span = words.span();
        words.expect("read")?;
        if words.takes("afterwards") {
            reads.push(Read::Afterwards);
            continue;
        }
        let mut distance = vec![words.integer()?];
        while words.takes(",") {
            distance.push(words.integer()?);
        }
        if distance.len() != names.len()
            || distance.iter().find(|&&it| it != 0).is_none_or(|&first| first < 0)
        {
            let message =
                "a read has a distance for each loop, of which the first that is not 0 is positive";
            return Err(Refusal::new(Cause::Kernel, message, span));
        }
        reads.push(Read::At(distance));
    }
    Ok(Template::new(extents, written, reads))
}

/// `and` binds closer than `or`.
fn any(words: &mut Words<'_>, names: &[&str], depth: usize) -> Result<Shape, Refusal> {
    let mut alternatives = Vec::new();
    while alternatives.is_empty() || words.takes("or") {
        let mut parts = vec![condition(words, names, depth)?];
        while words.takes("and") {
            parts.push(condition(words, names, depth)?);
        }
        alternatives.push(Shape::All(parts));
    }
    Ok(Shape::Any(alternatives))
}

fn condition(words: &mut Words<'_>, names: &[&str], depth: usize) -> Result<Shape, Refusal> {
    if depth < MAX_NESTING && words.takes("(") {
        let inside = any(words, names, depth + 1)?;
        return words.expect(")").map(|()| inside);
    }
    let ((factors, constant), mut segments) = (words.sum(names)?, Vec::new());
    words.expect(":").and_then(|()| words.expect("{"))?;
    while !words.takes("}") {
        let length = words.count()?;
        segments.push(match words.peek() {
            "A" => Segment::Access(length),
            "H" => Segment::Hole(length),
            _ => return Err(words.expected("`A` or `H`, and a space,")),
        });
        words.skip();
    }
    let repetitions = if words.takes("x") { words.count()? } else { 1 };
    let start = if words.takes("from") { words.integer()? } else { 0 };
    let start = start.checked_sub(constant).ok_or_else(|| words.expected("a smaller start"))?;
    Ok(Shape::Coupled(factors, Pattern::new(segments).repeated(repetitions).starting_at(start)))
}
