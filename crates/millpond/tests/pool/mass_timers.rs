//! When very many timers or timeouts fall due together, the pool's locks are released in between.
//!
//! A spawner or observer runs with no lock held, so its first snapshot shows how much was done in
//! the first hold.

use std::sync::{Arc, OnceLock, Weak};

use millpond::{
    Builder, Error, ManualClock, Observer, Pool, Snapshot, Submitter, TaskInfo, UNBOUNDED,
};

use crate::support::*;

const MANY: usize = 65_536;

/// Keeps the first snapshot that it is asked to take.
#[derive(Clone)]
struct Witness {
    pool: Weak<Pool>,
    first: Arc<OnceLock<Snapshot>>,
}

impl Witness {
    fn look(&self) {
        self.first.get_or_init(|| self.pool.upgrade().unwrap().snapshot());
    }
}

impl Observer for Witness {
    fn settled(&self, _: &TaskInfo, _: Result<(), &Error>) {
        self.look();
    }
}

/// Submits [`MANY`] tasks through `on`, moves time by an hour, and gives the first snapshot.
fn first_snapshot(watch: fn(Builder, Witness) -> Builder, on: fn(&Pool) -> Submitter) -> Snapshot {
    let (clock, first) = (ManualClock::default(), Arc::new(OnceLock::new()));
    let pool = Arc::new_cyclic(|pool| {
        let witness = Witness { pool: Weak::clone(pool), first: Arc::clone(&first) };
        watch(sized(1, 1, UNBOUNDED).clock(&clock), witness).build().unwrap()
    });
    let on = on(&pool);
    (0..MANY).for_each(|_| on.execute(|| ()).unwrap());
    clock.advance(HOUR);
    let after = pool.snapshot();
    assert_eq!(after.scheduled, 0, "`advance` left some of the timers");
    assert!(!after.paused || after.queued == 0, "`advance` left some of the timeouts");
    let tasks = drain(&pool);
    assert_eq!(tasks.succeeded + tasks.expired, MANY as u64);

    let first = first.get().unwrap().clone();
    assert_ledger(&first);
    first
}

#[test]
fn a_thread_starts_before_all_the_timers_are_queued() {
    let watch = |builder: Builder, witness: Witness| {
        builder.thread_spawner(move |thread, body| {
            witness.look();
            thread.spawn(body)
        })
    };
    assert_ne!(first_snapshot(watch, |pool| pool.task("t").after(HOUR)).scheduled, 0);
}

#[test]
fn an_observer_hears_of_the_first_timeout_before_all_have_expired() {
    let first = first_snapshot(Builder::observer, |pool| {
        pool.pause();
        pool.task("t").timeout(HOUR)
    });
    assert_ne!(first.queued, 0);
}

#[test]
fn an_observer_hears_of_the_first_queue_timeout_before_all_have_expired() {
    let first = first_snapshot(Builder::observer, |pool| {
        pool.pause();
        pool.reconfigure(|s| s.queue_timeout = Some(HOUR)).unwrap();
        pool.task("t")
    });
    assert_ne!(first.queued, 0);
}
