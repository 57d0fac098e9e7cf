//! Keeps an adaptive pool's limit up to date, and its workers within it.
//!
//! A worker starts a task only while fewer than the limit are busy. The threads above the limit
//! sleep, and are not woken for new tasks: see `Sleepers::keep_asleep`.

use super::settings::{Growth, Settings};
use super::state::{Head, PoolGuard, Shared};
use crate::log;
use crate::overload::Moment;
use crate::overload::tuner::Tuner;

/// Has the gate follow the settings that are now in force. A pool that has just become adaptive
/// starts with the threads that it has.
pub(super) fn follow(shared: &Shared, head: &mut Head) {
    let Settings { core_threads, max_threads, growth, .. } = head.settings;
    let (bounds, threads) = (core_threads.max(1)..=max_threads, head.threads.workers());
    let gate = head.tasks.gate_mut();
    if growth != Growth::Adaptive {
        gate.set_tuner(None);
    } else if gate.is_adaptive() {
        gate.set_bounds(bounds, Moment::on(shared.clock()));
    } else {
        gate.set_tuner(Some(Tuner::new(shared.name(), "threads", bounds, threads)));
    }
}

/// The first step of restoring an adaptive pool's invariants: it moves the limit, if that is due.
#[inline(never)]
pub(super) fn tune(pool: &mut PoolGuard<'_>) {
    let (shared, head) = (pool.shared, &mut *pool.head);
    let is_paused = !head.may_start_tasks();
    head.tasks.gate_mut().set_paused(is_paused);
    if shared.clock().now() >= head.tasks.gate().next_tick() {
        let at = Moment::on(shared.clock());
        let busy_nanos = head.tasks.post_journals(at.now);
        let has_backlog = head.tasks.queue().ready() > 0 || !head.waiters.is_empty();
        head.tasks.tick(at, busy_nanos, has_backlog);
    }
    if let Some(made) = head.tasks.gate_mut().take_new_move() {
        let name = shared.name().to_owned();
        pool.effects().call(move || log::limit_moved(&name, made.from, made.to, &made.evidence));
    }
}

/// While as many workers are awake as may run, tasks can pile up with nobody taking both locks. Only
/// then does the tuner need the alarm, so an idle pool wakes no thread.
#[inline]
pub(super) fn cover_next_tick(pool: &mut PoolGuard<'_>) {
    let (limit, next_tick) = (pool.head.tasks.gate().limit(), pool.head.tasks.gate().next_tick());
    if pool.head.threads.workers() >= limit.saturating_add(pool.tail.sleepers.len()) {
        pool.head.alarms.cover(next_tick);
    }
}

/// Tells the tuner of a newcomer that has found no room, if a higher limit would have made some.
pub(super) fn note_refusal(pool: &mut PoolGuard<'_>) {
    let load = pool.load();
    if load.busy_threads + load.runnable + load.reserved >= load.limit {
        pool.head.tasks.gate_mut().note_refusal();
    }
}
