//! What a handle points to: a task, or anything else that settles once.

use std::sync::Arc;

use super::frame;
use super::header::{Header, OwnerId};
use super::latch::{Latch, Notice};
use crate::error::Error;
use crate::sync::dispose;
use crate::time::Timekeeper;

/// Something that settles once, whatever the type of its value.
pub(crate) trait Node: Send + Sync {
    fn latch(&self) -> &Latch;

    /// Settles as `Cancelled` and stops the work behind it. False if the outcome is already decided.
    fn stop(&self, why: Stop) -> bool;

    /// Whether a settled node holds an error.
    fn has_failed(&self) -> bool;

    /// Drops the outcome of a settled node, unread.
    fn drop_outcome(&self);

    /// What has to happen before it settles.
    fn needs(&self) -> Needs<'_>;

    /// The clock that a timeout on it follows, if it has one.
    fn timekeeper(&self) -> Option<Timekeeper>;

    /// Tells it that its handle is gone.
    fn detach(&self) {
        if self.latch().detach() {
            self.drop_outcome();
        }
    }

    /// Wakes the waiters of a latch that has just settled. No lock may be held.
    fn deliver(&self, notice: Notice) {
        notice.wake(self.latch());
        if notice.is_detached() {
            self.drop_outcome();
        }
    }
}

/// Drops an outcome that no handle will take. That may run a destructor, or log a failure.
pub(super) fn drop_unread<T>(outcome: Option<Result<T, Error>>, latch: &Latch) {
    match outcome {
        Some(Err(error)) if latch.was_let_go() => frame::occupied(|| drop(error.mark_detached())),
        Some(Ok(_)) if !std::mem::needs_drop::<T>() => {}
        Some(outcome) => frame::occupied(|| dispose(outcome)),
        None => {}
    }
}

pub(crate) trait Source<T>: Node {
    /// The outcome of a settled node. It is asked for once.
    fn take(&self) -> Option<Result<T, Error>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// Every input is cancelled.
    Cancel,
    /// Every input is dropped, which cancels those that cancel on drop and detaches the others.
    Drop,
}

/// An edge of the wait graph, which a worker's `join` follows.
pub(crate) enum Needs<'a> {
    /// Something that no worker's help can hasten and no proof can rule out, such as a timer.
    Outside,
    Task(&'a Header),
    /// These, one after another.
    Sequence(Vec<Arc<dyn Node>>),
    /// All of these, or one failure.
    All(Vec<Arc<dyn Node>>),
    /// One of these.
    Any(Vec<Arc<dyn Node>>),
    /// One of these now, and the others later.
    Each(Vec<Arc<dyn Node>>),
    /// This, or the end of a timeout.
    Timed(Arc<dyn Node>),
    /// A pool's termination.
    End(Arc<str>, OwnerId),
}
