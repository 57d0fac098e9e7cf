//! Changes to a running pool: its settings, a pause, and starting its threads ahead of time.

use std::time::SystemTime;

use std::mem;

use super::refusal::Refusal;
use super::settings::Settings;
use super::state::Shared;
use super::threads::Assignment;
use super::{deadlines, launch, release, snapshot, tuning};
use crate::error::Error;
use crate::metrics::State;

/// Puts `new` in force. False if the settings are no longer `old`.
pub(super) fn replace_settings(shared: &Shared, old: &Settings, new: Settings) -> bool {
    let mut pool = shared.lock_all();
    if pool.head.settings != *old {
        release::unlock(pool);
        return false;
    }
    let lifetimes = |s: &Settings| (s.core_threads, s.max_threads, s.keep_alive, s.core_timeout);
    if lifetimes(&new) != lifetimes(old) {
        pool.notify_all();
    }
    pool.head.tasks.follow(&new);
    pool.head.settings = new;
    tuning::follow(shared, &mut pool.head);
    *shared.reconfigured_at.lock() = Some(SystemTime::now());
    // A timeout applies also to the tasks that are already queued or running.
    while !deadlines::fire(&mut pool) {
        release::unlock(pool);
        pool = release::relock(shared);
    }
    release::unlock(pool);
    true
}

pub(super) fn pause(shared: &Shared) {
    release::update(shared, |pool| pool.head.paused = pool.head.state == State::Running);
}

pub(super) fn resume(shared: &Shared) {
    release::update(shared, |pool| {
        if mem::take(&mut pool.head.paused) && pool.head.threads.workers() == 1 {
            // The last worker may have outstayed its keep-alive.
            pool.notify_all();
        }
    });
}

pub(super) fn set_guarded(shared: &Shared, is_guarded: bool) {
    release::update(shared, |pool| pool.head.tasks.gate_mut().set_guarded(is_guarded));
}

pub(super) fn prestart(shared: &Shared) -> Result<usize, Error> {
    let mut pool = shared.lock_all();
    let missing =
        pool.head.settings.core_threads.saturating_sub(snapshot::threads_alive(shared, &pool.head));
    let mut started = 0;
    let refusal = loop {
        if pool.head.state != State::Running {
            break Some(Refusal::ShutDown);
        }
        if started == missing || pool.head.threads.workers() >= pool.head.settings.core_threads {
            break None;
        }
        let id = pool.head.threads.add(Assignment::default());
        release::unlock(pool);
        let failure;
        (pool, failure) = launch::start(shared, id);
        match failure {
            None => started += 1,
            Some(cause) if pool.head.threads.workers() == 0 => {
                break Some(Refusal::NoThread(cause));
            }
            Some(cause) => {
                pool.effects().call(move || drop(cause));
                break None;
            }
        }
    };
    release::unlock(pool);
    refusal.map_or(Ok(started), |refusal| Err(refusal.into_error(shared)))
}
