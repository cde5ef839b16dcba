//! The steps from a kernel to one variable's profile, whether or not its sizes have values.

use highwater_math::{Affine, Allowance, QuasiPolynomial};
use highwater_model::affine::AffineKernel;
use highwater_model::liveness::{Bound, Rules};
use highwater_model::skeleton::AccessKind;
use highwater_model::{Budget, Diagnostic, Kernel, Refusal, Role, VariableId};
use rayon::prelude::*;

use super::profile::Profile;
use crate::lives::Lives;
use crate::nest::{Nest, NodeId};
use crate::{Context, Result, faults};

/// A kernel in the form in which it is counted.
pub(super) struct Subject<'k> {
    pub kernel: &'k Kernel,
    pub view: AffineKernel,
    pub nest: Nest,
    /// Each variable's subscripts before its dimensions were recovered, in terms of those after.
    pub former: Vec<Vec<Affine>>,
    pub budget: Budget,
}

impl<'k> Subject<'k> {
    pub fn new(
        kernel: &'k Kernel,
        mut view: AffineKernel,
        budget: &Budget,
    ) -> std::result::Result<Self, Refusal> {
        let former = view.recover_dimensions()?;
        Ok(Self {
            kernel,
            nest: Nest::new(&view)?.with_positive_sizes()?,
            view,
            former,
            budget: budget.clone(),
        })
    }

    /// Runs `task` for each variable, in parallel. All draw on the one budget, and all fail if that ends.
    pub fn each_variable<T: Send>(
        &self,
        task: impl Fn(VariableId) -> Result<T> + Sync,
    ) -> std::result::Result<Vec<T>, Refusal> {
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
        let all = (0..self.kernel.variables.len()).into_par_iter().map(VariableId);
        let outcomes: Vec<_> = all.map(located).collect();
        self.budget.check()?;
        outcomes.into_iter().collect()
    }

    pub fn lives<'c>(
        &'c self,
        context: &'c Context,
        id: VariableId,
        bound: Bound,
        read_unset: bool,
    ) -> Result<Lives<'c>> {
        let rules =
            Rules::new(self.kernel, id, bound, self.view.doubts[id.0].is_some(), read_unset);
        Lives::new(context, &self.nest, id, rules)
    }

    /// All that may be live, and any read of the variable while it is unset.
    pub fn upper_lives<'c>(
        &'c self,
        context: &'c Context,
        id: VariableId,
    ) -> Result<(Lives<'c>, Option<Diagnostic>)> {
        let (variable, lives) = (&self.kernel[id], self.lives(context, id, Bound::Upper, false)?);
        if variable.set_before || variable.constant || self.is_plainly_set(id, &lives)? {
            return Ok((lives, None));
        }
        let unset_read = faults::unset_read(self.kernel, id, &self.view, &lives)?;
        let changes_rules = unset_read.is_some() && self.view.doubts[id.0].is_some();
        Ok((
            if changes_rules { self.lives(context, id, Bound::Upper, true)? } else { lives },
            unset_read,
        ))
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

    pub fn role(&self, id: VariableId, lives: &Lives<'_>) -> Result<Role> {
        let mut is_written = false;
        for site in self.nest.users[id.0].iter().flat_map(|&operation| lives.sites(operation)) {
            is_written =
                is_written || site.access.kind == AccessKind::Write && !site.domain.is_empty()?;
        }
        Ok(Role::of(self.kernel, id, !lives.inputs()?.is_empty()?, is_written))
    }

    /// The births and deaths of a variable, on top of `initial`.
    pub fn profile(
        &self,
        id: VariableId,
        lives: &Lives<'_>,
        initial: i128,
        allowance: &mut Allowance,
    ) -> Result<Profile> {
        let mut change = |operation: NodeId, allowance: &mut Allowance| {
            let (mut change, depth) =
                (QuasiPolynomial::default(), self.nest.nodes[operation].depth);
            for probe in lives.touched_by(operation)? {
                let turnover = lives.turnover(&probe)?;
                change.add_times(&turnover.born.count(depth, allowance)?, 1)?;
                change.add_times(&turnover.died.count(depth, allowance)?, -1)?;
            }
            Ok(change)
        };
        let profile =
            Profile::new(&self.nest, &self.nest.tree(id), initial, allowance, &mut change)?;
        tracing::debug!(pieces = profile.pieces(), "births and deaths are counted");
        Ok(profile)
    }

    /// The size of each variable's elements.
    pub fn element_bytes(&self) -> Vec<i128> {
        self.kernel.variables.iter().map(|variable| variable.ty.bytes().into()).collect()
    }
}
