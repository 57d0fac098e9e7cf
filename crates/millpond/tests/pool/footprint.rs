//! What a pool costs in memory and wake-ups. Heap tests run alone, in a process of their own.

use millpond::{ErrorKind, UNBOUNDED};

use crate::support::*;

const KIB: usize = 1024;

/// How many more heap bytes are in use now than at `baseline`.
fn growth(baseline: usize) -> usize {
    live_bytes().saturating_sub(baseline)
}

// Field reports: tokio 4955, dynamic-tp 402
#[test]
fn two_million_refusals_drop_every_closure_and_keep_memory_flat() {
    isolated(|| {
        let pool = sized(1, 1, 100).build().unwrap();
        // Not a gate, whose deadline a slow machine would reach.
        let ((release, held), drops) = (std::sync::mpsc::channel::<()>(), Drops::default());
        pool.execute(move || _ = held.recv()).unwrap();
        crate::support::eventually(|| (pool.snapshot().running == 1).then_some(()).ok_or("idle"));
        (0..100).for_each(|_| pool.execute(drops.task()).unwrap());
        let baseline = live_bytes();
        for _ in 0..1_000_000 {
            assert_eq!(refusal(pool.execute(drops.task())), ErrorKind::Full);
            assert_eq!(refusal(pool.submit(drops.task())), ErrorKind::Full);
        }
        assert!(growth(baseline) < 16 * KIB, "the heap grew by {}", growth(baseline));
        assert_eq!(drops.live(), 100);
        drop(release);
        assert_eq!(drain(&pool).rejected, 2_000_000);
    });
}

// Trap T7
#[test]
fn cancelled_tasks_and_departed_waiters_leave_nothing_behind() {
    isolated(|| {
        let pool = sized(1, 1, 2).build().unwrap();
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        let baseline = live_bytes();
        for n in 0..50_000 {
            let submitter = pool.task("fickle").priority(if n % 2 == 0 { 0 } else { n });
            let queued = submitter.submit(|| ()).unwrap();
            drop((submitter.reserve(), pool.terminated()));
            assert!(queued.cancel());
        }
        assert!(growth(baseline) < 64 * KIB, "the heap grew by {}", growth(baseline));
        gate.open();
    });
}

#[test]
fn an_idle_pool_of_two_holds_under_64_kib_after_a_million_tasks() {
    isolated(|| {
        let baseline = live_bytes();
        let pool = sized(2, 2, UNBOUNDED).build().unwrap();
        let gate = occupy(&pool, 2);
        (0..1_000_000).for_each(|_| pool.execute(|| ()).unwrap());
        gate.open();
        assert!(pool.wait_idle(DEADLINE));
        eventually(|| (growth(baseline) < 64 * KIB).then_some(()).ok_or(growth(baseline)));
    });
}

#[test]
fn threads_that_come_and_go_leave_nothing_behind() {
    isolated(|| {
        let pool = sized(0, 1, 0).keep_alive(std::time::Duration::ZERO).build().unwrap();
        let baseline = live_bytes();
        for _ in 0..1_000 {
            value(pool.submit(|| ()).unwrap());
            reaches(&pool, |s| s.threads == 0);
        }
        // A thread that has left takes a while to end, and the next to leave clears up after it.
        eventually(|| {
            value(pool.submit(|| ()).unwrap());
            reaches(&pool, |s| s.threads == 0);
            Some(growth(baseline)).filter(|&grown| grown >= 64 * KIB).map_or(Ok(()), Err)
        });
    });
}

/// Waits for a spell in which the scheduler runs no thread but the caller.
#[cfg(target_os = "linux")]
fn await_silence() {
    use std::fs;

    let activity = || -> Vec<String> {
        let caller = fs::canonicalize("/proc/thread-self").unwrap();
        let threads = fs::read_dir(caller.parent().unwrap()).unwrap().map(|t| t.unwrap().path());
        let others = threads.filter(|thread| *thread != caller);
        let status: String = others.flat_map(|t| fs::read_to_string(t.join("status"))).collect();
        let telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        status.lines().filter(telling).map(str::to_owned).collect()
    };
    eventually(|| {
        let before = activity();
        std::thread::sleep(GLANCE * 25);
        let asleep = !before.iter().any(|line| line.contains("running"));
        (asleep && before == activity()).then_some(()).ok_or(before)
    });
}

// Field report: rayon 642
#[cfg(target_os = "linux")]
#[test]
fn an_idle_pool_wakes_no_thread() {
    isolated(|| {
        let pool = sized(2, 4, 0).build().unwrap();
        occupy(&pool, 4).open();
        assert!(pool.wait_idle(DEADLINE));
        for _ in 0..10 {
            value(pool.submit(|| ()).unwrap());
            std::thread::sleep(GLANCE / 2);
        }
        await_silence();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_adaptive_pool_wakes_no_thread() {
    isolated(|| {
        let pool = sized(2, 4, 10).growth(millpond::Growth::Adaptive).build().unwrap();
        let busy = occupy(&pool, 2);
        let last = pool.submit(|| ()).unwrap();
        busy.open();
        value(last);
        await_silence();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_distant_timer_wakes_no_thread() {
    isolated(|| {
        let pool = sized(4, 4, 4).build().unwrap();
        occupy(&pool, 4).open();
        let hour = std::time::Duration::from_secs(3600);
        let distant = pool.task("distant").after(hour).submit(|| ()).unwrap();
        // The workers come upon the timer when they next look for work.
        value(pool.submit(|| ()).unwrap());
        await_silence();
        assert!(distant.cancel());
    });
}
