//! An array's patterns, for a person to read.

use std::fmt;

use highwater_math::{Affine, Atom, Interval, Var};
use highwater_model::affine::AffineKernel;
use highwater_model::skeleton::AccessKind;
use highwater_model::{Cause, Kernel, Refusal, Span, VariableId};

use crate::Pattern;
use crate::reference::as_iterator;
use crate::shape::{Formula, Known, Leaf, as_remainder};
use crate::translate::{Counting, Translated, Translation, translate};

/// The references to one array, each with the patterns of the iterations at which it happens.
///
/// ```text
/// write B[i][j], line 12
///   i: {7A 1H 2A} from 0
///   and j: {4A 1H 1A} from 0
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The references, in the order of the text.
    pub references: Vec<DescribedReference>,
}

/// One reference of a [`Description`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DescribedReference {
    /// Whether it reads or writes.
    pub kind: AccessKind,
    /// The array with its subscripts, in which `/` rounds down.
    pub text: String,
    /// Where the user wrote it.
    pub span: Span,
    /// Its patterns, one a line. `and` and `or` join the lines of equal indentation.
    pub patterns: Vec<String>,
    /// How a read stands to the array's only write, if it is at a constant distance in its nest.
    pub window: Option<Window>,
}

/// The iterations from a write to a read of its element, and the case that they make.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window {
    /// The difference in each iterator, outermost first.
    pub distance: Vec<i128>,
    /// Whether the outer window fits in one segment of accesses of the write's outer pattern.
    pub dominant_segment: bool,
    /// Whether a hole in an outer pattern rules out every access inside it.
    pub dominant_conditions: bool,
}

/// The patterns of `variable`. It refuses what [`analyze`](crate::analyze) refuses.
pub fn describe(kernel: &Kernel, variable: VariableId) -> Result<Description, Refusal> {
    let view = AffineKernel::new(kernel)?;
    let translation = translate(kernel, &view, Counting::Iterators)?;
    let unknown = || Refusal::new(Cause::Kernel, "there is no such variable", Span::default());
    let accesses = translation.accesses.get(variable.0).ok_or_else(unknown)?;
    let writes: Vec<_> =
        accesses.iter().filter(|own| own.access.kind == AccessKind::Write).collect();
    let described = |own: &Translated<'_>| {
        let mut known = own.site.known();
        known.assume(&own.domain);
        let printer = Printer { names: iterator_names(kernel, &translation, own), known };
        let subscripts = own.subscripts.iter().map(|index| format!("[{}]", printer.form(index)));
        DescribedReference {
            kind: own.access.kind,
            text: kernel[variable].name.clone() + &subscripts.collect::<String>(),
            span: own.access.span,
            patterns: printer.lines(&own.domain),
            window: match writes[..] {
                [write] if own.access.kind == AccessKind::Read => window(write, own),
                _ => None,
            },
        }
    };
    let references = accesses.iter().filter(|own| own.access.kind != AccessKind::Unset);
    Ok(Description { references: references.map(described).collect() })
}

fn iterator_names(
    kernel: &Kernel,
    translation: &Translation<'_>,
    own: &Translated<'_>,
) -> Vec<String> {
    let name = |(depth, level): (usize, &crate::reference::Level)| {
        let iterator = translation.loops[level.id].and_then(|source| source.iterator);
        iterator.map_or_else(|| format!("any{depth}"), |iterator| kernel[iterator].name.clone())
    };
    own.site.loops.iter().enumerate().map(name).collect()
}

fn window(write: &Translated<'_>, read: &Translated<'_>) -> Option<Window> {
    let mut distance = vec![0; write.site.loops.len()];
    for (written, used) in write.subscripts.iter().zip(&read.subscripts) {
        let lag = written.minus(used).ok()?.as_constant()?;
        match as_iterator(written) {
            Some((var, sign)) => distance[var.0] = lag * sign,
            None if lag == 0 => {}
            None => return None,
        }
    }
    let outer = Affine::var(Var(0));
    let mut longest =
        Interval::new(write.site.loops.first()?.first, write.site.loops[0].last).width();
    let mut dominant_conditions = true;
    for part in write.domain.conjuncts() {
        let mut leaves = Vec::new();
        part.each_leaf(&mut |leaf| leaves.push(leaf));
        // Under OR, only parametric conditions that pick out a band leave a row empty.
        let is_band =
            |leaf: &&Leaf| leaf.form.terms().len() > 1 && leaf.runs.hull().ends().is_some();
        dominant_conditions &= leaves.iter().all(is_band)
            || matches!(leaves[..], [only] if only.form.terms().len() == 1 || only.runs.is_interval());
        let along_outer = |leaf: &&Leaf| match as_remainder(&leaf.form) {
            Some((floor, _)) => as_iterator(floor.numerator()).is_some_and(|(var, _)| var.0 == 0),
            None => leaf.form == outer,
        };
        let segments = leaves.into_iter().filter(along_outer).flat_map(|leaf| {
            let range = write.site.known().range(&leaf.form);
            leaf.runs.runs_of(true).map(move |run| run.intersect(range).width())
        });
        longest = segments.max().map_or(longest, |own| own.min(longest));
    }
    let dominant_segment = distance[0].unsigned_abs() <= longest;
    let window = Window { distance, dominant_segment, dominant_conditions };
    (write.site.loops == read.site.loops).then_some(window)
}

struct Printer {
    names: Vec<String>,
    known: Known,
}

impl Printer {
    fn lines(&self, formula: &Formula) -> Vec<String> {
        let (parts, word) = match formula {
            Formula::Within(leaf) => return vec![self.leaf(leaf)],
            Formula::All(parts) => (parts, "and"),
            Formula::Any(parts) => (parts, "or"),
        };
        let mut lines = Vec::new();
        for (position, part) in parts.iter().enumerate() {
            let joint = if position == 0 { String::new() } else { format!("{word} ") };
            match part {
                Formula::Within(leaf) => lines.push(joint + &self.leaf(leaf)),
                _ => {
                    lines.push(joint + "(");
                    lines.extend(self.lines(part).into_iter().map(|line| format!("  {line}")));
                    lines.push(")".into());
                }
            }
        }
        lines
    }

    fn leaf(&self, leaf: &Leaf) -> String {
        let plain = || {
            let window = self.known.range(&leaf.form).intersect(leaf.runs.hull());
            (self.form(&leaf.form), window.ends().and_then(|ends| Pattern::of(&leaf.runs, ends)))
        };
        match self.periodic(leaf).map_or_else(plain, |(along, pattern)| (along, Some(pattern))) {
            (along, Some(pattern)) if !pattern.segments.is_empty() => format!("{along}: {pattern}"),
            (along, _) => format!("{along}: changes at {:?}", leaf.runs.edges()),
        }
    }

    /// A pattern along a remainder, as one that is repeated along the dividend.
    fn periodic(&self, leaf: &Leaf) -> Option<(String, Pattern)> {
        let (floor, least) = as_remainder(&leaf.form)?;
        let (period, shift) = (floor.denominator(), floor.numerator().constant_term());
        let (first, last) = self.known.range(floor.numerator()).floor_div(period).ends()?;
        let start = first.checked_mul(period)?.checked_sub(shift)?;
        let pattern = Pattern::of(&leaf.runs, (least, least.checked_add(period - 1)?))?
            .starting_at(start.try_into().ok()?)
            .repeated(Interval::new(first, last).width().try_into().ok()?);
        Some((self.form(&floor.numerator().clone().offset(-shift).ok()?), pattern))
    }

    fn form(&self, form: &Affine) -> String {
        let terms = form.terms().iter().map(|(atom, factor)| {
            let name = match atom {
                Atom::Var(var) => self.names[var.0].clone(),
                Atom::Floor(floor) => match self.form(floor.numerator()) {
                    sum if sum.contains(' ') => format!("(({sum}) / {})", floor.denominator()),
                    name => format!("({name} / {})", floor.denominator()),
                },
            };
            (*factor, if factor.abs() == 1 { name } else { format!("{} * {name}", factor.abs()) })
        });
        let constant = form.constant_term();
        let is_shown = constant != 0 || form.terms().is_empty();
        let mut text = String::new();
        for (factor, term) in
            terms.chain(is_shown.then(|| (constant, constant.unsigned_abs().to_string())))
        {
            let signs = if text.is_empty() { ["", "-"] } else { [" + ", " - "] };
            text = text + signs[usize::from(factor < 0)] + &term;
        }
        text
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for reference in &self.references {
            let verb = if reference.kind == AccessKind::Write { "write" } else { "read" };
            write!(f, "{verb} {}", reference.text)?;
            if reference.span.is_known() {
                write!(f, ", line {}", reference.span.line)?;
            }
            writeln!(f)?;
            reference.patterns.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
            if let Some(window) = &reference.window {
                let [segment, conditions] = [window.dominant_segment, window.dominant_conditions]
                    .map(|is_dominant| if is_dominant { "dominant" } else { "non-dominant" });
                let distance = &window.distance;
                writeln!(
                    f,
                    "  at distance {distance:?}: {segment} segment, {conditions} conditions"
                )?;
            }
        }
        Ok(())
    }
}
