//! Runs a task that has been started, records its end, and delivers its outcome.

use std::sync::Arc;

use super::state::{Head, PoolGuard, Shared};
use super::transition::{Finished, Offer, Verdict};
use super::{deadlines, release};
use crate::error::{Error, ErrorKind};
use crate::sync::Guard;
use crate::task::frame::{self, Frame};
use crate::task::{Runnable, RunnerId, Seq, TaskInfo};
use crate::time::Nanos;

/// A thread whose task is over, with the workers' lock held again.
pub(super) struct Done<'a> {
    pub(super) head: Guard<'a, Head>,
    /// One task's end is the next one's start.
    pub(super) now: Nanos,
}

/// The frame that a runner's tasks run in.
pub(super) fn frame_of(pool: &PoolGuard<'_>, runner: RunnerId) -> Frame {
    Frame {
        owner: pool.shared.arc(),
        signal: Arc::clone(pool.head.tasks.runners().get(runner).signal()),
        runner: Some(runner),
        is_shared: pool.shared.config.backend.shares_threads(),
        withheld: None,
    }
}

/// Runs the task that `runner` has started. No lock may be held.
#[inline(always)]
pub(super) fn run<'a>(shared: &'a Shared, runner: RunnerId, task: &mut Runnable) -> Done<'a> {
    let describe = || describe(shared, &shared.lock_head(), runner, shared.clock().stamp());
    let outcome = task.run(&shared.reporter, &describe);
    let now = shared.clock().stamp();

    let mut head = shared.lock_head();
    let finished = head.tasks.finish(runner, outcome.as_ref().err().map(Error::kind), now);
    // This worker takes one task that has become ready. For a second, another has to be woken.
    let is_plain = outcome.is_ok() && finished.verdict == Verdict::Own && finished.unblocked < 2;
    if !is_plain || shared.reporter.is_observed() {
        return deliver_outcome(shared, head, runner, finished, outcome, now);
    }

    // The handle settles under the lock, so that whoever sees it settled also finds the thread free.
    let Finished { record, unblocked, .. } = finished;
    match record.as_ref().and_then(|record| Some((record, record.latch().settle()?))) {
        Some((record, notice)) => {
            let delivery =
                Delivery { shared, runner, unblocked, is_occupied: notice.is_detached() };
            delivery.without_lock(head, now, || delivery.wake(|| record.deliver(notice)))
        }
        // The record has no closure or value left, so even the last reference runs no user code.
        None => Done { head, now },
    }
}

fn describe(shared: &Shared, head: &Head, runner: RunnerId, now: Nanos) -> TaskInfo {
    shared.describe(head.tasks.runners().latest_run(runner), now)
}

/// Delivers an outcome that observers have to hear of, or that is not a plain success.
#[inline(never)]
fn deliver_outcome<'a>(
    shared: &'a Shared,
    mut head: Guard<'a, Head>,
    runner: RunnerId,
    finished: Finished,
    outcome: Result<(), Error>,
    now: Nanos,
) -> Done<'a> {
    let Finished { verdict, record, unblocked } = finished;
    let info = describe(shared, &head, runner, now);
    let (outcome, late_outcome) = match verdict {
        Verdict::Own => (Some(outcome), None),
        Verdict::Late => (None, Some(outcome)),
        Verdict::Interrupted => {
            head.watchers.note_interrupted(info.clone());
            let message = format!("{} was interrupted by a shutdown", info.in_pool(shared.name()));
            (Some(Err(Error::new(ErrorKind::Cancelled, message))), Some(outcome))
        }
    };

    let is_awaited =
        verdict == Verdict::Own && record.as_ref().is_some_and(|r| r.latch().is_awaited());
    let is_observed = shared.reporter.is_observed();
    let delivery = Delivery { shared, runner, unblocked, is_occupied: is_observed || !is_awaited };
    delivery.without_lock(head, now, || {
        if let Some(outcome) = outcome {
            shared.reporter.settled(|| info, outcome.as_ref().copied());
            if is_observed && is_awaited {
                set_occupied(shared, runner, false);
            }
            match &record {
                Some(record) => Delivery { is_occupied: !is_awaited, ..delivery }
                    .wake(|| record.conclude(outcome)),
                // With no handle, dropping a failure is what reports it.
                None => drop(outcome),
            }
        }
        if let Some(late_outcome) = late_outcome {
            Runnable::drop_late_outcome(record.as_ref(), late_outcome);
        }
    })
}

/// What a thread does between a task's end and its next task. It runs user code.
#[derive(Clone, Copy)]
struct Delivery<'a> {
    shared: &'a Shared,
    runner: RunnerId,
    unblocked: u8,
    /// The worker counts as busy. It does so for observers and destructors, which can take any time,
    /// but not while it wakes a caller, who may submit at once and expect the room.
    is_occupied: bool,
}

impl<'a> Delivery<'a> {
    /// Calls `deliver` while this thread holds no lock and no next task.
    #[inline(never)]
    fn without_lock(
        self,
        mut head: Guard<'a, Head>,
        now: Nanos,
        deliver: impl FnOnce(),
    ) -> Done<'a> {
        head.delivering += 1;
        head.tasks.set_occupied(self.runner, self.is_occupied, now);
        if self.unblocked > 0 || !head.waiters.is_empty() {
            // Others may use the key, the thread and the room while this takes its time.
            release::unlock(self.shared.lock_rest(head));
        } else {
            drop(head);
        }
        deliver();

        let now = self.shared.clock().stamp();
        let mut head = self.shared.lock_head();
        head.delivering -= 1;
        head.tasks.set_occupied(self.runner, false, now);
        Done { head, now }
    }

    fn wake(self, wake: impl FnOnce()) {
        if self.is_occupied { wake() } else { frame::while_waking(wake) }
    }
}

/// Has a worker that is delivering an outcome count as busy, or as idle again.
pub(super) fn set_occupied(shared: &Shared, runner: RunnerId, occupied: bool) {
    let now = shared.clock().stamp();
    let mut head = shared.lock_head();
    head.tasks.set_occupied(runner, occupied, now);
    // A task that was counting on this worker may need a new thread, and a waiter may now have room.
    if head.threads.workers() < head.settings.max_threads || !head.waiters.is_empty() {
        release::unlock(shared.lock_rest(head));
    }
}

/// Runs a queued task that is not blocked on the calling thread, on top of whatever that is doing.
pub(super) fn run_queued_here(mut pool: PoolGuard<'_>, seq: Seq) {
    let Some(place) = pool.head.tasks.queue().find(seq) else { return release::unlock(pool) };
    let (runner, mut task) = (pool.head.tasks.open_runner(false), Runnable::empty());
    pool.head.tasks.start(place, runner, pool.shared.clock().stamp(), &mut task);
    run_here(pool, runner, &mut task);
}

/// Runs a task that found no room on its submitter's thread.
pub(super) fn run_in_caller(mut pool: PoolGuard<'_>, offer: Offer) {
    let (runner, mut task) = (pool.head.tasks.open_runner(false), Runnable::empty());
    pool.head.tasks.start_in_caller(offer, runner, pool.shared.clock().stamp(), &mut task);
    run_here(pool, runner, &mut task);
}

fn run_here(mut pool: PoolGuard<'_>, runner: RunnerId, task: &mut Runnable) {
    let (shared, frame) = (pool.shared, frame_of(&pool, runner));
    deadlines::cover_run(&mut pool, runner);
    release::unlock(pool);
    frame.enter(|| {
        let Done { mut head, now } = run(shared, runner, task);
        head.tasks.close_runner(runner, now);
        release::unlock(shared.lock_rest(head));
    });
}
