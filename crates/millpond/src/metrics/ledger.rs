//! One counted outcome for every task.

use super::histogram::Histogram;
use super::kinds::Kind;
use crate::error::ErrorKind;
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
    fn count_failure(&mut self, why: ErrorKind) {
        use ErrorKind::*;
        let count = match why {
            Failed | Deadlock => &mut self.failed,
            Panicked => &mut self.panicked,
            Cancelled => &mut self.cancelled,
            Expired => &mut self.expired,
            TimedOut => &mut self.timed_out,
            Discarded => &mut self.discarded,
            Full | ShutDown | NoThread | Invalid => &mut self.rejected,
            Abandoned => &mut self.abandoned,
        };
        *count += 1;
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

/// One run of a closure, from its start to its return.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FinishedRun {
    pub(crate) kind: Kind,
    pub(crate) waited: Nanos,
    pub(crate) ran: Nanos,
    /// Any other outcome is counted by itself.
    pub(crate) succeeded: bool,
}

/// The stats of each kind, made when first needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger(Vec<TaskStats>);

impl Ledger {
    #[inline]
    pub(crate) fn count_submitted(&mut self, kind: Kind, tasks: usize) {
        self.of(kind).submitted += tasks as u64;
    }

    #[inline]
    pub(crate) fn count_failure(&mut self, kind: Kind, why: ErrorKind) {
        self.of(kind).count_failure(why);
    }

    pub(crate) fn count_forwarded(&mut self, kind: Kind) {
        self.of(kind).forwarded += 1;
    }

    pub(crate) fn count_run_in_caller(&mut self, kind: Kind) {
        self.of(kind).ran_in_caller += 1;
    }

    /// Counts the start of a run that has not finished.
    #[inline]
    pub(crate) fn count_start(&mut self, kind: Kind, waited: Nanos) -> &mut TaskStats {
        let stats = self.of(kind);
        stats.started += 1;
        stats.queue_wait.record_nanos(waited);
        stats
    }

    /// Counts a run's start and its end together.
    #[inline]
    pub(crate) fn count_run(&mut self, run: FinishedRun) {
        let stats = self.count_start(run.kind, run.waited);
        stats.run_time.record_nanos(run.ran);
        stats.succeeded += u64::from(run.succeeded);
    }

    /// The kinds that have had a submission.
    pub(crate) fn into_kinds(self) -> impl Iterator<Item = (Kind, TaskStats)> {
        (0..).map(Kind).zip(self.0).filter(|(_, stats)| stats.submitted > 0)
    }

    #[inline]
    fn of(&mut self, kind: Kind) -> &mut TaskStats {
        if kind.index() >= self.0.len() {
            self.extend_to(kind);
        }
        &mut self.0[kind.index()]
    }

    #[cold]
    fn extend_to(&mut self, kind: Kind) {
        self.0.resize_with(kind.index() + 1, TaskStats::default);
    }
}
