//! The exact peak storage of an affine kernel.
//!
//! Each variable is a task of its own: dataflow gives the births and deaths at each operation,
//! and sums of those give its [`Profile`]. The totals are weighted sums of the profiles.

mod profile;
mod summit;

use highwater_math::{Budget, QuasiPolynomial};
use highwater_model::affine::AffineKernel;
use highwater_model::liveness::{self, Bound, Rules};
use highwater_model::skeleton::AccessKind;
use highwater_model::{
    Diagnostic, Kernel, Moment, Peak, Precision, Refusal, Role, Storage, VariableId,
    VariableStorage,
};
use profile::Profile;
use rayon::prelude::*;
use summit::Summit;

use crate::domains::Domains;
use crate::lives::Lives;
use crate::nest::{Nest, NodeId};
use crate::{Context, Result, faults};

/// How many variables' peaks are tried as a first guess at a total's.
const GUESSES: usize = 8;

/// The peak storage of `kernel`, whose sizes must all have values.
///
/// The cost depends on the kernel's text, and not on its loop bounds.
pub fn analyze(kernel: &Kernel) -> std::result::Result<Storage, Refusal> {
    let mut view = AffineKernel::new(kernel)?;
    if let Some(&size) = view.parameters.first() {
        return Err(Refusal::missing_size(&kernel[size]));
    }
    let mut warnings = faults::check_bounds(kernel, &mut view)?.warnings;
    view.recover_dimensions()?;
    let analysis = Analysis { kernel, nest: &Nest::new(&view)?, view: &view };

    let upper = analysis.each_variable(|variable| analysis.upper(variable))?;
    let mut storage = analysis.storage(&upper)?;
    if view.doubts.iter().any(Option::is_some) {
        let lower = analysis.each_variable(|variable| analysis.lower(variable, &upper[variable.0]));
        let lower = lower.and_then(|lower| analysis.storage(&lower));
        liveness::label(&mut storage, lower.as_ref().ok(), &view.doubts);
    }
    warnings.extend(upper.into_iter().filter_map(|variable| variable.unset_read));
    storage.warnings = warnings;
    Ok(storage)
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    view: &'a AffineKernel,
    nest: &'a Nest,
}

/// What is known of one variable under one [`Bound`].
#[derive(Clone)]
struct Findings {
    profile: Profile,
    summit: Summit,
    role: Role,
    unset_read: Option<Diagnostic>,
}

impl Analysis<'_> {
    fn each_variable(
        &self,
        task: impl Fn(VariableId) -> Result<Findings> + Sync,
    ) -> std::result::Result<Vec<Findings>, Refusal> {
        let located = |id: VariableId| {
            let variable = &self.kernel[id];
            let _span = tracing::debug_span!("variable", name = variable.name).entered();
            task(id).map_err(|error| {
                let mut refusal = Refusal::from(error);
                let message = &mut refusal.diagnostic.message;
                *message = format!("`{}` cannot be counted: {message}", variable.name);
                refusal.diagnostic.span = variable.span;
                refusal
            })
        };
        (0..self.kernel.variables.len()).into_par_iter().map(VariableId).map(located).collect()
    }

    fn rules(&self, variable: VariableId, bound: Bound, read_unset: bool) -> Rules {
        let in_doubt = self.view.doubts[variable.0].is_some();
        Rules::new(self.kernel, variable, bound, in_doubt, read_unset)
    }

    fn upper(&self, id: VariableId) -> Result<Findings> {
        let (context, variable) = (Context::new()?, &self.kernel[id]);
        let rules = self.rules(id, Bound::Upper, false);
        let mut lives = Lives::new(&context, self.nest, id, rules)?;
        let mut unset_read = None;
        if !variable.set_before && !variable.constant && !self.is_plainly_set(id, &lives)? {
            unset_read = faults::unset_read(self.kernel, id, self.view, &lives)?;
            let corrected = self.rules(id, Bound::Upper, unset_read.is_some());
            if corrected != rules {
                lives = Lives::new(&context, self.nest, id, corrected)?;
            }
        }
        let role =
            Role::of(self.kernel, id, !lives.inputs()?.is_empty()?, self.is_written(id, &context)?);
        let (profile, summit) = self.count(id, &lives)?;
        Ok(Findings { profile, summit, role, unset_read })
    }

    fn lower(&self, id: VariableId, upper: &Findings) -> Result<Findings> {
        if self.view.doubts[id.0].is_none() {
            return Ok(upper.clone());
        }
        let context = Context::new()?;
        let rules = self.rules(id, Bound::Lower, upper.unset_read.is_some());
        let (profile, summit) = self.count(id, &Lives::new(&context, self.nest, id, rules)?)?;
        Ok(Findings { profile, summit, role: upper.role, unset_read: None })
    }

    /// Whether a local is declared once, before all else, and has no inputs.
    fn is_plainly_set(&self, id: VariableId, lives: &Lives<'_>) -> Result<bool> {
        let mut users = self.nest.users[id.0].iter().enumerate();
        let is_redeclared = users.any(|(position, &operation)| {
            (position > 0 || self.nest.nodes[operation].parent.is_some())
                && lives.sites(operation).iter().any(|site| site.access.kind == AccessKind::Unset)
        });
        Ok(!is_redeclared && self.view.doubts[id.0].is_none() && lives.inputs()?.is_empty()?)
    }

    fn is_written(&self, id: VariableId, context: &Context) -> Result<bool> {
        let mut domains = Domains::new(context, self.nest);
        for &operation in &self.nest.users[id.0] {
            for access in self.nest.accesses(operation) {
                if (access.variable, access.kind) == (id, AccessKind::Write)
                    && !domains.of_access(operation, access)?.is_empty()?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn count(&self, id: VariableId, lives: &Lives<'_>) -> Result<(Profile, Summit)> {
        let mut budget = Budget::default();
        let initial = lives.live_at_start()?.count(0, &mut budget)?.evaluate(&[])?;
        let mut change = |operation: NodeId, budget: &mut Budget| {
            let (mut change, depth) =
                (QuasiPolynomial::default(), self.nest.nodes[operation].depth);
            for probe in lives.touched_by(operation)? {
                let turnover = lives.turnover(&probe)?;
                change.add_times(&turnover.born.count(depth, budget)?, 1)?;
                change.add_times(&turnover.died.count(depth, budget)?, -1)?;
            }
            Ok(change)
        };
        let profile =
            Profile::new(self.nest, &self.nest.tree(id), initial, &mut budget, &mut change)?;
        tracing::debug!(pieces = profile.pieces(), "births and deaths are counted");
        let summit = Summit::of(&profile, self.nest, None, &mut budget)?;
        tracing::debug!(peak = summit.value, "the peak is found");
        Ok((profile, summit))
    }

    fn storage(&self, findings: &[Findings]) -> std::result::Result<Storage, Refusal> {
        let mut storage = Storage::default();
        for own in findings {
            let peak = own.summit.value.unsigned_abs();
            storage.variables.push(VariableStorage::new(peak, Precision::Exact, own.role));
        }
        let sizes: Vec<i128> =
            self.kernel.variables.iter().map(|variable| variable.ty.bytes().into()).collect();
        let mut live_sizes =
            sizes.iter().zip(findings).filter(|(_, own)| own.summit.value > 0).map(|pair| *pair.0);
        let first = live_sizes.next().unwrap_or(1);
        let elements = || self.total(findings, &vec![1; sizes.len()]);
        if live_sizes.all(|size| size == first) {
            storage.elements = elements()?;
            storage.bytes = storage.elements.clone();
            let bytes = storage.elements.value.checked_mul(first.unsigned_abs());
            storage.bytes.value = bytes.ok_or(highwater_math::Error::Overflow)?;
        } else {
            let (elements, bytes) = rayon::join(elements, || self.total(findings, &sizes));
            (storage.elements, storage.bytes) = (elements?, bytes?);
        }
        Ok(storage)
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
            let value = sum.after(self.nest, *operation, time)?;
            if value > best.value {
                best = Summit { value, after: Some((*operation, time.clone())) };
            }
        }
        if Some(best.value) == ceiling {
            return Ok(best);
        }
        Summit::of(&sum, self.nest, Some(best), &mut Budget::default())
    }

    fn total(&self, findings: &[Findings], weights: &[i128]) -> Result<Peak> {
        let summit = self.summit_of_sum(findings, weights)?;
        tracing::debug!(peak = summit.value, "a total's peak is found");
        let mut peak = Peak::new(summit.value.unsigned_abs(), Precision::Exact);
        peak.moment = Some(match &summit.after {
            None => Moment::Start,
            Some((operation, time)) => Moment::After {
                span: self.nest.nodes[*operation].span,
                iteration: self.nest.iteration(self.kernel, *operation, time)?,
            },
        });
        for own in findings {
            let live = match &summit.after {
                None => own.profile.initial,
                Some((operation, time)) => own.profile.after(self.nest, *operation, time)?,
            };
            peak.live.push(live.unsigned_abs());
        }
        Ok(peak)
    }
}
