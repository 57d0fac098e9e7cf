//! Restores a pool's invariants, after any change that was made under both locks.
//!
//! Because this is the one place that does so, code that cancels a task or changes a setting need
//! not know who might be waiting for the room, the thread or the end that it has brought about.

use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::time::Duration;

use super::alarms::Alarms;
use super::credit::{Credit, Grant};
use super::settings::UNBOUNDED;
use super::state::{BATCH, Head, PoolGuard, Shared};
use super::threads::Assignment;
use super::{deadlines, room, tuning};
use crate::error::ErrorKind;
use crate::helpers::Duty;
use crate::metrics::State;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{dispose, spin};
use crate::time::{self, Clock, Nanos};

/// How often waiters are looked at again while destructors take all the room.
const CLOGGED_RETRY: Duration = Duration::from_millis(10);

/// Waking more workers at once than there are cores would only have them wait for a core.
static MOST_SEARCHERS: LazyLock<usize> =
    LazyLock::new(|| if cfg!(loom) { 2 } else { spin::cpus() });

/// False if there was more than a batch to do, and this has to be called again.
#[inline]
#[must_use]
pub(super) fn restore(pool: &mut PoolGuard<'_>) -> bool {
    // 0. An adaptive pool's limit is up to date, and the threads above it are left asleep.
    if pool.head.tasks.gate().is_adaptive() {
        tuning::tune(pool);
    }
    let above_limit = pool.head.threads.workers().saturating_sub(pool.head.tasks.gate().limit());
    pool.tail.sleepers.keep_asleep(above_limit);

    // 1. Waiting callers get whatever room there is.
    let mut is_done = !pool.head.threads.has_given_up() || fail_stranded(pool);
    if !pool.head.waiters.is_empty() {
        is_done &= serve_waiters(pool);
    }

    // 2. If a task is ready, a worker is coming, and there are the threads that the settings allow.
    let ready = pool.head.tasks.queue().ready();
    if ready > 0 && pool.head.may_start_tasks() {
        let wanted = ready.min(*MOST_SEARCHERS);
        pool.notify_one(wanted);
        pool.notify_one(wanted);
        add_threads(pool);
    }
    if pool.head.reserved.has_released_worker() {
        pool.notify_all();
    }

    // 3. The alarm is early enough for every task.
    let shared = pool.shared;
    deadlines::cover_unstarted(&mut pool.head, shared.clock());
    tuning::cover_next_tick(pool);
    if pool.head.alarms.set(shared.clock(), || Waker::from(shared.arc())) {
        pool.effects().clocks_to_arm.push(shared.clock().clone());
    }

    // 4. Those who wait for the pool to be idle, or to end, hear of it.
    if pool.head.watchers.awaits_idle() && pool.head.is_idle() {
        let promises = pool.head.watchers.take_idle();
        pool.effects().call(|| promises.into_iter().for_each(|promise| promise.settle(Ok(()))));
    }
    if pool.head.state != State::Running
        && is_spent(&pool.head)
        && pool.head.watchers.begin_ending()
    {
        begin_termination(pool);
    }

    // 5. Submitters and workers know how far they may go under one lock.
    open_fast_paths(pool);
    is_done
}

/// With no thread to be had, nothing may stay in the queue or wait for it. A paused pool needs none yet.
#[cold]
fn fail_stranded(pool: &mut PoolGuard<'_>) -> bool {
    for _ in 0..BATCH {
        let is_stranded = pool.head.threads.workers() == 0 && pool.head.may_start_tasks();
        let oldest = pool.head.tasks.queue().oldest().map(|tag| tag.seq());
        match (oldest, pool.head.waiters.first()) {
            (Some(seq), _) if is_stranded => pool.end_queued(seq, ErrorKind::NoThread),
            (_, Some((id, _))) if is_stranded => {
                _ = room::turn_away(pool, id, ErrorKind::NoThread);
            }
            _ => {
                pool.head.threads.stop_giving_up();
                return true;
            }
        }
    }
    false
}

fn serve_waiters(pool: &mut PoolGuard<'_>) -> bool {
    // A waiter that got a new thread first would start ahead of the queue.
    add_threads(pool);
    let is_done = (0..BATCH).any(|_| !room::serve_a_waiter(pool));

    // These two obstacles go away with nobody taking the locks.
    if !pool.head.waiters.is_empty() {
        if let Some(at) = pool.head.threads.retry_at() {
            retry_at(pool, at);
        }
        if pool.shared.reporter.time.helpers.undropped() > 0 {
            retry_at(pool, time::after(time::real_now(), CLOGGED_RETRY));
        }
    }
    is_done
}

/// Starts the threads that queued tasks would have got, had they been submitted just now.
#[inline]
fn add_threads(pool: &mut PoolGuard<'_>) {
    while pool.head.threads.workers() < pool.head.settings.max_threads
        && pool.load().wants_thread(&pool.head.settings)
    {
        if let Some(at) = pool.head.threads.retry_at() {
            return retry_at(pool, at);
        }
        pool.add_thread(Assignment::default());
    }
}

fn retry_at(pool: &mut PoolGuard<'_>, at: Nanos) {
    let shared = pool.shared;
    if pool.head.alarms.set_retry(at, || Waker::from(shared.arc())) {
        pool.effects().clocks_to_arm.push(Clock::Real);
    }
}

#[inline]
fn open_fast_paths(pool: &mut PoolGuard<'_>) {
    if pool.head.tasks.queue().tenants().len() > 0 {
        pool.head.collect_from = 0;
    }
    let load = pool.load();
    let (head, settings) = (&*pool.head, &pool.head.settings);
    let is_calm = head.waiters.is_empty() && head.may_start_tasks();
    let due = head.alarms.due();

    let may_submit = is_calm
        && head.state == State::Running
        && load.threads >= load.eager_threads(settings)
        && !load.is_clogged(settings);
    let held = load.runnable + load.blocked + load.reserved;
    pool.tail.credit = match settings.queue_capacity.checked_sub(held) {
        Some(places) if may_submit => {
            let grant = Grant {
                places,
                alarm_due: due,
                longest_wait: settings.longest_wait(),
                // The first task with a tenant takes both locks, which is how workers learn of it.
                tenant_places: if head.uses_tenants() {
                    let most_held = head.tasks.queue().tenants().most_queued() + load.reserved;
                    places.saturating_sub(most_held).div_ceil(2)
                } else {
                    0
                },
                limits_bytes: settings.queue_bytes != UNBOUNDED,
            };
            Credit::new(grant, pool.shared.starts())
        }
        _ => Credit::NONE,
    };

    // A task that starts in this time has not expired, and cannot time out before the alarm rings.
    let may_start = is_calm && load.threads <= settings.max_threads;
    let (from, until) =
        (due.saturating_sub(settings.run_timeout_nanos()), due.min(head.tasks.gate().next_tick()));
    pool.head.fast_starts = if may_start { from..until } else { 0..0 };
}

/// Whether a pool that has been shut down has nothing left to do.
fn is_spent(head: &Head) -> bool {
    head.is_idle()
        && head.threads.is_empty()
        && head.tasks.delays().len() + head.waiters.len() == 0
        && (head.reserved.slots() == 0 || head.state == State::Stopping)
}

#[cold]
fn begin_termination(pool: &mut PoolGuard<'_>) {
    pool.head.alarms = Alarms::NONE;
    let (shared, mut threads) = (pool.shared.arc(), pool.head.threads.take_departed());
    pool.effects().call(move || {
        threads.extend(shared.config.backend.stop());
        // The caller may be one of those threads, and in any case must not wait for them.
        if threads.is_empty() {
            terminate(&shared, threads);
        } else {
            let helpers = Arc::clone(&shared.reporter.time.helpers);
            helpers.run(Duty::Threads, move || terminate(&shared, threads));
        }
    });
}

/// The last step: joins the threads, then tells the observers, then the waiters.
fn terminate(shared: &Shared, threads: Vec<JoinHandle<()>>) {
    // With no helper thread to be had, this is the last worker, which cannot join itself.
    for other in threads.into_iter().filter(|other| other.thread().id() != thread::current().id()) {
        dispose(other.join());
    }
    let lease = shared.timer_lease.lock().take();
    drop(lease);
    shared.reporter.terminated();

    let mut head = shared.lock_head();
    head.state = State::Terminated;
    let promises = head.watchers.take_end();
    drop(head);
    for promise in promises {
        promise.settle(Ok(()));
    }
}
