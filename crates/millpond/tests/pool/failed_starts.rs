//! A thread that fails to start does not cost the pool work that it has accepted.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use millpond::{Builder, ErrorKind, ManualClock, Pool, WhenFull, all};

use crate::support::*;

/// Builds a pool whose first thread fails to start.
fn failing_once(builder: Builder) -> Pool {
    let first = AtomicBool::new(true);
    let builder = builder.thread_spawner(move |thread, body| {
        if first.swap(false, SeqCst) {
            return Err(io::Error::other("out of threads"));
        }
        thread.spawn(body)
    });
    builder.build().unwrap()
}

#[test]
fn timers_that_fall_due_survive_a_failed_start() {
    let clock = ManualClock::default();
    let pool = failing_once(sized(1, 1, 4).clock(&clock));
    let timers = all((0..100).map(|n| pool.task("t").after(HOUR).run(move || n)));
    clock.advance(HOUR);
    assert_eq!(value(timers), Vec::from_iter(0..100));
    assert_eq!(drain(&pool).succeeded, 100);
}

#[test]
fn timers_that_fall_due_after_shutdown_survive_a_failed_start() {
    let clock = ManualClock::default();
    let pool = failing_once(sized(1, 1, 4).clock(&clock));
    let timer = pool.task("t").after(HOUR).run(|| 7);
    pool.shutdown();
    clock.advance(HOUR);
    assert_eq!((value(timer), drain(&pool).succeeded), (7, 1));
}

#[test]
fn a_step_survives_a_failed_start() {
    let (first, gate) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let pool = failing_once(sized(1, 1, 4));
    let step = first.run(gate.before(|| 6)).then(&pool.task("step"), |n| Ok(n + 1));
    gate.open();
    assert_eq!(value(step), 7);
}

#[test]
fn queued_tasks_and_waiters_survive_a_failed_start() {
    let pool = failing_once(sized(1, 1, 1).when_full(WhenFull::Wait(HOUR)));
    pool.pause();
    let (queued, waiting, on) = (pool.run(|| 1), pool.run(|| 2), pool.task("t"));
    let slot = on.reserve();
    let blocked = background(move || on.submit(|| 4));
    reaches(&pool, |s| s.waiters == 3);
    pool.resume();
    assert_eq!([value(queued), value(waiting), value(value(slot).submit(|| 3))], [1, 2, 3]);
    assert_eq!(value(blocked.finish().unwrap()), 4);
}

#[test]
fn accepted_work_is_given_up_only_after_starts_have_kept_failing() {
    let (spawner, clock) = (Spawner::default(), ManualClock::default());
    let pool = spawner.build(sized(1, 1, 4).clock(&clock));
    spawner.fail();
    let timers = [(); 3].map(|()| pool.task("t").after(HOUR).run(|| ()));
    clock.advance(HOUR);
    assert_eq!(timers.map(failure), [ErrorKind::NoThread; 3]);
    assert!(spawner.attempts() > 1, "the start was never tried again");

    spawner.heal();
    assert_eq!(eventually(|| outcome(pool.run(|| 7))), 7);
    drain(&pool);
}

#[test]
fn a_newcomer_that_gets_the_first_thread_started_does_not_pass_the_queue() {
    let (spawner, trail) = (Spawner::default(), Trail::default());
    let pool = spawner.build(Pool::builder("test").serial());
    pool.pause();
    let earlier = [1, 2].map(|n| pool.run(trail.task(n)));
    spawner.fail();
    pool.resume();
    spawner.heal();
    value(pool.run(trail.task(3)));
    value(all(earlier));
    assert_eq!(trail.items(), [1, 2, 3]);
}
