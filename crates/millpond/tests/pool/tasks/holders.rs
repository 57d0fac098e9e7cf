//! Who holds a limiter's permits and who waits, and which thread a running task is on.

use std::time::Duration;

use millpond::{Callers, Limiter};

use super::*;

fn who(callers: &[Callers]) -> Vec<(Option<&str>, Option<&str>, usize)> {
    callers.iter().map(|it| (it.pool.as_deref(), it.kind, it.count)).collect()
}

#[test]
fn holders_and_waiters_are_listed_by_pool_kind_place_and_age() {
    let clock = ManualClock::default();
    let limiter = Limiter::builder("db").concurrency(3).clock(&clock).build().unwrap();
    let pool = Pool::builder("orders").threads(4).build().unwrap();
    let gate = Gate::default();
    let query = |kind| {
        let (limiter, hold) = (limiter.clone(), gate.task());
        pool.task(kind).execute(move || limiter.acquire().join().map(|_permit| hold()).unwrap())
    };
    let line = line!() - 2;

    let own = limiter.try_acquire().unwrap();
    for arrivals in 1..=2 {
        clock.advance(Duration::from_secs(1));
        query("report").unwrap();
        gate.await_arrivals(arrivals);
    }
    query("checkout").unwrap();
    eventually(|| limiter.waiters().pop().ok_or("nobody waits"));
    clock.advance(Duration::from_secs(5));

    let holders = limiter.holders();
    assert_eq!(who(&holders), [(None, None, 1), (Some("orders"), Some("report"), 2)]);
    let ages = holders.iter().map(|it| (it.oldest.as_secs(), it.newest.as_secs()));
    assert!(ages.eq([(7, 7), (6, 5)]));
    assert_eq!((holders[1].location.file(), holders[1].location.line()), (file!(), line));
    assert_eq!(who(&limiter.waiters()), [(Some("orders"), Some("checkout"), 1)]);
    assert_eq!(limiter.waiters()[0].oldest.as_secs(), 5);

    // The permit is handed over on this thread, and is still the waiter's.
    drop(own);
    assert_eq!(who(&limiter.holders())[1], (Some("orders"), Some("checkout"), 1));
    assert_eq!(limiter.waiters(), []);
    gate.open();
    drain(&pool);
    assert_eq!(limiter.holders(), []);
}

#[test]
fn a_permit_that_outlives_its_task_keeps_that_tasks_kind() {
    let limiter = Limiter::new("db", 1);
    let pool = Pool::builder("orders").threads(1).build().unwrap();
    let asker = limiter.clone();
    let _permit = value(pool.task("open").submit(move || asker.try_acquire()).unwrap()).unwrap();
    let gate = Gate::default();
    pool.task("next").execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    assert_eq!(who(&limiter.holders()), [(Some("orders"), Some("open"), 1)]);
    gate.open();
}

#[test]
fn a_waiter_that_gives_up_is_on_neither_list() {
    let limiter = Limiter::new("db", 1);
    let permit = limiter.try_acquire().unwrap();
    let (gone, never_taken) = (limiter.acquire(), limiter.acquire());
    drop(gone);
    assert_eq!(who(&limiter.waiters()), [(None, None, 1)]);
    drop(permit);
    drop(never_taken);
    assert_eq!((limiter.holders(), limiter.waiters()), (vec![], vec![]));
}

#[test]
fn a_running_task_names_its_thread() {
    let pool = Pool::builder("a-name-beyond-fifteen-bytes").threads(1).build().unwrap();
    let own_entry = || std::fs::read_link("/proc/thread-self").ok();
    let (name, entry) = value(pool.submit(move || (thread_name(), own_entry())).unwrap());
    let gate = occupy(&pool, 1);
    let task = pool.running().remove(0);
    assert_eq!(task.thread_name(), Some(&*name));
    let is_known = cfg!(all(target_os = "linux", not(any(miri, millpond_portable))));
    let id = entry.and_then(|path| path.file_name()?.to_str()?.parse().ok());
    assert_eq!(task.thread_id(), id.filter(|_| is_known));
    gate.open();
}
