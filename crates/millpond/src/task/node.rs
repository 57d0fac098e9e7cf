//! What a handle points to: a task, or anything else that settles once.

use std::sync::Arc;

use super::{Header, Latch, OwnerId};
use crate::Error;
use crate::time::Clock;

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
    fn clock(&self) -> Option<Clock>;

    /// Tells it that its handle is gone.
    fn detach(&self) {
        if self.latch().detach() {
            self.drop_outcome();
        }
    }

    /// Publishes the stored outcome and wakes the waiters. No lock may be held.
    fn publish(&self)
    where
        Self: Sized,
    {
        if let Some(notice) = self.latch().settle() {
            notice.deliver(self);
        }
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
    /// A pool's termination.
    End(Arc<str>, OwnerId),
}
