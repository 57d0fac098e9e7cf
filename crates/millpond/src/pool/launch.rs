//! Starts a thread, outside the locks, and notes how that went.

use std::io;

use super::backend::{self, Body};
use super::state::{PoolGuard, Shared};
use super::threads::WorkerId;
use crate::log;
use crate::time::timer::Lease;

/// Starts a thread that has been added to `Threads`, and gives the pool locked again. An error is
/// the spawner's own, and so must not be dropped until the locks are released.
pub(super) fn start(shared: &Shared, id: WorkerId) -> (PoolGuard<'_>, Option<io::Error>) {
    keep_timer_alive(shared);
    let config = &shared.config;
    let spawn = |number: u64, life: Body| {
        config.factory.spawn(shared.id(), format!("{}-{number}", shared.name()), life)
    };
    let body = (config.thread_body)(shared.arc(), id);
    let is_borrowed = shared.lock_head().threads.is_borrowed(id);
    let spawned = if is_borrowed {
        spawn(id, body).map(Some)
    } else {
        config.backend.start(id, body, &spawn)
    };
    let (handle, error) = match spawned {
        Ok(handle) => (handle, None),
        Err(error) => (None, Some(error)),
    };

    let mut pool = shared.lock_all();
    if pool.head.threads.spawner_returned(id, error.is_none(), handle) {
        let cause = error.unwrap_or_else(backend::body_dropped);
        give_up(&mut pool, id, &cause);
        return (pool, Some(cause));
    }
    if let Some(error) = error {
        // The spawner reported a failure, and ran the body all the same.
        pool.effects().call(move || drop(error));
    }
    (pool, None)
}

/// Forgets a thread that did not start. Releasing the locks sees to another try.
pub(super) fn give_up(pool: &mut PoolGuard<'_>, id: WorkerId, cause: &io::Error) {
    if let Some(claim) = pool.head.threads.remove(id).claim {
        pool.head.tasks.set_claimed(claim, false);
    }
    if pool.head.threads.note_failure() {
        // The cause's own message is user code, and its kind and code are not.
        let cause = cause.raw_os_error().map_or(cause.kind().into(), io::Error::from_raw_os_error);
        let text = format!("pool {:?}: a thread could not start: {cause}", pool.shared.name());
        pool.effects().call(move || log::warn(&text));
    }
}

/// The timer thread starts before a pool's first, so that it is there when no more threads can be had.
fn keep_timer_alive(shared: &Shared) {
    if shared.timer_lease.lock().is_none() {
        let lease = Lease::take();
        let surplus = shared.timer_lease.lock().replace(lease);
        drop(surplus);
    }
}
