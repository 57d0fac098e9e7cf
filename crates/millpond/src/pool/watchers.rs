//! Those who wait for a pool to be idle or gone, and what they will be told.

use std::mem;
use std::sync::Arc;

use crate::task::{Driver, Needs, Node, OwnerId, Promise, TaskInfo};
use crate::time::Timekeeper;

/// What drives the handles of `terminated` and `close`.
#[derive(Clone)]
pub(super) struct PoolEnd {
    pub(super) name: Arc<str>,
    pub(super) pool: OwnerId,
    pub(super) time: Timekeeper,
}

impl Driver for PoolEnd {
    fn needs(&self) -> Needs<'_> {
        Needs::End(Arc::clone(&self.name), self.pool)
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        Some(self.time.clone())
    }
}

pub(super) type EndPromise = Arc<Promise<(), PoolEnd>>;

#[derive(Default)]
pub(super) struct Watchers {
    idle: Vec<Arc<Promise<()>>>,
    end: Vec<EndPromise>,
    /// Nothing is left but to join the threads.
    is_ending: bool,
    /// The tasks that `shutdown_now` cut short. They were all running at that moment.
    interrupted: Vec<TaskInfo>,
    /// A `close` has given its report.
    has_reported: bool,
}

impl Watchers {
    pub(super) fn watch_idle(&mut self, promise: Arc<Promise<()>>) {
        self.idle.push(promise);
    }

    /// False if it has been taken to be settled.
    pub(super) fn unwatch_idle(&mut self, promise: &Arc<Promise<()>>) -> bool {
        self.idle.extract_if(.., |other| Arc::ptr_eq(other, promise)).count() > 0
    }

    #[inline]
    pub(super) fn awaits_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    pub(super) fn take_idle(&mut self) -> Vec<Arc<Promise<()>>> {
        mem::take(&mut self.idle)
    }

    /// Gives those that nobody waits on any more, to be dropped with no lock held: a combinator
    /// that has let go of its input is still subscribed to it.
    #[must_use]
    pub(super) fn watch_end(&mut self, promise: EndPromise) -> Vec<EndPromise> {
        let unwanted = self.end.extract_if(.., |other| !other.latch().is_awaited()).collect();
        self.end.push(promise);
        unwanted
    }

    /// True only the first time.
    pub(super) fn begin_ending(&mut self) -> bool {
        !mem::replace(&mut self.is_ending, true)
    }

    pub(super) fn take_end(&mut self) -> Vec<EndPromise> {
        mem::take(&mut self.end)
    }

    pub(super) fn note_interrupted(&mut self, task: TaskInfo) {
        self.interrupted.push(task);
    }

    /// The interrupted tasks, for a report of `close`.
    pub(super) fn report(&mut self) -> Vec<TaskInfo> {
        self.has_reported = true;
        self.interrupted.clone()
    }

    pub(super) fn has_reported(&self) -> bool {
        self.has_reported
    }
}
