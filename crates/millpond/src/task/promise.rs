//! An outcome that is produced by something other than a task's closure.

use std::sync::Arc;

use super::latch::Latch;
use super::node::{self, Needs, Node, Source, Stop};
use crate::error::{Error, ErrorKind};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Lock, dispose};
use crate::time::Timekeeper;

/// The work behind a [`Promise`].
pub(crate) trait Driver: Send + Sync + 'static {
    /// The promise was cancelled, and is settled when this returns.
    fn stop(&self, _why: Stop) {}

    fn needs(&self) -> Needs<'_> {
        Needs::Outside
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        None
    }

    /// The promise has settled, and its handle was dropped without taking the outcome.
    fn unread(&self) {}
}

impl Driver for () {}

pub(crate) struct Promise<T, D = ()> {
    latch: Latch,
    claimed: AtomicBool,
    outcome: Lock<Option<Result<T, Error>>>,
    pub(crate) driver: D,
}

impl<T: Send + 'static, D: Driver> Promise<T, D> {
    pub(crate) fn new(driver: D) -> Arc<Self> {
        let (claimed, outcome) = (AtomicBool::new(false), Lock::new(None));
        Arc::new(Self { latch: Latch::new(), claimed, outcome, driver })
    }

    /// Wins the right to [`fulfil`](Self::fulfil). A lock may be held.
    pub(crate) fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::AcqRel)
    }

    pub(crate) fn fulfil(&self, outcome: Result<T, Error>) {
        *self.outcome.lock() = Some(outcome);
        if let Some(notice) = self.latch.settle() {
            self.deliver(notice);
        }
    }

    /// Settles with `outcome`, or drops it if another came first.
    pub(crate) fn settle(&self, outcome: Result<T, Error>) {
        if self.claim() { self.fulfil(outcome) } else { dispose(outcome) }
    }
}

impl<T: Send + 'static, D: Driver> Node for Promise<T, D> {
    fn latch(&self) -> &Latch {
        &self.latch
    }

    fn stop(&self, why: Stop) -> bool {
        let won = self.claim();
        if won {
            self.driver.stop(why);
            self.fulfil(Err(ErrorKind::Cancelled.into()));
        }
        won
    }

    fn has_failed(&self) -> bool {
        matches!(*self.outcome.lock(), Some(Err(_)))
    }

    fn drop_outcome(&self) {
        self.driver.unread();
        node::drop_unread(self.take(), &self.latch);
    }

    fn needs(&self) -> Needs<'_> {
        self.driver.needs()
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        self.driver.timekeeper()
    }
}

impl<T: Send + 'static, D: Driver> Source<T> for Promise<T, D> {
    fn take(&self) -> Option<Result<T, Error>> {
        self.outcome.lock().take()
    }
}
