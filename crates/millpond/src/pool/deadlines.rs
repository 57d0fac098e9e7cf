//! Acts when a task falls due or runs out of time.
//!
//! The timer thread does this when the pool's alarm rings. A worker that gets there first does it
//! before it starts another task, so no task starts after it has expired.

use super::room;
use super::runners::Run;
use super::state::{BATCH, Head, PoolGuard};
use super::waiters::Waiter;
use crate::error::ErrorKind;
use crate::task::{RunnerId, Seq};
use crate::time::{Clock, NEVER, Nanos};

/// How long the timer thread leaves the locks to others between two batches.
const BETWEEN_BATCHES: Nanos = 50_000;

/// Whether [`fire`] may have something to do.
#[inline]
pub(super) fn may_be_due(head: &Head, stamp: Nanos) -> bool {
    stamp >= head.alarms.due()
}

/// Acts on what is due, up to a batch of it. False if there is more, for which the alarm rings again.
pub(super) fn fire(pool: &mut PoolGuard<'_>) -> bool {
    let clock = pool.shared.clock();
    let now = clock.now();
    let is_done = (0..BATCH).any(|_| !(expire_one(pool, now) || release_one(pool, now)));

    let quiet_until = if clock.is_real() && !is_done { now + BETWEEN_BATCHES } else { 0 };
    pool.head.alarms.clear(quiet_until);
    let runs = pool.head.tasks.runners().runs().filter(|(_, runner, _)| !runner.is_lingering());
    let limits: Vec<(RunnerId, Nanos)> =
        runs.map(|(id, _, run)| (id, run_limit(&pool.head, run, clock))).collect();
    for (runner, limit) in limits {
        if limit <= now {
            pool.end_running(runner, ErrorKind::TimedOut);
        } else {
            pool.head.alarms.cover(limit);
        }
    }
    is_done
}

/// Queues the delayed tasks that are due, up to a batch. It runs out nobody's time.
pub(super) fn release_due(pool: &mut PoolGuard<'_>, now: Nanos) {
    for _ in 0..BATCH {
        if !release_one(pool, now) {
            return;
        }
    }
}

fn release_one(pool: &mut PoolGuard<'_>, now: Nanos) -> bool {
    let is_due = pool.head.tasks.delays().next_due() <= now;
    if is_due {
        pool.head.tasks.fall_due(pool.shared.clock(), &mut pool.tail.inbox);
    }
    is_due
}

fn expire_one(pool: &mut PoolGuard<'_>, now: Nanos) -> bool {
    if let Some((at, seq)) = next_expiry(&pool.head, pool.shared.clock())
        && at <= now
    {
        pool.end_queued(seq, ErrorKind::Expired);
        return true;
    }
    let Some((_, id)) = pool.head.waiters.next_deadline().filter(|(at, _)| *at <= now) else {
        return false;
    };
    let why = match pool.head.waiters.get(id) {
        Some(Waiter::Task { offer, .. }) if offer.entry.terms.deadline <= now => ErrorKind::Expired,
        _ => ErrorKind::Full,
    };
    room::turn_away(pool, id, why)
}

/// The queued task that is next to run out of time, by its own timeout or by one of the pool's.
#[inline]
fn next_expiry(head: &Head, clock: &Clock) -> Option<(Nanos, Seq)> {
    let (queue, limit) = (head.tasks.queue(), head.settings.longest_wait());
    let oldest = if limit == NEVER { None } else { queue.oldest() };
    let oldest = oldest.map(|tag| (clock.surely_after(tag.since, limit), tag.seq()));
    oldest.into_iter().chain(queue.next_deadline()).min()
}

/// When a run times out, by the task's own timeout, the pool's `deadline` or its `run_timeout`.
pub(super) fn run_limit(head: &Head, run: &Run, clock: &Clock) -> Nanos {
    let by_deadline = clock.surely_after(run.tag.since, head.tasks.deadline());
    let by_run_timeout = clock.surely_after(run.started, head.settings.run_timeout_nanos());
    run.terms().deadline.min(by_deadline).min(by_run_timeout)
}

/// Has the alarm cover a task that has just started under both locks. One that starts under the
/// workers' lock alone is covered already: see `Head::fast_starts`.
pub(super) fn cover_run(pool: &mut PoolGuard<'_>, runner: RunnerId) {
    let run = pool.head.tasks.runners().latest_run(runner);
    let limit = run_limit(&pool.head, run, pool.shared.clock());
    pool.head.alarms.cover(limit);
}

/// Has the alarm cover every task that has not started.
#[inline]
pub(super) fn cover_unstarted(head: &mut Head, clock: &Clock) {
    let expiry = next_expiry(head, clock).map_or(NEVER, |(at, _)| at);
    let waiter = head.waiters.next_deadline().map_or(NEVER, |(at, _)| at);
    head.alarms.cover(expiry.min(waiter).min(head.tasks.delays().next_due()));
}
