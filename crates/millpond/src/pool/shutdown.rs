//! Shutting a pool down, and waiting for it to be idle or gone.

use std::sync::Arc;
use std::time::Duration;

use super::release;
use super::state::{BATCH, PoolGuard, Shared};
use super::watchers::PoolEnd;
use crate::error::ErrorKind;
use crate::handle::{Handle, OnDrop};
use crate::join::wait;
use crate::metrics::State;
use crate::task::{Node, Promise, Role, Unstarted, frame};

pub(super) fn shutdown(shared: &Shared) {
    release::unlock(stop_admitting(shared.lock_all()));
}

/// Moves to `ShuttingDown` and cancels the repeats. Releasing the locks turns the waiters away.
fn stop_admitting(mut pool: PoolGuard<'_>) -> PoolGuard<'_> {
    if pool.head.state != State::Running {
        return pool;
    }
    pool.head.state = State::ShuttingDown;
    pool.head.paused = false;
    pool.notify_all();

    // Removing a delay moves only the last one, so the search can go on from where it was.
    let mut below = usize::MAX;
    let mut cancelled = 0;
    while let Some(index) = pool.head.tasks.delays().repeat_below(below) {
        let ending = pool.head.tasks.end_scheduled(index, ErrorKind::Cancelled);
        pool.effects().endings.push(ending);
        below = index;
        pool = pause_between_batches(pool, &mut cancelled);
    }
    for seq in pool.head.tasks.queue().repeats() {
        pool.end_queued(seq, ErrorKind::Cancelled);
        pool = pause_between_batches(pool, &mut cancelled);
    }
    pool
}

/// Counts one more task as dealt with, and lets others have the locks after each batch.
fn pause_between_batches<'a>(pool: PoolGuard<'a>, done: &mut usize) -> PoolGuard<'a> {
    *done += 1;
    if !done.is_multiple_of(BATCH) {
        return pool;
    }
    let shared = pool.shared;
    release::unlock(pool);
    release::relock(shared)
}

pub(super) fn shutdown_now(shared: &Shared) -> Vec<Unstarted> {
    let mut unstarted = Vec::new();
    let mut pool = stop_admitting(shared.lock_all());
    if pool.head.state != State::ShuttingDown {
        release::unlock(pool);
        return unstarted;
    }

    // No task starts from here on, so the queue can be emptied a batch at a time.
    pool.head.state = State::Stopping;
    pool.notify_all();
    let runs = pool.head.tasks.runners().runs();
    let listeners = runs.flat_map(|(_, runner, _)| runner.signal().raise()).collect();
    pool.effects().tell(listeners);

    let mut abandoned = 0;
    loop {
        // A scoped task borrows, so it cannot be handed out.
        match pool
            .head
            .tasks
            .abandon_next(&shared.reporter, |entry| entry.terms.options.role == Role::Scoped)
        {
            Some(Ok(task)) => unstarted.push(task),
            Some(Err(ending)) => pool.effects().endings.push(ending),
            None => break,
        }
        pool = pause_between_batches(pool, &mut abandoned);
    }
    release::unlock(pool);
    unstarted
}

pub(super) fn end_of(shared: &Shared) -> PoolEnd {
    PoolEnd {
        name: Arc::clone(&shared.reporter.pool),
        pool: shared.id(),
        time: shared.reporter.time.clone(),
    }
}

pub(super) fn terminated(shared: &Shared) -> Handle<()> {
    let promise = Promise::new(end_of(shared));
    let mut head = shared.lock_head();
    if head.state == State::Terminated {
        return Ok(()).into();
    }
    let unwanted = head.watchers.watch_end(Arc::clone(&promise));
    drop(head);
    drop(unwanted);
    Handle::pending(promise, OnDrop::Detach)
}

pub(super) fn wait_idle(shared: &Shared, timeout: Duration) -> bool {
    if frame::is_inside(shared.id()) {
        return false;
    }
    let idle = Promise::new(());
    release::update(shared, |pool| pool.head.watchers.watch_idle(Arc::clone(&idle)));
    wait::until_settled_in_task(idle.latch(), timeout)
        || !shared.lock_head().watchers.unwatch_idle(&idle)
}
