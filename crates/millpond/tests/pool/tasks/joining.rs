//! A worker's `join` runs the task that it waits for.

use std::sync::{Arc, Mutex};

use millpond::{Completions, Error, ErrorKind, Submitter, all, any};

use super::*;

// Trap T16. Field reports: rayon 592, ants 90
#[test]
fn every_worker_may_hold_a_lock_and_join_a_child() {
    let (pool, together) = (sized(4, 4, 64).build().unwrap(), Gate::default());
    let locks: Arc<[Mutex<()>; 4]> = Arc::default();
    let parent = |n: usize| {
        let (on, together, locks) = (pool.task("child"), together.clone(), Arc::clone(&locks));
        pool.run_fallible(move || {
            let _held = locks[n].lock().unwrap();
            together.meet(4);
            // Running this one in place would take the same lock twice.
            let locks = Arc::clone(&locks);
            on.execute(move || drop(locks[n].lock()))?;
            on.submit(move || n)?.join()
        })
    };
    assert_eq!(value(all((0..4).map(parent))), [0, 1, 2, 3]);
    assert_eq!(drain(&pool).succeeded, 12);
}

#[test]
fn a_join_runs_the_awaited_task_and_no_other() {
    let (pool, order) = (sized(1, 1, 4).build().unwrap(), Trail::default());
    let (on, [other, child, rest]) = (pool.task("t"), [0, 1, 2].map(|n| order.task(n)));
    value(pool.run(move || {
        on.clone().priority(9).execute(other).unwrap();
        on.run(child).join().unwrap();
        rest();
    }));
    drain(&pool);
    assert_eq!(order.items(), [1, 2, 0]);
}

// Trap T16
#[test]
fn a_join_follows_every_combinator() {
    let pool = sized(1, 1, 16).build().unwrap();
    let on = pool.task("t");
    let parent = pool.run_fallible(move || {
        let stepped = on.run(|| 1).then(&on, |n| Ok(n + 1)).settled();
        let (two, rest) = stepped.zip(all([on.run(|| 3), on.run(|| 4)])).join()?;
        let five = any([on.run(|| 5), on.run(|| 5)]).join()?;
        let mut set = Completions::default();
        [6, 7].into_iter().for_each(|n| set.push(on.run(move || n)));
        Ok::<_, Error>((two?, rest, five, set.sum::<Result<u32, _>>()?))
    });
    assert_eq!(value(parent), (2, vec![3, 4], 5, 13));
}

#[test]
fn a_timed_wait_never_runs_the_task_in_place() {
    let pool = sized(1, 1, 4).build().unwrap();
    let on = pool.task("t");
    let parent = pool.run(move || {
        (on.run(|| ()).wait_timeout(GLANCE), on.run(thread_name).timeout(HOUR).join().unwrap())
    });
    assert_eq!((value(parent), drain(&pool).started), ((false, "test-2".into()), 2));
}

#[test]
fn a_task_of_another_pool_is_never_run_in_place() {
    let pool = sized(1, 1, 4).build().unwrap();
    let other = Pool::builder("other").threads(1).build().unwrap();
    let (gate, child) = (occupy(&other, 1), other.run(thread_name));
    let parent = pool.run_fallible(|| child.join());
    assert!(!parent.wait_timeout(GLANCE * 3));
    gate.open();
    assert_eq!(value(parent), "other-1");
}

#[test]
fn a_child_run_in_place_has_its_own_cancellation_and_its_own_panic() {
    let ((pool, clock), started) = (clocked(sized(1, 1, 4)), Gate::default());
    let (on, slow) = (pool.task("t"), until_signalled(&started));
    let parent = pool.run(move || {
        let timed_out = refusal(on.clone().timeout(SECOND).run(slow).join());
        (timed_out, refusal(on.run(boom::<()>).join()), current::is_cancelled())
    });
    started.await_arrivals(1);
    assert_eq!((pool.snapshot().running, pool.snapshot().busy_threads), (2, 1));
    clock.advance(SECOND);
    assert_eq!(value(parent), (ErrorKind::TimedOut, ErrorKind::Panicked, false));
    drain(&pool);
}

#[test]
fn nothing_runs_in_place_while_paused() {
    let (pool, gate) = (sized(1, 1, 4).build().unwrap(), Gate::default());
    let on = pool.task("t");
    let parent = pool.run_fallible(gate.before(move || on.run(|| 7).join()));
    gate.await_arrivals(1);
    pool.pause();
    gate.open();
    assert!(!parent.wait_timeout(GLANCE * 3));
    pool.resume();
    assert_eq!(value(parent), 7);
}

// Trap T16
#[test]
fn recursive_fork_and_join_finishes_with_no_false_deadlock() {
    fn fibonacci(on: &Submitter, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let fork = |n| (on.clone(), n);
        let halves = [n - 1, n - 2].map(fork).map(|(sub, n)| on.run(move || fibonacci(&sub, n)));
        halves.into_iter().map(|half| half.join().unwrap()).sum()
    }

    for threads in [1, 2, 5] {
        let pool = sized(threads, threads, 4_096).build().unwrap();
        let on = pool.task("t");
        assert_eq!(value(pool.run(move || fibonacci(&on, 17))), 1_597);
        drain(&pool);
    }
}
