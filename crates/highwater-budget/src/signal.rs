//! What all parts of one budget have in common: interruptions, and the observer.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::{Halt, Progress};

type Interrupt = Box<dyn Fn() + Send>;
type Observer = Box<dyn Fn(Progress) + Send>;

/// Which work an interruption ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Searches,
    Everything,
}

#[derive(Default)]
pub struct Signal {
    /// The first interruption of each [`Reach`].
    raised: [OnceLock<Halt>; 2],
    watchers: Mutex<BTreeMap<u64, (Reach, Interrupt)>>,
    observer: Mutex<Option<Observer>>,
    /// Each timer's thread ends early when its sender is dropped.
    timers: Mutex<Vec<Sender<()>>>,
}

/// Keeps a call of [`Budget::watch`](crate::Budget::watch) in force.
#[must_use]
pub struct Watch {
    signal: Arc<Signal>,
    key: u64,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Signal {
    pub fn raised(&self, reach: Reach) -> Option<Halt> {
        self.raised[reach as usize].get().copied()
    }

    pub fn raise(&self, reach: Reach, halt: Halt) {
        if reach == Reach::Everything {
            self.raise(Reach::Searches, halt);
        }
        // Under the lock, so that a new watcher either is called here or sees the flag.
        let watchers = locked(&self.watchers);
        if self.raised[reach as usize].set(halt).is_ok() {
            let concerned = watchers.values().filter(|(watched, _)| *watched == reach);
            concerned.for_each(|(_, interrupt)| interrupt());
        }
    }

    pub fn raise_after(self: &Arc<Self>, limit: Duration, reach: Reach) {
        if limit.is_zero() {
            return self.raise(reach, Halt::TimeLimit);
        }
        let ((sender, receiver), signal) = (mpsc::channel(), Arc::downgrade(self));
        locked(&self.timers).push(sender);
        std::thread::spawn(move || {
            if receiver.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
                && let Some(signal) = signal.upgrade()
            {
                signal.raise(reach, Halt::TimeLimit);
            }
        });
    }

    pub fn watch(self: &Arc<Self>, reach: Reach, interrupt: Interrupt) -> Watch {
        let mut watchers = locked(&self.watchers);
        if self.raised(reach).is_some() {
            interrupt();
        }
        let key = watchers.last_key_value().map_or(0, |(last, _)| last + 1);
        watchers.insert(key, (reach, interrupt));
        Watch { signal: Arc::clone(self), key }
    }

    pub fn observe(&self, observer: Observer) {
        *locked(&self.observer) = Some(observer);
    }

    pub fn report(&self, progress: Progress) {
        locked(&self.observer).iter().for_each(|observer| observer(progress));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        locked(&self.signal.watchers).remove(&self.key);
    }
}
