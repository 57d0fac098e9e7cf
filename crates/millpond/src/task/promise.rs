//! An outcome that is produced by something other than a task's closure.

use std::sync::Arc;

use super::{Latch, Needs, Node, Source, Stop};
use crate::handle::{Handle, OnDrop};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Lock, dispose};
use crate::time::Clock;
use crate::{Error, ErrorKind};

/// The work behind a [`Promise`].
pub(crate) trait Driver: Send + Sync + 'static {
    /// The promise was cancelled, and is settled when this returns.
    fn stop(&self, _why: Stop) {}

    fn needs(&self) -> Needs<'_> {
        Needs::Outside
    }

    fn clock(&self) -> Option<Clock> {
        None
    }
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

    /// Its one handle.
    pub(crate) fn handle(self: &Arc<Self>, on_drop: OnDrop) -> Handle<T> {
        Handle::pending(Arc::<Self>::clone(self), on_drop)
    }

    /// Wins the right to [`fulfil`](Self::fulfil). A lock may be held.
    pub(crate) fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::AcqRel)
    }

    pub(crate) fn fulfil(&self, outcome: Result<T, Error>) {
        *self.outcome.lock() = Some(outcome);
        self.publish();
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
        dispose(self.take());
    }

    fn needs(&self) -> Needs<'_> {
        self.driver.needs()
    }

    fn clock(&self) -> Option<Clock> {
        self.driver.clock()
    }
}

impl<T: Send + 'static, D: Driver> Source<T> for Promise<T, D> {
    fn take(&self) -> Option<Result<T, Error>> {
        self.outcome.lock().take()
    }
}
