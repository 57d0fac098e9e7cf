//! Pauses, resizes and shutdowns that meet other features, and each other.

use std::ops::ControlFlow;

use millpond::{ErrorKind, Repeat};

use super::*;

fn resize(pool: &Pool, threads: usize) {
    pool.reconfigure(|settings| {
        settings.core_threads = threads;
        settings.max_threads = threads;
    })
    .unwrap();
}

#[test]
fn a_cancel_during_a_pause_frees_room_for_a_slot_whose_task_waits_for_the_resume() {
    let pool = sized(1, 1, 1).build().unwrap();
    pool.pause();
    let (queued, slot) = (pool.run(|| ()), pool.task("upload").reserve());
    assert!(!slot.is_finished());
    assert!(queued.cancel());
    let upload = value(slot).submit(|| 7);
    assert!(!upload.wait_timeout(GLANCE));
    pool.resume();
    assert_eq!((value(upload), drain(&pool).started), (7, 1));
}

#[test]
fn after_a_pause_tasks_start_by_priority_and_a_key_keeps_its_order() {
    let (pool, order) = (sized(1, 1, 10).build().unwrap(), Trail::default());
    pool.pause();
    pool.task("work").key("cart").execute(order.task("first of key")).unwrap();
    pool.task("work").key("cart").priority(9).execute(order.task("second of key")).unwrap();
    pool.task("work").priority(1).execute(order.task("high")).unwrap();
    pool.resume();
    drain(&pool);
    assert_eq!(order.items(), ["high", "first of key", "second of key"]);
}

#[test]
fn timers_queue_during_a_pause_and_a_repeat_makes_up_only_one_run() {
    let ((pool, clock), runs) = (clocked(sized(1, 1, 10)), Trail::default());
    pool.pause();
    pool.task("timer").after(LIMIT).execute(runs.task("timer")).unwrap();
    let note = runs.clone();
    let sweep = move || {
        note.push("sweep");
        Ok(ControlFlow::Continue(()))
    };
    let _repeat = pool.task("sweep").repeat(Repeat::fixed_rate(LIMIT), sweep).unwrap();
    clock.advance(LIMIT * 21 / 2);
    assert_eq!((pool.snapshot().queued, runs.items().len()), (2, 0));
    pool.resume();
    reaches(&pool, |it| it.scheduled == 1 && it.running + it.queued == 0);
    assert_eq!(runs.items(), ["sweep", "timer"]);
}

#[test]
fn a_pool_that_grows_during_a_pause_starts_its_threads_at_the_resume() {
    let (pool, gate) = (sized(1, 1, 10).build().unwrap(), Gate::default());
    pool.pause();
    (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
    resize(&pool, 3);
    let now = pool.snapshot();
    assert_eq!((now.paused, now.threads), (true, 0));
    pool.resume();
    gate.await_arrivals(3);
    gate.open();
}

#[test]
fn a_lowered_scheduled_capacity_drops_no_timer() {
    let (pool, clock) = clocked(sized(1, 1, 10));
    let later = pool.task("timer").after(LIMIT);
    let timers = [(); 3].map(|()| later.submit(|| ()).unwrap());
    pool.reconfigure(|settings| settings.scheduled_capacity = 1).unwrap();
    assert_eq!(refusal(later.execute(|| ())), ErrorKind::Full);
    clock.advance(LIMIT);
    timers.into_iter().for_each(value);
}

#[test]
fn parents_can_still_join_their_children_after_the_pool_has_shrunk_below_them() {
    let (pool, gate) = (sized(3, 3, 10).build().unwrap(), Gate::default());
    let parents = [1, 2, 3].map(|n| {
        let child = pool.task("child");
        pool.run(gate.before(move || child.run(move || n).join().unwrap()))
    });
    gate.await_arrivals(3);
    resize(&pool, 1);
    gate.open();
    assert_eq!(parents.map(value), [1, 2, 3]);
    reaches(&pool, |it| it.threads == 1);
}

#[test]
fn a_pool_that_is_shutting_down_can_be_given_more_threads_to_drain_with() {
    let pool = sized(1, 1, 10).build().unwrap();
    let stuck = occupy(&pool, 1);
    let queued = pool.run(|| 7);
    pool.shutdown();
    resize(&pool, 2);
    assert_eq!(value(queued), 7);
    stuck.open();
    drain(&pool);
}

#[test]
fn a_forced_shutdown_ends_a_wait_for_a_permit_and_leaves_the_limiter_usable() {
    let (pool, limiter) = (sized(1, 1, 1).build().unwrap(), Limiter::new("db", 1));
    let (held, db) = (limiter.try_acquire().unwrap(), limiter.clone());
    let query = pool.run(move || db.acquire().join().map(drop));
    await_waiters(&limiter, 1);
    let report = value(pool.close(Duration::ZERO, HOUR));
    assert_eq!((report.interrupted.len(), failure(query)), (1, ErrorKind::Cancelled));
    drop(held);
    assert!(limiter.try_acquire().is_ok());
}
