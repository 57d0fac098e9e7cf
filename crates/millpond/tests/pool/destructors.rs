//! User code that runs when the pool drops something, and that panics or calls back in.

use std::panic::resume_unwind;

use millpond::{ErrorKind, Pool, WhenFull};

use crate::support::*;

/// A task that does nothing but own `cargo`.
fn owning<T: Send>(cargo: T) -> impl FnOnce() + Send {
    move || drop(cargo)
}

/// Lets the only worker go, and checks that it still works and the ledger balances.
#[track_caller]
fn assert_intact(pool: &Pool, gate: &Gate) {
    gate.open();
    assert!(pool.wait_idle(DEADLINE));
    assert_eq!(value(pool.submit(thread_name).unwrap()), "test-1");
    drain(pool);
}

// Field report: tokio 4412
#[test]
fn an_unread_result_that_panics_in_drop_costs_no_worker() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    let cancelled = pool.submit(gate.before(|| Bomb)).unwrap();
    gate.await_arrivals(1);
    cancelled.cancel();
    drop(pool.submit(|| Bomb).unwrap());
    assert_intact(&pool, &gate);
    let tasks = pool.snapshot().tasks;
    assert_eq!((tasks.cancelled, tasks.succeeded), (1, 2));
}

// Field report: tokio 4412
#[test]
fn a_panic_payload_that_panics_in_drop_costs_no_worker() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| resume_unwind(Box::new(Bomb))).unwrap();
    drop(pool.submit::<()>(|| resume_unwind(Box::new(Bomb))).unwrap());
    let twice = || OnDrop::new(|| resume_unwind(Box::new(Bomb)));
    pool.execute(move || resume_unwind(Box::new(twice()))).unwrap();
    assert_intact(&pool, &gate);
    assert_eq!(pool.snapshot().tasks.panicked, 3);
}

// Field report: tokio 4412
#[test]
fn an_unrun_closure_that_panics_in_drop_harms_neither_the_caller_nor_the_pool() {
    let pool = sized(1, 1, 1).build().unwrap();
    let gate = occupy(&pool, 1);
    assert!(pool.submit(owning(Bomb)).unwrap().cancel());
    let evicted = pool.submit(owning(Bomb)).unwrap();
    assert_eq!(refusal(pool.execute(owning(Bomb))), ErrorKind::Full);
    pool.reconfigure(|s| s.when_full = WhenFull::DiscardOldest).unwrap();
    pool.execute(|| ()).unwrap();
    assert_eq!(failure(evicted), ErrorKind::Discarded);
    assert_intact(&pool, &gate);
    let tasks = pool.snapshot().tasks;
    assert_eq!([tasks.cancelled, tasks.rejected, tasks.discarded], [1; 3]);
}

// Field report: tokio 4412
#[test]
fn abandoned_closures_that_panic_in_drop_all_settle() {
    let pool = sized(1, 1, 4).build().unwrap();
    pool.pause();
    let handles = [(); 3].map(|()| pool.submit(owning(Bomb)).unwrap());
    drop(pool.shutdown_now());
    assert_eq!(handles.map(failure), [ErrorKind::Abandoned; 3]);
}

// Field report: tokio 2046
#[test]
fn a_closures_drop_may_call_its_own_pool_however_it_comes_to_be_dropped() {
    let pool = sized(1, 1, 1).build().unwrap();
    let (gate, reentered) = (occupy(&pool, 1), Drops::default());
    let (own, counter) = (pool.clone(), reentered.clone());
    background(move || {
        let task = || {
            let (own, count) = (own.clone(), counter.task());
            owning(OnDrop::new(move || {
                own.reconfigure(|s| s.max_waiters += 1).unwrap();
                drop((own.snapshot(), own.running(), own.run(|| ())));
                count();
            }))
        };
        own.submit(task()).unwrap().cancel();
        own.execute(task()).unwrap();
        own.execute(task()).unwrap_err();
        own.reconfigure(|s| s.when_full = WhenFull::Wait(HOUR)).unwrap();
        drop(own.run(task()));
        for policy in [WhenFull::Discard, WhenFull::DiscardOldest] {
            own.reconfigure(|s| s.when_full = policy).unwrap();
            own.execute(task()).unwrap();
        }
        own.execute(task()).unwrap();
        own.reconfigure(|s| s.when_full = WhenFull::Reject).unwrap();
        drop(own.execute(task()));
        drop(own.shutdown_now());
        own.execute(task()).unwrap_err();
    })
    .finish();
    gate.open();
    drain(&pool);
    // What `run` evicts is dropped on a helper thread, which the pool's end does not wait for.
    reentered.await_live(0);
    assert_eq!(reentered.runs(), 9);
}

#[test]
fn an_unread_results_drop_may_submit_to_its_own_pool() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, followers) = (occupy(&pool, 1), Drops::default());
    let (own, follower) = (pool.task("follower"), followers.task());
    drop(pool.submit(|| OnDrop::new(move || own.execute(follower).unwrap())).unwrap());
    assert_intact(&pool, &gate);
    assert_eq!(followers.runs(), 1);
}
