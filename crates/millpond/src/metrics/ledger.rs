//! One counted outcome for every task.

use std::time::Duration;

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
    /// Outcome: out of time in the queue, or shed from it.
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
    /// Not an outcome: attempts of a job worker's async handlers, which are counted as they end.
    /// They use none of the pool's threads, so their times are in their limiter's figures.
    pub ran_async: u64,
    /// Not an outcome: the `expired` tasks that were shed before their time was up.
    pub shed: u64,
    /// Not an outcome: the `succeeded` tasks whose caller had waited, given up and dropped the handle.
    pub unwanted: u64,
    /// Not an outcome: tasks that started while a caller was waiting for their result.
    pub awaited: u64,
    /// Not an outcome: tasks that called [`current::report_overload`](crate::current::report_overload).
    pub overloaded: u64,
    /// The time spent in these tasks, running ones included.
    pub busy_time: Duration,
    /// The part of that which went into tasks that were cancelled, timed out or `unwanted`.
    pub wasted_time: Duration,
    /// For each task that was cancelled or given up on, the time since it was admitted.
    pub patience: Histogram,
    /// From when a task was admitted or fell due to when it started.
    pub queue_wait: Histogram,
    /// From a task's start until its closure returned.
    pub run_time: Histogram,
}

impl TaskStats {
    /// The results that reached a caller who still wanted them, as far as the pool can tell:
    /// `succeeded`, less `unwanted`. Its rate is the pool's goodput.
    pub fn goodput(&self) -> u64 {
        self.succeeded - self.unwanted
    }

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
        self.ran_async += other.ran_async;
        self.shed += other.shed;
        self.unwanted += other.unwanted;
        self.awaited += other.awaited;
        self.overloaded += other.overloaded;
        self.busy_time = self.busy_time.saturating_add(other.busy_time);
        self.wasted_time = self.wasted_time.saturating_add(other.wasted_time);
        self.patience.merge(&other.patience);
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
    /// The time that it had for waiting and running together. `NEVER` if it had no limit.
    pub(crate) allowed: Nanos,
    pub(crate) was_awaited: bool,
    /// Any other outcome is counted by itself.
    pub(crate) succeeded: bool,
    /// Its closure returned a value and was not cut short, although it may have been too late.
    pub(crate) is_complete: bool,
    /// It was cancelled or timed out while it ran.
    pub(crate) was_signalled: bool,
    pub(crate) was_overloaded: bool,
    /// The workers that were busy once it had started. It is 0 if it did not run on a worker.
    pub(crate) running: u32,
}

/// A run whose closure has not returned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OpenRun {
    pub(crate) kind: Kind,
    pub(crate) waited: Nanos,
    pub(crate) so_far: Nanos,
    pub(crate) was_awaited: bool,
    pub(crate) is_wasted: bool,
}

/// The stats of each kind, made when first needed.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    kinds: Vec<TaskStats>,
    /// For each kind, the most busy time and wasted time that [`read`](Self::read) has given.
    reported: Vec<(Duration, Duration)>,
}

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

    pub(crate) fn count_async_job(&mut self, kind: Kind, outcome: Result<(), ErrorKind>) {
        let stats = self.of(kind);
        stats.submitted += 1;
        stats.started += 1;
        stats.ran_async += 1;
        match outcome {
            Ok(()) => stats.succeeded += 1,
            Err(why) => stats.count_failure(why),
        }
    }

    pub(crate) fn count_shed(&mut self, kind: Kind) {
        self.of(kind).shed += 1;
    }

    pub(crate) fn count_caller_left(&mut self, kind: Kind, after: Nanos) {
        self.of(kind).patience.record_nanos(after);
    }

    /// Counts a run that nobody had a use for. `is_unwanted` if it succeeded all the same.
    pub(crate) fn count_waste(&mut self, kind: Kind, ran: Nanos, is_unwanted: bool) {
        let stats = self.of(kind);
        stats.wasted_time = stats.wasted_time.saturating_add(Duration::from_nanos(ran));
        stats.unwanted += u64::from(is_unwanted);
    }

    /// Counts a run's start and its end together.
    #[inline]
    pub(crate) fn count_run(&mut self, run: FinishedRun) {
        let stats = self.of(run.kind);
        count_start(stats, run.waited, run.was_awaited);
        stats.run_time.record_nanos(run.ran);
        stats.succeeded += u64::from(run.succeeded);
        stats.overloaded += u64::from(run.was_overloaded);
    }

    /// The kinds that have had a submission, with the runs that are still `open` added.
    pub(crate) fn read(&mut self, open: impl Iterator<Item = OpenRun>) -> Vec<(Kind, TaskStats)> {
        let mut kinds = self.kinds.clone();
        for run in open {
            let (stats, so_far) = (&mut kinds[run.kind.index()], Duration::from_nanos(run.so_far));
            count_start(stats, run.waited, run.was_awaited);
            stats.busy_time = stats.busy_time.saturating_add(so_far);
            if run.is_wasted {
                stats.wasted_time = stats.wasted_time.saturating_add(so_far);
            }
        }

        // A run's end is stamped a moment before it is recorded, so an open run may have been read
        // as longer than it turns out to be. Counters must not fall.
        self.reported.resize(kinds.len(), Default::default());
        for (stats, (busy, wasted)) in kinds.iter_mut().zip(&mut self.reported) {
            *busy = stats.busy_time.saturating_add(stats.run_time.sum()).max(*busy);
            *wasted = stats.wasted_time.max(*wasted);
            stats.busy_time = *busy;
            stats.wasted_time = *wasted;
        }
        (0..).map(Kind).zip(kinds).filter(|(_, stats)| stats.submitted > 0).collect()
    }

    #[inline]
    fn of(&mut self, kind: Kind) -> &mut TaskStats {
        if kind.index() >= self.kinds.len() {
            self.extend_to(kind);
        }
        &mut self.kinds[kind.index()]
    }

    #[cold]
    fn extend_to(&mut self, kind: Kind) {
        self.kinds.resize_with(kind.index() + 1, TaskStats::default);
    }
}

#[inline]
fn count_start(stats: &mut TaskStats, waited: Nanos, was_awaited: bool) {
    stats.started += 1;
    stats.awaited += u64::from(was_awaited);
    stats.queue_wait.record_nanos(waited);
}
