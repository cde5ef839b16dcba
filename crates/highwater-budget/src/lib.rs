//! One count of work for a whole command.
//!
//! A command makes one [`Budget`] and hands it to each call whose name ends in `within`. Engines
//! [`spend`](Budget::spend) what each step usually costs, in units of about a nanosecond. They
//! count and never read a clock, so a result is the same on every machine.
//!
//! Work is of two kinds. *Needed* work, such as a proof, is refused when its budget is spent. A
//! *search* takes [a part](Budget::for_search) of the budget, and when that ends it returns the
//! best result that it has proved, with the reason.
//!
//! | To | Call | Searches | Needed work |
//! |---|---|---|---|
//! | have an answer soon | [`with_time_limit`](Budget::with_time_limit), [`stop_searches`](Budget::stop_searches) | end | goes on |
//! | give up | [`with_cutoff`](Budget::with_cutoff), [`cancel`](Budget::cancel) | end | is refused |
//!
//! ```
//! use highwater_budget::{Budget, Halt};
//!
//! let budget = Budget::new(1000).with_observer(|progress| println!("{}", progress.stage));
//! let search = budget.share(4).for_search();
//! while search.spend(10).is_ok() {}
//! assert_eq!((search.check(), budget.left()), (Err(Halt::Spent), 750));
//!
//! // A clone is a handle on the same budget, as a handler of Ctrl-C needs.
//! let handle = budget.clone();
//! std::thread::spawn(move || handle.stop_searches()).join().unwrap();
//! assert_eq!(budget.for_search().check(), Err(Halt::Cancelled));
//! assert_eq!(budget.check(), Ok(()));
//! ```
//!
//! # Threads
//!
//! Parts that run at once must not race for what is left. Either each gets its own
//! [`share`](Budget::share) before any of them starts, or all of them are needed, and the budget is
//! [checked](Budget::check) once they have ended.

mod signal;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use signal::Watch;
use signal::{Reach, Signal};

/// An amount of work that may still be done. A clone is another handle on the same amount.
#[derive(Clone)]
pub struct Budget(Arc<Account>);

struct Account {
    total: u64,
    left: AtomicU64,
    /// The budget that this one is a part of, which pays for all that it spends.
    whole: Option<Budget>,
    is_search: bool,
    stage: &'static str,
    signal: Arc<Signal>,
}

/// Why no more work may be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Halt {
    /// The count has run out.
    #[error("the limit on work is reached")]
    Spent,
    /// The time has run out.
    #[error("the time limit is reached")]
    TimeLimit,
    /// Another thread has asked for it.
    #[error("the work is interrupted")]
    Cancelled,
}

/// How far a command is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `searching for an order`. It may be empty.
    pub stage: &'static str,
    /// The work that the whole command has done.
    pub spent: u64,
    /// The work that it may do. Most commands end long before.
    pub total: u64,
    /// How much of the stage is done, if it has [said so](Budget::announce) with this report.
    pub percent: Option<u8>,
}

impl Default for Budget {
    /// About a minute, of which searches take a few seconds.
    fn default() -> Self {
        Self::new(60 * Self::SECOND)
    }
}

impl Budget {
    /// The work of about a microsecond on one core.
    pub const MICROSECOND: u64 = 1000;
    /// The work of about a millisecond.
    pub const MILLISECOND: u64 = 1000 * Self::MICROSECOND;
    /// The work of about a second.
    pub const SECOND: u64 = 1000 * Self::MILLISECOND;

    /// The observer hears of each so much work.
    const REPORT_EVERY: u64 = 20 * Self::MILLISECOND;

    /// A budget for one command. Searches take fixed fractions of it, so more lets them go further.
    pub fn new(work: u64) -> Self {
        let (left, signal) = (work.into(), Arc::default());
        Self(Arc::new(Account {
            total: work,
            left,
            whole: None,
            is_search: false,
            stage: "",
            signal,
        }))
    }

    /// Searches end once `limit` has passed from now.
    #[must_use]
    pub fn with_time_limit(self, limit: Duration) -> Self {
        self.0.signal.raise_after(limit, Reach::Searches);
        self
    }

    /// All work ends once `limit` has passed from now.
    #[must_use]
    pub fn with_cutoff(self, limit: Duration) -> Self {
        self.0.signal.raise_after(limit, Reach::Everything);
        self
    }

    /// `observer` hears of progress, on whichever thread makes it, after each 20 ms or so of work.
    #[must_use]
    pub fn with_observer(self, observer: impl Fn(Progress) + Send + 'static) -> Self {
        self.0.signal.observe(Box::new(observer));
        self
    }

    /// Ends every search of the command, now and later.
    pub fn stop_searches(&self) {
        self.0.signal.raise(Reach::Searches, Halt::Cancelled);
    }

    /// Ends all work of the command.
    pub fn cancel(&self) {
        self.0.signal.raise(Reach::Everything, Halt::Cancelled);
    }

    /// What has ended the command's searches, if a time limit or another thread has. Only then can
    /// a result depend on the machine.
    pub fn interruption(&self) -> Option<Halt> {
        self.0.signal.raised(Reach::Searches)
    }

    /// The work that may still be done.
    pub fn left(&self) -> u64 {
        self.0.left.load(Relaxed)
    }

    /// The work that has been done.
    pub fn spent(&self) -> u64 {
        self.0.total - self.left()
    }

    /// A part of at most `work`. What the part does not spend stays with this budget.
    pub fn at_most(&self, work: u64) -> Self {
        self.part(work, self.0.is_search, self.0.stage)
    }

    /// If `asked` is above `usual`, a budget that is so many times what is left here, as for a flag
    /// that lets a search go on. It has the same time limits and observer, but a count of its own.
    pub fn scaled(&self, asked: u64, usual: u64) -> Self {
        if asked <= usual {
            return self.clone();
        }
        let total = u128::from(self.left()) * u128::from(asked) / u128::from(usual.max(1));
        let (total, signal) = (total.try_into().unwrap_or(u64::MAX), Arc::clone(&self.0.signal));
        Self(Arc::new(Account { total, left: total.into(), whole: None, signal, ..*self.0 }))
    }

    /// One of so many equal parts of what is left.
    pub fn share(&self, parts: usize) -> Self {
        self.at_most(self.left() / parts.max(1) as u64)
    }

    /// `count` equal parts, for tasks that run at once.
    pub fn split(&self, count: usize) -> Vec<Self> {
        (0..count).map(|_| self.share(count)).collect()
    }

    /// What is left, for work that the command can do without.
    pub fn for_search(&self) -> Self {
        self.part(u64::MAX, true, self.0.stage)
    }

    /// What is left, for work that the observer is to know as `stage`.
    pub fn for_stage(&self, stage: &'static str) -> Self {
        self.part(u64::MAX, self.0.is_search, stage)
    }

    fn part(&self, work: u64, is_search: bool, stage: &'static str) -> Self {
        let (total, signal) = (work.min(self.left()), Arc::clone(&self.0.signal));
        let whole = Some(self.clone());
        Self(Arc::new(Account { total, left: total.into(), whole, is_search, stage, signal }))
    }

    /// Fails if no more work may be done.
    pub fn check(&self) -> Result<(), Halt> {
        match self.0.signal.raised(self.reach()) {
            Some(halt) => Err(halt),
            None if self.left() == 0 => Err(Halt::Spent),
            None => Ok(()),
        }
    }

    /// Counts `work`, and then [checks](Self::check).
    pub fn spend(&self, work: u64) -> Result<(), Halt> {
        self.charge(work);
        self.check()
    }

    /// The same before work that is no use unless it is finished. If too little is left, it fails
    /// and counts nothing.
    pub fn reserve(&self, work: u64) -> Result<(), Halt> {
        if work < self.left() { self.spend(work) } else { self.check().and(Err(Halt::Spent)) }
    }

    /// Counts `work` that has been done already.
    pub fn charge(&self, mut work: u64) {
        let mut account = &*self.0;
        loop {
            let take = |left: u64| Some(left.saturating_sub(work));
            let (Ok(before) | Err(before)) = account.left.fetch_update(Relaxed, Relaxed, take);
            // A part passes on no more than it had, however far its threads overshoot.
            work = work.min(before);
            match &account.whole {
                Some(whole) => account = &whole.0,
                None => return self.report(account.total, account.total - before, work),
            }
        }
    }

    /// Tells the observer that this stage has done so much of `all` that it has to do.
    pub fn announce(&self, done: u64, all: u64) {
        let wholes = std::iter::successors(Some(self), |part| part.0.whole.as_ref());
        let whole = wholes.last().unwrap_or(self);
        let percent = (100 * u128::from(done.min(all))).checked_div(all.into()).map(|it| it as u8);
        self.0.signal.report(Progress {
            stage: self.0.stage,
            spent: whole.spent(),
            total: whole.0.total,
            percent,
        });
    }

    fn report(&self, total: u64, earlier: u64, work: u64) {
        let spent = earlier + work;
        if spent / Self::REPORT_EVERY > earlier / Self::REPORT_EVERY {
            self.0.signal.report(Progress { stage: self.0.stage, spent, total, percent: None });
        }
    }

    /// For work that cannot check: `interrupt` is called, on some thread, when a time limit or
    /// another thread ends this budget, or at once if one has. It is not called after the result is
    /// dropped.
    pub fn watch(&self, interrupt: impl Fn() + Send + 'static) -> Watch {
        self.0.signal.watch(self.reach(), Box::new(interrupt))
    }

    fn reach(&self) -> Reach {
        if self.0.is_search { Reach::Searches } else { Reach::Everything }
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("left", &self.left()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_part_that_overshoots_costs_the_whole_only_what_it_had() {
        let budget = Budget::new(100);
        let parts = budget.split(4);
        assert_eq!(parts[0].spend(1000), Err(Halt::Spent));
        assert_eq!(parts[1].spend(5), Ok(()));
        assert_eq!(parts[2].reserve(26), Err(Halt::Spent));
        assert_eq!((budget.left(), parts[3].left()), (70, 25));
    }

    #[test]
    fn a_time_limit_interrupts_searches_and_a_cutoff_all_work() {
        let (sender, receiver) = mpsc::channel();
        let budget = Budget::default();
        let _watches = [("search", budget.for_search().share(2)), ("needed", budget.share(2))].map(
            |(name, part)| {
                let sender = sender.clone();
                part.watch(move || sender.send(name).unwrap())
            },
        );
        let budget = budget.with_time_limit(Duration::from_millis(1));
        assert_eq!(receiver.recv(), Ok("search"));
        assert_eq!((budget.check(), budget.interruption()), (Ok(()), Some(Halt::TimeLimit)));
        let budget = budget.with_cutoff(Duration::from_millis(1));
        assert_eq!(receiver.recv(), Ok("needed"));
        assert_eq!(budget.check(), Err(Halt::TimeLimit));
    }

    #[test]
    fn the_observer_hears_the_stage_and_the_work_of_the_whole() {
        let (sender, receiver) = mpsc::channel();
        let budget = Budget::default()
            .with_observer(move |progress| sender.send((progress.stage, progress.spent)).unwrap());
        budget.charge(1);
        budget.for_stage("folding").share(2).charge(Budget::SECOND);
        assert_eq!(Vec::from_iter(receiver.try_iter()), [("folding", Budget::SECOND + 1)]);
    }
}
