//! How threads start, idle and end.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{io, thread};

use millpond::{ErrorKind, Pool, Repeat};

use crate::support::*;

const BRIEF: Duration = Duration::from_millis(1);

#[test]
fn threads_are_named_after_the_pool_and_numbered_from_one() {
    let pool = Pool::builder("render").threads(3).build().unwrap();
    let gate = Gate::default();
    let handles = [(); 3].map(|()| pool.submit(gate.before(thread_name)).unwrap());
    gate.await_arrivals(3);
    gate.open();
    let names = BTreeSet::from(handles.map(value));
    assert_eq!(Vec::from_iter(names), ["render-1", "render-2", "render-3"]);
    assert_eq!(pool.name(), "render");
}

#[test]
fn threads_get_the_stack_they_were_promised() {
    let pool = sized(1, 1, 1).stack_size(64 << 20).build().unwrap();
    let deep = pool.submit(|| black_box(&mut [1_u8; 8 << 20]).len()).unwrap();
    assert_eq!(value(deep), 8 << 20);
}

// Contract 23, 24
#[test]
fn whichever_thread_is_idle_above_core_times_out() {
    let pool = sized(1, 2, 0).keep_alive(BRIEF).build().unwrap();
    let (first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    first.open();
    reaches(&pool, |s| s.threads == 1);
    second.open();
    assert!(pool.wait_idle(DEADLINE));
    assert_eq!(value(pool.submit(thread_name).unwrap()), "test-2");
}

// Contract 24, 25
#[test]
fn threads_that_time_out_together_stop_at_core() {
    let spawner = Spawner::default();
    let pool = spawner.build(sized(2, 8, 0).keep_alive(BRIEF));
    occupy(&pool, 8).open();
    reaches(&pool, |s| s.threads <= 2);
    thread::sleep(GLANCE);
    assert_eq!((pool.snapshot().threads, spawner.attempts()), (2, 8));
}

// Contract 25
#[test]
fn with_core_timeout_the_pool_empties_and_starts_again_on_demand() {
    let pool = sized(2, 2, 4).keep_alive(BRIEF).core_timeout(true).build().unwrap();
    occupy(&pool, 2).open();
    reaches(&pool, |s| s.threads == 0);
    assert_eq!(value(pool.submit(|| 7).unwrap()), 7);
}

// Contract 27
#[test]
fn a_task_that_arrives_as_the_last_worker_times_out_still_runs() {
    for (core, capacity) in [(0, 4), (1, 4), (0, 0)] {
        let fleeting = sized(core, 1, capacity).keep_alive(Duration::from_nanos(1));
        let pool = fleeting.core_timeout(true).build().unwrap();
        for round in 0..500 {
            assert_eq!(value(pool.submit(move || round).unwrap()), round);
        }
        drain(&pool);
    }
}

#[test]
fn spare_threads_time_out_under_a_trickle_of_work() {
    let pool = sized(1, 4, 0).keep_alive(Duration::from_millis(100)).build().unwrap();
    occupy(&pool, 4).open();
    assert!(pool.wait_idle(DEADLINE));
    eventually(|| {
        value(pool.submit(|| ()).unwrap());
        let threads = pool.snapshot().threads;
        (threads == 1).then_some(()).ok_or(threads)
    });
}

#[test]
fn spare_threads_time_out_under_a_frequent_repeat() {
    let pool = sized(1, 4, 0).keep_alive(Duration::from_millis(100)).build().unwrap();
    occupy(&pool, 4).open();
    assert!(pool.wait_idle(DEADLINE));
    let tick = || Ok(ControlFlow::Continue(()));
    let _repeat = pool.task("tick").repeat(Repeat::fixed_delay(BRIEF), tick).unwrap();
    reaches(&pool, |s| s.threads == 1 && s.tasks.succeeded > 4);
}

// Contract 28
#[test]
fn prestart_adds_all_missing_core_threads_and_says_how_many() {
    let pool = sized(4, 8, 4).build().unwrap();
    value(pool.submit(|| ()).unwrap());
    assert_eq!([pool.prestart().unwrap(), pool.prestart().unwrap()], [3, 0]);
    assert_eq!(pool.snapshot().threads, 4);
    drain(&pool);
    assert_eq!(refusal(pool.prestart()), ErrorKind::ShutDown);
}

// Contract 29
#[test]
fn a_panic_costs_no_worker() {
    let spawner = Spawner::default();
    let pool = spawner.build(sized(2, 2, 64));
    for _ in 0..20 {
        assert_eq!(failure(pool.submit(boom::<()>).unwrap()), ErrorKind::Panicked);
    }
    pool.execute(boom).unwrap();
    occupy(&pool, 2).open();
    assert_eq!((drain(&pool).panicked, spawner.attempts()), (21, 2));
}

// Contract 30
#[test]
fn the_spawner_wraps_the_whole_life_of_each_thread() {
    let life = Trail::default();
    let log = life.clone();
    let wrapping = sized(1, 1, 4).thread_spawner(move |thread, body| {
        let (enter, leave) = (log.task("enter"), log.task("leave"));
        thread.spawn(move || {
            enter();
            body();
            leave();
        })
    });
    let pool = wrapping.build().unwrap();
    pool.execute(life.task("first")).unwrap();
    pool.execute(life.task("second")).unwrap();
    drain(&pool);
    assert_eq!(life.items(), ["enter", "first", "second", "leave"]);
}

// Contract 30, Trap T14
#[test]
fn with_no_worker_a_failed_start_fails_the_submission_and_is_not_counted() {
    for policy in POLICIES {
        let (spawner, drops) = (Spawner::default(), Drops::default());
        spawner.fail();
        let pool = spawner.build(sized(1, 2, 4).when_full(policy));
        assert_eq!(refusal(pool.execute(drops.task())), ErrorKind::NoThread, "{policy:?}");
        assert_eq!(failure(pool.run(drops.task())), ErrorKind::NoThread, "{policy:?}");
        assert_eq!(refusal(pool.prestart()), ErrorKind::NoThread);
        let snapshot = pool.snapshot();
        assert_eq!((snapshot.threads, snapshot.largest_threads), (0, 0));
        assert_eq!((drain(&pool).rejected, drops.runs(), drops.live()), (2, 0, 0));
    }
}

// Contract 30
#[test]
fn while_a_worker_lives_a_failed_start_queues_the_task_or_is_full() {
    for core_threads in [2, 1] {
        let spawner = Spawner::default();
        let pool = spawner.build(sized(core_threads, 4, 1));
        let gate = occupy(&pool, 1);
        spawner.fail();
        let queued = pool.submit(thread_name).unwrap();
        // Below core, the pool retries by itself, and a thread that is being started counts as room.
        if core_threads == 1 {
            assert_eq!(refusal(pool.execute(|| ())), ErrorKind::Full);
        }
        assert!(spawner.attempts() >= 2);
        gate.open();
        assert_eq!(value(queued), "test-1");
    }
}

// Trap T14
#[test]
fn a_spawner_that_drops_the_body_or_panics_strands_no_task() {
    type Spawn = fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<Thread>;
    type Thread = thread::JoinHandle<()>;
    let faults: [Spawn; 3] = [
        |thread, _| thread.spawn(|| ()),
        |thread, body| thread.spawn(|| drop(body)),
        |_, _| boom(),
    ];
    for spawn in faults {
        let pool = sized(1, 1, 4).thread_spawner(spawn).build().unwrap();
        let drops = Drops::default();
        assert_eq!(refusal(pool.submit(drops.task()).and_then(outcome)), ErrorKind::NoThread);
        assert_eq!((drain(&pool).rejected, drops.runs()), (1, 0));
        drops.await_live(0);
    }
}

// Trap T14
#[test]
fn tasks_queued_behind_a_start_that_fails_late_are_not_stranded() {
    let gate = Gate::default();
    let held = gate.clone();
    let stillborn =
        sized(1, 1, 4).thread_spawner(move |t, body| t.spawn(held.before(|| drop(body))));
    let pool = stillborn.build().unwrap();
    let handles = [(); 3].map(|()| pool.submit(|| ()).unwrap());
    assert_eq!(pool.snapshot().queued, 3);
    gate.open();
    assert_eq!(handles.map(failure), [ErrorKind::NoThread; 3]);
    assert_eq!(drain(&pool).rejected, 3);
}

#[test]
fn a_slow_thread_start_blocks_only_the_caller_that_needed_it() {
    let (starting, first) = (Gate::default(), AtomicBool::new(true));
    let held = starting.clone();
    let slow = sized(2, 2, 4).thread_spawner(move |thread, body| {
        if first.swap(false, SeqCst) {
            held.pass();
        }
        thread.spawn(body)
    });
    let pool = slow.build().unwrap();
    let submitter = pool.task("slow");
    let caller = background(move || submitter.submit(|| 1).unwrap());
    starting.await_arrivals(1);
    pool.reconfigure(|s| s.queue_capacity = 8).unwrap();
    assert_eq!(value(pool.submit(|| 2).unwrap()), 2);
    starting.open();
    assert_eq!(value(caller.finish()), 1);
}
