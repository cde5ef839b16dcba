//! The exact peak storage of an affine kernel.
//!
//! Each variable is a task of its own: dataflow gives the births and deaths at each operation,
//! and sums of those give its [`Profile`]. The totals are weighted sums of the profiles.

mod clock;
mod picture;
mod profile;
mod rows;
mod subject;
mod summit;
mod symbolic;

use clock::Clock;
use highwater_math::{Affine, Allowance};
use highwater_model::affine::AffineKernel;
use highwater_model::liveness::{self, Bound};
use highwater_model::{
    Budget, Diagnostic, Fallback, Kernel, Moment, Peak, Precision, Refusal, Role, Sample, Storage,
    Trace, VariableId, VariableStorage,
};
pub use picture::Picture;
use profile::Profile;
use rayon::prelude::*;
use subject::Subject;
use summit::{Point, Summit};
pub use symbolic::{Formulas, PeakFormula, analyze_symbolically, analyze_symbolically_within};

use crate::lives::{Lives, Probe};
use crate::nest::variables;
use crate::{Context, Function, Result, Set, faults};

/// How many variables' peaks are tried as a first guess at a total's.
const GUESSES: usize = 8;

/// The peak storage of `kernel`, whose sizes must all have values.
///
/// The cost depends on the kernel's text, and not on its loop bounds.
pub fn analyze(kernel: &Kernel) -> std::result::Result<Storage, Refusal> {
    Ok(History::new(kernel)?.storage)
}

/// What is live at every moment of a run, in closed form.
pub struct History<'k> {
    subject: Subject<'k>,
    findings: Vec<Findings>,
    /// Where the totals in elements and in bytes have their peaks.
    summits: [Summit; 2],
    storage: Storage,
}

/// What is known of one variable under one [`Bound`].
#[derive(Clone)]
struct Findings {
    profile: Profile,
    summit: Summit,
    role: Role,
    unset_read: Option<Diagnostic>,
}

impl<'k> History<'k> {
    /// Analyses `kernel`, as [`analyze`] does.
    pub fn new(kernel: &'k Kernel) -> std::result::Result<Self, Refusal> {
        Self::within(kernel, &Budget::default())
    }

    /// As [`Self::new`]. It and its traces and pictures are found at the cost of `budget`.
    pub fn within(kernel: &'k Kernel, budget: &Budget) -> std::result::Result<Self, Refusal> {
        let mut view = AffineKernel::new(kernel)?;
        if let Some(&size) = view.parameters.first() {
            return Err(Refusal::missing_size(&kernel[size]));
        }
        let mut warnings = faults::check_bounds(kernel, &mut view, budget)?.warnings;
        let subject = Subject::new(kernel, view, budget)?;
        let findings = subject.each_variable(|variable| subject.upper(variable))?;
        let (mut storage, summits) = subject.storage(&findings)?;
        if subject.view.doubts.iter().any(Option::is_some) {
            let lower =
                subject.each_variable(|variable| subject.lower(variable, &findings[variable.0]));
            let lower = lower.and_then(|lower| Ok(subject.storage(&lower)?)).optional()?;
            // A bound must not stand in for an exact figure just because the work has ended.
            budget.check()?;
            liveness::label(
                &mut storage,
                lower.as_ref().map(|lower| &lower.0),
                &subject.view.doubts,
            );
        }
        warnings.extend(findings.iter().filter_map(|variable| variable.unset_read.clone()));
        storage.warnings = warnings;
        Ok(Self { subject, findings, summits, storage })
    }

    /// The peaks.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// A trace with at most `limit` evenly spaced samples. The cost of each grows with the
    /// logarithm of the loop bounds.
    pub fn trace(&self, limit: usize) -> Result<Trace> {
        let clock = Clock::new(&self.subject.nest, &self.subject.budget)?;
        let end = clock.end()?;
        let spacing = Trace::spacing(end.unsigned_abs(), limit) as i128;
        let mut counts: Vec<_> =
            (0..=end / spacing).map(|index| index * spacing).chain([end]).collect();
        for summit in self.findings.iter().map(|own| &own.summit).chain(&self.summits) {
            counts.extend(
                summit
                    .after
                    .as_ref()
                    .map(|(operation, time)| clock.reading(*operation, time))
                    .transpose()?,
            );
        }
        let sample = |count: i128| {
            let point = (count > 0).then(|| clock.locate(count)).transpose()?;
            let (moment, live) = self.subject.state(&self.findings, point.as_ref())?;
            Ok(Sample::new(count.unsigned_abs(), moment, live))
        };
        Ok(Trace::new(counts.into_par_iter().map(sample).collect::<Result<_>>()?))
    }

    /// The live elements of `variable` at its own peak, with at most `side` pixels each way. There
    /// is none unless it is declared, or else is subscripted, in two dimensions.
    pub fn picture(&self, variable: VariableId, side: usize) -> Result<Option<Picture>> {
        let Subject { kernel, view, former, .. } = &self.subject;
        let (extents, former) = (&view.extents[variable.0], &former[variable.0]);
        let (rank, context) = (extents.len(), Context::within(&self.subject.budget)?);
        let (axes, extents) = match (&kernel[variable].extents[..], &extents[..]) {
            ([rows, columns], _) if former.len() == 2 => {
                (former.clone(), [rows, columns].map(|own| own.as_ref()?.constant(kernel)))
            }
            (_, [rows, columns]) => {
                (variables(0..2), [rows, columns].map(|own| own.as_ref()?.as_constant()))
            }
            _ => return Ok(None),
        };
        let own = &self.findings[variable.0];
        let lives =
            self.subject.lives(&context, variable, Bound::Upper, own.unset_read.is_some())?;
        let live = match &own.summit.after {
            None => lives.live_at_start()?,
            Some((operation, time)) => {
                let forms = variables(0..rank)
                    .into_iter()
                    .chain(time.iter().map(|&at| Affine::constant(at)));
                let locate = &Function::new(&context, rank, &forms.collect::<Vec<_>>())?;
                lives.live_after(&Probe {
                    operation: *operation,
                    points: Set::universe(&context, rank),
                    locate,
                    site: None,
                })?
            }
        };
        Picture::new(&live.image(&Function::new(&context, rank, &axes)?)?, extents, side).map(Some)
    }
}

impl Subject<'_> {
    fn upper(&self, id: VariableId) -> Result<Findings> {
        let context = Context::within(&self.budget)?;
        let (lives, unset_read) = self.upper_lives(&context, id)?;
        let (profile, summit) = self.count(id, &lives)?;
        Ok(Findings { profile, summit, role: self.role(id, &lives)?, unset_read })
    }

    fn lower(&self, id: VariableId, upper: &Findings) -> Result<Findings> {
        if self.view.doubts[id.0].is_none() {
            return Ok(upper.clone());
        }
        let context = Context::within(&self.budget)?;
        let (profile, summit) =
            self.count(id, &self.lives(&context, id, Bound::Lower, upper.unset_read.is_some())?)?;
        Ok(Findings { profile, summit, role: upper.role, unset_read: None })
    }

    fn count(&self, id: VariableId, lives: &Lives<'_>) -> Result<(Profile, Summit)> {
        let mut allowance = Allowance::within(&self.budget);
        let initial = lives.live_at_start()?.count(0, &mut allowance)?.evaluate(&[])?;
        let profile = self.profile(id, lives, initial, &mut allowance)?;
        let summit = Summit::of(&profile, &self.nest, None, &mut allowance)?;
        tracing::debug!(peak = summit.value, "the peak is found");
        Ok((profile, summit))
    }

    fn storage(&self, findings: &[Findings]) -> Result<(Storage, [Summit; 2])> {
        let mut storage = Storage::default();
        for own in findings {
            let peak = own.summit.value.unsigned_abs();
            storage.variables.push(VariableStorage::new(peak, Precision::Exact, own.role));
        }
        let sizes = self.element_bytes();
        let mut live_sizes =
            sizes.iter().zip(findings).filter(|(_, own)| own.summit.value > 0).map(|pair| *pair.0);
        let first = live_sizes.next().unwrap_or(1);
        let elements = || self.summit_of_sum(findings, &vec![1; sizes.len()]);
        let summits = if live_sizes.all(|size| size == first) {
            let elements = elements()?;
            let value = elements.value.checked_mul(first).ok_or(highwater_math::Error::Overflow)?;
            [elements.clone(), Summit { value, ..elements }]
        } else {
            let (elements, bytes) = rayon::join(elements, || self.summit_of_sum(findings, &sizes));
            self.budget.check()?;
            [elements?, bytes?]
        };
        for (peak, summit) in [&mut storage.elements, &mut storage.bytes].into_iter().zip(&summits)
        {
            tracing::debug!(peak = summit.value, "a total's peak is found");
            let (moment, live) = self.state(findings, summit.after.as_ref())?;
            *peak = Peak::new(summit.value.unsigned_abs(), Precision::Exact);
            (peak.moment, peak.live) = (Some(moment), live);
        }
        Ok((storage, summits))
    }

    fn summit_of_sum(&self, findings: &[Findings], weights: &[i128]) -> Result<Summit> {
        let (mut sum, mut ceiling) = (Profile::default(), Some(0_i128));
        for (own, &weight) in findings.iter().zip(weights) {
            sum.add_times(&own.profile, weight)?;
            ceiling =
                ceiling.and_then(|all| all.checked_add(own.summit.value.checked_mul(weight)?));
        }
        // The sum is often greatest where one of its parts is.
        let mut best = Summit { value: sum.initial, after: None };
        let mut tallest: Vec<_> = findings.iter().map(|own| &own.summit).collect();
        tallest.sort_by_key(|summit| -summit.value);
        for (operation, time) in tallest.iter().filter_map(|own| own.after.as_ref()).take(GUESSES) {
            let value = sum.after(&self.nest, *operation, time)?;
            if value > best.value {
                best = Summit { value, after: Some((*operation, time.clone())) };
            }
        }
        if Some(best.value) == ceiling {
            return Ok(best);
        }
        Summit::of(&sum, &self.nest, Some(best), &mut Allowance::within(&self.budget))
    }

    /// The live elements of each variable just after `point`, or else at the start.
    fn state(&self, findings: &[Findings], point: Option<&Point>) -> Result<(Moment, Vec<u128>)> {
        let Some((operation, time)) = point else {
            return Ok((
                Moment::Start,
                findings.iter().map(|own| own.profile.initial.unsigned_abs()).collect(),
            ));
        };
        let live = findings
            .iter()
            .map(|own| Ok(own.profile.after(&self.nest, *operation, time)?.unsigned_abs()));
        let (span, iteration) =
            (self.nest.nodes[*operation].span, self.nest.iteration(self.kernel, *operation, time)?);
        Ok((Moment::After { span, iteration }, live.collect::<Result<_>>()?))
    }
}
