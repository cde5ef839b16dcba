//! One variable's peak: from its lifetimes where they can be found, and else from its footprint.

use highwater_math::{Allowance, Error};
use highwater_model::affine::AffineKernel;
use highwater_model::liveness::{Bound, Rules};
use highwater_model::skeleton::AccessKind;
use highwater_model::{
    Budget, Diagnostic, Kernel, Precision, Refusal, Role, Variable, VariableId, VariableStorage,
};

use crate::fold::{self, Event};
use crate::footprint::{Footprint, footprint};
use crate::holes::Filling;
use crate::lifetimes::{Array, Profile};
use crate::reference::Reference;
use crate::translate::Translated;
use crate::{Options, STEP_WORK, reduce};

/// What is found for one variable.
pub(crate) struct Finding {
    pub storage: VariableStorage,
    /// Its course over time, which is never too low, if that is known.
    pub profile: Option<Profile>,
    /// Whether its peak is shown to be at the start, and whether at the end.
    pub peaks_at: [bool; 2],
    pub filling: Option<Filling>,
}

pub(crate) fn estimate(
    kernel: &Kernel,
    view: &AffineKernel,
    id: VariableId,
    mut accesses: Vec<Translated<'_>>,
    options: &Options,
    budget: &Budget,
) -> Result<Finding, Refusal> {
    let variable = &kernel[id];
    let steps = options.work_for(accesses.iter().map(|access| &access.domain));
    let allowance = Allowance::new(steps).paid_by(budget, STEP_WORK);
    let extents = constant_extents(kernel, view, id, !accesses.is_empty())?;
    let mut flaw = view.doubts[id.0].map(|doubt| doubt.reason());
    let stray = reduce::stray_access(&accesses, &extents, &mut allowance.clone());
    if let Some(span) = stray {
        reduce::flatten(&mut accesses, &extents)?;
        let message = format!("this access is not shown to stay within `{}`", variable.name);
        flaw = Some(Diagnostic::new(message, span));
    }
    let rules = Rules::new(kernel, id, Bound::Upper, view.doubts[id.0].is_some(), false);
    let references = match variable.constant {
        true => Vec::new(),
        false => reduce::references(&accesses, rules, variable.streamed),
    };
    let array = Array {
        references,
        starts_defined: rules.starts_defined,
        keeps_outputs: rules.keeps_outputs,
        capacity: kernel.declared_elements(id).filter(|_| stray.is_none()).unwrap_or(u128::MAX),
    };
    let declarations: Vec<_> =
        accesses.iter().filter(|own| own.access.kind == AccessKind::Unset).collect();
    let expanded = reduce::expand(&array.references, &declarations)
        .map(|references| Array { references, ..array });
    let scoped = if declarations.is_empty() { Some(&array) } else { expanded.as_ref() };
    let estimator = Estimator { kernel, id, variable, array: &array, scoped, allowance };
    let mut finding = match estimator.by_lifetimes(options) {
        Ok(finding) => finding,
        Err(obstacle) => estimator.by_footprint(obstacle)?,
    };
    if let Some(flaw) = flaw {
        finding.storage.precision = Precision::UpperBound(flaw);
    }
    Ok(finding)
}

/// Refuses an extent that a size without a value decides, if it `matters`.
fn constant_extents(
    kernel: &Kernel,
    view: &AffineKernel,
    id: VariableId,
    matters: bool,
) -> Result<Vec<Option<i128>>, Refusal> {
    let extents = &view.extents[id.0];
    for (index, &size) in view.parameters.iter().enumerate().filter(|_| matters) {
        if extents.iter().flatten().any(|extent| extent.uses(highwater_math::Var(index))) {
            return Err(Refusal::missing_size(&kernel[size]));
        }
    }
    Ok(extents.iter().map(|extent| extent.as_ref()?.as_constant()).collect())
}

/// Why a variable's lifetimes are not known.
#[derive(Clone, Copy)]
enum Obstacle {
    Arithmetic(Error),
    MayBeUnset,
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Arithmetic(error)
    }
}

struct Estimator<'a> {
    kernel: &'a Kernel,
    id: VariableId,
    variable: &'a Variable,
    array: &'a Array,
    /// The array with new elements for each entry into its scope, if that can be had.
    scoped: Option<&'a Array>,
    /// What each attempt may take.
    allowance: Allowance,
}

impl Estimator<'_> {
    fn allowance(&self) -> Allowance {
        self.allowance.clone()
    }

    fn by_lifetimes(&self, options: &Options) -> Result<Finding, Obstacle> {
        let array = self.scoped.ok_or(Obstacle::MayBeUnset)?;
        let (profile, filling) = array.filled_profile(options.holes, None, &self.allowance)?;
        let mut precision = Precision::Exact;
        if let Some(Filling { cost: cost @ 1.., .. }) = filling {
            precision = self.bound(format!("holes count as accesses, which adds at most {cost}"));
        }
        let starts_empty = array.starts_defined && profile.first == 0;
        if !self.variable.set_before && !starts_empty && array.reads_unset(&mut self.allowance())? {
            // Such a read makes an input, which only a plain array's profile has counted.
            if !array.starts_defined || !std::ptr::eq(array, self.array) {
                return Err(Obstacle::MayBeUnset);
            }
            precision = self.bound(self.reason(Obstacle::MayBeUnset));
        }
        let has_grown = precision.is_exact() && profile.peak > profile.first;
        let role =
            Role::of(self.kernel, self.id, profile.first > 0, has_grown || self.is_written());
        let peaks_at = [profile.first, profile.last].map(|live| live == profile.peak);
        let storage = VariableStorage::new(profile.peak, precision, role);
        Ok(Finding { storage, profile: Some(profile), peaks_at, filling })
    }

    /// The footprint is the peak if all of it is live at the start or at the end, or if it is one
    /// element that is read.
    fn by_footprint(&self, obstacle: Obstacle) -> Result<Finding, Refusal> {
        let count = |wanted: fn(&&Reference) -> bool| {
            footprint(self.array.references.iter().filter(wanted), &mut self.allowance())
        };
        let touched = count(|_| true)?;
        let is_all = |part: Result<Footprint, Error>| {
            part.is_ok_and(|part| part.is_exact && part.elements == touched.elements)
        };
        let written = self.is_written();
        let has_inputs = match self.scoped {
            _ if !written => Some(!touched.is_exact || touched.elements > 0),
            Some(array) => array.has_inputs(&mut self.allowance()).ok(),
            None => None,
        };
        let is_set = has_inputs.is_some_and(|has_inputs| self.variable.set_before || !has_inputs);
        let is_plain = touched.is_exact && is_set && !self.variable.streamed;
        let at_start = is_plain && !written;
        let at_end = is_plain && self.array.keeps_outputs && is_all(count(|it| it.effect.produces));
        let is_one_read = is_plain && touched.elements <= 1 && is_all(count(|it| it.effect.uses));
        let precision = match at_start || at_end || is_one_read {
            true => Precision::Exact,
            false => self.bound(self.reason(obstacle)),
        };
        let role = Role::of(self.kernel, self.id, has_inputs.unwrap_or(true), written);
        let storage =
            VariableStorage::new(touched.elements.min(self.array.capacity), precision, role);
        Ok(Finding { storage, profile: None, peaks_at: [at_start, at_end], filling: None })
    }

    /// Whether a write may happen.
    fn is_written(&self) -> bool {
        let mut allowance = self.allowance();
        let mut count = |write: &Reference| {
            let event: Event = write.site.event(&write.domain)?;
            fold::count(&[event], &mut allowance)
        };
        self.array.references.iter().any(|it| it.effect.produces && count(it) != Ok(0))
    }

    fn reason(&self, obstacle: Obstacle) -> String {
        let name = &self.variable.name;
        let why = match obstacle {
            Obstacle::MayBeUnset => return format!("`{name}` may be read while it is unset"),
            Obstacle::Arithmetic(Error::WorkLimit) => "are past the estimator's limit on work",
            Obstacle::Arithmetic(Error::Overflow) => "need numbers past the estimator's range",
            Obstacle::Arithmetic(_) => "have subscripts that reduce to no pattern",
        };
        format!("the accesses to `{name}` {why}, so all that they touch is counted")
    }

    fn bound(&self, message: String) -> Precision {
        Precision::UpperBound(Diagnostic::new(message, self.variable.span))
    }
}
