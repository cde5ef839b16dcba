//! isl's context, and the count of its work.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::panic::RefUnwindSafe;

use highwater_math::Allowance;
use highwater_model::{Budget, Watch};

use super::position;
use crate::{Error, Result};

/// isl's value for "report errors to the caller and print nothing".
const ON_ERROR_CONTINUE: i32 = 1;

/// The work of one of isl's elementary steps, which are allocations and pivots.
const STEP_WORK: u64 = 130;

/// Owns sets and maps, and caps the work on them. Use one for each task.
///
/// ```compile_fail
/// fn share(context: &highwater_polyhedral::Context) {
///     std::thread::scope(|scope| drop(scope.spawn(|| context.renew_work())));
/// }
/// ```
pub struct Context {
    /// It comes before `raw`, so that no interruption reaches a context that is freed.
    watch: Cell<Option<Watch>>,
    pub(super) raw: isl_rs::Context,
    budget: RefCell<Budget>,
    /// The steps between two calls of [`Self::renew_work`], if no command's budget caps them.
    renewed_steps: Option<u64>,
    one_thread: PhantomData<*const ()>,
}

// A panic can leave no cell half changed: each is only ever replaced whole.
impl RefUnwindSafe for Context {}

impl Context {
    /// The cap of [`Self::new`] on isl's elementary steps: some seconds of work.
    pub const WORK_LIMIT: u64 = 40_000_000;

    /// A context with the default cap on work.
    pub fn new() -> Result<Self> {
        Self::with_work_limit(Self::WORK_LIMIT)
    }

    /// A context whose operations fail with [`Error::WorkLimit`] after `steps` elementary steps.
    pub fn with_work_limit(steps: u64) -> Result<Self> {
        Self::allocate(Budget::default(), Some(steps.max(1)))
    }

    /// A context whose operations fail with [`Error::WorkLimit`] once `budget` ends, even in the
    /// middle of one.
    pub fn within(budget: &Budget) -> Result<Self> {
        Self::allocate(budget.clone(), None)
    }

    fn allocate(budget: Budget, renewed_steps: Option<u64>) -> Result<Self> {
        let raw = isl_rs::Context::alloc();
        isl_rs::Options::set_on_error(&raw, ON_ERROR_CONTINUE)?;
        let (watch, budget) = (Cell::new(None), RefCell::new(budget));
        let context = Self { watch, raw, budget, renewed_steps, one_thread: PhantomData };
        context.arm();
        Ok(context)
    }

    /// Pays for the steps so far, and starts their count again.
    pub fn renew_work(&self) {
        if self.renewed_steps.is_some() {
            self.budget.replace(Budget::default());
        } else {
            self.pay();
        }
        self.arm();
    }

    /// The budget that it draws on, with all steps so far paid for.
    pub fn budget(&self) -> Budget {
        if self.renewed_steps.is_none() {
            self.renew_work();
        }
        self.budget.borrow().clone()
    }

    /// For sums and maxima, at the cost of the same budget.
    pub(crate) fn allowance(&self) -> Allowance {
        Allowance::within(&self.budget.borrow())
    }

    /// Runs `task` at the cost of `part`, which should be a part of [`Self::budget`]. The context
    /// can go on afterwards, even if the task has spent all of that.
    pub fn spending<T>(&self, part: &Budget, task: impl FnOnce() -> T) -> T {
        let switch_to = |budget: Budget| {
            self.pay();
            let former = self.budget.replace(budget);
            self.arm();
            former
        };
        let whole = switch_to(part.clone());
        let outcome = task();
        switch_to(whole);
        outcome
    }

    /// Lets isl take the steps that the budget has left, unless that is interrupted.
    fn arm(&self) {
        let budget = self.budget.borrow();
        self.raw.reset_operations();
        self.raw.reset_error();
        let steps = budget.left() / STEP_WORK + 1;
        self.raw.set_max_operations(steps.min(self.renewed_steps.unwrap_or(u64::MAX)));
        // isl's own way to be interrupted is a flag that another thread sets, but the bindings
        // crash on its error. Lowering the cap is the same store, with an error that they know.
        let handle = isl_rs::Context { ptr: self.raw.ptr, should_free_on_drop: false };
        self.watch.set(Some(budget.watch(move || handle.set_max_operations(1))));
    }

    /// isl keeps its count of steps to itself, but refuses an allocation just if the count has
    /// reached the cap. So bisection on the cap finds the count, to within the few steps that the
    /// bisection takes.
    fn pay(&self) {
        self.watch.set(None);
        self.raw.reset_error();
        let has_reached = |cap: u64| {
            self.raw.set_max_operations(cap);
            isl_rs::Val::zero(&self.raw).is_err()
        };
        let (mut reached, mut beyond) = (0, 1 << 10);
        while has_reached(beyond) {
            (reached, beyond) = (beyond, 8 * beyond);
        }
        while beyond - reached > 16 + reached / 64 {
            let middle = reached.midpoint(beyond);
            *if has_reached(middle) { &mut reached } else { &mut beyond } = middle;
        }
        self.budget.borrow().charge(beyond.saturating_mul(STEP_WORK));
    }

    pub(super) fn set_space(&self, dimensions: usize) -> Result<isl_rs::Space> {
        Ok(isl_rs::Space::set_alloc(&self.raw, 0, position(dimensions)?)?)
    }

    /// isl does not check that two operands have one context.
    pub(super) fn require_same(&self, other: &Self) -> Result<()> {
        if std::ptr::eq(self, other) { Ok(()) } else { Err(Error::Mismatch) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.pay();
    }
}
