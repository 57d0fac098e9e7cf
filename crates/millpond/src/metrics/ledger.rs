//! One counted outcome for every task.

use super::{Histogram, Kind};
use crate::ErrorKind;
use crate::time::Nanos;

/// The ledger: `submitted` = the ten outcomes + `running` + `queued` + `scheduled`.
///
/// The last three are in the [`Snapshot`](super::Snapshot). Every count is cumulative.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TaskStats {
    /// Tasks admitted or refused. Each run of a repeat, each `adopt` and each refused reservation
    /// is one. A caller that is still waiting for room is not.
    pub submitted: u64,
    /// Not an outcome: tasks that began to run.
    pub started: u64,
    /// Outcome: returned a value.
    pub succeeded: u64,
    /// Outcome: returned `Err`.
    pub failed: u64,
    /// Outcome: panicked.
    pub panicked: u64,
    /// Outcome: cancelled, before or after it started. So is a `then` step whose input failed.
    pub cancelled: u64,
    /// Outcome: out of time in the queue.
    pub expired: u64,
    /// Outcome: out of time while running.
    pub timed_out: u64,
    /// Outcome: dropped by `when_full`.
    pub discarded: u64,
    /// Outcome: refused as `Full`, `ShutDown` or `NoThread`.
    pub rejected: u64,
    /// Outcome: taken out by `shutdown_now`.
    pub abandoned: u64,
    /// Outcome: taken by `overflow`.
    pub forwarded: u64,
    /// Not an outcome: tasks run by their submitter, which also have one of the ten.
    pub ran_in_caller: u64,
    /// From when a task was admitted or fell due to when it started.
    pub queue_wait: Histogram,
    /// From a task's start until its closure returned.
    pub run_time: Histogram,
}

impl TaskStats {
    /// Counts a task's end; `None` is success.
    #[inline]
    pub(crate) fn count(&mut self, failure: Option<ErrorKind>) {
        use ErrorKind::*;
        *match failure {
            None => &mut self.succeeded,
            Some(Failed | Deadlock) => &mut self.failed,
            Some(Panicked) => &mut self.panicked,
            Some(Cancelled) => &mut self.cancelled,
            Some(Expired) => &mut self.expired,
            Some(TimedOut) => &mut self.timed_out,
            Some(Discarded) => &mut self.discarded,
            Some(Full | ShutDown | NoThread | Invalid) => &mut self.rejected,
            Some(Abandoned) => &mut self.abandoned,
        } += 1;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.submitted += other.submitted;
        self.started += other.started;
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.panicked += other.panicked;
        self.cancelled += other.cancelled;
        self.expired += other.expired;
        self.timed_out += other.timed_out;
        self.discarded += other.discarded;
        self.rejected += other.rejected;
        self.abandoned += other.abandoned;
        self.forwarded += other.forwarded;
        self.ran_in_caller += other.ran_in_caller;
        self.queue_wait.merge(&other.queue_wait);
        self.run_time.merge(&other.run_time);
    }
}

/// The stats of each kind, made when first needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger(Vec<TaskStats>);

impl Ledger {
    #[inline]
    pub(crate) fn of(&mut self, kind: Kind) -> &mut TaskStats {
        if kind.index() >= self.0.len() {
            self.extend_to(kind);
        }
        &mut self.0[kind.index()]
    }

    /// Counts the start of a task that has waited from `since`, and gives the moment of it.
    #[inline(always)]
    pub(crate) fn note_start(&mut self, kind: Kind, since: Nanos, now: Nanos) -> Nanos {
        // `now` may have been read before the task was submitted.
        let started = now.max(since);
        let stats = self.of(kind);
        stats.started += 1;
        stats.queue_wait.record_nanos(started - since);
        started
    }

    pub(crate) fn take(&mut self, kind: Kind) -> TaskStats {
        self.0.get_mut(kind.index()).map(std::mem::take).unwrap_or_default()
    }

    #[cold]
    fn extend_to(&mut self, kind: Kind) {
        self.0.resize_with(kind.index() + 1, TaskStats::default);
    }
}
