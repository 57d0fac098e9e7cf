//! The gate of an adaptive pool, against submissions, a limit that rises, and a shutdown.

use std::time::Duration;

use loom::thread;
use millpond::{Growth, ManualClock, Pool, current};

use crate::{asleep, builder, explore, gate, race_is_over, set_up};

/// It has two sleeping threads, and a limit of one.
fn above_its_limit() -> Pool {
    let clock = ManualClock::new();
    let pool = asleep(builder().threads(2).growth(Growth::Adaptive).clock(&clock));
    set_up(|| {
        pool.reconfigure(|settings| settings.core_threads = 1).unwrap();
        for _ in 0..3 {
            pool.submit(current::report_overload).unwrap().join().unwrap();
        }
        clock.advance(Duration::from_secs(1));
        pool.submit(|| ()).unwrap().join().unwrap();
        thread::yield_now();
        assert_eq!(pool.snapshot().tuning.unwrap().limit, 1);
    });
    pool
}

/// A change of `keep_alive` wakes the worker above the limit, which must go back to sleep.
#[test]
fn no_more_tasks_run_than_the_limit() {
    explore(2, || {
        let pool = above_its_limit();
        let (blocked, end_blocked) = gate();
        pool.execute(blocked).unwrap();
        pool.execute(|| ()).unwrap();
        pool.reconfigure(|settings| settings.keep_alive *= 2).unwrap();
        thread::yield_now();
        let now = pool.snapshot();
        assert!(now.busy_threads <= 1 && now.queued >= 1);
        race_is_over();
        end_blocked();
    });
}

#[test]
fn a_worker_is_woken_for_a_task_while_another_is_kept_asleep() {
    explore(2, || {
        let pool = above_its_limit();
        for n in 0..2 {
            assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
        }
        race_is_over();
    });
}

#[test]
fn a_limit_that_rises_wakes_a_thread_that_was_above_it() {
    explore(2, || {
        let pool = above_its_limit();
        let (blocked, end_blocked) = gate();
        pool.execute(blocked).unwrap();
        let waiting = pool.submit(|| 7).unwrap();
        pool.reconfigure(|settings| settings.growth = Growth::ThreadsFirst).unwrap();
        assert_eq!(waiting.join().unwrap(), 7);
        race_is_over();
        end_blocked();
    });
}

#[test]
fn a_shutdown_leaves_no_worker_behind_a_shut_gate() {
    explore(1, || {
        let pool = above_its_limit();
        let handles = [1, 2].map(|n| pool.submit(move || n).unwrap());
        pool.shutdown();
        pool.terminated().join().unwrap();
        assert_eq!(handles.map(|handle| handle.join().unwrap()), [1, 2]);
    });
}
