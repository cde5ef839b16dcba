//! Peaks as formulas in the sizes that have no value.

use highwater_math::{
    Affine, Allowance, Envelope, Formula, Interval, Notation, Polyhedron, QuasiPolynomial,
};
use highwater_model::affine::AffineKernel;
use highwater_model::liveness::Bound;
use highwater_model::skeleton::{AccessKind, DoubtKind};
use highwater_model::{
    Budget, Cause, Diagnostic, Kernel, Precision, Refusal, Role, SizeId, Span, VariableId,
};

use super::profile::Profile;
use super::rows::with_symbolic_rows;
use super::subject::Subject;
use super::summit::each_rise;
use crate::lives::Lives;
use crate::nest::variables;
use crate::{Context, Error, Function, Result, Set, faults};

/// What the search for one formula may cost, before a bound takes its place: a second or two.
const SEARCH_STEPS: u64 = 100_000;

/// The peaks of a kernel, as functions of its sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Formulas {
    /// The sizes, in the order in which the formulas number them.
    pub sizes: Vec<SizeId>,
    /// The greatest number of live values.
    pub elements: PeakFormula,
    /// The greatest number of live bytes.
    pub bytes: PeakFormula,
    /// The peak in elements of each variable, and its role.
    pub variables: Vec<(PeakFormula, Role)>,
    /// The sizes at which a subscript runs into another row, which the formulas do not cover.
    excluded: Vec<Polyhedron>,
}

/// One peak, as a function of the sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PeakFormula {
    /// Its height.
    pub formula: Formula,
    /// How far it can be trusted where it holds.
    pub precision: Precision,
}

impl Formulas {
    /// Whether `formula`, which is one of these, holds for `sizes`.
    pub fn holds_at(&self, formula: &Formula, sizes: &[i128]) -> Result<bool> {
        let is_in_range = Envelope::sizes_from(formula.least_sizes()).contains(sizes)?;
        self.excluded
            .iter()
            .try_fold(is_in_range, |holds, region| Ok(holds && !region.contains(sizes)?))
    }

    /// The same as a C expression.
    pub fn valid_when(&self, formula: &Formula, notation: Notation<'_>) -> Result<String> {
        let (mut range, mut exceptions) =
            (Envelope::sizes_from(formula.least_sizes()), String::new());
        for region in &self.excluded {
            let mut telling = Vec::new();
            for (form, own) in region.constraints() {
                let known = range.range(form).unwrap_or_default();
                let low = own.low.filter(|&low| Some(low) > known.low);
                let high = own.high.filter(|&high| known.high.is_none_or(|known| high < known));
                telling.extend((low.is_some() || high.is_some()).then_some((form, low, high)));
            }
            match telling[..] {
                _ if range.clone().intersect(region).is_proved_empty() => {}
                [(form, Some(low), None)] => range.require_in(form, Interval::at_most(low - 1))?,
                [(form, None, Some(high))] => {
                    range.require(&form.minus(&Affine::constant(high))?.offset(-1)?)?
                }
                _ => exceptions += &format!(" && !({})", notation.condition(region)),
            }
        }
        Ok(notation.condition(&range) + &exceptions)
    }
}

/// The peaks of `kernel` in terms of its sizes that have no value, which are taken to be positive.
///
/// Each formula is proved for all the sizes for which it [holds](Formulas::holds_at).
pub fn analyze_symbolically(kernel: &Kernel) -> std::result::Result<Formulas, Refusal> {
    analyze_symbolically_within(kernel, &Budget::default())
}

/// As [`analyze_symbolically`], at the cost of `budget`.
pub fn analyze_symbolically_within(
    kernel: &Kernel,
    budget: &Budget,
) -> std::result::Result<Formulas, Refusal> {
    kernel.validate()?;
    let kernel = &with_symbolic_rows(kernel)?;
    let view = AffineKernel::new(kernel)?;
    if view.parameters.is_empty() {
        return Err(Refusal::new(Cause::Kernel, "every size has a value", Span::default()));
    }
    let excluded = faults::sizes_with_tangled_rows(&view, budget)?;
    let subject = Subject::new(kernel, view, budget)?;
    let findings = subject.each_variable(|id| Findings::new(&subject, id))?;

    let element_bytes = subject.element_bytes();
    let elements = total(&subject, &findings, &vec![1; findings.len()])?;
    let bytes = match element_bytes[..] {
        [first, ..] if element_bytes.iter().all(|&size| size == first) => {
            let mut formula = Formula::default();
            formula.add_times(&elements.formula, first)?;
            PeakFormula { formula, ..elements.clone() }
        }
        _ => total(&subject, &findings, &element_bytes)?,
    };
    let variables = findings.into_iter().map(|own| (own.peak, own.role)).collect();
    Ok(Formulas { sizes: subject.view.parameters, elements, bytes, variables, excluded })
}

/// A profile whose count at the start depends on the sizes.
#[derive(Default)]
struct Course {
    initial: QuasiPolynomial,
    profile: Profile,
}

struct Findings {
    upper: Course,
    /// What is live in every run, if that may be less.
    lower: Option<Course>,
    peak: PeakFormula,
    role: Role,
}

impl Course {
    fn new(subject: &Subject<'_>, id: VariableId, lives: &Lives<'_>) -> Result<Self> {
        let allowance = &mut Allowance::within(&subject.budget);
        let initial = count_by_sizes(&lives.live_at_start()?, subject.nest.parameters, allowance)?;
        Ok(Self { initial, profile: subject.profile(id, lives, 0, allowance)? })
    }

    fn sum<'c>(parts: impl Iterator<Item = &'c Self>, weights: &[i128]) -> Result<Self> {
        let mut sum = Self::default();
        for (part, &weight) in parts.zip(weights) {
            sum.initial.add_times(&part.initial, weight)?;
            sum.profile.add_times(&part.profile, weight)?;
        }
        Ok(sum)
    }

    /// Its greatest value, or `None` if no formula is found.
    fn peak(&self, subject: &Subject<'_>) -> Result<Option<Formula>> {
        let (mut envelope, allowance) = (
            Envelope::new(subject.nest.parameters),
            &mut Allowance::within(&subject.budget.for_search()).at_most(SEARCH_STEPS),
        );
        let mut search = || {
            envelope.include(&[&self.initial], &Polyhedron::default(), allowance)?;
            each_rise(&self.profile, &subject.nest, &mut |_, levels, rising| {
                let functions: Vec<_> = [&self.initial]
                    .into_iter()
                    .chain(levels.iter().map(|level| &level.function))
                    .collect();
                rising
                    .iter()
                    .try_for_each(|domain| Ok(envelope.include(&functions, domain, allowance)?))
            })?;
            let formula = envelope.formula(allowance)?;
            tracing::debug!(steps = SEARCH_STEPS - allowance.left(), "a formula is found");
            Ok(formula)
        };
        match search() {
            Err(Error::Math(
                highwater_math::Error::Unbounded | highwater_math::Error::WorkLimit,
            )) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

impl Findings {
    fn new(subject: &Subject<'_>, id: VariableId) -> Result<Self> {
        let (context, doubt) = (Context::within(&subject.budget)?, subject.view.doubts[id.0]);
        let (lives, unset_read) = subject.upper_lives(&context, id)?;
        let (upper, role) = (Course::new(subject, id, &lives)?, subject.role(id, &lives)?);
        let lower =
            doubt.filter(|doubt| doubt.kind != DoubtKind::Subscript && unset_read.is_none());
        let lower = lower.and_then(|_| {
            Course::new(subject, id, &subject.lives(&context, id, Bound::Lower, false).ok()?).ok()
        });
        let peak = match (upper.peak(subject)?, doubt) {
            (Some(formula), None) => PeakFormula { formula, precision: Precision::Exact },
            (Some(formula), Some(doubt)) => {
                labelled(subject, formula, lower.as_ref(), doubt.reason())?
            }
            (None, _) => {
                let reason = Diagnostic::new(
                    "no closed form is found, so every element that is touched counts",
                    subject.kernel[id].span,
                );
                PeakFormula {
                    formula: touched(subject, &context, id, &lives)?,
                    precision: Precision::UpperBound(reason),
                }
            }
        };
        Ok(Self { upper, lower, peak, role })
    }
}

/// `upper` is exact if what is live in every run reaches it, wherever it holds.
fn labelled(
    subject: &Subject<'_>,
    upper: Formula,
    lower: Option<&Course>,
    reason: Diagnostic,
) -> Result<PeakFormula> {
    let lower = lower.map(|lower| lower.peak(subject)).transpose()?.flatten();
    let mut formula = upper;
    let is_reached = lower.is_some_and(|lower| formula.agree_with(&lower));
    Ok(PeakFormula {
        formula,
        precision: if is_reached { Precision::Exact } else { Precision::UpperBound(reason) },
    })
}

fn total(subject: &Subject<'_>, findings: &[Findings], weights: &[i128]) -> Result<PeakFormula> {
    let Some(formula) =
        Course::sum(findings.iter().map(|own| &own.upper), weights)?.peak(subject)?
    else {
        let mut formula = Formula::default();
        findings
            .iter()
            .zip(weights)
            .try_for_each(|(own, &weight)| formula.add_times(&own.peak.formula, weight))?;
        let reason = Diagnostic::new(
            "no closed form is found, so the variables' peaks are added up",
            Span::default(),
        );
        return Ok(PeakFormula { formula, precision: Precision::UpperBound(reason) });
    };
    let doubts = &subject.view.doubts;
    let Some(doubt) = doubts.iter().flatten().next() else {
        return Ok(PeakFormula { formula, precision: Precision::Exact });
    };
    let lower = findings
        .iter()
        .zip(doubts)
        .map(|(own, doubt)| doubt.map_or(Some(&own.upper), |_| own.lower.as_ref()));
    let lower =
        lower.collect::<Option<Vec<_>>>().map(|parts| Course::sum(parts.into_iter(), weights));
    labelled(subject, formula, lower.transpose()?.as_ref(), doubt.reason())
}

/// The number of elements of a variable that the kernel touches.
fn touched(
    subject: &Subject<'_>,
    context: &Context,
    id: VariableId,
    lives: &Lives<'_>,
) -> Result<Formula> {
    let (sizes, allowance) = (subject.nest.parameters, &mut Allowance::within(&subject.budget));
    let kept = subject.nest.ranks[id.0] + sizes;
    let mut elements = Set::empty(context, kept);
    let sites = subject.nest.users[id.0].iter().flat_map(|&operation| lives.sites(operation));
    for site in sites.filter(|site| site.access.kind != AccessKind::Unset) {
        elements = elements.union(&site.touched.narrowed_to(kept)?)?;
    }
    let mut envelope = Envelope::new(sizes);
    envelope.include(
        &[&count_by_sizes(&elements.simplified()?, sizes, allowance)?],
        &Polyhedron::default(),
        allowance,
    )?;
    Ok(envelope.formula(allowance)?)
}

/// The number of `elements`, each of which is followed by the `sizes`, as a function of those.
fn count_by_sizes(
    elements: &Set<'_>,
    sizes: usize,
    allowance: &mut Allowance,
) -> Result<QuasiPolynomial> {
    let all = elements.dimensions();
    let sizes_first =
        Function::new(elements.context(), all, &variables((sizes..all).chain(0..sizes)))?;
    elements.preimage(&sizes_first)?.count(sizes, allowance)
}
